//! The rows being built: one record at a time, with its rescued values and its folder columns.

mod arrays;
pub(crate) mod column;
mod layout;
pub(crate) mod record;

use std::sync::Arc;

use arrow::array::ArrayRef;
use landfall_contract::options::Malformed;
use landfall_contract::{Field, Format, Type};

use crate::convert::Converter;
use crate::json::cursor::{Cursor, Stop, quote};
use crate::json::decode::{Decoder, decode_object};
use crate::json::variant::push_variant;
use crate::schema::shape::Observer;
use crate::{ReadError, Shape};
use column::{Column, Data};
pub(crate) use layout::Folder;
pub use layout::{FileInfo, Layout};
use record::{Match, Record};

/// Source bytes per batch: enough for good Parquet pages, and little enough to stay in cache.
const MAX_BATCH_BYTES: usize = 4 << 20;

pub struct Rows {
    pub(crate) root: Record,
    pub(crate) decoder: Decoder,
    pub(crate) observer: Observer,
    pub(crate) tally: Tally,
    /// Records are only described, not kept.
    pub(crate) sampling: bool,
    rescued: Column,
    corrupt: Column,
    len: usize,
    bytes: usize,
    folder_columns: Vec<Match>,
    /// `"_file_path":"..."}`, which closes each rescued object.
    rescue_end: Vec<u8>,
}

/// What reading found besides rows, since it was last asked.
#[derive(Default)]
pub struct Tally {
    /// Describes the records that had a field without a column.
    pub shape: Shape,
    pub rows_dropped: u64,
    pub bytes_read: u64,
    pub cut_digits: bool,
}

/// A finished batch: the layout's columns, then the two that keep what did not fit.
pub struct Decoded {
    pub rows: usize,
    pub columns: Vec<ArrayRef>,
    pub rescued: ArrayRef,
    pub corrupt: ArrayRef,
}

impl Rows {
    pub fn new(layout: &Arc<Layout>) -> Self {
        let text = || Column::new(&Field::new("", Type::String));
        Self {
            root: Record::new(&layout.fields),
            decoder: Decoder::new(layout.clone()),
            observer: Observer::new(layout, Converter::new(layout.options.clone())),
            tally: Tally::default(),
            sampling: false,
            rescued: text(),
            corrupt: text(),
            len: 0,
            bytes: 0,
            folder_columns: Vec::new(),
            rescue_end: br#""_file_path":null}"#.to_vec(),
        }
    }

    /// Says which file the next records come from. While `sampling`, they are described and not kept.
    pub fn set_file(&mut self, file: &FileInfo, sampling: bool) {
        self.sampling = sampling;
        self.decoder.folders = self.decoder.layout.folders(&file.key);
        self.folder_columns = self.decoder.folders.iter().map(|folder| self.find(folder.name.as_bytes())).collect();
        self.rescue_end.clear();
        self.rescue_end.extend_from_slice(b"\"_file_path\":");
        quote(file.url.as_bytes(), &mut self.rescue_end);
        self.rescue_end.push(b'}');
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        // A sample ends at its byte budget, so it is read in small steps.
        self.len >= self.decoder.layout.max_rows
            || self.bytes >= MAX_BATCH_BYTES
            || (self.sampling && self.tally.bytes_read >= 128 << 10)
    }

    pub fn take_tally(&mut self) -> Tally {
        let watching = self.sampling || self.decoder.layout.watches_new_fields;
        for (folder, found) in self.decoder.folders.iter().zip(&self.folder_columns) {
            if watching && (self.sampling || *found == Match::Unknown) {
                self.observer.cell(
                    &mut self.tally.shape,
                    usize::MAX,
                    &folder.name,
                    folder.value.as_deref().map(str::as_bytes),
                );
            }
        }
        self.observer.reset();
        self.tally.cut_digits |= std::mem::take(&mut self.decoder.converter.cut_digits);
        std::mem::take(&mut self.tally)
    }

    /// Takes back the rows from `len` on.
    pub fn truncate(&mut self, len: usize) {
        self.root
            .columns
            .iter_mut()
            .chain([&mut self.rescued, &mut self.corrupt])
            .for_each(|column| column.truncate(len));
        self.len = self.len.min(len);
    }

    pub fn finish(&mut self) -> Decoded {
        let rows = std::mem::take(&mut self.len);
        self.bytes = 0;
        Decoded {
            rows,
            columns: self.root.finish(rows),
            rescued: self.rescued.finish(rows),
            corrupt: self.corrupt.finish(rows),
        }
    }

    /// Adds a row from the text of one JSON object. Returns false, and adds nothing, if it is not one.
    pub fn push_json(&mut self, text: &[u8]) -> bool {
        self.json_record(&mut Cursor::new(text, true)).is_ok()
    }

    pub(crate) fn layout(&self) -> &Arc<Layout> {
        &self.decoder.layout
    }

    pub(crate) fn find(&self, name: &[u8]) -> Match {
        self.root.find(name, self.decoder.layout.options.case_sensitive)
    }

    /// Adds a row from the object at the cursor. On a stop, nothing is added.
    #[inline]
    pub(crate) fn json_record(&mut self, cursor: &mut Cursor) -> Result<(), Stop> {
        if cursor.peek()? != b'{' {
            return Err(Stop::Bad);
        }
        let start = cursor.at;
        let whole = self.decoder.layout.options.variant_column.is_some();
        if self.sampling {
            if !self.observer.pass_familiar(&mut self.tally.shape, cursor) {
                let text = cursor.skip(self.decoder.layout.options.max_nesting_depth)?;
                if !whole {
                    self.observer.record(&mut self.tally.shape, text);
                }
            }
            self.tally.bytes_read += (cursor.at - start) as u64;
            return Ok(());
        }
        self.begin_row();
        let decoded = if whole {
            self.variant_record(cursor)
        } else {
            decode_object(&mut self.root, self.len, cursor, &mut self.decoder, 1)
        };
        if let Err(stop) = decoded {
            self.truncate(self.len);
            return Err(stop);
        }
        if self.decoder.worth_describing && !self.decoder.layout.format.is_typed() {
            self.observer.record(&mut self.tally.shape, cursor.since(start));
        }
        self.end_row(cursor.at - start);
        Ok(())
    }

