//! The command line itself: arguments, exit statuses, and the commands that only report.

use serde_json::{Value, json};

use crate::harness::{CONTRACT, Lake, assert_has, assert_names, id_lines, items, select, sorted};

#[test]
fn bad_usage_is_status_2_and_writes_nothing() {
    let lake = Lake::plain();
    lake.put_ids("a.json", "a");
    lake.put("b.csv", "id\nb\n");
    let cases = [
        ("launch", "launch"),
        ("run absent.yaml", "absent.yaml"),
        ("status absent", "absent"),
        ("ingest landing table", "format"),
        ("ingest landing table --format excel", "excel"),
        ("ingest landing table --format csv -o delimeter=;", "delimiter"),
        ("ingest landing table --format csv -o header", "header"),
        ("files contract.yaml --state LOST", "LOST"),
        ("replay contract.yaml", ""),
        ("replay contract.yaml --all --failed", "--all --failed"),
    ];
    for (line, names) in cases {
        let args: Vec<&str> = line.split(' ').collect();
        let (stdout, stderr) = lake.start(&args).finish(2);
        assert_eq!(stdout, "", "{line}");
        assert_names(stderr, names);
        assert_eq!(lake.list(""), [CONTRACT, "landing"], "{line}");
    }
}

#[test]
fn a_table_of_several_streams_needs_a_name() {
    let lake = Lake::plain();
    for name in ["north", "south"] {
        lake.put_ids(&format!("{name}/a.json"), name);
        lake.exec(0, &["ingest", &format!("landing/{name}"), "table", "--name", name]);
    }
    assert_names(lake.start(&["files", "table"]).finish(2).1, "--name");
    lake.exec(0, &["undo", "table", "a.json", "--name", "north"]);
    assert_eq!(lake.ids(), "south");
    lake.exec(0, &["verify", "table", "--name", "south"]);
}

#[test]
fn the_summary_accounts_for_every_file_and_row() {
    let lake = Lake::json(json!({"schema": "id STRING, n INT"}));
    lake.amend(json!({
        "filter_expression": "id <> 'noise'",
        "quality_rules": {"expressions": [{"name": "allowed", "expression": "id IS NULL OR id <> 'banned'"}]},
        "on_quality_fail": "quarantine",
    }));
    lake.put("a.json", id_lines("kept noise noise banned") + "{\"id\":\"odd\",\"n\":\"many\"}\n");
    lake.put("b.json", "[{\"id\":\"lost\"},");
    lake.put("_SUCCESS", "");
    let expected = json!({
        "status": "PARTIAL", "batches_processed": 1, "files_ingested": 1, "files_failed": 1, "files_overwritten": 0,
        "files_hidden": 1, "total_rows_read": 5, "total_rows_written": 2, "total_rows_quarantined": 1,
        "total_rows_dropped": 2, "total_rows_rescued": 1, "total_rows_corrupt": 0, "numFilesOutstanding": 0,
        "numBytesOutstanding": 0,
    });
    assert_has(&lake.ask(3, &["run"]), expected);
    assert_has(&lake.run(), json!({"status": "SUCCESS", "files_failed": 0, "error_message": null}));
}

#[test]
fn the_summary_names_the_option_that_would_take_a_rescued_value() {
    let lake = Lake::json(json!({"schema": "born DATE"}));
    lake.put_rows("a.json", json!([{"born": "31/12/1999"}]));
    let (stdout, stderr) = lake.start(&["run", CONTRACT]).finish(0);
    assert_names(format!("{stdout}{stderr}"), "born 31/12/1999 dateFormat");
}

#[test]
fn check_shows_the_schema_some_rows_and_needless_settings() {
    let lake = Lake::json(json!({"inferColumnTypes": true, "useIncrementalListing": "auto"}));
    lake.amend(json!({"owner": "finance"}));
    lake.put_rows("a.json", json!([{"town": "Tromso", "people": 78745}]));
    let (stdout, stderr) = lake.start(&["check", CONTRACT]).finish(0);
    assert_names(format!("{stdout}{stderr}"), "town BIGINT Tromso useIncrementalListing owner");
    assert_names(lake.ask(0, &["check"]), "people");
    assert_eq!(lake.list(""), [CONTRACT, "landing"]);
}

