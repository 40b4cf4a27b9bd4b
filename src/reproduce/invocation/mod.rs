//! How the process that failed was started, and how to start it, or a tool in its place, again.

mod named_file;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use self::named_file::NamedFile;
use crate::escape::shell_words;
use crate::layout::symbols;
use crate::save::is_same_file;
use crate::secrets::mask_arguments;
use crate::target::live::procfs;
use crate::triage::{CommandLine, Driver, Task, Triage};

/// The variables without which the program may not even start.
const OF_THE_LOADER: [&str; 2] = ["LD_LIBRARY_PATH", "LD_PRELOAD"];

/// How a process was started.
#[derive(Default)]
pub struct Invocation {
    pub program: PathBuf,
    /// The file that holds the MLIR which failed.
    pub library: Option<PathBuf>,
    /// The first is the name that it was called by. A driver's response files are expanded.
    pub arguments: Vec<Vec<u8>>,
    pub directory: PathBuf,
    /// `None` for irdump's own.
    pub environment: Option<Vec<(OsString, OsString)>>,
    pub driver: Option<Driver>,
    /// The flag of `mlir-translate` for the translation that it failed in.
    pub translation: Option<&'static str>,
    /// The files that a driver's options name, and the response files that could not be read.
    pub named_files: Vec<NamedFile>,
    pub unread: Vec<PathBuf>,
}

impl Invocation {
    pub fn of(pid: u32, triage: &Triage) -> Self {
        let target = triage.snapshot().target();
        let tid = target.threads().first().map_or(pid, |thread| thread.tid);
        let link = |name| {
            let failed = |error: &_| log::warn!("cannot read the {name} of process {pid}: {error}");
            procfs::path(tid, name).read_link().inspect_err(failed).unwrap_or_default()
        };
        let variable = |entry: &[u8]| {
            let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
            Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
        };
        let environment = procfs::read(tid, "environ");
        let core =
            triage.current().and_then(|op| target.module_at(op.context().layouts().mlir_core));
        let mut it = Self {
            library: core.map(|module| module.path.clone()),
            program: link("exe"),
            arguments: target.process().command_line.clone(),
            directory: link("cwd"),
            environment: Some(environment.split(|&byte| byte == 0).filter_map(variable).collect()),
            driver: triage.driver(),
            translation: translation(triage),
            ..Self::default()
        };
        if it.driver.is_some() {
            it.unread = CommandLine::expand_response_files(&mut it.arguments, &it.directory);
            let command = it.command_line();
            let locations = Vec::from_iter(triage.location());
            let inputs = command.inputs(&locations, true);
            let input = inputs.into_iter().find(|name| it.directory.join(name).is_file());
            let flags = command.flags_without(input);
            let files = flags.iter().map(|word| NamedFile::all_in(word.as_bytes(), &it.directory));
            it.named_files = files.flatten().collect();
        }
        it
    }

    /// A tool that the user has named, which is run from here with no flags.
    pub fn of_tool(tool: &Path) -> Self {
        let arguments = vec![tool.as_os_str().as_bytes().into()];
        Self { program: tool.into(), arguments, directory: ".".into(), ..Self::default() }
    }

    pub fn command_line(&self) -> CommandLine {
        CommandLine::parse(&self.arguments)
    }

    /// The program and `flags` as a shell takes them, with secrets masked.
    pub fn spell(&self, flags: &[OsString]) -> String {
        shell_words(&masked(&self.words(flags)))
    }

    /// Whether [`Self::spell`] masks something.
    pub fn has_secret(&self, flags: &[OsString]) -> bool {
        let words = self.words(flags);
        masked(&words) != words
    }

    fn words(&self, flags: &[OsString]) -> Vec<OsString> {
        let mut words = self.command_line().program().to_vec();
        match words.first_mut() {
            Some(name) if self.is_found_by(name) => {}
            Some(name) => *name = self.program.clone().into(),
            None => words.push(self.program.clone().into()),
        }
        let variables = self.environment.iter().flatten().filter(|(name, value)| {
            OF_THE_LOADER.iter().any(|it| name == it)
                && std::env::var_os(name).as_ref() != Some(value)
        });
        let mut before: Vec<_> = variables
            .map(|(name, value)| [name.as_os_str(), value].join(OsStr::new("=")))
            .collect();
        if !before.is_empty() {
            before.insert(0, "env".into());
        }
        [&before, &words, flags].concat()
    }

    /// The command that runs it on `file`, from irdump's own directory.
    pub fn spell_replay(&self, flags: &[OsString], file: Option<&Path>) -> String {
        let is_elsewhere = self.directory.is_dir() && !is_same_file(&self.directory, ".".as_ref());
        let mut line = self.spell(flags);
        if let Some(file) = file {
            let file = match file.as_os_str().as_bytes() {
                _ if is_elsewhere => std::path::absolute(file).unwrap_or_else(|_| file.into()),
                // The tool would take it for a flag or a response file.
                [b'-' | b'@', ..] => Path::new(".").join(file),
                _ => file.into(),
            };
            line = format!("{line} {}", shell_words(&[file]));
        }
        match is_elsewhere {
            true => format!("(cd {} && {line})", shell_words(&[self.directory.join("")])),
            false => line,
        }
    }

    /// Whether the user's shell would find the program by that name.
    fn is_found_by(&self, name: &OsStr) -> bool {
        let found = match name.as_bytes().contains(&b'/') {
            true => Some(self.directory.join(name)),
            false => std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
                .map(|folder| folder.join(name))
                .find(|path| path.is_file()),
        };
        found.is_some_and(|path| is_same_file(&path, &self.program))
    }
}

/// What is not masked keeps its bytes.
fn masked(words: &[OsString]) -> Vec<OsString> {
    let texts: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let all = mask_arguments(&texts).into_iter().zip(texts.iter().zip(words));
    all.map(|(masked, (text, word))| if masked == **text { word.clone() } else { masked.into() })
        .collect()
}

fn translation(triage: &Triage) -> Option<&'static str> {
    if triage.task() != Some(Task::Translating) {
        return None;
    }
    let (program, target) = (triage.snapshot().program(), triage.snapshot().target());
    let mut frames = target.threads().iter().flat_map(|thread| program.unwind(thread).frames);
    frames.find_map(|frame| {
        let name = program.symbol_at(frame.code_address())?.name;
        symbols::EXPORTS.into_iter().find(|(start, _)| name.starts_with(start)).map(|it| it.1)
    })
}
