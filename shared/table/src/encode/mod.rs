//! Arrow arrays to one Parquet file, in memory.
//!
//! The pages are built here, and the `parquet` crate writes their headers and the footer. Its `ArrowWriter` takes over half of
//! a load's time, and cannot write `_metadata` as runs. Only plain, dictionary and RLE encodings are used, which every
//! Delta reader takes.

mod dictionary;
mod leaf;
mod levels;
mod page;
mod schema;
mod values;

use std::slice::IterMut;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use bytes::Bytes;
use landfall_contract::{Field, Type};
use object_store::PutPayload;
use parquet::errors::Result;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData};
use parquet::file::properties::DEFAULT_CREATED_BY;
use parquet::schema::types::SchemaDescriptor;

use crate::statistics::Summary;
use leaf::Leaf;
pub(crate) use leaf::Scratch;
use levels::Levels;
pub(crate) use schema::parquet_schema;

/// A reader holds a row group in memory, so this also bounds a rewrite.
const ROW_GROUP_BYTES: usize = 16 << 20;
const MAGIC: &[u8] = b"PAR1";

pub(crate) struct Encoder {
    schema: Arc<SchemaDescriptor>,
    /// The file so far, and its length.
    parts: Vec<Bytes>,
    file_bytes: usize,
    groups: Vec<RowGroupMetaData>,
    leaves: Vec<Leaf>,
    group_rows: usize,
    pub rows: u64,
    summaries: Vec<Summary>,
}

impl Encoder {
    pub fn new(schema: Arc<SchemaDescriptor>) -> Self {
        let leaves: Vec<Leaf> = schema.columns().iter().cloned().map(Leaf::new).collect();
        Self {
            summaries: vec![Summary::default(); leaves.len()],
            schema,
            parts: vec![MAGIC.into()],
            file_bytes: MAGIC.len(),
            groups: Vec::new(),
            leaves,
            group_rows: 0,
            rows: 0,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.file_bytes + self.group_bytes() + self.leaves.len() * size_of::<Leaf>()
    }

    fn group_bytes(&self) -> usize {
        self.leaves.iter().map(Leaf::memory_bytes).sum()
    }

    pub fn write(&mut self, fields: &[Field], columns: &[ArrayRef], scratch: &mut Scratch) -> Result<()> {
        if self.group_bytes() >= ROW_GROUP_BYTES {
            self.close_group(scratch)?;
        }
        let rows = columns.first().map_or(0, |column| column.len());
        let mut leaves = self.leaves.iter_mut();
        for (field, column) in fields.iter().zip(columns) {
            write_node(&field.kind, column, true, &Levels::of_rows(rows), (0, 0), &mut leaves, scratch);
        }
        self.group_rows += rows;
        self.rows += rows as u64;
        Ok(())
    }

    fn close_group(&mut self, scratch: &mut Scratch) -> Result<()> {
        let (start, mut columns) = (self.file_bytes, Vec::with_capacity(self.leaves.len()));
        for (leaf, total) in self.leaves.iter_mut().zip(&mut self.summaries) {
            let chunk = leaf.close(self.file_bytes, scratch)?;
            self.file_bytes += chunk.metadata.compressed_size() as usize;
            self.parts.extend(chunk.pages.into_iter().map(|page| page.bytes));
            total.merge(&chunk.summary);
            columns.push(chunk.metadata);
        }
        let group = RowGroupMetaData::builder(self.schema.clone())
            .set_num_rows(std::mem::take(&mut self.group_rows) as i64)
            .set_file_offset(start as i64)
            .set_total_byte_size(columns.iter().map(|column| column.uncompressed_size()).sum())
            .set_column_metadata(columns);
        self.groups.push(group.build()?);
        Ok(())
    }

    /// The file, and a summary of each leaf in schema order.
    pub fn finish(mut self, scratch: &mut Scratch) -> Result<(PutPayload, Vec<Summary>)> {
        self.close_group(scratch)?;
        let (writer, notes) = (Some(DEFAULT_CREATED_BY.into()), schema::footer_notes(&self.schema)?);
        let file = FileMetaData::new(1, self.rows as i64, writer, notes, self.schema, None);
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(file, self.groups)).finish()?;
        Ok((self.parts.into_iter().chain([footer.into()]).collect(), self.summaries))
    }
}

/// `(level, depth)` are the definition and repetition levels of the node's parent.
fn write_node(
    kind: &Type,
    array: &dyn Array,
    optional: bool,
    levels: &Levels,
    (level, depth): (u8, u8),
    leaves: &mut IterMut<Leaf>,
    scratch: &mut Scratch,
) {
    let thinned =
        array.nulls().filter(|nulls| optional && nulls.null_count() > 0).map(|nulls| levels.without(nulls, level));
    let (levels, level) = (thinned.as_ref().unwrap_or(levels), level + u8::from(optional));
    match kind {
        Type::Struct(fields) => {
            for (field, child) in fields.iter().zip(array.as_struct().columns()) {
                write_node(&field.kind, child, true, levels, (level, depth), leaves, scratch);
            }
        }
        Type::Variant => array
            .as_struct()
            .columns()
            .iter()
            .for_each(|part| write_node(&Type::Binary, part, false, levels, (level, depth), leaves, scratch)),
        Type::Array(element) => {
            let list = array.as_list::<i32>();
            write_node(
                &element.kind,
                list.values(),
                true,
                &levels.within(list.offsets(), level, depth + 1),
                (level + 1, depth + 1),
                leaves,
                scratch,
            );
        }
        Type::Map(entry) => {
            let map = array.as_map();
            let inside = levels.within(map.offsets(), level, depth + 1);
            write_node(&entry[0].kind, map.keys(), false, &inside, (level + 1, depth + 1), leaves, scratch);
            write_node(&entry[1].kind, map.values(), true, &inside, (level + 1, depth + 1), leaves, scratch);
        }
        _ => leaves.next().expect("the schema has a leaf for each scalar").write(array, levels, scratch),
    }
}
