//! The commands that only look.

use arrow::array::{Array, StructArray};
use futures::TryStreamExt;
use indicatif::HumanBytes;
use landfall_contract::Refusal;
use landfall_engine::{Error, JsonRenderer, Session};
use landfall_state::FileState;
use serde_json::{Map, Value, json};

use crate::open::Opened;
use crate::output::{self, Output, safe};
use crate::report::misfit_line;
use crate::tables::{cell, facts, grid, table};

/// An aligned table holds all of its rows in memory. `--json` streams any number.
const MAX_TEXT_ROWS: usize = 10_000;

/// A session whose cache is up to date, unless the stream is stopped.
async fn session(opened: &Opened, output: &Output) -> Result<Session, Error> {
    let mut session = opened.session().await?;
    if let Some(stopped) = session.refresh_for_reading().await? {
        output.warn(&stopped);
    }
    Ok(session)
}

pub async fn check(opened: &Opened, output: &Output) -> Result<(), Error> {
    let (preview, contract) = (opened.session().await?.check().await?, &opened.stream.contract);
    let column = |field: &landfall_contract::Field| json!({"name": field.name, "type": field.kind.to_string(), "source_name": Some(field.source_name()).filter(|source| *source != field.name)});
    let report = json!({
        "source": contract.source.path.to_string(), "format": contract.format.to_string(), "table": contract.target.location.to_string(),
        "files_sampled": preview.files_sampled, "schema": preview.columns.iter().map(column).collect::<Vec<_>>(),
        "partition_by": preview.partition_by, "rows": preview.rows, "rescued_columns": preview.misfits, "notes": contract.notes, "problems": preview.problems,
    });
    preview.problems.iter().take(10).for_each(|problem| output.report_problem(problem));
    output.show(&report, |report| {
        let about = ["source", "format", "table", "partition_by", "files_sampled"]
            .map(|key| (key.to_string(), report[key].clone()));
        let mut parts = vec![
            facts(&Value::Object(about.into_iter().collect())),
            table(&report["schema"], &["name", "type", "source_name"], "The columns will come with the first file."),
        ];
        let keys: Vec<&str> =
            report["rows"][0].as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect();
        parts.push(table(&report["rows"], &keys, ""));
        parts.push(
            preview
                .misfits
                .iter()
                .map(|misfit| format!("rescued: {}\n", output.hinted(&misfit_line(misfit))))
                .collect(),
        );
        parts.push(contract.notes.iter().map(|note| format!("not needed: {}\n", safe(note))).collect());
        parts.push(match preview.problems.len() as u64 {
            0 => "The contract is valid.".into(),
            unread => format!("The contract is valid, but {} cannot be read.", output::count(unread, "sampled file")),
        });
        parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    });
    Ok(())
}

pub async fn status(opened: &Opened, output: &Output) -> Result<(), Error> {
    output.show(&session(opened, output).await?.status().await?, |status| {
        let mut lines = Map::new();
        for (key, value) in status.as_object().into_iter().flatten().filter(|(_, value)| **value != false) {
            let (label, text) = match key.as_str() {
                "numFilesOutstanding" => ("files pending", cell(value)),
                "numBytesOutstanding" => ("size pending", HumanBytes(value.as_u64().unwrap_or_default()).to_string()),
                "last_run" if value.is_null() => ("last run", "none".to_string()),
                "last_run" => {
                    let parts = ["status", "started_at_utc", "error_message"].map(|part| cell(&value[part]));
                    ("last run", parts.join(" "))
                }
                other => (other, cell(value)),
            };
            lines.insert(label.to_string(), Value::String(text));
        }
        facts(&Value::Object(lines))
    });
    Ok(())
}

