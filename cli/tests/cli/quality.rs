//! Quality rules, and the evidence that runs leave.

use serde_json::{Value, json};

use crate::harness::{CHECKPOINT, Lake, Table, assert_has, assert_names, items, select, sorted, total};

fn ruled(rules: Value, action: &str) -> Lake {
    let lake = Lake::json(json!({"schema": "id STRING, n INT, tag STRING"}));
    lake.amend(json!({"quality_rules": rules, "on_quality_fail": action}));
    lake
}

#[test]
fn severity_and_action_decide_what_a_broken_rule_does() {
    let cases = [
        ("warn", "fail", 0, "low high other", 0),
        ("warn", "warn", 0, "low high other", 0),
        ("warn", "quarantine", 0, "low high other", 0),
        ("quarantine", "fail", 3, "other", 0),
        ("quarantine", "warn", 0, "low high other", 0),
        ("quarantine", "quarantine", 0, "high other", 1),
        ("abort", "fail", 1, "", 0),
        ("abort", "warn", 1, "", 0),
        ("abort", "quarantine", 1, "", 0),
    ];
    for (severity, action, status, ids, quarantined) in cases {
        let lake =
            ruled(json!({"expressions": [{"name": "enough", "expression": "n > 1", "severity": severity}]}), action);
        lake.put_rows("a.json", json!([{"id": "low", "n": 1}, {"id": "high", "n": 2}]));
        lake.put_rows("b.json", json!([{"id": "other", "n": 3}]));
        lake.ask(status, &["run"]);
        assert_eq!(lake.ids(), ids, "{severity} under {action}");
        assert_eq!(items(&lake.evidence("quarantine")).len(), quarantined, "{severity} under {action}");
    }
}

#[test]
fn expressions_follow_spark_and_see_every_column() {
    let cases = [
        ("`tag` > 9", "a"),
        ("CAST(tag AS INT) < 10", "b"),
        ("10 / n > 1", "a"),
        ("tag RLIKE '^[a-z]+$'", "c"),
        ("n BETWEEN 0 AND 1 OR tag IN ('word')", "b c"),
        ("_rescued_data IS NULL", "a b"),
        ("_metadata.row_index > 0 AND _metadata.file_name = 'a.json'", "b c"),
    ];
    for (expression, ids) in cases {
        let lake = ruled(json!({"expressions": [{"name": "rule", "expression": expression}]}), "quarantine");
        let rows = json!([
            {"id": "a", "n": 5, "tag": "10"},
            {"id": "b", "n": 0, "tag": "9"},
            {"id": "c", "n": "?", "tag": "word"},
        ]);
        lake.put_rows("a.json", rows);
        lake.run();
        assert_eq!(lake.ids(), ids, "{expression}");
    }
}

#[test]
fn batch_rules_span_files_and_stop_only_the_batch_that_breaks_them() {
    let cases = [(json!({"unique_key": ["id", "n"]}), "unique_key"), (json!({"min_rows": 3}), "min_rows")];
    for (rules, name) in cases {
        let lake = ruled(rules, "quarantine");
        lake.set_options(json!({"maxFilesPerTrigger": 2}));
        lake.put_rows("1.json", json!([{"id": "a", "n": 1}, {"id": "a", "n": 2}]));
        for key in ["2.json", "3.json", "4.json"] {
            lake.put_rows(key, json!([{"id": "b", "n": 1}]));
        }
        let summary = lake.ask(1, &["run"]);
        assert_names(&summary["error_message"], name);
        assert_has(&summary, json!({"total_rows_written": 3, "numFilesOutstanding": 2}));
        assert_eq!(lake.ids(), "a a b");
        assert_eq!(select(&lake.evidence("streams"), "status total_rows_written"), json!([["FAILED", 3]]));
    }
}

#[test]
fn every_rule_has_a_result_for_each_batch() {
    let rules = json!({
        "required_columns": ["id"], "not_null": ["id"], "accepted_values": {"n": [1, 2]},
        "max_null_ratio": {"tag": 0.5, "n": 0.5},
    });
    let lake = ruled(rules, "quarantine");
    lake.put_rows("a.json", json!([{"id": "a", "n": 1}, {"id": "b", "n": 3}, {"id": "c"}, {"id": "d", "tag": "t"}]));
    lake.run();
    let expected = json!([
        ["id_not_null", "quarantine", "PASSED", 0],
        ["n_accepted_values", "quarantine", "QUARANTINED", 1],
        ["n_max_null_ratio", "warn", "PASSED", 0],
        ["required_columns", "abort", "PASSED", 0],
        ["tag_max_null_ratio", "warn", "WARNED", 3],
    ]);
    assert_eq!(sorted(select(&lake.evidence("quality"), "rule_name severity status failed_count")), expected);
    assert_eq!(lake.ids(), "a c d");
}

#[test]
fn a_quarantined_row_is_kept_whole_and_tied_to_its_batch_and_run() {
    let rule = json!({"name": "small", "expression": "n < 10", "message": "it's too large"});
    let lake = ruled(json!({"expressions": [rule]}), "quarantine");
    lake.put_rows("a.json", json!([{"id": "a", "n": 1}, {"id": "b", "n": 11, "unknown": true}]));
    let run = lake.run()["stream_run_id"].clone();
    let batch = lake.select("_metadata.run_id")[0].clone();

    let aside = lake.evidence("quarantine");
    let expected = json!([[batch, "small", "it's too large", lake.url("landing/a.json")]]);
    assert_eq!(select(&aside, "run_id rule_name error_reason file_path"), expected);
    let payload: Value = serde_json::from_str(aside[0]["record_payload"].as_str().unwrap()).unwrap();
    assert_has(&payload, json!({"id": "b", "n": 11}));
    assert_names(&payload["_rescued_data"], "unknown");
    let batches = select(&lake.evidence("runs"), "run_id parent_run_id status rows_read rows_written rows_quarantined");
    assert_eq!(batches, json!([[batch, run, "SUCCESS", 2, 1, 1]]));
}

#[test]
fn neither_an_idle_run_nor_a_lost_state_adds_evidence() {
    let lake = ruled(json!({"not_null": "n"}), "quarantine");
    lake.put_ids("a.json", "a");
    lake.run();
    let versions = || {
        ["streams", "runs", "quarantine", "quality"]
            .map(|name| Table::open(lake.path(&format!("{CHECKPOINT}/ops/ctrl_ingestion_{name}"))).version)
    };
    let before = versions();
    lake.run();
    lake.lose_state();
    lake.run();
    assert_eq!(versions(), before);
    assert_eq!(total(&lake.evidence("streams"), "total_rows_quarantined"), 1);
}

#[test]
fn a_file_failed_by_a_rule_loads_on_replay_under_quarantine() {
    let lake = ruled(json!({"not_null": "n"}), "fail");
    lake.put_rows("a.json", json!([{"id": "a", "n": 1}, {"id": "b"}]));
    lake.ask(3, &["run"]);
    assert_names(&lake.file("a.json")["error"], "n_not_null");
    lake.amend(json!({"on_quality_fail": "quarantine"}));
    assert_eq!(lake.run()["files_ingested"], 0);
    assert_has(&lake.ask(0, &["replay", "--failed"]), json!({"total_rows_written": 1, "total_rows_quarantined": 1}));
    assert_has(&lake.file("a.json"), json!({"ingestion_state": "INGESTED", "error": null}));
}
