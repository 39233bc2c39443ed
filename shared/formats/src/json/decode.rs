//! Walks JSON text and the columns together, with no value tree. Misfits and new fields are its slow branch.

use std::sync::Arc;

use landfall_contract::Format;

use super::cursor::{Cursor, Quoted, Stop};
use super::variant::push_variant;
use crate::Layout;
use crate::convert::Converter;
use crate::rows::Folder;
use crate::rows::column::{Column, Data, offset};
use crate::rows::record::{Match, Record};

/// What one record's decoding shares.
pub(crate) struct Decoder {
    pub layout: Arc<Layout>,
    pub converter: Converter,
    /// The record's rescued members so far, each followed by a comma.
    pub rescue: Vec<u8>,
    /// The record has something that could change the schema.
    pub worth_describing: bool,
    pub folders: Vec<Folder>,
    /// XML cannot tell one element from a list of one, nor text from an element that holds only text.
    from_xml: bool,
    scratch: Vec<u8>,
}

impl Decoder {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self {
            converter: Converter::new(layout.options.clone()),
            rescue: Vec::new(),
            worth_describing: false,
            folders: Vec::new(),
            from_xml: layout.format == Format::Xml,
            scratch: Vec::new(),
            layout,
        }
    }

    /// Keeps a member that has no place. Both parts are JSON text.
    pub fn rescue(&mut self, key: &[u8], value: &[u8], top_level: bool) {
        let key = if top_level && key == b"\"_file_path\"" { b"\"_file_path_2\"" } else { key };
        for part in [key, b":", value, b","] {
            self.rescue.extend_from_slice(part);
        }
    }

    pub fn repeats_folder(&self, name: &[u8], text: &[u8]) -> bool {
        let same = |folder: &Folder| folder.value.as_deref().map(str::as_bytes) == Some(text);
        self.folders.iter().any(|folder| folder.name.as_bytes().eq_ignore_ascii_case(name) && same(folder))
    }

    /// Appends a JSON text to a column only if all of it fits.
    pub fn decode_exactly(&mut self, column: &mut Column, row: usize, text: &[u8]) -> bool {
        let (mut cursor, mark) = (Cursor::new(text, true), self.rescue.len());
        let fits = decode_value(column, row, &mut cursor, self, 1) == Ok(true) && cursor.peek() == Err(Stop::Cut);
        let fits = fits && self.rescue.len() == mark;
        if !fits {
            self.rescue.truncate(mark);
            column.truncate(row);
        }
        fits
    }

    fn skip<'a>(&self, cursor: &mut Cursor<'a>, depth: usize) -> Result<&'a [u8], Stop> {
        cursor.skip(self.layout.options.max_nesting_depth.saturating_sub(depth))
    }
}

/// Decodes the object at the cursor, which is `depth` levels deep, into `row` of the record's columns.
pub(crate) fn decode_object(
    record: &mut Record,
    row: usize,
    cursor: &mut Cursor,
    decoder: &mut Decoder,
    depth: usize,
) -> Result<(), Stop> {
    let mut previous = 0;
    let mut more = cursor.enter(b'}')?;
    while more {
        cursor.peek()?;
        let (key_start, expected) = (cursor.at, record.successors[previous]);
        let found = match record.keys.get(expected) {
            Some(key) if key.starts(cursor.rest()) => {
                cursor.at += key.bytes.len();
                Match::Column(expected)
            }
            _ => find_key(record, previous, cursor, decoder)?,
        };
        let (value_start, mark) = (cursor.at, decoder.rescue.len());
        match found {
            Match::Column(at) if record.columns[at].len <= row => {
                previous = at + 1;
                let fits = decode_value(&mut record.columns[at], row, cursor, decoder, depth)?;
                if !fits || decoder.rescue.len() > mark {
                    let member = Member::reread(cursor, key_start, value_start)?;
                    rescue_misfit(&mut record.columns[at], row, member, fits.then_some(mark), decoder, depth);
                }
            }
            _ => {
                decoder.skip(cursor, depth)?;
                rescue_stray(found, Member::reread(cursor, key_start, value_start)?, decoder, depth);
            }
        }
        more = cursor.next_member(b'}')?;
    }
    Ok(())
}

