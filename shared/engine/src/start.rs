//! A stream's start: it is admitted to its table and, the first time, may set aside the files that are present.

use landfall_state::{Decision, DiscoveryMode, Entry, FileState, ReceiptId, Sighting, discover};
use landfall_table::Kind;

use crate::{Error, Session};

impl Session {
    /// Makes the stream ready to load. At its first start that may set aside the files present; returns their count.
    pub(crate) async fn start(&mut self) -> Result<u64, Error> {
        self.admit()?;
        self.check_for_spark().await?;
        let set_aside = async |session: &mut Self| {
            // A start that found no file leaves no receipt, but it does leave a checkpoint.
            if session.head != ReceiptId::default()
                || session.contract().options.include_existing_files
                || session.stream.has_checkpoint().await?
            {
                return Ok((None, 0));
            }
            let (stream, mut proposal) = (&session.stream, session.propose(Kind::Start));
            let (files, now_ms) = (discover::list_all(&*stream.source).await?.files, stream.now_ms());
            discover::record(&stream.ledger, &stream.contract, &files, DiscoveryMode::Listing, now_ms).await?;
            let entry = |file: Sighting| {
                let decision = Decision {
                    state: FileState::SkippedExisting,
                    version: file.version,
                    processed_ms: now_ms,
                    ..Decision::default()
                };
                Entry { key: file.key, seen: Some(1), decision: Some(decision) }
            };
            proposal.receipt.files = files.into_iter().map(entry).collect();
            let count = proposal.receipt.files.len() as u64;
            Ok((Some(proposal), count))
        };
        let (_, count) = self.decide(set_aside).await?;
        self.store_origin().await.map(|()| count)
    }
}
