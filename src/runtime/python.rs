//! CPython's exceptions, as far as releases 3.8 to 3.14 with a GIL agree; and its `stack`s.

mod stack;

pub use self::stack::{Python, PythonFrame, PythonThread};
use super::exception::Thrown;
use crate::escape::{printable, printable_lines};
use crate::target::{Addr, Target};

/// In every object, and in a type.
const TYPE: u64 = 8;
const NAME: u64 = 24;
const FLAGS: u64 = 168;
const IS_TUPLE: u64 = 1 << 26;
const IS_STRING: u64 = 1 << 28;
const IS_EXCEPTION: u64 = 1 << 30;
const IS_TYPE: u64 = 1 << 31;
/// In an exception; and in a tuple or a string.
const ARGUMENTS: u64 = 24;
const LENGTH: u64 = 16;
const MAX_TEXT: u64 = 16 << 10;

/// The exception that a C++ object of nanobind holds, or that one of pybind11 leads to.
pub fn exception_near(target: &dyn Target, holder: Addr) -> Option<Thrown> {
    let words = |at: Addr| (0..4).filter_map(move |index| target.pointer(at + index * 8).ok());
    let near: Vec<_> = words(holder).chain(words(holder).flat_map(words)).collect();
    let exception = near.iter().copied().find(|&object| has_flag(target, object, IS_EXCEPTION))?;
    let (class, text) =
        (printable(type_name(target, exception)?), first_argument(target, exception));
    Some(Thrown { class, text, place: place(target, exception, &near) })
}

fn type_name(target: &dyn Target, object: Addr) -> Option<Vec<u8>> {
    let name = target.pointer(target.pointer(object + TYPE).ok()? + NAME).ok()?;
    target.c_string(name, 256).ok().filter(|_| has_flag(target, object, u64::MAX))
}

/// The function, file and line at the end of its traceback. The fields on the way move with each
/// release, so each is known by the type of what it points to.
fn place(target: &dyn Target, exception: Addr, beside: &[Addr]) -> Option<String> {
    const NEXT: u64 = 16;
    const FRAME: u64 = 24;
    const LINE: u64 = 36;
    const MAX_DEPTH: usize = 10_000;
    const CODE_WORDS: u64 = 20;
    let words =
        |at: Addr, count| (0..count).filter_map(move |it: u64| target.pointer(at + it * 8).ok());
    let is_a = |object: &Addr, name: &str| {
        type_name(target, *object).is_some_and(|it| it == name.as_bytes())
    };
    // Before 3.12 the traceback is handed over beside the exception.
    let first = words(exception + ARGUMENTS, 3)
        .chain(beside.iter().copied())
        .find(|it| is_a(it, "traceback"));
    let next = |&at: &Addr| target.pointer(at + NEXT).ok()?.non_null();
    let last = std::iter::successors(first, next).take(MAX_DEPTH).last()?;
    // Since 3.11 the frame object points to the interpreter's frame, and that to the code.
    let frame = target.pointer(last + FRAME).ok()?;
    let inner = target.pointer(frame + FRAME).into_iter().flat_map(|it| words(it, 5));
    let code = words(frame + FRAME, 2).chain(inner).find(|it| is_a(it, "code"))?;
    let mut strings = words(code, CODE_WORDS).filter(|&it| has_flag(target, it, IS_STRING));
    let (file, function) = (text(target, strings.next()?)?, text(target, strings.next()?)?);
    // Later releases work the line out only when they are asked.
    let line = Some(target.u32(last + LINE).ok()?.cast_signed()).filter(|&line| line > 0);
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    Some(printable(format!("{function} at {file}{line}")))
}

fn has_flag(target: &dyn Target, object: Addr, flag: u64) -> bool {
    let has = |class: Addr, flag| target.u64(class + FLAGS).is_ok_and(|it| it & flag != 0);
    target.pointer(object + TYPE).is_ok_and(|class| {
        has(class, flag) && target.pointer(class + TYPE).is_ok_and(|meta| has(meta, IS_TYPE))
    })
}

/// `None` if it has no argument.
fn first_argument(target: &dyn Target, exception: Addr) -> Option<String> {
    let tuple = target.pointer(exception + ARGUMENTS).ok()?;
    if !has_flag(target, tuple, IS_TUPLE) || target.u64(tuple + LENGTH) == Ok(0) {
        return None;
    }
    // Since 3.14 the tuple's hash comes before its items.
    let is_object = |at: &Addr| has_flag(target, *at, u64::MAX);
    let first =
        [24, 32].into_iter().filter_map(|at| target.pointer(tuple + at).ok()).find(is_object);
    let text = first.filter(|&it| has_flag(target, it, IS_STRING)).and_then(|it| text(target, it));
    Some(text.map_or("<<its argument is no plain string>>".into(), printable_lines))
}

/// The characters of a compact string follow its header, which is shorter since 3.12.
fn text(target: &dyn Target, string: Addr) -> Option<String> {
    const STATE: u64 = 32;
    const IS_COMPACT: u32 = 1 << 5;
    const IS_ASCII: u32 = 1 << 6;
    let (len, state) = (target.u64(string + LENGTH).ok()?, target.u32(string + STATE).ok()?);
    let width = u64::from(state >> 2 & 7);
    if state & IS_COMPACT == 0 || ![1, 2, 4].contains(&width) {
        return None;
    }
    let headers = if state & IS_ASCII != 0 { [40, 48] } else { [56, 72] };
    headers.into_iter().find_map(|header| {
        let bytes =
            target.bytes(string + header, ((len.min(MAX_TEXT) + 1) * width) as usize).ok()?;
        let code = |unit: &[u8]| unit.iter().rfold(0, |code, &byte| code << 8 | u32::from(byte));
        let codes: Vec<_> = bytes.chunks(width as usize).map(code).collect();
        let (&end, codes) = codes.split_last()?;
        let text: String = codes.iter().map(|&it| char::from_u32(it)).collect::<Option<_>>()?;
        match len > MAX_TEXT {
            _ if codes.contains(&0) => None,
            true => Some(text + "<<...>>"),
            false => (end == 0).then_some(text),
        }
    })
}
