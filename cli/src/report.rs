//! What a run, an ingest or a replay prints at its end.

use landfall_engine::{Error, Misfit, Status, Summary};
use serde_json::json;

use crate::output::{Output, count, safe};

/// Prints a run's outcome, and returns its exit status. A refusal stays an error, since no run began.
pub fn finish(output: &Output, outcome: Result<Summary, Error>) -> Result<u8, Error> {
    let summary = match outcome {
        Err(refused @ Error::Refused(_)) => return Err(refused),
        outcome => outcome.unwrap_or_else(|error| Summary { error: Some(error), ..Summary::default() }),
    };
    summary.problems.iter().for_each(|problem| output.report_problem(problem));
    summary.error.iter().for_each(|error| output.report_error(error));
    let counts = &summary.counts;
    let report = json!({
        "stream_run_id": summary.stream_run_id, "status": summary.status(), "batches_processed": summary.batches,
        "files_ingested": counts.files_ingested, "files_failed": counts.files_failed, "files_overwritten": counts.files_overwritten,
        "files_hidden": summary.files_hidden, "files_set_aside": summary.files_set_aside, "files_delayed": summary.files_delayed,
        "files_cleaned": summary.files_cleaned, "total_rows_read": counts.rows_read(), "total_rows_written": counts.rows_written,
        "total_rows_quarantined": counts.rows_quarantined, "total_rows_dropped": counts.rows_dropped,
        "total_rows_rescued": counts.rows_rescued, "total_rows_corrupt": counts.rows_corrupt,
        "numFilesOutstanding": summary.backlog.files, "numBytesOutstanding": summary.backlog.bytes,
        "error_message": summary.error.as_ref().map(ToString::to_string), "problems": summary.problems,
        "rescued_columns": summary.misfits, "timestamps_cut_to_microseconds": summary.cut_digits,
    });
    output.show(&report, |_| output.hinted(&describe(&summary)));
    Ok(match summary.status() {
        Status::Success => 0,
        Status::Failed => 1,
        Status::Partial => 3,
    })
}

pub fn headline(summary: &Summary) -> String {
    let counts = &summary.counts;
    match summary.batches {
        0 if summary.error.is_some() => "Nothing was loaded.".into(),
        _ if counts.files_ingested == 0 => "No files were loaded.".into(),
        batches => format!(
            "Loaded {} from {} in {}.",
            count(counts.rows_written, "row"),
            count(counts.files_ingested, "file"),
            count(batches, "batch")
        ),
    }
}

fn describe(summary: &Summary) -> String {
    let counts = &summary.counts;
    let notes = [
        (counts.files_failed, "file", "FAILED: see `landfall files STREAM --state FAILED`"),
        (summary.files_failed_before, "file", "FAILED earlier: see `landfall files STREAM --state FAILED`"),
        (counts.files_overwritten, "file", "overwritten, and not loaded again"),
        (summary.backlog.files, "file", "still pending"),
        (summary.files_set_aside, "file", "set aside, by includeExistingFiles"),
        (summary.files_hidden, "name", "hidden"),
        (summary.files_cleaned, "file", "cleaned from the source"),
        (counts.rows_quarantined, "row", "quarantined: see ctrl_ingestion_quarantine"),
        (counts.rows_dropped, "row", "dropped, as the contract asks"),
        (counts.rows_corrupt, "row", "corrupt, and kept as text in the corrupt-record column"),
        (counts.rows_rescued, "row", "with rescued values:"),
    ];
    let mut lines = vec![headline(summary)];
    lines.extend(
        notes
            .iter()
            .filter(|(number, ..)| *number > 0)
            .map(|(number, noun, what)| format!("  {} {what}", count(*number, noun))),
    );
    lines.extend(summary.misfits.iter().map(|misfit| format!("    {}", misfit_line(misfit))));
    lines
        .extend(summary.cut_digits.then(|| "  Timestamps had digits finer than a microsecond, which were cut.".into()));
    lines.join("\n")
}

pub fn misfit_line(misfit: &Misfit) -> String {
    safe(&format!("{}, such as {}: {}", misfit.column, misfit.example, misfit.advice))
}
