//! Taking over a table and a checkpoint from Auto Loader.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, StringArray, TimestampMicrosecondArray};
use serde_json::json;

use crate::harness::{Lake, assert_names, lines, parquet_of};

/// Auto Loader has committed `done 1.json` and has only begun `begun.json`.
fn left_by_spark() -> Lake {
    let lake = Lake::json(json!({"checkpoint_location": "spark"}));
    lake.write("spark/offsets/0", "v1");
    lake.put_rows("done 1.json", json!([{"id": 1}]));
    lake.put_rows("begun.json", json!([{"id": 2}]));

    let ids: ArrayRef = Arc::new(Int32Array::from(vec![1]));
    let data = parquet_of(vec![("id", ids)]);
    lake.write("table/theirs.parquet", &data);
    let schema =
        json!({"type": "struct", "fields": [{"name": "id", "type": "integer", "nullable": true, "metadata": {}}]});
    let metadata = json!({
        "id": "5f0c1a52-7c0e-4d0b-9a55-0d6f1f3f7a11", "format": {"provider": "parquet", "options": {}},
        "schemaString": schema.to_string(), "partitionColumns": [], "configuration": {}, "createdTime": 1,
    });
    let add = json!({
        "path": "theirs.parquet", "partitionValues": {}, "size": data.len(), "modificationTime": 1, "dataChange": true,
    });
    let protocol = json!({"minReaderVersion": 1, "minWriterVersion": 2});
    lake.table().commit(json!([{"protocol": protocol}, {"metaData": metadata}, {"add": add}]));
    lake
}

/// Writes the export of `cloud_files_state()` in the format that `name` ends with.
fn export(lake: &Lake, name: &str) {
    let (done, begun) = ("/Volumes/main/landing/done%201.json", "/Volumes/main/landing/begun.json");
    let time = "2024-02-01T00:00:00Z";
    if name.ends_with(".csv") {
        lake.write(name, format!("path,commit_time,ingestion_state\n{done},{time},INGESTED\n{begun},,PROCESSING\n"));
    } else if name.ends_with(".json") {
        let rows = json!([{"path": done, "commit_time": time}, {"path": begun, "ingestion_state": "PROCESSING"}]);
        lake.write(name, lines(rows));
    } else {
        let paths: ArrayRef = Arc::new(StringArray::from(vec![done, begun]));
        let times = TimestampMicrosecondArray::from(vec![Some(1_706_745_600_000_000_i64), None]);
        let times: ArrayRef = Arc::new(times.with_timezone("UTC"));
        lake.write(name, parquet_of(vec![("path", paths), ("commit_time", times)]));
    }
}

#[test]
fn only_committed_files_count_as_loaded_whatever_the_exports_format() {
    for name in ["export.csv", "export.json", "export.parquet"] {
        let lake = left_by_spark();
        export(&lake, name);
        lake.ask(0, &["adopt", "--from", name]);
        assert_eq!(lake.run()["files_ingested"], 1, "{name}");
        assert_eq!(lake.select("id _metadata.file_name"), json!([[1, null], [2, "begun.json"]]), "{name}");
        assert_eq!(lake.table().types(), json!({"id": "integer"}));
        lake.ask(0, &["verify"]);
    }
}

#[test]
fn sparks_checkpoint_is_refused_until_a_real_adoption() {
    let lake = left_by_spark();
    export(&lake, "export.csv");
    lake.write("other.csv", "name\nx\n");
    assert_names(lake.refusal(&["adopt", "--from", "absent.csv"]), "absent.csv");
    assert_names(lake.refusal(&["adopt", "--from", "other.csv"]), "path");
    lake.ask(0, &["adopt", "--from", "export.csv", "--dry-run"]);
    assert_names(lake.refusal(&["run"]), "offsets adopt");
}

#[test]
fn adopted_files_cannot_be_replayed_or_undone() {
    let lake = left_by_spark();
    export(&lake, "export.csv");
    lake.ask(0, &["adopt", "--from", "export.csv"]);
    lake.run();
    for command in ["replay", "undo"] {
        assert_names(lake.refusal(&[command, "done*"]), "done");
    }
    lake.ask(0, &["maintain"]);
    lake.ask(0, &["undo", "begun.json"]);
    assert_eq!(lake.ids(), "1");
}

#[test]
fn a_file_left_in_doubt_is_replayed_only_by_name() {
    let lake = left_by_spark();
    let rows = json!([
        {"path": "/Volumes/main/landing/done%201.json", "commit_time": "2024-02-01T00:00:00Z"},
        {"path": "/Volumes/main/landing/begun.json", "ingestion_state": "INGESTED"},
    ]);
    lake.write("export.json", lines(rows));
    assert_eq!(lake.ask(0, &["adopt", "--from", "export.json"])["files_in_doubt"], 1);
    lake.ask(0, &["replay", "--failed"]);
    assert_eq!(lake.ids(), "1");
    assert_eq!(lake.file("begun.json")["ingestion_state"], "FAILED");
    lake.ask(0, &["replay", "begun.json"]);
    assert_eq!(lake.ids(), "1 2");
    assert_eq!(lake.file("begun.json")["ingestion_state"], "INGESTED");
}
