//! One Delta commit, as a compare-and-swap on the next version.

use deltalake::kernel::{Action, Add, Transaction};
use serde_json::{Value, json};

use crate::log::entry_name;
use crate::{DataFile, LiveFile, Metadata, Table, TableError};

#[derive(Default)]
pub struct Commit<'a> {
    /// Delta's name for it, such as `STREAMING UPDATE`.
    pub operation: &'a str,
    pub adds: &'a [DataFile],
    pub removes: &'a [LiveFile],
    /// The rows stay as they are, so streaming readers pass it over.
    pub only_rearranges: bool,
    /// Written only if it differs from the snapshot's.
    pub metadata: Option<&'a Metadata>,
    pub txn: Option<i64>,
    pub now_ms: i64,
}

#[must_use]
#[derive(Debug)]
pub enum Committed {
    Yes,
    /// The version is taken, perhaps by this very commit, whose reply was lost. Only the log can tell.
    Unknown(Option<TableError>),
}

impl Table {
    /// Writes the version after the snapshot, and moves the snapshot there if that is known to have worked.
    pub async fn commit(&mut self, commit: &Commit<'_>) -> Result<Committed, TableError> {
        let text: String = self.actions(commit).iter().map(|action| format!("{action}\n")).collect();
        match self.storage.create(&entry_name(self.snapshot.version + 1), text.clone()).await {
            Ok(true) => self.advance(text.as_bytes()).map(|_| Committed::Yes),
            lost => Ok(Committed::Unknown(lost.err())),
        }
    }

    fn actions(&self, commit: &Commit) -> Vec<Value> {
        let (snapshot, data_change) = (&self.snapshot, !commit.only_rearranges);
        // Unless an append says that it is blind, Spark takes it to conflict with its own DML.
        let mut actions = vec![json!({"commitInfo": {
            "timestamp": commit.now_ms,
            "operation": commit.operation,
            "operationParameters": {},
            "isBlindAppend": commit.removes.is_empty(),
            "engineInfo": concat!("landfall/", env!("CARGO_PKG_VERSION")),
        }})];
        if let Some(metadata) =
            commit.metadata.filter(|new| snapshot.metadata.as_ref().is_none_or(|old| !old.same_as(new)))
        {
            let protocol = snapshot.protocol.covering(metadata);
            if snapshot.version < 0 || protocol != snapshot.protocol {
                actions.push(json!({"protocol": protocol}));
            }
            actions.push(json!({"metaData": metadata.to_action()}));
        }
        // With no `lastUpdated`, no retention setting can expire it.
        actions.extend(commit.txn.map(|version| json!(Action::Txn(Transaction::new(&self.app_id, version)))));
        // The path is kept as the log spells it: another spelling of the same file would not remove it for every reader.
        actions.extend(commit.removes.iter().map(|file| {
            json!({"remove": {
                "path": file.logged_path,
                "dataChange": data_change,
                "deletionTimestamp": commit.now_ms,
                "extendedFileMetadata": true,
                "partitionValues": file.partition_values,
                "size": file.size_bytes,
            }})
        }));
        actions.extend(commit.adds.iter().map(|file| {
            let add = Add {
                path: file.path.clone(),
                partition_values: file.partition_values.clone().into_iter().collect(),
                size: file.size_bytes as i64,
                modification_time: commit.now_ms,
                data_change,
                stats: Some(file.stats.clone()),
                ..Add::default()
            };
            let mut add = json!(add);
            add.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
            json!({"add": add})
        }));
        actions
    }
}
