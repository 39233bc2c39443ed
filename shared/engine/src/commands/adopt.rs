//! `adopt`: takes over from Auto Loader, by an export of its `cloud_files_state()`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::AsArray;
use bytes::Bytes;
use landfall_contract::{Contract, Format, Location, Origin, Refusal};
use landfall_formats::{Evolver, FileInfo, Layout, Rows};
use landfall_state::{Decision, Entry, FileState, FileVersion, discover};
use landfall_table::Kind;
use percent_encoding::percent_decode_str;
use serde::Serialize;

use crate::{Error, Session};

const COLUMNS: &str = "path STRING, size STRING, commit_time STRING, ingestion_state STRING";

#[derive(Debug, Default, Serialize)]
pub struct Adoption {
    pub dry_run: bool,
    pub files_adopted: u64,
    /// Auto Loader stamps `commit_time` late, so these may or may not be in the table. They become FAILED.
    pub files_in_doubt: u64,
    /// Not loaded by Auto Loader, so the next run loads them.
    pub files_left_to_load: u64,
    pub files_already_known: u64,
    pub paths_outside_source: u64,
    pub table_version: Option<i64>,
}

/// The export's columns for one file.
type Exported = [Option<String>; 4];

impl Session {
    /// `name` is the export's file name, which gives its format.
    pub async fn adopt(&mut self, name: &str, export: Bytes) -> Result<Adoption, Error> {
        self.admit()?;
        let exported = read_export(name, export)?;
        if self.metadata().is_none() {
            let cause = format!(
                "{} is not a Delta table, so the adopted files' rows would be in no table",
                self.contract().target.location
            );
            return Err(Error::refused(cause, "point target.path at the table that Auto Loader wrote"));
        }
        let listed = discover::list_all(&*self.stream.source).await?.files;
        let listed: HashMap<String, FileVersion> = listed.into_iter().map(|file| (file.key, file.version)).collect();
        let adopt = async |session: &mut Self| {
            let (mut proposal, mut adoption) =
                (session.propose(Kind::Adopt), Adoption { dry_run: session.dry_run, ..Adoption::default() });
            let mut decisions = BTreeMap::new();
            for row in &exported {
                match row[0].as_deref().and_then(|path| key_of(session.contract(), path, &listed)) {
                    Some(key) => decisions.extend(
                        decide(row, listed.get(&key), proposal.receipt.started_ms).map(|decision| (key, decision)),
                    ),
                    None => adoption.paths_outside_source += 1,
                }
            }
            if adoption.paths_outside_source == exported.len() as u64 {
                let fix = "export this stream's cloud_files_state(); map volume paths with LANDFALL_MOUNTS";
                return Err(Error::refused(
                    format!("no `path` in {name} lies in the source {}", session.contract().source.path),
                    fix,
                ));
            }
            adoption.files_left_to_load = listed.keys().filter(|key| !decisions.contains_key(*key)).count() as u64;
            let records = session.stream.ledger.files(&decisions.keys().cloned().collect::<Vec<_>>()).await?;
            for ((key, decision), record) in decisions.into_iter().zip(records) {
                // A later export may settle a file that an earlier one left in doubt.
                let open =
                    |earlier: &Decision| earlier.state == FileState::Failed && decision.state == FileState::Ingested;
                if record.as_ref().and_then(|record| record.decision.as_ref()).is_some_and(|earlier| !open(earlier)) {
                    adoption.files_already_known += 1;
                    continue;
                }
                *if decision.state == FileState::Ingested {
                    &mut adoption.files_adopted
                } else {
                    &mut adoption.files_in_doubt
                } += 1;
                proposal.receipt.files.push(Entry {
                    key,
                    seen: record.map(|record| record.seen),
                    decision: Some(decision),
                });
            }
            let needed = !proposal.receipt.files.is_empty() || session.table.snapshot.txn.is_none();
            Ok((needed.then_some(proposal), adoption))
        };
        let (receipt, adoption) = self.decide(adopt).await?;
        self.store_origin().await?;
        Ok(Adoption { table_version: receipt.map(|receipt| receipt.table_version), ..adoption })
    }
}

