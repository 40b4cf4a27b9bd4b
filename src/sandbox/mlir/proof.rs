//! Tries the candidates for a function of a stripped module, on samples whose text is known.
//!
//! A wrong candidate may do anything, so the child that ran it is not used again. The right one
//! is remembered by build id.

use super::OpForm;
use super::printer::Printer;
use crate::layout::functions::{self, Function};
use crate::layout::{Operands, printing_flags};
use crate::sandbox::Failure;
use crate::target::{Addr, LinkAddr};

/// What is cheapest to print: nothing is numbered or given an alias.
const OUTLINE: OpForm = OpForm { generic: true, local_scope: true, skip_regions: true };

impl Printer {
    /// The candidate that does what `function` does. Those that take an op are tried on one like `op`.
    pub(super) fn prove(&mut self, function: Function, op: Option<Addr>) -> Result<Addr, Failure> {
        let program = self.program.clone();
        let library = self.library(&program)?;
        let candidates = library.candidates(function);
        // What the trials themselves call must not be proven in the middle of one.
        if function == functions::OPERATION_PRINT {
            self.address(functions::NEW_FLAGS)?;
        }
        if candidates.is_empty() {
            return Err(Failure::Missing(function.name));
        }
        let trial = |printer: &mut Self, index: u64| {
            let Some(candidate) = candidates.get(index as usize) else { return Ok(None) };
            let link = library.core.to_link(candidate.addr).0;
            Ok(printer.behaves_as(function, candidate.addr, op)?.then_some(link))
        };
        let link = self.first_proven(function.name, 0..candidates.len() as u64, trial)?;
        let code = library.core.to_runtime(LinkAddr(link));
        if let Some(op) = op.filter(|_| function == functions::OPERATION_PRINT) {
            // Without local scope, the location has an alias and the text ends in a newline.
            let trial = |printer: &mut Self, bit| {
                printer.local_scope_bit = bit;
                Ok(printer
                    .sample_text(code, op, OUTLINE)?
                    .ends_with(b"() loc(unknown)")
                    .then_some(bit))
            };
            self.local_scope_bit = self.first_proven(
                functions::USE_LOCAL_SCOPE.name,
                printing_flags::LOCAL_SCOPES,
                trial,
            )?;
        }
        Ok(code)
    }

    /// `Operation::getPropertiesAsAttribute()`, through the virtual table of the op's name.
    pub(super) fn properties_by_name(&mut self, op: Addr) -> Result<Addr, Failure> {
        let missing = || Failure::Missing(functions::OPERATION_PROPERTIES.name);
        let program = self.program.clone();
        let name = op + self.layouts.structure.operation.name.offset();
        let name = program.target().pointer(name).map_err(|_| Failure::NotInCore)?;
        let call = |printer: &mut Self, slot| {
            let function = program.virtual_function(name, slot).ok_or_else(missing)?;
            Ok(Addr(printer.run(function, &[name.0, op.0], &mut |_| {})?[0]))
        };
        if let Some(slot) = self.properties_slot {
            return call(self, slot);
        }
        // The op's whole text shows what the right function gives.
        let print = self.address_for(functions::OPERATION_PRINT, op).map_err(|_| missing())?;
        self.address(functions::ATTRIBUTE_PRINT_STATELESS)?;
        let text = self.sample_text(print, op, OUTLINE)?;
        let Some(start) = memchr::memmem::find(&text, b"\"() <") else { return Ok(Addr::NULL) };
        let trial = |printer: &mut Self, slot| {
            let attribute = call(printer, slot)?;
            let own = printer.stateless(functions::ATTRIBUTE_PRINT_STATELESS, attribute)?;
            let rest = text[start + 5..].strip_prefix(&own[..]);
            Ok(rest.is_some_and(|rest| rest.starts_with(b"> (")).then_some(slot))
        };
        let slots = functions::PROPERTIES_SLOTS;
        let slot = self.first_proven(functions::OPERATION_PROPERTIES.name, slots, trial)?;
        self.properties_slot = Some(slot);
        call(self, slot)
    }

    /// What the first successful `trial` of `candidates` gave, in this run or an earlier one.
    fn first_proven(
        &mut self,
        name: &'static str,
        candidates: impl IntoIterator<Item = u64>,
        mut trial: impl FnMut(&mut Self, u64) -> Result<Option<u64>, Failure>,
    ) -> Result<u64, Failure> {
        let program = self.program.clone();
        let (core, mut failure) = (self.library(&program)?.core, Failure::Missing(name));
        let search = || {
            for candidate in candidates {
                let mut outcome = trial(self, candidate);
                if outcome == Err(Failure::Crashed { signal: "SIGILL" })
                    && self.use_portable_strings()
                {
                    outcome = trial(self, candidate);
                }
                match outcome {
                    Ok(Some(result)) => return Some(result.to_le_bytes().to_vec()),
                    Err(
                        lasting
                        @ (Failure::Interrupted | Failure::GaveUp | Failure::Unavailable(_)),
                    ) => {
                        failure = lasting;
                        break;
                    }
                    _ => self.restart(),
                }
            }
            None
        };
        let proven = program.cached(core, &format!("proven {name}"), search);
        proven.and_then(|bytes| Some(u64::from_le_bytes(*bytes.first_chunk()?))).ok_or(failure)
    }

    fn behaves_as(
        &mut self,
        function: Function,
        code: Addr,
        op: Option<Addr>,
    ) -> Result<bool, Failure> {
        let (handle, stream) = (self.handle.0, self.stream.0);
        Ok(match (function, op) {
            (functions::NEW_FLAGS, _) => self.flags_word(code)?.is_some(),
            (functions::TYPE_PRINT_STATELESS, _) => {
                let boolean = self.sample(|samples| samples.boolean())?;
                self.machine.store(self.handle, boolean);
                self.text(code, &[handle, stream, 0])? == b"i1"
            }
            // `printStripped` is alike, but has no parameter that leaves the type out.
            (functions::ATTRIBUTE_PRINT_STATELESS, _) => {
                let string = self.sample(|samples| samples.typed_string())?;
                self.machine.store(self.handle, string);
                self.text(code, &[handle, stream, false.into()])? == br#""" : i1"#
                    && self.text(code, &[handle, stream, true.into()])? == br#""""#
            }
            // This also proves where the flags are.
            (functions::OPERATION_PRINT, Some(op)) => {
                let text = self.sample_text(code, op, OpForm { local_scope: false, ..OUTLINE })?;
                memchr::memmem::find(&text, b"({...}, {...}) : () -> () loc(").is_some()
            }
            (functions::VERIFY, Some(op)) => {
                let invalid = self.sample(|samples| samples.operation(op, Operands::OneNull))?;
                self.run(code, &[invalid.0, true.into()], &mut |_| {})?[0] as u8 == 0
            }
            _ => false,
        })
    }

    /// Where the object that `constructor` makes has its bit-fields, if it is an `OpPrintingFlags`.
    pub(super) fn flags_word(&mut self, constructor: Addr) -> Result<Option<u64>, Failure> {
        for word in 0..printing_flags::MAX_WORDS {
            self.machine.store(self.flags + word * 8, Addr(u64::MAX));
        }
        self.run(constructor, &[self.flags.0], &mut |_| {})?;
        let object = self.read(self.flags, printing_flags::MAX_WORDS * 8)?;
        Ok(printing_flags::bit_fields(&object))
    }
}
