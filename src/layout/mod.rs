//! Where each field of an MLIR or LLVM class lies, which class a TypeID names, and how a
//! release's printer differs. This is the only home of offsets.
//!
//! Layouts are chosen for each `MLIRContext`, since a process may hold several copies of MLIR.
//! The target's DWARF wins, class by class. Release builds lack it for most of MLIR, so the
//! rest comes from layout files: one for each release, measured from its headers by
//! [`generate`], and `data/private.toml` for the classes that no header defines. The builtin
//! classes that a context has registered say which release to try first. Then each class is
//! tested on its own, on objects that every context holds or on the first that is met, and each
//! quirk of the printer has its own evidence. So a build from between two releases is read too.

pub mod applicator;
pub mod breakpoints;
mod builtin;
mod census;
mod choice;
mod classes;
pub mod composites;
pub mod conversion;
mod drivers;
mod dwarf;
#[allow(dead_code, reason = "only the agent names the callbacks")]
mod event_kind;
pub mod events;
#[allow(dead_code, reason = "parts of it are for the agent alone")]
pub mod flat;
mod flatten;
mod float;
pub mod frames;
pub mod functions;
mod generate;
pub mod generic_name;
mod handles;
pub mod llvm;
pub mod names;
mod nesting;
pub mod printing_flags;
mod quirks;
mod registry;
mod release;
mod samples;
mod schema;
mod select;
mod structure;
mod tally;
mod type_id;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

pub use builtin::{Builtin, BuiltinClass, Family};
pub use census::Dialect;
pub use choice::{Fit, Provenance};
pub use classes::{ClassChoice, Origin};
pub use drivers::{
    lexer, operation_state, pass, pass_manager, recovery, small_string, std_function, symbols,
};
#[cfg(fuzzing)]
pub use dwarf::describe;
pub use flat::pattern;
pub use float::{FLOAT_FORMATS, FloatFormat, NonFinite};
pub use generate::generate;
pub use handles::{
    Access, Container, CxxType, Described, Evidence, HANDLE_WORDS, HandleClass, HandleKind,
};
pub use quirks::{Finding, Quirk, Quirks};
pub use release::{Catalog, LayoutFileError};
pub use samples::{Operands, Samples};
pub use schema::{Class, Element, Field, Shape, Slot};
pub use select::{ContextLead, LeadFinder};
pub use structure::{Links, OperandLayout, OperationLayout, Structure};
pub use tally::Tallies;
pub use type_id::{TypeIds, duplicate_type_ids, holds_mlir, is_system, is_too_old, may_hold_mlir};

use crate::debuginfo::Program;
use crate::escape::printable;
use crate::message::{Message, Term, message};
use crate::target::{Addr, Target};

/// A class or field that nothing describes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no layout for {0}")]
pub struct NoLayout(Arc<String>);

impl NoLayout {
    pub fn class(class: &str) -> Self {
        Self(Arc::new(printable(class)))
    }

    pub fn field(class: &str, field: &str) -> Self {
        Self::class(&format!("{class}::{field}"))
    }
}

