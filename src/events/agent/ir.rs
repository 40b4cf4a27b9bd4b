//! The little that events need of an op.

use super::flat::{BLOCK_ARGUMENT, Digest, FlatLayout, OUT_OF_LINE};
use super::wire::Op;
use super::{Hit, read};

/// Ops that lie deeper are taken to have no more around them.
const MAX_ANCESTORS: usize = 32;

#[derive(Default)]
pub struct Ancestors {
    ops: [u64; MAX_ANCESTORS],
    len: usize,
}

impl Ancestors {
    /// Innermost first.
    pub fn ops(&self) -> &[u64] {
        &self.ops[..self.len]
    }
}

impl Hit<'_> {
    pub fn op(&self, addr: u64) -> Op {
        match self.layout {
            Some(it) => {
                Op { addr, name: read(addr + it.op_name), location: read(addr + it.op_location) }
            }
            None => Op { addr, ..Op::default() },
        }
    }

    pub fn digest(&self, op: u64) -> Digest {
        self.layout.map(|it| it.digest(read, op, &it.parts(read, op))).unwrap_or_default()
    }

    pub fn ancestors(&self, mut op: u64) -> Ancestors {
        let mut found = Ancestors::default();
        while found.len < MAX_ANCESTORS
            && let Some(parent) = self.layout.and_then(|it| it.parent(op))
        {
            (found.ops[found.len], op) = (parent, parent);
            found.len += 1;
        }
        found
    }

    pub fn context_token(&self, op: u64) -> u64 {
        self.layout.map_or(0, |it| it.context_token(read, read(op + it.op_location)))
    }
}

impl FlatLayout {
    pub fn region_of(&self, block: u64) -> u64 {
        read(block + self.block_parent) & !7
    }

    pub fn parent(&self, op: u64) -> Option<u64> {
        let some = |at: u64| (at != 0).then_some(at);
        let region = some(self.region_of(some(read(op + self.op_block))?))?;
        some(read(region + self.region_container))
    }

    pub fn defining_op(&self, value: u64) -> Option<u64> {
        let index = match (value != 0).then(|| read(value + self.value_type) & 7)? {
            BLOCK_ARGUMENT => return None,
            OUT_OF_LINE => read(value + self.out_of_line_index) + OUT_OF_LINE,
            inline => inline,
        };
        Some(value + self.results_size(index + 1))
    }
}
