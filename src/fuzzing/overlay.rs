//! A target that is another one, but for a few changes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::target::{Addr, Arch, Fault, Mapping, Module, ModuleFile, ProcessInfo, Target, Thread};

pub struct Overlay {
    base: Arc<dyn Target>,
    /// Aligned words that differ.
    words: BTreeMap<Addr, [u8; 8]>,
    modules: Option<Vec<Module>>,
    reads: Option<Mutex<BTreeSet<Addr>>>,
}

impl Overlay {
    pub fn new(base: Arc<dyn Target>) -> Self {
        Self { base, words: BTreeMap::new(), modules: None, reads: None }
    }

    pub fn recording(base: Arc<dyn Target>) -> Self {
        Self { reads: Some(Mutex::default()), ..Self::new(base) }
    }

    /// With `image` as its one module, loaded at the addresses that it was linked for.
    pub fn with_only_module(base: Arc<dyn Target>, image: &[u8]) -> Self {
        let file = Ok(Arc::new(ModuleFile::in_memory("".into(), image.into())));
        let range = Addr(0)..Addr(u64::MAX);
        let module = Module { path: "".into(), range, bias: 0, build_id: None, file };
        Self { modules: Some(vec![module]), ..Self::new(base) }
    }

    pub fn set(&mut self, at: Addr, word: u64) {
        self.words.insert(at, word.to_le_bytes());
    }

    pub fn words_read(&self) -> Vec<Addr> {
        self.reads.iter().flat_map(|reads| reads.lock().unwrap().clone()).collect()
    }
}

impl Target for Overlay {
    fn chunk(&self, at: Addr) -> Result<&[u8], Fault> {
        let (word, chunk) = (Addr(at.0 & !7), self.base.chunk(at)?);
        // While recording, each word is a chunk of its own, so that each one read is seen.
        let end = match (&self.reads, self.words.range(word..).next()) {
            (Some(reads), _) => {
                reads.lock().unwrap().insert(word);
                word + 8
            }
            (None, Some((&next, bytes))) if next == word => {
                return Ok(&bytes[(at - word) as usize..]);
            }
            (None, Some((&next, _))) => next,
            (None, None) => return Ok(chunk),
        };
        Ok(&chunk[..chunk.len().min((end - at) as usize)])
    }

    fn stream(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) {
        self.base.stream(range, visit);
    }

    fn allows_threads(&self) -> bool {
        false
    }

    fn arch(&self) -> Arch {
        self.base.arch()
    }

    fn mappings(&self) -> &[Mapping] {
        self.base.mappings()
    }

    fn modules(&self) -> &[Module] {
        self.modules.as_deref().unwrap_or(self.base.modules())
    }

    fn threads(&self) -> &[Thread] {
        self.base.threads()
    }

    fn process(&self) -> &ProcessInfo {
        self.base.process()
    }
}
