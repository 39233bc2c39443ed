//! One available-now run: discover, then batch after batch, each staged while the one before it commits.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use landfall_state::{FileRecord, Lane, discover};
use landfall_table::Kind;

use crate::batch::Work;
use crate::commit::MAX_PLANS;
use crate::plan::{Planner, is_deadly};
use crate::stage::Failure;
use crate::{Error, FanOut, Session, Summary};

/// Left at the end of an invocation for the last commit and the evidence.
const CLOSING_MS: i64 = 60_000;
/// A cautious rate for reading and decoding on Lambda, which sizes a batch to the time that is left.
const SLOW_BYTES_PER_MS: u64 = 10_000;
/// How long the evidence of a long run may lag.
const EVIDENCE_INTERVAL_MS: i64 = 30_000;

/// How far a run is, in source bytes, and the switch that ends it after the present batch.
#[derive(Default)]
pub struct Meter {
    pub total_bytes: AtomicU64,
    pub done_bytes: AtomicU64,
    pub stop: AtomicBool,
}

impl Meter {
    pub(crate) fn advance(&self, bytes: u64) {
        self.done_bytes.fetch_add(bytes, Ordering::Relaxed);
    }
}

#[derive(Default)]
pub struct RunOptions<'a> {
    /// Lists the source first, and cleans all of it afterwards. Otherwise only what is recorded is looked at.
    pub list: bool,
    /// Pending files that the index may not show yet.
    pub hints: &'a [String],
    /// When the process will be ended.
    pub deadline_ms: Option<i64>,
    /// Files modified within this time wait for the next run.
    pub quiet_ms: i64,
    /// cleanSource acts only if the run loads something.
    pub cleans_only_after_load: bool,
    /// The run before this one is known to have ended by itself, whatever it left in the state.
    pub follows_no_death: bool,
    pub meter: Arc<Meter>,
    /// Called with each batch's own summary, and the backlog that it leaves.
    pub on_batch: Option<&'a dyn Fn(&Summary)>,
    pub fan_out: Option<FanOut<'a>>,
}

/// A run while it loads its batches.
pub(crate) struct Run<'a> {
    pub session: &'a mut Session,
    pub options: &'a RunOptions<'a>,
    pub summary: &'a mut Summary,
    pub planner: Planner,
    /// `None` once there is nothing more for workers to do.
    pub fan_out: Option<FanOut<'a>>,
    /// It has spent no time yet. An invocation's first batch is always tried, so that a chain of them makes progress.
    pub is_fresh: bool,
    /// The keys of the batches, if cleanSource could take them at once.
    loaded: Option<Vec<String>>,
    evidence_ms: i64,
}

impl Session {
    pub async fn run(&mut self, options: &RunOptions<'_>) -> Summary {
        let mut summary = Summary { stream_run_id: self.stream_run_id.clone(), ..Summary::default() };
        let outcome = self.run_to_end(options, &mut summary).await;
        self.conclude(outcome, summary).await
    }

    /// Ends a run or a replay: writes its evidence, and measures what is left.
    pub(crate) async fn conclude(&mut self, outcome: Result<(), Error>, mut summary: Summary) -> Summary {
        summary.error = outcome.err();
        let closed = self.close_run(&summary).await;
        let backlog = self.stream.ledger.state.backlog(Lane::Pending).await;
        summary.backlog = backlog.clone().unwrap_or_default();
        summary.error = summary.error.or(closed.err()).or(backlog.err().map(Error::from));
        summary
    }

    async fn run_to_end(&mut self, options: &RunOptions<'_>, summary: &mut Summary) -> Result<(), Error> {
        let started_ms = self.stream.now_ms();
        summary.files_set_aside = self.start().await?;
        if options.list {
            summary.files_hidden =
                discover::list(&self.stream.ledger, &self.stream.contract, &*self.stream.source, None).await?.hidden;
        }
        summary.backlog = self.stream.ledger.state.backlog(Lane::Pending).await?;
        options.meter.total_bytes.store(summary.backlog.bytes, Ordering::Relaxed);
        options.meter.done_bytes.store(0, Ordering::Relaxed);

        let crashed = if options.follows_no_death { None } else { self.crashed_attempt().await? };
        let planner = Planner::new((!options.list).then_some(started_ms), options.hints, options.quiet_ms, crashed);
        let clean = &self.contract().options;
        let loaded =
            (clean.clean_mode.is_some() && clean.clean_retention_ms < CLOSING_MS && !options.list).then(Vec::new);
        let mut run = Run {
            session: self,
            options,
            summary,
            planner,
            fan_out: options.fan_out,
            is_fresh: true,
            loaded,
            evidence_ms: started_ms,
        };
        let drained = run.drain().await;
        let (loaded, unsteady_files) = (run.loaded.unwrap_or_default(), run.planner.unsteady_files);
        summary.files_unsteady += unsteady_files;
        drained.and(self.clear_attempt().await)?;
        if options.list {
            let failed = self.stream.ledger.state.backlog(Lane::Failed).await?;
            summary.files_failed_before = failed.files.saturating_sub(summary.counts.files_failed);
        }
        let cleans = summary.batches > 0 || !options.cleans_only_after_load;
        if cleans && !summary.out_of_time && !options.meter.stop.load(Ordering::Relaxed) {
            summary.add(self.clean_source((!options.list).then_some(&loaded), options.deadline_ms).await?);
        }
        Ok(())
    }
}

