//! Finds out what a hang is doing, by letting it run on for a moment.
//!
//! Its stack is sampled, to find the function that it stays in and the patterns that have the time.
//! All samples may fall in a function that only takes most of the time, so the return of that one
//! is awaited, and then of its caller. Meanwhile its patterns are followed, to see whether they get
//! anywhere (`rewrites`).

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::candidates::only_nests;
use super::examine::{CollectOptions, Failure, FailureSite};
use super::report::{HangReport, SlowPattern};
use super::rewrites::Rewrites;
use super::steps::Steps;
use crate::events::{Action, Activity, Actor, Call, Event, Follower};
use crate::ir::{Fingerprint, Operation};
use crate::layout::events::EventKind;
use crate::print::without_anonymous;
use crate::target::Addr;
use crate::triage::{Activation, FailureKind, HangKey, HangKind, Triage};

const SAMPLES: usize = 12;
const BETWEEN_SAMPLES: Duration = Duration::from_millis(15);
/// Patterns are followed for one round, and for more while the next may tell more.
const ROUND: Duration = Duration::from_millis(500);
const MAX_FOLLOWING: Duration = Duration::from_secs(2);
/// The time that reading large IR takes is not counted for this many rewrites.
const FREE_REWRITES: usize = 40;

pub struct Hang {
    pid: u32,
    /// The pass that has been running longest, of those that run no other.
    stuck: Option<Rc<Call>>,
    /// The pattern that each sample was in.
    samples: Vec<Option<String>>,
    /// The functions that all samples had and that have not returned since, outermost first.
    common: Vec<Activation>,
    /// The last of those.
    awaited: Option<Rc<Call>>,
    /// The op that the patterns work within.
    scope: Option<Addr>,
    rewrites: Rewrites,
    sees_patterns: bool,
    follows_until: Instant,
    /// Once it has seen enough, the patterns to blame. It then only waits for the start of one,
    /// where the IR is whole and the stack names it.
    closing: Option<Vec<String>>,
    /// Whether Ctrl-C is being kept from it, so that it must get no further than its pass.
    is_interrupted: bool,
    /// Whether it was outside any pass at first, and has begun one since.
    has_begun_passes: bool,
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
        log::info!("looking at what process {pid} is doing");
        Some(Self::new(pid, stuck(follower, pid), is_interrupted))
    }

    fn new(pid: u32, stuck: Option<Rc<Call>>, is_interrupted: bool) -> Self {
        Self {
            pid,
            scope: stuck.as_ref().map(|call| call.op),
            stuck,
            samples: Vec::new(),
            common: Vec::new(),
            awaited: None,
            rewrites: Rewrites::default(),
            sees_patterns: false,
            follows_until: Instant::now(),
            closing: None,
            is_interrupted,
            has_begun_passes: false,
        }
    }

    /// Takes each event from the one that found it on. Returns whether it has seen enough.
    pub fn note(&mut self, follower: &mut Follower, steps: &Steps, event: &Event) -> bool {
        if matches!(event, Event::Alarm) {
            self.move_to_new_pass(follower);
        }
        let wait = match event {
            _ if self.is_interrupted && !self.is_still_stuck(follower) => return true,
            Event::Alarm | Event::Interrupted if self.samples.len() < SAMPLES => {
                self.sample(follower, steps);
                if self.samples.len() == SAMPLES {
                    follower.stop_at_patterns(self.pid, true);
                    self.sees_patterns = follower.sees(self.pid, EventKind::Applicator);
                    self.follows_until = Instant::now() + MAX_FOLLOWING;
                    self.await_innermost(follower);
                }
                if self.samples.len() == SAMPLES { ROUND } else { BETWEEN_SAMPLES }
            }
            Event::Interrupted => return true,
            Event::Alarm if self.closing.is_some() || self.has_ended(follower) => return true,
            Event::Alarm if self.may_learn_more() => ROUND,
            Event::Alarm => match self.key(follower) {
                HangKey { kind, patterns } if kind == HangKind::Stuck || patterns.is_empty() => {
                    return true;
                }
                HangKey { patterns, .. } => {
                    self.closing = Some(patterns);
                    ROUND
                }
            },
            Event::Left { call, .. }
                if self.awaited.as_ref().is_some_and(|it| it.id == call.id) =>
            {
                follower.stop_awaiting(call);
                self.common.pop();
                self.await_innermost(follower);
                return false;
            }
            Event::Entered(call) => {
                self.has_begun_passes |=
                    self.stuck.is_none() && call.pid == self.pid && call.is_pass();
                return false;
            }
            Event::Activity(activity) => return self.note_attempt(follower, activity),
            Event::Ended { pid, .. } => return *pid == self.pid,
            _ => return false,
        };
        let alarm = follower.tracees.set_alarm(Some(Instant::now() + wait));
        alarm.inspect_err(|error| log::warn!("the hang is watched no longer: {error}")).is_err()
    }

    pub fn finish(
        self,
        follower: &mut Follower,
        steps: &Steps,
        collect: Option<CollectOptions>,
    ) -> Option<Failure> {
        follower.compilers().find(|&pid| pid == self.pid)?;
        // A pass that ends of itself has not hung.
        let is_wanted = !(self.is_interrupted && self.has_ended(follower));
        let failure = self.site(follower).examine(follower, steps, collect, |_| is_wanted);
        self.stop_following(follower);
        let (mut failure, key) = (failure?, self.key(follower));
        log::info!("after {} rewrites: it {key}", self.rewrites.count());
        match &self.stuck {
            Some(call) if self.has_ended(follower) => failure.remark(Some(format!(
                "passes were still finishing, the slowest after {:.1} s",
                call.began.elapsed().as_secs_f64()
            ))),
            _ if !self.sees_patterns => failure.remark(Some(
                "its patterns could not be followed, so a cycle of them would not have been seen"
                    .into(),
            )),
            _ => {}
        }
        if let Some(evidence) = &mut failure.evidence {
            evidence.details.hang = self.report(key.kind);
        }
        failure.key.hang = Some(key);
        Some(failure)
    }

    /// Time may have run out just before a pass, or between two. Then it starts again with the next.
    fn move_to_new_pass(&mut self, follower: &mut Follower) {
        let Some(now) = stuck(follower, self.pid) else { return };
        let is_further_in = match &self.stuck {
            Some(old) => {
                now.chain().skip(1).any(|it| it.id == old.id)
                    && only_nests(&follower.hold(self.pid), old)
            }
            None => true,
        };
        if is_further_in {
            self.stop_following(follower);
            *self = Self::new(self.pid, Some(now), self.is_interrupted);
        }
    }

    fn stop_following(&self, follower: &mut Follower) {
        if self.samples.len() == SAMPLES {
            follower.stop_at_patterns(self.pid, false);
            self.awaited.iter().for_each(|call| follower.stop_awaiting(call));
        }
    }

    /// Returns whether a pattern that is to blame is about to be tried.
    fn note_attempt(&mut self, follower: &mut Follower, activity: &Activity) -> bool {
        let Activity { call: Some(call), attempt: Some(attempt), action, .. } = activity else {
            return false;
        };
        let pass = call.chain().find(|call| call.is_pass()).map(|it| it.id);
        let is_own = call.pid == self.pid && pass == self.stuck.as_ref().map(|it| it.id);
        // The IR can only be read while the thread waits.
        let (Actor::Pattern(name), true) = (&attempt.by, is_own && follower.here().is_some())
        else {
            return false;
        };
        let (name, op) = (without_anonymous(name), attempt.op.addr);
        match action {
            Action::Tried(_) => {
                let scope = &mut self.scope;
                self.rewrites.tried(&name, op, || fingerprint(follower, call, op, scope));
                return self.closing.as_ref().is_some_and(|blamed| blamed.contains(&name));
            }
            Action::Matched => self.applied(follower, call, name, op),
            _ => {}
        }
        false
    }

    fn applied(&mut self, follower: &mut Follower, call: &Call, name: String, op: Addr) {
        let start = Instant::now();
        if self.closing.is_none()
            && let Some(ir) = fingerprint(follower, call, op, &mut self.scope)
        {
            self.rewrites.applied(name, op, &ir);
            self.closing = self.rewrites.cycle(false).map(|cycle| cycle.patterns);
            if self.rewrites.count() <= FREE_REWRITES && self.rewrites.may_be_cycle() {
                self.follows_until += start.elapsed();
            }
        }
    }

    /// Whether another round could show a cycle, or the return of a pattern that has the time.
    fn may_learn_more(&self) -> bool {
        let is_open = match self.chief_pattern() {
            Some(pattern) => {
                let (tried, applied) = self.rewrites.counts_of(&pattern);
                tried == 0 || applied > 0 || self.rewrites.may_be_cycle()
            }
            None => self.rewrites.count() > 0,
        };
        is_open && Instant::now() < self.follows_until
    }

    fn key(&self, follower: &Follower) -> HangKey {
        let has_ended = self.has_ended(follower);
        if let Some(mut cycle) = self.rewrites.cycle(true).filter(|_| !has_ended) {
            cycle.patterns.sort();
            return HangKey { kind: HangKind::Cycle, patterns: cycle.patterns };
        }
        let is_slow = has_ended || self.has_begun_passes || self.rewrites.has_progress();
        let kind = if is_slow { HangKind::Slow } else { HangKind::Stuck };
        HangKey { kind, patterns: self.chief_pattern().into_iter().collect() }
    }

    fn report(&self, kind: HangKind) -> HangReport {
        let mut report = HangReport { hang: Some(kind), ..HangReport::default() };
        match self.rewrites.cycle(true) {
            _ if kind == HangKind::Slow => report.slow = self.slow_patterns(),
            Some(cycle) => (report.cycle, report.growth) = (cycle.patterns, cycle.growth),
            None => {}
        }
        HangReport { stays_in: self.function().filter(|_| kind != HangKind::Slow), ..report }
    }

    /// The pattern that has most of the time.
    fn chief_pattern(&self) -> Option<String> {
        self.slow_patterns().into_iter().find(|it| it.share > 0.5).map(|it| it.pattern)
    }

    /// Those that had a quarter of the samples or more, dearest first.
    fn slow_patterns(&self) -> Vec<SlowPattern> {
        let mut names: Vec<_> = self.samples.iter().flatten().collect();
        names.sort();
        let pattern = |same: &[&String]| {
            let (attempts, applied) = self.rewrites.counts_of(same[0]);
            let share = same.len() as f64 / self.samples.len() as f64;
            SlowPattern { pattern: same[0].clone(), share, attempts, applied }
        };
        let all = names.chunk_by(|a, b| a == b).map(pattern);
        let mut slow: Vec<_> = all.filter(|it| it.share >= 0.25).collect();
        slow.sort_by(|a, b| b.share.total_cmp(&a.share));
        slow
    }

    /// Whether the pass that seemed stuck has ended since.
    fn has_ended(&self, follower: &Follower) -> bool {
        self.stuck.is_some() && !self.is_still_stuck(follower)
    }

    fn is_still_stuck(&self, follower: &Follower) -> bool {
        let mut calls = follower.running(self.pid).flat_map(Call::chain);
        self.stuck.as_ref().is_some_and(|stuck| calls.any(|call| call.id == stuck.id))
    }

    fn site(&self, follower: &Follower) -> FailureSite<'static> {
        let call = self.stuck.clone().filter(|_| self.is_still_stuck(follower));
        let call = call.or_else(|| stuck(follower, self.pid));
        let tid = call.as_ref().map(|call| call.tid);
        FailureSite::new(FailureKind::Hang, self.pid, tid, call)
    }

    fn sample(&mut self, follower: &mut Follower, steps: &Steps) {
        let (mut functions, mut pattern) = (Vec::new(), None);
        self.site(follower).examine(follower, steps, None, |triage| {
            (functions, pattern) = (triage.functions(), triage.pattern());
            false
        });
        functions.reverse();
        if !self.samples.is_empty() {
            let pairs = self.common.iter().zip(&functions);
            functions.truncate(pairs.take_while(|(a, b)| a.name == b.name).count());
        }
        self.common = functions;
        self.samples.push(pattern);
    }

    fn await_innermost(&mut self, follower: &mut Follower) {
        self.awaited = self.common.last().and_then(|function| {
            let (pc, sp) = function.exit?;
            follower.await_return(function.tid, pc, sp)
        });
    }

    /// The innermost function that it never left. If it has no name, its caller says more.
    fn function(&self) -> Option<String> {
        let innermost = &self.common.last()?.name;
        Some(match self.common.iter().rfind(|it| it.has_symbol).map(|it| &it.name) {
            Some(named) if named != innermost => format!("{innermost}, within {named}"),
            _ => innermost.clone(),
        })
    }
}

fn stuck(follower: &Follower, pid: u32) -> Option<Rc<Call>> {
    follower.innermost_passes(pid).into_iter().min_by_key(|call| call.id)
}

/// Of the op `scope`. Outside any pass, that becomes the root of `op`, which is about to be tried.
fn fingerprint(
    follower: &mut Follower,
    call: &Call,
    op: Addr,
    scope: &mut Option<Addr>,
) -> Option<Fingerprint> {
    let cx = follower.context(call)?;
    if scope.is_none() {
        *scope = Operation::at(&cx, op).ok()?.ancestors().last().map(Operation::addr);
    }
    Some(Fingerprint::of(Operation::at(&cx, (*scope)?).ok()?))
}
