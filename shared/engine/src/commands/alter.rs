//! `schema --alter` and `schema --rollback`: change the columns, and move values between them and the rescued JSON.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray, new_null_array};
use arrow::error::ArrowError;
use landfall_contract::{Contract, Field, METADATA_COLUMN, Refusal, Type, ddl, find_field};
use landfall_formats::{Layout, arrow_type, reshape};
use landfall_table::{Kind, LiveFile, Metadata};
use serde::Serialize;

use crate::rewrite::rewrite;
use crate::schema::history::{self, differences};
use crate::schema::{SchemaChange, blueprint};
use crate::{Error, Session};

pub enum SchemaEdit {
    Alter(String),
    /// Drops the columns that were added after this version.
    Rollback(i64),
}

#[derive(Debug, Default, Serialize)]
pub struct Alteration {
    pub dry_run: bool,
    pub added: Vec<String>,
    pub retyped: Vec<String>,
    pub dropped: Vec<String>,
    pub data_files_rewritten: usize,
    pub table_version: Option<i64>,
}

impl Session {
    pub async fn edit_schema(&mut self, edit: &SchemaEdit) -> Result<Alteration, Error> {
        let dry_run = self.dry_run;
        self.admit()?;
        let plan = async |session: &mut Self| {
            let Some(old) = session.metadata().cloned() else {
                return Err(Error::refused("the table does not exist yet", "declare its columns in the contract"));
            };
            let mut new = old.clone();
            match edit {
                SchemaEdit::Alter(text) => alter(session.contract(), &mut new, text)?,
                SchemaEdit::Rollback(version) => {
                    roll_back(session.contract(), &mut new, *version, session.table.snapshot.version)?
                }
            }
            let mut alteration = describe(&old, &new, dry_run);
            let changed = |fields: &[Field], other: &[Field]| {
                fields
                    .iter()
                    .filter(|field| !other.iter().any(|same| (&same.name, &same.kind) == (&field.name, &field.kind)))
                    .cloned()
                    .collect::<Vec<_>>()
            };
            let (before, after) = (changed(&old.fields, &new.fields), changed(&new.fields, &old.fields));
            if let Some(fixed) = before.iter().find(|field| {
                old.partition_by.contains(&field.name)
                    || (field.is_derived() && find_field(&after, &field.name).is_some())
            }) {
                return Err(Error::refused(
                    format!("`{}` is a partition column or a derived one, and cannot be changed", fixed.name),
                    "load into a new table",
                ));
            }
            if before.is_empty() && after.is_empty() {
                return Ok((None, alteration));
            }
            let mut proposal = session.propose(Kind::Schema);
            proposal.removes = session.affected_files(&before, matches!(edit, SchemaEdit::Alter(_))).await?;
            alteration.data_files_rewritten = proposal.removes.len();
            if dry_run {
                return Ok((None, alteration));
            }
            let (contract, layout) = (session.contract(), Layout::fixed(Some(&session.contract().options), after));
            proposal.adds = rewrite(&session.stream, &session.table, &proposal.removes, &new, |batch| {
                convert(contract, &batch, &before, &layout, &new)
            })
            .await?;
            (proposal.scanned_version, proposal.schema) =
                (Some(session.table.snapshot.version), SchemaChange::Replace { base: old.fields, fields: new.fields });
            Ok((Some(proposal), alteration))
        };
        let (receipt, alteration) = self.decide(plan).await?;
        Ok(Alteration { table_version: receipt.map(|receipt| receipt.table_version), ..alteration })
    }

    /// The data files that store one of these columns or, if `with_rescued`, any rescued value.
    async fn affected_files(&self, columns: &[Field], with_rescued: bool) -> Result<Vec<LiveFile>, Error> {
        let rescued = [Field::new(&self.contract().options.rescued_column, Type::String)];
        let (storage, mut files, mut candidates) = (&self.stream.table, Vec::new(), Vec::new());
        for file in self.table.live_files().await? {
            let statistics = file.statistics();
            let none_rescued = statistics["numRecords"].is_u64()
                && statistics["nullCount"][&rescued[0].name] == statistics["numRecords"];
            if !columns.is_empty() && storage.stores_any(&file, columns).await? {
                files.push(file);
            } else if with_rescued && !none_rescued {
                candidates.push(file);
            }
        }
        let is_rescued =
            |batch: &RecordBatch| arrow::compute::is_not_null(batch.column(0)).expect("any array has validity");
        files.extend(crate::rewrite::files_with(storage, candidates, &rescued, is_rescued).await?);
        self.check_removable(&files)?;
        Ok(files)
    }
}