fn find_key(record: &mut Record, previous: usize, cursor: &mut Cursor, decoder: &mut Decoder) -> Result<Match, Stop> {
    let Some(name) = cursor.key()?.text(&mut decoder.scratch) else { return Ok(Match::OtherCase) };
    let found = record.find(name, decoder.layout.options.case_sensitive);
    if let Match::Column(at) = found {
        record.successors[previous] = at;
    }
    Ok(found)
}

/// The text of a member that was just passed.
struct Member<'a> {
    key: Quoted<'a>,
    value: &'a [u8],
}

impl<'a> Member<'a> {
    fn reread(cursor: &Cursor<'a>, key_start: usize, value_start: usize) -> Result<Self, Stop> {
        Ok(Self {
            key: Cursor::new(cursor.since(key_start), true).string()?,
            value: cursor.since(value_start).trim_ascii(),
        })
    }
}

/// `inner` marks where the rescued members of a struct begin, if the struct itself fitted.
#[cold]
fn rescue_misfit(
    column: &mut Column,
    row: usize,
    member: Member,
    inner: Option<usize>,
    decoder: &mut Decoder,
    depth: usize,
) {
    decoder.worth_describing |= decoder.layout.watches_misfits;
    if let Some(mark) = inner {
        let mut members = decoder.rescue.split_off(mark);
        members.insert(0, b'{');
        members.pop();
        members.push(b'}');
        return decoder.rescue(member.key.raw, &members, depth == 1);
    }
    column.truncate(row);
    column.pad(row + 1);
    if !(decoder.from_xml && member.value == b"\"\"") {
        decoder.rescue(member.key.raw, member.value, depth == 1);
    }
}

/// A member with no column, or whose column this record has filled already.
#[cold]
fn rescue_stray(found: Match, member: Member, decoder: &mut Decoder, depth: usize) {
    let (mut name, mut text) = (Vec::new(), Vec::new());
    let name = member.key.text(&mut name).unwrap_or_default();
    let nothing_lost = match found {
        Match::Unknown if decoder.layout.drops(name, depth == 1) => true,
        Match::Column(_) if depth == 1 && !decoder.folders.is_empty() => {
            let string =
                member.value.starts_with(b"\"").then(|| Cursor::new(member.value, true).string().ok()).flatten();
            decoder.repeats_folder(name, string.and_then(|string| string.text(&mut text)).unwrap_or(member.value))
        }
        _ => {
            decoder.worth_describing |= found == Match::Unknown && decoder.layout.watches_new_fields;
            false
        }
    };
    if !nothing_lost && member.value != b"null" {
        decoder.rescue(member.key.raw, member.value, depth == 1);
    }
}

/// Passes one value, and appends it at `row` if it fits. If not, the caller truncates the column.
#[inline(always)]
fn decode_value(
    column: &mut Column,
    row: usize,
    cursor: &mut Cursor,
    decoder: &mut Decoder,
    depth: usize,
) -> Result<bool, Stop> {
    column.pad(row);
    let first = cursor.peek()?;
    if let (Data::Text(strings), b'"') = (&mut column.data, first)
        && cursor.append_string(&mut strings.bytes)
    {
        strings.close_value();
        column.len += 1;
        return Ok(true);
    }
    match (&mut column.data, first) {
        (Data::Text(_) | Data::Timestamp { .. } | Data::Date(_), b'"') => {
            let Some(text) = cursor.string()?.text(&mut decoder.scratch) else { return Ok(false) };
            Ok(column.push_text(text, &mut decoder.converter))
        }
        (Data::Integer { .. } | Data::Double(_) | Data::Float(_) | Data::Decimal { .. }, b'0'..=b'9' | b'-') => {
            match cursor.number() {
                Some(number) => Ok(column.push_number(number)),
                None => decode_other(column, row, cursor, decoder, depth),
            }
        }
        (Data::Boolean(values), b't' | b'f') => {
            values.push(cursor.word()? == b"true");
            column.len += 1;
            Ok(true)
        }
        (Data::Struct(record), b'{') if depth < decoder.layout.options.max_nesting_depth => {
            decode_object(record, row, cursor, decoder, depth + 1)?;
            column.len += 1;
            Ok(true)
        }
        _ => decode_other(column, row, cursor, decoder, depth),
    }
}

