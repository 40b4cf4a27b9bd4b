//! An op as the program's own printer writes it.
//!
//! That printer assumes valid IR: on anything else it crashes, or leaves out what is wrong. So in
//! the sandbox the ops that do not verify are made to print in generic form, and the rest keep theirs.
//! One run of the printer writes them all, so their names, aliases and resources agree.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::invalid::{are_printable, invalid_ops};
use super::listing::place;
use crate::ir::Operation;
use crate::sandbox::{Edit, Failure, OpForm, Sandbox};
use crate::target::Addr;

/// How many ops around an invalid one may hide it in turn.
const MAX_HIDING: u32 = 4;

#[derive(Default)]
pub(super) struct OwnText<'c> {
    pub text: Vec<u8>,
    /// Those in generic form because they, or ops that their own form hides, do not verify.
    pub invalid: Vec<Operation<'c>>,
    /// Of each op, from 0. Only if they were asked for, or some op is invalid.
    pub lines: FxHashMap<Addr, Range<usize>>,
}

/// What is to be printed.
pub(super) struct Request<'s, 'c> {
    pub sandbox: &'s Sandbox,
    pub op: Operation<'c>,
    pub form: OpForm,
    pub wants_lines: bool,
    pub invalid: Vec<Operation<'c>>,
    /// Those of them on which the verifier gave no answer.
    pub unverified: FxHashMap<Addr, Failure>,
}

impl<'s, 'c> Request<'s, 'c> {
    pub fn new(sandbox: &'s Sandbox, op: Operation<'c>, form: OpForm, wants_lines: bool) -> Self {
        let (invalid, unverified) = Default::default();
        Self { sandbox, op, form, wants_lines, invalid, unverified }
    }

    /// Finds the ops that do not verify. Returns whether the program has a verifier to ask.
    pub fn verify(&mut self) -> Result<bool, Failure> {
        match self.sandbox.verify(self.op.addr()) {
            Ok(true) => {}
            Err(Failure::Missing(_)) => return Ok(false),
            Ok(false) | Err(Failure::Crashed { .. } | Failure::Aborted) => {
                (self.invalid, self.unverified) = invalid_ops(self.sandbox, self.op)?;
            }
            Err(failure) => return Err(failure),
        }
        Ok(true)
    }

    pub fn print(&self, edits: &[Edit]) -> Result<OwnText<'c>, Failure> {
        let mut own = OwnText { invalid: self.invalid.clone(), ..OwnText::default() };
        if own.invalid.is_empty() && !self.wants_lines {
            let mut take = |part: &[u8]| own.text.extend_from_slice(part);
            self.sandbox.edited(edits).print_operation(self.op.addr(), self.form, &mut take)?;
            return Ok(own);
        }
        if !own.invalid.is_empty() && !are_printable(self.op, &own.invalid) {
            return Err(Failure::Garbled);
        }
        for _ in 0..=MAX_HIDING {
            let generic = own.invalid.iter().map(|op| Edit::Generic(op.addr()));
            let sandbox = self.sandbox.edited(&generic.chain(edits.to_vec()).collect::<Vec<_>>());
            let located = sandbox.print_located(self.op.addr(), self.form)?;
            own.lines = place(self.op, &located);
            let is_shown = |op: &Operation| own.lines.contains_key(&op.addr());
            let hidden = own.invalid.iter().filter(|op| !is_shown(op));
            let mut hiding: Vec<_> =
                hidden.filter_map(|op| op.ancestors().find(is_shown)).collect();
            if own.invalid.iter().all(is_shown) {
                return Ok(OwnText { text: located.text, ..own });
            }
            hiding.dedup();
            own.invalid.extend(hiding);
        }
        Err(Failure::Garbled)
    }
}
