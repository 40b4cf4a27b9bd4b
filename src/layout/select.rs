//! Chooses layouts for one context by testing the candidates against its memory.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::builtin::{Builtin, BuiltinClass, Family};
use super::census::{Census, Dialect, is_allocated};
use super::classes::{Classes, Origin, Sourced};
use super::quirks::{self, Signs};
use super::registry::Registry;
use super::release::{Catalog, Release};
use super::schema::{Class, Field, Shape};
use super::structure::Structure;
use super::{Layouts, Quirks, Undecodable, llvm, names, registered_name, type_id};
use crate::debuginfo::Program;
use crate::escape::printable_path;
use crate::target::{Addr, Module, Target};

/// A type or attribute storage that led to a context.
pub struct ContextLead {
    pub dialect: Dialect,
    abstract_addr: Addr,
    dialect_class: Arc<Class>,
}

impl ContextLead {
    fn census(&self, target: &dyn Target) -> Result<Census, Undecodable> {
        let Self { dialect, dialect_class: class, .. } = self;
        match Census::take(target, class, dialect.context) {
            Some(census) if census.is_genuine(target, class, dialect.context) => Ok(census),
            Some(_) if !is_allocated(target, class, dialect.addr) && !target.is_truncated() => {
                Err(Undecodable::Destroyed)
            }
            // Without its tables, the release could only be guessed.
            taken => Some(Census::search(target, class, dialect))
                .filter(|census| !census.tables.is_empty())
                .or(taken)
                .ok_or(Undecodable::DamagedContext),
        }
    }
}

/// Follows storages to their dialects, before anything is known about the release.
pub struct LeadFinder {
    abstract_offsets: BTreeSet<u64>,
    dialect_classes: Vec<Arc<Class>>,
}

impl LeadFinder {
    pub fn new(catalog: &Catalog) -> Self {
        let offsets = |class, field| {
            catalog.variants(class).into_iter().filter_map(move |class| class.offset(field))
        };
        Self {
            abstract_offsets: offsets(names::TYPE_STORAGE, "abstractType")
                .chain(offsets(names::ATTRIBUTE_STORAGE, "abstractAttribute"))
                .collect(),
            dialect_classes: catalog.variants(names::DIALECT).into_iter().cloned().collect(),
        }
    }

    pub fn find(&self, target: &dyn Target, storage: Addr) -> Option<ContextLead> {
        self.abstract_offsets.iter().find_map(|&offset| {
            let abstract_addr = target.pointer(storage + offset).ok()?;
            self.of_dialect(target, target.pointer(abstract_addr).ok()?, abstract_addr)
        })
    }

    /// A lead for objects that point to their `MLIRContext` itself, as affine ones do.
    pub fn find_in_context(&self, target: &dyn Target, context: Addr) -> Option<ContextLead> {
        self.dialect_classes.iter().find_map(|class| {
            let census = Census::take(target, class, context)?;
            let &(abstract_addr, dialect) = census.tables.first()?.first()?;
            self.of_dialect(target, dialect, abstract_addr)
        })
    }

    fn of_dialect(
        &self,
        target: &dyn Target,
        addr: Addr,
        abstract_addr: Addr,
    ) -> Option<ContextLead> {
        self.dialect_classes.iter().find_map(|class| {
            let dialect = Dialect::at(target, class, addr)?;
            Some(ContextLead { dialect, abstract_addr, dialect_class: class.clone() })
        })
    }
}

