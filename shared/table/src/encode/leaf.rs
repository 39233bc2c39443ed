//! One leaf column of a row group: a page for each batch, plain or through a dictionary.

use arrow::array::{Array, AsArray, BooleanBufferBuilder, GenericByteArray};
use arrow::datatypes::*;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;

use super::dictionary::Dictionary;
use super::levels::{Levels, Positions, bit_width, write_hybrid, write_run};
use super::page::{Content, Packer, Page};
use super::values::{Extremes, Text, Value};
use crate::statistics::Summary;

/// The usual limit of Parquet writers. Later pages are plain.
const MAX_DICTIONARY_BYTES: usize = 1 << 20;

/// Buffers that every leaf of a thread shares.
pub(crate) struct Scratch {
    page: Vec<u8>,
    indexes: Vec<u32>,
    packer: Packer,
}

impl Scratch {
    pub fn new() -> Self {
        Self { page: Vec::new(), indexes: Vec::new(), packer: Packer::new() }
    }
}

/// A leaf's share of a row group.
pub(super) struct Chunk {
    pub pages: Vec<Page>,
    pub metadata: ColumnChunkMetaData,
    pub summary: Summary,
}

pub(super) struct Leaf {
    column: ColumnDescPtr,
    pages: Vec<Page>,
    slots: usize,
    page_bytes: usize,
    dictionary: Dictionary,
    /// Values that have gone through the dictionary.
    indexed: usize,
    dictionary_closed: bool,
    summary: Summary,
}

