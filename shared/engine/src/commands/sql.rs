//! `sql`: the target, the file state and the evidence, as tables for read-only queries.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use futures::{StreamExt, TryStreamExt, stream};
use landfall_contract::{Field, ddl};
use landfall_formats::arrow_field;
use landfall_quality::{Rows, SqlTable};
use landfall_table::Table;

use super::inspect::{FILE_COLUMNS, file_row};
use crate::evidence::{columns_of, tables};
use crate::schema::blueprint::add_own_columns;
use crate::{Error, Session, Stream};

const FILES_IN_FLIGHT: usize = 4;
const BATCH_ROWS: usize = 8192;

impl Session {
    pub async fn sql(&self, query: &str) -> Result<(SchemaRef, Rows), Error> {
        let mut own = Vec::new();
        add_own_columns(self.contract(), &mut own)?;
        let table_name =
            self.contract().target.display_name.rsplit(['.', '/']).next().unwrap_or_default().to_lowercase();
        let mut tables = vec![file_table(self.stream.clone())];
        for spec in tables::ALL.into_iter().filter(|spec| query.to_lowercase().contains(spec.name)) {
            tables.push(delta_table(vec![spec.name.into()], self.evidence_table(spec).await?, spec.fields()));
        }
        // A table in a catalog also answers to its own name.
        let names = std::iter::once("target".into()).chain(self.contract().target.catalog.as_ref().map(|_| table_name));
        tables.insert(0, delta_table(names.collect(), self.table.clone(), own));
        let evidence = tables::ALL.map(|spec| spec.name).join(", ");
        landfall_quality::query(query, tables).await.map_err(|reason| {
            let fix = format!("write one SELECT over target, cloud_files_state, {evidence}");
            Error::refused(format!("the query cannot run: {reason}"), fix)
        })
    }
}

/// A table that does not exist yet is empty, with the columns `if_absent`.
fn delta_table(names: Vec<String>, table: Table, if_absent: Vec<Field>) -> SqlTable {
    let fields = table.snapshot.metadata.as_ref().map_or(if_absent, |metadata| metadata.fields.clone());
    let scan = move |fields: Vec<Field>| {
        let table = table.clone();
        let rows = async move {
            let (files, storage, fields) = (table.live_files().await?, table.storage, Arc::new(fields));
            let open = move |file| {
                let (storage, fields) = (storage.clone(), fields.clone());
                async move { storage.read_rows(&file, &fields).await }
            };
            Ok::<_, landfall_table::TableError>(stream::iter(files).map(open).buffered(FILES_IN_FLIGHT).try_flatten())
        };
        stream::once(rows).try_flatten().map_err(|error| ArrowError::ExternalError(error.into())).boxed()
    };
    SqlTable { names, fields, scan: Arc::new(scan) }
}

fn file_table(of: Stream) -> SqlTable {
    let scan = move |fields: Vec<Field>| {
        let of = of.clone();
        let rows = async move {
            let records = of.ledger.select(|_| true).await.map_err(|error| ArrowError::ExternalError(error.into()))?;
            let schema = Arc::new(Schema::new(fields.iter().map(arrow_field).collect::<Vec<_>>()));
            let batch = move |records: Vec<_>| {
                let rows: Vec<_> = records.iter().map(|record| file_row(&of, record)).collect();
                RecordBatch::try_new_with_options(
                    schema.clone(),
                    columns_of(&rows, &fields),
                    &RecordBatchOptions::new().with_row_count(Some(rows.len())),
                )
            };
            Ok::<_, ArrowError>(stream::iter(records).chunks(BATCH_ROWS).map(batch))
        };
        stream::once(rows).try_flatten().boxed()
    };
    SqlTable {
        names: vec!["cloud_files_state".into()],
        fields: ddl::parse_schema(FILE_COLUMNS).expect("the DDL is valid"),
        scan: Arc::new(scan),
    }
}
