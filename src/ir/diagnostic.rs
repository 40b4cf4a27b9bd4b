//! `mlir::Diagnostic` (Diagnostics.h).

use crate::layout::events::diagnostic as layout;
use crate::layout::llvm;
use crate::runtime::cxx;
use crate::target::{Addr, Target};

const MAX_ARGUMENTS: u64 = 4096;
const MAX_NOTES: usize = 16;
/// An argument may be the text of a whole module.
const MAX_STRING: u64 = 16 << 10;

/// A copy, since the original is gone once it is reported. It is good while its context lives.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub location: Addr,
    pub arguments: Vec<DiagnosticArgument>,
    pub notes: Vec<Diagnostic>,
    /// How many handlers its engine had. Code that expects errors adds one to swallow them.
    pub handlers: u32,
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
        let handlers = target.u32(target.pointer(engine).ok()? + layout::HANDLERS).ok()? >> 1;
        Self::error(target, in_flight + layout::IN_FLIGHT, handlers)
    }

    /// The first error of the `DiagnosedSilenceableFailure` at `failure`, which starts with their list.
    pub fn silenceable_error(target: &dyn Target, failure: Addr) -> Option<Self> {
        let (first, count) = llvm::small_vector(target, failure, 4).ok()?;
        Self::error(target, first, 0).filter(|_| count > 0)
    }

    fn error(target: &dyn Target, at: Addr, handlers: u32) -> Option<Self> {
        target.u32(at + layout::SEVERITY).ok().filter(|&severity| severity == layout::ERROR)?;
        let (first, end) = cxx::vector(target, at + layout::NOTES).ok()?;
        let notes = (first.0..end.0).step_by(8).take(MAX_NOTES);
        let notes = notes.filter_map(|slot| Self::read(target, target.pointer(Addr(slot)).ok()?));
        Some(Self { notes: notes.collect(), handlers, ..Self::read(target, at)? })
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
            notes: Vec::new(),
            handlers: 0,
        })
    }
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
