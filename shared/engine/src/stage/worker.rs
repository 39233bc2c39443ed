//! One thread of a pass: it decodes the files that it is given, and encodes their rows into data files of its own.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Once};

use landfall_formats::{Decoded, FileInfo, ReadError, Reader, Rows};
use landfall_table::DataWriter;

use super::Failure;
use super::input::FileInput;
use super::origin::Segment;
use super::pass::{Pass, Purpose, Target};
use super::queue::{OpenFile, Queue, Turn};
use super::screen::screen;
use crate::Error;
use crate::evidence::tables::QUARANTINE;

/// A data file is closed at this size, so that storing it overlaps with decoding the next.
const DATA_FILE_BYTES: usize = 16 << 20;
/// Batches of one piece that wait for their row numbers, before the thread waits too.
const MAX_WAITING_BATCHES: usize = 8;

pub(super) struct Worker<'a> {
    pass: &'a Pass<'a>,
    rows: Rows,
    segments: Vec<Segment>,
    writers: Option<[DataWriter<'a>; 2]>,
    /// The large file that the writers hold alone.
    owner: Option<usize>,
}

impl<'a> Worker<'a> {
    pub fn run(pass: &'a Pass<'a>, queue: &Queue, number: usize) -> Result<(), Error> {
        let mut worker = Self { pass, rows: Rows::new(&pass.layout), segments: Vec::new(), writers: None, owner: None };
        if let Purpose::Load(blueprint) = pass.purpose {
            let (name, at) = (format!("{}-{}-{number}", pass.batch.run_id.0, pass.number), pass.metadata_column());
            let expand = Box::new(move |columns: &mut Vec<_>| columns[at] = pass.origins().expand(&columns[at], true));
            let quarantine = DataWriter::new(&QUARANTINE.metadata([0, 0], 0), name.clone(), DATA_FILE_BYTES, None)?;
            worker.writers =
                Some([DataWriter::new(&blueprint.table, name, DATA_FILE_BYTES, Some(expand))?, quarantine]);
        }
        while let Some(open) = queue.take() {
            let owner = pass.batch.jobs[open.file].has_own_output().then_some(open.file);
            if owner != worker.owner {
                worker.close_files()?;
                worker.owner = owner;
            }
            while worker.take_turn(&open, queue)? {}
        }
        worker.close_files()
    }

    /// Decodes the file's next stretch. Returns whether there may be another.
    fn take_turn(&mut self, open: &OpenFile, queue: &Queue) -> Result<bool, Error> {
        let (pass, file) = (self.pass, open.file);
        if open.has_helpers() {
            self.write_rows()?;
        }
        let mut turn = open.turn.lock();
        if open.is_done() || pass.is_over(file) {
            open.finish();
            return Ok(false);
        }
        let input = match self.opened(&mut turn, file, queue) {
            Ok(input) => input,
            Err(failure) => {
                open.finish();
                pass.reports[file].lock().fail(failure);
                return Ok(false);
            }
        };
        let ticket = turn.next_ticket;
        turn.next_ticket += 1;
        let sampling = pass.is_sampling();
        self.rows.set_file(pass.files[file].get().expect("it is open"), sampling);
        let reader = &mut turn.open.as_mut().expect("it is open").1;
        let outcome = match if open.has_helpers() { guarded(|| reader.split()) } else { Ok(None) } {
            Ok(Some(mut piece)) => {
                drop(turn);
                self.read_piece(&mut *piece, open, ticket)?
            }
            split => {
                let before = self.rows.len();
                let more = split.and_then(|_| self.read(&mut **reader, file));
                if more != Ok(true) {
                    open.finish();
                }
                drop(turn);
                let rows = self.rows.len() - before;
                self.segments.push(Segment { file, rows, first_row: open.claim(ticket, rows, true) });
                more
            }
        };
        match outcome {
            Ok(true) => {}
            Ok(false) if sampling => {}
            Ok(false) => {
                let hash = input.hash();
                let mut report = pass.reports[file].lock();
                hash.map(|hash| report.hash = Some(hash)).unwrap_or_else(|error| report.fail(Failure::Source(error)));
            }
            Err(ReadError(reason)) => {
                pass.reports[file].lock().fail(input.failure().map_or(Failure::Unreadable(reason), Failure::Source))
            }
        }
        if self.rows.is_full() {
            self.write_rows()?;
        }
        Ok(true)
    }

