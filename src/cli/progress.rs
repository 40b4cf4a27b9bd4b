//! Progress bars that appear only on a terminal, and only once the work has taken a second.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::api::{Progress, Reduction, TrialNews};

/// A callback that draws on standard error. Each bar is erased when its task ends.
pub fn bars() -> impl Fn(Progress<'_>) + Send + Sync + 'static {
    let bars = Mutex::new(BTreeMap::<String, ProgressBar>::new());
    move |progress| {
        let mut bars = bars.lock().unwrap_or_else(PoisonError::into_inner);
        if progress.is_finished {
            bars.remove(progress.task);
            return;
        }
        let bar = bars.entry(progress.task.into()).or_insert_with(|| hidden_bar(progress));
        if bar.is_hidden() && bar.elapsed() > Duration::from_secs(1) {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.set_position(progress.done.max(bar.position()));
    }
}

/// A callback that keeps one line up to date. Where there is no terminal, it writes one twice a minute.
pub fn reduction_line() -> impl Fn(&Reduction) + Send + Sync {
    const INTERVAL: f64 = 30.0;
    let style = ProgressStyle::with_template("{wide_msg}");
    let line = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    let line = line.with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    line.set_message("running the test on the file as it is; if it hangs there, give a timeout");
    let written = Mutex::new(0.0);
    move |now| {
        let Reduction { ops, ops_before, trials, seconds, outcome, .. } = now;
        let text = format!(
            "reducing while the test {outcome}: {ops} of {ops_before} ops left, {trials} trials, {seconds:.0} s"
        );
        let mut written = written.lock().unwrap_or_else(PoisonError::into_inner);
        if !line.is_hidden() {
            line.set_message(text);
        } else if seconds - *written >= INTERVAL {
            *written = *seconds;
            let _ = writeln!(io::stderr(), "irdump: {text}");
        }
    }
}

/// A line for each trial, as `git bisect run` has.
pub fn trial_line(TrialNews { number, purpose, answer, left, .. }: TrialNews) {
    let _ = writeln!(io::stderr(), "trial {number}, about {left} left: {purpose}: {answer}");
}

fn hidden_bar(progress: Progress) -> ProgressBar {
    let style = ProgressStyle::with_template(match (progress.counts_bytes, progress.total) {
        (true, Some(_)) => "{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left",
        (true, None) => "{msg} {bytes}",
        (false, _) => "{msg} {wide_bar} {percent}%",
    });
    ProgressBar::with_draw_target(progress.total, ProgressDrawTarget::hidden())
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(progress.task.to_owned())
        .with_finish(ProgressFinish::AndClear)
}
