//! Reads a data file, whoever wrote it and under whichever earlier schema, as the table's present columns.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{DataType, Schema};
use arrow::error::ArrowError;
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use landfall_contract::{Field, Refusal};
use landfall_formats::{arrow_field, arrow_type};
use object_store::{ObjectStore, ObjectStoreExt};
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use crate::{LiveFile, Storage, TableError};

const BATCH_ROWS: usize = 8192;

impl Storage {
    async fn open_parquet(&self, file: &LiveFile) -> Result<ParquetRecordBatchStreamBuilder<StoredFile>, TableError> {
        if file.has_deletion_vector || file.logged_path.contains("://") {
            let what = if file.has_deletion_vector { "has a deletion vector" } else { "lies outside the table" };
            return Err(TableError::Unsupported(Refusal::new(
                format!("a data file of {} {what}, which landfall cannot read", self.location),
                "rewrite it first, as with Spark's `REORG TABLE ... APPLY (PURGE)`",
            )));
        }
        let reader = StoredFile { store: self.store.clone(), path: self.path(&file.path())?, size: file.size_bytes };
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        ParquetRecordBatchStreamBuilder::new_with_options(reader, options)
            .await
            .map_err(|error| self.failure(&file.path(), &error))
    }

    /// Whether a data file stores any of these columns.
    pub async fn stores_any(&self, file: &LiveFile, fields: &[Field]) -> Result<bool, TableError> {
        Ok(self
            .open_parquet(file)
            .await?
            .parquet_schema()
            .columns()
            .iter()
            .any(|leaf| is_wanted(leaf.path().parts(), fields)))
    }

    /// Streams `fields` of a data file. A struct may be given with only some of its fields.
    pub async fn read_rows(
        &self,
        file: &LiveFile,
        fields: &[Field],
    ) -> Result<BoxStream<'static, Result<RecordBatch, TableError>>, TableError> {
        let (path, builder) = (file.path(), self.open_parquet(file).await?);
        let leaves = builder
            .parquet_schema()
            .columns()
            .iter()
            .enumerate()
            .filter(|(_, leaf)| is_wanted(leaf.path().parts(), fields));
        let mask = ProjectionMask::leaves(builder.parquet_schema(), leaves.map(|(at, _)| at));
        let batches = builder
            .with_projection(mask)
            .with_batch_size(BATCH_ROWS)
            .build()
            .map_err(|error| self.failure(&path, &error))?;

        let schema = Arc::new(Schema::new(fields.iter().map(arrow_field).collect::<Vec<_>>()));
        let (storage, partitions, fields) = (self.clone(), file.partition_values.clone(), fields.to_vec());
        let conformed = move |batch: RecordBatch| {
            let rows = batch.num_rows();
            let column = |field: &Field| match partitions.get(&field.name) {
                Some(value) => {
                    let one: ArrayRef =
                        Arc::new(StringArray::from(vec![value.as_deref().filter(|value| !value.is_empty())]));
                    take(&conform(&one, &arrow_type(&field.kind))?, &UInt32Array::from(vec![0; rows]), None)
                }
                None => member(batch.schema_ref().fields(), batch.columns(), &arrow_field(field), rows),
            };
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            RecordBatch::try_new_with_options(
                schema.clone(),
                fields.iter().map(column).collect::<Result<_, _>>()?,
                &options,
            )
        };
        let batches = batches.map_err(ArrowError::from).map(move |batch| batch.and_then(&conformed));
        Ok(batches.map_err(move |error| storage.failure(&path, &error)).boxed())
    }
}

fn is_wanted(path: &[String], fields: &[Field]) -> bool {
    let Some((name, rest)) = path.split_first() else { return true };
    landfall_contract::find_field(fields, name).is_some_and(|at| match &fields[at].kind {
        landfall_contract::Type::Struct(inner) => is_wanted(rest, inner),
        _ => true,
    })
}

fn member(
    fields: &arrow::datatypes::Fields,
    columns: &[ArrayRef],
    wanted: &arrow::datatypes::Field,
    rows: usize,
) -> Result<ArrayRef, ArrowError> {
    let exact = fields.iter().position(|field| field.name() == wanted.name());
    match exact.or_else(|| fields.iter().position(|field| field.name().eq_ignore_ascii_case(wanted.name()))) {
        Some(at) => conform(&columns[at], wanted.data_type()),
        None => Ok(new_null_array(wanted.data_type(), rows)),
    }
}

/// Casts an array, matching the fields of structs by name. A field that the array lacks is null.
pub fn conform(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    let nulls = array.nulls().cloned();
    Ok(match (array.data_type(), to) {
        (from, _) if from == to => array.clone(),
        (DataType::Struct(have), DataType::Struct(wanted)) => {
            let columns = wanted
                .iter()
                .map(|field| member(have, array.as_struct().columns(), field, array.len()))
                .collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new(wanted.clone(), columns, nulls)?)
        }
        (DataType::List(_), DataType::List(element)) => {
            let list = array.as_list::<i32>();
            Arc::new(ListArray::try_new(
                element.clone(),
                list.offsets().clone(),
                conform(list.values(), element.data_type())?,
                nulls,
            )?)
        }
        (DataType::Map(..), DataType::Map(entry, _)) => {
            let (map, DataType::Struct(sides)) = (array.as_map(), entry.data_type()) else {
                unreachable!("a map's entry is a struct")
            };
            let columns =
                vec![conform(map.keys(), sides[0].data_type())?, conform(map.values(), sides[1].data_type())?];
            Arc::new(MapArray::try_new(
                entry.clone(),
                map.offsets().clone(),
                StructArray::try_new(sides.clone(), columns, None)?,
                nulls,
                false,
            )?)
        }
        _ => cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?,
    })
}

struct StoredFile {
    store: Arc<dyn ObjectStore>,
    path: object_store::path::Path,
    size: u64,
}

impl AsyncFileReader for StoredFile {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        self.store.get_range(&self.path, range).map_err(|error| ParquetError::External(error.into())).boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        async move { self.store.get_ranges(&self.path, &ranges).await.map_err(|error| ParquetError::External(error.into())) }.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        let size = self.size;
        ParquetMetaDataReader::new()
            .with_prefetch_hint(Some(64 << 10))
            .load_and_finish(self, size)
            .map_ok(Arc::new)
            .boxed()
    }
}
