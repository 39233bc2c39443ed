//! How the three functions wake each other, and the work of the two that only record files.

use async_trait::async_trait;
use landfall_contract::{Contract, Trigger};
use serde::{Deserialize, Serialize};

use crate::discover::{self, DiscoverError};
use crate::{Control, DiscoveryMode, Ledger, Sighting, Source, StateError};

/// Keeps a wake-up under the 256 KB that an asynchronous invocation has long been limited to.
const MAX_HINT_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Function {
    Scheduler,
    Backfill,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// Files have arrived.
    #[default]
    Run,
    /// The stream's schedule has fired.
    Schedule,
    /// A later look, for a crashed run, a retry, or a file that the index showed late.
    Recheck,
    Start,
    Maintain,
}

/// The payload of the scheduler and of backfill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wake {
    /// The stream's label.
    pub stream: String,
    #[serde(default)]
    pub task: Task,
    /// Files that are pending, which the index may not show yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
}

#[async_trait]
pub trait Waker: Send + Sync {
    /// Has a function invoked, at least once, after at most 15 minutes. After an error it may still be.
    async fn wake(&self, function: Function, wake: Wake, delay_seconds: u32) -> Result<(), StateError>;
}

/// A stream of a deployment, as the functions see it.
pub struct Deployed<'a> {
    pub label: &'a str,
    pub contract: &'a Contract,
    pub ledger: &'a Ledger,
    pub waker: &'a dyn Waker,
}

impl Deployed<'_> {
    pub async fn wake(&self, function: Function, task: Task, delay_seconds: u32) -> Result<(), StateError> {
        self.waker.wake(function, Wake { stream: self.label.into(), task, keys: Vec::new() }, delay_seconds).await
    }

    /// Records announced files and sees that a run follows. After an error the events must be delivered again.
    pub async fn arrive(&self, sightings: &[Sighting]) -> Result<(), StateError> {
        let now_ms = self.ledger.environment.now_ms();
        discover::record(self.ledger, self.contract, sightings, DiscoveryMode::Event, now_ms).await?;
        if self.contract.trigger == Trigger::Schedule {
            return Ok(());
        }
        // A scheduler that is running starts another run when it finds `again`, so it needs no rival.
        let ask = |control: &mut Control| {
            control.again |= control.is_leased(now_ms);
            !control.paused && !control.is_leased(now_ms)
        };
        if !self.ledger.update_note(ask).await? {
            return Ok(());
        }
        let within_limit = |bytes: &mut usize, sighting: &Sighting| {
            *bytes += sighting.key.len();
            (*bytes <= MAX_HINT_BYTES).then(|| sighting.key.clone())
        };
        let wake =
            Wake { stream: self.label.into(), task: Task::Run, keys: sightings.iter().scan(0, within_limit).collect() };
        self.waker.wake(Function::Scheduler, wake, 0).await
    }

    /// Lists the source until `deadline_ms`, then hands on. Returns how many files only the listing found.
    ///
    /// Each invocation lists at least one page, so the chain ends with the listing.
    pub async fn backfill(&self, source: &dyn Source, task: Task, deadline_ms: i64) -> Result<u64, DiscoverError> {
        let found = discover::list(self.ledger, self.contract, source, Some(deadline_ms)).await?;
        self.wake(Function::Scheduler, task, 0).await?;
        if !found.finished {
            self.wake(Function::Backfill, task, 0).await?;
        }
        Ok(found.new_files)
    }
}
