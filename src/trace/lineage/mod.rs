//! What became of an op, and where one came from.
//!
//! One pass over the trace links each op to its sources (`graph`), by the rewrites and the clones that
//! were recorded or else by the IR around the step (`infer`). The links are in the order of time, so one
//! sweep over them, either way, follows any ops.

mod drops;
mod graph;
mod infer;
mod report;

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

pub use self::graph::Graph;
use self::graph::Link;
pub use self::report::{Dropped, Evidence, Hop, Lineage};
use super::syntax::positions;
use super::{OpName, Pass, Result, Trace};
use crate::escape::printable;
use crate::parallel;

const UNKNOWN: &str = "loc(unknown)";

/// The ops that a lineage starts from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// The op with this [id](super::Op::id).
    Op(u64),
    /// Those whose location has this file and line: of the input or, to be followed back, of the last
    /// IR. The end of the file's path will do.
    Line(String, u32),
}

impl Trace {
    pub fn lineage(&self, start: &Start, back: bool) -> Result<Lineage> {
        self.end()?;
        let graph = Graph::of(self)?;
        let start = self.starts(&graph, start, back)?;
        let mut followed: FxHashSet<_> = start.iter().map(|op| op.id).collect();
        let links =
            if back { backwards(&graph, &mut followed) } else { forwards(&graph, &mut followed) };
        let inputs = graph.inputs.iter().map(|id| &graph.ops[id]);
        let mut end: Vec<_> = if back { inputs.collect() } else { graph.last.iter().collect() };
        end.retain(|op| followed.remove(&op.id));

        let same_hop = |a: &Link, b: &Link| {
            a.cause == b.cause
                && (a.cause.rewrite.is_some() || a.from == b.from && !a.from.is_empty())
        };
        let hops = links.chunk_by(same_hop).map(|links| self.hop(links)).collect();
        let (recording, mut warnings) = (self.recording(), self.warnings().to_vec());
        if !recording.rewrites {
            warnings.push(
                "an earlier irdump wrote the trace, without rewrites, so each hop is a whole step"
                    .into(),
            );
        }
        if !recording.only.is_empty() || recording.symbol.is_some() {
            warnings.push("only some steps were recorded, so the lineage may break off".into());
        }
        let end = end.into_iter().cloned().collect();
        parallel::drop_later(graph);
        Ok(Lineage { back, start, hops, end, warnings })
    }

    fn starts(&self, graph: &Graph, start: &Start, back: bool) -> Result<Vec<OpName>> {
        let (file, line) = match start {
            Start::Line(file, line) => (printable(file.trim_start_matches("./")), *line),
            Start::Op(id) => {
                let last = graph.last.iter().find(|op| back && op.id == *id);
                let op = last.or(graph.ops.get(id)).cloned();
                let lacks =
                    || self.lacks(format!("an op {id}; `irdump blame --ids` gives the ids"));
                return Ok(vec![op.ok_or_else(lacks)?]);
            }
        };
        let ends_with = |long: &str, short: &str| {
            long.strip_suffix(short).is_some_and(|it| it.is_empty() || it.ends_with('/'))
        };
        let is_file =
            |name: &str| ends_with(name, &file) || ends_with(&file, name.trim_start_matches("./"));
        let inputs = graph.inputs.iter().map(|id| &graph.ops[id]);
        let ops: Vec<_> = if back { graph.last.iter().collect() } else { inputs.collect() };
        let is_there =
            |op: &&&OpName| positions(&op.location).any(|it| it.line == line && is_file(it.file));
        let found: Vec<_> = ops.iter().filter(is_there).map(|&op| op.clone()).collect();
        if !found.is_empty() {
            return Ok(found);
        }
        let all = || ops.iter().flat_map(|op| positions(&op.location));
        let nearest = all()
            .filter(|it| is_file(it.file))
            .map(|it| it.line)
            .min_by_key(|it| it.abs_diff(line));
        let files: Vec<_> =
            all().map(|it| it.file).collect::<BTreeSet<_>>().into_iter().take(5).collect();
        let cure = match nearest {
            Some(nearest) => format!("the nearest line with one is {nearest}"),
            None if files.is_empty() => {
                "none has a file in its location, so name one by its id".into()
            }
            None => format!("the locations name files such as {}", files.join(", ")),
        };
        let place = if back { "last IR" } else { "input" };
        Err(self.lacks(format!("an op from {file}:{line} in its {place}; {cure}")))
    }

    /// `links` have one cause.
    fn hop(&self, links: &[Link]) -> Hop {
        let cause = &links[0].cause;
        let ops = |side: fn(&Link) -> &Vec<OpName>| {
            let mut seen = FxHashSet::default();
            links.iter().flat_map(side).filter(|op| seen.insert(op.id)).cloned().collect()
        };
        let mut dropped: Vec<_> =
            links.iter().flat_map(|it| &it.dropped).map(|it| it.1.clone()).collect();
        dropped.sort();
        dropped.dedup();
        let step = cause.step.and_then(|number| self.step(number).ok());
        let unrecorded =
            cause.pass.as_deref().map(|it| Pass { argument: it.into(), ..Pass::default() });
        Hop {
            step: cause.step,
            rewrite: cause.rewrite.as_ref().map(|it| it.0),
            pass: step.map(|step| step.pass.clone()).or(unrecorded),
            pattern: cause.rewrite.as_ref().map(|it| it.1.clone()),
            from: ops(|link| &link.from),
            to: ops(|link| &link.to),
            evidence: cause.evidence,
            dropped,
        }
    }
}

/// The links that lead on from the ops, which it adds to.
fn forwards(graph: &Graph, followed: &mut FxHashSet<u64>) -> Vec<Link> {
    let mut links = Vec::new();
    for link in &graph.links {
        let from: Vec<_> =
            link.from.iter().filter(|op| followed.contains(&op.id)).cloned().collect();
        if !from.is_empty() {
            followed.extend(link.to.iter().map(|op| op.id));
            links.push(part(link, from, link.to.clone()));
        }
    }
    links
}

/// The same for those that made them or changed them in place.
fn backwards(graph: &Graph, followed: &mut FxHashSet<u64>) -> Vec<Link> {
    let (mut links, mut explained) = (Vec::new(), FxHashSet::default());
    for link in graph.links.iter().rev() {
        let is_wanted = |op: &&OpName| {
            followed.contains(&op.id) && !(link.from.is_empty() && explained.contains(&op.id))
        };
        let to: Vec<_> = link.to[..link.made].iter().filter(is_wanted).cloned().collect();
        if !to.is_empty() {
            followed.extend(link.from.iter().map(|op| op.id));
            explained.extend(to.iter().map(|op| op.id).filter(|_| !link.is_in_place()));
            links.push(part(link, link.from.clone(), to));
        }
    }
    links.reverse();
    links
}

/// What a link says of some of its ops.
fn part(link: &Link, from: Vec<OpName>, to: Vec<OpName>) -> Link {
    let ids: FxHashSet<_> = from.iter().chain(&to).map(|op| op.id).collect();
    let dropped = link.dropped.iter().filter(|it| ids.contains(&it.0)).cloned().collect();
    Link { dropped, ..Link::new(link.cause.clone(), from, to) }
}
