//! A pull scanner over JSON text that may end in the middle of a value.
//!
//! It differs from the libraries where landfall's rules do: half a surrogate pair is a value to rescue, not a syntax
//! error; depth is limited by the contract; and running out of text is told apart from bad text.

use wide::{CmpEq, u8x32};

use crate::convert::number::Number;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stop {
    /// The text ended; more of it may complete the value.
    Cut,
    Bad,
}

pub(crate) struct Cursor<'a> {
    text: &'a [u8],
    pub at: usize,
    non_finite: bool,
}

/// A string token, quotes included.
#[derive(Clone, Copy)]
pub(crate) struct Quoted<'a> {
    pub raw: &'a [u8],
    escaped: bool,
}

impl<'a> Quoted<'a> {
    /// The string's characters, or `None` if it holds half a surrogate pair.
    #[inline(always)]
    pub fn text<'b>(self, scratch: &'b mut Vec<u8>) -> Option<&'b [u8]>
    where
        'a: 'b,
    {
        if self.escaped { unescape(self.raw, scratch) } else { Some(&self.raw[1..self.raw.len() - 1]) }
    }
}

fn unescape<'b>(raw: &[u8], out: &'b mut Vec<u8>) -> Option<&'b [u8]> {
    out.clear();
    out.extend_from_slice(jiter::Jiter::new(raw).next_str().ok()?.as_bytes());
    Some(out)
}

/// A bit for each quote, backslash and control character.
#[inline(always)]
fn specials(lanes: &[u8; 32]) -> u32 {
    let bytes = u8x32::new(*lanes);
    let control = bytes.min(u8x32::splat(0x1f)).cmp_eq(bytes);
    (bytes.cmp_eq(u8x32::splat(b'"')) | bytes.cmp_eq(u8x32::splat(b'\\')) | control).move_mask() as u32
}

/// What the byte after a backslash stands for, or 0. A table, because a branch for each would be hard to predict.
const ESCAPED: [u8; 256] = {
    let (mut table, pairs, mut at) = ([0; 256], b"\"\"\\\\//b\x08f\x0cn\nr\rt\t", 0);
    while at < pairs.len() {
        table[pairs[at] as usize] = pairs[at + 1];
        at += 2;
    }
    table
};

fn append_code_unit(hex: [u8; 4], out: &mut Vec<u8>) -> Option<()> {
    let unit = hex.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)?))?;
    out.extend_from_slice(char::from_u32(unit)?.encode_utf8(&mut [0; 4]).as_bytes());
    Some(())
}

/// Appends valid UTF-8 as a JSON string.
pub fn quote(text: &[u8], out: &mut Vec<u8>) {
    serde_json::to_writer(out, &String::from_utf8_lossy(text)).expect("writing to memory cannot fail");
}

impl<'a> Cursor<'a> {
    /// `non_finite` admits the words `NaN`, `Infinity` and `-Infinity`.
    pub fn new(text: &'a [u8], non_finite: bool) -> Self {
        Self { text, at: 0, non_finite }
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    #[inline(always)]
    pub fn since(&self, start: usize) -> &'a [u8] {
        &self.text[start..self.at]
    }

    /// Moves to the next token and returns its first byte.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<u8, Stop> {
        loop {
            match *self.text.get(self.at).ok_or(Stop::Cut)? {
                byte if byte > b' ' => return Ok(byte),
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                _ => return Err(Stop::Bad),
            }
        }
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> Result<bool, Stop> {
        let found = self.peek()? == byte;
        self.at += usize::from(found);
        Ok(found)
    }

    /// Steps over an opening bracket. Returns whether a member follows, or else steps over `close` too.
    #[inline(always)]
    pub fn enter(&mut self, close: u8) -> Result<bool, Stop> {
        self.at += 1;
        Ok(!self.eat(close)?)
    }

    /// Steps over what follows a member. Returns whether there is another.
    #[inline(always)]
    pub fn next_member(&mut self, close: u8) -> Result<bool, Stop> {
        let byte = self.peek()?;
        self.at += 1;
        if byte == b',' || byte == close { Ok(byte == b',') } else { Err(Stop::Bad) }
    }

