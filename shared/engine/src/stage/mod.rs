//! Step 4: reads a batch's files and writes their rows as Parquet, under fresh names. It touches no state.
//!
//! Invariant: the files returned hold every row of every file that did not fail, and no row or column of one that did.

mod constraints;
pub(crate) mod input;
mod origin;
mod pass;
mod queue;
pub(crate) mod screen;
mod stager;
mod worker;

use std::sync::Arc;

use landfall_contract::Format;
use landfall_formats::{Misfit, Shape};
use landfall_state::{ContentHash, ETag, FileVersion, RunId, SourceError};
use landfall_table::{Counts, DataFile, Metadata};

use crate::schema::blueprint::{self, Blueprint};
use crate::{Error, Meter, Stream};
use stager::Stager;
pub(crate) use worker::guarded;

/// A file this large gets data files of its own, so that its failure costs the others nothing.
const OWN_OUTPUT_BYTES: u64 = 64 << 20;

#[derive(Clone)]
pub(crate) struct Job {
    pub key: String,
    /// As it was sighted.
    pub size_bytes: u64,
    /// The version that must be read, if one was examined already.
    pub pin: Option<ETag>,
}

impl Job {
    fn has_own_output(&self) -> bool {
        self.size_bytes >= OWN_OUTPUT_BYTES
    }
}

#[derive(Clone)]
pub(crate) struct Batch {
    pub jobs: Vec<Job>,
    pub run_id: RunId,
    pub time_ms: i64,
    /// The table that the batch starts from.
    pub base: Metadata,
    /// The newest files of the source, from which a first schema is inferred. Without them, it is guessed from the jobs.
    pub sample: Vec<Job>,
    /// The previous batch's, to be used again if the columns are the same.
    pub blueprint: Option<Arc<Blueprint>>,
    pub meter: Arc<Meter>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Failure {
    Source(SourceError),
    Unreadable(String),
    /// It was read, and a rule or a constraint turned it down.
    Rejected(String),
}

/// What became of one file.
#[derive(Default)]
pub(crate) struct Report {
    pub failure: Option<Failure>,
    pub version: Option<FileVersion>,
    pub hash: Option<ContentHash>,
    pub counts: Counts,
    /// For each rule, the rows that broke it.
    pub broken: Vec<u64>,
    pub keys: Vec<u128>,
    pub misfits: Vec<Misfit>,
    pub cut_digits: bool,
    shape: Shape,
    bytes_read: u64,
    /// Some of its rows have gone to a writer.
    has_output: bool,
}

impl Report {
    fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
    }
}

#[derive(Default)]
pub(crate) struct Staged {
    /// `None` if no file could be read, so that there were no columns to check the contract against.
    pub blueprint: Option<Arc<Blueprint>>,
    pub reports: Vec<Report>,
    pub data_files: Vec<DataFile>,
    pub quarantine_files: Vec<DataFile>,
    /// For each new or wider column, the URL of the first file that called for it.
    pub causes: Vec<(String, String)>,
}

pub(crate) async fn stage(stream: &Stream, batch: Batch) -> Result<Staged, Error> {
    blocking(stream, batch, |stager| stager.stage()).await
}

/// The columns that the batch would be loaded with, as far as a sample shows. Nothing is written.
pub(crate) async fn foresee(stream: &Stream, batch: Batch) -> Result<Staged, Error> {
    blocking(stream, batch, |stager| stager.foresee()).await
}

async fn blocking(stream: &Stream, batch: Batch, work: fn(Stager) -> Result<Staged, Error>) -> Result<Staged, Error> {
    let owned = stream.clone();
    stream.threads.blocking(move || work(Stager::new(&owned, &batch)?)).await
}

/// Whether the stream has yet to infer its first columns.
pub(crate) fn needs_sample(stream: &Stream, table: &Metadata) -> bool {
    let (contract, options) = (&stream.contract, &stream.contract.options);
    let fixed = options.schema.is_some()
        || options.variant_column.is_some()
        || matches!(contract.format, Format::Text | Format::BinaryFile);
    !fixed && !blueprint::has_data_columns(contract, &table.fields)
}
