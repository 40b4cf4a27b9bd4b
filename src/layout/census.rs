//! Finds what a `MLIRContext` has registered, knowing nothing of its private layout.
//!
//! `MLIRContextImpl` changes in every release and with every build option. But it is small,
//! and what it points to can be recognised: hash tables of dialects, of abstract types and of
//! abstract attributes, and cached storages such as `i32`. These are the witnesses that
//! candidate layouts are tested on.

use std::collections::BTreeSet;

use super::llvm::{self, Containers, DenseMap};
use super::schema::Class;
use crate::runtime::glibc::chunk_in_use;
use crate::target::{Addr, Fault, Target};

/// How much of `MLIRContextImpl` is searched. It is about 1.3 kB.
pub(super) const CONTEXT_WORDS: u64 = 320;
/// No `AbstractType` or `AbstractAttribute` is larger.
const ABSTRACT_WORDS: u64 = 36;
const MAX_DIALECT_NAME: u64 = 256;
/// How many builtin types in a row mark a `MLIRContextImpl`. Every release caches more.
const ROW: usize = 12;

/// A `mlir::Dialect`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dialect {
    pub name: String,
    pub addr: Addr,
    pub context: Addr,
}

impl Dialect {
    /// Reads the dialect at `addr`, if there is one.
    pub fn at(target: &dyn Target, class: &Class, addr: Addr) -> Option<Self> {
        let name_at = addr + class.offset("name")?;
        let context = target.pointer(addr + class.offset("context")?).ok()?;
        let name = llvm::string(target, name_at, MAX_DIALECT_NAME)?;
        let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$.-".contains(byte);
        let is_polymorphic = target.module_at(target.pointer(addr).ok()?).is_some();
        let is_alive = || match implementation(target, context) {
            Ok(found) => found.is_some() || is_allocated(target, class, addr),
            Err(fault) => matches!(fault, Fault::NotInCore(_)) && target.is_truncated(),
        };
        (is_polymorphic && name.iter().all(in_name) && is_alive()).then(|| Self {
            name: String::from_utf8_lossy(&name).into_owned(),
            addr,
            context,
        })
    }
}

/// A context that leads nowhere was destroyed or overwritten. Only the first frees dialects.
pub(super) fn is_allocated(target: &dyn Target, class: &Class, dialect: Addr) -> bool {
    chunk_in_use(target, dialect).is_some_and(|size| size >= class.size.into())
}

fn is_builtin_storage(target: &dyn Target, class: &Class, context: Addr, storage: Addr) -> bool {
    let owner = target.pointer(storage).and_then(|abstract_addr| target.pointer(abstract_addr));
    (owner.ok().and_then(|at| Dialect::at(target, class, at)))
        .is_some_and(|dialect| dialect.context == context && dialect.name == "builtin")
}

/// A context is one pointer. Once destroyed, it is null, or whatever took its place.
fn implementation(target: &dyn Target, context: Addr) -> Result<Option<Addr>, Fault> {
    let at = target.pointer(context)?;
    Ok((at.0.is_multiple_of(8) && target.is_mapped(at)).then_some(at))
}

/// What was found in one context.
#[derive(Default)]
pub struct Census {
    pub dialects: BTreeSet<Dialect>,
    /// The entries of each table of abstract types or attributes, with their dialects.
    pub tables: Vec<Vec<(Addr, Addr)>>,
    /// Where the fields of those tables lie, unless they are in doubt.
    pub table_fields: Vec<Addr>,
    /// Every pointer in the context; the cached storages are among them.
    pub pointers: Vec<Addr>,
    /// As the tables of abstracts show them.
    pub containers: Containers,
}

impl Census {
    /// `None` if the `MLIRContext` leads nowhere.
    pub fn take(target: &dyn Target, dialect_class: &Class, context: Addr) -> Option<Self> {
        let start = implementation(target, context).ok()??;
        Some(Self::take_at(target, dialect_class, context, start))
    }

    /// The same where the `MLIRContext` is lost. It is often a local of `main`, whose stack is the
    /// first thing that truncation or an overflowing buffer takes. The `MLIRContextImpl` is then
    /// sought in the heap that holds `dialect`, by its row of cached builtin types.
    pub fn search(target: &dyn Target, dialect_class: &Class, dialect: &Dialect) -> Self {
        /// Lists of types look the same, but the context is older than they are.
        const MAX_TRIES: usize = 256;
        let Some(heap) = target.mapping_at(dialect.addr) else { return Self::default() };
        let is_cached = |storage: Addr| {
            heap.range.contains(&storage)
                && is_builtin_storage(target, dialect_class, dialect.context, storage)
        };
        let (mut run, mut tries, mut found) = (0, 0, None);
        target.scan(heap.range.clone(), &mut |start, bytes| {
            for (word, index) in bytes.as_chunks().0.iter().zip(0..) {
                run = if is_cached(Addr(u64::from_le_bytes(*word))) { run + 1 } else { 0 };
                if run == ROW {
                    let around = start + index * 8 - CONTEXT_WORDS / 2 * 8;
                    let census = Self::take_at(target, dialect_class, dialect.context, around);
                    (found, tries) = (Some(census).filter(|it| it.tables.len() >= 2), tries + 1);
                }
                if found.is_some() || tries == MAX_TRIES {
                    return false;
                }
            }
            true
        });
        found.unwrap_or_default()
    }

