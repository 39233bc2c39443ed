//! `maintain`: everything that keeps a stream's costs flat, none of which a batch waits for.

mod clean;
mod compact;
mod receipts;

use landfall_table::Table;
use serde::Serialize;

use crate::evidence::tables;
use crate::{Error, Problem, Session, Stream, Summary};

/// No step is begun with less time than this.
const STEP_MS: i64 = 180_000;

/// What was done or, in a dry run, would be. The table's counts include those of the evidence tables.
#[derive(Debug, Default, Serialize)]
pub struct Maintenance {
    pub dry_run: bool,
    pub source_files_cleaned: u64,
    pub files_forgotten: u64,
    pub data_files_compacted: u64,
    pub data_files_vacuumed: u64,
    pub log_files_removed: u64,
    pub receipts_folded: u64,
    pub litter_removed: u64,
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub out_of_time: bool,
}

impl Session {
    pub async fn maintain(&mut self, deadline_ms: Option<i64>) -> Result<Maintenance, Error> {
        self.admit()?;
        self.check_other_readers().await?;
        let (stream, dry_run) = (self.stream.clone(), self.dry_run);
        let has_time = || deadline_ms.is_none_or(|deadline_ms| deadline_ms - stream.now_ms() > STEP_MS);
        self.get_ready().await?;
        if !dry_run {
            self.close_run(&Summary::default()).await?;
        }
        let mut done = Maintenance { dry_run, ..Maintenance::default() };
        let stream_upkeep = async {
            done.files_forgotten = self.expire().await?;
            let cleaned = self.clean_source(None, deadline_ms).await?;
            (done.source_files_cleaned, done.problems) = (cleaned.files_cleaned, cleaned.problems);
            done.receipts_folded = self.fold().await?;
            done.litter_removed = self.remove_litter().await?;
            Ok(())
        };
        // The tables are tidied even if those steps fail.
        let kept_up: Result<(), Error> = stream_upkeep.await;

        tidy(&stream, &mut self.table, &has_time, &mut done).await?;
        for spec in tables::ALL {
            tidy(&stream, &mut self.evidence_table(spec).await?, &has_time, &mut done).await?;
        }
        done.out_of_time = !has_time();
        kept_up.map(|()| done)
    }
}

async fn tidy(
    stream: &Stream,
    table: &mut Table,
    has_time: &dyn Fn() -> bool,
    done: &mut Maintenance,
) -> Result<(), Error> {
    if table.snapshot.version < 0 || !has_time() {
        return Ok(());
    }
    done.data_files_compacted += compact::compact(stream, table, done.dry_run, has_time).await?;
    if !done.dry_run {
        table.checkpoint().await?;
        done.log_files_removed += table.clean_log(stream.now_ms()).await? as u64;
    }
    match table.vacuum(done.dry_run).await? {
        Some(files) => done.data_files_vacuumed += files as u64,
        None => done.problems.push(Problem {
            path: table.storage.location.url(),
            reason: "it was not vacuumed, as delta-rs lacks one of its features; vacuum it with Spark".into(),
        }),
    }
    Ok(())
}
