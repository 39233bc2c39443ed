//! Splits CSV text into rows and cells.
//!
//! The CSV crates are not used because they hide what landfall's rules need: whether a cell was quoted, whether a
//! quote never closed, and a row's raw text.

use std::ops::Range;

use landfall_contract::options::CsvOptions;
use wide::u8x16;

#[derive(Clone)]
pub(super) struct Dialect {
    pub delimiter: Vec<u8>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    comment: Option<u8>,
    trim_start: bool,
    max_cells: usize,
}

pub(super) struct Cell {
    range: Range<usize>,
    pub quoted: bool,
    escaped: bool,
}

/// A row that was found: `text` without its line end, and where the next begins.
pub(super) struct Row {
    pub text_bytes: usize,
    pub bytes: usize,
    /// Text follows a closing quote.
    pub stray_quote: bool,
}

pub(super) enum Unsplit {
    /// More text is needed.
    Cut,
    /// The quote at this offset is never closed, or closes lines later in the middle of a cell.
    OpenQuote(usize),
    TooManyCells,
}

impl Dialect {
    pub fn new(delimiter: &[u8], options: &CsvOptions) -> Self {
        Self {
            delimiter: delimiter.into(),
            quote: options.quote,
            escape: options.escape.filter(|escape| Some(*escape) != options.quote),
            comment: options.comment,
            trim_start: options.trim_start && !delimiter[0].is_ascii_whitespace(),
            max_cells: options.max_columns,
        }
    }

