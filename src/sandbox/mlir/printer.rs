//! Each question as a series of calls into MLIR.
//!
//! No layout of an MLIR class is assumed: MLIR's own constructors and setters fill in objects
//! that are merely large enough. What is assumed is the order of a few virtual functions.

use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::{Located, OpForm, PassInfo, PrintFlags};
use crate::debuginfo::Program;
use crate::escape::{printable, printable_path};
use crate::layout::functions::{self, Function, Library};
use crate::layout::llvm::{DenseMap, RAW_OSTREAM_VTABLE, StreamMethod};
use crate::layout::pass as pass_layout;
use crate::sandbox::Failure;
use crate::sandbox::machine::{Builtin, Machine};
use crate::target::Addr;

/// Several times the size of any object that is built here.
const OBJECT_SIZE: usize = 512;

/// The longest text that is held in memory, not streamed.
const MAX_TEXT: usize = 1 << 30;

/// Something printed with the shared `AsmState`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leaf {
    Type(Addr),
    Attribute(Addr),
    Properties(Addr),
}

/// A machine, and the objects that MLIR's printer needs in it.
pub struct Printer {
    program: Arc<Program>,
    mlir_core: Addr,
    wanted: PrintFlags,
    machine: Machine,
    entries: FxHashMap<Function, Option<Addr>>,
    /// A `raw_ostream` that emits. Its fields are all zero, which has always meant unbuffered.
    stream: Addr,
    flags: Addr,
    state: Addr,
    /// A `Type` or an `Attribute`, whose methods take its address.
    handle: Addr,
    /// For what lives no longer than one question.
    spare: Addr,
    /// The form that the running child has built `flags` for.
    form: Option<OpForm>,
    /// Whether the running child has built `state`.
    has_state: bool,
    /// The leaves that numbered distinct attributes, in order, for a new child to print again.
    numbered: Vec<Leaf>,
}

