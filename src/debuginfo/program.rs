//! A target's symbols and DWARF, at the addresses that they have in the process.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::binary::{Binary, DebugFiles};
use super::dwarf::DebugInfo;
use super::locate::DebugSource;
use super::symbols::{Symbol, SymbolTable, manglings_of_variable};
use super::types::Type;
use crate::message::Message;
use crate::progress::Observer;
use crate::target::{Addr, Module, Target};

/// A target and its debug information. Making one reads nothing.
pub struct Program {
    target: Arc<dyn Target>,
    files: Arc<DebugFiles>,
    /// In the order of the target's modules.
    binaries: Vec<OnceLock<Option<Arc<Binary>>>>,
}

/// A variable with static storage.
#[derive(Clone, Debug)]
pub struct Global {
    pub addr: Addr,
    /// `None` if only a symbol names it.
    pub ty: Option<Type>,
}

impl Program {
    pub fn new(target: Arc<dyn Target>, files: Arc<DebugFiles>) -> Self {
        let binaries = target.modules().iter().map(|_| OnceLock::new()).collect();
        Self { target, files, binaries }
    }

    pub fn target(&self) -> &(dyn Target + 'static) {
        &*self.target
    }

    pub fn shared_target(&self) -> Arc<dyn Target> {
        self.target.clone()
    }

    /// Who is told how far long work on this program has come.
    pub fn observer(&self) -> &Observer {
        self.files.observer()
    }

    /// The parsed file of one of the target's modules.
    pub(super) fn binary(&self, module: &Module) -> Option<&Arc<Binary>> {
        let mut modules = self.target.modules().iter().zip(&self.binaries);
        let (_, binary) = modules.find(|(other, _)| other.range == module.range)?;
        binary.get_or_init(|| self.files.binary(module)).as_ref()
    }

    pub(super) fn debug_info(&self, module: &Module) -> Option<&Arc<DebugInfo>> {
        self.binary(module)?.debug_info()
    }

    /// The symbol that contains `at`.
    pub fn symbol_at(&self, at: Addr) -> Option<Symbol> {
        let module = self.target().module_at(at)?;
        let binary = self.binary(module)?;
        let exported = binary.exported_symbols().and_then(|table| table.containing(module, at));
        exported.or_else(|| binary.full_symbols()?.containing(module, at))
    }

    /// The symbol that `module` defines under this name, local or exported.
    pub fn symbol_in(&self, module: &Module, mangled: &str) -> Option<Symbol> {
        self.exported_by(module, mangled)
            .or_else(|| self.binary(module)?.full_symbols()?.named(module, mangled))
    }

    /// The symbol that `module` exports under this name. Unlike a local one, a miss is quick.
    pub fn exported_by(&self, module: &Module, mangled: &str) -> Option<Symbol> {
        self.binary(module)?.exported_symbols()?.named(module, mangled)
    }

    /// The symbols of `module` whose mangled names start with `prefix`, by address. Each call
    /// passes over all of the module's names.
    pub fn symbols_with_prefix(&self, module: &Module, prefix: &str) -> Vec<Symbol> {
        let Some(binary) = self.binary(module) else { return Vec::new() };
        // `strip --keep-symbol` and its like leave a `.symtab` that lacks exported names, and
        // that of `.gnu_debugdata` has none of them.
        let full = binary.full_symbols();
        let is_left_out = |exported: &&SymbolTable| {
            binary.elf().section_size(".gnu_debugdata") > 0
                || full.is_none_or(|full| full.entry_count() < exported.entry_count())
        };
        let tables = binary.exported_symbols().filter(is_left_out).into_iter().chain(full);
        let mut symbols: Vec<_> =
            tables.flat_map(|table| table.with_prefix(module, prefix)).collect();
        symbols.sort_unstable_by(|a, b| (a.addr, &a.name).cmp(&(b.addr, &b.name)));
        symbols.dedup();
        symbols
    }

    /// Where the module's DWARF comes from, if it has any.
    pub fn debug_source(&self, module: &Module) -> Option<DebugSource> {
        Some(self.debug_info(module)?.source().clone())
    }

    /// Text that changes with the module's DWARF, if it has any.
    pub fn debug_identity(&self, module: &Module) -> Option<&str> {
        Some(self.debug_info(module)?.identity())
    }

    /// The module's separate debug file, and its `.dwo`, `.dwp` and dwz files.
    pub fn debug_paths(&self, module: &Module) -> Vec<PathBuf> {
        self.binary(module).map(|binary| binary.debug_paths()).unwrap_or_default()
    }

    /// The definition of a class, struct, union or enum, named as a compiler or a demangler
    /// spells it. The first call indexes the module; after that a miss is one binary search.
    pub fn class_in(&self, module: &Module, qualified_name: &str) -> Option<Type> {
        self.debug_info(module)?.class(qualified_name)
    }

    /// The variable `x`, `ns::x` or `Class::x`, from the first module that has one.
    pub fn global(&self, name: &str) -> Option<Global> {
        let name = name.strip_prefix("::").unwrap_or(name);
        let manglings = manglings_of_variable(name);
        let modules = self.target.modules();
        let described = |module: &Module| {
            let (addr, ty) = self.debug_info(module)?.variable(name)?;
            Some(Global { addr: module.to_runtime(addr), ty })
        };
        modules.iter().find_map(|module| {
            described(module).or_else(|| {
                let symbol = manglings.iter().find_map(|name| self.symbol_in(module, name))?;
                // An executable holds copies of the libraries' variables that it uses, and
                // only the library describes them.
                let exports = |module: &&Module| self.exported_by(module, &symbol.name).is_some();
                let original = || modules.iter().filter(exports).find_map(described)?.ty;
                Some(Global { addr: symbol.addr, ty: exports(&module).then(original).flatten() })
            })
        })
    }

    /// The module's variables that have this one's name, as each file's `static` may. It is among
    /// them, unless symbols were stripped.
    pub fn namesakes(&self, global: &Global) -> Vec<Addr> {
        let (Some(module), Some(own)) =
            (self.target.module_at(global.addr), self.symbol_at(global.addr))
        else {
            return Vec::new();
        };
        let alike = self.symbols_with_prefix(module, &own.name).into_iter();
        alike.filter(|symbol| symbol.name == own.name).map(|symbol| symbol.addr).collect()
    }

    /// The definition of a declared type, from its own module or else from another. Any other
    /// type is its own.
    pub fn complete(&self, ty: &Type) -> Option<Type> {
        self.complete_in(self.target.modules().iter(), ty)
    }

    /// The same from its own module or one of these, which are indexed in turn.
    pub fn complete_in<'m>(
        &self,
        modules: impl Iterator<Item = &'m Module>,
        ty: &Type,
    ) -> Option<Type> {
        ty.complete(modules.filter_map(|module| self.debug_info(module)))
    }

    /// What the questions asked so far have found amiss, one line each.
    pub fn warnings(&self) -> Vec<Message> {
        let opened = self.binaries.iter().filter_map(|binary| binary.get()?.as_ref());
        opened.flat_map(|binary| binary.warnings()).collect()
    }
}
