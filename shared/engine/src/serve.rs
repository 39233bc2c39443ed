//! The scheduler's work for one wake-up: whether to run, under a lease, and who is woken next.
//!
//! Every chain of invocations ends. One that is invoked at once follows a committed batch, a new arrival, or a wait for
//! workers. A delayed one follows a recent arrival, or an unfinished run at most `MAX_FAILURES` times. After that only
//! schedules wake a stream.

use std::convert::Infallible;

use landfall_contract::Trigger;
use landfall_state::wake::{Deployed, Function, Task, Wake, Workers};
use landfall_state::{Control, Lane, Lease, metrics};
use landfall_table::Metadata;
use serde_json::json;

use crate::{Error, FanOut, RunOptions, Session, Status, Stream, Summary, fan_out};

const LEASE_MS: i64 = 45_000;
/// A first look for files that the index showed late, then further ones until the stream has been quiet this long.
const FIRST_RECHECK_MS: i64 = 5_000;
const QUIET_MS: i64 = 60_000;
/// The longest that SQS delays a message.
const MAX_DELAY_MS: i64 = 900_000;
/// Enough to halve a batch down to the file that kills the process, with hours to spare for an outage.
const MAX_FAILURES: u32 = 48;
/// IAM takes a moment to admit a role that was just made.
const START_TRIES: u32 = 6;

pub struct Invocation<'a> {
    pub deployment: &'a str,
    pub deployed: Deployed<'a>,
    pub stream: &'a Stream,
    pub workers: Option<&'a dyn Workers>,
    pub deadline_ms: i64,
    /// Writes a log line.
    pub log: &'a dyn Fn(String),
}

