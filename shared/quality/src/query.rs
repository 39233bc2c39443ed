//! Read-only SQL over tables that the caller supplies as streams of batches.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::array::StringArray;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{DFSchema, DataFusionError, Result, plan_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::prelude::{SQLOptions, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Ident, ObjectName, visit_relations_mut};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use landfall_contract::Field;
use landfall_formats::arrow_field;

use crate::coerce::coerce;
use crate::dialect::{DIALECT, parsable, session, translate};

pub type Rows = BoxStream<'static, Result<RecordBatch, ArrowError>>;
/// Streams the given columns of a table.
type Scan = Arc<dyn Fn(Vec<Field>) -> Rows + Send + Sync>;

#[derive(Clone)]
pub struct SqlTable {
    /// Each may also be written after any catalog and schema, or called as a function.
    pub names: Vec<String>,
    pub fields: Vec<Field>,
    pub scan: Scan,
}

/// The error says why the query cannot run.
pub async fn query(sql: &str, tables: Vec<SqlTable>) -> Result<(SchemaRef, Rows), String> {
    let reason =
        |error: DataFusionError| error.find_root().message().replace('\n', " ").replace("datafusion.public.", "");
    let rows = plan(sql, &tables).await.map_err(reason)?;
    Ok((rows.schema(), rows.map_err(ArrowError::from).boxed()))
}

/// DataFusion would give Arrow's names for the types.
fn describe(fields: &[Field]) -> Result<RecordBatch, ArrowError> {
    let column = |text: fn(&Field) -> String| Arc::new(StringArray::from_iter_values(fields.iter().map(text))) as _;
    RecordBatch::try_from_iter([
        ("col_name", column(|field| field.name.clone())),
        ("data_type", column(|field| field.kind.to_string())),
    ])
}

async fn plan(sql: &str, tables: &[SqlTable]) -> Result<SendableRecordBatchStream> {
    let context = SessionContext::new_with_state(session());
    for table in tables {
        context.register_table(table.names[0].as_str(), Arc::new(table.clone()))?;
        context.register_udtf(&table.names[0], Arc::new(table.clone()));
    }
    let state = context.state();
    let mut statement = match state.sql_to_statement(&parsable(sql)?, &DIALECT)? {
        Statement::Statement(statement)
            if matches!(*statement, ast::Statement::Query(_) | ast::Statement::ExplainTable { .. }) =>
        {
            statement
        }
        _ => return plan_err!("`landfall sql` only reads"),
    };
    let _ = visit_relations_mut(&mut statement, |name| {
        let last =
            name.0.last().and_then(|part| part.as_ident()).map(|ident| ident.value.to_lowercase()).unwrap_or_default();
        if let Some(table) = tables.iter().find(|table| table.names.contains(&last)) {
            *name = ObjectName::from(vec![Ident::new(&table.names[0])]);
        }
        ControlFlow::<()>::Continue(())
    });
    if let ast::Statement::ExplainTable { table_name, .. } = &*statement
        && let Some(table) = tables.iter().find(|table| table.names[0] == table_name.to_string())
    {
        return context.read_batch(describe(&table.fields)?)?.execute_stream().await;
    }
    translate(&mut statement, &tables.iter().flat_map(|table| &table.fields).collect::<Vec<_>>(), &state)?;
    let plan = state.statement_to_plan(Statement::Statement(statement)).await?;
    SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false).verify_plan(&plan)?;
    let plan = plan.transform_up_with_subqueries(|node| {
        let (mut schema, names) = (DFSchema::empty(), NamePreserver::new(&node));
        node.inputs().iter().for_each(|input| schema.merge(input.schema()));
        let node = node.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(coerce(expr, &schema)?.update_data(|expr| name.restore(expr)))
        })?;
        node.map_data(|node| node.recompute_schema())
    })?;
    context.execute_logical_plan(plan.data).await?.execute_stream().await
}

impl fmt::Debug for SqlTable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.names[0])
    }
}

#[async_trait]
impl TableProvider for SqlTable {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.fields.iter().map(arrow_field).collect::<Vec<_>>()))
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let fields = projection
            .map_or_else(|| self.fields.clone(), |columns| columns.iter().map(|at| self.fields[*at].clone()).collect());
        let table = Self { fields, ..self.clone() };
        let schema = table.schema();
        Ok(Arc::new(StreamingTableExec::try_new(
            schema.clone(),
            vec![Arc::new(Projected { table, schema })],
            None,
            [],
            false,
            limit,
        )?))
    }
}

/// `cloud_files_state('...')` names the stream again, and there is only one.
impl TableFunctionImpl for SqlTable {
    fn call_with_args(&self, _: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        Ok(Arc::new(self.clone()))
    }
}

#[derive(Debug)]
struct Projected {
    table: SqlTable,
    schema: SchemaRef,
}

impl PartitionStream for Projected {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(
            self.schema.clone(),
            (self.table.scan)(self.table.fields.clone()).map_err(Into::into),
        ))
    }
}
