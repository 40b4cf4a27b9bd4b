//! A copy of the IR that a thread works in, kept up to date from the agent's scans.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::events::{Node, NodeFacts, Scan};
use crate::ir::{Capture, CaptureParts, Context};
use crate::target::Addr;

/// Each node that has changed, as it was and as it is.
#[derive(Clone, Default)]
pub struct Delta(pub Vec<(Addr, [Option<Rc<Node>>; 2])>);

#[derive(Clone, Default)]
pub struct Mirror {
    pub root: Addr,
    nodes: FxHashMap<Addr, Rc<Node>>,
}

impl Delta {
    pub fn facts(&self) -> impl Iterator<Item = [Option<NodeFacts>; 2]> {
        self.0
            .iter()
            .map(|(_, sides)| sides.each_ref().map(|node| node.as_ref().map(|it| it.facts)))
    }
}

impl Mirror {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn get(&self, at: Addr) -> Option<NodeFacts> {
        self.nodes.get(&at).map(|node| node.facts)
    }

    pub fn addresses(&self) -> impl Iterator<Item = Addr> {
        self.nodes.keys().copied()
    }

    /// A fresh scan has nothing to differ from.
    pub fn update(&mut self, scan: &Scan) -> Delta {
        let new = scan.nodes.iter().map(|node| (node.facts.addr(), node.clone()));
        if scan.is_fresh {
            *self = Self { root: scan.root, nodes: new.collect() };
            return Delta::default();
        }
        let mut changes: FxHashMap<_, _> = scan.gone.iter().map(|&at| (at, None)).collect();
        changes.extend(new.map(|(at, node)| (at, Some(node))));
        let change =
            |(at, node): (Addr, Option<Rc<Node>>)| (at, [self.set(at, node.clone()), node]);
        Delta(changes.into_iter().map(change).collect())
    }

    pub fn redo(&mut self, delta: &Delta) {
        delta.0.iter().for_each(|(at, [_, new])| _ = self.set(*at, new.clone()));
    }

    pub fn undo(&mut self, delta: &Delta) {
        delta.0.iter().for_each(|(at, [old, _])| _ = self.set(*at, old.clone()));
    }

    fn set(&mut self, at: Addr, node: Option<Rc<Node>>) -> Option<Rc<Node>> {
        match node {
            Some(node) => self.nodes.insert(at, node),
            None => self.nodes.remove(&at),
        }
    }

    /// `None` if some properties own memory, which may have changed since.
    pub fn capture(&self, cx: &Context) -> Option<Capture> {
        let root = self.nodes.get(&self.root)?;
        let others = self.nodes.values().filter(|node| node.facts.addr() != self.root);
        let mut all = CaptureParts::default();
        for Node { facts, parts } in [root].into_iter().chain(others).map(Rc::as_ref) {
            if facts.owns_memory != 0 {
                return None;
            }
            let start = all.bytes.len();
            all.objects.extend(
                parts.objects.iter().map(|(at, part)| (*at, start + part.start..start + part.end)),
            );
            all.bytes.extend_from_slice(&parts.bytes);
            all.end_pointers.extend(&parts.end_pointers);
            all.literals.extend(&parts.literals);
        }
        Some(Capture::from_parts(cx, self.root, all))
    }
}
