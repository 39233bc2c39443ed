//! The commands that only look: `check`, `status`, `files`, `history` and `schema`.

use std::sync::Arc;

use landfall_contract::Field;
use landfall_formats::{FileInfo, JsonRenderer, Misfit, Rows, misfits};
use landfall_state::{Control, Decision, FileRecord, FileState, Lane, Sighting};
use serde_json::{Value, json};

use crate::evidence::tables::{RUNS, STREAMS, Spec, instant};
use crate::schema::blueprint::Blueprint;
use crate::schema::history;
use crate::stage::Failure;
use crate::stage::input::{Access, Fetcher, FileInput};
use crate::{Error, Problem, Session, Stream};

const PREVIEW_ROWS: usize = 5;
const PREVIEW_FILES: usize = 10;

/// What a run would make of the newest files.
#[derive(Default)]
pub struct Preview {
    /// The table's data columns.
    pub columns: Vec<Field>,
    pub partition_by: Vec<String>,
    pub files_sampled: usize,
    /// The first rows, as they are decoded and before any rule sees them.
    pub rows: Vec<Value>,
    pub misfits: Vec<Misfit>,
    pub problems: Vec<Problem>,
}

impl Session {
    pub async fn check(&mut self) -> Result<Preview, Error> {
        self.preflight().await?;
        let (staged, files) = self.foresee(true).await?;
        let mut preview = Preview { files_sampled: files.len(), ..Preview::default() };
        let mut readable = Vec::new();
        for (file, report) in files.into_iter().zip(staged.reports) {
            match report.failure {
                Some(failure) => preview
                    .problems
                    .push(Problem { path: self.contract().source.root.url_of(&file.key), reason: reason(failure) }),
                None => readable.push(file),
            }
        }
        let Some(blueprint) = staged.blueprint else { return Ok(preview) };
        preview.columns = blueprint
            .table
            .fields
            .iter()
            .filter(|field| !self.contract().options.is_own_column(&field.name))
            .cloned()
            .collect();
        preview.partition_by = blueprint.table.partition_by.clone();
        let stream = self.stream.clone();
        let read = move || {
            for file in readable.iter().rev().take(PREVIEW_FILES) {
                if preview.rows.len() < PREVIEW_ROWS
                    && let Err(reason) = first_rows(&stream, &blueprint, file, &mut preview)
                {
                    preview.problems.push(Problem { path: stream.contract.source.root.url_of(&file.key), reason });
                }
            }
            preview
        };
        Ok(self.stream.threads.blocking(read).await)
    }

    /// Brings the cache up to date for reading. If the stream is stopped, returns why; the cache is then shown as it is.
    pub async fn refresh_for_reading(&mut self) -> Result<Option<String>, Error> {
        if self.table.snapshot.txn.is_none() && self.stream.ledger.note::<landfall_state::Progress>().await?.epoch == 0
        {
            return Ok(None);
        }
        match self.catch_up().await {
            Err(broken @ Error::Inconsistent(_)) => Ok(Some(broken.to_string())),
            caught_up => caught_up.map(|()| None),
        }
    }

    pub async fn status(&self) -> Result<Value, Error> {
        let (ledger, now_ms) = (&self.stream.ledger, self.stream.now_ms());
        let (pending, failed, overwritten) = futures::try_join!(
            ledger.state.backlog(Lane::Pending),
            ledger.state.backlog(Lane::Failed),
            ledger.state.backlog(Lane::Overwritten)
        )?;
        Ok(json!({
            "table": self.contract().target.location.to_string(),
            "name": self.contract().name,
            "table_version": Some(self.table.snapshot.version).filter(|version| *version >= 0),
            "numFilesOutstanding": pending.files,
            "numBytesOutstanding": pending.bytes,
            "backlog_is_estimate": pending.is_estimate,
            "oldest_pending_age_seconds": pending.oldest_age_seconds(now_ms),
            "files_failed": failed.files,
            "files_overwritten": overwritten.files,
            "paused": ledger.note::<Control>().await?.paused,
            "last_run": self.evidence_rows(&STREAMS, true).await?.pop(),
        }))
    }

    /// The rows of `cloud_files_state()`.
    pub async fn files(&self, glob: Option<&str>, state: Option<FileState>) -> Result<Vec<Value>, Error> {
        // A loaded file whose replay failed keeps its state, and `status` counts it as failed.
        let has_failed =
            |record: &FileRecord| !record.pending && record.decision.as_ref().is_some_and(Decision::has_failed);
        let is_in =
            |record: &FileRecord, state| record.state() == state || (state == FileState::Failed && has_failed(record));
        let records = self.matching(glob, |record| state.is_none_or(|state| is_in(record, state))).await?;
        Ok(records.iter().map(|record| file_row(&self.stream, record)).collect())
    }

    /// The runs, oldest first, each with its `batches`.
    pub async fn history(&self) -> Result<Vec<Value>, Error> {
        let (mut runs, batches) =
            futures::try_join!(self.evidence_rows(&STREAMS, false), self.evidence_rows(&RUNS, false))?;
        let mut by_run: foldhash::HashMap<String, Vec<Value>> = Default::default();
        batches.into_iter().for_each(|batch| by_run.entry(batch["parent_run_id"].to_string()).or_default().push(batch));
        for run in &mut runs {
            run["batches"] = by_run.remove(&run["stream_run_id"].to_string()).unwrap_or_default().into();
        }
        Ok(runs)
    }

