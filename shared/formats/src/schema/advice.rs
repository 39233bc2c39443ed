//! Explains a rescued value: which column it missed, and the option that would take it.

use landfall_contract::{Field, Type};
use serde::Serialize;

use crate::json::cursor::{Cursor, Stop};

const EXAMPLE_CHARACTERS: usize = 40;

/// It holds a data value, so it is shown to the user and never logged.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Misfit {
    pub column: String,
    pub example: String,
    pub advice: String,
}

impl Misfit {
    /// The most columns that are explained.
    pub const MOST: usize = 20;

    /// Keeps the first misfit of each column.
    pub fn gather(known: &mut Vec<Self>, more: impl IntoIterator<Item = Self>) {
        for misfit in more {
            if known.len() < Self::MOST && known.iter().all(|known| known.column != misfit.column) {
                known.push(misfit);
            }
        }
    }
}

/// The misfits in one `_rescued_data` value.
pub fn misfits(rescued: &str, fields: &[Field]) -> Vec<Misfit> {
    let mut found = Vec::new();
    // Whatever stops the walk only shortens the list.
    let _ = walk(rescued.as_bytes(), fields, "", &mut found);
    found
}

fn walk(object: &[u8], fields: &[Field], parent: &str, found: &mut Vec<Misfit>) -> Result<(), Stop> {
    let (mut cursor, mut scratch) = (Cursor::new(object, true), Vec::new());
    let mut more = cursor.peek()? == b'{' && cursor.enter(b'}')?;
    while more && found.len() < Misfit::MOST {
        let name = String::from_utf8_lossy(cursor.key()?.text(&mut scratch).unwrap_or(b"?")).into_owned();
        let (value, column) = (cursor.skip(usize::MAX)?, format!("{parent}{name}"));
        more = cursor.next_member(b'}')?;
        match fields
            .iter()
            .find(|field| field.source_name().to_lowercase() == name.to_lowercase())
            .map(|field| &field.kind)
        {
            _ if column == "_file_path" => {}
            Some(Type::Struct(inner)) if value.starts_with(b"{") => walk(value, inner, &format!("{column}."), found)?,
            kind => {
                let example: String = String::from_utf8_lossy(value).chars().take(EXAMPLE_CHARACTERS).collect();
                found.push(Misfit { advice: advice(kind, example.trim_matches('"')), column, example });
            }
        }
    }
    Ok(())
}

fn advice(kind: Option<&Type>, text: &str) -> String {
    let Some(kind) = kind else {
        return "it has no column: add one with `landfall schema STREAM --alter`, or see schemaEvolutionMode".into();
    };
    let plain = text.parse::<f64>().is_ok();
    let has_digits = !plain && text.contains(|c: char| c.is_ascii_digit());
    let grouped = has_digits && text.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || "-+.,'’".contains(c));
    let padded = plain && matches!(text.as_bytes(), [b'+', ..] | [b'0', b'0'..=b'9', ..]);
    let is_number = matches!(
        kind,
        Type::Byte | Type::Short | Type::Int | Type::Long | Type::Float | Type::Double | Type::Decimal { .. }
    );
    let retype = "in `schema` or schemaHints, and in a loaded table with `landfall schema STREAM --alter`";
    match kind {
        Type::Date => "set dateFormat to its pattern".into(),
        Type::Timestamp if plain => "set timestampFormat to its unit: epochSeconds, epochMillis or epochMicros".into(),
        Type::Timestamp => "set timestampFormat to its pattern, unless timeZone skips that hour".into(),
        Type::TimestampNtz => "set timestampNTZFormat to its pattern".into(),
        Type::String => "the field is repeated, differs from its folder, or is not valid text".into(),
        _ if is_number && grouped => "set locale, such as de-DE for 1.234,5 or en-US for 1,234.5".into(),
        _ if is_number && has_digits => "it has a unit or a symbol: load it as STRING, and derive the number".into(),
        _ if is_number && padded => format!("a leading zero or `+` may matter: declare STRING or {kind} {retype}"),
        _ if is_number && !plain => format!("it is no number: declare STRING {retype}"),
        _ => format!("it is repeated, or {kind} cannot hold it: declare a wider type {retype}"),
    }
}
