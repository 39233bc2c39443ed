//! ISO 8601 text, and wall-clock times in a zone.

use chrono::{DateTime, Datelike, NaiveDate, TimeZone};
use landfall_contract::{Moment, Zone};

pub(crate) const DAY_MICROS: i64 = 86_400_000_000;
const DAYS_TO_1970: i32 = 719_163;

/// A time as its text gave it.
#[derive(Clone, Copy)]
pub(crate) struct Written {
    /// The wall clock, in microseconds since 1970.
    pub local_micros: i64,
    pub zone: Option<Zone>,
    /// The text had digits finer than a microsecond.
    pub cut: bool,
}

impl From<Moment> for Written {
    fn from(moment: Moment) -> Self {
        let local = moment.local.and_utc();
        Self {
            local_micros: local.timestamp_micros(),
            zone: moment.zone,
            cut: !local.timestamp_subsec_nanos().is_multiple_of(1000),
        }
    }
}

/// Reads `2026-01-02`, then optionally `T` or a space, `03:04[:05[.678]]` and a zone.
#[inline(always)]
pub(crate) fn parse_iso(text: &[u8]) -> Option<Written> {
    let (&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2], rest) = text.split_first_chunk()? else { return None };
    let day = NaiveDate::from_ymd_opt((pair(y1, y2)? * 100 + pair(y3, y4)?) as i32, pair(m1, m2)?, pair(d1, d2)?)?;
    let midnight = i64::from(day.num_days_from_ce() - DAYS_TO_1970) * DAY_MICROS;
    if rest.is_empty() {
        return Some(Written { local_micros: midnight, zone: None, cut: false });
    }
    let (&[b'T' | b' ' | b't', h1, h2, b':', n1, n2], mut rest) = rest.split_first_chunk()? else { return None };
    let (hour, minute, mut second, mut micros, mut cut) = (pair(h1, h2)?, pair(n1, n2)?, 0, 0, false);
    if let [b':', s1, s2, after @ ..] = rest {
        (second, rest) = (pair(*s1, *s2)?, after);
        if let [b'.' | b',', b'0'..=b'9', ..] = rest {
            rest = &rest[1..];
            let mut unit = 100_000;
            while let [digit @ b'0'..=b'9', after @ ..] = rest {
                micros += i64::from(digit - b'0') * unit;
                cut |= unit == 0 && *digit != b'0';
                (unit, rest) = (unit / 10, after);
            }
        }
    }
    let zone = match rest {
        [] => None,
        [b'Z'] => Some(Zone::OffsetSeconds(0)),
        _ => Some(parse_zone(rest)?),
    };
    let local_micros = midnight + i64::from(hour * 3600 + minute * 60 + second) * 1_000_000 + micros;
    (hour < 24 && minute < 60 && second < 60).then_some(Written { local_micros, zone, cut })
}

fn parse_zone(text: &[u8]) -> Option<Zone> {
    Zone::read(std::str::from_utf8(text).ok()?.trim_start()).filter(|(_, rest)| rest.is_empty()).map(|(zone, _)| zone)
}

#[inline(always)]
fn pair(tens: u8, ones: u8) -> Option<u32> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| u32::from(tens) * 10 + u32::from(ones))
}

/// The instant of a wall-clock time. As in Java, a repeated hour is the earlier one; a skipped hour has no instant.
#[inline(always)]
pub(crate) fn to_utc(local_micros: i64, zone: Option<Zone>) -> Option<i64> {
    match zone {
        None => Some(local_micros),
        Some(Zone::OffsetSeconds(offset)) => local_micros.checked_sub(i64::from(offset) * 1_000_000),
        Some(Zone::Named(zone)) => {
            let local = DateTime::from_timestamp_micros(local_micros)?.naive_utc();
            Some(zone.from_local_datetime(&local).earliest()?.timestamp_micros())
        }
    }
}
