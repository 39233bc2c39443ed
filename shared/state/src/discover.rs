//! Step 1: events and listings mark files as pending.

use std::collections::BTreeMap;

use landfall_contract::{Contract, Selection};
use serde::{Deserialize, Serialize};

use crate::{Change, DiscoveryMode, FileRecord, Ledger, Listing, Note, Sighting, Source, SourceError, StateError};

#[derive(Debug, thiserror::Error)]
pub enum DiscoverError {
    #[error("the source cannot be listed: {0}")]
    Source(#[from] SourceError),
    #[error(transparent)]
    State(#[from] StateError),
}

#[derive(Debug, Default)]
pub struct Found {
    /// Files that were not pending before.
    pub new_files: u64,
    pub hidden: u64,
    pub finished: bool,
}

/// Where a listing that ran out of time stopped.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Bookmark {
    after: Option<String>,
}

impl Note for Bookmark {
    const NAME: &'static str = "listing";
}

impl Listing {
    /// Takes in a listed file, if it belongs to the stream.
    pub fn offer(&mut self, selection: &Selection, sighting: Sighting) {
        if !selection.matches(&sighting.key) {
        } else if selection.is_hidden(&sighting.key) {
            self.hidden += 1;
        } else if selection.admits_time(sighting.version.modified_ms) {
            self.files.push(sighting);
        }
    }
}

/// Records sightings, and returns how many files became pending. A known file costs no write.
pub async fn record(
    ledger: &Ledger,
    contract: &Contract,
    sightings: &[Sighting],
    mode: DiscoveryMode,
    now_ms: i64,
) -> Result<u64, StateError> {
    let mut by_key: BTreeMap<&str, Vec<&Sighting>> = BTreeMap::new();
    sightings.iter().for_each(|sighting| by_key.entry(&sighting.key).or_default().push(sighting));
    let (keys, groups): (Vec<String>, Vec<_>) = by_key.into_iter().map(|(key, group)| (key.into(), group)).unzip();
    let mut became_pending = vec![false; keys.len()];
    let sight = |at: usize, record: Option<FileRecord>| {
        let mut record =
            record.unwrap_or_else(|| FileRecord::new(&keys[at], groups[at][0].version.clone(), mode, now_ms));
        let (was_pending, mut changed) = (record.pending, false);
        for sighting in &groups[at] {
            changed |= record.sight(&sighting.version, mode, contract.options.allow_overwrites, now_ms);
        }
        became_pending[at] |= changed && !was_pending;
        if changed { Change::Write(record) } else { Change::Keep }
    };
    ledger.update_files(&keys, sight).await?;
    Ok(became_pending.iter().filter(|became| **became).count() as u64)
}

/// Lists the source into the state. With a deadline it stops in time, and the next such call goes on from there.
pub async fn list(
    ledger: &Ledger,
    contract: &Contract,
    source: &dyn Source,
    deadline_ms: Option<i64>,
) -> Result<Found, DiscoverError> {
    let started_ms = ledger.environment.now_ms();
    let mut after = if deadline_ms.is_some() { ledger.note::<Bookmark>().await?.after } else { None };
    let mut found = Found::default();
    loop {
        let listing = source.list(after.as_deref()).await?;
        found.new_files += record(ledger, contract, &listing.files, DiscoveryMode::Listing, started_ms).await?;
        found.hidden += listing.hidden;
        after = listing.next;
        found.finished = after.is_none();
        if found.finished || deadline_ms.is_some_and(|deadline_ms| ledger.environment.now_ms() >= deadline_ms) {
            break;
        }
    }
    if deadline_ms.is_some() {
        ledger.update_note(|bookmark: &mut Bookmark| bookmark.after = after.clone()).await?;
    }
    Ok(found)
}

/// Every file of the source, with the count of hidden ones.
pub async fn list_all(source: &dyn Source) -> Result<Listing, SourceError> {
    let mut all = source.list(None).await?;
    while let Some(after) = all.next.take() {
        let more = source.list(Some(&after)).await?;
        all.files.extend(more.files);
        (all.hidden, all.next) = (all.hidden + more.hidden, more.next);
    }
    Ok(all)
}