/// `None` leaves the file to be loaded.
fn decide([_, size, commit_time, state]: &Exported, present: Option<&FileVersion>, now_ms: i64) -> Option<Decision> {
    let (size, state) =
        (size.as_ref().and_then(|size| size.parse().ok()), state.as_ref().map(|state| state.to_uppercase()));
    let same = present.filter(|present| size.is_none_or(|size| size == present.size)).cloned();
    let version = same.unwrap_or_else(|| FileVersion { size: size.unwrap_or(0), ..FileVersion::default() });
    let decision = Decision { version, processed_ms: now_ms, adopted: true, ..Decision::default() };
    match (state.as_deref(), commit_time) {
        (None | Some("INGESTED" | "COMMITTED"), Some(_)) => Some(Decision { state: FileState::Ingested, ..decision }),
        (Some("INGESTED"), None) => {
            let reason = "Auto Loader shows it as INGESTED with no commit_time, so its rows may be in the table; run Auto Loader once more and adopt again, or name it in `landfall replay`";
            Some(Decision { state: FileState::Failed, error: Some(reason.into()), ..decision })
        }
        _ => None,
    }
}

/// Auto Loader's paths may or may not be percent-encoded, so the reading that names a listed file wins.
fn key_of(contract: &Contract, path: &str, listed: &HashMap<String, FileVersion>) -> Option<String> {
    let path = path.strip_prefix("file:").map_or(path.into(), |local| format!("/{}", local.trim_start_matches('/')));
    let readings = [percent_decode_str(&path).decode_utf8_lossy().into_owned(), path.clone()];
    let keys: Vec<String> = readings
        .iter()
        .filter_map(|text| contract.source.root.path_to(&Location::parse(text, &contract.origin).ok()?))
        .collect();
    keys.iter()
        .find(|key| listed.contains_key(*key))
        .or(keys.first())
        .filter(|key| contract.source.matches(key))
        .cloned()
}

fn read_export(name: &str, export: Bytes) -> Result<Vec<Exported>, Refusal> {
    let refusal = |cause: String| {
        Refusal::new(
            format!("{name} cannot be read: {cause}"),
            "save cloud_files_state(), with `path` and `commit_time`, as one .csv, .json or .parquet file",
        )
    };
    let format = Format::of_file(name).ok_or_else(|| refusal("its name shows no format".into()))?;
    let read = serde_json::json!({"schema": COLUMNS, "mode": "FAILFAST"});
    let yaml = serde_json::json!({"source": {"path": "s3://export/in", "format": format.to_string(), "read": read}, "target": {"path": "s3://export/out"}});
    let contract = Contract::parse(Origin { yaml: yaml.to_string(), ..Origin::default() })?;
    let fields = contract.options.schema.clone().unwrap_or_default();
    let layout = Arc::new(Layout::new(&contract, &Evolver::new(&contract, &[]), fields.clone(), &fields));
    let mut reader =
        landfall_formats::open(Arc::new(export), &FileInfo::default(), &layout).map_err(|error| refusal(error.0))?;
    let (mut rows, mut exported, mut more) = (Rows::new(&layout), Vec::new(), true);
    while more {
        more = reader.read(&mut rows).map_err(|error| refusal(error.0))?;
        let decoded = rows.finish();
        let cell = |column: usize, row: usize| {
            let texts = decoded.columns[column].as_string::<i32>();
            Some(texts.value(row))
                .filter(|text| !text.is_empty() && !text.eq_ignore_ascii_case("null"))
                .map(String::from)
        };
        exported.extend((0..decoded.rows).map(|row| std::array::from_fn(|column| cell(column, row))));
    }
    if exported.iter().all(|row: &Exported| row[2].is_none() && row[3].is_none()) {
        return Err(refusal("no row has a `commit_time` or an `ingestion_state`".into()));
    }
    Ok(exported)
}
