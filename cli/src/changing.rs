//! The commands that change a stream without loading a file.

use landfall_contract::{Contract, Refusal, parse_duration_ms, parse_instant_ms};
use landfall_engine::commands::{Choice, SchemaEdit};
use landfall_engine::{Error, Session};
use landfall_state::{Environment, SystemEnvironment};
use serde::Serialize;

use crate::args::{DryRun, StreamArg};
use crate::open::{Context, Opened, location};
use crate::output::Output;
use crate::tables::facts;

/// Runs `change` under the stream's lock, and prints its report.
pub async fn carry_out<T: Serialize>(
    opened: Opened,
    DryRun { dry_run }: DryRun,
    output: &Output,
    change: impl AsyncFnOnce(&mut Session) -> Result<T, Error>,
) -> Result<(), Error> {
    let _lock = if dry_run { None } else { opened.lock()? };
    let mut session = opened.session().await?;
    session.set_dry_run(dry_run);
    let report = change(&mut session).await?;
    output.show(&report, |report| output.hinted(&facts(report)));
    Ok(())
}

pub async fn repair(context: &Context, stream: &StreamArg, moved: Option<&str>, output: &Output) -> Result<(), Error> {
    let mut contract = context.contract(stream).await?;
    if let Some(moved) = moved {
        contract = Contract::parse(contract.origin.with_source("path", &location(moved)?.to_string())?)?;
    }
    let repair = async |session: &mut Session| session.repair(moved.is_some()).await;
    carry_out(context.open_with_source(contract).await?, DryRun { dry_run: false }, output, repair).await
}

pub fn schema_edit(rollback: Option<i64>, alter: Option<String>) -> Option<SchemaEdit> {
    rollback.map(SchemaEdit::Rollback).or(alter.map(SchemaEdit::Alter))
}

pub fn choice(glob: Option<String>, failed: bool, since: Option<String>) -> Result<Choice, Refusal> {
    let Some(since) = since else {
        return Ok(glob.map_or(if failed { Choice::Failed } else { Choice::All }, Choice::Glob));
    };
    let time_ms = parse_instant_ms(&since, None).or_else(|_| {
        parse_duration_ms(since.trim_end_matches(" ago")).map(|ago_ms| SystemEnvironment.now_ms() - ago_ms)
    });
    time_ms.map(Choice::Since).map_err(|_| {
        Refusal::new(
            format!("--since cannot be `{since}`"),
            "give a time such as 2026-01-31T08:00:00Z, or a span such as \"2 hours\"",
        )
    })
}
