//! Which streams write to a table. Each keeps a table property, so the rules hold across machines and lost states.

use landfall_contract::{Contract, Location, Origin, Refusal};
use landfall_table::Metadata;
use serde::{Deserialize, Serialize};

use crate::{Error, Session};

const PREFIX: &str = "landfall.stream.";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Registration {
    pub source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name_filter: Option<String>,
    /// Its wildcards cross folders.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub loose: bool,
    pub root: String,
    /// Where the source was before `repair --source-moved`. Older rows name their files below these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub former_roots: Vec<String>,
    pub checkpoint: String,
}

pub(crate) fn registrations(metadata: Option<&Metadata>) -> impl Iterator<Item = (&str, Registration)> {
    let properties = metadata.into_iter().flat_map(|metadata| &metadata.properties);
    properties.filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?, serde_json::from_str(value).ok()?)))
}

/// Reads back a location as it was stored, without touching the disk.
pub(crate) fn stored_location(text: &str) -> Location {
    Location::parse(text, &Origin::default()).unwrap_or_else(|_| Location::Local(text.into()))
}

pub(crate) fn register(contract: &Contract, metadata: &mut Metadata) {
    let earlier = registrations(Some(metadata)).find(|(name, _)| *name == contract.name).map(|(_, earlier)| earlier);
    let root = contract.source.root.to_string();
    let mut former_roots: Vec<String> =
        earlier.into_iter().flat_map(|earlier| earlier.former_roots.into_iter().chain([earlier.root])).collect();
    former_roots.retain(|former| *former != root);
    let (source, name_filter) = (contract.source.path.to_string(), contract.source.name_filter.clone());
    let registration = Registration {
        source,
        name_filter,
        loose: !contract.options.strict_globber,
        root,
        former_roots,
        checkpoint: contract.checkpoint.to_string(),
    };
    metadata
        .properties
        .insert(format!("{PREFIX}{}", contract.name), serde_json::to_string(&registration).expect("it is plain data"));
}

/// Refuses a stream whose files another stream loads into the same table.
pub(crate) fn check_neighbours(contract: &Contract, metadata: Option<&Metadata>) -> Result<(), Refusal> {
    if let Some((name, _)) = registrations(metadata)
        .find(|(name, other)| *name != contract.name && other.checkpoint == contract.checkpoint.to_string())
    {
        return Err(Refusal::new(
            format!("the stream `{name}` uses the checkpoint {}", contract.checkpoint),
            "give each stream its own checkpoint_location",
        ));
    }
    let overlaps = |other: &Registration| {
        contract.source.loosened(other.loose).may_overlap(&stored_location(&other.source), other.name_filter.as_deref())
    };
    match registrations(metadata).find(|(name, other)| *name != contract.name && overlaps(other)) {
        Some((name, other)) => Err(Refusal::new(
            format!("the stream `{name}` already loads {} into this table, so files would load twice", other.source),
            format!("use the name `{name}`, or give the two streams separate files"),
        )),
        None => Ok(()),
    }
}

impl Session {
    pub(crate) fn registration(&self) -> Option<Registration> {
        registrations(self.metadata())
            .find(|(name, _)| *name == self.contract().name)
            .map(|(_, registration)| registration)
    }

    /// The source's root, then its former ones.
    pub(crate) fn roots(&self) -> Vec<Location> {
        let former = self.registration().into_iter().flat_map(|registration| registration.former_roots);
        std::iter::once(self.contract().source.root.clone()).chain(former.map(|root| stored_location(&root))).collect()
    }

    /// Refuses a stream that may not write to this table.
    pub fn admit(&self) -> Result<(), Refusal> {
        let contract = self.contract();
        if let Some(own) = self.registration().filter(|own| own.source != contract.source.path.to_string()) {
            return Err(Refusal::new(
                format!(
                    "the stream `{}` of this table loads {}, not {}",
                    contract.name, own.source, contract.source.path
                ),
                "give a second source its own `name` (--name), or if the files have moved run `landfall repair STREAM --source-moved NEW`",
            ));
        }
        self.table.snapshot.check_writable(None)?;
        check_neighbours(contract, self.metadata())
    }

    /// Refuses to start beside Auto Loader's checkpoint, which would load its files a second time.
    pub(crate) async fn check_for_spark(&self) -> Result<(), Error> {
        if self.table.snapshot.txn.is_some() || self.stream.checkpoint.folder("offsets").is_empty().await? {
            return Ok(());
        }
        Err(Error::refused(
            format!(
                "the checkpoint {} holds Spark's `offsets/`, so Auto Loader has loaded files already",
                self.contract().checkpoint
            ),
            "export cloud_files_state() and run `landfall adopt STREAM --from EXPORT`",
        ))
    }
}
