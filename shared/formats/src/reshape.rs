//! Reads stored rows again under other column types, moving values between the columns and the rescued JSON.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::error::ArrowError;
use landfall_contract::{Field, Type};

use crate::json::cursor::{Cursor, quote};
use crate::typed::render::join;
use crate::{JsonRenderer, Layout, Rows};

/// A key and a value, both as JSON text.
type Member = (Vec<u8>, Vec<u8>);

const FILE_PATH: &[u8] = b"\"_file_path\"";

/// Decodes the `old` columns, and the rescued values of the same names, into the layout's columns. Returns those, and
/// the new rescued column. `file_paths` names the file of each row.
pub fn reshape(
    old: &[(&Field, &ArrayRef)],
    rescued: &StringArray,
    file_paths: &StringArray,
    layout: &Arc<Layout>,
) -> Result<(Vec<ArrayRef>, ArrayRef), ArrowError> {
    let renderers = old
        .iter()
        .map(|(field, column)| JsonRenderer::toward(column, Some(&field.kind), true))
        .collect::<Result<Vec<_>, _>>()?;
    let mut rows = Rows::new(layout);
    let mut untouched = Vec::new();
    for row in 0..rescued.len() {
        let mut record = Vec::new();
        for ((field, _), renderer) in old.iter().zip(&renderers).filter(|(_, renderer)| !renderer.is_null(row)) {
            let (mut key, mut value) = (Vec::new(), Vec::new());
            quote(field.source_name().as_bytes(), &mut key);
            // Without inference a nested value was kept as its JSON text.
            let opens = field.kind == Type::String
                && layout
                    .fields
                    .iter()
                    .any(|new| new.name == field.name && (new.kind.is_nested() || new.kind == Type::Variant));
            match opens.then(|| renderer.text(row)).flatten().filter(|text| is_container(text.as_bytes())) {
                Some(text) => value = text.into_bytes(),
                None => renderer.write(row, &mut value),
            }
            record.push((key, value));
        }
        let earlier = if rescued.is_null(row) { Some(Vec::new()) } else { members(rescued.value(row).as_bytes()) };
        let earlier = earlier.ok_or_else(|| ArrowError::ParseError("a rescued value is not a JSON object".into()))?;
        let has_column = |(key, _): &Member| key != FILE_PATH && rows.find(name_of(key).as_bytes()).column().is_some();
        let (returning, staying): (Vec<_>, Vec<_>) = earlier.into_iter().partition(has_column);
        untouched.push(staying);
        if !rows.push_json(&object(merged(record, returning))) {
            return Err(ArrowError::ParseError("a stored value nests deeper than maxNestingDepth".into()));
        }
    }
    let decoded = rows.finish();
    let join_rescued = |(row, (staying, fresh)): (usize, (Vec<Member>, Option<&str>))| {
        let (path, mut all): (Vec<_>, Vec<_>) = staying.into_iter().partition(|(key, _)| key == FILE_PATH);
        all.extend(
            fresh.and_then(|fresh| members(fresh.as_bytes())).into_iter().flatten().filter(|(key, _)| key != FILE_PATH),
        );
        if all.is_empty() {
            return None;
        }
        let known = || {
            file_paths
                .is_valid(row)
                .then(|| (FILE_PATH.into(), serde_json::Value::from(file_paths.value(row)).to_string().into()))
        };
        all.extend(path.into_iter().next().or_else(known));
        String::from_utf8(object(all)).ok()
    };
    let rescued: StringArray =
        untouched.into_iter().zip(decoded.rescued.as_string::<i32>()).enumerate().map(join_rescued).collect();
    Ok((decoded.columns, Arc::new(rescued)))
}

/// Lays rescued members over a record. Where both have a value, the rescued one comes second and is rescued again.
fn merged(mut record: Vec<Member>, rescued: Vec<Member>) -> Vec<Member> {
    record.retain(|(_, value)| value != b"null");
    for (key, value) in rescued {
        let twin = record.iter_mut().find(|(other, _)| name_of(other).to_lowercase() == name_of(&key).to_lowercase());
        match twin.and_then(|(_, ours)| Some((members(ours)?, members(&value)?, ours))) {
            Some((inner, more, ours)) => *ours = object(merged(inner, more)),
            None => record.push((key, value)),
        }
    }
    record
}

fn members(text: &[u8]) -> Option<Vec<Member>> {
    let (mut cursor, mut members) = (Cursor::new(text, true), Vec::new());
    let mut more = (cursor.peek().ok()? == b'{').then(|| cursor.enter(b'}'))?.ok()?;
    while more {
        members.push((cursor.key().ok()?.raw.into(), cursor.skip(2000).ok()?.into()));
        more = cursor.next_member(b'}').ok()?;
    }
    Some(members)
}

fn is_container(text: &[u8]) -> bool {
    matches!(text.first(), Some(b'{' | b'['))
        && Cursor::new(text, true).skip(2000).is_ok_and(|value| value.len() == text.len())
}

fn object(members: Vec<Member>) -> Vec<u8> {
    let mut out = Vec::new();
    join(*b"{}", members, &mut out, |(key, value), out| out.extend([key, value].join(&b':')));
    out
}

fn name_of(key: &[u8]) -> String {
    serde_json::from_slice::<String>(key).unwrap_or_default()
}