pub(super) fn select(
    program: &Program,
    catalog: &Catalog,
    lead: &ContextLead,
) -> Result<Layouts, Undecodable> {
    let target = program.target();
    let mut census = lead.census(target)?;
    census.dialects.insert(lead.dialect.clone());
    let builtin_dialect = census.builtin_dialect().ok_or(Undecodable::DamagedContext)?.addr;
    let mlir_core = target.pointer(builtin_dialect).map_err(|_| Undecodable::DamagedContext)?;
    let in_builtin = |&(addr, dialect): &(Addr, Addr)| (dialect == builtin_dialect).then_some(addr);
    let witnesses: Vec<Addr> = (census.tables.iter().flatten())
        .chain([&(lead.abstract_addr, lead.dialect.addr)])
        .filter_map(in_builtin)
        .collect();

    let core_module = target.module_at(mlir_core);
    let abstract_class =
        fit_abstract(program, catalog, &witnesses).ok_or_else(|| match core_module {
            Some(module) if type_id::is_too_old(program, module) => Undecodable::TooOld,
            Some(module) if module.file.is_ok() && !program.is_stripped(module) => {
                Undecodable::Class(names::ABSTRACT_TYPE)
            }
            _ => Undecodable::NoTypeNames,
        })?;
    let identify = |family, addr| identify(program, &abstract_class, family, addr);
    let mut families = FxHashMap::default();
    let mut builtins = FxHashMap::default();
    for table in &census.tables {
        let known = |family| -> Vec<_> {
            let builtin = table.iter().filter_map(in_builtin);
            builtin.filter_map(|addr| Some((addr, identify(family, addr)?))).collect()
        };
        let (types, attributes) = (known(Family::Type), known(Family::Attribute));
        let (family, known) = match types.len() > attributes.len() {
            true => (Family::Type, types),
            false => (Family::Attribute, attributes),
        };
        families.extend(table.iter().map(|&(addr, _)| (addr, family)));
        builtins.extend(known);
    }

    let integer_id = (builtins.iter().find(|(_, row)| row.builtin == Builtin::IntegerType))
        .and_then(|(&addr, _)| target.pointer(addr + abstract_class.offset("typeID")?).ok());
    let vocabulary: BTreeSet<&str> = builtins.values().map(|row| row.class).collect();
    let classes = Classes::new(
        describing_modules(program, core_module, integer_id),
        rank(catalog, &vocabulary, core_module.map(|module| module.path.as_path())),
    );
    for name in [names::ABSTRACT_TYPE, names::ABSTRACT_ATTRIBUTE] {
        let same = |(class, _): &Sourced| {
            ["typeID", "name"].iter().all(|f| class.offset(f) == abstract_class.offset(f))
        };
        let described = classes.candidates(program, name).find(same);
        let layout = described.unwrap_or((abstract_class.clone(), Origin::Inferred));
        classes.settle(name, layout, "the builtin classes are told apart by it");
    }
    settle_blob(program, &classes, &abstract_class);
    let cached =
        Cached { program, classes: &classes, builtins: &builtins, pointers: &census.pointers };
    let boolean = cached.test()?;

    let closest = classes.releases.first();
    let llvm = closest.map_or(0, |release| release.llvm);
    let is_release = closest.is_some_and(|release| {
        let is_named = core_module.is_some_and(|module| is_named_for(&module.path, llvm));
        is_named && release.path.is_none() && differences(release, &vocabulary) == 0
    });
    let quirks = Quirks::infer(&Signs {
        closest: llvm,
        is_release,
        has_class: &|class| match class {
            quirks::NAMES => abstract_class.field("name").is_some(),
            // Damage may hide a class, or all of them.
            _ if census.tables.len() < 2 => closest.is_some_and(|it| it.builtins.contains(class)),
            _ => vocabulary.contains(class),
        },
        has_string: &|text| core_module.is_some_and(|module| program.has_string(module, text)),
    });
    log::info!(
        "the context at {} is of MLIR {llvm}{}, {} assertions, in {}",
        lead.dialect.context,
        if is_release { "" } else { " or near it" },
        if census.containers.has_epoch { "with" } else { "without" },
        core_module.map_or("an unknown module".into(), |it| printable_path(&it.path)),
    );
    Ok(Layouts {
        registry: Registry::of(target, lead.dialect.context, &census, boolean),
        containers: census.containers,
        structure: Structure::resolve(program, &classes)?,
        quirks,
        tallies: Default::default(),
        is_release,
        boolean,
        builtins,
        llvm,
        mlir_core,
        dialect_class: lead.dialect_class.clone(),
        abstract_class,
        dialects: census.dialects,
        families,
        classes,
    })
}

