//! Works out the pages that glibc's dynamic linker wrote and then made read-only.
//!
//! lldb saves only writable memory by default, and so loses every vtable and every library's table
//! of addresses. They follow from the files and from the linker's own lists, which are saved. Each
//! function that a module had bound lazily tests the result, and a module that fails is left lost.
//! The linker's own such pages cannot be worked out, and it cannot run without them, so the
//! functions that were not yet bound are bound here too.

use object::LittleEndian as LE;
use object::elf::{self, Rela64, Sym64};
use object::read::elf::Sym as _;
use rustc_hash::FxHashMap;

use super::exports::Exports;
use crate::target::discover::MAX_MODULES;
use crate::target::{Addr, Arch, Module, Target};

/// Stands for a word that cannot be worked out. It is no address, so whatever uses it faults.
const UNKNOWN: u64 = 0xdead_dead_dead_dead;
const LINKER_STATE: &[u8] = b"_rtld_global";
/// Real ones have a few megabytes.
const MAX_RELRO: u64 = 256 << 20;

/// The modules, other than the dynamic linker, whose such pages cannot be read.
pub fn lacking_relocated_data(memory: &dyn Target) -> impl Iterator<Item = &Module> {
    let lacks = |it: &Exports| {
        it.relro().is_some_and(|pages| !pages.is_empty() && memory.chunk(pages.start).is_err())
            && it.address_of(LINKER_STATE).is_none()
    };
    memory.modules().iter().filter_map(Exports::of).filter(lacks).map(|it| it.module)
}

/// Runs of memory, each with its address, that take the place of what the minidump has there.
pub fn relink(memory: &dyn Target) -> Vec<(Addr, Vec<u8>)> {
    let Some(linker) = Linker::read(memory) else { return Vec::new() };
    let indirect = linker.indirect_functions();
    let others = linker.links.iter().filter(|link| !link.is_linker);
    others.filter_map(|link| linker.relocate(link, &indirect)).flatten().collect()
}

/// A `struct link_map`.
struct Link<'a> {
    addr: Addr,
    exports: Exports<'a>,
    is_linker: bool,
    /// The links in which its symbols are looked up, in order.
    scope: Vec<usize>,
}

struct Linker<'a> {
    memory: &'a dyn Target,
    /// In the order of loading.
    links: Vec<Link<'a>>,
    /// Where a link has the number of its thread-local block, and that block's offset.
    tls_fields: [Option<u64>; 2],
}

/// What a relocation leaves in its word.
#[derive(Clone, Copy)]
enum Word {
    Known(u64),
    /// What the function at this address returns.
    Indirect(Addr),
}

impl<'a> Linker<'a> {
    fn read(memory: &'a dyn Target) -> Option<Self> {
        (memory.arch() == Arch::X86_64).then_some(())?;
        let all: Vec<_> = memory.modules().iter().filter_map(Exports::of).collect();
        let address_of = |name: &[u8]| all.iter().find_map(|it| it.address_of(name));
        // These are for `libthread_db`: a field's size, its count and its offset.
        let tls_fields = ["modid", "offset"].map(|field| {
            let at = address_of(format!("_thread_db_link_map_l_tls_{field}").as_bytes())?;
            memory.u32(at + 8).ok().map(u64::from)
        });
        // It starts with the first link, their number, and that link's own search list.
        let state = address_of(LINKER_STATE)?;
        let first = memory.pointer(state).ok()?;
        let search_list = memory.pointer(state + 16).ok()? - first;

        let mut all: Vec<_> = all.into_iter().map(Some).collect();
        let mut links = Vec::new();
        let chain =
            std::iter::successors(Some(first), |&at| memory.pointer(at + 24).ok()?.non_null());
        for addr in chain.take(MAX_MODULES) {
            let dynamic = memory.pointer(addr + 16).ok()?;
            let holds_it = |it: &mut Exports| it.module.range.contains(&dynamic);
            if let Some(exports) = all.iter_mut().find_map(|it| it.take_if(holds_it)) {
                let is_linker = exports.module.range.contains(&state);
                links.push(Link { addr, exports, is_linker, scope: Vec::new() });
            }
        }

        let indices: FxHashMap<_, _> = links.iter().map(|link| link.addr).zip(0..).collect();
        // `None` if a library's file is missing, since it may have defined anything.
        let members = |link: Addr| -> Option<Vec<usize>> {
            let (list, count) = (link + search_list, memory.u32(link + search_list + 8).ok()?);
            let list = memory.pointer(list).ok()?;
            let member = |n: u64| indices.get(&memory.pointer(list + n * 8).ok()?).copied();
            (0..u64::from(count).min(MAX_MODULES as u64)).map(member).collect()
        };
        // The executable and each library that `dlopen` was given list what they brought in. A
        // library sees what was global by then, and then its own group.
        let global = members(first)?;
        let groups: Vec<_> = links.iter().map(|link| members(link.addr)).collect::<Option<_>>()?;
        let (mut scopes, startup) = (vec![Vec::new(); links.len()], groups.first()?);
        for (root, group) in groups.iter().enumerate().skip(1).chain([(0, startup)]) {
            let last = group.iter().max().copied().unwrap_or(0);
            for &member in group.iter().filter(|&&member| member >= root) {
                if scopes[member].is_empty() {
                    let earlier = global.iter().filter(|&&index| index <= last);
                    scopes[member] = earlier.chain(group).copied().collect();
                }
            }
        }
        links.iter_mut().zip(scopes).for_each(|(link, scope)| link.scope = scope);
        Some(Self { memory, links, tls_fields })
    }

