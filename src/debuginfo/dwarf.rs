//! A module's DWARF, however many files it is spread over.
//!
//! [`DebugInfo`] opens its [`Part`]s and their units on demand, and follows references from one
//! to another.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use gimli::{AttributeValue, DebugTypeSignature, DwoId, SectionId};

use super::die::{Die, Unit};
use super::elf::{Elf, Reader, heap_reader};
use super::index::Index;
use super::lines::Lines;
use super::locate::{DebugSource, Locator, as_path};
use super::lock;
use super::part::{Dwarf, Memo, Part, PartId, UnitId, UnitStart, holds_type};
use super::variables::CodeMap;
use crate::escape::hex;
use crate::escape::printable_path;
use crate::message::{Message, Term, message};

/// All the DWARF of one module.
pub struct DebugInfo {
    pub(super) locator: Arc<Locator>,
    elf: Arc<Elf>,
    source: DebugSource,
    identity: OnceLock<String>,
    supplement: OnceLock<Result<Option<Arc<Elf>>, PathBuf>>,
    package: OnceLock<Option<Package>>,
    main: OnceLock<Arc<Part>>,
    parts: Memo<PartId, Arc<Part>>,
    missing_splits: Mutex<BTreeSet<PathBuf>>,
    pub(super) index: OnceLock<Index>,
    pub(super) code: OnceLock<CodeMap>,
    pub(super) lines: Lines,
}

struct Package {
    elf: Arc<Elf>,
    dwarf: gimli::DwarfPackage<Reader>,
}

impl DebugInfo {
    pub fn new(locator: Arc<Locator>, elf: Arc<Elf>, source: DebugSource) -> Self {
        Self {
            locator,
            elf,
            source,
            identity: OnceLock::new(),
            supplement: OnceLock::new(),
            package: OnceLock::new(),
            main: OnceLock::new(),
            parts: Memo::new(),
            missing_splits: Mutex::default(),
            index: OnceLock::new(),
            code: OnceLock::new(),
            lines: Lines::default(),
        }
    }

    /// The file that has `.debug_info`, and perhaps `.debug_frame`.
    pub fn elf(&self) -> &Arc<Elf> {
        &self.elf
    }

    pub fn source(&self) -> &DebugSource {
        &self.source
    }

    /// The main file's sections, with the supplement attached. The first call inflates them.
    pub fn main(&self) -> &Arc<Part> {
        self.main.get_or_init(|| {
            let mut dwarf = load(&self.elf, |id| Some(id.name()));
            dwarf.sup = self.supplement().map(|elf| Arc::new(load(elf, |id| Some(id.name()))));
            Part::new(PartId::Main, self.elf.clone(), Arc::new(dwarf), None)
        })
    }

    fn supplement(&self) -> Option<&Arc<Elf>> {
        let find = || {
            self.locator.supplement(&self.elf).inspect_err(|name| {
                let name = printable_path(name);
                let cure = message!["name its directory with ", Term::DebugDir];
                self.locator.warn(message![
                    format!("part of its DWARF is in {name}, which is missing; "),
                    cure
                ]);
            })
        };
        self.supplement.get_or_init(find).as_ref().ok()?.as_ref()
    }

    fn package(&self) -> Option<&Package> {
        let open = |elf: Arc<Elf>| {
            let section = |id: SectionId| Ok::<_, gimli::Error>(section(&elf, id.dwo_name()));
            let dwarf = gimli::DwarfPackage::load(section, heap_reader(Vec::new())).ok()?;
            Some(Package { elf, dwarf })
        };
        // A package has no build id. That of an earlier build has only the units that are unchanged.
        let ids = LazyCell::new(|| self.skeletons().map(|(_, id)| id).collect::<Vec<_>>());
        let rank = |package: Package| {
            let has = |id: &&DwoId| package.dwarf.cu_index.find(id.0).is_some();
            Some((NonZero::new(ids.iter().filter(has).count())?, package))
        };
        let find = || {
            // Split units keep their addresses there.
            (self.elf.section_size(".debug_addr") > 0).then_some(())?;
            let packages = self.locator.packages(&self.elf).filter_map(open).filter_map(rank);
            Some(packages.min_by_key(|&(units, _)| Reverse(units))?.1)
        };
        self.package.get_or_init(find).as_ref()
    }

