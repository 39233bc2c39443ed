//! A run's row in the streams table: RUNNING while it runs, then replaced by its outcome, or closed by the next run.

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use futures::TryStreamExt;
use landfall_contract::Field;
use landfall_formats::JsonRenderer;
use landfall_state::ReceiptId;
use landfall_table::{Counts, LiveFile, Metadata, Table};
use serde_json::Value;

use super::tables::{RunRow, STREAMS, Spec, is_batch, stream_row};
use super::{Swap, commit_swap, store_rows};
use crate::chain::Chain;
use crate::registry::stored_location;
use crate::rewrite::{files_with, read_files, rewrite, without};
use crate::{Error, Session, Status, Summary};

impl Session {
    /// Shows the run as RUNNING, unless it does already.
    pub(crate) async fn open_run(&mut self) -> Result<(), Error> {
        if self.evidence.opened.is_some() {
            return Ok(());
        }
        self.close_killed_runs().await?;
        let (started_ms, head_at_start) = *self.evidence.opened.insert((self.stream.now_ms(), self.head));
        let run = RunRow {
            stream_run_id: &self.stream_run_id,
            status: "RUNNING",
            started_ms,
            ended_ms: None,
            head_at_start,
            batches: 0,
            counts: Counts::default(),
            error: None,
        };
        self.put_runs(vec![stream_row(self.contract(), &run)], true).await
    }

    /// Writes whatever evidence is due, and the run's outcome if it had work or failed.
    pub(crate) async fn close_run(&mut self, summary: &Summary) -> Result<(), Error> {
        let followed = self.follow_receipts().await;
        if self.evidence.opened.is_none() {
            self.close_killed_runs().await?;
            if summary.error.is_none() {
                return followed;
            }
        }
        let now_ms = self.stream.now_ms();
        let opened = self.evidence.opened.take();
        let (started_ms, head_at_start) = opened.unwrap_or((now_ms, self.head));
        let status = match summary.status() {
            Status::Success => "SUCCESS",
            Status::Partial => "PARTIAL",
            Status::Failed => "FAILED",
        };
        let error = summary.error.as_ref().map(ToString::to_string);
        let mut run = RunRow {
            stream_run_id: &summary.stream_run_id,
            status,
            started_ms,
            ended_ms: Some(now_ms),
            head_at_start,
            batches: summary.batches,
            counts: summary.counts,
            error,
        };
        if summary.error.is_some() && opened.is_some() {
            // The commit that seemed to fail may have landed. If that cannot be told, the next run closes this one.
            self.table.refresh().await?;
            self.recount(&mut run).await?;
        }
        self.put_runs(vec![stream_row(self.contract(), &run)], opened.is_none()).await?;
        followed
    }

    async fn close_killed_runs(&mut self) -> Result<(), Error> {
        let (table, now_ms) = (self.streams_table().await?, self.stream.now_ms());
        let mut closed = Vec::new();
        for row in self
            .own_rows(&table, &STREAMS, table.live_files().await?.into_iter().filter(has_open_run).collect())
            .await?
        {
            if let (Some(stream_run_id), "RUNNING") =
                (row["stream_run_id"].as_str(), row["status"].as_str().unwrap_or_default())
            {
                let started_ms =
                    landfall_contract::parse_instant_ms(row["started_at_utc"].as_str().unwrap_or_default(), None)
                        .unwrap_or(now_ms);
                let (head_at_start, error) = (
                    ReceiptId(row["head_at_start"].as_i64().unwrap_or(0)),
                    Some("the run was ended before it finished".into()),
                );
                let mut run = RunRow {
                    stream_run_id,
                    status: "FAILED",
                    started_ms,
                    ended_ms: Some(now_ms),
                    head_at_start,
                    batches: 0,
                    counts: Counts::default(),
                    error,
                };
                self.recount(&mut run).await?;
                closed.push(stream_row(self.contract(), &run));
            }
        }
        self.evidence.streams = Some(table);
        if !closed.is_empty() {
            self.put_runs(closed, false).await?;
        }
        Ok(())
    }

    /// Takes a run's counts from its receipts.
    async fn recount(&self, run: &mut RunRow<'_>) -> Result<(), Error> {
        let mut chain =
            match Chain::walk(&self.receipts, ReceiptId(self.table.snapshot.txn.unwrap_or(0)), run.head_at_start).await
            {
                Err(Error::Inconsistent(_)) => return Ok(()),
                chain => chain?,
            };
        (run.batches, run.counts) = Default::default();
        while let Some(receipt) = chain.next().await? {
            if receipt.stream_run_id == run.stream_run_id && is_batch(&receipt) {
                run.batches += 1;
                run.counts.add(&receipt.counts);
            }
        }
        Ok(())
    }

