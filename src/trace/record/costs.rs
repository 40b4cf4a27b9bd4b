//! How often a step tried each pattern, and how long that took.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::events::{Action, Activity, Actor, Outcome};
use crate::traces::Rewrite;
use crate::traces::records::CostRow;

#[derive(Default)]
pub struct Costs {
    /// By thread, for each attempt that is running, the time of those that have run within it.
    inner: FxHashMap<u32, Vec<Duration>>,
    /// By the address of the pattern's name, which the row keeps from being used again.
    rows: FxHashMap<Option<usize>, CostRow>,
}

impl Costs {
    pub fn note(&mut self, activity: &Activity) {
        match (&activity.action, &activity.attempt) {
            (Action::Tried(_), _) => {
                self.inner.entry(activity.tid).or_default().push(Duration::ZERO)
            }
            (&Action::Ended(outcome, elapsed), Some(attempt)) => {
                let running = self.inner.entry(activity.tid).or_default();
                let own = elapsed.saturating_sub(running.pop().unwrap_or_default());
                running.last_mut().into_iter().for_each(|outer| *outer += elapsed);
                let name = if let Actor::Pattern(name) = &attempt.by { Some(name) } else { None };
                if outcome != Outcome::Refused {
                    let new = || (name.map_or_else(|| Rewrite::FOLD.into(), Arc::clone), 0, 0);
                    let row =
                        self.rows.entry(name.map(|it| it.as_ptr().addr())).or_insert_with(new);
                    (row.1, row.2) = (row.1 + 1, row.2 + own.as_nanos() as u64);
                }
            }
            _ => {}
        }
    }

    /// In an order that is the same from step to step, which compresses better.
    pub fn into_rows(self) -> Vec<CostRow> {
        let mut rows: Vec<_> = self.rows.into_iter().collect();
        rows.sort_unstable_by_key(|it| it.0);
        rows.into_iter().map(|it| it.1).collect()
    }
}
