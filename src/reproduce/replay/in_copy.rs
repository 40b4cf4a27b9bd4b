//! Replays a reproducer with no tool: in a copy of the process that failed.
//!
//! The copy has the context with all its dialects, and the very passes with their options, even
//! those that no flag names. A trial parses the IR, puts those passes in a new pass manager, and
//! runs that. MLIR's own constructor fills in an object that is merely large enough.

use std::io;

use crate::control::{Job, ProcessCopy, Tracees, Trial};
use crate::ir::Operation;
use crate::layout::functions::{self as f, Function, Library};
use crate::layout::pass_manager;
use crate::reproduce::{Candidate, Element, Pipeline, ReproducerFile};
use crate::runtime::calls::{Argument, Calls, RETURN_ZERO};
use crate::runtime::glibc;
use crate::target::Addr;

/// The exit status of a trial whose IR does not parse or verify.
pub const NOT_PARSED: u8 = 3;
/// Several times the size of any object that is built here.
const OBJECT_SIZE: u64 = 2048;

pub struct CompilerCopy {
    process: ProcessCopy,
    mlir: Entries,
}

/// What a trial needs of one copy of MLIR.
#[derive(Clone, Copy)]
struct Entries {
    context: Addr,
    parse: Addr,
    remove: Addr,
    new_manager: Addr,
    enable_verifier: Addr,
    nest: Addr,
    add_pass: Addr,
    run: Addr,
    /// Where a block has the head of its list of ops, and the flag in that head's first link.
    block_operations: u64,
    sentinel_flag: u64,
}

impl CompilerCopy {
    /// Of a process that is held, whose thread `tid` works on `op`.
    pub fn new(tracees: &Tracees, pid: u32, tid: u32, op: Operation) -> io::Result<Self> {
        let (cx, target) = (op.context(), op.context().target());
        let (program, structure) = (cx.program(), &cx.layouts().structure);
        let core = target.module_at(cx.layouts().mlir_core);
        let library = Library { program, core: core.ok_or(io::Error::other("MLIR is not found"))? };
        let find = |function: Function| {
            let missing = || io::Error::other(format!("it has no symbol for {}", function.name));
            library.find(function).map(|it| it.addr).ok_or_else(missing)
        };
        let block = op.ancestors().last().unwrap_or(op).walk().find_map(Operation::block);
        let block = block.ok_or(io::Error::other("its IR is empty"))?.addr();
        let block_operations = structure.nesting_of_block(target, block).block_operations;
        let mlir = Entries {
            context: cx.addr(),
            parse: find(f::PARSE_STRING)?,
            remove: find(f::REMOVE_OPERATION)?,
            new_manager: find(f::NEW_PASS_MANAGER)?,
            enable_verifier: find(f::ENABLE_VERIFIER)?,
            nest: find(f::NEST_PASSES)?,
            add_pass: find(f::ADD_PASS)?,
            run: find(f::RUN_PASS_MANAGER)?,
            block_operations,
            sentinel_flag: target.u64(block + block_operations).map_err(io::Error::other)? & 7,
        };
        // The other threads are gone, with the thread pool and whatever locks they held.
        let is_threaded = find(f::IS_MULTITHREADED)?;
        let libc = target.modules().iter().filter(|it| glibc::is_glibc(program, it));
        let locks = libc.flat_map(|module| {
            glibc::LOCKS.iter().filter_map(move |name| program.exported_by(module, name))
        });
        let functions = locks.map(|it| it.addr).chain([is_threaded]);
        let mut edits: Vec<_> = functions.map(|at| (at, RETURN_ZERO.to_vec())).collect();
        edits.extend(
            pass_manager::threading_flag(target, is_threaded, cx.addr()).zip(Some(vec![0])),
        );
        Ok(Self { process: tracees.copy(pid, tid, &edits)?, mlir })
    }

    /// `file` is `candidate`'s, or a reduction of it. `None` if its pipeline is not made of that
    /// candidate's passes as they are.
    pub fn trial(&self, candidate: &Candidate, file: &ReproducerFile) -> io::Result<Option<Trial>> {
        let Some((anchors, passes)) = choose(candidate, &file.run.pipeline) else {
            return Ok(None);
        };
        let (mut text, mlir, verifies) = (Vec::new(), self.mlir, file.run.verify_each);
        file.write_ir(&mut text)?;
        let calls = (8 + anchors.len() + passes.len()) as u64;
        let strings = text.len() + anchors.iter().map(|it| it.len() + 16).sum::<usize>();
        let size = calls * (Calls::MOST_BYTES + 16) + 4 * OBJECT_SIZE + strings as u64;
        let build = move |at| mlir.program(at, calls, &text, &anchors, &passes, verifies);
        self.process.trial(Job { size, build: Box::new(build) }).map(Some)
    }
}

