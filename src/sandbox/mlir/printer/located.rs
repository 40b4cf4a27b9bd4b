//! Prints many ops in one call, each with the places of the ops in it.

use super::Printer;
use crate::layout::functions;
use crate::layout::llvm::DenseMap;
use crate::sandbox::machine::Builtin;
use crate::sandbox::wire::{LocatingJob, MAP_FIELDS};
use crate::sandbox::{Failure, Located, OpForm};
use crate::target::Addr;

impl Printer {
    /// Each op comes with whether it is known to be valid. One that does not verify gives `None`.
    pub fn located(
        &mut self,
        ops: &[(Addr, bool)],
        form: OpForm,
    ) -> Result<Vec<Option<Located>>, Failure> {
        let unverified = ops.iter().find(|(_, is_valid)| !is_valid);
        let verify = match unverified.map(|it| self.address_for(functions::VERIFY, it.0)) {
            None | Some(Err(Failure::Missing(_))) => None,
            Some(found) => Some(found?),
        };
        let print = self.address(functions::OPERATION_PRINT_WITH_STATE)?;
        let new = self.address(functions::NEW_OPERATION_STATE)?;
        let delete = self.address(functions::DELETE_ASM_STATE)?;
        self.build_flags(form, self.wanted)?;
        // The one object holds the state, which is a pointer, and then the map.
        let map = self.spare + 64;
        let job = LocatingJob {
            functions: [verify.unwrap_or(print), new, print, delete].map(|it| it.0),
            stream: self.stream.0,
            flags: self.flags.0,
            state: self.spare.0,
            map: map.0,
            map_fields: self.layouts.containers.fields(map).0,
        };
        let LocatingJob { functions, stream, flags, state, map, map_fields } = job;
        let list = ops.iter().flat_map(|it| [it.0.0, (it.1 || verify.is_none()).into()]);
        let words = functions.into_iter().chain([stream, flags, state, map, map_fields]);
        let job = self.stage(words.chain(list));
        let each = self.machine.builtin(Builtin::LocateEach)?;
        let output = self.text(each, &[job.0, ops.len() as u64])?;

        let mut rest = &output[..];
        let mut all = Vec::with_capacity(ops.len());
        for _ in ops {
            all.push(take_last(&mut rest).ok_or(Failure::Garbled)?);
        }
        all.reverse();
        if rest.is_empty() { Ok(all) } else { Err(Failure::Garbled) }
    }
}

/// The outer `None` is for output that makes no sense.
fn take_last(output: &mut &[u8]) -> Option<Option<Located>> {
    let (rest, &len) = output.split_last_chunk()?;
    let (rest, fields) = rest.split_last_chunk::<MAP_FIELDS>()?;
    let len = u64::from_le_bytes(len) as usize;
    *output = rest;
    if len == 0 {
        return Some(None);
    }
    let size = DenseMap::extent(fields)?.1 as usize * 16;
    let buckets = output.split_off(output.len().checked_sub(size)?..)?;
    let text = output.split_off(output.len().checked_sub(len)?..)?.to_vec();
    let entry = |&bucket: &[u8; 16]| {
        let bucket = u128::from_le_bytes(bucket);
        (Addr(bucket as u64), ((bucket >> 64) as u32, (bucket >> 96) as u32))
    };
    Some(Some(Located { text, places: buckets.as_chunks().0.iter().map(entry).collect() }))
}
