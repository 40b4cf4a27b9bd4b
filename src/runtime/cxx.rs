//! The Itanium C++ ABI, and the parts of the standard library on which libstdc++ and libc++ agree.

use super::MAX_LITERAL;
use crate::debuginfo::{Frame, Program, demangle};
use crate::target::{Addr, Fault, Target};

/// `operator new`, the plain one first.
pub const NEW: &[&str] = &["_Znwm", "_Znam", "_ZnwmRKSt9nothrow_t", "_ZnamRKSt9nothrow_t"];
/// Those that take an alignment after the size.
pub const NEW_ALIGNED: &[&str] = &[
    "_ZnwmSt11align_val_t",
    "_ZnwmSt11align_val_tRKSt9nothrow_t",
    "_ZnamSt11align_val_t",
    "_ZnamSt11align_val_tRKSt9nothrow_t",
];
pub const DELETE: &[&str] = &[
    "_ZdlPv",
    "_ZdlPvm",
    "_ZdlPvSt11align_val_t",
    "_ZdlPvmSt11align_val_t",
    "_ZdaPv",
    "_ZdaPvm",
    "_ZdaPvSt11align_val_t",
    "_ZdaPvmSt11align_val_t",
    "_ZdlPvRKSt9nothrow_t",
    "_ZdlPvSt11align_val_tRKSt9nothrow_t",
    "_ZdaPvRKSt9nothrow_t",
    "_ZdaPvSt11align_val_tRKSt9nothrow_t",
];

/// Where the elements of the `std::vector` at `at` begin and end.
#[inline]
pub fn vector(target: &dyn Target, at: Addr) -> Result<(Addr, Addr), Fault> {
    Ok((target.pointer(at)?, target.pointer(at + 8)?))
}

/// The text of the `std::string` that ends at `end`, if it has from one to `limit` bytes.
pub fn string_before(target: &dyn Target, end: Addr, limit: u64) -> Option<Vec<u8>> {
    let text = |data: Addr, len: u64| {
        let bytes =
            target.bytes(data, Some(len).filter(|len| (1..=limit).contains(len))? as usize + 1);
        Some(bytes.ok()?.strip_suffix(b"\0").filter(|text| !text.contains(&0))?.to_vec())
    };
    let word = |back: u64| target.u64(end - back * 8).ok();
    // libstdc++ has the data, the length, and 16 bytes of room or the capacity. libc++ has the
    // capacity, the length and the data, or else twice the length in a byte and the text.
    text(Addr(word(4)?), word(3)?).or_else(|| match word(3)? & 0xff {
        first if first & 1 == 0 => text(end - 23, first >> 1),
        _ => text(Addr(word(1)?), word(2)?),
    })
}

/// What libstdc++'s own assertions call. Its fourth argument is the condition.
pub const ASSERT_FAIL: &str = "_ZSt21__glibcxx_assert_fail";
pub const THROW: &str = "__cxa_throw";

/// The exception that a frame of [`THROW`] still holds. It follows its unwinding header.
pub fn thrown(target: &dyn Target, frame: &Frame) -> Option<Addr> {
    const HEADER: u64 = 32;
    const GNU_CXX: u64 = u64::from_be_bytes(*b"GNUCC++\0");
    let mut registers = frame.registers().general.into_iter().flatten().map(Addr);
    registers.find_map(|at| {
        [at + HEADER, at].into_iter().find(|&object| target.u64(object - HEADER) == Ok(GNU_CXX))
    })
}

/// Whether a demangled name is one of the standard library's.
pub fn is_standard(name: &str) -> bool {
    name.starts_with("std::") || name.starts_with("__gnu_cxx::")
}

/// Whether the `std::optional` at `at`, whose value takes `size` bytes, holds one.
pub fn has_value(target: &dyn Target, at: Addr, size: u64) -> Result<bool, Fault> {
    Ok(target.array(at + size)? != [0])
}

impl Program {
    /// The function at `index` in the virtual table of `object`.
    pub fn virtual_function(&self, object: Addr, index: u64) -> Option<Addr> {
        let target = self.target();
        let table = target.pointer(object).ok().filter(|&at| target.module_at(at).is_some())?;
        target.pointer(table + index * 8).ok().filter(|&function| self.is_code(function))
    }

    /// The class of a polymorphic object: by RTTI, or else by its virtual table's symbol.
    pub fn dynamic_class(&self, object: Addr) -> Option<String> {
        let target = self.target();
        let table = target.pointer(object).ok()?;
        let by_rtti = || {
            let name = target.pointer(target.pointer(table - 8).ok()? + 8).ok()?;
            let name = String::from_utf8(target.c_string(name, MAX_LITERAL).ok()?).ok()?;
            // gcc stars the names that are local to one file.
            demangled_type(name.trim_start_matches('*'))
        };
        by_rtti().or_else(|| demangled_type(self.symbol_at(table)?.name.strip_prefix("_ZTV")?))
    }
}

pub(super) fn demangled_type(mangled: &str) -> Option<String> {
    // The demangler takes only whole symbols, so the type is made a function's parameter.
    Some(demangle(&format!("_Z1f{mangled}")).strip_prefix("f(")?.strip_suffix(')')?.to_owned())
        .filter(|name| !name.is_empty())
}
