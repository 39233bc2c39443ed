//! Finds the records in a JSON file: lines, joined values, pretty documents, a top-level array, or an envelope's array.

pub(crate) mod cursor;
pub(crate) mod decode;
mod relax;
pub(crate) mod variant;

use landfall_contract::Options;

use crate::text::{BYTE_ORDER_MARK, Text};
use crate::{ReadError, Reader, Rows};
use cursor::{Cursor, Stop};

pub(crate) struct JsonReader {
    text: Text,
    place: Place,
    /// The envelope objects that are open around `place`.
    envelopes: usize,
    found_path: bool,
    /// Known once reading has begun: rows stand at the top level, and no comment can hide a line.
    splittable: bool,
    respelled: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    TopLevel,
    BeforeElement,
    AfterElement,
    BeforeMember,
    AfterMember,
}

/// Why one step could not be taken.
enum Halt {
    Stop(Stop),
    Fail(ReadError),
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl From<ReadError> for Halt {
    fn from(error: ReadError) -> Self {
        Self::Fail(error)
    }
}

impl Reader for JsonReader {
    fn read(&mut self, rows: &mut Rows) -> Result<bool, ReadError> {
        let options = rows.layout().options.clone();
        self.splittable = options.json.record_path.is_empty() && !options.json.comments;
        while !rows.is_full() {
            let window = self.text.window();
            let blank = window.len() - window.trim_ascii_start().len();
            self.text.consume(blank);
            if self.text.window().is_empty() && self.text.ended() && self.place == Place::TopLevel {
                return Ok(false);
            }
            match self.step(rows, &options) {
                Ok(bytes) => {
                    self.text.check_record(bytes)?;
                    self.text.consume(bytes);
                }
                Err(Halt::Stop(Stop::Cut)) if !self.text.ended() => self.text.extend()?,
                Err(Halt::Stop(stop)) => {
                    let what = if stop == Stop::Cut {
                        "is cut off"
                    } else {
                        "has a syntax error, or nests deeper than maxNestingDepth,"
                    };
                    let line = self.text.line(0);
                    return Err(ReadError(format!(
                        "the JSON document that holds the rows {what} in the value at line {line}"
                    )));
                }
                Err(Halt::Fail(error)) => return Err(error),
            }
        }
        Ok(true)
    }

    fn split(&mut self) -> Result<Option<Box<dyn Reader>>, ReadError> {
        if !self.splittable || self.place != Place::TopLevel {
            return Ok(None);
        }
        Ok(self.text.split(last_line_boundary)?.map(|piece| Box::new(Self::new(piece)) as _))
    }
}

impl JsonReader {
    pub fn new(text: Text) -> Self {
        Self { text, place: Place::TopLevel, envelopes: 0, found_path: false, splittable: false, respelled: Vec::new() }
    }

    /// Passes one record or one piece of the structure around the records, and returns its length.
    #[inline(always)]
    fn step(&mut self, rows: &mut Rows, options: &Options) -> Result<usize, Halt> {
        let window = self.text.window();
        let mut cursor = Cursor::new(window, options.json.non_numeric_numbers);
        let path = &options.json.record_path;
        match relax::comment(window, &options.json) {
            Ok(None) => {}
            Err(_) if self.text.ended() && window.starts_with(b"//") => return Ok(window.len()),
            Err(_) if self.text.ended() => {}
            comment => return Ok(comment?.unwrap_or_default()),
        }
        let after_array = if self.envelopes > 0 { Place::AfterMember } else { Place::TopLevel };
        self.place = match self.place {
            Place::TopLevel if window.starts_with(BYTE_ORDER_MARK) => return Ok(BYTE_ORDER_MARK.len()),
            Place::TopLevel if !path.is_empty() => {
                if cursor.peek()? != b'{' || !cursor.enter(b'}')? {
                    return Err(self.lacks_path(options).into());
                }
                (self.envelopes, self.found_path) = (1, false);
                Place::BeforeMember
            }
            Place::TopLevel => match opens_rows(window, self.text.ended())? {
                true if cursor.enter(b']')? => Place::BeforeElement,
                true => Place::TopLevel,
                false => return self.top_level_record(rows, options),
            },
            Place::BeforeElement => {
                match record(window, rows, options, &mut self.respelled) {
                    Err(Stop::Bad) => {}
                    bytes => return Ok(bytes.inspect(|_| self.place = Place::AfterElement)?),
                }
                // What is well formed and no row, such as a number or an object that nests too deep, is one corrupt record.
                let value = cursor.skip_any_depth()?;
                // A number is complete only once something else follows it.
                cursor.peek()?;
                rows.corrupt_record(value, || self.text.line(0))?;
                Place::AfterElement
            }
            Place::AfterElement if cursor.next_member(b']')? => Place::BeforeElement,
            Place::AfterElement => after_array,
            Place::BeforeMember => {
                let on_path = cursor
                    .key()?
                    .text(&mut self.respelled)
                    .is_some_and(|key| key.eq_ignore_ascii_case(path[self.envelopes - 1].as_bytes()));
                match (cursor.peek()?, self.envelopes == path.len()) {
                    (b'[', true) if on_path => {
                        self.found_path = true;
                        if cursor.enter(b']')? { Place::BeforeElement } else { Place::AfterMember }
                    }
                    (b'{', false) if on_path => {
                        let more = cursor.enter(b'}')?;
                        self.envelopes += usize::from(more);
                        if more { Place::BeforeMember } else { Place::AfterMember }
                    }
                    _ => cursor
                        .skip(options.max_nesting_depth)
                        .and_then(|_| cursor.peek())
                        .map(|_| Place::AfterMember)?,
                }
            }
            Place::AfterMember if cursor.next_member(b'}')? => Place::BeforeMember,
            Place::AfterMember if self.envelopes == 1 && !self.found_path => {
                return Err(self.lacks_path(options).into());
            }
            Place::AfterMember => {
                self.envelopes -= 1;
                if self.envelopes > 0 { Place::AfterMember } else { Place::TopLevel }
            }
        };
        Ok(cursor.at)
    }

