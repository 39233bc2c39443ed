//! Sorts a decoded batch's rows: into the table, into quarantine, or away, and counts them for each file.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::BooleanBuffer;
use arrow::compute::FilterBuilder;
use arrow::error::ArrowError;
use landfall_contract::{Check, Contract, Field, OnQualityFail, Rule, Severity};
use landfall_formats::{Decoded, JsonRenderer, Misfit, arrow_type, misfits};
use landfall_quality::Checked;
use landfall_table::conform;

use super::origin::{self, Segment};
use super::pass::Pass;
use super::{Failure, Report, constraints};
use crate::evidence::tables::quarantine_rows;
use crate::schema::blueprint::Feed;

/// Rescued rows per batch that are looked at for advice.
const EXPLAINED_ROWS: usize = 20;

/// The table's columns with a compact `_metadata`, and the quarantine table's.
pub(super) struct Screened {
    pub rows: Vec<ArrayRef>,
    pub quarantined: Vec<ArrayRef>,
}

/// Whether a row that breaks this rule is kept out of the table, one way or the other.
pub(crate) fn removes_rows(contract: &Contract, rule: &Rule) -> bool {
    rule.severity == Severity::Quarantine
        && contract.on_quality_fail != OnQualityFail::Warn
        && !matches!(rule.check, Check::MaxNullRatio { .. })
}

pub(super) fn screen(pass: &Pass, decoded: Decoded, segments: &[Segment]) -> Result<Screened, ArrowError> {
    let (contract, blueprint, rows) = (&*pass.stream.contract, pass.blueprint(), decoded.rows);
    let compact = origin::compact(segments);
    let valid =
        |array: &ArrayRef| array.nulls().map_or_else(|| BooleanBuffer::new_set(rows), |nulls| nulls.inner().clone());
    let (rescued, corrupt) = (valid(&decoded.rescued), valid(&decoded.corrupt));

    let mut checked = Checked { derived: Vec::new(), kept: None, broken: Vec::new(), keys: Vec::new() };
    if let Some(checks) = &blueprint.checks {
        let width = decoded.columns.len();
        let metadata = if checks.reads(width + 2) { pass.origins().expand(&compact, false) } else { compact.clone() };
        checked = checks.run(
            [&decoded.columns[..], &[decoded.rescued.clone(), decoded.corrupt.clone(), metadata]].concat(),
            rows,
        )?;
        // A filter on data columns cannot judge a record that was not parsed.
        checked.kept = checked.kept.map(|kept| if checks.filter_reads(width + 1) { kept } else { &kept | &corrupt });
    }
    let column = |(feed, field): (&Feed, &Field)| match *feed {
        Feed::Decoded(at) => Ok(decoded.columns[at].clone()),
        Feed::Derived(at) => conform(&checked.derived[at], &arrow_type(&field.kind)),
        Feed::Rescued => Ok(decoded.rescued.clone()),
        Feed::Corrupt => Ok(decoded.corrupt.clone()),
        Feed::Metadata => Ok(compact.clone()),
        Feed::Null => Ok(new_null_array(&arrow_type(&field.kind), rows)),
    };
    let columns: Vec<ArrayRef> =
        blueprint.feeds.iter().zip(&blueprint.table.fields).map(column).collect::<Result<_, _>>()?;

    let kept = checked.kept.unwrap_or_else(|| BooleanBuffer::new_set(rows));
    let broken: Vec<Option<BooleanBuffer>> =
        checked.broken.iter().map(|broken| broken.as_ref().map(|broken| broken & &kept)).collect();
    let removing: Vec<(&Rule, &BooleanBuffer)> = contract
        .rules
        .iter()
        .zip(&broken)
        .filter_map(|(rule, broken)| Some((rule, broken.as_ref().filter(|_| removes_rows(contract, rule))?)))
        .collect();
    let aside = removing.iter().fold(BooleanBuffer::new_unset(rows), |aside, (_, broken)| &aside | broken);
    let written = &kept & &!&aside;
    let mut breaches = Vec::new();
    for (rule, broken) in removing.iter().filter(|_| contract.on_quality_fail == OnQualityFail::Fail) {
        let fix = "mend the file, or set `on_quality_fail: quarantine` and run `landfall replay STREAM --failed`";
        breaches.push(((*broken).clone(), format!("breaks the rule {} ({}); {fix}", rule.name, rule.message)));
    }
    breaches
        .extend(constraints::breaches(blueprint, &columns).into_iter().map(|(rows, what)| (&rows & &written, what)));

    let (mut start, mut alive) = (0, BooleanBufferBuilder::new(rows));
    for segment in segments {
        let count = |rows: &BooleanBuffer| rows.slice(start, segment.rows).count_set_bits() as u64;
        let first = |rows: &BooleanBuffer| {
            rows.slice(start, segment.rows).set_indices().next().map(|at| segment.first_row + at as u64)
        };
        let mut report = pass.reports[segment.file].lock();
        let counts = &mut report.counts;
        counts.rows_written += count(&written);
        counts.rows_quarantined += count(&aside);
        counts.rows_dropped += segment.rows as u64 - count(&kept);
        counts.rows_rescued += count(&rescued);
        counts.rows_corrupt += count(&corrupt);
        report.broken.resize(broken.len(), 0);
        report.broken.iter_mut().zip(&broken).for_each(|(total, broken)| *total += broken.as_ref().map_or(0, count));
        let keyed = (start..start + segment.rows)
            .filter(|row| *row < checked.keys.len() && kept.value(*row) && !corrupt.value(*row));
        report.keys.extend(keyed.take(checked.keys.len()).map(|row| checked.keys[row]));
        explain(&mut report, &decoded.rescued.slice(start, segment.rows), &blueprint.layout.fields);
        if let Some((row, what)) = breaches.iter().find_map(|(rows, what)| Some((first(rows)?, what))) {
            report.fail(Failure::Rejected(format!("row_index {row} {what}")));
        }
        report.has_output |= report.failure.is_none();
        alive.append_n(segment.rows, report.failure.is_none());
        start += segment.rows;
    }
    let alive = alive.finish();
    let aside = &aside & &alive;
    let quarantined =
        if aside.count_set_bits() == 0 { Vec::new() } else { quarantine(pass, &columns, &aside, &removing)? };
    Ok(Screened { rows: only(columns, &(&written & &alive))?, quarantined })
}