#[test]
fn files_has_the_columns_of_cloud_files_state_and_filters_by_glob_and_state() {
    let lake = Lake::plain();
    lake.put_ids("in/deep/a.json", "a b");
    lake.put("in/bad.json", "[{");
    lake.put_ids("inner/c.json", "c");
    lake.ask(3, &["run"]);
    let file = lake.file("in/deep/a.json");
    let expected = json!({
        "path": lake.url("landing/in/deep/a.json"), "size": 22, "rows": 2, "ingestion_state": "INGESTED",
        "table_version": lake.table().version, "overwritten": false, "error": null, "archive_time": null,
        "archive_mode": null, "move_location": null,
    });
    assert_has(&file, expected);
    for name in ["create_time", "discovery_time", "processed_time", "commit_time", "source_id", "discovery_mode"] {
        assert!(!file[name].is_null(), "{name} in {file}");
    }
    let sizes = |command: &[&str]| sorted(select(&lake.ask(0, command), "size"));
    assert_eq!(sizes(&["files", "in"]), json!([2, 22]));
    assert_eq!(sizes(&["files", "*/*.json", "--state", "INGESTED"]), json!([11]));
    assert_eq!(sizes(&["files", "--state", "FAILED"]), json!([2]));
    assert_eq!(sizes(&["files", "nothing"]), json!([]));
}

#[test]
fn status_counts_the_backlog_and_the_files_in_trouble() {
    let lake = Lake::json(json!({"schemaEvolutionMode": "failOnNewColumns"}));
    lake.put_ids("a.json", "a");
    lake.put("bad.json", "[{");
    lake.ask(3, &["run"]);
    lake.put_ids("a.json", "changed");
    lake.ask(3, &["run"]);
    lake.put("new.json", "{\"other\":1}\n");
    assert_has(
        &lake.ask(1, &["run"]),
        json!({"status": "FAILED", "numFilesOutstanding": 1, "numBytesOutstanding": 12}),
    );
    let expected =
        json!({"numFilesOutstanding": 1, "numBytesOutstanding": 12, "files_failed": 1, "files_overwritten": 1});
    assert_has(&lake.ask(0, &["status"]), expected);
}

#[test]
fn history_has_each_run_that_did_something_and_its_batches() {
    let lake = Lake::plain();
    let mut runs = Vec::new();
    for key in ["a.json", "b.json"] {
        lake.put_ids(key, key);
        runs.push(lake.run()["stream_run_id"].clone());
        lake.run();
    }
    let history = lake.ask(0, &["history"]);
    assert_eq!(sorted(select(&history, "stream_run_id")), sorted(Value::Array(runs)));
    for batch in items(&lake.select("_metadata.run_id")) {
        assert_names(&history, batch.as_str().unwrap());
    }
}

#[test]
fn without_json_the_reports_are_text() {
    let lake = Lake::plain();
    lake.put_rows("harbour.json", json!([{"vessel": "Fram"}]));
    lake.run();
    let cases =
        [("files", "harbour.json INGESTED"), ("history", "SUCCESS"), ("schema", "vessel"), ("status", "SUCCESS")];
    for (command, names) in cases {
        let stdout = lake.exec(0, &[command, CONTRACT]);
        assert!(serde_json::from_str::<Value>(&stdout).is_err(), "{stdout}");
        assert_names(stdout, names);
    }
    assert_names(lake.exec(0, &["sql", CONTRACT, "SELECT vessel FROM target"]), "vessel Fram");
}

