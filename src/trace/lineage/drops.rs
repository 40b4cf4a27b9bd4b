//! Where an op lost an attribute or its location.
//!
//! Only the states before and after a step have attributes. So one is dropped if none of the ops that
//! its op has become by the step's end has an attribute of that name.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Cause, Link};
use super::{Dropped, Evidence, UNKNOWN};
use crate::traces::Step;
use crate::traces::outline::Outline;
use crate::traces::syntax::dictionaries;

/// Attributes that the upstream dialects spell in their ops' own syntax, and under several names.
const FLAGS: [&str; 2] = ["fastmath", "overflow"];

/// What ops that stayed have been found to drop, which the steps around that step would find again.
#[derive(Default)]
pub struct Drops(FxHashSet<(u64, Option<Arc<str>>)>);

/// What an op has become by the end of a step.
#[derive(Clone, Default)]
struct Heirs<'t> {
    /// Those of their attributes that an op had before the step.
    names: FxHashSet<&'t str>,
    exist: bool,
    /// Whether one has gone on into a step that this one ran.
    are_unknown: bool,
    /// Whether it took more than one link.
    are_distant: bool,
}

impl Drops {
    /// Marks the step's `links`, and gives those that it takes for ops that it changed in place.
    pub fn find(
        &mut self,
        step: &Step,
        given: &Outline,
        left: &Outline,
        links: &mut [Link],
    ) -> Vec<Link> {
        let had: Vec<_> = (0..given.details.len())
            .map(|old| {
                let new = left.indices.get(&given.ir.ops[old].id);
                let is_same =
                    new.is_some_and(|&new| left.details[new].shape == given.details[old].shape);
                if is_same { Vec::new() } else { attributes(given, old, new.is_some()) }
            })
            .collect();
        let heirs = heirs(&had.iter().flatten().copied().collect(), left, links);
        // The first link that makes something of each op, and those that change each in place.
        let (mut firsts, mut in_place) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
        for (at, link) in links.iter_mut().enumerate().filter(|it| it.1.made > 0) {
            if link.is_in_place() {
                in_place.entry(link.to[0].id).or_default().push(at);
            } else if link.from.iter().any(|op| &*op.location != UNKNOWN) {
                let lost = link.to[..link.made].iter();
                let lost =
                    lost.filter(|op| &*op.location == UNKNOWN && !op.name.contains("constant"));
                link.dropped.extend(lost.map(|op| (op.id, Dropped::Location)));
            }
            for op in link.from.iter().filter(|_| !link.is_in_place()) {
                firsts.entry(op.id).or_insert(at);
            }
        }

        let mut more = Vec::new();
        for (op, had) in given.ir.ops.iter().zip(had) {
            let attribute =
                |name: &str, is_certain| Dropped::Attribute { name: name.into(), is_certain };
            let Some(&new) = left.indices.get(&op.id) else {
                let heirs = heirs.get(&op.id).filter(|it| it.exist && !it.are_unknown);
                if let Some((heirs, &at)) = heirs.zip(firsts.get(&op.id)) {
                    let lost = had.into_iter().filter(|name| !heirs.names.contains(name));
                    links[at]
                        .dropped
                        .extend(lost.map(|name| (op.id, attribute(name, !heirs.are_distant))));
                }
                continue;
            };
            let (now, changes) = (&left.ir.ops[new], in_place.get(&op.id).map_or(&[][..], |it| it));
            let has = if had.is_empty() { Vec::new() } else { attributes(left, new, true) };
            let has: FxHashSet<_> = has.into_iter().collect();
            let lost = had.into_iter().filter(|name| !has.contains(name)).map(Some);
            let lost_location = &*now.location == UNKNOWN && &*op.location != UNKNOWN;
            let lost = lost.chain(lost_location.then_some(None));
            let lost = lost.filter(|name| self.0.insert((op.id, name.map(Arc::from))));
            let dropped = |name: Option<_>| {
                name.map_or(Dropped::Location, |it| attribute(it, changes.len() < 2))
            };
            let dropped: Vec<_> = lost.map(|name| (op.id, dropped(name))).collect();
            match changes.first() {
                Some(&at) => links[at].dropped.extend(dropped),
                None if dropped.is_empty() => {}
                None => {
                    let link = Link::new(
                        Cause::of(step, Evidence::None),
                        vec![op.named()],
                        vec![now.named()],
                    );
                    more.push(Link { dropped, ..link });
                }
            }
        }
        more
    }
}

/// Those of each op that the links start from, by its id.
fn heirs<'t>(
    wanted: &FxHashSet<&str>,
    left: &'t Outline,
    links: &[Link],
) -> FxHashMap<u64, Heirs<'t>> {
    let mut all = FxHashMap::<u64, Heirs>::default();
    for link in links.iter().rev().filter(|link| !wanted.is_empty() && !link.is_in_place()) {
        let mut heirs = Heirs::default();
        for op in &link.to[..link.made] {
            let (index, further) = (left.indices.get(&op.id), all.get(&op.id));
            if let Some(&index) = index {
                heirs.exist = true;
                heirs
                    .names
                    .extend(attributes(left, index, true).iter().filter(|it| wanted.contains(*it)));
            } else if let Some(further) = further {
                heirs.add(further);
                heirs.are_distant |= further.exist;
            } else {
                heirs.are_unknown = true;
            }
        }
        // An op that was there already may have had the attribute all along.
        heirs.are_unknown |= link.made < link.to.len();
        link.from.iter().for_each(|op| all.entry(op.id).or_default().add(&heirs));
    }
    all
}

impl Heirs<'_> {
    fn add(&mut self, other: &Self) {
        self.names.extend(&other.names);
        self.exist |= other.exist;
        self.are_unknown |= other.are_unknown;
        self.are_distant |= other.are_distant;
    }
}

/// The names of an op's attributes. An empty set of flags is none.
fn attributes(outline: &Outline, index: usize, with_properties: bool) -> Vec<&str> {
    let mut names = Vec::new();
    for line in outline.lines(index) {
        for dictionary in dictionaries(line) {
            for entry in dictionary.entries.iter().filter(|it| !it.value.ends_with("<none>")) {
                let flag = FLAGS.into_iter().find(|flag| entry.name.starts_with(flag));
                let is_wanted = with_properties || !dictionary.is_properties;
                names.extend(flag.or(is_wanted.then_some(entry.name)));
            }
        }
        let is_spelled = |flag: &&str| {
            line.match_indices(flag).any(|(at, _)| {
                line[..at].ends_with(' ') && line[at + flag.len()..].starts_with('<')
            })
        };
        names.extend(FLAGS.into_iter().filter(is_spelled));
    }
    names.sort_unstable();
    names.dedup();
    names
}