    fn take_at(target: &dyn Target, dialect_class: &Class, context: Addr, start: Addr) -> Self {
        let (census, doubtful, loaded) = Default::default();
        let mut taker = Taker { target, dialect_class, context, census, doubtful, loaded };
        for field in (0..CONTEXT_WORDS).map(|word| start + word * 8) {
            let Ok(pointer) = target.pointer(field) else { continue };
            if pointer.is_null() || pointer.0 % 8 != 0 || target.chunk(pointer).is_err() {
                continue;
            }
            taker.census.pointers.push(pointer);
            for table in DenseMap::readings(target, field) {
                taker.dialect_table(table);
                taker.abstract_table(table, field);
            }
        }
        // Other words may pass for a table that overlaps real ones. Those count only if damage
        // has left the table of types or that of attributes in doubt.
        if taker.census.tables.len() < 2 {
            taker.census.tables.splice(..0, taker.doubtful);
        }
        // Memory that was never filled, or that lies behind it, may be of an earlier context in its place.
        if let Some(loaded) = taker.loaded {
            taker.census.dialects.retain(|dialect| loaded.contains(&dialect.addr));
            taker.census.tables.retain(|table| table.iter().any(|it| loaded.contains(&it.1)));
        }
        taker.census
    }

    /// Whether this is of a `MLIRContextImpl` at all, and of the one that `context` owns.
    pub fn is_genuine(&self, target: &dyn Target, dialect_class: &Class, context: Addr) -> bool {
        let is_cached = |&storage| is_builtin_storage(target, dialect_class, context, storage);
        !self.dialects.is_empty() || self.pointers.windows(ROW).any(|row| row.iter().all(is_cached))
    }

    pub fn builtin_dialect(&self) -> Option<&Dialect> {
        self.dialects.iter().find(|dialect| dialect.name == "builtin")
    }
}

struct Taker<'a> {
    target: &'a dyn Target,
    dialect_class: &'a Class,
    context: Addr,
    census: Census,
    /// Tables of abstracts that have more or fewer entries than they say.
    doubtful: Vec<Vec<(Addr, Addr)>>,
    /// The table of dialects, if it is whole.
    loaded: Option<Vec<Addr>>,
}

impl Taker<'_> {
    fn is_dialect(&mut self, addr: Addr) -> bool {
        self.census.dialects.iter().any(|dialect| dialect.addr == addr)
            || Dialect::at(self.target, self.dialect_class, addr)
                .filter(|dialect| dialect.context == self.context)
                .is_some_and(|dialect| self.census.dialects.insert(dialect))
    }

    /// `DenseMap<StringRef, std::unique_ptr<Dialect>>`.
    fn dialect_table(&mut self, table: DenseMap) {
        let mut found = Vec::new();
        for (bucket, value) in table.occupied(self.target, 3).take(1024) {
            let is_name = llvm::span(self.target, bucket).is_ok_and(|it| it.1 <= MAX_DIALECT_NAME);
            if is_name && self.is_dialect(value) {
                found.push(value);
            }
        }
        let is_builtin = |it: &Dialect| it.name == "builtin" && found.contains(&it.addr);
        if found.len() == table.entries && self.census.dialects.iter().any(is_builtin) {
            self.loaded.get_or_insert(found);
        }
    }

    /// `DenseMap<TypeID, AbstractType *>`, or the same for attributes. An abstract starts with
    /// its dialect, and holds its own `TypeID`, which tells it from another in the place that a freed
    /// table names. The heap may be damaged, so a few misses do not disqualify.
    fn abstract_table(&mut self, table: DenseMap, field: Addr) {
        const PATIENCE: usize = 64;
        const FEWEST_BUILTINS: usize = 12;
        let mut entries = Vec::new();
        let target = self.target;
        for (index, (bucket, value)) in table.occupied(target, 2).enumerate() {
            let has_id =
                |id| (1..ABSTRACT_WORDS).any(|at| target.pointer(value + at * 8) == Ok(id));
            match target.pointer(value) {
                Ok(dialect)
                    if self.is_dialect(dialect) && target.pointer(bucket).is_ok_and(has_id) =>
                {
                    entries.push((value, dialect))
                }
                _ if entries.is_empty() && index >= PATIENCE => return,
                _ => {}
            }
        }
        match entries.len() {
            ..FEWEST_BUILTINS => {}
            count if count == table.entries => {
                self.census.containers.has_epoch |= table.follows_epoch(self.target, field);
                self.census.tables.push(entries);
                self.census.table_fields.push(field);
            }
            _ => self.doubtful.push(entries),
        }
    }
}
