//! The commands that change loaded rows: `replay`, `undo`, `schema` and `maintain`.

use serde_json::json;

use crate::harness::{CHECKPOINT, Lake, assert_has, assert_names, items, select, sorted};

/// Three files in one batch, so that they share data files.
fn loaded() -> Lake {
    let lake = Lake::plain();
    lake.put_ids("jan/a.json", "a1 a2");
    lake.put_ids("jan/late/b.json", "b");
    lake.put_ids("january.json", "c");
    lake.run();
    lake
}

#[test]
fn a_dry_run_changes_nothing() {
    let lake = loaded();
    let first = lake.table().version.to_string();
    lake.put_rows("d.json", json!([{"id": "d", "more": "1"}]));
    lake.run();
    let snapshot = || (lake.table().version, lake.list("table"), lake.ask(0, &["files"]));
    let before = snapshot();
    lake.ask(0, &["replay", "--all", "--dry-run"]);
    lake.ask(0, &["undo", "jan", "--dry-run"]);
    lake.ask(0, &["schema", "--alter", "more INT", "--dry-run"]);
    lake.ask(0, &["schema", "--rollback", first.as_str(), "--dry-run"]);
    lake.ask(0, &["maintain", "--dry-run"]);
    assert_eq!(lake.run()["files_ingested"], 0);
    assert_eq!(snapshot(), before);
}

#[test]
fn a_request_that_fits_nothing_is_refused() {
    let lake = loaded();
    assert_names(lake.refusal(&["replay", "feb/*"]), "feb/*");
    assert_names(lake.refusal(&["undo", "a.json"]), "a.json");
    assert_names(lake.refusal(&["replay", "--since", "soon"]), "soon");
    assert_names(lake.refusal(&["schema", "--rollback", "99"]), "99");
    assert_names(lake.refusal(&["schema", "--alter", "id WORD"]), "WORD");
    assert_names(lake.refusal(&["schema", "--alter", "_metadata STRING"]), "_metadata");
}

#[test]
fn replay_of_a_folder_leaves_the_neighbouring_rows_as_they_were() {
    let lake = loaded();
    let before = lake.table().rows();
    lake.put_ids("jan/a.json", "a3");
    assert_has(&lake.ask(0, &["replay", "jan"]), json!({"status": "SUCCESS", "files_ingested": 2}));
    let after = lake.table().rows();
    assert_eq!(select(&after, "id"), json!(["a3", "b", "c"]));
    assert_ne!(after[1]["_metadata"]["run_id"], before[2]["_metadata"]["run_id"]);
    assert_eq!(after[2], before[3]);
    lake.ask(0, &["verify"]);
}

#[test]
fn replay_since_takes_the_files_from_that_time_on() {
    let lake = loaded();
    assert_eq!(lake.ask(0, &["replay", "--since", "2020-01-01T00:00:00Z"])["files_ingested"], 3);
    assert_eq!(lake.ask(0, &["replay", "--since", "2999-01-01T00:00:00Z"])["files_ingested"], 0);
    assert_eq!(lake.ids(), "a1 a2 b c");
}

#[test]
fn replay_of_a_file_that_is_gone_keeps_its_rows_and_state() {
    let lake = loaded();
    lake.remove("landing/jan/a.json");
    assert_has(&lake.ask(3, &["replay", "--all"]), json!({"files_ingested": 2, "files_failed": 1}));
    assert_eq!(lake.ids(), "a1 a2 b c");
    let file = lake.file("jan/a.json");
    assert_has(&file, json!({"ingestion_state": "INGESTED", "rows": 2}));
    assert!(file["error"].is_string(), "{file}");
}

#[test]
fn undo_is_one_commit_and_holds_against_new_content() {
    let lake = loaded();
    lake.set_options(json!({"allowOverwrites": true}));
    let before = lake.table().version;
    lake.ask(0, &["undo", "jan"]);
    assert_eq!(lake.table().version, before + 1);
    lake.put_ids("jan/a.json", "a3");
    lake.run();
    assert_eq!(lake.ids(), "c");
    lake.ask(0, &["verify"]);
    lake.ask(0, &["replay", "jan/*.json"]);
    assert_eq!(lake.ids(), "a3 c");
    assert_eq!(lake.states()["jan/late/b.json"], "UNDONE");
}

#[test]
fn undo_sets_aside_a_pending_file_that_blocks_the_stream() {
    let lake = loaded();
    lake.set_options(json!({"schemaEvolutionMode": "failOnNewColumns"}));
    lake.put_rows("odd.json", json!([{"surprise": 1}]));
    lake.put_ids("z.json", "z");
    lake.ask(1, &["run"]);
    lake.ask(0, &["undo", "odd.json"]);
    lake.run();
    assert_eq!(lake.ids(), "a1 a2 b c z");
    assert_eq!(lake.states()["odd.json"], "UNDONE");
}

