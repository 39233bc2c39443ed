//! What holds for every text format: the rows do not depend on how the bytes arrive, or on who decodes them.

use serde::de::IgnoredAny;

use crate::harness::{Loaded, Stream};

/// Where the text window first ends. CSV's is shorter, since its header is looked at first.
pub const WINDOW_BYTES: usize = 256 << 10;
pub const CSV_WINDOW_BYTES: usize = 64 << 10;

/// An input of a reader's target: two bytes that steer, then the file.
pub struct Trial<'a> {
    choice: u8,
    way: u8,
    pub file: &'a [u8],
}

/// One set of options. Parsing a contract takes longer than reading an input, so each is parsed once.
pub struct Streams {
    pub in_order: Stream,
    by_pieces: Stream,
}

impl Streams {
    pub fn new(format: &str, options: &str) -> Self {
        let mut by_pieces = Stream::new(format, options);
        by_pieces.splits = true;
        Self { in_order: Stream::new(format, options), by_pieces }
    }
}

impl<'a> Trial<'a> {
    pub fn new(input: &'a [u8]) -> Option<Self> {
        let (&[choice, way], file) = input.split_first_chunk()?;
        Some(Self { choice, way, file })
    }

    /// The digit `0` chooses the first, so that seeds are plain text.
    pub fn choose<'b, T>(&self, choices: &'b [T]) -> &'b T {
        &choices[usize::from(self.choice.wrapping_sub(b'0')) % choices.len()]
    }

    /// Loads the file whole, a byte at a time and, for some inputs, by pieces as threads would. `None` if it fails.
    pub fn load(&self, streams: &Streams) -> Option<Loaded> {
        let loaded = streams.in_order.load(self.file).ok();
        for rescued in loaded.iter().flat_map(|loaded| &loaded.rows).filter_map(|row| row.rescued.as_ref()) {
            // A rescued value keeps its text, and these two words are not strict JSON.
            let strict = rescued.replace("NaN", "0").replace("Infinity", "0");
            assert!(serde_json::from_str::<IgnoredAny>(&strict).is_ok(), "the rescued data is no JSON: {rescued}");
        }
        if self.way == b'p' {
            let by_pieces = streams.by_pieces.load_whole(self.file).ok().map(|loaded| Loaded { pieces: 0, ..loaded });
            assert_eq!(by_pieces, loaded, "pieces differ from reading in order");
        }
        loaded
    }

    /// For some inputs, puts a blank line between `head` and the file, so long that the window ends inside the file.
    pub fn check_window(&self, stream: &Stream, window_bytes: usize, head: &str) {
        // The padding costs as much as hundreds of inputs, so few values of `way` ask for it.
        let Some(step) = b"wxyz".iter().position(|way| *way == self.way) else { return };
        let cut = self.file.len() * (step + 1) / 5;
        let load = |blanks: usize| {
            let file = [head.as_bytes(), &vec![b' '; blanks], b"\n", self.file].concat();
            stream.load_whole(file).ok()
        };
        let blanks = (window_bytes - head.len() - 1).saturating_sub(cut);
        assert_eq!(load(blanks), load(4), "the window ends {cut} bytes into the file");
    }
}
