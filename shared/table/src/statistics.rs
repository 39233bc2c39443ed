//! Column statistics for Parquet's footer and Delta's log.
//!
//! Invariant: a bound never hides a row. Where one cannot be written safely, it is left out.

use std::slice::Iter;

use chrono::{DateTime, Datelike};
use landfall_contract::{Field, METADATA_COLUMN, Type};
use parquet::basic::Type as Physical;
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescriptor;
use serde_json::{Map, Value, json};

/// Room for an S3 key's URL, which undo and replay look for. A longer value is cut, and then known to be.
const KEPT_BYTES: usize = 4096;
/// Spark's length for text bounds.
const PREFIX_CHARACTERS: usize = 32;

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub(crate) enum Bound {
    Whole(i128),
    Float(f64),
    Bytes(Vec<u8>),
}

impl Bound {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self::Bytes(bytes[..bytes.len().min(KEPT_BYTES)].into())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Summary {
    pub nulls: u64,
    pub range: Option<(Bound, Bound)>,
    pub has_nan: bool,
}

impl Summary {
    pub fn merge(&mut self, other: &Summary) {
        self.nulls += other.nulls;
        self.has_nan |= other.has_nan;
        let Some((low, high)) = &other.range else { return };
        let (least, greatest) = self.range.get_or_insert_with(|| (low.clone(), high.clone()));
        if low < least {
            *least = low.clone();
        }
        if high > greatest {
            *greatest = high.clone();
        }
    }

    /// Spark orders NaN above every number, so with one present no finite maximum is safe.
    fn safe_range(&self) -> Option<&(Bound, Bound)> {
        self.range.as_ref().filter(|_| !self.has_nan)
    }

    pub fn for_parquet(&self, column: &ColumnDescriptor) -> Statistics {
        fn of<T>(range: Option<(T, T)>, nulls: u64) -> ValueStatistics<T> {
            let (least, greatest) = range.unzip();
            ValueStatistics::new(least, greatest, None, Some(nulls), false)
        }
        let (mut whole, mut float, mut text) = (None, None, None);
        match self.safe_range() {
            Some((Bound::Whole(low), Bound::Whole(high))) => whole = Some((*low, *high)),
            // Either zero may be present where the other was seen first.
            Some((Bound::Float(low), Bound::Float(high))) => {
                float = Some((if *low == 0.0 { -0.0 } else { *low }, high + 0.0))
            }
            Some((Bound::Bytes(low), Bound::Bytes(high))) if column.logical_type_ref().is_some() => {
                text = text_range(low, high, 2 * PREFIX_CHARACTERS)
            }
            _ => {}
        }
        match column.physical_type() {
            Physical::INT32 => Statistics::Int32(of(whole.map(|(low, high)| (low as i32, high as i32)), self.nulls)),
            Physical::INT64 => Statistics::Int64(of(whole.map(|(low, high)| (low as i64, high as i64)), self.nulls)),
            Physical::FLOAT => Statistics::Float(of(float.map(|(low, high)| (low as f32, high as f32)), self.nulls)),
            Physical::DOUBLE => Statistics::Double(of(float, self.nulls)),
            Physical::FIXED_LEN_BYTE_ARRAY => {
                let bytes = |value: i128| ByteArray::from(value.to_be_bytes().to_vec()).into();
                Statistics::FixedLenByteArray(of(whole.map(|(low, high)| (bytes(low), bytes(high))), self.nulls))
            }
            Physical::BYTE_ARRAY => {
                let range = text.map(|(low, high)| (low.into_bytes().into(), high.into_bytes().into()));
                Statistics::ByteArray(of(range, self.nulls).with_min_is_exact(false).with_max_is_exact(false))
            }
            Physical::BOOLEAN | Physical::INT96 => Statistics::Boolean(of(None, self.nulls)),
        }
    }

