//! The search for the first rewrite after which the test fails.

use std::io;
use std::rc::Rc;

use super::census::StepRun;
use super::classes::{Classes, Point};
use super::evidence::{Evidence, Wanted};
use super::gate::Rule;
use super::plan::{Class, Cut, Pin, Plan};
use super::report::{Bisection, Verdict};
use super::trial::{Answer, Lab, Setup, TestRunner, Trial};
use crate::control::LaunchError;
use crate::print::PassName;

/// The two deciding trials are repeated in this order, `true` for the wrong one. With the plain runs,
/// a test that answers at random, or by turns, does not get through.
const REPEATS: [bool; 6] = [true, false, false, true, true, false];
/// How many earlier rewrites that the culprit needs are looked for.
const MAX_PARTNERS: usize = 3;
/// A search that has to start again this often is chasing noise.
const MAX_RESTARTS: usize = 16;

/// Why there is no verdict.
#[derive(Debug, thiserror::Error)]
pub enum Stopped {
    #[error("interrupted")]
    Interrupted,
    #[error("{0}")]
    Flaky(String),
    #[error(
        "the test exits with 125 even with nothing withheld, so it cannot tell what is right{0}"
    )]
    Undecided(String),
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error("cannot write a temporary file: {0}")]
    Scratch(#[from] io::Error),
}

/// A rewrite or a step, with the plans on either side of it.
pub struct Found {
    pub key: String,
    pub pin: Pin,
    /// Whether it only prepares the IR for the culprit, and is no pattern.
    pub only_enables: bool,
    /// Of the right trial and of the wrong one.
    pub evidence: [Evidence; 2],
    plans: [Plan; 2],
    trials: [Rc<Trial>; 2],
}

#[derive(Default)]
pub struct Conclusion {
    pub verdict: Verdict,
    /// The last that the fault needs comes first.
    pub found: Vec<Found>,
    pub required: Vec<PassName>,
    /// A name for `--skip` with which the test has passed.
    pub skip: Option<String>,
    /// The last point that was right and the first that was wrong, if the search was interrupted.
    pub range: [Option<String>; 2],
    /// How the test has contradicted itself.
    pub contradiction: Option<String>,
    pub has_steps: bool,
    /// Whether the last trial withheld nothing, and ran to its end.
    pub has_ended_plainly: bool,
}

/// Runs the whole search. Only an error of irdump's or of the test's own has no verdict.
pub fn bisect(runner: &mut TestRunner) -> Result<Bisection, Stopped> {
    match conclude(runner) {
        Ok(conclusion) => Ok(Bisection::new(conclusion, runner)),
        Err(Stopped::Undecided(_)) => {
            let said = runner.last_line()?.map(|line| format!("; its last line is: {line}"));
            Err(Stopped::Undecided(said.unwrap_or_default()))
        }
        Err(other) => Err(other),
    }
}

pub(super) fn conclude(lab: &mut dyn Lab) -> Result<Conclusion, Stopped> {
    let mut conclusion = Conclusion::default();
    let mut has_withheld = false;
    let mut result = survey(lab).and_then(|first| {
        let Some(first) = first else { return Ok(Verdict::Passes) };
        conclusion.has_steps = !first.census.steps.is_empty();
        has_withheld = true;
        let mut search = Search::new(lab, first);
        let verdict = search.run(&mut conclusion);
        conclusion.range = search.range.clone();
        let Classes { required, passes, .. } = &search.classes;
        let required = required.iter().filter_map(|class| passes.get(class).cloned());
        conclusion.required = required.collect();
        verdict
    });
    conclusion.has_ended_plainly = !has_withheld;
    if has_withheld && !matches!(result, Err(Stopped::Launch(_) | Stopped::Scratch(_))) {
        lab.resume();
        match lab.run(Setup::Plain, "nothing withheld, so that the test leaves its usual files", 0)
        {
            Ok(last) => {
                conclusion.has_ended_plainly = true;
                result = result
                    .and_then(|verdict| expect(&last, true, "nothing withheld").map(|()| verdict));
            }
            Err(Stopped::Interrupted) => {}
            Err(other) => return Err(other),
        }
    }
    conclusion.verdict = match result {
        Ok(verdict) => verdict,
        Err(Stopped::Interrupted) => Verdict::Interrupted,
        Err(Stopped::Flaky(how)) => {
            conclusion.contradiction = Some(how);
            Verdict::Flaky
        }
        Err(other) => return Err(other),
    };
    if conclusion.verdict != Verdict::Found {
        (conclusion.found, conclusion.skip) = Default::default();
    }
    Ok(conclusion)
}

