//! A large backlog: the scheduler plans a round of batches, workers stage them, and it commits their results in order.
//!
//! Invariant: a result is committed only while each of its files has the decision that the plan saw, which is as good as
//! planning it now. Workers touch no state, and each stages under a `run_id` of its own, so any of them may die, run
//! twice or finish late.

mod stored;

use std::collections::HashSet;

use landfall_state::wake::{Task, Wake, Workers};
use landfall_state::{FileRecord, Round};
use landfall_table::Kind;

use crate::batch::Work;
use crate::commit::{MAX_PLANS, Proposal};
use crate::run::Run;
use crate::{Error, Stream, stage};
use stored::{Answer, Plan, Staged, Ticket};

/// What one scheduler is taken to manage, in judging a backlog.
const USUAL_BYTES_PER_MS: u64 = 50_000;
const MS_PER_FILE: u64 = 2;
/// A round ends with its slowest batch, so each worker gets several.
const BATCHES_PER_WORKER: usize = 4;
const MAX_BATCH_BYTES: u64 = 1 << 30;
/// The time between looks for a result doubles up to this.
const MAX_POLL_MS: u64 = 4000;
/// Workers that have not finished by then are not waited for.
const MAX_ROUND_MS: i64 = 2 * 3_600_000;

#[derive(Clone, Copy)]
pub struct FanOut<'a> {
    pub label: &'a str,
    pub workers: &'a dyn Workers,
    /// Called with the number of batches in each round that starts.
    pub on_round: &'a dyn Fn(usize),
}

/// A worker's whole job. An error means that another try may succeed.
pub(crate) async fn stage_plan(stream: &Stream, name: &str) -> Result<(), Error> {
    let ticket = Ticket::new(stream, name);
    let (Some(plan), Answer::NotYet) = (ticket.plan().await?, ticket.result().await?) else { return Ok(()) };
    let work = Work::new(Proposal::new(stream, Kind::Batch, plan.head, ""), plan.records, plan.table, None);
    match work.prepare(stream, &Default::default()).await {
        Err(passing @ Error::Unavailable(_)) => Err(passing),
        prepared => ticket.write_result(prepared.ok().map(Staged::of)).await,
    }
}

fn plan_name(round: &Round, batch: usize) -> String {
    format!("{}-{batch}", round.name)
}

