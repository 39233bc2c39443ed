//! Builds and compares the JSON values in which the tests state their inputs and results.

use serde_json::{Value, json};

#[track_caller]
pub fn items(array: &Value) -> &[Value] {
    array.as_array().expect("an array")
}

/// JSON lines from an array of records.
pub fn lines(records: Value) -> String {
    items(&records).iter().map(|record| format!("{record}\n")).collect()
}

/// A record for each word, with the word as its `id`.
pub fn id_lines(ids: &str) -> String {
    lines(Value::Array(ids.split_whitespace().map(|id| json!({"id": id})).collect()))
}

/// Takes dotted paths, apart by spaces, from each row. One path gives a list of values, and several a list of lists.
pub fn select(rows: &Value, paths: &str) -> Value {
    let pick = |row: &Value| {
        let mut values: Vec<Value> = paths.split(' ').map(|path| at(row, path).clone()).collect();
        if values.len() == 1 { values.remove(0) } else { Value::Array(values) }
    };
    Value::Array(items(rows).iter().map(pick).collect())
}

/// A field that does not exist is a failure rather than a null.
fn at<'a>(row: &'a Value, path: &str) -> &'a Value {
    let mut value = row;
    for name in path.split('.') {
        assert!(value.is_null() || value.get(name).is_some(), "no `{path}` in {row}");
        value = &value[name];
    }
    value
}

/// An array in order of its items' JSON text.
pub fn sorted(array: Value) -> Value {
    let mut values = items(&array).to_vec();
    values.sort_by_cached_key(Value::to_string);
    Value::Array(values)
}

pub fn total(rows: &Value, column: &str) -> i64 {
    items(&select(rows, column)).iter().filter_map(Value::as_i64).sum()
}

/// `actual` has each member of `expected`, and perhaps more.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(actual.get(name.as_str()), Some(value), "`{name}` in {actual}");
    }
}

/// A message holds each of these words. Its wording is free.
#[track_caller]
pub fn assert_names(message: impl std::fmt::Display, names: &str) {
    let text = message.to_string();
    for name in names.split(' ') {
        assert!(text.contains(name), "`{name}` is not named in: {text}");
    }
}

pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

pub fn merge(value: &mut Value, patch: Value) {
    match patch {
        Value::Object(members) if value.is_object() => {
            for (name, member) in members {
                merge(&mut value[name.as_str()], member);
            }
        }
        other => *value = other,
    }
}

pub fn percent_decoded(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap().as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at(2);
        bytes.push(u8::from_str_radix(digits, 16).unwrap());
        bytes.extend_from_slice(rest.as_bytes());
    }
    String::from_utf8(bytes).unwrap()
}