impl Printer {
    pub fn new(
        program: Arc<Program>,
        mlir_core: Addr,
        wanted: PrintFlags,
    ) -> Result<Self, Failure> {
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
                machine.replace(&function, Builtin::ReturnZero)?;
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
            program,
            mlir_core,
            wanted,
            machine,
            entries: FxHashMap::default(),
            has_state: false,
            numbered: Vec::new(),
        })
    }

    /// Changes what the next calls print. The shared state has a copy of the old flags.
    pub fn want(&mut self, wanted: PrintFlags) {
        self.has_state &= wanted == self.wanted;
        self.wanted = wanted;
    }

    /// A leaf's text, or `None` for an op without properties.
    pub fn leaf(&mut self, leaf: Leaf) -> Result<Option<Vec<u8>>, Failure> {
        if !self.has_state && !self.numbered.is_empty() {
            let start = Instant::now();
            let replay =
                self.numbered.clone().into_iter().try_for_each(|leaf| self.spell(leaf).map(drop));
            self.machine.charge(start.elapsed());
            replay?;
        }
        let text = self.spell(leaf)?;
        if text.as_ref().is_some_and(|text| memchr::memmem::find(text, b"distinct[").is_some()) {
            self.numbered.push(leaf);
        }
        Ok(text)
    }

    fn spell(&mut self, leaf: Leaf) -> Result<Option<Vec<u8>>, Failure> {
        let (storage, get_context, print, print_stateless) = match leaf {
            Leaf::Type(storage) => (
                storage,
                functions::TYPE_CONTEXT,
                functions::TYPE_PRINT,
                functions::TYPE_PRINT_STATELESS,
            ),
            Leaf::Attribute(storage) => (
                storage,
                functions::ATTRIBUTE_CONTEXT,
                functions::ATTRIBUTE_PRINT,
                functions::ATTRIBUTE_PRINT_STATELESS,
            ),
            Leaf::Properties(op) => {
                return match Addr(self.call(functions::OPERATION_PROPERTIES, &[op.0])?).non_null() {
                    Some(attribute) => self.spell(Leaf::Attribute(attribute)),
                    None => Ok(None),
                };
            }
        };
        let (handle, stream, state) = (self.handle.0, self.stream.0, self.state.0);
        self.machine.store(self.handle, storage);
        // MLIR 15 prints a leaf without a state, and has no distinct attributes to need one.
        let Ok(print) = self.address(print) else {
            let print = self.address(print_stateless)?;
            return self.text(print, &[handle, stream, false.into()]).map(Some);
        };
        if !self.has_state {
            // The context only lends the state its dialects' aliases, so any one serves for all.
            let context = self.call(get_context, &[handle])?;
            self.build_flags(OpForm { generic: true, local_scope: true, skip_regions: false })?;
            self.call(functions::NEW_ASM_STATE, &[state, context, self.flags.0, 0, 0])?;
            self.has_state = true;
        }
        self.text(print, &[handle, stream, state, false.into()]).map(Some)
    }

    pub fn operation(
        &mut self,
        op: Addr,
        form: OpForm,
        out: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Failure> {
        let print = self.address(functions::OPERATION_PRINT)?;
        self.build_flags(form)?;
        let mut is_empty = true;
        self.run(print, &[op.0, self.stream.0, self.flags.0], &mut |bytes| {
            is_empty &= bytes.is_empty();
            out(bytes);
        })?;
        if is_empty { Err(Failure::Garbled) } else { Ok(()) }
    }

    pub fn located(&mut self, op: Addr, form: OpForm) -> Result<Located, Failure> {
        let print = self.address(functions::OPERATION_PRINT_WITH_STATE)?;
        // The one object holds the state, which is a pointer, and then the map.
        let (state, map) = (self.spare, self.spare + 64);
        self.build_flags(form)?;
        self.clear(map, DenseMap::SIZE);
        self.call(functions::NEW_OPERATION_STATE, &[state.0, op.0, self.flags.0, map.0, 0])?;
        let text = self.text(print, &[op.0, self.stream.0, state.0, self.flags.0])?;
        self.call(functions::DELETE_ASM_STATE, &[state.0])?;

        let emit = self.machine.builtin(Builtin::Emit)?;
        let header = self.text(emit, &[0, map.0, DenseMap::SIZE as u64])?;
        let (at, count) =
            header.first_chunk().and_then(DenseMap::extent).ok_or(Failure::Garbled)?;
        let buckets = self.text(emit, &[0, at.0, count * 16])?;
        let entry = |&bucket: &[u8; 16]| {
            let bucket = u128::from_le_bytes(bucket);
            (Addr(bucket as u64), ((bucket >> 64) as u32, (bucket >> 96) as u32))
        };
        Ok(Located { text, places: buckets.as_chunks().0.iter().map(entry).collect() })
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

    pub fn verify(&mut self, op: Addr) -> Result<bool, Failure> {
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

    /// Calls a virtual function that returns a `StringRef`.
    fn virtual_string(&mut self, object: Addr, slot: u64) -> Result<Vec<u8>, Failure> {
        let target = self.program.target();
        let function = target.pointer(object).and_then(|vtable| target.pointer(vtable + slot * 8));
        let function = function.map_err(|_| Failure::NotInCore)?;
        let [data, len] = self.run(function, &[object.0], &mut |_| {})?;
        match len {
            0 => Ok(Vec::new()),
            _ => self.text(self.machine.builtin(Builtin::Emit)?, &[0, data, len]),
        }
    }

    fn build_flags(&mut self, form: OpForm) -> Result<(), Failure> {
        if self.form == Some(form) {
            return Ok(());
        }
        self.form = None;
        let flags = self.flags.0;
        self.call(functions::NEW_FLAGS, &[flags])?;
        for (wanted, setter) in [
            (true, functions::ASSUME_VERIFIED),
            (form.generic, functions::PRINT_GENERIC),
            (form.local_scope, functions::USE_LOCAL_SCOPE),
            (form.skip_regions, functions::SKIP_REGIONS),
        ] {
            if wanted {
                self.call(setter, &[flags, true.into()])?;
            }
        }
        if let Some(limit) = self.wanted.elide {
            self.call(functions::ELIDE, &[flags, limit.min(i64::MAX as u64)])?;
        }
        if self.wanted.locations {
            match self.address(functions::ENABLE_LOCATIONS) {
                Ok(_) => {
                    self.call(functions::ENABLE_LOCATIONS, &[flags, true.into(), false.into()])?
                }
                Err(_) => self.call(functions::ENABLE_LOCATIONS_15, &[flags, false.into()])?,
            };
        }
        self.form = Some(form);
        Ok(())
    }

    fn address(&mut self, entry: Function) -> Result<Addr, Failure> {
        let find = || Some(library(&self.program, self.mlir_core).ok()?.find(entry)?.addr);
        self.entries.entry(entry).or_insert_with(find).ok_or(Failure::Missing(entry.name))
    }

    /// Calls a function for its result.
    fn call(&mut self, entry: Function, arguments: &[u64]) -> Result<u64, Failure> {
        let function = self.address(entry)?;
        Ok(self.run(function, arguments, &mut |_| {})?[0])
    }

    /// Calls a function for its output. None at all means that `raw_ostream` has changed.
    fn text(&mut self, function: Addr, arguments: &[u64]) -> Result<Vec<u8>, Failure> {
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

    fn run(
        &mut self,
        function: Addr,
        arguments: &[u64],
        out: &mut dyn FnMut(&[u8]),
    ) -> Result<[u64; 2], Failure> {
        // A failure ends the child, and the state with it.
        self.machine
            .call(function, arguments, out)
            .inspect_err(|_| (self.has_state, self.form) = (false, None))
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
    if library.find(functions::NEW_FLAGS).is_none() {
        return unavailable(format!("{path} has no symbols for MLIR's printer"));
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
