//! `ingest`: the contract that its arguments stand for, and what it does to the one that the stream had.

use serde_json::json;

use crate::harness::{CONTRACT, Lake, assert_names};

const INGEST: [&str; 3] = ["ingest", "landing", "table"];

#[test]
fn ingest_takes_a_schema_and_options_and_its_table_then_stands_for_the_stream() {
    let lake = Lake::plain();
    lake.put("a.csv", "Export of May\nid;n\na;1\nb;-\n");
    let schema = "id STRING, n INT";
    lake.exec(0, &["ingest", "landing", "table", "--schema", schema, "-o", "skipRows=1", "-o", "NULLVALUE=-"]);
    lake.remove(CONTRACT);
    lake.exec(0, &["replay", "table", "--all"]);
    assert_eq!(lake.select("id n _rescued_data"), json!([["a", 1, null], ["b", null, null]]));
}

#[test]
fn an_empty_source_leaves_the_format_open() {
    let lake = Lake::plain();
    lake.exec(0, &INGEST);
    assert_names(lake.start(&["run", "table", "--watch"]).finish(2).1, "--format");
    lake.put("a.csv", "id\na\n");
    lake.exec(0, &["run", "table"]);
    assert_eq!(lake.select("id _corrupt_record"), json!([["a", null]]));
}

#[test]
fn a_source_that_was_emptied_keeps_its_format() {
    let lake = Lake::plain();
    lake.put("a.csv", "id\na\n");
    lake.exec(0, &INGEST);
    lake.remove("landing/a.csv");
    assert_eq!(lake.start(&INGEST).finish(0).1, "");
    lake.put("no suffix", "id\nb\n");
    lake.exec(0, &["run", "table"]);
    assert_eq!(lake.ids(), "a b");
}

#[test]
fn other_options_than_the_last_time_are_pointed_out() {
    let lake = Lake::plain();
    lake.put_ids("a.json", "a");
    let warning = |option: &str| lake.start(&[&INGEST[..], &["-o", option]].concat()).finish(0).1;
    assert_eq!(warning("cloudFiles.inferColumnTypes=true"), "");
    assert_eq!(warning("infercolumntypes=true"), "");
    assert!(warning("inferColumnTypes=false").contains("`landfall replay table --all`"));
}

#[test]
fn a_contracts_rules_cannot_be_passed_over() {
    let lake = Lake::plain();
    lake.amend(json!({"quality_rules": {"not_null": "id"}, "on_quality_fail": "quarantine"}));
    lake.put_ids("a.json", "a");
    lake.run();
    lake.put_rows("b.json", json!([{"id": null}]));
    assert_names(lake.start(&INGEST).finish(2).1, "rules");
    lake.exec(0, &["run", "table"]);
    assert_eq!(lake.ids(), "a");
}

#[test]
fn mixed_names_suggest_a_filter_that_fits_them() {
    let lake = Lake::plain();
    lake.put("a.xlsx", "PK");
    lake.put("b.csv", "id\nb\n");
    assert_names(lake.start(&INGEST).finish(2).1, "a.xlsx pathGlobFilter='*.csv'");
}
