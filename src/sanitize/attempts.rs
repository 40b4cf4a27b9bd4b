//! Gathers what one thread does in each attempt, and has it judged.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::findings::{Findings, Sighting};
use super::mirror::{Delta, Mirror};
use super::rules::{self, Change, Deeds, Destroyed, Driver, How, Reader};
use super::validity::{History, Validity};
use super::{Doer, FindingKind, states};
use crate::events::{
    Action, Activity, Actor, Attempt, Call, Follower, Look, NodeFacts, Notice, OpRef, Outcome,
};
use crate::ir::{Attribute, Context, Location, LocationKind};
use crate::target::Addr;

/// The attributes in which MLIR keeps what it has worked out of an op.
const CACHES: [&[u8]; 1] = [b"linalg.memoized_indexing_maps"];
/// How the names of ops end that are made once for many uses, and so have no one location.
const CONSTANTS: [&str; 5] = ["constant", "const", ".poison", ".undef", ".zero"];

#[derive(Default)]
pub struct Attempts {
    mirror: Mirror,
    /// The states since the last were verified.
    history: Option<History>,
    /// The attempts that it is in, outermost first.
    running: Vec<Rc<Attempt>>,
    open: Option<Open>,
    /// The call of its last activity.
    call: Option<Rc<Call>>,
    /// Its own call in which other threads have rewritten too, so that a scan shows their changes.
    shared: Option<u64>,
    /// The fold whose op its caller may be replacing.
    folded: Option<Doer>,
    /// The latest rewrite of a greedy driver.
    latest: Option<Doer>,
    /// Whether it has tried a conversion's pattern since it last tried another.
    is_converting: bool,
}

/// The attempt between two looks.
#[derive(Default)]
struct Open {
    doer: Option<Doer>,
    deeds: Deeds,
    outcome: Option<Outcome>,
    /// How many attempts it lies in.
    depth: usize,
    /// Each op that it has replaced with one that it made.
    replaced: Vec<[OpRef; 2]>,
}

struct After<'a> {
    mirror: Option<&'a Mirror>,
    /// Read only for attributes that differ, which is rare.
    cx: std::cell::LazyCell<Option<Context>, Box<dyn FnOnce() -> Option<Context> + 'a>>,
}

impl Reader for After<'_> {
    fn node(&self, at: Addr) -> Option<NodeFacts> {
        self.mirror?.get(at)
    }

    fn differ_by_cache(&self, old: Addr, new: Addr) -> bool {
        let Some(cx) = &*self.cx else { return false };
        let entries = |at| {
            let mut all = Attribute::new(cx, at).as_dictionary().ok()?;
            all.retain(|it| !it.name.as_string().is_ok_and(|name| CACHES.contains(&&*name)));
            Some(all.iter().map(|it| [it.name, it.value].map(Attribute::addr)).collect::<Vec<_>>())
        };
        entries(old).is_some_and(|old| Some(old) == entries(new))
    }
}

impl Attempts {
    pub fn call(&self) -> Option<&Rc<Call>> {
        self.call.as_ref()
    }

    /// What a pattern folds is that pattern's doing.
    pub fn doer(&self, call: &Rc<Call>) -> Doer {
        let attempt = self.running.iter().rfind(|it| it.by != Actor::Fold).or(self.running.first());
        Doer { attempt: attempt.map(|it| (it.by.clone(), it.op)), ..Doer::step_of(call) }
    }

    pub fn note_helper(&mut self, call: &Call) {
        self.shared = Some(call.id);
    }

    pub fn note(
        &mut self,
        follower: &mut Follower,
        activity: &Activity,
        call: &Rc<Call>,
        findings: &mut Findings,
    ) {
        if !self.call.as_ref().is_some_and(|known| Rc::ptr_eq(known, call)) {
            self.call = Some(call.clone());
        }
        match &activity.action {
            Action::Tried(attempt) => self.begin(attempt, call),
            Action::Ended(outcome, _) => {
                self.running.pop();
                let open = self.open.as_mut().filter(|open| open.depth == self.running.len());
                open.into_iter().for_each(|open| _ = open.outcome.get_or_insert(*outcome));
            }
            Action::Unconverged => {
                let doer = self.latest.take().unwrap_or_else(|| Doer::step_of(call));
                findings.add(follower, Sighting::new(FindingKind::NoConvergence, doer), |_| None);
            }
            action => self.open.iter_mut().for_each(|open| open.note(action)),
        }
    }

