//! The input of a running process that has failed outside any pass. It is copied while the process
//! is stopped at the failure, so it needs no proof of its age.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::Invocation;
use super::lexer::text_being_parsed;
use crate::ir::{Entity, Location, Operation, Snapshot};
use crate::print::{Remarks, Renderer};
use crate::save::Spool;
use crate::target::live::procfs;
use crate::target::{Addr, Target};
use crate::triage::Triage;

/// A file is taken to hold a text if it has this much of each end.
const SAMPLE: u64 = 1 << 20;

/// The reproducer of a failure outside any pass, from best to worst.
pub enum InputCopy {
    /// The input file, with its name on the command line.
    File(PathBuf, Spool),
    /// The text that was being parsed.
    Parsed(Spool),
    /// The IR as it stood.
    Root(Spool),
}

impl InputCopy {
    /// `renderer` should print all of the IR, with its locations.
    pub fn take(
        triage: &Triage,
        invocation: &Invocation,
        renderer: &Renderer,
    ) -> io::Result<Option<Self>> {
        let snapshot = triage.snapshot();
        let root = triage.current().and_then(|op| op.ancestors().last());
        let parsed = text_being_parsed(snapshot);
        // What a compiler translates is not what it read.
        if invocation.driver.is_some() || invocation.translation.is_none() {
            let locations = root.map(Operation::location).into_iter().chain(triage.location());
            let locations: Vec<_> = locations.collect();
            if let Some(file) = input_file(snapshot, invocation, &locations, parsed.as_ref())? {
                return Ok(Some(file));
            }
        }
        Ok(match (parsed, root.map(Entity::Operation)) {
            (Some(text), _) => Some(Self::Parsed(copy(snapshot.target(), &text)?)),
            (None, Some(root)) => {
                Some(Self::Root(Spool::of(|out| renderer.dump(root, &Remarks::default(), out))?.0))
            }
            (None, None) => None,
        })
    }
}

/// The input file as the command names it, with what it holds now. If MLIR is reading a text, it is
/// the file that holds that.
fn input_file(
    snapshot: &Snapshot,
    invocation: &Invocation,
    locations: &[Location],
    parsed: Option<&Range<Addr>>,
) -> io::Result<Option<InputCopy>> {
    let (target, command) = (snapshot.target(), invocation.command_line());
    let is_driver = invocation.driver.is_some();
    let names = command.inputs(locations, is_driver || parsed.is_some());
    let mut files: Vec<_> = names.iter().map(|&it| (it, invocation.directory.join(it))).collect();
    let stdin = target.threads().first().filter(|_| is_driver);
    files.extend(stdin.map(|thread| (Path::new("-"), procfs::path(thread.tid, "fd/0"))));
    for (name, path) in files {
        // What these lead to depends on who looks.
        let is_ours = ["/dev/fd", "/dev/stdin", "/proc/self"].iter().any(|it| name.starts_with(it));
        if !is_ours
            && path.is_file()
            && parsed.map_or(Ok(true), |text| holds(&path, target, text))?
        {
            let (text, _) = Spool::of(|out| io::copy(&mut File::open(&path)?, out))?;
            return Ok(Some(InputCopy::File(name.into(), text)));
        }
    }
    Ok(None)
}

fn holds(path: &Path, target: &dyn Target, text: &Range<Addr>) -> io::Result<bool> {
    let len = SAMPLE.min(text.end - text.start);
    for start in [text.start, text.end - len] {
        let sample = target.bytes(start, len as usize).map_err(io::Error::other)?;
        let (mut file, mut window) = (File::open(path)?, Vec::new());
        while memchr::memmem::find(&window, sample.trim_ascii()).is_none() {
            window.drain(..window.len().saturating_sub(len as usize));
            if (&mut file).take(4 * SAMPLE).read_to_end(&mut window)? == 0 {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

fn copy(target: &dyn Target, text: &Range<Addr>) -> io::Result<Spool> {
    let (mut spool, mut written) = (Spool::default(), Ok(()));
    target.stream(text.clone(), &mut |_, bytes| {
        written = spool.write_all(bytes);
        written.is_ok()
    });
    written.map(|()| spool)
}
