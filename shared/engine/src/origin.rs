//! The contract that a stream last ran with. It is kept in the checkpoint, so that the table's location can stand for it.

use landfall_contract::{Location, Origin};
use landfall_table::{S3Access, Storage, Table};

use crate::registry::{registrations, stored_location};
use crate::{Error, Session, Stream};

const FILE: &str = "contract.json";

impl Session {
    pub(crate) async fn store_origin(&self) -> Result<(), Error> {
        let origin = serde_json::to_vec_pretty(&self.contract().origin)
            .map_err(|error| Error::Unavailable(error.to_string()))?;
        if !self.dry_run && self.stream.checkpoint.get(FILE).await?.is_none_or(|stored| stored != origin) {
            self.stream.checkpoint.put(FILE, origin).await?;
        }
        Ok(())
    }
}

impl Stream {
    /// Whether the stream has ever started with this checkpoint.
    pub async fn has_checkpoint(&self) -> Result<bool, Error> {
        Ok(self.checkpoint.get(FILE).await?.is_some())
    }
}

pub async fn origin_in(checkpoint: &Storage) -> Result<Option<Origin>, Error> {
    Ok(checkpoint.get(FILE).await?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
}

/// Finds the stream's checkpoint through the table. Without a `name`, the table must have only one stream.
pub async fn stored_origin(table: &Location, name: Option<&str>, s3: Option<&S3Access>) -> Result<Origin, Error> {
    let metadata = Table::open(Storage::open(table, s3)?, String::new()).await?.snapshot.metadata;
    let streams: Vec<_> = registrations(metadata.as_ref()).collect();
    let choose =
        format!("choose with --name: {}", streams.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "));
    let chosen: Vec<_> = streams.iter().filter(|(known, _)| name.is_none_or(|name| name == *known)).collect();
    let checkpoint = match chosen[..] {
        [(_, only)] => stored_location(&only.checkpoint),
        // A stream that has not committed yet can only be found in its default place.
        [] => table.join("_landfall").join(name.unwrap_or("default")),
        _ => return Err(Error::refused(format!("several streams write to {table}"), choose)),
    };
    origin_in(&Storage::open(&checkpoint, s3)?).await?.ok_or_else(|| match (chosen.len(), streams.len()) {
        (0, 0) => Error::refused(
            format!("{table} is neither a contract file nor a table that landfall has loaded"),
            "correct the path",
        ),
        (0, _) => Error::refused(format!("no stream of that name writes to {table}"), choose),
        _ => Error::refused(
            format!("the stream's checkpoint {checkpoint} no longer holds its contract"),
            "give a contract file in place of the table",
        ),
    })
}
