//! One executable or library, with the symbols and DWARF that belong to it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::cache::Cache;
use super::dwarf::DebugInfo;
use super::elf::{self, Elf};
use super::locate::{DebugOptions, DebugSource, Locator, Settings, has_dwarf};
use super::lock;
use super::symbols::SymbolTable;
use super::types::Type;
use super::unwind::Tables;
use crate::escape::{printable, printable_path};
use crate::message::Message;
use crate::progress::Observer;
use crate::target::{Module, ModuleFile};

/// The binaries parsed so far. It outlives targets, so a debugger keeps it from stop to stop.
pub struct DebugFiles {
    settings: Arc<Settings>,
    binaries: Mutex<FxHashMap<PathBuf, Arc<Binary>>>,
}

impl DebugFiles {
    pub fn new(options: DebugOptions) -> Arc<Self> {
        let cache = Cache::new(options.cache_dir.clone());
        Self::with_settings(Settings { options, cache })
    }

    pub(super) fn with_settings(settings: Settings) -> Arc<Self> {
        Arc::new(Self { settings: Arc::new(settings), binaries: Mutex::default() })
    }

    pub(super) fn observer(&self) -> &Observer {
        &self.settings.options.observer
    }

    /// `None` if the module's file is missing or unreadable.
    pub(super) fn binary(&self, module: &Module) -> Option<Arc<Binary>> {
        let file = module.file.as_ref().ok()?;
        let mut binaries = lock(&self.binaries);
        // The user may rebuild the program without leaving the debugger.
        let current = |binary: &&Arc<Binary>| {
            let elf = binary.elf();
            elf.stamp() == elf::stamp(&file.path)
                && module.build_id.as_deref().is_none_or(|id| elf.build_id() == Some(id))
        };
        if let Some(binary) = binaries.get(&file.path).filter(current) {
            return Some(binary.clone());
        }
        let binary = Binary::new(self.settings.clone(), Elf::new(file.clone())?, &module.path);
        let binary = Arc::new(binary);
        binaries.insert(file.path.clone(), binary.clone());
        Some(binary)
    }
}

/// A module's file. It holds no runtime addresses, so it serves any process that loads it.
pub struct Binary {
    locator: Arc<Locator>,
    separate: OnceLock<Option<(Arc<Elf>, DebugSource)>>,
    exported: OnceLock<Option<SymbolTable>>,
    full: OnceLock<Option<SymbolTable>>,
    debug_info: OnceLock<Option<Arc<DebugInfo>>>,
    pub(super) unwind_tables: Tables,
    /// See [`Program::cached`](super::Program::cached).
    pub(super) learned: Mutex<FxHashMap<String, Arc<[u8]>>>,
}

impl Binary {
    pub(super) fn new(settings: Arc<Settings>, elf: Arc<Elf>, known_as: &Path) -> Self {
        Self {
            locator: Arc::new(Locator::new(settings, elf, known_as)),
            separate: OnceLock::new(),
            exported: OnceLock::new(),
            full: OnceLock::new(),
            debug_info: OnceLock::new(),
            unwind_tables: Tables::default(),
            learned: Mutex::default(),
        }
    }

    /// The file that was loaded, which has `.eh_frame`.
    pub(super) fn elf(&self) -> &Arc<Elf> {
        self.locator.module()
    }

    pub(super) fn cache(&self) -> &Cache {
        &self.locator.settings.cache
    }

    fn separate(&self) -> Option<&(Arc<Elf>, DebugSource)> {
        self.separate.get_or_init(|| self.locator.separate()).as_ref()
    }

    pub(super) fn exported_symbols(&self) -> Option<&SymbolTable> {
        self.exported
            .get_or_init(|| SymbolTable::exported(self.elf(), Cache::new(self.cache().dir.clone())))
            .as_ref()
    }

    /// Symbols alone never cause a download.
    pub(super) fn full_symbols(&self) -> Option<&SymbolTable> {
        let full = |elf: &Arc<Elf>| SymbolTable::full(elf, Cache::new(self.cache().dir.clone()));
        let find = || {
            (full(self.elf()).or_else(|| full(&self.separate()?.0)))
                .or_else(|| full(&self.elf().mini_debug_info()?))
        };
        self.full.get_or_init(find).as_ref()
    }

    /// Finds the file that has the DWARF, and reads none of it.
    pub(super) fn debug_info(&self) -> Option<&Arc<DebugInfo>> {
        let find = || {
            let usable = |(elf, _): &(Arc<Elf>, DebugSource)| has_dwarf(elf);
            let embedded = (self.elf().clone(), DebugSource::Embedded(self.elf().path().into()));
            let (elf, source) = Some(embedded)
                .filter(usable)
                .or_else(|| self.separate().cloned().filter(usable))
                .or_else(|| self.locator.downloaded().filter(usable))?;
            log::info!("the DWARF of {} is in {source}", printable_path(self.elf().path()));
            Some(Arc::new(DebugInfo::new(self.locator.clone(), elf, source)))
        };
        self.debug_info.get_or_init(find).as_ref()
    }

    /// Every file besides its own that the module's symbols and DWARF come from.
    pub(super) fn debug_paths(&self) -> Vec<PathBuf> {
        let mut paths = self.debug_info().map(|info| info.paths()).unwrap_or_default();
        if self.elf().section_size(".symtab") == 0 {
            paths.extend(self.separate().map(|(elf, _)| elf.path().to_owned()));
        }
        paths.retain(|path| path != self.elf().path());
        paths.sort_unstable();
        paths.dedup();
        paths
    }

    /// What has been found amiss so far.
    pub(super) fn warnings(&self) -> Vec<Message> {
        let mut warnings = self.locator.warnings();
        let info = self.debug_info.get().and_then(Option::as_ref);
        warnings.extend(info.and_then(|info| info.missing_splits()));
        let separate = info.map(|info| info.elf()).filter(|elf| elf.path() != self.elf().path());
        for elf in separate.into_iter().chain([self.elf()]) {
            warnings.extend(elf.unreadable_sections().map(|name| {
                let path = printable_path(elf.path());
                let cause = "is damaged, or compressed in an unknown way";
                format!("{path}: its section {} {cause}, and is not used", printable(name)).into()
            }));
        }
        warnings
    }
}

/// Why a file's types cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {source}", printable_path(path))]
    Unreadable { path: PathBuf, source: std::io::Error },
    #[error("{} is not a 64-bit little-endian ELF file", printable_path(.0))]
    NotElf(PathBuf),
    #[error("{} has no DWARF; compile it with -g", printable_path(.0))]
    NoDwarf(PathBuf),
}

/// The types of a linked file that no process has loaded.
pub struct FileTypes(Arc<DebugInfo>);

/// Opens a file for its types alone. It is read once, so nothing is cached or downloaded.
pub fn classes_of_file(path: &Path) -> Result<FileTypes, Error> {
    let file =
        ModuleFile::open(path).map_err(|source| Error::Unreadable { path: path.into(), source })?;
    let elf = Elf::new(Arc::new(file)).ok_or_else(|| Error::NotElf(path.into()))?;
    let binary = Binary::new(Arc::default(), elf, path);
    binary.debug_info().cloned().map(FileTypes).ok_or_else(|| Error::NoDwarf(path.into()))
}

impl FileTypes {
    /// The definition of a class, struct, union or enum.
    pub fn class(&self, qualified_name: &str) -> Option<Type> {
        self.0.class(qualified_name)
    }

    /// The definition of a declared type. Any other type is its own.
    pub fn complete(&self, ty: &Type) -> Option<Type> {
        ty.complete([&self.0])
    }
}
