//! Java's date patterns (`dd/MM/yyyy HH:mm[:ss]`), as Spark's `dateFormat` and `timestampFormat` take them.
//!
//! Matching is strict where leniency would misread: `yyyy` needs four digits, and no field rolls over.

use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeZone};
use chrono_tz::Tz;

/// Month names in English, German, French, Spanish, Portuguese, Italian and Dutch.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février febrero fevereiro febbraio februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dezembro dicembre",
];

/// The longest name in the time zone database is shorter.
const MAX_REGION_BYTES: usize = 40;

#[derive(Clone, Debug, PartialEq)]
pub struct DatePattern(Vec<Part>);

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Literal(char),
    Letter(char, usize),
    Optional(Vec<Part>),
}

/// A wall-clock time, with the zone that its text gave.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub local: NaiveDateTime,
    pub zone: Option<Zone>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Zone {
    OffsetSeconds(i32),
    Named(Tz),
}

#[derive(Clone, Copy, Default)]
struct Found {
    year: Option<u32>,
    month: Option<u32>,
    day: Option<u32>,
    day_of_year: Option<u32>,
    hour: u32,
    afternoon: bool,
    minute: u32,
    second: u32,
    nanosecond: u32,
    zone: Option<Zone>,
}

impl DatePattern {
    pub fn parse(pattern: &str) -> Result<Self, String> {
        let mut open = Vec::new();
        let mut parts = Vec::new();
        let mut letters = String::new();
        let mut chars = pattern.chars().peekable();
        let mut quoted = false;
        while let Some(c) = chars.next() {
            match c {
                '\'' if chars.next_if_eq(&'\'').is_some() => parts.push(Part::Literal('\'')),
                '\'' => quoted = !quoted,
                _ if quoted => parts.push(Part::Literal(c)),
                '[' if open.len() < 8 => open.push(std::mem::take(&mut parts)),
                ']' => {
                    let inner = std::mem::replace(&mut parts, open.pop().ok_or("a `]` closes nothing")?);
                    parts.push(Part::Optional(inner));
                }
                '%' => return Err("expected a Java pattern such as `dd/MM/yyyy HH:mm`, not strftime's `%`".into()),
                _ if "yuMLdDHhKkmsSaEXxZOVz".contains(c) => {
                    letters.push(c);
                    parts.push(Part::Letter(c, 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count()));
                }
                'Y' => return Err("`Y` is Java's week-based year; write `yyyy`".into()),
                _ if c.is_ascii_alphabetic() => return Err(format!("`{c}` is no pattern letter; quote it as '{c}'")),
                _ => parts.push(Part::Literal(c)),
            }
        }
        let has = |any: &str| letters.contains(|c| any.contains(c));
        match () {
            () if quoted || !open.is_empty() => Err("a quote or `[` is never closed".into()),
            () if !has("yu") => Err("the pattern has no year (`yyyy`)".into()),
            () if has("d") && !has("ML") => Err("the pattern has a day but no month (`MM`; `mm` is the minute)".into()),
            () if has("D") && has("ML") => {
                Err("`D` is the day of the year; write `dd` for the day of the month".into())
            }
            () if has("hK") && !has("a") => {
                Err("`hh` is a 12-hour clock and needs `a` for AM or PM; or write `HH`".into())
            }
            () => Ok(Self(parts)),
        }
    }

    pub fn read(&self, text: &str) -> Option<Moment> {
        let mut found = Found::default();
        if !read_parts(&self.0, text, &mut found)?.is_empty() {
            return None;
        }
        let year = found.year? as i32;
        let day = match found.day_of_year {
            Some(ordinal) => NaiveDate::from_yo_opt(year, ordinal)?,
            None => NaiveDate::from_ymd_opt(year, found.month.unwrap_or(1), found.day.unwrap_or(1))?,
        };
        let hour = found.hour + if found.afternoon && found.hour < 12 { 12 } else { 0 };
        Some(Moment {
            local: day.and_hms_nano_opt(hour, found.minute, found.second, found.nanosecond)?,
            zone: found.zone,
        })
    }
}

impl Part {
    fn is_number(&self) -> bool {
        matches!(self, Self::Letter(c, count) if "yudDHhKkmsS".contains(*c) || ("ML".contains(*c) && *count < 3))
    }

    fn starts_with_number(&self) -> bool {
        match self {
            Self::Optional(inner) => inner.first().is_some_and(Self::starts_with_number),
            part => part.is_number(),
        }
    }
}

impl Moment {
    /// Since 1970: in UTC if it has a zone, or else on the wall clock.
    pub fn micros(self) -> Option<i64> {
        self.zone.unwrap_or(Zone::OffsetSeconds(0)).to_utc(self.local.and_utc().timestamp_micros())
    }
}

impl Zone {
    /// The instant of a wall-clock time. As in Java, a repeated hour is the earlier one; a skipped hour has no instant.
    pub fn to_utc(self, local_micros: i64) -> Option<i64> {
        match self {
            Self::OffsetSeconds(offset) => local_micros.checked_sub(i64::from(offset) * 1_000_000),
            Self::Named(zone) => {
                let local = DateTime::from_timestamp_micros(local_micros)?.naive_utc();
                Some(zone.from_local_datetime(&local).earliest()?.timestamp_micros())
            }
        }
    }