impl Leaf {
    pub fn new(column: ColumnDescPtr) -> Self {
        Self {
            column,
            pages: Vec::new(),
            slots: 0,
            page_bytes: 0,
            dictionary: Dictionary::default(),
            indexed: 0,
            dictionary_closed: false,
            summary: Summary::default(),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.page_bytes + self.pages.len() * size_of::<Page>() + self.dictionary.memory_bytes()
    }

    /// A run-end encoded array must have no nulls above or in it.
    pub fn write(&mut self, array: &dyn Array, levels: &Levels, scratch: &mut Scratch) {
        let Scratch { page, indexes, packer } = scratch;
        page.clear();
        self.write_levels(levels, page);
        self.summary.nulls += (levels.slots - levels.positions.len()) as u64;
        let mut out = Values { page, indexes, positions: &levels.positions, run_ends: None };
        let content = match array.as_run_opt::<Int32Type>() {
            Some(runs) => {
                assert!(runs.offset() == 0 && levels.positions.len() == runs.len() && runs.values().null_count() == 0);
                let positions = Positions::Range(0..runs.values().len());
                self.write_array(
                    runs.values(),
                    &mut Values { positions: &positions, run_ends: Some(runs.run_ends().values()), ..out },
                )
            }
            None => self.write_array(array, &mut out),
        };
        let page = packer.data_page(page, content, levels.slots);
        self.slots += levels.slots;
        self.page_bytes += page.bytes.len();
        self.pages.push(page);
    }

    fn content(&self) -> Content {
        if self.column.physical_type() == parquet::basic::Type::BYTE_ARRAY { Content::Text } else { Content::Numbers }
    }

    fn write_levels(&self, levels: &Levels, page: &mut Vec<u8>) {
        let max_definition = self.column.max_def_level() as u8;
        let definitions: Vec<u8> = levels.definitions.iter().map(|level| *level.min(&max_definition)).collect();
        for (values, max, usual) in [
            (&levels.repetitions, self.column.max_rep_level() as u8, 0),
            (&definitions, max_definition, max_definition),
        ] {
            if max > 0 {
                let start = page.len() + 4;
                page.resize(start, 0);
                match values.is_empty() {
                    true => write_run(usual.into(), levels.slots, bit_width(max.into()), page),
                    false => write_hybrid(values, bit_width(max.into()), page),
                }
                let length = (page.len() - start) as u32;
                page[start - 4..start].copy_from_slice(&length.to_le_bytes());
            }
        }
    }

    fn write_array(&mut self, array: &dyn Array, out: &mut Values) -> Content {
        macro_rules! write_as {
            ($arrow:ty, $physical:ty) => {{
                let values: &[_] = array.as_primitive::<$arrow>().values();
                self.write_values(|at| values[at] as $physical, out)
            }};
        }
        match array.data_type() {
            DataType::Int8 => write_as!(Int8Type, i32),
            DataType::Int16 => write_as!(Int16Type, i32),
            DataType::Int32 => write_as!(Int32Type, i32),
            DataType::Date32 => write_as!(Date32Type, i32),
            DataType::Int64 => write_as!(Int64Type, i64),
            DataType::Timestamp(..) => write_as!(TimestampMicrosecondType, i64),
            DataType::Float32 => write_as!(Float32Type, f32),
            DataType::Float64 => write_as!(Float64Type, f64),
            DataType::Decimal128(..=9, _) => write_as!(Decimal128Type, i32),
            DataType::Decimal128(..=18, _) => write_as!(Decimal128Type, i64),
            DataType::Decimal128(..) => write_as!(Decimal128Type, i128),
            DataType::Utf8 => self.write_values(byte_strings(array.as_string::<i32>()), out),
            DataType::Binary => self.write_values(byte_strings(array.as_binary::<i32>()), out),
            DataType::Boolean => {
                let (values, mut bits) = (array.as_boolean(), BooleanBufferBuilder::new(out.positions.len()));
                match out.positions {
                    Positions::Range(range) => bits.append_buffer(&values.values().slice(range.start, range.len())),
                    Positions::Some(positions) => {
                        positions.iter().for_each(|at| bits.append(values.value(*at as usize)))
                    }
                }
                out.page.extend_from_slice(bits.as_slice());
                Content::Numbers
            }
            other => unreachable!("no Delta type is held as {other}"),
        }
    }

    fn write_values<V: Value>(&mut self, get: impl Fn(usize) -> V + Copy, out: &mut Values) -> Content {
        match out.positions {
            Positions::Range(range) => self.write_page(range.clone().map(get), out),
            Positions::Some(positions) => self.write_page(positions.iter().map(|at| get(*at as usize)), out),
        }
    }

    #[inline(never)]
    fn write_page<V: Value>(&mut self, values: impl ExactSizeIterator<Item = V> + Clone, out: &mut Values) -> Content {
        let mut extremes = Extremes { range: None, has_nan: false };
        let indexed = values.len() > 0
            && (out.run_ends.is_some() || !self.dictionary_closed)
            && self.write_indexes(values.clone(), &mut extremes, out);
        if !indexed {
            match V::WIDTH {
                Some(width) => {
                    let start = out.page.len();
                    out.page.resize(start + values.len() * width, 0);
                    out.page[start..]
                        .chunks_exact_mut(width)
                        .zip(values.clone())
                        .for_each(|(place, value)| place.copy_from_slice(value.bytes().as_ref()));
                    values.for_each(|value| extremes.see(value));
                }
                None => {
                    for value in values {
                        value.write_plain(out.page);
                        extremes.see(value);
                    }
                }
            }
        }
        self.summary.merge(&Summary {
            nulls: 0,
            range: extremes.range.map(|(least, greatest)| (least.bound(), greatest.bound())),
            has_nan: extremes.has_nan,
        });
        if indexed { Content::Indexes } else { self.content() }
    }

    /// Returns false, with nothing written, if the first page shows that values seldom repeat.
    fn write_indexes<V: Value>(
        &mut self,
        values: impl ExactSizeIterator<Item = V>,
        extremes: &mut Extremes<V>,
        out: &mut Values,
    ) -> bool {
        out.indexes.resize(values.len(), 0);
        self.dictionary.intern(values, out.indexes, |new| extremes.see(new));
        let first = self.indexed == 0;
        self.indexed += out.indexes.len();
        let seldom = self.dictionary.len * 10 > self.indexed * 9;
        self.dictionary_closed = seldom || self.dictionary.entries.plain.len() > MAX_DICTIONARY_BYTES;
        if first && seldom && out.run_ends.is_none() {
            (self.dictionary, self.indexed) = (Dictionary::default(), 0);
            return false;
        }
        let width = bit_width(self.dictionary.len as u32 - 1).max(1);
        out.page.push(width as u8);
        match out.run_ends {
            Some(ends) => {
                for (at, index) in out.indexes.iter().enumerate() {
                    write_run(
                        *index,
                        (ends[at] - at.checked_sub(1).map_or(0, |before| ends[before])) as usize,
                        width,
                        out.page,
                    );
                }
            }
            None => write_hybrid(out.indexes, width, out.page),
        }
        true
    }

    /// Empties the leaf into a chunk that will stand at `offset` in the file.
    pub fn close(&mut self, offset: usize, scratch: &mut Scratch) -> Result<Chunk> {
        let Self { column, mut pages, slots, dictionary, indexed, summary, .. } =
            std::mem::replace(self, Self::new(self.column.clone()));
        let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
        let mut data_offset = offset;
        if indexed > 0 {
            pages.insert(0, scratch.packer.dictionary_page(&dictionary.entries.plain, self.content(), dictionary.len));
            encodings.push(Encoding::RLE_DICTIONARY);
            data_offset += pages[0].bytes.len();
        }
        let metadata = ColumnChunkMetaData::builder(column.clone())
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_encodings(encodings)
            .set_num_values(slots as i64)
            .set_total_compressed_size(pages.iter().map(|page| page.bytes.len() as i64).sum())
            .set_total_uncompressed_size(pages.iter().map(|page| page.uncompressed_bytes as i64).sum())
            .set_dictionary_page_offset((indexed > 0).then_some(offset as i64))
            .set_data_page_offset(data_offset as i64)
            .set_statistics(summary.for_parquet(&column))
            .build()?;
        Ok(Chunk { pages, metadata, summary })
    }
}

/// Which of an array's values to write, and where.
struct Values<'a> {
    page: &'a mut Vec<u8>,
    indexes: &'a mut Vec<u32>,
    positions: &'a Positions,
    /// Each value stands for a run that ends at this row.
    run_ends: Option<&'a [i32]>,
}

fn byte_strings<'a, T: ByteArrayType<Offset = i32>>(
    array: &'a GenericByteArray<T>,
) -> impl Fn(usize) -> Text<'a> + Copy {
    let (offsets, bytes) = (array.value_offsets(), array.value_data());
    #[inline(always)]
    move |at| Text::within(bytes, offsets[at] as usize..offsets[at + 1] as usize)
}
