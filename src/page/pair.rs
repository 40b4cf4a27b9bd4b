//! Two traces side by side: the IR that each step left in the one and in the other.

use std::collections::hash_map::Entry;
use std::io::Write;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::document::Document;
use super::trace::Changes;
use super::{Index, Listing, PageError, check_length};
use crate::diff::{Diff, Side};
use crate::escape::printable_path;
use crate::print::Fidelity;
use crate::traces::compare::{Comparison, compare};
use crate::traces::{Aliases, Outcome, Step, Trace};

/// A step of A with its like in B. With neither, it is the last IR.
#[derive(Serialize)]
pub struct PairEntry<'t> {
    pass: &'t str,
    path: Vec<String>,
    /// The number of each step.
    sides: [Option<usize>; 2],
    is_first_difference: bool,
    changed: bool,
    failed: Option<Outcome>,
    /// What A's step left, and what B's did.
    before: Option<Listing>,
    after: Option<Listing>,
    #[serde(flatten)]
    changes: Changes,
}

/// Writes the page, and returns whether any of its IR is marked.
pub fn write_pair(traces: [&Trace; 2], out: impl Write) -> Result<Fidelity, PageError> {
    let comparison = compare(traces)?;
    let first = first_difference(&comparison);
    let (mut document, mut aliases) = (Document::begin(out)?, Aliases::default());
    let (mut listings, mut diffs) = (FxHashMap::default(), FxHashMap::default());
    let (mut entries, mut fidelity) = (Vec::new(), Fidelity::Exact);
    for steps in pairs(traces, first).into_iter().chain([[None; 2]]) {
        let step = steps[0].or(steps[1]);
        let versions = match step {
            Some(_) => steps.map(|step| step?.after),
            None => traces.map(Trace::last),
        };
        if let Entry::Vacant(diff) = diffs.entry(versions) {
            let mut texts = Vec::new();
            for (side, version) in versions.into_iter().enumerate() {
                let Some(version) = version else { continue };
                let mut ir = traces[side].ir_shortened(version)?;
                aliases.shorten(&mut ir);
                check_length(ir.text.len())?;
                if let Entry::Vacant(it) = listings.entry((side, version)) {
                    let text = document.text(ir.text.as_bytes())?;
                    it.insert(Listing { text, ops: None, count: Some(version.ops) });
                }
                fidelity = fidelity.max(ir.fidelity);
                texts.push(ir.text);
            }
            let changes = match &texts[..] {
                [a, b] => {
                    Changes::of(&Diff::between(Side::plain(a), Side::plain(b)), &mut document)?
                }
                _ => Changes::default(),
            };
            diff.insert(changes);
        }
        let (changes, sides) = (diffs[&versions], steps.map(|step| Some(step?.number)));
        let [before, after] = [0, 1].map(|side| listings.get(&(side, versions[side]?)).copied());
        entries.push(PairEntry {
            pass: step.map_or("At the end", |step| step.pass.title()),
            path: step.iter().map(|step| step.anchor.to_string()).collect(),
            sides,
            is_first_difference: first == Some(sides),
            changed: changes.added + changes.removed > 0 || versions.contains(&None),
            failed: steps.iter().flatten().map(|it| it.outcome).find(|it| it.is_failure()),
            before,
            after,
            changes,
        });
    }
    let [a, b] = traces.map(|trace| printable_path(trace.path()));
    document.end(&Index {
        title: "A and B".into(),
        command: format!("A: {a}   B: {b}"),
        warnings: &comparison.warnings,
        comparison: Some(comparison.to_string()),
        aliases: aliases.definitions(),
        pairs: entries,
        ..Index::default()
    })?;
    Ok(fidelity)
}

fn first_difference(comparison: &Comparison) -> Option<[Option<usize>; 2]> {
    let first = comparison.first.as_ref().or(comparison.outside.as_ref())?;
    Some(first.steps.each_ref().map(|step| Some(step.as_ref()?.number)))
}

/// By key, but the `first` difference as the comparison paired it. They are in A's order, and a step
/// that only B ran follows the one before it in B.
fn pairs(traces: [&Trace; 2], first: Option<[Option<usize>; 2]>) -> Vec<[Option<&Step>; 2]> {
    let [a, b] = traces.map(Trace::steps);
    let [first_a, first_b] = first.unwrap_or_default();
    let others = b.iter().filter(|step| Some(step.number) != first_b);
    let mut by_key: FxHashMap<_, _> =
        others.filter_map(|it| Some((it.key.as_ref()?, it))).collect();
    let mut pairs = Vec::new();
    for step in a {
        let like = match Some(step.number) == first_a {
            true => first_b.map(|number| &b[number - 1]),
            false => step.key.as_ref().and_then(|key| by_key.remove(key)),
        };
        pairs.push((step.number, [Some(step), like]));
    }
    let places: FxHashMap<_, _> =
        pairs.iter().filter_map(|(place, pair)| Some((pair[1]?.number, *place))).collect();
    let mut place = 0;
    for step in b {
        place = places.get(&step.number).copied().unwrap_or(place);
        pairs.extend((!places.contains_key(&step.number)).then_some((place, [None, Some(step)])));
    }
    pairs.sort_by_key(|it| it.0);
    pairs.into_iter().map(|it| it.1).collect()
}
