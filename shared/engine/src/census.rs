//! Finds and counts a source file's rows in a table, by `_metadata.file_path` and `run_id`.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::{Int64Type, TimestampMicrosecondType};
use futures::{StreamExt, TryStreamExt};
use landfall_contract::{Field, METADATA_COLUMN, Type};
use landfall_state::{Decision, Runs};
use landfall_table::{LiveFile, RowRange, Storage};
use serde_json::Value;

use crate::schema::blueprint::metadata_fields;
use crate::{Error, Session};

const FILES_IN_FLIGHT: usize = 8;
/// No file has this many rows; the bound keeps a stray value from taking the memory.
const MAX_ROW_INDEX: i64 = 1 << 34;

/// Rows by their file's URL and their batch.
#[derive(Default)]
pub(crate) struct RowSet(BTreeMap<String, Vec<Runs>>);

impl RowSet {
    pub fn new<'a>(ranges: impl IntoIterator<Item = &'a RowRange>) -> Self {
        let mut set = Self::default();
        ranges.into_iter().for_each(|range| set.0.entry(range.file_path.clone()).or_default().push(range.runs.clone()));
        set
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn marks(&self, paths: &ArrayRef, run_ids: &ArrayRef) -> BooleanArray {
        let holds = |(path, run_id): (Option<&str>, Option<&str>)| {
            Some(self.0.get(path?)?.iter().any(|runs| run_id.is_some_and(|id| runs.contains(id))))
        };
        paths
            .as_string::<i32>()
            .iter()
            .zip(run_ids.as_string::<i32>())
            .map(|row| Some(holds(row) == Some(true)))
            .collect()
    }

    /// Whether a file's statistics leave room for one of the rows. `parent` is the struct that holds the two columns.
    pub fn may_be_in(&self, file: &LiveFile, parent: Option<&str>) -> bool {
        let statistics = file.statistics();
        let bound = |side: &str, name: &str| {
            parent.map_or(&statistics[side], |parent| &statistics[side][parent]).get(name).and_then(Value::as_str)
        };
        // Another engine may have cut a maximum short.
        let below =
            |value: &str, name: &str| bound("maxValues", name).is_none_or(|max| value <= max || value.starts_with(max));
        let from = bound("minValues", "file_path").unwrap_or("").to_string();
        let mut runs = self.0.range(from..).take_while(|(path, _)| below(path, "file_path")).flat_map(|(_, runs)| runs);
        runs.any(|Runs(first, last)| {
            below(&first.0, "run_id") && bound("minValues", "run_id").is_none_or(|min| last.0.as_str() >= min)
        })
    }
}

/// One batch's rows of one file.
#[derive(Default)]
pub(crate) struct Load {
    pub rows: u64,
    /// Rows whose `row_index` stands more than once.
    pub doubled: u64,
    pub file_size: u64,
    pub modified_ms: i64,
    pub ingested_ms: i64,
    seen: Vec<u64>,
}

/// Loads by the file's URL, then by `run_id`.
pub(crate) type Census = BTreeMap<String, BTreeMap<String, Load>>;

async fn take_census(storage: &Storage, files: &[LiveFile]) -> Result<Census, Error> {
    let column = [Field::new(
        METADATA_COLUMN,
        Type::Struct(metadata_fields().into_iter().filter(|field| field.name != "file_name").collect()),
    )];
    let mut batches = futures::stream::iter(files)
        .map(|file| storage.read_rows(file, &column))
        .buffered(FILES_IN_FLIGHT)
        .try_flatten();
    let mut census = Census::new();
    while let Some(batch) = batches.try_next().await? {
        let [paths, sizes, modified, indexes, run_ids, ingested] = batch.column(0).as_struct().columns() else {
            unreachable!("six fields were asked for")
        };
        let (paths, run_ids, indexes) =
            (paths.as_string::<i32>(), run_ids.as_string::<i32>(), indexes.as_primitive::<Int64Type>());
        let time_ms =
            |times: &ArrayRef, row| times.as_primitive::<TimestampMicrosecondType>().value(row).div_euclid(1000);
        let rows: Vec<usize> =
            (0..batch.num_rows()).filter(|row| paths.is_valid(*row) && run_ids.is_valid(*row)).collect();
        for run in rows.chunk_by(|a, b| paths.value(*a) == paths.value(*b) && run_ids.value(*a) == run_ids.value(*b)) {
            let load =
                census.entry(paths.value(run[0]).into()).or_default().entry(run_ids.value(run[0]).into()).or_default();
            (load.file_size, load.modified_ms, load.ingested_ms) = (
                sizes.as_primitive::<Int64Type>().value(run[0]) as u64,
                time_ms(modified, run[0]),
                time_ms(ingested, run[0]),
            );
            load.rows += run.len() as u64;
            for index in run.iter().map(|row| indexes.value(*row)).filter(|index| (0..MAX_ROW_INDEX).contains(index)) {
                let (word, bit) = (index as usize / 64, 1 << (index % 64));
                load.seen.resize(load.seen.len().max(word + 1), 0);
                load.doubled += u64::from(load.seen[word] & bit != 0);
                load.seen[word] |= bit;
            }
        }
    }
    Ok(census)
}

impl Session {
    /// Where the rows of these files are, under each root that the source has had.
    pub(crate) fn row_ranges<'a>(
        &self,
        files: impl Iterator<Item = (&'a String, &'a Option<Decision>)>,
    ) -> Vec<RowRange> {
        let roots = self.roots();
        let loads = files.filter_map(|(key, decision)| Some((key, decision.as_ref()?.runs.as_ref()?)));
        loads
            .flat_map(|(key, runs)| {
                roots.iter().map(|root| RowRange { file_path: root.url_of(key), runs: runs.clone() })
            })
            .collect()
    }

    /// The table's rows of this stream's files, by key and then by `run_id`. With `only`, other files may be left out.
    pub(crate) async fn census(&self, only: Option<&RowSet>) -> Result<Census, Error> {
        let mut files = self.table.live_files().await?;
        files.retain(|file| only.is_none_or(|rows| rows.may_be_in(file, Some(METADATA_COLUMN))));
        let (roots, mut by_key) = (self.roots(), Census::new());
        for (url, loads) in take_census(&self.stream.table, &files).await? {
            if let Some(key) =
                roots.iter().find_map(|root| root.key_of(&url)).filter(|key| self.contract().source.matches(key))
            {
                by_key.entry(key).or_default().extend(loads);
            }
        }
        Ok(by_key)
    }
}

/// The rows that the census has of a file since the first of `runs`, and how many of them are doubles.
pub(crate) fn rows_since(census: &Census, key: &str, runs: Option<&Runs>) -> (u64, u64) {
    let loads =
        census.get(key).zip(runs).into_iter().flat_map(|(loads, Runs(first, _))| loads.range(first.0.clone()..));
    loads.fold((0, 0), |(rows, doubled), (_, load)| (rows + load.rows, doubled + load.doubled))
}
