//! Reduces a file for as long as a command of the user's exits as it did.
//!
//! The `test` is tried on the file first, and is watched once to find a `tool` that knows its
//! dialects. The IR is read from that tool's memory. `reduce` then proposes candidates, which the
//! tool prints in some `form` for the test to `judge`.

mod child;
mod error;
mod form;
mod judge;
mod test;
mod tool;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use nix::unistd::{AccessFlags, access};

pub use self::child::Exit;
pub use self::error::ReduceError;
use self::judge::Judge;
use self::test::Test;
use self::tool::{Tool, UNREGISTERED};
use super::ReproducerFile;
use super::reduce::{Case, Goal, Progress};
use crate::escape::{printable, printable_path};
use crate::events::SymbolCache;
use crate::print::{clip, count};
use crate::save::{Scratch, is_same_file};
use crate::secrets::mask_text;

pub struct Reducer<'a> {
    pub file: &'a Path,
    pub out: &'a Path,
    pub test: &'a [OsString],
    pub opt: Option<&'a Path>,
    pub timeout: Option<Duration>,
    pub symbols: Arc<SymbolCache>,
    /// Set by Ctrl-C.
    pub stop: &'a AtomicBool,
    pub progress: &'a dyn Fn(&Reduction),
    pub warn: &'a dyn Fn(String),
}

/// How far a file has been reduced.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Reduction {
    /// How many ops the file has, its module included.
    pub ops_before: usize,
    /// How many are left.
    pub ops: usize,
    /// How often the test has been run.
    pub trials: usize,
    /// The time so far.
    pub seconds: f64,
    /// What the test does on the file and on the result, such as `exits with 1`.
    pub outcome: String,
    /// The program that parses, verifies and prints the IR.
    pub tool: String,
    /// Whether the result is in generic form.
    pub generic: bool,
    /// Whether it was cut short, so that the result is only the best so far.
    pub interrupted: bool,
}

/// What the runs of the test and of the tool share.
struct Workshop<'a> {
    scratch: Scratch,
    symbols: &'a Arc<SymbolCache>,
    stop: &'a AtomicBool,
}

