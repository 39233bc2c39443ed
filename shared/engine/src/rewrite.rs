//! The one rewrite primitive: read data files, transform their rows, and write new files for a commit to swap in.

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::{filter_record_batch, not};
use arrow::error::ArrowError;
use futures::{Stream as Batches, StreamExt, TryStreamExt};
use landfall_contract::{Field, METADATA_COLUMN, Refusal, Type};
use landfall_state::{FileRecord, back_off};
use landfall_table::{Commit, Committed, DataFile, DataWriter, LiveFile, Metadata, Storage, Table};

use crate::census::RowSet;
use crate::commit::{MAX_FAILURES, Proposal};
use crate::{Error, Session, Stream};

pub(crate) const REWRITTEN_FILE_BYTES: usize = 64 << 20;
const FILES_IN_FLIGHT: usize = 4;

/// Reads `fields` of some data files, in order.
pub(crate) fn read_files<'a>(
    storage: &'a Storage,
    files: &'a [LiveFile],
    fields: &'a [Field],
) -> impl Batches<Item = Result<RecordBatch, Error>> + 'a {
    futures::stream::iter(files)
        .map(|file| storage.read_rows(file, fields))
        .buffered(FILES_IN_FLIGHT)
        .try_flatten()
        .map_err(Error::from)
}

/// Stores batches of the table's columns as new data files. One batch and one file are in memory at a time.
pub(crate) async fn write_files(
    stream: &Stream,
    to: &Storage,
    table: &Metadata,
    batches: impl Batches<Item = Result<Vec<ArrayRef>, Error>>,
) -> Result<Vec<DataFile>, Error> {
    let mut writer = DataWriter::new(table, stream.fresh_id(), REWRITTEN_FILE_BYTES, None)?;
    let (mut batches, mut files, mut more) = (std::pin::pin!(batches), Vec::new(), true);
    while more {
        let mut finished = Vec::new();
        match batches.try_next().await? {
            Some(columns) => writer.write(columns, &mut |encoded| finished.push(encoded))?,
            None => more = writer.flush(&mut |encoded| finished.push(encoded)).map(|()| false)?,
        }
        for encoded in finished {
            to.put(&encoded.file.path, encoded.bytes).await?;
            files.push(encoded.file);
        }
    }
    Ok(files)
}

pub(crate) async fn rewrite(
    stream: &Stream,
    table: &Table,
    files: &[LiveFile],
    into: &Metadata,
    mut transform: impl FnMut(RecordBatch) -> Result<Vec<ArrayRef>, ArrowError>,
) -> Result<Vec<DataFile>, Error> {
    let fields = table.snapshot.metadata.as_ref().map_or(&[][..], |metadata| &metadata.fields);
    let batches = read_files(&table.storage, files, fields).map(|batch| Ok(transform(batch?)?));
    write_files(stream, &table.storage, into, batches).await
}

pub(crate) fn without(batch: &RecordBatch, marked: &BooleanArray) -> Result<Vec<ArrayRef>, ArrowError> {
    Ok(filter_record_batch(batch, &not(marked)?)?.columns().to_vec())
}

/// Of the `candidates`, those in which `marks` finds a row when it is given `columns`.
pub(crate) async fn files_with(
    storage: &Storage,
    candidates: Vec<LiveFile>,
    columns: &[Field],
    marks: impl Fn(&RecordBatch) -> BooleanArray,
) -> Result<Vec<LiveFile>, Error> {
    let marks = &marks;
    let check = async |file: LiveFile| {
        let found =
            storage.read_rows(&file, columns).await?.try_any(async |batch| marks(&batch).true_count() > 0).await?;
        Ok::<_, Error>(found.then_some(file))
    };
    futures::stream::iter(candidates)
        .map(check)
        .buffered(FILES_IN_FLIGHT)
        .try_filter_map(async |file| Ok(file))
        .try_collect()
        .await
}

/// Makes a commit that has no receipt. Returns false if it may not have landed: refresh, look, and decide again.
pub(crate) async fn try_commit(
    stream: &Stream,
    table: &mut Table,
    commit: &Commit<'_>,
    tries: u32,
) -> Result<bool, Error> {
    table.snapshot.check_writable(commit.metadata)?;
    match table.commit(commit).await? {
        Committed::Yes => {
            table.checkpoint_if_due().await;
            Ok(true)
        }
        Committed::Unknown(Some(error)) if tries >= MAX_FAILURES => Err(error.into()),
        Committed::Unknown(_) => {
            back_off(&*stream.ledger.environment, tries).await;
            Ok(false)
        }
    }
}

impl Session {
    /// The data files that hold rows of these source files.
    pub(crate) async fn files_holding(&self, rows: &RowSet) -> Result<Vec<LiveFile>, Error> {
        let mut candidates = if rows.is_empty() { Vec::new() } else { self.table.live_files().await? };
        candidates.retain(|file| rows.may_be_in(file, Some(METADATA_COLUMN)));
        let column = Field::new(
            METADATA_COLUMN,
            Type::Struct(["file_path", "run_id"].map(|name| Field::new(name, Type::String)).into()),
        );
        let files = files_with(&self.stream.table, candidates, &[column], |batch| marks(rows, batch)).await?;
        self.check_removable(&files)?;
        Ok(files)
    }

    pub(crate) fn check_removable(&self, files: &[LiveFile]) -> Result<(), Refusal> {
        if !files.is_empty() && self.metadata().is_some_and(|metadata| metadata.is_on("delta.appendOnly")) {
            return Err(Refusal::new(
                "the table is append-only, and this would remove rows",
                "set its property delta.appendOnly to false",
            ));
        }
        Ok(())
    }

    /// Has a proposal take these files' earlier rows out of the table.
    pub(crate) async fn remove_rows(&self, proposal: &mut Proposal, records: &[&FileRecord]) -> Result<(), Error> {
        proposal.receipt.removed_rows = self.row_ranges(records.iter().map(|record| (&record.key, &record.decision)));
        let rows = RowSet::new(&proposal.receipt.removed_rows);
        if !rows.is_empty() {
            (proposal.removes, proposal.scanned_version) =
                (self.files_holding(&rows).await?, Some(self.table.snapshot.version));
            let kept = rewrite(&self.stream, &self.table, &proposal.removes, &self.base(), |batch| {
                without(&batch, &marks(&rows, &batch))
            })
            .await?;
            proposal.adds.extend(kept);
        }
        Ok(())
    }
}

fn marks(rows: &RowSet, batch: &RecordBatch) -> BooleanArray {
    let part = |name: &str| batch.column_by_name(METADATA_COLUMN)?.as_struct().column_by_name(name);
    part("file_path")
        .zip(part("run_id"))
        .map_or_else(|| vec![false; batch.num_rows()].into(), |(paths, run_ids)| rows.marks(paths, run_ids))
}
