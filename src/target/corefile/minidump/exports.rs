//! What a module's file offers the dynamic linker, and what it asks of it.

use std::ops::Range;

use object::elf::{self, FileHeader64, Rela64, Sym64};
use object::read::elf::{
    FileHeader as _, GnuHashTable, SectionHeader as _, SectionTable, SymbolTable, Version,
    VersionTable,
};
use object::{LittleEndian as LE, SymbolIndex};

use crate::target::image::page_floor;
use crate::target::{Addr, LinkAddr, Module};

type Elf = FileHeader64<LE>;

pub struct Exports<'a> {
    pub module: &'a Module,
    bytes: &'a [u8],
    header: &'a Elf,
    sections: SectionTable<'a, Elf>,
    symbols: SymbolTable<'a, Elf>,
    hashes: Option<GnuHashTable<'a, Elf>>,
    versions: VersionTable<'a, Elf>,
}

/// A symbol that a module refers to.
pub struct Reference<'a> {
    pub symbol: &'a Sym64<LE>,
    name: &'a [u8],
    hash: u32,
    version: Option<Version<'a>>,
}

impl<'a> Reference<'a> {
    fn new(symbol: &'a Sym64<LE>, name: &'a [u8], version: Option<Version<'a>>) -> Self {
        Self { symbol, name, hash: elf::gnu_hash(name), version }
    }
}

impl<'a> Exports<'a> {
    pub fn of(module: &'a Module) -> Option<Self> {
        let bytes = module.file.as_ref().ok()?.bytes();
        let header = Elf::parse(bytes).ok()?;
        let sections = header.sections(LE, bytes).ok()?;
        Some(Self {
            module,
            bytes,
            header,
            symbols: sections.symbols(LE, bytes, elf::SHT_DYNSYM).ok()?,
            hashes: sections.gnu_hash(LE, bytes).ok()?.map(|(table, _)| table),
            versions: sections.versions(LE, bytes).ok()?.unwrap_or_default(),
            sections,
        })
    }

    pub fn reference(&self, index: u32) -> Option<Reference<'a>> {
        let index = SymbolIndex(index as usize);
        let symbol = self.symbols.symbol(index).ok()?;
        let version = self.versions.version(self.versions.version_index(LE, index).index());
        let name = self.symbols.symbol_name(LE, symbol).ok()?;
        Some(Reference::new(symbol, name, version.ok()?.copied()))
    }

    /// Its symbol that satisfies `wanted`. One with no version satisfies any.
    pub fn find(&self, wanted: &Reference) -> Option<&'a Sym64<LE>> {
        let find = |version| self.find_version(wanted.name, wanted.hash, version);
        let is_unversioned = |(index, _): &(SymbolIndex, _)| {
            self.versions.version_index(LE, *index).index().is_special()
        };
        let found = find(wanted.version.as_ref()).or_else(|| find(None).filter(is_unversioned));
        found.map(|(_, symbol)| symbol)
    }

    /// The address of the newest version of `name`.
    pub fn address_of(&self, name: &[u8]) -> Option<Addr> {
        let (_, symbol) = self.find_version(name, elf::gnu_hash(name), None)?;
        Some(self.at(symbol.st_value.get(LE)))
    }

    fn find_version(
        &self,
        name: &[u8],
        hash: u32,
        version: Option<&Version>,
    ) -> Option<(SymbolIndex, &'a Sym64<LE>)> {
        self.hashes.as_ref()?.find(LE, name, hash, version, &self.symbols, &self.versions)
    }

    pub fn at(&self, link_address: u64) -> Addr {
        self.module.to_runtime(LinkAddr(link_address))
    }

    pub fn relocations(&self) -> impl Iterator<Item = &'a Rela64<LE>> {
        let loaded = self.sections.iter().filter(|it| it.sh_flags.get(LE).contains(elf::SHF_ALLOC));
        loaded.filter_map(|it| it.rela(LE, self.bytes).ok()?).flat_map(|(all, _)| all)
    }

    /// The words to which the load bias is added, where they are listed in short.
    pub fn packed_relocations(&self) -> impl Iterator<Item = Addr> {
        let tables = self.sections.iter().filter_map(|it| it.relr(LE, self.bytes).ok()?);
        tables.flatten().map(|at| self.at(at))
    }

    /// The pages that are made read-only once they are relocated.
    pub fn relro(&self) -> Option<Range<Addr>> {
        let headers = self.header.program_headers(LE, self.bytes).ok()?;
        let relro = headers.iter().find(|it| it.p_type.get(LE) == elf::PT_GNU_RELRO)?;
        let start = self.at(relro.p_vaddr.get(LE));
        Some(page_floor(start)..page_floor(start + relro.p_memsz.get(LE)))
    }

    /// What the loader maps from `at` on, as far as the file supplies it.
    pub fn unrelocated(&self, at: Addr) -> Option<&'a [u8]> {
        let headers = self.header.program_headers(LE, self.bytes).ok()?;
        headers.iter().filter(|it| it.p_type.get(LE) == elf::PT_LOAD).rev().find_map(|load| {
            let start = self.at(load.p_vaddr.get(LE));
            let (offset, size) = (load.p_offset.get(LE), load.p_filesz.get(LE));
            let first = offset.wrapping_add(at - start) as usize;
            let bytes = self.bytes.get(first..offset.checked_add(size)? as usize);
            bytes.filter(|_| (page_floor(start)..start + size).contains(&at))
        })
    }
}
