//! Reader options. Each is defined once, in `definitions`; parsing, hints and the reference page follow from that.

pub(crate) mod definitions;
mod reference;
pub(crate) mod values;

use chrono_tz::Tz;
use encoding_rs::Encoding;
use regex::Regex;

use crate::ddl::Hint;
use crate::{DatePattern, Field, Refusal, Zone, nearest, parse_instant_ms};
use definitions::{Definition, GROUPS, Support};
pub use reference::reference_page;
pub use values::{CleanMode, Evolution, Format, Malformed, NumberStyle, OnOverwrite, TimestampFormat};

/// The effective value of every option. See `docs/options.md` for their meanings.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub allow_overwrites: bool,
    pub on_overwrite: OnOverwrite,
    pub include_existing_files: bool,
    pub max_files_per_batch: usize,
    pub max_bytes_per_batch: Option<u64>,
    pub max_file_age_ms: Option<i64>,
    pub clean_mode: Option<CleanMode>,
    pub clean_retention_ms: i64,
    pub move_destination: Option<crate::Location>,
    pub use_notifications: bool,
    pub list_on_start: bool,
    pub ignore_corrupt_files: bool,
    pub ignore_missing_files: bool,
    pub strict_globber: bool,
    pub path_glob_filter: Option<String>,
    pub(crate) hidden_names: Option<Regex>,
    pub(crate) modified_after_ms: Option<i64>,
    pub(crate) modified_before_ms: Option<i64>,

    pub schema: Option<Vec<Field>>,
    pub hints: Vec<Hint>,
    pub infer_types: bool,
    pub infer_timestamps: bool,
    pub infer_dates: bool,
    pub primitives_as_string: bool,
    pub evolution: Evolution,
    pub sample_files: usize,
    pub sample_bytes: u64,
    pub partition_columns: Option<Vec<String>>,
    pub case_sensitive: bool,
    pub rescued_column: String,
    pub corrupt_column: String,
    pub variant_column: Option<String>,
    pub malformed: Malformed,
    pub max_record_bytes: usize,
    pub max_nesting_depth: usize,
    pub max_schema_columns: usize,

    pub encoding: Option<&'static Encoding>,
    pub date_format: Option<DatePattern>,
    pub timestamp_format: TimestampFormat,
    pub timestamp_ntz_format: TimestampFormat,
    pub time_zone: Option<Zone>,
    pub number_style: Option<NumberStyle>,
    pub null_value: Option<String>,
    pub line_separator: Option<String>,
    pub whole_text: bool,
    pub json: JsonOptions,
    pub csv: CsvOptions,
    pub xml: XmlOptions,

    /// Values that can be read only once the other options, or the contract's folder, are known.
    pub(crate) later: Later,
}

#[derive(Clone, Debug, Default)]
pub struct JsonOptions {
    pub record_path: Vec<String>,
    pub non_numeric_numbers: bool,
    pub single_quotes: bool,
    pub comments: bool,
    pub unquoted_names: bool,
    pub leading_zeros: bool,
    pub control_characters: bool,
    pub any_escape: bool,
}

#[derive(Clone, Debug, Default)]
pub struct CsvOptions {
    pub header: bool,
    pub delimiter: Option<String>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    pub skip_rows: usize,
    pub trim_start: bool,
    pub trim_end: bool,
    pub empty_value: String,
    pub nan_value: String,
    pub positive_infinity: String,
    pub negative_infinity: String,
    pub max_columns: usize,
}

#[derive(Clone, Debug, Default)]
pub struct XmlOptions {
    pub row_tag: String,
    pub attribute_prefix: String,
    pub value_tag: String,
    pub exclude_attributes: bool,
    pub trim: bool,
    pub ignore_namespace: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Later {
    pub(crate) move_destination: Option<String>,
    evolution: Option<Evolution>,
    modified_after: Option<String>,
    modified_before: Option<String>,
}

impl Options {
    /// Applies `given` over the defaults. Also returns why each needless one has no effect.
    pub fn parse(format: Format, given: &[(String, String)]) -> Result<(Self, Vec<String>), Refusal> {
        let mut options = Self::default();
        for definition in all_definitions() {
            if let Support::Built { default: Some(default), set } = definition.support {
                set(&mut options, default).expect("every default is a valid value");
            }
        }
        let mut notes = Vec::new();
        let mut seen: Vec<(&str, &str)> = Vec::new();
        for (written, value) in given {
            let definition = find(written, format)?;
            let name = definition.name();
            let applies = definition.applies_to(format);
            match definition.support {
                _ if !applies => notes.push(format!("{name}: it has no meaning for {format} files")),
                Support::Built { set, .. } => {
                    if seen.iter().any(|(other, earlier)| *other == name && !earlier.eq_ignore_ascii_case(value)) {
                        return Err(Refusal::new(format!("{name} is given twice, with different values"), "keep one"));
                    }
                    seen.push((name, value));
                    set(&mut options, value).map_err(|why| bad_value(name, value, &why))?;
                }
                Support::Needless => notes.push(format!("{name}: {}", definition.help)),
                Support::Refused { unless } if unless.iter().any(|same| same.eq_ignore_ascii_case(value.trim())) => {
                    notes.push(format!("{name}: that value is how landfall always works"));
                }
                Support::Refused { .. } => {
                    return Err(Refusal::new(format!("{name} is not supported"), definition.help));
                }
            }
        }
        options.resolve(format)?;
        Ok((options, notes))
    }

