//! `cleanSource`: removes loaded files from the source.
//!
//! Invariant: a file is removed only after an intent naming its very content is committed and its rows are counted in
//! the table. Nothing else is committed between an intent and its outcome, so those rows cannot be undone meanwhile.

use futures::StreamExt;
use landfall_contract::options::CleanMode;
use landfall_state::{Archive, Decision, Entry, FileRecord, FileState, Removal, Removed, SourceError};
use landfall_table::{Kind, Receipt};

use crate::census::{RowSet, rows_since};
use crate::chain::fetch;
use crate::commit::Outcome;
use crate::registry::stored_location;
use crate::{Error, Session, Summary};

const FILES_PER_INTENT: usize = 5000;
const REMOVALS_IN_FLIGHT: usize = 16;
/// No intent is begun with less time than this.
const INTENT_MS: i64 = 180_000;

impl Session {
    /// Cleans those of `keys`, or of all files, whose retention has passed.
    pub(crate) async fn clean_source(
        &mut self,
        keys: Option<&Vec<String>>,
        deadline_ms: Option<i64>,
    ) -> Result<Summary, Error> {
        let (stream, mut summary) = (self.stream.clone(), Summary::default());
        let Some(mode) = stream.contract.options.clean_mode else { return Ok(summary) };
        let committed_by_ms = stream.now_ms() - stream.contract.options.clean_retention_ms;
        let is_due = |record: &FileRecord| {
            let whole = |decision: &Decision| {
                decision.error.is_none()
                    && decision.overwritten_by.is_none()
                    && decision.archive.is_none()
                    && !decision.adopted
            };
            record.state() == FileState::Ingested
                && record
                    .decision
                    .as_ref()
                    .is_some_and(|decision| whole(decision) && decision.commit_ms <= committed_by_ms)
        };
        let mut keys = match keys {
            Some(keys) => keys.clone(),
            None => stream.ledger.select(is_due).await?.into_iter().map(|record| record.key).collect(),
        };
        keys.sort();
        keys.dedup();
        for keys in keys.chunks(FILES_PER_INTENT) {
            if deadline_ms.is_some_and(|deadline_ms| deadline_ms - stream.now_ms() < INTENT_MS) {
                summary.out_of_time = true;
                break;
            }
            let intend = async |session: &mut Self| {
                let records: Vec<FileRecord> =
                    stream.ledger.files(keys).await?.into_iter().flatten().filter(is_due).collect();
                let (mut proposal, mut found) = (session.propose(Kind::CleanIntent), Summary::default());
                if !session.dry_run {
                    // Quarantined rows are a file's rows too.
                    session.follow_receipts().await?;
                }
                let intents = futures::stream::iter(records)
                    .map(|record| session.intent(record, mode))
                    .buffered(REMOVALS_IN_FLIGHT);
                proposal.receipt.files =
                    session.confirmed(intents.filter_map(async |entry| entry).collect().await, &mut found).await?;
                found.files_cleaned = if session.dry_run { proposal.receipt.files.len() as u64 } else { 0 };
                Ok(((!proposal.receipt.files.is_empty()).then_some(proposal), found))
            };
            let (intent, found) = self.decide(intend).await?;
            summary.add(found);
            if let Some(intent) = intent.filter(|intent| self.intent_open && intent.id == self.head) {
                summary.add(self.resolve_intent(Some(intent)).await?);
            }
        }
        Ok(summary)
    }

    /// Those of the files whose rows are all in the table, once each.
    async fn confirmed(&self, mut entries: Vec<Entry>, summary: &mut Summary) -> Result<Vec<Entry>, Error> {
        if entries.is_empty() {
            return Ok(entries);
        }
        let ranges = self.row_ranges(entries.iter().map(|entry| (&entry.key, &entry.decision)));
        let census = match self.census(Some(&RowSet::new(&ranges))).await {
            Err(Error::Refused(unreadable)) => {
                summary.report(
                    self.contract().source.path.url(),
                    format!("nothing was cleaned, as no row can be confirmed: {unreadable}"),
                );
                return Ok(Vec::new());
            }
            census => census?,
        };
        entries.retain(|Entry { key, decision, .. }| {
            let whole = decision
                .as_ref()
                .is_some_and(|decision| rows_since(&census, key, decision.runs.as_ref()) == (decision.rows, 0));
            if !whole {
                summary.report(
                    self.contract().source.root.url_of(key),
                    "it was not cleaned, as the table no longer has exactly its rows; see `landfall verify STREAM`"
                        .into(),
                );
            }
            whole
        });
        Ok(entries)
    }

