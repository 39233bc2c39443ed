//! Turns one thread's batches into a table's data files, by partition, in bounded memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::interleave;
use arrow::error::ArrowError;
use arrow::row::{RowConverter, SortField};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use landfall_contract::{Field, find_field};
use landfall_formats::arrow_type;
use object_store::PutPayload;
use parquet::schema::types::SchemaDescriptor;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::Metadata;
use crate::encode::{Encoder, Scratch, parquet_schema};
use crate::statistics::delta_statistics;

/// Rows of a partitioned table wait until there are this many bytes of them, so that each partition gets a fair page.
const WAITING_BYTES: usize = 16 << 20;
/// With more than this in open files, all are closed. So memory does not grow with the partitions.
const OPEN_BYTES: usize = 28 << 20;
const PAGE_ROWS: usize = 32 << 10;
/// File systems allow names of 255 bytes. The log holds the whole value.
const MAX_FOLDER_BYTES: usize = 200;
const ESCAPED_IN_FOLDERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    /// Below the table, not percent-encoded again.
    pub path: String,
    pub size_bytes: u64,
    pub partition_values: BTreeMap<String, Option<String>>,
    pub stats: String,
}

/// A finished file that is still to be stored.
pub struct Encoded {
    pub file: DataFile,
    pub bytes: PutPayload,
}

/// Makes the table's columns from a compact form of them, just before they are encoded.
pub type Expand<'a> = Box<dyn Fn(&mut Vec<ArrayRef>) + Send + 'a>;

pub struct DataWriter<'a> {
    /// The columns that the files hold: all but the partition columns.
    stored_fields: Vec<Field>,
    partition_columns: Vec<(usize, String)>,
    schema: Arc<SchemaDescriptor>,
    indexed_leaves: usize,
    name: String,
    file_bytes: usize,
    expand: Option<Expand<'a>>,
    scratch: Scratch,
    keys: RowConverter,
    partition_of: foldhash::HashMap<Box<[u8]>, usize>,
    partitions: Vec<Partition>,
    waiting: Vec<Vec<ArrayRef>>,
    waiting_bytes: usize,
    files_made: usize,
}

#[derive(Default)]
struct Partition {
    values: Vec<Option<String>>,
    /// The batch and row of each waiting row.
    rows: Vec<(usize, usize)>,
    encoder: Option<Encoder>,
}

type Emit<'a> = &'a mut dyn FnMut(Encoded);

impl<'a> DataWriter<'a> {
    /// `name` must be one that no other writer ever has. A file is closed once it has `file_bytes`.
    pub fn new(
        table: &Metadata,
        name: String,
        file_bytes: usize,
        expand: Option<Expand<'a>>,
    ) -> Result<Self, ArrowError> {
        let missing =
            |name: &String| ArrowError::SchemaError(format!("the partition column `{name}` is not in the table"));
        let partition_columns: Vec<(usize, String)> = table
            .partition_by
            .iter()
            .map(|name| Ok((find_field(&table.fields, name).ok_or_else(|| missing(name))?, name.clone())))
            .collect::<Result<_, ArrowError>>()?;
        let stored_fields = without(table.fields.clone(), &partition_columns);
        let indexed =
            table.properties.get("delta.dataSkippingNumIndexedCols").and_then(|count| count.parse::<i64>().ok());
        Ok(Self {
            schema: parquet_schema(&stored_fields)?,
            indexed_leaves: indexed.map_or(32, |count| count.try_into().unwrap_or(usize::MAX)),
            keys: RowConverter::new(
                partition_columns.iter().map(|(at, _)| SortField::new(arrow_type(&table.fields[*at].kind))).collect(),
            )?,
            partitions: if partition_columns.is_empty() { vec![Partition::default()] } else { Vec::new() },
            stored_fields,
            partition_columns,
            name,
            file_bytes,
            expand,
            scratch: Scratch::new(),
            partition_of: Default::default(),
            waiting: Vec::new(),
            waiting_bytes: 0,
            files_made: 0,
        })
    }

    /// Takes the table's columns, in order.
    pub fn write(&mut self, columns: Vec<ArrayRef>, emit: Emit) -> Result<(), ArrowError> {
        if columns.first().is_none_or(|column| column.is_empty()) {
            return Ok(());
        }
        if self.partition_columns.is_empty() {
            return self.encode(0, columns, emit);
        }
        let keys: Vec<ArrayRef> = self.partition_columns.iter().map(|(at, _)| columns[*at].clone()).collect();
        for (row, key) in self.keys.convert_columns(&keys)?.iter().enumerate() {
            let at = match self.partition_of.get(key.as_ref()) {
                Some(at) => *at,
                None => {
                    let values = keys.iter().map(|key| partition_value(key, row)).collect::<Result<_, _>>()?;
                    self.partitions.push(Partition { values, ..Partition::default() });
                    *self.partition_of.entry(key.as_ref().into()).or_insert(self.partitions.len() - 1)
                }
            };
            self.partitions[at].rows.push((self.waiting.len(), row));
        }
        self.waiting_bytes +=
            columns.iter().map(|column| column.get_buffer_memory_size()).sum::<usize>() + keys[0].len() * 16;
        self.waiting.push(columns);
        if self.waiting_bytes >= WAITING_BYTES {
            self.spill(false, emit)?;
        }
        Ok(())
    }

