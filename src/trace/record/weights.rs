//! Streams large constants from the process to the trace, each once.
//!
//! A constant's data never changes while its context lives, so within a pipeline it is known by its
//! place. A later pipeline may be another context's, so there it is read once more and known by a
//! hash. Of a resource's data the trace gets only a hash, to compare it by.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::io;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use twox_hash::XxHash3_64;

use super::output::{Item, Output};
use crate::escape::printable;
use crate::ir::{Context, Operation};
use crate::print::resources_in;
use crate::target::{Addr, Target};
use crate::traces::DataId;
use crate::traces::records::{Record, ResourceRecord};

/// How many bytes go to the writer at a time.
const PART: u64 = 1 << 20;
/// How many of a constant's first bytes tell most others from it.
const START: u64 = 256;

/// By key and data. One resource's memory may be freed, and go to another.
type ResourceHashes = FxHashMap<(String, Range<Addr>), u64>;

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
    /// By process and context.
    resources: FxHashMap<(u32, Addr), ResourceHashes>,
    /// The hash that was last written for each key.
    written: FxHashMap<String, u64>,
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
        let start = read(
            target,
            self.hasher.build_hasher(),
            data.start..data.end.min(data.start + START),
            drop,
        )?;
        let known = match self.starts.insert((len, start)) {
            true => None,
            false => self
                .by_content
                .get(&(len, read(target, self.hasher.build_hasher(), data.clone(), drop)?))
                .copied(),
        };
        let id = match known {
            Some(id) => id,
            None => {
                self.count += 1;
                let id = DataId(self.count);
                let hash = read(target, self.hasher.build_hasher(), data.clone(), |part| {
                    output.send(Item::Data(id, part))
                })?;
                self.by_content.insert((len, hash), id);
                id
            }
        };
        self.by_place.entry((pid, cx.addr())).or_default().insert(data, id);
        Ok(id)
    }

    /// Writes a record for each resource in the state `since` that is new, or holds other data.
    pub fn note_resources(&mut self, pid: u32, root: Operation, since: u64, output: &mut Output) {
        let cx = root.context();
        let known = self.resources.entry((pid, cx.addr())).or_default();
        for resource in resources_in(root) {
            // A comparison tells of those that have no record.
            let Ok(Some((data, _))) = resource.blob() else { continue };
            let new = || read(cx.target(), XxHash3_64::new(), data.clone(), drop).ok();
            let (key, bytes) = (printable(&resource.key), data.end - data.start);
            let place = (key.clone(), data.clone());
            let Some(hash) = known.get(&place).copied().or_else(new) else { continue };
            known.insert(place, hash);
            if self.written.insert(key.clone(), hash) != Some(hash) {
                let record = ResourceRecord { key, since, bytes, hash: format!("{hash:016x}") };
                output.send(Item::Record(Record::Resource(record)));
            }
        }
    }

    /// Says that a context may be destroyed from now on.
    pub fn forget(&mut self, pid: u32, context: Addr) {
        self.by_place.remove(&(pid, context));
        self.resources.remove(&(pid, context));
    }
}

/// Hands on the data in parts, and returns its hash.
fn read(
    target: &dyn Target,
    mut hash: impl Hasher,
    data: Range<Addr>,
    mut take: impl FnMut(Vec<u8>),
) -> io::Result<u64> {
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