#[test]
fn undo_and_replay_reach_into_quarantine() {
    let lake = Lake::json(json!({"schema": "id STRING, n INT"}));
    lake.amend(json!({"quality_rules": {"not_null": "n"}, "on_quality_fail": "quarantine"}));
    lake.put_rows("a.json", json!([{"id": "a", "n": 1}, {"id": "aside"}]));
    lake.put_ids("b.json", "aside");
    lake.run();
    let aside = || sorted(select(&lake.evidence("quarantine"), "file_path"));
    let (a, b) = (lake.url("landing/a.json"), lake.url("landing/b.json"));
    lake.ask(0, &["replay", "a.json"]);
    assert_eq!(aside(), json!([a, b]));
    lake.ask(0, &["undo", "b.json"]);
    assert_eq!(aside(), json!([a]));
    lake.ask(0, &["undo", "a.json"]);
    assert_eq!(aside(), json!([]));
    assert_eq!(lake.ids(), "");
}

#[test]
fn alter_adds_columns_and_takes_only_the_rescued_values_that_fit() {
    let lake = Lake::json(json!({"inferColumnTypes": true, "schemaEvolutionMode": "rescue"}));
    lake.put_rows("a.json", json!([{"box": {"width": 1}}]));
    lake.run();
    lake.put_rows("b.json", json!([{"box": {"width": 1.5}, "age": 3, "other": 1}, {"age": "old"}]));
    lake.run();
    let before = lake.table().version;
    lake.ask(0, &["schema", "--alter", "age INT, box.width DOUBLE"]);
    assert_eq!(lake.table().version, before + 1);
    lake.put_rows("c.json", json!([{"box": {"width": 2.5}, "age": 4}]));
    lake.run();
    assert_eq!(lake.select("box.width age"), json!([[1.0, null], [1.5, 3], [null, null], [2.5, 4]]));
    assert_eq!(lake.rescued(), json!([null, {"other": 1}, {"age": "old"}, null]));
    lake.ask(0, &["verify"]);
}

#[test]
fn narrowing_a_column_rescues_what_no_longer_fits() {
    let lake = Lake::plain();
    lake.put_ids("a.json", "12 twelve");
    lake.run();
    lake.ask(0, &["schema", "--alter", "id BIGINT"]);
    assert_eq!(lake.select("id"), json!([12, null]));
    assert_eq!(lake.rescued(), json!([null, {"id": "twelve"}]));
}

#[test]
fn rollback_rescues_under_source_names_at_any_depth_and_alter_reverses_it() {
    let lake = Lake::json(json!({"inferColumnTypes": true}));
    lake.put_rows("a.json", json!([{"box": {"width": 1}}]));
    lake.run();
    let (good, types) = (lake.table().version.to_string(), lake.table().types());
    lake.put_rows("b.json", json!([{"box": {"width": "wide", "depth": 2}, "Sold By": "x"}]));
    lake.run();
    lake.ask(0, &["schema", "--rollback", good.as_str()]);
    lake.lose_state();
    lake.put_rows("c.json", json!([{"box": {"depth": 3}}]));
    lake.run();
    assert_eq!(lake.table().types(), types);
    let expected = json!([null, {"box": {"width": "wide", "depth": 2}, "Sold By": "x"}, {"box": {"depth": 3}}]);
    assert_eq!(lake.rescued(), expected);
    lake.ask(0, &["schema", "--alter", "box.depth BIGINT"]);
    assert_eq!(lake.select("box.depth"), json!([null, 2, 3]));
}

#[test]
fn compaction_joins_files_of_different_schemas_and_changes_no_data() {
    let lake = Lake::plain();
    for name in ["a", "b", "c", "d"] {
        lake.put(&format!("{name}.json"), format!("{{\"id\":\"{name}\",\"{name}\":1}}"));
        lake.run();
    }
    let before = lake.table();
    let rows = before.rows();
    lake.ask(0, &["maintain"]);
    let after = lake.table();
    assert_eq!(after.rows(), rows);
    assert_eq!(after.files.len(), 1);
    assert_eq!(after.files.values().next().unwrap()["dataChange"], false);
    // Readers of the earlier version still need its files.
    assert_eq!(before.rows(), rows);
    assert_eq!(items(&lake.evidence("runs")).len(), 4);
    lake.ask(0, &["undo", "b.json"]);
    assert_eq!(lake.ids(), "a c d");
}

#[test]
fn folded_receipts_still_rebuild_a_lost_state() {
    let lake = Lake::json(json!({"maxFilesPerTrigger": 1}));
    lake.put("bad.json", "[{");
    for number in 0..110 {
        lake.put_ids(&format!("{number}.json"), "x");
    }
    assert_eq!(lake.ask(3, &["run"])["batches_processed"], 111);
    lake.ask(0, &["undo", "7.json"]);
    let decisions = || sorted(select(&lake.ask(0, &["files"]), "path ingestion_state rows error"));
    let before = decisions();
    lake.ask(0, &["maintain"]);
    let receipts = format!("{CHECKPOINT}/receipts");
    let is_fold = |name: &String| lake.read(&format!("{receipts}/{name}")).contains("\"fold\"");
    assert!(lake.list(&receipts).iter().any(is_fold));
    lake.lose_state();
    assert_eq!(lake.run()["batches_processed"], 0);
    assert_eq!(decisions(), before);
    assert_eq!(items(&lake.table().rows()).len(), 109);
    lake.ask(0, &["verify"]);
}
