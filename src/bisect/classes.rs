//! Learns by trial which classes can be withheld.
//!
//! Nothing marks a lowering as required. What only tidies up can mostly go, so that is tried in
//! groups, which are halved when a compiler fails. What looks like a lowering can mostly not, so each
//! is tried alone, and only if it could change the answer.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::census::{Census, Deeds};
use super::plan::{Class, Cut, Order, Pin, Plan};
use super::search::Stopped;
use super::trial::{Answer, Lab, Setup, Trial};
use crate::print::{PassName, count};

/// Up to this many lowerings are tried even if the culprit makes no difference to them.
const FEW: usize = 12;

/// A cut, and what runs after it all the same.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    pub cut: Cut,
    pub pins: &'a [Pin],
    /// For the user.
    pub name: &'a str,
}

pub struct Classes<'a> {
    pub lab: &'a mut dyn Lab,
    pub order: Order,
    pub withheld: BTreeSet<Class>,
    pub required: BTreeSet<Class>,
    pub passes: FxHashMap<Class, PassName>,
    /// Roughly how many trials are to follow those for the present point.
    pub left: usize,
    done: FxHashMap<Plan, Rc<Trial>>,
}

impl Class {
    fn name(&self) -> String {
        match self {
            Self::Pass(label) => label.to_string(),
            Self::Rule(rule) => rule.skip_name(),
        }
    }
}

impl<'a> Classes<'a> {
    pub fn new(lab: &'a mut dyn Lab, first: Rc<Trial>) -> Self {
        let order = first.census.steps.iter().map(|it| it.key.clone()).zip(0..).collect();
        let passes = first.census.passes.clone();
        let (withheld, required, left) = Default::default();
        let done = [(Plan::default(), first)].into_iter().collect();
        Self { lab, order, withheld, required, passes, left, done }
    }

    pub fn plan(&self, at: Point) -> Plan {
        Plan { cut: at.cut, pins: at.pins.to_vec(), withheld: self.withheld.clone() }
    }

    /// With `more` withheld too. `pending` is how many such trials are known to follow.
    fn attempt(&mut self, at: Point, more: &[Class], pending: usize) -> Result<Rc<Trial>, Stopped> {
        let mut plan = self.plan(at);
        plan.withheld.extend(more.iter().cloned());
        if let Some(known) = self.done.get(&plan) {
            return Ok(known.clone());
        }
        let purpose = match more {
            [] => at.name.into(),
            [one] => format!("without {}", one.name()),
            [Class::Pass(_), ..] => format!("without {} passes", more.len()),
            _ => format!("without {} of rewrite", count(more.len(), "kind")),
        };
        log::info!("withholding {:?}", more.iter().map(Class::name).collect::<Vec<_>>());
        let setup = Setup::Planned { plan: &plan, order: &self.order, wanted: None };
        let mut trial = self.lab.run(setup, &purpose, self.left + pending)?;
        self.passes.extend(trial.census.passes.drain());
        Ok(self.done.entry(plan).or_insert(Rc::new(trial)).clone())
    }

    /// The classes that have acted and are yet to be tried, passes first and the latest first.
    fn untried(&self, census: &Census, is_wanted: impl Fn(&Class, &Deeds) -> bool) -> Vec<Class> {
        let is_known = |class| self.withheld.contains(class) || self.required.contains(class);
        let mut found: Vec<_> =
            census.acted.iter().filter(|it| !is_known(it.0) && is_wanted(it.0, it.1)).collect();
        found.sort_by_key(|&(class, deeds)| {
            (matches!(class, Class::Rule(_)), std::cmp::Reverse(deeds.last_step), class)
        });
        found.into_iter().map(|it| it.0.clone()).collect()
    }