    /// Finds the cells of the row at the start of `text`. A comment line has none.
    #[inline(always)]
    pub fn split(&self, text: &[u8], ended: bool, cells: &mut Vec<Cell>) -> Result<Row, Unsplit> {
        cells.clear();
        let (mut at, mut stray_quote) = (0, false);
        if self.comment.is_some() && text.first().copied() == self.comment {
            at = memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len());
        } else {
            loop {
                let mut start = at;
                while self.trim_start && matches!(text.get(start), Some(b' ' | b'\t')) {
                    start += 1;
                }
                if self.quote.is_some() && text.get(start).copied() == self.quote {
                    let (close, escaped) = self.closing_quote(text, start, ended)?;
                    at = self.cell_end(text, close + 1);
                    if at > close + 1 && !text[close + 1..at].trim_ascii().is_empty() && (ended || at < text.len()) {
                        if memchr::memchr2(b'\n', b'\r', &text[start..close]).is_some() {
                            return Err(Unsplit::OpenQuote(start));
                        }
                        stray_quote = true;
                    }
                    cells.push(Cell { range: start + 1..close, quoted: true, escaped });
                } else {
                    at = self.cell_end(text, start);
                    cells.push(Cell { range: start..at, quoted: false, escaped: false });
                }
                if text.get(at) != Some(&self.delimiter[0]) {
                    break;
                }
                if cells.len() >= self.max_cells {
                    return Err(Unsplit::TooManyCells);
                }
                at += self.delimiter.len();
            }
        }
        let line_end = match text[at..] {
            [] | [b'\r'] if !ended => return Err(Unsplit::Cut),
            [] => 0,
            [b'\r', b'\n', ..] => 2,
            _ => 1,
        };
        Ok(Row { text_bytes: at, bytes: at + line_end, stray_quote })
    }

    /// Whether a `Grid` can stand in for `split`: no byte has two meanings, or could be part of a number.
    pub fn is_plain(&self) -> bool {
        matches!(self.delimiter[..], [b',' | b';' | b'\t' | b'|' | b' '])
            && self.comment.is_none()
            && !self.trim_start
            && matches!(self.quote, None | Some(b'"' | b'\''))
            && matches!(self.escape, None | Some(b'\\'))
    }

    /// The next delimiter or line end, or the end of the text.
    #[inline(always)]
    fn cell_end(&self, text: &[u8], mut at: usize) -> usize {
        let first = self.delimiter[0];
        loop {
            at = match text[at..].first_chunk() {
                Some(chunk) => {
                    let bytes = u8x16::new(*chunk);
                    let ends = bytes.cmp_eq(u8x16::splat(first))
                        | bytes.cmp_eq(u8x16::splat(b'\n'))
                        | bytes.cmp_eq(u8x16::splat(b'\r'));
                    match ends.move_mask() {
                        0 => {
                            at += 16;
                            continue;
                        }
                        found => at + found.trailing_zeros() as usize,
                    }
                }
                None => memchr::memchr3(first, b'\n', b'\r', &text[at..]).map_or(text.len(), |found| at + found),
            };
            if self.delimiter.len() == 1 || text.get(at) != Some(&first) || text[at..].starts_with(&self.delimiter) {
                return at;
            }
            at += 1;
        }
    }

    /// Where the cell that opens at `open` closes, and whether it holds escapes.
    #[inline]
    fn closing_quote(&self, text: &[u8], open: usize, ended: bool) -> Result<(usize, bool), Unsplit> {
        let quote = text[open];
        let (mut at, mut escaped) = (open + 1, false);
        loop {
            let Some(found) = memchr::memchr2(quote, self.escape.unwrap_or(quote), &text[at..]) else {
                return Err(if ended { Unsplit::OpenQuote(open) } else { Unsplit::Cut });
            };
            at += found;
            match text.get(at + 1) {
                Some(next) if *next == quote || *next == text[at] => (at, escaped) = (at + 2, true),
                _ if text[at] == quote => return Ok((at, escaped)),
                _ => at += 1,
            }
        }
    }

    #[inline(always)]
    pub fn text<'a>(&self, text: &'a [u8], cell: &Cell, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let raw = &text[cell.range.clone()];
        if cell.escaped { self.unescape(raw, scratch) } else { raw }
    }

    pub fn unescape<'a>(&self, mut raw: &[u8], out: &'a mut Vec<u8>) -> &'a [u8] {
        let quote = self.quote.unwrap_or_default();
        out.clear();
        while let Some(at) = memchr::memchr2(quote, self.escape.unwrap_or(quote), raw) {
            let pair = raw.get(at + 1).is_some_and(|next| *next == quote || *next == raw[at]);
            out.extend_from_slice(&raw[..at]);
            out.push(raw[at + usize::from(pair)]);
            raw = &raw[at + 1 + usize::from(pair)..];
        }
        out.extend_from_slice(raw);
        out
    }

    /// Where the last whole row of `text` ends. Only quotes can hide a line end, so it hops from one to the next.
    pub fn last_row_end(&self, text: &[u8]) -> Option<usize> {
        if self.comment.is_some() || self.trim_start || self.delimiter.len() > 1 {
            return None;
        }
        let mut quoted: Vec<Range<usize>> = Vec::new();
        let (mut at, mut end) = (0, text.len());
        while let Some(open) = self.quote.and_then(|quote| memchr::memchr(quote, &text[at..])).map(|found| at + found) {
            at = open + 1;
            if open == 0 || [self.delimiter[0], b'\n', b'\r'].contains(&text[open - 1]) {
                let Ok((close, _)) = self.closing_quote(text, open, false) else {
                    end = open;
                    break;
                };
                quoted.push(open..close);
                at = close + 1;
            }
        }
        loop {
            let line_end = memchr::memrchr(b'\n', &text[..end])?;
            while quoted.pop_if(|cell| cell.start > line_end).is_some() {}
            match quoted.last() {
                Some(cell) if cell.contains(&line_end) => end = cell.start,
                _ => return Some(line_end + 1),
            }
        }
    }
}

impl Cell {
    /// Nothing was written, not even a pair of quotes.
    #[inline(always)]
    pub fn is_absent(&self) -> bool {
        self.range.is_empty() && !self.quoted
    }

    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }
}
