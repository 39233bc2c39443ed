//! Runs that are watched over, killed or raced.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{CONTRACT, Lake, Process, items, select, total, wait_until};

const FILES: i64 = 40;

/// One-file batches. File N has a row with that id, and a row for quarantine.
fn backlog() -> Lake {
    let lake = Lake::json(json!({"schema": "id BIGINT", "maxFilesPerTrigger": 1}));
    lake.amend(json!({"quality_rules": {"not_null": "id"}, "on_quality_fail": "quarantine"}));
    for number in 0..FILES {
        lake.put_rows(&format!("{number:02}.json"), json!([{"id": number}, {"id": null}]));
    }
    lake
}

#[track_caller]
fn assert_loaded_once(lake: &Lake) {
    assert_eq!(lake.select("id"), Value::Array((0..FILES).map(Value::from).collect()));
    assert_eq!(items(&lake.evidence("quarantine")).len() as i64, FILES);
    assert_eq!(total(&lake.evidence("quality"), "failed_count"), FILES);
    assert_eq!(total(&lake.evidence("runs"), "rows_written"), FILES);
    let runs = lake.evidence("streams");
    assert_eq!(total(&runs, "total_rows_written"), FILES);
    assert!(!items(&select(&runs, "status")).contains(&json!("RUNNING")), "{runs}");
    lake.ask(0, &["verify"]);
}

/// Kills runs shortly after their first commit, and then lets one finish.
fn run_with_kills(lake: &Lake, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut killed = 0;
    for _ in 0..8 {
        let before = lake.table().version;
        let mut run = lake.start(&["run", CONTRACT]);
        wait_until("the run commits", || run.has_ended() || lake.table().version > before);
        std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
        killed += i32::from(!run.has_ended());
        drop(run);
    }
    assert!(killed > 0, "every run ended before its kill");
    lake.run();
}

#[test]
fn kills_lose_and_double_neither_rows_nor_evidence() {
    for seed in [11, 12] {
        let lake = backlog();
        run_with_kills(&lake, seed);
        assert_loaded_once(&lake);
    }
}

#[test]
fn a_kill_during_clean_up_moves_each_file_once() {
    let lake = backlog();
    lake.run();
    lake.set_options(json!({
        "cleanSource": "MOVE", "cleanSource.moveDestination": "archive", "cleanSource.retentionDuration": "0 seconds",
    }));
    let names = lake.list("landing");
    let mut run = lake.start(&["run", CONTRACT]);
    wait_until("a file is moved", || run.has_ended() || !lake.exists("landing/00.json"));
    drop(run);
    lake.run();
    assert_eq!(lake.list("archive"), names);
    assert_eq!(lake.list("landing").len(), 0);
    assert_loaded_once(&lake);
}

#[test]
fn rival_runs_share_the_work_and_all_succeed() {
    let lake = backlog();
    let rivals: Vec<Process> = (0..3).map(|_| lake.start(&["run", CONTRACT, "--json"])).collect();
    let mut summaries: Vec<Value> = Vec::new();
    for rival in rivals {
        summaries.push(serde_json::from_str(&rival.finish(0).0).unwrap());
    }
    assert_eq!(total(&Value::Array(summaries), "files_ingested"), FILES);
    assert_loaded_once(&lake);
}

#[test]
fn rival_streams_create_and_evolve_one_table() {
    let lake = Lake::plain();
    let names = ["a", "b", "c"];
    for name in names {
        for number in 0..5 {
            lake.put(&format!("{name}/{number}.json"), format!("{{\"{name}{number}\":\"x\"}}"));
        }
    }
    let rivals = names.map(|name| {
        lake.start(&["ingest", &format!("landing/{name}"), "table", "--name", name, "-o", "maxFilesPerTrigger=1"])
    });
    for rival in rivals {
        rival.finish(0);
    }
    let rows = lake.table().rows();
    assert_eq!(items(&rows).len(), 15);
    for (at, row) in items(&rows).iter().enumerate() {
        let column = format!("{}{}", names[at / 5], at % 5);
        assert_eq!(row[column.as_str()], "x", "{row}");
    }
}

#[test]
fn watch_loads_arrivals_past_a_bad_file_and_ends_on_a_signal() {
    for signal in ["TERM", "INT"] {
        let lake = Lake::plain();
        lake.put_ids("a.json", "a");
        let mut watcher = lake.start(&["run", CONTRACT, "--watch"]);
        wait_until("the first file loads", || watcher.has_ended() || lake.ids() == "a");
        lake.put("b.json", "[{");
        lake.put_ids("new/folder/c.json", "c");
        wait_until("the arrival loads", || watcher.has_ended() || lake.ids() == "a c");
        watcher.signal(signal);
        watcher.finish(0);
        assert_eq!(lake.states(), json!({"a.json": "INGESTED", "b.json": "FAILED", "new/folder/c.json": "INGESTED"}));
    }
}

#[test]
fn sigterm_in_a_backlog_leaves_no_run_open() {
    let lake = backlog();
    let mut watcher = lake.start(&["run", CONTRACT, "--watch"]);
    wait_until("a batch commits", || watcher.has_ended() || !lake.table().files.is_empty());
    watcher.signal("TERM");
    watcher.finish(0);
    let loaded = items(&lake.table().rows()).len();
    assert_eq!(select(&lake.evidence("streams"), "status total_rows_written"), json!([["SUCCESS", loaded]]));
    lake.run();
    assert_loaded_once(&lake);
}
