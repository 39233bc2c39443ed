//! Finds out whether a pending file that was decided before really holds something new.

use landfall_contract::options::OnOverwrite;
use landfall_state::{ContentHash, Decision, ETag, FileRecord, FileState, FileVersion, SourceError};

use crate::Stream;
use crate::stage::input::{Access, Fetcher, FileInput};

pub(crate) enum Finding {
    /// Holds the version to read, if one was examined.
    Load(Option<ETag>),
    /// Holds the newer version, if there is one with the same bytes.
    Unchanged(Option<FileVersion>),
    /// It has bytes again that were loaded before, and that its decision does not name as the present ones.
    Reverted(FileVersion, Option<ContentHash>),
    Overwritten(FileVersion),
    Unreachable(SourceError),
}

/// The decision by which the table holds rows of the file at this path.
pub(crate) fn standing(record: &FileRecord) -> Option<&Decision> {
    record.decision.as_ref().filter(|decision| decision.state == FileState::Ingested && !decision.is_removed())
}

pub(crate) async fn examine(stream: &Stream, record: &FileRecord) -> Finding {
    if record.decision.is_none() {
        return Finding::Load(None);
    }
    match compare(stream, record).await {
        Ok(finding) => finding,
        // An event can come after its file has been loaded and removed.
        Err(SourceError::Missing) => Finding::Unchanged(None),
        Err(error) => Finding::Unreachable(error),
    }
}

async fn compare(stream: &Stream, record: &FileRecord) -> Result<Finding, SourceError> {
    let (options, version) = (&stream.contract.options, stream.source.stat(&record.key).await?);
    if record.covers(&version.etag, options.allow_overwrites) {
        return Ok(Finding::Unchanged(None));
    }
    let Some(loaded) = standing(record) else { return Ok(Finding::Load(None)) };
    let same_size = version.size == loaded.version.size;
    // cleanSource can find other bytes under the loaded ETag, and then marks that very version as the overwrite.
    let mut same_bytes = version.etag == loaded.version.etag && loaded.overwritten_by.as_ref() != Some(&loaded.version);
    let mut present = loaded.hash.clone();
    if !same_bytes && ((same_size && loaded.hash.is_some()) || !loaded.earlier_hashes.is_empty()) {
        match hash(stream, &record.key, &version.etag).await {
            Ok(hash) => {
                (same_bytes, present) =
                    (loaded.hash.iter().chain(&loaded.earlier_hashes).any(|known| *known == hash), Some(hash))
            }
            // A copy in place moves an object to Glacier under a new ETag.
            Err(SourceError::Archived) => return Ok(Finding::Overwritten(version)),
            Err(error) => return Err(error),
        }
    }
    // Without a hash the same size may be the same bytes, and adopted rows cannot be found to be replaced.
    let in_doubt =
        (same_size && loaded.hash.is_none()) || (loaded.adopted && options.on_overwrite == OnOverwrite::Replace);
    Ok(match same_bytes {
        true if loaded.overwritten_by.is_some() || present != loaded.hash => Finding::Reverted(version, present),
        true => Finding::Unchanged(Some(version)),
        false if options.allow_overwrites && !in_doubt => Finding::Load(Some(version.etag)),
        false if loaded.overwritten_by.as_ref() == Some(&version) => Finding::Unchanged(None),
        false => Finding::Overwritten(version),
    })
}

async fn hash(stream: &Stream, key: &str, etag: &ETag) -> Result<ContentHash, SourceError> {
    let (fetcher, key, etag) = (Fetcher::new(stream, Access::Glance), key.to_string(), etag.clone());
    stream.threads.blocking(move || FileInput::open(&fetcher, &key, Some(&etag), None)?.hash()).await
}