    /// Names the object as it is now, if that is still the content that was loaded.
    async fn intent(&self, record: FileRecord, mode: CleanMode) -> Option<Entry> {
        let loaded = record.examined()?.clone();
        // A file that is absent now may come back, as when a disk is mounted again, and must then still be known.
        let version = self.stream.source.stat(&record.key).await.ok().filter(|version| version.etag == loaded.etag)?;
        let location = self
            .contract()
            .options
            .move_destination
            .as_ref()
            .filter(|_| mode == CleanMode::Move)
            .map(ToString::to_string);
        let decision =
            Decision { version, archive: Some(Archive { mode, done_ms: None, location }), ..record.decision? };
        Some(Entry { key: record.key, seen: None, decision: Some(decision) })
    }

    /// Carries out the head's intent and commits its outcome. It is `fresh` if this process just committed it; otherwise
    /// the removals may have happened, and other content at a path is a new file.
    pub(crate) async fn resolve_intent(&mut self, fresh: Option<Receipt>) -> Result<Summary, Error> {
        let (is_fresh, mut summary) = (fresh.is_some(), Summary::default());
        let intent = match fresh {
            Some(intent) => intent,
            None => fetch(&self.receipts, self.head).await?,
        };
        let confirmed = self.confirmed(intent.files.clone(), &mut summary).await?;
        let confirmed: foldhash::HashSet<&str> = confirmed.iter().map(|record| record.key.as_str()).collect();
        let carry_out = async |entry: &Entry| {
            self.carry_out(entry, &intent, confirmed.contains(entry.key.as_str()), is_fresh).await
        };
        let outcomes: Vec<_> =
            futures::stream::iter(&intent.files).map(carry_out).buffered(REMOVALS_IN_FLIGHT).collect().await;

        let mut proposal = self.propose(Kind::CleanOutcome);
        for (entry, outcome) in intent.files.iter().zip(outcomes) {
            let (decision, trouble) = outcome?;
            summary.files_cleaned += u64::from(decision.is_removed());
            if decision.overwritten_by.is_some() {
                summary.counts.files_overwritten += 1;
                summary.report(self.contract().source.root.url_of(&entry.key), "it was not cleaned, as its bytes changed while its size and time did not; `landfall replay` loads them".into());
            }
            if let Some(trouble) = trouble {
                summary.report(
                    self.contract().source.root.url_of(&entry.key),
                    format!("it could not be cleaned, and will be tried again: {trouble}"),
                );
            }
            proposal.receipt.files.push(Entry { decision: Some(decision), ..entry.clone() });
        }
        match self.commit(proposal).await? {
            Outcome::Committed(_) => Ok(summary),
            Outcome::Superseded => Ok(Summary::default()),
        }
    }

    /// An error means that it is not known whether the file is gone, so the intent stays open.
    async fn carry_out(
        &self,
        entry: &Entry,
        intent: &Receipt,
        confirmed: bool,
        fresh: bool,
    ) -> Result<(Decision, Option<SourceError>), Error> {
        let (source, mut decision) = (&self.stream.source, entry.decision.clone().unwrap_or_default());
        let Some(archive) = decision.archive.take() else { return Ok((decision, None)) };
        let move_to = archive.location.as_deref().map(stored_location);
        let removal = Removal {
            key: &entry.key,
            version: &decision.version,
            hash: decision.hash.as_ref(),
            move_to: move_to.as_ref(),
            intent: intent.id,
        };
        let removed = if confirmed { Some(source.remove(removal).await) } else { None };
        let gone = |location| Some(Archive { mode: archive.mode, done_ms: Some(self.stream.now_ms()), location });
        if let Some(Ok(Removed::Gone(location))) = removed {
            return Ok((Decision { archive: gone(location), ..decision }, None));
        }
        match (source.stat(&entry.key).await, &removed) {
            // Its size and time are as they were, and its bytes are not.
            (Ok(version), Some(Ok(_))) if version == decision.version => decision.overwritten_by = Some(version),
            (Ok(version), _) if version == decision.version => {}
            (Ok(_), Some(Ok(_))) | (Ok(_) | Err(SourceError::Missing), None) if fresh => {}
            (Ok(_) | Err(SourceError::Missing), _) => decision.archive = gone(None),
            (Err(error), _) => return Err(error.into()),
        }
        let trouble = removed.and_then(Result::err).filter(|_| !decision.is_removed());
        Ok((decision, trouble))
    }
}
