//! `llvm::iplist` (ilist.h): the circular, doubly linked lists of ops and blocks.

use super::{Damage, Result};
use crate::layout::Links;
use crate::target::{Addr, Fault, Target, Window};

/// Walks a list, checking each back link, which also means that it cannot loop. At a break it
/// yields the damage, and goes on with what can be reached from the other end.
pub(super) struct List<'c> {
    pub memory: Window<'c>,
    /// From the start of a node's links, which is what they point to.
    links: Links,
    /// From the start of an element to its links.
    node_offset: u64,
    sentinel: Addr,
    state: State,
}

enum State {
    After(Addr),
    /// What lies past the break, last first.
    Rest(Vec<Addr>),
}

impl<'c> List<'c> {
    pub fn new(target: &'c dyn Target, sentinel: Addr, element: Links) -> Self {
        let node_offset = element.prev.min(element.next);
        let links = Links { prev: element.prev - node_offset, next: element.next - node_offset };
        Self {
            memory: Window::new(target),
            links,
            node_offset,
            sentinel,
            state: State::After(sentinel),
        }
    }

    /// The neighbour of `node` through the link at `forth`, if its link at `back` agrees.
    #[inline(always)]
    fn step(
        &mut self,
        node: Addr,
        forth: u64,
        back: u64,
    ) -> std::result::Result<Option<Addr>, Fault> {
        let mut link = |at: Addr| self.memory.u64(at).map(|word| Addr(word & !7));
        let neighbour = link(node + forth)?;
        Ok((link(neighbour + back)? == node).then_some(neighbour))
    }

    #[cold]
    fn rest(&mut self) -> Vec<Addr> {
        let Self { sentinel, links, .. } = *self;
        let mut back = |&node: &Addr| self.step(node, links.prev, links.next).ok()?;
        std::iter::successors(back(&sentinel), back).take_while(|&n| n != sentinel).collect()
    }
}

impl Iterator for List<'_> {
    type Item = Result<Addr>;

    #[inline(always)]
    fn next(&mut self) -> Option<Result<Addr>> {
        let node = match &mut self.state {
            State::Rest(rest) => rest.pop()?,
            &mut State::After(last) => match self.step(last, self.links.next, self.links.prev) {
                Ok(Some(node)) if node == self.sentinel => return None,
                Ok(Some(node)) => {
                    self.state = State::After(node);
                    node
                }
                failed => {
                    self.state = State::Rest(self.rest());
                    return Some(Err(Damage::BrokenList(last).unless_unchecked(failed)));
                }
            },
        };
        Some(Ok(node - self.node_offset))
    }
}
