//! Each kind of file, from the source to the table. `landfall-formats` tests the parsers themselves.

use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Float64Array, Int32Array, Int64Array, ListArray, StringArray, UInt32Array};
use arrow::datatypes::Int64Type;
use parquet::data_type::{FixedLenByteArray, FixedLenByteArrayType};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::{Value, json};

use crate::harness::{Lake, assert_names, items, parquet_of, select};

/// Long enough to be read in several pieces.
const LARGE_BYTES: usize = 6 << 20;

#[test]
fn parquet_keeps_its_types_and_merges_its_schemas() {
    let lake = Lake::new("parquet", json!({}));
    let counts: ArrayRef = Arc::new(UInt32Array::from(vec![u32::MAX]));
    let days: ArrayRef = Arc::new(Date32Array::from(vec![19_723]));
    let marks: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(vec![Some(vec![Some(1), None])]));
    lake.put("a.parquet", parquet_of(vec![("count", counts), ("day", days), ("marks", marks)]));
    lake.run();
    let ratios: ArrayRef = Arc::new(Float64Array::from(vec![0.25]));
    let narrow: ArrayRef = Arc::new(Int32Array::from(vec![-1]));
    lake.put("b.parquet", parquet_of(vec![("ratio", ratios), ("COUNT", narrow)]));
    lake.put("c.parquet", "count\n1\n");
    lake.ask(3, &["run"]);
    assert_eq!(lake.table().types(), json!({"count": "long", "day": "date", "marks": ["long"], "ratio": "double"}));
    let expected = json!([[u32::MAX, "2024-01-01", [1, null], null], [-1, null, null, 0.25]]);
    assert_eq!(lake.select("count day marks ratio"), expected);
    assert_eq!(lake.file("c.parquet")["ingestion_state"], "FAILED");
}

