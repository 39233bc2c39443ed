//! One stream, its uploader, and a reader of its tables.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::util::display::array_value_to_string;
use futures::TryStreamExt;
use landfall_contract::{Contract, Origin};
use landfall_engine::{Error, RunOptions, Session, Stream, Summary};
use landfall_state::{ContentHash, ETag, FileRecord, FileVersion, Ledger, Sighting};
use landfall_table::Storage;
use parking_lot::Mutex;

use crate::parts::{Faults, Process, Shared};

pub struct World {
    pub shared: Arc<Shared>,
    pub rng: Mutex<fastrand::Rng>,
    pub contract: Arc<Contract>,
}

impl World {
    /// `read` and `top` are further options and top-level keys, in YAML's flow style.
    pub fn new(seed: u64, read: &str, top: &str) -> Self {
        let yaml = format!(
            "{{source: {{format: json, path: 's3://b/in', read: {{schema: 'id STRING, good BOOLEAN', {read}}}}}, target: {{path: 's3://b/table'}}, {top}}}"
        );
        let shared = Arc::new(Shared { clock_ms: 1_800_000_000_000.into(), ..Shared::default() });
        Self {
            shared,
            rng: Mutex::new(fastrand::Rng::with_seed(seed)),
            contract: Arc::new(Contract::parse(Origin { yaml, ..Origin::default() }).unwrap()),
        }
    }

    /// A new process's view of the stream.
    pub fn stream(&self, faults: Faults) -> Stream {
        let process = Arc::new(Process {
            shared: self.shared.clone(),
            faults: Mutex::new(faults),
            calls: 0.into(),
            rng: Mutex::new(self.rng.lock().fork()),
        });
        let storage = |location| Storage::over(location, process.clone()).unwrap();
        Stream {
            table: storage(&self.contract.target.location),
            checkpoint: storage(&self.contract.checkpoint),
            evidence: storage(&self.contract.evidence),
            contract: self.contract.clone(),
            source: process.clone(),
            ledger: Ledger { state: process.clone(), environment: process },
            threads: 2,
        }
    }

    pub async fn session(&self, faults: Faults) -> Result<Session, Error> {
        Session::open(&self.stream(faults)).await
    }

    /// Uploads a file with a good row `ID` and a bad row `ID!`. Like S3, it gives the same bytes the same ETag.
    pub fn upload(&self, key: &str, id: &str) -> Sighting {
        let content = format!("{{\"id\":\"{id}\",\"good\":true}}\n{{\"id\":\"{id}!\",\"good\":false}}\n");
        let (etag, modified_ms) = (
            ETag(ContentHash::of_block(content.as_bytes()).to_string()),
            self.shared.clock_ms.fetch_add(1, Ordering::Relaxed),
        );
        let version = FileVersion { size: content.len() as u64, modified_ms, etag };
        self.shared.files.lock().insert(key.into(), (version.clone(), content.into()));
        Sighting { key: key.into(), version }
    }

    pub async fn run(&self, faults: Faults) -> Result<Summary, Error> {
        Ok(self.session(faults).await?.run(&RunOptions { list: true, ..RunOptions::default() }).await)
    }

    /// The first column of a query's rows, sorted.
    pub async fn query(&self, sql: &str) -> Vec<String> {
        let batches: Vec<_> =
            self.session(Faults::default()).await.unwrap().sql(sql).await.unwrap().1.try_collect().await.unwrap();
        let mut values: Vec<String> = batches
            .iter()
            .flat_map(|batch| (0..batch.num_rows()).map(|row| array_value_to_string(batch.column(0), row).unwrap()))
            .collect();
        values.sort();
        values
    }

    pub async fn record(&self, key: &str) -> FileRecord {
        self.stream(Faults::default()).ledger.files(&[key.into()]).await.unwrap().remove(0).unwrap()
    }

    pub fn faults_fired(&self) -> u64 {
        self.shared.faults_fired.load(Ordering::Relaxed)
    }
}
