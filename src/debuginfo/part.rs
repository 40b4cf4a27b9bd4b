//! One set of DWARF sections, and the units in it.
//!
//! A [`Part`] is the span within which offsets make sense: the main file, dwz's supplement, a
//! `.dwo` file, or one row of a `.dwp` package. A [`UnitId`] names a unit in a way that holds
//! from run to run.

use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock};

use gimli::{AttributeValue, DebugTypeSignature, Section, SectionId, UnitOffset, UnitType};
use rustc_hash::FxHashMap;

use super::elf::{Elf, Reader};
use super::lock;
use super::outline::Outline;
use super::variables::CodeMap;

pub type Dwarf = gimli::Dwarf<Reader>;
pub type Header = gimli::UnitHeader<Reader>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PartId {
    Main,
    Supplement,
    /// What the skeleton unit at this offset of the main part stands for.
    Split(usize),
    /// The type unit in this row of the package.
    PackagedType(u32),
}

/// Where a unit starts. DWARF 4 keeps type units in a section of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum UnitStart {
    Info(usize),
    Types(usize),
}

impl UnitStart {
    pub fn of(header: &Header) -> Self {
        match header.section() {
            SectionId::DebugTypes => Self::Types(header.offset().0),
            _ => Self::Info(header.offset().0),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnitId {
    pub part: PartId,
    pub start: UnitStart,
}

/// A map that is filled on demand, and remembers failures too.
pub struct Memo<K, V>(Mutex<FxHashMap<K, Option<V>>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// `make` runs unlocked, so it may use the map; of two that race, the first is kept.
    pub fn get(&self, key: K, make: impl FnOnce() -> Option<V>) -> Option<V> {
        if let Some(known) = lock(&self.0).get(&key) {
            return known.clone();
        }
        let made = make();
        lock(&self.0).entry(key).or_insert(made).clone()
    }
}

/// The signature and position of the type, if this is a type unit.
fn held_type(header: &Header) -> Option<(DebugTypeSignature, UnitOffset)> {
    match header.type_() {
        UnitType::Type { type_signature, type_offset }
        | UnitType::SplitType { type_signature, type_offset } => {
            Some((type_signature, type_offset))
        }
        _ => None,
    }
}

pub fn holds_type(header: &Header) -> bool {
    held_type(header).is_some()
}

/// One set of DWARF sections.
pub struct Part {
    pub id: PartId,
    pub elf: Arc<Elf>,
    pub dwarf: Arc<Dwarf>,
    /// A split unit takes its addresses from its skeleton.
    skeleton: Option<gimli::Unit<Reader>>,
    headers: OnceLock<Vec<Header>>,
    signatures: OnceLock<FxHashMap<DebugTypeSignature, (UnitStart, UnitOffset)>>,
    abbreviations: Memo<usize, Arc<gimli::Abbreviations>>,
    pub units: Memo<UnitStart, Arc<UnitData>>,
}

/// What is kept of a unit once it has been opened.
pub struct UnitData {
    pub id: UnitId,
    pub raw: gimli::Unit<Reader>,
    pub outline: OnceLock<Outline>,
    pub functions: OnceLock<CodeMap>,
}

impl Part {
    pub fn new(
        id: PartId,
        elf: Arc<Elf>,
        dwarf: Arc<Dwarf>,
        skeleton: Option<gimli::Unit<Reader>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            id,
            elf,
            dwarf,
            skeleton,
            headers: OnceLock::new(),
            signatures: OnceLock::new(),
            abbreviations: Memo::new(),
            units: Memo::new(),
        })
    }

    /// The units, sorted by [`UnitStart`]. A damaged header hides those after it.
    pub fn headers(&self) -> &[Header] {
        self.headers.get_or_init(|| {
            let units = self.dwarf.units().map_while(Result::ok);
            let headers = units.chain(self.dwarf.type_units().map_while(Result::ok));
            let mut touched = 0_usize;
            // The kernel maps the pages around each header too, up to the whole section.
            let release = |_: &Header| {
                touched += 1;
                if touched.is_multiple_of(16) && self.id == PartId::Main {
                    self.release_entries();
                }
            };
            headers.inspect(release).collect()
        })
    }

    pub fn header(&self, start: UnitStart) -> Option<Header> {
        match start {
            UnitStart::Info(offset) => self.dwarf.unit_header(gimli::DebugInfoOffset(offset)).ok(),
            UnitStart::Types(_) => {
                let headers = self.headers();
                headers.get(headers.binary_search_by_key(&start, UnitStart::of).ok()?).cloned()
            }
        }
    }

    pub fn signatures(&self) -> &FxHashMap<DebugTypeSignature, (UnitStart, UnitOffset)> {
        let place = |header| {
            held_type(header).map(|(signature, at)| (signature, (UnitStart::of(header), at)))
        };
        self.signatures.get_or_init(|| self.headers().iter().filter_map(place).collect())
    }

    pub fn compile_unit(&self) -> Option<UnitData> {
        self.parse_unit(self.headers().iter().find(|header| !holds_type(header))?.clone())
    }

    /// Drops the pages of `.debug_info` and `.debug_types` from resident memory.
    fn release_entries(&self) {
        self.elf.release(self.dwarf.debug_info.reader());
        self.elf.release(self.dwarf.debug_types.reader());
    }

    /// Drops the pages that a pass over the units has touched from resident memory.
    pub fn release(&self) {
        self.release_entries();
        self.elf.release(self.dwarf.debug_str.reader());
        self.elf.release(self.dwarf.debug_str_offsets.reader());
        self.elf.release(self.dwarf.debug_abbrev.reader());
    }

    fn abbreviations(&self, header: &Header) -> Option<Arc<gimli::Abbreviations>> {
        // Neighbouring units often share a table, but keeping all would cost as much as the index.
        const KEPT: usize = 32;
        let parse = || {
            let mut kept = lock(&self.abbreviations.0);
            if kept.len() >= KEPT {
                kept.clear();
            }
            drop(kept);
            self.dwarf.abbreviations(header).ok()
        };
        self.abbreviations.get(header.debug_abbrev_offset().0, parse)
    }

    /// Like `gimli::Unit::new`, but leaves out the line program, whose header costs more than
    /// a whole type unit and is shared by thousands of them.
    pub fn parse_unit(&self, header: Header) -> Option<UnitData> {
        let (encoding, file) = (header.encoding(), self.dwarf.file_type);
        let mut raw = gimli::Unit {
            abbreviations: self.abbreviations(&header)?,
            name: None,
            comp_dir: None,
            low_pc: 0,
            str_offsets_base: gimli::DebugStrOffsetsBase::default_for_encoding_and_file(
                encoding, file,
            ),
            addr_base: gimli::DebugAddrBase(0),
            loclists_base: gimli::DebugLocListsBase::default_for_encoding_and_file(encoding, file),
            rnglists_base: gimli::DebugRngListsBase::default_for_encoding_and_file(encoding, file),
            line_program: None,
            dwo_id: match header.type_() {
                UnitType::Skeleton(id) | UnitType::SplitCompilation(id) => Some(id),
                _ => None,
            },
            header,
        };
        let root = raw.entry(raw.root_offset()).ok()?;
        for attribute in root.attrs() {
            match attribute.value() {
                AttributeValue::DebugStrOffsetsBase(base) => raw.str_offsets_base = base,
                AttributeValue::DebugAddrBase(base) => raw.addr_base = base,
                AttributeValue::DebugLocListsBase(base) => raw.loclists_base = base,
                AttributeValue::DebugRngListsBase(base) => raw.rnglists_base = base,
                AttributeValue::DwoId(id) => raw.dwo_id = Some(id),
                _ => {}
            }
        }
        if let Some(low_pc) = root.attr_value(gimli::DW_AT_low_pc) {
            raw.low_pc = self.dwarf.attr_address(&raw, low_pc).ok().flatten().unwrap_or(0);
        }
        if let (Some(dir), Some(_)) = (root.attr_value(gimli::DW_AT_comp_dir), raw.dwo_id) {
            raw.comp_dir = self.dwarf.attr_string(&raw, dir).ok();
        }
        if let Some(skeleton) = &self.skeleton {
            raw.copy_relocated_attributes(skeleton);
        }
        let id = UnitId { part: self.id, start: UnitStart::of(&raw.header) };
        Some(UnitData { id, raw, outline: OnceLock::new(), functions: OnceLock::new() })
    }
}
