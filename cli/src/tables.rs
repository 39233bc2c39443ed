//! Reports as aligned text. Only a terminal's is fitted to a width: in a pipe, each row stays on its line.

use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};
use serde_json::Value;

use crate::output::safe;

/// The spaces after each column.
const GAP: u16 = 2;
/// Text that is wrapped any narrower than this is hard to read.
const MIN_WRAPPED_WIDTH: u16 = 24;

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => safe(text),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            items.iter().map(cell).collect::<Vec<_>>().join(", ")
        }
        other => safe(&other.to_string()),
    }
}

/// Aligned columns. A terminal wraps the last one; if that is not enough, each row becomes a list of names and values.
pub fn grid(header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    // A terminal that was never given a size reports a width of 0.
    grid_within(Table::new().width().filter(|width| *width > 0), header, rows.into_iter().collect())
}

fn grid_within(width: Option<u16>, header: Vec<String>, rows: Vec<Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(rows);
    if !header.is_empty() {
        table.set_header(header.clone());
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, GAP));
    }
    let Some(width) = width else { return table.trim_fmt() };

    let mut leading = table.column_max_content_widths();
    let last = leading.pop().unwrap_or_default().min(MIN_WRAPPED_WIDTH);
    let needed: usize = leading.iter().chain([&last]).map(|column| usize::from(*column) + usize::from(GAP)).sum();
    if needed <= usize::from(width) {
        table.set_constraints(vec![ColumnConstraint::ContentWidth; leading.len()]);
    } else if table.is_empty() {
        return header.join("\n");
    } else if !header.is_empty() {
        let mut pairs = Vec::new();
        for row in table.row_iter() {
            let named = header.iter().zip(row.cell_iter()).map(|(name, cell)| vec![name.clone(), cell.content()]);
            pairs.extend(named.filter(|pair| !pair[1].is_empty()));
            pairs.push(vec![String::new(); 2]);
        }
        pairs.pop();
        return grid_within(Some(width), Vec::new(), pairs);
    }
    table.set_width(width).set_content_arrangement(ContentArrangement::Dynamic).trim_fmt()
}

/// Objects as a table of these keys, leaving out any that no row has a value for.
pub fn table(rows: &Value, keys: &[&str], if_empty: &str) -> String {
    let rows = rows.as_array().map_or(&[][..], Vec::as_slice);
    let keys: Vec<&str> =
        keys.iter().copied().filter(|key| rows.iter().any(|row| !cell(&row[key]).is_empty())).collect();
    if rows.is_empty() {
        if_empty.into()
    } else {
        grid(
            keys.iter().map(|key| safe(key)).collect(),
            rows.iter().map(|row| keys.iter().map(|key| cell(&row[key])).collect()),
        )
    }
}

/// An object as a line for each value, then its problems.
pub fn facts(report: &Value) -> String {
    let shown =
        report.as_object().into_iter().flatten().filter(|(key, value)| {
            !["problems", "dry_run", "paths"].contains(&key.as_str()) && !cell(value).is_empty()
        });
    let mut text = grid(Vec::new(), shown.map(|(key, value)| vec![key.replace('_', " "), cell(value)]));
    for problem in report["problems"].as_array().into_iter().flatten() {
        text += &format!("\n\n{}\n  {}", cell(&problem["path"]), cell(&problem["reason"]));
    }
    if report["dry_run"] == true {
        text += "\n\n";
        for path in report["paths"].as_array().into_iter().flatten() {
            text += &format!("{}\n", cell(path));
        }
        text += "This was a dry run: nothing was changed.";
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(width: Option<u16>, header: &[&str], rows: &[&[&str]]) -> String {
        let owned = |cells: &[&str]| cells.iter().map(ToString::to_string).collect::<Vec<_>>();
        grid_within(width, owned(header), rows.iter().copied().map(owned).collect())
    }

    #[test]
    fn a_terminal_wraps_the_last_column_and_a_pipe_does_not() {
        let rows: &[&[&str]] = &[&["FAILED", "the quote that opens at line 3 is never closed"]];
        let piped = "state   error\nFAILED  the quote that opens at line 3 is never closed";
        assert_eq!(shown(None, &["state", "error"], rows), piped);
        let wrapped = "state   error\nFAILED  the quote that opens at line\n        3 is never closed";
        assert_eq!(shown(Some(39), &["state", "error"], rows), wrapped);
    }

    #[test]
    fn rows_too_wide_for_the_terminal_become_lists() {
        let rows: &[&[&str]] = &[&["2026-03-02", "2026-03-03"], &["2026-04-08", "2026-04-09"]];
        let lists = "from  2026-03-02\nto    2026-03-03\n\nfrom  2026-04-08\nto    2026-04-09";
        assert_eq!(shown(Some(20), &["from", "to"], rows), lists);
    }
}