#[test]
fn a_parquet_uuid_loads_as_text() {
    let schema = parse_message_type("message row { REQUIRED FIXED_LEN_BYTE_ARRAY (16) id (UUID); }").unwrap();
    let uuid = FixedLenByteArray::from(0x0011_2233_4455_6677_8899_aabb_ccdd_eeff_u128.to_be_bytes().to_vec());
    let mut writer = SerializedFileWriter::new(Vec::<u8>::new(), Arc::new(schema), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<FixedLenByteArrayType>().write_batch(&[uuid], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();

    let lake = Lake::new("parquet", json!({}));
    lake.put("a.parquet", writer.into_inner().unwrap());
    lake.run();
    assert_eq!(lake.table().types(), json!({"id": "string"}));
    assert_eq!(lake.ids(), "00112233-4455-6677-8899-aabbccddeeff");
}

#[test]
fn a_column_widens_only_in_a_table_that_allows_it() {
    let cases = [(false, "integer", json!([1, null])), (true, "long", json!([1, 5_000_000_000_i64]))];
    for (allowed, kind, values) in cases {
        let lake = Lake::new("parquet", json!({"schemaEvolutionMode": "addNewColumns"}));
        lake.amend(json!({"target": {"properties": {"delta.enableTypeWidening": allowed}}}));
        let narrow: ArrayRef = Arc::new(Int32Array::from(vec![1]));
        lake.put("a.parquet", parquet_of(vec![("n", narrow)]));
        lake.run();
        lake.set_options(json!({"schemaEvolutionMode": "addNewColumnsWithTypeWidening"}));
        let wide: ArrayRef = Arc::new(Int64Array::from(vec![5_000_000_000_i64]));
        lake.put("b.parquet", parquet_of(vec![("n", wide)]));
        assert_eq!(lake.run()["total_rows_rescued"], i32::from(!allowed));
        assert_eq!(lake.table().types(), json!({"n": kind}));
        assert_eq!(lake.select("n"), values);
    }
}

#[test]
fn parquet_rows_pass_through_rules_and_get_folder_columns() {
    let lake = Lake::new("parquet", json!({}));
    lake.amend(json!({"quality_rules": {"not_null": "id"}, "on_quality_fail": "quarantine"}));
    let ids: ArrayRef = Arc::new(StringArray::from(vec![Some("a"), None, Some("c")]));
    lake.put("site=x/a.parquet", parquet_of(vec![("id", ids)]));
    lake.run();
    assert_eq!(lake.select("id site _metadata.row_index"), json!([["a", "x", 0], ["c", "x", 2]]));
}

#[test]
fn xml_rows_have_attributes_nesting_and_repeats() {
    let lake = Lake::new("xml", json!({"rowTag": "ship", "inferColumnTypes": true}));
    let fram =
        r#"<ship no="1"><name>Fram &amp; co</name><length unit="m">39</length><port>A</port><port>B</port></ship>"#;
    lake.put("a.xml", format!("<fleet>{fram}<ship no=\"2\"><port>C</port></ship></fleet>"));
    lake.put("cut.xml", "<fleet><ship no=\"3\"/><ship><name>");
    lake.ask(3, &["run"]);
    let expected = json!([[1, "Fram & co", {"_unit": "m", "_VALUE": 39}, ["A", "B"]], [2, null, null, ["C"]]]);
    assert_eq!(lake.select("_no name length port"), expected);
}

#[test]
fn text_is_split_as_asked() {
    let cases = [
        (json!({}), json!(["a|b", "", " c"])),
        (json!({"lineSep": "|"}), json!(["a", "b\r\n\n c"])),
        (json!({"wholeText": true}), json!(["a|b\r\n\n c"])),
    ];
    for (options, values) in cases {
        let lake = Lake::new("text", options);
        lake.put("a.log", "a|b\r\n\n c");
        lake.run();
        assert_eq!(lake.select("value"), values);
    }
}

#[test]
fn a_binary_file_is_one_row_and_is_not_unpacked() {
    let lake = Lake::new("binaryFile", json!({"maxRecordBytes": 16}));
    lake.put("kind=scan/a.gz", b"\x1f\x8b\x08\x00\xff");
    lake.put("large.bin", "more than sixteen bytes");
    lake.ask(3, &["run"]);
    let expected = json!([[lake.url("landing/kind=scan/a.gz"), "2024-01-01T00:00:00Z", 5, "1f8b0800ff", "scan"]]);
    let mut rows = lake.select("path modificationTime length content kind");
    // A URL may spell `=` either way.
    rows[0][0] = Value::String(rows[0][0].as_str().unwrap().replace("%3D", "="));
    assert_eq!(rows, expected);
    assert_names(&lake.file("large.bin")["error"], "maxRecordBytes");
}

/// Loads a large file of numbered rows, whose notes hold text that looks like the start of another row.
fn assert_large_file_keeps_its_order(format: &str, header: &str, line: fn(usize, &str) -> String) {
    let mut random = fastrand::Rng::with_seed(6);
    let (mut content, mut notes) = (header.to_string(), Vec::new());
    while content.len() < LARGE_BYTES {
        let note = format!("{}\n7,\"decoy\"\n{{\"n\":7}}\n{}", "x".repeat(random.usize(..500)), notes.len());
        content.push_str(&line(notes.len(), &note));
        notes.push(note);
    }
    let lake = Lake::new(format, json!({"schema": "n BIGINT, note STRING"}));
    lake.put("large", content);
    lake.run();
    let rows = select(&lake.table().rows(), "_metadata.row_index n note");
    assert_eq!(items(&rows).len(), notes.len());
    for (number, (row, note)) in items(&rows).iter().zip(&notes).enumerate() {
        assert_eq!(row, &json!([number, number, note]));
    }
}

#[test]
fn row_index_follows_a_large_json_file() {
    assert_large_file_keeps_its_order("json", "", |number, note| format!("{}\n", json!({"n": number, "note": note})));
}

#[test]
fn row_index_follows_a_large_csv_file_with_quoted_line_breaks() {
    assert_large_file_keeps_its_order("csv", "n,note\n", |number, note| {
        format!("{number},\"{}\"\n", note.replace('"', "\"\""))
    });
}
