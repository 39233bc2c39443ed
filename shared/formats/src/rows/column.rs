//! One column's growing buffers, and the conversion of a scalar into them.
//!
//! Nulls are filled in lazily: a column may be shorter than its row count, and `pad` catches it up. So a sparse record
//! costs only the fields that it has, and a column longer than the current row shows a repeated field.

use std::ops::Range;

use arrow::datatypes::DataType;
use base64::Engine;
use landfall_contract::{Field, Type};

use super::record::Record;
use crate::arrow_type;
use crate::convert::number::Number;
use crate::convert::{Converter, boolean};

pub(crate) struct Column {
    pub len: usize,
    pub data: Data,
    pub data_type: DataType,
    pub nulls: Vec<Range<usize>>,
    declared: bool,
}

pub(crate) enum Data {
    Boolean(Vec<bool>),
    Integer { values: Vec<i64>, max: i64 },
    Float(Vec<f32>),
    Double(Vec<f64>),
    Decimal { values: Vec<i128>, scale: u8, limit: u128 },
    Date(Vec<i32>),
    Timestamp { values: Vec<i64>, zoned: bool },
    Text(Strings),
    Binary(Strings),
    Variant { metadata: Strings, value: Strings },
    Struct(Record),
    List { offsets: Vec<i32>, element: Box<Column> },
    Map { offsets: Vec<i32>, keys: Box<Column>, values: Box<Column> },
}

pub(crate) struct Strings {
    pub offsets: Vec<i32>,
    pub bytes: Vec<u8>,
}

impl Strings {
    fn new() -> Self {
        Self { offsets: vec![0], bytes: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, value: &[u8]) {
        self.bytes.extend_from_slice(value);
        self.close_value();
    }

    #[inline(always)]
    pub fn push_start_of(&mut self, text: &[u8], length: usize) {
        append_start(&mut self.bytes, text, length);
        self.close_value();
    }

    /// Makes a value of the bytes that were added since the last one.
    #[inline(always)]
    pub fn close_value(&mut self) {
        self.offsets.push(offset(self.bytes.len()));
    }

    fn resize(&mut self, len: usize) {
        let end = resize_offsets(&mut self.offsets, len);
        self.bytes.truncate(end);
    }
}

/// Appends the first `length` bytes. Copying a fixed stretch and cutting it beats a copy that branches on the length.
#[inline(always)]
pub fn append_start(out: &mut Vec<u8>, bytes: &[u8], length: usize) {
    let end = out.len() + length;
    match bytes.first_chunk::<64>() {
        Some(stretch) if length <= stretch.len() => out.extend_from_slice(stretch),
        _ => out.extend_from_slice(&bytes[..length]),
    }
    out.truncate(end);
}

#[inline(always)]
pub(crate) fn add_nulls(nulls: &mut Vec<Range<usize>>, rows: Range<usize>) {
    match nulls.last_mut() {
        Some(last) if last.end == rows.start => last.end = rows.end,
        _ => nulls.push(rows),
    }
}

/// The number, if an integer type that ends at `max` holds it.
#[inline(always)]
pub(crate) fn narrowed(number: Number, max: i64) -> Option<i64> {
    number.to_i64().filter(|value| (!max..=max).contains(value))
}

#[inline(always)]
pub(crate) fn offset(len: usize) -> i32 {
    i32::try_from(len).expect("one record fills more than 2 GiB of a column")
}

/// The gaps in a sparse column have any length, so filling a fixed stretch and cutting it beats a loop that must guess.
#[inline(always)]
fn resize<T: Copy>(values: &mut Vec<T>, len: usize, filler: T) {
    const STRETCH: usize = 32;
    if values.capacity() - values.len() >= STRETCH {
        values.extend_from_slice(&[filler; STRETCH]);
    }
    values.resize(len, filler);
}

/// Returns where the last value ends.
fn resize_offsets(offsets: &mut Vec<i32>, len: usize) -> usize {
    let end = offsets[len.min(offsets.len() - 1)];
    resize(offsets, len + 1, end);
    end as usize
}

impl Column {
    pub fn new(field: &Field) -> Self {
        Self::within(field, !field.is_inferred())
    }

    /// An element, key or value has no metadata of its own, so it is declared if its container is.
    fn within(field: &Field, declared: bool) -> Self {
        let integer = |max| Data::Integer { values: Vec::new(), max };
        let child = |field| Box::new(Self::within(field, declared));
        let data = match &field.kind {
            Type::Boolean => Data::Boolean(Vec::new()),
            Type::Byte => integer(i8::MAX.into()),
            Type::Short => integer(i16::MAX.into()),
            Type::Int => integer(i32::MAX.into()),
            Type::Long => integer(i64::MAX),
            Type::Float => Data::Float(Vec::new()),
            Type::Double => Data::Double(Vec::new()),
            Type::Decimal { precision, scale } => {
                Data::Decimal { values: Vec::new(), scale: *scale, limit: 10u128.pow((*precision).into()) }
            }
            Type::Date => Data::Date(Vec::new()),
            Type::Timestamp | Type::TimestampNtz => {
                Data::Timestamp { values: Vec::new(), zoned: field.kind == Type::Timestamp }
            }
            Type::String => Data::Text(Strings::new()),
            Type::Binary => Data::Binary(Strings::new()),
            Type::Variant => Data::Variant { metadata: Strings::new(), value: Strings::new() },
            Type::Struct(fields) => Data::Struct(Record::new(fields)),
            Type::Array(element) => Data::List { offsets: vec![0], element: child(element) },
            Type::Map(entry) => Data::Map { offsets: vec![0], keys: child(&entry[0]), values: child(&entry[1]) },
        };
        Self { len: 0, data, data_type: arrow_type(&field.kind), nulls: Vec::new(), declared }
    }

