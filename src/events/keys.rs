//! What a call and its op are called, and the key of each step.
//!
//! A key reads `PASS@PATH:N`, as in `cse@main/sum:2`. PATH names the ops that passes ran on, from the
//! root inwards, and N counts the steps of that pass on that path. Steps on one op cannot overlap, so
//! the order of threads has no part in it. Its Mth rewrite is `KEY.M`.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Call, CallKind, Follower, PassInfo};
use crate::escape::printable;
use crate::ir::{Operation, Region};

/// What stands for the pass of patterns that run in none.
pub const NO_PASS: &str = "(no pass)";

pub struct CallNames {
    /// The name of its op, and the symbol that this defines.
    pub op: String,
    pub symbol: Option<String>,
    /// `None` for a pipeline or an adaptor, which are no steps.
    pub step: Option<StepNames>,
    path: Rc<str>,
}

pub struct StepNames {
    pub pass: Rc<PassInfo>,
    pub key: String,
}

/// How many steps there have been of each pass on each path, by a hash of those.
#[derive(Default)]
pub(super) struct Keys(FxHashMap<u64, u32>);

impl Keys {
    fn next(&mut self, pass: &str, path: &str) -> String {
        let count = self.0.entry(FxBuildHasher.hash_one((pass, path))).or_default();
        *count += 1;
        format!("{pass}@{path}:{count}")
    }
}

impl Follower {
    /// `pass` is `None` for a call that is no step.
    pub(super) fn names(&mut self, call: &Call, pass: Option<Rc<PassInfo>>) -> Option<CallNames> {
        let cx = match &call.given {
            Some(copy) => self.context_over(call, copy),
            None => self.context(call),
        }?;
        // If it cannot be read, that has become a gap.
        let op = self.op_of(call, &cx).ok()?;
        let (name, symbol) = (printable(&op.name().bytes), op.symbol_name().map(printable));
        let outer = call.parent.as_ref().and_then(|parent| Some((parent, parent.names.as_ref()?)));
        let path = match outer {
            Some((parent, names)) if parent.op == call.op => names.path.clone(),
            Some((parent, names)) => {
                let position = parent.given.as_ref().and_then(|given| given.position(call.op));
                let numbered =
                    || position.map_or(name.clone(), |it| format!("{name}-{}", it.ordinal + 1));
                format!("{}/{}", names.path, symbol.clone().unwrap_or_else(numbered)).into()
            }
            None => symbol.clone().or_else(|| first_symbol(op)).unwrap_or(name.clone()).into(),
        };
        let step = pass.map(|pass| {
            let name = pass.name();
            let label =
                if call.kind == CallKind::PatternsAlone { "patterns" } else { name.label() };
            StepNames { key: self.keys.next(label, &path), pass }
        });
        Some(CallNames { op: name, symbol, step, path })
    }
}

/// Tells a module with no name from those that other threads and processes are compiling.
fn first_symbol(root: Operation) -> Option<String> {
    let mut children = root.regions().into_iter().flatten().flat_map(Region::operations);
    children.find_map(Operation::symbol_name).map(printable)
}

#[cfg(test)]
mod tests {
    use super::Keys;

    #[test]
    fn steps_on_other_ops_leave_a_key_as_it_is() {
        let keys = |order: [&str; 4]| {
            let mut keys = Keys::default();
            let mut all = order.map(|path| keys.next("cse", path));
            all.sort();
            all
        };
        assert_eq!(keys(["m/f", "m/f", "m/g", "m/g"]), keys(["m/g", "m/f", "m/g", "m/f"]));
        assert_eq!(
            keys(["m/f", "m/g", "m/f", "m"]),
            ["cse@m/f:1", "cse@m/f:2", "cse@m/g:1", "cse@m:1"]
        );
    }
}
