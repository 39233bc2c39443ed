//! Reads a contract's YAML, in landfall's own spelling and in both of ContractForge's dialects.

mod node;
mod places;
pub(crate) mod yaml;

use std::rc::Rc;

use serde_json::Value;

use crate::options::values::format_names;
use crate::options::{Evolution, plain_key};
use crate::rules::{parse_rules, parse_shaping};
use crate::units::parse_duration_ms;
use crate::{
    Contract, Format, GlueTable, Location, OnQualityFail, Options, Origin, Refusal, Selection, Target, Trigger,
};
pub(crate) use node::{Form, Forms, Node, text_of};

/// The keys under `source` that hold options.
pub(crate) const OPTION_MAPS: [&str; 2] = ["read", "options"];
// These two may stand among the options, but belong to the source.
pub(crate) const CHECKPOINT_OPTION: &str = "checkpoint_location";
pub(crate) const FORMAT_OPTION: &str = "format";

const APPEND_MODES: [&str; 2] = ["append", "scd0_append"];
const ON_ARRIVAL: &str = "arrival";

/// ContractForge keys that describe a stream, or tune a runtime that landfall does not have.
const DESCRIPTIVE: &str = "owner domain tags sla description annotations operations parent_run_id run_group_id \
    master_job_id master_run_id runtime_parameters applied_presets extensions retry_attempts retry_backoff_seconds";

const NO_MERGES: &str = "landfall only appends; merge in a later step that reads this table";
const NO_RERUNS: &str = "each file is loaded once without it; `landfall replay` loads one again";
const UNSUPPORTED: &[(&str, &str)] = &[
    ("merge_keys", NO_MERGES),
    ("hash_keys", NO_MERGES),
    ("hash_exclude_columns", NO_MERGES),
    ("watermark_columns", "files are tracked by path; use `filter_expression` or modifiedAfter to leave old data out"),
    ("idempotency_key", NO_RERUNS),
    ("shape", "use `derived_columns`, `select_columns` and `column_mapping`"),
    ("access", "landfall has no catalog; grant access with IAM or Lake Formation"),
    ("execution", "use `trigger` and maxFilesPerTrigger"),
    ("naming", "name the table with `target`"),
    ("schemas", "put the DDL in source.read.schema"),
];

pub(crate) fn parse(origin: Origin) -> Result<Contract, Refusal> {
    parse_top(Node::new(String::new(), yaml::read(&origin.yaml)?)?, origin)
}

/// Every key that a contract may have, as the parser asks for them in a contract that leads it into each mapping.
pub(crate) fn keys() -> Forms {
    let sample = serde_json::json!({
        "source": { "path": "s3://bucket/in", "format": "json" },
        "target": { "path": "s3://bucket/table", "glue": { "database": "d", "table": "t" } },
        "quality_rules": { "expressions": [{ "name": "n", "expression": "true" }] },
    });
    let top = Node::new(String::new(), sample).expect("the sample is a mapping");
    let forms = Rc::clone(&top.forms);
    parse_top(top, Origin::default()).expect("the sample is a valid contract");
    forms.take()
}

