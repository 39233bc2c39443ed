//! The formats with no structure: `text`, a row to a line, and `binaryFile`, a row to a file.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use landfall_contract::Options;

use crate::text::Text;
use crate::{FileInfo, Input, InputReader, ReadError, Reader, Rows};

pub(crate) struct LineReader(pub Text);

impl Reader for LineReader {
    fn read(&mut self, rows: &mut Rows) -> Result<bool, ReadError> {
        let (text, layout) = (&mut self.0, rows.layout().clone());
        // A declared schema names the one column.
        let name = layout.options.schema.iter().flatten().next().map_or("value", |field| &field.name);
        let column = rows.find(name.as_bytes());
        while !rows.is_full() && !rows.sampling {
            let (window, ended) = (text.window(), text.ended());
            if ended && window.is_empty() {
                break;
            }
            let all = ended.then_some((window.len(), window.len()));
            let end = match &layout.options.line_separator {
                _ if layout.options.whole_text => all,
                Some(separator) => {
                    memchr::memmem::find(window, separator.as_bytes()).map(|at| (at, at + separator.len())).or(all)
                }
                None => line_end(window, ended),
            };
            let Some((line_bytes, bytes)) = end else {
                text.extend()?;
                continue;
            };
            text.check_record(line_bytes)?;
            rows.begin_row();
            rows.cell(column, name, Some(&window[..line_bytes]));
            rows.end_row(bytes);
            text.consume(bytes);
        }
        Ok(!rows.sampling && rows.is_full())
    }
}

/// The length of the first line without and with its end, or `None` if more text is needed.
#[inline]
pub(crate) fn line_end(text: &[u8], ended: bool) -> Option<(usize, usize)> {
    let at = memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len());
    match text[at..] {
        [] | [b'\r'] if !ended => None,
        [] => Some((at, at)),
        [b'\r', b'\n', ..] => Some((at, at + 2)),
        _ => Some((at, at + 1)),
    }
}

pub(crate) fn open_binary(
    input: Arc<dyn Input>,
    file: &FileInfo,
    options: &Options,
) -> Result<Box<dyn Reader>, ReadError> {
    let size = input.size();
    if size > options.max_record_bytes as u64 {
        return Err(ReadError(format!("it has {size} bytes, more than maxRecordBytes allows in one row; raise it")));
    }
    let content = InputReader::new(input).range(0, size).map_err(|error| ReadError(error.to_string()))?;
    let columns: [(&str, ArrayRef); 4] = [
        ("path", Arc::new(StringArray::from(vec![file.url.as_str()]))),
        (
            "modificationTime",
            Arc::new(TimestampMicrosecondArray::from(vec![file.modified_ms * 1000]).with_timezone("UTC")),
        ),
        ("length", Arc::new(Int64Array::from(vec![size as i64]))),
        ("content", Arc::new(BinaryArray::from_vec(vec![&content]))),
    ];
    Ok(crate::typed::of_batch(RecordBatch::try_from_iter(columns).expect("each column has one value")))
}