/// The first run, unless the test passes.
fn survey(lab: &mut dyn Lab) -> Result<Option<Rc<Trial>>, Stopped> {
    const GUESS: usize = 30;
    const NAME: &str = "nothing withheld";
    let first = lab.run(Setup::Survey, NAME, GUESS)?;
    if let Answer::Unknown(_) = first.answer {
        return Err(Stopped::Undecided(String::new()));
    }
    let is_wrong = first.answer == Answer::Wrong;
    // A first run may differ from all later ones, which find its files.
    let second = lab.run(Setup::Survey, NAME, if is_wrong { GUESS } else { 1 })?;
    expect(&second, is_wrong, NAME)?;
    if !is_wrong {
        return expect(&lab.run(Setup::Plain, NAME, 0)?, false, NAME).map(|()| None);
    }
    // A cache may have hidden the compiler from the second.
    Ok(Some(Rc::new(if second.census.steps.is_empty() { second } else { first })))
}

fn expect(trial: &Trial, is_wrong: bool, setup: &str) -> Result<(), Stopped> {
    let then = if is_wrong { "failed" } else { "passed" };
    let now = match (&trial.answer, is_wrong) {
        (Answer::Wrong, true) | (Answer::Right, false) => return Ok(()),
        (Answer::Right, true) => "passed".into(),
        (Answer::Wrong, false) => "failed".into(),
        (Answer::Unknown(why), _) => format!("could not tell ({why})"),
    };
    Err(Stopped::Flaky(format!("with {setup}, it {then} and later {now}")))
}

struct Search<'a> {
    classes: Classes<'a>,
    /// Those of the first run.
    steps: Vec<StepRun>,
    range: [Option<String>; 2],
}

fn log2(count: usize) -> usize {
    count.max(1).ilog2() as usize
}

impl<'a> Search<'a> {
    fn new(lab: &'a mut dyn Lab, first: Rc<Trial>) -> Self {
        Self {
            steps: first.census.steps.clone(),
            classes: Classes::new(lab, first),
            range: Default::default(),
        }
    }

    /// The last thing that lies before a cut.
    fn key_at(&self, cut: Cut) -> Option<String> {
        match (self.steps.get(cut.steps), cut.rewrites) {
            (Some(step), Some(0)) => Some(format!("the start of {}", step.key)),
            (Some(step), Some(number)) => Some(format!("{}.{number}", step.key)),
            _ => self.steps[..cut.steps]
                .iter()
                .rfind(|it| it.has_changed)
                .map(|it| it.key.to_string()),
        }
    }

    fn name(&self, cut: Cut, pins: &[Pin]) -> String {
        let pinned = if pins.is_empty() { "" } else { ", but for the culprit" };
        match self.key_at(cut) {
            Some(key) => format!("withheld after {key}{pinned}"),
            None => format!("withheld from the start{pinned}"),
        }
    }

    fn judge(&mut self, cut: Cut, pins: &[Pin]) -> Result<Rc<Trial>, Stopped> {
        self.classes.judge(Point { cut, pins, name: &self.name(cut, pins) })
    }

    fn find_later_cause(&mut self, cut: Cut, right: Option<&Trial>) -> Result<bool, Stopped> {
        self.classes.find_later_cause(Point { cut, pins: &[], name: &self.name(cut, &[]) }, right)
    }

    fn run(&mut self, conclusion: &mut Conclusion) -> Result<Verdict, Stopped> {
        let (start, end) = (Cut::default(), Cut { steps: self.steps.len(), rewrites: None });
        let mut from = start;
        for _ in 0..MAX_RESTARTS {
            self.classes.left = self.trials_for(end.steps);
            if from == start && !self.find_later_cause(start, None)? {
                return self.confirm_no_cure();
            }
            let Some(culprit) = self.narrow(from, end, &[])? else {
                from = start;
                continue;
            };
            // It may only have prepared the IR for a lowering that has not been tried.
            self.classes.left = self.trials_for(0);
            if self.find_later_cause(culprit.plans[1].cut, Some(&culprit.trials[0]))? {
                from = Cut { rewrites: None, ..culprit.plans[0].cut };
                continue;
            }
            conclusion.found = vec![culprit];
            self.confirm(&mut conclusion.found[0], &REPEATS)?;
            self.find_partners(&mut conclusion.found)?;
            conclusion.skip = self.find_skip(&conclusion.found[0])?;
            return Ok(Verdict::Found);
        }
        Err(Stopped::Flaky("its answers do not follow from what is withheld".into()))
    }

