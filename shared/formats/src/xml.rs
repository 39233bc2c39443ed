//! XML rows. Each `rowTag` element is respelled as a JSON object of strings, which the JSON decoder then takes.

use std::borrow::Cow;

use encoding_rs::Encoding;
use landfall_contract::Options;
use quick_xml::errors::{Error, IllFormedError};
use quick_xml::events::{BytesStart, Event};

use crate::json::cursor::{Stop, quote};
use crate::text::{BYTE_ORDER_MARK, Text};
use crate::{ReadError, Reader, Rows};

type Events<'a> = quick_xml::Reader<&'a [u8]>;

pub(crate) struct XmlReader {
    text: Text,
    /// Elements that are open around the rows.
    depth: usize,
    found_row: bool,
    /// Some text or element below the root lies outside every row.
    found_other: bool,
    json: Vec<u8>,
}

impl XmlReader {
    pub fn new(text: Text) -> Self {
        Self { text, depth: 0, found_row: false, found_other: false, json: Vec::new() }
    }

    /// Passes one row, or one event outside the rows, and returns its length.
    fn step(&mut self, rows: &mut Rows, options: &Options) -> Result<Result<usize, Stop>, ReadError> {
        let window = self.text.window();
        // The library passes over a mark without counting it. One stands between documents that were joined.
        if window.starts_with(BYTE_ORDER_MARK) {
            return Ok(Ok(BYTE_ORDER_MARK.len()));
        }
        let mut events = events(window);
        let (start, empty) = match next(&mut events) {
            Err(stop) => return Ok(Err(stop)),
            Ok(Event::Start(start)) if is_row(&start, options) => (start, false),
            Ok(Event::Empty(start)) if is_row(&start, options) => (start, true),
            Ok(event) => {
                match event {
                    Event::End(_) if self.depth == 0 => return Ok(Err(Stop::Bad)),
                    Event::End(_) => self.depth -= 1,
                    Event::Start(_) | Event::Empty(_) => {
                        self.found_other |= self.depth > 0;
                        self.depth += usize::from(matches!(event, Event::Start(_)));
                    }
                    Event::Text(text) => self.found_other |= !text.trim_ascii().is_empty(),
                    _ => {}
                }
                return Ok(Ok(events.buffer_position() as usize));
            }
        };
        self.found_row = true;
        self.json.clear();
        let opening_bytes = events.buffer_position() as usize;
        let end = match element(&start, empty, &mut events, options, 1, &mut self.json) {
            Ok(()) if rows.push_json(&self.json) => return Ok(Ok(events.buffer_position() as usize)),
            Ok(()) => events.buffer_position() as usize,
            Err(Stop::Cut) => return Ok(Err(Stop::Cut)),
            Err(Stop::Bad) if empty => opening_bytes,
            Err(Stop::Bad) => {
                let closing = [b"</", start.name().as_ref(), b">"].concat();
                let Some(at) = memchr::memmem::find(window, &closing) else { return Ok(Err(Stop::Cut)) };
                at + closing.len()
            }
        };
        rows.corrupt_record(&window[..end], || self.text.line(0))?;
        Ok(Ok(end))
    }
}

impl Reader for XmlReader {
    fn read(&mut self, rows: &mut Rows) -> Result<bool, ReadError> {
        let options = rows.layout().options.clone();
        while !rows.is_full() {
            if self.text.ended() && self.text.window().is_empty() && self.depth == 0 {
                if self.found_other && !self.found_row {
                    return Err(ReadError(format!(
                        "it has no <{}> element; check `rowTag`, letter case included",
                        options.xml.row_tag
                    )));
                }
                return Ok(false);
            }
            match self.step(rows, &options)? {
                Ok(bytes) => {
                    self.text.check_record(bytes)?;
                    self.text.consume(bytes);
                }
                Err(Stop::Cut) if !self.text.ended() => self.text.extend()?,
                Err(_) => {
                    return Err(ReadError(format!(
                        "the XML is cut off or not well formed at line {}",
                        self.text.line(0)
                    )));
                }
            }
        }
        Ok(true)
    }
}

fn events(text: &[u8]) -> Events<'_> {
    let mut events = Events::from_reader(text);
    let config = events.config_mut();
    (config.check_end_names, config.allow_unmatched_ends) = (false, true);
    events
}