/// A blob's size says where the flag of its `std::optional` is, and no blob can show that. But
/// it holds a `unique_function`, as an abstract does, and that is what changes size.
fn settle_blob(program: &Program, classes: &Classes, abstract_class: &Class) {
    /// `AbstractType::name` lies this far past the size of a blob.
    const NAME_PAST_BLOB: u64 = 80;
    let agrees = |(blob, _): &Sourced| {
        abstract_class.offset("name") == Some(u64::from(blob.size) + NAME_PAST_BLOB)
    };
    if let Some(layout) = classes.candidates(program, names::BLOB).find(agrees) {
        classes.settle(names::BLOB, layout, "its callback is as large as AbstractType's");
    }
}

/// Which builtin class the abstract at `addr` stands for: by its name, else by its TypeID.
fn identify(program: &Program, class: &Class, family: Family, addr: Addr) -> Option<BuiltinClass> {
    if class.field("name").is_some() {
        return BuiltinClass::named(family, &registered_name(program.target(), class, addr)?);
    }
    let id = program.target().pointer(addr + class.offset("typeID")?).ok()?;
    BuiltinClass::of_class(&type_id::owned_class(program, id)?).filter(|row| row.family() == family)
}

/// The layout of `AbstractType`, which `AbstractAttribute` shares, under which the builtin
/// `witnesses` can be told apart. Names are tried first, since they need no symbols.
fn fit_abstract(program: &Program, catalog: &Catalog, witnesses: &[Addr]) -> Option<Arc<Class>> {
    let variants = catalog.variants(names::ABSTRACT_TYPE).into_iter().cloned();
    let (named, unnamed): (Vec<_>, Vec<_>) = variants.partition(|c| c.field("name").is_some());
    // What moves these fields is the size of LLVM's callbacks, which lie before them.
    let shifted = named
        .first()
        .cloned()
        .into_iter()
        .flat_map(|class| (4..32).map(move |word| Arc::new(with_name_at(&class, word * 8))));
    let fits = |class: &Arc<Class>| {
        let known = |&&addr: &&Addr| {
            [Family::Type, Family::Attribute]
                .into_iter()
                .any(|family| identify(program, class, family, addr).is_some())
        };
        witnesses.iter().filter(known).count() * 2 > witnesses.len()
    };
    named.iter().cloned().chain(shifted).chain(unnamed).find(fits)
}

fn with_name_at(class: &Class, offset: u32) -> Class {
    let field = |name: &str, offset, shape| Field { name: name.into(), offset, bits: None, shape };
    let leading = ["dialect", "interfaceMap"].iter().filter_map(|name| class.field(name).cloned());
    let trailing =
        [field("typeID", offset - 8, Shape::TypeId), field("name", offset, Shape::String)];
    Class { size: offset + 16, fields: leading.chain(trailing).collect() }
}

/// The releases, by how well their builtin classes match those that the context registered.
/// The user's own come first, and the library's file name only breaks ties.
fn rank(
    catalog: &Catalog,
    vocabulary: &BTreeSet<&str>,
    mlir_core: Option<&Path>,
) -> Vec<Arc<Release>> {
    let mut releases: Vec<_> = catalog.releases().cloned().collect();
    releases.sort_by_cached_key(|release| {
        let differences = if vocabulary.is_empty() { 0 } else { differences(release, vocabulary) };
        let named = mlir_core.is_some_and(|path| is_named_for(path, release.llvm));
        (release.path.is_none(), differences, !named)
    });
    releases
}

fn differences(release: &Release, vocabulary: &BTreeSet<&str>) -> usize {
    let listed = release.builtins.iter().map(String::as_str).collect();
    // It is written by hand, and so is in none of the generated headers that the lists come from.
    vocabulary.symmetric_difference(&listed).filter(|class| **class != "DistinctAttr").count()
}

