//! Checkpoints, log clean-up and vacuum, which the libraries do.

use deltalake::operations::vacuum::VacuumMode;
use deltalake::{DeltaTable, DeltaTableError};

use crate::{Table, TableError};

const DAY_MS: i64 = 86_400_000;
/// Delta's own defaults.
const CHECKPOINT_INTERVAL: i64 = 100;
const LOG_RETENTION_MS: i64 = 30 * DAY_MS;
const FILE_RETENTION_MS: i64 = 7 * DAY_MS;

impl Table {
    /// No vacuum may take a younger file, since it may belong to a batch that has not committed yet.
    pub const VACUUM_FLOOR_MS: i64 = DAY_MS;

    /// A checkpoint only saves time, so a failure is logged and the next commit tries again.
    pub async fn checkpoint_if_due(&mut self) {
        let set = self
            .snapshot
            .metadata
            .as_ref()
            .and_then(|metadata| metadata.properties.get("delta.checkpointInterval")?.parse().ok());
        if self.snapshot.version - self.checkpoint_version >= set.unwrap_or(CHECKPOINT_INTERVAL)
            && let Err(error) = self.checkpoint().await
        {
            tracing::warn!("no checkpoint was written: {error}");
        }
    }

    pub async fn checkpoint(&mut self) -> Result<(), TableError> {
        let version = self.snapshot.version;
        if version <= self.checkpoint_version {
            return Ok(());
        }
        let written =
            self.storage.disk.as_ref().map(|disk| disk.join(format!("_delta_log/{version:020}.checkpoint.parquet")));
        let snapshot = self.with_kernel(Some(version), move |snapshot, engine| {
            let (_, snapshot) = snapshot.checkpoint(engine, None)?;
            written.and_then(|path| std::fs::File::open(path).ok()).map(|file| file.sync_all()).transpose()?;
            Ok(snapshot)
        });
        (self.kernel, self.checkpoint_version) = (Some(snapshot.await?), version);
        Ok(())
    }

    /// Deletes the commits that are older than the table's log retention and lie before a checkpoint.
    pub async fn clean_log(&self, now_ms: i64) -> Result<usize, TableError> {
        let Some(metadata) = &self.snapshot.metadata else { return Ok(0) };
        if metadata
            .properties
            .get("delta.enableExpiredLogCleanup")
            .is_some_and(|value| value.eq_ignore_ascii_case("false"))
        {
            return Ok(0);
        }
        let retention_ms =
            metadata.duration_ms("delta.logRetentionDuration").unwrap_or(LOG_RETENTION_MS).max(Self::VACUUM_FLOOR_MS);
        let log_store = self.log_store()?;
        let cleaned = deltalake::checkpoints::cleanup_expired_logs_for(
            self.snapshot.version as u64,
            &*log_store,
            now_ms - retention_ms,
            None,
        );
        cleaned.await.map_err(|error| self.storage.failure("_delta_log", &error))
    }

    /// Deletes the files that no version within the retention needs, orphans included. Returns their count, or `None`
    /// if delta-rs does not support the table's features.
    pub async fn vacuum(&self, dry_run: bool) -> Result<Option<usize>, TableError> {
        let Some(metadata) = &self.snapshot.metadata else { return Ok(Some(0)) };
        let retention_ms = metadata
            .duration_ms("delta.deletedFileRetentionDuration")
            .unwrap_or(FILE_RETENTION_MS)
            .max(Self::VACUUM_FLOOR_MS);
        let mut table = DeltaTable::new(self.log_store()?);
        let vacuum = async move {
            table.load().await?;
            let vacuum = table
                .vacuum()
                .with_mode(VacuumMode::Full)
                .with_retention_period(chrono::Duration::milliseconds(retention_ms));
            vacuum.with_dry_run(dry_run).await
        };
        match vacuum.await {
            Ok((_, metrics)) => Ok(Some(metrics.files_deleted.len())),
            Err(DeltaTableError::Transaction {
                source: deltalake::kernel::transaction::TransactionError::UnsupportedTableFeatures(_),
            }) => Ok(None),
            Err(error) => Err(self.storage.failure("", &error)),
        }
    }
}
