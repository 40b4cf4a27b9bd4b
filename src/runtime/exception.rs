//! Exceptions of the Itanium C++ ABI, as libgcc with libstdc++ and libunwind with libc++abi keep them.

use gimli::{DwEhPe, EndianSlice, LittleEndian, Reader};

use super::{MAX_LITERAL, cxx, python};
use crate::debuginfo::{Frame, Program};
use crate::escape::{printable, printable_lines};
use crate::target::{Addr, Target};

/// Every throw and rethrow calls it, with the exception.
pub const RAISE: &str = "_Unwind_RaiseException";
/// It is first called once a handler has been found, before any frame is left.
pub const SET_LANDING_PAD: &str = "_Unwind_SetIP";
/// The starts of the names of the functions that throw for their caller.
const THROWERS: [&str; 6] = [
    RAISE,
    "_Unwind_Resume_or_Rethrow",
    cxx::THROW,
    "__cxa_rethrow",
    "_ZSt17rethrow_exception",
    "_ZNSt3__117rethrow_exception",
];

/// The size of an `_Unwind_Exception`, and where it keeps the stack pointer of its handler's frame.
const HEADER: u64 = 32;
const HANDLER_FRAME: u64 = 24;
/// How far before that `__cxa_exception` keeps the `type_info`.
const TYPE_BEFORE: u64 = 80;
const MAX_TEXT: usize = 64 << 10;

/// An `_Unwind_Exception` that is in flight.
#[derive(Clone, Copy)]
pub struct Exception(pub Addr);

/// What was thrown, escaped.
pub struct Thrown {
    pub class: String,
    pub text: Option<String>,
    /// Where Python raised it, if Python did.
    pub place: Option<String>,
}

impl Exception {
    /// The one that is still held by a frame of [`throwing_frame`].
    pub fn held_by(target: &dyn Target, frame: &Frame) -> Option<Self> {
        cxx::thrown(target, frame).map(|object| Self(object - HEADER))
    }

    /// The stack pointer of the frame that will catch it, once that has been found.
    pub fn handler_frame(self, target: &dyn Target) -> Option<Addr> {
        target.pointer(self.0 + HANDLER_FRAME).ok()
    }

    /// `what` calls that function of the `std::exception` at an address, or says why it cannot.
    pub fn describe(
        self,
        program: &Program,
        what: impl FnOnce(Addr) -> Result<Vec<u8>, String>,
    ) -> Thrown {
        let target = program.target();
        let Some((object, type_info)) = self.object(target) else {
            return Thrown {
                class: "<<an exception of another language>>".into(),
                text: None,
                place: None,
            };
        };
        let mangled = type_name(target, type_info).unwrap_or_default();
        let class = cxx::demangled_type(&mangled).unwrap_or_else(|| "<<unknown type>>".into());
        // Their `what` would run Python.
        let is_python =
            ["::python_error", "::error_already_set"].iter().any(|it| class.ends_with(it));
        if is_python && let Some(raised) = python::exception_near(target, object) {
            return raised;
        }
        let base = |name| base_object(program, type_info, object, name, 0);
        // These and `std::string` keep a pointer to their text.
        let text_at = |at| target.c_string(target.pointer(at).ok()?, MAX_TEXT).ok();
        let text = match base("St9exception") {
            Some(exception) => what(exception).map(Some).or_else(|why| {
                let standard = base("St13runtime_error").or_else(|| base("St11logic_error"));
                standard.and_then(|at| text_at(at + 8)).map(Some).ok_or(why)
            }),
            None if ["PKc", "Pc"].contains(&&*mangled) => Ok(text_at(object)),
            None if mangled.starts_with("NSt7__cxx1112basic_stringIc") => Ok(text_at(object)),
            None if mangled == "i" => {
                Ok(target.u32(object).ok().map(|it| it.cast_signed().to_string().into()))
            }
            None => Ok(None),
        };
        let text = match text {
            Ok(text) => text.map(printable_lines),
            Err(why) => Some(format!("<<its text is unknown: {why}>>")),
        };
        Thrown { class: printable(class), text, place: None }
    }

