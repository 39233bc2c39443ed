//! Everything that can be refused before a byte is written.

use std::sync::Arc;

use landfall_state::{RunId, Sighting, discover};

use crate::schema::blueprint::{self, Blueprint};
use crate::stage::{self, Batch, Job, Staged};
use crate::{Error, Session};

/// A sample comes from among this many files, so that it costs the same in a source of any size.
const LISTED_FILES: usize = 50_000;

impl Session {
    /// Refuses a contract that does not go with its table or its files.
    pub async fn preflight(&mut self) -> Result<(), Error> {
        self.admit()?;
        self.check_for_spark().await?;
        self.check_other_readers().await?;
        let (contract, mut base) = (self.stream.contract.clone(), self.base());
        let evolver = blueprint::evolver(&contract, &base);
        let mut fields = blueprint::settled_fields(&contract, &evolver, &base)?;
        evolver.add_promised(&mut fields)?;
        let first = stage::needs_sample(&self.stream, &base);
        match Blueprint::new(&contract, &evolver, &base, fields.clone(), &fields) {
            Ok(blueprint) if !first || contract.target.partition_by.is_empty() => {
                self.blueprint = (!first).then(|| Arc::new(blueprint))
            }
            // The files may bring the columns that it lacks.
            _ => drop(self.foresee(!contract.options.evolution.adds_columns()).await?),
        }
        base.properties.extend(contract.target.properties.iter().cloned());
        Ok(self.table.snapshot.check_writable(Some(&base))?)
    }

    /// Samples the source's newest files, as a batch of them would. Also returns those files.
    pub(crate) async fn foresee(&self, thorough: bool) -> Result<(Staged, Vec<Sighting>), Error> {
        let mut files = discover::list_first(&*self.stream.source, LISTED_FILES).await?.files;
        files.sort_by_key(|file| file.version.modified_ms);
        files.drain(..files.len().saturating_sub(self.contract().options.sample_files));
        let jobs: Vec<Job> =
            files.iter().map(|file| Job { key: file.key.clone(), size_bytes: file.version.size, pin: None }).collect();
        let sample = if thorough { jobs.clone() } else { Vec::new() };
        let batch = Batch {
            jobs,
            run_id: RunId::default(),
            time_ms: self.stream.now_ms(),
            base: self.base(),
            sample,
            blueprint: None,
            meter: Arc::default(),
        };
        Ok((stage::foresee(&self.stream, batch).await?, files))
    }
}