impl Reducer<'_> {
    pub fn run(&self) -> Result<Reduction, ReduceError> {
        let began = Instant::now();
        let original = std::fs::read(self.file)
            .map_err(|cause| ReduceError::Input(printable_path(self.file), cause))?;
        self.check_output()?;
        let shop = &Workshop { scratch: plain_scratch()?, symbols: &self.symbols, stop: self.stop };
        let input = shop.path("input");
        std::fs::write(&input, &original)?;
        let place = shop.path("test").join(plain_name(self.file));
        let mut test = Test::new(self.test, place, &original, self.timeout, shop)?;
        if test.wanted == Exit::TimedOut {
            (self.warn)("the test runs out of time on the file, so that is what is kept".into());
        }
        let tools = match self.opt {
            Some(program) => vec![Tool::named(program)],
            None => {
                test.runs += 1;
                // Under watch, each process that loads MLIR takes longer to start.
                let limit = test.limit.saturating_mul(3);
                Tool::all_for(test.command(&original)?, limit, shop)?
            }
        };
        let tool = &self.choose_tool(tools, &input, shop)?;
        let mut case = tool.read(&input, shop)?;
        let (wanted, is_blind) = (test.wanted, test.run(b"module {\n}\n")? == test.wanted);
        let mut judge = Judge::new(test, tool, shop, &original, self.out);
        if !judge.choose_form(&case.whole())? {
            if let Err(why) = tool.print(&shop.write_ir(&case.whole())?, &[], shop)? {
                let why = format!("irdump's copy does not parse: {why}");
                return Err(ReduceError::Unreadable { tool: tool.name(), why });
            }
            judge.test.confirm(&original)?;
            return Err(ReduceError::Reprinted { wanted, tool: tool.name() });
        }
        if is_blind {
            (self.warn)(format!(
                "the test {wanted} on an empty module too, so little or nothing will be left. \
                 It must read the file that it is given, and exit otherwise if that does not compile or run"
            ));
        }
        case.learn_constants(|probed| {
            let failed = |why: &String| log::info!("the values of the IR are not known: {why}");
            fold(probed, tool, shop).inspect_err(failed).ok()
        });
        let status = |judge: &Judge, ops| Reduction {
            ops_before: case.ops(),
            ops,
            trials: judge.test.runs,
            seconds: began.elapsed().as_secs_f64(),
            outcome: wanted.to_string(),
            tool: tool.name(),
            generic: judge.is_generic(),
            interrupted: self.stop.load(Ordering::Relaxed),
        };
        judge.test.tighten_limit();
        let (judge, ops) = self.search(&case, judge, &status)?;
        if judge.is_stream() {
            judge.save()?;
        }
        if judge.slips > 0 {
            (self.warn)(format!(
                "the test changed its mind on {}: it is flaky, or they have undefined behaviour. Check the result",
                count(judge.slips, "candidate")
            ));
        }
        Ok(status(&judge, ops))
    }

    /// Also gives how many ops are left.
    fn search<'j>(
        &self,
        case: &Case,
        judge: Judge<'j>,
        status: &dyn Fn(&Judge, usize) -> Reduction,
    ) -> Result<(Judge<'j>, usize), ReduceError> {
        let (judge, trouble, stop) = (Mutex::new(judge), OnceLock::new(), AtomicBool::new(false));
        let lock = || judge.lock().unwrap_or_else(PoisonError::into_inner);
        let keeps = |file: &ReproducerFile| {
            lock().keeps(file).unwrap_or_else(|error| {
                trouble.get_or_init(|| error);
                stop.store(true, Ordering::Relaxed);
                false
            })
        };
        let progress = |now: Progress| (self.progress)(&status(&lock(), now.ops));
        let reduced = case.reduce(Goal::AnyTest, &keeps, &stop, &progress);
        let mut judge = judge.into_inner().unwrap_or_else(PoisonError::into_inner);
        // What kept a better form from serving may have gone.
        let ended = match (trouble.into_inner(), &reduced) {
            (Some(error), _) => Err(error),
            (None, Some(reduced)) => judge.choose_form(&reduced.file).map(drop),
            (None, None) => Ok(()),
        };
        match ended {
            Ok(()) | Err(ReduceError::Interrupted) => {
                Ok((judge, reduced.map_or(case.ops(), |it| it.ops)))
            }
            Err(error) => Err(error),
        }
    }

    /// Before any time is spent.
    fn check_output(&self) -> Result<(), ReduceError> {
        let program = self.test.first().ok_or(ReduceError::NoTest)?;
        if let Some(lost) =
            [self.file, program.as_ref()].iter().find(|it| is_same_file(it, self.out))
        {
            return Err(ReduceError::WouldReplace(printable_path(lost)));
        }
        let writable = match self.out.metadata() {
            Ok(it) if it.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(_) => Ok(()),
            Err(_) => std::path::absolute(self.out)
                .and_then(|path| Ok(access(path.parent().unwrap_or(&path), AccessFlags::W_OK)?)),
        };
        writable.map_err(|cause| ReduceError::unwritable(self.out, cause))
    }

    /// The first that takes `input`. Failing that, the first that does if it may skip unknown ops.
    fn choose_tool(
        &self,
        tools: Vec<Tool>,
        input: &Path,
        shop: &Workshop,
    ) -> Result<Tool, ReduceError> {
        let (mut complaints, mut lenient) = (Vec::new(), Vec::new());
        for mut tool in tools {
            let why = match tool.print(input, &[], shop) {
                Ok(Ok(_)) => return Ok(tool),
                Ok(Err(why)) => why.replace("<stdin>", &printable_path(self.file)),
                Err(ReduceError::Launch(_)) if self.opt.is_none() => "it cannot be run".into(),
                Err(error) => return Err(error),
            };
            if !complaints.iter().any(|it: &String| it.ends_with(&why)) {
                complaints.push(format!("{}: {why}", tool.name()));
            }
            tool.flags.push(UNREGISTERED.into());
            lenient.push(tool);
        }
        for tool in lenient {
            if let Ok(Ok(_)) = tool.print(input, &[], shop) {
                let name = tool.name();
                (self.warn)(format!(
                    "{name} lacks a dialect of the file, whose ops it cannot verify"
                ));
                return Ok(tool);
            }
        }
        match self.stop.load(Ordering::Relaxed) {
            true => Err(ReduceError::Interrupted),
            false => Err(ReduceError::NoTool(complaints.join("; "))),
        }
    }
}

/// Has the tool work out what it can of a file's values.
fn fold(file: &ReproducerFile, tool: &Tool, shop: &Workshop) -> Result<Case, String> {
    let path = shop.write_ir(file).map_err(|it| it.to_string())?;
    let flags = ["--inline", "--sccp", "--mlir-print-op-generic"];
    let folded = tool.print(&path, &flags, shop).map_err(|it| it.to_string())??;
    std::fs::write(&path, folded).map_err(|it| it.to_string())?;
    tool.read(&path, shop).map_err(|it| it.to_string())
}

impl Workshop<'_> {
    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn write_ir(&self, file: &ReproducerFile) -> io::Result<PathBuf> {
        let path = self.path("candidate");
        let mut out = BufWriter::new(File::create(&path)?);
        file.write_ir(&mut out)?;
        out.flush().map(|()| path)
    }

    /// The line of a command's errors that says most.
    fn first_error(&self, name: &str) -> Option<String> {
        let mut start = Vec::new();
        File::open(self.path(name)).ok()?.take(64 << 10).read_to_end(&mut start).ok()?;
        let text = String::from_utf8_lossy(&start);
        let line = text.lines().find(|line| line.contains("error")).or(text.lines().last())?;
        Some(clip(&mask_text(&printable(line)), 300))
    }
}

/// No shell gives these a meaning, so a path of them may stand anywhere in a script, quoted or not.
fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "/._-".contains(c)
}

fn plain_scratch() -> io::Result<Scratch> {
    let usual = std::path::absolute(std::env::temp_dir())?;
    let is_usable = usual.to_str().is_some_and(|it| it.chars().all(is_plain));
    Scratch::inside(if is_usable { &usual } else { "/tmp".as_ref() })
}

/// A compiler may go by the extension.
fn plain_name(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let extension = if file.extension().is_some() { "" } else { ".mlir" };
    name.replace(|c| !is_plain(c), "_") + extension
}
