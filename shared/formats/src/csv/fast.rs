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
            count = match found.column().map(|at| &mut rows.root.columns[at]) {
                Some(column) if column.len <= first_row => {
                    column.pad(first_row);
                    fill(column, grid, position, count, &mut rows.decoder.converter)
                }
                _ => count_while(grid, position, count, |cell| cell.is_none()),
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
            count = count_while(grid, position, count, |cell| cell.is_none_or(&mut is_familiar));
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

/// Offers a column's first `rows` cells to `take` until it refuses one, and counts those that it took.
#[inline(always)]
fn count_while(grid: &Grid, position: usize, rows: usize, mut take: impl FnMut(Option<Cell>) -> bool) -> usize {
    let mut scratch = Vec::new();
    grid.column(position, rows).position(|cell| !take(grid.content(cell, &mut scratch))).unwrap_or(rows)
}

/// Appends a column's cells until one does not fit, and counts them. The commonest types have loops of their own.
#[inline(never)]
fn fill(column: &mut Column, grid: &Grid, position: usize, rows: usize, converter: &mut Converter) -> usize {
    let (first_row, nulls) = (column.len, &mut column.nulls);
    let count = match &mut column.data {
        Data::Integer { values, max } => {
            let max = *max;
            fill_values(
                values,
                nulls,
                grid,
                position,
                rows,
                #[inline(always)]
                |cell| narrowed(short(cell)?, max),
                |cell| narrowed(number(cell)?, max),
            )
        }
        Data::Double(values) => {
            let convert = |cell: Cell| Number::long_fraction(cell.text()).or_else(|| number(cell)?.to_f64());
            fill_values(
                values,
                nulls,
                grid,
                position,
                rows,
                #[inline(always)]
                |cell| short(cell)?.to_f64(),
                convert,
            )
        }
        Data::Timestamp { values, zoned } => {
            let convert = |cell: Cell| converter.timestamp(cell.text().trim_ascii(), *zoned);
            fill_values(values, nulls, grid, position, rows, |_| None, convert)
        }
        Data::Text(strings) => count_while(grid, position, rows, |cell| {
            let Cell { onward, length } = cell.unwrap_or_else(|| {
                add_nulls(nulls, strings.offsets.len() - 1..strings.offsets.len());
                Cell { onward: &[], length: 0 }
            });
            strings.push_start_of(onward, length);
            true
        }),
        _ => count_while(grid, position, rows, |cell| match cell {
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

/// `quick` sees a cell as it is written. Where it gives nothing, `convert` sees the content.
#[inline(never)]
fn fill_values<'a, T: Copy + Default>(
    values: &mut Vec<T>,
    nulls: &mut Vec<Range<usize>>,
    grid: &Grid<'a>,
    position: usize,
    rows: usize,
    quick: impl Fn(Cell<'a>) -> Option<T>,
    mut convert: impl FnMut(Cell) -> Option<T>,
) -> usize {
    let (first_row, mut scratch) = (values.len(), Vec::new());
    values.resize(first_row + rows, T::default());
    let slowly: &mut dyn FnMut(Cell, usize) -> Option<T> = &mut |cell, row| match grid.content(cell, &mut scratch) {
        Some(cell) => convert(cell),
        None => {
            add_nulls(nulls, first_row + row..first_row + row + 1);
            Some(T::default())
        }
    };
    let mut count = 0;
    for (place, cell) in values[first_row..].iter_mut().zip(grid.column(position, rows)) {
        let Some(value) = quick(cell).or_else(|| slowly(cell, count)) else { break };
        *place = value;
        count += 1;
    }
    values.truncate(first_row + count);
    count
}

#[inline(always)]
fn short(cell: Cell<'_>) -> Option<Number<'_>> {
    Number::short(cell.onward, cell.length)
}

#[inline(always)]
fn number(cell: Cell<'_>) -> Option<Number<'_>> {
    short(cell).or_else(|| Number::parse(cell.text()).filter(|number| !number.padded))
}
