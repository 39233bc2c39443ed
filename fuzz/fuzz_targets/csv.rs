//! CSV reads the same however it is cut and on either path, and what the `csv` crate writes is read back.

#![no_main]

use std::sync::LazyLock;

use csv::{QuoteStyle, WriterBuilder};
use landfall_fuzz::harness::Stream;
use landfall_fuzz::reading::{CSV_WINDOW_BYTES, Streams, Trial};

const OPTIONS: [&str; 8] = [
    "inferColumnTypes: false",
    "inferColumnTypes: true",
    "schema: 'a INT, b DOUBLE, c TIMESTAMP, d STRING', delimiter: ','",
    "schema: 'a DECIMAL(9,2), b BOOLEAN, c DATE, d ARRAY<INT>', header: false, delimiter: ','",
    r"inferColumnTypes: true, header: false, escape: '\'",
    "inferColumnTypes: true, comment: '#', skipRows: 1, ignoreLeadingWhiteSpace: true, ignoreTrailingWhiteSpace: true",
    "inferColumnTypes: true, delimiter: '||', quote: '', locale: de-DE, maxColumns: 5",
    "singleVariantColumn: v",
];
/// Longer than an input, so such a number as `nullValue` only turns the fast path off.
const UNREACHED_BYTES: usize = 5000;
const TEXTS: &str = "schema: 'a STRING, b STRING', delimiter: ','";

static STREAMS: LazyLock<[(Streams, Stream); 8]> = LazyLock::new(|| {
    let general = |options| Stream::new("csv", &format!("{options}, nullValue: '{}'", "1".repeat(UNREACHED_BYTES)));
    OPTIONS.map(|options| (Streams::new("csv", options), general(options)))
});
static TEXT_STREAM: LazyLock<Stream> = LazyLock::new(|| Stream::new("csv", TEXTS));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(trial) = Trial::new(input) else { return };
    let (streams, general) = trial.choose(&*STREAMS);
    assert_eq!(trial.load(streams), general.load_whole(trial.file).ok(), "the fast path differs from the general one");
    // The rows under a header are weighed against it only as far as the window goes, so the header is one that is known.
    trial.check_window(&TEXT_STREAM, CSV_WINDOW_BYTES, "a,b\n");
    if let Ok(text) = str::from_utf8(trial.file) {
        check_written(
            &text.split('~').collect::<Vec<_>>(),
            *trial.choose(&[QuoteStyle::Necessary, QuoteStyle::Always]),
        );
    }
});

fn check_written(cells: &[&str], style: QuoteStyle) {
    let (rows, _) = cells.as_chunks::<2>();
    let mut writer = WriterBuilder::new().quote_style(style).from_writer(Vec::new());
    for row in std::iter::once(&["a", "b"]).chain(rows) {
        writer.write_record(row).unwrap();
    }
    let loaded = TEXT_STREAM.load_whole(writer.into_inner().unwrap()).expect("RFC 4180 is read");

    // An empty cell is null unless it is quoted, and a row of nulls is no row.
    let cell = |text: &str| (!text.is_empty() || matches!(style, QuoteStyle::Always)).then(|| text.to_string());
    let expected: Vec<Vec<_>> =
        rows.iter().map(|row| row.map(cell).into()).filter(|row| *row != [None, None]).collect();
    let parsed = |json: &String| serde_json::from_str::<Option<String>>(json).unwrap();
    let found: Vec<Vec<_>> = loaded.rows.iter().map(|row| row.cells.iter().map(parsed).collect()).collect();
    assert_eq!(found, expected);
}
