//! What an op with no regions or successors is, apart from its values and its location.

use super::{Operand, Operation, Value};
use crate::target::{Addr, Window};

/// An op with more operands or results is unlikely to have a twin.
const MAX_VALUES: usize = 16;

/// An op's name, attributes, properties and types, as words. All that those lead to is uniqued or
/// belongs to the op alone, so ops whose words are equal differ in nothing else.
#[derive(Default)]
pub struct Shape {
    words: Vec<u64>,
    operands: Vec<Addr>,
}

impl Shape {
    /// Becomes the shape of `op`, unless that has none or is damaged.
    #[inline]
    pub fn read<'c>(&mut self, op: Operation<'c>, memory: &mut Window<'c>) -> Option<()> {
        let (cx, structure) = (op.context(), op.context().structure());
        let (first, count) = op.operand_storage(memory).ok()?;
        let (results, operands) = (op.results().ok()?, count as usize);
        (op.is_leaf() && operands.max(results.len()) <= MAX_VALUES).then_some(())?;
        self.words.clear();
        self.operands.clear();
        let counts = u64::from(count) << 32 | u64::from(op.num_results());
        self.words.extend([op.name().addr.0, op.attributes().addr().0, counts]);
        for index in 0..u64::from(count) {
            let at = first + index * structure.op_operand.size;
            let operand = Operand::read(cx, memory, at, &structure.op_operand).ok()?;
            (operand.owner_addr() == op.addr()).then_some(())?;
            self.operands.push(operand.value().addr());
            self.words.push(operand.value().type_in(memory)?.0);
        }
        for result in results {
            self.words.push(Value::type_in(result, memory)?.0);
        }
        for offset in (0..op.properties_size()).step_by(8) {
            self.words.push(memory.u64(op.properties_at() + offset).ok()?);
        }
        Some(())
    }

    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The values that the op uses.
    #[inline]
    pub fn operands(&self) -> &[Addr] {
        &self.operands
    }
}
