//! What is printed: one JSON document, or text. Text from files and contracts is made safe for a terminal.

use std::io::{ErrorKind, Write};

use comfy_table::Table;
use landfall_contract::Refusal;
use landfall_engine::{Error, Problem};
use serde::Serialize;
use serde_json::Value;

const HANGING_INDENT: &str = "    ";

pub struct Output {
    pub json: bool,
    /// What stands for STREAM in this command, so that a suggested one can be pasted.
    pub stream: Option<String>,
}

impl Output {
    /// Prints `value` as JSON, or else what `text` makes of that JSON.
    pub fn show(&self, value: &impl Serialize, text: impl FnOnce(&Value) -> String) {
        let value = serde_json::to_value(value).expect("reports are plain data");
        print(&if self.json { value.to_string() } else { wrap(&text(&value), Table::new().width()) });
    }

    /// A message, with the stream filled in where it suggests a command.
    pub fn hinted(&self, message: &str) -> String {
        let Some(stream) = &self.stream else { return message.into() };
        let fill = |part: &str| match part.starts_with("landfall ") {
            true => part.replacen(" STREAM", &format!(" {}", safe(stream)), 1),
            false => part.into(),
        };
        message.split('`').map(fill).collect::<Vec<_>>().join("`")
    }

    pub fn warn(&self, message: &str) {
        note(&self.hinted(&format!("warning: {}", safe(message))));
    }

    pub fn report_problem(&self, Problem { path, reason }: &Problem) {
        let (cause, fix) = cause_and_fix(reason);
        let fix = fix.map(|fix| format!("\n  fix: {}", safe(fix))).unwrap_or_default();
        note(&self.hinted(&format!("problem: {}\n  cause: {}{fix}", safe(path), safe(cause))));
    }

    pub fn report_error(&self, error: &Error) {
        note(&self.hinted(&match error {
            Error::Refused(Refusal { cause, fix }) | Error::Stopped(Refusal { cause, fix }) => {
                format!("error: {}\n  fix: {}", safe(cause), safe(fix))
            }
            other => format!("error: {}", safe(&other.to_string())),
        }));
    }
}

/// A file's reason is its cause, then its fix, after the first semicolon that stands outside brackets and backticks.
fn cause_and_fix(reason: &str) -> (&str, Option<&str>) {
    let is_closed = |cause: &str| {
        cause.matches('`').count().is_multiple_of(2) && cause.matches('(').count() <= cause.matches(')').count()
    };
    let end = reason.match_indices("; ").map(|(at, _)| at).find(|at| is_closed(&reason[..*at]));
    end.map_or((reason, None), |at| (&reason[..at], Some(&reason[at + 2..])))
}

pub fn print(text: &str) {
    write(format!("{}\n", text.trim_end()).as_bytes());
}

/// Returns whether anyone still reads. A reader that has gone away, as `head` does, is no error, but a full disk is.
pub fn write(bytes: &[u8]) -> bool {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => true,
        Err(error) if error.kind() == ErrorKind::BrokenPipe => false,
        Err(error) => {
            note(&format!("error: the output cannot be written: {error}"));
            std::process::exit(1)
        }
    }
}

/// Prints to stderr. `eprintln!` would panic once the reader has gone away.
pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr().lock(), "{}", wrap(text, Table::new().use_stderr().width()));
}

/// Breaks long lines between words. A word that fits no line stays whole, so that a path can be copied.
fn wrap(text: &str, width: Option<u16>) -> String {
    let Some(width) = width.map(usize::from) else { return text.into() };
    let mut lines = Vec::new();
    for line in text.lines() {
        let content = line.trim_start_matches(' ');
        let indent = &line[..line.len() - content.len()];
        let mut words = content.split(' ');
        let mut current = format!("{indent}{}", words.next().unwrap_or_default());
        for word in words {
            let (next, length) = (format!("{indent}{HANGING_INDENT}{word}"), word.chars().count());
            if current.chars().count() + 1 + length > width && next.chars().count() <= width {
                lines.push(std::mem::replace(&mut current, next));
            } else {
                current.push(' ');
                current.push_str(word);
            }
        }
        lines.push(current);
    }
    lines.join("\n")
}

/// Control characters could move the cursor or rewrite the screen.
pub fn safe(text: &str) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub fn count(number: u64, noun: &str) -> String {
    let plural = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{plural}", indicatif::HumanCount(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_semicolon_does_not_end_a_cause() {
        assert_eq!(cause_and_fix("splits at `, ; |`; set it; or not"), ("splits at `, ; |`", Some("set it; or not")));
        assert_eq!(cause_and_fix("breaks it (bad; very bad)"), ("breaks it (bad; very bad)", None));
    }

    #[test]
    fn messages_break_between_words_and_never_within_a_path() {
        assert_eq!(wrap("  fix: set the option", Some(16)), "  fix: set the\n      option");
        assert_eq!(wrap("problem: s3://lake/landing/a.csv", Some(16)), "problem: s3://lake/landing/a.csv");
    }
}