fn convert(
    contract: &Contract,
    batch: &RecordBatch,
    before: &[Field],
    layout: &Arc<Layout>,
    new: &Metadata,
) -> Result<Vec<ArrayRef>, ArrowError> {
    let rescued_name = &contract.options.rescued_column;
    let no_text = StringArray::new_null(batch.num_rows());
    let rescued = batch.column_by_name(rescued_name).map_or(&no_text, |column| column.as_string());
    let paths = batch
        .column_by_name(METADATA_COLUMN)
        .and_then(|metadata| metadata.as_struct().column_by_name("file_path"))
        .map_or(&no_text, |paths| paths.as_string());
    // A derived value is no source's value, so there is nothing to keep when its column goes.
    let old: Vec<(&Field, &ArrayRef)> =
        before.iter().filter(|field| !field.is_derived()).map(|field| (field, &batch[field.name.as_str()])).collect();
    let (columns, rescued) = reshape(&old, rescued, paths, layout)?;
    let column = |field: &Field| match find_field(&layout.fields, &field.name) {
        Some(at) => columns[at].clone(),
        None if field.name == *rescued_name => rescued.clone(),
        None => batch
            .column_by_name(&field.name)
            .cloned()
            .unwrap_or_else(|| new_null_array(&arrow_type(&field.kind), batch.num_rows())),
    };
    Ok(new.fields.iter().map(column).collect())
}

fn alter(contract: &Contract, table: &mut Metadata, text: &str) -> Result<(), Refusal> {
    let hints = ddl::parse_hints(text)
        .map_err(|why| Refusal::new(format!("--alter cannot be read: {why}"), "write `name TYPE, other.field TYPE`"))?;
    blueprint::add_own_columns(contract, &mut table.fields)?;
    let mut evolver = blueprint::evolver(contract, table);
    evolver.retypes = true;
    let (own, mut fields): (Vec<Field>, Vec<Field>) =
        table.fields.iter().cloned().partition(|field| contract.options.is_own_column(&field.name));
    for hint in &hints {
        if find_field(&own, &hint.path[0]).is_some() {
            return Err(Refusal::new(format!("`{}` is landfall's own column", hint.path[0]), "name a data column"));
        }
        evolver.merge_path(&mut fields, &hint.path, &hint.field)?;
    }
    for field in fields {
        match find_field(&table.fields, &field.name) {
            Some(at) => table.fields[at] = field,
            None => blueprint::insert(contract, &mut table.fields, &field),
        }
    }
    Ok(())
}

fn roll_back(contract: &Contract, table: &mut Metadata, version: i64, newest: i64) -> Result<(), Refusal> {
    if !(0..=newest).contains(&version) {
        return Err(Refusal::new(
            format!("the table has no version {version}"),
            "`landfall schema` lists the versions that changed its columns",
        ));
    }
    for path in
        history::read(Some(table)).into_iter().filter(|change| change.version > version).flat_map(|change| change.added)
    {
        drop_path(&mut table.fields, &path);
    }
    if !blueprint::has_data_columns(contract, &table.fields) {
        return Err(Refusal::new(
            format!("at version {version} the table had no data column"),
            "choose a later version, or load into a new table",
        ));
    }
    // The next run would put a declared column straight back.
    let (evolver, mut promised) = (blueprint::evolver(contract, table), table.fields.clone());
    evolver.declare(&mut promised).and_then(|()| evolver.add_promised(&mut promised))?;
    match differences(&promised, &table.fields).first() {
        Some(back) => Err(Refusal::new(
            format!("the contract declares `{}`, which this would drop", back.names.join(".")),
            "remove it from `schema` or schemaHints first",
        )),
        None => Ok(()),
    }
}

fn drop_path(fields: &mut Vec<Field>, path: &[String]) {
    let Some(at) = find_field(fields, &path[0]) else { return };
    let (mut kind, mut rest) = (&mut fields[at].kind, &path[1..]);
    while let (Type::Array(_) | Type::Map(_), [step, further @ ..]) = (&*kind, rest) {
        let Some(child) = find_field(kind.children(), step) else { return };
        (kind, rest) = (&mut kind.children_mut()[child].kind, further);
    }
    match kind {
        _ if path.len() == 1 => drop(fields.remove(at)),
        // Parquet has no empty struct.
        Type::Struct(inner) if !rest.is_empty() && (rest.len() > 1 || inner.len() > 1) => drop_path(inner, rest),
        _ => {}
    }
}

fn describe(old: &Metadata, new: &Metadata, dry_run: bool) -> Alteration {
    let paths = |fields: &[Field], other: &[Field], retyped: bool| {
        differences(fields, other)
            .iter()
            .filter(|found| found.retyped == retyped)
            .map(|found| found.names.join("."))
            .collect()
    };
    let (added, retyped, dropped) = (
        paths(&new.fields, &old.fields, false),
        paths(&new.fields, &old.fields, true),
        paths(&old.fields, &new.fields, false),
    );
    Alteration { dry_run, added, retyped, dropped, ..Alteration::default() }
}
