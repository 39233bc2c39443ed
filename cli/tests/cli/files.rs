//! Which files load, in which batches, and what becomes of those that cannot or that change.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::harness::{Lake, assert_has, assert_names, id_lines, items};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::<u8>::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn hidden_names_are_counted_and_load_once_renamed() {
    let lake = Lake::plain();
    let hidden = [".a.json", "_b.json", "in/_c.json", "d.tmp", "e.part", "f.crdownload", "g.json._COPYING_"];
    for key in hidden {
        lake.put_ids(key, key);
    }
    lake.put_ids("tmp/x_.partial.json", "plain");
    assert_has(&lake.run(), json!({"files_hidden": hidden.len(), "files_ingested": 1}));
    lake.rename("landing/e.part", "landing/e.json");
    lake.run();
    assert_eq!(lake.ids(), "e.part plain");
}

#[test]
fn the_source_path_and_its_options_choose_the_files() {
    let keys = ["_x/0.json", "a/1.json", "a/c/2.json", "a/d/c/3.json", "a_old/4.json", "b/5.jsonl"];
    let cases = [
        ("landing/a", json!({}), "1 2 3"),
        ("landing/a/1.json", json!({}), "1"),
        ("landing/*/*.json", json!({}), "1 4"),
        ("landing/{a_old,b}", json!({}), "4 5"),
        ("landing/[b-z]/?.jsonl", json!({}), "5"),
        ("landing/*/c", json!({}), "2"),
        ("landing/*/c", json!({"useStrictGlobber": false}), "2 3"),
        ("landing", json!({"pathGlobFilter": "[25].*"}), "2 5"),
        ("landing", json!({"ignoredPathSegmentRegex": "^a"}), "0 5"),
        // File N is dated N seconds into 2024, and both bounds are strict.
        ("landing", json!({"modifiedAfter": "2024-01-01T00:00:03"}), "4 5"),
        ("landing", json!({"modifiedBefore": "2024-01-01T00:00:03"}), "1 2"),
    ];
    for (path, options, expected) in cases {
        let lake = Lake::json(options.clone());
        lake.amend(json!({"source": {"path": path}}));
        for (number, key) in keys.iter().enumerate() {
            lake.put_ids(key, &number.to_string());
        }
        lake.run();
        assert_eq!(lake.ids(), expected, "{path} with {options}");
    }
}

#[test]
fn awkward_names_keep_their_identity() {
    let lake = Lake::plain();
    let keys = ["a b.json", "a%20b.json", "a+b.json", "q?#'\".json", "日本/ü.json", "line\nbreak.json"];
    for key in keys {
        lake.put_ids(key, "x");
    }
    assert_eq!(lake.run()["files_ingested"], keys.len());
    lake.lose_state();
    assert_eq!(lake.run()["files_ingested"], 0);
    let paths = lake.select("_metadata.file_path");
    for key in keys {
        assert!(items(&paths).contains(&lake.file(key)["path"]), "{key} in {paths}");
    }
}

#[test]
fn batches_take_the_oldest_files_up_to_either_limit() {
    // Each file has 11 bytes.
    let cases = [
        (json!({"maxFilesPerTrigger": 2}), vec![1, 2, 2]),
        (json!({"maxBytesPerTrigger": 1}), vec![1, 1, 1, 1, 1]),
        (json!({"maxBytesPerTrigger": 23}), vec![2, 3]),
        (json!({"maxBytesPerTrigger": "1k", "maxFilesPerTrigger": 4}), vec![1, 4]),
    ];
    for (options, newest_first) in cases {
        let lake = Lake::json(options.clone());
        for id in ["e", "d", "c", "b", "a"] {
            lake.put_ids(&format!("{id}.json"), id);
        }
        assert_eq!(lake.run()["batches_processed"], newest_first.len());
        let batches = lake.select("_metadata.run_id");
        let sizes: Vec<usize> = items(&batches).chunk_by(|a, b| a == b).map(|batch| batch.len()).collect();
        assert_eq!(sizes, newest_first, "{options}");
    }
}

#[test]
fn existing_files_are_set_aside_by_name_and_only_at_the_first_start() {
    let lake = Lake::json(json!({"includeExistingFiles": false}));
    lake.put_ids("old.json", "old");
    lake.run();
    lake.put_ids("old.json", "rewritten");
    lake.put_ids("new.json", "new");
    lake.set_options(json!({"includeExistingFiles": true}));
    lake.run();
    assert_eq!(lake.states(), json!({"new.json": "INGESTED", "old.json": "SKIPPED_EXISTING"}));
    assert_eq!(lake.ids(), "new");
}

#[test]
fn a_first_start_on_an_empty_source_sets_nothing_aside_later() {
    let lake = Lake::json(json!({"includeExistingFiles": false}));
    lake.run();
    lake.put_ids("a.json", "a");
    lake.run();
    assert_eq!(lake.ids(), "a");
}

#[test]
fn empty_files_are_ingested_and_the_columns_come_later() {
    for (format, content) in [("json", "{\"id\":\"a\"}"), ("csv", "id\na\n")] {
        let lake = Lake::new(format, json!({}));
        lake.put("empty", "");
        lake.put("empty.gz", gzip(""));
        assert_has(&lake.run(), json!({"files_ingested": 2, "total_rows_read": 0}));
        assert_has(&lake.file("empty.gz"), json!({"ingestion_state": "INGESTED", "rows": 0}));
        lake.put("full", content);
        lake.run();
        assert_eq!(lake.table().types(), json!({"id": "string"}));
        assert_eq!(lake.ids(), "a");
    }
}

