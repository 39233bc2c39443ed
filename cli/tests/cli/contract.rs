//! What a contract may say, in each spelling, and what is refused.

use serde_json::{Value, json};

use crate::harness::{CONTRACT, Lake, Table, assert_has, assert_names, select, sorted};

#[track_caller]
fn assert_refused(patch: Value, names: &str) {
    let lake = Lake::json(json!({"schema": "id STRING"}));
    lake.put_ids("a.json", "a");
    lake.amend(patch);
    for command in ["check", "run"] {
        assert_names(lake.refusal(&[command]), names);
    }
    assert_eq!(lake.list(""), [CONTRACT, "landing"]);
    assert_eq!(lake.list("landing"), ["a.json"]);
}

#[test]
fn a_bad_option_is_refused_by_name() {
    let cases = [
        (json!({"cloudFiles.allowOverwrite": true}), "allowOverwrites"),
        (json!({"maxFilesPerTrigger": 0}), "maxFilesPerTrigger"),
        (json!({"schemaEvolutionMode": "grow"}), "schemaEvolutionMode grow"),
        (json!({"maxFileAge": "13 days"}), "maxFileAge"),
        (json!({"cleanSource": "MOVE"}), "moveDestination"),
        (json!({"modifiedAfter": "last week"}), "modifiedAfter"),
        (json!({"timeZone": "Mars/Olympus"}), "timeZone"),
        (json!({"schema": "id STRUCT<a:WORD>"}), "WORD"),
        (json!({"badRecordsPath": "rejects"}), "badRecordsPath _corrupt_record"),
    ];
    for (options, names) in cases {
        assert_refused(json!({"source": {"read": options}}), names);
    }
}

#[test]
fn a_bad_key_is_refused_by_name() {
    let cases = [
        (json!({"mode": "overwrite"}), "overwrite"),
        (json!({"merge_keys": ["id"]}), "merge_keys"),
        (json!({"quality_rule": {"not_null": ["id"]}}), "quality_rules"),
        (json!({"on_quality_fail": "ignore"}), "on_quality_fail"),
        (json!({"source": {"format": "xml"}}), "rowTag"),
        (json!({"source": {"path": "elsewhere"}}), "elsewhere"),
        (json!({"source": {"path": "table/raw/_in"}}), "source vacuum"),
        (json!({"target": {"path": "landing/bronze"}}), "landing"),
        (json!({"target": {"partition_by": ["region"]}}), "region"),
        (json!({"derived_columns": {"loud": "upper(title)"}}), "title"),
        (json!({"filter_expression": "id = = 1"}), "filter_expression"),
        (json!({"quality_rules": {"not_null": ["serial"]}}), "serial"),
    ];
    for (patch, names) in cases {
        assert_refused(patch, names);
    }
}

#[test]
fn options_may_stand_anywhere_in_any_spelling() {
    let spellings = [
        json!({"read": {"cloudFiles.inferColumnTypes": true}}),
        json!({"read": {"infercolumntypes": "TRUE"}}),
        json!({"options": {"CLOUDFILES.INFERCOLUMNTYPES": "true"}}),
    ];
    for source in spellings {
        let lake = Lake::plain();
        lake.amend(json!({"source": source}));
        lake.put_rows("a.json", json!([{"n": 1}]));
        lake.run();
        assert_eq!(lake.select("n"), json!([1]), "{source}");
    }
}

#[test]
fn both_of_contractforges_dialects_load_alike() {
    let older = "
source:
  type: connector
  connector: autoloader
  format: json
  path: /Volumes/main/landing
  read:
    checkpoint_location: /Volumes/main/progress
    schema_location: /Volumes/main/schemas
    available_now: true
    cloudFiles.schemaHints: depth DOUBLE
  options:
    pathGlobFilter: '*.json'
mode: scd0_append";
    let newer = "
source:
  type: incremental_files
  path: /Volumes/main/landing
  progress_location: /Volumes/main/progress
  schema_tracking_location: /Volumes/main/schemas
  schema_hints: depth DOUBLE
  trigger: available_now
  discovery: {strategy: file_listing, pattern: '*.json'}
tags: [survey]";
    for dialect in [older, newer] {
        let lake = Lake::plain();
        lake.write(CONTRACT, format!("{dialect}\ntarget: {{catalog: sea, schema: raw, table: soundings}}\n"));
        lake.put_rows("a.json", json!([{"buoy": 7, "depth": 12.5}]));
        lake.put("notes.txt", "not data");
        lake.run();
        let rows = |name: &str| Table::open(lake.path(name)).rows();
        assert_eq!(select(&rows("warehouse/sea/raw/soundings"), "buoy depth"), json!([["7", 12.5]]));
        let runs = rows("warehouse/sea/ops/ctrl_ingestion_streams");
        assert_eq!(select(&runs, "target_table status"), json!([["sea.raw.soundings", "SUCCESS"]]));
        assert!(lake.exists("progress/receipts") && lake.exists("progress/state.sqlite"));
    }
}

#[test]
fn relative_paths_start_at_the_contracts_folder() {
    let lake = Lake::plain();
    lake.put_ids("a.json", "a");
    lake.write("jobs/a.yaml", "name: nightly\nsource: {format: json, path: ../landing}\ntarget: {path: out}\n");
    lake.exec(0, &["run", "jobs/a.yaml"]);
    assert_eq!(select(&Table::open(lake.path("jobs/out")).rows(), "id"), json!(["a"]));
    assert!(lake.exists("jobs/out/_landfall/nightly/receipts"));
}

#[test]
fn table_properties_are_set_and_the_protocol_stays_the_lowest() {
    let lake = Lake::plain();
    lake.amend(json!({"target": {"properties": {"delta.appendOnly": true, "team": "ops"}}}));
    lake.put_ids("a.json", "a");
    lake.run();
    assert_has(&lake.table().metadata["configuration"], json!({"delta.appendOnly": "true", "team": "ops"}));
    assert_has(&lake.table().protocol, json!({"minReaderVersion": 1, "minWriterVersion": 2}));
    assert_names(lake.refusal(&["undo", "a.json"]), "appendOnly");
}

#[test]
fn a_stream_keeps_its_source_and_a_source_its_stream() {
    let lake = Lake::plain();
    lake.put_ids("east/a.json", "a");
    lake.run();
    lake.amend(json!({"source": {"path": "landing/east"}}));
    assert_names(lake.refusal(&["run"]), "name --source-moved");
    lake.amend(json!({"name": "east"}));
    assert_names(lake.refusal(&["run"]), "default");
}

#[test]
fn streams_can_share_a_folder_and_their_evidence() {
    let lake = Lake::plain();
    lake.put_ids("buy-1.json", "buy");
    lake.put_ids("sell-1.json", "sell more");
    for name in ["buy", "sell", "buy"] {
        lake.amend(json!({"name": name, "evidence": {"path": "audit"}}));
        lake.set_options(json!({"pathGlobFilter": format!("{name}-*")}));
        lake.run();
    }
    assert_eq!(lake.ids(), "buy sell more");
    let batches = Table::open(lake.path("audit/ctrl_ingestion_runs")).rows();
    assert_eq!(sorted(select(&batches, "rows_written")), json!([1, 2]));
}
