//! The commands that load files: their progress bar, their signals, and `--watch`.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use landfall_contract::{Location, Refusal};
use landfall_engine::commands::Choice;
use landfall_engine::{Error, Meter, RunOptions, Summary};
use landfall_local::{RunLock, Watch};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use crate::open::Opened;
use crate::output::{self, Output};
use crate::report::headline;

/// How long a watched file must have been quiet.
const QUIET_MS: i64 = 2000;
/// The listing behind the notifications, and the one that stands in for them.
const RELIST_MS: u64 = 30_000;
const POLL_MS: u64 = 5000;

pub async fn run(opened: &Opened) -> Result<Summary, Error> {
    let mut session = opened.session().await?;
    session.preflight().await?;
    let lock = opened.lock()?;
    let options = RunOptions { list: true, follows_no_death: was_released(&lock), ..RunOptions::default() };
    stop_on_signal(&options.meter);
    Ok(with_progress_bar(&options.meter, session.run(&options)).await)
}

pub async fn replay(opened: &Opened, choice: &Choice) -> Result<Summary, Error> {
    let mut session = opened.session().await?;
    session.preflight().await?;
    let (_lock, meter) = (opened.lock()?, Arc::default());
    with_progress_bar(&meter, session.replay(choice, &meter)).await
}

/// Runs again whenever files land, until a signal or an error that someone must mend. Returns the sum of the runs.
pub async fn watch(opened: &Opened, output: &Output) -> Result<Summary, Error> {
    if opened.stream.contract.origin.format_is_guess {
        return Err(
            Refusal::new("no file has shown the stream's format yet", "run `ingest` with --format first").into()
        );
    }
    opened.session().await?.preflight().await?;
    let (stream, source) = (&opened.stream, &opened.stream.contract.source);
    let mut options = RunOptions {
        list: true,
        quiet_ms: if stream.source.is_remote() { 0 } else { QUIET_MS },
        ..RunOptions::default()
    };
    let stopped = stop_on_signal(&options.meter);
    let watch = match &source.root {
        Location::Local(root) => Watch::new(root.clone(), source.clone())
            .inspect_err(|error| tracing::warn!("the source is polled, as it cannot be watched: {error}"))
            .ok(),
        Location::S3 { .. } => None,
    };
    let mut total = Summary::default();
    while !options.meter.stop.load(Ordering::Relaxed) {
        let run = async {
            let lock = opened.lock()?;
            options.follows_no_death = was_released(&lock);
            Ok(opened.session().await?.run(&options).await)
        };
        let summary = run.await.unwrap_or_else(|error| Summary { error: Some(error), ..Summary::default() });
        summary.problems.iter().for_each(|problem| output.report_problem(problem));
        if summary.batches > 0 {
            output::note(&headline(&summary));
        }
        let (error, unsteady) = (summary.error.clone(), summary.files_unsteady > 0);
        (total.stream_run_id, total.backlog, total.files_hidden) =
            (summary.stream_run_id.clone(), summary.backlog, summary.files_hidden);
        total.add(Summary { problems: Vec::new(), files_unsteady: 0, files_delayed: 0, ..summary });
        match error {
            Some(passing @ Error::Unavailable(_)) => output.report_error(&passing),
            Some(lasting) => return Ok(Summary { error: Some(lasting), ..total }),
            None => {}
        }
        let changed = async {
            match &watch {
                Some(watch) if !unsteady => watch.changed().await,
                _ => std::future::pending().await,
            }
        };
        let pause_ms = if unsteady {
            QUIET_MS as u64 / 4
        } else if watch.is_some() {
            RELIST_MS
        } else {
            POLL_MS
        };
        // A removal that fails touches the source, and must not wake the run that tries it again.
        options.cleans_only_after_load = tokio::select! {
            () = changed => true,
            () = stream.ledger.environment.sleep_ms(pause_ms) => unsteady,
            () = stopped.notified() => true,
        };
    }
    Ok(total)
}

fn was_released(lock: &Option<RunLock>) -> bool {
    lock.as_ref().is_some_and(|lock| lock.was_released)
}

/// The first signal lets the present batch finish. A second ends the process, which is safe too.
fn stop_on_signal(meter: &Arc<Meter>) -> Arc<Notify> {
    let (meter, stopped) = (meter.clone(), Arc::new(Notify::new()));
    if let (Ok(mut interrupt), Ok(mut terminate), notify) =
        (signal(SignalKind::interrupt()), signal(SignalKind::terminate()), stopped.clone())
    {
        tokio::spawn(async move {
            loop {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
                if meter.stop.swap(true, Ordering::Relaxed) {
                    std::process::exit(1);
                }
                output::note("stopping after the present batch; signal again to stop at once");
                notify.notify_one();
            }
        });
    }
    stopped
}

/// The bar draws only on a terminal.
async fn with_progress_bar<T>(meter: &Arc<Meter>, work: impl Future<Output = T>) -> T {
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {eta}").expect("the template is valid");
    let (bar, meter) = (ProgressBar::new(0).with_style(style), meter.clone());
    let shown = bar.clone();
    let ticker = tokio::spawn(async move {
        let mut ticks = tokio::time::interval(Duration::from_millis(150));
        loop {
            ticks.tick().await;
            let total = meter.total_bytes.load(Ordering::Relaxed);
            if total > 0 {
                shown.set_length(total);
                shown.set_position(meter.done_bytes.load(Ordering::Relaxed).min(total));
            }
        }
    });
    let outcome = work.await;
    ticker.abort();
    bar.finish_and_clear();
    outcome
}
