//! How decoded columns become the table's: which are kept, which are derived, and which landfall fills itself.

use std::sync::Arc;

use landfall_contract::options::Evolution;
use landfall_contract::{Contract, Field, Refusal, Type, ddl, find_field, nearest};
use landfall_formats::{Evolver, Layout, can_widen};
use landfall_quality::{Checks, referenced_columns, source_columns_shadowed};
use landfall_table::Metadata;

use super::{history, inputs};

const METADATA_FIELDS: &str = "file_path STRING, file_name STRING, file_size BIGINT, file_modification_time TIMESTAMP, \
    row_index BIGINT, run_id STRING, ingestion_time TIMESTAMP";

pub(crate) struct Blueprint {
    /// The table as it is once these columns are in it.
    pub table: Metadata,
    pub layout: Arc<Layout>,
    pub checks: Option<Checks>,
    /// Where each of the table's columns comes from.
    pub feeds: Vec<Feed>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Feed {
    Decoded(usize),
    Derived(usize),
    Rescued,
    Corrupt,
    Metadata,
    Null,
}

pub(crate) fn evolver<'a>(contract: &'a Contract, table: &Metadata) -> Evolver<'a> {
    let mut evolver = Evolver::new(contract, &referenced_columns(contract));
    let asked = contract.target.properties.iter().find(|(key, _)| key == "delta.enableTypeWidening");
    let enabled =
        asked.map_or(table.is_on("delta.enableTypeWidening"), |(_, value)| value.eq_ignore_ascii_case("true"));
    evolver.widens = enabled && contract.options.evolution == Evolution::AddNewColumnsWithTypeWidening;
    let dropped = history::read(Some(table)).into_iter().flat_map(|change| change.dropped);
    evolver.blocked = dropped.map(|path| path.iter().map(|name| name.to_lowercase()).collect()).collect();
    evolver.blocked.extend(source_columns_shadowed(contract).into_iter().map(|name| vec![name]));
    evolver
}

/// The columns to decode into before any file is looked at: the table's, and those that the contract declares.
pub(crate) fn settled_fields(contract: &Contract, evolver: &Evolver, table: &Metadata) -> Result<Vec<Field>, Refusal> {
    let decoded = |field: &&Field| {
        let derived = field.is_derived()
            && contract.shaping.derived.iter().any(|(name, _)| name.eq_ignore_ascii_case(&field.name));
        !contract.options.is_own_column(&field.name) && !derived && evolver.wants(field.source_name())
    };
    let mut fields: Vec<Field> = table.fields.iter().filter(decoded).cloned().collect();
    evolver.declare(&mut fields)?;
    Ok(fields)
}

impl Blueprint {
    pub fn new(
        contract: &Contract,
        evolver: &Evolver,
        base: &Metadata,
        fields: Vec<Field>,
        settled: &[Field],
    ) -> Result<Self, Refusal> {
        let mut table = base.clone();
        add_own_columns(contract, &mut table.fields)?;
        let own = contract
            .options
            .own_columns()
            .map(|name| table.fields[find_field(&table.fields, name).expect("they were just added")].clone());
        let checks = Checks::compile(contract, [&fields[..], &own[..]].concat())?;
        let derived = checks.as_ref().map_or(&[][..], |checks| &checks.derived);

        let select = &contract.shaping.select;
        let selected = |field: &Field| {
            select.is_empty()
                || select.iter().any(|name| {
                    name.eq_ignore_ascii_case(&field.name) || name.eq_ignore_ascii_case(field.source_name())
                })
        };
        let is_stored = |field: &&Field| selected(field) && find_field(derived, &field.name).is_none();
        for field in fields.iter().filter(is_stored) {
            match find_field(&table.fields, &field.name) {
                Some(at) if table.fields[at].source_name().eq_ignore_ascii_case(field.source_name()) => {
                    table.fields[at].kind = field.kind.clone()
                }
                Some(_) => {
                    return Err(Refusal::new(
                        format!("the source field `{}` would share the column `{}`", field.source_name(), field.name),
                        "rename it with column_mapping",
                    ));
                }
                None => insert(contract, &mut table.fields, field),
            }
        }
        for field in derived {
            match find_field(&table.fields, &field.name).map(|at| &table.fields[at].kind) {
                _ if contract.options.is_own_column(&field.name) => {
                    return Err(Refusal::new(
                        format!("`{}` is landfall's own column", field.name),
                        "give the derived column another name",
                    ));
                }
                Some(kind) if *kind == field.kind || can_widen(&field.kind, kind) => {}
                Some(kind) => {
                    let cause = format!(
                        "the derived column `{}` gives {}, but the table has it as {kind}",
                        field.name, field.kind
                    );
                    return Err(Refusal::new(cause, format!("wrap its expression in CAST(... AS {kind})")));
                }
                None => insert(contract, &mut table.fields, field),
            }
        }
        set_partitions(contract, base, &mut table)?;
        inputs::remember(contract, &mut table, fields.iter().filter(|field| !is_stored(field)));

        let feed = |column: &Field| match own.iter().position(|field| field.name == column.name) {
            Some(at) => [Feed::Rescued, Feed::Corrupt, Feed::Metadata][at],
            None => find_field(derived, &column.name)
                .map(Feed::Derived)
                .or(find_field(&fields, &column.name).filter(|_| selected(column)).map(Feed::Decoded))
                .unwrap_or(Feed::Null),
        };
        let feeds = table.fields.iter().map(feed).collect();
        Ok(Self { layout: Arc::new(Layout::new(contract, evolver, fields, settled)), table, checks, feeds })
    }
}

