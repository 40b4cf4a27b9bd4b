//! The names of ops, told without entering a stop.
//!
//! A breakpoint's condition asks for one at every hit, and a stop costs several reads of a page
//! each. A name that was read once is known again by the few bytes that lead to its text.

use rustc_hash::FxHashMap;

use super::Debugger;
use crate::ir::{Context, OperationName};
use crate::layout::breakpoints::NAME_IDENTITY;
use crate::target::Addr;

#[derive(Default)]
pub struct OpNames {
    /// By the address of the `OperationName::Impl`.
    known: FxHashMap<Addr, ([u8; NAME_IDENTITY], String)>,
    /// Where an op keeps that address.
    offset: Option<u64>,
}

impl OpNames {
    pub fn learn(&mut self, cx: &Context, name: &OperationName) {
        if let Ok(bytes) = cx.target().array(name.addr) {
            self.known.insert(name.addr, (bytes, name.to_string()));
            self.offset = Some(OperationName::offset_in_operation(cx));
        }
    }

    /// Unregistered names share one TypeID, so those of another run may have the same bytes.
    pub fn forget(&mut self) {
        self.known.clear();
    }

    pub fn at(&self, debugger: &dyn Debugger, name: Addr) -> Option<&str> {
        let ((identity, text), mut bytes) = (self.known.get(&name)?, [0; NAME_IDENTITY]);
        (debugger.read(name.0, &mut bytes) && bytes == *identity).then_some(text)
    }

    pub fn of_operation(&self, debugger: &dyn Debugger, op: Addr) -> Option<&str> {
        let mut word = [0; 8];
        debugger.read((op + self.offset?).0, &mut word).then_some(())?;
        self.at(debugger, Addr(u64::from_le_bytes(word)))
    }
}