    /// What each indirect function chose for this processor, as far as saved slots show.
    fn indirect_functions(&self) -> FxHashMap<Addr, u64> {
        let slots = self.links.iter().flat_map(|link| {
            link.exports.relocations().filter_map(move |relocation| {
                let bound = self.bound_slot(link, relocation)?;
                match self.word(link, relocation)? {
                    Word::Indirect(function) => Some((function, bound)),
                    Word::Known(_) => None,
                }
            })
        });
        slots.collect()
    }

    /// What the minidump has in a slot for calls, unless it was not yet bound.
    fn bound_slot(&self, link: &Link, relocation: &Rela64<LE>) -> Option<u64> {
        let kind = relocation.r_type(LE, false);
        [elf::R_X86_64_JUMP_SLOT, elf::R_X86_64_IRELATIVE].contains(&kind).then_some(())?;
        let at = link.exports.at(relocation.r_offset.get(LE));
        let saved = self.memory.u64(at).ok()?;
        let stub = u64::from_le_bytes(*link.exports.unrelocated(at)?.first_chunk()?);
        (saved != link.exports.at(stub).0).then_some(saved)
    }

    /// `None` if the result disagrees with the minidump, or the module needs none.
    fn relocate(
        &self,
        link: &Link,
        indirect: &FxHashMap<Addr, u64>,
    ) -> Option<Vec<(Addr, Vec<u8>)>> {
        let exports = &link.exports;
        let relro =
            exports.relro().filter(|it| it.start < it.end && it.end - it.start <= MAX_RELRO);
        let lost = relro.filter(|it| self.memory.chunk(it.start).is_err()).unwrap_or_default();
        let mut pages = Vec::new();
        if !lost.is_empty() {
            let file = exports.unrelocated(lost.start)?;
            pages.extend(&file[..file.len().min((lost.end - lost.start) as usize)]);
            pages.resize((lost.end - lost.start) as usize, 0);
        }
        for at in exports.packed_relocations() {
            if let Some(slot) = slot(&mut pages, at - lost.start) {
                *slot = exports.at(u64::from_le_bytes(*slot)).0.to_le_bytes();
            }
        }
        let mut unbound = Vec::new();
        for relocation in exports.relocations() {
            let (at, kind) =
                (exports.at(relocation.r_offset.get(LE)), relocation.r_type(LE, false));
            let word = || match self.word(link, relocation)? {
                Word::Known(word) => Some(word),
                Word::Indirect(function) => indirect.get(&function).copied(),
            };
            match (slot(&mut pages, at - lost.start), self.bound_slot(link, relocation)) {
                (Some(_), _) if kind == elf::R_X86_64_COPY => return None,
                (Some(slot), _) => *slot = word().unwrap_or(UNKNOWN).to_le_bytes(),
                (None, Some(bound)) if word() != Some(bound) => return None,
                (None, None) if kind == elf::R_X86_64_JUMP_SLOT => {
                    unbound.extend(word().map(|it| (at, it)))
                }
                (None, _) => {}
            }
        }
        let mut runs = vec![(lost.start, pages)];
        runs.extend(self.with_bound(&unbound));
        runs.retain(|(_, bytes)| !bytes.is_empty());
        Some(runs)
    }

