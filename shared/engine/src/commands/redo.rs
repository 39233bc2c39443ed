//! `replay` and `undo`: second thoughts about files that were loaded.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use landfall_state::{Decision, Entry, FileRecord, FileState, discover};
use landfall_table::Kind;
use serde::Serialize;

use crate::batch::Work;
use crate::census::RowSet;
use crate::commit::MAX_PLANS;
use crate::{Error, Meter, Session, Summary};

pub enum Choice {
    Glob(String),
    Failed,
    /// The files committed at or after this time.
    Since(i64),
    All,
}

/// The rows that a command takes out of the table or, in a dry run, would.
#[derive(Debug, Serialize)]
pub struct Removal {
    pub dry_run: bool,
    pub files: usize,
    pub rows_removed: u64,
    pub data_files_rewritten: usize,
    pub table_version: Option<i64>,
    pub paths: Vec<String>,
}

impl Session {
    /// Loads files again, and swaps their earlier rows in the same commit. A refusal is returned before the run begins.
    pub async fn replay(&mut self, choice: &Choice, meter: &Arc<Meter>) -> Result<Summary, Error> {
        let mut records = self.choose(choice).await?;
        let mut summary = Summary { stream_run_id: self.stream_run_id.clone(), ..Summary::default() };
        self.removal(&records, true).await?;
        meter.total_bytes.store(FileRecord::total_bytes(&records), Ordering::Relaxed);
        let replay = async {
            for _ in 0..MAX_PLANS {
                if records.is_empty() {
                    return Ok(());
                }
                self.open_run().await?;
                let work = Work::new(self.propose(Kind::Replay), records, self.base(), self.blueprint.clone());
                if let Some(done) = self.land(work.prepare(&self.stream.clone(), meter).await?).await? {
                    summary.add(done);
                    return Ok(());
                }
                records = self.choose(choice).await?;
            }
            Err(Error::contended())
        };
        let outcome = replay.await;
        Ok(self.conclude(outcome, summary).await)
    }

    /// What a replay would take out.
    pub async fn foresee_replay(&mut self, choice: &Choice) -> Result<Removal, Error> {
        let records = self.choose(choice).await?;
        self.removal(&records, true).await
    }

    /// Removes files' rows, and keeps the files from loading until they are replayed.
    pub async fn undo(&mut self, glob: &str) -> Result<Removal, Error> {
        if self.dry_run {
            return self.foresee_replay(&Choice::Glob(glob.into())).await;
        }
        self.start().await?;
        let undo = async |session: &mut Self| {
            let records = session.read_chosen(&Choice::Glob(glob.into())).await?;
            let (mut proposal, mut removal) = (session.propose(Kind::Undo), session.removal(&records, false).await?);
            session.remove_rows(&mut proposal, &records.iter().collect::<Vec<_>>()).await?;
            removal.data_files_rewritten = proposal.removes.len();
            let entry = |record: FileRecord| {
                let earlier = record.decision.unwrap_or_default();
                // A file that cleanSource has removed keeps its archive, so that a new file under its name still loads.
                let archive = earlier.archive.filter(|_| !record.pending);
                let decision = Decision {
                    state: FileState::Undone,
                    version: record.sighted,
                    runs: earlier.runs,
                    archive,
                    processed_ms: proposal.receipt.started_ms,
                    ..Decision::default()
                };
                Entry { key: record.key, seen: Some(record.seen), decision: Some(decision) }
            };
            proposal.receipt.files = records.into_iter().map(entry).collect();
            Ok((Some(proposal), removal))
        };
        let (receipt, removal) = self.decide(undo).await?;
        self.follow_receipts().await?;
        Ok(Removal { table_version: receipt.map(|receipt| receipt.table_version), ..removal })
    }

    /// The chosen records, from a state that was not emptied or restored while they were read.
    async fn choose(&mut self, choice: &Choice) -> Result<Vec<FileRecord>, Error> {
        for _ in 0..MAX_PLANS {
            self.start().await?;
            let records = self.read_chosen(choice).await;
            if self.state_is_current().await? {
                return records;
            }
        }
        Err(Error::contended())
    }

    async fn read_chosen(&self, choice: &Choice) -> Result<Vec<FileRecord>, Error> {
        let decided = |wanted: fn(&Decision, i64) -> bool, time_ms: i64| {
            move |record: &FileRecord| record.decision.as_ref().is_some_and(|decision| wanted(decision, time_ms))
        };
        // Files that were set aside or undone on purpose come back only when they are named.
        let tried = |decision: &Decision, since_ms| {
            !matches!(decision.state, FileState::SkippedExisting | FileState::Undone) && decision.commit_ms >= since_ms
        };
        let mut records = match choice {
            Choice::Glob(glob) => {
                discover::list(&self.stream.ledger, &self.stream.contract, &*self.stream.source, None).await?;
                let records = self.matching(Some(glob), |_| true).await?;
                if records.is_empty() {
                    return Err(Error::refused(
                        format!("no file matches `{glob}`"),
                        "match the path below the source; `landfall files` lists them",
                    ));
                }
                records
            }
            Choice::Failed => {
                self.matching(
                    None,
                    decided(|decision, _| decision.has_failed() || decision.state == FileState::SkippedCorrupted, 0),
                )
                .await?
            }
            Choice::Since(time_ms) => self.matching(None, decided(tried, *time_ms)).await?,
            Choice::All => self.matching(None, decided(tried, i64::MIN)).await?,
        };
        let is_adopted = |record: &FileRecord, state| {
            record.decision.as_ref().is_some_and(|decision| decision.adopted && decision.state == state)
        };
        // Auto Loader may have loaded a file that `adopt` left in doubt, so that too must be named.
        let must_be_named = |record: &FileRecord| is_adopted(record, FileState::Failed) || record.is_cleaned();
        records.retain(|record| matches!(choice, Choice::Glob(_)) || !must_be_named(record));
        if let Some(adopted) = records.iter().find(|record| is_adopted(record, FileState::Ingested)) {
            return Err(Error::refused(
                format!(
                    "{} was adopted from Auto Loader, so its rows have no `_metadata` to find them by",
                    self.contract().source.root.url_of(&adopted.key)
                ),
                "choose only files that landfall loaded; or delete those rows with SQL, and upload the file under a new name",
            ));
        }
        records.sort_by(|a, b| {
            (a.discovered_ms, a.sighted.modified_ms, &a.key).cmp(&(b.discovered_ms, b.sighted.modified_ms, &b.key))
        });
        Ok(records)
    }

    /// With `find_files`, this also refuses a table whose rows cannot be removed.
    async fn removal(&self, records: &[FileRecord], find_files: bool) -> Result<Removal, Error> {
        let rows = RowSet::new(
            &self.row_ranges(records.iter().filter(|_| find_files).map(|record| (&record.key, &record.decision))),
        );
        Ok(Removal {
            dry_run: find_files,
            files: records.len(),
            rows_removed: records.iter().filter_map(|record| Some(record.decision.as_ref()?.rows)).sum(),
            data_files_rewritten: self.files_holding(&rows).await?.len(),
            table_version: None,
            paths: records.iter().map(|record| self.contract().source.root.url_of(&record.key)).collect(),
        })
    }
}
