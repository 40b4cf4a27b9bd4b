//! A pipeline or a pass on one op, from its start to its return.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::clock::InnerCalls;
use super::{CallNames, IrCopy};
use crate::ir::Context;
use crate::layout::events::EventKind;
use crate::target::Addr;

pub struct Call {
    /// Later calls have higher ones.
    pub id: u64,
    pub pid: u32,
    pub tid: u32,
    pub kind: CallKind,
    /// The op that it works on, and those around that, innermost first.
    pub op: Addr,
    pub ancestors: Box<[Addr]>,
    /// The call that it is part of, which may be another thread's.
    pub parent: Option<Rc<Call>>,
    pub began: Instant,
    /// Its op as it was then. `None` unless that is wanted, or if a gap says why.
    pub given: Option<Rc<IrCopy>>,
    /// Likewise.
    pub names: Option<CallNames>,
    /// As of an earlier stop: only [`Context::later`] makes it readable. `None` if this MLIR cannot
    /// be decoded.
    pub context: Option<Arc<Context>>,
    pub returns_to: Addr,
    /// The stack pointer after its return.
    pub returns_with: Addr,
    /// Its thread's own ticks at its start.
    pub(super) clock: u64,
    pub(super) inner: RefCell<InnerCalls>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallKind {
    Pipeline,
    /// Or an adaptor.
    Pass {
        pass: Addr,
        verifies: bool,
    },
    /// All the patterns that run in a context with no pass around them, until a pipeline begins or
    /// the context ends. It is in no thread's stack, and its op is the first root that they worked in.
    PatternsAlone,
    /// A frame whose return someone wants to hear of.
    Awaited,
}

impl Call {
    /// One that is known only by its frame.
    pub(super) fn bare(
        id: u64,
        pid: u32,
        tid: u32,
        kind: CallKind,
        [returns_to, returns_with]: [Addr; 2],
    ) -> Self {
        Self {
            id,
            pid,
            tid,
            kind,
            op: Addr::NULL,
            ancestors: Box::default(),
            parent: None,
            began: Instant::now(),
            given: None,
            names: None,
            context: None,
            returns_to,
            returns_with,
            clock: 0,
            inner: RefCell::default(),
        }
    }

    /// Itself, then each call that it is part of.
    pub fn chain(self: &Rc<Self>) -> impl Iterator<Item = &Rc<Self>> {
        std::iter::successors(Some(self), |call| call.parent.as_ref())
    }

    /// The `mlir::Pass` that it runs, which may be an adaptor.
    pub fn pass(&self) -> Option<Addr> {
        match self.kind {
            CallKind::Pass { pass, .. } => Some(pass),
            _ => None,
        }
    }

    /// The name of its function, for messages.
    pub(super) fn function(&self) -> &'static str {
        match self.kind {
            CallKind::Pipeline => EventKind::Pipeline.name(),
            CallKind::Pass { .. } => EventKind::Pass.name(),
            CallKind::PatternsAlone => EventKind::Applicator.name(),
            CallKind::Awaited => "a function",
        }
    }

    /// `None` unless it is a step, and names are wanted.
    pub fn key(self: &Rc<Self>) -> Option<&str> {
        Some(&self.names.as_ref()?.step.as_ref()?.key)
    }

    pub fn is_pass(&self) -> bool {
        self.pass().is_some()
    }

    pub fn is_pipeline(&self) -> bool {
        self.kind == CallKind::Pipeline
    }

    pub fn runs_passes(&self) -> bool {
        self.is_pass() || self.is_pipeline()
    }

    /// Whether the pass manager verifies the op after the pass.
    pub fn verifies(&self) -> bool {
        matches!(self.kind, CallKind::Pass { verifies: true, .. })
    }

    pub(super) fn context_addr(&self) -> Option<Addr> {
        self.context.as_ref().map(|cx| cx.addr())
    }
}
