//! Loads one file as the engine does: declare, sample, grow, and decode until the columns stay as they are.

use std::sync::Arc;
use std::{fmt, io};

use arrow::array::{ArrayRef, AsArray};
use bytes::Bytes;
use landfall_contract::{Contract, Field, Origin};
use landfall_formats::{Evolver, FileInfo, Input, JsonRenderer, Layout, ReadError, Reader, Rows, Shape};

const URL: &str = "s3://lake/in/file";

pub struct Stream {
    contract: Contract,
    pub key: &'static str,
    /// The columns from earlier loads.
    pub table: Vec<Field>,
    pub widens: bool,
    /// Reads by pieces wherever the reader offers them.
    pub splits: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Loaded {
    pub fields: Vec<Field>,
    pub rows: Vec<Row>,
    pub dropped: u64,
    pub pieces: usize,
}

#[derive(Debug, PartialEq)]
pub struct Row {
    /// Each column's value as JSON.
    pub cells: Vec<String>,
    /// Without its `_file_path`.
    pub rescued: Option<String>,
    corrupt: Option<String>,
}

/// `1|-|"x" +{"rescued":1} !corrupt text`, where `-` is null.
impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells: Vec<&str> = self.cells.iter().map(|cell| if cell == "null" { "-" } else { cell.as_str() }).collect();
        let rescued = self.rescued.as_ref().map(|text| format!(" +{text}")).unwrap_or_default();
        let corrupt = self.corrupt.as_ref().map(|text| format!(" !{text}")).unwrap_or_default();
        write!(out, "{}{rescued}{corrupt}", cells.join("|"))
    }
}

impl Loaded {
    pub fn schema(&self) -> String {
        self.fields.iter().map(|field| format!("{} {}", field.name, field.kind)).collect::<Vec<_>>().join(", ")
    }

    pub fn lines(&self) -> Vec<String> {
        self.rows.iter().map(Row::to_string).collect()
    }
}

struct ByteByByte(Bytes);

impl Input for ByteByByte {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn at(&self, offset: u64) -> io::Result<Bytes> {
        self.0.at(offset).map(|rest| rest.slice(..rest.len().min(1)))
    }
}

impl Stream {
    /// `options` is the inside of a YAML flow mapping.
    pub fn new(format: &str, options: &str) -> Self {
        let source = format!("{{path: 's3://lake/in', format: {format}, options: {{{options}}}}}");
        let yaml = format!("source: {source}\ntarget: {{path: 's3://lake/t'}}\n");
        let contract = Contract::parse(Origin { yaml, ..Origin::default() }).unwrap();
        Self { contract, key: "file", table: Vec::new(), widens: false, splits: false }
    }

    /// Loads the file whole and a byte at a time, which must agree.
    pub fn load(&self, file: impl AsRef<[u8]>) -> Result<Loaded, ReadError> {
        let file = file.as_ref();
        let whole = self.load_whole(file);
        let by_bytes = self.load_from(Arc::new(ByteByByte(Bytes::copy_from_slice(file))));
        assert_eq!(whole.as_ref().ok(), by_bytes.as_ref().ok(), "{}", file.escape_ascii());
        whole
    }

    pub fn load_whole(&self, file: impl AsRef<[u8]>) -> Result<Loaded, ReadError> {
        self.load_from(Arc::new(Bytes::copy_from_slice(file.as_ref())))
    }

    #[track_caller]
    pub fn assert_loads(&self, file: impl AsRef<[u8]>, schema: &str, lines: &[&str]) {
        let loaded = self.load(file).unwrap();
        assert_eq!(loaded.schema(), schema);
        assert_eq!(loaded.lines(), lines);
    }

    #[track_caller]
    pub fn assert_fails(&self, file: impl AsRef<[u8]>, words: &str) {
        let result = self.load(file);
        assert!(result.as_ref().is_err_and(|error| error.0.contains(words)), "expected `{words}`, got {result:?}");
    }

