use landfall_contract::Format;
use landfall_contract::options::{Evolution, reference_page};

use crate::{assert_says, parse_options};

const AUTO_LOADER_OPTIONS: &str = "
    allowOverwrites backfillInterval cleanSource cleanSource.retentionDuration cleanSource.moveDestination
    cleanSource.waitForCompletion cleanSourceMoveDestination cleanSourceRetentionDuration includeExistingFiles
    inferColumnTypes maxFilesPerTrigger maxBytesPerTrigger maxFileAge partitionColumns schemaEvolutionMode schemaHints
    schemaLocation useStrictGlobber validateOptions useIncrementalListing useNotifications useManagedFileEvents
    listOnStart fetchParallelism pathRewrites resourceTag.team region queueUrl awsAccessKey awsSecretKey roleArn
    roleExternalId roleSessionName stsEndpoint resourceGroup subscriptionId tenantId clientId clientSecret
    connectionString queueName client clientEmail privateKey privateKeyId subscription project projectId
    databricks.serviceCredential spark.databricks.cloudFiles.schemaInference.sampleSize.numBytes
    spark.databricks.cloudFiles.schemaInference.sampleSize.numFiles ignoreCorruptFiles ignoreMissingFiles modifiedAfter
    modifiedBefore pathGlobFilter fileNamePattern recursiveFileLookup ignoredPathSegmentRegex dateFormat timestampFormat
    timestampNTZFormat encoding charset readerCaseSensitive rescuedDataColumn singleVariantColumn
    columnNameOfCorruptRecord allowNonNumericNumbers allowSingleQuotes allowBackslashEscapingAnyCharacter allowComments
    allowNumericLeadingZeros allowUnquotedControlChars allowUnquotedFieldNames dropFieldIfAllNull inferTimestamp
    multiLine prefersDecimal primitivesAsString upgradeExceptionAsBadRecord alternateVariantEncoding badRecordsPath
    lineSep timeZone maxStringLen mode locale maxNestingDepth maxNumLen enforceSchema preferDate header
    enableDateTimeParsingFallback failOnUnknownFields failOnWidenedFields ignoreLeadingWhiteSpace
    ignoreTrailingWhiteSpace inferSchema mergeSchema parserCaseSensitive sep delimiter quote escape
    charToEscapeQuoteEscaping comment nullValue emptyValue nanValue positiveInf negativeInf skipRows maxColumns
    maxCharsPerColumn inputBufferSize extension timeFormat unescapedQuoteHandling datetimeRebaseMode int96RebaseMode
    avroSchema avroSchemaEvolutionMode enableStableIdentifiersForUnionType stableIdentifierPrefixForUnionType
    recursiveFieldMaxDepth rowTag samplingRatio excludeAttribute valueTag ignoreSurroundingSpaces rowValidationXSDPath
    ignoreNamespace useLegacyXMLParser wildcardColName attributePrefix wholeText";

#[test]
fn every_auto_loader_option_is_known() {
    let unknown = |name: &&str| {
        parse_options(Format::Json, &[(*name, "1")]).is_err_and(|refusal| refusal.cause.contains("is not an option"))
    };
    let names = AUTO_LOADER_OPTIONS.split_whitespace().chain(["startAfter"]);
    assert_eq!(names.filter(unknown).collect::<Vec<_>>(), ["startAfter"]);
}

#[test]
fn defaults_lose_nothing() {
    let (options, notes) = parse_options(Format::Csv, &[]).unwrap();
    assert!(notes.is_empty() && options.csv.header && options.include_existing_files);
    assert!(!options.infer_types && !options.case_sensitive && !options.allow_overwrites);
    assert_eq!((options.max_files_per_batch, options.max_record_bytes), (1000, 128 << 20));
    assert_eq!((options.evolution, options.clean_mode), (Evolution::AddNewColumns, None));
    assert_eq!(parse_options(Format::Csv, &[("schema", "a INT")]).unwrap().0.evolution, Evolution::Rescue);
}

#[test]
fn an_option_has_many_spellings() {
    for name in ["maxBytesPerTrigger", "cloudFiles.maxBytesPerTrigger", "MAXBYTESPERTRIGGER", "max_bytes_per_trigger"] {
        assert_eq!(parse_options(Format::Json, &[(name, "10g")]).unwrap().0.max_bytes_per_batch, Some(10 << 30));
    }
    assert_eq!(parse_options(Format::Csv, &[("sep", "\\t")]).unwrap().0.csv.delimiter.as_deref(), Some("\t"));
}

#[test]
fn a_needless_option_is_accepted_with_a_note() {
    for (name, value) in [("schemaLocation", "s3://a/b"), ("header", "true"), ("prefersDecimal", "FALSE")] {
        let (_, notes) = parse_options(Format::Json, &[(name, value)]).unwrap();
        assert!(notes.len() == 1 && notes[0].starts_with(name), "{notes:?}");
    }
}

#[test]
fn a_refusal_names_the_way_on() {
    for (name, value, words) in [
        ("cloudFiles.maxFilePerTrigger", "1", "the nearest is maxFilesPerTrigger"),
        ("badRecordsPath", "s3://a/b", "_corrupt_record"),
        ("prefersDecimal", "true", "schemaHints"),
        ("maxFilesPerTrigger", "0", "above 0"),
        ("maxFileAge", "13 days", "14 days"),
        ("mode", "lenient", "PERMISSIVE"),
        ("encoding", "morse", "UTF-8"),
        ("cleanSource", "move", "moveDestination"),
        ("onOverwrite", "replace", "allowOverwrites"),
        ("rescuedDataColumn", "_Metadata", "one name"),
    ] {
        assert_says(parse_options(Format::Json, &[(name, value)]), words);
    }
    assert_says(parse_options(Format::Xml, &[]), "rowTag");
    assert_says(parse_options(Format::Csv, &[("sep", ";"), ("delimiter", ",")]), "given twice");
}

#[test]
fn the_reference_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/options.md");
    if std::env::var("UPDATE_DOCS").is_ok_and(|value| value == "1") {
        std::fs::write(path, reference_page()).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap_or_default();
    assert!(stored == reference_page(), "docs/options.md is out of date; run the tests with UPDATE_DOCS=1");
}
