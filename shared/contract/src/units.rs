//! Durations, sizes and instants as people write them in a contract.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeZone};
use chrono_tz::Tz;

/// Reads `30 days`, `interval 1 week` or `1 hour 30 minutes`.
pub fn parse_duration_ms(text: &str) -> Result<i64, String> {
    let expected = || "expected a duration such as `30 days` or `5 minutes`".to_string();
    let text = text.to_lowercase();
    let mut rest = text.trim().trim_start_matches("interval").trim_start();
    let mut total_ms = None;
    while !rest.is_empty() {
        let (count, after) = split_number(rest).ok_or_else(expected)?;
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        let seconds = match unit.strip_suffix('s').unwrap_or(unit) {
            _ if unit == "ms" => 0.001,
            _ if unit == "s" => 1.0,
            "millisecond" => 0.001,
            "second" | "sec" => 1.0,
            "minute" | "min" | "m" => 60.0,
            "hour" | "h" => 3600.0,
            "day" | "d" => 86_400.0,
            "week" | "w" => 7.0 * 86_400.0,
            "month" => 30.0 * 86_400.0,
            "year" => 365.0 * 86_400.0,
            _ => return Err(expected()),
        };
        total_ms = Some(total_ms.unwrap_or(0.0) + count * seconds * 1000.0);
        rest = after.trim_start();
    }
    // The cap, some 30,000 years, keeps sums with a time from overflowing.
    total_ms.map(|ms: f64| ms.min(1e15) as i64).ok_or_else(expected)
}

/// Reads `512`, `64m` or `10 GB`. As in Spark, the units are powers of 1,024.
pub(crate) fn parse_bytes(text: &str) -> Result<u64, String> {
    let expected = || "expected a size above 0, such as `500m` or `10g`".to_string();
    let text = text.trim().to_lowercase();
    let (count, unit) = split_number(&text).ok_or_else(expected)?;
    let unit = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit).ok_or_else(expected)?;
    Some((count * 1024f64.powi(power as i32)) as u64).filter(|bytes| *bytes > 0).ok_or_else(expected)
}

/// Reads an ISO 8601 date or time. One with no offset is taken in `zone`, or else in UTC.
pub fn parse_instant_ms(text: &str, zone: Option<Tz>) -> Result<i64, String> {
    let text = text.trim().trim_end_matches(" UTC").replacen(' ', "T", 1);
    if let Ok(instant) = DateTime::parse_from_rfc3339(&text) {
        return Ok(instant.timestamp_millis());
    }
    text.parse::<NaiveDateTime>()
        .or_else(|_| NaiveDateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M"))
        .or_else(|_| text.parse::<NaiveDate>().map(|day| day.and_time(NaiveTime::MIN)))
        .ok()
        .and_then(|local| zone.unwrap_or(Tz::UTC).from_local_datetime(&local).earliest())
        .map(|instant| instant.timestamp_millis())
        .ok_or_else(|| "expected a time such as `2026-01-01T00:00:00`".into())
}

fn split_number(text: &str) -> Option<(f64, &str)> {
    let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((number.parse().ok()?, rest.trim_start()))
}