    /// The saved table that holds these slots, with them filled in.
    fn with_bound(&self, slots: &[(Addr, u64)]) -> Option<(Addr, Vec<u8>)> {
        let places = || slots.iter().map(|&(at, _)| at);
        let (start, end) = (places().min()?, places().max()? + 8);
        let mut table =
            self.memory.bytes(start, (end - start).min(MAX_RELRO) as usize).ok()?.into_owned();
        for &(at, word) in slots {
            *slot(&mut table, at - start)? = word.to_le_bytes();
        }
        Some((start, table))
    }

    fn word(&self, link: &Link, relocation: &Rela64<LE>) -> Option<Word> {
        let (kind, addend) = (relocation.r_type(LE, false), relocation.r_addend.get(LE) as u64);
        let (owner, symbol) = match relocation.r_sym(LE, false) {
            0 => (link, None),
            index => self.definition(link, index, kind == elf::R_X86_64_JUMP_SLOT)?,
        };
        let value = symbol.map_or(0, |symbol| symbol.st_value.get(LE)).wrapping_add(addend);
        let tls = |field: usize| self.memory.u64(owner.addr + self.tls_fields[field]?).ok();
        Some(match (kind, symbol) {
            (elf::R_X86_64_RELATIVE, _) => Word::Known(owner.exports.at(value).0),
            (elf::R_X86_64_IRELATIVE, _) => Word::Indirect(owner.exports.at(value)),
            (elf::R_X86_64_64 | elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT, _) => {
                match symbol {
                    Some(it) if it.st_type() == elf::STT_GNU_IFUNC => {
                        Word::Indirect(owner.exports.at(value))
                    }
                    Some(it) if !it.is_absolute(LE) => Word::Known(owner.exports.at(value).0),
                    _ => Word::Known(value),
                }
            }
            (elf::R_X86_64_DTPMOD64, _) => Word::Known(tls(0)?),
            (elf::R_X86_64_DTPOFF64, _) => Word::Known(value),
            (elf::R_X86_64_TPOFF64, _) => Word::Known(value.wrapping_sub(tls(1)?)),
            _ => return None,
        })
    }

    /// The symbol that `link`'s own one of that index is bound to, or none for a weak one that
    /// nothing defines.
    fn definition<'l>(
        &'l self,
        link: &'l Link<'a>,
        index: u32,
        is_call: bool,
    ) -> Option<(&'l Link<'a>, Option<&'a Sym64<LE>>)> {
        let wanted = link.exports.reference(index)?;
        let own = wanted.symbol;
        if !own.is_undefined(LE) && (own.is_local() || own.st_visibility() != elf::STV_DEFAULT) {
            return Some((link, Some(own)));
        }
        // An executable that is not position-independent lends its stubs as functions' addresses.
        let is_defined =
            |it: &&Sym64<LE>| !it.is_undefined(LE) || !is_call && it.st_value.get(LE) != 0;
        let in_link =
            |link: &'l Link<'a>| Some((link, link.exports.find(&wanted).filter(is_defined)?));
        let is_unique = |(_, it): &(_, &Sym64<LE>)| it.st_bind() == elf::STB_GNU_UNIQUE;
        let found = match link.scope.iter().find_map(|&index| in_link(&self.links[index])) {
            // A process has one of these, whatever the scopes.
            Some(found) if is_unique(&found) => {
                self.links.iter().filter_map(in_link).find(is_unique)
            }
            found => found,
        };
        found.map(|(link, symbol)| (link, Some(symbol))).or(own.is_weak().then_some((link, None)))
    }
}

fn slot(bytes: &mut [u8], offset: u64) -> Option<&mut [u8; 8]> {
    bytes.get_mut(offset as usize..)?.first_chunk_mut()
}
