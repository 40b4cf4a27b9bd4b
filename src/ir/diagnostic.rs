//! `mlir::Diagnostic` (Diagnostics.h).

use crate::layout::events::diagnostic as layout;
use crate::layout::llvm;
use crate::runtime::cxx;
use crate::target::{Addr, Target};

const MAX_ARGUMENTS: u64 = 4096;
const MAX_NOTES: u64 = 16;
/// An argument may be the text of a whole module.
const MAX_STRING: u64 = 16 << 10;

/// A copy, since the original is gone once it is reported. It is good while its context lives.
#[derive(Clone, Debug, Default)]
pub struct Diagnostic {
    pub location: Addr,
    pub arguments: Vec<DiagnosticArgument>,
    pub notes: Vec<Diagnostic>,
    /// How many handlers its engine had, if known. Code that expects errors adds one to swallow them.
    pub handlers: Option<u32>,
    /// Whether it is a failure of the transform dialect that nothing has silenced.
    pub is_silenceable: bool,
}

#[derive(Clone, Debug)]
pub enum DiagnosticArgument {
    Attribute(Addr),
    Type(Addr),
    Double(f64),
    Integer(i128),
    String { text: Vec<u8>, is_cut: bool },
    Unreadable,
}

impl Diagnostic {
    /// The error that `InFlightDiagnostic::report` is about to report. `None` for a warning or a
    /// remark, and for one that was abandoned.
    pub fn error_in_flight(target: &dyn Target, in_flight: Addr) -> Option<Self> {
        let engine = target.pointer(in_flight + layout::ENGINE).ok()?.non_null()?;
        let error = Self::error_at(target, in_flight + layout::IN_FLIGHT)?;
        Some(Self { handlers: count_handlers(target, engine), ..error })
    }

    /// The first error of the `DiagnosedSilenceableFailure` at `failure`, which starts with their list.
    pub fn silenceable_error(target: &dyn Target, failure: Addr) -> Option<Self> {
        let (first, _) = llvm::small_vector(target, failure, 4).ok().filter(|it| it.1 > 0)?;
        Some(Self { is_silenceable: true, ..Self::error_at(target, first)? })
    }

    /// The `Diagnostic` at `at`, if it is an error. What cannot be read of it is marked.
    pub fn error_at(target: &dyn Target, at: Addr) -> Option<Self> {
        if target.u32(at + layout::SEVERITY) != Ok(layout::ERROR) {
            return None;
        }
        let read = |at: Option<Addr>| {
            let unreadable =
                || Self { arguments: vec![DiagnosticArgument::Unreadable], ..Self::default() };
            at.and_then(|at| Self::read(target, at)).unwrap_or_else(unreadable)
        };
        let list = layout::NOTES.into_iter().find_map(|offset| note_list(target, at + offset));
        let (first, count) = list.unwrap_or_default();
        let note = |index| read(target.pointer(first + index * 8).ok());
        let notes = (0..count.min(MAX_NOTES)).map(note).collect();
        Some(Self { notes, ..read(Some(at)) })
    }

    fn read(target: &dyn Target, at: Addr) -> Option<Self> {
        let (first, count) = llvm::small_vector(target, at + layout::ARGUMENTS, 4).ok()?;
        let argument = |index| {
            let read = DiagnosticArgument::read(target, first + index * layout::ARGUMENT_SIZE);
            read.filter(|_| index < MAX_ARGUMENTS).unwrap_or(DiagnosticArgument::Unreadable)
        };
        Some(Self {
            location: target.pointer(at + layout::LOCATION).ok()?,
            arguments: (0..count.min(MAX_ARGUMENTS + 1)).map(argument).collect(),
            ..Self::default()
        })
    }
}

/// Where the pointers to notes lie and how many there are, if the first of a list at `at` is to a note.
fn note_list(target: &dyn Target, at: Addr) -> Option<(Addr, u64)> {
    /// The second word of a `SmallVector` lies further than this from the first.
    const MAX_SIZE: u64 = 1 << 20;
    let (first, second) = cxx::vector(target, at).ok()?;
    let count = match second - first {
        size @ ..MAX_SIZE => size / 8,
        _ => llvm::length_and_capacity(second.0).0,
    };
    let note = target.pointer(first).ok()?;
    let (arguments, counts) = cxx::vector(target, note + layout::ARGUMENTS).ok()?;
    let has_arguments = match llvm::length_and_capacity(counts.0) {
        (_, layout::INLINE_ARGUMENTS) => arguments == note + layout::ARGUMENTS + 16,
        (len, capacity) => {
            (layout::INLINE_ARGUMENTS..=capacity).contains(&len) && target.u64(arguments).is_ok()
        }
    };
    let is_note = has_arguments && target.u32(note + layout::SEVERITY) == Ok(layout::NOTE);
    (count > 0 && is_note).then_some((first, count))
}

/// The vector is known by its elements, which follow it until it has grown.
fn count_handlers(target: &dyn Target, engine: Addr) -> Option<u32> {
    const MAX_HANDLERS: u32 = 1 << 12;
    let engine = target.pointer(engine).ok()?;
    let count = layout::HANDLERS.into_iter().map(|offset| engine + offset).find_map(|at| {
        let first = target.pointer(at).ok()?;
        let (size, capacity) = (target.u32(at + 8).ok()?, target.u32(at + 12).ok()?);
        let is_vector = match capacity {
            layout::INLINE_HANDLERS => first == at + 16,
            _ => {
                (layout::INLINE_HANDLERS..MAX_HANDLERS).contains(&capacity)
                    && target.u64(first).is_ok()
            }
        };
        (is_vector && size <= capacity).then_some(size)
    });
    log::debug!("an error is reported to {count:?} handlers");
    count
}

impl DiagnosticArgument {
    fn read(target: &dyn Target, at: Addr) -> Option<Self> {
        let value = target.u64(at + layout::ARGUMENT_VALUE).ok()?;
        Some(match target.u32(at).ok()? {
            layout::ATTRIBUTE => Self::Attribute(Addr(value)),
            layout::TYPE => Self::Type(Addr(value)),
            layout::DOUBLE => Self::Double(f64::from_bits(value)),
            layout::INTEGER => Self::Integer(value.cast_signed().into()),
            layout::UNSIGNED => Self::Integer(value.into()),
            layout::STRING => {
                let (data, len) = llvm::span(target, at + layout::ARGUMENT_VALUE).ok()?;
                let text = target.bytes(data, len.min(MAX_STRING) as usize).ok()?.into();
                Self::String { text, is_cut: len > MAX_STRING }
            }
            _ => return None,
        })
    }
}
