//! Finds a batch's schema by trying: a pass that meets a new field is abandoned, and the next has a column for it.

use std::sync::Arc;

use landfall_contract::Field;
use landfall_contract::options::Evolution;
use landfall_formats::{Evolver, Layout, Shape};

use super::pass::{Output, Pass, Purpose, Target};
use super::{Batch, Failure, Job, Report, Staged, needs_sample};
use crate::schema::blueprint::{self, Blueprint};
use crate::schema::history::{Difference, differences};
use crate::schema::inputs;
use crate::{Error, Stream};

/// After this many passes the schema stays as it is, and what does not fit is rescued.
const MAX_GROWING_PASSES: usize = 6;
/// Where only the names matter, a small sample is a good enough first guess.
const GUESS_FILES: usize = 32;
const GUESS_BYTES: u64 = 8 << 20;

pub(super) struct Stager<'a> {
    stream: &'a Stream,
    batch: &'a Batch,
    evolver: Evolver<'a>,
    settled: Vec<Field>,
    /// Each file's latest report, with the shapes of all its earlier ones.
    reports: Vec<Report>,
    /// What the sampled files outside the batch showed. It gives types, and columns only if none can be added later.
    advice: Shape,
    /// The files' shapes are known from end to end.
    fully_described: bool,
    passes: usize,
}

impl<'a> Stager<'a> {
    pub fn new(stream: &'a Stream, batch: &'a Batch) -> Result<Self, Error> {
        let evolver = blueprint::evolver(&stream.contract, &batch.base);
        let settled = blueprint::settled_fields(&stream.contract, &evolver, &batch.base)?;
        let reports = batch.jobs.iter().map(|_| Report::default()).collect();
        let mut stager = Self {
            stream,
            batch,
            evolver,
            settled,
            reports,
            advice: Shape::default(),
            fully_described: false,
            passes: 0,
        };
        let options = &stream.contract.options;
        if needs_sample(stream, &batch.base) {
            let thorough =
                (options.infer_types || stream.contract.format.is_typed() || !options.evolution.adds_columns())
                    && !batch.sample.is_empty();
            let guess = batch.jobs.iter().step_by(batch.jobs.len().div_ceil(GUESS_FILES).max(1)).cloned();
            if thorough {
                stager.sample(batch.sample.clone(), options.sample_bytes)?
            } else {
                stager.sample(guess.collect(), GUESS_BYTES)?
            }
        }
        Ok(stager)
    }

    fn sample(&mut self, jobs: Vec<Job>, budget_bytes: u64) -> Result<(), Error> {
        // The level that spends the budget when each file gives that much, or all that it has.
        let mut sizes: Vec<u64> = jobs.iter().map(|job| job.size_bytes).collect();
        sizes.sort_unstable();
        let (mut left, mut level) = (budget_bytes, budget_bytes);
        for (at, size) in sizes.iter().enumerate() {
            level = left / (sizes.len() - at) as u64;
            left -= level.min(*size);
        }
        let sampled = Batch { jobs, sample: Vec::new(), ..self.batch.clone() };
        let layout = Arc::new(Layout::new(&self.stream.contract, &self.evolver, self.settled.clone(), &self.settled));
        let passed = Pass::new(
            self.stream,
            &sampled,
            Purpose::Sample { file_bytes: level.max(1), total_bytes: budget_bytes },
            layout,
            None,
            0,
        )
        .run((0..sampled.jobs.len()).collect())?;
        let in_batch: foldhash::HashMap<&str, usize> =
            self.batch.jobs.iter().enumerate().map(|(at, job)| (job.key.as_str(), at)).collect();
        for (job, report) in sampled.jobs.iter().zip(passed.reports) {
            match in_batch.get(job.key.as_str()) {
                Some(at) => self.absorb(*at, report),
                None if report.failure.is_none() => self.advice.merge(&report.shape, self.max_fields()),
                None => {}
            }
        }
        Ok(())
    }

