//! Finds a function of MLIR in a module. It needs no context, so a module that has only just been
//! loaded will do.

pub(super) mod stripped;
mod table;

pub use table::*;

use super::may_hold_mlir;
use crate::debuginfo::{Program, Symbol};
use crate::target::{Addr, Module, Target};

/// A function of MLIR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// For people.
    pub name: &'static str,
    /// Its mangled names, newest first. One that ends in `*` stands for all that start so.
    manglings: &'static [&'static str],
}

impl Function {
    pub const fn new(name: &'static str, manglings: &'static [&'static str]) -> Self {
        Self { name, manglings }
    }

    /// Where `module` defines it, by its symbol or else by its code. A mangling with a `*` costs a
    /// pass over the module's names.
    pub fn find(self, program: &Program, module: &Module) -> Option<Symbol> {
        if !may_hold_mlir(module) {
            return None;
        }
        let named = self.manglings.iter().find_map(|mangling| match mangling.strip_suffix('*') {
            Some(prefix) => (program.symbols_with_prefix(module, prefix).into_iter())
                .find(|symbol| is_whole_function(&symbol.name)),
            None => program.symbol_in(module, mangling),
        });
        let how = if named.is_some() { "symbol" } else { "code" };
        let found = named.or_else(|| self.recognised(program, module));
        let (name, path) = (self.name, module.path.display());
        match &found {
            Some(symbol) => log::debug!("{name} is at {} in {path}, by its {how}", symbol.addr),
            None => log::trace!("{name} is not in {path}"),
        }
        found
    }

    /// Whether `symbol` is its mangled name, or that of a part which the compiler split off.
    pub fn is_named(self, symbol: &str) -> bool {
        self.manglings.iter().any(|mangling| symbol.starts_with(mangling.trim_end_matches('*')))
    }
}

/// Not a `.cold` part, nor a clone with other parameters. ThinLTO's suffix only renames.
fn is_whole_function(name: &str) -> bool {
    name.split_once('.').is_none_or(|(_, suffix)| {
        suffix.strip_prefix("llvm.").is_some_and(|number| !number.contains('.'))
    })
}

/// One copy of MLIR. A process may hold several, whose objects must not be mixed.
#[derive(Clone, Copy)]
pub struct Library<'a> {
    pub program: &'a Program,
    /// The module that holds its core code.
    pub core: &'a Module,
}

impl Library<'_> {
    /// Looks in the core module, then in the modules that are no copy of their own: a build with
    /// `BUILD_SHARED_LIBS` spreads one copy over many.
    pub fn find(&self, function: Function) -> Option<Symbol> {
        let exported = |module, function: Function| {
            function.manglings.iter().find_map(|name| self.program.exported_by(module, name))
        };
        function.find(self.program, self.core).or_else(|| {
            self.program.target().modules().iter().find_map(|module| {
                exported(module, function).filter(|_| exported(module, NEW_FLAGS).is_none())
            })
        })
    }

    /// See [`Function::candidates`].
    pub fn candidates(&self, function: Function) -> Vec<Symbol> {
        function.candidates(self.program, self.core)
    }

    /// The pointer to the printer's command-line options, if the process registered them.
    ///
    /// It is a `static` that stripped libraries do not name. The flags' constructor reads it
    /// first of all, so it is among the addresses in that code, and is known by what it points
    /// to: an `llvm::cl::opt` whose name starts with `mlir-`.
    pub fn command_line_options(&self) -> Option<Addr> {
        const CODE_TO_SEARCH: u64 = 512;
        const WORDS_BEFORE_NAME: u64 = 8;
        let target: &dyn Target = self.program.target();
        let is_options = |variable: &Addr| {
            let is_name =
                |at| target.pointer(at).and_then(|name| target.array(name)) == Ok(*b"mlir-");
            variable.0.is_multiple_of(8)
                && target.mapping_at(*variable).is_some_and(|mapping| mapping.writable)
                && target.pointer(*variable).is_ok_and(|options| {
                    (1..=WORDS_BEFORE_NAME).any(|word| is_name(options + word * 8))
                })
        };
        let constructors = self.find(NEW_FLAGS).into_iter().chain(self.candidates(NEW_FLAGS));
        let code =
            |it: Symbol| (0..it.size.min(CODE_TO_SEARCH)).map(move |offset| it.addr + offset);
        constructors.flat_map(code).find_map(|at| {
            let operand = target.u32(at).ok()?;
            let relative = at + 4 + operand as i32 as u64;
            // Relative to the instruction's end, which an immediate byte may precede; or absolute.
            [relative, relative + 1, Addr(operand.into())].into_iter().find(is_options)
        })
    }
}
