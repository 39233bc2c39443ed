//! Text to typed values, written once for JSON, CSV, XML and folder names.

pub(crate) mod number;
pub(crate) mod time;

use std::sync::Arc;

use landfall_contract::options::TimestampFormat;
use landfall_contract::{DatePattern, Options};
use number::{Number, delocalize};
use time::{DAY_MICROS, LastDay, Written, parse_iso, to_utc};

/// The years 1 to 9999, in microseconds. An epoch number outside them is in another unit than the contract says.
const EPOCH_RANGE: std::ops::Range<i64> = -62_135_596_800_000_000..253_402_300_800_000_000;

pub(crate) struct Converter {
    pub options: Arc<Options>,
    /// Some timestamp lost digits finer than a microsecond.
    pub cut_digits: bool,
    only_iso_in_utc: bool,
    last_day: LastDay,
    respelled: Vec<u8>,
}

impl Converter {
    pub fn new(options: Arc<Options>) -> Self {
        let only_iso_in_utc = options.timestamp_format == TimestampFormat::Iso
            && options.date_format.is_none()
            && options.time_zone.is_none();
        Self { options, only_iso_in_utc, last_day: LastDay::EPOCH, cut_digits: false, respelled: Vec::new() }
    }

    /// Reads a number in the contract's locale. `007` and `+1` are numbers only in a `declared` column.
    #[inline(always)]
    pub fn number<'a>(&'a mut self, text: &'a [u8], declared: bool) -> Option<Number<'a>> {
        let text = match self.options.number_style {
            Some(style) => delocalize(text, style, &mut self.respelled).map(|()| &self.respelled[..])?,
            None => text,
        };
        Number::parse(text).filter(|number| declared || !number.padded)
    }

    pub fn non_finite(&self, text: &[u8]) -> Option<f64> {
        let csv = &self.options.csv;
        match text {
            _ if text == b"NaN" || text == csv.nan_value.as_bytes() => Some(f64::NAN),
            _ if text == b"Infinity" || text == csv.positive_infinity.as_bytes() => Some(f64::INFINITY),
            _ if text == b"-Infinity" || text == csv.negative_infinity.as_bytes() => Some(f64::NEG_INFINITY),
            _ => None,
        }
    }

    /// Days since 1970. A time of day, or a zone, would be lost, so such a text is no date.
    #[inline]
    pub fn date(&self, text: &[u8]) -> Option<i32> {
        let written = read(self.options.date_format.as_ref(), text)?;
        (!written.zoned && written.micros % DAY_MICROS == 0).then_some((written.micros / DAY_MICROS) as i32)
    }

    /// Microseconds since 1970: in UTC if `zoned`, or else on the wall clock.
    #[inline(always)]
    pub fn timestamp(&mut self, text: &[u8], zoned: bool) -> Option<i64> {
        if !(zoned && self.only_iso_in_utc) {
            return self.timestamp_by_options(text, zoned);
        }
        let written = self.last_day.parse_iso(text)?;
        self.cut_digits |= written.cut;
        Some(written.micros)
    }

    #[inline(never)]
    fn timestamp_by_options(&mut self, text: &[u8], zoned: bool) -> Option<i64> {
        let options = &*self.options;
        let pattern = match if zoned { &options.timestamp_format } else { &options.timestamp_ntz_format } {
            TimestampFormat::Iso => None,
            TimestampFormat::Pattern(pattern) => Some(pattern),
            TimestampFormat::Epoch { exponent } => match Number::parse(text) {
                Some(number) => return epoch_micros(number, *exponent, &mut self.cut_digits),
                None => None,
            },
        };
        let written = match read(pattern, text) {
            Some(written) => written,
            None => read_by(options.date_format.as_ref()?, text)?,
        };
        let micros = match (zoned, written.zoned) {
            (true, false) => to_utc(written.micros, options.time_zone)?,
            (false, true) => return None,
            _ => written.micros,
        };
        self.cut_digits |= written.cut;
        Some(micros)
    }
}

pub(crate) fn boolean(text: &[u8]) -> Option<bool> {
    if text.eq_ignore_ascii_case(b"true") { Some(true) } else { text.eq_ignore_ascii_case(b"false").then_some(false) }
}

#[inline(always)]
fn read(pattern: Option<&DatePattern>, text: &[u8]) -> Option<Written> {
    match pattern.and_then(|pattern| read_by(pattern, text)) {
        None => parse_iso(text),
        by_pattern => by_pattern,
    }
}

fn read_by(pattern: &DatePattern, text: &[u8]) -> Option<Written> {
    pattern.read(std::str::from_utf8(text).ok()?).and_then(Written::of)
}

fn epoch_micros(number: Number, exponent: u8, cut_digits: &mut bool) -> Option<i64> {
    const FINER: u8 = 12;
    let (scaled, unit) = (number.scaled(exponent + FINER)?, 10i128.pow(FINER.into()));
    let micros = scaled.div_euclid(unit).try_into().ok().filter(|micros| EPOCH_RANGE.contains(micros))?;
    *cut_digits |= scaled % unit != 0;
    Some(micros)
}