    /// Appends nulls until the column has `len` values.
    #[inline(always)]
    pub fn pad(&mut self, len: usize) {
        if self.len < len {
            add_nulls(&mut self.nulls, self.len..len);
            self.resize(len);
        }
    }

    /// Takes back every value from `len` on, including parts of a nested value that was begun.
    pub fn truncate(&mut self, len: usize) {
        while self.nulls.pop_if(|run| run.start >= len).is_some() {}
        if let Some(last) = self.nulls.last_mut() {
            last.end = last.end.min(len);
        }
        self.resize(len.min(self.len));
        match &mut self.data {
            Data::Struct(record) => record.columns.iter_mut().for_each(|column| column.truncate(len)),
            Data::List { offsets, element } => element.truncate(offsets[self.len] as usize),
            Data::Map { offsets, keys, values } => {
                [keys, values].into_iter().for_each(|side| side.truncate(offsets[self.len] as usize))
            }
            _ => {}
        }
    }

    fn resize(&mut self, len: usize) {
        self.len = len;
        match &mut self.data {
            Data::Boolean(values) => values.resize(len, false),
            Data::Integer { values, .. } | Data::Timestamp { values, .. } => resize(values, len, 0),
            Data::Float(values) => values.resize(len, 0.0),
            Data::Double(values) => resize(values, len, 0.0),
            Data::Decimal { values, .. } => values.resize(len, 0),
            Data::Date(values) => values.resize(len, 0),
            Data::Text(strings) | Data::Binary(strings) => strings.resize(len),
            Data::Variant { metadata, value } => [metadata, value].into_iter().for_each(|part| part.resize(len)),
            Data::List { offsets, .. } | Data::Map { offsets, .. } => drop(resize_offsets(offsets, len)),
            Data::Struct(_) => {}
        }
    }

    /// Appends a string or a cell, if the column's type holds it with no loss. `text` must be valid UTF-8.
    #[inline(always)]
    pub fn push_text(&mut self, text: &[u8], converter: &mut Converter) -> bool {
        let pushed = match &mut self.data {
            Data::Text(strings) | Data::Binary(strings) => {
                strings.push(text);
                Some(())
            }
            Data::Timestamp { values, zoned } => {
                converter.timestamp(text.trim_ascii(), *zoned).map(|value| values.push(value))
            }
            Data::Integer { .. } | Data::Double(_) | Data::Float(_) | Data::Decimal { .. } => {
                return match converter.number(text.trim_ascii(), self.declared) {
                    Some(number) => self.push_number(number),
                    None => converter.non_finite(text.trim_ascii()).is_some_and(|value| self.push_non_finite(value)),
                };
            }
            Data::Date(values) => converter.date(text.trim_ascii()).map(|value| values.push(value)),
            Data::Boolean(values) => boolean(text.trim_ascii()).map(|value| values.push(value)),
            Data::Variant { .. } | Data::Struct(_) | Data::List { .. } | Data::Map { .. } => None,
        };
        self.counted(pushed)
    }

    /// Appends a number to a numeric column, if that loses nothing.
    #[inline(always)]
    pub fn push_number(&mut self, number: Number) -> bool {
        let pushed = match &mut self.data {
            Data::Integer { values, max } => narrowed(number, *max).map(|value| values.push(value)),
            Data::Double(values) => number.to_f64().map(|value| values.push(value)),
            Data::Float(values) => Number::slowly(number.text, Number::to_f32).map(|value| values.push(value)),
            Data::Decimal { values, scale, limit } => Number::slowly(number.text, |number| number.scaled(*scale))
                .filter(|value| value.unsigned_abs() < *limit)
                .map(|value| values.push(value)),
            _ => None,
        };
        self.counted(pushed)
    }

    fn push_non_finite(&mut self, value: f64) -> bool {
        match &mut self.data {
            Data::Double(values) => values.push(value),
            Data::Float(values) => values.push(value as f32),
            _ => return false,
        }
        self.counted(Some(()))
    }

    /// JSON has no bytes; like Spark, landfall reads and writes them as base64.
    pub fn push_base64(&mut self, text: &[u8]) -> bool {
        let Data::Binary(strings) = &mut self.data else { return false };
        let pushed = base64::engine::general_purpose::STANDARD.decode(text).ok().map(|bytes| strings.push(&bytes));
        self.counted(pushed)
    }

    #[inline(always)]
    fn counted(&mut self, pushed: Option<()>) -> bool {
        self.len += usize::from(pushed.is_some());
        pushed.is_some()
    }
}