    fn absorb(&mut self, file: usize, mut report: Report) {
        let mut shape = std::mem::take(&mut self.reports[file].shape);
        shape.merge(&report.shape, self.max_fields());
        report.shape = shape;
        self.reports[file] = report;
    }

    fn max_fields(&self) -> usize {
        self.stream.contract.options.max_schema_columns.saturating_mul(2)
    }

    fn live_files(&self) -> Vec<usize> {
        (0..self.reports.len()).filter(|file| self.reports[*file].failure.is_none()).collect()
    }

    /// The columns that the files which have not failed call for.
    fn fields(&self) -> Result<Vec<Field>, Error> {
        let (evolution, mut fields, mut shape) =
            (self.stream.contract.options.evolution, self.settled.clone(), Shape::default());
        // Where the files can show these fields anew, their earlier types are a last resort.
        if self.fully_described || !evolution.adds_columns() {
            fields.extend(inputs::recall(&self.stream.contract, &self.batch.base, &self.settled));
        }
        if evolution.adds_columns() || needs_sample(self.stream, &self.batch.base) {
            self.live_files().into_iter().for_each(|file| shape.merge(&self.reports[file].shape, self.max_fields()));
            if evolution.adds_columns() {
                shape.refine(&self.advice, self.max_fields())
            } else {
                shape.merge(&self.advice, self.max_fields())
            }
            self.evolver.grow(&mut fields, &shape);
        }
        self.evolver.add_promised(&mut fields)?;
        Ok(fields)
    }

    fn blueprint(&mut self) -> Result<Option<Arc<Blueprint>>, Error> {
        let (base, fields) = (&self.batch.base, self.fields()?);
        let reusable = |earlier: &&Arc<Blueprint>| {
            earlier.layout.fields == fields && earlier.table.fields == base.fields && self.settled == fields
        };
        if let Some(earlier) = self.batch.blueprint.as_ref().filter(reusable) {
            return Ok(Some(earlier.clone()));
        }
        let nothing_known = self.live_files().iter().all(|file| self.reports[*file].shape.is_empty());
        match Blueprint::new(&self.stream.contract, &self.evolver, base, fields, &self.settled) {
            Ok(blueprint) => Ok(Some(Arc::new(blueprint))),
            // A rule or partition_by may name a column that only the files further on have.
            Err(_) if !self.fully_described && self.stream.contract.options.evolution.adds_columns() => {
                self.fully_described = true;
                self.sample(
                    self.live_files().into_iter().map(|file| self.batch.jobs[file].clone()).collect(),
                    u64::MAX,
                )?;
                self.blueprint()
            }
            Err(_) if nothing_known && needs_sample(self.stream, base) => Ok(None),
            Err(refusal) => Err(refusal.into()),
        }
    }

    pub fn foresee(mut self) -> Result<Staged, Error> {
        let options = &self.stream.contract.options;
        if options.evolution.adds_columns() && !needs_sample(self.stream, &self.batch.base) {
            self.sample(self.batch.sample.clone(), GUESS_BYTES)?;
        }
        let blueprint = self.blueprint()?;
        Ok(Staged { blueprint, reports: self.reports, ..Staged::default() })
    }

