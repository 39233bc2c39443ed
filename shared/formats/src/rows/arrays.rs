//! Moves whole Arrow arrays out of a column, and into it.

use std::mem::take;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::*;

use super::column::{Column, Data, Strings, add_nulls, offset};

impl Column {
    /// Empties the column into an array of `len` values.
    pub fn finish(&mut self, len: usize) -> ArrayRef {
        self.pad(len);
        self.len = 0;
        let nulls = (!self.nulls.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(len);
            for run in self.nulls.drain(..) {
                valid.append_n(run.start - valid.len(), true);
                valid.append_n(run.len(), false);
            }
            valid.append_n(len - valid.len(), true);
            NullBuffer::new(valid.finish())
        });
        let kind = self.data_type.clone();
        match (&mut self.data, &self.data_type) {
            (Data::Boolean(values), _) => Arc::new(BooleanArray::new(BooleanBuffer::from(drain(values)), nulls)),
            (Data::Integer { values, .. }, _) => {
                cast(&Int64Array::new(drain(values).into(), nulls), &kind).expect("the range was checked")
            }
            (Data::Float(values), _) => Arc::new(Float32Array::new(drain(values).into(), nulls)),
            (Data::Double(values), _) => Arc::new(Float64Array::new(drain(values).into(), nulls)),
            (Data::Decimal { values, .. }, _) => {
                Arc::new(Decimal128Array::new(drain(values).into(), nulls).with_data_type(kind))
            }
            (Data::Date(values), _) => Arc::new(Date32Array::new(drain(values).into(), nulls)),
            (Data::Timestamp { values, .. }, _) => {
                Arc::new(TimestampMicrosecondArray::new(drain(values).into(), nulls).with_data_type(kind))
            }
            (Data::Text(strings), _) => Arc::new(strings.finish_text(nulls)),
            (Data::Binary(strings), _) => strings.finish_binary(nulls),
            (Data::Variant { metadata, value }, DataType::Struct(fields)) => Arc::new(StructArray::new(
                fields.clone(),
                vec![metadata.finish_binary(None), value.finish_binary(None)],
                nulls,
            )),
            (Data::Struct(record), DataType::Struct(fields)) => {
                Arc::new(StructArray::new(fields.clone(), record.finish(len), nulls))
            }
            (Data::List { offsets, element }, DataType::List(field)) => {
                let elements = element.finish(offsets[len] as usize);
                Arc::new(ListArray::new(field.clone(), drain_offsets(offsets), elements, nulls))
            }
            (Data::Map { offsets, keys, values }, DataType::Map(entry, _)) => {
                let DataType::Struct(fields) = entry.data_type() else { unreachable!("a map's entry is a struct") };
                let sides = [keys, values].map(|side| side.finish(offsets[len] as usize));
                Arc::new(MapArray::new(
                    entry.clone(),
                    drain_offsets(offsets),
                    StructArray::new(fields.clone(), sides.into(), None),
                    nulls,
                    false,
                ))
            }
            _ => unreachable!("a column's buffers follow its type"),
        }
    }

    /// Appends a normalized array at `row`, if all of it fits. If not, the caller truncates and goes value by value.
    pub fn extend(&mut self, row: usize, array: &dyn Array, case_sensitive: bool) -> Option<()> {
        if array.logical_null_count() == array.len() {
            self.pad(row + array.len());
            return Some(());
        }
        self.pad(row);
        let converted = (array.data_type() != &self.data_type).then(|| cast_exactly(array, &self.data_type)).flatten();
        let array = converted.as_deref().unwrap_or(array);
        match &mut self.data {
            Data::Struct(record) => {
                let array = array.as_struct_opt()?;
                for (field, child) in array.fields().iter().zip(array.columns()) {
                    let at = record.find(field.name().as_bytes(), case_sensitive).column()?;
                    (record.columns[at].len <= row).then_some(())?;
                    record.columns[at].extend(row, child, case_sensitive)?;
                }
            }
            Data::List { offsets, element } => {
                let list = array.as_list_opt::<i32>()?;
                element.extend(offsets[row] as usize, &used(list.values(), list.offsets()), case_sensitive)?;
                extend_offsets(offsets, list.offsets());
            }
            Data::Map { offsets, keys, values } => {
                let map = array.as_map_opt()?;
                keys.extend(offsets[row] as usize, &used(map.keys(), map.offsets()), case_sensitive)?;
                values.extend(offsets[row] as usize, &used(map.values(), map.offsets()), case_sensitive)?;
                extend_offsets(offsets, map.offsets());
            }
            Data::Variant { metadata, value } => {
                let parts = array.as_struct_opt().filter(|parts| parts.num_columns() == 2)?;
                metadata.extend(parts.column_by_name("metadata")?.as_binary_opt::<i32>()?);
                value.extend(parts.column_by_name("value")?.as_binary_opt::<i32>()?);
            }
            _ if array.data_type() != &self.data_type => return None,
            Data::Boolean(values) => values.extend(array.as_boolean().values()),
            Data::Integer { values, .. } => {
                values.extend_from_slice(cast(array, &DataType::Int64).ok()?.as_primitive::<Int64Type>().values())
            }
            Data::Float(values) => values.extend_from_slice(array.as_primitive::<Float32Type>().values()),
            Data::Double(values) => values.extend_from_slice(array.as_primitive::<Float64Type>().values()),
            Data::Decimal { values, .. } => values.extend_from_slice(array.as_primitive::<Decimal128Type>().values()),
            Data::Date(values) => values.extend_from_slice(array.as_primitive::<Date32Type>().values()),
            Data::Timestamp { values, .. } => {
                values.extend_from_slice(array.as_primitive::<TimestampMicrosecondType>().values())
            }
            Data::Text(strings) => strings.extend(array.as_string::<i32>()),
            Data::Binary(strings) => strings.extend(array.as_binary::<i32>()),
        }
        if let Some(nulls) = array.nulls() {
            (!nulls.inner()).set_slices().for_each(|(start, end)| add_nulls(&mut self.nulls, row + start..row + end));
        }
        self.len = row + array.len();
        Some(())
    }
}