fn parse_top(mut top: Node, origin: Origin) -> Result<Contract, Refusal> {
    let name = top.text_or("name", "default")?;
    if name.is_empty() || name.starts_with('.') || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    {
        return Err(Refusal::new(format!("`{name}` cannot name a stream"), "use letters, digits, `.`, `_` and `-`"));
    }
    let mut source = parse_source(top.node("source")?)?;
    let mut notes = check_contractforge_keys(&mut top)?;
    let (mut options, option_notes) = Options::parse(source.format, &source.options)?;
    notes.extend(option_notes);
    let policies = [("permissive", false), ("additive_only", false), ("strict", true)];
    if top.choice("schema_policy", &policies)? == Some(true) {
        options.evolution = Evolution::FailOnNewColumns;
    }

    let place = |text: &str| Location::parse(text, &origin);
    options.move_destination = options.later.move_destination.as_deref().map(place).transpose()?;
    let layer = top.text_or("layer", "bronze")?;
    let (target, catalog_folder) = parse_target(top.node("target")?, &layer, &origin)?;
    let checkpoint = match source.checkpoint.take() {
        Some(text) => place(&text)?,
        None => target.location.join("_landfall").join(&name),
    };
    let mut evidence = top.node("evidence")?;
    let evidence_path = evidence.text("path")?.as_deref().map(place).transpose()?;
    evidence.finish()?;

    let actions =
        [("fail", OnQualityFail::Fail), ("warn", OnQualityFail::Warn), ("quarantine", OnQualityFail::Quarantine)];
    let (source_path, format) = (place(&source.path)?, source.format);
    let mut given_options: Vec<_> = source.options.into_iter().map(|(name, value)| (plain_key(&name), value)).collect();
    given_options.sort();
    let contract = Contract {
        given_options,
        source: Selection::new(source_path, &options)?,
        evidence: evidence_path.unwrap_or_else(|| catalog_folder.as_ref().unwrap_or(&checkpoint).join("ops")),
        shaping: parse_shaping(&mut top)?,
        rules: parse_rules(top.node("quality_rules")?)?,
        on_quality_fail: top.choice("on_quality_fail", &actions)?.unwrap_or(OnQualityFail::Fail),
        trigger: parse_trigger(&mut top)?,
        name,
        format,
        options,
        target,
        checkpoint,
        layer,
        notes,
        origin,
    };
    top.finish()?;
    places::check(&contract)?;
    Ok(contract)
}

struct SourceKeys {
    path: String,
    format: Format,
    checkpoint: Option<String>,
    options: Vec<(String, String)>,
}