/// As `libMLIR.so.22.1` is for 22. Trunk's names end in `git`.
fn is_named_for(library: &Path, llvm: u32) -> bool {
    let name = library.file_name().unwrap_or_default().to_string_lossy();
    name.contains(&format!(".so.{llvm}")) && !name.ends_with("git")
}

/// The modules whose DWARF may be believed: not those that hold another copy of MLIR.
fn describing_modules<'p>(
    program: &'p Program,
    mlir_core: Option<&Module>,
    integer_id: Option<Addr>,
) -> Vec<&'p Module> {
    let is_ours = |module: &&Module| {
        mlir_core.is_some_and(|mlir_core| std::ptr::eq(mlir_core, *module))
            || type_id::own_integer_type_id(program, module)
                .zip(integer_id)
                .is_none_or(|(theirs, ours)| theirs == ours)
    };
    (program.target().modules().iter())
        .filter(|module| type_id::may_hold_mlir(module) && program.debug_source(module).is_some())
        .filter(is_ours)
        .collect()
}

/// Tests layouts on the storages that every context caches, whose contents are known.
struct Cached<'a> {
    program: &'a Program,
    classes: &'a Classes,
    builtins: &'a FxHashMap<Addr, BuiltinClass>,
    pointers: &'a [Addr],
}

impl Cached<'_> {
    /// Returns the type `i1`.
    fn test(&self) -> Result<Option<Addr>, Undecodable> {
        let target = self.program.target();
        let integers = self.storages(Builtin::IntegerType, 0);
        if integers.is_empty() {
            // The context is too damaged to say; what is decoded is still checked.
            return Ok(None);
        }
        let signless = |class: &Class, bits| {
            let (width, signedness) = (class.slot("width")?, class.slot("signedness")?);
            integers.iter().copied().find(|&at| {
                let object = target.bytes(at, class.size as usize);
                object
                    .is_ok_and(|object| width.get(&object) == bits && signedness.get(&object) == 0)
            })
        };
        let integer = self.choose(names::INTEGER_TYPE, |class| {
            Some([1, 8, 16, 32, 64].into_iter().all(|bits| signless(class, bits).is_some()))
        })?;
        let strings = |base: &Class| {
            Some(self.storages(Builtin::StringAttr, base.offset("abstractAttribute")?))
        };
        let base =
            self.choose(names::ATTRIBUTE_STORAGE, |base| Some(!strings(base)?.is_empty()))?;
        let none = self.storages(Builtin::NoneType, 0);
        self.choose(names::STRING_ATTR, |class| {
            let (ty, value) = (class.offset("type")?, class.offset("value")?);
            Some(strings(&base)?.into_iter().any(|at| {
                target.pointer(at + ty).is_ok_and(|ty| none.contains(&ty))
                    && llvm::span(target, at + value).is_ok_and(|(_, len)| len == 0)
            }))
        })?;
        Ok(signless(&integer, 1))
    }

    /// The cached storages of one class, given where they keep their abstract.
    fn storages(&self, builtin: Builtin, offset: u64) -> Vec<Addr> {
        let is_one = |&at: &Addr| {
            let found = self.program.target().pointer(at + offset).ok();
            found.and_then(|addr| self.builtins.get(&addr)).is_some_and(|c| c.builtin == builtin)
        };
        self.pointers.iter().copied().filter(is_one).collect()
    }

    fn choose(
        &self,
        name: &'static str,
        fits: impl Fn(&Class) -> Option<bool>,
    ) -> Result<Arc<Class>, Undecodable> {
        let mut candidates = self.classes.candidates(self.program, name);
        let layout = candidates.find(|(class, _)| fits(class) == Some(true));
        let layout = layout.ok_or(Undecodable::Class(name))?;
        self.classes.settle(name, layout.clone(), "the objects that every context caches");
        Ok(layout.0)
    }
}
