//! The contract: what a user asks of one stream, parsed and validated.
//!
//! Invariant: a [`Contract`] that exists holds no option or key that would change the result and is not honoured.

mod date_pattern;
pub mod ddl;
mod document;
mod json_schema;
mod location;
pub mod options;
mod rules;
mod schema;
mod selection;
mod units;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use date_pattern::{DatePattern, Moment, Zone};
pub use json_schema::json_schema;
pub use location::Location;
pub use options::{Format, Options};
pub use rules::{Check, OnQualityFail, Rule, Severity, Shaping};
pub use schema::{Field, METADATA_COLUMN, Type, count_leaves, find_field};
pub use selection::{Glob, Selection};
pub use units::{parse_duration_ms, parse_instant_ms};

/// One stream's settings.
#[derive(Clone, Debug)]
pub struct Contract {
    pub name: String,
    pub format: Format,
    pub source: Selection,
    pub options: Options,
    /// The options as they were given, with their names in one spelling, sorted.
    pub given_options: Vec<(String, String)>,
    pub target: Target,
    pub checkpoint: Location,
    pub evidence: Location,
    pub layer: String,
    pub shaping: Shaping,
    pub rules: Vec<Rule>,
    pub on_quality_fail: OnQualityFail,
    pub trigger: Trigger,
    /// Why each accepted but needless option or key has no effect.
    pub notes: Vec<String>,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub struct Target {
    pub location: Location,
    /// `catalog.schema.table` where the contract names them, or else the location.
    pub display_name: String,
    pub catalog: Option<String>,
    pub partition_by: Vec<String>,
    pub properties: Vec<(String, String)>,
    pub glue: Option<GlueTable>,
}

#[derive(Clone, Debug)]
pub struct GlueTable {
    pub database: String,
    pub table: String,
}

/// When a deployed stream runs. The CLI runs when it is told to.
#[derive(Clone, Debug, PartialEq)]
pub enum Trigger {
    Arrival { min_interval_ms: i64 },
    Schedule,
}

/// Everything that a contract is made from. It is kept in the checkpoint, so that a table's location can stand for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub yaml: String,
    /// Where relative paths start. A deployed contract has none.
    pub folder: Option<PathBuf>,
    /// `prefix=location` pairs joined by commas, as in `LANDFALL_MOUNTS`.
    pub mounts: String,
    pub warehouse: String,
    /// `ingest` was given no format, and no file has shown one yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub format_is_guess: bool,
}

impl Origin {
    /// The same contract with another value for one key under `source`.
    pub fn with_source(&self, key: &str, text: &str) -> Result<Self, Refusal> {
        let mut value = document::yaml::read(&self.yaml)?;
        value["source"][key] = text.into();
        Ok(Self { yaml: value.to_string(), ..self.clone() })
    }
}

impl Contract {
    pub fn parse(origin: Origin) -> Result<Self, Refusal> {
        document::parse(origin)
    }

    /// Whether it has rules, or keys that shape rows.
    pub fn screens_rows(&self) -> bool {
        !self.rules.is_empty() || self.shaping != Shaping::default()
    }

    /// Names the stream among all streams: its table and its name.
    pub fn stream_url(&self) -> String {
        format!("{}#{}", self.target.location.url(), self.name)
    }
}

/// Why a contract or command cannot be carried out, and what to do instead. Nothing was written.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{cause}; {fix}")]
pub struct Refusal {
    pub cause: String,
    pub fix: String,
}

impl Refusal {
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: fix.into() }
    }
}

/// The known name that a misspelt one most likely means.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    known.into_iter().min_by_key(|candidate| strsim::damerau_levenshtein(&name, &candidate.to_lowercase()))
}