fn parse_source(mut source: Node) -> Result<SourceKeys, Refusal> {
    let path = source.required("path")?;
    let mut options: Vec<(String, String)> = Vec::new();
    for map in OPTION_MAPS {
        options.extend(source.node(map)?.pairs()?);
    }
    let mut take_option = |name: &str| {
        let at = options.iter().position(|(key, _)| plain_key(key) == plain_key(name))?;
        Some(options.remove(at).1)
    };
    let mut state = source.node("state")?;
    let checkpoint = take_option(CHECKPOINT_OPTION)
        .or(source.text("progress_location")?)
        .or(state.node("location")?.text("path")?);

    let implied = match source.text("type")?.as_deref() {
        None | Some("connector") => None,
        Some("incremental_files") => Some(Format::Json),
        Some(other) => Some(Format::parse(other).map_err(|_| {
            Refusal::new(
                format!("source.type `{other}` is not supported"),
                "landfall loads files: use `incremental_files`",
            )
        })?),
    };
    let (option, key) = (take_option(FORMAT_OPTION), source.text("format")?);
    source.note("format", Form::Words(format_names().map(String::from).collect()));
    if option.as_ref().zip(key.as_ref()).is_some_and(|(option, key)| !option.eq_ignore_ascii_case(key)) {
        return Err(Refusal::new("source.format and the option `format` differ", "keep source.format"));
    }
    let format = key
        .or(option)
        .as_deref()
        .map(Format::parse)
        .transpose()?
        .or(implied)
        .ok_or_else(|| source.missing("format"))?;
    source.choice("connector", &[("autoloader", ())])?;
    source.choice("intent", &[("file_stream", ())])?;
    source.choice("trigger", &[("available_now", ())])?;

    let mut discovery = source.node("discovery")?;
    let strategies = [("event_driven", "true"), ("queue_based", "true"), ("file_listing", "false")];
    let renamed = [
        ("useNotifications", discovery.choice("strategy", &strategies)?.map(String::from)),
        ("pathGlobFilter", discovery.text("pattern")?),
        ("schemaLocation", source.text("schema_tracking_location")?),
        ("schemaHints", source.text("schema_hints")?),
    ];
    options.extend(renamed.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    discovery.take("tracking");
    discovery.refuse("queue", "the Terraform module makes its own queue; give it your topic in `topic_arns`")?;
    discovery.finish()?;
    for descriptive in ["name", "system", "provider"] {
        source.take(descriptive);
    }
    source.finish()?;
    Ok(SourceKeys { path, format, checkpoint, options })
}

fn check_contractforge_keys(top: &mut Node) -> Result<Vec<String>, Refusal> {
    top.note("mode", Form::Words(APPEND_MODES.map(String::from).to_vec()));
    if let Some(mode) = top.text("mode")?.filter(|mode| !APPEND_MODES.contains(&mode.to_lowercase().as_str())) {
        return Err(Refusal::new(format!("mode `{mode}` is not supported"), NO_MERGES));
    }
    for (key, instead) in UNSUPPORTED {
        top.refuse(key, instead)?;
    }
    top.choice("hash_strategy", &[("explicit", ())]).map_err(|refusal| Refusal::new(refusal.cause, NO_MERGES))?;
    top.choice("idempotency_policy", &[("always_run", ())])
        .map_err(|refusal| Refusal::new(refusal.cause, NO_RERUNS))?;
    let present = DESCRIPTIVE.split_whitespace().filter(|key| !top.take(key).is_null());
    Ok(present.map(|key| format!("{key}: it is for ContractForge's own records, and changes no row")).collect())
}

/// Also returns the catalog's folder, if the table is placed by its name.
fn parse_target(mut node: Node, layer: &str, origin: &Origin) -> Result<(Target, Option<Location>), Refusal> {
    let (path, catalog, table) = (node.text("path")?, node.text("catalog")?, node.text("table")?);
    let schema = node.text("schema")?.unwrap_or_else(|| layer.into());
    let names = table.map(|table| [catalog.clone().unwrap_or_else(|| "main".into()), schema, table]);
    let (location, catalog_folder) = match (path, &names) {
        (Some(path), _) => (Location::parse(&path, origin)?, None),
        (None, None) => return Err(node.missing("path")),
        (None, Some(_)) if origin.warehouse.is_empty() => {
            let fix = "set LANDFALL_WAREHOUSE (in Terraform: `warehouse`) to the folder that holds the catalogs, or give target.path";
            return Err(Refusal::new("the target is named by catalog, but there is no warehouse", fix));
        }
        (None, Some(names @ [catalog, schema, table])) => {
            if let Some(name) =
                names.iter().find(|name| name.is_empty() || name.contains(['/', '\\']) || name.starts_with('.'))
            {
                return Err(Refusal::new(
                    format!("`{name}` cannot name a catalog, schema or table"),
                    "use a plain name",
                ));
            }
            let folder = Location::parse(&origin.warehouse, origin)?.join(catalog);
            (folder.join(schema).join(table), Some(folder))
        }
    };
    node.take("catalog_type");
    let glue = match node.take("glue") {
        Value::Null => None,
        value => {
            let mut glue = node.child("glue", value)?;
            let table = GlueTable { database: glue.required("database")?, table: glue.required("table")? };
            glue.finish()?;
            Some(table)
        }
    };
    let target = Target {
        display_name: names.map_or_else(|| location.to_string(), |names| names.join(".")),
        partition_by: node.names("partition_by")?,
        properties: node.node("properties")?.pairs()?,
        location,
        catalog,
        glue,
    };
    node.finish()?;
    Ok((target, catalog_folder))
}

fn parse_trigger(top: &mut Node) -> Result<Trigger, Refusal> {
    let refusal = |cause: String| {
        Refusal::new(cause, "write `arrival`, `{min_interval: 1 minute}` or `{schedule: \"rate(1 hour)\"}`")
    };
    let mut node = match top.take("trigger") {
        Value::String(text) if text == ON_ARRIVAL => return Ok(Trigger::Arrival { min_interval_ms: 0 }),
        Value::String(text) => return Err(refusal(format!("`{text}` is not a trigger"))),
        value => top.child("trigger", value)?,
    };
    top.note("trigger", Form::MapOr(ON_ARRIVAL));
    let (interval, schedule) = (node.text("min_interval")?, node.text("schedule")?);
    node.finish()?;
    match (interval, schedule) {
        (Some(_), Some(_)) => Err(refusal("the trigger has both an interval and a schedule".into())),
        (None, Some(text)) if text.starts_with("cron(") || text.starts_with("rate(") => Ok(Trigger::Schedule),
        (None, Some(text)) => Err(refusal(format!("the schedule `{text}` is neither cron(...) nor rate(...)"))),
        (interval, None) => {
            let parsed = interval.as_deref().map_or(Ok(0), parse_duration_ms);
            Ok(Trigger::Arrival {
                min_interval_ms: parsed.map_err(|why| refusal(format!("trigger.min_interval: {why}")))?,
            })
        }
    }
}