    pub fn stage(mut self) -> Result<Staged, Error> {
        let evolution = self.stream.contract.options.evolution;
        loop {
            let Some(blueprint) = self.blueprint()? else { return self.without_columns() };
            self.passes += 1;
            let (live, growing) = (self.live_files(), self.passes <= MAX_GROWING_PASSES);
            let evolver = (growing && (evolution.adds_columns() || evolution == Evolution::FailOnNewColumns))
                .then_some(&self.evolver);
            let passed = Pass::new(
                self.stream,
                self.batch,
                Purpose::Load(&blueprint),
                blueprint.layout.clone(),
                evolver,
                self.passes,
            )
            .run(live.clone())?;
            let mut reports: Vec<Option<Report>> = passed.reports.into_iter().map(Some).collect();
            live.iter().for_each(|file| self.absorb(*file, reports[*file].take().unwrap_or_default()));

            if let Some((field, url)) =
                self.first_new_field(&blueprint.layout.fields).filter(|_| evolution == Evolution::FailOnNewColumns)
            {
                self.discard(passed.outputs);
                let fix = "add it to `schema` or schemaHints, change schemaEvolutionMode, or set the file aside with `landfall undo`";
                return Err(Error::stopped(
                    format!("{url} has the new field `{field}`, and schemaEvolutionMode is failOnNewColumns"),
                    fix,
                ));
            }
            let failed = |file: &usize| self.reports[*file].failure.is_some();
            let soiled = live
                .iter()
                .any(|file| failed(file) && self.reports[*file].has_output && !self.batch.jobs[*file].has_own_output());
            if passed.abandoned || soiled || (live.iter().any(failed) && self.fields()? != blueprint.layout.fields) {
                self.discard(passed.outputs);
                continue;
            }
            let (dropped, kept): (Vec<Output>, Vec<Output>) =
                passed.outputs.into_iter().partition(|output| output.owner.as_ref().is_some_and(failed));
            self.discard(dropped);
            let files = |target: Target| {
                kept.iter().filter(|output| output.target == target).map(|output| output.file.clone()).collect()
            };
            let cause = |difference: Difference| {
                let file = self
                    .live_files()
                    .into_iter()
                    .find(|file| self.reports[*file].shape.has(&difference.source_names))?;
                Some((difference.names.join("."), self.url(file)))
            };
            let causes = differences(&blueprint.layout.fields, &self.settled).into_iter().filter_map(cause).collect();
            return Ok(Staged {
                data_files: files(Target::Table),
                quarantine_files: files(Target::Quarantine),
                blueprint: Some(blueprint),
                reports: self.reports,
                causes,
            });
        }
    }

    /// No file has a field, so the contract's expressions have nothing to run on. Files without rows load all the same.
    fn without_columns(mut self) -> Result<Staged, Error> {
        let mut plain = (*self.stream.contract).clone();
        (plain.rules, plain.shaping, plain.target.partition_by) = Default::default();
        let (stream, live) = (Stream { contract: Arc::new(plain), ..self.stream.clone() }, self.live_files());
        let blueprint = Blueprint::new(&stream.contract, &self.evolver, &self.batch.base, Vec::new(), &[])?;
        let passed = Pass::new(&stream, self.batch, Purpose::Load(&blueprint), blueprint.layout.clone(), None, 0)
            .run(live.clone())?;
        self.discard(passed.outputs);
        for (file, mut report) in passed.reports.into_iter().enumerate().filter(|(file, _)| live.contains(file)) {
            if report.counts.rows_written > 0 {
                report.fail(Failure::Unreadable("none of its records has a field, and the contract needs columns; check the format, or give a `schema`".into()));
            }
            self.reports[file] = report;
        }
        Ok(Staged { reports: self.reports, ..Staged::default() })
    }

    fn first_new_field(&self, fields: &[Field]) -> Option<(String, String)> {
        self.live_files().into_iter().filter(|file| !self.reports[*file].shape.is_empty()).find_map(|file| {
            let mut grown = fields.to_vec();
            self.evolver.grow(&mut grown, &self.reports[file].shape);
            Some((differences(&grown, fields).first()?.source_names.join("."), self.url(file)))
        })
    }

    fn url(&self, file: usize) -> String {
        self.stream.contract.source.root.url_of(&self.batch.jobs[file].key)
    }

    /// No receipt will ever name these files. If one cannot be deleted, `maintain` takes it later.
    fn discard(&self, outputs: Vec<Output>) {
        for Output { target, file, .. } in outputs {
            let _ = self.stream.threads.wait(target.storage(self.stream).delete(&file.path));
        }
    }
}
