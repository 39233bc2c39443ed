//! Finds the cells of a block of CSV rows, 64 bytes at a time, so that each column can be converted in a loop of its own.
//!
//! Invariant: `Dialect::split` would find the same cells. The block ends before the first row where that is in doubt.

use wide::{CmpEq, u8x32};

use super::split::Dialect;

/// A block's text and its cells' ends stay in a core's cache while the columns are walked.
const BLOCK_BYTES: usize = 32 << 10;
const LANES: usize = 64;

pub(super) struct Grid<'a> {
    dialect: &'a Dialect,
    null_value: Option<&'a [u8]>,
    text: &'a [u8],
    width: usize,
    /// Where each cell starts, row after row, and then where the next row does.
    starts: Vec<u32>,
    pub rows: usize,
    has_escapes: bool,
}

/// Some text, with whatever follows it, which lets a short one be read in one step.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub onward: &'a [u8],
    pub length: usize,
}

impl<'a> Cell<'a> {
    #[inline(always)]
    pub fn text(self) -> &'a [u8] {
        &self.onward[..self.length]
    }
}

impl<'a> Grid<'a> {
    pub fn new(dialect: &'a Dialect, null_value: Option<&'a [u8]>, text: &'a [u8], width: usize) -> Self {
        Self { dialect, null_value, text, width, starts: vec![0], rows: 0, has_escapes: false }
    }

    /// The bytes that the first `rows` rows take.
    pub fn bytes(&self, rows: usize) -> usize {
        self.starts[rows * self.width] as usize
    }

    /// Leaves the present block behind, and finds the next. It has at most `most_rows`, and may have none.
    pub fn advance(&mut self, most_rows: usize, max_record_bytes: usize) {
        self.text = &self.text[self.bytes(self.rows)..];
        self.starts.truncate(1);
        (self.rows, self.has_escapes) = (0, false);
        let mut scanner = Scanner { after_end: 1, ..Scanner::default() };
        for (at, lanes) in (0..).step_by(LANES).zip(self.text.chunks(LANES)) {
            let marks = scanner.scan(self.dialect, &lanes.try_into().unwrap_or_else(|_| padded(lanes)));
            self.has_escapes |= marks.escapes != 0;
            let known = self.starts.len();
            push_positions(marks.ends, at + 1, &mut self.starts);
            let mut line_ends = marks.line_ends;
            while line_ends != 0 {
                let cells = known - 1 + (marks.ends & (line_ends ^ (line_ends - 1))).count_ones() as usize;
                if self.rows == most_rows || cells != (self.rows + 1) * self.width || !self.is_usual(max_record_bytes) {
                    return;
                }
                self.rows += 1;
                line_ends &= line_ends - 1;
            }
            let too_wide = self.starts.len() > (self.rows + 1) * self.width;
            if marks.in_doubt || too_wide || self.bytes(self.rows) >= BLOCK_BYTES {
                return;
            }
        }
    }

    /// Whether the next row is neither too long nor perhaps blank.
    #[inline(always)]
    fn is_usual(&self, max_record_bytes: usize) -> bool {
        let row = &self.text[self.bytes(self.rows)..self.bytes(self.rows + 1)];
        let length = row.len() - 1 - usize::from(row.ends_with(b"\r\n"));
        (self.width..=max_record_bytes).contains(&length) && (self.width > 1 || row[0] > b' ')
    }

