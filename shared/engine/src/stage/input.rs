//! One version of a source file, read by ranges that are pinned to its ETag, and hashed on the way.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use landfall_contract::Format;
use landfall_formats::Input;
use landfall_state::{BLOCK_BYTES, ContentHash, ETag, FileVersion, Source, SourceError};
use parking_lot::Mutex;

use crate::threads::Task;
use crate::{Stream, Threads};

type Read = Result<(FileVersion, Bytes), SourceError>;

/// How a file is fetched. Memory is about `span_bytes` times `ahead` plus `kept`.
#[derive(Clone)]
pub(crate) struct Fetcher {
    source: Arc<dyn Source>,
    threads: Threads,
    pub span_bytes: u64,
    /// Spans that are requested before they are needed.
    ahead: u64,
    /// Spans that stay after they were needed.
    kept: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Access {
    Whole,
    /// Nothing is requested ahead.
    Glance,
}

pub(crate) type Request = Task<Read>;

impl Fetcher {
    pub fn new(stream: &Stream, access: Access) -> Self {
        let columnar = matches!(stream.contract.format, Format::Parquet | Format::Orc);
        let (blocks, ahead, kept) = match (stream.source.is_remote(), access) {
            (false, _) => (1, 0, if columnar { 16 } else { 1 }),
            (true, Access::Glance) => (1, 0, 4),
            // A columnar file is read at a place for each column, so it keeps more spans, and smaller ones.
            (true, Access::Whole) if columnar => (2, 1, 40),
            (true, Access::Whole) => (8, 4, 1),
        };
        Self {
            source: stream.source.clone(),
            threads: stream.threads.clone(),
            span_bytes: blocks * BLOCK_BYTES,
            ahead,
            kept,
        }
    }

    pub fn is_remote(&self) -> bool {
        self.source.is_remote()
    }

    pub fn request(&self, key: &str, span: u64, pin: Option<&ETag>) -> Request {
        let (fetcher, key, pin) = (self.clone(), key.to_string(), pin.cloned());
        self.threads.start(async move { fetcher.read(&key, span, pin.as_ref()).await })
    }

    async fn read(&self, key: &str, span: u64, pin: Option<&ETag>) -> Read {
        self.source.read(key, span * self.span_bytes..(span + 1) * self.span_bytes, pin).await
    }

    /// Blocks until the span is there. It must not be called from an async task.
    fn wait(&self, key: &str, span: u64, pin: Option<&ETag>, request: Option<Request>) -> Read {
        let (version, bytes) = match request {
            Some(request) => self.threads.finish(request)?,
            None => self.threads.wait(self.read(key, span, pin))?,
        };
        let expected = version.size.saturating_sub(span * self.span_bytes).min(self.span_bytes);
        if bytes.len() as u64 == expected {
            Ok((version, bytes))
        } else {
            Err(SourceError::Unavailable("a read returned too few bytes".into()))
        }
    }
}

pub(crate) struct FileInput {
    fetcher: Fetcher,
    key: String,
    pub version: FileVersion,
    spans: Mutex<Spans>,
}

#[derive(Default)]
struct Spans {
    /// Least recently used first.
    ready: VecDeque<(u64, Bytes)>,
    requested: VecDeque<(u64, Request)>,
    block_hashes: Vec<Option<u128>>,
    failure: Option<SourceError>,
}

impl FileInput {
    /// Reads the first span, which fixes the version.
    pub fn open(
        fetcher: &Fetcher,
        key: &str,
        pin: Option<&ETag>,
        request: Option<Request>,
    ) -> Result<Arc<Self>, SourceError> {
        let (version, bytes) = fetcher.wait(key, 0, pin, request)?;
        let spans = Spans { block_hashes: vec![None; version.size.div_ceil(BLOCK_BYTES) as usize], ..Spans::default() };
        let input = Self { fetcher: fetcher.clone(), key: key.into(), version, spans: Mutex::new(spans) };
        input.keep(&mut input.spans.lock(), 0, bytes);
        Ok(Arc::new(input))
    }

    /// What went wrong with the source, if that is why a reader failed.
    pub fn failure(&self) -> Option<SourceError> {
        self.spans.lock().failure.clone()
    }

    /// The hash of the whole file. It fetches whatever the reader passed over.
    pub fn hash(&self) -> Result<ContentHash, SourceError> {
        let mut spans = self.spans.lock();
        for block in 0..spans.block_hashes.len() {
            if spans.block_hashes[block].is_none() {
                self.span(&mut spans, block as u64 * BLOCK_BYTES / self.fetcher.span_bytes)?;
            }
        }
        Ok(ContentHash::of_blocks(spans.block_hashes.iter().flatten().copied()))
    }

    fn span(&self, spans: &mut Spans, span: u64) -> Result<Bytes, SourceError> {
        if let Some(found) =
            spans.ready.iter().rposition(|(ready, _)| *ready == span).and_then(|at| spans.ready.remove(at))
        {
            return Ok(spans.ready.push_back_mut(found).1.clone());
        }
        let request = spans
            .requested
            .iter()
            .position(|(requested, _)| *requested == span)
            .and_then(|at| spans.requested.remove(at));
        let (_, bytes) =
            self.fetcher.wait(&self.key, span, Some(&self.version.etag), request.map(|(_, request)| request))?;
        self.keep(spans, span, bytes.clone());
        Ok(bytes)
    }

    fn keep(&self, spans: &mut Spans, span: u64, bytes: Bytes) {
        let fetcher = &self.fetcher;
        let first_block = |span: u64| (span * fetcher.span_bytes / BLOCK_BYTES) as usize;
        for (hash, block) in spans.block_hashes[first_block(span)..].iter_mut().zip(bytes.chunks(BLOCK_BYTES as usize))
        {
            hash.get_or_insert_with(|| ContentHash::of_block(block));
        }
        if spans.ready.len() >= fetcher.kept {
            spans.ready.pop_front();
        }
        spans.ready.push_back((span, bytes));
        for next in span + 1..=span + fetcher.ahead {
            let unread = spans.block_hashes.get(first_block(next)) == Some(&None);
            if unread && spans.requested.len() < 8 && spans.requested.iter().all(|(requested, _)| *requested != next) {
                spans.requested.push_back((next, fetcher.request(&self.key, next, Some(&self.version.etag))));
            }
        }
    }
}

impl Input for FileInput {
    fn size(&self) -> u64 {
        self.version.size
    }

    fn at(&self, offset: u64) -> io::Result<Bytes> {
        let (mut spans, span_bytes) = (self.spans.lock(), self.fetcher.span_bytes);
        match self.span(&mut spans, offset / span_bytes) {
            Ok(bytes) => Ok(bytes.slice((offset % span_bytes) as usize..)),
            Err(error) => Err(io::Error::other(spans.failure.insert(error).clone())),
        }
    }
}
