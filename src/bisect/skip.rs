//! The policy of `--skip`: it withholds passes, rules, steps and single rewrites by name.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::gate::{Policy, Rule, Scene, Step};
use crate::escape::printable;
use crate::events::{Action, Activity, CallEnd, Permit, Request, StepPermit};
use crate::ir::{Operation, Pattern};
use crate::layout::events::EventKind;
use crate::near_miss::did_you_mean;
use crate::print::{self, Renderer, has_name, short_pattern_name};
use crate::sandbox::{Attempt, Failure};

impl Rule {
    /// What `--skip` takes for it.
    pub fn skip_name(&self) -> String {
        match self {
            Self::Pattern(name) => short_pattern_name(name),
            Self::Fold(op) => format!("fold:{op}"),
            Self::Dead => "dead".into(),
        }
    }

    fn is_named(&self, name: &str) -> bool {
        name == self.skip_name()
            || match self {
                Self::Pattern(own) => **own == *name || has_name(own, name),
                Self::Fold(_) => name == "fold",
                Self::Dead => false,
            }
    }
}

pub struct Skip {
    wishes: Vec<Wish>,
    /// The passes and rules that came up, and the keys of the steps of the passes that keys name.
    seen: BTreeSet<String>,
    /// The steps that have a policy of their own, by call.
    special: FxHashMap<u64, Special>,
    /// A sandbox in which attempts have declined. It is good until the IR changes.
    rehearsal: Option<Renderer>,
}

struct Wish {
    name: String,
    is_met: bool,
    /// Why it could not be, if that is known.
    failure: Option<String>,
}

#[derive(Default)]
struct Special {
    is_withheld: bool,
    /// The numbers of the rewrites that are still to be withheld, last first, each with its wish.
    numbers: Vec<(usize, usize)>,
    /// Each that has been, by its rule and the id of its op. A driver tries it again and again.
    refused: Vec<(Rule, u64)>,
}

impl Wish {
    /// The key of a step, and the number of a rewrite in it.
    fn rewrite(&self) -> Option<(&str, usize)> {
        let (step, number) = self.name.rsplit_once('.').filter(|it| it.0.contains('@'))?;
        Some((step, number.parse().ok()?))
    }
}

impl Skip {
    pub fn new(names: &[String]) -> Self {
        let wish = |name: &String| Wish {
            name: printable(name.trim_start_matches('-')),
            is_met: false,
            failure: None,
        };
        let (seen, special, rehearsal) = Default::default();
        Self { wishes: names.iter().map(wish).collect(), seen, special, rehearsal }
    }

    /// A sentence for each name that withheld nothing.
    pub fn unmet(&self) -> Vec<String> {
        let sentence = |Wish { name, failure, .. }: &Wish| match failure {
            Some(why) => format!("{name} was not skipped: {why}"),
            None if self.seen.is_empty() => {
                format!("{name} was not skipped: no pass of MLIR's was seen to run")
            }
            None => format!(
                "{name} was not skipped: no pass, pattern or step that ran has that name{}",
                did_you_mean(name, &self.seen)
            ),
        };
        self.wishes.iter().filter(|it| !it.is_met).map(sentence).collect()
    }

    fn meet(&mut self, is_named: impl Fn(&str) -> bool) -> bool {
        let named = self.wishes.iter_mut().filter(|it| is_named(&it.name));
        named.map(|wish| wish.is_met = true).count() > 0
    }

    /// Only a pattern's own code knows whether it applies, so that is run in the sandbox first.
    fn would_rewrite(
        &mut self,
        scene: &mut Scene,
        rule: &Rule,
        it: &Request,
    ) -> Result<bool, Failure> {
        let op = Operation::at(scene.cx, it.op.addr).map_err(|_| Failure::Garbled)?;
        let function = |kind: EventKind| {
            let found = scene.follower.find(scene.cx, kind).first().map(|code| code.start);
            found.ok_or(Failure::Missing(kind.name()))
        };
        let attempt = match rule {
            // One that is bytecode has matched already.
            Rule::Pattern(_) => match Pattern::at(scene.cx, it.pattern)
                .and_then(|it| it.class(false).code(scene.cx))
            {
                None => return Ok(true),
                Some(code) => Attempt::Pattern {
                    function: code.outermost,
                    pattern: it.pattern,
                    rewriter: it.rewriter,
                    block: op.block().map(|block| block.addr()).unwrap_or_default(),
                },
            },
            Rule::Fold(_) => Attempt::Fold(function(EventKind::Fold)?),
            Rule::Dead => Attempt::Dead(function(EventKind::IsDead)?),
        };
        let options = print::Options { exec: true, ..print::Options::default() };
        let renderer = self.rehearsal.get_or_insert_with(|| Renderer::new(options));
        let sandbox = renderer.sandbox(scene.cx).ok_or(Failure::GaveUp)?;
        let result = sandbox.rehearse(op.addr(), attempt);
        self.rehearsal.take_if(|_| result != Ok(false));
        result
    }

