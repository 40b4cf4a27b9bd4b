//! Each question as a series of calls into MLIR.
//!
//! MLIR's own constructors and setters fill in objects that are merely large enough. Only where
//! they are stripped of their names is a layout assumed, and then proven.

mod located;
mod questions;
mod rehearsal;

pub use rehearsal::Attempt;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::leaves::Distinct;
use super::{OpForm, PassInfo, PrintFlags};
use crate::debuginfo::Program;
use crate::escape::{printable, printable_path};
use crate::layout::functions::{self, Function, Library};
use crate::layout::llvm::{RAW_OSTREAM_VTABLE, StreamMethod};
use crate::layout::{Layouts, Operands, Samples, pass as pass_layout, printing_flags};
use crate::sandbox::Failure;
use crate::sandbox::machine::{Builtin, Machine};
use crate::target::Addr;

/// Several times the size of any object that is built here.
const OBJECT_SIZE: usize = 512;

pub(super) const SAMPLES_SIZE: usize = 24 << 10;

/// The longest text that is held in memory, not streamed.
const MAX_TEXT: usize = 1 << 30;

/// A machine, and the objects that MLIR's printer needs in it.
pub struct Printer {
    pub(super) program: Arc<Program>,
    pub(super) layouts: Arc<Layouts>,
    pub(super) wanted: PrintFlags,
    pub(super) machine: Machine,
    entries: FxHashMap<Function, Result<Addr, Failure>>,
    /// A `raw_ostream` that emits.
    pub(super) stream: Addr,
    pub(super) flags: Addr,
    pub(super) state: Addr,
    /// A `Type` or an `Attribute`, whose methods take its address.
    pub(super) handle: Addr,
    /// [`SAMPLES_SIZE`] bytes for the next call.
    samples: Addr,
    /// For what lives no longer than one question.
    spare: Addr,
    /// What the running child has built `flags` for.
    form: Option<(OpForm, PrintFlags)>,
    /// Whether the running child has built `state`.
    pub(super) has_state: bool,
    pub(super) distinct: Distinct,
    /// What has been proven of a stripped build: see `proof.rs`.
    pub(super) properties_slot: Option<u64>,
    pub(super) local_scope_bit: u64,
    bit_fields: Option<u64>,
    has_setters: bool,
}

impl Printer {
    pub fn new(
        program: Arc<Program>,
        layouts: Arc<Layouts>,
        wanted: PrintFlags,
    ) -> Result<Self, Failure> {
        let mlir_core = layouts.mlir_core;
        let mut machine = Machine::new(&program, mlir_core)?;
        let library = library(&program, mlir_core)?;
        // MLIR then behaves as in a program that never registered those options.
        if let Some(options) = library.command_line_options() {
            machine.clear_pointer(options);
        }
        // The thread pool is gone, and diagnostic handlers may open files or call Python.
        for entry in
            [functions::IS_MULTITHREADED, functions::REPORT_DIAGNOSTIC, functions::EMIT_DIAGNOSTIC]
        {
            if let Some(function) = library.find(entry) {
                let is_report = entry == functions::REPORT_DIAGNOSTIC;
                machine.replace(
                    &function,
                    if is_report { Builtin::Relay } else { Builtin::ReturnZero },
                )?;
            }
        }
        let vtable = RAW_OSTREAM_VTABLE.iter().map(|&method| machine.builtin(stand_in(method)));
        let vtable = machine.object(&vtable.collect::<Result<Vec<_>, _>>()?, OBJECT_SIZE)?;
        Ok(Self {
            stream: machine.object(&[vtable], OBJECT_SIZE)?,
            flags: machine.object(&[], OBJECT_SIZE)?,
            state: machine.object(&[], OBJECT_SIZE)?,
            handle: machine.object(&[], size_of::<u64>())?,
            spare: machine.object(&[], OBJECT_SIZE)?,
            form: None,
            samples: machine.object(&[], SAMPLES_SIZE)?,
            has_setters: library.find(functions::NEW_FLAGS).is_some(),
            program,
            layouts,
            wanted,
            machine,
            entries: FxHashMap::default(),
            has_state: false,
            distinct: Distinct::default(),
            properties_slot: None,
            local_scope_bit: 0,
            bit_fields: None,
        })
    }

    /// Changes what the next calls print. The shared state has a copy of the old flags.
    pub fn want(&mut self, wanted: PrintFlags) {
        if self.machine.drop_inherited_child() || wanted != self.wanted {
            (self.has_state, self.form) = (false, None);
        }
        self.wanted = wanted;
    }

