//! Walks the receipts from a head back through its parents.

use std::collections::BTreeMap;

use landfall_state::{Decision, ReceiptId};
use landfall_table::{Receipt, Receipts};

use crate::Error;

/// A long chain is read twice rather than held in memory.
const KEPT_ENTRIES: usize = 50_000;

/// The receipts after some point up to a head, oldest first.
pub(crate) struct Chain {
    receipts: Receipts,
    /// Newest first.
    links: Vec<(ReceiptId, Option<Receipt>)>,
    /// The walk ended exactly at the point that was asked for.
    pub joins: bool,
    /// The walk ended at a receipt that needs no earlier one.
    pub stands_alone: bool,
}

impl Chain {
    pub async fn walk(receipts: &Receipts, head: ReceiptId, after: ReceiptId) -> Result<Self, Error> {
        let (mut links, mut id, mut entries, mut stands_alone) = (Vec::new(), head, 0, false);
        while id > after && !stands_alone {
            let receipt = fetch(receipts, id).await?;
            entries += receipt.files.len() + 1;
            (id, stands_alone) = (receipt.parent, receipt.kind.stands_alone());
            links.push((receipt.id, (entries <= KEPT_ENTRIES || stands_alone).then_some(receipt)));
        }
        Ok(Self { receipts: receipts.clone(), links, joins: id == after, stands_alone })
    }

    pub fn ids(&self) -> Vec<ReceiptId> {
        self.links.iter().rev().map(|(id, _)| *id).collect()
    }

    pub async fn next(&mut self) -> Result<Option<Receipt>, Error> {
        match self.links.pop() {
            Some((id, None)) => fetch(&self.receipts, id).await.map(Some),
            link => Ok(link.and_then(|(_, receipt)| receipt)),
        }
    }
}

pub(crate) async fn fetch(receipts: &Receipts, id: ReceiptId) -> Result<Receipt, Error> {
    receipts.get(id).await?.ok_or_else(|| {
        Error::Inconsistent(format!("the table has committed receipt {id}, but the checkpoint no longer has it"))
    })
}

/// Every file's decision as of `head`, from the receipts alone.
pub(crate) async fn decisions(receipts: &Receipts, head: ReceiptId) -> Result<BTreeMap<String, Decision>, Error> {
    let mut decisions = BTreeMap::new();
    apply(Chain::walk(receipts, head, ReceiptId::default()).await?, &mut decisions).await?;
    Ok(decisions)
}

pub(crate) async fn apply(mut chain: Chain, decisions: &mut BTreeMap<String, Decision>) -> Result<(), Error> {
    while let Some(receipt) = chain.next().await? {
        if receipt.kind.stands_alone() {
            decisions.clear();
        }
        for entry in receipt.files {
            match entry.decision {
                Some(decision) => decisions.insert(entry.key, decision),
                None => decisions.remove(&entry.key),
            };
        }
    }
    Ok(())
}
