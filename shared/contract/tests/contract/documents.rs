use landfall_contract::{Check, Contract, Format, OnQualityFail, Origin, Refusal, Trigger};

use crate::assert_says;

const SMALLEST: &str = "source: {path: 's3://lake/in', format: csv}\ntarget: {path: 's3://lake/t'}\n";

fn parse(yaml: &str) -> Result<Contract, Refusal> {
    Contract::parse(Origin { yaml: yaml.into(), warehouse: "s3://house".into(), ..Origin::default() })
}

fn places(contract: &Contract) -> [String; 3] {
    [contract.target.location.url(), contract.checkpoint.url(), contract.evidence.url()]
}

#[test]
fn a_source_a_format_and_a_target_are_enough() {
    let contract = parse(SMALLEST).unwrap();
    let checkpoint = "s3://lake/t/_landfall/default";
    assert_eq!(places(&contract), ["s3://lake/t", checkpoint, "s3://lake/t/_landfall/default/ops"]);
    assert_eq!(contract.on_quality_fail, OnQualityFail::Fail);
    assert_eq!(contract.trigger, Trigger::Arrival { min_interval_ms: 0 });
}

#[test]
fn contractforges_older_dialect_loads() {
    let yaml = "
source:
  type: connector
  connector: autoloader
  format: csv
  path: s3://lake/in
  read:
    checkpoint_location: s3://lake/state
    schema_location: s3://lake/schemas
    available_now: true
    schema: 'id STRING, trip STRUCT<km:DOUBLE>'
    cloudFiles.maxFilesPerTrigger: 7
    include_existing_files: false
  options: {header: 'false', nullValue: NO}
target: {catalog: fleet, schema: raw, table: trips}
mode: append
quality_rules:
  not_null: [id]
  unique_key: id
  max_null_ratio: {trip: 0.5}
  expressions:
    - {name: moved, expression: trip.km > 0}
on_quality_fail: quarantine
";
    let contract = parse(yaml).unwrap();
    assert_eq!(places(&contract), ["s3://house/fleet/raw/trips", "s3://lake/state", "s3://house/fleet/ops"]);
    let options = &contract.options;
    assert_eq!((options.max_files_per_batch, options.null_value.as_deref()), (7, Some("NO")));
    assert!(!options.include_existing_files && !options.csv.header);
    let rules: Vec<String> = contract.rules.iter().map(|rule| format!("{} {}", rule.name, rule.severity)).collect();
    assert_eq!(rules, ["id_not_null quarantine", "unique_key abort", "trip_max_null_ratio warn", "moved quarantine"]);
}

#[test]
fn contractforges_newer_dialect_loads() {
    let yaml = "
source:
  type: incremental_files
  path: s3://lake/in
  state: {location: {path: 's3://lake/state'}}
  schema_hints: km DOUBLE
  trigger: available_now
  options: {infer_column_types: true}
  discovery: {strategy: file_listing, pattern: '*.json'}
target: {table: trips}
mode: scd0_append
owner: fleet
";
    let contract = parse(yaml).unwrap();
    assert_eq!(places(&contract), ["s3://house/main/bronze/trips", "s3://lake/state", "s3://house/main/ops"]);
    assert_eq!((contract.format, contract.options.hints.len()), (Format::Json, 1));
    assert!(contract.options.infer_types && !contract.options.use_notifications && !contract.source.matches("a.csv"));
    assert!(contract.notes.len() == 1 && contract.notes[0].starts_with("owner"), "{:?}", contract.notes);
}

#[test]
fn a_key_that_cannot_be_honoured_is_refused() {
    for (line, words) in [
        ("mode: upsert", "`upsert`"),
        ("merge_keys: [id]", "merge_keys"),
        ("quality_rule: {}", "the nearest is `quality_rules`"),
        ("name: ../up", "cannot name a stream"),
        ("trigger: {schedule: hourly}", "cron"),
        ("evidence: {path: 's3://lake/in/ops'}", "inside the source"),
        ("evidence: {path: 's3://lake/t/ops'}", "vacuum"),
        ("layer: [", "not valid YAML"),
    ] {
        assert_says(parse(&format!("{SMALLEST}{line}\n")), words);
    }
    assert_says(parse(&SMALLEST.replace("lake/t", "lake/in/t")), "inside the source");
    assert_says(parse(&SMALLEST.replace("format", "fromat")), "misspelling");
}

#[test]
fn an_option_that_yaml_reads_as_null_is_not_ignored() {
    match parse(&SMALLEST.replace("csv", "csv, options: {nullValue: NULL}")) {
        Ok(contract) => assert_eq!(contract.options.null_value.as_deref(), Some("NULL")),
        Err(refusal) => assert!(refusal.cause.contains("nullValue"), "{refusal}"),
    }
}

#[test]
fn an_unquoted_number_keeps_its_spelling() {
    let yaml = "
source:
  path: s3://lake/in
  format: csv
  options: &shared {nullValue: -9999.00, maxFilesPerTrigger: 1_000}
  read: {<<: *shared, maxBytesPerTrigger: 1e6}
target: {table: 007}
derived_columns: {rate: 1.50}
quality_rules: {accepted_values: {zip: [01234, 1.10, 0x10, null]}, min_rows: !!int 2}
";
    let contract = parse(yaml).unwrap();
    assert_eq!(contract.target.display_name, "main.bronze.007");
    let options = &contract.options;
    assert_eq!(options.null_value.as_deref(), Some("-9999.00"));
    assert_eq!((options.max_files_per_batch, options.max_bytes_per_batch), (1000, Some(1_000_000)));
    let Check::AcceptedValues { values, .. } = &contract.rules[0].check else { panic!("the first rule is the list") };
    assert_eq!(values, &["01234", "1.10", "16"]);
    assert_eq!(contract.shaping.derived[0].1, "1.5");
}