    pub fn operation(
        &mut self,
        op: Addr,
        form: OpForm,
        out: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Failure> {
        let print = self.address_for(functions::OPERATION_PRINT, op)?;
        self.build_flags(form, self.wanted)?;
        let mut is_empty = true;
        self.run(print, &[op.0, self.stream.0, self.flags.0], &mut |bytes| {
            is_empty &= bytes.is_empty();
            out(bytes);
        })?;
        if is_empty { Err(Failure::Garbled) } else { Ok(()) }
    }

    pub fn diagnostic(&mut self, function: Addr, closure: Addr) -> Result<Vec<u8>, Failure> {
        let print = self.address(functions::DIAGNOSTIC_PRINT)?;
        // Its vectors are then empty, and grow from nothing.
        self.clear(self.spare, OBJECT_SIZE);
        self.run(function, &[closure.0, self.spare.0], &mut |_| {})?;
        self.text(print, &[self.spare.0, self.stream.0, 0, 0])
    }

    fn clear(&mut self, at: Addr, size: usize) {
        (0..size as u64).step_by(8).for_each(|offset| self.machine.store(at + offset, Addr::NULL));
    }

    /// `None` if the text is not what any known printer writes.
    pub fn numbers_values_uniquely(&mut self, like: Addr) -> Result<Option<bool>, Failure> {
        let print = self.address_for(functions::OPERATION_PRINT, like)?;
        let form = OpForm { generic: true, local_scope: true, skip_regions: false };
        let text = self.sample_text(print, like, form)?;
        // The last region is numbered first.
        let regions = |first| {
            format!(
                "({{\n^bb0(%arg{first}: i1 loc(unknown)):\n}}, {{\n^bb0(%arg0: i1 loc(unknown)):\n}}) : () -> () loc(unknown)"
            )
        };
        Ok([false, true]
            .into_iter()
            .find(|&is_unique| text.ends_with(regions(u8::from(is_unique)).as_bytes())))
    }

    /// What `print` makes of a sample op that is like the given one, with its locations.
    pub(super) fn sample_text(
        &mut self,
        print: Addr,
        like: Addr,
        form: OpForm,
    ) -> Result<Vec<u8>, Failure> {
        self.build_flags(form, PrintFlags { locations: true, elide: None })?;
        let op = self.sample(|samples| samples.operation(like, Operands::None))?;
        self.text(print, &[op.0, self.stream.0, self.flags.0])
    }

    /// Has `build` lay out objects for the next call, in place of the last ones.
    pub(super) fn sample(
        &mut self,
        build: impl FnOnce(&mut Samples) -> Option<Addr>,
    ) -> Result<Addr, Failure> {
        let mut samples = Samples::new(&self.program, &self.layouts, self.samples);
        let object = build(&mut samples).ok_or(Failure::NotInCore)?;
        if samples.words().len() * 8 > SAMPLES_SIZE {
            return Err(Failure::OutOfMemory);
        }
        samples.words().for_each(|(at, word)| self.machine.store(at, Addr(word)));
        Ok(object)
    }

    pub fn verify(&mut self, op: Addr) -> Result<bool, Failure> {
        self.address_for(functions::VERIFY, op)?;
        // A `LogicalResult` is one `bool`.
        Ok(self.call(functions::VERIFY, &[op.0, true.into()])? as u8 != 0)
    }

    pub fn may_be_graph_region(&mut self, region: Addr) -> Result<bool, Failure> {
        Ok(self.call(functions::MAY_BE_GRAPH_REGION, &[region.0])? as u8 != 0)
    }

    pub fn pass_info(&mut self, pass: Addr) -> Result<PassInfo, Failure> {
        let print = self.address(functions::PRINT_PIPELINE)?;
        Ok(PassInfo {
            argument: self.virtual_string(pass, pass_layout::GET_ARGUMENT)?,
            name: self.virtual_string(pass, pass_layout::GET_NAME)?,
            pipeline: self.text(print, &[pass.0, self.stream.0, false.into()])?,
        })
    }

    /// See [`Machine::use_portable_strings`].
    pub fn use_portable_strings(&mut self) -> bool {
        (self.has_state, self.form) = (false, None);
        self.machine.use_portable_strings(&self.program)
    }

    pub fn exception_text(&mut self, exception: Addr) -> Result<Vec<u8>, Failure> {
        const WHAT: u64 = 2;
        const MAX_TEXT: usize = 64 << 10;
        /// No read crosses the end of a page.
        const PIECE: u64 = 4096;
        let [start, _] = self.call_virtual(exception, WHAT)?;
        let mut text = Vec::new();
        while text.len() < MAX_TEXT && !text.contains(&0) {
            let at = Addr(start) + text.len() as u64;
            text.extend(self.read(at, PIECE - at.0 % PIECE)?);
        }
        Ok(text.into_iter().take_while(|&byte| byte != 0).collect())
    }

    /// Calls a virtual function that returns a `StringRef`.
    fn virtual_string(&mut self, object: Addr, slot: u64) -> Result<Vec<u8>, Failure> {
        let [data, len] = self.call_virtual(object, slot)?;
        self.read(Addr(data), len)
    }

    fn call_virtual(&mut self, object: Addr, slot: u64) -> Result<[u64; 2], Failure> {
        let target = self.program.target();
        let function = target.pointer(object).and_then(|vtable| target.pointer(vtable + slot * 8));
        let function = function.map_err(|_| Failure::NotInCore)?;
        self.run(function, &[object.0], &mut |_| {})
    }

    /// The child's own memory.
    pub(super) fn read(&mut self, at: Addr, len: u64) -> Result<Vec<u8>, Failure> {
        match len {
            0 => Ok(Vec::new()),
            _ => self.text(self.machine.builtin(Builtin::Emit)?, &[0, at.0, len]),
        }
    }

    /// Puts `words` where the next call finds them, in place of any sample.
    pub(super) fn stage(&mut self, words: impl IntoIterator<Item = u64>) -> Addr {
        let places = (0..SAMPLES_SIZE as u64).step_by(8).map(|offset| self.samples + offset);
        places.zip(words).for_each(|(at, word)| self.machine.store(at, Addr(word)));
        self.samples
    }

    /// Changes the child's own memory.
    pub(super) fn write(&mut self, at: Addr, words: &[u64]) -> Result<(), Failure> {
        let (copy, from) = (self.machine.builtin(Builtin::Copy)?, self.stage(words.to_vec()));
        self.run(copy, &[at.0, from.0, size_of_val(words) as u64], &mut |_| {}).map(drop)
    }

    pub(super) fn restart(&mut self) {
        (self.has_state, self.form) = (false, None);
        self.machine.restart();
    }

    pub(super) fn build_flags(&mut self, form: OpForm, wanted: PrintFlags) -> Result<(), Failure> {
        if !self.has_setters {
            return self.write_flags(form, wanted);
        }
        if self.form == Some((form, wanted)) {
            return Ok(());
        }
        self.form = None;
        let flags = self.flags.0;
        self.call(functions::NEW_FLAGS, &[flags])?;
        for (is_set, setter) in [
            (true, functions::ASSUME_VERIFIED),
            (form.generic, functions::PRINT_GENERIC),
            (form.local_scope, functions::USE_LOCAL_SCOPE),
            (form.skip_regions, functions::SKIP_REGIONS),
        ] {
            if is_set {
                self.call(setter, &[flags, true.into()])?;
            }
        }
        if let Some(limit) = wanted.elide {
            self.call(functions::ELIDE, &[flags, limit.min(i64::MAX as u64)])?;
        }
        if wanted.locations {
            match self.address(functions::ENABLE_LOCATIONS) {
                Ok(_) => {
                    self.call(functions::ENABLE_LOCATIONS, &[flags, true.into(), false.into()])?
                }
                Err(_) => self.call(functions::ENABLE_LOCATIONS_15, &[flags, false.into()])?,
            };
        }
        self.form = Some((form, wanted));
        Ok(())
    }

    /// [`Self::build_flags`] without the setters.
    fn write_flags(&mut self, form: OpForm, wanted: PrintFlags) -> Result<(), Failure> {
        let constructor = self.address(functions::NEW_FLAGS)?;
        if self.bit_fields.is_none() {
            self.bit_fields = self.flags_word(constructor)?;
        }
        let bit_fields = self.flags + self.bit_fields.ok_or(Failure::Garbled)?;
        self.run(constructor, &[self.flags.0], &mut |_| {})?;
        let bits = [
            (true, printing_flags::ASSUME_VERIFIED),
            (form.generic, printing_flags::GENERIC),
            (form.local_scope, self.local_scope_bit),
            (form.skip_regions, printing_flags::SKIP_REGIONS),
            (wanted.locations, printing_flags::DEBUG_INFO),
        ];
        let bits = bits.into_iter().filter_map(|(is_set, bit)| is_set.then_some(bit));
        self.machine.store(bit_fields, Addr(bits.sum()));
        if let Some(limit) = wanted.elide {
            self.machine
                .store(self.flags + printing_flags::ELIDE_LIMIT, Addr(limit.min(i64::MAX as u64)));
            self.machine.store(self.flags + printing_flags::HAS_ELIDE_LIMIT, Addr(1));
        }
        Ok(())
    }

    pub(super) fn library<'p>(&self, program: &'p Program) -> Result<Library<'p>, Failure> {
        library(program, self.layouts.mlir_core)
    }

    pub(super) fn address(&mut self, function: Function) -> Result<Addr, Failure> {
        self.resolve(function, None)
    }

    /// The address of a function that takes an op, such as `op`.
    pub(super) fn address_for(&mut self, function: Function, op: Addr) -> Result<Addr, Failure> {
        self.resolve(function, Some(op))
    }

    fn resolve(&mut self, function: Function, op: Option<Addr>) -> Result<Addr, Failure> {
        if let Some(known) = self.entries.get(&function) {
            return known.clone();
        }
        let found = match self.library(&self.program)?.find(function) {
            Some(symbol) => Ok(symbol.addr),
            None if self.has_setters => Err(Failure::Missing(function.name)),
            None => self.prove(function, op),
        };
        if let Err(failure) = &found {
            log::info!("{} cannot be called: the sandbox {failure}", function.name);
        }
        if found != Err(Failure::Interrupted) {
            self.entries.insert(function, found.clone());
        }
        found
    }

    /// Calls a function for its result.
    pub(super) fn call(&mut self, entry: Function, arguments: &[u64]) -> Result<u64, Failure> {
        let function = self.address(entry)?;
        Ok(self.run(function, arguments, &mut |_| {})?[0])
    }

    /// Calls a function for its output. None at all means that `raw_ostream` has changed.
    pub(super) fn text(&mut self, function: Addr, arguments: &[u64]) -> Result<Vec<u8>, Failure> {
        let (mut text, mut len) = (Vec::new(), 0);
        self.run(function, arguments, &mut |bytes| {
            len += bytes.len();
            if len <= MAX_TEXT {
                text.extend_from_slice(bytes);
            }
        })?;
        match len {
            0 => Err(Failure::Garbled),
            1..=MAX_TEXT => Ok(text),
            _ => Err(Failure::TooMuchOutput),
        }
    }

    pub(super) fn run(
        &mut self,
        function: Addr,
        arguments: &[u64],
        out: &mut dyn FnMut(&[u8]),
    ) -> Result<[u64; 2], Failure> {
        // A failure ends the child, and the state with it.
        self.machine.call(function, arguments, out).inspect_err(|failure| {
            let name = || self.program.symbol_at(function).map(|symbol| symbol.demangled());
            log::info!("in the sandbox, {} {failure}", name().unwrap_or(function.to_string()));
            (self.has_state, self.form) = (false, None);
        })
    }
}

/// The copy of MLIR whose core code lies in the module at `mlir_core`.
fn library(program: &Program, mlir_core: Addr) -> Result<Library<'_>, Failure> {
    let unavailable = |why| Err(Failure::Unavailable(why));
    let Some(core) = program.target().module_at(mlir_core) else {
        return unavailable("the module that holds MLIR is unknown".into());
    };
    let path = printable_path(&core.path);
    if let Err(why) = &core.file {
        let why = printable(why.to_string());
        return unavailable(format!("{path}: {why}"));
    }
    let library = Library { program, core };
    if library.find(functions::NEW_FLAGS).is_none()
        && library.candidates(functions::NEW_FLAGS).is_empty()
    {
        return unavailable(format!(
            "{path} has no symbols for MLIR's printer, and its code was not recognised"
        ));
    }
    Ok(library)
}

/// What our stream, which has no colours and no buffer, does for each virtual function.
fn stand_in(method: StreamMethod) -> Builtin {
    match method {
        StreamMethod::Write => Builtin::Emit,
        StreamMethod::Position => Builtin::Emitted,
        StreamMethod::Colour => Builtin::ReturnThis,
        StreamMethod::Hint => Builtin::ReturnZero,
        StreamMethod::Unused => Builtin::Abort,
    }
}
