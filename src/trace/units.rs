//! The compilations of a command that makes several, as Triton and JAX do.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Result, Step, Trace, Version};
use crate::escape::printable;
use crate::near_miss::did_you_mean;

/// One compilation: all the pipelines that ran on one outermost op.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unit {
    /// From 1, in the order of their first steps.
    pub number: usize,
    /// The symbol of that op or else the first in it, which is usually the kernel's name.
    pub name: String,
    /// The numbers of its steps.
    pub steps: Vec<usize>,
    /// Its IR in the end.
    #[serde(skip)]
    pub last: Option<Version>,
}

impl Trace {
    pub fn units(&self) -> Result<Vec<Unit>> {
        let outermost = self.steps().iter().filter(|step| step.depth == 0);
        let mut roots: FxHashMap<_, _> =
            outermost.map(|step| (step.pipeline, step.anchor.id)).collect();
        let ends = &self.index.pipelines;
        for (&pipeline, &version) in ends.iter().filter(|_| ends.len() > 1) {
            if let Entry::Vacant(entry) = roots.entry(pipeline) {
                entry.insert(self.ir_shortened(version)?.ops[0].id);
            }
        }
        let (mut units, mut indices) = (Vec::new(), FxHashMap::default());
        for step in self.steps() {
            let root =
                roots.get(&step.pipeline).copied().filter(|&id| id != 0).ok_or(step.pipeline);
            let index = *indices.entry((step.process, root)).or_insert(units.len());
            if index == units.len() {
                units.push(Unit {
                    number: index + 1,
                    name: name(step),
                    steps: Vec::new(),
                    last: None,
                });
            }
            let unit = &mut units[index];
            unit.steps.push(step.number);
            unit.last = ends.get(&step.pipeline).copied().or(step.after).or(unit.last);
        }
        Ok(units)
    }

    /// The unit with this number in digits, or the only one with this name.
    pub fn find_unit(&self, name: &str) -> Result<Unit> {
        let (units, bare) = (self.units()?, name.trim_start_matches('@'));
        let is_named =
            |unit: &&Unit| name.parse().map_or(unit.name == bare, |it: usize| unit.number == it);
        let found: Vec<_> = units.iter().filter(is_named).collect();
        let what = match found[..] {
            [unit] => return Ok(unit.clone()),
            [] => format!(
                "a unit {}{}",
                printable(name),
                did_you_mean(bare, units.iter().map(|it| &it.name))
            ),
            _ => format!("a single unit {}, since {} have that name", printable(name), found.len()),
        };
        Err(self.lacks(format!("{what} (`irdump log --units` gives their numbers)")))
    }
}

/// That of the outermost op around a step's.
fn name(step: &Step) -> String {
    let path = step.path().and_then(|path| path.split('/').next());
    path.or(step.anchor.symbol.as_deref()).unwrap_or(&step.anchor.name).into()
}
