//! The rows that the table itself cannot take, whatever the contract's rules say.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Date32Type, TimestampMicrosecondType};
use landfall_contract::{Field, Type};

use crate::schema::blueprint::{Blueprint, Feed};

/// Some rows, and what is wrong with each.
pub(super) type Breach = (BooleanBuffer, String);

/// `columns` are the table's.
pub(super) fn breaches(blueprint: &Blueprint, columns: &[ArrayRef]) -> Vec<Breach> {
    let (table, mut found) = (&blueprint.table, Vec::new());
    for ((field, column), _) in
        table.fields.iter().zip(columns).zip(&blueprint.feeds).filter(|(_, feed)| **feed != Feed::Metadata)
    {
        let name = &field.name;
        if let Some(rows) = null_breaches(field, column) {
            let fix = "add a not_null rule to quarantine such rows";
            found.push((rows, format!("has a null in `{name}`, which the table declares NOT NULL; {fix}")));
        }
        if let Some(rows) = table.partition_by.contains(name).then(|| outside_calendar(column)).flatten() {
            let fix = "mend it, or quarantine it with a rule";
            found.push((rows, format!("has a partition value in `{name}` outside the years 1 to 9999; {fix}")));
        }
    }
    found
}

/// The rows of a date or time column that Delta's log has no spelling for.
fn outside_calendar(array: &ArrayRef) -> Option<BooleanBuffer> {
    const DAYS: std::ops::Range<i64> = -719_162..2_932_897;
    let outside = |days: Option<i64>| days.is_some_and(|days| !DAYS.contains(&days));
    match array.data_type() {
        DataType::Date32 => {
            Some(array.as_primitive::<Date32Type>().iter().map(|days| outside(days.map(i64::from))).collect())
        }
        DataType::Timestamp(..) => Some(
            array
                .as_primitive::<TimestampMicrosecondType>()
                .iter()
                .map(|time| outside(time.map(|micros| micros.div_euclid(86_400_000_000))))
                .collect(),
        ),
        _ => None,
    }
}

/// The rows that have a null where another engine's schema forbids one, if it forbids any.
fn null_breaches(field: &Field, array: &ArrayRef) -> Option<BooleanBuffer> {
    let per_parent = |inner: BooleanBuffer, offsets: &[i32]| {
        offsets.windows(2).map(|ends| (ends[0]..ends[1]).any(|at| inner.value(at as usize))).collect()
    };
    let inner = match &field.kind {
        Type::Struct(fields) => fields
            .iter()
            .zip(array.as_struct().columns())
            .filter_map(|(field, child)| null_breaches(field, child))
            .reduce(|a, b| &a | &b),
        Type::Array(element) => null_breaches(element, array.as_list::<i32>().values())
            .map(|inner| per_parent(inner, array.as_list::<i32>().offsets())),
        Type::Map(entry) => {
            null_breaches(&entry[1], array.as_map().values()).map(|inner| per_parent(inner, array.as_map().offsets()))
        }
        _ => None,
    };
    let Some(valid) = array.nulls().map(|nulls| nulls.inner()) else { return inner };
    match (inner.map(|inner| &inner & valid), field.nullable) {
        (inner, true) => inner,
        (inner, false) => Some(inner.map_or_else(|| !valid, |inner| &inner | &!valid)),
    }
}
