//! The columns of a row or a struct, and the matching of source names to them.

use arrow::array::ArrayRef;
use foldhash::HashMap;
use landfall_contract::Field;

use super::column::Column;
use crate::json::cursor::quote;

pub(crate) struct Record {
    pub columns: Vec<Column>,
    /// Each column's key as compact JSON writes it.
    pub keys: Vec<Key>,
    /// For the start of an object and for each column, the column that came next the last time.
    pub successors: Vec<usize>,
    exact: HashMap<Box<[u8]>, usize>,
    folded: HashMap<String, usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Match {
    Column(usize),
    /// A column's name in another letter case, where case matters.
    OtherCase,
    Unknown,
}

impl Match {
    pub fn column(self) -> Option<usize> {
        if let Self::Column(at) = self { Some(at) } else { None }
    }
}

/// The bytes `"name":`, laid out so that a short one is compared in one step.
pub(crate) struct Key {
    pub bytes: Box<[u8]>,
    head: u128,
    mask: u128,
}

impl Key {
    fn new(name: &str) -> Self {
        let mut bytes = Vec::new();
        quote(name.as_bytes(), &mut bytes);
        bytes.push(b':');
        let (mut head, mut mask, count) = ([0; 16], [0; 16], bytes.len().min(16));
        head[..count].copy_from_slice(&bytes[..count]);
        mask[..count].fill(0xff);
        Self { bytes: bytes.into(), head: u128::from_le_bytes(head), mask: u128::from_le_bytes(mask) }
    }

    #[inline(always)]
    pub fn starts(&self, text: &[u8]) -> bool {
        text.first_chunk().is_some_and(|head| u128::from_le_bytes(*head) & self.mask == self.head)
            && (self.bytes.len() <= 16 || text.starts_with(&self.bytes))
    }
}

impl Record {
    pub fn new(fields: &[Field]) -> Self {
        let names = || fields.iter().map(Field::source_name).zip(0..fields.len()).rev();
        Self {
            columns: fields.iter().map(Column::new).collect(),
            keys: fields.iter().map(|field| Key::new(field.source_name())).collect(),
            successors: (0..=fields.len()).collect(),
            exact: names().map(|(name, at)| (name.as_bytes().into(), at)).collect(),
            folded: names().map(|(name, at)| (name.to_lowercase(), at)).collect(),
        }
    }

    #[inline]
    pub fn find(&self, name: &[u8], case_sensitive: bool) -> Match {
        if let Some(at) = self.exact.get(name) {
            return Match::Column(*at);
        }
        match self.folded.get(&String::from_utf8_lossy(name).to_lowercase()) {
            Some(_) if case_sensitive => Match::OtherCase,
            Some(at) => Match::Column(*at),
            None => Match::Unknown,
        }
    }

    pub fn finish(&mut self, len: usize) -> Vec<ArrayRef> {
        self.columns.iter_mut().map(|column| column.finish(len)).collect()
    }
}
