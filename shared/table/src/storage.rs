//! A folder on a disk or on S3, with writes that are durable when they return.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path as DiskPath, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use landfall_contract::Location;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutPayload};

use crate::kernel::Kernel;
use crate::{OpenLibrary, S3Access, TableError};

/// A data file comes in thousands of parts, and most are too small for a write of their own.
const WRITE_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Storage {
    pub location: Location,
    /// The whole bucket or disk.
    pub(crate) store: Arc<dyn ObjectStore>,
    pub(crate) prefix: Path,
    /// Set where writes must bypass `object_store`, which does not sync them.
    pub(crate) disk: Option<PathBuf>,
    pub(crate) open_library: OpenLibrary,
}

impl Storage {
    /// `s3` is needed only for a location on S3.
    pub fn open(location: &Location, s3: Option<&S3Access>) -> Result<Self, TableError> {
        let kernel = Arc::new(Kernel::open);
        match (location, s3) {
            (Location::Local(path), _) => {
                Ok(Self { disk: Some(path.clone()), ..Self::over(location, Arc::new(LocalFileSystem::new()), kernel)? })
            }
            (Location::S3 { bucket, .. }, Some(s3)) => Self::over(location, s3.bucket(bucket)?, kernel),
            (Location::S3 { .. }, None) => Err(TableError::Storage(format!("{location} needs AWS settings"))),
        }
    }

    /// `store` holds the whole bucket.
    pub fn over(
        location: &Location,
        store: Arc<dyn ObjectStore>,
        open_library: OpenLibrary,
    ) -> Result<Self, TableError> {
        let prefix = match location {
            Location::Local(path) => Path::from_absolute_path(path),
            Location::S3 { prefix, .. } => Path::parse(prefix),
        };
        let prefix = prefix.map_err(|error| TableError::Storage(format!("{location} cannot hold a table: {error}")))?;
        Ok(Self { location: location.clone(), store, prefix, disk: None, open_library })
    }

    pub fn folder(&self, name: &str) -> Self {
        let disk = self.disk.as_ref().map(|disk| disk.join(name));
        Self {
            location: self.location.join(name),
            store: self.store.clone(),
            prefix: self.prefix.clone().join(name),
            disk,
            open_library: self.open_library.clone(),
        }
    }

    pub(crate) fn path(&self, name: &str) -> Result<Path, TableError> {
        Path::parse(format!("{}/{name}", self.prefix)).map_err(|error| self.failure(name, &error))
    }

    pub async fn get(&self, name: &str) -> Result<Option<Bytes>, TableError> {
        let path = self.path(name)?;
        match async { self.store.get(&path).await?.bytes().await }.await {
            Ok(bytes) => Ok(Some(bytes)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.failure(name, &error)),
        }
    }

    /// Writes a file only if it is absent. `false` can also mean that a retry met its own first try.
    pub async fn create(&self, name: &str, content: impl Into<PutPayload>) -> Result<bool, TableError> {
        self.write(name, content.into(), PutMode::Create).await
    }

    pub async fn put(&self, name: &str, content: impl Into<PutPayload>) -> Result<(), TableError> {
        self.write(name, content.into(), PutMode::Overwrite).await.map(drop)
    }

    async fn write(&self, name: &str, content: PutPayload, mode: PutMode) -> Result<bool, TableError> {
        if let Some(disk) = &self.disk {
            let path = disk.join(name);
            let written =
                tokio::task::spawn_blocking(move || write_durably(&path, &content, mode == PutMode::Overwrite)).await;
            return written.map_err(io::Error::other).flatten().map_err(|error| self.failure(name, &error));
        }
        match self.store.put_opts(&self.path(name)?, content, mode.into()).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(self.failure(name, &error)),
        }
    }

    pub async fn delete(&self, name: &str) -> Result<(), TableError> {
        match self.store.delete(&self.path(name)?).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.failure(name, &error)),
        }
    }

    /// The names of the files below this folder, in order, each with its modification time.
    pub async fn list(&self) -> Result<Vec<(String, i64)>, TableError> {
        let skipped = self.prefix.as_ref().len();
        let entry = |file: ObjectMeta| {
            (
                file.location.as_ref()[skipped..].trim_start_matches('/').to_string(),
                file.last_modified.timestamp_millis(),
            )
        };
        let mut files: Vec<_> = self
            .store
            .list(Some(&self.prefix))
            .map_ok(entry)
            .try_collect()
            .await
            .map_err(|error| self.failure("", &error))?;
        files.sort();
        Ok(files)
    }

    pub async fn is_empty(&self) -> Result<bool, TableError> {
        Ok(self.store.list(Some(&self.prefix)).try_next().await.map_err(|error| self.failure("", &error))?.is_none())
    }

    pub(crate) fn damaged(&self, what: &str) -> TableError {
        TableError::Damaged(format!("the table {} cannot be used: {what}", self.location))
    }

    pub(crate) fn failure(&self, name: &str, error: &dyn std::fmt::Display) -> TableError {
        // A partition's folder is named by a data value, which must stay out of logs.
        let masked = |part| {
            if name.contains('=') && (str::contains(part, '=') || str::contains(part, "%3D")) { "*" } else { part }
        };
        let message = format!("{} cannot be read or written: {error}", self.location.join(name));
        TableError::Storage(message.split('/').map(masked).collect::<Vec<_>>().join("/"))
    }
}

/// Returns false if the file exists and may not be replaced. A reader sees all of it or none.
fn write_durably(path: &DiskPath, content: &PutPayload, replace: bool) -> io::Result<bool> {
    let folder = path.parent().unwrap_or(path);
    let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(folder);
    fs::create_dir_all(folder)?;
    let create = |path: &DiskPath| File::create_new(path);
    let mut writer =
        BufWriter::with_capacity(WRITE_BYTES, tempfile::Builder::new().prefix(".landfall-").make_in(folder, create)?);
    content.iter().try_for_each(|part| writer.write_all(part))?;
    let file = writer.into_inner()?;
    file.as_file().sync_data()?;
    match if replace { file.persist(path) } else { file.persist_noclobber(path) } {
        Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
        persisted => persisted?,
    };
    for ancestor in folder.ancestors().take_while(|ancestor| ancestor.starts_with(existing)) {
        File::open(ancestor)?.sync_all()?;
    }
    Ok(true)
}
