//! What decoding needs to know: the columns, the options, and which names the contract leaves out.

use std::sync::Arc;

use landfall_contract::options::Evolution;
use landfall_contract::{Contract, Field, Format, Options, count_leaves};
use percent_encoding::percent_decode_str;

use crate::Evolver;

/// Bounds rows times leaf columns in one batch, since even a null takes room.
const MAX_CELLS: usize = 2 << 20;
const MAX_ROWS: usize = 32 << 10;

pub struct Layout {
    pub fields: Vec<Field>,
    pub(crate) format: Format,
    pub(crate) options: Arc<Options>,
    pub(crate) max_rows: usize,
    /// Whether a field with no column could lead to one, and so is worth describing.
    pub(crate) watches_new_fields: bool,
    pub(crate) watches_misfits: bool,
    /// Whether the insides of nested values can matter to the schema.
    pub(crate) watches_depth: bool,
    /// The source names that the table had before this batch, in lower case.
    pub(crate) settled_names: Vec<String>,
    wanted: Option<Vec<String>>,
}

/// The file that rows come from.
#[derive(Clone, Debug, Default)]
pub struct FileInfo {
    /// The path below the source.
    pub key: String,
    pub url: String,
    pub size: u64,
    pub modified_ms: i64,
}

/// A `key=value` folder.
pub(crate) struct Folder {
    pub name: String,
    pub value: Option<String>,
}

impl Layout {
    /// `fields` are the data columns to decode into; `settled` are those that the table has already.
    pub fn new(contract: &Contract, evolver: &Evolver, fields: Vec<Field>, settled: &[Field]) -> Self {
        let options = &contract.options;
        let leaves = count_leaves(&fields);
        let evolves = options.evolution.adds_columns() && leaves < options.max_schema_columns;
        let nested = fields.iter().any(|field| field.kind.is_nested())
            || options.hints.iter().any(|hint| hint.path.len() > 1 || hint.field.kind.is_nested());
        Self {
            format: contract.format,
            options: Arc::new(options.clone()),
            max_rows: (MAX_CELLS / leaves.max(1)).clamp(256, MAX_ROWS),
            watches_new_fields: evolves || options.evolution == Evolution::FailOnNewColumns,
            watches_misfits: evolver.widens,
            watches_depth: options.infer_types || nested,
            settled_names: settled.iter().map(|field| field.source_name().to_lowercase()).collect(),
            wanted: evolver.wanted.clone(),
            fields,
        }
    }

    /// A layout that never grows, for JSON that landfall wrote itself. Whatever does not fit is rescued.
    pub fn fixed(options: Option<&Options>, fields: Vec<Field>) -> Arc<Self> {
        let mut options =
            options.cloned().unwrap_or_else(|| Options::parse(Format::Json, &[]).expect("the defaults are valid").0);
        (options.evolution, options.variant_column) = (Evolution::Rescue, None);
        Arc::new(Self {
            fields,
            format: Format::Json,
            options: Arc::new(options),
            max_rows: MAX_ROWS,
            watches_new_fields: false,
            watches_misfits: false,
            watches_depth: false,
            settled_names: Vec::new(),
            wanted: None,
        })
    }

    /// Whether the contract asks for a field with no column to be dropped.
    pub(crate) fn drops(&self, name: &[u8], top_level: bool) -> bool {
        let unselected =
            |wanted: &Vec<String>| !crate::schema::evolve::is_wanted(wanted, &String::from_utf8_lossy(name));
        self.options.evolution == Evolution::None || (top_level && self.wanted.as_ref().is_some_and(unselected))
    }

    pub(crate) fn folders(&self, key: &str) -> Vec<Folder> {
        let decode =
            |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_string(), String::from);
        let named = |name: &str| match (&self.options.partition_columns, &self.options.schema) {
            (Some(names), _) => names.iter().any(|listed| listed.eq_ignore_ascii_case(name)),
            (None, Some(schema)) => landfall_contract::find_field(schema, name).is_some(),
            (None, None) => !name.is_empty(),
        };
        let pairs = key.split('/').take(key.matches('/').count()).filter_map(|folder| folder.split_once('='));
        let is_null = |value: &str| value.is_empty() || value == "__HIVE_DEFAULT_PARTITION__";
        pairs
            .map(|(name, value)| Folder { name: decode(name), value: (!is_null(value)).then(|| decode(value)) })
            .filter(|folder| named(&folder.name))
            .collect()
    }
}
