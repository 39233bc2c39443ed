//! The schema's history. It lives in a table property, so it outlasts the log's retention and a lost checkpoint.

use landfall_contract::{Contract, Field, Type, find_field};
use landfall_table::Metadata;
use serde::{Deserialize, Serialize};

const PROPERTY: &str = "landfall.schemaHistory";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Change {
    pub version: i64,
    pub time_ms: i64,
    /// Paths of column names, where `element`, `key` and `value` step into arrays and maps.
    pub added: Vec<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retyped: Vec<Vec<String>>,
    /// Paths of source names. Such a field is rescued from then on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<Vec<String>>,
    /// The file that caused it.
    pub file: Option<String>,
}

/// A place at which two schemas differ.
pub(crate) struct Difference {
    pub names: Vec<String>,
    pub source_names: Vec<String>,
    /// The other schema has it with another type, rather than not at all.
    pub retyped: bool,
}

pub(crate) fn read(metadata: Option<&Metadata>) -> Vec<Change> {
    metadata.and_then(|metadata| serde_json::from_str(metadata.properties.get(PROPERTY)?).ok()).unwrap_or_default()
}

pub(crate) fn record(
    contract: &Contract,
    metadata: &mut Metadata,
    before: &[Field],
    version: i64,
    time_ms: i64,
    causes: &[(String, String)],
) {
    let mut change = Change { version, time_ms, ..Change::default() };
    for difference in differences(&metadata.fields, before)
        .into_iter()
        .filter(|difference| !contract.options.is_own_column(&difference.names[0]))
    {
        let cause = causes.iter().find(|(path, _)| *path == difference.names.join("."));
        change.file = change.file.or(cause.map(|(_, file)| file.clone()));
        if difference.retyped { &mut change.retyped } else { &mut change.added }.push(difference.names);
    }
    change.dropped = differences(before, &metadata.fields)
        .into_iter()
        .filter(|gone| !gone.retyped)
        .map(|gone| gone.source_names)
        .collect();
    if !(change.added.is_empty() && change.retyped.is_empty() && change.dropped.is_empty()) {
        let changes = [read(Some(metadata)), vec![change]].concat();
        metadata.properties.insert(PROPERTY.into(), serde_json::to_string(&changes).expect("it is plain data"));
    }
}

/// What `fields` has that `other` lacks, or has with another type.
pub(crate) fn differences(fields: &[Field], other: &[Field]) -> Vec<Difference> {
    let mut found = Vec::new();
    if fields == other {
        return found;
    }
    for field in fields {
        let twin: Option<&Type> = find_field(other, &field.name).map(|at| &other[at].kind);
        let inner = match twin {
            Some(twin) if twin.same_sort(&field.kind) => differences(field.kind.children(), twin.children()),
            _ => vec![Difference { names: Vec::new(), source_names: Vec::new(), retyped: twin.is_some() }],
        };
        found.extend(inner.into_iter().map(|mut difference| {
            difference.names.insert(0, field.name.clone());
            difference.source_names.insert(0, field.source_name().into());
            difference
        }));
    }
    found
}