/// New columns go before landfall's own, where those stand last.
pub(crate) fn insert(contract: &Contract, fields: &mut Vec<Field>, field: &Field) {
    let at = fields.iter().rposition(|other| !contract.options.is_own_column(&other.name)).map_or(0, |last| last + 1);
    fields.insert(at, field.clone());
}

fn set_partitions(contract: &Contract, base: &Metadata, table: &mut Metadata) -> Result<(), Refusal> {
    let asked = &contract.target.partition_by;
    if let Some(name) = table
        .partition_by
        .iter()
        .find(|name| find_field(&table.fields, name).is_some_and(|at| table.fields[at].kind == Type::Binary))
    {
        return Err(Refusal::new(
            format!("the table is partitioned by the BINARY column `{name}`, whose values engines spell differently"),
            "load into another table",
        ));
    }
    if asked.is_empty() || !has_data_columns(contract, &table.fields) {
        return Ok(());
    }
    let column = |name: &String| match find_field(&table.fields, name).map(|at| &table.fields[at]) {
        Some(field)
            if field.kind.is_nested()
                || matches!(field.kind, Type::Binary | Type::Variant)
                || contract.options.is_own_column(name) =>
        {
            Err(Refusal::new(
                format!("`{name}` cannot partition a table"),
                "partition by a plain value from derived_columns",
            ))
        }
        Some(field) => Ok(field.name.clone()),
        None => {
            let nearest = nearest(name, table.fields.iter().map(|field| field.name.as_str())).unwrap_or_default();
            Err(Refusal::new(
                format!("partition_by names `{name}`, which is no column"),
                format!("the nearest is `{nearest}`; or declare it in schemaHints"),
            ))
        }
    };
    table.partition_by = asked.iter().map(column).collect::<Result<_, _>>()?;
    if has_data_columns(contract, &base.fields) && table.partition_by != base.partition_by {
        let cause =
            format!("the table is partitioned by [{}], not by [{}]", base.partition_by.join(", "), asked.join(", "));
        return Err(Refusal::new(cause, "make partition_by match it, or load into a new table"));
    }
    Ok(())
}

/// A table without any has only seen files that failed or were set aside, so it holds no row.
pub(crate) fn has_data_columns(contract: &Contract, fields: &[Field]) -> bool {
    fields.iter().any(|field| !contract.options.is_own_column(&field.name))
}

pub(crate) fn metadata_fields() -> Vec<Field> {
    ddl::parse_schema(METADATA_FIELDS).expect("the DDL is valid")
}

/// Adds landfall's three columns, or the parts of them that another engine's table lacks.
pub(crate) fn add_own_columns(contract: &Contract, fields: &mut Vec<Field>) -> Result<(), Refusal> {
    let [rescued, corrupt, metadata] = contract.options.own_columns();
    let own = [
        Field::new(rescued, Type::String),
        Field::new(corrupt, Type::String),
        Field::new(metadata, Type::Struct(metadata_fields())),
    ];
    complete(fields, &own)
}

fn complete(fields: &mut Vec<Field>, needed: &[Field]) -> Result<(), Refusal> {
    for field in needed {
        match find_field(fields, &field.name).map(|at| &mut fields[at].kind) {
            None => fields.push(field.clone()),
            Some(Type::Struct(inner)) if field.kind.is_nested() => complete(inner, field.kind.children())?,
            Some(kind) if *kind == field.kind => {}
            Some(kind) => {
                let cause =
                    format!("the table's column `{}` is {kind}, where landfall needs {}", field.name, field.kind);
                let fix =
                    "rename that column; rescuedDataColumn and columnNameOfCorruptRecord rename two of landfall's";
                return Err(Refusal::new(cause, fix));
            }
        }
    }
    Ok(())
}
