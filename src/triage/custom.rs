//! A few ops in their dialects' own form, one to a line.

use super::names::clip;
use crate::escape::printable;
use crate::ir::Operation;
use crate::print::Renderer;
use crate::sandbox::{Failure, OpForm};

/// All or none, since the two forms name values differently. An op's own printer is wrong about
/// an op that does not verify.
pub fn lines(ops: &[Operation], renderer: &Renderer, width: usize) -> Option<Vec<String>> {
    let line = |op: &Operation| {
        let sandbox = renderer.sandbox(op.context())?;
        sandbox.verify(op.addr()).ok().filter(|&is_valid| is_valid)?;
        let print = |skip_regions| {
            let (form, mut text) =
                (OpForm { generic: false, local_scope: true, skip_regions }, vec![]);
            let mut take = |part: &[u8]| {
                text.extend(part.iter().take((16 * width).saturating_sub(text.len())));
            };
            sandbox.print_operation(op.addr(), form, &mut take).map(|()| text)
        };
        let text = match print(true) {
            Err(Failure::Missing(_)) => {
                let mut text = print(false).ok()?;
                if let Some(end) = text.iter().position(|&byte| byte == b'\n') {
                    text.splice(end.., *b"...}");
                }
                text
            }
            text => text.ok()?,
        };
        let parts = text.split(|&byte| byte == b'\n').map(|part| printable(part.trim_ascii()));
        let text = parts.collect::<Vec<_>>().join(" ");
        // MLIR's own marks, as for a null operand, are left to the generic form.
        (!text.contains("<<")).then(|| clip(&text, width))
    };
    ops.iter().map(line).collect()
}