    /// What the test says with all that only tidies up withheld after this point. A right answer ends
    /// the learning, since it shows that all before the point is harmless.
    pub fn judge(&mut self, at: Point) -> Result<Rc<Trial>, Stopped> {
        loop {
            let trial = self.attempt(at, &[], 0)?;
            let mut group = match trial.answer {
                Answer::Right => Vec::new(),
                Answer::Wrong => self.untried(&trial.census, |_, deeds| !deeds.lowers),
                // A step may well be unable to stop halfway.
                Answer::Unknown(_) if at.cut.rewrites.is_some() => Vec::new(),
                // What lies before this cut needs something that nothing before an earlier one did.
                Answer::Unknown(_) => {
                    let met = &self.withheld & &trial.census.refused;
                    self.withheld.retain(|it| !met.contains(it));
                    met.into_iter().collect()
                }
            };
            if trial.answer == Answer::Wrong && matches!(group.first(), Some(Class::Pass(_))) {
                group.retain(|it| matches!(it, Class::Pass(_)));
            }
            if group.is_empty() {
                return Ok(trial);
            }
            self.withhold_most(at, group)?;
        }
    }

    /// Withholds as many of these as the compilers can do without.
    fn withhold_most(&mut self, at: Point, group: Vec<Class>) -> Result<(), Stopped> {
        let mut pending = vec![group];
        while let Some(group) = pending.pop() {
            let trial = self.attempt(at, &group, pending.len())?;
            match trial.answer {
                Answer::Unknown(_) => {
                    // The compiler has failed before it came to the rest.
                    let (mut met, mut rest): (Vec<_>, Vec<_>) =
                        group.into_iter().partition(|it| trial.census.refused.contains(it));
                    if met.is_empty() {
                        met = std::mem::take(&mut rest);
                    }
                    pending.extend(Some(rest).filter(|rest| !rest.is_empty()));
                    match met.len() {
                        1 => self.required.extend(met),
                        len => pending.extend([met.split_off(len / 2), met]),
                    }
                }
                _ => self.withheld.extend(group),
            }
            if trial.answer == Answer::Right {
                break;
            }
        }
        Ok(())
    }

    /// Looks for a lowering after a wrong point without which the test passes, and withholds that.
    /// `right` is the trial of the point before, which differs by the suspect alone. Returns whether
    /// it has found one.
    pub fn find_later_cause(&mut self, at: Point, right: Option<&Trial>) -> Result<bool, Stopped> {
        let at_first = self.withheld.clone();
        loop {
            let wrong = self.judge(at)?;
            if wrong.answer == Answer::Right {
                return Ok(true);
            }
            let mut suspects = self.untried(&wrong.census, |_, _| true);
            if let Some(right) = right.filter(|_| suspects.len() > FEW) {
                let hash =
                    |census: &Census, class: &Class| census.acted.get(class).map(|it| it.hash);
                suspects.retain(|it| hash(&wrong.census, it) != hash(&right.census, it));
            }
            let mut harmless = Vec::new();
            for (index, class) in suspects.iter().enumerate() {
                // A rule is worth its own trial only where its pass must run.
                let passes = &wrong.census.acted[class].passes;
                if matches!(class, Class::Rule(_)) && passes.is_disjoint(&self.required) {
                    continue;
                }
                let trial =
                    self.attempt(at, std::slice::from_ref(class), suspects.len() - index - 1)?;
                if matches!(trial.answer, Answer::Unknown(_)) {
                    self.required.insert(class.clone());
                    continue;
                }
                // Alone, since withholding one may make the result wrong in another way.
                let others = self.withheld.clone();
                self.withheld.insert(class.clone());
                if self.judge(at)?.answer == Answer::Right {
                    return Ok(true);
                }
                self.withheld = others.difference(&self.required).cloned().collect();
                harmless.push(class.clone());
            }
            if harmless.is_empty() {
                break;
            }
            // A later lowering may repeat the fault of an earlier one.
            self.withhold_most(at, harmless)?;
        }
        if right.is_some() {
            self.withheld = at_first.difference(&self.required).cloned().collect();
        }
        Ok(false)
    }
}
