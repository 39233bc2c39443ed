//! Removing loaded files from the source, and forgetting those that are gone.

use serde_json::{Value, json};

use crate::harness::{CHECKPOINT, CONTRACT, Lake, assert_has, assert_names, id_lines};

const DAY_MS: i64 = 86_400_000;

fn cleaning(mode: &str) -> Lake {
    let lake = Lake::json(json!({"cleanSource": mode, "cleanSource.retentionDuration": "0 seconds"}));
    if mode == "MOVE" {
        lake.set_options(json!({"cleanSource.moveDestination": "archive"}));
    }
    lake
}

fn delete_at_once(lake: &Lake) {
    lake.set_options(json!({"cleanSource": "DELETE", "cleanSource.retentionDuration": "0 seconds"}));
}

/// Dates every decision earlier, since the binary's clock cannot be set. The next command reads them back.
fn age_by_days(lake: &Lake, days: i64) {
    for name in lake.list(&format!("{CHECKPOINT}/receipts")) {
        let path = format!("{CHECKPOINT}/receipts/{name}");
        let mut stored: Value = serde_json::from_str(&lake.read(&path)).unwrap();
        for entry in stored["receipt"]["files"].as_array_mut().unwrap() {
            for time in ["processed_ms", "commit_ms"] {
                let time_ms = &mut entry["decision"][time];
                *time_ms = Value::from(time_ms.as_i64().unwrap() - days * DAY_MS);
            }
        }
        lake.write(&path, stored.to_string());
    }
    lake.lose_state();
}

#[test]
fn after_a_delete_the_same_bytes_are_a_new_file() {
    let lake = cleaning("DELETE");
    for expected in ["a", "a a"] {
        lake.put_ids("a.json", "a");
        lake.run();
        assert!(!lake.exists("landing/a.json"));
        assert_eq!(lake.ids(), expected);
        lake.ask(0, &["verify"]);
        lake.lose_state();
    }
}

#[test]
fn a_move_keeps_the_path_and_overwrites_nothing() {
    let lake = cleaning("MOVE");
    lake.write("archive/in/taken.json", "not landfall's");
    lake.put_ids("in/free.json", "free");
    lake.put_ids("in/taken.json", "taken");
    lake.run();
    let file = lake.file("in/free.json");
    assert_has(&file, json!({"archive_mode": "MOVE", "move_location": lake.url("archive/in/free.json")}));
    assert!(!file["archive_time"].is_null());
    assert_eq!(lake.read("archive/in/taken.json"), "not landfall's");
    let moved = lake.file("in/taken.json");
    let name = moved["move_location"].as_str().unwrap().rsplit('/').next().unwrap();
    assert_eq!(lake.read(&format!("archive/in/{name}")), id_lines("taken"));
    assert!(!lake.exists("landing/in/free.json") && !lake.exists("landing/in/taken.json"));
}

#[test]
fn a_move_that_fails_is_reported_and_tried_again() {
    let lake = cleaning("MOVE");
    lake.write("archive/in", "a file, where the move needs a folder");
    lake.put_ids("in/a.json", "a");
    let (stdout, stderr) = lake.start(&["run", CONTRACT]).finish(0);
    assert_names(format!("{stdout}{stderr}"), "a.json");
    assert_eq!(lake.read("landing/in/a.json"), id_lines("a"));
    lake.remove("archive/in");
    lake.run();
    assert_eq!(lake.read("archive/in/a.json"), id_lines("a"));
    assert_eq!(lake.ids(), "a");
}

#[test]
fn files_whose_rows_are_not_in_the_table_stay() {
    let lake = Lake::json(json!({"includeExistingFiles": false, "ignoreCorruptFiles": true}));
    lake.put_ids("existing.json", "e");
    lake.run();
    lake.put_ids("deleted.json", "d");
    lake.run();
    lake.table().delete_a_file();
    lake.put_ids("undone.json", "u");
    lake.put_ids("loaded.json", "l");
    lake.put_ids("_hidden.json", "h");
    lake.put("corrupt.json", "[{");
    lake.run();
    lake.ask(0, &["undo", "undone.json"]);
    delete_at_once(&lake);
    lake.ask(0, &["maintain"]);
    assert_eq!(lake.list("landing"), ["_hidden.json", "corrupt.json", "deleted.json", "existing.json", "undone.json"]);
}