    fn load_from(&self, input: Arc<dyn Input>) -> Result<Loaded, ReadError> {
        let mut evolver = Evolver::new(&self.contract, &[]);
        evolver.widens = self.widens;
        let mut settled = self.table.clone();
        evolver.declare(&mut settled).unwrap();
        let layout = |fields: Vec<Field>| Arc::new(Layout::new(&self.contract, &evolver, fields, &settled));
        let fields = |shape: &Shape| {
            let mut fields = settled.clone();
            if settled.is_empty() || self.contract.options.evolution.adds_columns() {
                evolver.grow(&mut fields, shape);
            }
            evolver.add_promised(&mut fields).unwrap();
            fields
        };
        let mut shape = Shape::default();
        if settled.is_empty() {
            self.pass(&input, &layout(Vec::new()), true, &mut shape)?;
        }
        for _ in 0..5 {
            let loaded = self.pass(&input, &layout(fields(&shape)), false, &mut shape)?;
            if loaded.fields == fields(&shape) {
                return Ok(loaded);
            }
        }
        panic!("the columns never settle");
    }

    fn pass(
        &self,
        input: &Arc<dyn Input>,
        layout: &Arc<Layout>,
        sampling: bool,
        shape: &mut Shape,
    ) -> Result<Loaded, ReadError> {
        let file = FileInfo { key: self.key.into(), url: URL.into(), size: input.size(), modified_ms: 1000 };
        let mut reader = landfall_formats::open(input.clone(), &file, layout)?;
        let mut rows = Rows::new(layout);
        if self.splits {
            // A reader offers pieces only after its first read. Into a full sample, that read takes no record.
            let filler = format!(r#"{{"a":"{}"}}"#, "x".repeat(8000));
            rows.set_file(&file, true);
            while !rows.is_full() {
                assert!(rows.push_json(filler.as_bytes()));
            }
            reader.read(&mut rows)?;
            rows.take_tally();
        }
        rows.set_file(&file, sampling);
        let mut loaded = Loaded { fields: layout.fields.clone(), ..Loaded::default() };
        loop {
            let piece = if self.splits { reader.split()? } else { None };
            if let Some(mut piece) = piece {
                loaded.pieces += 1;
                while read(&mut *piece, &mut rows, shape, &mut loaded)? {}
            } else if !read(&mut *reader, &mut rows, shape, &mut loaded)? {
                return Ok(loaded);
            }
        }
    }
}

fn read(reader: &mut dyn Reader, rows: &mut Rows, shape: &mut Shape, loaded: &mut Loaded) -> Result<bool, ReadError> {
    let more = reader.read(rows)?;
    let (tally, decoded) = (rows.take_tally(), rows.finish());
    shape.merge(&tally.shape, usize::MAX);
    loaded.dropped += tally.rows_dropped;
    let columns: Vec<Vec<String>> = decoded.columns.iter().map(as_json).collect();
    let ending = format!(r#","_file_path":"{URL}"}}"#);
    let texts = decoded.rescued.as_string::<i32>().iter().zip(decoded.corrupt.as_string::<i32>().iter());
    loaded.rows.extend(texts.enumerate().map(|(row, (rescued, corrupt))| Row {
        cells: columns.iter().map(|column| column[row].clone()).collect(),
        rescued: rescued.map(|text| format!("{}}}", text.strip_suffix(ending.as_str()).expect("it names its file"))),
        corrupt: corrupt.map(String::from),
    }));
    Ok(more)
}

pub fn as_json(column: &ArrayRef) -> Vec<String> {
    column.to_data().validate_full().unwrap();
    let renderer = JsonRenderer::new(column.as_ref()).unwrap();
    let render = |row: usize| {
        let mut json = Vec::new();
        renderer.write(row, &mut json);
        String::from_utf8(json).unwrap()
    };
    (0..column.len()).map(render).collect()
}

/// Options, the file, the columns that it gives, and its rows.
pub type Case<'a> = (&'a str, &'a str, &'a str, &'a [&'a str]);

/// Runs every case before it fails, so that one run shows all that is wrong.
#[track_caller]
pub fn check(format: &str, cases: &[Case]) {
    let mut wrong = Vec::new();
    for (options, file, schema, lines) in cases {
        let found = Stream::new(format, options).load(file).map(|loaded| (loaded.schema(), loaded.lines()));
        let expected: Vec<String> = lines.iter().map(|line| line.to_string()).collect();
        if found != Ok((schema.to_string(), expected)) {
            wrong.push(format!("{{{options}}} {file:?}\n  expected {schema:?}, {lines:?}\n  found {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
