//! Seeded mixes of faults, rivals, uploads and operators. `FAULT_SEEDS=n` runs more of them.
//!
//! A seed fixes the actors and the faults. Staging runs on real threads, so it does not fix every interleaving.

use std::collections::BTreeSet;
use std::sync::Arc;

use landfall_engine::Error;
use landfall_engine::commands::Choice;
use landfall_state::{DiscoveryMode, FileState, discover};

use crate::parts::Faults;
use crate::world::World;

const RULE: &str = "quality_rules: {expressions: [{name: good, expression: good}]}, on_quality_fail: quarantine";
const MODES: [&str; 4] = [
    "",
    "allowOverwrites: true",
    "allowOverwrites: true, onOverwrite: replace",
    "allowOverwrites: true, cleanSource: DELETE, cleanSource.retentionDuration: 0 seconds",
];

#[tokio::test(flavor = "multi_thread")]
async fn no_mix_of_faults_loses_or_doubles_a_row() {
    let seeds = std::env::var("FAULT_SEEDS").map_or(12, |count| count.parse().unwrap());
    let mut faults_fired = 0;
    for seed in 0..seeds {
        faults_fired += Box::pin(play(seed)).await;
    }
    assert!(faults_fired > seeds);
}

async fn play(seed: u64) -> u64 {
    let mode = MODES[seed as usize % MODES.len()];
    let world = World::new(seed, &format!("maxFilesPerTrigger: 2, {mode}"), RULE);
    let (mut rng, mut backup, mut events) = (fastrand::Rng::with_seed(seed), Default::default(), Vec::new());
    let rivals = !seed.is_multiple_of(3);
    for round in 0..10 {
        events.extend(
            (0..rng.usize(..4)).map(|number| world.upload(&format!("f{}", rng.u8(..8)), &format!("{round}-{number}"))),
        );
        let mut faults = || Faults {
            dies_at_call: rng.bool().then(|| rng.u64(..200)),
            lost_replies: rng.f64() / 8.0,
            stale_index: rng.f64() / 4.0,
            ..Faults::default()
        };
        let (first, second, action, key) = (faults(), faults(), rng.u8(..9), format!("f{}", rng.u8(..8)));
        let (event, delay) = (rng.choice(&events).cloned(), rng.u32(..200));
        let other = async {
            for _ in 0..delay {
                tokio::task::yield_now().await;
            }
            match action {
                0 => world.shared.items.lock().clear(),
                1 => backup = world.shared.items.lock().clone(),
                2 => *world.shared.items.lock() = backup.clone(),
                3 => drop(world.upload(&key, &format!("{round}-late"))),
                4 => drop(
                    discover::record(
                        &world.stream(second).ledger,
                        &world.contract,
                        event.as_slice(),
                        DiscoveryMode::Event,
                        0,
                    )
                    .await?,
                ),
                5.. if !rivals => {}
                // A replay drops the rows of earlier contents, which is right, but the check of cleanSource could not tell.
                5 if !mode.contains("DELETE") => {
                    drop(world.session(second).await?.replay(&Choice::Glob(key), &Arc::default()).await?)
                }
                6 if !mode.contains("DELETE") => drop(world.session(second).await?.undo(&key).await?),
                7 => drop(world.session(second).await?.maintain(None).await?),
                _ => return world.run(second).await?.error.map_or(Ok(()), Err),
            }
            Ok(())
        };
        let (run, other) = futures::join!(Box::pin(world.run(first)), Box::pin(other));
        for error in [run.map_or_else(Some, |summary| summary.error), other.err()].into_iter().flatten() {
            assert!(
                matches!(error, Error::Unavailable(_) | Error::Refused(_)),
                "seed {seed}: a fault stopped the stream: {error}"
            );
        }
    }
    check(&world, seed, mode, rivals).await;
    world.faults_fired()
}

/// With the faults over, one run must settle everything.
async fn check(world: &World, seed: u64, mode: &str, rivals: bool) {
    let summary = world.run(Faults::default()).await.unwrap();
    assert_eq!((summary.error.map(|error| error.to_string()), summary.backlog.files), (None, 0), "seed {seed}");
    let mut session = world.session(Faults::default()).await.unwrap();
    let audit = session.verify().await.unwrap();
    assert!(audit.ok, "seed {seed}: {:?}", audit.problems);
    if session.metadata().is_none_or(|table| table.fields.len() <= 3) {
        return;
    }
    let ids = world.query("SELECT id FROM target").await;
    assert_eq!(ids.iter().collect::<BTreeSet<_>>().len(), ids.len(), "seed {seed}: a row is doubled in {ids:?}");
    let id_of = |content: &[u8]| String::from_utf8_lossy(content).split('"').nth(3).unwrap().to_string();
    let quarantined = world.query("SELECT record_payload FROM ctrl_ingestion_quarantine").await;
    let quarantined: Vec<String> =
        quarantined.iter().map(|payload| id_of(payload.as_bytes()).replace('!', "")).collect();
    assert_eq!(quarantined, ids, "seed {seed}: each content has one row in each table");

    let (removed, files) = (world.shared.removed.lock().clone(), world.shared.files.lock().clone());
    for content in removed {
        assert!(ids.contains(&id_of(&content)), "seed {seed}: {} was deleted and is not in the table", id_of(&content));
    }
    for (key, (_, content)) in files {
        let decision = world.record(&key).await.decision.unwrap();
        let explained = decision.error.is_some()
            || decision.state == FileState::Undone
            || (mode.is_empty() && decision.overwritten_by.is_some());
        assert!(explained || ids.contains(&id_of(&content)), "seed {seed}: {key} is lost: {decision:?}");
    }
    assert_eq!(
        world.query("SELECT run_id FROM ctrl_ingestion_runs GROUP BY 1 HAVING count(*) > 1").await,
        [""; 0],
        "seed {seed}"
    );
    let open =
        "SELECT stream_run_id FROM ctrl_ingestion_streams GROUP BY 1 HAVING count(*) > 1 OR max(status) = 'RUNNING'";
    assert_eq!(world.query(open).await, [""; 0], "seed {seed}");
    // A run that a rival took for dead, and that then really died, keeps the counts that it had at that moment.
    if rivals {
        return;
    }
    let written = |column: &str, table: &str| format!("SELECT sum({column}) FROM ctrl_ingestion_{table}");
    assert_eq!(
        world.query(&written("total_rows_written", "streams")).await,
        world.query(&written("rows_written", "runs")).await,
        "seed {seed}"
    );
}