    /// The offset of each unit that stands for a split one, and that one's id.
    fn skeletons(&self) -> impl Iterator<Item = (usize, DwoId)> {
        let main = self.main();
        main.headers().iter().filter(|header| !holds_type(header)).filter_map(|header| {
            Some((header.offset().0, main.parse_unit(header.clone())?.raw.dwo_id?))
        })
    }

    /// The sections of the split unit `id`, which the compiler wrote to `name` while in `dir`.
    pub fn split_dwarf(
        &self,
        id: DwoId,
        dir: &Path,
        name: &Path,
    ) -> Option<(Arc<Elf>, Arc<Dwarf>)> {
        let main = &self.main().dwarf;
        let packaged = || {
            let package = self.package()?;
            Some((package.elf.clone(), Arc::new(package.dwarf.find_cu(id, main).ok()??)))
        };
        let open = |elf: Arc<Elf>| {
            let mut dwarf = load(&elf, SectionId::dwo_name);
            dwarf.make_dwo(main);
            let part = Part::new(PartId::Main, elf, Arc::new(dwarf), None);
            let same_build = part.compile_unit()?.raw.dwo_id == Some(id);
            same_build.then(|| (part.elf.clone(), part.dwarf.clone()))
        };
        let found = packaged().or_else(|| self.locator.split_files(dir, name).find_map(open));
        if found.is_none() {
            lock(&self.missing_splits).insert(dir.join(name));
        }
        found
    }

    /// One line for all the `.dwo` files that were looked for in vain.
    pub fn missing_splits(&self) -> Option<Message> {
        let missing = lock(&self.missing_splits);
        let first = printable_path(missing.first()?);
        let files = match missing.len() - 1 {
            0 => format!("{first} is"),
            more => format!("{first} and {more} more .dwo files are"),
        };
        let cure = message!["name the build directory with ", Term::DebugDir];
        Some(self.locator.describe(message![files, " missing or of another build; ", cure]))
    }

    /// Whether every file that was looked for has been found.
    pub fn is_whole(&self) -> bool {
        lock(&self.missing_splits).is_empty() && !matches!(self.supplement.get(), Some(Err(_)))
    }

    /// Text that differs whenever [`UnitId`]s and offsets may. A build id is not enough: dwz and
    /// dwp move entries without changing it, and a damaged copy has it too.
    pub fn identity(&self) -> &str {
        self.identity.get_or_init(|| {
            let name = self.elf.build_id().map_or_else(|| format!("{:?}", self.elf.path()), hex);
            let package = self.package().map(|package| package.elf.stamp());
            format!("{name} {:?} {package:?}", self.elf.stamp())
        })
    }

    /// Opens a part afresh. It is freed with the result, which suits a single pass.
    pub fn open_part(&self, id: PartId) -> Option<Arc<Part>> {
        let main = self.main();
        match id {
            PartId::Main => Some(main.clone()),
            PartId::Supplement => {
                Some(Part::new(id, self.supplement()?.clone(), main.dwarf.sup.clone()?, None))
            }
            PartId::Split(offset) => {
                let skeleton = main.parse_unit(main.header(UnitStart::Info(offset))?)?.raw;
                let name = main.dwarf.attr_string(&skeleton, skeleton.dwo_name().ok()??).ok()?;
                let dir = as_path(skeleton.comp_dir.as_deref().unwrap_or_default());
                let (elf, dwarf) = self.split_dwarf(skeleton.dwo_id?, dir, as_path(&name))?;
                Some(Part::new(id, elf, dwarf, Some(skeleton)))
            }
            PartId::PackagedType(row) => {
                let package = self.package()?;
                let dwarf = package.dwarf.tu_sections(row, &main.dwarf).ok()?;
                Some(Part::new(id, package.elf.clone(), Arc::new(dwarf), None))
            }
        }
    }

    fn part(&self, id: PartId) -> Option<Arc<Part>> {
        self.parts.get(id, || self.open_part(id))
    }

    /// The parts that hold whole units and that no skeleton stands for.
    pub fn shared_parts(&self) -> Vec<Arc<Part>> {
        [PartId::Main, PartId::Supplement].into_iter().filter_map(|id| self.part(id)).collect()
    }