pub async fn files(opened: &Opened, glob: Option<&str>, state: Option<&str>, output: &Output) -> Result<(), Error> {
    let parse = |name: &str| {
        let states = "choose PENDING, INGESTED, FAILED, SKIPPED_MISSING, SKIPPED_CORRUPTED, SKIPPED_EXISTING or UNDONE";
        serde_json::from_value::<FileState>(name.to_uppercase().into())
            .map_err(|_| Refusal::new(format!("`{name}` is not a file state"), states))
    };
    let state = state.map(parse).transpose()?;
    let mut rows = session(opened, output).await?.files(glob, state).await?;
    if !output.json {
        for row in &mut rows {
            row["file"] = opened.stream.contract.source.root.key_of(row["path"].as_str().unwrap_or_default()).into();
            row["error"] = row["error"].as_str().map(|reason| output.hinted(reason)).into();
            row["state"] = row["ingestion_state"].clone();
            row["overwritten"] = if row["overwritten"] == true { "yes".into() } else { Value::Null };
        }
    }
    // The long values come last, where a terminal can wrap them.
    let keys = ["state", "size", "rows", "commit_time", "overwritten", "archive_mode", "file", "error"];
    output.show(&rows, |rows| table(rows, &keys, "No files."));
    Ok(())
}

pub async fn history(opened: &Opened, output: &Output) -> Result<(), Error> {
    output.show(&opened.session().await?.history().await?, |runs| {
        let mut lines = Vec::new();
        for run in runs.as_array().into_iter().flatten() {
            let line = |id: String, of: &Value, rows: &str| {
                json!({"run / batch": id, "started": of["started_at_utc"], "status": of["status"], "files": of["files_ingested"], "rows": of[rows], "error": of["error_message"]})
            };
            lines.push(line(cell(&run["stream_run_id"]), run, "total_rows_written"));
            lines.extend(run["batches"].as_array().into_iter().flatten().map(|batch| line(format!("  {}", cell(&batch["run_id"])), batch, "rows_written")));
        }
        table(&lines.into(), &["run / batch", "started", "status", "files", "rows", "error"], "No runs.")
    });
    Ok(())
}

pub async fn schema_history(opened: &Opened, output: &Output) -> Result<(), Error> {
    let keys = ["version", "time", "added", "retyped", "dropped", "file"];
    let history = opened.session().await?.schema_history();
    output.show(&history, |history| table(history, &keys, "landfall has added no column."));
    Ok(())
}

/// Returns the exit status.
pub async fn verify(opened: &Opened, output: &Output) -> Result<u8, Error> {
    let audit = opened.session().await?.verify().await?;
    output.show(&audit, |audit| output.hinted(&facts(audit)));
    Ok(if audit.ok { 0 } else { 3 })
}

pub async fn sql(opened: &Opened, query: &str, output: &Output) -> Result<(), Error> {
    let (schema, mut batches) = session(opened, output).await?.sql(query).await?;
    let (mut json, mut rows, mut count) = (b"[".to_vec(), Vec::new(), 0);
    while let Some(batch) = batches.try_next().await? {
        let whole = StructArray::from(batch);
        let (records, cells) = (
            JsonRenderer::new(&whole)?,
            whole.columns().iter().map(|column| JsonRenderer::new(column)).collect::<Result<Vec<_>, _>>()?,
        );
        for row in 0..whole.len() {
            if output.json {
                json.extend((count > 0).then_some(b','));
                records.write(row, &mut json);
            } else if count < MAX_TEXT_ROWS {
                rows.push(cells.iter().map(|cell| cell.text(row).map_or("NULL".into(), |text| safe(&text))).collect());
            }
            count += 1;
        }
        if output.json && !output::write(&std::mem::take(&mut json)) {
            return Ok(());
        }
    }
    if output.json {
        output::print(&format!("{}]", String::from_utf8_lossy(&json)));
    } else {
        output::print(&grid(schema.fields().iter().map(|field| safe(field.name())).collect(), rows));
        if count > MAX_TEXT_ROWS {
            output::note(&format!("showing {MAX_TEXT_ROWS} of {count} rows; --json prints them all"));
        }
    }
    Ok(())
}
