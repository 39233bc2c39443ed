//! Joins a table's small data files, and changes no row.

use std::collections::BTreeMap;

use landfall_table::{Commit, LiveFile, Table};

use crate::commit::{MAX_PLANS, still_holds};
use crate::rewrite::{REWRITTEN_FILE_BYTES, rewrite, try_commit};
use crate::{Error, Stream};

const SMALL_BYTES: u64 = REWRITTEN_FILE_BYTES as u64 / 4;
/// One commit's share, so that work is kept when the time runs out.
const COMMIT_BYTES: u64 = 512 << 20;
const COMMIT_FILES: usize = 5000;

/// Returns how many files were joined, or would be. It stops early when `has_time` says so.
pub(super) async fn compact(
    stream: &Stream,
    table: &mut Table,
    dry_run: bool,
    has_time: &dyn Fn() -> bool,
) -> Result<u64, Error> {
    let (Some(metadata), mut scanned) = (table.snapshot.metadata.clone(), table.snapshot.version) else { return Ok(0) };
    let mut partitions: BTreeMap<_, Vec<LiveFile>> = BTreeMap::new();
    for file in table.live_files().await? {
        if file.size_bytes < SMALL_BYTES && !file.has_deletion_vector && !file.logged_path.contains("://") {
            partitions.entry(file.partition_values.clone()).or_default().push(file);
        }
    }
    let mut left: Vec<LiveFile> = partitions.into_values().filter(|files| files.len() > 1).flatten().collect();
    if dry_run {
        return Ok(left.len() as u64);
    }
    let mut joined = 0;
    while !left.is_empty() && has_time() {
        let mut bytes = 0;
        let count = left
            .iter()
            .take(COMMIT_FILES)
            .take_while(|file| (bytes < COMMIT_BYTES, bytes += file.size_bytes).0)
            .count();
        let removes: Vec<LiveFile> = left.drain(..count).collect();
        let mut adds = Vec::new();
        for partition in removes.chunk_by(|a, b| a.partition_values == b.partition_values) {
            adds.extend(rewrite(stream, table, partition, &metadata, |batch| Ok(batch.columns().to_vec())).await?);
        }
        let mut landed = false;
        for tries in 0..MAX_PLANS as u32 {
            table.refresh().await?;
            // Another writer got to these files first, or a lost reply hides that this commit did. The rest can wait.
            let unchanged =
                table.snapshot.metadata.as_ref().is_some_and(|now| now.id == metadata.id && same_types(now, &metadata));
            if !unchanged || !still_holds(table, scanned, &[&removes[..], &left[..]].concat(), false).await? {
                return Ok(joined);
            }
            scanned = table.snapshot.version;
            let commit = Commit {
                operation: "OPTIMIZE",
                adds: &adds,
                removes: &removes,
                only_rearranges: true,
                now_ms: stream.now_ms(),
                ..Commit::default()
            };
            landed = try_commit(stream, table, &commit, tries).await?;
            if landed {
                break;
            }
        }
        joined += if landed { count as u64 } else { 0 };
    }
    Ok(joined)
}

/// Whether the table still has every column that the new files were written with, as it was.
fn same_types(now: &landfall_table::Metadata, then: &landfall_table::Metadata) -> bool {
    crate::schema::history::differences(&then.fields, &now.fields).is_empty()
}
