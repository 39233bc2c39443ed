//! A source, a state and a bucket in memory, each behind one process's faults.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use landfall_state::*;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;
use parking_lot::Mutex;

/// What outlives a process.
#[derive(Default)]
pub struct Shared {
    pub files: Mutex<BTreeMap<String, (FileVersion, Bytes)>>,
    /// The contents that cleanSource has deleted.
    pub removed: Mutex<Vec<Bytes>>,
    pub items: Mutex<BTreeMap<(Space, String), Item>>,
    pub bucket: InMemory,
    pub clock_ms: AtomicI64,
    pub faults_fired: AtomicU64,
}

#[derive(Clone, Default)]
pub struct Faults {
    /// The process dies at this call: it and all later ones do nothing.
    pub dies_at_call: Option<u64>,
    /// The share of writes that land and are reported as failed.
    pub lost_replies: f64,
    /// The share of entries that the index does not show yet.
    pub stale_index: f64,
    /// The first write whose path holds this text loses its reply.
    pub lose_reply_to: Option<&'static str>,
    /// Reading this file kills the process.
    pub deadly_key: Option<&'static str>,
    pub denied_key: Option<&'static str>,
}

pub struct Process {
    pub shared: Arc<Shared>,
    pub faults: Mutex<Faults>,
    pub calls: AtomicU64,
    pub rng: Mutex<fastrand::Rng>,
}

impl Process {
    /// Lets a rival go on, and then says whether this process is still alive.
    async fn call(&self) -> Result<(), String> {
        tokio::task::yield_now().await;
        let (call, dies_at) = (self.calls.fetch_add(1, Ordering::Relaxed), self.faults.lock().dies_at_call);
        self.shared.faults_fired.fetch_add((dies_at == Some(call)).into(), Ordering::Relaxed);
        if dies_at.is_some_and(|dies_at| call >= dies_at) { Err("the process is dead".into()) } else { Ok(()) }
    }

    fn reply(&self, path: &str) -> Result<(), String> {
        let mut faults = self.faults.lock();
        let lost = faults.lose_reply_to.take_if(|part| path.contains(*part)).is_some()
            || self.rng.lock().f64() < faults.lost_replies;
        self.shared.faults_fired.fetch_add(lost.into(), Ordering::Relaxed);
        if lost { Err("the reply was lost".into()) } else { Ok(()) }
    }
}

#[async_trait]
impl Environment for Process {
    fn now_ms(&self) -> i64 {
        self.shared.clock_ms.fetch_add(1, Ordering::Relaxed)
    }

    fn random(&self) -> u64 {
        self.rng.lock().u64(..)
    }

    async fn sleep_ms(&self, ms: u64) {
        // Only the renewal of a lease waits this long, and a run here is over before it is due.
        if ms >= 10_000 {
            std::future::pending::<()>().await;
        }
        self.shared.clock_ms.fetch_add(ms as i64, Ordering::Relaxed);
        tokio::task::yield_now().await;
    }
}

#[async_trait]
impl Source for Process {
    async fn list(&self, after: Option<&str>) -> Result<Listing, SourceError> {
        self.call().await.map_err(SourceError::Unavailable)?;
        let files = self.shared.files.lock();
        let page = files.iter().filter(|(key, _)| Some(key.as_str()) > after).take(5);
        let files: Vec<Sighting> =
            page.map(|(key, (version, _))| Sighting { key: key.clone(), version: version.clone() }).collect();
        Ok(Listing { next: files.get(4).map(|last| last.key.clone()), files, hidden: 0 })
    }

    async fn stat(&self, key: &str) -> Result<FileVersion, SourceError> {
        self.call().await.map_err(SourceError::Unavailable)?;
        self.shared.files.lock().get(key).map(|(version, _)| version.clone()).ok_or(SourceError::Missing)
    }

    async fn read(
        &self,
        key: &str,
        range: Range<u64>,
        pin: Option<&ETag>,
    ) -> Result<(FileVersion, Bytes), SourceError> {
        let faults = self.faults.lock().clone();
        if faults.deadly_key == Some(key) {
            self.faults.lock().dies_at_call = Some(0);
        }
        self.call().await.map_err(SourceError::Unavailable)?;
        match self.shared.files.lock().get(key).ok_or(SourceError::Missing)? {
            _ if faults.denied_key == Some(key) => Err(SourceError::Unavailable("access is denied".into())),
            (version, _) if pin.is_some_and(|pin| *pin != version.etag) => Err(SourceError::Changed),
            (version, bytes) => {
                Ok((version.clone(), bytes.slice(range.start as usize..bytes.len().min(range.end as usize))))
            }
        }
    }

