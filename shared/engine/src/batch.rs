//! Turns planned files into a proposal: examines them, stages those that must be loaded, and decides each.

use std::sync::Arc;

use futures::StreamExt;
use landfall_contract::options::OnOverwrite;
use landfall_state::{Change, Decision, ETag, Entry, FileRecord, FileState, FileVersion, Lane, Runs, SourceError};
use landfall_table::{Kind, Metadata};
use serde::{Deserialize, Serialize};

use crate::commit::{Outcome, Proposal};
use crate::examine::{Finding, examine, standing};
use crate::schema::SchemaChange;
use crate::schema::blueprint::Blueprint;
use crate::stage::{self, Batch, Failure, Job, Report, Staged};
use crate::{Error, Meter, Misfit, Session, Stream, Summary, verdict};

const EXAMINED_AT_ONCE: usize = 16;
/// A file that is overwritten more often than this could have its oldest content appended again.
const MAX_EARLIER_HASHES: usize = 100;

/// A batch on its way from the plan to the commit.
pub(crate) struct Work {
    pub proposal: Proposal,
    pub records: Vec<FileRecord>,
    /// The table that it starts from, and after staging the table that it makes.
    pub table: Metadata,
    pub blueprint: Option<Arc<Blueprint>>,
    pub summary: Summary,
    /// A first schema is sampled from its own files only, so that no other file can kill the process in its name.
    pub samples_alone: bool,
    /// For files that need no receipt: their position, and what to note in their record.
    pub hints: Vec<(usize, Hint)>,
    /// The positions of the files whose earlier rows go.
    pub replaced: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Hint {
    Unchanged(Option<FileVersion>),
    Delayed(String),
}

impl Work {
    pub fn new(
        proposal: Proposal,
        records: Vec<FileRecord>,
        table: Metadata,
        blueprint: Option<Arc<Blueprint>>,
    ) -> Self {
        Self {
            proposal,
            records,
            table,
            blueprint,
            summary: Summary::default(),
            samples_alone: false,
            hints: Vec::new(),
            replaced: Vec::new(),
        }
    }

    fn is_replay(&self) -> bool {
        self.proposal.receipt.kind == Kind::Replay
    }

    pub async fn prepare(mut self, stream: &Stream, meter: &Arc<Meter>) -> Result<Self, Error> {
        // A file that is known to kill the process is decided already.
        if !self.proposal.receipt.files.is_empty() {
            return Ok(self);
        }
        let replay = self.is_replay();
        let find = async |record| if replay { Finding::Load(None) } else { examine(stream, record).await };
        let findings: Vec<Finding> =
            futures::stream::iter(&self.records).map(find).buffered(EXAMINED_AT_ONCE).collect().await;
        let (mut jobs, mut loading) = (Vec::new(), Vec::new());
        for (at, finding) in findings.into_iter().enumerate() {
            let earlier = self.records[at].decision.clone().unwrap_or_default();
            match finding {
                Finding::Load(pin) => {
                    jobs.push(Job {
                        key: self.records[at].key.clone(),
                        size_bytes: self.records[at].sighted.size,
                        pin,
                    });
                    loading.push(at);
                }
                Finding::Unchanged(version) => self.hints.push((at, Hint::Unchanged(version))),
                Finding::Unreachable(error) => self.delay(stream, at, &error),
                Finding::Reverted(version, hash) => {
                    let earlier_hashes = earlier
                        .hash
                        .iter()
                        .chain(&earlier.earlier_hashes)
                        .filter(|known| Some(*known) != hash.as_ref())
                        .cloned()
                        .collect();
                    self.decide(
                        at,
                        Decision { version, hash, earlier_hashes, overwritten_by: None, error: None, ..earlier },
                    );
                }
                Finding::Overwritten(version) => {
                    self.summary.counts.files_overwritten += 1;
                    self.report(stream, at, "it was overwritten after it was loaded; `landfall replay` loads the new content, as allowOverwrites would");
                    self.decide(at, Decision { overwritten_by: Some(version), error: None, ..earlier });
                }
            }
        }
        if !jobs.is_empty() {
            let mut sample = if !self.samples_alone && stage::needs_sample(stream, &self.table) {
                newest_pending(stream).await?
            } else {
                Vec::new()
            };
            if sample.is_empty() {
                sample = jobs.iter().rev().take(stream.contract.options.sample_files).rev().cloned().collect();
            }
            let (run_id, time_ms) = (self.proposal.receipt.run_id.clone(), self.proposal.receipt.started_ms);
            let batch = Batch {
                jobs,
                run_id,
                time_ms,
                base: self.table.clone(),
                sample,
                blueprint: self.blueprint.clone(),
                meter: meter.clone(),
            };
            self.take_staged(stream, stage::stage(stream, batch).await?, loading).await?;
        }
        self.proposal.receipt.counts = self.summary.counts;
        // A batch that decides nothing commits nothing, so the next must not build on its columns.
        if let (true, SchemaChange::Grow { base, .. }) = (self.proposal.receipt.files.is_empty(), &self.proposal.schema)
        {
            self.table.fields = base.clone();
        }
        Ok(self)
    }

