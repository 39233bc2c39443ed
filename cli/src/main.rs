//! The `landfall` command. It parses arguments, picks the back ends, and prints what the engine returns.

mod args;
mod changing;
mod deployed;
mod ingest;
mod looking;
mod open;
mod output;
mod report;
mod running;
mod tables;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use landfall_engine::{Error, Session};
use serde_json::json;
use tracing_subscriber::EnvFilter;

use args::{Cli, Command, StreamArg};
use open::Context;
use output::Output;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// The Delta kernel blocks on the runtime, and hangs on one with a single thread.
#[tokio::main(flavor = "multi_thread")]
async fn main() -> ExitCode {
    let typed = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&typed).unwrap_or_else(|error| error.exit());
    let filter = EnvFilter::try_from_env("LANDFALL_LOG").unwrap_or_else(|_| "landfall=warn".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .without_time()
        .with_target(false)
        .init();
    let output = &Output { json: cli.json, stream: args::stream_as_typed(&typed) };
    let outcome =
        async { Box::pin(carry_out(&Context::new(cli.deployment.as_deref()).await?, cli.command, output)).await };
    ExitCode::from(outcome.await.unwrap_or_else(|error| {
        output.report_error(&error);
        if output.json {
            output::print(&json!({"error_message": error.to_string()}).to_string());
        }
        if matches!(error, Error::Refused(_)) { 2 } else { 1 }
    }))
}

/// Returns the exit status.
async fn carry_out(context: &Context, command: Command, output: &Output) -> Result<u8, Error> {
    let with_source = async |stream: &StreamArg| context.open_with_source(context.contract(stream).await?).await;
    match command {
        Command::Ingest(ingest) => {
            let open = async { context.open_contract(context.ingest_contract(&ingest, output).await?).await };
            return report::finish(output, async { running::run(&open.await?).await }.await);
        }
        Command::Run { stream, watch: false } => {
            return report::finish(output, async { running::run(&with_source(&stream).await?).await }.await);
        }
        Command::Run { stream, watch: true } => {
            let watched = async { running::watch(&with_source(&stream).await?, output).await }.await;
            // Each file's trouble was reported when it happened, and the signal that ends a watch is no failure.
            return report::finish(output, watched).map(|status| if status == 3 { 0 } else { status });
        }
        Command::Replay { stream, glob, failed, since, dry, .. } => {
            let (choice, opened) = (changing::choice(glob, failed, since)?, with_source(&stream).await?);
            if !dry.dry_run {
                return report::finish(output, running::replay(&opened, &choice).await);
            }
            changing::carry_out(opened, dry, output, async |session| session.foresee_replay(&choice).await).await?
        }
        Command::Undo { stream, glob, dry } => {
            let undo = async |session: &mut Session| session.undo(&glob).await;
            changing::carry_out(with_source(&stream).await?, dry, output, undo).await?
        }
        Command::Schema { stream, rollback, alter, dry } => {
            let opened = context.open(&stream).await?;
            match changing::schema_edit(rollback, alter) {
                Some(edit) => {
                    changing::carry_out(opened, dry, output, async |session| session.edit_schema(&edit).await).await?
                }
                None => looking::schema_history(&opened, output).await?,
            }
        }
        Command::Adopt { stream, from, dry } => {
            let export = context.read_file(&from).await?;
            let adopt = async |session: &mut Session| session.adopt(&from, export).await;
            changing::carry_out(with_source(&stream).await?, dry, output, adopt).await?
        }
        Command::Maintain { stream, dry } => {
            let maintain = async |session: &mut Session| session.maintain(None).await;
            changing::carry_out(with_source(&stream).await?, dry, output, maintain).await?
        }
        Command::Repair { stream, source_moved } => {
            changing::repair(context, &stream, source_moved.as_deref(), output).await?
        }
        Command::Verify(stream) => return looking::verify(&with_source(&stream).await?, output).await,
        Command::Check(stream) => looking::check(&with_source(&stream).await?, output).await?,
        Command::Status { stream: Some(stream), name, .. } => {
            looking::status(&context.open(&StreamArg { stream, name }).await?, output).await?
        }
        Command::Status { stream: None, .. } => deployed::status_of_all(context, output).await?,
        Command::Files { stream, glob, state } => {
            looking::files(&context.open(&stream).await?, glob.as_deref(), state.as_deref(), output).await?
        }
        Command::History(stream) => looking::history(&context.open(&stream).await?, output).await?,
        Command::Sql { stream, query } => looking::sql(&context.open(&stream).await?, &query, output).await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "landfall", &mut script);
            output::print(&String::from_utf8_lossy(&script));
        }
        Command::JsonSchema => output::print(&format!("{:#}", landfall_contract::json_schema())),
        Command::Doctor(stream) => return deployed::doctor(context, &stream, output).await,
        Command::Backfill { stream, inventory: None } => deployed::backfill(context, &stream, output).await?,
        Command::Backfill { stream, inventory: Some(manifest) } => {
            deployed::backfill_from(context, &stream, manifest, output).await?
        }
        Command::Pause(stream) => deployed::set_paused(context, &stream, true, output).await?,
        Command::Resume(stream) => deployed::set_paused(context, &stream, false, output).await?,
    }
    Ok(0)
}