    /// A key and its colon.
    #[inline(always)]
    pub fn key(&mut self) -> Result<Quoted<'a>, Stop> {
        if self.peek()? != b'"' {
            return Err(Stop::Bad);
        }
        let key = self.string()?;
        if self.eat(b':')? { Ok(key) } else { Err(Stop::Bad) }
    }

    /// The string whose opening quote is at the cursor.
    #[inline(always)]
    pub fn string(&mut self) -> Result<Quoted<'a>, Stop> {
        let (start, mut escaped) = (self.at, false);
        let mut at = start + 1;
        loop {
            at = self.next_special(at)?;
            match self.text[at] {
                b'"' => break,
                b'\\' => (at, escaped) = (self.after_escape(at)?, true),
                _ => return Err(Stop::Bad),
            }
        }
        self.at = at + 1;
        Ok(Quoted { raw: self.since(start), escaped })
    }

    /// The fast path for `string`: scans, unescapes and appends in one pass. At anything unusual, such as a surrogate or
    /// the end of the text, it returns false and has changed nothing.
    #[inline(always)]
    pub fn append_string(&mut self, out: &mut Vec<u8>) -> bool {
        let (before, mut at) = (out.len(), self.at + 1);
        while let Some(lanes) = self.text[at..].first_chunk() {
            let (plain, length) = (specials(lanes).trailing_zeros() as usize, out.len());
            out.extend_from_slice(lanes);
            if plain == lanes.len() {
                at += lanes.len();
                continue;
            }
            out.truncate(length + plain);
            at += plain;
            match self.text[at..] {
                [b'"', ..] => {
                    self.at = at + 1;
                    return true;
                }
                [b'\\', letter, ..] if ESCAPED[usize::from(letter)] != 0 => {
                    out.push(ESCAPED[usize::from(letter)]);
                    at += 2;
                }
                [b'\\', b'u', a, b, c, d, ..] if append_code_unit([a, b, c, d], out).is_some() => at += 6,
                _ => break,
            }
        }
        out.truncate(before);
        false
    }

    /// The next quote, backslash or control character.
    #[inline(always)]
    fn next_special(&self, mut at: usize) -> Result<usize, Stop> {
        while let Some(lanes) = self.text[at..].first_chunk() {
            match specials(lanes) {
                0 => at += lanes.len(),
                found => return Ok(at + found.trailing_zeros() as usize),
            }
        }
        self.text[at..]
            .iter()
            .position(|byte| matches!(byte, b'"' | b'\\' | 0..0x20))
            .map(|found| at + found)
            .ok_or(Stop::Cut)
    }

    fn after_escape(&self, at: usize) -> Result<usize, Stop> {
        match &self.text[at + 1..] {
            [] => Err(Stop::Cut),
            [letter, ..] if ESCAPED[usize::from(*letter)] != 0 => Ok(at + 2),
            [b'u', hex @ ..] if hex.iter().take(4).all(u8::is_ascii_hexdigit) => {
                if hex.len() < 4 {
                    Err(Stop::Cut)
                } else {
                    Ok(at + 6)
                }
            }
            _ => Err(Stop::Bad),
        }
    }

    /// The number at the cursor, if there is a well-formed one.
    #[inline(always)]
    pub fn number(&mut self) -> Option<Number<'a>> {
        let number = Number::scan(self.rest()).filter(|number| number.tidy && !number.padded)?;
        self.at += number.text.len();
        Some(number)
    }

    /// `true`, `false`, `null` or a non-finite number. Anything else here is bad, or is a token that was cut.
    #[inline]
    pub fn word(&mut self) -> Result<&'a [u8], Stop> {
        const WORDS: [&[u8]; 6] = [b"true", b"false", b"null", b"NaN", b"Infinity", b"-Infinity"];
        let rest = self.rest();
        match WORDS[..if self.non_finite { 6 } else { 3 }].iter().find(|word| rest.starts_with(word)) {
            Some(word) => {
                self.at += word.len();
                Ok(word)
            }
            None if rest.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)) => Err(Stop::Cut),
            None => Err(Stop::Bad),
        }
    }

    /// Like `skip`, with a stack of its own in place of a limit.
    pub fn skip_any_depth(&mut self) -> Result<&'a [u8], Stop> {
        self.peek()?;
        let (start, mut closers) = (self.at, Vec::new());
        loop {
            if closers.last() == Some(&b'}') {
                self.key()?;
            }
            match self.peek()? {
                open @ (b'{' | b'[') if self.enter(open + 2)? => {
                    closers.push(open + 2);
                    continue;
                }
                b'{' | b'[' => {}
                _ => drop(self.skip(0)?),
            }
            while let Some(&close) = closers.last()
                && !self.next_member(close)?
            {
                closers.pop();
            }
            if closers.is_empty() {
                return Ok(self.since(start));
            }
        }
    }

    /// Checks and returns the next value, which may open at most `depth` levels.
    pub fn skip(&mut self, depth: usize) -> Result<&'a [u8], Stop> {
        let first = self.peek()?;
        let start = self.at;
        match first {
            b'"' => drop(self.string()?),
            b'{' | b'[' => {
                // In ASCII each closing bracket is two after its opening one.
                let (close, inner) = (first + 2, depth.checked_sub(1).ok_or(Stop::Bad)?);
                let mut more = self.enter(close)?;
                while more {
                    if first == b'{' {
                        self.key()?;
                    }
                    match self.peek()? {
                        b'"' => drop(self.string()?),
                        _ => drop(self.skip(inner)?),
                    }
                    more = self.next_member(close)?;
                }
            }
            _ if self.number().is_some() => {}
            _ => drop(self.word()?),
        }
        Ok(self.since(start))
    }
}

#[cfg(test)]
mod tests {
    use super::Cursor;

    #[test]
    fn strings_read_as_serde_json_reads_them() {
        let parts: Vec<&str> =
            r#"a é \" \\ \/ \b \f \n \r \t \u00e9 \u0000 \ud83d \uDE00 u sixteen-bytes-or-more"#.split(' ').collect();
        let (mut rng, mut scratch) = (fastrand::Rng::with_seed(1), Vec::new());
        for _ in 0..5000 {
            let text =
                format!("\"{}\"", (0..rng.usize(..6)).map(|_| parts[rng.usize(..parts.len())]).collect::<String>());
            let expected = serde_json::from_str::<String>(&text).ok();
            let expected = expected.as_deref().map(str::as_bytes);
            assert_eq!(Cursor::new(text.as_bytes(), false).string().unwrap().text(&mut scratch), expected, "{text}");

            let spaces = rng.usize(..64);
            let followed = format!("{text}{}", " ".repeat(spaces));
            let (mut cursor, mut out) = (Cursor::new(followed.as_bytes(), false), b"before".to_vec());
            if cursor.append_string(&mut out) {
                assert_eq!((out.strip_prefix(b"before"), cursor.at), (expected, text.len()), "{text}");
            } else {
                assert_eq!((&out[..], cursor.at), (&b"before"[..], 0));
                assert!(spaces < 32 || text.to_lowercase().contains(r"\ud"), "{text} is usual");
            }
        }
    }
}
