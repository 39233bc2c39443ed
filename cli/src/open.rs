//! From what the user typed to a stream: its contract, its source, and the back end that holds its state.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use landfall_aws::{Deployment, Probe, S3Source, SdkConfig, s3_client};
use landfall_contract::{Contract, Location, Origin, Refusal};
use landfall_engine::{Error, Session, Stream, origin_in, stored_origin};
use landfall_local::{Directory, RunLock, Sqlite};
use landfall_state::{ContentHash, Ledger, Source, SystemEnvironment};
use landfall_table::{S3Access, Storage};
use tokio::sync::OnceCell;

use crate::args::StreamArg;

/// AWS's settings are read only if something lies on S3.
#[derive(Default)]
pub struct Context {
    pub deployment: Option<Deployment>,
    aws: OnceCell<(SdkConfig, S3Access)>,
}

pub struct Opened {
    pub stream: Stream,
    /// Where the SQLite file and the lock are, unless the stream is deployed.
    local_folder: Option<PathBuf>,
}

impl Opened {
    pub async fn session(&self) -> Result<Session, Error> {
        Session::open(&self.stream).await
    }

    /// Waits until no other command of this machine is changing the stream.
    pub fn lock(&self) -> Result<Option<RunLock>, Error> {
        let on_wait = || crate::output::note("waiting for another run of this stream to end");
        Ok(self.local_folder.as_deref().map(|folder| RunLock::acquire(folder, on_wait)).transpose()?)
    }
}

impl Context {
    pub async fn new(deployment: Option<&str>) -> Result<Self, Error> {
        let mut context = Self::default();
        if let Some(name) = deployment.filter(|name| !name.is_empty()) {
            context.deployment = Some(Deployment::find(context.aws().await.0.clone(), name).await?);
        }
        Ok(context)
    }

    async fn aws(&self) -> &(SdkConfig, S3Access) {
        let load = async || {
            let config = landfall_aws::load_config().await;
            (config.clone(), S3Access::new(config))
        };
        self.aws.get_or_init(load).await
    }

    async fn s3_for(&self, places: &[&Location]) -> Option<&S3Access> {
        if places.iter().any(|place| matches!(place, Location::S3 { .. })) { Some(&self.aws().await.1) } else { None }
    }

    pub async fn open(&self, arg: &StreamArg) -> Result<Opened, Error> {
        self.open_contract(self.contract(arg).await?).await
    }

    /// For the commands that read the source.
    pub async fn open_with_source(&self, contract: Contract) -> Result<Opened, Error> {
        self.require_source(&contract).await?;
        self.open_contract(self.settle_format(contract, None).await?).await
    }

    pub async fn contract(&self, StreamArg { stream, name }: &StreamArg) -> Result<Contract, Error> {
        let path = Path::new(stream);
        let looks_like_file =
            !stream.contains("://") && [".yaml", ".yml"].iter().any(|ending| stream.ends_with(ending));
        let contract = match &self.deployment {
            Some(deployment) => Contract::clone(&*deployment.contract(stream)?),
            None if !path.is_dir() && (path.exists() || looks_like_file) => read_contract(path)?,
            None => self.stored_contract(&location(stream)?, name.as_deref()).await?,
        };
        if let Some(name) = name.as_ref().filter(|name| **name != contract.name) {
            let cause = format!("{stream} names its stream `{}`, not `{name}`", contract.name);
            return Err(Refusal::new(cause, "leave --name out").into());
        }
        Ok(contract)
    }

    async fn stored_contract(&self, table: &Location, name: Option<&str>) -> Result<Contract, Error> {
        // The checkpoint may be on S3 even if the table is not.
        let stored = match stored_origin(table, name, self.s3_for(&[table]).await).await {
            Err(Error::Unavailable(_)) if self.aws.get().is_none() => {
                stored_origin(table, name, Some(&self.aws().await.1)).await
            }
            stored => stored,
        };
        let contract = Contract::parse(stored?)?;
        if contract.target.location != *table {
            let cause = format!("{table} was loaded as {}, and has been moved or copied", contract.target.location);
            return Err(Refusal::new(cause, "give a contract that names its new place").into());
        }
        Ok(contract)
    }

    /// The contract that the same stream last ran with, if it has run.
    pub async fn last_contract(&self, contract: &Contract) -> Result<Option<Contract>, Error> {
        let (table, checkpoint) = (&contract.target.location, &contract.checkpoint);
        let origin = origin_in(&Storage::open(checkpoint, self.s3_for(&[checkpoint]).await)?).await?;
        let last = origin.and_then(|origin| Contract::parse(origin).ok());
        Ok(last.filter(|last| last.target.location == *table && last.name == contract.name))
    }