    fn begin(&mut self, attempt: &Rc<Attempt>, call: &Rc<Call>) {
        if let Some(open) = self.open.as_mut().filter(|open| open.doer.is_none()) {
            open.doer = Some(Doer::step_of(call).with(attempt.by.clone(), attempt.op));
            (open.depth, open.deeds.op) = (self.running.len(), attempt.op.addr);
            open.deeds.driver = match attempt.by {
                Actor::Fold => Driver::Folder,
                _ if attempt.is_in_conversion() => Driver::Conversion,
                _ => Driver::Greedy,
            };
        }
        self.running.push(attempt.clone());
    }

    pub fn look(
        &mut self,
        follower: &mut Follower,
        look: &Look,
        validity: &mut Validity,
        findings: &mut Findings,
    ) {
        if look.scan.as_ref().is_some_and(|scan| scan.is_fresh) {
            self.hand_on(validity);
            (self.folded, self.is_converting) = (None, false);
        }
        let delta = look.scan.as_ref().map(|scan| self.mirror.update(scan));
        if !look.is_after {
            let (folded, is_complete) = (self.folded.take(), delta.is_some());
            self.remember(delta, folded, validity);
            let deeds = Deeds { hears: look.hears, is_complete, ..Deeds::default() };
            self.open = Some(Open { deeds, ..Open::default() });
            return;
        }
        let Some(Open { doer: Some(doer), mut deeds, outcome, replaced, .. }) = self.open.take()
        else {
            return self.remember(delta, None, validity);
        };
        let is_alone = self.shared != Some(doer.call.id);
        let seen = delta.as_ref().filter(|_| is_alone);
        deeds.is_complete &= seen.is_some();
        deeds.nodes = match seen {
            Some(delta) => delta.facts().collect(),
            None => look.neighbours.iter().map(|pair| pair.map(Some)).collect(),
        };
        let result = match outcome {
            // A pattern is looked at as soon as it has succeeded.
            None | Some(Outcome::Applied) => Some(rules::Result::Applied),
            Some(Outcome::Declined) => Some(rules::Result::Declined),
            Some(Outcome::Folded) => Some(rules::Result::Folded),
            Some(Outcome::Refused | Outcome::Unseen | Outcome::RolledBack) => None,
        };
        // With neither a scan nor the neighbours, a change in place cannot be told from none.
        let is_blind =
            deeds.nodes.is_empty() && seen.is_none() && (delta.is_some() || look.scan.is_some());
        let mut sightings = Vec::new();
        if let Some(result) = result {
            let cx = std::cell::LazyCell::new(
                Box::new(|| follower.context(&doer.call)) as Box<dyn FnOnce() -> _>
            );
            let verdict =
                rules::judge(&deeds, result, &After { mirror: seen.map(|_| &self.mirror), cx });
            let verdict = verdict.filter(|it| !is_blind || it.0 != FindingKind::SucceededUnchanged);
            sightings.extend(
                verdict.map(|(kind, changes)| Sighting {
                    changes,
                    ..Sighting::new(kind, doer.clone())
                }),
            );
        }
        if result == Some(rules::Result::Applied) && !replaced.is_empty() {
            sightings.extend(lost_location(
                follower,
                &doer,
                &replaced,
                seen.map(|_| &self.mirror),
                findings,
            ));
        }
        for sighting in sightings {
            let runs_code = findings.runs_code;
            findings.add(follower, sighting, |follower| {
                states::diff(follower, &doer.call, &self.mirror, seen?, runs_code)
            });
        }
        match deeds.driver {
            Driver::Folder => {}
            driver => self.is_converting = driver == Driver::Conversion,
        }
        if result.is_some_and(|it| it != rules::Result::Declined) {
            self.latest = Some(doer.clone());
        }
        self.folded = (result == Some(rules::Result::Folded)).then(|| doer.clone());
        self.remember(delta, Some(doer).filter(|_| is_alone), validity);
    }