    /// The type units of the package.
    pub fn packaged_types(&self) -> impl Iterator<Item = PartId> {
        let count = self.package().map_or(0, |package| {
            let index = &package.dwarf.tu_index;
            // The slots were checked against the size of the section.
            index.unit_count().min(index.slot_count())
        });
        (1..=count).map(PartId::PackagedType)
    }

    /// Drops the package's pages from resident memory.
    pub fn release_package(&self) {
        if let Some(Package { elf, .. }) = self.package() {
            elf.release(elf.bytes());
        }
    }

    pub fn unit(self: &Arc<Self>, id: UnitId) -> Option<Unit> {
        self.unit_in(&self.part(id.part)?, id.start)
    }

    fn unit_in(self: &Arc<Self>, part: &Arc<Part>, start: UnitStart) -> Option<Unit> {
        let data = part.units.get(start, || part.parse_unit(part.header(start)?).map(Arc::new))?;
        Some(Unit { info: self.clone(), part: part.clone(), data })
    }

    /// The unit with the entries of the main part's unit at `offset`, which may be a skeleton.
    pub fn full_unit(self: &Arc<Self>, offset: usize) -> Option<Unit> {
        let unit = self.unit_in(self.main(), UnitStart::Info(offset))?;
        if unit.raw().dwo_id.is_none() {
            return Some(unit);
        }
        let part = self.part(PartId::Split(offset))?;
        self.unit_in(
            &part,
            UnitStart::of(part.headers().iter().find(|header| !holds_type(header))?),
        )
    }

    /// The entry that an attribute of an entry in `from` refers to.
    pub fn resolve(
        self: &Arc<Self>,
        from: &Unit,
        reference: AttributeValue<Reader>,
    ) -> Option<Die> {
        match reference {
            AttributeValue::UnitRef(offset) => from.die(offset),
            AttributeValue::DebugInfoRef(offset) => self.die_in(&from.part, offset),
            AttributeValue::DebugInfoRefSup(offset) => {
                self.die_in(&self.part(PartId::Supplement)?, offset)
            }
            AttributeValue::DebugTypesRef(signature) => {
                self.type_in(&from.part, signature).or_else(|| {
                    let row = self.package()?.dwarf.tu_index.find(signature.0)?;
                    self.type_in(&self.part(PartId::PackagedType(row))?, signature)
                })
            }
            _ => None,
        }
    }

    fn die_in(self: &Arc<Self>, part: &Arc<Part>, offset: gimli::DebugInfoOffset) -> Option<Die> {
        let headers = part.headers();
        let after =
            headers.partition_point(|header| UnitStart::of(header) <= UnitStart::Info(offset.0));
        let header = headers.get(after.checked_sub(1)?)?;
        self.unit_in(part, UnitStart::of(header))?.die(offset.to_unit_offset(header)?)
    }

    fn type_in(self: &Arc<Self>, part: &Arc<Part>, signature: DebugTypeSignature) -> Option<Die> {
        let &(start, offset) = part.signatures().get(&signature)?;
        self.unit_in(part, start)?.die(offset)
    }

    /// Every file that holds some of it. Opens each `.dwo`.
    pub fn paths(&self) -> Vec<PathBuf> {
        let splits = self.skeletons().filter_map(|(at, _)| self.open_part(PartId::Split(at)));
        self.shared_parts()
            .into_iter()
            .chain(splits)
            .map(|part| part.elf.path().to_owned())
            .collect()
    }
}

fn section(elf: &Elf, name: Option<&str>) -> Reader {
    name.and_then(|name| elf.section(name)).unwrap_or_else(|| heap_reader(Vec::new()))
}

fn load(elf: &Elf, name_of: fn(SectionId) -> Option<&'static str>) -> Dwarf {
    // Never read, and large enough to be worth not inflating.
    let unused = [SectionId::DebugMacro, SectionId::DebugMacinfo, SectionId::DebugNames];
    let section =
        |id| Ok::<_, Infallible>(section(elf, name_of(id).filter(|_| !unused.contains(&id))));
    let Ok(dwarf) = Dwarf::load(section);
    dwarf
}
