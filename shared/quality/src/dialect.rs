//! Spark's spelling of SQL, rewritten into DataFusion's where the same text would mean something else.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field as ArrowField, FieldRef};
use datafusion::common::config::Dialect;
use datafusion::common::{Result, plan_err};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::prelude::SessionConfig;
use datafusion::sql::sqlparser::ast::{
    self, AccessExpr, Expr, FunctionArguments, Ident, Subscript, VisitMut, visit_expressions_mut,
};
use landfall_contract::{Field, Type};
use landfall_formats::arrow_type;

pub(crate) const DIALECT: Dialect = Dialect::Databricks;

/// Java's pattern letters as strftime's, longest first.
const PATTERN_PARTS: [(&str, &str); 20] = [
    ("yyyy", "%Y"),
    ("yy", "%y"),
    ("MMMM", "%B"),
    ("MMM", "%b"),
    ("MM", "%m"),
    ("M", "%-m"),
    ("dd", "%d"),
    ("d", "%-d"),
    ("HH", "%H"),
    ("H", "%-H"),
    ("hh", "%I"),
    ("mm", "%M"),
    ("ss", "%S"),
    ("SSSSSS", "%6f"),
    ("SSS", "%3f"),
    ("a", "%p"),
    ("EEEE", "%A"),
    ("EEE", "%a"),
    ("XXX", "%:z"),
    ("Z", "%z"),
];

pub(crate) fn session() -> SessionState {
    let mut config = SessionConfig::new();
    let options = config.options_mut();
    options.sql_parser.dialect = DIALECT;
    options.sql_parser.map_string_types_to_utf8view = false;
    SessionStateBuilder::new()
        .with_config(config)
        .with_default_features()
        .with_type_planner(Arc::new(SparkTypes))
        .build()
}

#[derive(Debug)]
struct SparkTypes;

impl TypePlanner for SparkTypes {
    fn plan_type_field(&self, written: &ast::DataType) -> Result<Option<FieldRef>> {
        let fields = landfall_contract::ddl::parse_schema(&format!("x {written}")).unwrap_or_default();
        let kind = fields.first().map(|field| &field.kind).filter(|kind| !kind.is_nested() && **kind != Type::Variant);
        Ok(kind.map(|kind| Arc::new(ArrowField::new("", arrow_type(kind), true))))
    }
}

/// Rewrites a parsed expression or query. Names match `fields`, at any depth, in any letter case.
pub(crate) fn translate(node: &mut impl VisitMut, fields: &[&Field], state: &SessionState) -> Result<()> {
    let mut names = Vec::new();
    fields.iter().for_each(|field| collect_names(field, &mut names));
    let respell = |ident: &mut Ident| {
        let exact = names.iter().find(|name| **name == ident.value);
        if let Some(name) =
            exact.or_else(|| names.iter().find(|name| name.to_lowercase() == ident.value.to_lowercase()))
        {
            *ident = Ident::with_quote('`', *name);
        }
    };
    let outcome = visit_expressions_mut(node, |expr| {
        match expr {
            Expr::Identifier(ident) => respell(ident),
            Expr::CompoundIdentifier(idents) => idents.iter_mut().for_each(respell),
            _ => {}
        }
        rewrite(expr, state).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    });
    outcome.break_value().map_or(Ok(()), Err)
}

fn collect_names<'a>(field: &'a Field, names: &mut Vec<&'a str>) {
    names.push(&field.name);
    field.kind.children().iter().for_each(|child| collect_names(child, names));
}

fn rewrite(expr: &mut Expr, state: &SessionState) -> Result<()> {
    let sql = match expr {
        Expr::RLike { negated, expr, pattern, .. } => {
            format!("{}regexp_like({expr}, {pattern})", if *negated { "NOT " } else { "" })
        }
        // Spark counts an array's elements from 0.
        Expr::CompoundFieldAccess { access_chain, .. } => {
            for access in access_chain {
                if let AccessExpr::Subscript(Subscript::Index { index }) = access
                    && let Ok(position) = index.to_string().parse::<u32>()
                {
                    *index = state.sql_to_expr(&(u64::from(position) + 1).to_string(), &DIALECT)?;
                }
            }
            return Ok(());
        }
        Expr::Function(function) => {
            let FunctionArguments::List(list) = &function.args else { return Ok(()) };
            let arguments: Vec<String> = list.args.iter().map(ToString::to_string).collect();
            let name = function.name.to_string().to_lowercase();
            match (name.as_str(), &arguments[..]) {
                ("year" | "quarter" | "month" | "day" | "hour" | "minute" | "second", [time]) => {
                    format!("date_part('{name}', CAST({time} AS TIMESTAMP))")
                }
                ("dayofmonth", [time]) => format!("date_part('day', CAST({time} AS TIMESTAMP))"),
                ("date" | "to_date", [time]) => format!("CAST({time} AS DATE)"),
                ("date_format", [time, pattern]) => {
                    format!("to_char(CAST({time} AS TIMESTAMP), {})", strftime(pattern)?)
                }
                ("to_date" | "to_timestamp", [text, pattern]) => format!("{name}({text}, {})", strftime(pattern)?),
                ("if" | "iff", [condition, yes, no]) => format!("CASE WHEN {condition} THEN {yes} ELSE {no} END"),
                ("isnull", [value]) => format!("(({value}) IS NULL)"),
                ("isnotnull", [value]) => format!("(({value}) IS NOT NULL)"),
                ("size", [list]) => format!("cardinality({list})"),
                ("log", [value]) => format!("ln({value})"),
                ("regexp_replace", [text, pattern, with]) => format!("regexp_replace({text}, {pattern}, {with}, 'g')"),
                // Spark's gives null if any part is.
                ("concat", [_, _, ..]) => format!("(({}))", arguments.join(") || (")),
                _ => return Ok(()),
            }
        }
        _ => return Ok(()),
    };
    *expr = state.sql_to_expr(&sql, &DIALECT)?;
    Ok(())
}

/// Turns a quoted Java pattern into a quoted strftime one.
fn strftime(literal: &str) -> Result<String> {
    let inner = ['\'', '"'].iter().find_map(|quote| literal.strip_prefix(*quote)?.strip_suffix(*quote));
    let Some(pattern) = inner.map(|inner| inner.replace("''", "'")) else {
        return plan_err!("a date pattern must be a literal");
    };
    let (mut rest, mut out, mut quoted) = (pattern.as_str(), String::new(), false);
    while let Some(next) = rest.chars().next() {
        let run = if quoted || !next.is_ascii_alphabetic() {
            next.len_utf8()
        } else {
            rest.len() - rest.trim_start_matches(next).len()
        };
        match (next, PATTERN_PARTS.iter().find(|(java, _)| *java == &rest[..run])) {
            ('\'', _) => quoted = !quoted,
            ('%', _) => out.push_str("%%"),
            _ if quoted || !next.is_ascii_alphabetic() => out.push(next),
            (_, Some((_, spelled))) => out.push_str(spelled),
            _ => return plan_err!("`{}` in a date pattern is not supported", &rest[..run]),
        }
        rest = &rest[run..];
    }
    Ok(format!("'{out}'"))
}

pub(crate) fn is_text(kind: &DataType) -> bool {
    matches!(kind, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}
