//! The contract that `ingest`'s arguments stand for.

use landfall_contract::{Contract, Format, Origin, Refusal};
use landfall_engine::Error;
use serde_json::{Map, Value, json};

use crate::args::Ingest;
use crate::open::{Context, origin};
use crate::output::Output;

impl Context {
    pub async fn ingest_contract(&self, ingest: &Ingest, output: &Output) -> Result<Contract, Error> {
        if self.deployment.is_some() {
            let cause = "`ingest` has no contract, so it belongs to no deployment";
            return Err(Refusal::new(cause, "use `run LABEL`, or leave the deployment out").into());
        }
        let options = options(&ingest.options)?;
        let is_format = |key: &String| key.to_lowercase().trim_start_matches("cloudfiles.") == "format";
        let given = options.iter().find(|(key, _)| is_format(key)).and_then(|(_, format)| format.as_str());
        let given = ingest.format.as_deref().or(given);
        let format = given.map_or(Ok(Format::BinaryFile), Format::parse)?;
        let (format, read) = (format.to_string(), json!({"schema": ingest.schema}));
        let source = json!({"path": ingest.source, "format": format, "read": read, "options": options});
        let yaml = json!({"name": ingest.name, "source": source, "target": {"path": ingest.table}}).to_string();
        let contract = Contract::parse(Origin { format_is_guess: given.is_none(), ..origin(yaml) })?;
        self.require_source(&contract).await?;

        let earlier = self.last_contract(&contract).await?.filter(|earlier| !earlier.origin.format_is_guess);
        let contract = self.settle_format(contract, earlier.as_ref().map(|earlier| earlier.format)).await?;
        if let Some(earlier) = &earlier {
            check_succession(earlier, &contract, output)?;
        }
        Ok(contract)
    }

    /// Replaces a format that is only a guess by the one that the files' names show or, with no files, the `known` one.
    pub async fn settle_format(&self, mut contract: Contract, known: Option<Format>) -> Result<Contract, Error> {
        if !contract.origin.format_is_guess {
            return Ok(contract);
        }
        let files = self.source(&mut contract).await?.list(&Default::default()).await?.files;
        let format = format_of(&files.iter().map(|file| file.key.as_str()).collect::<Vec<_>>())?.or(known);
        let settled = contract.origin.with_source("format", &format.unwrap_or(Format::Json).to_string())?;
        Ok(Contract::parse(Origin { format_is_guess: format.is_none(), ..settled })?)
    }
}

/// The new contract takes the place of the stream's last.
fn check_succession(last: &Contract, new: &Contract, output: &Output) -> Result<(), Refusal> {
    if last.screens_rows() {
        let cause = format!("`ingest` would pass over the rules or the shaping of the stream `{}`", last.name);
        return Err(Refusal::new(cause, "run its contract, or `landfall run STREAM`"));
    }
    if (last.format, &last.given_options) != (new.format, &new.given_options) {
        output.warn("the options have changed; `landfall replay STREAM --all` applies them to the files loaded before");
    }
    Ok(())
}

fn options(given: &[String]) -> Result<Map<String, Value>, Refusal> {
    let mut options = Map::new();
    for option in given {
        let no_value = || Refusal::new(format!("the option `{option}` has no value"), "write -o KEY=VALUE");
        let (key, value) = option.split_once('=').ok_or_else(no_value)?;
        if options.insert(key.into(), value.into()).is_some_and(|earlier| earlier != value) {
            return Err(Refusal::new(format!("{key} is given twice, with different values"), "keep one"));
        }
    }
    Ok(options)
}

fn format_of(keys: &[&str]) -> Result<Option<Format>, Refusal> {
    let Some((example, format)) = keys.iter().find_map(|key| Some((key, Format::of_file(key)?))) else {
        let unnamed = |key| Err(Refusal::new(format!("the name {key} shows no format"), "give --format"));
        return keys.first().map_or(Ok(None), unnamed);
    };
    let Some(other) = keys.iter().find(|key| Format::of_file(key) != Some(format)) else { return Ok(Some(format)) };
    let ending = example.rsplit('.').next().unwrap_or_default();
    Err(Refusal::new(
        format!("the names {example} and {other} show different formats"),
        format!("give --format, or leave other files out, as with -o pathGlobFilter='*.{ending}'"),
    ))
}
