//! Files that carry their own types.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::Int32Type;
use arrow_avro::writer::AvroWriter;
use parquet::arrow::ArrowWriter;

use crate::harness::Stream;

fn column(name: &str, array: impl Array + 'static) -> (&str, ArrayRef) {
    (name, Arc::new(array))
}

fn parquet_file(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn avro_file(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = AvroWriter::new(Vec::new(), batch.schema().as_ref().clone()).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap();
    writer.into_inner()
}

#[test]
fn parquet_keeps_its_types_or_takes_the_next_that_delta_has() {
    let file = parquet_file(vec![
        column("u", UInt8Array::from(vec![Some(255), None])),
        column("big", UInt64Array::from(vec![u64::MAX, 0])),
        column("at", TimestampNanosecondArray::from(vec![Some(-1), None])),
        column("clock", Time64MicrosecondArray::from(vec![Some(1_000_000), None])),
        column("l", ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1), None]), Some(Vec::new())])),
    ]);
    let schema = "u SMALLINT, big DECIMAL(20,0), at TIMESTAMP, clock STRING, l ARRAY<INT>";
    let first = r#"255|18446744073709551615|"1969-12-31T23:59:59.999999Z"|"00:00:01"|[1,null]"#;
    Stream::new("parquet", "").assert_loads(file, schema, &[first, "-|0|-|-|[]"]);
}

#[test]
fn typed_files_are_rescued_and_fail_as_text_does() {
    let columns =
        vec![column("N", Int64Array::from(vec![1, 300])), column("s", StringArray::from(vec![None, Some("x")]))];
    for (format, file) in [("parquet", parquet_file(columns.clone())), ("avro", avro_file(columns))] {
        Stream::new(format, "").assert_loads(&file, "N BIGINT, s STRING", &["1|-", r#"300|"x""#]);
        let mut narrow = Stream::new(format, "schema: 'n TINYINT, day INT'");
        narrow.key = "day=5/file";
        narrow.assert_loads(&file, "n TINYINT, day INT", &["1|5", r#"-|5 +{"N":300,"s":"x"}"#]);
        narrow.assert_loads("", "n TINYINT, day INT", &[]);
        for kept in [3, file.len() / 2, file.len() - 18, file.len() - 1] {
            narrow.assert_fails(&file[..kept], "it is damaged");
        }
    }
}

#[test]
fn bytes_that_are_not_text_do_not_change_their_neighbours() {
    let file = parquet_file(vec![column("s", BinaryArray::from_vec(vec![b"abc".as_slice(), b"\xff".as_slice()]))]);
    Stream::new("parquet", "schema: s STRING").assert_loads(file, "s STRING", &[r#""abc""#, r#"- +{"s":"\udcff"}"#]);
}
