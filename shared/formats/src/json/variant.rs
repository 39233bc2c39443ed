//! JSON text to Parquet's VARIANT encoding, keeping the digits of every number.

use parquet_variant::{
    ObjectFieldBuilder, Variant, VariantBuilder, VariantBuilderExt, VariantDecimal8, VariantDecimal16,
};

use super::cursor::{Cursor, quote};
use crate::convert::number::Number;
use crate::rows::column::{Column, Data};
use crate::typed::render::join;

/// Appends a checked JSON text, unless VARIANT would lose part of it: a repeated key, or half a surrogate pair.
pub(crate) fn push_variant(column: &mut Column, text: &[u8]) -> bool {
    let Data::Variant { metadata, value } = &mut column.data else { return false };
    let mut builder = VariantBuilder::new().with_validate_unique_fields(true);
    if append(&mut builder, &mut Cursor::new(text, true)).is_none() {
        return false;
    }
    let encoded = builder.finish();
    metadata.push(&encoded.0);
    value.push(&encoded.1);
    column.len += 1;
    true
}

fn append(builder: &mut impl VariantBuilderExt, cursor: &mut Cursor) -> Option<()> {
    let mut scratch = Vec::new();
    match cursor.peek().ok()? {
        b'{' => {
            let mut object = builder.try_new_object().ok()?;
            let mut seen = foldhash::HashSet::default();
            let mut more = cursor.enter(b'}').ok()?;
            while more {
                let key = std::str::from_utf8(cursor.key().ok()?.text(&mut scratch)?).ok()?;
                seen.insert(key.to_string()).then_some(())?;
                append(&mut ObjectFieldBuilder::new(key, &mut object), cursor)?;
                more = cursor.next_member(b'}').ok()?;
            }
            object.finish();
        }
        b'[' => {
            let mut list = builder.try_new_list().ok()?;
            let mut more = cursor.enter(b']').ok()?;
            while more {
                append(&mut list, cursor)?;
                more = cursor.next_member(b']').ok()?;
            }
            list.finish();
        }
        b'"' => builder.append_value(std::str::from_utf8(cursor.string().ok()?.text(&mut scratch)?).ok()?),
        _ => builder.append_value(match cursor.number() {
            Some(number) => numeric(number)?,
            None => match cursor.word().ok()? {
                b"null" => Variant::Null,
                b"true" => true.into(),
                b"false" => false.into(),
                word => std::str::from_utf8(word).ok()?.parse::<f64>().ok()?.into(),
            },
        }),
    }
    Some(())
}

/// As in Spark: an integer, else a decimal if it is written without an exponent, else a double.
fn numeric(number: Number) -> Option<Variant<'static, 'static>> {
    if let Some(value) = number.whole.then(|| number.to_i64()).flatten() {
        return Some(i32::try_from(value).map_or(value.into(), Variant::from));
    }
    let decimal = || {
        let scale =
            u8::try_from(number.places().1).ok().filter(|_| !number.text.iter().any(u8::is_ascii_alphabetic))?;
        let digits = number.scaled(scale)?;
        let narrow = i64::try_from(digits).ok().and_then(|digits| VariantDecimal8::try_new(digits, scale).ok());
        narrow.map(Variant::from).or_else(|| VariantDecimal16::try_new(digits, scale).ok().map(Variant::from))
    };
    decimal().or_else(|| number.to_f64().map(Variant::from))
}

pub(crate) fn write_json(variant: &Variant, out: &mut Vec<u8>) {
    let text = match variant {
        Variant::Object(object) => {
            return join(*b"{}", object.iter(), out, |(key, value), out| {
                quote(key.as_bytes(), out);
                out.push(b':');
                write_json(&value, out);
            });
        }
        Variant::List(list) => return join(*b"[]", list.iter(), out, |value, out| write_json(&value, out)),
        Variant::Null => "null".into(),
        Variant::BooleanTrue | Variant::BooleanFalse => (*variant == Variant::BooleanTrue).to_string(),
        Variant::Decimal4(decimal) => decimal.to_string(),
        Variant::Decimal8(decimal) => decimal.to_string(),
        Variant::Decimal16(decimal) => decimal.to_string(),
        Variant::Double(value) if value.is_finite() => format!("{value:?}"),
        Variant::Float(value) if value.is_finite() => format!("{value:?}"),
        Variant::Int8(_) | Variant::Int16(_) | Variant::Int32(_) | Variant::Int64(_) => {
            variant.as_int64().unwrap_or_default().to_string()
        }
        // Only other writers make dates, times and bytes.
        other => return quote(other.as_string().map_or_else(|| format!("{other:?}"), String::from).as_bytes(), out),
    };
    out.extend_from_slice(text.as_bytes());
}
