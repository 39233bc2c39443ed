//! One available-now run: discover, then batch after batch, each staged while the one before it commits.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use landfall_state::{Decision, DiscoveryMode, Entry, FileState, Lane, ReceiptId, discover};
use landfall_table::Kind;

use crate::batch::Work;
use crate::commit::MAX_PLANS;
use crate::plan::{Planner, is_deadly};
use crate::stage::Failure;
use crate::{Error, Session, Summary};

/// Left at the end of an invocation for the last commit and the evidence.
const CLOSING_MS: i64 = 60_000;
/// A cautious rate for reading and decoding on Lambda, which sizes a batch to the time that is left.
const BYTES_PER_MS: u64 = 10_000;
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
    pub meter: Arc<Meter>,
    /// Called with each batch's own summary, and the backlog that it leaves.
    pub on_batch: Option<&'a dyn Fn(&Summary)>,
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
        let backlog = self.stream.ledger.backlog(Lane::Pending).await;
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
            summary.backlog = self.stream.ledger.backlog(Lane::Pending).await?;
        } else if options.on_batch.is_some() {
            summary.backlog = self.stream.ledger.backlog(Lane::Pending).await?;
        }
        options.meter.total_bytes.store(summary.backlog.bytes, Ordering::Relaxed);
        options.meter.done_bytes.store(0, Ordering::Relaxed);

        let crashed = self.progress().await?.attempt;
        let mut planner = Planner::new((!options.list).then_some(started_ms), options.hints, options.quiet_ms, crashed);
        let mut loaded = Vec::new();
        let drained = self.drain(&mut planner, options, summary, &mut loaded).await;
        summary.files_unsteady += planner.unsteady_files;
        drained.and(self.clear_attempt().await)?;
        let cleans = summary.batches > 0 || !options.cleans_only_after_load;
        if cleans && !summary.out_of_time && !options.meter.stop.load(Ordering::Relaxed) {
            summary.add(self.clean_source((!options.list).then_some(&loaded), options.deadline_ms).await?);
        }
        Ok(())
    }

    /// Makes the stream ready to load. At its first start that may set aside the files present; returns their count.
    pub async fn start(&mut self) -> Result<u64, Error> {
        self.admit()?;
        self.check_for_spark().await?;
        let set_aside = async |session: &mut Self| {
            if session.head != ReceiptId::default() || session.contract().options.include_existing_files {
                return Ok((None, 0));
            }
            let (stream, mut proposal) = (&session.stream, session.propose(Kind::Start));
            let (files, now_ms) = (discover::list_all(&*stream.source).await?.files, stream.now_ms());
            discover::record(&stream.ledger, &stream.contract, &files, DiscoveryMode::Listing, now_ms).await?;
            let entry = |file: landfall_state::Sighting| {
                let decision = Decision {
                    state: FileState::SkippedExisting,
                    version: file.version,
                    processed_ms: now_ms,
                    ..Decision::default()
                };
                Entry { key: file.key, seen: Some(1), decision: Some(decision) }
            };
            proposal.receipt.files = files.into_iter().map(entry).collect();
            let count = proposal.receipt.files.len() as u64;
            Ok((Some(proposal), count))
        };
        let (_, count) = self.decide(set_aside).await?;
        self.store_origin().await.map(|()| count)
    }

    /// `loaded` gathers the keys of the batches, if cleanSource could take them at once.
    async fn drain(
        &mut self,
        planner: &mut Planner,
        options: &RunOptions<'_>,
        summary: &mut Summary,
        loaded: &mut Vec<String>,
    ) -> Result<(), Error> {
        let stream = self.stream.clone();
        let cleans_at_once = stream.contract.options.clean_mode.is_some()
            && stream.contract.options.clean_retention_ms < CLOSING_MS
            && !options.list;
        let (mut prepared, mut setbacks, mut evidence_ms): (Option<Work>, _, _) = (None, 0, stream.now_ms());
        while setbacks < MAX_PLANS {
            let overlaps = prepared.is_none() || !planner.has_suspects();
            let planned =
                if overlaps { self.plan(planner, options, prepared.as_ref(), summary).await? } else { Plan::Nothing };
            let next = match planned {
                Plan::Nothing if prepared.is_none() => return Ok(()),
                Plan::Nothing => None,
                Plan::Batch(work) => Some(*work),
                Plan::StateMoved => {
                    self.get_ready().await?;
                    planner.rewind(options.hints);
                    setbacks += 1;
                    continue;
                }
            };
            let landing = prepared.take();
            let size = landing.as_ref().map(|work| {
                (work.records.len() as u64, work.records.iter().map(|record| record.sighted.size).sum::<u64>())
            });
            loaded.extend(
                landing
                    .iter()
                    .filter(|_| cleans_at_once)
                    .flat_map(|work| &work.records)
                    .map(|record| record.key.clone()),
            );
            let land = async {
                self.open_run().await?;
                match landing {
                    Some(work) => self.land(work).await,
                    None => Ok(Some(Summary::default())),
                }
            };
            let prepare = async {
                match next {
                    Some(work) if work.proposal.receipt.files.is_empty() => {
                        work.prepare(&stream, &options.meter).await.map(Some)
                    }
                    decided => Ok(decided),
                }
            };
            // Preparing goes first, so that its threads are at work while the commit blocks on the disk.
            let (next, landed) = futures::join!(prepare, land);
            let Some(mut done) = landed? else {
                self.get_ready().await?;
                planner.rewind(options.hints);
                setbacks += 1;
                continue;
            };
            if let Some((files, bytes)) = size {
                let left = &mut summary.backlog;
                (left.files, left.bytes) = (left.files.saturating_sub(files), left.bytes.saturating_sub(bytes));
                setbacks = if done.batches > 0 { 0 } else { setbacks };
                done.backlog = *left;
                options.on_batch.inspect(|on_batch| on_batch(&done));
                summary.add(done);
            }
            prepared = next?;
            if stream.now_ms() - evidence_ms > EVIDENCE_INTERVAL_MS {
                self.follow_receipts().await?;
                evidence_ms = stream.now_ms();
            }
        }
        Err(Error::contended())
    }

    /// Plans the batch that follows `previous`, which is not committed yet.
    async fn plan(
        &mut self,
        planner: &mut Planner,
        options: &RunOptions<'_>,
        previous: Option<&Work>,
        summary: &mut Summary,
    ) -> Result<Plan, Error> {
        if options.meter.stop.load(Ordering::Relaxed) || summary.out_of_time {
            return Ok(Plan::Nothing);
        }
        let left_ms = options.deadline_ms.map(|deadline_ms| deadline_ms - self.stream.now_ms() - CLOSING_MS);
        let max_bytes = left_ms.map_or(u64::MAX, |left_ms| left_ms.max(1) as u64 * BYTES_PER_MS / 2);
        let busy: HashSet<String> =
            previous.iter().flat_map(|work| &work.records).map(|record| record.key.clone()).collect();
        let records = planner.next(&self.stream, &busy, max_bytes).await?;
        let bytes: u64 = records.iter().map(|record| record.sighted.size).sum();
        // An invocation's first batch is always tried, so that a chain of them makes progress.
        let first = summary.batches == 0 && previous.is_none();
        summary.out_of_time =
            !records.is_empty() && !first && left_ms.is_some_and(|left_ms| left_ms <= (bytes / BYTES_PER_MS) as i64);
        if records.is_empty() || summary.out_of_time {
            return Ok(Plan::Nothing);
        }
        let proposal = self.propose(Kind::Batch);
        let attempt = planner.attempt(&proposal.receipt.run_id, &records);
        if !self.record_attempt(&attempt).await? {
            return Ok(Plan::StateMoved);
        }
        self.blueprint = previous.map_or(self.blueprint.clone(), |work| work.blueprint.clone());
        let mut work = Work::new(
            proposal,
            records,
            previous.map_or_else(|| self.base(), |work| work.table.clone()),
            self.blueprint.clone(),
        );
        if is_deadly(&attempt) {
            let reason = format!(
                "the process died {} times in a row while reading it, as from a lack of memory or time; load it on a larger machine with `landfall replay STREAM --failed`",
                attempt.deaths
            );
            let version = work.records[0].sighted.clone();
            work.failed(&self.stream, 0, Failure::Rejected(reason), Some(version));
        }
        Ok(Plan::Batch(Box::new(work)))
    }
}

enum Plan {
    Batch(Box<Work>),
    Nothing,
    /// The state must be caught up before anything is planned.
    StateMoved,
}
