//! Where each field of an MLIR or LLVM class lies, which class a TypeID names, and how a
//! release's printer differs. This is the only home of offsets.
//!
//! Layouts are chosen for each `MLIRContext`, since a process may hold several copies of MLIR.
//! The target's DWARF wins, class by class. Release builds lack it for most of MLIR, so the
//! rest comes from layout files: one for each release, measured from its headers by
//! [`generate`], and `data/private.toml` for the classes that no header defines. A release is
//! recognised by the builtin classes that the context has registered, and its layouts are
//! tested on objects that every context holds. No version string decides.

mod builtin;
mod census;
mod classes;
mod drivers;
mod dwarf;
pub mod events;
mod float;
pub mod functions;
mod generate;
mod handles;
pub mod llvm;
pub mod names;
mod nesting;
mod quirks;
mod release;
mod schema;
mod select;
mod structure;
mod type_id;

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use builtin::{Builtin, BuiltinClass, Family};
pub use census::Dialect;
pub use classes::Origin;
pub use drivers::{operation_state, pass, pass_manager, pattern, recovery, small_string, symbols};
#[cfg(fuzzing)]
pub use dwarf::describe;
pub use float::{FLOAT_FORMATS, FloatFormat, NonFinite};
pub use generate::{GenerateError, generate};
pub use handles::{
    Access, Container, CxxType, Described, Evidence, HANDLE_WORDS, HandleClass, HandleKind,
};
pub use quirks::Quirks;
pub use release::{Catalog, LayoutFileError};
pub use schema::{Class, Element, Field, Shape, Slot};
pub use select::{ContextLead, LeadFinder};
pub use structure::{Links, OperandLayout, OperationLayout, Structure};
pub use type_id::{TypeIds, duplicate_type_ids, may_hold_mlir, own_integer_type_id};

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
    #[error(
        "this MLIR keeps no names for its types (it is older than 18) and its TypeID symbols \
         were stripped"
    )]
    NoTypeNames,
    #[error("no known layout of {0} fits this MLIR")]
    Class(&'static str),
    #[error("{0}")]
    NoLayout(#[from] NoLayout),
}

impl Undecodable {
    /// The cause, and its cure.
    pub fn message(&self) -> Message {
        let cure = match self {
            Self::DamagedContext => Message::default(),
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
    pub quirks: Quirks,
    /// The release that fits best.
    pub llvm: u32,
    /// An address in the module that holds this copy of MLIR's core.
    pub mlir_core: Addr,
    /// As they were when the layouts were chosen.
    pub dialects: BTreeSet<Dialect>,
    pub dialect_class: Arc<Class>,
    /// `AbstractType` and `AbstractAttribute` agree on every field that is read.
    pub abstract_class: Arc<Class>,
    families: FxHashMap<Addr, Family>,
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
        (self.dialects.iter().filter(|dialect| dialect.name == "builtin"))
            .any(|was| Dialect::at(target, &self.dialect_class, was.addr).as_ref() == Some(was))
    }

    pub fn class(&self, program: &Program, name: &str) -> Result<Arc<Class>, NoLayout> {
        Ok(self.classes.get(program, name)?.0)
    }

    /// Whether the abstract at `addr` is a type's or an attribute's, if the context said.
    pub fn family(&self, addr: Addr) -> Option<Family> {
        self.families.get(&addr).copied()
    }

    /// The name and layout of the storage behind a dialect's type or attribute class.
    pub fn storage_of(&self, program: &Program, class: &str) -> Option<(String, Arc<Class>)> {
        let declared = (self.classes.dwarf_type(program, class))
            .and_then(|(handle, _)| dwarf::storage_of(&handle))
            .map(|storage| storage.name());
        let (namespace, name) = class.rsplit_once("::").unwrap_or(("", class));
        let conventional =
            [format!("{namespace}::detail::{name}Storage"), format!("{class}Storage")];
        declared.into_iter().chain(conventional).find_map(|name| {
            let layout = self.class(program, name.trim_start_matches("::")).ok()?;
            Some((name, layout))
        })
    }

    /// The `Properties` struct that ODS generates for an op class.
    pub fn properties_of(&self, program: &Program, class: &str) -> Option<Arc<Class>> {
        let (namespace, name) = class.rsplit_once("::").unwrap_or(("", class));
        let name = format!("{namespace}::detail::{name}GenericAdaptorBase::Properties");
        self.class(program, name.trim_start_matches("::")).ok()
    }

    /// Where the layout of each of this release's classes comes from.
    pub fn origins(&self, program: &Program) -> Vec<(String, Origin)> {
        let best = self.classes.releases.first();
        let mut names: BTreeSet<String> = names::PUBLIC.map(String::from).into();
        for release in best.iter() {
            names.extend(release.classes.keys().cloned());
            let classes = release.builtins.iter().map(|class| format!("mlir::{class}"));
            names.extend(classes.filter_map(|class| BuiltinClass::of_class(&class)?.storage()));
        }
        let nested_as = self.structure.nestings.surprise().and_then(|proven| {
            self.classes.releases.iter().find(|release| release.nesting() == Some(proven))
        });
        let origin = |name: &str| match nested_as {
            Some(release) if [names::BLOCK, names::REGION].contains(&name) => {
                Some(release.origin())
            }
            _ => Some(self.classes.get(program, name).ok()?.1),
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
