//! One `landfall` process, which cannot reach AWS and does not outlive its test.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

/// Only turns a hang into a failure. No test measures speed.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Process {
    child: Child,
    // Files rather than pipes, which would block a process that nobody is reading yet.
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn start(root: &Path, args: &[&str]) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let mut command = Command::new(env!("CARGO_BIN_EXE_landfall"));
        command
            .args(args)
            .current_dir(root)
            .env_clear()
            .env("HOME", root)
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_ACCESS_KEY_ID", "test")
            .env("AWS_SECRET_ACCESS_KEY", "test")
            .env("AWS_REGION", "us-east-1")
            // Nothing can listen on port 0.
            .env("AWS_ENDPOINT_URL", "http://127.0.0.1:0")
            .env("LANDFALL_WAREHOUSE", root.join("warehouse"))
            .env("LANDFALL_MOUNTS", format!("/Volumes/main={}", root.display()))
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Sends a signal such as `TERM`. The shell's own `kill` is there even where procps is not.
    pub fn signal(&self, name: &str) {
        let line = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").arg("-c").arg(line).status().unwrap().success());
    }

    /// Waits for the exit, which must have `status`, and returns stdout and stderr.
    #[track_caller]
    pub fn finish(mut self, status: i32) -> (String, String) {
        wait_until("landfall exits", || self.has_ended());
        let stdout = fs::read_to_string(self.stdout.path()).unwrap();
        let stderr = fs::read_to_string(self.stderr.path()).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(status), "stdout: {stdout}\nstderr: {stderr}");
        assert!(!stderr.contains("panicked"), "{stderr}");
        (stdout, stderr)
    }
}

/// Sends SIGKILL to a process that is still running.
impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}
