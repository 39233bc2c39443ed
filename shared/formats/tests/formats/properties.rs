//! What must hold for any input. Every run uses the same seeds.

use fastrand::Rng;
use landfall_contract::{Field, Type};
use serde_json::{Value, json};

use crate::harness::Stream;

/// Where the text window first ends. CSV's is shorter, since its header is looked at first.
const WINDOW_BYTES: usize = 256 << 10;
const CSV_WINDOW_BYTES: usize = 64 << 10;
const PIECE_BYTES: usize = 2 << 20;

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// `head`, a blank line and `body`, so that `body` starts at the offset `start`.
fn padded(head: &str, start: usize, body: &str) -> String {
    format!("{head}{}\n{body}", " ".repeat(start - head.len() - 1))
}

fn random_fields(rng: &mut Rng, depth: usize) -> Vec<Field> {
    let count = rng.usize(1..=3);
    ["a", "b", "c"].into_iter().take(count).map(|name| Field::new(name, random_type(rng, depth))).collect()
}

fn random_type(rng: &mut Rng, depth: usize) -> Type {
    let sorts: u8 = if depth == 0 { 4 } else { 8 };
    match rng.u8(..sorts) {
        0 => Type::Long,
        1 => Type::Double,
        2 => Type::Boolean,
        3 => Type::String,
        4 => Type::array(random_type(rng, depth - 1)),
        5 => Type::map(Type::String, random_type(rng, depth - 1)),
        _ => Type::Struct(random_fields(rng, depth - 1)),
    }
}

fn random_object(rng: &mut Rng, fields: &[Field], misfits: bool) -> Value {
    let mut members: Vec<(String, Value)> =
        fields.iter().map(|field| (field.name.clone(), random_value(rng, &field.kind, misfits))).collect();
    if misfits && rng.u8(..4) == 0 {
        members.push(("other".into(), json!([rng.u8(..)])));
    }
    rng.shuffle(&mut members);
    Value::Object(members.into_iter().skip(rng.usize(..2)).collect())
}

fn random_value(rng: &mut Rng, kind: &Type, misfits: bool) -> Value {
    if misfits && rng.u8(..6) == 0 {
        let other = random_type(rng, 1);
        return random_value(rng, &other, false);
    }
    let (count, null) = (rng.usize(..3), rng.u8(..8) == 0);
    match kind {
        _ if null => Value::Null,
        Type::Long => json!(rng.i32(..)),
        Type::Double => json!(f64::from(rng.i16(..)) / 4.0),
        Type::Boolean => json!(rng.bool()),
        Type::Struct(fields) => random_object(rng, fields, misfits),
        Type::Array(element) => Value::Array((0..count).map(|_| random_value(rng, &element.kind, misfits)).collect()),
        Type::Map(entry) => {
            Value::Object((0..count).map(|at| (format!("k{at}"), random_value(rng, &entry[1].kind, misfits))).collect())
        }
        _ => Value::from(pick(rng, &["", "x", "é𠮷", "\"}{\\\n", "a text of more than sixteen bytes"])),
    }
}