fn only(columns: Vec<ArrayRef>, rows: &BooleanBuffer) -> Result<Vec<ArrayRef>, ArrowError> {
    if rows.count_set_bits() == rows.len() {
        return Ok(columns);
    }
    let filter = FilterBuilder::new(&BooleanArray::new(rows.clone(), None)).optimize().build();
    columns.iter().map(|column| filter.filter(column)).collect()
}

fn explain(report: &mut Report, rescued: &ArrayRef, fields: &[Field]) {
    if rescued.null_count() < rescued.len() && report.misfits.len() < Misfit::MOST {
        let texts = rescued.as_string::<i32>().iter().flatten().take(EXPLAINED_ROWS);
        Misfit::gather(&mut report.misfits, texts.flat_map(|text| misfits(text, fields)));
    }
}

fn quarantine(
    pass: &Pass,
    columns: &[ArrayRef],
    aside: &BooleanBuffer,
    rules: &[(&Rule, &BooleanBuffer)],
) -> Result<Vec<ArrayRef>, ArrowError> {
    let (blueprint, mut columns) = (pass.blueprint(), only(columns.to_vec(), aside)?);
    let at = pass.metadata_column();
    columns[at] = pass.origins().expand(&columns[at], false);
    let paths = columns[at]
        .as_struct()
        .column_by_name("file_path")
        .cloned()
        .unwrap_or_else(|| Arc::new(StringArray::new_null(columns[at].len())));
    let whole =
        origin::structure(blueprint.table.fields.iter().map(|field| field.name.as_str()).zip(columns).collect());
    let payloads = JsonRenderer::new(&whole)?;
    let row = |(at, row): (usize, usize)| {
        let broken = || rules.iter().filter(move |(_, broken)| broken.value(row)).map(|(rule, _)| *rule);
        let mut payload = Vec::new();
        payloads.write(at, &mut payload);
        let names: Vec<&str> = broken().map(|rule| rule.name.as_str()).collect();
        let reasons: Vec<&str> = broken().map(|rule| rule.message.as_str()).collect();
        [names.join(","), reasons.join("; "), String::from_utf8_lossy(&payload).into_owned()]
    };
    Ok(quarantine_rows(
        &pass.stream.contract,
        &pass.batch.run_id,
        pass.batch.time_ms,
        aside.set_indices().enumerate().map(row).collect(),
        paths,
    ))
}
