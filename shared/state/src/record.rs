//! One file's record, and the two things that happen to it: it is sighted, and a receipt decides it.

use std::fmt;

use landfall_contract::options::CleanMode;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{ContentHash, ETag, FileVersion, Lane};

/// A receipt's number, which is also the stream's `txn` version. Zero stands before the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ReceiptId(pub i64);

impl fmt::Display for ReceiptId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// Names a batch. It starts with the head that the batch was planned under, so of two loads of one file the later has
/// the greater id, whatever the clocks say.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunId(pub String);

impl RunId {
    pub fn new(head: ReceiptId, random: u64) -> Self {
        Self(format!("{:010}-{random:016x}", head.0))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum FileState {
    #[default]
    Pending,
    Ingested,
    Failed,
    SkippedMissing,
    SkippedCorrupted,
    SkippedExisting,
    Undone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DiscoveryMode {
    Event,
    Listing,
    /// The record was rebuilt from a receipt.
    Receipt,
}

/// All that has been decided about a file. A receipt holds it whole, so the newest one is all that a record needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Decision {
    pub state: FileState,
    /// The content that `state` speaks of.
    pub version: FileVersion,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<ContentHash>,
    /// Earlier contents whose rows are still in the table.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_hashes: Vec<ContentHash>,
    /// The rows that the table holds for this file: those with its path and a `run_id` within `runs`.
    pub rows: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs: Option<Runs>,
    pub processed_ms: i64,
    pub commit_ms: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_version: Option<i64>,
    /// Newer content at the path, which is not in the table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overwritten_by: Option<FileVersion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive: Option<Archive>,
    /// Auto Loader loaded it, so its rows have no `_metadata`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
}

/// The first and last batch that loaded a file. Rows under the same path from before belong to a file that was removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Runs(pub RunId, pub RunId);

impl Runs {
    pub fn contains(&self, run_id: &str) -> bool {
        (self.0.0.as_str()..=self.1.0.as_str()).contains(&run_id)
    }
}

/// `cleanSource`'s work on a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Archive {
    pub mode: CleanMode,
    /// When it was seen to be gone. `None` while the removal is only intended.
    pub done_ms: Option<i64>,
    /// The destination folder while it is intended, and the moved file's URL afterwards.
    pub location: Option<String>,
}

/// What a receipt says of one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub key: String,
    /// The record's `seen` counter when the file was planned, if the receipt answers a sighting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<u64>,
    /// `None` forgets the file.
    pub decision: Option<Decision>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileRecord {
    pub key: String,
    pub pending: bool,
    /// Counts the sightings that asked for a look, so that one which comes during a batch is not cleared with it.
    pub seen: u64,
    pub sighted: FileVersion,
    pub discovered_ms: i64,
    pub discovery_mode: DiscoveryMode,
    /// The receipt that `decision` comes from.
    pub receipt: ReceiptId,
    pub decision: Option<Decision>,
    /// A newer version that was read and found to hold the bytes already decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub same_bytes: Option<FileVersion>,
    /// Why the last try left it pending.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay: Option<String>,
}

impl Decision {
    pub fn is_removed(&self) -> bool {
        self.archive.as_ref().is_some_and(|archive| archive.done_ms.is_some())
    }

    pub fn has_failed(&self) -> bool {
        self.state == FileState::Failed || (self.state == FileState::Ingested && self.error.is_some())
    }

    fn latest(&self) -> &FileVersion {
        self.overwritten_by.as_ref().unwrap_or(&self.version)
    }
}

impl FileRecord {
    pub fn new(key: &str, sighted: FileVersion, discovery_mode: DiscoveryMode, discovered_ms: i64) -> Self {
        let receipt = ReceiptId::default();
        Self {
            key: key.into(),
            pending: false,
            seen: 0,
            sighted,
            discovered_ms,
            discovery_mode,
            receipt,
            decision: None,
            same_bytes: None,
            delay: None,
        }
    }

    /// The sum of the files' sizes, as they were sighted.
    pub fn total_bytes(records: &[Self]) -> u64 {
        records.iter().map(|record| record.sighted.size).sum()
    }

