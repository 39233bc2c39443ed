//! Expressions give what Spark's documentation says, where DataFusion's own would differ.

use std::sync::Arc;

use arrow::array::AsArray;
use landfall_contract::{Contract, Origin, ddl};
use landfall_formats::{Layout, Rows};
use landfall_quality::Checks;
use serde_json::json;

const SCHEMA: &str = "s STRING, amt STRING, big STRING, doc STRING, i INT, x DOUBLE, d DECIMAL(5,2), at TIMESTAMP, tags ARRAY<STRING>, \
    m MAP<INT,STRING>, Id INT, p STRUCT<id:INT,Big:INT>";
const ROW: &str = r#"{"s":"Hello 12345","amt":"12.5","big":"9007199254740993","doc":{"a":[{"b c":"x"},1.50]},"i":1,"x":0.1,"d":0.10,
    "at":"2024-03-10T10:30:45Z","tags":["a","b"],"m":{"1":"one"},"Id":7,"p":{"id":8,"Big":9}}"#;

const CASES: &[(&str, &str)] = &[
    (r"s RLIKE '\\d{5}$'", "true"),
    (r"s RLIKE r'^\w+ \d+$'", "true"),
    (r"regexp_replace(amt, '\\.', '')", "125"),
    (r"regexp_replace(s, '(l)o', '$1x')", "Hellx 12345"),
    (r"regexp_extract(s, '(\\d\\d)', 1)", "12"),
    (r#"concat('it\'s', "a", 1, i)"#, "it'sa11"),
    (r"'a_b' LIKE 'a\_b' AND NOT 'axb' LIKE 'a\_b'", "true"),
    ("concat(s, NULL)", "null"),
    ("concat_ws('-', tags, 'c')", "a-b-c"),
    ("split(s, ' ')[1]", "12345"),
    ("substring(s, -2)", "45"),
    ("substr(s, 0, 3)", "Hel"),
    ("ltrim('H', s)", "ello 12345"),
    ("tags[0] || tags[i]", "ab"),
    ("tags[i - 3]", "null"),
    ("size(array(1, 2))", "2"),
    ("array_position(tags, 'z')", "0"),
    ("id + P.ID + p.big", "24"),
    ("get_json_object(doc, \"$.a[0]['b c']\")", "x"),
    ("get_json_object(doc, '$.a[1]')", "1.50"),
    ("get_json_object(s, '$.a')", "null"),
    ("amt > 9 AND amt BETWEEN 12 AND 13 AND amt IN (12.5)", "true"),
    ("s > 9", "null"),
    ("big = 9007199254740992", "false"),
    ("CAST(amt AS INT)", "12"),
    ("coalesce(amt, 0)", "12.5"),
    ("greatest(amt, 0)", "12.5"),
    ("d + 0.2 = 0.3 AND x = 0.1", "true"),
    ("i / 2", "0.5"),
    ("i / 0", "null"),
    ("i % 0", "null"),
    ("ln(i - 1)", "null"),
    ("CAST(1710066645 AS TIMESTAMP) = at", "true"),
    ("unix_timestamp(at)", "1710066645"),
    ("at", "2024-03-10 10:30:45"),
    ("date_format(at, 'yyyy-MM')", "2024-03"),
    ("to_date('01/01/75', 'dd/MM/yy')", "2075-01-01"),
    ("to_timestamp('2024-03-10 10', 'yyyy-MM-dd HH')", "2024-03-10 10:00:00"),
    ("to_timestamp('9999-12-31 00:00:00')", "9999-12-31 00:00:00"),
    ("date_add(at, 22)", "2024-04-01"),
    ("datediff('2024-04-01', at)", "22"),
    ("dayofweek(at) + year(at)", "2025"),
    ("length(sha2(s, 256))", "64"),
];

#[test]
fn expressions_follow_spark() {
    let fields = ddl::parse_schema(SCHEMA).unwrap();
    let mut rows = Rows::new(&Layout::fixed(None, fields.clone()));
    assert!(rows.push_json(ROW.as_bytes()));
    let columns: Vec<Arc<_>> = rows.finish().columns;
    let evaluate = |sql: &str| {
        let derived = json!({"result": format!("CAST(({sql}) AS STRING)")});
        let yaml = json!({"source": {"path": "s3://b/in", "format": "json"}, "target": {"path": "s3://b/out"}, "derived_columns": derived});
        let contract = Contract::parse(Origin { yaml: yaml.to_string(), ..Origin::default() }).unwrap();
        match Checks::compile(&contract, fields.clone()) {
            Ok(checks) => checks.unwrap().run(columns.clone(), 1).unwrap().derived[0]
                .as_string::<i32>()
                .iter()
                .next()
                .flatten()
                .unwrap_or("null")
                .to_string(),
            Err(refusal) => refusal.cause,
        }
    };
    let wrong: Vec<_> = CASES
        .iter()
        .map(|(sql, expected)| (sql, expected, evaluate(sql)))
        .filter(|(_, expected, found)| **expected != found)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