    /// The columns that landfall fills itself: for rescued values, for corrupt records, and `_metadata`.
    pub fn own_columns(&self) -> [&str; 3] {
        [&self.rescued_column, &self.corrupt_column, crate::METADATA_COLUMN]
    }

    pub fn is_own_column(&self, name: &str) -> bool {
        self.own_columns().iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    fn resolve(&mut self, format: Format) -> Result<(), Refusal> {
        let fixed = self.schema.is_some();
        self.evolution =
            self.later.evolution.unwrap_or(if fixed { Evolution::Rescue } else { Evolution::AddNewColumns });
        let zone = self.time_zone;
        let instant = |name: &str, text: &Option<String>| {
            text.as_deref()
                .map(|text| local_instant_ms(text, zone).map_err(|why| bad_value(name, text, &why)))
                .transpose()
        };
        self.modified_after_ms = instant("modifiedAfter", &self.later.modified_after)?;
        self.modified_before_ms = instant("modifiedBefore", &self.later.modified_before)?;

        let names: Vec<String> =
            self.own_columns().into_iter().chain(self.variant_column.as_deref()).map(str::to_lowercase).collect();
        let (cause, fix) = if (1..names.len()).any(|at| names[..at].contains(&names[at])) {
            (
                "two of landfall's own columns have one name",
                "change rescuedDataColumn, columnNameOfCorruptRecord or singleVariantColumn",
            )
        } else if format == Format::Xml && self.xml.row_tag.is_empty() {
            ("XML needs rowTag", "set rowTag to the name of the element that holds one row")
        } else if self.clean_mode == Some(CleanMode::Move) && self.later.move_destination.is_none() {
            ("cleanSource is MOVE, with nowhere to move to", "set cleanSource.moveDestination")
        } else if self.on_overwrite == OnOverwrite::Replace && !self.allow_overwrites {
            ("onOverwrite is replace, but overwrites are not loaded", "set allowOverwrites to true")
        } else if self
            .csv
            .delimiter
            .as_ref()
            .is_some_and(|text| self.csv.quote.is_some_and(|quote| text.as_bytes().contains(&quote)))
        {
            ("the delimiter holds the quote character", "change delimiter or quote")
        } else {
            return Ok(());
        };
        Err(Refusal::new(cause, fix))
    }
}

fn local_instant_ms(text: &str, zone: Option<Zone>) -> Result<i64, String> {
    match zone {
        Some(Zone::Named(zone)) => parse_instant_ms(text, Some(zone)),
        // A text that reads differently in two zones has no offset of its own.
        Some(Zone::OffsetSeconds(offset))
            if parse_instant_ms(text, Some(Tz::Asia__Tokyo)) != parse_instant_ms(text, None) =>
        {
            Ok(parse_instant_ms(text, None)? - i64::from(offset) * 1000)
        }
        _ => parse_instant_ms(text, None),
    }
}

pub(crate) fn all_definitions() -> impl Iterator<Item = &'static Definition> {
    GROUPS.iter().flat_map(|(_, definitions)| definitions.iter())
}

fn find(written: &str, format: Format) -> Result<&'static Definition, Refusal> {
    let key = plain_key(written);
    let named = |definition: &&Definition| {
        definition.names().any(|name| match name.strip_suffix("KEY") {
            Some(prefix) => key.starts_with(&plain_key(prefix)),
            None => key == plain_key(name),
        })
    };
    all_definitions().filter(named).min_by_key(|definition| !definition.applies_to(format)).ok_or_else(|| {
        let nearest = nearest(&key, all_definitions().flat_map(Definition::names)).unwrap_or_default();
        Refusal::new(
            format!("`{written}` is not an option"),
            format!("the nearest is {nearest}; docs/options.md lists them all"),
        )
    })
}

/// What may stand before an option's name, in this order.
pub(crate) const PREFIXES: [&str; 2] = ["spark.databricks.", "cloudfiles."];

/// An option's name without its prefix, letter case or underscores.
pub(crate) fn plain_key(name: &str) -> String {
    let name = name.trim().to_lowercase().replace('_', "");
    PREFIXES.into_iter().fold(name.as_str(), |name, prefix| name.strip_prefix(prefix).unwrap_or(name)).into()
}

fn bad_value(name: &str, value: &str, why: &str) -> Refusal {
    let shown: String = value.chars().take(60).collect();
    Refusal::new(format!("{name} cannot be `{shown}{}`", if shown.len() < value.len() { "..." } else { "" }), why)
}
