//! From values to columns: conversion, inference, hints, names, evolution and reshaping.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use landfall_contract::ddl::parse_schema;
use landfall_formats::{Layout, reshape};

use crate::harness::{Stream, as_json, check};

const INFER: &str = "inferColumnTypes: true";

#[test]
#[rustfmt::skip]
fn a_value_is_converted_only_if_that_loses_nothing() {
    for (kind, options, value, cell) in [
        ("BIGINT", "", r#""12""#, Some("12")),
        ("BIGINT", "", "12.0", Some("12")),
        ("BIGINT", "", r#""007""#, Some("7")),
        ("BIGINT", "", "12.5", None),
        ("BIGINT", "", "9223372036854775808", None),
        ("TINYINT", "", "-128", Some("-128")),
        ("TINYINT", "", "128", None),
        ("DOUBLE", "", "9007199254740993", None),
        ("DOUBLE", "", "1e999", None),
        ("DOUBLE", "", "-Infinity", Some(r#""-Infinity""#)),
        ("DOUBLE", "", r#""1,234""#, None),
        ("DOUBLE", "locale: de-DE", r#""1.234,5""#, Some("1234.5")),
        ("DOUBLE", "locale: de-DE", r#""1.5""#, None),
        ("DECIMAL(5,2)", "", "1.2", Some("1.20")),
        ("DECIMAL(5,2)", "", "1.234", None),
        ("DECIMAL(5,2)", "", "1000", None),
        ("BOOLEAN", "", r#""TRUE""#, Some("true")),
        ("BOOLEAN", "", "1", None),
        ("STRING", "", "[1.50, 1e3]", Some(r#""[1.50, 1e3]""#)),
        ("STRING", "", r#""\ud800""#, None),
        ("DATE", "", r#""2026-02-30""#, None),
        ("DATE", "", r#""2026-02-03T04:05:06""#, None),
        ("DATE", "dateFormat: dd.MM.yyyy", r#""03.02.1926""#, Some(r#""1926-02-03""#)),
        ("TIMESTAMP", "", r#""2026-02-03 04:05:06.1234567+01:00""#, Some(r#""2026-02-03T03:05:06.123456Z""#)),
        ("TIMESTAMP", "timeZone: Europe/Paris", r#""2026-07-01T12:00:00""#, Some(r#""2026-07-01T10:00:00Z""#)),
        ("TIMESTAMP", "", "86400", None),
        ("TIMESTAMP", "timestampFormat: epochMillis", "1500", Some(r#""1970-01-01T00:00:01.500Z""#)),
        ("TIMESTAMP_NTZ", "", r#""2026-02-03T04:05:06Z""#, None),
        ("ARRAY<INT>", "", r#"[1,null,"2"]"#, Some("[1,null,2]")),
        ("ARRAY<INT>", "", r#"[1,"x"]"#, None),
        ("ARRAY<STRUCT<a:INT>>", "", r#"[{"a":1,"b":2}]"#, None),
        ("MAP<INT,INT>", "", r#"{"1":2}"#, Some(r#"{"1":2}"#)),
        ("MAP<STRING,INT>", "", r#"{"k":1,"k":2}"#, None),
    ] {
        let row = cell.map_or_else(|| format!(r#"- +{{"v":{value}}}"#), String::from);
        let (options, schema) = (format!("schema: 'v {kind}', {options}"), format!("v {kind}"));
        let file = format!(r#"{{"v":{value}}}"#);
        check("json", &[(options.trim_end_matches([',', ' ']), file.as_str(), schema.as_str(), &[row.as_str()])]);
    }
}

#[test]
#[rustfmt::skip]
fn inference() {
    check("json", &[
        ("", r#"{"n":1.50,"o":{"a": [1]}}"#, "n STRING, o STRING", &[r#""1.50"|"{\"a\": [1]}""#]),
        (INFER, r#"{"i":1,"d":1,"s":1}{"d":1.5,"s":true}"#, "i BIGINT, d DOUBLE, s STRING", &[r#"1|1.0|"1""#, r#"-|1.5|"true""#]),
        (INFER, r#"{"n":null,"o":{},"l":[]}"#, "n STRING, o STRING, l ARRAY<STRING>", &[r#"-|"{}"|[]"#]),
        (INFER, r#"{"big":18446744073709551616}"#, "big STRING", &[r#""18446744073709551616""#]),
        (INFER, r#"{"l":[{"a":1},{"b":true}]}"#, "l ARRAY<STRUCT<a:BIGINT,b:BOOLEAN>>", &[r#"[{"a":1,"b":null},{"a":null,"b":true}]"#]),
    ]);
    check("csv", &[
        (INFER, "b,zip,d\ntrue,007,1\nFALSE,1,.5\n", "b BOOLEAN, zip STRING, d DOUBLE", &[r#"true|"007"|1.0"#, r#"false|"1"|0.5"#]),
        (INFER, "d,t\n2026-01-02,2026-01-02 03:04:05\n", "d DATE, t TIMESTAMP", &[r#""2026-01-02"|"2026-01-02T03:04:05Z""#]),
    ]);
}

#[test]
#[rustfmt::skip]
fn hints_and_names() {
    check("json", &[
        ("schemaHints: 'ID INT, later DATE'", r#"{"id":"1"}"#, "ID INT, later DATE", &["1|-"]),
        ("schemaHints: o.n INT", r#"{"o":{"n":1,"m":2}}"#, "o STRUCT<n:INT,m:STRING>", &[r#"{"n":1,"m":"2"}"#]),
        ("schemaHints: l.element.n INT", r#"{"l":[{"n":1}]}"#, "l ARRAY<STRUCT<n:INT>>", &[r#"[{"n":1}]"#]),
        ("schemaHints: 'm MAP<STRING,INT>'", r#"{"m":{"k":1}}"#, "m MAP<STRING,INT>", &[r#"{"k":1}"#]),
        ("schema: a INT, schemaHints: a DATE", r#"{"a":1}"#, "a INT", &["1"]),
        (INFER, r#"{"id":1}{"ID":2,"Id":3}"#, "id BIGINT", &["1", r#"2 +{"Id":3}"#]),
        ("schema: id INT, readerCaseSensitive: true", r#"{"ID":2}"#, "id INT", &[r#"- +{"ID":2}"#]),
        (INFER, r#"{"cost (usd)":1,"a b":2,"a_b":3}"#, "cost__usd_ BIGINT, a_b BIGINT, a_b_2 BIGINT", &["1|2|3"]),
        (INFER, r#"{"_metadata":1,"_Rescued_Data":2}"#, "_metadata_2 BIGINT, _Rescued_Data_2 BIGINT", &["1|2"]),
        ("inferColumnTypes: true, maxSchemaColumns: 2", r#"{"a":1,"b":2,"c":3}"#, "a BIGINT, b BIGINT", &[r#"1|2 +{"c":3}"#]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_variant_column_takes_the_record_whole() {
    let (whole, record) = ("singleVariantColumn: v", r#"{"A":[1,null,{"b":0.1}],"a":12345678901234567890123}"#);
    check("json", &[(whole, record, "v VARIANT", &[record])]);
    check("csv", &[(whole, "a,b\n1,\n", "v VARIANT", &[r#"{"a":"1","b":null}"#])]);
}

#[test]
fn folders_become_columns_and_win() {
    let mut stream = Stream::new("json", INFER);
    stream.key = "day=1/x/city=a%20b/k=v.json";
    let rows = [r#"1|"a b""#, r#"1|"a b" +{"day":2}"#];
    stream.assert_loads(r#"{"day":1}{"day":2}"#, "day BIGINT, city STRING", &rows);
}

#[test]
fn the_evolution_mode_decides_where_a_new_field_goes() {
    let known = "o STRUCT<a:BIGINT>";
    for (mode, schema, row) in [
        ("addNewColumns", "o STRUCT<a:BIGINT,b:BIGINT>, c BIGINT", r#"{"a":null,"b":2}|3 +{"o":{"a":"007"}}"#),
        ("rescue", known, r#"{"a":null} +{"o":{"a":"007","b":2},"c":3}"#),
        ("none", known, r#"{"a":null} +{"o":{"a":"007"}}"#),
    ] {
        let mut stream = Stream::new("json", &format!("{INFER}, schemaEvolutionMode: {mode}"));
        stream.table = stream.load(r#"{"o":{"a":1}}"#).unwrap().fields;
        stream.assert_loads(r#"{"o":{"a":"007","b":2},"c":3}"#, schema, &[row]);
    }
}

fn widening(table: &str) -> Stream {
    let mut stream = Stream::new("json", "schemaEvolutionMode: addNewColumnsWithTypeWidening");
    (stream.table, stream.widens) = (parse_schema(table).unwrap(), true);
    stream
}

#[test]
fn columns_widen_as_delta_allows() {
    widening("n INT").assert_loads(r#"{"n":3000000000}"#, "n BIGINT", &["3000000000"]);
    widening("n INT").assert_loads(r#"{"n":1.5}"#, "n DOUBLE", &["1.5"]);
    widening("n BIGINT").assert_loads(r#"{"n":1.5}"#, "n DECIMAL(21,1)", &["1.5"]);
    widening("n DECIMAL(5,2)").assert_loads(r#"{"n":0.125}"#, "n DECIMAL(6,3)", &["0.125"]);
    widening("n ARRAY<TINYINT>").assert_loads(r#"{"n":[300]}"#, "n ARRAY<SMALLINT>", &["[300]"]);
    widening("n INT").assert_loads(r#"{"n":"x"}"#, "n INT", &[r#"- +{"n":"x"}"#]);
}

#[test]
fn a_float_column_widens_to_double() {
    widening("n FLOAT").assert_loads(r#"{"n":0.123456789012}"#, "n DOUBLE", &["0.123456789012"]);
}

#[test]
fn a_value_that_fits_widens_nothing() {
    widening("n BIGINT").assert_loads(r#"{"n":12.0,"s":"x"}"#, "n BIGINT, s STRING", &[r#"12|"x""#]);
}

#[test]
#[rustfmt::skip]
fn reshaping_moves_values_between_columns_and_the_rescued_json() {
    let old = parse_schema("a STRING").unwrap();
    for (schema, stored, rescued, cells, still_rescued) in [
        ("a INT", Some("1"), None, "1", None),
        ("a INT", Some("x"), None, "null", Some(r#"{"a":"x","_file_path":"f"}"#)),
        ("a STRUCT<n:INT>", Some(r#"{"n": 1}"#), None, r#"{"n":1}"#, None),
        ("a STRING, b INT", None, Some(r#"{"B":"2","_file_path":"p"}"#), "null|2", None),
        ("a STRING", Some("x"), Some(r#"{"a":"y","_file_path":"p"}"#), r#""x""#, Some(r#"{"a":"y","_file_path":"p"}"#)),
        ("b INT", Some("x"), Some(r#"{"c":1,"_file_path":"p"}"#), "null", Some(r#"{"c":1,"a":"x","_file_path":"p"}"#)),
    ] {
        let one = |text: Option<&str>| StringArray::from(vec![text]);
        let (column, layout): (ArrayRef, _) = (Arc::new(one(stored)), Layout::fixed(None, parse_schema(schema).unwrap()));
        let (columns, rescued) = reshape(&[(&old[0], &column)], &one(rescued), &one(Some("f")), &layout).unwrap();
        assert_eq!(columns.iter().flat_map(as_json).collect::<Vec<_>>().join("|"), cells, "{schema}");
        assert_eq!(rescued.as_string::<i32>(), &one(still_rescued), "{schema}");
    }
}
