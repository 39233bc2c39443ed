//! Parquet's repetition and definition levels for nested Arrow arrays, and the run-length encoding that holds them.

use std::ops::Range;

use arrow::buffer::NullBuffer;

/// Stands in `definitions` for a slot whose value exists so far. So a node with no nulls changes nothing.
pub(super) const PRESENT: u8 = u8::MAX;

/// The slots of one column in one batch, on the way from its root to a leaf.
#[derive(Clone)]
pub(super) struct Levels {
    pub slots: usize,
    /// Empty while all are 0.
    pub repetitions: Vec<u8>,
    /// Empty while all are present.
    pub definitions: Vec<u8>,
    /// For each present slot, its position in the current array.
    pub positions: Positions,
}

#[derive(Clone)]
pub(super) enum Positions {
    Range(Range<usize>),
    Some(Vec<u32>),
}

impl Positions {
    pub fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::Some(positions) => positions.len(),
        }
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> usize {
        match self {
            Self::Range(range) => range.start + at,
            Self::Some(positions) => positions[at] as usize,
        }
    }
}

impl Levels {
    pub fn of_rows(rows: usize) -> Self {
        Self { slots: rows, repetitions: Vec::new(), definitions: Vec::new(), positions: Positions::Range(0..rows) }
    }

    /// Ends the slots whose value is null at definition level `level`.
    pub fn without(&self, nulls: &NullBuffer, level: u8) -> Self {
        let (mut definitions, mut kept) = (self.definitions.clone(), Vec::new());
        if definitions.is_empty() && matches!(&self.positions, Positions::Range(range) if *range == (0..nulls.len())) {
            definitions.resize(self.slots, level);
            kept.extend(nulls.inner().set_indices_u32());
            kept.iter().for_each(|at| definitions[*at as usize] = PRESENT);
        } else {
            definitions.resize(self.slots, PRESENT);
            for (at, definition) in definitions.iter_mut().filter(|definition| **definition == PRESENT).enumerate() {
                match self.positions.get(at) {
                    position if nulls.is_valid(position) => kept.push(position as u32),
                    _ => *definition = level,
                }
            }
        }
        Self { slots: self.slots, repetitions: self.repetitions.clone(), definitions, positions: Positions::Some(kept) }
    }

    /// Steps into lists. An empty one ends at definition level `level`; later elements repeat at `depth`.
    pub fn within(&self, offsets: &[i32], level: u8, depth: u8) -> Self {
        let most = self.slots + (offsets[offsets.len() - 1] - offsets[0]) as usize;
        let (mut repetitions, mut definitions) = (vec![depth; most], vec![PRESENT; most]);
        let (mut ranges, mut slots, mut present, mut any_ended) = (Vec::<Range<usize>>::new(), 0, 0, false);
        for slot in 0..self.slots {
            repetitions[slots] = self.repetitions.get(slot).copied().unwrap_or(0);
            let mut definition = self.definitions.get(slot).copied().unwrap_or(PRESENT);
            if definition == PRESENT {
                let position = self.positions.get(present);
                let elements = offsets[position] as usize..offsets[position + 1] as usize;
                present += 1;
                if !elements.is_empty() {
                    slots += elements.len();
                    match ranges.last_mut() {
                        Some(last) if last.end == elements.start => last.end = elements.end,
                        _ => ranges.push(elements),
                    }
                    continue;
                }
                definition = level;
            }
            (definitions[slots], any_ended) = (definition, true);
            slots += 1;
        }
        repetitions.truncate(slots);
        definitions.truncate(if any_ended { slots } else { 0 });
        let positions = match &ranges[..] {
            [only] => Positions::Range(only.clone()),
            _ => Positions::Some(ranges.into_iter().flatten().map(|position| position as u32).collect()),
        };
        Self { slots, repetitions, definitions, positions }
    }
}

pub(super) fn bit_width(max: u32) -> u32 {
    u32::BITS - max.leading_zeros()
}

pub(super) fn write_run(value: u32, count: usize, width: u32, out: &mut Vec<u8>) {
    write_varint(count << 1, out);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8) as usize]);
}

/// Writes Parquet's hybrid of runs and bit-packed groups of eight.
pub(super) fn write_hybrid<T: Copy + Default + PartialEq + Into<u32>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    const SHORTEST_RUN: usize = 32;
    let (mut packed_from, mut at) = (0, 0);
    while let Some(ahead) = values.get(at..at + SHORTEST_RUN) {
        if ahead[0] != ahead[SHORTEST_RUN - 1] || ahead[..SHORTEST_RUN - 1] != ahead[1..] {
            at += SHORTEST_RUN;
            continue;
        }
        write_packed(&values[packed_from..at], width, out);
        let count = values[at..].iter().take_while(|value| **value == ahead[0]).count();
        write_run(ahead[0].into(), count, width, out);
        at += count;
        packed_from = at;
    }
    write_packed(&values[packed_from..], width, out);
}

fn write_packed<T: Copy + Default + Into<u32>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    if values.is_empty() {
        return;
    }
    let groups = values.len().div_ceil(8);
    write_varint(groups << 1 | 1, out);
    let (mut at, end) = (out.len(), out.len() + groups * width as usize);
    out.resize(end + 16, 0);
    if width <= 16 {
        let pack = |four: &[T]| four.iter().rev().fold(0u64, |bits, value| bits << width | u64::from((*value).into()));
        let (whole, rest) = values.as_chunks::<8>();
        let last = std::array::from_fn::<T, 8, _>(|at| rest.get(at).copied().unwrap_or_default());
        for group in whole.iter().chain((!rest.is_empty()).then_some(&last)) {
            let bits = u128::from(pack(&group[..4])) | u128::from(pack(&group[4..])) << (4 * width);
            out[at..at + 16].copy_from_slice(&bits.to_le_bytes());
            at += width as usize;
        }
    } else {
        let (mut bits, mut held) = (0u64, 0);
        for value in values {
            bits |= u64::from((*value).into()) << held;
            out[at..at + 8].copy_from_slice(&bits.to_le_bytes());
            let whole_bytes = (held + width) / 8;
            (at, bits, held) = (at + whole_bytes as usize, bits >> (whole_bytes * 8), (held + width) % 8);
        }
    }
    out.truncate(end);
}

fn write_varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