    /// Reads `Z`, `UTC`, `+02`, `-0330`, `GMT+05:30` or `Europe/Paris` from the start of `text`.
    pub fn read(text: &str) -> Option<(Self, &str)> {
        let (name, after_name) = split_while(text, |c| c.is_ascii_alphabetic() || c == '/' || c == '_');
        // Abbreviations such as CST or IST name several zones, so only regions are looked up.
        if name.contains('/') {
            // Some go on past their letters, as `Etc/GMT+5` and `America/Port-au-Prince` do.
            let region = |end: usize| Some((Self::Named(text.get(..end)?.parse().ok()?), &text[end..]));
            let more = after_name.bytes().take_while(|c| c.is_ascii_alphanumeric() || b"+-".contains(c));
            return (name.len()..=name.len() + more.take(MAX_REGION_BYTES).count()).rev().find_map(region);
        }
        if !["", "Z", "z", "UTC", "GMT"].contains(&name) {
            return None;
        }
        let sign = match after_name.as_bytes().first() {
            Some(b'+') => 1,
            Some(b'-') => -1,
            _ => return (!name.is_empty()).then_some((Self::OffsetSeconds(0), after_name)),
        };
        let (hours, rest) = digits(&after_name[1..], 1, 2)?;
        let (minutes, rest) = digits(rest.strip_prefix(':').unwrap_or(rest), 2, 2).unwrap_or((0, rest));
        (hours <= 18 && minutes < 60)
            .then_some((Self::OffsetSeconds(sign * (hours * 3600 + minutes * 60) as i32), rest))
    }
}

fn read_parts<'a>(parts: &[Part], mut text: &'a str, found: &mut Found) -> Option<&'a str> {
    for (at, part) in parts.iter().enumerate() {
        text = match part {
            Part::Literal(' ') => text.strip_prefix([' ', '\u{a0}', '\u{202f}'])?.trim_start_matches(' '),
            Part::Literal(c) => text.strip_prefix(*c)?,
            Part::Letter(letter, count) => {
                // A fraction that comes last may have any number of digits.
                let follows = *letter != 'S' && parts[..at].last().is_some_and(Part::is_number);
                let packed = follows || parts.get(at + 1).is_some_and(Part::starts_with_number);
                read_letter(*letter, *count, packed, text, found)?
            }
            Part::Optional(inner) => {
                let mut trial = *found;
                read_parts(inner, text, &mut trial).inspect(|_| *found = trial).unwrap_or(text)
            }
        };
    }
    Some(text)
}

/// A `packed` number has another right beside it, so only its full width tells them apart.
fn read_letter<'a>(letter: char, count: usize, packed: bool, text: &'a str, found: &mut Found) -> Option<&'a str> {
    let number = |most: usize| digits(text, if packed { count.min(most) } else { 1 }, most);
    let word = || split_while(text, char::is_alphabetic);
    let (value, rest) = match (letter, count) {
        ('y' | 'u', 2) => digits(text, 2, 2).map(|(year, rest)| (2000 + year, rest))?,
        ('y' | 'u', _) => digits(text, 4, 4)?,
        ('M' | 'L', 3..) => (month(word().0)?, word().1),
        ('E', _) => return Some(word()).filter(|(name, _)| name.len() > 1).map(|(_, rest)| rest),
        ('a', _) => (["am", "pm"].iter().position(|half| word().0.eq_ignore_ascii_case(half))? as u32, word().1),
        ('D', _) => number(3)?,
        ('S', _) => {
            let (fraction, rest) = number(if packed { count.min(9) } else { 9 })?;
            (fraction * 10u32.pow(9 - (text.len() - rest.len()) as u32), rest)
        }
        ('X' | 'x' | 'Z' | 'O' | 'V' | 'z', _) => {
            return Zone::read(text).map(|(zone, rest)| (found.zone = Some(zone), rest).1);
        }
        _ => number(2)?,
    };
    match letter {
        'y' | 'u' => found.year = Some(value),
        'M' | 'L' => found.month = Some(value),
        'd' => found.day = Some(value),
        'D' => found.day_of_year = Some(value),
        'H' => found.hour = value,
        'k' => found.hour = (1..=24).contains(&value).then_some(value % 24)?,
        'h' => found.hour = (1..=12).contains(&value).then_some(value % 12)?,
        'K' => found.hour = (value < 12).then_some(value)?,
        'a' => found.afternoon = value == 1,
        'm' => found.minute = value,
        's' => found.second = value,
        _ => found.nanosecond = value,
    }
    Some(rest)
}

/// The one month whose name, in any of the known languages, starts with `word`.
fn month(word: &str) -> Option<u32> {
    let word = word.to_lowercase();
    let mut matches = (1..).zip(MONTHS).filter(|(_, names)| names.split(' ').any(|name| name.starts_with(&word)));
    let (month, _) = matches.next()?;
    (word.chars().count() >= 3 && matches.next().is_none()).then_some(month)
}

fn digits(text: &str, least: usize, most: usize) -> Option<(u32, &str)> {
    let count = text.bytes().take(most).take_while(u8::is_ascii_digit).count();
    Some((text[..count].parse().ok().filter(|_| count >= least)?, &text[count..]))
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}
