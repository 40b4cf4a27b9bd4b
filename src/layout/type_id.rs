//! Which C++ class a `mlir::TypeID` names.
//!
//! A TypeID is an address. Most are the address of `TypeIDResolver<T>::id`. The rest are
//! allocated by name at run time, and `TypeIDResolver<T>::resolveTypeID()::id` points to them.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::functions::stripped::NULL_TYPE;
use crate::debuginfo::{Program, Symbol, copy_relocations};
use crate::target::{Addr, Module};

const RESOLVER: &str = "mlir::detail::TypeIDResolver<";
/// How the mangled names of the two kinds of variable start.
const OWNED_PREFIX: &str = "_ZN4mlir6detail14TypeIDResolverI";
const BY_NAME_PREFIX: &str = "_ZZN4mlir6detail14TypeIDResolverI";
/// Every copy of MLIR defines this one.
const INTEGER_TYPE_ID: &str = "_ZN4mlir6detail14TypeIDResolverINS_11IntegerTypeEvE2idE";

/// Resolves the TypeIDs of one stopped process.
#[derive(Default)]
pub struct TypeIds {
    by_name: OnceLock<FxHashMap<Addr, Symbol>>,
}

impl TypeIds {
    /// The class that `id` names. The first miss reads every TypeID that is registered by name.
    pub fn class(&self, program: &Program, id: Addr) -> Option<String> {
        if program.target().module_at(id).is_some() {
            return owned_class(program, id);
        }
        class_of_symbol(self.by_name.get_or_init(|| registered_by_name(program)).get(&id)?)
    }
}

/// The class of a TypeID that is the address of a variable.
pub(super) fn owned_class(program: &Program, id: Addr) -> Option<String> {
    class_of_symbol(&program.symbol_at(id).filter(|symbol| symbol.addr == id)?)
}

fn registered_by_name(program: &Program) -> FxHashMap<Addr, Symbol> {
    let target = program.target();
    (target.modules().iter().filter(|module| may_hold_mlir(module)))
        .flat_map(|module| program.symbols_with_prefix(module, BY_NAME_PREFIX))
        .filter_map(|symbol| Some((target.pointer(symbol.addr).ok()?.non_null()?, symbol)))
        .collect()
}

fn class_of_symbol(symbol: &Symbol) -> Option<String> {
    class_of_variable(&symbol.demangled()).map(String::from)
}

fn class_of_variable(variable: &str) -> Option<&str> {
    let arguments = variable.strip_prefix(RESOLVER)?;
    let end = arguments.rfind(", void>::").or_else(|| arguments.rfind(">::"))?;
    Some(&arguments[..end])
}

/// Whether `module` is worth searching: the system's libraries are not, though their debug
/// information may well be installed.
pub fn may_hold_mlir(module: &Module) -> bool {
    module.file.is_ok() && !is_system(module)
}

/// Whether it is one of the libraries that a program of any kind loads.
pub fn is_system(module: &Module) -> bool {
    const SYSTEM: [&str; 9] = [
        "ld-linux",
        "libc.",
        "libc-",
        "libm.",
        "libstdc++",
        "libgcc",
        "libpthread",
        "libpython",
        "libasan",
    ];
    let name = module.path.file_name().unwrap_or_default().to_string_lossy();
    SYSTEM.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether `module` holds a copy of MLIR's core. Without symbols, its constants are searched.
pub fn holds_mlir(program: &Program, module: &Module) -> bool {
    own_integer_type_id(program, module).is_some()
        || may_hold_mlir(module) && program.has_string(module, NULL_TYPE)
}

/// Whether `module` holds an MLIR from before release 15, which moved these ops to `func`.
pub fn is_too_old(program: &Program, module: &Module) -> bool {
    holds_mlir(program, module)
        && ["builtin.func", "std.return"].iter().any(|op| program.has_string(module, op))
}

/// Where `module` defines the builtin TypeIDs, if it holds a copy of MLIR's core.
pub(super) fn own_integer_type_id(program: &Program, module: &Module) -> Option<Addr> {
    program.symbol_in(module, INTEGER_TYPE_ID).map(|symbol| symbol.addr)
}

/// The classes whose TypeID is defined by more than one module, with those modules. Where the
/// dynamic linker does not merge the definitions, `isa<T>` fails across the boundary.
pub fn duplicate_type_ids(program: &Program) -> Vec<(String, Vec<&Module>)> {
    let mut definitions = BTreeMap::<String, (Symbol, Vec<&Module>)>::new();
    for module in program.target().modules().iter().filter(|module| may_hold_mlir(module)) {
        let copies = copy_relocations(module);
        for symbol in program.symbols_with_prefix(module, OWNED_PREFIX) {
            let is_local_class = symbol.name.contains("_GLOBAL__N_");
            if symbol.name.ends_with("E2idE") && !is_local_class && !copies.contains(&symbol.addr) {
                let (_, modules) =
                    definitions.entry(symbol.name.clone()).or_insert((symbol, Vec::new()));
                if !modules.iter().any(|seen| std::ptr::eq(*seen, module)) {
                    modules.push(module);
                }
            }
        }
    }
    (definitions.into_values())
        .filter(|(_, modules)| modules.len() > 1)
        .filter_map(|(symbol, modules)| Some((class_of_symbol(&symbol)?, modules)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::class_of_variable;

    #[test]
    fn both_kinds_of_variable_name_their_class() {
        let owned = "mlir::detail::TypeIDResolver<mlir::IntegerType, void>::id";
        assert_eq!(class_of_variable(owned), Some("mlir::IntegerType"));
        let by_name = "mlir::detail::TypeIDResolver<a::B<int, void>, void>::resolveTypeID()::id";
        assert_eq!(class_of_variable(by_name), Some("a::B<int, void>"));
        assert_eq!(class_of_variable("main"), None);
    }
}
