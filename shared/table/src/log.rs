//! Reads a table's log without its file list: the kernel gives one snapshot, and later commits are followed one by one.

use std::sync::Arc;

use delta_kernel::{Engine, SnapshotRef};
use deltalake::logstore::{LogStoreRef, StorageConfig, default_logstore};
use landfall_contract::Refusal;
use object_store::prefix::PrefixStore;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::protocol::Protocol;
use crate::{Metadata, Storage, TableError};

#[derive(Clone)]
pub struct Table {
    pub storage: Storage,
    pub snapshot: Snapshot,
    /// The writer whose `txn` is followed.
    pub(crate) app_id: String,
    pub(crate) checkpoint_version: i64,
    /// The kernel's last snapshot, from which a later one is cheap to make.
    pub(crate) kernel: Option<SnapshotRef>,
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    /// -1 if the table does not exist.
    pub version: i64,
    pub metadata: Option<Metadata>,
    pub txn: Option<i64>,
    pub(crate) protocol: Protocol,
}

/// What a commit did, as far as a rival commit must know.
#[derive(Clone, Debug, Default)]
pub struct LogEntry {
    pub version: i64,
    pub adds_files: bool,
    /// Paths as the log spells them.
    pub removed: Vec<String>,
    pub is_restore: bool,
    pub restored_version: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Action {
    meta_data: Option<Value>,
    protocol: Option<Protocol>,
    txn: Option<deltalake::kernel::Transaction>,
    commit_info: Option<Value>,
    add: Option<IgnoredAny>,
    remove: Option<Value>,
}

impl Snapshot {
    /// Refuses a table, or the metadata that is about to be committed to it, if landfall cannot honour it.
    pub fn check_writable(&self, proposed: Option<&Metadata>) -> Result<(), Refusal> {
        proposed.or(self.metadata.as_ref()).map_or(Ok(()), |metadata| self.protocol.check_writable(metadata))
    }
}

impl Table {
    pub async fn open(storage: Storage, app_id: String) -> Result<Self, TableError> {
        let snapshot = Snapshot { version: -1, metadata: None, txn: None, protocol: Protocol::default() };
        let mut table = Self { storage, snapshot, app_id, checkpoint_version: 0, kernel: None };
        if table.storage.get("_delta_log/_last_checkpoint").await?.is_none() && table.entry(0).await?.is_none() {
            // Without either, only a listing can tell a cleaned log from no table. A temporary file is no table.
            let log = table.storage.folder("_delta_log").list().await?;
            if !log.iter().any(|(name, _)| name.starts_with(|c: char| c.is_ascii_digit())) {
                return Ok(table);
            }
        }
        let app_id = table.app_id.clone();
        let (kernel, txn) = table
            .with_kernel(None, move |kernel, engine| Ok((kernel.clone(), kernel.get_app_id_version(&app_id, engine)?)))
            .await?;
        let configuration = kernel.table_configuration();
        let metadata = serde_json::to_value(configuration.metadata()).ok().and_then(Metadata::from_action);
        let protocol = serde_json::to_value(configuration.protocol()).and_then(serde_json::from_value);
        let (Some(metadata), Ok(protocol)) = (metadata, protocol) else {
            return Err(table.damaged("its schema has a type that landfall does not know"));
        };
        table.snapshot = Snapshot { version: kernel.version() as i64, metadata: Some(metadata), txn, protocol };
        table.checkpoint_version = kernel.log_segment().checkpoint_version.unwrap_or(0) as i64;
        table.kernel = Some(kernel);
        Ok(table)
    }

    /// Moves the snapshot to the newest version, and returns the commits on the way.
    pub async fn refresh(&mut self) -> Result<Vec<LogEntry>, TableError> {
        let mut entries = Vec::new();
        while let Some(bytes) = self.storage.get(&entry_name(self.snapshot.version + 1)).await? {
            entries.push(self.advance(&bytes)?);
        }
        Ok(entries)
    }

