//! The search against a model of a compiler, whose faults are known.

use std::sync::Arc;

use proptest::prelude::*;

use super::Verdict;
use super::census::{Census, Deeds, StepRun};
use super::gate::Rule;
use super::plan::{Class, Plan, RewriteName, Treatment};
use super::search::{Stopped, conclude};
use super::trial::{Answer, Lab, Setup, Trial};

/// Each step is a pass of its own, with one pattern of its own.
#[derive(Clone, Debug)]
struct Step {
    rewrites: usize,
    lowers: bool,
    is_required: bool,
}

struct Model<F> {
    steps: Vec<Step>,
    /// The result is wrong if all of these are made: each a step's place, and a number.
    faults: Vec<(usize, usize)>,
    /// May change the answer of the trial with this number.
    noise: F,
    trials: usize,
}

fn key(place: usize) -> Arc<str> {
    format!("p{place}@m:1").into()
}

fn rewrite(place: usize, number: usize) -> RewriteName {
    let rule = Rule::Pattern(format!("P{place}").into());
    RewriteName { rule, op: "t.op".into(), location: number.to_string().into() }
}

impl<F: FnMut(usize, bool) -> bool> Lab for Model<F> {
    fn run(&mut self, setup: Setup, _: &str, _: usize) -> Result<Trial, Stopped> {
        let (all, no_order) = (Plan::default(), Default::default());
        let (plan, order) = match setup {
            Setup::Planned { plan, order, .. } => (plan, order),
            _ => (&all, &no_order),
        };
        self.trials += 1;
        let (mut census, mut made_faults) = (Census::default(), 0);
        for (place, step) in self.steps.iter().enumerate() {
            let (key, pass) = (key(place), Class::Pass(format!("p{place}").into()));
            let rule = Class::Rule(rewrite(place, 0).rule);
            let refusing = [&pass, &rule].into_iter().find(|it| plan.withheld.contains(it));
            let free = match plan.treatment(order, &key, &pass) {
                Treatment::Whole => usize::MAX,
                Treatment::Withheld => 0,
                Treatment::After { free } => free,
            };
            let is_made = |number: usize| {
                number <= free
                    || refusing.is_none()
                    || plan.pinned_in(&key).any(|it| *it == rewrite(place, number))
            };
            made_faults += self.faults.iter().filter(|it| it.0 == place && is_made(it.1)).count();
            if (1..=step.rewrites).contains(&free) {
                census.last_rewrite = Some(rewrite(place, free));
            }
            census.steps.push(StepRun {
                key: key.clone(),
                around: Vec::new(),
                has_changed: true,
                rewrites: step.rewrites,
            });
            match refusing.filter(|_| free < step.rewrites) {
                Some(class) => {
                    census.refused.insert(class.clone());
                    if step.is_required {
                        return Ok(Trial { answer: Answer::Unknown("it failed".into()), census });
                    }
                }
                None if free < step.rewrites => {
                    let deeds = Deeds {
                        last_step: place,
                        hash: 1,
                        lowers: step.lowers,
                        passes: [pass.clone()].into(),
                    };
                    census.acted.extend([(pass, deeds.clone()), (rule, deeds)]);
                }
                None => {}
            }
        }
        let is_wrong = (self.noise)(self.trials, made_faults == self.faults.len());
        Ok(Trial { answer: if is_wrong { Answer::Wrong } else { Answer::Right }, census })
    }

    fn resume(&mut self) {}
}

/// The verdict, the keys of the culprits, and the number of trials.
fn search(
    steps: &[Step],
    faults: &[(usize, usize)],
    noise: impl FnMut(usize, bool) -> bool,
) -> (Verdict, Vec<String>, usize) {
    let mut model = Model { steps: steps.into(), faults: faults.into(), noise, trials: 0 };
    let conclusion = conclude(&mut model).unwrap();
    (conclusion.verdict, conclusion.found.into_iter().map(|it| it.key).collect(), model.trials)
}

fn tidying(rewrites: usize) -> Step {
    Step { rewrites, lowers: false, is_required: false }
}

fn any_step() -> impl Strategy<Value = Step> {
    (1..40usize, any::<bool>(), any::<bool>()).prop_map(|(rewrites, lowers, is_required)| Step {
        rewrites,
        lowers,
        is_required,
    })
}

#[test]
fn trials_grow_with_the_logarithm_of_the_rewrites() {
    let trials =
        |count| search(&[tidying(5), tidying(count), tidying(5)], &[(1, count / 3)], |_, it| it).2;
    assert!(trials(2_000_000) <= trials(200) + 14, "{} and {}", trials(200), trials(2_000_000));
}

#[test]
fn a_test_that_answers_by_the_count_of_its_runs_has_no_culprit() {
    for period in 2..6 {
        for phase in 0..period {
            for flips in [true, false] {
                let noise = |number, _| (number % period == phase) == flips;
                let (verdict, keys, _) =
                    search(&[tidying(9), tidying(9), tidying(9)], &[(1, 1)], noise);
                assert!(verdict != Verdict::Found && keys.is_empty(), "{period} {phase} {flips}");
            }
        }
    }
}

proptest! {
    #[test]
    fn finds_the_one_rewrite(mut steps in prop::collection::vec(any_step(), 1..12), place: usize, number: usize) {
        let place = place % steps.len();
        let number = number % steps[place].rewrites + 1;
        steps[place].is_required = false;
        let (verdict, keys, _) = search(&steps, &[(place, number)], |_, it| it);
        prop_assert_eq!((verdict, keys), (Verdict::Found, vec![format!("{}.{number}", key(place))]));
    }

    #[test]
    fn blames_no_rewrite_for_a_required_one(mut steps in prop::collection::vec(any_step(), 1..12), place: usize) {
        let place = place % steps.len();
        steps[place].is_required = true;
        let (verdict, keys, _) = search(&steps, &[(place, 1)], |_, it| it);
        prop_assert_eq!((verdict, keys), (Verdict::Required, vec![]));
    }

    #[test]
    fn finds_both_of_two(mut steps in prop::collection::vec(any_step(), 1..12), picks: [(usize, usize); 2]) {
        let mut faults = picks.map(|(place, number)| {
            let place = place % steps.len();
            (place, number % steps[place].rewrites + 1)
        });
        prop_assume!(faults[0] != faults[1]);
        faults.sort_by(|a, b| b.cmp(a));
        faults.iter().for_each(|it| steps[it.0] = tidying(steps[it.0].rewrites));
        let wanted = faults.map(|(place, number)| format!("{}.{number}", key(place)));
        prop_assert_eq!(search(&steps, &faults, |_, it| it).1, wanted);
    }
}
