//! A file's bytes, and the compression around them.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};

/// Random access to one version of a file.
pub trait Input: Send + Sync {
    fn size(&self) -> u64;

    /// The bytes from `offset` on, as many as are at hand: at least one before the end.
    fn at(&self, offset: u64) -> io::Result<Bytes>;
}

impl Input for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn at(&self, offset: u64) -> io::Result<Bytes> {
        Ok(self.slice(self.len().min(offset as usize)..))
    }
}

/// Reads an [`Input`] in order.
#[derive(Clone)]
pub(crate) struct InputReader {
    input: Arc<dyn Input>,
    next_offset: u64,
    at_hand: Bytes,
}

impl InputReader {
    pub fn new(input: Arc<dyn Input>) -> Self {
        Self { input, next_offset: 0, at_hand: Bytes::new() }
    }

    pub fn size(&self) -> u64 {
        self.input.size()
    }

    pub fn starting_at(&self, offset: u64) -> Self {
        Self { next_offset: offset, ..Self::new(self.input.clone()) }
    }

    pub fn range(&self, offset: u64, length: u64) -> io::Result<Bytes> {
        // A damaged footer can ask for any length; nothing is allocated for one that the file cannot hold.
        if offset.saturating_add(length) > self.size() {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it points past its own end"));
        }
        let mut reader = self.starting_at(offset);
        if reader.fill_buf()?.len() as u64 >= length {
            return Ok(reader.at_hand.slice(..length as usize));
        }
        let mut bytes = vec![0; length as usize];
        reader.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }

    /// The file's first bytes: `count` of them, or all that it has.
    pub fn head(&self, count: u64) -> io::Result<Bytes> {
        self.range(0, count.min(self.size()))
    }

    /// A decoder for the compression that the first bytes show, and its name.
    pub fn decompressed(&self) -> io::Result<Option<(Box<dyn Read + Send>, &'static str)>> {
        let raw = self.starting_at(0);
        Ok(Some(match &self.head(10)?[..] {
            [0x1f, 0x8b, ..] => (Box::new(flate2::bufread::MultiGzDecoder::new(raw)), "gzip"),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                (Box::new(zstd::Decoder::with_buffer(raw)?), "zstd")
            }
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, 0x26, 0x53, 0x59]
            | [b'B', b'Z', b'h', _, 0x17, 0x72, ..] => (Box::new(bzip2::bufread::MultiBzDecoder::new(raw)), "bzip2"),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
                (Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(raw)), "xz")
            }
            _ => return Ok(None),
        }))
    }
}

impl BufRead for InputReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.at_hand.is_empty() && self.next_offset < self.size() {
            self.at_hand = self.input.at(self.next_offset)?;
            self.next_offset += self.at_hand.len() as u64;
        }
        Ok(&self.at_hand)
    }

    fn consume(&mut self, count: usize) {
        self.at_hand.advance(count);
    }
}

impl Read for InputReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}
