//! How long work tells its caller of its progress.

use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How far a long task has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// Such as `unpacking` or `searching the heap`. Tasks that run at once have different names.
    pub task: &'a str,
    /// How much is done. Each task starts with a report of 0.
    pub done: u64,
    /// How much there is to do, if that is known.
    pub total: Option<u64>,
    /// Whether `done` and `total` count bytes, and not steps.
    pub counts_bytes: bool,
    /// Whether this is the task's last report. A task that fails gives one too.
    pub is_finished: bool,
}

type Callback = dyn Fn(Progress<'_>) + Send + Sync;

/// Who is told of progress, from any thread. By default nobody is.
#[derive(Clone, Default)]
pub struct Observer(Option<Arc<Callback>>);

impl Observer {
    pub fn new(callback: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(callback)))
    }

    pub fn bytes(&self, task: &str, total: Option<u64>) -> Meter {
        self.start(task, total, true)
    }

    pub fn steps(&self, task: &str, total: usize) -> Meter {
        self.start(task, Some(total as u64), false)
    }

    fn start(&self, name: &str, total: Option<u64>, counts_bytes: bool) -> Meter {
        let (observer, name) = (self.clone(), name.to_owned());
        let task = Task { observer, name, done: AtomicU64::new(0), total, counts_bytes };
        task.report(0, false);
        Meter(Arc::new(task))
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").finish_non_exhaustive()
    }
}

/// Threads may share it. The task ends when it and all its readers are dropped.
#[derive(Clone)]
pub struct Meter(Arc<Task>);

struct Task {
    observer: Observer,
    name: String,
    done: AtomicU64,
    total: Option<u64>,
    counts_bytes: bool,
}

impl Task {
    fn report(&self, done: u64, is_finished: bool) {
        if let Some(callback) = &self.observer.0 {
            let Self { total, counts_bytes, .. } = *self;
            callback(Progress { task: &self.name, done, total, counts_bytes, is_finished });
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.report(self.done.load(Relaxed), true);
    }
}

impl Meter {
    pub fn advance(&self, by: u64) {
        self.0.report(self.0.done.fetch_add(by, Relaxed).saturating_add(by), false);
    }

    /// Advances by the bytes that are read from `inner`.
    pub fn reader<R: Read>(&self, inner: R) -> impl Read + use<R> {
        Counted { inner, meter: self.clone() }
    }
}

struct Counted<R> {
    inner: R,
    meter: Meter,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&len| self.meter.advance(len as u64))
    }
}
