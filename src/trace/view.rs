//! More or less of the IR than a step's own op.

use super::aliases::Aliases;
use super::moments::Moment;
use super::{Ir, Problem, Result, Step, Trace, Version};
use crate::diff::Diff;
use crate::escape::printable;
use crate::near_miss::did_you_mean;

/// How much of the IR is shown. By default that is the op that a step ran on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct View {
    module: bool,
    symbol: Option<String>,
    aliases: bool,
    unit: Option<String>,
}

impl View {
    /// The step's own op.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether it is the whole module around that op, as it was then.
    pub fn module(self, module: bool) -> Self {
        Self { module, ..self }
    }

    /// Only the ops that define this symbol: `main`, `@main` or `@outer::@inner`. The op of a step
    /// that ran within such an op is kept whole.
    pub fn symbol(self, symbol: Option<String>) -> Self {
        Self { symbol, ..self }
    }

    /// Whether long attributes are defined once, and then go by names such as `#map` and `#blocked`.
    pub fn aliases(self, aliases: bool) -> Self {
        Self { aliases, ..self }
    }

    /// Where no step is given, the last IR is that of the [unit](super::Unit) with this name or number.
    pub fn unit(self, unit: Option<String>) -> Self {
        Self { unit, ..self }
    }
}

impl Trace {
    /// The IR at a moment or, without one, at the end. Large constants are shortened.
    pub fn view(&self, at: Option<Moment>, view: &View) -> Result<Ir> {
        let [ir] = self.views([at], view)?;
        Ok(if view.aliases { ir.with_aliases() } else { ir })
    }

    /// What changed from the start of one step to the end of another. If the steps from one to the
    /// other ran on several ops, it is the diff of the module.
    pub fn diff_range(&self, first: &Step, last: &Step, view: &View) -> Result<Diff> {
        let steps = self.steps().get(first.number - 1..last.number).unwrap_or_default();
        if steps.is_empty() {
            return Err(self.error(Problem::Backwards(first.number, last.number)));
        }
        let is_on_one_op = steps.iter().all(|step| step.anchor.id == first.anchor.id)
            || first.depth == 0 && last.depth == 0;
        let view = view.clone().module(view.module || !is_on_one_op);
        let [mut old, mut new] =
            self.views([Some(Moment::before(first)), Some(Moment::after(last))], &view)?;
        let mut aliases = Aliases::default();
        if view.aliases {
            aliases.shorten(&mut old);
            aliases.shorten(&mut new);
        }
        Ok(Diff { aliases: aliases.definitions(), ..old.diff(&new) })
    }

    /// The first and the last step of `STEP` or `FIRST..LAST`. Either end may be left out.
    pub fn find_range(&self, name: &str) -> Result<(&Step, &Step)> {
        let end = |name: &str, default| match name {
            "" => self.step(default),
            _ => self.find_step(name),
        };
        match (self.find_step(name), name.split_once("..")) {
            (Err(_), Some((first, last))) => Ok((end(first, 1)?, end(last, self.steps().len())?)),
            (step, _) => step.map(|step| (step, step)),
        }
    }

    fn end_of(&self, unit: Option<&str>) -> Result<Version> {
        let Some(unit) = unit.map(|name| self.find_unit(name)).transpose()? else {
            return self.end();
        };
        unit.last.ok_or_else(|| self.lacks(format!("the IR of unit {}", unit.number)))
    }

    /// It is enough that one of them has the symbol, which a step may have made or erased.
    fn views<const N: usize>(&self, moments: [Option<Moment>; N], view: &View) -> Result<[Ir; N]> {
        let mut states = std::array::from_fn(|_| Ir::default());
        for (state, at) in states.iter_mut().zip(moments) {
            *state = match at {
                Some(at) if view.module => self.module(at)?,
                Some(at) if at.is_end => self.ir_shortened(self.after(at.step)?)?,
                Some(at) => self.ir_shortened(self.before(at.step)?)?,
                None => self.ir_shortened(self.end_of(view.unit.as_deref())?)?,
            };
        }
        let Some(symbol) = &view.symbol else { return Ok(states) };
        let found = states.each_ref().map(|ir| ir.find_symbol(symbol));
        if found.iter().any(|found| !found.is_empty()) {
            return Ok(std::array::from_fn(|at| states[at].excerpt(&found[at])));
        }
        let step = moments.first().and_then(|at| Some(at.as_ref()?.step));
        let nested = step.filter(|step| step.depth > 0 && !view.module);
        if let Some(step) = nested
            && self.steps_in(symbol)?.contains(&step.number)
        {
            return Ok(states);
        }
        let names = states.iter().flat_map(Ir::definitions).map(|it| it.name);
        let near = did_you_mean(symbol.rsplit('@').next().unwrap_or(symbol), names);
        let place = match (nested, step) {
            (Some(step), _) => {
                format!("in or around {}, the op of step {}", step.anchor, step.number)
            }
            (None, Some(step)) => format!("at step {}", step.number),
            (None, None) => "at its end".into(),
        };
        let cure = match nested {
            Some(_) if near.is_empty() => "; ask for the whole module",
            _ => &near,
        };
        Err(self.lacks(format!("the symbol {} {place}{cure}", printable(symbol))))
    }
}
