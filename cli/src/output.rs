//! What is printed: one JSON document, or aligned text. Text from files and contracts is made safe for a terminal.

use std::io::{IsTerminal, Write};

use comfy_table::{ContentArrangement, Table, presets};
use landfall_contract::Refusal;
use landfall_engine::{Error, Problem};
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` as JSON, or else what `text` makes of that JSON.
    pub fn show(self, value: &impl Serialize, text: impl FnOnce(&Value) -> String) {
        let value = serde_json::to_value(value).expect("reports are plain data");
        print(&if self.json { value.to_string() } else { text(&value) });
    }
}

/// A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout().lock(), "{}", text.trim_end());
}

/// Control characters could move the cursor or rewrite the screen.
pub fn safe(text: &str) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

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

pub fn grid(header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    let arrangement =
        if std::io::stdout().is_terminal() { ContentArrangement::Dynamic } else { ContentArrangement::Disabled };
    table.load_preset(presets::NOTHING).set_content_arrangement(arrangement).add_rows(rows);
    if !header.is_empty() {
        table.set_header(header);
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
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
        text += &format!("\n{}\n  {}", cell(&problem["path"]), cell(&problem["reason"]));
    }
    if report["dry_run"] == true {
        text += &report["paths"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|path| format!("\n{}", cell(path)))
            .collect::<String>();
        text += "\nThis was a dry run: nothing was changed.";
    }
    text
}

pub fn warn_of(problem: &Problem) {
    explain(&problem.path, &problem.reason);
}

pub fn report_error(error: &Error) {
    match error {
        Error::Refused(Refusal { cause, fix }) | Error::Stopped(Refusal { cause, fix }) => {
            eprintln!("error: {}\n  fix: {}", safe(cause), safe(fix))
        }
        other => eprintln!("error: {}", safe(&other.to_string())),
    }
}

/// A file's reason is its cause, then after a semicolon its fix.
fn explain(path: &str, reason: &str) {
    let (cause, fix) = reason.split_once("; ").unwrap_or((reason, ""));
    eprintln!("problem: {}\n  cause: {}", safe(path), safe(cause));
    if !fix.is_empty() {
        eprintln!("  fix: {}", safe(fix));
    }
}

pub fn count(number: u64, noun: &str) -> String {
    let plural = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{plural}", indicatif::HumanCount(number))
}
