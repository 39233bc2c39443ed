//! Decimal text to numbers, with no silent loss.

use landfall_contract::options::NumberStyle;

const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20,
    1e21, 1e22,
];

const TENS: [u64; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
/// Times a byte, this gives a word of eight such bytes.
const EACH: u64 = 0x0101_0101_0101_0101;
const ZEROS: u64 = EACH * b'0' as u64;

/// A scanned number: its digits as an integer, times ten to the `exponent`.
#[derive(Clone, Copy)]
pub(crate) struct Number<'a> {
    pub text: &'a [u8],
    /// Exact only up to 19 `digits`.
    mantissa: u64,
    digits: u32,
    exponent: i32,
    negative: bool,
    /// Written with no point and no exponent.
    pub whole: bool,
    /// Starts with `+` or a needless zero, as phone numbers and postcodes do.
    pub padded: bool,
    /// Has digits on both sides of its point, as JSON demands.
    pub tidy: bool,
}

impl<'a> Number<'a> {
    /// Scans the longest number at the start of `text`.
    #[inline(always)]
    pub fn scan(text: &'a [u8]) -> Option<Self> {
        let first = *text.first()?;
        let start = usize::from(first == b'-' || first == b'+');
        let (mut at, mut mantissa) = (start, 0u64);
        let before = digit_run(text, &mut at, &mut mantissa);
        let pointed = text.get(at) == Some(&b'.');
        at += usize::from(pointed);
        let after = if pointed { digit_run(text, &mut at, &mut mantissa) } else { 0 };
        if before + after == 0 {
            return None;
        }
        let (power, power_bytes) =
            if matches!(text.get(at), Some(b'e' | b'E')) { scan_power(&text[at + 1..])? } else { (0, 0) };
        Some(Self {
            text: &text[..at + power_bytes],
            mantissa,
            digits: (before + after) as u32,
            exponent: power - after as i32,
            negative: first == b'-',
            whole: !pointed && power_bytes == 0,
            padded: first == b'+' || (before > 1 && text[start] == b'0'),
            tidy: before > 0 && (!pointed || after > 0),
        })
    }

    /// The fast path for `parse` of the first `length` bytes: up to 16 digits and a point, unpadded, with no branch on
    /// where they stand. It needs some bytes after them, and gives nothing for any other text.
    #[inline(always)]
    pub fn short(onward: &'a [u8], length: usize) -> Option<Self> {
        let bytes: &[u8; 17] = onward.first_chunk()?;
        let start = usize::from(bytes[0] == b'-');
        let word = |at: usize| u64::from_le_bytes(*bytes[at..].first_chunk().expect("it is within the 17"));
        let count = length.wrapping_sub(start);
        let digits = match count {
            1..=8 => Digits::of(word(start), count)?,
            9..=16 => Digits::of(word(start), count - 8)?.then(Digits::of(word(length - 8), 8)?)?,
            _ => return None,
        };
        let padded = (bytes[start] == b'0') & (bytes[start + 1] != b'.') & (count > 1);
        let tidy = (bytes[start] != b'.') & (!digits.pointed | (digits.after_point > 0));
        (tidy & !padded).then_some(Self {
            text: &bytes[..length],
            mantissa: digits.value,
            digits: count as u32 - u32::from(digits.pointed),
            exponent: -(digits.after_point as i32),
            negative: start == 1,
            whole: !digits.pointed,
            padded: false,
            tidy: true,
        })
    }

