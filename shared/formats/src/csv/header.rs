//! Reads the top of a CSV file: its delimiter and its header, or the reason why they cannot be trusted.

use foldhash::HashSet;

use super::split::{Dialect, Unsplit};
use super::{is_blank, unsplit_error};
use crate::convert::number::Number;
use crate::convert::time::parse_iso;
use crate::text::Text;
use crate::{Layout, ReadError};

const CANDIDATES: [&[u8]; 4] = [b",", b";", b"\t", b"|"];
/// The rows that are looked at to judge the first.
const PROBE_ROWS: usize = 20;

/// The first rows under one delimiter.
struct Probe {
    dialect: Dialect,
    rows: Vec<Vec<String>>,
    /// Where the first row starts and ends.
    first: std::ops::Range<usize>,
    /// Why the first row cannot be read.
    error: Option<ReadError>,
}

/// Consumes everything above the first data row. Returns the dialect, and the names if there is a header.
pub(super) fn read_top(text: &mut Text, layout: &Layout) -> Result<(Dialect, Vec<String>), ReadError> {
    let options = &layout.options.csv;
    let hinted = take_separator_line(text)?;
    let mut skipped = 0;
    while skipped < options.skip_rows && skip_line(text)? {
        skipped += 1;
    }
    let probes = match options.delimiter.as_deref().map(str::as_bytes).or(hinted.as_deref()) {
        Some(delimiter) => vec![probe(text, delimiter, layout)?],
        None => CANDIDATES.iter().map(|delimiter| probe(text, delimiter, layout)).collect::<Result<_, _>>()?,
    };
    let best = (0..probes.len()).rev().max_by_key(|at| probes[*at].score()).unwrap_or_default();
    let chosen = &probes[best];
    // A first row that another delimiter cannot split is broken, not a single column.
    if let Some(error) =
        probes.iter().filter(|_| chosen.width() <= 1).find_map(|probe| probe.error.as_ref()).or(chosen.error.as_ref())
    {
        return Err(error.clone());
    }
    let line = text.line(chosen.first.start);
    if chosen.width() > 1 && probes.iter().filter(|other| other.score() == chosen.score()).count() > 1 {
        return Err(ReadError(format!(
            "line {line} splits equally well at more than one of `, ; tab |`; set `delimiter`"
        )));
    }
    let (Some(header), true) = (chosen.rows.first(), options.header) else {
        return Ok((chosen.dialect.clone(), Vec::new()));
    };
    let names = name_cells(header);
    let known = names.iter().filter(|name| layout.settled_names.contains(&name.to_lowercase())).count();
    let fix = "set `skipRows` to the number of lines above the header";
    if known < names.len() && (chosen.looks_titled() || (names.len() == 1 && probes.iter().any(Probe::has_wider_body)))
    {
        let also =
            if names.len() == 1 && probes.len() > 1 { ", or set `delimiter` if the file has one column" } else { "" };
        return Err(ReadError(format!(
            "line {line} has fewer cells than the rows below it, as a title would; {fix}{also}"
        )));
    }
    let numbers = header.iter().filter(|cell| Number::parse(cell.trim().as_bytes()).is_some()).count();
    let expected = !layout.settled_names.is_empty() && layout.options.variant_column.is_none();
    if known == 0
        && (numbers == header.len()
            || chosen.starts_with_times()
            || (expected && (numbers > 0 || layout.options.schema.is_some())))
    {
        let delimiter = if names.len() == 1 { "set `delimiter` if it has several cells, " } else { "" };
        let fix = format!("{delimiter}set `header` to false if the file has none, or {fix}");
        return Err(ReadError(format!("line {line} does not look like a header, as it names no known column; {fix}")));
    }
    text.consume(chosen.first.end);
    Ok((chosen.dialect.clone(), names))
}

impl Probe {
    fn width(&self) -> usize {
        self.rows.first().map_or(0, Vec::len)
    }

    /// A delimiter must split the first row. Among those that do, the one that splits the rest alike is best.
    fn score(&self) -> (bool, bool, usize) {
        let alike = self.rows.iter().filter(|row| {
            (self.width()..=self.width().max(filled(row))).contains(&row.len()) && filled(row) <= self.width()
        });
        (self.width() > 1, alike.count() * 3 > self.rows.len() * 2, self.width())
    }

    /// Most rows below the first have one width, and it is greater.
    fn has_wider_body(&self) -> bool {
        let body = self.rows.get(1..).unwrap_or_default();
        let wider = |width: usize| body.iter().filter(|row| row.len() == width && filled(row) > self.width()).count();
        body.iter().any(|row| wider(row.len()) >= 2 && wider(row.len()) * 2 > body.len())
    }

