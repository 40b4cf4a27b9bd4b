//! The kernel, or other function, that is being compiled.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Triage;
use crate::discover::{RootKind, find_roots};
use crate::escape::printable;
use crate::ir::{Operation, Region};
use crate::print::clip;

#[derive(Clone, Serialize)]
pub struct Kernel {
    pub name: String,
    /// Whether it is only the one function of the IR that is still alive.
    pub inferred: bool,
}

impl Triage<'_> {
    /// The function that the culprit works in. In LLVM's code, which holds no op, it is inferred by a
    /// search of the heap.
    pub fn kernel(&self) -> Option<Kernel> {
        const INNERMOST: usize = 24;
        let (names, inferred) = match self.current() {
            Some(anchor) => {
                let around = self.op().into_iter().chain([anchor]).flat_map(Operation::ancestors);
                let own = around.into_iter().find(|&it| is_kernel(it));
                (own.map_or_else(|| kernels_in(anchor), |it| name(it).into_iter().collect()), false)
            }
            None if self
                .functions()
                .iter()
                .take(INNERMOST)
                .any(|it| it.name.starts_with("llvm::")) =>
            {
                let roots = find_roots(self.snapshot, None).ok()?.into_iter();
                let roots = roots.filter(|root| root.kind == RootKind::TopLevel);
                (roots.flat_map(|root| kernels_in(root.op)).collect(), true)
            }
            None => return None,
        };
        let mut names = names.into_iter();
        names.next().filter(|_| names.next().is_none()).map(|name| Kernel { name, inferred })
    }
}

fn is_kernel(op: Operation) -> bool {
    op.is_function() && op.attribute("function_type").is_some()
        || op.name().bytes.ends_with(b"func")
}

fn name(op: Operation) -> Option<String> {
    Some(clip(&printable(op.symbol_name()?), 200))
}

/// The functions just inside `module` that have a body.
fn kernels_in(module: Operation) -> BTreeSet<String> {
    let inside = |op: Operation<'_>| op.walk().nth(1).is_some();
    let ops = module.regions().unwrap_or_default().into_iter().flat_map(Region::operations);
    ops.filter(|&op| is_kernel(op) && inside(op)).filter_map(name).collect()
}
