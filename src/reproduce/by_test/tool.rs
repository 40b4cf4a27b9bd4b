//! The `*-opt` tool that parses, verifies and prints IR in the user's dialects, and how it is found.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::child::{self, Exit};
use super::{ReduceError, Workshop};
use crate::escape::{printable_path, shell_words};
use crate::events::{Event, Follower};
use crate::ir::Operation;
use crate::print::{Options, Renderer};
use crate::reproduce::reduce::Case;
use crate::reproduce::{BlobCache, Invocation, PassRun, Pipeline, ReproducerFile};
use crate::triage::{Driver, Role, Triage};

pub const UNREGISTERED: &str = "--allow-unregistered-dialect";
/// Far more than parsing and printing take.
const LIMIT: Duration = Duration::from_secs(600);

#[derive(Clone, Default, PartialEq)]
pub struct Tool {
    program: PathBuf,
    /// What it needs to parse the file, such as plugins.
    pub flags: Vec<OsString>,
    /// Where and with what variables the test ran it.
    setting: Option<(PathBuf, Vec<(OsString, OsString)>)>,
}

impl Tool {
    pub fn named(program: &Path) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    /// Runs `test` under watch. Gives the `*-opt` tools that it runs, then those that are installed
    /// with its other compilers, and last MLIR's own.
    pub fn all_for(
        test: Command,
        limit: Duration,
        shop: &Workshop,
    ) -> Result<Vec<Self>, ReduceError> {
        let (mut seen, mut run, mut beside) = (FxHashSet::default(), Vec::new(), Vec::new());
        child::watch(test, limit, shop.stop, shop.symbols, &mut |follower, event| {
            let Some(pid) = follower.here().map(|here| here.pid) else { return false };
            if !follower.compilers().any(|it| it == pid) || !seen.insert(pid) {
                return false;
            }
            let snapshot = follower.hold(pid);
            let started = Invocation::of(pid, &Triage::new(&snapshot));
            let library = match event {
                Event::Entered(call) => snapshot.target().module_at(call.returns_to),
                _ => None,
            };
            match started.driver {
                Some(Driver::Opt) => run.push(Self::like(&started, started.program.clone())),
                _ => beside.extend(
                    neighbours(&started.program, library.map(|it| &*it.path))
                        .map(|program| Self::like(&started, program)),
                ),
            }
            false
        })?;
        let mut all = Vec::<Self>::new();
        for tool in run.into_iter().chain(beside).chain([Self::named("mlir-opt".as_ref())]) {
            if !all.iter().any(|it| (&it.program, &it.flags) == (&tool.program, &tool.flags)) {
                all.push(tool);
            }
        }
        Ok(all)
    }

    fn like(started: &Invocation, program: PathBuf) -> Self {
        let line = started.command_line();
        let mut flags = line.flags(&[Role::Extension]);
        let switches = [UNREGISTERED, "--no-implicit-module"].into_iter();
        flags.extend(switches.filter(|it| line.switch(&it[2..]) == Some(true)).map(OsString::from));
        let setting = started.environment.clone().map(|it| (started.directory.clone(), it));
        Self { program, flags, setting }
    }

    pub fn name(&self) -> String {
        printable_path(&self.program)
    }

    fn command(&self, input: &Path, flags: &[&str]) -> std::io::Result<Command> {
        let mut command = Command::new(&self.program);
        if let Some((directory, variables)) = &self.setting {
            command.env_clear().envs(variables.iter().cloned());
            // The test may have worked in a folder of its own, and removed it.
            if directory.is_dir() {
                command.current_dir(directory);
            }
        }
        command.args(&self.flags).args(flags).arg("--mlir-disable-threading");
        log::debug!("running {} {}", self.name(), shell_words(flags));
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1").stdin(File::open(input)?);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        Ok(command)
    }

    /// What it prints for the IR in `input`, or else what it says against that.
    pub fn print(
        &self,
        input: &Path,
        flags: &[&str],
        shop: &Workshop,
    ) -> Result<Result<Vec<u8>, String>, ReduceError> {
        let (mut command, output) = (self.command(input, flags)?, shop.path("printed"));
        command.stdout(File::create(&output)?).stderr(File::create(shop.path("errors"))?);
        Ok(match child::run(command, LIMIT, shop.stop)? {
            Exit::Code(0) => Ok(std::fs::read(output)?),
            exit => Err(shop.first_error("errors").unwrap_or_else(|| format!("it {exit}"))),
        })
    }

    /// Copies the IR out of its memory once it has parsed `input`, when its empty pipeline starts.
    pub fn read(&self, input: &Path, shop: &Workshop) -> Result<Case, ReduceError> {
        let mut read = Err("it runs no pipeline that irdump can see".into());
        child::watch(
            self.command(input, &[])?,
            LIMIT,
            shop.stop,
            shop.symbols,
            &mut |follower, event| {
                let Event::Entered(call) = event else { return false };
                read = copy(follower, call);
                true
            },
        )?;
        read.map_err(|why| ReduceError::Unreadable { tool: self.name(), why })
    }
}

fn copy(follower: &mut Follower, call: &crate::events::Call) -> Result<Case, String> {
    let snapshot = follower.hold(call.pid);
    let known = call.context.as_ref().map(|cx| cx.addr());
    let Some(cx) = snapshot.contexts().find(|cx| Some(cx.addr()) == known) else {
        let gap = follower.gaps().first().map(|(_, gap)| gap.to_string());
        return Err(gap.unwrap_or_else(|| "its MLIR cannot be decoded".into()));
    };
    let root = Operation::at(cx, call.op).map_err(|damage| damage.to_string())?;
    let renderer = Renderer::new(Options { locations: true, exec: true, ..Options::default() });
    let pipeline = Pipeline::around(root, Vec::new());
    let run = PassRun { pipeline, verify_each: true, disable_threading: true };
    let file = ReproducerFile::new(root, &renderer, run, &mut BlobCache::default());
    Case::new(root, &renderer, file.map_err(|it| it.to_string())?).map_err(|it| it.to_string())
}

/// `iree-opt` beside `iree-compile`, and any `*-opt` beside the library that holds its MLIR.
fn neighbours(program: &Path, library: Option<&Path>) -> impl Iterator<Item = PathBuf> {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let family = match name.split('-').next().unwrap_or_default() {
        "flang" | "bbc" | "tco" => "fir",
        family => family,
    };
    let folder = library.filter(|&it| it != program).and_then(|it| it.parent()?.read_dir().ok());
    let mut all: Vec<_> = folder.into_iter().flatten().flatten().map(|it| it.path()).collect();
    all.retain(|path| path.as_os_str().as_encoded_bytes().ends_with(b"-opt"));
    all.sort();
    all.insert(0, program.with_file_name(format!("{family}-opt")));
    all.into_iter().filter(|path| path.is_file())
}