    pub fn state(&self) -> FileState {
        self.decision.as_ref().filter(|_| !self.pending).map_or(FileState::Pending, |decision| decision.state)
    }

    /// cleanSource has removed it, and no file has been sighted under its name since.
    pub fn is_cleaned(&self) -> bool {
        !self.pending
            && self.decision.as_ref().is_some_and(|decision| decision.is_removed() && decision.error.is_none())
    }

    /// The version that the decision is known to cover.
    pub fn examined(&self) -> Option<&FileVersion> {
        self.same_bytes.as_ref().or(self.decision.as_ref().map(Decision::latest))
    }

    /// Whether the decision leaves nothing to do about a file with this ETag.
    pub fn covers(&self, etag: &ETag, loads_overwrites: bool) -> bool {
        let Some(decision) = &self.decision else { return false };
        match decision.state {
            // After a removal even the same bytes are a new file.
            _ if decision.archive.is_some() => false,
            FileState::Undone => true,
            FileState::SkippedExisting if !loads_overwrites => true,
            _ if loads_overwrites
                && decision.overwritten_by.is_some()
                && decision.error.is_none()
                && decision.hash.is_some() =>
            {
                false
            }
            _ => self.examined().is_some_and(|version| version.etag == *etag && !etag.0.is_empty()),
        }
    }

    /// Marks the file pending if the sighting may show something new. Returns whether the record changed.
    pub(crate) fn sight(
        &mut self,
        version: &FileVersion,
        mode: DiscoveryMode,
        loads_overwrites: bool,
        now_ms: i64,
    ) -> bool {
        // An event counts even if its ETag is the one sighted: a batch may have read another version in between.
        let known = match self.pending {
            true => mode == DiscoveryMode::Listing && self.sighted.etag == version.etag,
            false => self.covers(&version.etag, loads_overwrites),
        };
        if known {
            return false;
        }
        if !self.pending {
            (self.pending, self.discovered_ms, self.discovery_mode) = (true, now_ms, mode);
        }
        self.seen += 1;
        self.sighted = version.clone();
        true
    }

    /// Copies a receipt's decision in, unless the record has it or a later one. Returns whether the record changed.
    ///
    /// In `recovery` the counter may come from another life of the state, so the content must match as well.
    pub fn settle(&mut self, receipt: ReceiptId, entry: &Entry, recovery: bool) -> bool {
        if self.receipt >= receipt {
            return false;
        }
        let same_content = entry.decision.as_ref().is_some_and(|decision| decision.latest().etag == self.sighted.etag);
        if entry.seen == Some(self.seen) && (same_content || !recovery) {
            (self.pending, self.delay) = (false, None);
        }
        if self.decision.as_ref().map(Decision::latest) != entry.decision.as_ref().map(Decision::latest) {
            self.same_bytes = None;
        }
        (self.receipt, self.decision) = (receipt, entry.decision.clone());
        true
    }

    /// Where the record stands in the indexes. Places sort by discovery, then by modification, then by key.
    pub(crate) fn lane(&self) -> Option<(Lane, String)> {
        let lane = match &self.decision {
            _ if self.pending => Lane::Pending,
            Some(decision) if decision.has_failed() => Lane::Failed,
            Some(decision) if decision.overwritten_by.is_some() => Lane::Overwritten,
            _ => return None,
        };
        // DynamoDB's sort keys stop at 1,024 bytes, which an S3 key alone can fill.
        let start = &self.key[..self.key.floor_char_boundary(200)];
        let (discovered, modified) = (Self::place_at(self.discovered_ms), Self::place_at(self.sighted.modified_ms));
        Some((lane, format!("{discovered}{modified}{start} {:016x}", xxh3_64(self.key.as_bytes()))))
    }

    /// When the file at this place was discovered.
    pub fn discovered_at(place: &str) -> Option<i64> {
        place.get(..13)?.parse().ok()
    }

    /// How the places of the files discovered at this time begin.
    pub fn place_at(time_ms: i64) -> String {
        format!("{:013}", time_ms.clamp(0, 9_999_999_999_999))
    }
}
