//! The three functions' logic, with wake-ups delivered by the injected clock.

use std::sync::atomic::Ordering;

use async_trait::async_trait;
use landfall_engine::serve::Invocation;
use landfall_state::wake::{Deployed, Function, Task, Wake, Waker};
use landfall_state::{Sighting, StateError};
use parking_lot::Mutex;

use crate::parts::Faults;
use crate::world::World;

struct Cloud {
    world: World,
    /// Each wake-up, and when it is due.
    due: Mutex<Vec<(i64, Function, Wake)>>,
}

#[async_trait]
impl Waker for Cloud {
    async fn wake(&self, function: Function, wake: Wake, delay_seconds: u32) -> Result<(), StateError> {
        assert!(delay_seconds <= 900, "SQS delays no longer");
        self.due.lock().push((self.now_ms() + i64::from(delay_seconds) * 1000, function, wake));
        Ok(())
    }
}

impl Cloud {
    fn new(read: &str, top: &str) -> Self {
        Self { world: World::new(5, read, top), due: Mutex::default() }
    }

    fn now_ms(&self) -> i64 {
        self.world.shared.clock_ms.load(Ordering::Relaxed)
    }

    async fn arrive(&self, sighting: Sighting) {
        let stream = self.world.stream(Faults::default());
        Deployed { label: "s", contract: &stream.contract, ledger: &stream.ledger, waker: self }
            .arrive(&[sighting])
            .await
            .unwrap();
    }

    /// Delivers the wake-up that is due first, with this much time to run. Returns false if there is none.
    async fn step(&self, faults: Faults, time_ms: i64) -> bool {
        self.due.lock().sort_by_key(|(due_ms, ..)| std::cmp::Reverse(*due_ms));
        let Some((due_ms, function, wake)) = self.due.lock().pop() else { return false };
        self.world.shared.clock_ms.fetch_max(due_ms, Ordering::Relaxed);
        let (stream, deadline_ms) = (self.world.stream(faults), self.now_ms() + time_ms);
        let deployed = Deployed { label: "s", contract: &stream.contract, ledger: &stream.ledger, waker: self };
        // Lambda's own retries of a failed invocation are left out: the chain must not need them.
        match function {
            Function::Backfill => drop(deployed.backfill(&*stream.source, wake.task, deadline_ms).await),
            Function::Scheduler => drop(
                Invocation { deployment: "d", deployed, stream: &stream, deadline_ms, log: &drop }.handle(&wake).await,
            ),
        }
        true
    }

    async fn until_idle(&self, faults: Faults, time_ms: i64) -> usize {
        let mut invocations = 0;
        while self.step(faults.clone(), time_ms).await {
            invocations += 1;
            assert!(invocations < 200, "the chain does not end");
        }
        invocations
    }

    async fn ids(&self) -> Vec<String> {
        self.world.query("SELECT id FROM target WHERE good").await
    }
}

const FULL_TIME_MS: i64 = 900_000;

#[tokio::test(flavor = "multi_thread")]
async fn an_arrival_loads_at_once_even_if_the_index_lags_and_then_all_goes_quiet() {
    let cloud = Cloud::new("", "");
    cloud.arrive(cloud.world.upload("a", "1")).await;
    cloud.step(Faults { stale_index: 1.0, ..Faults::default() }, FULL_TIME_MS).await;
    assert_eq!(cloud.ids().await, ["1"]);
    assert!(cloud.until_idle(Faults::default(), FULL_TIME_MS).await <= 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scheduler_that_dies_mid_run_is_followed_by_another() {
    for call in (10..70).step_by(4) {
        let cloud = Cloud::new("", "");
        cloud.arrive(cloud.world.upload("a", "1")).await;
        cloud.step(Faults { dies_at_call: Some(call), ..Faults::default() }, FULL_TIME_MS).await;
        // This one comes while the dead scheduler's lease may still be held.
        cloud.arrive(cloud.world.upload("b", "2")).await;
        cloud.until_idle(Faults::default(), FULL_TIME_MS).await;
        assert_eq!(cloud.ids().await, ["1", "2"], "it died at call {call}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn short_invocations_hand_a_listing_and_a_backlog_on_to_their_end() {
    let cloud = Cloud::new("maxFilesPerTrigger: 2", "");
    for number in 10..22 {
        cloud.world.upload(&number.to_string(), &number.to_string());
    }
    cloud.wake(Function::Backfill, Wake { stream: "s".into(), task: Task::Run, keys: Vec::new() }, 0).await.unwrap();
    assert!(cloud.until_idle(Faults::default(), 0).await >= 3 + 12);
    assert_eq!(cloud.ids().await.len(), 12);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_that_keeps_failing_stops_waking_itself() {
    let cloud = Cloud::new("", "quality_rules: {min_rows: 5}");
    cloud.arrive(cloud.world.upload("a", "1")).await;
    assert!(cloud.until_idle(Faults::default(), FULL_TIME_MS).await > 10);
    assert!(cloud.world.record("a").await.pending);
}

#[tokio::test(flavor = "multi_thread")]
async fn min_interval_joins_arrivals_into_one_later_commit() {
    let cloud = Cloud::new("", "trigger: {min_interval: 20 minutes}");
    for key in ["a", "b", "c"] {
        cloud.arrive(cloud.world.upload(key, key)).await;
        cloud.step(Faults::default(), FULL_TIME_MS).await;
    }
    assert_eq!(cloud.ids().await, ["a"]);
    cloud.until_idle(Faults::default(), FULL_TIME_MS).await;
    assert_eq!(cloud.world.query("SELECT rows_written FROM ctrl_ingestion_runs").await, ["2", "4"]);
}