    /// Scans a text that is one number and nothing else.
    #[inline(always)]
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        Self::scan(text).filter(|number| number.text.len() == text.len())
    }

    #[inline(always)]
    pub fn to_i64(self) -> Option<i64> {
        if self.whole && self.digits <= 18 {
            return Some(if self.negative { -(self.mantissa as i64) } else { self.mantissa as i64 });
        }
        Self::slowly(self.text, |number| number.scaled(0)?.try_into().ok())
    }

    /// The nearest double to a fraction. A whole number must fit exactly, since it may be an id.
    #[inline(always)]
    pub fn to_f64(self) -> Option<f64> {
        // Both factors are exact doubles, so one division rounds correctly.
        if self.digits <= 15 && (-22..=0).contains(&self.exponent) {
            let value = self.mantissa as i64 as f64 / POWERS[-self.exponent as usize];
            return Some(f64::from_bits(value.to_bits() | u64::from(self.negative) << 63));
        }
        Self::long_fraction(self.text).or_else(|| Self::slowly(self.text, Self::to_f64_slowly))
    }

    /// The fast path for `parse` and `to_f64` of a double that was printed in full, which has up to 17 digits.
    #[inline(never)]
    pub fn long_fraction(text: &[u8]) -> Option<f64> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let is_usual = matches!(unsigned, [b'1'..=b'9', ..] | [b'0', b'.', ..]) && unsigned.contains(&b'.');
        is_usual.then(|| fast_float2::parse(text).ok())?.filter(|value: &f64| value.is_normal())
    }

    /// Scans the text again, so that the usual paths can keep a number in registers rather than pass it in memory.
    #[inline(never)]
    pub fn slowly<T>(text: &'a [u8], convert: impl FnOnce(Self) -> Option<T>) -> Option<T> {
        convert(Self::scan(text)?)
    }

    fn to_f64_slowly(self) -> Option<f64> {
        let value: f64 = fast_float2::parse(self.text).ok().filter(|value: &f64| value.is_finite())?;
        let kept = match value {
            0.0 => self.significant().next().is_none(),
            _ => !self.whole || format!("{:.0}", value.abs()).bytes().eq(self.significant()),
        };
        kept.then_some(value)
    }

    /// A float that equals the number, or prints as it.
    pub fn to_f32(self) -> Option<f32> {
        let (wide, narrow) = (self.to_f64()?, fast_float2::parse::<f32, _>(self.text).ok()?);
        let short = self.digits <= 6 && narrow.is_normal();
        let kept = f64::from(narrow) == wide || (!self.whole && (short || narrow.to_string().parse() == Ok(wide)));
        kept.then_some(narrow)
    }

    /// The number times ten to the `scale`, if that is whole.
    pub fn scaled(self, scale: u8) -> Option<i128> {
        let mut shift = self.exponent + i32::from(scale);
        let magnitude = if self.digits <= 19 && shift >= 0 {
            i128::from(self.mantissa)
        } else {
            let (count, zeros) = self.count_significant();
            shift += zeros;
            let mut kept = self.significant().take((count - zeros) as usize);
            kept.try_fold(0i128, |sum, digit| sum.checked_mul(10)?.checked_add(i128::from(digit - b'0')))?
        };
        let value =
            if magnitude == 0 { 0 } else { magnitude.checked_mul(10i128.checked_pow(shift.try_into().ok()?)?)? };
        Some(if self.negative { -value } else { value })
    }

    /// The digits that a decimal needs before and after its point.
    pub fn places(self) -> (u32, u32) {
        let (count, zeros) = self.count_significant();
        ((count + self.exponent).max(0) as u32, if count == 0 { 0 } else { (-self.exponent - zeros).max(0) as u32 })
    }

    /// The count of significant digits, and how many of them are closing zeros.
    fn count_significant(self) -> (i32, i32) {
        self.significant().fold((0, 0), |(count, zeros), digit| (count + 1, if digit == b'0' { zeros + 1 } else { 0 }))
    }

    fn significant(self) -> impl Iterator<Item = u8> + 'a {
        self.text
            .iter()
            .copied()
            .filter(u8::is_ascii_digit)
            .take(self.digits as usize)
            .skip_while(|digit| *digit == b'0')
    }
}

/// Up to eight bytes of digits, among which one point may stand.
#[derive(Clone, Copy)]
struct Digits {
    value: u64,
    pointed: bool,
    after_point: u32,
}

impl Digits {
    #[inline(always)]
    fn of(word: u64, count: usize) -> Option<Self> {
        let digits = (word ^ ZEROS) << (64 - 8 * count);
        let others = non_digits(digits) >> 7;
        let point = others * 0xff;
        let valid = (others & others.wrapping_sub(1) == 0) & (digits & point == others * u64::from(b'.' ^ b'0'));
        // The digits before the point move up into its place.
        let before = others.saturating_sub(1);
        let value = value_of(digits & !(before | point) | (digits & before) << 8);
        valid.then_some(Self { value, pointed: others != 0, after_point: others.leading_zeros() / 8 % 8 })
    }

    /// `last` has eight bytes.
    #[inline(always)]
    fn then(self, last: Self) -> Option<Self> {
        (!(self.pointed & last.pointed)).then_some(Self {
            value: self.value * TENS[8 - usize::from(last.pointed)] + last.value,
            pointed: self.pointed | last.pointed,
            after_point: if self.pointed { self.after_point + 8 } else { last.after_point },
        })
    }
}

