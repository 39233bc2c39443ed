//! Delta types as Arrow types, and back.
//!
//! Every Arrow field is nullable, except a map's key: NOT NULL is checked per file, where a breach can be named.

use std::sync::Arc;

use arrow::datatypes::{self as arrow_types, DataType, TimeUnit};
use landfall_contract::{Field, Type};

pub fn arrow_field(field: &Field) -> arrow_types::Field {
    arrow_types::Field::new(&field.name, arrow_type(&field.kind), true)
}

pub fn arrow_type(kind: &Type) -> DataType {
    match kind {
        Type::Boolean => DataType::Boolean,
        Type::Byte => DataType::Int8,
        Type::Short => DataType::Int16,
        Type::Int => DataType::Int32,
        Type::Long => DataType::Int64,
        Type::Float => DataType::Float32,
        Type::Double => DataType::Float64,
        Type::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
        Type::String => DataType::Utf8,
        Type::Binary => DataType::Binary,
        Type::Date => DataType::Date32,
        Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Type::TimestampNtz => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::Variant => DataType::Struct(
            ["metadata", "value"].map(|part| arrow_types::Field::new(part, DataType::Binary, true)).to_vec().into(),
        ),
        Type::Struct(fields) => DataType::Struct(fields.iter().map(arrow_field).collect()),
        Type::Array(element) => DataType::List(Arc::new(arrow_field(element))),
        Type::Map(entry) => map_type(arrow_type(&entry[0].kind), arrow_type(&entry[1].kind)),
    }
}

pub(crate) fn map_type(key: DataType, value: DataType) -> DataType {
    let entry = vec![arrow_types::Field::new("key", key, false), arrow_types::Field::new("value", value, true)];
    DataType::Map(Arc::new(arrow_types::Field::new_struct("key_value", entry, false)), false)
}

/// The Delta type that holds every value of an Arrow type: an unsigned integer takes the next wider one, and a type
/// that Delta lacks becomes STRING.
pub fn delta_type(kind: &DataType) -> Type {
    use DataType as Arrow;
    match kind {
        Arrow::Boolean => Type::Boolean,
        Arrow::Int8 => Type::Byte,
        Arrow::Int16 | Arrow::UInt8 => Type::Short,
        Arrow::Int32 | Arrow::UInt16 => Type::Int,
        Arrow::Int64 | Arrow::UInt32 => Type::Long,
        Arrow::UInt64 => Type::Decimal { precision: 20, scale: 0 },
        Arrow::Float16 | Arrow::Float32 => Type::Float,
        Arrow::Float64 => Type::Double,
        Arrow::Decimal32(precision, scale)
        | Arrow::Decimal64(precision, scale)
        | Arrow::Decimal128(precision, scale)
        | Arrow::Decimal256(precision, scale)
            if *precision <= 38 && (0..=*precision as i8).contains(scale) =>
        {
            Type::Decimal { precision: *precision, scale: *scale as u8 }
        }
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => Type::Binary,
        Arrow::Date32 | Arrow::Date64 => Type::Date,
        Arrow::Timestamp(..) => Type::Timestamp,
        Arrow::Struct(fields) if !fields.is_empty() => {
            Type::Struct(fields.iter().map(|field| Field::new(field.name(), delta_type(field.data_type()))).collect())
        }
        Arrow::List(element) | Arrow::LargeList(element) | Arrow::FixedSizeList(element, _) => {
            Type::array(delta_type(element.data_type()))
        }
        Arrow::Map(entry, _) => match delta_type(entry.data_type()).children() {
            [key, value] => Type::map(key.kind.clone(), value.kind.clone()),
            _ => Type::String,
        },
        Arrow::Dictionary(_, values) => delta_type(values),
        Arrow::RunEndEncoded(_, values) => delta_type(values.data_type()),
        _ => Type::String,
    }
}
