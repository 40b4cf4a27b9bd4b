//! A thread's stack, named and with its recursion folded.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::variables;
use crate::debuginfo::{FoundBy, Frame, Program, SourceFrame};
use crate::discover::looks_freed;
use crate::escape::{printable, printable_path};
use crate::ir::{Entity, Referent, Snapshot};
use crate::layout::may_hold_mlir;
use crate::print::{Line, Renderer, View, clip, shorten};
use crate::target::Addr;

/// A pc that is met more often than this is taken for recursion.
const RECURSION: usize = 6;
/// How many frames, from the innermost, have their variables read.
const DESCRIBED_FRAMES: usize = 32;
const MAX_ROWS: usize = 1024;
pub const FUNCTION_WIDTH: usize = 110;
const VALUE_WIDTH: usize = 100;

/// One function of the source; a machine frame has one for each that was inlined into it.
#[derive(Serialize)]
pub struct FrameRow {
    /// The machine frame's number, from the one that faulted.
    pub number: usize,
    pub address: Addr,
    pub function: Option<String>,
    pub module: Option<String>,
    /// The address as the module's file has it, for `addr2line`.
    pub offset: Option<Addr>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub inlined: bool,
    /// Whether it was found without call frame information.
    pub guessed: bool,
    /// How many frames have this address. Only the innermost of a recursion is listed.
    pub count: usize,
    pub variables: Vec<Variable>,
}

#[derive(Serialize)]
pub struct Variable {
    pub name: String,
    pub value: Line,
}

/// The frames with their numbers and counts; of each recursive call, only the first.
pub fn fold(frames: &[Frame]) -> Vec<(usize, &Frame, usize)> {
    let mut counts = FxHashMap::<Addr, usize>::default();
    frames.iter().for_each(|frame| *counts.entry(frame.pc).or_default() += 1);
    let mut kept = Vec::new();
    for (number, frame) in frames.iter().enumerate() {
        match counts.get(&frame.pc) {
            _ if kept.len() == MAX_ROWS => break,
            Some(..=RECURSION) => kept.push((number, frame, 1)),
            _ => kept.extend(counts.remove(&frame.pc).map(|count| (number, frame, count))),
        }
    }
    kept
}

fn is_guessed(frame: &Frame) -> bool {
    matches!(frame.found_by, FoundBy::FramePointer | FoundBy::Search)
}

/// A function that a thread is in.
pub struct Activation {
    pub name: String,
    /// If not, `name` is its place in its file.
    pub has_symbol: bool,
    pub tid: u32,
    /// The pc and the stack pointer after its return, unless finding them took a guess.
    pub exit: Option<(Addr, Addr)>,
}

/// Those of the frames that [`fold`] keeps.
pub fn activations(
    program: &Program,
    tid: u32,
    frames: &[Frame],
) -> impl Iterator<Item = Activation> {
    let sure = &frames[..frames.iter().position(is_guessed).unwrap_or(frames.len())];
    fold(frames).into_iter().map(move |(number, frame, _)| Activation {
        name: function_name(program, frame),
        has_symbol: program.symbol_at(frame.code_address()).is_some(),
        tid,
        exit: sure.get(number + 1).map(|caller| (caller.pc, caller.sp)),
    })
}

/// Names frames. Threads of a pool share most of theirs.
pub struct Namer<'c> {
    snapshot: &'c Snapshot,
    renderer: &'c Renderer,
    functions: FxHashMap<Addr, Vec<SourceFrame>>,
}

impl<'c> Namer<'c> {
    pub fn new(snapshot: &'c Snapshot, renderer: &'c Renderer) -> Self {
        Self { snapshot, renderer, functions: FxHashMap::default() }
    }

    pub fn rows(&mut self, frames: &[Frame], with_variables: bool) -> Vec<FrameRow> {
        let mut rows = Vec::new();
        for (index, (number, frame, count)) in fold(frames).into_iter().enumerate() {
            let (program, at) = (self.snapshot.program(), frame.code_address());
            let module = self.snapshot.target().module_at(at);
            let mut variables = match with_variables && index < DESCRIBED_FRAMES {
                true => variables::of(self.snapshot, frame),
                false => Vec::new(),
            };
            let show = |variable: variables::Variable| Variable {
                name: printable(&variable.name),
                value: match variable.referent {
                    None => Line::exact("null"),
                    Some(Referent::Entity(Entity::Operation(op))) if looks_freed(op) => {
                        Line::exact(format!("erased {}", op.name()))
                    }
                    Some(referent) => self.renderer.show(referent, View::Text, VALUE_WIDTH),
                },
            };
            let functions = self.functions.entry(at).or_insert_with(|| functions(program, at));
            rows.extend(functions.iter().enumerate().map(|(depth, source)| FrameRow {
                number,
                address: frame.pc,
                function: source.function.as_ref().map(printable),
                module:
                    module.and_then(|it| it.path.file_name()).map(|it| printable_path(it.as_ref())),
                offset: module.map(|module| Addr(module.to_link(frame.pc).0)),
                file: source.file.as_deref().map(printable_path),
                line: source.line.filter(|&line| line > 0),
                inlined: source.inlined,
                guessed: is_guessed(frame),
                count,
                variables:
                    variables.extract_if(.., |it| it.inline_depth == depth).map(show).collect(),
            }));
        }
        rows
    }
}

/// The lines of the system's libraries tell nothing, and their DWARF is slow to unpack.
fn functions(program: &Program, at: Addr) -> Vec<SourceFrame> {
    if program.target().module_at(at).is_some_and(may_hold_mlir) {
        return program.source_frames(at);
    }
    let function = program.symbol_at(at).map(|symbol| symbol.demangled());
    vec![SourceFrame { function, ..SourceFrame::default() }]
}

/// What the stack's rows call the function at `inline_depth` in a frame, or else the frame's own.
pub fn row_name(program: &Program, frame: &Frame, inline_depth: Option<usize>) -> String {
    let at = frame.code_address();
    let mut functions = functions(program, at).into_iter();
    let source = match inline_depth {
        Some(depth) => functions.nth(depth),
        None => functions.next_back(),
    };
    match (source.and_then(|it| it.function), program.target().module_at(at)) {
        (Some(name), _) => clip(&shorten(&printable(name)), FUNCTION_WIDTH),
        (None, Some(module)) => {
            let file = printable_path(module.path.file_name().unwrap_or_default().as_ref());
            format!("{file}+{}", Addr(module.to_link(frame.pc).0))
        }
        (None, None) => frame.pc.to_string(),
    }
}

/// A frame's function in short, or else where that starts in its file.
pub fn function_name(program: &Program, frame: &Frame) -> String {
    let at = frame.code_address();
    let named = program.symbol_at(at).map(|it| shorten(&printable(it.demangled())));
    let placed = || {
        let module = program.target().module_at(at)?;
        let start = module.to_link(program.function_start(at).unwrap_or(at));
        Some(format!("{}+{}", printable_path(module.path.file_name()?.as_ref()), Addr(start.0)))
    };
    named.or_else(placed).unwrap_or_else(|| at.to_string())
}
