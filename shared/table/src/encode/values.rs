//! The values of Parquet's physical types: their plain bytes, their order, and a dictionary of them.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::statistics::Bound;

pub(super) trait Value: Copy + PartialOrd {
    /// `None` for byte strings, which are written with their length in front.
    const WIDTH: Option<usize>;

    fn bytes(&self) -> impl AsRef<[u8]>;

    fn bound(self) -> Bound;

    fn hash(bytes: &[u8], hasher: &RandomState) -> u64;

    #[inline(always)]
    fn is_below(&self, other: &Self) -> bool {
        self < other
    }

    #[inline(always)]
    fn write_plain(&self, out: &mut Vec<u8>) {
        let bytes = self.bytes();
        if Self::WIDTH.is_none() {
            out.extend_from_slice(&(bytes.as_ref().len() as u32).to_le_bytes());
        }
        out.extend_from_slice(bytes.as_ref());
    }
}

macro_rules! fixed_width {
    ($($native:ty: $to_bytes:ident, $bits:ty, $bound:ident;)*) => {$(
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
            fn hash(bytes: &[u8], hasher: &RandomState) -> u64 {
                hasher.hash_one(<$bits>::from_le_bytes(bytes.try_into().expect("the width is fixed")))
            }
        }
    )*};
}

fixed_width! {
    i32: to_le_bytes, u32, Whole;
    i64: to_le_bytes, u64, Whole;
    i128: to_be_bytes, u128, Whole;
    f32: to_le_bytes, u32, Float;
    f64: to_le_bytes, u64, Float;
}

impl Value for &[u8] {
    const WIDTH: Option<usize> = None;

    #[inline(always)]
    fn bytes(&self) -> impl AsRef<[u8]> {
        *self
    }

    fn bound(self) -> Bound {
        Bound::of_bytes(self)
    }

    #[inline(always)]
    fn hash(bytes: &[u8], hasher: &RandomState) -> u64 {
        hasher.hash_one(bytes)
    }

    /// Most pairs differ in their first bytes, which saves the call to compare them.
    #[inline(always)]
    fn is_below(&self, other: &Self) -> bool {
        match (self.first_chunk(), other.first_chunk()) {
            (Some(ours), Some(theirs)) if ours != theirs => u64::from_be_bytes(*ours) < u64::from_be_bytes(*theirs),
            _ => self < other,
        }
    }
}

#[derive(Default)]
pub(super) struct Dictionary {
    /// The dictionary page: each entry's plain bytes.
    pub plain: Vec<u8>,
    /// Where each byte string ends in `plain`.
    ends: Vec<u32>,
    table: HashTable<u32>,
    hasher: RandomState,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.plain.len() + self.table.allocation_size() + self.ends.len() * 4
    }

    /// The value's index. `on_new` is called if it had none.
    #[inline(always)]
    pub fn intern<V: Value>(&mut self, value: V, on_new: impl FnOnce(V)) -> u32 {
        let bytes = value.bytes();
        let hash = V::hash(bytes.as_ref(), &self.hasher);
        if let Some(index) =
            self.table.find(hash, |index| same(entry::<V>(&self.plain, &self.ends, *index), bytes.as_ref()))
        {
            return *index;
        }
        on_new(value);
        let index = self.table.len() as u32;
        value.write_plain(&mut self.plain);
        if V::WIDTH.is_none() {
            self.ends.push(self.plain.len() as u32);
        }
        self.table
            .insert_unique(hash, index, |index| V::hash(entry::<V>(&self.plain, &self.ends, *index), &self.hasher));
        index
    }
}

#[inline(always)]
fn entry<'a, V: Value>(plain: &'a [u8], ends: &[u32], index: u32) -> &'a [u8] {
    let index = index as usize;
    match V::WIDTH {
        Some(width) => &plain[index * width..][..width],
        None => &plain[index.checked_sub(1).map_or(0, |before| ends[before] as usize) + 4..ends[index] as usize],
    }
}

/// Repeated values are mostly short, and for those the call to `memcmp` costs more than the comparison.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        length if length != b.len() => false,
        length @ 1..4 => (a[0], a[length / 2], a[length - 1]) == (b[0], b[length / 2], b[length - 1]),
        4..8 => a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk(),
        8..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        _ => a == b,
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
                *least = if value.is_below(least) { value } else { *least };
                *greatest = if greatest.is_below(&value) { value } else { *greatest };
            }
            None => self.range = Some((value, value)),
        }
    }
}
