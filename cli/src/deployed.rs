//! The commands that only a deployment has.

use landfall_aws::{Deployment, doctor};
use landfall_contract::Refusal;
use landfall_engine::Error;
use landfall_state::wake::{Function, InventoryPlace, Task, Wake, Waker};
use landfall_state::{Control, discover};
use serde_json::{Value, json};

use crate::args::StreamArg;
use crate::open::Context;
use crate::output::Output;
use crate::tables::{cell, facts, grid, table};

fn deployment(context: &Context) -> Result<&Deployment, Refusal> {
    context.deployment.as_ref().ok_or_else(|| {
        Refusal::new("this command works on a deployment", "give --deployment NAME, or set LANDFALL_DEPLOYMENT")
    })
}

pub async fn status_of_all(context: &Context, output: &Output) -> Result<(), Error> {
    let deployment = deployment(context)?;
    let (waiting, dead) = deployment.queue_sizes().await?;
    let status = async |label: &str| {
        let status = async {
            context.open(&StreamArg { stream: label.into(), name: None }).await?.session().await?.status().await
        };
        let mut line = json!({"stream": label, "approximateQueueSize": waiting, "dead_letters": dead});
        let status = status.await.unwrap_or_else(|error| json!({"error": error.to_string()}));
        status.as_object().into_iter().flatten().for_each(|(key, value)| line[key] = value.clone());
        line
    };
    let lines = futures::future::join_all(deployment.labels().map(status)).await;
    output.show(&lines, |lines| {
        let short = |line: &Value| {
            json!({"stream": line["stream"], "pending": line["numFilesOutstanding"], "oldest (s)": line["oldest_pending_age_seconds"], "failed": line["files_failed"],
                "overwritten": line["files_overwritten"], "last run": if line["paused"] == true { "paused".into() } else { line["last_run"]["status"].clone() }, "error": line["error"]})
        };
        let lines: Value = lines.as_array().into_iter().flatten().map(short).collect();
        let streams = table(&lines, &["stream", "pending", "oldest (s)", "failed", "overwritten", "last run", "error"], "No streams.");
        format!("{streams}\n\nThe queue holds about {waiting} messages, and the dead-letter queues {dead}.")
    });
    Ok(())
}

pub async fn doctor(context: &Context, stream: &StreamArg, output: &Output) -> Result<u8, Error> {
    let (deployment, opened) = (deployment(context)?, context.open(stream).await?);
    let table = async {
        let mut session = opened.session().await?;
        session.admit()?;
        session.refresh_for_reading().await?.map_or(Ok(()), |broken| Err(Error::Unavailable(broken)))?;
        Ok(format!("{} and its receipts can be read, and agree", opened.stream.contract.target.location))
    };
    let table = table.await.map_err(|error| match error {
        Error::Refused(refusal) | Error::Stopped(refusal) => refusal,
        other => Refusal::new(other.to_string(), "see that the table's bucket exists and admits the scheduler's role"),
    });
    let links = doctor::examine(deployment, &opened.stream.contract, table).await;
    let ok = links.iter().all(|link| link.ok);
    output.show(&json!({"ok": ok, "links": links}), |report| {
        let line = |link: &Value| match link["ok"] == true {
            true => vec!["ok".into(), cell(&link["link"]), cell(&link["finding"])],
            false => vec![
                "BROKEN".into(),
                cell(&link["link"]),
                format!("{}\nfix: {}", cell(&link["finding"]), cell(&link["fix"])),
            ],
        };
        grid(Vec::new(), report["links"].as_array().into_iter().flatten().map(line))
    });
    Ok(if ok { 0 } else { 3 })
}

pub async fn backfill(context: &Context, arg: &StreamArg, output: &Output) -> Result<(), Error> {
    let (deployment, stream) = (deployment(context)?, context.open(arg).await?.stream);
    let found = discover::list(&stream.ledger, &stream.contract, &*stream.source, None).await?;
    deployment.deployed(&arg.stream, &stream.contract, &stream.ledger).wake(Function::Scheduler, Task::Run, 0).await?;
    output.show(&json!({"stream": arg.stream, "files_found": found.new_files, "files_hidden": found.hidden}), facts);
    Ok(())
}

pub async fn backfill_from(context: &Context, arg: &StreamArg, manifest: String, output: &Output) -> Result<(), Error> {
    let deployment = deployment(context)?;
    let report = deployment.inventory(&manifest, &*deployment.contract(&arg.stream)?).await?;
    let inventory = Some(InventoryPlace { manifest, ..InventoryPlace::default() });
    deployment.wake(Function::Backfill, Wake { inventory, ..Wake::new(&arg.stream, Task::Run) }, 0).await?;
    output.show(&json!({"stream": arg.stream, "started": true, "inventory_files": report.parts()}), facts);
    Ok(())
}

pub async fn set_paused(context: &Context, arg: &StreamArg, paused: bool, output: &Output) -> Result<(), Error> {
    let (deployment, stream) = (deployment(context)?, context.open(arg).await?.stream);
    stream.ledger.update_note(|control: &mut Control| (control.paused, control.failures) = (paused, 0)).await?;
    if !paused {
        deployment
            .deployed(&arg.stream, &stream.contract, &stream.ledger)
            .wake(Function::Scheduler, Task::Run, 0)
            .await?;
    }
    output.show(&json!({"stream": arg.stream, "paused": paused}), facts);
    Ok(())
}
