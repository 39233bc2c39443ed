//! One fault at a time.

use landfall_engine::{RunOptions, Status};
use landfall_state::{FileState, suite};

use crate::parts::Faults;
use crate::world::World;

const GOOD: &str = "SELECT id FROM target WHERE good";

#[tokio::test(flavor = "multi_thread")]
async fn the_state_in_memory_passes_the_suite_of_the_real_ones() {
    suite::check_state(World::new(1, "", "").stream(Faults::default()).ledger.state).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_reply_to_the_receipt_or_the_commit_loads_the_file_once() {
    for path in ["/receipts/", "table/_delta_log/"] {
        let world = World::new(7, "", "");
        world.upload("a", "1");

        let summary = world.run(Faults { lose_reply_to: Some(path), ..Faults::default() }).await.unwrap();

        assert_eq!(
            (world.faults_fired(), summary.status(), summary.counts.rows_written),
            (1, Status::Success, 2),
            "{path}"
        );
        assert_eq!(world.query(GOOD).await, ["1"]);
        assert_eq!(world.record("a").await.state(), FileState::Ingested);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_kills_the_process_is_found_and_failed_alone() {
    let world = World::new(2, "", "");
    let keys = ["a", "b", "c", "d", "e", "f", "g"];
    for key in keys {
        world.upload(key, key);
    }
    let mut deaths = 0;
    while world.run(Faults { deadly_key: Some("e"), ..Faults::default() }).await.unwrap().error.is_some() {
        deaths += 1;
        assert!(deaths < 12, "the search does not end");
    }
    assert_eq!(world.query(GOOD).await, ["a", "b", "c", "d", "f", "g"]);
    let decision = world.record("e").await.decision.unwrap();
    assert_eq!(decision.state, FileState::Failed);
    assert!(decision.error.unwrap().contains("3 times"));
}

#[tokio::test(flavor = "multi_thread")]
async fn denied_access_never_fails_a_file_and_holds_up_no_other() {
    let world = World::new(3, "maxFilesPerTrigger: 1", "");
    world.upload("a", "1");
    world.upload("b", "2");
    for _ in 0..5 {
        assert_eq!(
            world.run(Faults { denied_key: Some("a"), ..Faults::default() }).await.unwrap().status(),
            Status::Partial
        );
    }
    assert_eq!((world.record("a").await.state(), world.query(GOOD).await), (FileState::Pending, vec!["2".to_string()]));
    world.run(Faults::default()).await.unwrap();
    assert_eq!(world.query(GOOD).await, ["1", "2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_whose_time_is_nearly_up_commits_one_batch_and_leaves_the_rest() {
    let world = World::new(4, "maxFilesPerTrigger: 1", "");
    world.upload("a", "1");
    world.upload("b", "2");
    let options = RunOptions {
        list: true,
        deadline_ms: Some(world.stream(Faults::default()).ledger.environment.now_ms() + 30_000),
        ..RunOptions::default()
    };

    let summary = world.session(Faults::default()).await.unwrap().run(&options).await;

    assert_eq!((summary.batches, summary.out_of_time, summary.backlog.files), (1, true, 1));
}
