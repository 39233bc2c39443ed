//! `repair`: rebuilds the file state from the receipts or, if they are gone, from the table's rows.

use std::collections::BTreeMap;

use landfall_contract::options::OnOverwrite;
use landfall_state::{Decision, Entry, FileRecord, FileState, FileVersion, Progress, ReceiptId, RunId, Runs, discover};
use landfall_table::Kind;
use serde::Serialize;

use crate::census::{Census, rows_since};
use crate::commit::{MAX_PLANS, Outcome};
use crate::{Error, Session, chain};

#[derive(Debug, Serialize)]
pub struct Repair {
    /// `receipts` or `table`.
    pub rebuilt_from: &'static str,
    pub files: usize,
    /// They became FAILED, for the user to replay or undo.
    pub files_in_doubt: usize,
}

impl Session {
    /// Rebuilds the file state. The stream's source becomes the contract's, if it is `moved`.
    pub async fn repair(&mut self, moved: bool) -> Result<Repair, Error> {
        if !moved {
            self.admit()?;
        }
        // A stored contract marks a stream as started.
        if self.table.snapshot.txn.is_some() || self.stream.has_checkpoint().await? {
            self.store_origin().await?;
        }
        for _ in 0..MAX_PLANS {
            let (decisions, repair) = match self.decisions().await {
                Ok(decisions) if !moved => {
                    self.restate(&decisions).await?;
                    return Ok(Repair { rebuilt_from: "receipts", files: decisions.len(), files_in_doubt: 0 });
                }
                Ok(decisions) => (decisions, Repair { rebuilt_from: "receipts", files: 0, files_in_doubt: 0 }),
                Err(Error::Inconsistent(_)) => self.reconstruct().await?,
                Err(error) => return Err(error),
            };
            let (files, mut proposal) = (decisions.len(), self.propose(Kind::Repair));
            proposal.planned_under = ReceiptId(self.table.snapshot.txn.unwrap_or(0));
            let loads =
                decisions.values().filter_map(|decision| decision.runs.as_ref()?.1.0.split('-').next()?.parse().ok());
            proposal.receipt.id = self.highest_id().await?.max(ReceiptId(loads.max().unwrap_or(0)));
            // No evidence can be made from the receipts behind a repair.
            match self.follow_receipts_to(proposal.planned_under).await {
                Ok(()) | Err(Error::Inconsistent(_)) => {}
                Err(error) => return Err(error),
            }
            proposal.receipt.files = decisions
                .into_iter()
                .map(|(key, decision)| Entry { key, seen: None, decision: Some(decision) })
                .collect();
            if let Outcome::Committed(_) = self.commit(proposal).await? {
                return Ok(Repair { files, ..repair });
            }
        }
        Err(Error::contended())
    }

    /// The highest receipt id that the table, the state or the checkpoint has seen. A repair's must be above it.
    async fn highest_id(&self) -> Result<ReceiptId, Error> {
        let last_stored = self.receipts.list().await?.last().map(|(id, _)| *id).unwrap_or_default();
        Ok(self.progress().await?.settled.max(last_stored).max(ReceiptId(self.table.snapshot.txn.unwrap_or(0))))
    }

    /// Makes the records say what the receipts say.
    async fn restate(&mut self, decisions: &BTreeMap<String, Decision>) -> Result<(), Error> {
        let (ledger, head) = (&self.stream.ledger, self.head);
        let mut agreeing = foldhash::HashSet::default();
        let mut keys = Vec::new();
        let compare = |record: FileRecord| {
            if record.decision.as_ref() == decisions.get(&record.key) || record.receipt > head {
                agreeing.extend([record.key])
            } else {
                keys.push(record.key)
            }
        };
        ledger.each_file(compare).await?;
        keys.retain(|key| !decisions.contains_key(key));
        keys.extend(decisions.keys().filter(|key| !agreeing.contains(*key)).cloned());
        let entries: Vec<Entry> =
            keys.into_iter().map(|key| Entry { decision: decisions.get(&key).cloned(), key, seen: None }).collect();
        self.apply(head, &entries, true, true).await?;
        Ok(ledger.update_note(|progress: &mut Progress| progress.attempt = None).await?)
    }

