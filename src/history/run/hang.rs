//! Finds out what a hang is doing, by letting it run on for a moment.
//!
//! Its stack is sampled, to find the function that it stays in. All samples may fall in one that
//! only takes most of the time, so the return of that one is awaited, and then of its caller.
//! Meanwhile its patterns are followed, to find those that it applies again and again.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::incident::{FailureKind, Gathering, Incident, Sighting};
use super::steps::Steps;
use crate::history::follow::{Call, Event, Follower};
use crate::ir::Pattern;
use crate::layout::events::{Arguments, is_true};
use crate::triage::{self, Activation, Triage};

const SAMPLES: usize = 8;
const BETWEEN_SAMPLES: Duration = Duration::from_millis(15);
const FOLLOWING_PATTERNS: Duration = Duration::from_millis(500);
/// Enough to tell a cycle, however long it has been given.
const MAX_APPLIED: usize = 2000;

pub struct Hang {
    pid: u32,
    /// The pass that has been running longest, of those that run no other.
    stuck: Option<Rc<Call>>,
    samples: usize,
    /// The functions that all samples had and that have not returned since, outermost first.
    common: Vec<Activation>,
    /// The last of those.
    awaited: Option<Rc<Call>>,
    applied: Vec<String>,
    /// Whether its time is up, and it only waits for the start of a pattern, where the IR is whole.
    is_closing: bool,
    /// Whether Ctrl-C is being kept from it, so that it must get no further than its pass.
    is_interrupted: bool,
}

impl Hang {
    /// `None` if no process has MLIR, or if it `is_interrupted` while MLIR is idle in all.
    pub fn find(follower: &mut Follower, is_interrupted: bool) -> Option<Self> {
        let mut pids: Vec<_> = follower.compilers().collect();
        pids.sort_by_key(|&pid| (stuck(follower, pid).map_or(u64::MAX, |call| call.id), pid));
        let is_at_work = |pid: &u32| {
            let snapshot = follower.hold(*pid);
            let triage = Triage::new(&snapshot);
            triage.pass().is_some()
                || triage.task().is_some()
                || follower.running(*pid).any(|it| it.is_pass())
        };
        let pid = pids
            .iter()
            .copied()
            .find(is_at_work)
            .or(pids.last().copied().filter(|_| !is_interrupted))?;
        let stuck = stuck(follower, pid);
        Some(Self {
            pid,
            stuck,
            samples: 0,
            common: Vec::new(),
            awaited: None,
            applied: Vec::new(),
            is_closing: false,
            is_interrupted,
        })
    }

    /// Takes each event from the one that found it on. Returns whether it has seen enough.
    pub fn note(&mut self, follower: &mut Follower, steps: &Steps, event: &Event) -> bool {
        let wait = match event {
            _ if self.is_interrupted && !self.is_still_stuck(follower) => return true,
            Event::Alarm | Event::Interrupted if self.samples < SAMPLES => {
                self.sample(follower, steps);
                if self.samples == SAMPLES {
                    follower.follow_patterns(self.pid, true);
                    self.await_innermost(follower);
                }
                if self.samples == SAMPLES { FOLLOWING_PATTERNS } else { BETWEEN_SAMPLES }
            }
            Event::Alarm if self.is_closing || self.cycle().is_empty() => return true,
            Event::Alarm => {
                self.is_closing = true;
                FOLLOWING_PATTERNS
            }
            Event::Left { call, .. }
                if self.awaited.as_ref().is_some_and(|it| it.id == call.id) =>
            {
                follower.stop_awaiting(call);
                self.common.pop();
                self.await_innermost(follower);
                return false;
            }
            Event::Left { call, result: Some(result) } if is_true(*result) => {
                self.applied.extend(self.pattern(follower, call));
                self.is_closing |= self.applied.len() >= MAX_APPLIED;
                return false;
            }
            Event::Entered(call) if self.is_closing => {
                return self
                    .pattern(follower, call)
                    .is_some_and(|name| self.cycle().contains(&name));
            }
            Event::Ended { pid, .. } => return *pid == self.pid,
            _ => return false,
        };
        follower.tracees.set_alarm(Some(Instant::now() + wait)).is_err()
    }