    fn opened(&self, turn: &mut Turn, file: usize, queue: &Queue) -> Result<Arc<FileInput>, Failure> {
        if let Some((input, _)) = &turn.open {
            return Ok(input.clone());
        }
        let (pass, job) = (self.pass, &self.pass.batch.jobs[file]);
        let input = FileInput::open(&queue.fetcher, &job.key, job.pin.as_ref(), turn.first_read.take())
            .map_err(Failure::Source)?;
        let (size, modified_ms) = (input.version.size, input.version.modified_ms);
        let info = pass.files[file].get_or_init(|| FileInfo {
            key: job.key.clone(),
            url: pass.stream.contract.source.root.url_of(&job.key),
            size,
            modified_ms,
        });
        pass.reports[file].lock().version = Some(input.version.clone());
        let reader = guarded(|| landfall_formats::open(input.clone(), info, &pass.layout));
        let reader =
            reader.map_err(|ReadError(reason)| input.failure().map_or(Failure::Unreadable(reason), Failure::Source))?;
        Ok(turn.open.insert((input, reader)).0.clone())
    }

    /// One call of a reader. After an error it has added no row.
    fn read(&mut self, reader: &mut dyn Reader, file: usize) -> Result<bool, ReadError> {
        let before = self.rows.len();
        let more = guarded(|| reader.read(&mut self.rows)).inspect_err(|_| self.rows.truncate(before));
        self.pass.note(file, self.rows.take_tally());
        more
    }

    /// Decodes a piece while other threads decode its neighbours, and only then learns where its rows stand.
    fn read_piece(
        &mut self,
        piece: &mut dyn Reader,
        open: &OpenFile,
        ticket: u64,
    ) -> Result<Result<bool, ReadError>, Error> {
        // The threads behind this one wait for its last claim, so an error is held back until that is made.
        let mut written = self.write_rows();
        loop {
            let (mut waiting, mut more) = (Vec::new(), Ok(true));
            while more == Ok(true) && waiting.len() < MAX_WAITING_BATCHES {
                more = self.read(piece, open.file);
                waiting.push(self.rows.finish());
            }
            let last = more != Ok(true);
            let mut first_row = open.claim(ticket, waiting.iter().map(|decoded| decoded.rows).sum(), last);
            for decoded in waiting {
                let segment = Segment { file: open.file, rows: decoded.rows, first_row };
                first_row += decoded.rows as u64;
                written = written.and_then(|()| self.write(decoded, &[segment]));
            }
            if last {
                return written.map(|()| more.map(|_| true));
            }
        }
    }

    fn write_rows(&mut self) -> Result<(), Error> {
        let mut segments = std::mem::take(&mut self.segments);
        segments.retain(|segment| segment.rows > 0);
        if self.rows.is_empty() && !self.rows.is_full() {
            return Ok(());
        }
        let decoded = self.rows.finish();
        self.write(decoded, &segments)
    }

    fn write(&mut self, decoded: Decoded, segments: &[Segment]) -> Result<(), Error> {
        let (pass, owner) = (self.pass, self.owner);
        let Some([data, quarantine]) = self.writers.as_mut().filter(|_| decoded.rows > 0 && !pass.is_sampling()) else {
            return Ok(());
        };
        let screened = screen(pass, decoded, segments)?;
        data.write(screened.rows, &mut |encoded| pass.store(Target::Table, owner, encoded))?;
        quarantine.write(screened.quarantined, &mut |encoded| pass.store(Target::Quarantine, owner, encoded))?;
        Ok(())
    }

    fn close_files(&mut self) -> Result<(), Error> {
        self.write_rows()?;
        let (pass, owner) = (self.pass, self.owner);
        if let Some([data, quarantine]) = self.writers.as_mut().filter(|_| !pass.abandoned.load(Ordering::Relaxed)) {
            data.flush(&mut |encoded| pass.store(Target::Table, owner, encoded))?;
            quarantine.flush(&mut |encoded| pass.store(Target::Quarantine, owner, encoded))?;
        }
        Ok(())
    }
}

thread_local!(static IN_READER: Cell<bool> = const { Cell::new(false) });

/// Turns a reader's panic into its file's failure. The panic's message could quote data, so it is not printed.
pub(crate) fn guarded<T>(read: impl FnOnce() -> Result<T, ReadError>) -> Result<T, ReadError> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !IN_READER.get() {
                usual(panic)
            }
        }));
    });
    IN_READER.set(true);
    let outcome = catch_unwind(AssertUnwindSafe(read));
    IN_READER.set(false);
    outcome.unwrap_or_else(|_| {
        Err(ReadError("its reader broke down on it, so it is most likely damaged; upload it again".into()))
    })
}
