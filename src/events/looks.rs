//! What the agent sees of the IR around each attempt, and hears of a rewriter's listener.

use std::rc::Rc;

use super::link::Record;
use super::wire::{self, Ask, Words, answer, site};
use super::{Event, Follower};
use crate::ir::{CaptureParts, Context, Operation};
use crate::layout::events::LISTENER_SLOTS;
use crate::layout::flat::{NOTIFY_MATCH_FAILURE, REWRITER_LISTENER};
use crate::target::Addr;
use crate::target::live::ptrace;

pub type NodeFacts = wire::Node;

/// An op or a block at one time, with its memory.
pub struct Node {
    pub facts: NodeFacts,
    pub parts: CaptureParts,
}

/// A look at the IR by one thread, before or after an attempt that lies in no other.
pub struct Look {
    pub pid: u32,
    pub tid: u32,
    pub is_after: bool,
    /// Whether the attempt's [`Action::Notified`](super::Action::Notified) are told.
    pub hears: bool,
    pub scan: Option<Scan>,
    /// Without a scan: those of the ops near the attempt's that have changed, before and after.
    pub neighbours: Vec<[NodeFacts; 2]>,
}

/// How all that a thread works in differs from its last scan.
pub struct Scan {
    pub root: Addr,
    /// If so, it has every node.
    pub is_fresh: bool,
    /// A node that has moved may be among both.
    pub gone: Vec<Addr>,
    pub nodes: Vec<Rc<Node>>,
}

impl NodeFacts {
    pub fn addr(&self) -> Addr {
        Addr(self.op.addr)
    }

    pub fn is_block(&self) -> bool {
        self.op.name == 0
    }
}

impl Follower {
    pub(super) fn looked(&mut self, record: &mut Record) -> Option<()> {
        let mut words = &record.words[..];
        let look = wire::Look::take(&mut words)?;
        let parts = record.snapshot.take().unwrap_or_default();
        let (root, is_fresh) = (Addr(look.root), look.is_fresh != 0);
        let pair = || Some([NodeFacts::take(&mut words)?, NodeFacts::take(&mut words)?]);
        self.events.push_back(Event::Looked(Look {
            pid: record.pid,
            tid: record.tid,
            is_after: look.is_after != 0,
            hears: look.hears != 0,
            scan: (!root.is_null()).then_some(Scan {
                root,
                is_fresh,
                gone: parts.gone,
                nodes: parts.nodes,
            }),
            neighbours: std::iter::from_fn(pair).collect(),
        }));
        Some(())
    }

    /// For a thread that is in no pass: the op just inside the pass's own, or else the root.
    pub(super) fn scope_of(&self, pid: u32, op: Addr, cx: Option<&Context>) -> u64 {
        let Some(op) = cx.and_then(|cx| Operation::at(cx, op).ok()) else { return answer::NO };
        let chain: Vec<_> = [op].into_iter().chain(op.ancestors()).map(Operation::addr).collect();
        let anchor = self.running_around(pid, chain.iter().copied()).map(|call| call.op);
        chain.into_iter().take_while(|&it| Some(it) != anchor).last().map_or(answer::NO, |it| it.0)
    }

    /// Makes a copy of a listener's virtual table, in which the agent hears each call first.
    pub(super) fn eavesdropper(
        &mut self,
        pid: u32,
        tid: u32,
        ask: Ask,
        cx: &Context,
    ) -> Option<u64> {
        /// The offset to the top and the type precede the functions. No listener has more than this.
        const PREFIX: usize = 2;
        const WORDS: usize = 64;
        let (table, listener, target) = (Addr(ask.subject), Addr(ask.detail), cx.target());
        if self.processes.get(&pid)?.eavesdroppers.contains(&table) {
            return Some(table.0);
        }
        let mut words = [0; WORDS];
        if listener.is_null() {
            words[PREFIX..=PREFIX + NOTIFY_MATCH_FAILURE as usize].fill(self.link(pid)?.succeed.0);
        } else if target.u32(listener + 8) == Ok(REWRITER_LISTENER as u32) {
            let places = (0..).map(|index| table - PREFIX as u64 * 8 + index * 8);
            words.iter_mut().zip(places).for_each(|(word, at)| *word = target.u64(at).unwrap_or(0));
        } else {
            return None;
        }
        for (slot, kind) in LISTENER_SLOTS {
            let number = kind as u32 | (ask.module as u32) << site::MODULE_SHIFT;
            words[PREFIX + slot] =
                self.tracees.stand_in(pid, tid, Addr(words[PREFIX + slot]), number).ok()?.0;
        }
        let copy = self.tracees.map_memory(pid, tid, WORDS as u64 * 8).ok()?;
        let ours = copy + PREFIX as u64 * 8;
        self.processes.get_mut(&pid)?.eavesdroppers.push(ours);
        ptrace::write_data(tid, &[(copy, words.map(u64::to_le_bytes).as_flattened())])
            .then_some(ours.0)
    }
}