fn decode_other(
    column: &mut Column,
    row: usize,
    cursor: &mut Cursor,
    decoder: &mut Decoder,
    depth: usize,
) -> Result<bool, Stop> {
    let (first, mark) = (cursor.peek()?, decoder.rescue.len());
    let may_open = depth < decoder.layout.options.max_nesting_depth;
    let fits = match (&mut column.data, first) {
        (_, b'n') => {
            cursor.word()?;
            column.pad(row + 1);
            return Ok(true);
        }
        (Data::List { offsets, element }, _) if may_open && (first == b'[' || decoder.from_xml) => {
            let (mut end, mut fits) = (offsets[row] as usize, true);
            let mut more = first != b'[' || cursor.enter(b']')?;
            while more {
                let empty = decoder.from_xml && cursor.rest().starts_with(b"\"\"");
                if !decode_value(element, end, cursor, decoder, depth + 1)? {
                    fits &= empty;
                    element.truncate(end);
                }
                end += 1;
                more = first == b'[' && cursor.next_member(b']')?;
            }
            offsets.push(offset(end));
            fits
        }
        (Data::Map { offsets, keys, values }, b'{') if may_open => {
            let (mut end, mut fits) = (offsets[row] as usize, true);
            let mut seen = foldhash::HashSet::default();
            let mut more = cursor.enter(b'}')?;
            while more {
                let key = cursor.key()?.text(&mut decoder.scratch);
                fits &= key.is_some_and(|key| seen.insert(key.to_vec()) && keys.push_text(key, &mut decoder.converter));
                if !decode_value(values, end, cursor, decoder, depth + 1)? {
                    fits = false;
                    values.truncate(end);
                }
                end += 1;
                more = cursor.next_member(b'}')?;
            }
            offsets.push(offset(end));
            fits
        }
        (Data::Struct(record), b'"') if decoder.from_xml && !cursor.rest().starts_with(b"\"\"") => {
            match record.find(decoder.layout.options.xml.value_tag.as_bytes(), false) {
                Match::Column(at) => decode_value(&mut record.columns[at], row, cursor, decoder, depth)?,
                _ => {
                    decoder.worth_describing |= decoder.layout.watches_new_fields;
                    return decoder.skip(cursor, depth).map(|_| false);
                }
            }
        }
        (Data::Variant { .. }, _) => return Ok(push_variant(column, decoder.skip(cursor, depth)?)),
        (data, b'"') => {
            let binary = matches!(data, Data::Binary(_));
            let Some(text) = cursor.string()?.text(&mut decoder.scratch) else { return Ok(false) };
            return Ok(if binary { column.push_base64(text) } else { column.push_text(text, &mut decoder.converter) });
        }
        (Data::Binary(_), _) => return decoder.skip(cursor, depth).map(|_| false),
        // Any value goes into STRING as written; the words and a number may also be a float or a time.
        _ => return Ok(column.push_text(decoder.skip(cursor, depth)?, &mut decoder.converter)),
    };
    // A misfit inside an array or map has no name of its own, so the caller rescues the whole.
    column.len += 1;
    let fits = fits && decoder.rescue.len() == mark;
    decoder.rescue.truncate(mark);
    Ok(fits)
}
