//! A module's file as bytes, for what no symbol says, and a cache for what is learned from them.

use std::sync::Arc;

use super::elf::Reader;
use super::lock;
use super::program::Program;
use crate::escape::hex;
use crate::target::{LinkAddr, Module};

/// Below this size a file is searched again sooner than the cache is read.
const WORTH_CACHING: usize = 4 << 20;

/// One section of a module's file.
pub struct Section {
    pub address: LinkAddr,
    bytes: Reader,
}

impl Section {
    pub fn bytes(&self) -> &[u8] {
        self.bytes.bytes()
    }

    /// What it holds from `at` on: nothing, if `at` lies outside it.
    pub fn from(&self, at: LinkAddr) -> &[u8] {
        self.bytes().get(at.0.wrapping_sub(self.address.0) as usize..).unwrap_or_default()
    }

    /// Where it holds `text` as a C string, or as the end of one.
    pub fn strings(&self, text: &str) -> impl Iterator<Item = LinkAddr> {
        let found = memchr::memmem::find_iter(self.bytes(), &format!("{text}\0")).into_owned();
        let found: Vec<_> = found.map(|at| self.address.0.wrapping_add(at as u64)).collect();
        found.into_iter().map(LinkAddr)
    }
}

impl Program {
    pub fn section(&self, module: &Module, name: &str) -> Option<Section> {
        let elf = self.binary(module)?.elf();
        Some(Section { address: elf.section_address(name)?, bytes: elf.section(name)? })
    }

    /// Whether the module's constants hold this C string. It costs a pass over them.
    pub fn has_string(&self, module: &Module, text: &str) -> bool {
        self.section(module, ".rodata").is_some_and(|constants| {
            let found = constants.strings(text).next().is_some();
            module.file.iter().for_each(|file| file.release(constants.bytes()));
            found
        })
    }

    /// Whether nothing names the functions that the module does not export.
    pub fn is_stripped(&self, module: &Module) -> bool {
        self.binary(module).is_some_and(|binary| binary.full_symbols().is_none())
    }

    /// What `compute` learns about the module's file, kept for this run and on disk, by build id.
    /// It must hold no runtime address. `None` is not kept.
    pub fn cached(
        &self,
        module: &Module,
        what: &str,
        compute: impl FnOnce() -> Option<Vec<u8>>,
    ) -> Option<Arc<[u8]>> {
        let binary = self.binary(module)?;
        if let Some(known) = lock(&binary.learned).get(what) {
            return Some(known.clone());
        }
        let elf = binary.elf();
        let key = match elf.build_id() {
            Some(id) => format!("{what} {}", hex(id)),
            None => format!("{what} {:?} {:?}", elf.path(), elf.stamp()),
        };
        let disk = Some(binary.cache()).filter(|_| elf.bytes().len() >= WORTH_CACHING);
        let stored = disk.and_then(|disk| disk.load(&key));
        let store = |bytes: &Vec<u8>| disk.iter().for_each(|disk| disk.store(&key, bytes));
        let bytes: Arc<[u8]> = stored.or_else(|| compute().inspect(store))?.into();
        lock(&binary.learned).insert(what.into(), bytes.clone());
        Some(bytes)
    }
}
