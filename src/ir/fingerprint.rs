//! A hash of an op and all inside it, by which IR is known again after its ops have been replaced.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;

use super::{Operation, Region};
use crate::target::Addr;

/// Unlike MLIR's `OperationFingerPrint`, it depends on no op's address, and on no location.
pub struct Fingerprint {
    pub hash: u64,
    /// How many ops, operands, blocks and values there are.
    pub size: usize,
    /// The address of each op and of its name, in the order of the text.
    pub ops: Vec<(Addr, Addr)>,
}

impl Fingerprint {
    /// What cannot be read is left out.
    pub fn of(root: Operation) -> Self {
        let (mut hasher, mut ops) = (DefaultHasher::new(), Vec::new());
        // Blocks and values are numbered as they come. A use may come before what it uses.
        let (mut numbers, mut used) = (FxHashMap::<Addr, usize>::default(), Vec::new());
        for op in root.walk() {
            ops.push((op.addr(), op.name().addr));
            (op.name().addr, op.attributes().addr(), op.property_bytes().ok()).hash(&mut hasher);
            op.block().and_then(|block| numbers.get(&block.addr())).hash(&mut hasher);
            let operands = op.operands().into_iter().flatten().flatten();
            used.extend(operands.map(|operand| operand.value().addr()));
            let successors = op.successors().into_iter().flatten().flatten();
            used.extend(successors.map(|successor| successor.block().addr()));
            used.len().hash(&mut hasher);
            let mut values: Vec<_> = op.results().into_iter().flatten().collect();
            for block in op.regions().into_iter().flatten().flat_map(Region::blocks).flatten() {
                numbers.insert(block.addr(), numbers.len());
                values.extend(block.arguments().unwrap_or_default());
            }
            for value in values {
                numbers.insert(value.addr(), numbers.len());
                value.ty().ok().map(|ty| ty.addr()).hash(&mut hasher);
            }
        }
        used.iter().for_each(|at| numbers.get(at).hash(&mut hasher));
        Self { hash: hasher.finish(), size: ops.len() + numbers.len() + used.len(), ops }
    }
}
