use landfall_state::ReceiptId;
use landfall_table::{Kind, Receipt, Receipts, TableError};

use crate::storage;

fn receipt(id: i64, kind: Kind) -> Receipt {
    Receipt { id: ReceiptId(id), kind, data_files: vec!["part".into()], ..Receipt::default() }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_receipt_is_written_once() {
    let folder = tempfile::tempdir().unwrap();
    let receipts = Receipts::new(&storage(folder.path()));
    assert!(receipts.list().await.unwrap().is_empty());
    for id in [10, 9, 11] {
        assert!(receipts.create(&receipt(id, Kind::Batch)).await.unwrap());
    }
    assert!(!receipts.create(&receipt(9, Kind::Undo)).await.unwrap());
    assert_eq!(receipts.get(ReceiptId(9)).await.unwrap(), Some(receipt(9, Kind::Batch)));
    receipts.delete(ReceiptId(11)).await.unwrap();
    assert_eq!(receipts.get(ReceiptId(11)).await.unwrap(), None);
    assert_eq!(receipts.list().await.unwrap().iter().map(|(id, _)| id.0).collect::<Vec<_>>(), [9, 10]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_receipt_is_told_from_a_newer_one() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = storage(folder.path());
    for (text, damaged) in [
        (r#"{"format":1,"rece"#, true),
        (r#"{"format":1,"receipt":{"id":2}}"#, true),
        (r#"{"format":2,"receipt":[]}"#, false),
    ] {
        checkpoint.put("receipts/00000000000000000001", text.to_string()).await.unwrap();
        let error = Receipts::new(&checkpoint).get(ReceiptId(1)).await.unwrap_err();
        assert_eq!(matches!(error, TableError::DamagedReceipt(_)), damaged, "{error}");
    }
}