    async fn remove(&self, removal: Removal<'_>) -> Result<Removed, SourceError> {
        self.call().await.map_err(SourceError::Unavailable)?;
        let mut files = self.shared.files.lock();
        if files.get(removal.key).is_some_and(|(version, _)| version != removal.version) {
            return Ok(Removed::OtherContent);
        }
        self.shared.removed.lock().extend(files.remove(removal.key).map(|(_, bytes)| bytes));
        self.reply(removal.key).map(|()| Removed::Gone(None)).map_err(SourceError::Unavailable)
    }

    fn is_remote(&self) -> bool {
        true
    }
}

#[async_trait]
impl State for Process {
    async fn get(&self, space: Space, keys: &[String]) -> Result<Vec<Option<Stored>>, StateError> {
        self.call().await.map_err(StateError)?;
        let items = self.shared.items.lock();
        Ok(keys.iter().map(|key| items.get(&(space, key.clone())).map(|item| item.stored.clone())).collect())
    }

    async fn swap(&self, space: Space, swaps: Vec<Swap>) -> Result<Vec<bool>, StateError> {
        let mut took = Vec::new();
        for Swap { key, expected, next } in swaps {
            self.call().await.map_err(StateError)?;
            let (mut items, key) = (self.shared.items.lock(), (space, key));
            let matches = items.get(&key).map(|item| item.stored.revision) == expected;
            match next {
                Some(item) if matches => drop(items.insert(key, item)),
                None if matches => drop(items.remove(&key)),
                _ => {}
            }
            // A retry that meets its own write reports a failed condition.
            took.push(matches && self.reply("").is_ok());
        }
        Ok(took)
    }

    async fn lane(&self, lane: Lane, after: &str, limit: usize) -> Result<Page<LaneEntry>, StateError> {
        self.call().await.map_err(StateError)?;
        let (items, stale) = (self.shared.items.lock(), self.faults.lock().stale_index);
        let entry = |((_, key), item): (&(Space, String), &Item)| {
            let (_, place) = item
                .lane
                .clone()
                .filter(|(its, place)| *its == lane && place.as_str() > after && self.rng.lock().f64() >= stale)?;
            Some(LaneEntry { key: key.clone(), place, size_bytes: item.size_bytes })
        };
        let mut items: Vec<LaneEntry> = items.iter().filter_map(entry).collect();
        items.sort_by(|a, b| a.place.cmp(&b.place));
        items.truncate(limit);
        Ok(Page { next: items.get(limit - 1).map(|last| last.place.clone()), items })
    }

    async fn scan(&self, _: Option<&str>) -> Result<Page<Stored>, StateError> {
        self.call().await.map_err(StateError)?;
        let items = self.shared.items.lock();
        Ok(Page {
            items: items
                .iter()
                .filter(|((space, _), _)| *space == Space::Files)
                .map(|(_, item)| item.stored.clone())
                .collect(),
            next: None,
        })
    }
}

fn outage(cause: String) -> Error {
    Error::Generic { store: "memory", source: cause.into() }
}

#[async_trait]
impl ObjectStore for Process {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.call().await.map_err(outage)?;
        let result = self.shared.bucket.put_opts(path, payload, options).await?;
        self.reply(path.as_ref()).map(|()| result).map_err(outage)
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.call().await.map_err(outage)?;
        self.shared.bucket.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.call().await.map_err(outage)?;
        self.shared.bucket.get_opts(path, options).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let dead = self.faults.lock().dies_at_call.is_some_and(|call| self.calls.load(Ordering::Relaxed) >= call);
        self.shared.bucket.delete_stream(
            paths.map(move |path| if dead { Err(outage("the process is dead".into())) } else { path }).boxed(),
        )
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.shared.bucket.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.shared.bucket.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.call().await.map_err(outage)?;
        self.shared.bucket.copy_opts(from, to, options).await
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Process")
    }
}

impl fmt::Display for Process {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}