    async fn take_staged(&mut self, stream: &Stream, staged: Staged, loading: Vec<usize>) -> Result<(), Error> {
        match verdict::judge(&stream.contract, &staged) {
            Ok(results) => self.proposal.receipt.rules = results,
            Err(abort) => {
                // The batch is tried again and again until someone acts, so its files must not pile up.
                for file in &staged.data_files {
                    stream.table.delete(&file.path).await?;
                }
                return Err(abort);
            }
        }
        (self.proposal.adds, self.proposal.receipt.quarantine_files) = (staged.data_files, staged.quarantine_files);
        if let Some(blueprint) = staged.blueprint {
            let base = std::mem::replace(&mut self.table, blueprint.table.clone()).fields;
            self.proposal.schema =
                SchemaChange::Grow { base, staged: Box::new(blueprint.table.clone()), causes: staged.causes };
            self.blueprint = Some(blueprint);
        }
        for (at, mut report) in loading.into_iter().zip(staged.reports) {
            match report.failure.take() {
                None => self.loaded(stream, at, report),
                Some(failure) => self.failed(stream, at, failure, report.version),
            }
        }
        Ok(())
    }

    fn loaded(&mut self, stream: &Stream, at: usize, report: Report) {
        let run_id = self.proposal.receipt.run_id.clone();
        let mut decision = Decision {
            state: FileState::Ingested,
            version: report.version.expect("a loaded file was opened"),
            hash: Some(report.hash.expect("a loaded file was read to its end")),
            rows: report.counts.rows_written,
            runs: Some(Runs(run_id.clone(), run_id.clone())),
            processed_ms: self.proposal.receipt.started_ms,
            ..Decision::default()
        };
        match standing(&self.records[at]) {
            Some(_) if self.is_replay() || stream.contract.options.on_overwrite == OnOverwrite::Replace => {
                self.replaced.push(at)
            }
            Some(earlier) => {
                (decision.rows, decision.adopted) = (decision.rows + earlier.rows, earlier.adopted);
                decision.runs = earlier.runs.clone().map(|Runs(first, _)| Runs(first, run_id)).or(decision.runs);
                decision.earlier_hashes =
                    earlier.hash.iter().chain(&earlier.earlier_hashes).take(MAX_EARLIER_HASHES).cloned().collect();
            }
            None if self.records[at]
                .decision
                .as_ref()
                .is_some_and(|earlier| earlier.state == FileState::Failed && earlier.runs.is_some()) =>
            {
                self.replaced.push(at)
            }
            None => {}
        }
        self.summary.counts.add(&report.counts);
        self.summary.counts.files_ingested += 1;
        self.summary.cut_digits |= report.cut_digits;
        Misfit::gather(&mut self.summary.misfits, report.misfits);
        self.decide(at, decision);
    }

