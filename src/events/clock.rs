//! Turns the processor's ticks, which the agent counts in, into time.

use std::time::{Duration, Instant};

pub fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: every x86-64 processor has the instruction.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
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