    /// Adds a change to the history. `doer` is `None` if no one attempt has made it.
    fn remember(&mut self, delta: Option<Delta>, doer: Option<Doer>, validity: &mut Validity) {
        let Some(delta) = delta.filter(|delta| !delta.0.is_empty()) else { return };
        let Some(call) = doer.as_ref().map(|it| &it.call).or(self.call.as_ref()) else { return };
        let history =
            self.history.get_or_insert_with(|| History::before(call, &self.mirror, &delta));
        // Halfway through a conversion, the IR need not verify.
        let doer = doer.filter(|_| !self.is_converting);
        let is_chosen = doer.as_ref().is_some_and(|doer| validity.chooses(doer, self.mirror.len()));
        history.push(delta, doer, is_chosen);
        if history.is_long() {
            self.hand_on(validity);
        }
    }

    pub fn hand_on(&mut self, validity: &mut Validity) {
        self.history.take().into_iter().for_each(|history| validity.add(history));
    }

    /// For any call of the process that has ended.
    pub fn leave(&mut self, call: &Rc<Call>, validity: &mut Validity) {
        if self.history.as_ref().is_some_and(|it| it.call.chain().any(|it| it.id == call.id)) {
            self.hand_on(validity);
        }
        if self.call.take_if(|known| known.id == call.id).is_some() {
            (self.folded, self.latest) = (None, None);
        }
    }
}

impl Open {
    fn note(&mut self, action: &Action) {
        let Deeds { notices, made, destroyed, driver, .. } = &mut self.deeds;
        match *action {
            Action::Created { op, .. } => {
                made.insert(op.addr, op.name);
                // What was told of an op that had this address is not of this one.
                [Notice::Inserted, Notice::Modified, Notice::Erased]
                    .iter()
                    .for_each(|&it| _ = notices.remove(&(it, op.addr)));
            }
            Action::Notified(notice, at) => _ = notices.insert((notice, at)),
            Action::Modified { op, is_subject: false, .. } => {
                _ = notices.insert((Notice::Modified, op.addr))
            }
            Action::Discarded(op) => _ = notices.insert((Notice::Erased, op.addr)),
            Action::Replaced { op, ref with, is_put_off } => {
                notices.extend(is_put_off.then_some((Notice::Erased, op.addr)));
                let new = with
                    .iter()
                    .filter(|new| made.contains_key(&new.addr) && new.location != op.location);
                self.replaced.extend(new.map(|&new| [op, new]));
            }
            Action::Destroyed(op) => {
                let was_made = made.remove(&op.addr).is_some();
                // A conversion is told only of the outermost op that goes.
                let was_announced = notices.contains(&(Notice::Erased, op.addr))
                    || *driver == Driver::Conversion
                        && destroyed.last().is_some_and(|it| it.was_announced);
                destroyed.push(Destroyed { at: op.addr, name: op.name, was_announced, was_made });
            }
            _ => {}
        }
    }
}

/// `after` has the location that a new op was left with.
fn lost_location(
    follower: &mut Follower,
    doer: &Doer,
    replaced: &[[OpRef; 2]],
    after: Option<&Mirror>,
    findings: &mut Findings,
) -> Option<Sighting<'static>> {
    let cx = follower.context(&doer.call)?;
    let mut known = FxHashMap::default();
    let mut is_unknown = |at: Addr| {
        *known
            .entry(at)
            .or_insert_with(|| matches!(Location::new(&cx, at).kind(), Ok(LocationKind::Unknown)))
    };
    let mut has_lost = |[old, new]: &&[OpRef; 2]| {
        let location =
            after.and_then(|it| it.get(new.addr)).map_or(new.location, |it| Addr(it.op.location));
        is_unknown(location) && !is_unknown(old.location) && {
            let name = findings.texts.name(&cx, new.name);
            !CONSTANTS.iter().any(|end| name.ends_with(end))
        }
    };
    let [old, new] = replaced.iter().find(|pair| has_lost(pair))?;
    let sighting = Sighting::new(FindingKind::LostLocation, doer.clone());
    Some(Sighting { op: Some(*old), changes: vec![Change(How::Made, new.name)], ..sighting })
}