#[test]
fn gzip_is_known_by_content_and_read_to_its_last_member() {
    let lake = Lake::plain();
    lake.put("a.json", [gzip(&id_lines("a b")), gzip(&id_lines("c"))].concat());
    lake.put_ids("b.json.gz", "plain");
    lake.run();
    assert_eq!(lake.ids(), "a b c plain");
}

#[test]
fn an_unreadable_file_gives_no_row_and_stops_no_other() {
    let mut cut = gzip(&id_lines("x y z"));
    cut.truncate(cut.len() - 6);
    for (ignore, status, state) in [(false, 3, "FAILED"), (true, 0, "SKIPPED_CORRUPTED")] {
        let lake = Lake::json(json!({"ignoreCorruptFiles": ignore}));
        lake.put_ids("a.json", "a");
        lake.put("cut.json", &cut);
        lake.put("latin.json", b"{\"id\":\"x\"}\n{\"id\":\"caf\xe9\"}\n");
        lake.put_ids("z.json", "z");
        lake.ask(status, &["run"]);
        assert_eq!(lake.ids(), "a z");
        let states = json!({"a.json": "INGESTED", "cut.json": state, "latin.json": state, "z.json": "INGESTED"});
        assert_eq!(lake.states(), states);
        assert_names(&lake.file("latin.json")["error"], "encoding");
    }
}

#[test]
fn a_pending_file_that_disappears_is_reported() {
    for (ignore, status, state) in [(false, 3, "FAILED"), (true, 0, "SKIPPED_MISSING")] {
        let lake = Lake::json(json!({"schema": "id STRING", "ignoreMissingFiles": ignore}));
        lake.amend(json!({"quality_rules": {"unique_key": "id"}}));
        lake.put_ids("a.json", "same");
        lake.put_ids("b.json", "same");
        lake.ask(1, &["run"]);
        lake.remove("landing/b.json");
        lake.ask(status, &["run"]);
        assert_eq!(lake.states(), json!({"a.json": "INGESTED", "b.json": state}));
    }
}

#[test]
fn each_row_says_where_it_came_from() {
    let lake = Lake::plain();
    lake.put("in/a.json", id_lines("a") + "broken\n{\"id\":\"c\"}\n");
    lake.run();
    let expected = json!([["a", null, 0], [null, "broken", 1], ["c", null, 2]]);
    assert_eq!(lake.select("id _corrupt_record _metadata.row_index"), expected);
    let origin = json!({
        "file_path": lake.url("landing/in/a.json"), "file_name": "a.json", "file_size": 29,
        "file_modification_time": "2024-01-01T00:00:00Z",
    });
    assert_has(&lake.select("_metadata")[2], origin);
}

#[test]
fn a_reported_overwrite_loads_on_replay() {
    let lake = Lake::plain();
    lake.put_ids("a.json", "1");
    lake.run();
    lake.put_ids("a.json", "2");
    assert_has(&lake.ask(3, &["run"]), json!({"status": "PARTIAL", "files_overwritten": 1, "files_ingested": 0}));
    lake.lose_state();
    lake.run();
    assert_has(&lake.file("a.json"), json!({"ingestion_state": "INGESTED", "overwritten": true}));
    lake.ask(0, &["replay", "a.json"]);
    assert_eq!(lake.ids(), "2");
    assert_eq!(lake.ask(0, &["status"])["files_overwritten"], 0);
}

#[test]
fn allowed_overwrites_load_each_new_content_once() {
    for (mode, expected) in [("append", "1 2 3 4 other"), ("replace", "4 other")] {
        let lake = Lake::json(json!({"allowOverwrites": true, "onOverwrite": mode}));
        lake.put_ids("b.json", "other");
        for ids in ["1", "2 3", "2 3", "4"] {
            lake.put_ids("a.json", ids);
            lake.run();
        }
        assert_eq!(lake.ids(), expected, "{mode}");
        lake.ask(0, &["verify"]);
        lake.ask(0, &["undo", "a.json"]);
        assert_eq!(lake.ids(), "other");
    }
}

#[test]
fn an_unreadable_overwrite_replaces_nothing() {
    let lake = Lake::json(json!({"allowOverwrites": true, "onOverwrite": "replace"}));
    lake.put_ids("a.json", "1");
    lake.run();
    lake.put("a.json", "[{\"id\":\"2\"},");
    lake.ask(3, &["run"]);
    assert_eq!(lake.ids(), "1");
    lake.put_ids("a.json", "3");
    lake.run();
    assert_eq!(lake.ids(), "3");
}

#[test]
fn a_first_start_on_an_empty_source_is_the_first_start() {
    let lake = Lake::plain();
    lake.run();
    lake.put_ids("a.json", "a");
    lake.set_options(json!({"includeExistingFiles": false}));
    lake.run();
    assert_eq!(lake.ids(), "a");
}

#[test]
fn a_loaded_file_whose_replay_failed_is_listed_with_the_failed() {
    let lake = Lake::plain();
    lake.put_ids("a.json", "a");
    lake.run();
    lake.remove("landing/a.json");
    lake.ask(3, &["replay", "a.json"]);
    assert_eq!(lake.ask(0, &["files", "--state", "FAILED"])[0]["ingestion_state"], "INGESTED");
}
