//! Streams large constants from the process to the trace, each once.
//!
//! A constant's data never changes while its context lives, so within a pipeline it is known by its
//! place. A later pipeline may be another context's, so there it is read once more and known by a
//! hash.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::io;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::output::{Item, Output};
use crate::ir::Context;
use crate::target::{Addr, Target};
use crate::traces::DataId;

/// How many bytes go to the writer at a time.
const PART: u64 = 1 << 20;
/// How many of a constant's first bytes tell most others from it.
const START: u64 = 256;

/// The constants that have been written, of all processes.
#[derive(Default)]
pub struct Weights {
    /// By process, context and data.
    by_place: FxHashMap<(u32, Addr), FxHashMap<Range<Addr>, DataId>>,
    /// By length and hash.
    by_content: FxHashMap<(u64, u64), DataId>,
    /// The same for the start of each.
    starts: FxHashSet<(u64, u64)>,
    hasher: RandomState,
    count: u64,
}

impl Weights {
    /// Writes the data unless it has been written.
    pub fn id(
        &mut self,
        pid: u32,
        cx: &Context,
        data: Range<Addr>,
        output: &mut Output,
    ) -> io::Result<DataId> {
        if let Some(&id) = self.by_place.get(&(pid, cx.addr())).and_then(|known| known.get(&data)) {
            return Ok(id);
        }
        let (target, len) = (cx.target(), data.end - data.start);
        let start = self.read(target, data.start..data.end.min(data.start + START), drop)?;
        let known = match self.starts.insert((len, start)) {
            true => None,
            false => self.by_content.get(&(len, self.read(target, data.clone(), drop)?)).copied(),
        };
        let id = match known {
            Some(id) => id,
            None => {
                self.count += 1;
                let id = DataId(self.count);
                let hash =
                    self.read(target, data.clone(), |part| output.send(Item::Data(id, part)))?;
                self.by_content.insert((len, hash), id);
                id
            }
        };
        self.by_place.entry((pid, cx.addr())).or_default().insert(data, id);
        Ok(id)
    }

    /// Says that a context may be destroyed from now on.
    pub fn forget(&mut self, pid: u32, context: Addr) {
        self.by_place.remove(&(pid, context));
    }

    /// Hands on the data in parts, and returns its hash.
    fn read(
        &self,
        target: &dyn Target,
        data: Range<Addr>,
        mut take: impl FnMut(Vec<u8>),
    ) -> io::Result<u64> {
        let mut hash = self.hasher.build_hasher();
        for start in (data.start.0..data.end.0).step_by(PART as usize).map(Addr) {
            let (range, mut part) = (start..data.end.min(start + PART), Vec::new());
            if !target.copy_ranges(&[range], &mut part) {
                return Err(io::Error::other("a constant's data cannot be read"));
            }
            hash.write(&part);
            take(part);
        }
        Ok(hash.finish())
    }
}
