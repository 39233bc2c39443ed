//! The `_metadata` column. Rows carry only their file's number and their index, until they are encoded.

use std::sync::{Arc, OnceLock};

use arrow::array::*;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field as ArrowField, Int32Type, UInt32Type};
use landfall_contract::Field;
use landfall_formats::{FileInfo, arrow_type};

/// A run of rows from one file.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub file: usize,
    pub rows: usize,
    pub first_row: u64,
}

pub(super) struct Origins<'a> {
    pub files: &'a [OnceLock<FileInfo>],
    /// The fields of the table's `_metadata`.
    pub fields: &'a [Field],
    pub run_id: &'a str,
    pub time_ms: i64,
}

/// The compact form: a struct of the file's number and the row's index.
pub(super) fn compact(segments: &[Segment]) -> ArrayRef {
    let rows = segments.iter().map(|segment| segment.rows).sum();
    let (mut files, mut indexes) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
    for segment in segments {
        files.resize(files.len() + segment.rows, segment.file as u32);
        indexes.extend(segment.first_row as i64..segment.first_row as i64 + segment.rows as i64);
    }
    structure(vec![("file", Arc::new(UInt32Array::from(files))), ("row", Arc::new(Int64Array::from(indexes)))])
}

impl Origins<'_> {
    /// The struct, with each value that is constant in a file as runs if `as_runs`, or else repeated for every row.
    pub fn expand(&self, compact: &ArrayRef, as_runs: bool) -> ArrayRef {
        let (numbers, rows) = (compact.as_struct().column(0).as_primitive::<UInt32Type>().values(), compact.len());
        let (mut files, mut ends) = (Vec::new(), Vec::new());
        for run in numbers.chunk_by(|a, b| a == b) {
            files.push(self.files[run[0] as usize].get().expect("a file is opened before it gives rows"));
            ends.push(ends.last().unwrap_or(&0) + run.len() as i32);
        }
        let spread = |values: ArrayRef| -> ArrayRef {
            let ends = if values.len() == ends.len() { ends.clone() } else { vec![rows as i32] };
            if as_runs {
                return Arc::new(RunArray::<Int32Type>::try_new(&ends.into(), &values).expect("the runs ascend"));
            }
            let starts = std::iter::once(0).chain(ends.iter().copied());
            let runs: UInt32Array = (0..)
                .zip(starts.zip(&ends))
                .flat_map(|(run, (start, end))| std::iter::repeat_n(run, (end - start) as usize))
                .collect();
            take(&values, &runs, None).expect("each run has a value")
        };
        let times = |times_ms: Vec<i64>| {
            Arc::new(
                TimestampMicrosecondArray::from_iter_values(times_ms.iter().map(|ms| ms * 1000)).with_timezone("UTC"),
            )
        };
        let column = |field: &Field| match field.name.to_lowercase().as_str() {
            "file_path" => spread(Arc::new(StringArray::from_iter_values(files.iter().map(|file| &file.url)))),
            "file_name" => spread(Arc::new(StringArray::from_iter_values(
                files.iter().map(|file| file.key.rsplit('/').next().unwrap_or_default()),
            ))),
            "file_size" => spread(Arc::new(Int64Array::from_iter_values(files.iter().map(|file| file.size as i64)))),
            "file_modification_time" => spread(times(files.iter().map(|file| file.modified_ms).collect())),
            "row_index" => compact.as_struct().column(1).clone(),
            "run_id" => spread(Arc::new(StringArray::from(vec![self.run_id]))),
            "ingestion_time" => spread(times(vec![self.time_ms])),
            _ => new_null_array(&arrow_type(&field.kind), rows),
        };
        structure(self.fields.iter().map(|field| (field.name.as_str(), column(field))).collect())
    }
}

pub(super) fn structure(columns: Vec<(&str, ArrayRef)>) -> ArrayRef {
    let field = |name: &str, kind: &DataType| Arc::new(ArrowField::new(name, kind.clone(), true));
    Arc::new(StructArray::from(
        columns.into_iter().map(|(name, column)| (field(name, column.data_type()), column)).collect::<Vec<_>>(),
    ))
}
