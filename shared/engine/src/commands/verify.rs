//! `verify`: compares the receipts with the table's rows, the file state and the source.

use std::collections::BTreeMap;
use std::pin::pin;

use futures::{StreamExt, TryStreamExt};
use landfall_state::{Decision, StateError, discover};
use serde::Serialize;

use crate::census::rows_since;
use crate::{Error, Problem, Session, chain};

const RECORDS_AT_ONCE: usize = 5000;

#[derive(Debug, Default, Serialize)]
pub struct Audit {
    pub ok: bool,
    pub files_checked: usize,
    pub rows_checked: u64,
    /// New or changed in the source, and not decided yet. That is no fault.
    pub files_waiting: usize,
    pub files_failed: usize,
    pub files_overwritten: usize,
    pub problems: Vec<Problem>,
}

impl Session {
    pub async fn verify(&mut self) -> Result<Audit, Error> {
        let mut audit = Audit::default();
        let decisions = match self.decisions().await {
            Err(broken @ Error::Inconsistent(_)) => {
                audit.problems.push(Problem { path: self.contract().checkpoint.url(), reason: broken.to_string() });
                return Ok(audit);
            }
            decisions => decisions?,
        };
        let (census, contract) = (self.census(None).await?, self.contract());
        let listed = discover::list_all(&*self.stream.source).await?.files;
        let mut waiting: foldhash::HashMap<_, _> =
            listed.into_iter().map(|file| (file.key, file.version.etag)).collect();
        let keys: Vec<String> = decisions.keys().cloned().collect();
        let read = futures::stream::iter(keys.chunks(RECORDS_AT_ONCE)).then(|keys| self.stream.ledger.files(keys));
        let mut records =
            pin!(read.map_ok(|records| futures::stream::iter(records).map(Ok::<_, StateError>)).try_flatten());
        let mut report =
            |key: &str, reason: String| audit.problems.push(Problem { path: contract.source.root.url_of(key), reason });
        for (key, decision) in &decisions {
            let record = records.try_next().await?.flatten();
            let overwrites = contract.options.allow_overwrites;
            if record.as_ref().zip(waiting.get(key)).is_some_and(|(record, etag)| record.covers(etag, overwrites)) {
                waiting.remove(key);
            }
            let (rows, doubled) = rows_since(&census, key, decision.runs.as_ref());
            if (rows, doubled) != (decision.rows, 0) {
                report(
                    key,
                    format!(
                        "the receipts give it {} rows, and the table has {rows}, {doubled} of them doubles; `landfall replay` it",
                        decision.rows
                    ),
                );
            }
            // A record from a later receipt belongs to a run that is going on now.
            if record.is_none_or(|record| record.decision.as_ref() != Some(decision) && record.receipt <= self.head) {
                report(key, "the file state differs from the receipts; run `landfall repair`".into());
            }
        }
        for key in
            census.keys().filter(|key| !decisions.contains_key(*key) && contract.options.max_file_age_ms.is_none())
        {
            report(key, "the table has rows of it, and no receipt names it; run `landfall repair`".into());
        }
        Ok(Audit {
            ok: audit.problems.is_empty(),
            files_checked: decisions.len(),
            rows_checked: decisions.values().map(|decision| decision.rows).sum(),
            files_waiting: waiting.len(),
            files_failed: decisions.values().filter(|decision| decision.has_failed()).count(),
            files_overwritten: decisions.values().filter(|decision| decision.overwritten_by.is_some()).count(),
            problems: audit.problems,
        })
    }

    pub(super) async fn decisions(&mut self) -> Result<BTreeMap<String, Decision>, Error> {
        self.catch_up().await?;
        chain::decisions(&self.receipts, self.head).await
    }
}