    /// Closes every file. The writer can go on afterwards.
    pub fn flush(&mut self, emit: Emit) -> Result<(), ArrowError> {
        self.spill(true, emit)?;
        if !self.partition_columns.is_empty() {
            self.partitions.clear();
            self.partition_of.clear();
        }
        Ok(())
    }

    fn spill(&mut self, close: bool, emit: Emit) -> Result<(), ArrowError> {
        let sorted = self.sort_waiting()?;
        let (mut start, mut open_bytes) = (0, 0);
        for at in 0..self.partitions.len() {
            let end = start + std::mem::take(&mut self.partitions[at].rows).len();
            for first in (start..end).step_by(PAGE_ROWS) {
                let page = sorted.iter().map(|column| column.slice(first, PAGE_ROWS.min(end - first)));
                self.encode(at, page.collect(), emit)?;
            }
            start = end;
            let bytes = self.partitions[at].encoder.as_ref().map_or(0, Encoder::memory_bytes);
            if close || open_bytes + bytes > OPEN_BYTES { self.close(at, emit)? } else { open_bytes += bytes }
        }
        self.waiting_bytes = 0;
        if open_bytes > OPEN_BYTES * 9 / 10 { self.flush(emit) } else { Ok(()) }
    }

    /// The waiting rows, by partition. A column at a time stays in the cache, and is freed before the next is sorted.
    fn sort_waiting(&mut self) -> Result<Vec<ArrayRef>, ArrowError> {
        let order: Vec<(usize, usize)> =
            self.partitions.iter().flat_map(|partition| &partition.rows).copied().collect();
        let width = self.waiting.first().map_or(0, Vec::len);
        let mut batches: Vec<_> = self.waiting.drain(..).map(Vec::into_iter).collect();
        let mut sort_next = || {
            let arrays: Vec<ArrayRef> = batches.iter_mut().filter_map(Iterator::next).collect();
            interleave(&arrays.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), &order)
        };
        (0..width).map(|_| sort_next()).collect()
    }

    fn encode(&mut self, at: usize, mut columns: Vec<ArrayRef>, emit: Emit) -> Result<(), ArrowError> {
        if let Some(expand) = &self.expand {
            expand(&mut columns);
        }
        let encoder = self.partitions[at].encoder.get_or_insert_with(|| Encoder::new(self.schema.clone()));
        encoder.write(&self.stored_fields, &without(columns, &self.partition_columns), &mut self.scratch)?;
        if encoder.memory_bytes() >= self.file_bytes { self.close(at, emit) } else { Ok(()) }
    }

    fn close(&mut self, at: usize, emit: Emit) -> Result<(), ArrowError> {
        let Some(encoder) = self.partitions[at].encoder.take() else { return Ok(()) };
        let rows = encoder.rows;
        let (bytes, summaries) = encoder.finish(&mut self.scratch)?;
        let values =
            self.partition_columns.iter().map(|(_, name)| name.clone()).zip(self.partitions[at].values.clone());
        // The protocol needs no folders, but Polars takes partition values from them.
        let folders: String = values.clone().map(|(name, value)| folder(&name, value.as_deref())).collect();
        self.files_made += 1;
        let file = DataFile {
            path: format!("{folders}part-{}-{}.zstd.parquet", self.name, self.files_made),
            size_bytes: bytes.content_length() as u64,
            partition_values: values.collect(),
            stats: delta_statistics(&self.stored_fields, &summaries, rows, self.indexed_leaves),
        };
        emit(Encoded { file, bytes });
        Ok(())
    }
}

fn without<T>(items: Vec<T>, left_out: &[(usize, String)]) -> Vec<T> {
    items
        .into_iter()
        .enumerate()
        .filter(|(at, _)| left_out.iter().all(|(other, _)| other != at))
        .map(|(_, item)| item)
        .collect()
}

/// Delta's spelling of a partition value. It reads an empty string as null.
fn partition_value(array: &ArrayRef, row: usize) -> Result<Option<String>, ArrowError> {
    let options =
        FormatOptions::new().with_timestamp_format(Some("%F %T%.6f")).with_timestamp_tz_format(Some("%FT%T%.6fZ"));
    let text = ArrayFormatter::try_new(array, &options)?.value(row).try_to_string()?;
    Ok(Some(if array.data_type().is_floating() { text.replace("inf", "Infinity") } else { text })
        .filter(|text| !text.is_empty()))
}

fn folder(name: &str, value: Option<&str>) -> String {
    let escaped = |text| utf8_percent_encode(text, ESCAPED_IN_FOLDERS);
    let folder = format!("{}={}", escaped(name), escaped(value.unwrap_or("__HIVE_DEFAULT_PARTITION__")));
    format!("{}/", &folder[..folder.len().min(MAX_FOLDER_BYTES)])
}
