//! Respells a record in one of Spark's lenient JSON dialects as strict JSON, so that one decoder serves them all.

use landfall_contract::options::JsonOptions;

use super::cursor::Stop;

/// Respells the object at the start of `text` into `out`, and returns the bytes that it took.
pub(super) fn respell(text: &[u8], options: &JsonOptions, max_depth: usize, out: &mut Vec<u8>) -> Result<usize, Stop> {
    let (mut at, mut depth, mut previous) = (0, 0, b'[');
    out.clear();
    loop {
        let rest = &text[at..];
        let byte = *rest.first().ok_or(Stop::Cut)?;
        if let Some(bytes) = comment(rest, options)? {
            at += bytes;
            continue;
        }
        let word_bytes = rest
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"_$+-.".contains(byte) || **byte > 127)
            .count();
        at += match byte {
            b'"' => string(rest, options, out)?,
            b'\'' if options.single_quotes => string(rest, options, out)?,
            _ if word_bytes > 0 => word(&rest[..word_bytes], &rest[word_bytes..], options, out)?,
            _ => {
                // Stopping at the first bracket out of place keeps the cost of a bad record to its own length.
                match byte {
                    b'{' | b'[' if depth < max_depth && b":,[".contains(&previous) => depth += 1,
                    b'}' | b']' if depth > 0 => depth -= 1,
                    b':' | b',' | b' ' | b'\t' | b'\r' | b'\n' => {}
                    _ => return Err(Stop::Bad),
                }
                out.push(byte);
                1
            }
        };
        if depth == 0 {
            return Ok(at);
        }
        if !byte.is_ascii_whitespace() {
            let starts_value = word_bytes > 0 || b"\"'".contains(&byte);
            if starts_value && !b":,[{".contains(&previous) {
                return Err(Stop::Bad);
            }
            previous = byte;
        }
    }
}

/// The length of the comment at the start of `text`, if comments are allowed and one is there.
pub(super) fn comment(text: &[u8], options: &JsonOptions) -> Result<Option<usize>, Stop> {
    let end = match text {
        _ if !options.comments => return Ok(None),
        [b'/'] => None,
        [b'/', b'/', ..] => memchr::memchr2(b'\n', b'\r', text),
        [b'/', b'*', rest @ ..] => memchr::memmem::find(rest, b"*/").map(|at| at + 4),
        _ => return Ok(None),
    };
    end.map(Some).ok_or(Stop::Cut)
}

fn word(word: &[u8], after: &[u8], options: &JsonOptions, out: &mut Vec<u8>) -> Result<usize, Stop> {
    let next = *after.trim_ascii_start().first().ok_or(Stop::Cut)?;
    if options.unquoted_names && next == b':' {
        super::cursor::quote(word, out);
        return Ok(word.len());
    }
    let (sign, mut digits) = word.split_at(usize::from(word[0] == b'-'));
    while let (true, [b'0', b'0'..=b'9', ..]) = (options.leading_zeros, digits) {
        digits = &digits[1..];
    }
    out.extend_from_slice(sign);
    out.extend_from_slice(digits);
    Ok(word.len())
}

fn string(text: &[u8], options: &JsonOptions, out: &mut Vec<u8>) -> Result<usize, Stop> {
    let mut at = 1;
    out.push(b'"');
    loop {
        match text[at..] {
            [] | [b'\\'] => return Err(Stop::Cut),
            [end, ..] if end == text[0] => break,
            [b'\\', escaped, ..] => {
                let plain =
                    escaped == b'\'' && text[0] == b'\'' || options.any_escape && !b"\"\\/bfnrtu".contains(&escaped);
                out.extend_from_slice(&text[at + usize::from(plain)..at + 2]);
                at += 1;
            }
            [b'\n' | b'\r', ..] => return Err(Stop::Bad),
            [b'"', ..] => out.extend_from_slice(b"\\\""),
            [control @ 0..0x20, ..] if options.control_characters => {
                out.extend_from_slice(format!("\\u{control:04x}").as_bytes())
            }
            [byte, ..] => out.push(byte),
        }
        at += 1;
    }
    out.push(b'"');
    Ok(at + 1)
}
