//! CSV rows into columns, matched by each file's own header or by position.

mod fast;
mod grid;
mod header;
mod split;

use std::sync::Arc;

use landfall_contract::Options;

use crate::convert::number::Number;
use crate::json::cursor::quote;
use crate::rows::record::Match;
use crate::text::Text;
use crate::{Layout, ReadError, Reader, Rows};
use grid::Grid;
use split::{Cell, Dialect, Unsplit};

pub(crate) struct CsvReader {
    text: Text,
    dialect: Dialect,
    /// The source name of each position. Without a header it grows with the widest row.
    names: Vec<String>,
}

impl CsvReader {
    pub fn open(mut text: Text, layout: &Arc<Layout>) -> Result<Self, ReadError> {
        let (dialect, mut names) = header::read_top(&mut text, layout)?;
        let options = &layout.options;
        if let (false, Some(schema)) = (options.csv.header, &options.schema) {
            let in_folders =
                |name: &str| options.partition_columns.iter().flatten().any(|folder| folder.eq_ignore_ascii_case(name));
            names = schema
                .iter()
                .map(|field| field.name.clone())
                .filter(|name| !options.is_own_column(name) && !in_folders(name))
                .collect();
        }
        Ok(Self { text, dialect, names })
    }
}

impl Reader for CsvReader {
    fn read(&mut self, rows: &mut Rows) -> Result<bool, ReadError> {
        let layout = rows.layout().clone();
        let (options, whole) = (&*layout.options, layout.options.variant_column.is_some());
        let null_value = options.null_value.as_deref().map(str::as_bytes).filter(|null| !null.is_empty());
        let as_written = !options.csv.trim_start && !options.csv.trim_end && options.csv.empty_value.is_empty();
        let plain = as_written && null_value.is_none();
        // The fast path takes a number before it asks whether a cell is null.
        let may_go_fast = as_written
            && !whole
            && options.number_style.is_none()
            && null_value.and_then(Number::parse).is_none()
            && self.dialect.is_plain();
        let (mut cells, mut scratch, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        let mut has_new = false;
        loop {
            for (at, name) in self.names.iter().enumerate().skip(columns.len()) {
                columns.push(rows.find(name.as_bytes()));
                if !whole
                    && (rows.sampling
                        || (layout.watches_new_fields
                            && columns[at] == Match::Unknown
                            && !layout.drops(name.as_bytes(), true)))
                {
                    has_new = true;
                    rows.observer.cell(&mut rows.tally.shape, at, name, None);
                }
            }
            if may_go_fast {
                let grid = Grid::new(&self.dialect, null_value, self.text.window(), columns.len());
                self.text.consume(match rows.sampling {
                    true if !layout.watches_misfits => fast::pass_familiar_rows(grid, columns.len(), rows),
                    false if !has_new => fast::decode_rows(grid, &columns, rows),
                    _ => 0,
                });
            }
            let (window, ended) = (self.text.window(), self.text.ended());
            if rows.is_full() || (ended && window.is_empty()) {
                return Ok(!ended || !window.is_empty());
            }
            let row = match self.dialect.split(window, ended, &mut cells) {
                Ok(row) => row,
                Err(Unsplit::Cut) => {
                    self.text.extend()?;
                    continue;
                }
                Err(unsplit) => return Err(unsplit_error(&unsplit, &self.text, 0)),
            };
            self.text.check_record(row.text_bytes)?;
            let (line, width) = (&window[..row.text_bytes], self.names.len());
            if is_blank(line, &cells) {
                // Passed over.
            } else if row.stray_quote
                || (options.csv.header
                    && cells.len() != width
                    && (cells.len() < width || !cells[width..].iter().all(Cell::is_empty)))
            {
                rows.corrupt_record(line, || self.text.line(0))?;
            } else if !options.csv.header && cells.len() > width {
                self.names.extend((width..cells.len()).map(|at| format!("_c{at}")));
                continue;
            } else if whole {
                self.whole_row(line, &cells, options, rows)?;
            } else {
                if rows.sampling {
                    rows.tally.bytes_read += row.bytes as u64;
                } else {
                    rows.begin_row();
                    for ((cell, name), column) in cells.iter().zip(&self.names).zip(&columns) {
                        let text = self.dialect.text(line, cell, &mut scratch);
                        rows.cell(
                            *column,
                            name,
                            if plain { (!cell.is_absent()).then_some(text) } else { value(text, cell, options) },
                        );
                    }
                    rows.end_row(row.bytes);
                }
                if has_new || rows.decoder.worth_describing {
                    for (at, (cell, name)) in cells.iter().zip(&self.names).enumerate() {
                        let text = value(self.dialect.text(line, cell, &mut scratch), cell, options);
                        rows.observer.cell(&mut rows.tally.shape, at, name, text);
                    }
                }
            }
            self.text.consume(row.bytes);
        }
    }

    fn split(&mut self) -> Result<Option<Box<dyn Reader>>, ReadError> {
        let piece = self.text.split(|text| self.dialect.last_row_end(text))?;
        Ok(piece.map(|text| Box::new(Self { text, dialect: self.dialect.clone(), names: self.names.clone() }) as _))
    }
}

impl CsvReader {
    /// Makes the row one JSON object of strings, for a VARIANT column.
    fn whole_row(&self, line: &[u8], cells: &[Cell], options: &Options, rows: &mut Rows) -> Result<(), ReadError> {
        let (mut json, mut scratch) = (Vec::new(), Vec::new());
        for (cell, name) in cells.iter().zip(&self.names) {
            json.push(if json.is_empty() { b'{' } else { b',' });
            quote(name.as_bytes(), &mut json);
            json.push(b':');
            match value(self.dialect.text(line, cell, &mut scratch), cell, options) {
                Some(text) => quote(text, &mut json),
                None => json.extend_from_slice(b"null"),
            }
        }
        json.push(b'}');
        if rows.push_json(&json) { Ok(()) } else { rows.corrupt_record(line, || self.text.line(0)) }
    }
}

/// A cell's value under the options for trimming, null and the empty string.
#[inline]
fn value<'a>(mut text: &'a [u8], cell: &Cell, options: &'a Options) -> Option<&'a [u8]> {
    if options.csv.trim_start && !cell.quoted {
        text = text.trim_ascii_start();
    }
    if options.csv.trim_end && !cell.quoted {
        text = text.trim_ascii_end();
    }
    match text {
        [] => cell.quoted.then_some(options.csv.empty_value.as_bytes()),
        _ => (options.null_value.as_deref().map(str::as_bytes) != Some(text)).then_some(text),
    }
}

/// A comment, a line of spaces (or DOS's end-of-file mark), or nothing but delimiters.
#[inline(always)]
fn is_blank(line: &[u8], cells: &[Cell]) -> bool {
    cells.iter().all(Cell::is_absent) || (cells.len() == 1 && matches!(line.trim_ascii(), [] | [0x1a]))
}

fn unsplit_error(unsplit: &Unsplit, text: &Text, row_offset: usize) -> ReadError {
    ReadError(match unsplit {
        Unsplit::OpenQuote(at) => format!(
            "the quote that opens at line {} is never closed properly; mend it, or set `escape`, or set `quote` to \"\" if quotes are plain text",
            text.line(row_offset + at)
        ),
        _ => format!(
            "line {} has more cells than maxColumns allows; check `delimiter`, or raise it",
            text.line(row_offset)
        ),
    })
}