fn next<'a>(events: &mut Events<'a>) -> Result<Event<'a>, Stop> {
    match events.read_event() {
        Ok(Event::Eof) | Err(Error::Syntax(_)) => Err(Stop::Cut),
        Err(Error::IllFormed(IllFormedError::UnclosedReference)) if events.get_ref().is_empty() => Err(Stop::Cut),
        event => event.map_err(|_| Stop::Bad),
    }
}

fn is_row(start: &BytesStart, options: &Options) -> bool {
    let tag = options.xml.row_tag.as_bytes();
    start.name().as_ref() == tag || start.local_name().as_ref() == tag
}

/// Writes an element as a string if it holds only text and is not the row, or else as an object.
fn element(
    start: &BytesStart,
    empty: bool,
    events: &mut Events,
    options: &Options,
    depth: usize,
    out: &mut Vec<u8>,
) -> Result<(), Stop> {
    let xml = &options.xml;
    if depth > options.max_nesting_depth {
        return Err(Stop::Bad);
    }
    let mut members = Members::default();
    for attribute in start.attributes().with_checks(false).filter(|_| !xml.exclude_attributes) {
        let attribute = attribute.map_err(|_| Stop::Bad)?;
        let name =
            if xml.ignore_namespace { attribute.key.local_name().into_inner() } else { attribute.key.into_inner() };
        let value = attribute.unescape_value().map_err(|_| Stop::Bad)?;
        string(&value, options, members.next(&[xml.attribute_prefix.as_bytes(), name].concat()));
    }
    let mut text = Cow::Borrowed("");
    let flush = |text: &mut Cow<str>, members: &mut Members| {
        if !text.trim_ascii().is_empty() {
            string(text, options, members.next(xml.value_tag.as_bytes()));
        }
        *text = Cow::Borrowed("");
    };
    if !empty {
        loop {
            let event = next(events)?;
            match &event {
                Event::Start(child) | Event::Empty(child) => {
                    flush(&mut text, &mut members);
                    let name =
                        if xml.ignore_namespace { child.local_name().into_inner() } else { child.name().into_inner() };
                    element(child, matches!(event, Event::Empty(_)), events, options, depth + 1, members.next(name))?;
                }
                Event::End(end) if end.name() == start.name() => break,
                Event::End(_) => return Err(Stop::Bad),
                Event::Text(part) => text += part.xml10_content().map_err(|_| Stop::Bad)?,
                Event::CData(part) => text += part.xml10_content().map_err(|_| Stop::Bad)?,
                Event::GeneralRef(reference) => match reference.resolve_char_ref().map_err(|_| Stop::Bad)? {
                    Some(character) => text.to_mut().push(character),
                    None => {
                        text += quick_xml::escape::resolve_xml_entity(&reference.decode().map_err(|_| Stop::Bad)?)
                            .ok_or(Stop::Bad)?
                    }
                },
                _ => {}
            }
        }
    }
    if members.0.is_empty() && depth > 1 {
        string(&text, options, out);
    } else {
        flush(&mut text, &mut members);
        members.write(out);
    }
    Ok(())
}

fn string(text: &str, options: &Options, out: &mut Vec<u8>) {
    match if options.xml.trim { text.trim_ascii() } else { text } {
        text if options.null_value.as_deref() == Some(text) => out.extend_from_slice(b"null"),
        text => quote(text.as_bytes(), out),
    }
}

/// An element's attributes and children by name: how many there are, and their JSON joined by commas.
#[derive(Default)]
struct Members(indexmap::IndexMap<Vec<u8>, (usize, Vec<u8>), foldhash::fast::RandomState>);

impl Members {
    /// Where to write the next value of this name.
    fn next(&mut self, name: &[u8]) -> &mut Vec<u8> {
        let (count, json) = self.0.entry(name.to_vec()).or_default();
        *count += 1;
        if *count > 1 {
            json.push(b',');
        }
        json
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.push(b'{');
        for (at, (name, (count, json))) in self.0.iter().enumerate() {
            if at > 0 {
                out.push(b',');
            }
            quote(name, out);
            out.extend_from_slice(if *count > 1 { b":[" } else { b":" });
            out.extend_from_slice(json);
            if *count > 1 {
                out.push(b']');
            }
        }
        out.push(b'}');
    }
}

/// The encoding in `<?xml ... encoding="..."?>`. A declaration that reads as ASCII cannot really be UTF-16.
pub(crate) fn declared_encoding(head: &[u8]) -> Option<&'static Encoding> {
    let Ok(Event::Decl(declaration)) = events(head).read_event() else { return None };
    Encoding::for_label_no_replacement(&declaration.encoding()?.ok()?).map(Encoding::output_encoding)
}
