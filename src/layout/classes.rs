//! Finds a class's layout: in the target's DWARF first, then in the releases that fit it best.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::choice::{Choice, Fit};
use super::dwarf::Described;
use super::release::Release;
use super::schema::{Class, Shape};
use super::{NoLayout, dwarf, names};
use crate::debuginfo::{Program, Type};
use crate::escape::printable_path;
use crate::target::Module;

/// Where a layout came from.
#[derive(Clone, Debug)]
pub enum Origin {
    Dwarf(PathBuf),
    BuiltIn(u32),
    File(PathBuf),
    /// No description fitted, but the target's own objects showed where the fields are.
    Inferred,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dwarf(module) => write!(f, "DWARF of {}", printable_path(module)),
            Self::BuiltIn(llvm) => write!(f, "built-in (MLIR {llvm})"),
            Self::File(path) => write!(f, "layout file {}", printable_path(path)),
            Self::Inferred => f.write_str("inferred from memory"),
        }
    }
}

pub(super) type Sourced = (Arc<Class>, Origin);

/// Every known layout of one class.
pub type ClassChoice = Choice<Arc<Class>>;

pub(super) struct Classes {
    /// The modules whose DWARF describes this copy of MLIR.
    modules: FxHashSet<OsString>,
    /// Of all those, since one may define what another only declares.
    identity: u64,
    /// Best fit first.
    pub releases: Vec<Arc<Release>>,
    chosen: Mutex<BTreeMap<String, Option<Arc<ClassChoice>>>>,
}

impl Classes {
    pub fn new(modules: Vec<&Module>, releases: Vec<Arc<Release>>) -> Self {
        let ids = modules.iter().map(|module| FxBuildHasher.hash_one(&module.build_id));
        Self {
            identity: ids.fold(0, u64::wrapping_add),
            modules: modules.into_iter().map(|module| module.path.clone().into()).collect(),
            releases,
            chosen: Mutex::default(),
        }
    }

    /// Every known layout of a class, and which of them has been proven.
    pub fn choice(&self, program: &Program, name: &str) -> Result<Arc<ClassChoice>, NoLayout> {
        let mut chosen = self.chosen.lock().unwrap_or_else(PoisonError::into_inner);
        if !chosen.contains_key(name) {
            let choice = Choice::among(self.candidates(program, name));
            chosen.insert(name.to_owned(), choice.map(Arc::new));
        }
        chosen.get(name).cloned().flatten().ok_or_else(|| NoLayout::class(name))
    }

    /// Leaves a class this layout alone, for `evidence`.
    pub fn settle(&self, name: &str, layout: Sourced, evidence: &'static str) {
        let choice = Choice::among([layout]).inspect(|it| _ = it.pick(evidence, |_| Fit::Proven));
        let mut chosen = self.chosen.lock().unwrap_or_else(PoisonError::into_inner);
        chosen.insert(name.to_owned(), choice.map(Arc::new));
    }

    /// Every known layout of a class, likeliest first.
    pub fn candidates(&self, program: &Program, name: &str) -> impl Iterator<Item = Sourced> {
        let described = (self.releases.iter()).filter_map(move |release| {
            let class =
                release.classes.get(name).or_else(|| release.classes.get(names::other_name(name)?));
            Some((class?.clone(), release.origin()))
        });
        let from_dwarf = self.own_modules(program).find_map(|module| {
            let mut found = self.described_in(program, module, name)?;
            if found.partial
                && let Some((fallback, _)) = described.clone().next()
            {
                fill_gaps(&mut found.class, &fallback);
            }
            Some((Arc::new(found.class), Origin::Dwarf(module.path.clone())))
        });
        from_dwarf.into_iter().chain(described)
    }

    pub fn dwarf_type(&self, program: &Program, name: &str) -> Option<Type> {
        self.own_modules(program).find_map(|module| program.class_in(module, name))
    }

    fn own_modules<'p>(&self, program: &'p Program) -> impl Iterator<Item = &'p Module> {
        let is_own = |it: &&Module| self.modules.contains(it.path.as_os_str());
        program.target().modules().iter().filter(is_own)
    }

    /// A class of the module's DWARF. It is cached, since describing one passes over its whole unit.
    fn described_in(&self, program: &Program, module: &Module, name: &str) -> Option<Described> {
        let (version, source) = (env!("CARGO_PKG_VERSION"), program.debug_identity(module)?);
        let key = format!("class {version} {name} {source} {:x}", self.identity);
        let describe = || {
            let complete = |ty: &Type| program.complete_in(self.own_modules(program), ty);
            serde_json::to_vec(&dwarf::describe(&program.class_in(module, name)?, &complete)?).ok()
        };
        serde_json::from_slice(&program.cached(module, &key, describe)?).ok()
    }
}

/// Takes from `fallback` what DWARF left out by only declaring a base or a member's type.
fn fill_gaps(class: &mut Class, fallback: &Class) {
    for known in &fallback.fields {
        match class.fields.iter().position(|field| field.name == known.name) {
            Some(at) if class.fields[at].shape == Shape::Opaque => {
                class.fields[at].shape = known.shape.clone();
            }
            None if class.fields.iter().all(|field| field.offset != known.offset) => {
                class.fields.push(known.clone());
            }
            _ => {}
        }
    }
    class.fields.sort_by_key(|field| field.offset);
}