    /// This stream's rows, oldest first. With `newest_only`, files are read from the newest until one has any.
    async fn evidence_rows(&self, spec: &Spec, newest_only: bool) -> Result<Vec<Value>, Error> {
        let table = self.evidence_table(spec).await?;
        let (mut files, mut rows) = (table.live_files().await?, Vec::new());
        files.sort_by_cached_key(|file| file.statistics()["maxValues"]["started_at_utc"].to_string());
        while rows.is_empty() && !files.is_empty() {
            rows = self
                .own_rows(&table, spec, files.split_off(if newest_only { files.len().saturating_sub(8) } else { 0 }))
                .await?;
        }
        rows.sort_by_cached_key(|row| {
            (
                landfall_contract::parse_instant_ms(row["started_at_utc"].as_str().unwrap_or_default(), None).ok(),
                row["receipt_id"].as_i64(),
            )
        });
        Ok(rows)
    }

    pub fn schema_history(&self) -> Vec<Value> {
        let names = |paths: &[Vec<String>]| paths.iter().map(|path| path.join(".")).collect::<Vec<_>>();
        let row = |change: history::Change| {
            let (added, retyped, dropped) = (names(&change.added), names(&change.retyped), names(&change.dropped));
            json!({"version": change.version, "time": instant(change.time_ms), "added": added, "retyped": retyped, "dropped": dropped, "file": change.file})
        };
        history::read(self.metadata()).into_iter().map(row).collect()
    }
}

fn reason(failure: Failure) -> String {
    match failure {
        Failure::Source(error) => error.to_string(),
        Failure::Unreadable(reason) | Failure::Rejected(reason) => reason,
    }
}

fn first_rows(
    stream: &Stream,
    blueprint: &Arc<Blueprint>,
    file: &Sighting,
    preview: &mut Preview,
) -> Result<(), String> {
    let (contract, layout) = (&stream.contract, &blueprint.layout);
    let input = FileInput::open(&Fetcher::new(stream, Access::Glance), &file.key, None, None)
        .map_err(|error| error.to_string())?;
    let info = FileInfo {
        key: file.key.clone(),
        url: contract.source.root.url_of(&file.key),
        size: file.version.size,
        modified_ms: file.version.modified_ms,
    };
    let mut rows = Rows::new(layout);
    rows.set_file(&info, false);
    let read = || {
        let mut reader = landfall_formats::open(input, &info, layout)?;
        while reader.read(&mut rows)? && rows.is_empty() {}
        Ok(())
    };
    crate::stage::guarded(read).map_err(|error| error.0)?;
    let decoded = rows.finish();
    let own =
        [(&contract.options.rescued_column, &decoded.rescued), (&contract.options.corrupt_column, &decoded.corrupt)];
    let columns = layout.fields.iter().map(|field| &field.name).zip(&decoded.columns).chain(own);
    let renderers = columns
        .map(|(name, column)| Ok((name, JsonRenderer::new(column)?)))
        .collect::<Result<Vec<_>, arrow::error::ArrowError>>()
        .map_err(|error| error.to_string())?;
    for row in 0..decoded.rows.min(PREVIEW_ROWS - preview.rows.len()) {
        let cell = |(name, renderer): &(&String, JsonRenderer)| {
            let mut json = Vec::new();
            renderer.write(row, &mut json);
            (name.to_string(), serde_json::from_slice(&json).unwrap_or_default())
        };
        preview.rows.push(Value::Object(renderers.iter().map(cell).collect()));
    }
    let rescued = arrow::array::AsArray::as_string::<i32>(&decoded.rescued).iter().flatten().take(100);
    Misfit::gather(&mut preview.misfits, rescued.flat_map(|text| misfits(text, &layout.fields)));
    Ok(())
}

pub(super) const FILE_COLUMNS: &str = "path STRING, size BIGINT, create_time TIMESTAMP, discovery_time TIMESTAMP, processed_time TIMESTAMP, \
    commit_time TIMESTAMP, archive_time TIMESTAMP, archive_mode STRING, move_location STRING, source_id STRING, discovery_mode STRING, \
    ingestion_state STRING, rows BIGINT, table_version BIGINT, overwritten BOOLEAN, error STRING";

pub(super) fn file_row(stream: &Stream, record: &FileRecord) -> Value {
    let decision = record.decision.as_ref();
    let version = decision.filter(|_| !record.pending).map_or(&record.sighted, |decision| &decision.version);
    let loaded = decision.filter(|decision| decision.state == FileState::Ingested);
    let archive = decision.filter(|decision| decision.is_removed()).and_then(|decision| decision.archive.as_ref());
    json!({
        "path": stream.contract.source.root.url_of(&record.key),
        "size": version.size,
        "create_time": instant(version.modified_ms),
        "discovery_time": instant(record.discovered_ms),
        "processed_time": decision.and_then(|decision| instant(decision.processed_ms)),
        "commit_time": loaded.and_then(|decision| instant(decision.commit_ms)),
        "archive_time": archive.and_then(|archive| instant(archive.done_ms?)),
        "archive_mode": archive.map(|archive| archive.mode),
        "move_location": archive.and_then(|archive| archive.location.as_ref()),
        "source_id": "0",
        "discovery_mode": record.discovery_mode,
        "ingestion_state": record.state(),
        "rows": decision.filter(|decision| !decision.adopted).map(|decision| decision.rows),
        "table_version": decision.and_then(|decision| decision.table_version),
        "overwritten": decision.is_some_and(|decision| decision.overwritten_by.is_some()),
        "error": record.delay.as_ref().or(decision.and_then(|decision| decision.error.as_ref())),
    })
}
