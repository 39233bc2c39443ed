//! A column's distinct values, and a table that finds each one's index.
//!
//! Decoding a batch pushes the table out of the cache, so the cost of a look-up is its cache misses. This table can be
//! read back in order before a page, which a library's cannot, and then takes half the time.

use std::hint::black_box;

use foldhash::fast::RandomState;

use super::values::Value;

const EMPTY: u32 = u32::MAX;
/// With at most a third of the slots taken, most look-ups end at the first.
const SLOTS_PER_ENTRY: usize = 3;
const FIRST_SLOTS: usize = 32;
const CACHE_LINE_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Dictionary {
    pub entries: Entries,
    pub len: usize,
    /// Indexes, each in the first free slot from its hash on. Their count is a power of two.
    slots: Vec<u32>,
    hasher: RandomState,
}

#[derive(Default)]
pub(super) struct Entries {
    /// The dictionary page: each entry's plain bytes.
    pub plain: Vec<u8>,
    /// For byte strings only: where each ends in `plain`, and its head.
    pub ends: Vec<u32>,
    pub heads: Vec<u128>,
}

impl Entries {
    #[inline(always)]
    pub fn text(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before] as usize) + size_of::<u32>();
        &self.plain[start..self.ends[index] as usize]
    }
}

impl Dictionary {
    pub fn memory_bytes(&self) -> usize {
        let Entries { plain, ends, heads } = &self.entries;
        plain.len() + size_of_val(&ends[..]) + size_of_val(&heads[..]) + size_of_val(&self.slots[..])
    }

    /// Gives each value's index. `on_new` is called for those that had none.
    #[inline(never)]
    pub fn intern<V: Value>(
        &mut self,
        values: impl Iterator<Item = V>,
        indexes: &mut [u32],
        mut on_new: impl FnMut(V),
    ) {
        if self.slots.is_empty() {
            self.slots = vec![EMPTY; FIRST_SLOTS];
        }
        if indexes.len() * CACHE_LINE_BYTES >= self.memory_bytes() {
            warm(&self.slots);
            if V::WIDTH.is_some() { warm(&self.entries.plain) } else { warm(&self.entries.heads) }
        }
        let hasher = self.hasher.clone();
        for (index, value) in indexes.iter_mut().zip(values) {
            let mut at = value.hash(&hasher) as usize;
            *index = loop {
                at &= self.slots.len() - 1;
                match self.slots[at] {
                    EMPTY => {
                        on_new(value);
                        break self.add(value, at);
                    }
                    known if value.is_entry(&self.entries, known as usize) => break known,
                    _ => at += 1,
                }
            };
        }
    }

    #[inline(always)]
    fn add<V: Value>(&mut self, value: V, at: usize) -> u32 {
        let index = self.len as u32;
        value.write_plain(&mut self.entries.plain);
        value.added_to(&mut self.entries);
        (self.slots[at], self.len) = (index, self.len + 1);
        if self.len * SLOTS_PER_ENTRY > self.slots.len() {
            self.grow::<V>();
        }
        index
    }

    #[cold]
    fn grow<V: Value>(&mut self) {
        self.slots = vec![EMPTY; self.slots.len() * 2];
        let mask = self.slots.len() - 1;
        for index in 0..self.len {
            let mut at = V::entry(&self.entries, index).hash(&self.hasher) as usize & mask;
            while self.slots[at] != EMPTY {
                at = (at + 1) & mask;
            }
            self.slots[at] = index as u32;
        }
    }
}

/// Reads every cache line. In order, that is many times faster than as the look-ups come.
fn warm<T: Copy>(items: &[T]) {
    for item in items.iter().step_by(CACHE_LINE_BYTES / size_of::<T>()) {
        black_box(*item);
    }
}
