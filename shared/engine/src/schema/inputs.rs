//! The source fields that expressions read and the table does not store. A table property keeps their types, for a batch
//! in which one is absent or only null. A name that no file ever had is still refused as a misspelling.

use landfall_contract::{Contract, Field, find_field};
use landfall_quality::referenced_columns;
use landfall_table::Metadata;

pub(super) fn property(contract: &Contract) -> String {
    format!("landfall.inputs.{}", contract.name)
}

pub(super) fn remember<'a>(contract: &Contract, table: &mut Metadata, unstored: impl Iterator<Item = &'a Field>) {
    let known = table.fields_in(&property(contract));
    let new: Vec<Field> = unstored.filter(|field| find_field(&known, &field.name).is_none()).cloned().collect();
    if !new.is_empty() {
        table.set_fields_in(property(contract), &[known, new].concat());
    }
}

/// The remembered fields that the contract still reads, other than those that are `settled` or that it hints at.
pub(crate) fn recall(contract: &Contract, table: &Metadata, settled: &[Field]) -> Vec<Field> {
    let (mut fields, read) = (table.fields_in(&property(contract)), referenced_columns(contract));
    let is_hinted = |field: &Field| {
        let names = [field.name.as_str(), field.source_name()];
        contract.options.hints.iter().any(|hint| names.iter().any(|name| name.eq_ignore_ascii_case(&hint.path[0])))
    };
    fields.retain(|field| {
        read.contains(&field.name.to_lowercase()) && find_field(settled, &field.name).is_none() && !is_hinted(field)
    });
    fields
}
