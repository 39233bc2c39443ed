//! The back end that needs no AWS: a directory as the source, and SQLite as the state.

mod directory;
mod removal;
mod sqlite;
mod watch;

pub use directory::Directory;
pub use sqlite::{RunLock, Sqlite};
pub use watch::Watch;
