//! The MLIR handles among a frame's arguments and locals, where DWARF locates them.

use std::cell::LazyCell;

use crate::debuginfo::{Frame, FrameVariable};
use crate::ir::{Damage, Entity, Handle, Operation, Referent, Snapshot};
use crate::layout::{Described, HandleClass, HandleKind, may_hold_mlir};

pub struct Variable<'c> {
    pub name: String,
    /// As in [`FrameVariable`].
    pub inline_depth: usize,
    pub is_argument: bool,
    /// `None` for a null handle.
    pub referent: Option<Referent<'c>>,
}

/// One that is null or dangles is left out if it may not have been assigned yet.
pub fn of<'c>(snapshot: &'c Snapshot, frame: &Frame) -> Vec<Variable<'c>> {
    let (program, target, at) = (snapshot.program(), snapshot.target(), frame.code_address());
    if !target.module_at(at).is_some_and(may_hold_mlir) {
        return Vec::new();
    }
    let variables = program.frame_variables(at, &frame.registers(), frame.cfa);
    let sources = LazyCell::new(|| program.source_frames(at));
    let read = |FrameVariable { name, ty, value, inline_depth, is_argument, line }| {
        let words: Vec<_> = value?.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let class = HandleClass::of(&Described(program, ty))?;
        if class.container.is_some() || !(1..=words.len()).contains(&class.words()) {
            return None;
        }
        let is_assigned = || {
            let now = sources.get(inline_depth).and_then(|source| source.line);
            class.is_certain()
                && (is_argument || line.zip(now).is_some_and(|it| it.0 < it.1.into()))
        };
        let can_dangle =
            matches!(class.kind, HandleKind::Value | HandleKind::Operation) && words[0] % 8 == 0;
        let referent = match snapshot.referent(Handle::from_words(class, &words)) {
            Referent::Entity(Entity::Value(value)) if value.kind().is_err() && !is_assigned() => {
                return None;
            }
            Referent::Broken(Damage::Null(_)) if is_assigned() => None,
            referent if referent.entity().is_some() => Some(referent),
            // Optimised code may be described wrongly. Only an op or a value can be freed, and it is aligned.
            broken @ Referent::Broken(_) if is_assigned() && can_dangle => Some(broken),
            _ => return None,
        };
        Some(Variable { name, inline_depth, is_argument, referent })
    };
    // The compiler's own, such as those of a range-based `for`, start with `__`.
    variables.into_iter().filter(|it| !it.name.starts_with("__")).filter_map(read).collect()
}

/// Those that hold an op, each with that op.
pub fn ops<'c>(snapshot: &'c Snapshot, frame: &Frame) -> Vec<(Operation<'c>, Variable<'c>)> {
    let with_op = |variable: Variable<'c>| match variable.referent {
        Some(Referent::Entity(Entity::Operation(op))) => Some((op, variable)),
        _ => None,
    };
    of(snapshot, frame).into_iter().filter_map(with_op).collect()
}
