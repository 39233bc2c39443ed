//! A Delta table as another engine sees it: the JSON log replayed from version 0, and the Parquet files that it names.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::json::LineDelimitedWriter;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use super::values::{items, lines, percent_decoded, text_of};

const OWN_COLUMNS: [&str; 3] = ["_rescued_data", "_corrupt_record", "_metadata"];

pub struct Table {
    root: PathBuf,
    /// -1 if there is no table.
    pub version: i64,
    pub protocol: Value,
    pub metadata: Value,
    /// The `add` action of each live file, by its path below the table.
    pub files: BTreeMap<String, Value>,
}

impl Table {
    pub fn open(root: PathBuf) -> Self {
        let mut table =
            Self { root, version: -1, protocol: Value::Null, metadata: Value::Null, files: BTreeMap::new() };
        while let Ok(entry) = fs::read_to_string(table.next_entry()) {
            table.version += 1;
            for line in entry.lines() {
                table.apply(serde_json::from_str(line).unwrap());
            }
        }
        table
    }

    fn next_entry(&self) -> PathBuf {
        self.root.join(format!("_delta_log/{:020}.json", self.version + 1))
    }

    fn apply(&mut self, action: Value) {
        if let Some(path) = action["add"]["path"].as_str() {
            self.files.insert(percent_decoded(path), action["add"].clone());
        } else if let Some(path) = action["remove"]["path"].as_str() {
            assert!(self.files.remove(&percent_decoded(path)).is_some(), "{path} was removed, but is not live");
        } else if let Some(metadata) = action.get("metaData") {
            self.metadata = metadata.clone();
        } else if let Some(protocol) = action.get("protocol") {
            self.protocol = protocol.clone();
        }
    }

    /// Writes the next version, as another engine would.
    pub fn commit(&self, actions: Value) {
        fs::create_dir_all(self.root.join("_delta_log")).unwrap();
        fs::write(self.next_entry(), lines(actions)).unwrap();
    }

    /// Deletes the rows of the data file that was named first, as another engine would.
    pub fn delete_a_file(&self) {
        let path = &self.files.values().next().unwrap()["path"];
        self.commit(json!([{"remove": {"path": path, "dataChange": true, "deletionTimestamp": 1}}]));
    }

    pub fn schema(&self) -> Value {
        serde_json::from_str(self.metadata["schemaString"].as_str().expect("the table exists")).unwrap()
    }

    /// The data columns' types by name, with a struct as an object and an array as a list of its element's type.
    pub fn types(&self) -> Value {
        let mut types = outline(&self.schema());
        types.as_object_mut().unwrap().retain(|name, _| !OWN_COLUMNS.contains(&name.as_str()));
        types
    }

    /// Every row, by source path, then by version of that file, then by `row_index`. Partition values are text.
    pub fn rows(&self) -> Value {
        let mut rows = Vec::new();
        for (path, add) in &self.files {
            let schema = self.schema();
            for line in self.json_lines(path).lines() {
                let mut row: Value = serde_json::from_str(line).unwrap();
                row.as_object_mut().unwrap().extend(add["partitionValues"].as_object().unwrap().clone());
                rows.push(conform(&row, &schema));
            }
        }
        rows.sort_by_cached_key(|row| {
            let origin = &row["_metadata"];
            let text = |name: &str| origin[name].as_str().map(String::from);
            (text("file_path"), text("file_modification_time"), origin["row_index"].as_i64())
        });
        Value::Array(rows)
    }

    fn json_lines(&self, path: &str) -> String {
        let file = File::open(self.root.join(path)).unwrap();
        let mut writer = LineDelimitedWriter::new(Vec::<u8>::new());
        for batch in ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap() {
            writer.write(&batch.unwrap()).unwrap();
        }
        writer.finish().unwrap();
        String::from_utf8(writer.into_inner()).unwrap()
    }
}

/// Gives a value exactly the fields of its type: a file written before a field was added reads as null there.
fn conform(value: &Value, kind: &Value) -> Value {
    match (value, kind["type"].as_str()) {
        (Value::Object(_), Some("struct")) => {
            let member = |field: &Value| {
                let name = text_of(&field["name"]);
                let inner = conform(&value[name.as_str()], &field["type"]);
                (name, inner)
            };
            Value::Object(items(&kind["fields"]).iter().map(member).collect())
        }
        (Value::Array(elements), Some("array")) => {
            Value::Array(elements.iter().map(|element| conform(element, &kind["elementType"])).collect())
        }
        _ => value.clone(),
    }
}

fn outline(kind: &Value) -> Value {
    match kind["type"].as_str() {
        Some("struct") => {
            let member = |field: &Value| (text_of(&field["name"]), outline(&field["type"]));
            Value::Object(items(&kind["fields"]).iter().map(member).collect())
        }
        Some("array") => Value::Array(vec![outline(&kind["elementType"])]),
        _ => kind.clone(),
    }
}

pub fn parquet_of(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::<u8>::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}
