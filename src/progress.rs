//! A progress bar that appears only on a terminal, and only once the work has taken a second.

use std::io::{self, Read};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// Threads may share it. The bar is erased when it and all its readers are dropped.
#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    pub fn of_bytes(doing: &str, total: Option<u64>) -> Self {
        match total {
            Some(_) => {
                Self::new(doing, total, "{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left")
            }
            None => Self::new(doing, total, "{msg} {bytes}"),
        }
    }

    pub fn of_steps(doing: &str, total: usize) -> Self {
        Self::new(doing, Some(total as u64), "{msg} {wide_bar} {percent}%")
    }

    fn new(doing: &str, total: Option<u64>, template: &str) -> Self {
        let style = ProgressStyle::with_template(template);
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(doing.to_owned())
            .with_finish(ProgressFinish::AndClear);
        Self(bar)
    }

    pub fn advance(&self, by: u64) {
        if self.0.is_hidden() && self.0.elapsed() > Duration::from_secs(1) {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.inc(by);
    }

    /// Advances by the bytes that are read from `inner`.
    pub fn reader<R: Read>(&self, inner: R) -> impl Read + use<R> {
        Counted { inner, progress: self.clone() }
    }
}

struct Counted<R> {
    inner: R,
    progress: Progress,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&len| self.progress.advance(len as u64))
    }
}
