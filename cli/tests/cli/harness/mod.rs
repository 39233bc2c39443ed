//! A temporary folder that holds `contract.yaml`, the source `landing` and the target `table`.

mod process;
mod table;
mod values;

use std::cell::Cell;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use tempfile::TempDir;

pub use process::{Process, wait_until};
pub use table::{Table, parquet_of};
pub use values::{assert_has, assert_names, id_lines, items, lines, select, sorted, total};

pub const CONTRACT: &str = "contract.yaml";
pub const CHECKPOINT: &str = "table/_landfall/default";

/// 2024-01-01T00:00:00Z.
const FIRST_MODIFIED_S: u64 = 1_704_067_200;

pub struct Lake {
    root: PathBuf,
    files_put: Cell<u64>,
    _folder: TempDir,
}

impl Lake {
    pub fn new(format: &str, options: Value) -> Self {
        let folder = tempfile::Builder::new().prefix("lake").tempdir().unwrap();
        let lake = Self { root: folder.path().canonicalize().unwrap(), files_put: Cell::new(0), _folder: folder };
        fs::create_dir(lake.path("landing")).unwrap();
        // JSON is YAML too.
        let source = json!({"format": format, "path": "landing", "read": options});
        lake.write(CONTRACT, json!({"source": source, "target": {"path": "table"}}).to_string());
        lake
    }

    pub fn json(options: Value) -> Self {
        Self::new("json", options)
    }

    pub fn plain() -> Self {
        Self::json(json!({}))
    }

    /// Merges `patch` into the contract.
    pub fn amend(&self, patch: Value) {
        let mut contract: Value = serde_json::from_str(&self.read(CONTRACT)).unwrap();
        values::merge(&mut contract, patch);
        self.write(CONTRACT, contract.to_string());
    }

    pub fn set_options(&self, options: Value) {
        self.amend(json!({"source": {"read": options}}));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn url(&self, name: &str) -> String {
        format!("file://{}", self.path(name).display())
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.place(name), content).unwrap();
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.place(to)).unwrap();
    }

    pub fn remove(&self, name: &str) {
        let path = self.path(name);
        let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        removed.unwrap();
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn place(&self, name: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// Lands a whole file, dated one second after the one before, so that no test depends on the clock's grain.
    pub fn put(&self, key: &str, content: impl AsRef<[u8]>) {
        let earlier = self.files_put.replace(self.files_put.get() + 1);
        self.write("upload", content);
        let upload = File::options().write(true).open(self.path("upload")).unwrap();
        upload.set_modified(UNIX_EPOCH + Duration::from_secs(FIRST_MODIFIED_S + earlier)).unwrap();
        self.rename("upload", &format!("landing/{key}"));
    }

    pub fn put_ids(&self, key: &str, ids: &str) {
        self.put(key, id_lines(ids));
    }

    pub fn put_rows(&self, key: &str, records: Value) {
        self.put(key, lines(records));
    }

    pub fn lose_state(&self) {
        assert!(self.exists(&format!("{CHECKPOINT}/state.sqlite")));
        for name in self.list(CHECKPOINT).iter().filter(|name| name.starts_with("state.sqlite")) {
            self.remove(&format!("{CHECKPOINT}/{name}"));
        }
    }

    pub fn start(&self, args: &[&str]) -> Process {
        Process::start(&self.root, args)
    }

    /// Runs a command line that must end with `status`, and returns its stdout.
    #[track_caller]
    pub fn exec(&self, status: i32, args: &[&str]) -> String {
        self.start(args).finish(status).0
    }

    /// Runs a command and its arguments on the contract, and returns its JSON.
    #[track_caller]
    pub fn ask(&self, status: i32, command: &[&str]) -> Value {
        let mut args = on_contract(command);
        args.push("--json");
        serde_json::from_str(&self.exec(status, &args)).expect("stdout is one JSON document")
    }

    /// Runs a command on the contract that must be refused without a commit, and returns its stderr.
    #[track_caller]
    pub fn refusal(&self, command: &[&str]) -> String {
        let before = self.table().version;
        let message = self.start(&on_contract(command)).finish(2).1;
        assert_eq!(self.table().version, before, "{command:?} was refused after a commit");
        message
    }

    #[track_caller]
    pub fn run(&self) -> Value {
        self.ask(0, &["run"])
    }

    /// The row of `landfall files` for one file.
    #[track_caller]
    pub fn file(&self, key: &str) -> Value {
        let files = self.ask(0, &["files"]);
        items(&files).iter().find(|file| self.key_of(file) == key).expect("the file is listed").clone()
    }

    /// Each file's state, by its path below the source.
    #[track_caller]
    pub fn states(&self) -> Value {
        let files = self.ask(0, &["files"]);
        Value::Object(items(&files).iter().map(|file| (self.key_of(file), file["ingestion_state"].clone())).collect())
    }

    fn key_of(&self, file: &Value) -> String {
        let url = values::percent_decoded(file["path"].as_str().unwrap());
        let below_root = url.strip_prefix(self.url("").as_str()).expect("the path is a URL in the lake");
        below_root.split_once('/').unwrap().1.to_string()
    }

    pub fn table(&self) -> Table {
        Table::open(self.path("table"))
    }

    pub fn select(&self, paths: &str) -> Value {
        select(&self.table().rows(), paths)
    }

    /// The `id` column, apart by spaces.
    pub fn ids(&self) -> String {
        let ids: Vec<String> = items(&self.select("id")).iter().map(values::text_of).collect();
        ids.join(" ")
    }

    /// Each row's `_rescued_data`, parsed and without the file's path.
    pub fn rescued(&self) -> Value {
        let parse = |row: &Value| {
            let Some(text) = row["_rescued_data"].as_str() else { return Value::Null };
            let mut members: serde_json::Map<String, Value> = serde_json::from_str(text).unwrap();
            assert_eq!(members.remove("_file_path").unwrap(), row["_metadata"]["file_path"]);
            Value::Object(members)
        };
        Value::Array(items(&self.table().rows()).iter().map(parse).collect())
    }

    /// The rows of `ctrl_ingestion_<name>`.
    pub fn evidence(&self, name: &str) -> Value {
        Table::open(self.path(&format!("{CHECKPOINT}/ops/ctrl_ingestion_{name}"))).rows()
    }
}

fn on_contract<'a>(command: &[&'a str]) -> Vec<&'a str> {
    let mut args = command.to_vec();
    args.insert(1, CONTRACT);
    args
}
