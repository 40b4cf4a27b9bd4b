//! Runs a compiler several times, to see whether it always does the same.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::{Serialize, Serializer};

use super::trace::{Comparison, Trace, TraceOptions};
use super::{Error, ErrorKind, OpenOptions, Result, Run};
use crate::escape::printable_path;

/// What came of [`repeat`]. It displays and serializes as `irdump compare --repeat` prints it.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Repeated {
    /// How many runs there were.
    pub runs: usize,
    /// That of the first run, as A, with the last, as B.
    #[serde(flatten)]
    pub comparison: Comparison,
    /// The traces of those two, which are kept if they differ.
    #[serde(serialize_with = "serialize_paths")]
    pub traces: Option<[PathBuf; 2]>,
}

fn serialize_paths<S: Serializer>(
    paths: &Option<[PathBuf; 2]>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    paths.as_ref().map(|it| it.each_ref().map(|path| printable_path(path))).serialize(serializer)
}

impl Repeated {
    /// What its text says before the comparison.
    pub(crate) fn heading(&self) -> String {
        match self.traces.as_ref().map(|it| it.each_ref().map(|path| printable_path(path))) {
            Some([a, b]) => {
                format!("Run {} differs from run 1. A is {a}, and B is {b}.", self.runs)
            }
            None => format!("All {} runs agree.", self.runs),
        }
    }
}

impl fmt::Display for Repeated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n\n{}", self.heading(), self.comparison)
    }
}

/// Records up to `runs` runs of a command in `folder`, and stops at the first that differs from the first.
///
/// From the second on, glibc's allocator is set to lay out the heap in another way each time. That
/// changes the order of a map whose keys are pointers, even where addresses are not randomized.
pub fn repeat(
    runs: usize,
    mut command: impl FnMut() -> Run,
    folder: impl AsRef<Path>,
    what: &TraceOptions,
    options: &OpenOptions,
) -> Result<Repeated> {
    if runs < 2 {
        return Err(Error::new(ErrorKind::InvalidInput, "it takes at least 2 runs to compare"));
    }
    let mut scratch = Scratch::new(folder.as_ref())?;
    let mut record = |number: usize| {
        let path = scratch.new_file(number)?;
        let outcome = vary_heap(command(), number).trace(&path, what, options)?;
        let trace =
            outcome.unsaved.map_or(Ok(()), |why| Err(Error::new(ErrorKind::Open, why.to_string())));
        let trace = trace.and_then(|()| Trace::open(&path))?;
        let why = match number {
            _ if outcome.timed_out => "ran out of time",
            _ if !trace.steps().is_empty() => return Ok((trace, path)),
            1 => "ran no pass of MLIR's",
            _ => "ran no pass of MLIR's; if the compiler keeps a cache, turn that off",
        };
        Err(Error::new(ErrorKind::NotFound, format!("run {number} {why}")))
    };
    let ((first, a), mut number) = (record(1)?, 2);
    loop {
        let (other, b) = record(number)?;
        let comparison = first.compare(&other)?;
        if !comparison.is_same() {
            scratch.files.retain(|path| *path != a && *path != b);
            return Ok(Repeated { runs: number, comparison, traces: Some([a, b]) });
        }
        if number == runs {
            return Ok(Repeated { runs, comparison, traces: None });
        }
        // It would be removed in the end; this only saves space.
        _ = fs::remove_file(b);
        number += 1;
    }
}

fn vary_heap(mut run: Run, number: usize) -> Run {
    const VARIABLE: &str = "GLIBC_TUNABLES";
    let settings = match number {
        1 => return run,
        // Each of the first blocks is mapped by itself, so addresses fall where they would have risen.
        2 => "mmap_threshold=0 top_pad=0 mmap_max=50000".into(),
        // Freed blocks are used again in another order, and new ones hold other bytes.
        _ => format!(
            "tcache_count={} mxfast={} mmap_threshold={} perturb={}",
            number - 3,
            number % 3 * 64,
            (1 << 17) >> (number % 8),
            number % 255 + 1
        ),
    };
    let set = run.command.get_envs().find(|it| it.0 == VARIABLE).map(|it| it.1.map(Into::into));
    let mut value = set.unwrap_or_else(|| std::env::var_os(VARIABLE)).unwrap_or_default();
    for setting in settings.split(' ') {
        value.push(format!("{}glibc.malloc.{setting}", if value.is_empty() { "" } else { ":" }));
    }
    run.command.env(VARIABLE, value);
    run
}

/// Removes the files that it has made, and the folder if it has made that and nothing is left in it.
struct Scratch<'p> {
    folder: &'p Path,
    is_new: bool,
    files: Vec<PathBuf>,
}

impl<'p> Scratch<'p> {
    fn new(folder: &'p Path) -> Result<Self> {
        let scratch = Self { folder, is_new: !folder.exists(), files: Vec::new() };
        fs::create_dir_all(folder).map_err(|error| scratch.error(&error))?;
        Ok(scratch)
    }

    /// No earlier trace is replaced.
    fn new_file(&mut self, run: usize) -> Result<PathBuf> {
        let mut count = 1;
        loop {
            let again = if count == 1 { String::new() } else { format!("-{count}") };
            let path = self.folder.join(format!("run{run}{again}.trace"));
            match fs::File::create_new(&path) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => count += 1,
                Err(error) => return Err(self.error(&error)),
                Ok(_) => {
                    self.files.push(path.clone());
                    return Ok(path);
                }
            }
        }
    }

    fn error(&self, error: &std::io::Error) -> Error {
        let folder = printable_path(self.folder);
        Error::new(
            ErrorKind::Open,
            format!("cannot write to {folder}: {error}; name another folder"),
        )
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        self.files.iter().for_each(|path| _ = fs::remove_file(path));
        if self.is_new {
            _ = fs::remove_dir(self.folder);
        }
    }
}
