//! Copies of the IR at the start and the end of passes, and the identity of the ops in them.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::link::SnapshotParts;
use super::wire::{self, snapshot};
use super::{Call, Follower, OpRef};
use crate::ir::{Capture, Context, Operation};
use crate::layout::flat::Digest;
use crate::target::Addr;

/// An op and all in it at one time. While it does not change, a thread's passes on it share one.
pub struct IrCopy {
    pub capture: Arc<Capture>,
    /// In the order of the text. Empty unless rewrites are wanted.
    pub ops: Vec<CopiedOp>,
    /// The agent's. `None` if irdump has read it itself.
    hash: Option<u64>,
    /// How many ops had been made when the ids were last looked up.
    creations: Cell<u64>,
    positions: OnceCell<FxHashMap<Addr, Position>>,
}

#[derive(Clone, Copy)]
pub struct CopiedOp {
    pub op: OpRef,
    /// How many ops it lies in, within the copy.
    pub depth: u32,
    pub digest: Digest,
}

/// Where an op lies in a copy, from 0.
#[derive(Clone, Copy)]
pub struct Position {
    pub index: usize,
    /// Among those of its name.
    pub ordinal: usize,
}

impl IrCopy {
    fn new(
        capture: Arc<Capture>,
        ops: Vec<CopiedOp>,
        hash: Option<u64>,
        identities: &Identities,
    ) -> Rc<Self> {
        let (creations, positions) = (Cell::new(identities.creations), OnceCell::new());
        Rc::new(Self { capture, ops, hash, creations, positions })
    }

    /// Whether it has the same ops in the same state, though another thread may have taken it.
    pub fn is_same_as(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || self.hash.is_some()
                && self.hash == other.hash
                && self.ops.iter().map(|it| it.op.id).eq(other.ops.iter().map(|it| it.op.id))
    }

    pub fn position(&self, op: Addr) -> Option<Position> {
        let index = || {
            let mut counts = FxHashMap::<Addr, usize>::default();
            let position = |(index, it): (usize, &CopiedOp)| {
                let count = counts.entry(it.op.name).or_default();
                *count += 1;
                (it.op.addr, Position { index, ordinal: *count - 1 })
            };
            self.ops.iter().enumerate().map(position).collect()
        };
        self.positions.get_or_init(index).get(&op).copied()
    }
}

/// The ops of one process, by address.
#[derive(Default)]
pub(super) struct Identities {
    living: FxHashMap<Addr, (u64, Addr)>,
    creations: u64,
}

impl Identities {
    /// `last` is the latest id of all processes. An op with another name is surely another, which is
    /// all there is to go by in a build whose creations cannot be seen.
    pub fn of(&mut self, op: wire::Op, last: &mut u64) -> OpRef {
        let (addr, name, location) = (Addr(op.addr), Addr(op.name), Addr(op.location));
        let known = self.living.entry(addr).or_default();
        if known.0 == 0 || known.1 != name && !name.is_null() && !known.1.is_null() {
            *last += 1;
            *known = (*last, name);
        }
        OpRef { id: known.0, addr, name, location }
    }

    pub fn created(&mut self, op: wire::Op, last: &mut u64) -> OpRef {
        self.creations += 1;
        self.living.remove(&Addr(op.addr));
        self.of(op, last)
    }

    pub fn destroyed(&mut self, op: wire::Op, last: &mut u64) -> OpRef {
        let op = self.of(op, last);
        self.living.remove(&op.addr);
        op
    }
}

impl OpRef {
    fn bare(self) -> wire::Op {
        wire::Op { addr: self.addr.0, name: self.name.0, location: self.location.0 }
    }
}

impl Follower {
    /// The context of a call, in which the ops of `copy` can be read where they were.
    pub fn context_over(&mut self, call: &Call, copy: &IrCopy) -> Option<Context> {
        let target = copy.capture.clone().over(self.view_of(call.pid).shared_target());
        Some(call.context.as_ref()?.later(self.symbols.program(target)))
    }

