//! Formats that arrive as Arrow batches. A column that fits is copied whole; any other is respelled as JSON, so that it
//! meets the same matching, conversion and rescue as text does.

mod avro_blocks;
mod libraries;
pub(crate) mod normalize;
mod orc_footer;
pub(crate) mod render;

use std::error::Error;
use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use landfall_contract::{Format, Type};

use crate::json::cursor::quote;
use crate::{Input, InputReader, Layout, ReadError, Reader, Rows, Shape};
use libraries::Batches;
use render::JsonRenderer;

struct BatchReader {
    format: Format,
    /// Taken once it has been described.
    schema: Option<SchemaRef>,
    batches: Batches,
}

pub(crate) fn open(input: Arc<dyn Input>, layout: &Layout) -> Result<Box<dyn Reader>, ReadError> {
    let format = layout.format;
    let opened = || -> Result<(Option<SchemaRef>, Batches), Box<dyn Error>> {
        let mut input = InputReader::new(input);
        let decompressed = input.decompressed()?.map(|(decoder, _)| decoder);
        let compressed = decompressed.is_some();
        let mut stream = BufReader::new(decompressed.unwrap_or_else(|| Box::new(input.clone())));
        if libraries::is_empty(&mut stream)? {
            return Ok((None, Box::new(std::iter::empty())));
        }
        if compressed && format != Format::Avro {
            // These two are read from their end, which a compressed stream reaches only in memory.
            let (limit, mut bytes) = (layout.options.max_record_bytes, Vec::new());
            if stream.by_ref().take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
                return Err("it is compressed as a whole, and unpacks to more than maxRecordBytes".into());
            }
            input = InputReader::new(Arc::new(Bytes::from(bytes)));
        }
        let (schema, batches) = match format {
            Format::Avro => libraries::avro(Box::new(stream))?,
            Format::Orc => libraries::orc(input)?,
            _ => libraries::parquet(input)?,
        };
        Ok((Some(schema), batches))
    };
    let (schema, batches) = opened().map_err(|error| unreadable(format, &*error))?;
    Ok(Box::new(BatchReader { format, schema, batches }))
}

pub(crate) fn of_batch(batch: RecordBatch) -> Box<dyn Reader> {
    Box::new(BatchReader { format: Format::BinaryFile, schema: None, batches: Box::new(std::iter::once(Ok(batch))) })
}

impl Reader for BatchReader {
    fn read(&mut self, rows: &mut Rows) -> Result<bool, ReadError> {
        if let Some(schema) = self.schema.take() {
            let layout = rows.layout().clone();
            if rows.sampling || layout.watches_new_fields || layout.watches_misfits {
                schema
                    .fields()
                    .iter()
                    .for_each(|field| rows.tally.shape.add(field.name(), &Shape::of_arrow(field.data_type())));
            }
            // The schema may call for new columns, and then decoding now would be wasted.
            return Ok(!rows.sampling);
        }
        while !rows.is_full() && !rows.sampling {
            let Some(batch) = self.batches.next() else { return Ok(false) };
            batch.and_then(|batch| rows.push_batch(&batch)).map_err(|error| unreadable(self.format, &error))?;
        }
        Ok(!rows.sampling)
    }

    fn split(&mut self) -> Result<Option<Box<dyn Reader>>, ReadError> {
        if self.schema.is_some() {
            return Ok(None);
        }
        self.batches
            .next()
            .transpose()
            .map(|batch| batch.map(of_batch))
            .map_err(|error| unreadable(self.format, &error))
    }
}

impl Rows {
    /// Adds a batch's rows, matching its columns by their source names.
    fn push_batch(&mut self, batch: &RecordBatch) -> Result<(), arrow::error::ArrowError> {
        let (layout, first_row) = (self.layout().clone(), self.len());
        let mut by_value = Vec::new();
        let mut taken = vec![false; layout.fields.len()];
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let found = self.find(field.name().as_bytes());
            let local = found.column().is_some_and(|at| layout.fields[at].kind.contains(&Type::TimestampNtz));
            let array = normalize::normalize(array, layout.options.time_zone, local, &mut self.tally.cut_digits)?;
            if let Some(at) =
                found.column().filter(|at| !std::mem::replace(&mut taken[*at], true) && !self.is_folder(found))
            {
                let column = &mut self.root.columns[at];
                if column.extend(first_row, &array, layout.options.case_sensitive).is_some() {
                    continue;
                }
                column.truncate(first_row);
            }
            if found.column().is_some() || !layout.drops(field.name().as_bytes(), true) {
                by_value.push((field.name(), array, found.column().map(|at| &layout.fields[at].kind)));
            }
        }
        let sizes = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or_default());
        let by_row = !by_value.is_empty() || self.has_folders();
        self.add_rows(if by_row { 0 } else { batch.num_rows() }, sizes.sum());
        let renderers = by_value
            .iter()
            .map(|(_, array, kind)| JsonRenderer::toward(array, *kind, false))
            .collect::<Result<Vec<_>, _>>()?;
        let mut json = Vec::new();
        for row in (0..batch.num_rows()).filter(|_| by_row) {
            json.clear();
            json.push(b'{');
            for ((name, ..), renderer) in by_value.iter().zip(&renderers).filter(|(_, renderer)| !renderer.is_null(row))
            {
                if json.len() > 1 {
                    json.push(b',');
                }
                quote(name.as_bytes(), &mut json);
                json.push(b':');
                renderer.write(row, &mut json);
            }
            json.push(b'}');
            if !self.push_json(&json) {
                return Err(arrow::error::ArrowError::ParseError("a value nests deeper than maxNestingDepth".into()));
            }
        }
        Ok(())
    }
}

fn unreadable(format: Format, error: &dyn Error) -> ReadError {
    let detail: String = error.to_string().chars().take(200).collect();
    ReadError(format!(
        "it is damaged, is no {format} file, or has a type that cannot be read, such as a recursive one ({detail}); write it again, or leave it out with pathGlobFilter"
    ))
}
