//! The table's schema: what a batch needs of it, how that meets other writers' changes, and its history.

pub(crate) mod blueprint;
pub(crate) mod history;
pub(crate) mod inputs;

use landfall_contract::{Field, Type, count_leaves, find_field};
use landfall_table::Metadata;

use crate::{Error, Session, registry};

pub(crate) enum SchemaChange {
    None,
    /// The data files were written with `staged`, which grew from `base`. `causes` gives a file for each new path.
    Grow {
        base: Vec<Field>,
        staged: Box<Metadata>,
        causes: Vec<(String, String)>,
    },
    /// `schema --alter` or `--rollback`, valid only while the table has `base`.
    Replace {
        base: Vec<Field>,
        fields: Vec<Field>,
    },
}

impl Session {
    /// The metadata for a commit on the present snapshot, or `None` if the staged files no longer agree with it.
    pub(crate) fn next_metadata(&self, change: &SchemaChange, now_ms: i64) -> Result<Option<Metadata>, Error> {
        let contract = self.contract();
        let mut next = self.base();
        let before = next.fields.clone();
        let mut causes: &[(String, String)] = &[];
        match change {
            SchemaChange::None => {}
            SchemaChange::Replace { base, .. } if *base != before => return Ok(None),
            SchemaChange::Replace { fields, .. } => next.fields = fields.clone(),
            SchemaChange::Grow { base, staged, causes: files } => {
                if !blueprint::has_data_columns(contract, &before) {
                    next.partition_by = staged.partition_by.clone();
                }
                let merged = if before == *base {
                    Some(staged.fields.clone())
                } else {
                    let most = contract
                        .options
                        .max_schema_columns
                        .max(count_leaves(&before))
                        .max(count_leaves(&staged.fields));
                    merge_fields(&before, base, &staged.fields).filter(|merged| count_leaves(merged) <= most)
                };
                let Some(fields) = merged.filter(|_| next.partition_by == staged.partition_by) else { return Ok(None) };
                (next.fields, causes) = (fields, files);
                next.note_type_changes(&before);
                let inputs = staged.properties.get_key_value(&inputs::property(contract));
                next.properties.extend(inputs.map(|(key, value)| (key.clone(), value.clone())));
            }
        }
        blueprint::add_own_columns(contract, &mut next.fields)?;
        next.properties.extend(contract.target.properties.iter().cloned());
        registry::check_neighbours(contract, Some(&next))?;
        registry::register(contract, &mut next);
        history::record(contract, &mut next, &before, self.table.snapshot.version + 1, now_ms, causes);
        self.table.snapshot.check_writable(Some(&next))?;
        Ok(Some(next))
    }
}

/// Lays the changes from `base` to `staged` over what another writer made of `base`, if no column is then in doubt.
fn merge_fields(current: &[Field], base: &[Field], staged: &[Field]) -> Option<Vec<Field>> {
    let mut merged = current.to_vec();
    for field in staged {
        let old = find_field(base, &field.name).map(|at| &base[at]);
        match find_field(current, &field.name).map(|at| &mut merged[at]) {
            Some(theirs)
                if (&theirs.name, theirs.source_name(), theirs.nullable)
                    == (&field.name, field.source_name(), field.nullable) =>
            {
                theirs.kind = merge_type(&theirs.kind, old.map(|old| &old.kind), &field.kind)?;
            }
            None if old.is_none()
                && current.iter().all(|other| !other.source_name().eq_ignore_ascii_case(field.source_name())) =>
            {
                merged.push(field.clone())
            }
            _ => return None,
        }
    }
    current.iter().all(|field| field.nullable || find_field(staged, &field.name).is_some()).then_some(merged)
}

fn merge_type(current: &Type, base: Option<&Type>, staged: &Type) -> Option<Type> {
    let children = || merge_fields(current.children(), base.map_or(&[], Type::children), staged.children());
    match current {
        _ if base == Some(current) || current == staged => Some(staged.clone()),
        _ if !current.same_sort(staged) => None,
        Type::Struct(_) => children().map(Type::Struct),
        _ => {
            let mut merged = current.clone();
            merged.children_mut().clone_from_slice(&children()?);
            Some(merged)
        }
    }
}
