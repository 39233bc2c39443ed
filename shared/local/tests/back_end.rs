//! The shared suites, on a directory and on SQLite.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use landfall_contract::Location;
use landfall_local::{Directory, Sqlite};
use landfall_state::{ContentHash, ReceiptId, Removal, Removed, Source, suite};

fn directory(root: &Path) -> Directory {
    fs::create_dir_all(root.join("in")).unwrap();
    Directory::new(root.join("in"), suite::contract(root.join("in").to_str().unwrap()).source)
}

#[tokio::test]
async fn sqlite_passes_the_state_suite() {
    let folder = tempfile::tempdir().unwrap();
    suite::check_state(Arc::new(Sqlite::new(folder.path()))).await;
}

#[tokio::test]
async fn a_directory_passes_the_source_suite() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let put = async |path: &str, content: &[u8]| {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), content).unwrap();
    };
    let get = async |path: &str| fs::read(root.join(path)).ok();
    suite::check_source(&directory(root), &Location::Local(root.into()), put, get).await;
}

#[tokio::test]
async fn other_bytes_with_the_same_size_and_time_are_not_removed() {
    let folder = tempfile::tempdir().unwrap();
    let (source, path) = (directory(folder.path()), folder.path().join("in/a"));
    fs::write(&path, "new").unwrap();
    let (version, hash) = (source.stat("a").await.unwrap(), ContentHash::of_blocks([ContentHash::of_block(b"old")]));

    let removed = source
        .remove(Removal { key: "a", version: &version, hash: Some(&hash), move_to: None, intent: ReceiptId(1) })
        .await;

    assert_eq!(removed, Ok(Removed::OtherContent));
    assert_eq!(fs::read(&path).unwrap(), b"new");
    assert_eq!(fs::read_dir(folder.path().join("in")).unwrap().count(), 1);
}