    fn for_delta(&self, kind: &Type, characters: usize) -> Option<(Value, Value)> {
        let time = |micros: i128, pattern: &str| {
            let time = DateTime::from_timestamp_micros(micros.try_into().ok()?)
                .filter(|time| (1..=9999).contains(&time.year()))?;
            Some(Value::from(time.format(pattern).to_string()))
        };
        match (self.safe_range()?, kind) {
            ((Bound::Whole(low), Bound::Whole(high)), Type::Date) => {
                time(low * 86_400_000_000, "%F").zip(time(high * 86_400_000_000, "%F"))
            }
            // The log holds milliseconds, so the maximum is rounded up.
            ((Bound::Whole(low), Bound::Whole(high)), Type::Timestamp | Type::TimestampNtz) => {
                let pattern = if *kind == Type::Timestamp { "%FT%T%.3fZ" } else { "%FT%T%.3f" };
                time(*low, pattern).zip(time(high + 999, pattern))
            }
            // Readers take a JSON number as a double, which keeps 15 digits, and some misread an exponent.
            ((Bound::Whole(low), Bound::Whole(high)), Type::Decimal { scale, .. }) => {
                let number = |digits: &i128| {
                    let value = Value::from(format!("{digits}e-{scale}").parse::<f64>().ok()?);
                    (digits.unsigned_abs() < 10u128.pow(15) && !value.to_string().contains('e')).then_some(value)
                };
                number(low).zip(number(high))
            }
            ((Bound::Whole(low), Bound::Whole(high)), _) => Some((json!(*low as i64), json!(*high as i64))),
            ((Bound::Float(low), Bound::Float(high)), _) => {
                (low.is_finite() && high.is_finite()).then(|| (json!(low), json!(high)))
            }
            ((Bound::Bytes(low), Bound::Bytes(high)), Type::String) => {
                text_range(low, high, characters).map(|(low, high)| (low.into(), high.into()))
            }
            _ => None,
        }
    }
}

/// Bounds of at most `characters`. A cut maximum has its last character raised, so that it stays above every value.
fn text_range(low: &[u8], high: &[u8], characters: usize) -> Option<(String, String)> {
    let prefix = |bytes: &[u8]| {
        bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()).chars().take(characters).collect::<String>()
    };
    let mut upper = prefix(high);
    if upper.len() < high.len() || high.len() == KEPT_BYTES {
        let raised = std::iter::from_fn(|| upper.pop()).find_map(|last| char::from_u32(u32::from(last) + 1))?;
        upper.push(raised);
    }
    Some((prefix(low), upper))
}

/// Delta's `stats` for a file: its first `indexed` leaves, and always the two by which a source file's rows are found.
pub(crate) fn delta_statistics(fields: &[Field], summaries: &[Summary], rows: u64, mut indexed: usize) -> String {
    let [least, greatest, nulls] = describe(fields, None, &mut summaries.iter(), &mut indexed);
    json!({"numRecords": rows, "minValues": least, "maxValues": greatest, "nullCount": nulls}).to_string()
}

fn describe(
    fields: &[Field],
    parent: Option<&str>,
    summaries: &mut Iter<Summary>,
    indexed: &mut usize,
) -> [Map<String, Value>; 3] {
    let mut maps: [Map<String, Value>; 3] = Default::default();
    for field in fields {
        let values = match &field.kind {
            Type::Struct(inner) => describe(inner, Some(&field.name), summaries, indexed)
                .map(|map| (!map.is_empty()).then_some(map.into())),
            Type::Array(_) | Type::Map(_) | Type::Variant => {
                summaries.nth(parquet_leaves(&field.kind) - 1);
                *indexed = indexed.saturating_sub(1);
                continue;
            }
            scalar => {
                let summary = summaries.next().expect("each leaf has a summary");
                let locates_rows = parent.is_none_or(|parent| parent == METADATA_COLUMN)
                    && ["file_path", "run_id"].contains(&field.name.as_str());
                if *indexed == 0 && !locates_rows {
                    continue;
                }
                *indexed = indexed.saturating_sub(1);
                let (low, high) =
                    summary.for_delta(scalar, if locates_rows { KEPT_BYTES } else { PREFIX_CHARACTERS }).unzip();
                [low, high, Some(summary.nulls.into())]
            }
        };
        for (map, value) in maps.iter_mut().zip(values) {
            map.extend(value.map(|value| (field.name.clone(), value)));
        }
    }
    maps
}

fn parquet_leaves(kind: &Type) -> usize {
    if *kind == Type::Variant {
        2
    } else {
        kind.children().iter().map(|child| parquet_leaves(&child.kind)).sum::<usize>().max(1)
    }
}
