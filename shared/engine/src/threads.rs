//! Where the work that blocks is done: decoding, encoding, and waiting for the reads and writes that they need.

use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::Error;

/// Room for records as deep as maxNestingDepth allows, in a debug build too.
const STACK_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub enum Threads {
    /// A thread for each core, with I/O on the runtime.
    PerCore { cores: usize, runtime: Handle },
    /// Everything on the caller's thread, in order, so that a seed can replay it. No I/O may need a runtime.
    Caller,
}

/// I/O that is on its way. It is cancelled if nobody waits for it.
pub(crate) enum Task<T> {
    Running(JoinHandle<T>),
    Done(Option<T>),
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        if let Self::Running(handle) = self {
            handle.abort();
        }
    }
}

impl Threads {
    pub(crate) fn per_core() -> Self {
        Self::PerCore { cores: std::thread::available_parallelism().map_or(1, usize::from), runtime: Handle::current() }
    }

    /// The way in from an async task. The methods below may be called only from within `work`.
    pub(crate) async fn blocking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        match self {
            Self::PerCore { runtime, .. } => outcome(runtime.spawn_blocking(work)).await,
            Self::Caller => work(),
        }
    }

    /// Runs `work` on as many threads as there are cores, but at most `most`, and gives each its number.
    pub(crate) fn each(&self, most: usize, work: impl Fn(usize) -> Result<(), Error> + Sync) -> Result<(), Error> {
        let Self::PerCore { cores, .. } = self else { return work(0) };
        std::thread::scope(|scope| {
            let work = &work;
            let spawn =
                |number| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || work(number));
            let threads = (0..most.min(*cores)).map(spawn).collect::<Result<Vec<_>, _>>();
            let threads = threads.map_err(|error| Error::Unavailable(format!("no thread can be started: {error}")))?;
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    pub(crate) fn start<T: Send + 'static>(&self, io: impl Future<Output = T> + Send + 'static) -> Task<T> {
        match self {
            Self::PerCore { runtime, .. } => Task::Running(runtime.spawn(io)),
            Self::Caller => Task::Done(Some(self.wait(io))),
        }
    }

    pub(crate) fn finish<T>(&self, mut task: Task<T>) -> T {
        match &mut task {
            Task::Running(handle) => self.wait(outcome(handle)),
            Task::Done(answer) => answer.take().expect("a task is finished once"),
        }
    }

    pub(crate) fn wait<T>(&self, io: impl Future<Output = T>) -> T {
        match self {
            Self::PerCore { runtime, .. } => runtime.block_on(io),
            Self::Caller => futures::executor::block_on(io),
        }
    }
}

/// A task's panic goes on in whoever waits for it. So does its cancellation, which only the process's end brings about.
async fn outcome<T>(task: impl Future<Output = Result<T, tokio::task::JoinError>>) -> T {
    task.await.unwrap_or_else(|failed| {
        std::panic::resume_unwind(failed.try_into_panic().unwrap_or_else(|cancelled| Box::new(cancelled)))
    })
}
