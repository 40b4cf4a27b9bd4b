//! How much time, memory and output a call may take.
//!
//! Honest work grows with the IR, so each limit is a base, ample for small jobs, plus a share
//! for each byte of the target that the child has needed. A core can claim any size, so each
//! also has a ceiling. `docs/security.md` lists them.

use std::sync::LazyLock;
use std::time::Duration;

use super::pager::Pager;
use super::process::physical_memory;
use crate::sandbox::Failure;
use crate::sandbox::wire::STACK_SIZE;

const MIB: u64 = 1 << 20;
/// Time is the child's processor time, so that a busy machine changes no result. A child that
/// blocks uses none; it may keep the parent waiting for this many times as long.
const PATIENCE: u32 = 10;
const SHORTEST_TIME: Duration = Duration::from_millis(100);
const MOST_TIME: Duration = Duration::from_secs(300);
const MOST_OUTPUT: u64 = 16 << 30;
const MOST_MEMORY: u64 = 32 << 30;
/// About what a new child costs.
const RESTART: Duration = Duration::from_millis(5);

/// The limits of one machine. They tighten as calls fail.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The bases.
    pub time: Duration,
    pub memory: u64,
    pub output: u64,
    /// The time that may yet be lost to failed calls.
    pub budget: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(2),
            memory: 512 * MIB,
            output: 256 * MIB,
            budget: Duration::from_secs(20),
        }
    }
}

/// What one call has taken so far.
#[derive(Default)]
pub struct Usage {
    pub cpu: Duration,
    /// Spent blocked on the child: not in reading the target, nor in the output's consumer.
    pub waited: Duration,
    pub output: u64,
}

impl Limits {
    pub fn check(&self, usage: &Usage, pager: &Pager) -> Result<(), Failure> {
        let earned = (pager.heap_bytes + usage.output) / (8 * MIB);
        let time = (self.time + Duration::from_secs(earned)).min(MOST_TIME);
        if usage.output > (self.output + 16 * pager.heap_bytes).min(MOST_OUTPUT) {
            Err(Failure::TooMuchOutput)
        } else if usage.cpu > time || usage.waited > time * PATIENCE {
            Err(Failure::TimedOut)
        } else {
            Ok(())
        }
    }

    /// All the memory that the child may have, the target's pages included.
    pub fn total_memory(&self, pager: &Pager) -> u64 {
        static MACHINE: LazyLock<u64> = LazyLock::new(physical_memory);
        let share = (4 * pager.total_bytes).min(*MACHINE / 2);
        (STACK_SIZE + self.memory + share).min(MOST_MEMORY)
    }

    /// Accounts for a failed call. Each time-out halves the next, so that a few printers that
    /// spin leave the budget for those that work.
    pub fn charge(&mut self, failure: &Failure, usage: &Usage) {
        match failure {
            Failure::Interrupted => {}
            Failure::TimedOut => {
                self.spend(usage.waited);
                self.time = (self.time / 2).max(SHORTEST_TIME.min(self.time));
            }
            Failure::TooMuchOutput | Failure::OutOfMemory => self.spend(usage.waited),
            // Honest work on a large module may come before a crash.
            _ => self.spend(usage.waited.min(Self::default().time).max(RESTART)),
        }
    }

    pub fn spend(&mut self, lost: Duration) {
        self.budget = self.budget.saturating_sub(lost);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_size_of_core_earns_more_than_the_ceilings() {
        let mut pager = Pager::default();
        (pager.total_bytes, pager.heap_bytes) = (1 << 46, 1 << 46);
        let check = |usage| Limits::default().check(&usage, &pager);
        let second = Duration::from_secs(1);
        assert_eq!(check(Usage { cpu: MOST_TIME, output: MOST_OUTPUT, waited: second }), Ok(()));
        for (usage, failure) in [
            (Usage { cpu: MOST_TIME + second, ..Usage::default() }, Failure::TimedOut),
            (
                Usage { waited: MOST_TIME * PATIENCE + second, ..Usage::default() },
                Failure::TimedOut,
            ),
            (Usage { output: MOST_OUTPUT + 1, ..Usage::default() }, Failure::TooMuchOutput),
        ] {
            assert_eq!(check(usage), Err(failure));
        }
        let lavish = Limits { memory: MOST_MEMORY, ..Limits::default() };
        assert_eq!(lavish.total_memory(&pager), MOST_MEMORY);
    }
}
