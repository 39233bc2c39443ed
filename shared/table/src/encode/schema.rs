//! A table's columns as a Parquet schema.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema};
use landfall_contract::{Field, Type};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema, parquet_to_arrow_schema};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::schema::types::{SchemaDescriptor, Type as ParquetType, TypePtr};

const OPTIONAL: Repetition = Repetition::OPTIONAL;
const REPEATED: Repetition = Repetition::REPEATED;
const REQUIRED: Repetition = Repetition::REQUIRED;

pub(crate) fn parquet_schema(fields: &[Field]) -> Result<Arc<SchemaDescriptor>> {
    let fields = fields.iter().map(|field| parquet_type(&field.name, &field.kind, OPTIONAL)).collect::<Result<_>>()?;
    Ok(Arc::new(SchemaDescriptor::new(Arc::new(
        ParquetType::group_type_builder("schema").with_fields(fields).build()?,
    ))))
}

fn parquet_type(name: &str, kind: &Type, repetition: Repetition) -> Result<TypePtr> {
    let group = |name: &str, repetition, logical, fields: Vec<Result<TypePtr>>| {
        let fields = fields.into_iter().collect::<Result<_>>()?;
        ParquetType::group_type_builder(name)
            .with_repetition(repetition)
            .with_logical_type(logical)
            .with_fields(fields)
            .build()
            .map(Arc::new)
    };
    let (physical, logical) = match kind {
        Type::Struct(fields) => {
            return group(
                name,
                repetition,
                None,
                fields.iter().map(|field| parquet_type(&field.name, &field.kind, OPTIONAL)).collect(),
            );
        }
        Type::Variant => {
            return group(
                name,
                repetition,
                Some(LogicalType::variant(Some(1))),
                ["metadata", "value"].map(|part| parquet_type(part, &Type::Binary, REQUIRED)).into(),
            );
        }
        Type::Array(element) => {
            return group(
                name,
                repetition,
                Some(LogicalType::List),
                vec![group("list", REPEATED, None, vec![parquet_type("element", &element.kind, OPTIONAL)])],
            );
        }
        Type::Map(entry) => {
            let sides =
                vec![parquet_type("key", &entry[0].kind, REQUIRED), parquet_type("value", &entry[1].kind, OPTIONAL)];
            return group(name, repetition, Some(LogicalType::Map), vec![group("key_value", REPEATED, None, sides)]);
        }
        Type::Boolean => (Physical::BOOLEAN, None),
        Type::Byte => (Physical::INT32, Some(LogicalType::integer(8, true))),
        Type::Short => (Physical::INT32, Some(LogicalType::integer(16, true))),
        Type::Int => (Physical::INT32, None),
        Type::Long => (Physical::INT64, None),
        Type::Float => (Physical::FLOAT, None),
        Type::Double => (Physical::DOUBLE, None),
        Type::String => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Binary => (Physical::BYTE_ARRAY, None),
        Type::Date => (Physical::INT32, Some(LogicalType::Date)),
        Type::Timestamp | Type::TimestampNtz => {
            (Physical::INT64, Some(LogicalType::timestamp(*kind == Type::Timestamp, TimeUnit::MICROS)))
        }
        Type::Decimal { precision, scale } => {
            let (physical, length) = match precision {
                ..=9 => (Physical::INT32, -1),
                10..=18 => (Physical::INT64, -1),
                _ => (Physical::FIXED_LEN_BYTE_ARRAY, 16),
            };
            let (precision, scale) = (i32::from(*precision), i32::from(*scale));
            let decimal = ParquetType::primitive_type_builder(name, physical)
                .with_logical_type(Some(LogicalType::decimal(scale, precision)));
            return decimal
                .with_repetition(repetition)
                .with_length(length)
                .with_precision(precision)
                .with_scale(scale)
                .build()
                .map(Arc::new);
        }
    };
    ParquetType::primitive_type_builder(name, physical)
        .with_repetition(repetition)
        .with_logical_type(logical)
        .build()
        .map(Arc::new)
}

/// Engines built on Arrow, such as Sail, know a VARIANT only by the Arrow schema in the footer.
pub(super) fn footer_notes(schema: &SchemaDescriptor) -> Result<Option<Vec<KeyValue>>> {
    let is_variant =
        |column: &TypePtr| matches!(column.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_)));
    let columns = schema.root_schema().get_fields();
    if !columns.iter().any(is_variant) {
        return Ok(None);
    }
    let extension = [("ARROW:extension:name".to_string(), "arrow.parquet.variant".to_string())];
    let mark = |(field, column): (&FieldRef, &TypePtr)| match is_variant(column) {
        true => Arc::new(field.as_ref().clone().with_metadata(extension.clone().into())),
        false => field.clone(),
    };
    let fields: Vec<_> = parquet_to_arrow_schema(schema, None)?.fields().iter().zip(columns).map(mark).collect();
    Ok(Some(vec![KeyValue::new(ARROW_SCHEMA_META_KEY.into(), encode_arrow_schema(&Schema::new(fields)))]))
}
