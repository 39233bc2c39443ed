//! Spark functions that DataFusion lacks. Each takes a text and a pattern, and gives null where Spark's does.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListBuilder, StringArray, StringBuilder, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{DataFusionError, Result};
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use landfall_contract::{DatePattern, Type};
use landfall_formats::arrow_type;
use regex::Regex;
use serde_json::value::RawValue;

pub(crate) fn all() -> [ScalarUDF; 4] {
    let function = |name: &str, more: &[DataType], result: DataType, body: fn(&[ArrayRef]) -> Result<ArrayRef>| {
        let call = move |arguments: &[ColumnarValue]| {
            body(&ColumnarValue::values_to_arrays(arguments)?).map(ColumnarValue::Array)
        };
        create_udf(
            name,
            [&[DataType::Utf8, DataType::Utf8], more].concat(),
            result,
            Volatility::Immutable,
            Arc::new(call),
        )
    };
    [
        function("parse_time", &[], arrow_type(&Type::Timestamp), parse_time),
        function("get_json_object", &[], DataType::Utf8, get_json_object),
        function("regexp_extract", &[DataType::Int64], DataType::Utf8, regexp_extract),
        function("split", &[], DataType::new_list(DataType::Utf8, true), split),
    ]
}

/// Calls `each` with every row's number, text and pattern. A pattern is compiled again only when it changes.
fn by_pattern<'a, P, T>(
    arguments: &'a [ArrayRef],
    compile: impl Fn(&str) -> Result<P, String>,
    each: impl Fn(usize, &'a str, &P) -> Option<T>,
) -> Result<Vec<Option<T>>> {
    let mut compiled: Option<(&str, P)> = None;
    let row = |(row, (text, pattern)): (usize, (Option<&'a str>, Option<&'a str>))| {
        let Some(pattern) = pattern else { return Ok(None) };
        let (_, pattern) = match &mut compiled {
            Some(same) if same.0 == pattern => same,
            other => other.insert((pattern, compile(pattern).map_err(DataFusionError::Plan)?)),
        };
        Ok(text.and_then(|text| each(row, text, pattern)))
    };
    arguments[0].as_string::<i32>().iter().zip(arguments[1].as_string::<i32>()).enumerate().map(row).collect()
}

fn regex(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|_| "a regular expression is not valid, or looks around".into())
}

/// `to_timestamp` and `to_date` with a pattern.
fn parse_time(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let micros = by_pattern(arguments, DatePattern::parse, |_, text, pattern| pattern.read(text.trim())?.micros())?;
    Ok(Arc::new(TimestampMicrosecondArray::from(micros).with_timezone("UTC")))
}

/// Takes paths such as `$.a[0]['b c']`.
fn get_json_object(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let steps = |path: &str| {
        let mut rest = path
            .strip_prefix('$')
            .filter(|rest| !rest.contains('*'))
            .ok_or("a JSON path starts with `$`, and has no `*`")?;
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let dotted =
                rest.strip_prefix('.').map(|after| after.split_at(after.find(['.', '[']).unwrap_or(after.len())));
            let step;
            (step, rest) = dotted
                .or_else(|| rest.strip_prefix('[')?.split_once(']'))
                .ok_or("a JSON path has steps such as `.name` and `[0]`")?;
            steps.push(step.trim_matches('\'').to_string());
        }
        Ok(steps)
    };
    let found = by_pattern(arguments, steps, |_, text, steps| {
        let mut value: &RawValue = serde_json::from_str(text).ok()?;
        for step in steps {
            value = match serde_json::from_str::<Vec<&RawValue>>(value.get()) {
                Ok(elements) => elements.get(step.parse::<usize>().ok()?)?,
                Err(_) => serde_json::from_str::<std::collections::HashMap<String, &RawValue>>(value.get())
                    .ok()?
                    .remove(step)?,
            };
        }
        serde_json::from_str::<Option<String>>(value.get()).unwrap_or_else(|_| Some(value.get().into()))
    })?;
    Ok(Arc::new(StringArray::from(found)))
}

fn regexp_extract(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let groups = arguments[2].as_primitive::<Int64Type>();
    let group = |row, text, regex: &Regex| {
        Some(
            regex
                .captures(text)
                .and_then(|found| found.get(groups.value(row) as usize))
                .map_or("", |found| found.as_str()),
        )
    };
    Ok(Arc::new(StringArray::from(by_pattern(arguments, regex, group)?)))
}

fn split(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(StringBuilder::new());
    lists.extend(by_pattern(arguments, regex, |_, text, regex| Some(regex.split(text).map(Some).collect::<Vec<_>>()))?);
    Ok(Arc::new(lists.finish()))
}
