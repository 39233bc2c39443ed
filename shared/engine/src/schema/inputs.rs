//! The source fields that expressions read and the table does not store. A table property keeps their types, so that a
//! batch which lacks one reads it as null, while a name that no file ever had is still refused as a misspelling.

use std::collections::BTreeMap;

use landfall_contract::{Contract, Field, ddl, find_field};
use landfall_table::Metadata;

/// It holds a JSON object that gives, for each name, the source name and the type as DDL.
pub(super) fn property(contract: &Contract) -> String {
    format!("landfall.inputs.{}", contract.name)
}

fn read(contract: &Contract, table: &Metadata) -> BTreeMap<String, (String, String)> {
    table.properties.get(&property(contract)).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

pub(super) fn remember<'a>(contract: &Contract, table: &mut Metadata, unstored: impl Iterator<Item = &'a Field>) {
    let mut known = read(contract, table);
    for field in unstored {
        known.entry(field.name.clone()).or_insert_with(|| (field.source_name().into(), field.kind.to_string()));
    }
    if !known.is_empty() {
        table.properties.insert(property(contract), serde_json::to_string(&known).expect("it is plain data"));
    }
}

/// The remembered fields that `fields` lacks.
pub(crate) fn absent(contract: &Contract, table: &Metadata, fields: &[Field]) -> Vec<Field> {
    let field = |(name, (source_name, kind)): (String, (String, String))| {
        let mut field = Field { name, ..ddl::parse_schema(&format!("input {kind}")).ok()?.pop()? };
        field.set_source_name(&source_name);
        Some(field)
    };
    read(contract, table).into_iter().filter(|(name, _)| find_field(fields, name).is_none()).filter_map(field).collect()
}
