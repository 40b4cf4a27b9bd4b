//! One call of an event's function, from its start to its return.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::hooks::name_of;
use crate::ir::{Capture, Context};
use crate::layout::events::{Arguments, EventKind};
use crate::target::Addr;

pub struct Call {
    /// Later calls have higher ones.
    pub id: u64,
    pub pid: u32,
    pub tid: u32,
    /// `None` for a frame that is only awaited.
    pub arguments: Option<Arguments>,
    /// The op that it works on.
    pub op: Addr,
    /// The call that it is part of, which may be another thread's.
    pub parent: Option<Rc<Call>>,
    pub began: Instant,
    /// As of an earlier stop: only [`Context::later`] makes it readable. `None` if this MLIR cannot
    /// be decoded.
    pub(super) context: Option<Arc<Context>>,
    pub returns_to: Addr,
    /// The stack pointer after its return.
    pub returns_with: Addr,
    /// The latest capture of each thread that runs passes for it.
    pub(super) captures: RefCell<FxHashMap<u32, Rc<Capture>>>,
}

impl Call {
    pub(super) fn of_frame(
        id: u64,
        pid: u32,
        tid: u32,
        returns_to: Addr,
        returns_with: Addr,
    ) -> Self {
        Self {
            id,
            pid,
            tid,
            arguments: None,
            op: Addr::NULL,
            parent: None,
            began: Instant::now(),
            context: None,
            returns_to,
            returns_with,
            captures: RefCell::default(),
        }
    }

    pub(super) fn with(
        self,
        arguments: Arguments,
        parent: Option<Rc<Self>>,
        context: Option<Arc<Context>>,
    ) -> Self {
        Self {
            arguments: Some(arguments),
            op: arguments.op().unwrap_or_default(),
            parent,
            context,
            ..self
        }
    }

    /// Itself, then each call that it is part of.
    pub fn chain(self: &Rc<Self>) -> impl Iterator<Item = &Rc<Self>> {
        std::iter::successors(Some(self), |call| call.parent.as_ref())
    }

    /// The `mlir::Pass` that it runs, which may be an adaptor.
    pub fn pass(&self) -> Option<Addr> {
        match self.arguments {
            Some(Arguments::Pass { pass, .. }) => Some(pass),
            _ => None,
        }
    }

    /// The name of its function, for messages.
    pub(super) fn function(&self) -> &'static str {
        self.arguments.map_or("a function", function_of)
    }

    pub fn is_pass(&self) -> bool {
        self.pass().is_some()
    }

    pub fn is_pipeline(&self) -> bool {
        matches!(self.arguments, Some(Arguments::Pipeline { .. }))
    }

    pub fn runs_passes(&self) -> bool {
        self.is_pass() || self.is_pipeline()
    }

    pub(super) fn is_applicator(&self) -> bool {
        matches!(self.arguments, Some(Arguments::Applicator { .. }))
    }
}

fn function_of(arguments: Arguments) -> &'static str {
    name_of(match arguments {
        Arguments::Pipeline { .. } => EventKind::Pipeline,
        Arguments::Pass { .. } => EventKind::Pass,
        Arguments::Applicator { .. } => EventKind::Applicator,
        Arguments::Pattern { .. } => EventKind::Pattern,
        Arguments::Diagnostic { .. } => EventKind::Diagnostic,
        Arguments::Silenceable { .. } => EventKind::Silenceable,
        Arguments::Fold { .. } => EventKind::Fold,
        Arguments::Clone { .. } => EventKind::Clone,
    })
}