    async fn streams_table(&mut self) -> Result<Table, Error> {
        let Some(mut table) = self.evidence.streams.take() else { return self.evidence_table(&STREAMS).await };
        table.refresh().await?;
        Ok(table)
    }

    /// Writes rows in place of any with the same `stream_run_id`. Rows that are `new` can meet only their own lost write.
    async fn put_runs(&mut self, rows: Vec<Value>, new: bool) -> Result<(), Error> {
        let mut table = self.streams_table().await?;
        let (stream, first_version) = (&self.stream, table.snapshot.version);
        let ids: Vec<&str> = rows.iter().filter_map(|row| row["stream_run_id"].as_str()).collect();
        let marks = |batch: &RecordBatch| {
            batch["stream_run_id"]
                .as_string::<i32>()
                .iter()
                .map(|id| Some(id.is_some_and(|id| ids.contains(&id))))
                .collect::<BooleanArray>()
        };
        let in_range = |file: &LiveFile| {
            let statistics = file.statistics();
            let [least, greatest] = ["minValues", "maxValues"].map(|side| statistics[side]["stream_run_id"].as_str());
            ids.iter()
                .any(|id| least.is_none_or(|least| least <= *id) && greatest.is_none_or(|greatest| *id <= greatest))
        };
        let make = async |table: &Table, metadata: &Metadata| {
            let candidates =
                if new && table.snapshot.version == first_version { Vec::new() } else { table.live_files().await? };
            let removes = files_with(
                &table.storage,
                candidates.into_iter().filter(in_range).collect(),
                &STREAMS.fields()[..1],
                marks,
            )
            .await?;
            let shared: Vec<LiveFile> =
                removes.iter().filter(|file| file.statistics()["numRecords"] != 1).cloned().collect();
            let mut adds = rewrite(stream, table, &shared, metadata, |batch| without(&batch, &marks(&batch))).await?;
            adds.extend(store_rows(stream, table, metadata, &rows).await?);
            Ok(Some(Swap { adds, removes }))
        };
        let written = commit_swap(stream, &mut table, &STREAMS, None, make).await;
        self.evidence.streams = Some(table);
        written
    }

    /// The rows of some of an evidence table's files that belong to this stream's table, and to this stream if they say.
    pub(crate) async fn own_rows(&self, table: &Table, spec: &Spec, files: Vec<LiveFile>) -> Result<Vec<Value>, Error> {
        let contract = self.contract();
        let own = |row: &Value| {
            row["target_table"] == *contract.target.display_name
                && row.get("stream_name").is_none_or(|name| *name == *contract.name)
        };
        rows_as_json(table, &files, &spec.fields(), own).await
    }

    /// Refuses cleanSource if the evidence shows another stream that reads the same files.
    pub(crate) async fn check_other_readers(&self) -> Result<(), Error> {
        let contract = self.contract();
        if contract.options.clean_mode.is_none() {
            return Ok(());
        }
        let rival = |row: &Value| {
            let other = row["target_table"] != *contract.target.display_name || row["stream_name"] != *contract.name;
            other
                && row["source_path"].as_str().is_some_and(|path| {
                    contract.source.may_overlap(&stored_location(path), row["source_filter"].as_str())
                })
        };
        let table = self.evidence_table(&STREAMS).await?;
        let columns: Vec<Field> = STREAMS
            .fields()
            .into_iter()
            .filter(|field| {
                ["target_table", "stream_name", "source_path", "source_filter"].contains(&field.name.as_str())
            })
            .collect();
        match rows_as_json(&table, &table.live_files().await?, &columns, rival).await?.first() {
            Some(row) => Err(Error::refused(
                format!(
                    "cleanSource would remove files that the stream into {} also reads",
                    row["target_table"].as_str().unwrap_or_default()
                ),
                "turn cleanSource off; or, if that stream is retired, give this one another evidence.path",
            )),
            None => Ok(()),
        }
    }
}

fn has_open_run(file: &LiveFile) -> bool {
    file.statistics()["nullCount"]["ended_at_utc"] != 0
}

async fn rows_as_json(
    table: &Table,
    files: &[LiveFile],
    fields: &[Field],
    wanted: impl Fn(&Value) -> bool,
) -> Result<Vec<Value>, Error> {
    let (mut batches, mut rows) = (std::pin::pin!(read_files(&table.storage, files, fields)), Vec::new());
    while let Some(batch) = batches.try_next().await? {
        let whole = arrow::array::StructArray::from(batch);
        let renderer = JsonRenderer::new(&whole)?;
        rows.extend(
            (0..arrow::array::Array::len(&whole))
                .filter_map(|row| serde_json::from_str(&renderer.text(row)?).ok())
                .filter(&wanted),
        );
    }
    Ok(rows)
}
