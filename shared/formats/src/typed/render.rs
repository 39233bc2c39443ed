//! Arrow values as JSON text. Arrow's own writer turns NaN into null and refuses maps whose keys are not strings.

use std::io::Write;

use arrow::array::*;
use arrow::buffer::NullBuffer;
use arrow::datatypes::*;
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use base64::Engine;
use landfall_contract::Type;
use parquet_variant::Variant;

use crate::arrow_type;
use crate::json::cursor::quote;

type Render<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

pub struct JsonRenderer<'a> {
    nulls: Option<NullBuffer>,
    render: Render<'a>,
}

impl<'a> JsonRenderer<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self, ArrowError> {
        Self::toward(array, None, false)
    }

    /// Renders for a column of type `kind`. Where the array is that very column, `renames` gives fields their source names.
    pub(crate) fn toward(array: &'a dyn Array, kind: Option<&'a Type>, renames: bool) -> Result<Self, ArrowError> {
        let child = move |at: usize| match (kind?, array.data_type()) {
            (Type::Struct(known), DataType::Struct(fields)) if !renames => {
                known.iter().find(|field| field.source_name().eq_ignore_ascii_case(fields[at].name()))
            }
            (kind, _) => kind.children().get(at),
        };
        let inner = |array: &'a ArrayRef, at: usize| Self::toward(array, child(at).map(|field| &field.kind), renames);
        let base64 = |bytes: &[u8], out: &mut Vec<u8>| {
            quote(base64::engine::general_purpose::STANDARD.encode(bytes).as_bytes(), out)
        };
        let render: Render = match array.data_type() {
            DataType::Utf8 if kind == Some(&Type::Binary) => {
                Box::new(move |row, out| base64(array.as_string::<i32>().value(row).as_bytes(), out))
            }
            DataType::Binary if kind == Some(&Type::String) => {
                Box::new(|row, out| quote_bytes(array.as_binary::<i32>().value(row), out))
            }
            DataType::Utf8 => Box::new(|row, out| quote(array.as_string::<i32>().value(row).as_bytes(), out)),
            DataType::Binary => Box::new(move |row, out| base64(array.as_binary::<i32>().value(row), out)),
            variant if *variant == arrow_type(&Type::Variant) => Box::new(|row, out| {
                let [metadata, value] = [0, 1].map(|part| array.as_struct().column(part).as_binary::<i32>().value(row));
                crate::json::variant::write_json(
                    &Variant::try_new(metadata, value).unwrap_or(Variant::Binary(value)),
                    out,
                );
            }),
            DataType::Struct(fields) => {
                let members = array
                    .as_struct()
                    .columns()
                    .iter()
                    .enumerate()
                    .map(|(at, column)| inner(column, at))
                    .collect::<Result<Vec<_>, _>>()?;
                Box::new(move |row, out| {
                    join(*b"{}", 0..members.len(), out, |at, out| {
                        quote(
                            child(at)
                                .filter(|_| renames)
                                .map_or(fields[at].name().as_str(), |field| field.source_name())
                                .as_bytes(),
                            out,
                        );
                        out.push(b':');
                        members[at].write(row, out);
                    });
                })
            }
            DataType::List(_) => {
                let (offsets, elements) =
                    (array.as_list::<i32>().offsets(), inner(array.as_list::<i32>().values(), 0)?);
                Box::new(move |row, out| {
                    join(*b"[]", offsets[row] as usize..offsets[row + 1] as usize, out, |at, out| {
                        elements.write(at, out)
                    })
                })
            }
            DataType::Map(..) => {
                let map = array.as_map();
                let (offsets, keys, values) = (map.offsets(), Self::new(map.keys())?, inner(map.values(), 1)?);
                Box::new(move |row, out| {
                    join(*b"{}", offsets[row] as usize..offsets[row + 1] as usize, out, |at, out| {
                        quote(keys.text(at).unwrap_or_default().as_bytes(), out);
                        out.push(b':');
                        values.write(at, out);
                    });
                })
            }
            DataType::Union(fields, _) => {
                let union = array.as_union();
                let members = fields
                    .iter()
                    .map(|(id, _)| Ok((id, Self::new(union.child(id))?)))
                    .collect::<Result<Vec<_>, ArrowError>>()?;
                Box::new(move |row, out| {
                    members
                        .iter()
                        .filter(|(id, _)| *id == union.type_id(row))
                        .for_each(|(_, member)| member.write(union.value_offset(row), out))
                })
            }
            kind => {
                let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
                let bare = kind.is_numeric() || *kind == DataType::Boolean;
                Box::new(move |row, out| match formatter.value(row).to_string().as_str() {
                    "inf" if bare => out.extend_from_slice(b"\"Infinity\""),
                    "-inf" if bare => out.extend_from_slice(b"\"-Infinity\""),
                    text if bare && text != "NaN" => drop(out.write_all(text.as_bytes())),
                    text => quote(text.as_bytes(), out),
                })
            }
        };
        Ok(Self { nulls: array.logical_nulls(), render })
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        if self.is_null(row) { out.extend_from_slice(b"null") } else { (self.render)(row, out) }
    }

    /// The value as a STRING column holds it: a string's characters, or anything else's JSON.
    pub fn text(&self, row: usize) -> Option<String> {
        let mut json = Vec::new();
        (!self.is_null(row)).then(|| (self.render)(row, &mut json))?;
        serde_json::from_slice(&json).ok().or_else(|| String::from_utf8(json).ok())
    }
}

pub(crate) fn join<T>(
    brackets: [u8; 2],
    members: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    for (at, member) in members.into_iter().enumerate() {
        if at > 0 {
            out.push(b',');
        }
        write(member, out);
    }
    out.push(brackets[1]);
}

/// Bytes as a JSON string. One that is not UTF-8 is written as half a surrogate pair, U+DC00 plus the byte, as Python's
/// `surrogateescape` does. So no STRING column takes the value, and it is rescued with nothing lost.
fn quote_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for chunk in bytes.utf8_chunks() {
        let start = out.len();
        quote(chunk.valid().as_bytes(), out);
        out.remove(start);
        out.pop();
        chunk.invalid().iter().for_each(|byte| out.extend(format!("\\udc{byte:02x}").bytes()));
    }
    out.push(b'"');
}
