//! The words of an op that can change while it lives.

use std::fmt;

use super::{Operation, Result};
use crate::target::Addr;

/// What one such word holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mutable {
    Operand(usize),
    Properties,
    Attributes,
    ResultType(usize),
    Successor(usize),
    OperandCount,
    Location,
    Block,
}

impl fmt::Display for Mutable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operand(index) => write!(f, "operand {index}"),
            Self::Properties => f.write_str("properties"),
            Self::Attributes => f.write_str("attributes"),
            Self::ResultType(index) => write!(f, "type of result {index}"),
            Self::Successor(index) => write!(f, "successor {index}"),
            Self::OperandCount => f.write_str("number of operands"),
            Self::Location => f.write_str("location"),
            Self::Block => f.write_str("block"),
        }
    }
}

impl Operation<'_> {
    /// Each aligned word, those that passes change most first. Its links are left out, since they
    /// change with its neighbours; so are its uses, and what lies in its regions.
    pub fn mutable_words(self) -> Result<Vec<(Mutable, Addr)>> {
        let (structure, op) = (self.context().structure(), self.addr());
        let mut words = Vec::new();
        for (index, operand) in self.operands()?.enumerate() {
            let at = operand?.addr() + structure.op_operand.value.offset();
            words.push((Mutable::Operand(index), at));
        }
        let properties = (0..self.property_bytes()?.len() as u64).step_by(8);
        words.extend(properties.map(|at| (Mutable::Properties, self.properties_at() + at)));
        words.push((Mutable::Attributes, op + structure.operation.attrs.offset()));
        for (index, result) in self.results()?.enumerate() {
            words.push((Mutable::ResultType(index), result.addr() + structure.value.type_and_kind));
        }
        for (index, successor) in self.successors()?.enumerate() {
            let at = successor?.addr() + structure.block_operand.value.offset();
            words.push((Mutable::Successor(index), at));
        }
        let storage = op + structure.operation.size;
        if self.properties_at() != storage {
            let at = storage + (structure.operand_storage.count.offset() & !7);
            words.push((Mutable::OperandCount, at));
        }
        words.push((Mutable::Location, op + structure.operation.location.offset()));
        words.push((Mutable::Block, op + structure.operation.block.offset()));
        Ok(words)
    }
}
