//! The hash that tells whether two uploads hold the same bytes.
//!
//! It is the XXH3-128 of the blocks' XXH3-128s, so a file that is read out of order, by ranges, hashes the same.
//! Receipts store it: neither the block size nor the function may change.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

pub const BLOCK_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContentHash(String);

impl ContentHash {
    pub fn of_block(block: &[u8]) -> u128 {
        xxh3_128(block)
    }

    pub fn of_blocks(blocks: impl IntoIterator<Item = u128>) -> Self {
        let mut all = Xxh3::new();
        blocks.into_iter().for_each(|block| all.update(&block.to_le_bytes()));
        Self(format!("{:032x}", all.digest128()))
    }
}
