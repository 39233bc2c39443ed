//! Quality rules, derived columns and read-only SQL. This is the only crate that uses DataFusion.
//!
//! Nothing here is set up unless a contract has an expression or a rule, so a plain run does not pay for it.

mod checks;
mod coerce;
mod dialect;
mod expression;
mod functions;
mod query;

pub use checks::{Checked, Checks, referenced_columns, source_columns_shadowed};
pub use query::{Rows, SqlTable, query};