/// Casts between numbers, or between text and bytes, if casting back gives the same values.
fn cast_exactly(array: &dyn Array, to: &DataType) -> Option<ArrayRef> {
    let from = array.data_type();
    let bytes = |kind: &DataType| matches!(kind, DataType::Utf8 | DataType::Binary);
    // Casts to and from floats round in ways that can cancel out, so only those that are always exact go in bulk.
    let exact = |kind: &DataType| kind.is_numeric() && !kind.is_floating();
    let widens = *to == DataType::Float64
        && matches!(from, DataType::Float32 | DataType::Int8 | DataType::Int16 | DataType::Int32);
    if !(widens || (exact(from) && exact(to)) || (bytes(from) && bytes(to))) {
        return None;
    }
    cast(array, to).ok().filter(|converted| widens || cast(converted, from).is_ok_and(|back| back.as_ref() == array))
}

impl Strings {
    fn extend<T: ByteArrayType<Offset = i32>>(&mut self, array: &GenericByteArray<T>) {
        let offsets = array.offsets();
        self.bytes.extend_from_slice(&array.value_data()[offsets[0] as usize..offsets[array.len()] as usize]);
        extend_offsets(&mut self.offsets, offsets);
    }

    fn finish_binary(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        Arc::new(BinaryArray::new(drain_offsets(&mut self.offsets), Buffer::from_vec(drain(&mut self.bytes)), nulls))
    }

    #[expect(unsafe_code, reason = "validating the text a second time costs a tenth of decoding")]
    fn finish_text(&mut self, nulls: Option<NullBuffer>) -> StringArray {
        let (offsets, bytes) = (drain_offsets(&mut self.offsets), Buffer::from_vec(drain(&mut self.bytes)));
        debug_assert!(StringArray::try_new(offsets.clone(), bytes.clone(), nulls.clone()).is_ok());
        // SAFETY: each value is a `str`, or was cut from validated UTF-8 at ASCII bytes or at whole characters.
        unsafe { StringArray::new_unchecked(offsets, bytes, nulls) }
    }
}

fn used(values: &ArrayRef, offsets: &OffsetBuffer<i32>) -> ArrayRef {
    values.slice(offsets[0] as usize, (offsets[offsets.len() - 1] - offsets[0]) as usize)
}

fn extend_offsets(offsets: &mut Vec<i32>, more: &OffsetBuffer<i32>) {
    let end = offsets[offsets.len() - 1];
    let shift = offset(end as usize + (more[more.len() - 1] - more[0]) as usize) - more[more.len() - 1];
    offsets.extend(more[1..].iter().map(|at| at + shift));
}

/// Takes the values, and leaves room for about as many again.
fn drain<T>(values: &mut Vec<T>) -> Vec<T> {
    let taken = take(values);
    values.reserve_exact((taken.len() + taken.len() / 8).min(1 << 22));
    taken
}

fn drain_offsets(offsets: &mut Vec<i32>) -> OffsetBuffer<i32> {
    let taken = drain(offsets);
    offsets.push(0);
    OffsetBuffer::new(taken.into())
}
