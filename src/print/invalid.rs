//! Which ops of IR that does not verify are to blame, so that all others can keep their own form.

use std::cell::Cell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Block, Operand, Operation, Region, Type, Value, ValueKind};
use crate::sandbox::{Failure, Sandbox};
use crate::target::Addr;

/// Symbols are verified whole, to pass over those that are sound. Deeper than this it would only
/// repeat the work.
const MAX_DEPTH: u32 = 8;

/// The ops at or in `root`, which does not verify, that their dialect's printer must not be given.
/// With them come those on which the verifier itself failed, and which may be sound.
pub(super) fn invalid_ops<'c>(
    sandbox: &Sandbox,
    root: Operation<'c>,
) -> Result<(Vec<Operation<'c>>, FxHashMap<Addr, Failure>), Failure> {
    let mut search = Search { sandbox, found: Vec::new(), failures: FxHashMap::default() };
    search.symbol(root, 0)?;
    let mut seen = FxHashSet::default();
    search.found.retain(|op| seen.insert(op.addr()));
    Ok((search.found, search.failures))
}

/// Whether MLIR's printer would be right about these invalid ops of `root`. It follows any pointer,
/// where the decoder marks one that is wrong.
pub(super) fn are_printable(root: Operation, invalid: &[Operation]) -> bool {
    let is_typed =
        |value: Value| value.kind().is_ok() && value.ty().and_then(Type::storage).is_ok();
    let is_sound = |op: &Operation| {
        let region = op.block().map(Block::parent);
        let is_near = |to: Operand| Some(to.block().parent()) == region;
        op.operands().is_ok_and(|mut all| all.all(|it| it.is_ok_and(|it| is_typed(it.value()))))
            && op.successors().is_ok_and(|mut all| all.all(|it| it.is_ok_and(is_near)))
            && op.results().is_ok_and(|mut all| all.all(is_typed))
    };
    let is_broken = Cell::new(false);
    root.walk_noting(|_| is_broken.set(true)).for_each(drop);
    !is_broken.get() && invalid.iter().all(is_sound)
}

struct Search<'s, 'c> {
    sandbox: &'s Sandbox,
    found: Vec<Operation<'c>>,
    failures: FxHashMap<Addr, Failure>,
}

impl<'c> Search<'_, 'c> {
    /// Examines an op that is known not to verify.
    fn symbol(&mut self, symbol: Operation<'c>, depth: u32) -> Result<(), Failure> {
        let before = self.found.len();
        let mut pending = vec![symbol];
        while let Some(op) = pending.pop() {
            if op != symbol && depth < MAX_DEPTH && op.is_function() {
                if tolerated(self.sandbox.verify(op.addr()))? != Some(true) {
                    self.symbol(op, depth + 1)?;
                }
                continue;
            }
            self.alone(op, false)?;
            let inside = op.regions().into_iter().flatten().flat_map(Region::operations);
            pending.extend(inside.filter(|&inner| inner != symbol));
        }
        // A fault of a block, such as a missing terminator, shows only in the whole.
        if self.found.len() == before {
            self.alone(symbol, true)?;
        }
        Ok(())
    }

    /// Verifies one op, and notes it or else the ops inside it that its message is about.
    fn alone(&mut self, op: Operation<'c>, is_recursive: bool) -> Result<(), Failure> {
        let answer = self.sandbox.verifier_messages(op.addr(), is_recursive);
        self.failures.extend(answer.as_ref().err().map(|failure| (op.addr(), failure.clone())));
        let messages = match tolerated(answer)? {
            Some(None) if !uses_stray_value(op) => return Ok(()),
            messages => messages.flatten().unwrap_or_default(),
        };
        let about = messages.first().filter(|(at, _)| *at != op.location().addr());
        let inner = about.map(|(at, text)| {
            let all: Vec<_> = op.walk().filter(|it| it.location().addr() == *at).collect();
            // A rewrite gives its new ops the location of the old one.
            let is_named = |it: &Operation| memchr::memmem::find(text, &it.name().bytes).is_some();
            let named: Vec<_> = all.iter().copied().filter(is_named).collect();
            let early = early_users(op).filter(|it| it.location().addr() == *at).collect();
            [named, early, all].into_iter().find(|ops| !ops.is_empty())
        });
        self.found.extend(inner.flatten().unwrap_or(vec![op]));
        Ok(())
    }
}

/// `None` where the verifier came to grief over this one op.
fn tolerated<T>(answer: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match answer {
        Err(Failure::Crashed { .. } | Failure::Aborted) => Ok(None),
        answer => answer.map(Some),
    }
}

/// Whether one of its operands lies in no region, which only an op around it would notice.
fn uses_stray_value(op: Operation) -> bool {
    op.operands().into_iter().flatten().flatten().any(|it| it.value().unlinked_block().is_some())
}

/// The ops in `op` that use what lies nowhere, or a result that comes later in the text.
fn early_users(op: Operation<'_>) -> impl Iterator<Item = Operation<'_>> {
    let mut later: FxHashSet<_> = op.walk().map(Operation::addr).collect();
    op.walk().filter(move |&user| {
        let mut values =
            user.operands().into_iter().flatten().flatten().map(|it| it.value().kind());
        let is_early = values.any(|kind| match kind {
            Ok(ValueKind::Result { owner, .. }) => {
                owner.block().is_none() || later.contains(&owner.addr())
            }
            _ => false,
        });
        later.remove(&user.addr());
        is_early || uses_stray_value(user)
    })
}
