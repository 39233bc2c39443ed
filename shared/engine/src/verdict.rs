//! Judges a staged batch by the contract's rules.

use landfall_contract::{Check, Contract, OnQualityFail, Rule, Severity};
use landfall_table::RuleResult;

use crate::Error;
use crate::stage::screen::removes_rows;
use crate::stage::{Failure, Staged};

/// Each rule's result, or the error of the first `abort` rule that is broken.
pub(crate) fn judge(contract: &Contract, staged: &Staged) -> Result<Vec<RuleResult>, Error> {
    let Some(checks) = staged.blueprint.as_ref().and_then(|blueprint| blueprint.checks.as_ref()) else {
        return Ok(Vec::new());
    };
    let loaded = || staged.reports.iter().filter(|report| report.failure.is_none());
    let judged = || staged.reports.iter().filter(|report| matches!(report.failure, None | Some(Failure::Rejected(_))));
    let rows: u64 = judged().map(|report| report.counts.rows_written + report.counts.rows_quarantined).sum();
    let result = |(at, rule): (usize, &Rule)| {
        let broken: u64 = judged().filter_map(|report| report.broken.get(at)).sum();
        let (failed_count, observed) = match &rule.check {
            _ if judged().next().is_none() => (0, None),
            Check::RequiredColumns(_) => (
                checks.absent_columns.len() as u64,
                Some(checks.absent_columns.join(", ")).filter(|names| !names.is_empty()),
            ),
            Check::MinRows(least) => (u64::from(rows < *least), Some(rows.to_string())),
            Check::UniqueKey(_) => {
                let mut keys: Vec<u128> = loaded().flat_map(|report| &report.keys).copied().collect();
                keys.sort_unstable();
                (keys.chunk_by(|a, b| a == b).filter(|same| same.len() > 1).count() as u64, None)
            }
            Check::MaxNullRatio { ratio, .. } => {
                let observed = broken as f64 / rows.max(1) as f64;
                (if observed > *ratio { broken } else { 0 }, Some(observed.to_string()))
            }
            Check::NotNull(_) | Check::AcceptedValues { .. } | Check::Expression(_) => (broken, None),
        };
        let status = match rule.severity {
            _ if failed_count == 0 => "PASSED",
            Severity::Abort => {
                let found = observed.map_or(format!("{failed_count} failed"), |observed| format!("found: {observed}"));
                let fix =
                    "mend the files or the rule, or set files aside with `landfall undo`; the batch stays pending";
                return Err(Error::stopped(
                    format!("the rule {} stopped the run: {} ({found})", rule.name, rule.message),
                    fix,
                ));
            }
            _ if !removes_rows(contract, rule) => "WARNED",
            _ if contract.on_quality_fail == OnQualityFail::Fail => "FAILED",
            _ => "QUARANTINED",
        };
        Ok(RuleResult {
            name: rule.name.clone(),
            severity: rule.severity.to_string(),
            status: status.into(),
            failed_count,
            observed,
            message: rule.message.clone(),
        })
    };
    contract.rules.iter().enumerate().map(result).collect()
}