    /// An earlier commit, unless the log has been cleaned of it.
    pub async fn entry(&self, version: i64) -> Result<Option<LogEntry>, TableError> {
        let bytes = self.storage.get(&entry_name(version)).await?;
        bytes.map(|bytes| self.parse(version, &bytes, &mut self.snapshot.clone())).transpose()
    }

    /// Applies the commit that follows the snapshot.
    pub(crate) fn advance(&mut self, bytes: &[u8]) -> Result<LogEntry, TableError> {
        let mut next = self.snapshot.clone();
        next.version += 1;
        let entry = self.parse(next.version, bytes, &mut next)?;
        self.snapshot = next;
        Ok(entry)
    }

    fn parse(&self, version: i64, bytes: &[u8], snapshot: &mut Snapshot) -> Result<LogEntry, TableError> {
        let unreadable = || self.damaged(&format!("version {version} of its log cannot be parsed"));
        let mut entry = LogEntry { version, ..LogEntry::default() };
        for action in serde_json::Deserializer::from_slice(bytes).into_iter::<Action>() {
            let action = action.map_err(|_| unreadable())?;
            if let Some(metadata) = action.meta_data {
                snapshot.metadata = Some(Metadata::from_action(metadata).ok_or_else(unreadable)?);
            }
            if let Some(protocol) = action.protocol {
                snapshot.protocol = protocol;
            }
            if let Some(txn) = action.txn.filter(|txn| txn.app_id == self.app_id) {
                snapshot.txn = Some(txn.version);
            }
            if let Some(info) = action.commit_info.filter(|info| info["operation"] == "RESTORE") {
                let target = &info["operationParameters"]["version"];
                (entry.is_restore, entry.restored_version) =
                    (true, target.as_i64().or_else(|| target.as_str()?.parse().ok()));
            }
            entry.adds_files |= action.add.is_some();
            entry.removed.extend(action.remove.and_then(|remove| Some(remove["path"].as_str()?.to_string())));
        }
        Ok(entry)
    }

    pub(crate) fn log_store(&self) -> Result<LogStoreRef, TableError> {
        let url =
            format!("{}/", self.storage.location.url()).parse().map_err(|error| self.storage.failure("", &error))?;
        let inside = Arc::new(PrefixStore::new(self.storage.store.clone(), self.storage.prefix.clone()));
        Ok(default_logstore(inside, self.storage.store.clone(), &url, &StorageConfig::default()))
    }

    /// Runs `work` on the kernel's snapshot of a version, or of the newest. The kernel's calls block.
    pub(crate) async fn with_kernel<T: Send + 'static>(
        &self,
        version: Option<i64>,
        work: impl FnOnce(&SnapshotRef, &dyn Engine) -> delta_kernel::DeltaResult<T> + Send + 'static,
    ) -> Result<T, TableError> {
        let log_store = self.log_store()?;
        let (engine, earlier) = (log_store.engine(None), self.kernel.clone());
        let run = move || {
            let builder = earlier.map_or_else(
                || delta_kernel::Snapshot::builder_for(log_store.root_url().as_str()),
                delta_kernel::Snapshot::builder_from,
            );
            let snapshot = match version {
                Some(version) => builder.at_version(version as u64).build(&*engine)?,
                None => builder.build(&*engine)?,
            };
            work(&snapshot, &*engine)
        };
        let done =
            tokio::task::spawn_blocking(run).await.map_err(|error| self.storage.failure("_delta_log", &error))?;
        done.map_err(|error| self.storage.failure("_delta_log", &without_backtrace(error)))
    }

    pub(crate) fn damaged(&self, what: &str) -> TableError {
        TableError::Damaged(format!("the table {} cannot be used: {what}", self.storage.location))
    }
}

fn without_backtrace(error: delta_kernel::Error) -> delta_kernel::Error {
    match error {
        delta_kernel::Error::Backtraced { source, .. } => *source,
        error => error,
    }
}

pub(crate) fn entry_name(version: i64) -> String {
    format!("_delta_log/{version:020}.json")
}
