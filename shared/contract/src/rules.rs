//! Quality rules and the keys that shape rows, as the contract states them. `landfall-quality` runs them.

use std::fmt;

use crate::Refusal;
use crate::document::{Node, text_of};
use crate::options::values::{column_name, count};

/// ContractForge's limit on one column's list.
const MAX_ACCEPTED_VALUES: usize = 1000;

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    pub severity: Severity,
    pub message: String,
    pub check: Check,
}

#[derive(Clone, Debug)]
pub enum Check {
    RequiredColumns(Vec<String>),
    NotNull(String),
    UniqueKey(Vec<String>),
    AcceptedValues { column: String, values: Vec<String> },
    MinRows(u64),
    MaxNullRatio { column: String, ratio: f64 },
    Expression(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Warn,
    Quarantine,
    Abort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnQualityFail {
    Fail,
    Warn,
    Quarantine,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shaping {
    /// The columns to keep, by source or column name. Empty for all.
    pub select: Vec<String>,
    /// Source names, and the column that each goes into.
    pub mapping: Vec<(String, String)>,
    /// Column names and their SQL, in order.
    pub derived: Vec<(String, String)>,
    pub filter: Option<String>,
}

const SEVERITIES: [(&str, Severity); 3] =
    [("warn", Severity::Warn), ("quarantine", Severity::Quarantine), ("abort", Severity::Abort)];

impl fmt::Display for Severity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(SEVERITIES.iter().find(|(_, severity)| severity == self).map_or("", |(name, _)| name))
    }
}

pub(crate) fn parse_shaping(top: &mut Node) -> Result<Shaping, Refusal> {
    let mut shaping = Shaping {
        select: top.names("select_columns")?,
        mapping: top.node("column_mapping")?.pairs()?,
        derived: top.node("derived_columns")?.pairs()?,
        filter: top.text("filter_expression")?,
    };
    let mut transform = top.node("transform")?;
    shaping.derived.extend(transform.node("derive")?.pairs()?);
    transform
        .finish()
        .map_err(|refusal| Refusal::new(refusal.cause, "only `derive` is built; write the rest as SQL there"))?;
    let named = shaping.mapping.iter().map(|(_, column)| column).chain(shaping.derived.iter().map(|(name, _)| name));
    for name in named {
        column_name(name).map_err(|why| Refusal::new(format!("`{name}` cannot name a column"), why))?;
    }
    for (at, (_, column)) in shaping.mapping.iter().enumerate() {
        if shaping.mapping[..at].iter().any(|(_, earlier)| earlier.eq_ignore_ascii_case(column)) {
            return Err(Refusal::new(
                format!("column_mapping sends two fields to `{column}`"),
                "give each its own name",
            ));
        }
    }
    Ok(shaping)
}

pub(crate) fn parse_rules(mut node: Node) -> Result<Vec<Rule>, Refusal> {
    let mut rules = Vec::new();
    let mut add = |name: String, severity, message: String, check| rules.push(Rule { name, severity, message, check });

    let required = node.names("required_columns")?;
    if !required.is_empty() {
        let message = format!("the columns {} must exist", required.join(", "));
        add("required_columns".into(), Severity::Abort, message, Check::RequiredColumns(required));
    }
    for column in node.names("not_null")? {
        add(format!("{column}_not_null"), Severity::Quarantine, format!("{column} is null"), Check::NotNull(column));
    }
    let key = node.names("unique_key")?;
    if !key.is_empty() {
        add(
            "unique_key".into(),
            Severity::Abort,
            format!("({}) repeats in a batch", key.join(", ")),
            Check::UniqueKey(key),
        );
    }
    for (column, list) in node.node("accepted_values")?.entries() {
        let values: Option<Vec<String>> =
            list.as_array().and_then(|list| list.iter().filter(|value| !value.is_null()).map(text_of).collect());
        let Some(values) = values.filter(|values| (1..=MAX_ACCEPTED_VALUES).contains(&values.len())) else {
            let fix = format!("list from 1 to {MAX_ACCEPTED_VALUES} plain values");
            return Err(Refusal::new(format!("accepted_values.{column} is not a list of values"), fix));
        };
        let (name, message) = (format!("{column}_accepted_values"), format!("{column} is not an accepted value"));
        add(name, Severity::Quarantine, message, Check::AcceptedValues { column, values });
    }
    if let Some(text) = node.text("min_rows")? {
        let rows = count(&text).map_err(|why| Refusal::new(format!("min_rows cannot be `{text}`"), why))? as u64;
        add("min_rows".into(), Severity::Abort, format!("a batch needs at least {rows} rows"), Check::MinRows(rows));
    }
    for (column, text) in node.node("max_null_ratio")?.pairs()? {
        let Some(ratio) = text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio)) else {
            return Err(Refusal::new(
                format!("max_null_ratio.{column} cannot be `{text}`"),
                "give a number from 0 to 1",
            ));
        };
        let (name, message) = (format!("{column}_max_null_ratio"), format!("more than {ratio} of {column} is null"));
        add(name, Severity::Warn, message, Check::MaxNullRatio { column, ratio });
    }
    for mut rule in node.nodes("expressions")? {
        let (name, expression) = (rule.required("name")?, rule.required("expression")?);
        let severity = rule.choice("severity", &SEVERITIES)?.unwrap_or(Severity::Quarantine);
        let message = rule.text("message")?.unwrap_or_else(|| format!("{expression} is not true"));
        rule.finish()?;
        add(name, severity, message, Check::Expression(expression));
    }
    node.refuse("custom", "write the check as SQL under `expressions`")?;
    node.finish()?;

    for (at, rule) in rules.iter().enumerate() {
        if rule.name.contains(',') || rules[..at].iter().any(|earlier| earlier.name == rule.name) {
            return Err(Refusal::new(
                format!("the rule name `{}` is taken or has a comma", rule.name),
                "give it another",
            ));
        }
    }
    Ok(rules)
}
