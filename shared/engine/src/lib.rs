//! The exactly-once protocol: catch up, plan, stage, commit and settle. See `docs/architecture.md`.
//!
//! Invariant: the Delta commit decides. Its `txn` names a receipt, the receipts hold every decision, and the file state
//! and the evidence tables only follow them.

mod batch;
mod census;
mod chain;
pub mod commands;
mod commit;
mod error;
mod evidence;
mod examine;
mod fan_out;
mod origin;
mod plan;
mod preflight;
mod registry;
mod rewrite;
mod run;
mod schema;
pub mod serve;
mod settle;
mod stage;
mod start;
mod summary;
mod threads;
mod upkeep;
mod verdict;

use std::sync::Arc;

use landfall_contract::Contract;
use landfall_state::{Ledger, ReceiptId, Source};
use landfall_table::{Metadata, Receipts, S3Access, Storage, Table};

pub use error::Error;
pub use fan_out::FanOut;
pub use landfall_formats::{JsonRenderer, Misfit};
pub use origin::{origin_in, stored_origin};
pub use run::{Meter, RunOptions};
pub use summary::{Problem, Status, Summary};
pub use threads::Threads;
pub use upkeep::Maintenance;

/// A contract joined to its source, its state and its storage.
#[derive(Clone)]
pub struct Stream {
    pub contract: Arc<Contract>,
    pub source: Arc<dyn Source>,
    pub ledger: Ledger,
    pub table: Storage,
    pub checkpoint: Storage,
    pub evidence: Storage,
    pub threads: Threads,
}

impl Stream {
    pub fn new(
        contract: Arc<Contract>,
        source: Arc<dyn Source>,
        ledger: Ledger,
        s3: Option<&S3Access>,
    ) -> Result<Self, Error> {
        Ok(Self {
            table: Storage::open(&contract.target.location, s3)?,
            checkpoint: Storage::open(&contract.checkpoint, s3)?,
            evidence: Storage::open(&contract.evidence, s3)?,
            threads: Threads::per_core(),
            contract,
            source,
            ledger,
        })
    }

    fn now_ms(&self) -> i64 {
        self.ledger.environment.now_ms()
    }

    fn random(&self) -> u64 {
        self.ledger.environment.random()
    }

    /// A name that no other has, and that sorts by time.
    fn fresh_id(&self) -> String {
        format!("{:011x}-{:016x}", self.now_ms(), self.random())
    }

    /// Where quarantined rows wait until the quarantine table takes them.
    fn staged_quarantine(&self) -> Storage {
        self.checkpoint.folder("quarantine")
    }

    /// Where the plans and results of workers are.
    fn work_folder(&self) -> Storage {
        self.checkpoint.folder("work")
    }

    fn new_metadata(&self) -> Metadata {
        Metadata::new([self.random(), self.random()], self.now_ms())
    }
}

/// One process's view of a stream while it carries out a command.
pub struct Session {
    stream: Stream,
    table: Table,
    receipts: Receipts,
    /// The state is settled up to this receipt, which was the table's `txn` when it was last read.
    head: ReceiptId,
    /// The state's epoch when it was.
    epoch: u64,
    intent_open: bool,
    /// Nothing but the cache may be written, not even the outcome of an open intent.
    dry_run: bool,
    stream_run_id: String,
    evidence: evidence::Evidence,
    /// The last columns that the contract was compiled for.
    blueprint: Option<Arc<schema::blueprint::Blueprint>>,
}

impl Session {
    /// Reads the table's snapshot, and writes nothing.
    pub async fn open(stream: &Stream) -> Result<Self, Error> {
        Ok(Self {
            table: Table::open(stream.table.clone(), format!("landfall:{}", stream.contract.name)).await?,
            receipts: Receipts::new(&stream.checkpoint),
            head: ReceiptId::default(),
            epoch: 0,
            intent_open: false,
            dry_run: false,
            stream_run_id: stream.fresh_id(),
            evidence: evidence::Evidence::default(),
            blueprint: None,
            stream: stream.clone(),
        })
    }

    /// Makes the commands that follow say what they would do, and do none of it.
    pub fn set_dry_run(&mut self, dry_run: bool) {
        self.dry_run = dry_run;
    }

    pub fn metadata(&self) -> Option<&Metadata> {
        self.table.snapshot.metadata.as_ref()
    }

    /// The table as it is, or an empty one if it does not exist yet.
    fn base(&self) -> Metadata {
        self.metadata().cloned().unwrap_or_else(|| self.stream.new_metadata())
    }

    fn contract(&self) -> &Contract {
        &self.stream.contract
    }
}