    /// Decides each file from the table's `_metadata`, helped by whatever is left of the state and the receipts.
    async fn reconstruct(&mut self) -> Result<(BTreeMap<String, Decision>, Repair), Error> {
        self.table.refresh().await?;
        let mut known: BTreeMap<String, Decision> = BTreeMap::new();
        self.stream
            .ledger
            .each_file(|record| known.extend(record.decision.map(|decision| (record.key, decision))))
            .await?;
        let last_stored = self.receipts.list().await?.last().map(|(id, _)| *id);
        let head = self.table.snapshot.txn.map(ReceiptId).or(last_stored).unwrap_or_default();
        match chain::decisions(&self.receipts, head).await {
            Err(Error::Inconsistent(_)) => {}
            decisions => known.extend(decisions?),
        }
        let (census, now_ms) = (self.census(None).await?, self.stream.now_ms());
        let listed: BTreeMap<String, FileVersion> = discover::list_all(&*self.stream.source)
            .await?
            .files
            .into_iter()
            .map(|file| (file.key, file.version))
            .collect();
        let ingested_ms = census.values().flat_map(BTreeMap::values).map(|load| load.ingested_ms);
        // With no trace of when the stream last committed, any file may be one that it decided.
        let last_ms = ingested_ms.chain(known.values().map(|decision| decision.commit_ms)).max().unwrap_or(now_ms);
        let same_table = self.table.snapshot.txn.is_some();

        // A file in doubt has no rows in the table, but any earlier batch may have put some in quarantine.
        let so_far = Runs(RunId::default(), RunId::new(self.highest_id().await?, u64::MAX));
        let options = &self.contract().options;
        let appends =
            options.allow_overwrites && options.on_overwrite == OnOverwrite::Append && options.clean_mode.is_none();
        let mut in_doubt = 0;
        let mut doubt = |version: FileVersion| {
            in_doubt += 1;
            let error = Some("repair found no rows of it, and it may have been loaded, undone or set aside before; `landfall replay` loads it, and `landfall undo` keeps it out".into());
            Decision {
                state: FileState::Failed,
                version,
                error,
                runs: Some(so_far.clone()),
                processed_ms: now_ms,
                ..Decision::default()
            }
        };
        let mut decisions: BTreeMap<String, Decision> =
            census.keys().map(|key| (key.clone(), from_rows(&census, key, listed.get(key), appends))).collect();
        for (key, decision) in known {
            let agrees = rows_since(&census, &key, decision.runs.as_ref()).0 == decision.rows
                && (decision.runs.is_some() || !census.contains_key(&key));
            if agrees && (same_table || !decision.adopted) {
                let archive = decision.archive.clone().filter(|_| decision.is_removed());
                decisions.insert(key, Decision { archive, ..decision });
            } else {
                decisions.entry(key).or_insert_with(|| doubt(decision.version));
            }
        }
        for (key, version) in
            listed.into_iter().filter(|(_, version)| version.size > 0 && version.modified_ms <= last_ms)
        {
            decisions.entry(key).or_insert_with(|| doubt(version));
        }
        Ok((decisions, Repair { rebuilt_from: "table", files: 0, files_in_doubt: in_doubt }))
    }
}

/// A file whose size and time are those in its last rows is taken to be what was loaded. Any other shows as overwritten.
fn from_rows(census: &Census, key: &str, present: Option<&FileVersion>, appends: bool) -> Decision {
    let loads = &census[key];
    let (Some((first, _)), Some((last, load))) = (loads.first_key_value(), loads.last_key_value()) else {
        unreachable!("a census has no empty entry")
    };
    // Unless overwrites are appended, earlier loads are of files that cleanSource removed. No replay may take their rows.
    let first = if appends { first } else { last };
    let loaded = FileVersion { size: load.file_size, modified_ms: load.modified_ms, ..FileVersion::default() };
    // S3 gives whole seconds in one call and may give milliseconds in another.
    let same = present.filter(|present| {
        present.size == loaded.size
            && (present.modified_ms == loaded.modified_ms || present.modified_ms / 1000 * 1000 == loaded.modified_ms)
    });
    Decision {
        state: FileState::Ingested,
        version: same.cloned().unwrap_or(loaded),
        rows: loads.range(first.clone()..).map(|(_, load)| load.rows).sum(),
        runs: Some(Runs(RunId(first.clone()), RunId(last.clone()))),
        processed_ms: load.ingested_ms,
        commit_ms: load.ingested_ms,
        ..Decision::default()
    }
}
