//! The commands that look at a stream, or change it after the load. Each change is one receipt and one commit.

mod adopt;
mod alter;
mod inspect;
mod redo;
mod repair;
mod sql;
mod verify;

pub use adopt::Adoption;
pub use alter::{Alteration, SchemaEdit};
pub use inspect::Preview;
pub use redo::{Choice, Removal};
pub use repair::Repair;
pub use verify::Audit;

use landfall_contract::Glob;
use landfall_state::FileRecord;

use crate::{Error, Session};

impl Session {
    /// The records that a glob matches, in key order. A key that is given in full matches itself, whatever it holds.
    async fn matching(
        &self,
        glob: Option<&str>,
        wanted: impl Fn(&FileRecord) -> bool + Send + Sync,
    ) -> Result<Vec<FileRecord>, Error> {
        let exact = glob.map(|glob| self.contract().source.root.key_of(glob).unwrap_or_else(|| glob.into()));
        let known = self.stream.ledger.files(exact.as_slice()).await?;
        if let Some(Some(record)) = known.into_iter().next() {
            return Ok(Some(record).into_iter().filter(wanted).collect());
        }
        let glob = glob.map(Glob::new).transpose()?;
        Ok(self
            .stream
            .ledger
            .select(|record| glob.as_ref().is_none_or(|glob| glob.matches(&record.key)) && wanted(record))
            .await?)
    }
}