impl Run<'_> {
    async fn drain(&mut self) -> Result<(), Error> {
        let (stream, meter) = (self.session.stream.clone(), self.options.meter.clone());
        let (mut prepared, mut setbacks): (Option<Work>, _) = (None, 0);
        while setbacks < MAX_PLANS {
            if prepared.is_none() && self.work_through_round().await? {
                continue;
            }
            let overlaps = prepared.is_none() || !(self.planner.has_suspects() || self.wants_workers());
            let records = if overlaps { self.plan(prepared.as_ref()).await? } else { Vec::new() };
            let next = match records.is_empty() {
                true if prepared.is_none() => return Ok(()),
                true => None,
                false => match self.begin(records, prepared.as_ref()).await? {
                    None => {
                        setbacks += 1;
                        self.start_over().await?;
                        continue;
                    }
                    begun => begun,
                },
            };
            let prepare = async {
                match next {
                    Some(work) => work.prepare(&stream, &meter).await.map(Some),
                    None => Ok(None),
                }
            };
            let batches_before = self.summary.batches;
            let land = async {
                match prepared.take() {
                    Some(work) => self.land(work).await,
                    None => self.session.open_run().await.map(|()| true),
                }
            };
            // Preparing goes first, so that its threads are at work while the commit blocks on the disk.
            let (next, landed) = futures::join!(prepare, land);
            if landed? {
                (prepared, setbacks) = (next?, if self.summary.batches > batches_before { 0 } else { setbacks });
            } else {
                setbacks += 1;
                self.start_over().await?;
            }
        }
        Err(Error::contended())
    }

    async fn start_over(&mut self) -> Result<(), Error> {
        self.planner.rewind(self.options.hints);
        self.session.get_ready().await
    }

    /// The files of the batch that follows `previous`, which is not committed yet.
    async fn plan(&mut self, previous: Option<&Work>) -> Result<Vec<FileRecord>, Error> {
        if self.is_ending() {
            return Ok(Vec::new());
        }
        let max_bytes = (self.left_ms().max(1) as u64).saturating_mul(SLOW_BYTES_PER_MS) / 2;
        let busy: HashSet<String> =
            previous.iter().flat_map(|work| &work.records).map(|record| record.key.clone()).collect();
        let records = self.planner.next(&self.session.stream, &busy, max_bytes).await?;
        self.is_fresh = self.summary.batches == 0 && previous.is_none() && self.is_fresh;
        let fits = self.has_time_for(FileRecord::total_bytes(&records));
        self.summary.out_of_time = !records.is_empty() && !fits;
        Ok(if fits { records } else { Vec::new() })
    }

    /// Records the attempt. `None` means that the state moved, so it must be caught up and the records read again.
    pub async fn begin(&mut self, records: Vec<FileRecord>, previous: Option<&Work>) -> Result<Option<Work>, Error> {
        let session = &mut *self.session;
        let proposal = session.propose(Kind::Batch);
        let attempt = self.planner.attempt(&proposal.receipt, &records);
        if !session.record_attempt(&attempt).await? {
            return Ok(None);
        }
        session.blueprint = previous.map_or(session.blueprint.clone(), |work| work.blueprint.clone());
        let table = previous.map_or_else(|| session.base(), |work| work.table.clone());
        let mut work = Work::new(proposal, records, table, session.blueprint.clone());
        work.samples_alone = self.planner.follows_a_crash();
        if is_deadly(&attempt) {
            let reason = format!(
                "the process died {} times in a row while reading it, as from a lack of memory or time; load it on a larger machine with `landfall replay STREAM --failed`",
                attempt.deaths
            );
            let version = work.records[0].sighted.clone();
            work.failed(&session.stream, 0, Failure::Rejected(reason), Some(version));
        }
        Ok(Some(work))
    }

    /// Commits a prepared batch, and reports it. Returns false if it was superseded.
    pub async fn land(&mut self, work: Work) -> Result<bool, Error> {
        self.session.open_run().await?;
        let (files, bytes) = (work.records.len() as u64, FileRecord::total_bytes(&work.records));
        if let Some(loaded) = &mut self.loaded {
            loaded.extend(work.records.iter().map(|record| record.key.clone()));
        }
        let Some(mut done) = self.session.land(work).await? else { return Ok(false) };
        let left = &mut self.summary.backlog;
        (left.files, left.bytes) = (left.files.saturating_sub(files), left.bytes.saturating_sub(bytes));
        (done.backlog, self.is_fresh) = (*left, self.is_fresh && done.batches == 0);
        self.options.on_batch.inspect(|on_batch| on_batch(&done));
        self.summary.add(done);
        if self.session.stream.now_ms() - self.evidence_ms > EVIDENCE_INTERVAL_MS {
            self.session.follow_receipts().await?;
            self.evidence_ms = self.session.stream.now_ms();
        }
        Ok(true)
    }

    pub fn is_ending(&self) -> bool {
        self.summary.out_of_time || self.options.meter.stop.load(Ordering::Relaxed)
    }

    pub fn left_ms(&self) -> i64 {
        self.options.deadline_ms.map_or(i64::MAX, |deadline_ms| deadline_ms - self.session.stream.now_ms() - CLOSING_MS)
    }

    pub fn has_time_for(&self, bytes: u64) -> bool {
        self.is_fresh || self.left_ms() > (bytes / SLOW_BYTES_PER_MS) as i64
    }
}
