//! `verify` finds where source, receipts and table disagree, and `repair` mends the state without guessing.

use serde_json::json;

use crate::harness::{CHECKPOINT, Lake, assert_has, assert_names, select};

fn loaded() -> Lake {
    let lake = Lake::plain();
    lake.put_ids("a.json", "a1 a2");
    lake.run();
    lake.ask(0, &["verify"]);
    lake
}

#[test]
fn verify_finds_lost_rows_and_replay_brings_them_back() {
    let lake = loaded();
    lake.table().delete_a_file();
    assert_names(lake.ask(3, &["verify"]), "a.json");
    lake.ask(0, &["replay", "a.json"]);
    lake.ask(0, &["verify"]);
    assert_eq!(lake.ids(), "a1 a2");
}

#[test]
fn verify_finds_doubled_rows() {
    let lake = loaded();
    let (path, mut add) = lake.table().files.pop_first().unwrap();
    std::fs::copy(lake.path("table").join(path), lake.path("table/copy.parquet")).unwrap();
    add["path"] = json!("copy.parquet");
    lake.table().commit(json!([{"add": add}]));
    assert_names(lake.ask(3, &["verify"]), "a.json");
}

#[test]
fn every_decision_comes_back_from_the_receipts() {
    let lake = loaded();
    lake.put("bad.json", "[{");
    lake.put("empty.json", "");
    lake.ask(3, &["run"]);
    lake.ask(0, &["undo", "a.json"]);
    lake.lose_state();
    lake.ask(0, &["repair"]);
    assert_eq!(lake.states(), json!({"a.json": "UNDONE", "bad.json": "FAILED", "empty.json": "INGESTED"}));
    assert_eq!(lake.run()["batches_processed"], 0);
}

#[test]
fn a_damaged_state_file_is_only_a_lost_cache() {
    let lake = loaded();
    lake.lose_state();
    lake.write(&format!("{CHECKPOINT}/state.sqlite"), "not a database, but long enough to be taken for one".repeat(9));
    lake.ask(0, &["repair"]);
    lake.put_ids("b.json", "b");
    lake.run();
    assert_eq!(lake.ids(), "a1 a2 b");
}

#[test]
fn without_receipts_an_older_file_with_no_rows_is_left_to_the_user() {
    let lake = loaded();
    lake.put_ids("b.json", "b");
    lake.put_ids("c.json", "c");
    lake.run();
    lake.ask(0, &["undo", "b.json"]);
    lake.remove(&format!("{CHECKPOINT}/receipts"));
    lake.lose_state();
    assert_names(&lake.ask(1, &["run"])["error_message"], "repair");
    lake.ask(0, &["repair"]);
    // Written with the real time, so it is newer than every row.
    lake.write("landing/d.json", "{\"id\":\"d\"}\n");
    lake.run();
    assert_eq!(lake.ids(), "a1 a2 c d");
    assert_has(&lake.file("a.json"), json!({"ingestion_state": "INGESTED", "rows": 2}));
    assert_eq!(lake.states()["b.json"], "FAILED");
    lake.ask(0, &["replay", "--failed"]);
    lake.ask(0, &["undo", "a.json"]);
    assert_eq!(lake.ids(), "b c d");
}

#[test]
fn a_recreated_table_is_filled_again_only_when_asked() {
    let lake = Lake::json(json!({"checkpoint_location": "checkpoint"}));
    lake.put_ids("a.json", "a");
    lake.run();
    lake.remove("table");
    assert_names(&lake.ask(1, &["run"])["error_message"], "repair");
    assert_eq!(lake.table().version, -1);
    lake.ask(0, &["repair"]);
    lake.ask(0, &["replay", "--all"]);
    lake.run();
    assert_eq!(lake.ids(), "a");
    lake.ask(0, &["verify"]);
}

#[test]
fn a_restore_to_before_the_last_batch_stops_the_stream() {
    let lake = loaded();
    let table = lake.table();
    lake.put_ids("b.json", "b");
    lake.run();
    let (_, add) = lake.table().files.into_iter().find(|(path, _)| !table.files.contains_key(path)).unwrap();
    let info = json!({"operation": "RESTORE", "operationParameters": {"version": table.version.to_string()}});
    let remove = json!({"path": add["path"], "dataChange": true, "deletionTimestamp": 1});
    lake.table().commit(json!([{"commitInfo": info}, {"remove": remove}]));
    assert_names(&lake.ask(1, &["run"])["error_message"], "repair");
    lake.ask(0, &["repair"]);
    lake.ask(0, &["replay", "b.json"]);
    lake.run();
    assert_eq!(lake.ids(), "a1 a2 b");
}

#[test]
fn a_moved_source_keeps_its_files_and_their_rows() {
    let lake = loaded();
    lake.put_ids("b.json", "b");
    lake.rename("landing", "moved");
    lake.ask(0, &["repair", "--source-moved", "moved"]);
    lake.amend(json!({"source": {"path": "moved"}}));
    assert_eq!(lake.run()["files_ingested"], 1);
    lake.ask(0, &["verify"]);
    lake.ask(0, &["replay", "a.json"]);
    assert_eq!(lake.ids(), "a1 a2 b");
    assert_eq!(lake.select("_metadata.file_path")[0], lake.url("moved/a.json"));
}

#[test]
fn a_wholly_quarantined_file_is_in_quarantine_once_after_repair_and_replay() {
    let lake = loaded();
    lake.amend(json!({"quality_rules": {"not_null": "id"}, "on_quality_fail": "quarantine"}));
    lake.put_rows("bad.json", json!([{"id": null}, {"id": null}]));
    assert_eq!(lake.run()["total_rows_quarantined"], 2);
    lake.remove(&format!("{CHECKPOINT}/receipts"));
    lake.lose_state();
    assert_eq!(lake.ask(0, &["repair"])["files_in_doubt"], 1);
    assert_eq!(lake.ask(0, &["replay", "--failed"])["total_rows_quarantined"], 2);
    let url = lake.url("landing/bad.json");
    assert_eq!(select(&lake.evidence("quarantine"), "file_path"), json!([url, url]));
    assert_eq!(lake.ids(), "a1 a2");
}

#[test]
fn a_repair_before_the_first_run_is_no_start() {
    let lake = Lake::json(json!({"includeExistingFiles": false}));
    lake.put_ids("a.json", "a");
    lake.ask(0, &["repair"]);
    assert_eq!(lake.run()["files_set_aside"], 1);
}