    pub async fn open_contract(&self, mut contract: Contract) -> Result<Opened, Error> {
        let s3 = self.s3_for(&[&contract.target.location, &contract.checkpoint, &contract.evidence]).await;
        if let Some(deployment) = &self.deployment {
            let (source, ledger) = (Arc::new(deployment.source(&contract)), deployment.ledger(&contract));
            return Ok(Opened { stream: Stream::new(Arc::new(contract), source, ledger, s3)?, local_folder: None });
        }
        let source = self.source(&mut contract).await?;
        let folder = match &contract.checkpoint {
            Location::Local(folder) => folder.clone(),
            Location::S3 { .. } => cache_folder(&contract, self.aws().await.0.endpoint_url()),
        };
        let state = Arc::new(Sqlite::new(&folder));
        let stream = Stream::new(
            Arc::new(contract),
            source,
            Ledger { state: state.clone(), environment: Arc::new(SystemEnvironment) },
            s3,
        )?;
        // A local checkpoint takes its cache with it when it is deleted. One on S3 must not leave its cache behind.
        if matches!(stream.contract.checkpoint, Location::S3 { .. })
            && !stream.has_checkpoint().await?
            && RunLock::is_free(&folder)
        {
            state.discard();
        }
        Ok(Opened { stream, local_folder: Some(folder) })
    }

    pub async fn source(&self, contract: &mut Contract) -> Result<Arc<dyn Source>, Error> {
        if let Location::Local(root) = &contract.source.root {
            return Ok(Arc::new(Directory::new(root.clone(), contract.source.clone())));
        }
        let client = s3_client(&self.aws().await.0);
        if S3Source::new(client.clone(), contract.source.clone()).probe().await == Ok(Probe::Object) {
            contract.source.narrow_to_file();
        }
        Ok(Arc::new(S3Source::new(client, contract.source.clone())))
    }

    /// Refuses a source that does not exist. Only the commands that read it need it.
    pub async fn require_source(&self, contract: &Contract) -> Result<(), Error> {
        let exists = match &contract.source.root {
            Location::Local(root) => root.is_dir(),
            Location::S3 { .. } => {
                S3Source::new(s3_client(&self.aws().await.0), contract.source.clone()).probe().await? != Probe::NoBucket
            }
        };
        let cause = format!("the source {} does not exist", contract.source.root);
        let on_databricks =
            ["/Volumes/", "/mnt/"].iter().any(|mount| contract.source.root.to_string().starts_with(mount));
        let fix = if on_databricks {
            "correct the path, or map it with LANDFALL_MOUNTS"
        } else {
            "correct the path, or create it"
        };
        if exists { Ok(()) } else { Err(Refusal::new(cause, fix).into()) }
    }

    /// The whole of one file, on the disk or on S3.
    pub async fn read_file(&self, text: &str) -> Result<Bytes, Error> {
        let place = location(text)?;
        let bytes = Storage::open(&place, self.s3_for(&[&place]).await)?.get("").await?;
        Ok(bytes.ok_or_else(|| Refusal::new(format!("{place} is not a file"), "give the path of one file"))?)
    }
}

fn read_contract(path: &Path) -> Result<Contract, Refusal> {
    let unreadable = |error| {
        let cause = format!("the contract {} cannot be read: {error}", path.display());
        Refusal::new(cause, "give the path of a YAML file in UTF-8")
    };
    let yaml = std::fs::read_to_string(path).map_err(unreadable)?;
    let folder = std::path::absolute(path).map_err(unreadable)?.parent().map(PathBuf::from);
    Contract::parse(Origin { folder, ..origin(yaml) })
        .map_err(|refusal| Refusal::new(format!("{}: {}", path.display(), refusal.cause), refusal.fix))
}

pub fn origin(yaml: String) -> Origin {
    let setting = |name: &str| std::env::var(name).unwrap_or_default();
    // Relative settings start where the command runs, not where the contract lies.
    let absolute = |text: &str| {
        if text.is_empty() || text.contains("://") {
            text.into()
        } else {
            std::path::absolute(text).map_or(text.into(), |path| path.display().to_string())
        }
    };
    let mounts = setting("LANDFALL_MOUNTS");
    let mounts: Vec<String> = mounts
        .split(',')
        .map(|mount| {
            mount.split_once('=').map_or(mount.into(), |(prefix, place)| format!("{prefix}={}", absolute(place)))
        })
        .collect();
    Origin {
        yaml,
        folder: std::env::current_dir().ok(),
        mounts: mounts.join(","),
        warehouse: absolute(&setting("LANDFALL_WAREHOUSE")),
        format_is_guess: false,
    }
}

pub fn location(text: &str) -> Result<Location, Refusal> {
    Location::parse(text, &origin(String::new()))
}

/// Where this machine keeps the state of a stream whose checkpoint is on S3.
fn cache_folder(contract: &Contract, endpoint: Option<&str>) -> PathBuf {
    let base = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .unwrap_or_else(std::env::temp_dir);
    let identity = format!("{} {} {}", endpoint.unwrap_or_default(), contract.stream_url(), contract.checkpoint);
    base.join("landfall").join("state").join(format!("{:032x}", ContentHash::of_block(identity.as_bytes())))
}
