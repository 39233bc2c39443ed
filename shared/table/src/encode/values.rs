//! The values of Parquet's physical types: their plain bytes, their order, and how a dictionary knows them.

use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use landfall_formats::append_start;

use super::dictionary::Entries;
use crate::statistics::Bound;

pub(super) trait Value: Copy + PartialOrd {
    /// `None` for byte strings, which are written with their length in front.
    const WIDTH: Option<usize>;

    fn bytes(&self) -> impl AsRef<[u8]>;

    fn bound(self) -> Bound;

    fn hash(&self, hasher: &RandomState) -> u64;

    /// The entry at `index`.
    fn entry(entries: &Entries, index: usize) -> impl Value;

    fn is_entry(&self, entries: &Entries, index: usize) -> bool;

    /// Notes whatever `entry` needs besides the plain bytes, which have just been added.
    fn added_to(&self, _: &mut Entries) {}

    #[inline(always)]
    fn write_plain(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.bytes().as_ref());
    }
}

macro_rules! fixed_width {
    ($($native:ty: $to_bytes:ident, $from_bytes:ident, $bits:ty, $bound:ident;)*) => {$(
        impl Value for $native {
            const WIDTH: Option<usize> = Some(size_of::<$native>());

            #[inline(always)]
            fn bytes(&self) -> impl AsRef<[u8]> {
                self.$to_bytes()
            }

            fn bound(self) -> Bound {
                Bound::$bound(self.into())
            }

            #[inline(always)]
            fn hash(&self, hasher: &RandomState) -> u64 {
                hasher.hash_one(<$bits>::from_le_bytes(self.$to_bytes()))
            }

            #[inline(always)]
            fn entry(entries: &Entries, index: usize) -> impl Value {
                Self::$from_bytes(entries.plain.as_chunks().0[index])
            }

            #[inline(always)]
            fn is_entry(&self, entries: &Entries, index: usize) -> bool {
                entries.plain.as_chunks().0[index] == self.$to_bytes()
            }
        }
    )*};
}

fixed_width! {
    i32: to_le_bytes, from_le_bytes, u32, Whole;
    i64: to_le_bytes, from_le_bytes, u64, Whole;
    i128: to_be_bytes, from_be_bytes, u128, Whole;
    f32: to_le_bytes, from_le_bytes, u32, Float;
    f64: to_le_bytes, from_le_bytes, u64, Float;
}

/// A byte string. Its `head` orders it, and stands for it if it is short, with no branch on its length.
#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    /// The first `HEAD_BYTES`, filled up with zeros, and then the length, which stops at one more.
    head: u128,
    bytes: &'a [u8],
    /// The string and whatever follows it.
    onward: &'a [u8],
}

impl PartialEq for Text<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

impl PartialOrd for Text<'_> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.head, self.bytes).partial_cmp(&(other.head, other.bytes))
    }
}

const HEAD_BYTES: usize = 15;
/// For each length, the bits of a head that hold the string.
const KEPT_BITS: [u128; HEAD_BYTES + 2] = {
    let (mut bits, mut length) = ([!0xff; HEAD_BYTES + 2], 0);
    while length < HEAD_BYTES {
        bits[length] = !(u128::MAX >> (8 * length));
        length += 1;
    }
    bits
};

impl<'a> Text<'a> {
    #[inline(always)]
    pub fn within(buffer: &'a [u8], range: Range<usize>) -> Self {
        let (rest, length) = (&buffer[range.start..], range.len());
        let first = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        let counted = length.min(HEAD_BYTES + 1);
        Self {
            head: u128::from_be_bytes(first) & KEPT_BITS[counted] | counted as u128,
            bytes: &rest[..length],
            onward: rest,
        }
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; 16] {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
}

impl Value for Text<'_> {
    const WIDTH: Option<usize> = None;

    #[inline(always)]
    fn bytes(&self) -> impl AsRef<[u8]> {
        self.bytes
    }

    fn bound(self) -> Bound {
        Bound::of_bytes(self.bytes)
    }

    #[inline(always)]
    fn hash(&self, hasher: &RandomState) -> u64 {
        if self.bytes.len() <= HEAD_BYTES { hasher.hash_one(self.head) } else { hasher.hash_one(self.bytes) }
    }

    #[inline(always)]
    fn entry(entries: &Entries, index: usize) -> impl Value {
        let bytes = entries.text(index);
        Text { head: entries.heads[index], bytes, onward: bytes }
    }

    #[inline(always)]
    fn is_entry(&self, entries: &Entries, index: usize) -> bool {
        entries.heads[index] == self.head && (self.bytes.len() <= HEAD_BYTES || entries.text(index) == self.bytes)
    }

    #[inline(always)]
    fn write_plain(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.bytes.len() as u32).to_le_bytes());
        append_start(out, self.onward, self.bytes.len());
    }

    fn added_to(&self, entries: &mut Entries) {
        entries.ends.push(entries.plain.len() as u32);
        entries.heads.push(self.head);
    }
}

/// The least and greatest of some values. NaN is neither, and is noted instead.
pub(super) struct Extremes<V> {
    pub range: Option<(V, V)>,
    pub has_nan: bool,
}

impl<V: Value> Extremes<V> {
    #[inline(always)]
    pub fn see(&mut self, value: V) {
        match &mut self.range {
            _ if V::WIDTH.is_some() && value.partial_cmp(&value).is_none() => self.has_nan = true,
            Some((least, greatest)) => {
                if value < *least {
                    *least = value;
                }
                if *greatest < value {
                    *greatest = value;
                }
            }
            None => self.range = Some((value, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encode::dictionary::Dictionary;

    #[test]
    fn texts_are_ordered_and_told_apart_as_their_bytes_are() {
        let mut rng = fastrand::Rng::with_seed(1);
        let buffer: Vec<u8> = (0..200).map(|_| if rng.u8(..12) == 0 { 0xff } else { 0 }).collect();
        let (mut dictionary, mut known) = (Dictionary::default(), Vec::new());
        for _ in 0..3000 {
            let [a, b] = [(); 2].map(|()| {
                let start = rng.usize(..=buffer.len());
                Text::within(&buffer, start..buffer.len().min(start + rng.usize(..20)))
            });
            assert_eq!(a.partial_cmp(&b), a.bytes.partial_cmp(b.bytes));
            let mut index = [0];
            dictionary.intern([a].into_iter(), &mut index, |new| known.push(new.bytes));
            let [index] = index;
            assert_eq!(known.iter().position(|bytes| *bytes == a.bytes), Some(index as usize));
            assert_eq!(known.iter().filter(|bytes| **bytes == a.bytes).count(), 1);
        }
    }
}