/// Why a context cannot be decoded.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Undecodable {
    #[error("its MLIRContext is damaged, or was being destroyed")]
    DamagedContext,
    #[error("its MLIRContext was destroyed")]
    Destroyed,
    #[error(
        "this MLIR keeps no names for its types (it is older than 18) and its TypeID symbols \
         were stripped"
    )]
    NoTypeNames,
    #[error("this MLIR is older than release 15, the first that irdump reads")]
    TooOld,
    #[error("no known layout of {0} fits this MLIR")]
    Class(&'static str),
    #[error("{0}")]
    NoLayout(#[from] NoLayout),
}

impl Undecodable {
    /// The cause, and its cure.
    pub fn message(&self) -> Message {
        let cure = match self {
            Self::DamagedContext | Self::Destroyed | Self::TooOld => Message::default(),
            Self::NoTypeNames => {
                message!["; supply the unstripped binary with ", Term::Exe, " or ", Term::DebugDir]
            }
            Self::Class(_) | Self::NoLayout(_) => message![
                "; run `irdump layouts` on this build's headers and pass the result with ",
                Term::Layouts
            ],
        };
        message![self.to_string(), cure]
    }
}

/// The layouts of one context. They hold no target memory, so they outlive a debugger's stop.
pub struct Layouts {
    pub structure: Structure,
    pub containers: llvm::Containers,
    pub quirks: Quirks,
    pub tallies: Mutex<Tallies>,
    /// The release that fits best.
    pub llvm: u32,
    /// Whether the library is named for that release too, as a build from trunk is not.
    pub is_release: bool,
    /// An address in the module that holds this copy of MLIR's core.
    pub mlir_core: Addr,
    /// As they were when the layouts were chosen.
    pub dialects: BTreeSet<Dialect>,
    pub dialect_class: Arc<Class>,
    /// `AbstractType` and `AbstractAttribute` agree on every field that is read.
    pub abstract_class: Arc<Class>,
    families: FxHashMap<Addr, Family>,
    /// By the address of their abstract.
    builtins: FxHashMap<Addr, BuiltinClass>,
    registry: registry::Registry,
    /// The type `i1`.
    boolean: Option<Addr>,
    classes: classes::Classes,
}

impl Layouts {
    /// Chooses the layouts for the context that `seed` belongs to. This reads a few hundred
    /// kilobytes of the target, and indexes its DWARF.
    pub fn select(
        program: &Program,
        catalog: &Catalog,
        seed: &ContextLead,
    ) -> Result<Self, Undecodable> {
        select::select(program, catalog, seed)
    }

    /// Whether their context is still there, at a later stop of the same process.
    pub fn still_hold(&self, target: &dyn Target) -> bool {
        (self.dialects.iter().filter(|dialect| dialect.name == "builtin")).any(|was| {
            Dialect::at(target, &self.dialect_class, was.addr).as_ref() == Some(was)
                && !self.registry.has_moved(target, was.context)
        })
    }

    /// The proven layout of a class, or else the likeliest.
    pub fn class(&self, program: &Program, name: &str) -> Result<Arc<Class>, NoLayout> {
        Ok(self.choice(program, name)?.best().clone())
    }

    /// Every known layout of a class, for an object to decide between.
    pub fn choice(&self, program: &Program, name: &str) -> Result<Arc<ClassChoice>, NoLayout> {
        self.classes.choice(program, name)
    }

    /// Whether the abstract at `addr` is a type's or an attribute's, if the context said.
    pub fn family(&self, addr: Addr) -> Option<Family> {
        self.families.get(&addr).copied()
    }

    /// The name and layout of the storage behind a dialect's type or attribute class.
    pub fn storage_of(&self, program: &Program, class: &str) -> Option<(String, Arc<ClassChoice>)> {
        let declared = (self.classes.dwarf_type(program, class))
            .and_then(|handle| dwarf::storage_of(&handle))
            .map(|storage| storage.name());
        let (namespace, name) = class.rsplit_once("::").unwrap_or(("", class));
        let conventional =
            [format!("{namespace}::detail::{name}Storage"), format!("{class}Storage")];
        declared.into_iter().chain(conventional).find_map(|name| {
            let layout = self.choice(program, name.trim_start_matches("::")).ok()?;
            Some((name, layout))
        })
    }

    /// The `Properties` struct that ODS generates for an op class.
    pub fn properties_of(&self, program: &Program, class: &str) -> Option<Arc<Class>> {
        let (namespace, name) = class.rsplit_once("::").unwrap_or(("", class));
        let name = format!("{namespace}::detail::{name}GenericAdaptorBase::Properties");
        self.class(program, name.trim_start_matches("::")).ok()
    }

    /// Where the layout of each of this release's classes comes from, and what has proven it so far.
    pub fn origins(&self, program: &Program) -> Vec<(String, Provenance)> {
        let best = self.classes.releases.first();
        let mut names: BTreeSet<String> = names::PUBLIC.map(String::from).into();
        for release in best.iter() {
            names.extend(release.classes.keys().cloned());
            let classes = release.builtins.iter().map(|class| format!("mlir::{class}"));
            names.extend(classes.filter_map(|class| BuiltinClass::of_class(&class)?.storage()));
        }
        let Structure { operations, nestings, .. } = &self.structure;
        let origin = |name: &str| {
            let own = self.choice(program, name).ok()?.provenance();
            Some(match name {
                names::OPERATION => operations.provenance(),
                names::REGION if nestings.is_likeliest() => {
                    Provenance { origin: own.origin, ..nestings.provenance() }
                }
                names::BLOCK | names::REGION => nestings.provenance(),
                _ => own,
            })
        };
        names.iter().filter_map(|name| Some((name.clone(), origin(name)?))).collect()
    }
}

/// The name that an abstract type or attribute was registered under, in releases that keep it.
pub fn registered_name(target: &dyn Target, class: &Class, addr: Addr) -> Option<String> {
    const MAX_NAME: u64 = 512;
    llvm::string(target, addr + class.offset("name")?, MAX_NAME).map(printable)
}

/// The distinct layouts that `mlir::Operation` may have in `program`: those of the releases,
/// then those in its DWARF, which is only read if the caller goes that far.
pub fn operation_layouts<'a>(
    program: &'a Program,
    catalog: &'a Catalog,
) -> impl Iterator<Item = OperationLayout> + 'a {
    let in_dwarf = (program.target().modules().iter())
        .filter(|module| type_id::may_hold_mlir(module))
        .filter_map(|module| program.class_in(module, names::OPERATION))
        .filter_map(|ty| dwarf::describe(&ty, &|ty| program.complete(ty)))
        .map(|described| Arc::new(described.class));
    (catalog.variants(names::OPERATION).into_iter().cloned().chain(in_dwarf))
        .filter_map(|class| OperationLayout::of(class).ok())
}
