//! ELF symbol tables.
//!
//! A wheel has half a million symbols and a run asks about a few dozen, so nothing is prepared
//! until it pays: exported names are found through `.gnu.hash`, and the first few addresses by
//! a linear search.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::{FileHeader, GnuHashTable, Sym, VersionTable};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cache::Cache;
use super::elf::{Elf, Reader};
use crate::target::{Addr, LinkAddr, Module};

/// How many linear searches cost about as much as sorting a table, and as loading it from the cache.
const SEARCHES_BEFORE_SORTING: u32 = 24;
const SEARCHES_BEFORE_LOADING: u32 = 4;
/// The lists of a table with fewer entries are not kept on disk.
const WORTH_CACHING: usize = 50_000;

/// Substitutions let a short mangled name stand for exponentially long text.
const MAX_DEMANGLED: usize = 1 << 18;

/// A function or variable that a module defines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Mangled, without a version suffix.
    pub name: String,
    pub addr: Addr,
    pub size: u64,
}

impl Symbol {
    pub fn demangled(&self) -> String {
        demangle(&self.name)
    }
}

/// The C++ spelling of a mangled name. Any other name comes back as it is.
pub fn demangle(name: &str) -> String {
    struct Bounded(String);

    impl std::fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.push_str(text);
            if self.0.len() > MAX_DEMANGLED { Err(std::fmt::Error) } else { Ok(()) }
        }
    }

    let demangled = |name: &str| {
        // The default limits are too low for LLVM's nested lambdas.
        let parse = cpp_demangle::ParseOptions::default().recursion_limit(192);
        let print = cpp_demangle::DemangleOptions::new().recursion_limit(256);
        let symbol = cpp_demangle::Symbol::new_with_options(name, &parse).ok()?;
        let mut text = Bounded(String::new());
        symbol.structured_demangle(&mut text, &print).ok()?;
        Some(text.0)
    };
    // Without the prefix, a C function `f` would be read as the type `float`.
    let text =
        name.starts_with("_Z").then(|| demangled(name).or_else(|| demangled(&unlevel(name))));
    text.flatten().unwrap_or_else(|| name.to_owned())
}

/// A C++20 constraint names a template parameter with its level, as `TL0_1_`. The demangler knows
/// only `T1_`, and prints no constraints.
fn unlevel(name: &str) -> String {
    let mut parts = name.split("TL");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, part| match part.as_bytes() {
        [b'0'..=b'9', b'_', ..] => done + "T" + &part[2..],
        _ => done + "TL" + part,
    })
}

/// `.symtab` or `.dynsym`.
pub struct SymbolTable {
    elf: Arc<Elf>,
    section: &'static str,
    entries: Reader,
    strings: Reader,
    gnu_hash: Option<Reader>,
    /// The hash of each entry's name.
    hashes: OnceLock<Vec<u32>>,
    cache: Cache,
    /// The index of each entry. Definitions come last, sorted by address.
    by_address: OnceLock<Vec<u32>>,
    searches: AtomicU32,
    /// The index of each name that was looked for. Every sandbox looks for the same hundred.
    found: Mutex<FxHashMap<Vec<u8>, Option<usize>>>,
}

impl SymbolTable {
    /// The table that the dynamic linker uses.
    pub fn exported(elf: &Arc<Elf>, cache: Cache) -> Option<Self> {
        Self::new(elf, [".dynsym", ".dynstr"], elf.section(".gnu.hash"), cache)
    }

    /// The table that `strip` removes.
    pub fn full(elf: &Arc<Elf>, cache: Cache) -> Option<Self> {
        Self::new(elf, [".symtab", ".strtab"], None, cache)
    }