    pub fn finish(
        self,
        follower: &mut Follower,
        steps: &Steps,
        gathering: Option<Gathering>,
    ) -> Option<Incident> {
        follower.compilers().find(|&pid| pid == self.pid)?;
        // A pass that ends of itself has not hung.
        let has_ended =
            self.is_interrupted && self.stuck.is_some() && !self.is_still_stuck(follower);
        let incident = self.sighting(follower).examine(follower, steps, gathering, |_| !has_ended);
        if self.samples == SAMPLES {
            follower.follow_patterns(self.pid, false);
            self.awaited.iter().for_each(|call| follower.stop_awaiting(call));
        }
        let mut incident = incident?;
        if let Some(details) = incident.evidence.as_mut().map(|it| &mut it.details) {
            match &self.stuck {
                Some(call) if !self.is_still_stuck(follower) => details.remarks.push(format!(
                    "passes were still finishing, the slowest after {:.1} s: it may be slow and not stuck",
                    call.began.elapsed().as_secs_f64()
                )),
                _ => (details.cycle, details.stays_in) = (self.cycle(), self.function()),
            }
        }
        Some(incident)
    }

    fn is_still_stuck(&self, follower: &Follower) -> bool {
        let mut calls = follower.running(self.pid).flat_map(Call::chain);
        self.stuck.as_ref().is_some_and(|stuck| calls.any(|call| call.id == stuck.id))
    }

    fn sighting(&self, follower: &Follower) -> Sighting<'static> {
        let call = self.stuck.clone().filter(|_| self.is_still_stuck(follower));
        let call = call.or_else(|| stuck(follower, self.pid));
        let tid = call.as_ref().map(|call| call.tid);
        Sighting::new(FailureKind::Hang, self.pid, tid, call)
    }

    fn sample(&mut self, follower: &mut Follower, steps: &Steps) {
        let mut functions = Vec::new();
        self.sighting(follower).examine(follower, steps, None, |triage| {
            functions = triage.functions();
            false
        });
        functions.reverse();
        if self.samples > 0 {
            let pairs = self.common.iter().zip(&functions);
            functions.truncate(pairs.take_while(|(a, b)| a.name == b.name).count());
        }
        (self.common, self.samples) = (functions, self.samples + 1);
    }

    fn await_innermost(&mut self, follower: &mut Follower) {
        self.awaited = self.common.last().and_then(|function| {
            let (pc, sp) = function.exit?;
            follower.await_return(function.tid, pc, sp)
        });
    }

    /// The name of the pattern that `call` is of, if the stuck pass is trying it.
    fn pattern(&self, follower: &mut Follower, call: &Rc<Call>) -> Option<String> {
        let Some(Arguments::Pattern { pattern, .. }) = call.arguments else { return None };
        let pass = call.chain().find(|call| call.is_pass());
        (pass.map(|it| it.id) == self.stuck.as_ref().map(|it| it.id)).then_some(())?;
        let name = Pattern::at(&follower.context(call)?, pattern)?.name();
        Some(name.and_then(triage::text).unwrap_or_else(|| "<<unnamed pattern>>".into()))
    }

    /// The innermost function that it never left. If it has no name, its caller says more.
    fn function(&self) -> Option<String> {
        let innermost = &self.common.last()?.name;
        Some(match self.common.iter().map(|it| &it.name).rfind(|name| !name.contains("+0x")) {
            Some(named) if named != innermost => format!("{innermost}, within {named}"),
            _ => innermost.clone(),
        })
    }

    /// The patterns that were applied early on, and still were at the end.
    fn cycle(&self) -> Vec<String> {
        let (early, late) = self.applied.split_at(self.applied.len() / 2);
        let mut cycle = Vec::new();
        for name in late {
            if !cycle.contains(name) && early.iter().filter(|it| *it == name).count() > 1 {
                cycle.push(name.clone());
            }
        }
        cycle
    }
}

fn stuck(follower: &Follower, pid: u32) -> Option<Rc<Call>> {
    let passes: Vec<_> =
        follower.running(pid).filter_map(|call| call.chain().find(|it| it.is_pass())).collect();
    let runs_another =
        |call: &Call| passes.iter().any(|it| it.chain().skip(1).any(|outer| outer.id == call.id));
    passes
        .iter()
        .filter(|call| !runs_another(call))
        .min_by_key(|call| call.id)
        .map(|&call| call.clone())
}
