//! Compresses a page, and puts its header in front. The bytes are then final: the file is made of them, with no copy.

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page as Header, PageWriter};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use zstd::zstd_safe::CParameter;

/// More than a header without statistics takes.
const HEADER_BYTES: usize = 48;

pub(super) struct Page {
    pub bytes: Bytes,
    /// With the header.
    pub uncompressed_bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Content {
    Text,
    Numbers,
    Indexes,
}

pub(super) struct Packer {
    compressed: Vec<u8>,
    compressor: zstd::bulk::Compressor<'static>,
}

impl Packer {
    pub fn new() -> Self {
        Self { compressed: Vec::new(), compressor: zstd::bulk::Compressor::new(1).expect("zstd has level 1") }
    }

    /// `slots` counts the nulls too.
    pub fn data_page(&mut self, body: &[u8], content: Content, slots: usize) -> Page {
        self.pack(body, content, |buf| Header::DataPage {
            buf,
            num_values: slots as u32,
            encoding: if let Content::Indexes = content { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN },
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })
    }

    pub fn dictionary_page(&mut self, body: &[u8], content: Content, entries: usize) -> Page {
        self.pack(body, content, |buf| Header::DictionaryPage {
            buf,
            num_values: entries as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })
    }

    fn pack(&mut self, body: &[u8], content: Content, header: impl FnOnce(Bytes) -> Header) -> Page {
        let compressed = self.compress(body, content);
        let mut sink = TrackedWrite::new(Vec::with_capacity(compressed.len() + HEADER_BYTES));
        let written = SerializedPageWriter::new(&mut sink)
            .write_page(CompressedPage::new(header(compressed.clone()), body.len()))
            .and_then(|written| Ok((written, sink.into_inner()?)));
        let (written, bytes) = written.expect("a page under 2 GiB can be written to memory");
        self.compressed = compressed.into();
        Page { bytes: bytes.into(), uncompressed_bytes: written.uncompressed_size }
    }

    fn compress(&mut self, body: &[u8], content: Content) -> Bytes {
        // Most of the gain is from entropy coding. A small table of matches stays in the first cache, and finds fewer
        // matches that save little. Packed indexes hardly compress, so for them a very low level only skims.
        let (level, hash_log) = match content {
            Content::Text => (1, 9),
            Content::Numbers => (1, 8),
            Content::Indexes => (-50, 8),
        };
        for parameter in [CParameter::CompressionLevel(level), CParameter::HashLog(hash_log), CParameter::MinMatch(7)] {
            self.compressor.set_parameter(parameter).expect("each is within zstd's bounds");
        }
        let mut compressed = std::mem::take(&mut self.compressed);
        compressed.clear();
        compressed.reserve(zstd::zstd_safe::compress_bound(body.len()));
        self.compressor.compress_to_buffer(body, &mut compressed).expect("the buffer has room for the bound");
        compressed.into()
    }
}