    fn new(
        elf: &Arc<Elf>,
        [entries, strings]: [&'static str; 2],
        gnu_hash: Option<Reader>,
        cache: Cache,
    ) -> Option<Self> {
        Some(Self {
            elf: elf.clone(),
            entries: elf.section(entries)?,
            strings: elf.section(strings)?,
            gnu_hash,
            hashes: OnceLock::new(),
            cache,
            section: entries,
            by_address: OnceLock::new(),
            searches: AtomicU32::new(0),
            found: Mutex::default(),
        })
    }

    pub fn entry_count(&self) -> usize {
        self.entries().len()
    }

    fn entries(&self) -> &[Sym64<LE>] {
        object::pod::slice_from_all_bytes(&self.entries).unwrap_or_default()
    }

    /// The strings from the entry's name on.
    fn text(&self, entry: &Sym64<LE>) -> &[u8] {
        self.strings.bytes().get(entry.st_name(LE) as usize..).unwrap_or_default()
    }

    fn name(&self, entry: &Sym64<LE>) -> &[u8] {
        let text = self.text(entry);
        &text[..memchr::memchr2(0, b'@', text).unwrap_or(0)]
    }

    fn symbol(&self, module: &Module, entry: &Sym64<LE>) -> Symbol {
        Symbol {
            name: String::from_utf8_lossy(self.name(entry)).into_owned(),
            addr: module.to_runtime(LinkAddr(entry.st_value(LE))),
            size: entry.st_size(LE),
        }
    }

    /// The definition of `name`.
    pub fn named(&self, module: &Module, name: &str) -> Option<Symbol> {
        let name = name.as_bytes();
        let known = super::lock(&self.found).get(name).copied();
        let index = known.unwrap_or_else(|| {
            let index = self.index_of(name);
            super::lock(&self.found).insert(name.into(), index);
            index
        });
        Some(self.symbol(module, self.entries().get(index?)?))
    }

    fn index_of(&self, name: &[u8]) -> Option<usize> {
        let entries = self.entries();
        if let Some(table) = &self.gnu_hash {
            return self
                .through_gnu_hash(table, name)
                .filter(|&at| entries.get(at).is_some_and(defines));
        }
        let wanted = hash(name);
        // Most names are absent, and this search is vectorised.
        let hashes = Some(self.hashes()).filter(|hashes| hashes.contains(&wanted))?;
        let same_hash = hashes.iter().enumerate().filter(|&(_, &hash)| hash == wanted);
        (same_hash.map(|(index, _)| index))
            .filter(|&index| defines(&entries[index]) && self.name(&entries[index]) == name)
            .min_by_key(|&index| entries[index].is_local())
    }

    fn through_gnu_hash(&self, table: &[u8], name: &[u8]) -> Option<usize> {
        let bytes = self.elf.bytes();
        let sections = FileHeader64::<LE>::parse(bytes).ok()?.sections(LE, bytes).ok()?;
        let symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM).ok()?;
        let table = GnuHashTable::<FileHeader64<LE>>::parse(LE, table).ok()?;
        let any_version = VersionTable::default();
        let (index, _) = table.find(LE, name, elf::gnu_hash(name), None, &symbols, &any_version)?;
        Some(index.0)
    }

    fn hashes(&self) -> &[u32] {
        self.hashes.get_or_init(|| {
            // The hash of a known text stands for the function.
            self.cached(&format!("symbols {:x}", hash(b"irdump")), || {
                let hashes = self.entries().iter().map(|entry| hash(self.name(entry))).collect();
                self.elf.release(&self.strings);
                hashes
            })
        })
    }

    /// A list that is dear to make for a large table, and is then kept on disk.
    fn cached(&self, name: &str, make: impl FnOnce() -> Vec<u32>) -> Vec<u32> {
        let (path, count) = (self.elf.path(), self.entry_count());
        let key = format!("{name} {} {path:?} {:?}", self.section, self.elf.stamp());
        let cache = Some(&self.cache).filter(|_| count >= WORTH_CACHING);
        if let Some(bytes) = cache.and_then(|cache| cache.load(&key))
            && bytes.len() == count * 4
        {
            return bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        }
        let list = make();
        if let Some(cache) = cache {
            cache.store(&key, &list.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>());
        }
        list
    }

