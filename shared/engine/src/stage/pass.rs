//! One pass over a batch's files under one schema, on a thread for each core.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use landfall_formats::{Evolver, FileInfo, Layout, Tally};
use landfall_table::{DataFile, Encoded, Storage, TableError};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::input::{Access, Fetcher};
use super::origin::Origins;
use super::queue::Queue;
use super::worker::Worker;
use super::{Batch, Report};
use crate::schema::blueprint::{Blueprint, Feed};
use crate::threads::Task;
use crate::{Error, Stream};

/// Finished data files that may wait to be stored, in MiB. A small one counts as one.
const STORING_MIB: u32 = 34;

#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// Describes each file's first `file_bytes`. Compressed files hold more than their sizes say, so once `total_bytes`
    /// are read, each further file gives only its first step.
    Sample {
        file_bytes: u64,
        total_bytes: u64,
    },
    Load(&'a Blueprint),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Table,
    Quarantine,
}

impl Target {
    pub fn storage(self, stream: &Stream) -> Storage {
        if self == Self::Table { stream.table.clone() } else { stream.staged_quarantine() }
    }
}

pub(super) struct Output {
    pub target: Target,
    /// The large file whose rows it holds alone.
    pub owner: Option<usize>,
    pub file: DataFile,
}

type Storing = Task<Result<(), TableError>>;

pub(super) struct Pass<'a> {
    pub stream: &'a Stream,
    pub batch: &'a Batch,
    pub purpose: Purpose<'a>,
    pub layout: Arc<Layout>,
    pub number: usize,
    pub files: Vec<OnceLock<FileInfo>>,
    pub reports: Vec<Mutex<Report>>,
    /// A file needs a column that the layout lacks. From then on records are only described, for the next pass.
    pub abandoned: AtomicBool,
    /// Judges whether a file needs one. Without it, the schema is final.
    evolver: Option<&'a Evolver<'a>>,
    bytes_read: AtomicU64,
    storing: Arc<Semaphore>,
    outputs: Mutex<Vec<(Output, Storing)>>,
    halted: Arc<AtomicBool>,
}

pub(super) struct Passed {
    pub reports: Vec<Report>,
    pub outputs: Vec<Output>,
    pub abandoned: bool,
}

impl<'a> Pass<'a> {
    pub fn new(
        stream: &'a Stream,
        batch: &'a Batch,
        purpose: Purpose<'a>,
        layout: Arc<Layout>,
        evolver: Option<&'a Evolver<'a>>,
        number: usize,
    ) -> Self {
        Self {
            files: batch.jobs.iter().map(|_| OnceLock::new()).collect(),
            reports: batch.jobs.iter().map(|_| Mutex::default()).collect(),
            abandoned: false.into(),
            bytes_read: 0.into(),
            storing: Arc::new(Semaphore::new(STORING_MIB as usize)),
            outputs: Mutex::default(),
            halted: Arc::default(),
            stream,
            batch,
            purpose,
            layout,
            number,
            evolver,
        }
    }

    /// Reads the jobs at these positions. When it returns, every output is stored.
    pub fn run(self, order: Vec<usize>) -> Result<Passed, Error> {
        let sample = matches!(self.purpose, Purpose::Sample { .. });
        let fetcher = Fetcher::new(self.stream, if sample { Access::Glance } else { Access::Whole });
        let queue = Queue::new(&self.batch.jobs, order, fetcher, !sample);
        let work = |number: usize| {
            Worker::run(&self, &queue, number).inspect_err(|_| self.halted.store(true, Ordering::Relaxed))
        };
        self.stream.threads.each(queue.width(), work)?;
        let mut outputs = Vec::new();
        for (output, stored) in self.outputs.into_inner() {
            self.stream.threads.finish(stored)?;
            outputs.push(output);
        }
        Ok(Passed {
            reports: self.reports.into_iter().map(Mutex::into_inner).collect(),
            outputs,
            abandoned: self.abandoned.into_inner(),
        })
    }

    pub fn blueprint(&self) -> &'a Blueprint {
        let Purpose::Load(blueprint) = self.purpose else { unreachable!("a sample has no rows") };
        blueprint
    }

    pub fn metadata_column(&self) -> usize {
        self.blueprint().feeds.iter().position(|feed| *feed == Feed::Metadata).expect("every table has `_metadata`")
    }

    pub fn origins(&self) -> Origins<'_> {
        let fields = self.blueprint().table.fields[self.metadata_column()].kind.children();
        Origins { files: &self.files, fields, run_id: &self.batch.run_id.0, time_ms: self.batch.time_ms }
    }

    pub fn is_sampling(&self) -> bool {
        matches!(self.purpose, Purpose::Sample { .. }) || self.abandoned.load(Ordering::Relaxed)
    }

    /// Whether there is no point in reading more of this file.
    pub fn is_over(&self, file: usize) -> bool {
        let report = self.reports[file].lock();
        let sampled = match self.purpose {
            Purpose::Sample { file_bytes, total_bytes } => {
                report.bytes_read >= if self.bytes_read.load(Ordering::Relaxed) < total_bytes { file_bytes } else { 1 }
            }
            Purpose::Load(_) => false,
        };
        sampled || report.failure.is_some() || self.halted.load(Ordering::Relaxed)
    }

    pub fn note(&self, file: usize, tally: Tally) {
        let mut report = self.reports[file].lock();
        let (size, before) = (self.batch.jobs[file].size_bytes, report.bytes_read);
        report.bytes_read += tally.bytes_read;
        self.bytes_read.fetch_add(tally.bytes_read, Ordering::Relaxed);
        report.counts.rows_dropped += tally.rows_dropped;
        report.cut_digits |= tally.cut_digits;
        if !self.is_sampling() {
            self.batch.meter.advance(report.bytes_read.min(size) - before.min(size));
        }
        if tally.shape.is_empty() {
            return;
        }
        let grows = |evolver: &Evolver| {
            let mut grown = self.layout.fields.clone();
            evolver.grow(&mut grown, &tally.shape);
            grown != self.layout.fields
        };
        if !self.is_sampling() && self.evolver.is_some_and(grows) {
            self.abandoned.store(true, Ordering::Relaxed);
        }
        report.shape.merge(&tally.shape, self.stream.contract.options.max_schema_columns.saturating_mul(2));
    }

    /// Stores a finished file in the background. It waits only if too many are on their way.
    pub fn store(&self, target: Target, owner: Option<usize>, Encoded { file, bytes }: Encoded) {
        let storage = target.storage(self.stream);
        let weight = ((file.size_bytes >> 20) as u32).clamp(1, STORING_MIB);
        let permit = self.stream.threads.wait(self.storing.clone().acquire_many_owned(weight));
        let (path, halted) = (file.path.clone(), self.halted.clone());
        let stored = self.stream.threads.start(async move {
            let _permit = permit;
            storage.put(&path, bytes).await.inspect_err(|_| halted.store(true, Ordering::Relaxed))
        });
        self.outputs.lock().push((Output { target, owner, file }, stored));
    }
}
