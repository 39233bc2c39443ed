//! The table's data files and their statistics. Only rewrites, audits and SQL need them; an ordinary batch never does.

use std::collections::BTreeMap;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::{DataFile, Table, TableError};

#[derive(Clone, Debug)]
pub struct LiveFile {
    pub logged_path: String,
    pub size_bytes: u64,
    pub partition_values: BTreeMap<String, Option<String>>,
    pub has_deletion_vector: bool,
    stats: Option<String>,
}

impl From<&DataFile> for LiveFile {
    /// For reading a file that is in no log.
    fn from(file: &DataFile) -> Self {
        let (logged_path, partition_values) = (file.path.replace('%', "%25"), file.partition_values.clone());
        Self { logged_path, size_bytes: file.size_bytes, partition_values, has_deletion_vector: false, stats: None }
    }
}

impl LiveFile {
    /// The file's name below the table.
    pub fn path(&self) -> String {
        percent_decode_str(&self.logged_path).decode_utf8_lossy().into_owned()
    }

    /// Delta's statistics, or null if the writer left none.
    pub fn statistics(&self) -> Value {
        self.stats.as_deref().and_then(|stats| serde_json::from_str(stats).ok()).unwrap_or_default()
    }
}

impl Table {
    /// The files of the snapshot's version, in order of their paths.
    pub async fn live_files(&self) -> Result<Vec<LiveFile>, TableError> {
        if self.snapshot.version < 0 {
            return Ok(Vec::new());
        }
        let files = self.with_kernel(Some(self.snapshot.version), |snapshot, engine| {
            let mut files = Vec::new();
            for found in snapshot.clone().scan_builder().build()?.scan_metadata(engine)? {
                let (data, chosen) = found?.scan_files.into_parts();
                let batch = RecordBatch::from(ArrowEngineData::try_from_engine_data(data)?);
                // Rows past the end of the selection count as chosen.
                files.extend(
                    (0..batch.num_rows())
                        .filter(|row| chosen.get(*row) != Some(&false))
                        .map(|row| live_file(&batch, row)),
                );
            }
            Ok(files.into_iter().collect::<Option<Vec<_>>>())
        });
        let mut files = files.await?.ok_or_else(|| self.damaged("its file list has an unknown form"))?;
        files.sort_by(|a, b| a.logged_path.cmp(&b.logged_path));
        Ok(files)
    }
}

fn live_file(batch: &RecordBatch, row: usize) -> Option<LiveFile> {
    let text = |array: &dyn Array, row: usize| {
        array.as_string_opt::<i32>().filter(|texts| texts.is_valid(row)).map(|texts| texts.value(row).to_string())
    };
    let partitions = batch
        .column_by_name("fileConstantValues")?
        .as_struct_opt()?
        .column_by_name("partitionValues")?
        .as_map_opt()?
        .value(row);
    Some(LiveFile {
        logged_path: text(batch.column_by_name("path")?, row)?,
        size_bytes: batch.column_by_name("size")?.as_primitive_opt::<Int64Type>()?.value(row) as u64,
        partition_values: (0..partitions.len())
            .map(|at| Some((text(partitions.column(0), at)?, text(partitions.column(1), at))))
            .collect::<Option<_>>()?,
        has_deletion_vector: batch.column_by_name("deletionVector")?.is_valid(row),
        stats: text(batch.column_by_name("stats")?, row),
    })
}