    /// Roughly how many it takes to finish from a range of so many steps.
    fn trials_for(&self, steps: usize) -> usize {
        let rewrites = self.steps.iter().map(|it| it.rewrites).max().filter(|_| steps > 0);
        log2(steps) + log2(rewrites.unwrap_or(0)) + REPEATS.len() + 3
    }

    /// Halves the cuts between one that is right and one that is wrong. It passes over those of which
    /// the test cannot tell, so the two that it gives may not be neighbours.
    fn halve(
        &mut self,
        [mut right, mut wrong]: [usize; 2],
        cut_at: impl Fn(usize) -> Cut,
        pins: &[Pin],
    ) -> Result<[usize; 2], Stopped> {
        let (mut untold, afterwards) = (Vec::new(), self.classes.left);
        loop {
            if pins.is_empty() {
                self.range = [right, wrong].map(|it| self.key_at(cut_at(it)));
            }
            let width = wrong - right;
            let places = [4, 2, 6, 1, 7].map(|eighths| right + width * eighths / 8);
            let mut places = places.into_iter().chain([right + 1, wrong.saturating_sub(1)]);
            let Some(next) =
                places.find(|it| (right + 1..wrong).contains(it) && !untold.contains(it))
            else {
                return Ok([right, wrong]);
            };
            self.classes.left = afterwards + log2(width);
            match self.judge(cut_at(next), pins)?.answer {
                Answer::Right => right = next,
                Answer::Wrong => wrong = next,
                Answer::Unknown(_) => untold.push(next),
            }
            self.classes.left = afterwards;
        }
    }

    /// Finds the change between a right cut and a wrong one. `None` if what has been learned meanwhile
    /// has made the right one wrong.
    fn narrow(&mut self, from: Cut, to: Cut, pins: &[Pin]) -> Result<Option<Found>, Stopped> {
        let last = to.steps + usize::from(to.rewrites.is_some());
        let changed: Vec<_> = (from.steps..last).filter(|&it| self.steps[it].has_changed).collect();
        // Each but the last lies just before a step that changed the IR.
        let cut_at =
            |index: usize| changed.get(index).map_or(to, |&steps| Cut { steps, rewrites: None });
        let mut bounds = [0, changed.len()];
        for _ in 0..MAX_RESTARTS {
            self.classes.left = self.trials_for(1);
            bounds = self.halve(bounds, cut_at, pins)?;
            let [right, wrong] = bounds;
            // Both must withhold the same, and each trial may have added to that.
            let after = self.judge(cut_at(wrong), pins)?;
            let known = self.classes.withheld.clone();
            let before = self.judge(cut_at(right), pins)?;
            match (&before.answer, &after.answer) {
                _ if known != self.classes.withheld => {}
                (Answer::Right, Answer::Wrong) if right + 1 == wrong => {
                    let step = changed[right];
                    let cuts = [cut_at(right), cut_at(wrong)];
                    return self.narrow_step(step, cuts, [before, after], pins).map(Some);
                }
                (_, Answer::Right) if wrong < changed.len() => bounds = [wrong, changed.len()],
                (Answer::Wrong, _) if right > 0 => bounds = [0, right],
                (Answer::Wrong, _) => return Ok(None),
                _ if !pins.is_empty() => return Ok(None),
                _ => break,
            }
        }
        Err(Stopped::Flaky("its answers do not follow from what is withheld".into()))
    }