    fn variant_record(&mut self, cursor: &mut Cursor) -> Result<(), Stop> {
        let options = &self.decoder.layout.options;
        let text = cursor.skip(options.max_nesting_depth)?;
        let at =
            options.variant_column.as_ref().and_then(|name| self.find(name.as_bytes()).column()).ok_or(Stop::Bad)?;
        self.root.columns[at].pad(self.len);
        if push_variant(&mut self.root.columns[at], text) { Ok(()) } else { Err(Stop::Bad) }
    }

    /// Folder values go in first, so that a field of the same name meets a column that is taken.
    #[inline(always)]
    pub(crate) fn begin_row(&mut self) {
        self.decoder.rescue.clear();
        self.decoder.worth_describing = false;
        if !self.folder_columns.is_empty() {
            let folders = std::mem::take(&mut self.decoder.folders);
            for (at, folder) in folders.iter().enumerate() {
                self.cell(self.folder_columns[at], &folder.name, folder.value.as_deref().map(str::as_bytes));
            }
            self.decoder.folders = folders;
        }
    }

    /// Puts a text value into the current row.
    #[inline(always)]
    pub(crate) fn cell(&mut self, found: Match, name: &str, text: Option<&[u8]>) {
        let Some(text) = text else { return };
        if let Match::Column(at) = found {
            let column = &mut self.root.columns[at];
            if column.len <= self.len {
                column.pad(self.len);
                if column.push_text(text, &mut self.decoder.converter) {
                    return;
                }
            }
        }
        self.unusual_cell(found, name, text);
    }

    #[cold]
    fn unusual_cell(&mut self, found: Match, name: &str, text: &[u8]) {
        let (row, decoder) = (self.len, &mut self.decoder);
        let mut quoted = Vec::new();
        quote(text, &mut quoted);
        match found {
            Match::Unknown if decoder.layout.drops(name.as_bytes(), true) => return,
            Match::Column(at) if self.root.columns[at].len > row => {
                if decoder.repeats_folder(name.as_bytes(), text) {
                    return;
                }
            }
            Match::Column(at) => {
                let column = &mut self.root.columns[at];
                // A cell that holds JSON fills a nested or VARIANT column.
                let nested = matches!(
                    column.data,
                    Data::Struct(_) | Data::List { .. } | Data::Map { .. } | Data::Variant { .. }
                );
                let filled = nested && (decoder.decode_exactly(column, row, text) || push_variant(column, &quoted));
                column.pad(row + 1);
                if filled || text.trim_ascii().is_empty() {
                    return;
                }
                decoder.worth_describing |= decoder.layout.watches_misfits;
            }
            Match::Unknown | Match::OtherCase => {}
        }
        let mut key = Vec::new();
        quote(name.as_bytes(), &mut key);
        decoder.rescue(&key, &quoted, true);
    }

    #[inline(always)]
    pub(crate) fn end_row(&mut self, source_bytes: usize) {
        if !self.decoder.rescue.is_empty() {
            let rescue = &mut self.decoder.rescue;
            rescue.insert(0, b'{');
            rescue.extend_from_slice(&self.rescue_end);
            self.rescued.pad(self.len);
            self.rescued.push_text(rescue, &mut self.decoder.converter);
            self.bytes += self.rescue_end.len();
        }
        self.add_rows(1, source_bytes);
    }

    #[inline(always)]
    pub(crate) fn add_rows(&mut self, rows: usize, source_bytes: usize) {
        self.len += rows;
        self.bytes += source_bytes;
        self.tally.bytes_read += source_bytes as u64;
    }

    /// Adds rows that have only their folder values so far.
    pub(crate) fn add_bare_rows(&mut self, rows: usize) {
        if !self.has_folders() {
            return self.add_rows(rows, 0);
        }
        for _ in 0..rows {
            self.begin_row();
            self.end_row(0);
        }
    }

    pub(crate) fn has_folders(&self) -> bool {
        !self.folder_columns.is_empty()
    }

    pub(crate) fn is_folder(&self, found: Match) -> bool {
        self.folder_columns.contains(&found)
    }

    /// Deals with a record that cannot be parsed, as `mode` says.
    #[cold]
    pub(crate) fn corrupt_record(&mut self, text: &[u8], line: impl FnOnce() -> u64) -> Result<(), ReadError> {
        let layout = &self.decoder.layout;
        match layout.options.malformed {
            Malformed::FailFile => {
                let what = if layout.format == Format::Csv { "does not match the header" } else { "cannot be parsed" };
                return Err(ReadError(format!(
                    "the record at line {} {what}, and `mode` is FAILFAST; mend it, or let PERMISSIVE keep it as text",
                    line()
                )));
            }
            _ if self.sampling => self.tally.bytes_read += text.len() as u64,
            Malformed::Drop => self.tally.rows_dropped += 1,
            Malformed::Keep => {
                self.begin_row();
                self.corrupt.pad(self.len);
                self.corrupt.push_text(text, &mut self.decoder.converter);
                self.end_row(text.len());
            }
        }
        Ok(())
    }
}
