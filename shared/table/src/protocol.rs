//! Which table features landfall honours, and the protocol that a table's schema and properties need.

use std::collections::BTreeSet;

use landfall_contract::{Field, Refusal, Type};
use serde::{Deserialize, Serialize};

use crate::Metadata;

/// Features that ask nothing of a writer like landfall, or that ask something only when `check_writable` finds them in use.
const HONOURED: &str = "appendOnly invariants checkConstraints changeDataFeed generatedColumns columnMapping identityColumns \
    deletionVectors timestampNtz v2Checkpoint vacuumProtocolCheck domainMetadata clustering typeWidening typeWidening-preview \
    variantType variantType-preview inCommitTimestamp allowColumnDefaults";

/// What each writer version below 7 brings.
const LEGACY_FEATURES: [(u8, &str); 7] = [
    (2, "appendOnly"),
    (2, "invariants"),
    (3, "checkConstraints"),
    (4, "changeDataFeed"),
    (4, "generatedColumns"),
    (5, "columnMapping"),
    (6, "identityColumns"),
];

const REFUSED_FIELD_KEYS: [(&str, &str); 4] = [
    ("delta.invariants", "a column constraint"),
    ("delta.generationExpression", "a generated column"),
    ("delta.identity.start", "an identity column"),
    ("CURRENT_DEFAULT", "a column default"),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Protocol {
    min_reader_version: u8,
    min_writer_version: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    reader_features: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writer_features: Option<BTreeSet<String>>,
}

impl Default for Protocol {
    /// The only level that every engine reads.
    fn default() -> Self {
        Self { min_reader_version: 1, min_writer_version: 2, reader_features: None, writer_features: None }
    }
}

impl Protocol {
    pub fn check_writable(&self, metadata: &Metadata) -> Result<(), Refusal> {
        let mut features = self.reader_features.iter().chain(&self.writer_features).flatten();
        let switches = [
            "delta.enableInCommitTimestamps",
            "delta.enableRowTracking",
            "delta.enableIcebergCompatV1",
            "delta.enableIcebergCompatV2",
        ];
        let set = |prefix: &str| metadata.properties.keys().find(|key| key.starts_with(prefix));
        let obstacle = if self.min_reader_version > 3 || self.min_writer_version > 7 {
            "a newer Delta protocol".into()
        } else if let Some(feature) =
            features.find(|feature| !HONOURED.split_whitespace().any(|honoured| honoured == *feature))
        {
            format!("the feature {feature}")
        } else if let Some(key) = set("delta.constraints.") {
            format!("a CHECK constraint ({key})")
        } else if metadata.properties.get("delta.columnMapping.mode").is_some_and(|mode| mode != "none") {
            "column mapping".into()
        } else if let Some(key) = switches.iter().find(|key| metadata.is_on(key)) {
            key.to_string()
        } else if let Some(obstacle) = field_obstacle(&metadata.fields) {
            obstacle
        } else {
            return Ok(());
        };
        Err(Refusal::new(
            format!("the table uses {obstacle}, which landfall cannot honour"),
            "remove it (quality_rules and derived_columns do the work of constraints and generated columns), or load into another table",
        ))
    }

    /// This protocol, raised only as far as the metadata needs.
    pub fn covering(&self, metadata: &Metadata) -> Self {
        let has = |kind: Type| metadata.fields.iter().any(|field| field.kind.contains(&kind));
        let for_readers = [
            ("timestampNtz", has(Type::TimestampNtz)),
            ("variantType", has(Type::Variant)),
            ("typeWidening", metadata.is_on("delta.enableTypeWidening")),
            ("deletionVectors", metadata.is_on("delta.enableDeletionVectors")),
        ];
        let listed = |feature: &str| {
            self.reader_features.iter().flatten().any(|known| known.trim_end_matches("-preview") == feature)
        };
        let missing: Vec<String> = for_readers
            .iter()
            .filter(|(feature, needed)| *needed && !listed(feature))
            .map(|(feature, _)| feature.to_string())
            .collect();
        let mut raised = self.clone();
        if metadata.is_on("delta.enableChangeDataFeed") {
            raised.min_writer_version = raised.min_writer_version.max(4);
            raised.writer_features.iter_mut().for_each(|features| features.extend(["changeDataFeed".into()]));
        }
        if !missing.is_empty() {
            let implied = LEGACY_FEATURES
                .iter()
                .filter(|(version, _)| *version <= raised.min_writer_version)
                .map(|(_, feature)| feature.to_string());
            let writers = raised.writer_features.take().unwrap_or_else(|| implied.collect());
            let readers = raised.reader_features.get_or_insert_default();
            readers.extend(missing.iter().chain(writers.get("columnMapping")).cloned());
            raised.writer_features = Some(writers.into_iter().chain(missing).collect());
            (raised.min_reader_version, raised.min_writer_version) = (3, 7);
        }
        raised
    }
}

fn field_obstacle(fields: &[Field]) -> Option<String> {
    fields.iter().find_map(|field| {
        let own = REFUSED_FIELD_KEYS.iter().find(|(key, _)| field.metadata.contains_key(*key));
        own.map(|(_, what)| format!("{what} (`{}`)", field.name)).or_else(|| field_obstacle(field.kind.children()))
    })
}