fn is_kept(source: &Value, cell: &Value, rescued: &Value) -> bool {
    match (source, cell) {
        (_, Value::Null) => rescued == source,
        (Value::Object(members), Value::Object(cells)) => {
            members.iter().all(|(name, member)| is_kept(member, &cell[name], &rescued[name]))
                && cells.iter().all(|(name, inner)| inner.is_null() || members.contains_key(name))
        }
        (Value::Array(elements), Value::Array(cells)) => {
            elements.len() == cells.len() && elements.iter().zip(cells).all(|(a, b)| is_kept(a, b, &Value::Null))
        }
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (_, Value::String(text)) if !source.is_string() => parsed(text) == *source,
        _ => source == cell,
    }
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn every_value_is_in_a_column_or_rescued() {
    for seed in 0..90_u64 {
        let rng = &mut Rng::with_seed(seed);
        let (fields, misfits) = (random_fields(rng, 3), rng.u8(..3) > 0);
        let records: Vec<Value> = (0..12).map(|_| random_object(rng, &fields, misfits)).collect();
        let spell = |record: &Value| if rng.bool() { format!("{record:#}\n") } else { record.to_string() };
        let file: String = records.iter().map(spell).collect();
        let ddl: Vec<String> = fields.iter().map(|field| format!("{} {}", field.name, field.kind)).collect();
        let declared = format!("schema: '{}'", ddl.join(", "));
        let stream = Stream::new("json", pick(rng, &[declared.as_str(), declared.as_str(), "inferSchema: true", ""]));
        let loaded = stream.load(&file).unwrap();
        assert_eq!(loaded.rows.len(), records.len(), "seed {seed}");
        for (record, row) in records.iter().zip(&loaded.rows) {
            let cells = loaded.fields.iter().zip(&row.cells).map(|(field, cell)| (field.name.clone(), parsed(cell)));
            let rescued = row.rescued.as_deref().map_or(Value::Null, parsed);
            assert!(is_kept(record, &Value::Object(cells.collect()), &rescued), "seed {seed}: {record} gave {row}");
            assert!(misfits || rescued.is_null(), "seed {seed}: {record} gave {row}");
        }
        let moved = padded("", WINDOW_BYTES - rng.usize(..file.len()), &file);
        assert_eq!(stream.load_whole(moved).unwrap(), loaded, "seed {seed}");
    }
}

fn assert_any_boundary(stream: &Stream, window_bytes: usize, head: &str, body: &str) {
    let expected = stream.load(format!("{head}{body}")).unwrap().lines();
    assert!(expected.len() > 1);
    for cut in 0..=body.len() {
        let found = stream.load_whole(padded(head, window_bytes - cut, body)).map(|loaded| loaded.lines());
        assert_eq!(found.as_ref(), Ok(&expected), "the window ends {cut} bytes into {body:?}");
    }
}

#[test]
fn the_window_may_end_anywhere_in_json() {
    let stream = Stream::new("json", "schema: 'n DOUBLE, l ARRAY<STRING>'");
    let body = "{\"n\":-1.5e2,\"l\":[\"𠮷\\u00e9\",true]}{'n':NaN}\n{\"n\":x\n }\n[ {\"l\":null},12]";
    assert_any_boundary(&stream, WINDOW_BYTES, "", body);
}

#[test]
fn the_window_may_end_anywhere_in_csv() {
    let stream = Stream::new("csv", "schema: 'a STRING, b STRING', delimiter: ','");
    assert_any_boundary(&stream, CSV_WINDOW_BYTES, "a,b\n", "\"x\"\"\r\n𠮷\",12\r\n1,\"y\"z\n3\n,\"\"\n4,5");
}

#[test]
fn the_window_may_end_anywhere_in_xml() {
    let stream = Stream::new("xml", "rowTag: r, schema: 'a STRING, _k INT'");
    let body = "<r k='1'><a>é&amp;<![CDATA[>]]></a></r><!-- <r> -->&lt;<r><a></b></r><r/></x>";
    assert_any_boundary(&stream, WINDOW_BYTES, "<x>", body);
}

fn assert_pieces_equal_order(mut stream: Stream, head: &str, lines: &[&str]) {
    let mut pieces = 0;
    for seed in 0..80_u64 {
        let rng = &mut Rng::with_seed(seed);
        let body: String = (0..20).map(|_| pick(rng, lines)).collect();
        stream.splits = false;
        let expected = stream.load_whole(format!("{head}{body}")).unwrap();
        // Only in a long file does the search for a piece's end start inside a record.
        let start = if seed < 16 { head.len() + PIECE_BYTES - rng.usize(..body.len()) } else { head.len() + 1 };
        stream.splits = true;
        let found = stream.load_whole(padded(head, start, &body)).unwrap();
        assert_eq!(found.rows, expected.rows, "seed {seed}");
        pieces += found.pieces;
    }
    assert!(pieces >= 60, "only {pieces} pieces were split off");
}

#[test]
fn json_pieces_equal_reading_in_order() {
    let lines = [
        "{\"a\":1}\n",
        "{\"a\":2}{\"a\":3}\r\n",
        "{\"a\":[\n{\"b\":1},\n{\"b\":2}\n]}\n",
        "{\n  \"a\": 4\n}\n",
        "{\"a\":\n",
        "{\"a\":\"cut}\n",
        "{\"a\":{\"b\":5}\n",
        "  oops }\n",
    ];
    assert_pieces_equal_order(Stream::new("json", "schema: a STRING"), "", &lines);
}

#[test]
fn csv_pieces_equal_reading_in_order() {
    let lines = ["1,2\n", "\"x\n1,2\n\",3\r\n", "5\" nail,\"\"\"\n\"\"\"\n", "4,\",\n\"\n", "short\n", "\"\",\"\"\n"];
    assert_pieces_equal_order(Stream::new("csv", "schema: 'a STRING, b STRING', delimiter: ','"), "a,b\n", &lines);
}

fn digits(rng: &mut Rng) -> String {
    let first = char::from(b'0' + rng.u8(1..=9));
    std::iter::once(first).chain((0..rng.usize(..21)).map(|_| rng.digit(10))).collect()
}

#[test]
fn numbers_convert_as_rust_parses_them() {
    let rng = &mut Rng::with_seed(1);
    let mut numbers = Vec::new();
    for _ in 0..3000 {
        let whole = format!("{}{}", pick(rng, &["", "-"]), digits(rng));
        let power = if rng.bool() { format!("e{}", rng.i32(-280..280)) } else { String::new() };
        let fraction = format!("{}.{}{}{power}", rng.i16(..), pick(rng, &["", "000"]), digits(rng));
        numbers.push((whole, fraction, f32::from_bits(rng.u32(..0x7f80_0000))));
    }
    let lines: Vec<String> = numbers
        .iter()
        .map(|(whole, fraction, float)| format!(r#"{{"i":{whole},"w":{whole},"d":{fraction},"f":{float:e}}}"#))
        .collect();
    let stream = Stream::new("json", "schema: 'i BIGINT, w DOUBLE, d DOUBLE, f FLOAT'");
    let rows = stream.load_whole(lines.concat()).unwrap().rows;
    assert_eq!(rows.len(), numbers.len());
    for ((whole, fraction, float), row) in numbers.iter().zip(&rows) {
        let exact = whole.parse::<f64>().ok().filter(|near| *near as i128 == whole.parse::<i128>().unwrap());
        assert_eq!(row.cells[0].parse::<i64>().ok(), whole.parse::<i64>().ok(), "{whole}");
        assert_eq!(row.cells[1].parse::<f64>().ok(), exact, "{whole}");
        assert_eq!(row.cells[2].parse::<f64>(), fraction.parse::<f64>(), "{fraction}");
        assert_eq!(row.cells[3].parse::<f32>(), Ok(*float));
    }
}

#[test]
fn garbage_never_panics_a_reader() {
    let json = "{\"a\":~{\"a\":[~\"b\":~{~}~}~[~]~,~\"~'~\\~\\ud800~1~-~e~.~null~tr~é~\n~ ~/*~//~{\"a\":{\"b\":1}}";
    let csv = "a~b~1~,~,~;~\"~\"\"~\\~\n~\n~\r~ ~#~é~sep=~[1]~{\"b\":1}";
    let xml = "<r>~</r>~<a>~</a>~<r><a b='1'>2</a></r>~<a/>~<~>~&~&amp;~&#0;~<!--~]]>~<![CDATA[~<?~é~1~ ~\u{feff}";
    for (format, options, pieces) in [
        ("json", "inferColumnTypes: true", json),
        ("json", "schema: 'a ARRAY<MAP<STRING,INT>>', allowComments: true, allowUnquotedFieldNames: true", json),
        ("json", "singleVariantColumn: v, allowBackslashEscapingAnyCharacter: true", json),
        ("csv", "inferColumnTypes: true", csv),
        ("csv", r"header: false, schema: 'a ARRAY<INT>, b STRUCT<b:INT>', escape: '\', comment: '#'", csv),
        ("xml", "rowTag: r, inferColumnTypes: true", xml),
    ] {
        let (stream, pieces) = (Stream::new(format, options), pieces.split('~').collect::<Vec<_>>());
        let (mut rng, mut rows) = (Rng::with_seed(1), 0);
        for _ in 0..500 {
            let file: String = (0..rng.usize(..14)).map(|_| pick(&mut rng, &pieces)).collect();
            rows += stream.load(file).map_or(0, |loaded| loaded.rows.len());
        }
        assert!(rows > 0, "no garbage got as far as a row with {{{options}}}");
    }
}

/// A `comment` character that no line has turns the fast path off, and changes nothing else.
fn assert_fast_csv_is_general(file: &str, options: &str) -> usize {
    let load = |more: &str| {
        Stream::new("csv", &format!("{options}{more}")).load_whole(file).map(|loaded| (loaded.schema(), loaded.lines()))
    };
    let fast = load("");
    assert_eq!(fast, load(", comment: '^'"), "{file:?} with {options}");
    fast.map_or(0, |(_, lines)| lines.len())
}

#[test]
fn the_fast_path_for_csv_converts_as_the_general_one() {
    const USUAL: [&[&str]; 5] = [
        &["1", "-20", "123456789012", "\"7\""],
        &["2.5", "7", "1e3", "-0.0", "-123456.7890123", "0.30000000000000004"],
        &["2026-01-02 03:04:05", "2026-01-03T00:00:00.5Z"],
        &["true", "FALSE"],
        &["a", "\"b,c\"", "more than the sixty-four bytes that are copied in one step, by a little"],
    ];
    let odd =
        "~\"\"~ ~ 5~007~+1~1.~.5~1e~-~1.2.3~00.5~9007199254740993~3000000000~NaN~2026-02-30~\"a\"\"b\"~\"x\ny\"~5,5";
    let (mut rng, odd) = (Rng::with_seed(11), odd.split('~').collect::<Vec<_>>());
    for _ in 0..150 {
        let mut file = "n,x,at,b,s\n".to_string();
        for _ in 0..rng.usize(1..60) {
            let cells = USUAL.map(|usual| if rng.u8(..40) == 0 { pick(&mut rng, &odd) } else { pick(&mut rng, usual) });
            file +=
                &(if rng.u8(..30) == 0 { ",,,,".into() } else { cells.join(",") } + pick(&mut rng, &["\n", "\r\n"]));
        }
        assert_fast_csv_is_general(&file, "inferColumnTypes: true");
        assert_fast_csv_is_general(&file, "schema: 'n INT, x DOUBLE, at TIMESTAMP, b BOOLEAN, s STRING'");
        assert_fast_csv_is_general(&file, "schema: 'x DECIMAL(9,2), at DATE, s STRING'");
        let null = pick(&mut rng, &["''", "'-'", "'7'", "a", "'b,c'", "'FALSE'"]);
        assert_fast_csv_is_general(&file, &format!("inferColumnTypes: true, nullValue: {null}"));
    }
}

#[test]
fn the_fast_path_for_csv_splits_as_the_general_one() {
    let cells = r#"~a~plain text~""~"q,q"~"a""b"~"\\"~"x\"y"~"\n"~back\slash~5" nail~\"#.split('~');
    let cells: Vec<&str> = cells.chain(["\"two\nlines\"", "\"cr\r\"", "\"\r\n\""]).collect();
    let (mut rng, mut rows) = (Rng::with_seed(5), 0);
    for _ in 0..400 {
        let width = rng.usize(1..=3);
        let mut file = ["a", "b", "c"][..width].join(",") + &"\nx,y,z"[..2 * width].repeat(20) + "\n";
        for _ in 0..rng.usize(..40) {
            file += &(0..width).map(|_| pick(&mut rng, &cells)).collect::<Vec<_>>().join(",");
            file += if rng.u8(..30) == 0 {
                pick(&mut rng, &["\r", "\"", ",", " ", "\r\r\n", "\n\n"])
            } else {
                pick(&mut rng, &["\n", "\r\n"])
            };
        }
        for dialect in ["", r", escape: '\'", ", quote: ''"] {
            rows += assert_fast_csv_is_general(
                &file,
                &format!("delimiter: ',', schema: 'a STRING, b STRING, c STRING'{dialect}"),
            );
        }
    }
    assert!(rows > 20_000, "only {rows} rows were compared");
}