#[test]
fn sql_reads_old_and_new_files_of_a_partitioned_table() {
    let lake = Lake::json(json!({"inferColumnTypes": true}));
    lake.amend(json!({"target": {"partition_by": ["shop"]}}));
    lake.put_rows("a.json", json!([{"shop": "a/b", "sale": {"n": 2}}, {"shop": "c", "sale": {"n": 3}}]));
    lake.run();
    lake.put_rows("b.json", json!([{"shop": "c", "sale": {"n": 4, "tip": 1}}]));
    lake.run();
    let ask = |query: &str| lake.ask(0, &["sql", query]);
    let sums = ask("SELECT shop, sum(sale.n) AS n, count(sale.tip) AS tips FROM target GROUP BY shop ORDER BY shop");
    assert_eq!(sums, json!([{"shop": "a/b", "n": 2, "tips": 0}, {"shop": "c", "n": 7, "tips": 1}]));
    assert_eq!(ask("SELECT shop FROM target WHERE sale.n > 9"), json!([]));
    let counts = [
        ("cloud_files_state", 2),
        ("cloud_files_state('table')", 2),
        ("ctrl_ingestion_streams", 2),
        ("main.ops.ctrl_ingestion_runs", 2),
        ("ctrl_ingestion_quarantine", 0),
        ("ctrl_ingestion_quality", 0),
    ];
    for (table, count) in counts {
        assert_eq!(ask(&format!("SELECT count(*) AS n FROM {table}")), json!([{"n": count}]), "{table}");
    }
}

#[test]
fn sql_refuses_to_write_and_names_what_it_cannot_find() {
    let lake = Lake::plain();
    lake.put_ids("a.json", "a");
    lake.run();
    let cases = [
        ("INSERT INTO target (id) VALUES ('b')", ""),
        ("UPDATE target SET id = 'b'", ""),
        ("DROP TABLE target", ""),
        ("CREATE EXTERNAL TABLE made STORED AS CSV LOCATION 'made'", ""),
        ("SELECT colour FROM target", "colour"),
        ("SELECT * FROM elsewhere", "elsewhere"),
    ];
    for (query, names) in cases {
        assert_names(lake.refusal(&["sql", query]), names);
    }
    assert_eq!(lake.list(""), [CONTRACT, "landing", "table"]);
}

#[test]
fn a_suggested_command_names_the_stream_as_a_shell_would_take_it() {
    let lake = Lake::plain();
    lake.put("a.json.gz", [0x1f, 0x8b, 8]);
    let printed = lake.exec(3, &["ingest", "landing", "my table", "--name", "eu"]);
    assert!(printed.contains("`landfall files 'my table' --name eu --state FAILED`"), "{printed}");
    assert_names(lake.exec(0, &["files", "my table", "--name", "eu", "--state", "FAILED"]), "a.json.gz");
}

#[test]
fn a_table_without_its_checkpoint_asks_for_the_contract() {
    let lake = Lake::plain();
    lake.put_ids("a.json", "a");
    lake.run();
    lake.remove("table/_landfall");
    assert_names(lake.start(&["repair", "table"]).finish(2).1, "checkpoint contract file");
}

#[test]
fn verify_counts_a_changed_file_as_waiting_and_a_touched_one_not_for_long() {
    let lake = Lake::plain();
    lake.put_ids("a.json", "a");
    lake.run();
    assert_eq!(lake.ask(0, &["verify"])["files_waiting"], 0);
    lake.put_ids("a.json", "a");
    assert_eq!(lake.ask(0, &["verify"])["files_waiting"], 1);
    lake.run();
    assert_eq!(lake.ask(0, &["verify"])["files_waiting"], 0);
}

#[test]
fn describe_gives_sparks_names_for_the_types() {
    let lake = Lake::json(json!({"schema": "id STRING, n BIGINT"}));
    lake.put_ids("a.json", "a");
    lake.run();
    let columns = select(&lake.ask(0, &["sql", "DESCRIBE target"]), "col_name data_type");
    assert_eq!(items(&columns)[..2], [json!(["id", "STRING"]), json!(["n", "BIGINT"])]);
}