    pub fn failed(&mut self, stream: &Stream, at: usize, failure: Failure, read: Option<FileVersion>) {
        let (options, record) = (&stream.contract.options, &self.records[at]);
        let (state, reason) = match failure {
            Failure::Source(error @ (SourceError::Changed | SourceError::Unavailable(_))) => {
                return self.delay(stream, at, &error);
            }
            // Its rows stay, and no later try could find it, so it must not count as failed from now on.
            Failure::Source(SourceError::Missing) if self.is_replay() && record.is_cleaned() => {
                self.summary.counts.files_failed += 1;
                return self.report(
                    stream,
                    at,
                    "cleanSource has removed it, so it cannot be read again; its rows stay",
                );
            }
            Failure::Source(SourceError::Missing) if record.key.contains(char::REPLACEMENT_CHARACTER) => {
                (FileState::Failed, "it is gone, or its name is not UTF-8; rename it".into())
            }
            Failure::Source(SourceError::Missing) if options.ignore_missing_files => {
                (FileState::SkippedMissing, SourceError::Missing.to_string())
            }
            Failure::Source(error) => (FileState::Failed, error.to_string()),
            Failure::Unreadable(reason) if options.ignore_corrupt_files => (FileState::SkippedCorrupted, reason),
            Failure::Unreadable(reason) | Failure::Rejected(reason) => (FileState::Failed, reason),
        };
        let error = Some(reason.clone());
        let decision = match &record.decision {
            Some(earlier) if read.is_none() && earlier.error == error && !self.is_replay() => {
                return self.hints.push((at, Hint::Unchanged(None)));
            }
            Some(earlier) if standing(record).is_some() || (earlier.is_removed() && read.is_none()) => {
                let newer = read.filter(|read| read.etag != earlier.version.etag);
                Decision { error, overwritten_by: newer.or(earlier.overwritten_by.clone()), ..earlier.clone() }
            }
            // With no ETag, any later sighting tries it again: it may be back, or restored, with the same content.
            _ => {
                let version = read.unwrap_or_else(|| FileVersion { etag: ETag::default(), ..record.sighted.clone() });
                Decision {
                    state,
                    version,
                    error,
                    processed_ms: self.proposal.receipt.started_ms,
                    ..Decision::default()
                }
            }
        };
        if decision.has_failed() {
            self.summary.counts.files_failed += 1;
            self.proposal.receipt.counts = self.summary.counts;
            self.report(stream, at, &reason);
        }
        self.decide(at, decision);
    }

    fn delay(&mut self, stream: &Stream, at: usize, error: &SourceError) {
        if *error == SourceError::Changed && !self.is_replay() {
            self.summary.files_unsteady += 1;
        } else {
            self.summary.files_delayed += 1;
            self.report(stream, at, &format!("it could not be read now, and is left as it was: {error}"));
        }
        self.hints.push((at, Hint::Delayed(error.to_string())));
    }

    fn decide(&mut self, at: usize, decision: Decision) {
        let record = &self.records[at];
        self.proposal.receipt.files.push(Entry {
            key: record.key.clone(),
            seen: Some(record.seen),
            decision: Some(decision),
        });
    }

    fn report(&mut self, stream: &Stream, at: usize, reason: &str) {
        self.summary.report(stream.contract.source.root.url_of(&self.records[at].key), reason.into());
    }
}

async fn newest_pending(stream: &Stream) -> Result<Vec<Job>, Error> {
    let newest = stream.ledger.state.lane_end(Lane::Pending, stream.contract.options.sample_files).await?;
    Ok(newest.into_iter().map(|entry| Job { key: entry.key, size_bytes: entry.size_bytes, pin: None }).collect())
}

impl Session {
    /// Commits a prepared batch. Returns what it did, or `None` if it was superseded.
    pub(crate) async fn land(&mut self, mut work: Work) -> Result<Option<Summary>, Error> {
        let replaced: Vec<&FileRecord> = work.replaced.iter().map(|at| &work.records[*at]).collect();
        self.remove_rows(&mut work.proposal, &replaced).await?;
        if !work.proposal.receipt.files.is_empty() {
            let Outcome::Committed(_) = self.commit(work.proposal).await? else { return Ok(None) };
            work.summary.batches = 1;
            self.table.checkpoint_if_due().await;
        }
        let keys: Vec<String> = work.hints.iter().map(|(at, _)| work.records[*at].key.clone()).collect();
        let note = |position: usize, record: Option<FileRecord>| {
            let (at, hint) = &work.hints[position];
            let planned = &work.records[*at];
            let Some(mut record) = record
                .filter(|record| record.pending && (record.seen, record.receipt) == (planned.seen, planned.receipt))
            else {
                return Change::Keep;
            };
            match hint {
                Hint::Delayed(reason) if record.delay.as_ref() == Some(reason) => return Change::Keep,
                Hint::Delayed(reason) => record.delay = Some(reason.clone()),
                Hint::Unchanged(version) => {
                    (record.pending, record.delay, record.same_bytes) =
                        (false, None, version.clone().or(record.same_bytes))
                }
            }
            Change::Write(record)
        };
        self.stream.ledger.update_files(&keys, note).await?;
        Ok(Some(work.summary))
    }
}