    /// Every definition whose name starts with `prefix`. Costs one pass over the names.
    pub fn with_prefix(&self, module: &Module, prefix: &str) -> Vec<Symbol> {
        let matches =
            |entry: &&Sym64<LE>| defines(entry) && self.text(entry).starts_with(prefix.as_bytes());
        let entries = self.entries().iter().filter(matches);
        let symbols = entries.map(|entry| self.symbol(module, entry)).collect();
        self.elf.release(&self.strings);
        symbols
    }

    /// The definition that holds `at`. Of aliases, the last wins: globals follow locals.
    pub fn containing(&self, module: &Module, at: Addr) -> Option<Symbol> {
        let at = module.to_link(at).0;
        let patience = match self.entry_count() {
            WORTH_CACHING.. => SEARCHES_BEFORE_LOADING,
            _ => SEARCHES_BEFORE_SORTING,
        };
        let sorted = self.by_address.get().is_some()
            || self.searches.fetch_add(1, Ordering::Relaxed) >= patience;
        let holds = |entry: &&Sym64<LE>| {
            at.wrapping_sub(entry.st_value(LE)) < entry.st_size(LE).max(1) && defines(entry)
        };
        // A label of no size only names what no sized symbol does.
        let rank = |entry: &&Sym64<LE>| (entry.st_size(LE) > 0, entry.st_value(LE));
        let entry = if sorted {
            // Symbols nest only in assembly code, and never deeply.
            const NEIGHBOURS: usize = 64;
            let table = self.by_address();
            let entry = |&index: &u32| self.entries().get(index as usize);
            let end = table.partition_point(|it| entry(it).and_then(address) <= Some(at));
            let near = table[end.saturating_sub(NEIGHBOURS)..end].iter();
            near.filter_map(entry).filter(holds).max_by_key(rank)
        } else {
            self.entries().iter().filter(holds).max_by_key(rank)
        };
        entry.map(|entry| self.symbol(module, entry))
    }

    fn by_address(&self) -> &[u32] {
        self.by_address.get_or_init(|| {
            self.cached("addresses", || {
                let mut table: Vec<_> = self.entries().iter().map(address).zip(0..).collect();
                table.sort_unstable();
                table.into_iter().map(|(_, index)| index).collect()
            })
        })
    }
}

fn address(entry: &Sym64<LE>) -> Option<u64> {
    defines(entry).then(|| entry.st_value(LE))
}

/// Whether the entry's value is an address in its module.
fn defines(entry: &Sym64<LE>) -> bool {
    let placed = !entry.is_undefined(LE) && !entry.is_absolute(LE);
    match entry.st_type() {
        elf::STT_FUNC | elf::STT_OBJECT | elf::STT_GNU_IFUNC => placed,
        // Local ones are assembler labels, such as AArch64's `$x`.
        elf::STT_NOTYPE => placed && !entry.is_local(),
        _ => false,
    }
}

fn hash(name: &[u8]) -> u32 {
    FxBuildHasher.hash_one(name) as u32
}

/// The symbols that a variable called `name` may have: exported, `static`, in an anonymous
/// namespace, or tagged by a libstdc++ string in its type.
pub fn manglings_of_variable(name: &str) -> Vec<String> {
    let counted = |word: &str| format!("{}{word}", word.len());
    let (scopes, leaf) = name.rsplit_once("::").unwrap_or(("", name));
    let scopes: String = scopes.split("::").filter(|word| !word.is_empty()).map(counted).collect();
    let leaf = counted(leaf);
    let mut manglings = vec![name.to_owned()];
    for tag in ["", "B5cxx11"] {
        for linkage in ["", "L", "12_GLOBAL__N_1", "12_GLOBAL__N_1L"] {
            let nested = !scopes.is_empty() || linkage.len() > 1;
            let (open, close) = if nested { ("N", "E") } else { ("", "") };
            manglings.push(format!("_Z{open}{scopes}{linkage}{leaf}{tag}{close}"));
        }
    }
    manglings
}