    /// For a step with numbered rewrites to withhold.
    fn permit_numbered(&mut self, scene: &mut Scene, rule: &Rule, request: &Request) -> Permit {
        let id = scene.step.call.id;
        let special = self.special.entry(id).or_default();
        if special.refused.iter().any(|it| it.0 == *rule && it.1 == request.op.id) {
            return Permit::Once(false);
        }
        let next = scene.step.rewrites() + special.refused.len() + 1;
        let is_first = special.refused.is_empty();
        match special.numbers.last().copied().filter(|_| scene.is_own_thread()) {
            None if special.refused.iter().any(|it| it.0 == *rule) => Permit::Once(true),
            None if special.numbers.is_empty() => Permit::Always(true),
            // A budget would let a rule by that is withheld.
            Some((number, _)) if number > next && is_first && self.wishes.len() == 1 => {
                Permit::Next(number - next)
            }
            Some((number, wish)) if number == next => {
                let would = self.would_rewrite(scene, rule, request);
                let special = self.special.entry(id).or_default();
                match &would {
                    Ok(false) => return Permit::Once(true),
                    Ok(true) => special.refused.push((rule.clone(), request.op.id)),
                    Err(why) => self.wishes[wish].failure = Some(format!("its rehearsal {why}")),
                }
                special.numbers.pop();
                self.wishes[wish].is_met = would.is_ok();
                Permit::Once(would.is_err())
            }
            _ => Permit::Once(true),
        }
    }
}

impl Policy for Skip {
    fn begin(&mut self, step: &Step) -> Option<StepPermit> {
        let names = [&step.pass.argument, &step.pass.name].map(Option::as_deref);
        self.seen.insert(step.pass.label().into());
        let near_key =
            |it: &Wish| it.name.split_once('@').map(|it| it.0) == Some(step.pass.label());
        if self.wishes.iter().any(near_key) {
            self.seen.insert(step.key.to_string());
        }
        let is_withheld = self.meet(|name| name == &*step.key || names.contains(&Some(name)));
        let numbered = self.wishes.iter().enumerate().filter_map(|(index, wish)| {
            wish.rewrite().filter(|it| it.0 == &*step.key).map(|it| (it.1, index))
        });
        let mut numbers: Vec<_> = numbered.collect();
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        if !is_withheld && numbers.is_empty() {
            return Some(StepPermit::Policy(0));
        }
        self.special.insert(step.call.id, Special { is_withheld, numbers, refused: Vec::new() });
        Some(if is_withheld { StepPermit::Withhold } else { StepPermit::Policy(step.call.id) })
    }

    fn permit(&mut self, scene: &mut Scene, rule: Option<&Rule>, request: &Request) -> Permit {
        let special = self.special.get(&scene.step.call.id).map(|it| it.is_withheld);
        let Some(rule) = rule.filter(|_| special != Some(true)) else {
            return Permit::Always(special != Some(true));
        };
        self.seen.insert(rule.skip_name());
        match self.meet(|name| rule.is_named(name)) {
            false if special.is_some() => self.permit_numbered(scene, rule, request),
            is_named => Permit::Always(!is_named),
        }
    }

    fn note(&mut self, activity: &Activity) {
        if matches!(
            activity.action,
            Action::Created { .. } | Action::Modified { .. } | Action::Destroyed(_)
        ) {
            self.rehearsal = None;
        }
    }

    fn end(&mut self, scene: &mut Scene, _: &CallEnd) {
        self.rehearsal = None;
        let Some(special) = self.special.remove(&scene.step.call.id) else { return };
        let (key, made): (&Arc<str>, _) = (&scene.step.key, scene.step.rewrites());
        for (number, wish) in special.numbers {
            self.wishes[wish].failure = Some(match number {
                _ if scene.step.has_helpers => {
                    format!("{key} rewrites on several threads; skip the step or the pattern")
                }
                1.. if number <= made => "it was not recognised in time; skip its pattern".into(),
                _ => format!("{key} made {}", print::count(made, "rewrite")),
            });
        }
    }
}