    /// The first two rows have a time of day in the same column, as the lines of a log do.
    fn starts_with_times(&self) -> bool {
        let is_time = |text: &str| text.contains(':') && parse_iso(text.as_bytes()).is_some();
        let has_time = |cell: &String| is_time(cell.trim()) || cell.split(' ').any(is_time);
        let below = |at: usize| self.rows.get(1).is_none_or(|second| second.get(at).is_some_and(has_time));
        self.rows.iter().take(1).flatten().enumerate().any(|(at, cell)| has_time(cell) && below(at))
    }

    fn looks_titled(&self) -> bool {
        // A spreadsheet pads its title with delimiters, up to the width of the table.
        let is_name = |cell: &String| !cell.trim().is_empty() && Number::parse(cell.trim().as_bytes()).is_none();
        let lone = |row: &Vec<String>| row.len() > 1 && (filled(row) == 1 || filled(row) * 2 < row.len());
        let below = self.rows.iter().skip(1).find(|row| !lone(row));
        let padded =
            self.rows.first().is_some_and(lone) && below.is_some_and(|row| row[..filled(row)].iter().all(is_name));
        padded || self.has_wider_body()
    }
}

/// The cells up to the last one that is not empty.
fn filled(row: &[String]) -> usize {
    row.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
}

fn probe(text: &mut Text, delimiter: &[u8], layout: &Layout) -> Result<Probe, ReadError> {
    let mut probe =
        Probe { dialect: Dialect::new(delimiter, &layout.options.csv), rows: Vec::new(), first: 0..0, error: None };
    let (mut at, mut cells, mut scratch) = (0, Vec::new(), Vec::new());
    text.look_ahead(64 << 10)?;
    while probe.rows.len() < PROBE_ROWS && !(text.ended() && at == text.window().len()) {
        let rest = &text.window()[at..];
        let row = match probe.dialect.split(rest, text.ended(), &mut cells) {
            Ok(row) => row,
            Err(_) if !probe.rows.is_empty() => break,
            Err(Unsplit::Cut) => {
                text.extend()?;
                continue;
            }
            Err(unsplit) => {
                probe.error = Some(unsplit_error(&unsplit, text, at));
                break;
            }
        };
        if !is_blank(&rest[..row.text_bytes], &cells) {
            if probe.rows.is_empty() {
                probe.first = at..at + row.bytes;
                if row.stray_quote && layout.options.csv.header {
                    probe.error = Some(ReadError(format!(
                        "the header at line {} has a stray quote; check `delimiter` and `quote`",
                        text.line(at)
                    )));
                    break;
                }
            }
            probe.rows.push(
                cells
                    .iter()
                    .map(|cell| String::from_utf8_lossy(probe.dialect.text(rest, cell, &mut scratch)).into())
                    .collect(),
            );
        }
        at += row.bytes;
    }
    Ok(probe)
}

fn name_cells(header: &[String]) -> Vec<String> {
    let trimmed = |cell: &str| {
        let cell = cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(cell).trim().to_string()
    };
    let written: HashSet<String> = header.iter().map(|cell| trimmed(cell)).collect();
    let mut taken = foldhash::HashMap::default();
    let mut names = Vec::new();
    for (at, cell) in header.iter().enumerate() {
        let base = Some(trimmed(cell)).filter(|name| !name.is_empty()).unwrap_or_else(|| format!("_c{at}"));
        let count = taken.entry(base.clone()).or_insert(0);
        *count += 1;
        while *count > 1 && written.contains(&format!("{base}_{count}")) {
            *count += 1;
        }
        names.push(if *count == 1 { base } else { format!("{base}_{count}") });
    }
    names
}

/// Consumes Excel's `sep=;` line, if the file starts with one.
fn take_separator_line(text: &mut Text) -> Result<Option<Vec<u8>>, ReadError> {
    text.look_ahead(16)?;
    let delimiter = match text.window() {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..]
        | [b'"', b's', b'e', b'p', b'=', delimiter, b'"', b'\r' | b'\n', ..] => *delimiter,
        _ => return Ok(None),
    };
    skip_line(text)?;
    Ok((!b"\r\n".contains(&delimiter)).then(|| vec![delimiter]))
}

/// Returns whether there was a line.
fn skip_line(text: &mut Text) -> Result<bool, ReadError> {
    loop {
        match crate::plain::line_end(text.window(), text.ended()) {
            Some((_, bytes)) => {
                text.consume(bytes);
                return Ok(bytes > 0);
            }
            None => text.extend()?,
        }
    }
}