impl Run<'_> {
    /// Whether what is left is worth a round. Workers must start from the table's first columns, so that they agree.
    pub(crate) fn wants_workers(&self) -> bool {
        let (backlog, session) = (self.summary.backlog, &self.session);
        let estimate_ms = backlog.bytes / USUAL_BYTES_PER_MS + backlog.files * MS_PER_FILE;
        self.fan_out.is_some_and(|fan_out| backlog.files > 1 && estimate_ms >= fan_out.workers.limits().after_ms)
            && session.metadata().is_some_and(|table| !stage::needs_sample(&session.stream, table))
    }

    /// Commits the rest of the open round, or a new one if it is wanted. Returns whether there was one.
    pub(crate) async fn work_through_round(&mut self) -> Result<bool, Error> {
        let Some(fan_out) = self.fan_out.filter(|_| !self.planner.has_suspects() && !self.is_ending()) else {
            return Ok(false);
        };
        let ledger = self.session.stream.ledger.clone();
        let mut round: Round = ledger.note().await?;
        if round.next == round.batches && self.wants_workers() && self.has_time_for(0) {
            round = self.start_round(fan_out).await?;
        }
        let first = round.next;
        for batch in first..round.batches {
            let ticket = Ticket::new(&self.session.stream, &plan_name(&round, batch));
            if !self.collect(fan_out, &round, &ticket).await? {
                (self.summary.out_of_time, self.summary.left_a_round) = (true, true);
                break;
            }
            let advance = |open: &mut Round| {
                open.next = if open.name == round.name { open.next.max(batch + 1) } else { open.next }
            };
            ledger.update_note(advance).await?;
            ticket.discard().await;
        }
        Ok(first < round.batches)
    }

    async fn start_round(&mut self, fan_out: FanOut<'_>) -> Result<Round, Error> {
        let (stream, max_workers) = (self.session.stream.clone(), fan_out.workers.limits().max_workers);
        let mut round = Round { name: stream.fresh_id(), started_ms: stream.now_ms(), ..Round::default() };
        let (mut items, mut planned) = (Vec::new(), HashSet::new());
        let max_bytes = (self.summary.backlog.bytes / max_workers as u64).clamp(1, MAX_BATCH_BYTES);
        while items.len() < max_workers * BATCHES_PER_WORKER && self.left_ms() > 0 {
            let records = self.planner.next(&stream, &planned, max_bytes).await?;
            if records.is_empty() {
                break;
            }
            planned.extend(records.iter().map(|record| record.key.clone()));
            let name = plan_name(&round, items.len());
            let plan = Plan { head: self.session.head, table: self.session.base(), records };
            Ticket::new(&stream, &name).write_plan(&plan).await?;
            items.push(Wake { plan: Some(name), ..Wake::new(fan_out.label, Task::Stage) });
        }
        round.batches = items.len();
        if items.is_empty() {
            self.fan_out = None;
            return Ok(round);
        }
        // A round that did not start is one whose workers all failed: the scheduler stages its batches.
        match fan_out.workers.start(&round.name, items).await {
            Ok(()) => (fan_out.on_round)(round.batches),
            Err(error) => tracing::warn!("no workers were started: {}", error.0),
        }
        stream.ledger.update_note(|open: &mut Round| *open = round.clone()).await?;
        Ok(round)
    }

    /// Commits one batch of the round: its worker's result if that is good, or else what is staged here. Returns false if
    /// time ran out first.
    async fn collect(&mut self, fan_out: FanOut<'_>, round: &Round, ticket: &Ticket) -> Result<bool, Error> {
        let Some(plan) = ticket.plan().await? else { return Ok(true) };
        let keys: Vec<String> = plan.records.iter().map(|record| record.key.clone()).collect();
        let mut plan = Some(plan);
        for _ in 0..MAX_PLANS {
            let records = self.session.stream.ledger.files(&keys).await?;
            let records: Vec<FileRecord> = records.into_iter().flatten().filter(|record| record.pending).collect();
            if records.is_empty() {
                return Ok(true);
            }
            if !self.has_time_for(0) {
                return Ok(false);
            }
            let work = match plan.take().filter(|plan| self.still_stands(plan, &records)) {
                Some(same) if !self.session.state_is_current().await? => {
                    plan = Some(same);
                    None
                }
                Some(plan) => match self.await_result(fan_out, round, ticket).await? {
                    Answer::Staged(staged) => Some(staged.into_work(plan, self.session.propose(Kind::Batch))),
                    Answer::Nothing => None,
                    Answer::NotYet => return Ok(false),
                },
                None if !self.has_time_for(FileRecord::total_bytes(&records)) => return Ok(false),
                None => self.stage_here(records).await?,
            };
            if let Some(work) = work
                && self.land(work).await?
            {
                return Ok(true);
            }
            self.session.get_ready().await?;
        }
        Err(Error::contended())
    }

    async fn stage_here(&mut self, records: Vec<FileRecord>) -> Result<Option<Work>, Error> {
        let Some(work) = self.begin(records, None).await? else { return Ok(None) };
        work.prepare(&self.session.stream, &self.options.meter).await.map(Some)
    }

    /// Whether a plan made now would give its worker the same job.
    fn still_stands(&self, plan: &Plan, records: &[FileRecord]) -> bool {
        let undecided = |(planned, now): (&FileRecord, &FileRecord)| {
            planned.decision == now.decision && planned.receipt == now.receipt
        };
        self.session.metadata().is_some_and(|table| table.id == plan.table.id)
            && plan.records.len() == records.len()
            && plan.records.iter().zip(records).all(undecided)
    }

    /// Gives `NotYet` only if time ran out.
    async fn await_result(&mut self, fan_out: FanOut<'_>, round: &Round, ticket: &Ticket) -> Result<Answer, Error> {
        let (stream, mut pause_ms) = (self.session.stream.clone(), 250);
        loop {
            if let answer @ (Answer::Staged(_) | Answer::Nothing) = ticket.result().await? {
                return Ok(answer);
            }
            // Workers that cannot be asked are not waited for. Their last result may have come since the look above.
            let in_time = (stream.now_ms() - round.started_ms).abs() < MAX_ROUND_MS;
            if !(in_time && fan_out.workers.is_running(&round.name).await.unwrap_or(false)) {
                let last = ticket.result().await?;
                return Ok(if let Answer::NotYet = last { Answer::Nothing } else { last });
            }
            self.session.open_run().await?;
            stream.ledger.environment.sleep_ms(pause_ms).await;
            (pause_ms, self.is_fresh) = (MAX_POLL_MS.min(pause_ms * 2), false);
            if !self.has_time_for(0) {
                return Ok(Answer::NotYet);
            }
        }
    }
}
