//! How the child's memory differs from the target's.
//!
//! A process that crashed may have a corrupt heap, and its locks may be held by threads that
//! the child does not have. So the entry points of its allocators and locks jump to stand-ins.
//! Patching the functions, not the tables that lead to them, also catches direct calls, saved
//! pointers and symbols that are not bound yet.

use std::collections::BTreeMap;
use std::ops::Range;

use super::image::Image;
use crate::debuginfo::{Program, Symbol};
use crate::runtime::x86_64::{BREAKPOINT, JUMP_SIZE, is_padding, jump};
use crate::runtime::{cxx, glibc};
use crate::sandbox::Failure;
use crate::target::{Addr, Target};

/// Functions of the child, each with those that it stands in for.
type StandIns = &'static [(&'static str, &'static [&'static str])];

/// A module is searched for a family only if it has the first name: a miss in a large symbol
/// table is slow.
const FAMILIES: [(&str, StandIns); 3] =
    [("malloc", C_RUNTIME), (cxx::NEW[0], CPP_RUNTIME), (glibc::LOCKS[0], LOCKS)];

const C_RUNTIME: StandIns = &[
    ("allocate", &["malloc"]),
    ("allocate_zeroed", &["calloc"]),
    ("allocate_aligned", &["aligned_alloc", "memalign"]),
    ("allocate_into", &["posix_memalign"]),
    ("reallocate", &["realloc"]),
    ("usable_size", &["malloc_usable_size"]),
    ("release", &["free", "free_sized", "free_aligned_sized"]),
    // No destructor of a thread-local object will run, and listing one calls the dynamic linker.
    ("return_zero", &["__cxa_thread_atexit_impl"]),
    // Left alone, these would format messages and run the program's handlers first.
    ("aborted", &["abort", "exit", "__assert_fail"]),
];

const CPP_RUNTIME: StandIns =
    &[("allocate", cxx::NEW), ("new_aligned", cxx::NEW_ALIGNED), ("release", cxx::DELETE)];

const LOCKS: StandIns = &[("return_zero", glibc::LOCKS)];

/// AddressSanitizer keeps its shadow out of cores. Zeros there mean that all memory is valid.
static ASAN_SHADOW: Range<Addr> = Addr(0x7fff_8000)..Addr(0x1000_7fff_8000);

/// Changes to make to pages on their way to the child.
#[derive(Default)]
pub struct Patches {
    bytes: BTreeMap<Addr, Vec<u8>>,
    /// Where to go on, by the address that follows an `int3`.
    traps: BTreeMap<Addr, Addr>,
    has_asan: bool,
}

impl Patches {
    /// Replaces the allocators and locks of every module that has its own. Only the executable
    /// and the module at `mlir_core` are searched for private ones: the rest's tables take long to read.
    pub fn for_runtime(program: &Program, mlir_core: Addr, image: &Image) -> Result<Self, Failure> {
        let target = program.target();
        let mut patches = Self::default();
        for (index, module) in target.modules().iter().enumerate() {
            let find = |name: &&str| match index == 0 || module.range.contains(&mlir_core) {
                true => program.symbol_in(module, name),
                false => program.exported_by(module, name),
            };
            let families = FAMILIES.iter().filter(|(first, _)| find(first).is_some());
            for &(stand_in, names) in families.flat_map(|(_, stand_ins)| *stand_ins) {
                let stand_in = image.symbol(stand_in)?;
                for function in names.iter().filter_map(find) {
                    patches.redirect(target, &function, stand_in);
                }
            }
            // Cleared, it keeps frames on the stack and away from the sanitizer's allocator.
            if let Some(option) = find(&"__asan_option_detect_stack_use_after_return") {
                patches.has_asan = true;
                patches.clear(option.addr, size_of::<i32>());
            }
        }
        Ok(patches)
    }

    /// Makes `function` jump to `to`.
    pub fn redirect(&mut self, target: &dyn Target, function: &Symbol, to: Addr) {
        let at = function.addr;
        if !target.mapping_at(at).is_some_and(|mapping| mapping.executable) {
            return;
        }
        let is_padded = || {
            at.0.is_multiple_of(16) && function.size > 0 && is_padding(target, at + function.size)
        };
        if function.size >= JUMP_SIZE || is_padded() {
            self.jump(at, to);
        } else {
            // Much slower, but it fits anywhere.
            self.bytes.insert(at, vec![BREAKPOINT]);
            self.traps.insert(at + 1, to);
        }
    }

    /// Writes a jump at `at`, which must have room for one.
    pub fn jump(&mut self, at: Addr, to: Addr) {
        self.bytes.insert(at, jump(to));
    }

    /// Zeroes a variable of at most eight bytes.
    pub fn clear(&mut self, at: Addr, size: usize) {
        self.bytes.insert(at, vec![0; size]);
    }

    /// Patches `pages`, which lie at `start`.
    pub fn apply(&self, start: Addr, pages: &mut [u8]) {
        let first = Addr(start.0.saturating_sub(JUMP_SIZE));
        let end = Addr(start.0.saturating_add(pages.len() as u64));
        for (&at, patch) in self.bytes.range(first..end) {
            for (index, &byte) in (0..).zip(patch) {
                if let Some(old) = pages.get_mut((at + index - start) as usize) {
                    *old = byte;
                }
            }
        }
    }

    /// Where a trap that stopped at `pc` leads, if it is one of ours.
    pub fn trap_at(&self, pc: Addr) -> Option<Addr> {
        self.traps.get(&pc).copied()
    }

    /// The range around `at` that reads as zeros, whatever the target holds.
    pub fn zeros_at(&self, at: Addr) -> Option<&Range<Addr>> {
        (self.has_asan && ASAN_SHADOW.contains(&at)).then_some(&ASAN_SHADOW)
    }
}
