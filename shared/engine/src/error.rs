//! Errors, sorted by what happens next.

use arrow::error::ArrowError;
use landfall_contract::Refusal;
use landfall_state::discover::DiscoverError;
use landfall_state::{SourceError, StateError};
use landfall_table::TableError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The contract or the command cannot be carried out, and nothing was written.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The stream cannot go on until someone acts.
    #[error(transparent)]
    Stopped(Refusal),
    /// State, receipts and table disagree in a way that only `repair` mends.
    #[error("{0}; run `landfall repair STREAM` to rebuild the file state from the table")]
    Inconsistent(String),
    /// An outage, a full disk or denied access. A later run goes on from here.
    #[error("{0}")]
    Unavailable(String),
}

impl Error {
    pub(crate) fn stopped(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Stopped(Refusal::new(cause, fix))
    }

    pub(crate) fn refused(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Refused(Refusal::new(cause, fix))
    }

    pub(crate) fn contended() -> Self {
        Self::Unavailable("other writers kept changing the table or the stream's files; try again".into())
    }
}

impl From<TableError> for Error {
    fn from(error: TableError) -> Self {
        match error {
            TableError::Storage(message) => Self::Unavailable(message),
            TableError::Damaged(message) => Self::stopped(message, "restore it from a backup"),
            TableError::DamagedReceipt(message) => Self::Inconsistent(message),
            TableError::Unsupported(refusal) => Self::Refused(refusal),
        }
    }
}

impl From<StateError> for Error {
    fn from(error: StateError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<DiscoverError> for Error {
    fn from(error: DiscoverError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<SourceError> for Error {
    fn from(error: SourceError) -> Self {
        DiscoverError::Source(error).into()
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Unavailable(format!("rows cannot be processed: {error}"))
    }
}
