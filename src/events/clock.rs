//! Turns the processor's ticks, which the agent counts in, into time.

use std::hint::black_box;
use std::ops::Range;
use std::time::{Duration, Instant};

pub fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: every x86-64 processor has the instruction.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}

/// How many of them one call of [`ticks`] takes.
pub fn reading_ticks() -> u64 {
    const READINGS: u64 = 64;
    let round = |_| {
        let first = ticks();
        let last = (0..READINGS).fold(first, |_, _| black_box(ticks()));
        last.wrapping_sub(first) / READINGS
    };
    // A round may be interrupted.
    (0..8).map(round).min().unwrap_or_default()
}

pub struct Clock {
    start: (Instant, u64),
    seconds_per_tick: f64,
}

impl Clock {
    pub fn start() -> Self {
        Self { start: (Instant::now(), ticks()), seconds_per_tick: 0.0 }
    }

    /// Measures the rate over all the time so far.
    pub fn calibrate(&mut self) {
        let passed = ticks().wrapping_sub(self.start.1).max(1);
        self.seconds_per_tick = self.start.0.elapsed().as_secs_f64() / passed as f64;
    }

    /// A difference that has come out below zero is none.
    pub fn duration(&self, ticks: u64) -> Duration {
        Duration::try_from_secs_f64(ticks.cast_signed() as f64 * self.seconds_per_tick)
            .unwrap_or_default()
    }

    pub fn instant(&self, ticks: u64) -> Instant {
        self.start.0 + self.duration(ticks.wrapping_sub(self.start.1)).min(self.start.0.elapsed())
    }
}

/// The calls that one call has run, on its own thread or on others.
#[derive(Default)]
pub struct InnerCalls {
    /// By the clock that all threads share.
    spans: Vec<Range<u64>>,
    /// How much of those the clock of its own thread has left out already.
    unclocked: u64,
}

impl InnerCalls {
    /// `own_ticks` is what it took by that clock, if it ran on that thread.
    pub fn add(&mut self, span: Range<u64>, own_ticks: Option<u64>) {
        let unclocked =
            own_ticks.map_or(0, |it| span.end.saturating_sub(span.start).saturating_sub(it));
        self.unclocked = self.unclocked.saturating_add(unclocked);
        self.spans.push(span);
    }

    /// For how long any of them was running.
    pub fn ticks(mut self) -> u64 {
        self.spans.sort_unstable_by_key(|span| span.start);
        let (mut total, mut end) = (0, 0);
        for span in self.spans {
            total += span.end.saturating_sub(span.start.max(end));
            end = end.max(span.end);
        }
        total.saturating_sub(self.unclocked)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn calls_that_overlap_count_once() {
        let mut calls = super::InnerCalls::default();
        calls.add(15..30, None);
        calls.add(10..20, None);
        calls.add(40..50, Some(7));
        assert_eq!(calls.ticks(), 27);
    }
}
