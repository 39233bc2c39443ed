//! The fast path for CSV: it takes blocks of usual rows, and converts them a column at a time.
//!
//! It stops at the first row that is in any way unusual, having changed nothing, and leaves it to the general path.

use std::ops::Range;

use super::grid::{Cell, Grid};
use crate::Rows;
use crate::convert::Converter;
use crate::convert::number::Number;
use crate::rows::column::{Column, Data, add_nulls, narrowed};
use crate::rows::record::Match;
use crate::schema::shape::{kind, number_kind, text_kind};

/// Adds rows in which every value fits. Returns the bytes that it took.
pub(super) fn decode_rows(grid: Grid, columns: &[Match], rows: &mut Rows) -> usize {
    by_blocks(grid, rows, |grid, rows| {
        let (first_row, mut count) = (rows.len(), grid.rows);
        rows.add_bare_rows(count);
        for (position, found) in columns.iter().enumerate() {
            let cells = Cells { grid, position, rows: count };
            count = match found.column().map(|at| &mut rows.root.columns[at]) {
                Some(column) if column.len <= first_row => {
                    column.pad(first_row);
                    cells.fill(column, &mut rows.decoder.converter)
                }
                _ => cells.count_while(|cell| cell.is_none()),
            };
        }
        if count < grid.rows {
            rows.truncate(first_row + count);
        }
        rows.add_rows(0, grid.bytes(count));
        count
    })
}

/// Passes the rows of a sample that show no kind of value which is new to its column. Returns the bytes that it took.
pub(super) fn pass_familiar_rows(grid: Grid, width: usize, rows: &mut Rows) -> usize {
    // Names that differ only in case share a field, and then positions are no guide.
    if rows.tally.shape.fields.len() != width {
        return 0;
    }
    by_blocks(grid, rows, |grid, rows| {
        let mut count = grid.rows;
        for (position, (_, shape)) in rows.tally.shape.fields.iter().enumerate() {
            let known = shape.kinds;
            let mut kind_of = |cell: Cell| match known & !(kind::WHOLE | kind::FRACTION) {
                0 => number(cell).map(number_kind),
                _ => Some(text_kind(known, cell.text(), &mut rows.observer.converter, false)),
            };
            let mut is_familiar = |cell: Cell| kind_of(cell).is_some_and(|found| known & found == found);
            count = Cells { grid, position, rows: count }.count_while(|cell| cell.is_none_or(&mut is_familiar));
        }
        rows.tally.bytes_read += grid.bytes(count) as u64;
        count
    })
}

/// `take` says how many of a block's rows it took. Blocks start small and grow, so that little is in vain when it stops.
fn by_blocks(mut grid: Grid, rows: &mut Rows, mut take: impl FnMut(&Grid, &mut Rows) -> usize) -> usize {
    let (mut bytes, mut rows_taken) = (0, 0);
    while !rows.is_full() {
        grid.advance((rows_taken + 1).min(rows.layout().max_rows - rows.len()), rows.layout().options.max_record_bytes);
        let count = if grid.rows > 0 { take(&grid, rows) } else { 0 };
        (bytes, rows_taken) = (bytes + grid.bytes(count), rows_taken + count);
        if count < grid.rows.max(1) {
            break;
        }
    }
    bytes
}

/// One column's cells in the first `rows` rows of a block.
#[derive(Clone, Copy)]
struct Cells<'a> {
    grid: &'a Grid<'a>,
    position: usize,
    rows: usize,
}

impl Cells<'_> {
    /// Offers each to `take` until it refuses one, and counts those that it took.
    #[inline(always)]
    fn count_while(self, mut take: impl FnMut(Option<Cell>) -> bool) -> usize {
        let (Self { grid, position, rows }, mut scratch) = (self, Vec::new());
        grid.column(position, rows).position(|cell| !take(grid.content(cell, &mut scratch))).unwrap_or(rows)
    }

    /// Appends them until one does not fit, and counts those that did. The commonest types have loops of their own.
    #[inline(never)]
    fn fill(self, column: &mut Column, converter: &mut Converter) -> usize {
        let (first_row, nulls) = (column.len, &mut column.nulls);
        let count = match &mut column.data {
            &mut Data::Integer { ref mut values, max } => self.fill_values(
                values,
                nulls,
                #[inline(always)]
                |cell| narrowed(short(cell)?, max),
                |cell| narrowed(number(cell)?, max),
            ),
            Data::Double(values) => self.fill_values(
                values,
                nulls,
                #[inline(always)]
                |cell| short(cell)?.to_f64(),
                |cell| Number::long_fraction(cell.text()).or_else(|| number(cell)?.to_f64()),
            ),
            Data::Timestamp { values, zoned } => {
                self.fill_values(values, nulls, |_| None, |cell| converter.timestamp(cell.text().trim_ascii(), *zoned))
            }
            Data::Text(strings) => self.count_while(|cell| {
                let Cell { onward, length } = cell.unwrap_or_else(|| {
                    add_nulls(nulls, strings.offsets.len() - 1..strings.offsets.len());
                    Cell { onward: &[], length: 0 }
                });
                strings.push_start_of(onward, length);
                true
            }),
            _ => self.count_while(|cell| match cell {
                Some(cell) => column.push_text(cell.text(), converter),
                None => {
                    column.pad(column.len + 1);
                    true
                }
            }),
        };
        column.len = first_row + count;
        count
    }

    /// `quick` sees a cell as it is written. Where it gives nothing, `convert` sees the content, outside the tight loop.
    #[inline(never)]
    fn fill_values<T: Copy + Default>(
        self,
        values: &mut Vec<T>,
        nulls: &mut Vec<Range<usize>>,
        quick: impl Fn(Cell) -> Option<T>,
        mut convert: impl FnMut(Cell) -> Option<T>,
    ) -> usize {
        let (Self { grid, position, rows }, first_row, mut scratch) = (self, values.len(), Vec::new());
        values.resize(first_row + rows, T::default());
        let slowly: &mut dyn FnMut(Cell, usize) -> Option<T> = &mut |cell, row| match grid.content(cell, &mut scratch) {
            Some(cell) => convert(cell),
            None => {
                add_nulls(nulls, row..row + 1);
                Some(T::default())
            }
        };
        let mut count = 0;
        for (place, cell) in values[first_row..].iter_mut().zip(grid.column(position, rows)) {
            let Some(value) = quick(cell).or_else(|| slowly(cell, first_row + count)) else { break };
            *place = value;
            count += 1;
        }
        values.truncate(first_row + count);
        count
    }
}

#[inline(always)]
fn short(cell: Cell<'_>) -> Option<Number<'_>> {
    Number::short(cell.onward, cell.length)
}

#[inline(always)]
fn number(cell: Cell<'_>) -> Option<Number<'_>> {
    short(cell).or_else(|| Number::parse(cell.text()).filter(|number| !number.padded))
}