    #[inline(always)]
    fn top_level_record(&mut self, rows: &mut Rows, options: &Options) -> Result<usize, Halt> {
        let (window, ended) = (self.text.window(), self.text.ended());
        match record(window, rows, options, &mut self.respelled) {
            Ok(bytes) => Ok(bytes),
            Err(Stop::Cut) if !ended => Err(Stop::Cut.into()),
            Err(_) => {
                let end = bad_text_end(window).or(ended.then_some(window.len())).ok_or(Stop::Cut)?;
                rows.corrupt_record(window[..end].trim_ascii_end(), || self.text.line(0))?;
                Ok(end)
            }
        }
    }

    fn lacks_path(&self, options: &Options) -> ReadError {
        let (line, path) = (self.text.line(0), options.json.record_path.join("."));
        ReadError(format!(
            "the value at line {line} has no array under `{path}` (recordPath); leave such files out with pathGlobFilter"
        ))
    }
}

/// Adds the object at the start of `text` as a row, and returns its length.
#[inline(always)]
fn record(text: &[u8], rows: &mut Rows, options: &Options, respelled: &mut Vec<u8>) -> Result<usize, Stop> {
    let non_finite = options.json.non_numeric_numbers;
    let mut cursor = Cursor::new(text, non_finite);
    match rows.json_record(&mut cursor) {
        Err(Stop::Bad) if text.starts_with(b"{") => {
            let bytes = relax::respell(text, &options.json, options.max_nesting_depth, respelled)?;
            rows.json_record(&mut Cursor::new(respelled, non_finite)).map(|()| bytes).map_err(|_| Stop::Bad)
        }
        decoded => decoded.map(|()| cursor.at),
    }
}

/// Whether the text opens an array of rows: `[{` or `[]`.
#[inline(always)]
fn opens_rows(text: &[u8], ended: bool) -> Result<bool, Stop> {
    match text.strip_prefix(b"[").map(|rest| rest.trim_ascii_start().first()) {
        Some(None) if !ended => Err(Stop::Cut),
        Some(Some(b'{' | b']')) => Ok(true),
        _ => Ok(false),
    }
}

/// Bad text runs up to the next `}{`, or to the next line that is neither indented nor a closing bracket.
fn bad_text_end(text: &[u8]) -> Option<usize> {
    memchr::memchr3_iter(b'}', b'\n', b'\r', text).map(|at| at + 1).find(|&next| {
        match (text[next - 1], text.get(next)) {
            (b'}', following) => following == Some(&b'{'),
            (_, following) => following.is_some_and(|byte| !b" \t\r\n}]".contains(byte)),
        }
    })
}

/// The last place where a line ends in `}` and the next starts with `{`. No string holds a line end, and inside any
/// value a comma would stand between them, so a record begins there whatever came before.
fn last_line_boundary(text: &[u8]) -> Option<usize> {
    memchr::memrchr_iter(b'\n', text)
        .map(|at| at + 1)
        .find(|&next| text.get(next) == Some(&b'{') && text[..next].trim_ascii_end().ends_with(b"}"))
}