impl Invocation<'_> {
    /// Returns the table's metadata if a catalog may be behind it. A failed run is an error, after its retry has been arranged.
    pub async fn handle(&self, wake: &Wake) -> Result<Option<Metadata>, Error> {
        match wake.task {
            Task::Start => self.start().await,
            Task::Maintain => self.maintain().await,
            Task::Stage => {
                let plan = wake.plan.as_deref().unwrap_or_default();
                fan_out::stage_plan(self.stream, plan).await?;
                self.emit("stage", &[], json!({"plan": plan}));
                Ok(None)
            }
            Task::Run | Task::Schedule | Task::Recheck => self.run(wake).await,
        }
    }

    async fn start(&self) -> Result<Option<Metadata>, Error> {
        let start = async || {
            let mut session = Session::open(self.stream).await?;
            session.preflight().await?;
            session.start().await?;
            Ok(session.metadata().cloned())
        };
        let mut started = start().await;
        for _ in 1..START_TRIES {
            if matches!(started, Err(Error::Unavailable(_))) {
                self.stream.ledger.environment.sleep_ms(6000).await;
                started = start().await;
            }
        }
        let (metadata, list_first) = (started?, self.stream.contract.options.list_on_start);
        self.stream
            .ledger
            .update_note(|control: &mut Control| (control.list_first, control.failures) = (list_first, 0))
            .await?;
        // A new filter can take 15 minutes to apply, and the events that it drops meanwhile are gone.
        for delay_ms in [0, MAX_DELAY_MS] {
            self.deployed.wake(Function::Backfill, Task::Run, (delay_ms / 1000) as u32).await?;
        }
        Ok(metadata)
    }

    async fn maintain(&self) -> Result<Option<Metadata>, Error> {
        if self.stream.ledger.note::<Control>().await?.paused {
            return Ok(None);
        }
        let mut session = Session::open(self.stream).await?;
        let done = session.maintain(Some(self.deadline_ms)).await?;
        self.emit("maintain", &[], json!(done));
        if done.out_of_time && done.source_files_cleaned + done.data_files_compacted > 0 {
            self.deployed.wake(Function::Scheduler, Task::Maintain, 0).await?;
        }
        Ok(session.metadata().cloned())
    }

    async fn run(&self, wake: &Wake) -> Result<Option<Metadata>, Error> {
        let (ledger, owner, now_ms) = (&self.stream.ledger, self.stream.random(), self.stream.now_ms());
        let trigger = &self.stream.contract.trigger;
        let (leased, control) = ledger
            .update_note(|control: &mut Control| (admit(control, trigger, wake.task, owner, now_ms), control.clone()))
            .await?;
        let has_work = leased
            && (control.last_start_ms == now_ms || !ledger.state.lane(Lane::Pending, "", 1).await?.items.is_empty());
        if has_work || !leased {
            self.arrange_recheck(&control).await?;
        }
        if !has_work {
            if leased && self.release(owner, true).await? {
                self.deployed.wake(Function::Scheduler, Task::Run, 0).await?;
            } else if wake.task == Task::Run && wake.keys.is_empty() {
                self.emit("backlog", &ledger.state.backlog(Lane::Pending).await?.metrics(now_ms), json!({}));
            }
            return Ok(None);
        }
        let on_batch = |batch: &Summary| self.report("batch", batch);
        let on_round = |batches: usize| self.emit("round", &[], json!({"batches": batches}));
        let options = RunOptions {
            fan_out: self.workers.map(|workers| FanOut { label: self.deployed.label, workers, on_round: &on_round }),
            list: control.list_first,
            hints: &wake.keys,
            deadline_ms: Some(self.deadline_ms),
            on_batch: Some(&on_batch),
            ..RunOptions::default()
        };
        let run = async {
            let mut session = Session::open(self.stream).await?;
            Ok((session.run(&options).await, session.metadata().cloned()))
        };
        let (summary, metadata) = tokio::select! {
            biased;
            ran = run => ran.unwrap_or_else(|error| (Summary { error: Some(error), ..Summary::default() }, None)),
            never = self.keep_lease(owner) => match never {},
        };
        self.report("run", &summary);
        let ended_well = summary.error.is_none() && summary.files_delayed + summary.files_unsteady == 0;
        let again = self.release(owner, ended_well).await?;
        if summary.error.is_none() && (again || summary.left_a_round || (summary.out_of_time && summary.batches > 0)) {
            let task = if summary.out_of_time { Task::Schedule } else { Task::Run };
            self.deployed.wake(Function::Scheduler, task, 0).await?;
        }
        summary.error.map_or(Ok(metadata.filter(|_| summary.batches > 0)), Err)
    }

    async fn keep_lease(&self, owner: u64) -> Infallible {
        loop {
            self.stream.ledger.environment.sleep_ms(LEASE_MS as u64 / 3).await;
            let until_ms = self.stream.now_ms() + LEASE_MS;
            let renew = |control: &mut Control| {
                control
                    .lease
                    .iter_mut()
                    .filter(|lease| lease.owner == owner)
                    .for_each(|lease| lease.until_ms = until_ms)
            };
            // A lease that lapses only lets a rival waste some work.
            let _ = self.stream.ledger.update_note(renew).await;
        }
    }

    /// Returns whether files arrived while the lease was held.
    async fn release(&self, owner: u64, ended_well: bool) -> Result<bool, Error> {
        let release = |control: &mut Control| {
            if control.lease.take_if(|lease| lease.owner == owner).is_some() && ended_well {
                (control.unfinished, control.failures, control.list_first) = (control.again, 0, false);
            }
            control.clone()
        };
        let control = self.stream.ledger.update_note(release).await?;
        self.arrange_recheck(&control).await?;
        Ok(control.again)
    }

    /// Sees that a delayed wake-up is on its way, if one is needed.
    async fn arrange_recheck(&self, control: &Control) -> Result<(), Error> {
        let now_ms = self.stream.now_ms();
        let Some(delay_ms) = recheck_delay_ms(control, &self.stream.contract.trigger, now_ms) else { return Ok(()) };
        // One that is overdue may have been lost; one that is due later than needed is no help.
        if (now_ms + 1..=now_ms + delay_ms + 1000).contains(&control.recheck_due_ms) {
            return Ok(());
        }
        self.deployed.wake(Function::Scheduler, Task::Recheck, (delay_ms as u64).div_ceil(1000) as u32).await?;
        Ok(self.stream.ledger.update_note(|control: &mut Control| control.recheck_due_ms = now_ms + delay_ms).await?)
    }

    fn report(&self, event: &str, summary: &Summary) {
        let counts = &summary.counts;
        let mut metrics = summary.backlog.metrics(self.stream.now_ms()).to_vec();
        if event == "batch" {
            metrics.extend([
                ("filesIngested", counts.files_ingested),
                ("filesFailed", counts.files_failed),
                ("filesOverwritten", counts.files_overwritten),
            ]);
            metrics.extend([("rowsWritten", counts.rows_written), ("rowsRescued", counts.rows_rescued)]);
            metrics.extend([("rowsCorrupt", counts.rows_corrupt), ("rowsQuarantined", counts.rows_quarantined)]);
            return self.emit(event, &metrics, json!({"problems": summary.problems}));
        }
        metrics.push(("runsFailed", (summary.status() == Status::Failed).into()));
        let error = summary.error.as_ref().map(ToString::to_string);
        self.emit(event, &metrics, json!({"stream_run_id": summary.stream_run_id, "status": summary.status(), "batches": summary.batches, "error": error}));
    }

    fn emit(&self, event: &str, metrics: &[(&str, u64)], details: serde_json::Value) {
        (self.log)(metrics::line(self.deployment, self.deployed.label, event, self.stream.now_ms(), metrics, details));
    }
}