#[test]
fn files_stay_for_thirty_days_after_their_commit() {
    let lake = Lake::json(json!({"cleanSource": "DELETE"}));
    lake.put_ids("a.json", "a");
    lake.run();
    for (days, stays) in [(29, true), (2, false)] {
        age_by_days(&lake, days);
        lake.ask(0, &["maintain"]);
        assert_eq!(lake.exists("landing/a.json"), stays);
    }
}

#[test]
fn max_file_age_forgets_only_old_files_that_are_gone() {
    let lake = Lake::json(json!({"maxFileAge": "14 days"}));
    lake.put_ids("old-gone.json", "1");
    lake.put_ids("old-here.json", "2");
    lake.run();
    age_by_days(&lake, 15);
    lake.put_ids("recent-gone.json", "3");
    lake.run();
    lake.remove("landing/old-gone.json");
    lake.remove("landing/recent-gone.json");
    lake.ask(0, &["maintain"]);
    lake.lose_state();
    lake.run();
    assert_eq!(lake.states(), json!({"old-here.json": "INGESTED", "recent-gone.json": "INGESTED"}));
    assert_eq!(lake.ids(), "1 2 3");
    lake.ask(0, &["verify"]);
}

#[test]
fn a_file_that_was_away_during_cleaning_does_not_load_twice() {
    let lake = Lake::plain();
    lake.put_ids("a.json", "a");
    lake.run();
    delete_at_once(&lake);
    lake.rename("landing/a.json", "away/a.json");
    assert_eq!(lake.ask(0, &["maintain"])["source_files_cleaned"], 0);
    lake.rename("away/a.json", "landing/a.json");
    assert_has(&lake.run(), json!({"files_ingested": 0, "files_cleaned": 1}));
    assert_eq!(lake.ids(), "a");
}

#[test]
fn a_replay_after_repair_keeps_the_rows_of_a_deleted_namesake() {
    let lake = cleaning("DELETE");
    lake.put_ids("a.json", "first");
    lake.run();
    assert!(!lake.exists("landing/a.json"));
    // Clearing the options brings back the default retention, so the second file stays.
    lake.set_options(Value::Null);
    lake.set_options(json!({"cleanSource": "DELETE"}));
    lake.put_ids("a.json", "second");
    lake.run();
    lake.remove(&format!("{CHECKPOINT}/receipts"));
    lake.lose_state();
    lake.ask(0, &["repair"]);
    assert_eq!(lake.ask(0, &["replay", "a.json"])["files_ingested"], 1);
    assert_eq!(lake.ids(), "first second");
}

#[test]
fn a_file_that_went_back_to_earlier_content_is_cleaned_once() {
    let lake = Lake::json(json!({"allowOverwrites": true}));
    for content in ["a", "b", "a"] {
        lake.put_ids("a.json", content);
        lake.run();
    }
    delete_at_once(&lake);
    assert_eq!(lake.run()["files_cleaned"], 1);
    assert!(!lake.exists("landing/a.json"));
    let version = lake.table().version;
    lake.run();
    assert_eq!(lake.table().version, version);
    assert_eq!(lake.ids(), "a b");
}

#[test]
fn cleaning_is_refused_if_the_evidence_shows_another_reader() {
    let lake = Lake::plain();
    lake.amend(json!({"target": {"path": "other"}, "evidence": {"path": "audit"}}));
    lake.put_ids("a.json", "a");
    lake.run();
    lake.amend(json!({"target": {"path": "table"}}));
    lake.run();
    delete_at_once(&lake);
    for command in ["run", "maintain"] {
        assert_names(lake.refusal(&[command]), "cleanSource evidence.path");
    }
    assert!(lake.exists("landing/a.json"));
}

#[test]
fn a_replay_leaves_cleaned_files_as_they_are() {
    let lake = cleaning("DELETE");
    lake.put_ids("a.json", "a");
    lake.run();
    assert_has(&lake.ask(0, &["replay", "--all"]), json!({"files_ingested": 0, "files_failed": 0}));
    assert_names(&lake.ask(3, &["replay", "a.json"])["problems"], "cleanSource");
    assert_eq!(lake.ask(0, &["status"])["files_failed"], 0);
    assert_eq!(lake.ids(), "a");
}
