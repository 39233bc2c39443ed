//! What the scheduler and its workers hand each other, in `<checkpoint>/work`.
//!
//! Neither decides anything: a plan or a result that is lost, or cannot be read, only has its batch staged again.

use bytes::Bytes;
use landfall_state::{FileRecord, ReceiptId};
use landfall_table::{DataFile, Metadata, Receipt, Storage};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::batch::{Hint, Work};
use crate::commit::Proposal;
use crate::schema::SchemaChange;
use crate::{Error, Problem, Stream, Summary};

/// The version of both.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub head: ReceiptId,
    pub table: Metadata,
    pub records: Vec<FileRecord>,
}

pub(super) enum Answer {
    NotYet,
    /// The scheduler must stage the batch itself. If that would stop the stream, it then meets the cause.
    Nothing,
    Staged(Box<Staged>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Staged {
    receipt: Receipt,
    adds: Vec<DataFile>,
    /// The table that its data files were written for, and the file behind each new column.
    grown: Option<(Metadata, Vec<(String, String)>)>,
    hints: Vec<(usize, Hint)>,
    replaced: Vec<usize>,
    files_delayed: u64,
    files_unsteady: u64,
    problems: Vec<Problem>,
}

impl Staged {
    pub fn of(Work { proposal, summary, hints, replaced, .. }: Work) -> Self {
        let grown = match proposal.schema {
            SchemaChange::Grow { staged, causes, .. } => Some((*staged, causes)),
            _ => None,
        };
        let Summary { files_delayed, files_unsteady, problems, .. } = summary;
        Self {
            receipt: proposal.receipt,
            adds: proposal.adds,
            grown,
            hints,
            replaced,
            files_delayed,
            files_unsteady,
            problems,
        }
    }

    /// `proposal` is an empty one of the run that will commit it.
    pub fn into_work(self, plan: Plan, mut proposal: Proposal) -> Work {
        let Self { receipt, adds, grown, hints, replaced, files_delayed, files_unsteady, problems } = self;
        let summary = Summary { counts: receipt.counts, files_delayed, files_unsteady, problems, ..Summary::default() };
        proposal.receipt = Receipt { stream_run_id: proposal.receipt.stream_run_id, ..receipt };
        proposal.adds = adds;
        if let Some((staged, causes)) = grown {
            proposal.schema = SchemaChange::Grow { base: plan.table.fields.clone(), staged: Box::new(staged), causes };
        }
        Work { summary, hints, replaced, ..Work::new(proposal, plan.records, plan.table, None) }
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    content: T,
}

/// One batch's plan and result.
pub(super) struct Ticket {
    folder: Storage,
    name: String,
}

impl Ticket {
    pub fn new(stream: &Stream, name: &str) -> Self {
        Self { folder: stream.work_folder(), name: name.into() }
    }

    pub async fn plan(&self) -> Result<Option<Plan>, Error> {
        Ok(self.read("plan").await?.as_deref().and_then(parse))
    }

    pub async fn result(&self) -> Result<Answer, Error> {
        let stored = self.read("result").await?;
        Ok(stored.map_or(Answer::NotYet, |bytes| parse(&bytes).map_or(Answer::Nothing, Answer::Staged)))
    }

    pub async fn write_plan(&self, plan: &Plan) -> Result<(), Error> {
        self.write("plan", plan).await
    }

    /// Of two workers the first wins, and the other's data files are litter.
    pub async fn write_result(&self, staged: Option<Staged>) -> Result<(), Error> {
        self.write("result", staged).await
    }

    /// `maintain` takes what cannot be deleted now.
    pub async fn discard(self) {
        let [plan, result] = ["plan", "result"].map(|ending| format!("{}.{ending}", self.name));
        let _ = futures::join!(self.folder.delete(&plan), self.folder.delete(&result));
    }

    async fn read(&self, ending: &str) -> Result<Option<Bytes>, Error> {
        Ok(self.folder.get(&format!("{}.{ending}", self.name)).await?)
    }

    async fn write(&self, ending: &str, content: impl Serialize) -> Result<(), Error> {
        let bytes = serde_json::to_vec(&Versioned { format: FORMAT, content }).expect("it is plain data");
        Ok(self.folder.create(&format!("{}.{ending}", self.name), bytes).await.map(drop)?)
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    serde_json::from_slice::<Versioned<T>>(bytes)
        .ok()
        .filter(|stored| stored.format == FORMAT)
        .map(|stored| stored.content)
}
