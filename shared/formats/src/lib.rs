//! Turns a file's bytes into Arrow columns: readers, inference, conversion and rescue. It does no I/O of its own.
//!
//! Every reader feeds [`Rows`], the one place where names are matched, values converted and misfits rescued.
//! Invariant: each value read ends in a column, in the rescued JSON or in the corrupt text, unless the contract drops it.

mod convert;
mod csv;
mod input;
mod json;
mod plain;
mod reshape;
mod rows;
mod schema;
mod text;
mod typed;
mod xml;

use std::sync::Arc;

use landfall_contract::Format;

pub use input::Input;
use input::InputReader;
pub use json::cursor::quote as quote_json;
pub use reshape::reshape;
pub use rows::column::append_start;
pub use rows::{Decoded, FileInfo, Layout, Rows, Tally};
pub use schema::advice::{Misfit, misfits};
pub use schema::arrow::{arrow_field, arrow_type, delta_type};
pub use schema::evolve::Evolver;
pub use schema::shape::Shape;
pub use schema::widen::can_widen;
pub use typed::normalize::normalize;
pub use typed::render::JsonRenderer;

/// A file being read.
pub trait Reader: Send {
    /// Decodes until `rows` is full or the file ends. Returns whether more may follow.
    fn read(&mut self, rows: &mut Rows) -> Result<bool, ReadError>;

    /// Detaches the next run of whole records, for another thread to decode. `None` means that `read` must go on.
    fn split(&mut self) -> Result<Option<Box<dyn Reader>>, ReadError> {
        Ok(None)
    }
}

/// Why a file cannot be read. The text names places and options, and never quotes the file's values.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ReadError(pub String);

pub fn open(input: Arc<dyn Input>, file: &FileInfo, layout: &Arc<Layout>) -> Result<Box<dyn Reader>, ReadError> {
    let options = &layout.options;
    let text = |input| text::Text::open(input, layout.format, options);
    Ok(match layout.format {
        Format::Json => Box::new(json::JsonReader::new(text(input)?)),
        Format::Csv => Box::new(csv::CsvReader::open(text(input)?, layout)?),
        Format::Xml => Box::new(xml::XmlReader::new(text(input)?)),
        Format::Text => Box::new(plain::LineReader(text(input)?)),
        Format::BinaryFile => plain::open_binary(input, file, options)?,
        Format::Parquet | Format::Avro | Format::Orc => typed::open(input, layout)?,
    })
}