    /// The trials at the two cuts differ by this step.
    fn narrow_step(
        &mut self,
        place: usize,
        cuts: [Cut; 2],
        trials: [Rc<Trial>; 2],
        pins: &[Pin],
    ) -> Result<Found, Stopped> {
        let StepRun { key, around, rewrites, .. } = self.steps[place].clone();
        let plan = |this: &Self, cut| this.classes.plan(Point { cut, pins, name: "" });
        let step = Found {
            key: key.to_string(),
            pin: Pin { step: key.clone(), around, rewrite: None },
            only_enables: false,
            evidence: Default::default(),
            plans: cuts.map(|cut| plan(self, cut)),
            trials,
        };
        let own = step.trials[1].census.steps.iter().find(|it| it.key == key);
        let count = cuts[1].rewrites.unwrap_or(own.map_or(rewrites, |it| it.rewrites));
        if count == 0 {
            return Ok(step);
        }
        let cut_at = |index: usize| Cut { steps: place, rewrites: index.checked_sub(1) };
        self.classes.left = self.trials_for(0);
        let [right, wrong] = self.halve([0, count + 1], cut_at, pins)?;
        if right == 0 || right + 1 != wrong {
            return Ok(step);
        }
        let (after, plan_after) = (self.judge(cut_at(wrong), pins)?, plan(self, cut_at(wrong)));
        let (before, plan_before) = (self.judge(cut_at(right), pins)?, plan(self, cut_at(right)));
        let is_decisive = before.answer == Answer::Right && after.answer == Answer::Wrong;
        Ok(match after.census.last_rewrite.clone().filter(|_| is_decisive) {
            None => step,
            rewrite => Found {
                key: format!("{key}.{}", wrong - 1),
                pin: Pin { rewrite, ..step.pin },
                plans: [plan_before, plan_after],
                trials: [before, after],
                ..step
            },
        })
    }

    /// Repeats its two trials, and takes the evidence.
    fn confirm(&mut self, found: &mut Found, repeats: &[bool]) -> Result<(), Stopped> {
        let rule = found.pin.rewrite.as_ref().map(|it| it.rule.clone());
        let mut wanted =
            [None, rule].map(|rule| Some(Wanted { step: found.pin.step.clone(), rule }));
        for (index, &is_wrong) in repeats.iter().enumerate() {
            let side = usize::from(is_wrong);
            let (plan, wanted) = (&found.plans[side], wanted[side].take());
            let name = self.name(plan.cut, &plan.pins);
            let setup =
                Setup::Planned { plan, order: &self.classes.order, wanted: wanted.as_ref() };
            let trial =
                self.classes.lab.run(setup, &format!("again {name}"), repeats.len() - index + 2)?;
            expect(&trial, is_wrong, &format!("all that is optional {name}"))?;
            trial.census.evidence.into_iter().for_each(|it| found.evidence[side] = it);
        }
        Ok(())
    }

    fn confirm_no_cure(&mut self) -> Result<Verdict, Stopped> {
        const TIMES: usize = 3;
        let name = "all that is optional withheld";
        let plan = self.classes.plan(Point { cut: Cut::default(), pins: &[], name });
        for left in (1..=TIMES).rev() {
            let setup = Setup::Planned { plan: &plan, order: &self.classes.order, wanted: None };
            expect(&self.classes.lab.run(setup, name, left)?, true, name)?;
        }
        let has_required = self.classes.required.iter().any(|it| matches!(it, Class::Pass(_)));
        Ok(if has_required { Verdict::Required } else { Verdict::Outside })
    }

    /// Adds the earlier changes without which those that are found do no harm.
    fn find_partners(&mut self, found: &mut Vec<Found>) -> Result<(), Stopped> {
        while found.len() <= MAX_PARTNERS {
            let pins: Vec<_> = found.iter().map(|it| it.pin.clone()).collect();
            let end = found[found.len() - 1].plans[0].cut;
            let is_first = self.steps[..end.steps].iter().all(|it| !it.has_changed)
                && end.rewrites.is_none_or(|count| count == 0);
            self.classes.left = 2;
            if is_first || self.judge(Cut::default(), &pins)?.answer != Answer::Right {
                break;
            }
            let Some(mut partner) = self.narrow(Cut::default(), end, &pins)? else { break };
            self.confirm(&mut partner, &REPEATS[..2])?;
            let is_pattern =
                partner.pin.rewrite.as_ref().is_some_and(|it| matches!(it.rule, Rule::Pattern(_)));
            partner.only_enables = !is_pattern && partner.trials[0].census.pins_met < pins.len();
            found.push(partner);
        }
        Ok(())
    }

    /// A later pass may repeat what is skipped, and a rule may be needed elsewhere.
    fn find_skip(&mut self, culprit: &Found) -> Result<Option<String>, Stopped> {
        let Pin { step, rewrite, .. } = &culprit.pin;
        let pass = culprit.evidence[1].pass.as_ref().map(|it| it.label().to_owned());
        let rewrite = rewrite.iter().flat_map(|it| [it.rule.skip_name(), culprit.key.clone()]);
        for name in rewrite.chain(pass).chain([step.to_string()]) {
            let trial =
                self.classes.lab.run(Setup::Skipping(&name), &format!("--skip {name}"), 1)?;
            if trial.answer == Answer::Right {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }
}