    /// Copies an op of a process that no thread is changing.
    pub fn copy(&mut self, pid: u32, root: Operation) -> Rc<IrCopy> {
        let (cx, capture) = (root.context(), Arc::new(Capture::of(root)));
        let identities = &mut self.processes.entry(pid).or_default().identities;
        let (layout, mut depths) = (cx.layouts().flat(), FxHashMap::default());
        let read = |at| cx.target().u64(Addr(at)).unwrap_or(0);
        let copied = |op: Operation| {
            let parent = op.parent().ok().flatten().filter(|_| op != root);
            let depth =
                parent.and_then(|parent| depths.get(&parent.addr())).map_or(0, |depth| depth + 1);
            depths.extend((op.num_regions() > 0).then_some((op.addr(), depth)));
            let (addr, name, location) = (op.addr().0, op.name().addr.0, op.location().addr().0);
            let digest = layout.digest(read, addr, &layout.parts(read, addr));
            CopiedOp {
                op: identities.of(wire::Op { addr, name, location }, &mut self.ops),
                depth,
                digest,
            }
        };
        let ops = root.walk().take_while(|_| self.wants.rewrites).map(copied).collect();
        IrCopy::new(capture, ops, None, identities)
    }

    /// The copy that a record of `call` tells of.
    pub(super) fn take_copy(
        &mut self,
        call: &Call,
        module: usize,
        told: wire::Snapshot,
        parts: Option<Box<SnapshotParts>>,
    ) -> Option<Rc<IrCopy>> {
        let (pid, slot) = (call.pid, told.slot as usize % wire::SNAPSHOT_SLOTS);
        let process = self.processes.get_mut(&pid)?;
        let earlier = process.threads.entry(call.tid).or_default().copies[slot].clone();
        let copy = match told.state {
            snapshot::SAME => earlier.map(|earlier| self.renew(pid, earlier)),
            snapshot::NEW => {
                let SnapshotParts { capture, rows, .. } = *parts?;
                let capture = Capture::from_parts(call.context.as_ref()?, call.op, capture);
                let copied = |row: wire::Row| {
                    let op = process.identities.of(row.op, &mut self.ops);
                    CopiedOp { op, depth: row.depth as u32, digest: row.digest }
                };
                let ops = rows.into_iter().map(copied).collect();
                Some(IrCopy::new(capture.into(), ops, Some(told.hash), &process.identities))
            }
            snapshot::WANTED => self.read_copy(call, module, earlier),
            _ => None,
        };
        // A pipeline's first copy is not the agent's business.
        if told.state != snapshot::WANTED || call.is_pass() {
            self.processes.get_mut(&pid)?.threads.entry(call.tid).or_default().copies[slot] =
                copy.clone();
        }
        copy
    }

    /// For a thread that waits. To compare costs much less than to copy.
    fn read_copy(
        &mut self,
        call: &Call,
        module: usize,
        earlier: Option<Rc<IrCopy>>,
    ) -> Option<Rc<IrCopy>> {
        let cx = self.context(call)?;
        let outer = call.parent.as_ref().and_then(|parent| parent.given.clone());
        let mut candidates = earlier.into_iter().chain(outer).filter(|_| call.is_pass());
        let is_current = |it: &Rc<IrCopy>| {
            it.hash.is_none() && it.capture.root() == call.op && it.capture.is_current(cx.target())
        };
        if let Some(current) = candidates.find(is_current) {
            return Some(self.renew(call.pid, current));
        }
        log::trace!("irdump reads the op at {} itself", call.op);
        // If it cannot be read, that has become a gap.
        let op = self.op_of(call, &cx).ok()?;
        let copy = self.copy(call.pid, op);
        self.give_layout(call.pid, module, &cx);
        if copy.capture.has_resources() {
            self.want_more(call.pid, wire::wants::NO_OWN_SNAPSHOTS);
        }
        Some(copy)
    }

    /// An op may have been made again, alike and at the same address.
    fn renew(&mut self, pid: u32, copy: Rc<IrCopy>) -> Rc<IrCopy> {
        let identities = &mut self.processes.entry(pid).or_default().identities;
        let is_same =
            |it: &CopiedOp| identities.living.get(&it.op.addr).is_some_and(|now| now.0 == it.op.id);
        if copy.creations.get() == identities.creations || copy.ops.iter().all(is_same) {
            copy.creations.set(identities.creations);
            return copy;
        }
        let renewed =
            |it: &CopiedOp| CopiedOp { op: identities.of(it.op.bare(), &mut self.ops), ..*it };
        let ops = copy.ops.iter().map(renewed).collect();
        IrCopy::new(copy.capture.clone(), ops, copy.hash, identities)
    }
}
