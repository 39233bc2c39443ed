//! The kinds of value that options take, and how each is read from text.

use std::fmt;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use crate::{DatePattern, Refusal, Zone};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Csv,
    Parquet,
    Avro,
    Orc,
    Xml,
    Text,
    BinaryFile,
}

const FORMATS: [(&str, Format); 8] = [
    ("json", Format::Json),
    ("csv", Format::Csv),
    ("parquet", Format::Parquet),
    ("avro", Format::Avro),
    ("orc", Format::Orc),
    ("xml", Format::Xml),
    ("text", Format::Text),
    ("binaryFile", Format::BinaryFile),
];

pub(crate) fn format_names() -> impl Iterator<Item = &'static str> {
    FORMATS.into_iter().map(|(name, _)| name)
}

impl Format {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        one_of(text, &FORMATS).map_err(|why| Refusal::new(format!("`{text}` is not a format"), why))
    }

    /// The format that a file's name suggests, looking past a compression suffix.
    pub fn of_file(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let mut endings = name.rsplit('.').take(name.matches('.').count());
        match endings.find(|ending| !["gz", "gzip", "zst", "zstd", "bz2", "xz"].contains(ending))? {
            "jsonl" | "ndjson" | "geojson" => Some(Self::Json),
            "tsv" | "psv" => Some(Self::Csv),
            "txt" => Some(Self::Text),
            ending => one_of(ending, &FORMATS).ok(),
        }
    }

    /// Whether the files carry their own column types.
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Parquet | Self::Avro | Self::Orc)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(FORMATS.iter().find(|(_, format)| format == self).map_or("", |(name, _)| name))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Evolution {
    #[default]
    AddNewColumns,
    AddNewColumnsWithTypeWidening,
    Rescue,
    FailOnNewColumns,
    None,
}

impl Evolution {
    pub fn adds_columns(self) -> bool {
        matches!(self, Self::AddNewColumns | Self::AddNewColumnsWithTypeWidening)
    }
}

/// What becomes of a record that cannot be parsed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Malformed {
    #[default]
    Keep,
    Drop,
    FailFile,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnOverwrite {
    #[default]
    Append,
    Replace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum CleanMode {
    Delete,
    Move,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum TimestampFormat {
    #[default]
    Iso,
    Pattern(DatePattern),
    /// A number of units since 1970, each 10^`exponent` microseconds long.
    Epoch {
        exponent: u8,
    },
}

/// How a locale writes numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberStyle {
    pub decimal_mark: char,
    pub group_marks: &'static [char],
}

pub(crate) fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    found.map(|(_, value)| *value).ok_or_else(|| {
        format!("expected one of {}", choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "))
    })
}

pub(crate) fn count(text: &str) -> Result<usize, String> {
    text.trim().parse().ok().filter(|count| *count > 0).ok_or_else(|| "expected a whole number above 0".into())
}

pub(crate) fn column_name(text: &str) -> Result<String, String> {
    if text.is_empty() || text.contains([' ', ',', ';', '{', '}', '(', ')', '=', '\t', '\n']) {
        return Err("expected a column name with no space and none of ,;{}()=".into());
    }
    Ok(text.into())
}

/// Reads the backslash escapes that Spark allows in separators, since a tab is hard to type.
pub(super) fn separator(text: &str) -> Result<String, String> {
    let mut text = text.replace("\\t", "\t").replace("\\r", "\r").replace("\\n", "\n");
    let code = text.strip_prefix("\\u").and_then(|hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?));
    if let Some(character) = code {
        text = character.into();
    }
    if text.is_empty() { Err("expected at least one character".into()) } else { Ok(text) }
}

/// One ASCII character. An empty text or NUL switches the feature off, as in Spark.
pub(super) fn character(text: &str) -> Result<Option<u8>, String> {
    match separator(text).unwrap_or_default().as_bytes() {
        [] | [0] => Ok(None),
        [byte] if !b"\r\n".contains(byte) => Ok(Some(*byte)),
        _ => Err("expected one ASCII character".into()),
    }
}

pub(super) fn encoding(text: &str) -> Result<&'static Encoding, String> {
    let label = text.trim().to_lowercase().replace("latin-1", "latin1").replace("utf-8-sig", "utf-8");
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| "expected an encoding such as UTF-8, UTF-16LE, windows-1252 or Shift_JIS".into())
}

pub(super) fn timestamp_format(text: &str) -> Result<TimestampFormat, String> {
    match one_of(text, &[("epochSeconds", 6), ("epochMillis", 3), ("epochMicros", 0)]) {
        Ok(exponent) => Ok(TimestampFormat::Epoch { exponent }),
        Err(_) => DatePattern::parse(text).map(TimestampFormat::Pattern),
    }
}

pub(super) fn time_zone(text: &str) -> Result<Zone, String> {
    match Zone::read(text.trim()) {
        Some((zone, "")) => Ok(zone),
        _ => text.trim().parse().map(Zone::Named).map_err(|_| "expected a zone such as Europe/Paris or +02:00".into()),
    }
}

pub(super) fn number_style(text: &str) -> Result<NumberStyle, String> {
    const SPACES: &[char] = &[' ', '\u{a0}', '\u{202f}'];
    let locale = text.trim().to_lowercase().replace('_', "-");
    let (language, region) = locale.split_once('-').unwrap_or((&locale, ""));
    let among = |names: &str, name: &str| names.split(' ').any(|known| known == name);
    let (decimal_mark, group_marks): (char, &[char]) = match language {
        "de" | "it" if among("ch li", region) => ('.', &['\'', '’']),
        "es" if among("mx us pr do gt hn ni pa pe sv", region) => ('.', &[',']),
        "en" if region == "za" => (',', SPACES),
        _ if among("en us ja ko zh he hi th ms", language) => ('.', &[',']),
        _ if among("de es it nl pt tr da el id ro hr sl sr vi ca is", language) => {
            (',', &['.', ' ', '\u{a0}', '\u{202f}'])
        }
        _ if among("fr pl cs sk ru uk sv nb nn no fi hu bg lt lv et", language) => (',', SPACES),
        _ => return Err("expected a locale such as en-US (1,234.5), de-DE (1.234,5) or fr-FR (1 234,5)".into()),
    };
    Ok(NumberStyle { decimal_mark, group_marks })
}
