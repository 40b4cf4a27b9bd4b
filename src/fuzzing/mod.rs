//! What the targets in `fuzz/` call. It exists only under `--cfg fuzzing`.
//!
//! Besides not panicking, hanging or exhausting memory, each reader must keep what it prints
//! safe for a terminal. The decoder and layout targets work on the real core that
//! `IRDUMP_FUZZ_CORE` names, since no fuzzer would find its way to an `MLIRContext` unaided.

mod overlay;
mod trace;

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use tempfile::NamedTempFile;

use self::overlay::Overlay;
pub use self::trace::trace_file;
use crate::debuginfo::{DebugFiles, DebugOptions, Program};
use crate::discover::find_roots;
use crate::escape::printable;
use crate::inspect::{Check, Stats, Tensor};
use crate::ir::{Entity, Snapshot};
use crate::layout::Catalog;
use crate::print::{Options, Remarks, Renderer, Report};
use crate::target::{Addr, Headers, Search, Target, open_core};

/// `input` is a core: its headers, its notes, and the search for its modules.
pub fn core_notes(input: &[u8]) {
    if Headers::parse(Path::new("core"), input).is_err() {
        return;
    }
    let Ok(core) = open_core(file_with(input).path(), &Search::default()) else { return };
    assert!(core.mappings().is_sorted_by(|a, b| a.range.end <= b.range.start));
    for mapping in core.mappings() {
        let _ = (core.u64(mapping.range.start), core.u64(mapping.range.end - 4));
    }
}

/// `input` is an ELF file with DWARF.
pub fn dwarf(input: &[u8]) {
    let target = Arc::new(Overlay::with_only_module(SUBJECT.core.clone(), input));
    crate::debuginfo::fuzzing::walk(target, |program, class| {
        crate::layout::describe(class, &|ty| program.complete(ty));
    });
}

/// `input` is a layout file, which is then used on the core.
pub fn layout_file(input: &[u8]) {
    if let Ok(catalog) = Catalog::with_files(&[file_with(input).path().into()]) {
        exercise(&Snapshot::new(SUBJECT.program(SUBJECT.core.clone()), catalog), SUBJECT.root);
    }
}

/// `input` says how to overwrite the words of the core that the decoder reads.
pub fn decoder(input: &[u8]) {
    let Subject { core, snapshot, root, live, .. } = &*SUBJECT;
    let mut overlay = Overlay::new(core.clone());
    for &[at0, at1, how, arg0, arg1] in input.as_chunks().0 {
        let pick = |index: u16| live[usize::from(index) % live.len()];
        let (at, argument) =
            (pick(u16::from_le_bytes([at0, at1])), u16::from_le_bytes([arg0, arg1]));
        let (old, shift) = (core.u64(at).unwrap_or(0), how >> 3 << 1);
        let new = match how & 7 {
            0 => u64::from(argument) << shift,
            1 => old ^ u64::from(argument) << shift,
            2 => old.wrapping_add_signed(argument.cast_signed().into()),
            3 => !u64::from(argument),
            4 => pick(argument).0,
            5 => at.0.wrapping_add_signed(i64::from(arg0.cast_signed()) * 8),
            _ => core.u64(pick(argument)).unwrap_or(0),
        };
        overlay.set(at, new);
    }
    let program = SUBJECT.program(Arc::new(overlay));
    // Choosing layouts is slow, so only some inputs have it done afresh.
    match input.len() % 5 {
        4 => exercise(&Snapshot::new(program, Catalog::default()), *root),
        _ => exercise(&snapshot.later(program), *root),
    }
}

/// `input` is what the sandbox's child sends, and also the text that a printer returns.
pub fn sandbox_reply(input: &[u8]) {
    let mut rest = input;
    while let Ok(Some((_, size))) = crate::sandbox::parse_reply(rest) {
        assert!(size > 0);
        rest = &rest[size..];
    }
    let mut terminal = Terminal::default();
    crate::print::fuzzing::reply(&*SUBJECT.core, input, &mut terminal).unwrap();
    assert!(!terminal.0.windows(3).any(|window| window == b"\n//"), "a forged remark");
}

/// The sound core.
struct Subject {
    core: Arc<dyn Target>,
    files: Arc<DebugFiles>,
    snapshot: Snapshot,
    root: Addr,
    /// The words that printing it reads.
    live: Vec<Addr>,
}

static SUBJECT: LazyLock<Subject> = LazyLock::new(|| {
    let path = std::env::var_os("IRDUMP_FUZZ_CORE").expect("scripts/fuzz sets IRDUMP_FUZZ_CORE");
    let core = open_core(path.as_ref(), &Search::default()).unwrap();
    let files = DebugFiles::new(DebugOptions::default());
    let program = |target| Arc::new(Program::new(target, files.clone()));
    let snapshot = Snapshot::new(program(core.clone()), Catalog::default());
    let root = find_roots(&snapshot, None).unwrap()[0].op.addr();
    let recorder = Arc::new(Overlay::recording(core.clone()));
    exercise(&snapshot.later(program(recorder.clone())), root);
    Subject { live: recorder.words_read(), core, files, snapshot, root }
});

impl Subject {
    fn program(&self, target: Arc<dyn Target>) -> Arc<Program> {
        Arc::new(Program::new(target, self.files.clone()))
    }
}

/// Does all that the commands and the debuggers do with a root, short of running target code.
fn exercise(snapshot: &Snapshot, root: Addr) {
    const WIDTH: usize = 200;
    let Some(root) = snapshot.operation(root) else { return };
    let renderer = Renderer::new(Options { locations: true, ..Options::default() });
    let mut out = Terminal::default();
    let _ = renderer.dump(Entity::Operation(root), &Remarks::default(), &mut out);
    let reports = [
        Check::new(&[root], &Default::default(), &renderer).text(),
        Stats::new(&[root], &renderer).text(),
    ];
    let _ = write!(out, "{}{}", reports[0].text, reports[1].text);
    for op in root.walk() {
        let values = op.results().into_iter().flatten().take(2).map(Entity::Value);
        let held = op.held_attributes().map(Entity::Attribute);
        for entity in values.chain(held).chain([Entity::Operation(op)]) {
            let (line, view) =
                (renderer.summary(entity, WIDTH), renderer.storage(entity, true, WIDTH));
            let _ = writeln!(out, "{} {}", line.text, view.text);
        }
        if let Ok(tensor) = Tensor::of(Entity::Operation(op)) {
            let _ = tensor.write(&mut [0; 4096].as_mut_slice());
        }
    }
}

/// Takes a megabyte, and then acts as a closed pipe. What it took is checked when it is dropped.
#[derive(Default)]
struct Terminal(Vec<u8>);

impl Write for Terminal {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.len() >> 20 {
            0 => self.0.write(bytes),
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        for part in self.0.split(|byte| b"\n\t".contains(byte)) {
            assert!(printable(part).as_bytes() == part, "unescaped: {}", printable(part));
        }
    }
}

fn file_with(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}
