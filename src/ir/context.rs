//! `mlir::MLIRContext` (MLIRContext.h), with what it has registered.

use std::sync::{Arc, OnceLock};

use super::memo::Memo;
use super::operation::OperationName;
use super::record::Record;
use super::storage::Abstract;
use super::{Bytes, Damage, Mutations, Result};
use crate::debuginfo::Program;
use crate::layout::{Class, Dialect, Family, Layouts, Quirks, Structure, TypeIds, llvm};
use crate::target::{Addr, Target};

/// The most elements in any list. The longest real ones are dense arrays of a few million.
const MAX_ELEMENTS: u64 = 1 << 28;
/// The most bytes in a string or list. Constants are not bound by this: they are streamed.
const MAX_BYTES: u64 = 1 << 32;

/// One context of a stopped process. Every view holds a reference to it.
pub struct Context {
    addr: Addr,
    target: Arc<dyn Target>,
    program: Arc<Program>,
    layouts: Arc<Layouts>,
    type_ids: Arc<TypeIds>,
    pub(super) registered: Arc<Registered>,
}

/// What has been read of the things that a context registers once and never changes.
#[derive(Default)]
pub(super) struct Registered {
    types: Memo<Abstract>,
    attributes: Memo<Abstract>,
    pub operation_names: Memo<OperationName>,
    pub numbers: OnceLock<Result<super::number::NumberLayouts>>,
    pub resources: super::capture::ResourceSearch,
    mutations: Mutations,
}

impl Context {
    pub(super) fn new(
        addr: Addr,
        program: Arc<Program>,
        layouts: Arc<Layouts>,
        type_ids: Arc<TypeIds>,
    ) -> Self {
        Self {
            addr,
            target: program.shared_target(),
            program,
            layouts,
            type_ids,
            registered: Arc::default(),
        }
    }

    /// The same context at a later stop. The caller knows that it has lived on.
    pub fn later(&self, program: Arc<Program>) -> Self {
        Self {
            addr: self.addr,
            target: program.shared_target(),
            program,
            layouts: self.layouts.clone(),
            type_ids: self.type_ids.clone(),
            registered: self.registered.clone(),
        }
    }

    pub fn addr(&self) -> Addr {
        self.addr
    }

    #[inline]
    pub fn target(&self) -> &dyn Target {
        &*self.target
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    pub fn layouts(&self) -> &Arc<Layouts> {
        &self.layouts
    }

    /// The changes to its types and attributes that were seen while its process was followed.
    pub fn mutations(&self) -> &Mutations {
        &self.registered.mutations
    }

    pub fn quirks(&self) -> &Quirks {
        &self.layouts.quirks
    }

    #[inline]
    pub(super) fn structure(&self) -> &Structure {
        &self.layouts.structure
    }

    /// The C++ class that a TypeID names, where symbols say.
    pub fn class_of(&self, type_id: Addr) -> Option<String> {
        self.type_ids.class(&self.program, type_id)
    }

    pub(super) fn class(&self, name: &str) -> Result<Arc<Class>> {
        Ok(self.layouts.class(&self.program, name)?)
    }

    /// Reads the object of class `name` at `addr`, and picks it apart with `read`.
    pub(super) fn with_record<'c, T>(
        &'c self,
        name: &str,
        addr: Addr,
        read: impl FnOnce(&Record<'c, '_>) -> Result<T>,
    ) -> Result<T> {
        let choice = self.layouts.choice(&self.program, name)?;
        read(&Record::read(self, name, self.layout_for(&choice, addr), addr)?)
    }

    /// The dialect at `addr`, if it is one of this context's.
    pub(super) fn dialect(&self, addr: Addr) -> Result<Dialect> {
        let class = &self.layouts.dialect_class;
        Dialect::at(self.target(), class, addr)
            .filter(|dialect| dialect.context == self.addr)
            .ok_or_else(|| self.not_a("dialect", class, addr))
    }

    /// For an object that did not pass for a `what`, which is of `class`.
    pub(super) fn not_a(&self, what: &'static str, class: &Class, addr: Addr) -> Damage {
        Damage::not_a(what, addr).unless_unchecked(self.target.bytes(addr, class.size as usize))
    }

    #[inline]
    pub(super) fn abstract_at(&self, family: Family, addr: Addr) -> Result<&Abstract> {
        let memo = match family {
            Family::Type => &self.registered.types,
            Family::Attribute => &self.registered.attributes,
        };
        memo.get_or_try(addr, || Abstract::read(self, family, addr))
    }

    /// `count` elements of `size` bytes at `at`.
    pub(super) fn elements(&self, at: Addr, count: u64, size: u64) -> Result<Bytes<'_>> {
        let len = self.extent(at, count, size)?;
        match count > MAX_ELEMENTS && size > 1 || len > MAX_BYTES {
            true => Err(Damage::Length(count)),
            false => Ok(self.target.bytes(at, len as usize)?),
        }
    }

    /// The size of an array, once its two ends are known to be readable.
    pub(super) fn extent(&self, at: Addr, count: u64, size: u64) -> Result<u64> {
        let len = count.checked_mul(size).filter(|len| len >> 47 == 0);
        let len = len.ok_or(Damage::Length(count))?;
        if len > 0 {
            self.target.chunk(at)?;
            self.target.chunk(at + (len - 1))?;
        }
        Ok(len)
    }

    /// An array of `count` words.
    pub(super) fn words(&self, at: Addr, count: u64) -> Result<Vec<u64>> {
        let bytes = self.elements(at, count, 8)?;
        Ok(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }

    /// An array of `count` handles.
    pub(super) fn handles<'c, T>(
        &'c self,
        (at, count): (Addr, u64),
        view: fn(&'c Self, Addr) -> T,
    ) -> Result<Vec<T>> {
        /// A wrong length that reaches into gigabytes of weights must not be copied first.
        const SAMPLED_FROM: u64 = 1 << 16;
        let is_handle = |eighth: u64| {
            let word = self.target.pointer(at + (count - 1 - count / 8 * eighth).wrapping_mul(8));
            word.is_ok_and(|word| self.target.chunk(word).is_ok())
        };
        if count >= SAMPLED_FROM && !(0..4).any(is_handle) {
            return Err(Damage::Length(count));
        }
        Ok(self.words(at, count)?.into_iter().map(|word| view(self, Addr(word))).collect())
    }

    /// The `InterfaceMap` at `at`: a `SmallVector` of TypeIDs, each with its concept.
    pub(super) fn interface_map(&self, at: Addr) -> Option<Vec<(Addr, Addr)>> {
        const MAX_INTERFACES: u64 = 256;
        let (first, count) = llvm::small_vector(self.target(), at, 4).ok()?;
        let words = self.words(first, count.min(MAX_INTERFACES) * 2).ok()?;
        Some(words.as_chunks().0.iter().map(|&[id, concept]| (Addr(id), Addr(concept))).collect())
    }

    /// The pointer and length at `at`: an `ArrayRef` or a `StringRef`.
    pub(super) fn span(&self, at: Addr) -> Result<(Addr, u64)> {
        Ok(llvm::span(self.target(), at)?)
    }

    /// The text of the `StringRef` at `at`.
    pub(super) fn string(&self, at: Addr) -> Result<Bytes<'_>> {
        let (data, len) = self.span(at)?;
        self.elements(data, len, 1)
    }
}
