//! The table crate, through its public API.

mod commits;
mod data_files;
mod receipts;

use std::path::Path;

use arrow::array::ArrayRef;
use landfall_contract::ddl::parse_schema;
use landfall_contract::{Field, Location};
use landfall_formats::{JsonRenderer, Layout, Rows};
use landfall_table::{DataWriter, Encoded, Metadata, Storage};

fn storage(folder: &Path) -> Storage {
    Storage::open(&Location::Local(folder.join("a table")), None).unwrap()
}

fn metadata(ddl: &str) -> Metadata {
    let mut metadata = Metadata::new([1, 2], 0);
    metadata.fields = parse_schema(ddl).unwrap();
    metadata
}

/// The columns for some JSON records, all of which must fit.
fn columns(fields: &[Field], records: &[String]) -> Vec<ArrayRef> {
    let mut rows = Rows::new(&Layout::fixed(None, fields.to_vec()));
    for record in records {
        assert!(rows.push_json(record.as_bytes()), "{record}");
    }
    let decoded = rows.finish();
    assert_eq!(decoded.rescued.null_count(), records.len(), "{:?}", decoded.rescued);
    decoded.columns
}

fn encode(table: &Metadata, name: &str, batches: Vec<Vec<ArrayRef>>) -> Vec<Encoded> {
    let mut writer = DataWriter::new(table, name.into(), 64 << 20, None).unwrap();
    let mut files = Vec::new();
    for batch in batches {
        writer.write(batch, &mut |file: Encoded| files.push(file)).unwrap();
    }
    writer.flush(&mut |file: Encoded| files.push(file)).unwrap();
    files
}

/// Each row's values as JSON, each followed by a space.
fn lines(columns: &[ArrayRef]) -> Vec<String> {
    let mut lines: Vec<Vec<u8>> = vec![Vec::new(); columns[0].len()];
    for column in columns {
        let renderer = JsonRenderer::new(column.as_ref()).unwrap();
        for (row, line) in lines.iter_mut().enumerate() {
            renderer.write(row, line);
            line.push(b' ');
        }
    }
    lines.into_iter().map(|line| String::from_utf8(line).unwrap()).collect()
}
