//! Hands a pass's files to its threads. A thread that finds none left helps with a large one that is still being read.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use landfall_formats::Reader;
use parking_lot::{Condvar, Mutex};

use super::Job;
use super::input::{Fetcher, FileInput, Request};

/// A smaller file is over before a second thread could help.
const SHARED_BYTES: u64 = 1 << 20;
/// How far the first reads of remote files run ahead of the threads.
const PREFETCH_FILES: usize = 64;
const PREFETCH_BYTES: u64 = 32 << 20;

pub(super) struct Queue<'a> {
    jobs: &'a [Job],
    order: Vec<usize>,
    pub fetcher: Fetcher,
    /// A sample is a file's beginning, which one thread reads.
    shares: bool,
    state: Mutex<QueueState>,
}

#[derive(Default)]
struct QueueState {
    next: usize,
    requests: std::collections::VecDeque<Request>,
    shared: Vec<Arc<OpenFile>>,
}

/// A file that one or more threads are reading.
pub(super) struct OpenFile {
    pub file: usize,
    pub turn: Mutex<Turn>,
    helpers: AtomicUsize,
    done: AtomicBool,
    /// The ticket whose rows come next, and the index of the first of them.
    next_rows: Mutex<(u64, u64)>,
    rows_claimed: Condvar,
}

#[derive(Default)]
pub(super) struct Turn {
    pub first_read: Option<Request>,
    /// Opened by the first thread to take a turn.
    pub open: Option<(Arc<FileInput>, Box<dyn Reader>)>,
    pub next_ticket: u64,
}

impl<'a> Queue<'a> {
    /// `order` holds the positions of the jobs to do.
    pub fn new(jobs: &'a [Job], order: Vec<usize>, fetcher: Fetcher, shares: bool) -> Self {
        Self { jobs, order, fetcher, shares, state: Mutex::default() }
    }

    /// How many threads can be kept busy.
    pub fn width(&self) -> usize {
        if self.order.iter().any(|file| self.is_shared(*file)) { usize::MAX } else { self.order.len() }
    }

    fn is_shared(&self, file: usize) -> bool {
        self.shares && self.jobs[file].size_bytes >= SHARED_BYTES
    }

    pub fn take(&self) -> Option<Arc<OpenFile>> {
        let mut state = self.state.lock();
        state.shared.retain(|open| !open.is_done());
        let Some(&file) = self.order.get(state.next) else {
            let open = state.shared.iter().min_by_key(|open| open.helpers.load(Ordering::Relaxed))?;
            open.helpers.fetch_add(1, Ordering::Relaxed);
            return Some(open.clone());
        };
        if self.fetcher.is_remote() {
            let mut bytes = 0;
            for (ahead, job) in
                self.order[state.next..].iter().take(PREFETCH_FILES).map(|file| &self.jobs[*file]).enumerate()
            {
                if ahead >= state.requests.len() && bytes < PREFETCH_BYTES {
                    state.requests.push_back(self.fetcher.request(&job.key, 0, job.pin.as_ref()));
                }
                bytes += job.size_bytes.min(self.fetcher.span_bytes);
            }
        }
        state.next += 1;
        let turn = Mutex::new(Turn { first_read: state.requests.pop_front(), ..Turn::default() });
        let open = Arc::new(OpenFile {
            file,
            turn,
            helpers: 0.into(),
            done: false.into(),
            next_rows: Mutex::default(),
            rows_claimed: Condvar::new(),
        });
        if self.is_shared(file) {
            state.shared.push(open.clone());
        }
        Some(open)
    }
}

impl OpenFile {
    pub fn has_helpers(&self) -> bool {
        self.helpers.load(Ordering::Relaxed) > 0
    }

    pub fn is_done(&self) -> bool {
        self.done.load(Ordering::Relaxed)
    }

    pub fn finish(&self) {
        self.done.store(true, Ordering::Relaxed);
    }

    /// Waits for the earlier tickets, and returns the index of the first of these rows. Every ticket must make a `last` claim.
    pub fn claim(&self, ticket: u64, rows: usize, last: bool) -> u64 {
        let mut next = self.next_rows.lock();
        self.rows_claimed.wait_while(&mut next, |(turn, _)| *turn != ticket);
        let first_row = next.1;
        *next = (ticket + u64::from(last), first_row + rows as u64);
        self.rows_claimed.notify_all();
        first_row
    }
}
