//! Whether a rewrite would happen, which only trying it can show.

use super::super::Sandbox;
use super::{OBJECT_SIZE, Printer};
use crate::sandbox::Failure;
use crate::target::Addr;

/// Each has the function to call.
#[derive(Clone, Copy)]
pub enum Attempt {
    /// `block` is the op's.
    Pattern {
        function: Addr,
        pattern: Addr,
        rewriter: Addr,
        block: Addr,
    },
    Fold(Addr),
    Dead(Addr),
}

impl Sandbox {
    /// Whether it succeeds on `op`. If so, the child's IR is no longer the program's.
    pub fn rehearse(&self, op: Addr, attempt: Attempt) -> Result<bool, Failure> {
        self.with(|printer| printer.rehearse(op, attempt))
    }
}

impl Printer {
    fn rehearse(&mut self, op: Addr, attempt: Attempt) -> Result<bool, Failure> {
        let (function, arguments) = match attempt {
            Attempt::Pattern { function, pattern, rewriter, block } => {
                let node = op.0 + self.layouts.flat().op_node;
                self.write(rewriter + self.layouts.rewriter_block(), &[block.0, node])?;
                (function, [pattern.0, op.0, rewriter.0])
            }
            Attempt::Fold(function) => {
                // The vector of results is then empty, and grows from nothing.
                self.clear(self.spare, OBJECT_SIZE);
                (function, [op.0, self.spare.0, 0])
            }
            Attempt::Dead(function) => (function, [op.0, 0, 0]),
        };
        Ok(self.run(function, &arguments, &mut |_| {})?[0] as u8 != 0)
    }
}
