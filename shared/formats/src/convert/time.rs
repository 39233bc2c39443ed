//! ISO 8601 text, and wall-clock times in a zone.

use landfall_contract::{Moment, Zone};

pub(crate) const DAY_MICROS: i64 = 86_400_000_000;
const DAYS_TO_1970: i64 = 719_163;

/// A time as its text gave it.
#[derive(Clone, Copy)]
pub(crate) struct Written {
    /// Since 1970: in UTC if the text gave a zone, or else on the wall clock.
    pub micros: i64,
    pub zoned: bool,
    /// The text had digits finer than a microsecond.
    pub cut: bool,
}

impl Written {
    pub fn of(moment: Moment) -> Option<Self> {
        let cut = !moment.local.and_utc().timestamp_subsec_nanos().is_multiple_of(1000);
        Some(Self { micros: moment.micros()?, zoned: moment.zone.is_some(), cut })
    }
}

/// Reads `2026-01-02`, then optionally `T` or a space, `03:04[:05[.678]]` and a zone.
#[inline(always)]
pub(crate) fn parse_iso(text: &[u8]) -> Option<Written> {
    let (date, rest) = text.split_first_chunk()?;
    time_of_day(midnight(date)?, rest)
}

/// `parse_iso` for a stream of times, in which most have the date of the one before.
pub(crate) struct LastDay {
    date: [u8; 10],
    midnight: i64,
}

impl LastDay {
    pub const EPOCH: Self = Self { date: *b"1970-01-01", midnight: 0 };

    #[inline(always)]
    pub fn parse_iso(&mut self, text: &[u8]) -> Option<Written> {
        let (date, rest) = text.split_first_chunk()?;
        if *date != self.date {
            *self = Self { date: *date, midnight: midnight(date)? };
        }
        time_of_day(self.midnight, rest)
    }
}

#[inline(always)]
fn midnight(date: &[u8; 10]) -> Option<i64> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = date else { return None };
    Some(days_since_1970(pair(y1, y2)? * 100 + pair(y3, y4)?, pair(m1, m2)?, pair(d1, d2)?)? * DAY_MICROS)
}

#[inline(always)]
fn time_of_day(midnight: i64, rest: &[u8]) -> Option<Written> {
    if rest.is_empty() {
        return Some(Written { micros: midnight, zoned: false, cut: false });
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
    let local_micros = midnight + i64::from(hour * 3600 + minute * 60 + second) * 1_000_000 + micros;
    let micros = if matches!(rest, [] | [b'Z']) { local_micros } else { in_zone(local_micros, rest)? };
    (hour < 24 && minute < 60 && second < 60).then_some(Written { micros, zoned: !rest.is_empty(), cut })
}

/// chrono's calendar gives the same, at the price of two calls that are a tenth of decoding a CSV file.
#[inline(always)]
fn days_since_1970(year: u32, month: u32, day: u32) -> Option<i64> {
    const DAYS_BEFORE: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    let (before, next) = (*DAYS_BEFORE.get(month.wrapping_sub(1) as usize)?, *DAYS_BEFORE.get(month as usize)?);
    let leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    // Counting from 400 years earlier keeps the year 0 positive.
    let past = year + 399;
    let days = past * 365 + past / 4 - past / 100 + past / 400 + before + u32::from(leap && month > 2) + day;
    (1..=next - before + u32::from(leap && month == 2))
        .contains(&day)
        .then_some(i64::from(days) - 146_097 - DAYS_TO_1970)
}

#[inline(never)]
fn in_zone(local_micros: i64, zone: &[u8]) -> Option<i64> {
    let (zone, rest) = Zone::read(std::str::from_utf8(zone).ok()?.trim_start())?;
    to_utc(local_micros, Some(zone)).filter(|_| rest.is_empty())
}

#[inline(always)]
fn pair(tens: u8, ones: u8) -> Option<u32> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| u32::from(tens) * 10 + u32::from(ones))
}

/// No zone stands for UTC.
pub(crate) fn to_utc(local_micros: i64, zone: Option<Zone>) -> Option<i64> {
    zone.map_or(Some(local_micros), |zone| zone.to_utc(local_micros))
}

#[cfg(test)]
mod tests {
    use chrono::NaiveDate;

    #[test]
    fn the_calendar_is_chronos() {
        for year in (0..=9999).step_by(25).chain(1896..2104) {
            for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
                let expected =
                    NaiveDate::from_ymd_opt(year as i32, month, day).map(|date| i64::from(date.to_epoch_days()));
                assert_eq!(super::days_since_1970(year, month, day), expected, "{year}-{month}-{day}");
            }
        }
    }
}