/// Notes a wake-up, and takes the lease if the stream may run now. A run counts as failed until it ends well.
fn admit(control: &mut Control, trigger: &Trigger, task: Task, owner: u64, now_ms: i64) -> bool {
    if control.lease.as_ref().is_some_and(|lease| lease.owner == owner) {
        return true;
    }
    let asked = task == Task::Schedule || (task == Task::Run && *trigger != Trigger::Schedule);
    if task == Task::Recheck && control.recheck_due_ms <= now_ms + 2000 {
        control.recheck_due_ms = 0;
    }
    if control.paused {
        return false;
    }
    if asked {
        (control.unfinished, control.last_arrival_ms, control.failures) =
            (true, now_ms, control.failures.min(MAX_FAILURES - 1));
        control.again |= control.is_leased(now_ms);
    }
    let due = match trigger {
        Trigger::Schedule => control.unfinished,
        Trigger::Arrival { min_interval_ms } => {
            task == Task::Schedule
                || now_ms - control.last_start_ms >= *min_interval_ms
                || now_ms < control.last_start_ms
        }
    };
    if !due || control.is_leased(now_ms) {
        return false;
    }
    // A look that finds nothing is no run, and must not hold back the next one.
    if control.unfinished || control.again {
        control.last_start_ms = now_ms;
    }
    (control.lease, control.again, control.unfinished) =
        (Some(Lease { owner, until_ms: now_ms + LEASE_MS }), false, true);
    control.failures += 1;
    true
}

fn recheck_delay_ms(control: &Control, trigger: &Trigger, now_ms: i64) -> Option<i64> {
    let since_arrival_ms = now_ms - control.last_arrival_ms;
    let delay_ms = match trigger {
        _ if control.paused || control.failures >= MAX_FAILURES => return None,
        // The watchdog of a run that may die.
        _ if control.is_leased(now_ms) => QUIET_MS,
        _ if control.unfinished && control.failures > 0 => FIRST_RECHECK_MS << control.failures.min(8),
        Trigger::Arrival { min_interval_ms } if control.unfinished => {
            (control.last_start_ms + min_interval_ms - now_ms).max(FIRST_RECHECK_MS.min(*min_interval_ms).max(1000))
        }
        Trigger::Arrival { min_interval_ms } if since_arrival_ms < QUIET_MS => {
            (if since_arrival_ms < FIRST_RECHECK_MS { FIRST_RECHECK_MS } else { QUIET_MS })
                .max(control.last_start_ms + min_interval_ms - now_ms)
        }
        _ => return None,
    };
    Some(delay_ms.min(MAX_DELAY_MS))
}