    /// The object that was thrown, and its `type_info`.
    fn object(self, target: &dyn Target) -> Option<(Addr, Addr)> {
        // `std::rethrow_exception` throws a record that points to the first one.
        let object = match &target.u64(self.0).ok()?.to_be_bytes() {
            b"GNUCC++\0" | b"CLNGC++\0" => self.0 + HEADER,
            b"GNUCC++\x01" => target.pointer(self.0 - TYPE_BEFORE).ok()?,
            b"CLNGC++\x01" => target.pointer(self.0 - TYPE_BEFORE - 8).ok()?,
            _ => return None,
        };
        Some((object, target.pointer(object - HEADER - TYPE_BEFORE).ok()?))
    }
}

fn type_name(target: &dyn Target, type_info: Addr) -> Option<String> {
    let name = target.c_string(target.pointer(type_info + 8).ok()?, MAX_LITERAL).ok()?;
    // gcc stars the names that are local to one file.
    Some(String::from_utf8(name).ok()?.trim_start_matches('*').into())
}

/// The part of `object` that is of the class with this mangled name.
fn base_object(
    program: &Program,
    type_info: Addr,
    object: Addr,
    wanted: &str,
    depth: u32,
) -> Option<Addr> {
    const MAX_DEPTH: u32 = 12;
    const MAX_BASES: u32 = 4;
    const IS_VIRTUAL: i64 = 1;
    let target = program.target();
    if type_name(target, type_info)? == wanted {
        return Some(object);
    }
    let within = |entry: Addr, object| {
        base_object(program, target.pointer(entry).ok()?, object, wanted, depth + 1)
    };
    match program.dynamic_class(type_info)?.as_str() {
        _ if depth == MAX_DEPTH => None,
        "__cxxabiv1::__si_class_type_info" => within(type_info + 16, object),
        "__cxxabiv1::__vmi_class_type_info" => (0..target.u32(type_info + 20).ok()?.min(MAX_BASES))
            .find_map(|index| {
                let entry = type_info + 24 + u64::from(index) * 16;
                let flags = target.u64(entry + 8).ok()?.cast_signed();
                let mut offset = (flags >> 8).cast_unsigned();
                if flags & IS_VIRTUAL != 0 {
                    offset = target.u64(target.pointer(object).ok()? + offset).ok()?;
                }
                within(entry, object + offset)
            }),
        _ => None,
    }
}

/// The frame of the library that the code which throws has called, if an exception is being thrown.
pub fn throwing_frame<'f>(program: &Program, frames: &'f [Frame]) -> Option<&'f Frame> {
    /// The unwinder, or `std::terminate` and `abort`, take no more frames than this.
    const NEAR: usize = 16;
    let throws = |frame: &&Frame| {
        let symbol = program.symbol_at(frame.code_address());
        symbol.is_some_and(|it| THROWERS.iter().any(|name| it.name.starts_with(name)))
    };
    frames.iter().take(NEAR).skip_while(|it| !throws(it)).take_while(throws).last()
}

/// Where a frame would go on if its call threw: its cleanup or its handler, if it has either.
pub fn landing_pad(program: &Program, frame: &Frame) -> Option<Addr> {
    const MAX_HEADER: usize = 24;
    const MAX_TABLE: usize = 1 << 24;
    let (target, at) = (program.target(), frame.code_address());
    let (function, table) = (program.function_start(at)?, program.exception_table(at)?);
    let header = target.bytes(table, MAX_HEADER).ok()?;
    let mut reader = EndianSlice::new(&header, LittleEndian);
    // Only `-fbasic-block-sections` gives the pads a base of their own.
    if !DwEhPe(reader.read_u8().ok()?).is_absent() {
        return None;
    }
    if !DwEhPe(reader.read_u8().ok()?).is_absent() {
        reader.read_uleb128().ok()?;
    }
    let (encoding, len) = (DwEhPe(reader.read_u8().ok()?), reader.read_uleb128().ok()?);
    let sites = table + (MAX_HEADER - reader.len()) as u64;
    let sites = target.bytes(sites, (len as usize).min(MAX_TABLE)).ok()?;
    let mut reader = EndianSlice::new(&sites, LittleEndian);
    loop {
        let mut number = || match encoding {
            gimli::DW_EH_PE_uleb128 => reader.read_uleb128().ok(),
            gimli::DW_EH_PE_udata4 => reader.read_u32().ok().map(u64::from),
            _ => None,
        };
        let (start, len, pad) = (function + number()?, number()?, number()?);
        if (start..start + len).contains(&at) {
            return (pad != 0).then(|| function + pad);
        }
        reader.read_uleb128().ok()?;
    }
}