/// The top bit of the first byte that is above 9, and perhaps of later ones.
#[inline(always)]
fn non_digits(digits: u64) -> u64 {
    (digits.wrapping_add(EACH * 0x76) | digits) & (EACH * 0x80)
}

/// Eight digits, one in each byte, the first lowest.
#[inline(always)]
fn value_of(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// Passes the digits at `at`, appends them to `mantissa`, and returns their count.
#[inline(always)]
fn digit_run(text: &[u8], at: &mut usize, mantissa: &mut u64) -> usize {
    let from = *at;
    // Eight bytes at a time and with no branch for each, since the length of a number is hard to predict.
    while let Some(chunk) = text[*at..].first_chunk() {
        let digits = u64::from_le_bytes(*chunk) ^ ZEROS;
        let count = (non_digits(digits).trailing_zeros() / 8) as usize;
        let value = value_of(digits.unbounded_shl(64 - 8 * count as u32));
        *mantissa = mantissa.wrapping_mul(TENS[count]).wrapping_add(value);
        *at += count;
        if count < 8 {
            return *at - from;
        }
    }
    while let Some(digit @ 0..=9) = text.get(*at).map(|byte| byte.wrapping_sub(b'0')) {
        *mantissa = mantissa.wrapping_mul(10).wrapping_add(u64::from(digit));
        *at += 1;
    }
    *at - from
}

/// The power after an `e`, and the bytes that both take.
fn scan_power(text: &[u8]) -> Option<(i32, usize)> {
    let start = usize::from(matches!(text.first(), Some(b'-' | b'+')));
    let count = text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let power = text[start..start + count]
        .iter()
        .fold(0, |power: i32, digit| (power * 10 + i32::from(digit - b'0')).min(1 << 24));
    (count > 0).then(|| (if text[0] == b'-' { -power } else { power }, 1 + start + count))
}

/// Respells a locale's number with a point and no grouping. Groups must have three digits, so `1.5` is not 15.
pub(crate) fn delocalize(text: &[u8], style: NumberStyle, out: &mut Vec<u8>) -> Option<()> {
    let text = std::str::from_utf8(text).ok()?;
    let (whole, fraction) =
        text.split_once(style.decimal_mark).map_or((text, None), |(whole, rest)| (whole, Some(rest)));
    let mut groups = whole.split(style.group_marks);
    let first = groups.next()?;
    if first.contains('.') {
        return None;
    }
    out.clear();
    out.extend_from_slice(first.as_bytes());
    let lead = first.trim_start_matches(['-', '+']);
    for group in groups {
        if group.len() != 3
            || !(1..=3).contains(&lead.len())
            || lead.starts_with('0')
            || !group.bytes().all(|byte| byte.is_ascii_digit())
        {
            return None;
        }
        out.extend_from_slice(group.as_bytes());
    }
    if let Some(fraction) = fraction {
        out.push(b'.');
        out.extend_from_slice(fraction.as_bytes());
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::Number;

    #[test]
    fn the_fast_paths_read_a_number_as_the_general_one_does() {
        let (mut rng, mut taken) = (fastrand::Rng::with_seed(1), 0);
        let parts =
            |n: Number| (n.text.to_vec(), n.mantissa, n.digits, n.exponent, n.negative, n.whole, n.padded, n.tidy);
        for _ in 0..50_000 {
            let mut byte =
                || if rng.u8(..8) > 0 { rng.u8(b'0'..=b'9') } else { b"...--+e/: \xae\xff"[rng.usize(..12)] };
            let (text, length) = ([(); 20].map(|()| byte()), rng.usize(..19));
            let usual = |number: &Number| {
                number.tidy
                    && !number.padded
                    && !number.text.contains(&b'e')
                    && length - usize::from(number.negative) <= 16
            };
            let expected = Number::parse(&text[..length]).filter(usual).map(parts);
            assert_eq!(Number::short(&text, length).map(parts), expected, "{}", text[..length].escape_ascii());
            taken += usize::from(expected.is_some());
            if let Some(value) = Number::long_fraction(&text[..length]) {
                let general = Number::parse(&text[..length]).filter(|number| !number.padded);
                assert_eq!(general.and_then(Number::to_f64_slowly), Some(value));
            }
        }
        assert!(taken > 10_000);
    }
}
