//! `mlir::RegionKind` (RegionKindInterface.h), as far as memory alone shows it.

use super::{Operation, Region};
use crate::layout::names;

const INTERFACE: &str = "mlir::RegionKindInterface";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RegionKind {
    /// Values must be defined before they are used.
    SsaCfg,
    Graph,
    /// Its op implements `RegionKindInterface`, and only that code can say. Most say graph.
    UpToItsOp,
    /// There are no symbols to tell whether its op is registered, or what it implements.
    Unknown,
}

impl Region<'_> {
    /// By the rule of `DominanceInfo`: a graph has one block, and its op is either not
    /// registered or says so.
    pub fn kind(self) -> RegionKind {
        let Ok(Some(op)) = self.parent_op() else { return RegionKind::Unknown };
        let (cx, name) = (op.context(), op.name());
        if self.blocks().flatten().nth(1).is_some() {
            return RegionKind::SsaCfg;
        } else if is_module(op) || name.is_unregistered(cx) {
            return RegionKind::Graph;
        }
        let Some(own) = interfaces(op) else { return RegionKind::Unknown };
        let is_registered =
            !own.is_empty() || !name.attribute_names.is_empty() || name.class_name(cx).is_some();
        // A module implements it. If symbols name it there, they would have here.
        let would_be_named = || {
            let module = op.ancestors().find(|&around| is_module(around));
            own.iter().all(Option::is_some)
                || module.and_then(interfaces).is_some_and(|m| has_it(&m))
        };
        if has_it(&own) {
            RegionKind::UpToItsOp
        } else if is_registered && would_be_named() {
            RegionKind::SsaCfg
        } else {
            RegionKind::Unknown
        }
    }
}

fn is_module(op: Operation) -> bool {
    op.name().bytes == b"builtin.module"
}

fn has_it(interfaces: &[Option<String>]) -> bool {
    interfaces.iter().flatten().any(|name| name == INTERFACE)
}

/// The class of each interface that `op` implements, where symbols say.
fn interfaces(op: Operation) -> Option<Vec<Option<String>>> {
    let cx = op.context();
    let map = cx.with_record(names::OPERATION_NAME, op.name().addr, |name| name.at("interfaceMap"));
    Some(cx.interface_map(map.ok()?)?.into_iter().map(|(id, _)| cx.class_of(id)).collect())
}