/// The names of the ops that `pipeline` nests in, and the passes that it runs on the last.
fn choose(candidate: &Candidate, mut pipeline: &Pipeline) -> Option<(Vec<String>, Vec<Addr>)> {
    let mut anchors = vec![pipeline.anchor.clone()];
    for _ in 0..candidate.depth {
        let [Element::Nested(inner)] = &pipeline.elements[..] else { return None };
        anchors.push(inner.anchor.clone());
        pipeline = inner;
    }
    let (mut rest, mut passes) = (&pipeline.elements[..], Vec::new());
    for (pass, elements) in &candidate.passes {
        if let Some(after) = rest.strip_prefix(&elements[..]) {
            passes.push(*pass);
            rest = after;
        }
    }
    rest.is_empty().then_some((anchors, passes))
}

/// Objects that lie after a trial's code.
struct Data {
    start: Addr,
    bytes: Vec<u8>,
}

impl Data {
    /// `bytes`, and then at least one zero and at least `size` bytes in all.
    fn add(&mut self, bytes: &[u8], size: u64) -> Addr {
        let offset = self.bytes.len();
        self.bytes.extend(bytes);
        self.bytes.resize(offset + (bytes.len() + 1).max(size as usize).next_multiple_of(16), 0);
        self.start + offset as u64
    }

    fn words(&mut self, words: &[u64], size: u64) -> Addr {
        self.add(&words.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>(), size)
    }

    /// A `StringRef`.
    fn string(&mut self, text: &[u8]) -> [Argument; 2] {
        [self.add(text, 0).into(), Argument::Value(text.len() as u64)]
    }
}

impl Entries {
    /// The bytes that are to lie at `at`, with room for that many `calls`.
    fn program(
        &self,
        at: Addr,
        calls: u64,
        text: &[u8],
        anchors: &[String],
        passes: &[Addr],
        verifies: bool,
    ) -> Vec<u8> {
        use Argument::{Value, Word};
        let mut data = Data { start: at + calls * Calls::MOST_BYTES, bytes: Vec::new() };
        let mut code = Calls::on_stack(at);
        let (block, head) = (data.start, data.start + self.block_operations);
        let mut words = vec![0; self.block_operations as usize / 8];
        words.extend([head.0 | self.sentinel_flag, head.0]);
        data.words(&words, OBJECT_SIZE);
        // A `ParserConfig` starts with its context and whether to verify. The rest may be empty.
        let config = data.words(&[self.context.0, 1], OBJECT_SIZE);
        let [start, len] = data.string(text);
        // The seventh argument, for the file's location, is the null at the top of the stack.
        code.reserve_null_arguments();
        code.call(self.parse, &[start, len, block.into(), config.into(), Value(0), Value(0)]);
        code.or_exit(NOT_PARSED);

        let manager = data.add(&[], OBJECT_SIZE);
        let (innermost, [name, len]) =
            (data.words(&[manager.0], 0), data.string(anchors[0].as_bytes()));
        let explicit = Value(pass_manager::EXPLICIT_NESTING);
        code.call(self.new_manager, &[manager.into(), self.context.into(), name, len, explicit]);
        code.call(self.enable_verifier, &[manager.into(), Value(verifies.into())]);
        for anchor in &anchors[1..] {
            let [name, len] = data.string(anchor.as_bytes());
            code.call(self.nest, &[Word(innermost), name, len]).store(innermost);
        }
        for pass in passes {
            code.call(self.add_pass, &[Word(innermost), data.words(&[pass.0], 0).into()]);
        }
        let root = data.words(&[0], 0);
        code.copy_word(head + 8, root);
        code.call(self.remove, &[Word(root)]);
        code.call(self.run, &[manager.into(), Word(root)]).or_exit(1);
        let mut bytes = code.finish();
        bytes.resize((data.start - at) as usize, 0);
        [bytes, data.bytes].concat()
    }
}
