//! Receipts: the immutable record of what each commit decided, under `<checkpoint>/receipts/<id>`.
//!
//! The table's `txn` names the head. The receipts reachable from it by `parent` are the truth, and the rest are litter.

use landfall_state::{Entry, ReceiptId, RunId, Runs};
use serde::{Deserialize, Serialize};

use crate::{DataFile, Storage, TableError};

/// The version of the stored receipt.
const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Batch,
    Replay,
    Undo,
    /// The first start, with the files that it set aside.
    Start,
    Adopt,
    Schema,
    Expire,
    CleanIntent,
    CleanOutcome,
    /// Every decision up to its parent, so that no earlier receipt is needed.
    Fold,
    /// Like a fold, but made from the table's rows, so it may overrule what came before.
    Repair,
}

impl Kind {
    pub fn stands_alone(self) -> bool {
        matches!(self, Self::Fold | Self::Repair)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub id: ReceiptId,
    pub parent: ReceiptId,
    pub table_id: String,
    /// The only version at which it can commit.
    pub table_version: i64,
    pub kind: Kind,
    pub run_id: RunId,
    pub stream_run_id: String,
    pub started_ms: i64,
    pub written_ms: i64,
    pub counts: Counts,
    pub rules: Vec<RuleResult>,
    pub data_files: Vec<String>,
    /// Staged below `<checkpoint>/quarantine`, for the quarantine table to take.
    pub quarantine_files: Vec<DataFile>,
    /// The earlier rows that it takes out of the table, and so out of quarantine.
    pub removed_rows: Vec<RowRange>,
    pub files: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub files_ingested: u64,
    pub files_failed: u64,
    pub files_overwritten: u64,
    pub rows_written: u64,
    pub rows_quarantined: u64,
    pub rows_dropped: u64,
    pub rows_rescued: u64,
    pub rows_corrupt: u64,
}

impl Counts {
    pub fn add(&mut self, more: &Counts) {
        self.files_ingested += more.files_ingested;
        self.files_failed += more.files_failed;
        self.files_overwritten += more.files_overwritten;
        self.rows_written += more.rows_written;
        self.rows_quarantined += more.rows_quarantined;
        self.rows_dropped += more.rows_dropped;
        self.rows_rescued += more.rows_rescued;
        self.rows_corrupt += more.rows_corrupt;
    }

    pub fn rows_read(&self) -> u64 {
        self.rows_written + self.rows_quarantined + self.rows_dropped
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleResult {
    pub name: String,
    pub severity: String,
    pub status: String,
    pub failed_count: u64,
    pub observed: Option<String>,
    pub message: String,
}

/// One file's rows: those with its URL and a `run_id` within `runs`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowRange {
    pub file_path: String,
    pub runs: Runs,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    receipt: T,
}

#[derive(Clone)]
pub struct Receipts(Storage);

impl Receipts {
    pub fn new(checkpoint: &Storage) -> Self {
        Self(checkpoint.folder("receipts"))
    }

    /// Returns false if the id is taken. After an error it may be, by this receipt.
    pub async fn create(&self, receipt: &Receipt) -> Result<bool, TableError> {
        assert!(receipt.id > receipt.parent, "a receipt's id is above its parent's");
        self.0
            .create(
                &name(receipt.id),
                serde_json::to_vec(&Versioned { format: FORMAT, receipt }).expect("receipts are plain data"),
            )
            .await
    }

    pub async fn get(&self, id: ReceiptId) -> Result<Option<Receipt>, TableError> {
        let Some(bytes) = self.0.get(&name(id)).await? else { return Ok(None) };
        let place = self.0.location.join(&name(id));
        match serde_json::from_slice::<Versioned<Receipt>>(&bytes) {
            Ok(Versioned { format: FORMAT, receipt }) if receipt.id == id && receipt.parent < id => Ok(Some(receipt)),
            _ if serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(&bytes)
                .is_ok_and(|stored| stored.format > FORMAT) =>
            {
                Err(TableError::Storage(format!("a newer landfall wrote the receipt {place}; upgrade")))
            }
            _ => Err(TableError::DamagedReceipt(format!("the receipt {place} is damaged"))),
        }
    }

    /// Every stored id, litter included, in order, with the time at which it was written.
    pub async fn list(&self) -> Result<Vec<(ReceiptId, i64)>, TableError> {
        Ok(self
            .0
            .list()
            .await?
            .into_iter()
            .filter_map(|(name, time_ms)| Some((ReceiptId(name.parse().ok()?), time_ms)))
            .collect())
    }

    pub async fn delete(&self, id: ReceiptId) -> Result<(), TableError> {
        self.0.delete(&name(id)).await
    }
}

fn name(id: ReceiptId) -> String {
    format!("{:020}", id.0)
}
