//! Opens Parquet, Avro and ORC with their own crates.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, RecordBatch, StructArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Decimal128Type, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::file::reader::{ChunkReader, Length};

use crate::InputReader;

pub(super) type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;
type Opened = Result<(SchemaRef, Batches), Box<dyn Error>>;

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: i64 = 8 << 20;

pub(super) fn parquet(input: InputReader) -> Opened {
    // The writer's Arrow schema would only bring back dictionaries, views and other types that Delta lacks.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let mut metadata = ArrowReaderMetadata::load(&input, options.clone())?;
    // INT96 is an instant, and reaches years that nanoseconds cannot.
    let mut is_int96 =
        metadata.parquet_schema().columns().iter().map(|column| column.physical_type() == parquet::basic::Type::INT96);
    let instant = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let schema = retyped(metadata.schema(), &mut |_| is_int96.next()?.then(|| instant.clone()));
    if schema.fields() != metadata.schema().fields() {
        metadata = ArrowReaderMetadata::try_new(metadata.metadata().clone(), options.with_schema(schema))?;
    }
    let row_bytes =
        metadata.metadata().row_groups().iter().map(|group| group.total_byte_size() / group.num_rows().max(1)).max();
    let rows = (BATCH_BYTES / row_bytes.unwrap_or(1).max(1)).clamp(1, BATCH_ROWS as i64) as usize;
    let schema = metadata.schema().clone();
    Ok((
        schema,
        Box::new(ParquetRecordBatchReaderBuilder::new_with_metadata(input, metadata).with_batch_size(rows).build()?),
    ))
}

pub(super) fn avro(input: Box<dyn Read + Send>) -> Opened {
    let ending = Arc::new(std::sync::Mutex::new(Vec::new()));
    let watched = BufReader::with_capacity(256 << 10, Ending { input, last: ending.clone() });
    let reader = arrow_avro::reader::ReaderBuilder::new().with_batch_size(BATCH_ROWS / 4).build(watched)?;
    // The library takes a file that stops inside a block as complete. A whole one ends with its sync marker.
    let marker = reader.avro_header().sync();
    let cut_off = move || {
        (*ending.lock().ok()? != marker).then(|| Err(ArrowError::ParseError("it is cut off inside a block".into())))
    };
    Ok((reader.schema(), Box::new(reader.chain(std::iter::once_with(cut_off).flatten()))))
}

/// Remembers the last 16 bytes that were read.
struct Ending {
    input: Box<dyn Read + Send>,
    last: Arc<std::sync::Mutex<Vec<u8>>>,
}

impl Read for Ending {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        // The library garbles a header that comes in parts, so each read is a full one.
        let count = io::copy(&mut self.input.by_ref().take(out.len() as u64), &mut &mut *out)? as usize;
        let mut last = self.last.lock().map_err(|_| io::Error::other("an earlier read panicked"))?;
        last.extend_from_slice(&out[count.saturating_sub(16)..count]);
        let extra = last.len().saturating_sub(16);
        last.drain(..extra);
        Ok(count)
    }
}

pub(super) fn orc(input: InputReader) -> Opened {
    let builder = orc_rust::ArrowReaderBuilder::try_new(input)?.with_batch_size(BATCH_ROWS);
    let schema = builder.schema();
    // As nanoseconds the library refuses years outside 1677 to 2262, and as microseconds any finer digit. As a decimal
    // it gives every value. It cannot do that inside maps and unions, which stay as they are.
    let wide = |field: &FieldRef| match field.data_type() {
        DataType::Map(..) | DataType::Union(..) => field.clone(),
        _ => retyped_field(field, false, &mut |kind| {
            matches!(kind, DataType::Timestamp(..)).then_some(DataType::Decimal128(38, 9))
        }),
    };
    let reader =
        builder.with_schema(Arc::new(Schema::new(schema.fields().iter().map(wide).collect::<Vec<_>>()))).build();
    let original = schema.clone();
    let restore = move |batch: Result<RecordBatch, ArrowError>| {
        let batch = batch?;
        let columns = original
            .fields()
            .iter()
            .zip(batch.columns())
            .map(|(field, column)| Ok((field.name(), as_timestamps(column, field.data_type())?)));
        let columns = columns.collect::<Result<Vec<_>, ArrowError>>()?;
        if columns.is_empty() { Ok(batch) } else { RecordBatch::try_from_iter(columns) }
    };
    Ok((schema, Box::new(reader.map(restore))))
}

/// Turns decimal seconds back into timestamps, wherever the file's type has them.
fn as_timestamps(array: &ArrayRef, original: &DataType) -> Result<ArrayRef, ArrowError> {
    let field = |old: &Field, array: &ArrayRef| Field::new(old.name(), array.data_type().clone(), true);
    Ok(match (original, array.data_type()) {
        (DataType::Timestamp(_, zone), DataType::Decimal128(..)) => {
            let micros = |nanos: i128| {
                i64::try_from(nanos.div_euclid(1000))
                    .map_err(|_| ArrowError::CastError("a timestamp is out of range".into()))
            };
            let micros: TimestampMicrosecondArray = array.as_primitive::<Decimal128Type>().try_unary(micros)?;
            Arc::new(micros.with_timezone_opt(zone.clone()))
        }
        (DataType::Struct(fields), kind) if kind != original => {
            let columns = fields
                .iter()
                .zip(array.as_struct().columns())
                .map(|(old, column)| as_timestamps(column, old.data_type()))
                .collect::<Result<Vec<_>, _>>()?;
            Arc::new(StructArray::try_new(
                fields.iter().zip(&columns).map(|(old, column)| field(old, column)).collect(),
                columns,
                array.nulls().cloned(),
            )?)
        }
        (DataType::List(element), kind) if kind != original => {
            let list = array.as_list::<i32>();
            let values = as_timestamps(list.values(), element.data_type())?;
            Arc::new(ListArray::try_new(
                Arc::new(field(element, &values)),
                list.offsets().clone(),
                values,
                list.nulls().cloned(),
            )?)
        }
        _ => array.clone(),
    })
}

type Retype<'a> = dyn FnMut(&DataType) -> Option<DataType> + 'a;

/// The schema with some leaves given another type. `change` sees every leaf, in order.
fn retyped(schema: &Schema, change: &mut Retype) -> SchemaRef {
    Arc::new(Schema::new(schema.fields().iter().map(|field| retyped_field(field, true, change)).collect::<Vec<_>>()))
}

fn retyped_field(field: &FieldRef, into_maps: bool, change: &mut Retype) -> FieldRef {
    let kind = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| retyped_field(field, into_maps, change)).collect())
        }
        DataType::List(element) => DataType::List(retyped_field(element, into_maps, change)),
        DataType::Map(entry, sorted) if into_maps => DataType::Map(retyped_field(entry, into_maps, change), *sorted),
        leaf => change(leaf).unwrap_or_else(|| leaf.clone()),
    };
    Arc::new(field.as_ref().clone().with_data_type(kind))
}

impl Length for InputReader {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for InputReader {
    type T = Self;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self> {
        Ok(self.starting_at(start))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        Ok(self.range(start, length as u64)?)
    }
}

impl orc_rust::reader::ChunkReader for InputReader {
    type T = Self;

    fn len(&self) -> u64 {
        self.size()
    }

    fn get_read(&self, start: u64) -> io::Result<Self> {
        Ok(self.starting_at(start))
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        self.range(start, length)
    }
}

/// Whether a stream has no bytes at all.
pub(super) fn is_empty(stream: &mut impl BufRead) -> io::Result<bool> {
    Ok(stream.fill_buf()?.is_empty())
}