    /// A column's cells in the first `rows` rows, as they are written: with any quotes, and a line end's carriage return.
    #[inline(always)]
    pub fn column(&self, position: usize, rows: usize) -> impl Iterator<Item = Cell<'a>> {
        let (text, starts, width) = (self.text, &self.starts[position..], self.width);
        (0..rows).map(move |row| {
            let (next, start) = (starts[row * width + 1] as usize, starts[row * width] as usize);
            Cell { onward: &text[start..], length: next - 1 - start }
        })
    }

    /// What a cell of `column` says, unless it is null.
    #[inline(always)]
    pub fn content<'b>(&self, cell: Cell<'b>, scratch: &'b mut Vec<u8>) -> Option<Cell<'b>> {
        self.unquoted(cell, scratch).filter(|cell| self.null_value.is_none_or(|null| cell.text() != null))
    }

    #[inline(always)]
    fn unquoted<'b>(&self, Cell { onward, length }: Cell<'b>, scratch: &'b mut Vec<u8>) -> Option<Cell<'b>> {
        let length = length - usize::from(onward[..length].ends_with(b"\r"));
        if onward.first().copied() != self.dialect.quote {
            return (length > 0).then_some(Cell { onward, length });
        }
        let inner = Cell { onward: &onward[1..], length: length - 2 };
        if !self.has_escapes {
            return Some(inner);
        }
        let text = self.dialect.unescape(inner.text(), scratch);
        Some(Cell { onward: text, length: text.len() })
    }
}

/// One bit for each byte of a stretch, the first byte lowest. Nothing is marked from the first doubtful byte on.
struct Marks {
    /// The delimiters and line feeds outside quotes.
    ends: u64,
    line_ends: u64,
    escapes: u64,
    in_doubt: bool,
}

/// What the last byte of the stretch before was: 1 or 0, but all bits for `in_quotes`.
#[derive(Default)]
struct Scanner {
    in_quotes: u64,
    after_end: u64,
    after_closing: u64,
    after_return: u64,
    after_escape: u64,
}

impl Scanner {
    #[inline(always)]
    fn scan(&mut self, dialect: &Dialect, lanes: &[u8; LANES]) -> Marks {
        let halves = [0, 1].map(|half| u8x32::new(lanes.as_chunks().0[half]));
        let find = |byte: u8| {
            let [low, high] = halves.map(|half| u64::from(half.cmp_eq(u8x32::splat(byte)).move_mask() as u32));
            low | high << 32
        };
        let escaped = dialect.escape.map_or(0, |escape| self.escaped(find(escape)));
        let quotes = dialect.quote.map_or(0, find) & !escaped;
        // Each quote flips every later bit, so a bit is set from an opening quote up to its closing one.
        let inside = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ bits << shift) ^ self.in_quotes;
        self.in_quotes = (inside as i64 >> 63) as u64;
        let (line_ends, returns) = (find(b'\n') & !inside, find(b'\r') & !inside);
        let ends = line_ends | find(dialect.delimiter[0]) & !inside;
        let after_closing = following(quotes & !inside, &mut self.after_closing);
        let doubts = quotes & inside & !(following(ends, &mut self.after_end) | after_closing)
            | after_closing & !(ends | returns | quotes)
            | following(returns, &mut self.after_return) & !line_ends;
        let sure = doubts.wrapping_sub(1) & !doubts;
        let escapes = escaped | after_closing & quotes;
        Marks { ends: ends & sure, line_ends: line_ends & sure, escapes, in_doubt: doubts != 0 }
    }

    /// The bytes that follow an escape character which is not escaped itself.
    fn escaped(&mut self, mut escapes: u64) -> u64 {
        let mut active = 0;
        escapes &= !self.after_escape;
        while escapes != 0 {
            let first = escapes & escapes.wrapping_neg();
            active |= first;
            escapes &= !(first | first << 1);
        }
        following(active, &mut self.after_escape)
    }
}

/// The bytes that follow the marked ones. `carry` takes the last mark on to the next stretch.
#[inline(always)]
fn following(marks: u64, carry: &mut u64) -> u64 {
    marks << 1 | std::mem::replace(carry, marks >> 63)
}

/// Eight at a time, some of them in vain, because the count is hard to predict.
#[inline(always)]
fn push_positions(mut marks: u64, first: u32, out: &mut Vec<u32>) {
    let length = out.len() + marks.count_ones() as usize;
    while marks != 0 {
        out.extend_from_slice(&[(); 8].map(|()| {
            let position = first + marks.trailing_zeros();
            marks &= marks.wrapping_sub(1);
            position
        }));
    }
    out.truncate(length);
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; LANES] {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
}
