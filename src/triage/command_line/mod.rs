//! What the command line of a tool such as `mlir-opt` says: its input, its passes and its flags.
//!
//! Each argument gets a [`Role`] as it is parsed, and every choice of flags goes by those.

mod inputs;
mod options;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use self::inputs::is_named_as_ir;
use self::options::PIPELINE;
pub use self::options::{OptionTable, Role};

/// The options of `ld.so` that take the next word.
const OF_THE_LOADER: [&str; 7] = [
    "--library-path",
    "--preload",
    "--audit",
    "--argv0",
    "--inhibit-rpath",
    "--glibc-hwcaps-prepend",
    "--glibc-hwcaps-mask",
];
/// A response file may name itself.
const MAX_RESPONSE_FILES: usize = 1000;

#[derive(Clone)]
pub struct CommandLine {
    /// The program's name, after `ld.so` and its options if that started it.
    program: Vec<OsString>,
    arguments: Vec<Argument>,
}

#[derive(Clone)]
struct Argument {
    /// Without its dashes. `None` for a positional one.
    name: Option<String>,
    role: Role,
    value: Vec<u8>,
    words: Vec<OsString>,
}

impl CommandLine {
    pub fn parse(words: &[Vec<u8>]) -> Self {
        Self::parse_with(words, &OptionTable::default())
    }

    /// For a caller that has asked the tool which flags are passes, and which take a value.
    pub fn parse_with(words: &[Vec<u8>], table: &OptionTable) -> Self {
        let owned = |word: &Vec<u8>| OsStr::from_bytes(word).to_owned();
        let (program, words) = words.split_at(program_words(words));
        let (mut words, mut arguments) = (words.iter(), Vec::new());
        while let Some(word) = words.next() {
            let mut argument = Argument {
                name: None,
                role: Role::Positional,
                value: word.clone(),
                words: vec![owned(word)],
            };
            if let [b'-', b'-', rest @ ..] | [b'-', rest @ ..] = &word[..]
                && !rest.is_empty()
            {
                let mut parts = rest.splitn(2, |&byte| byte == b'=');
                let name = String::from_utf8_lossy(parts.next().unwrap_or(rest)).into_owned();
                let value = parts.next();
                let next =
                    if value.is_none() && table.takes_value(&name) { words.next() } else { None };
                argument.words.extend(next.map(owned));
                argument.value = value.or(next.map(Vec::as_slice)).unwrap_or_default().into();
                argument.role = table.role(&name);
                argument.name = Some(name);
            }
            arguments.push(argument);
        }
        Self { program: program.iter().map(owned).collect(), arguments }
    }

    /// Puts the words of each `@FILE` in its place, as LLVM's tools do. Those that cannot be read,
    /// such as pipes, are dropped and returned.
    pub fn expand_response_files(words: &mut Vec<Vec<u8>>, directory: &Path) -> Vec<PathBuf> {
        let (mut at, mut count, mut unread) = (program_words(words), 0, Vec::new());
        while let Some(word) = words.get(at) {
            let Some(name) = word.strip_prefix(b"@").map(OsStr::from_bytes) else {
                at += 1;
                continue;
            };
            count += 1;
            let path = directory.join(name);
            let is_readable = count <= MAX_RESPONSE_FILES && path.is_file();
            let text = if is_readable { std::fs::read(path).ok() } else { None };
            if text.is_none() {
                unread.push(name.into());
            }
            words.splice(at..=at, split_response(&text.unwrap_or_default()));
        }
        unread
    }

    /// The words that start the program.
    pub fn program(&self) -> &[OsString] {
        &self.program
    }

    /// Each option's role and value.
    pub fn options(&self) -> impl Iterator<Item = (Role, &Path)> {
        self.arguments.iter().filter(|it| it.name.is_some()).map(|it| (it.role, it.path()))
    }

    pub fn value(&self, name: &str) -> Option<&[u8]> {
        Some(&self.arguments.iter().rfind(|it| it.name.as_deref() == Some(name))?.value)
    }

    /// Drops the options that `is_unwanted` accepts, by their role and value.
    pub fn remove(&mut self, is_unwanted: impl Fn(Role, &Path) -> bool) {
        self.arguments.retain(|it| it.name.is_none() || !is_unwanted(it.role, it.path()));
    }

    /// Gives the options whose value is `old` the value `new`.
    pub fn replace_value(&mut self, old: &Path, new: &Path) {
        for argument in self.arguments.iter_mut().filter(|it| it.path() == old) {
            let Some(name) = &argument.name else { continue };
            let mut word = OsString::from(format!("--{name}="));
            word.push(new);
            (argument.value, argument.words) = (new.as_os_str().as_bytes().into(), vec![word]);
        }
    }

    /// The value of a boolean option.
    pub fn switch(&self, name: &str) -> Option<bool> {
        self.value(name).map(|value| value != b"0" && !value.eq_ignore_ascii_case(b"false"))
    }

    /// The value of `--pass-pipeline`.
    pub fn pipeline(&self) -> Option<&str> {
        str::from_utf8(PIPELINE.iter().find_map(|name| self.value(name))?).ok()
    }

    /// Tells passes from options for a tool that cannot be asked. `ran` has the flag of each pass
    /// that it ran, and `has_pipeline` says that `--pass-pipeline` accounts for them.
    pub fn guess_passes(&mut self, ran: &[&str], has_pipeline: bool) {
        // Passes that no flag names come from a named pipeline, and any unknown flag may be that.
        let is_explained = has_pipeline || ran.iter().all(|pass| self.value(pass).is_some());
        for argument in self.arguments.iter_mut().filter(|it| it.role == Role::Other) {
            let name = argument.name.as_deref().unwrap_or_default();
            if ran.contains(&name) || !is_explained && !options::is_of_driver(name) {
                argument.role = Role::Pass;
            }
        }
    }

    /// What does the same to another file than `input`, and writes to none.
    pub fn flags_without(&self, input: Option<&Path>) -> Vec<OsString> {
        self.words(|it| match it.role {
            Role::Positional => Some(it.path()) != input && it.value != b"-",
            role => role != Role::Output,
        })
    }

    /// The options that have one of `roles`.
    pub fn flags(&self, roles: &[Role]) -> Vec<OsString> {
        self.words(|it| roles.contains(&it.role))
    }

    fn words(&self, keep: impl Fn(&Argument) -> bool) -> Vec<OsString> {
        self.arguments.iter().filter(|it| keep(it)).flat_map(|it| it.words.clone()).collect()
    }
}

impl Argument {
    fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.value))
    }
}

/// How many of the first words start the program.
fn program_words(words: &[Vec<u8>]) -> usize {
    let name = words.first().and_then(|word| word.rsplit(|&byte| byte == b'/').next());
    let name = String::from_utf8_lossy(name.unwrap_or_default());
    let mut count = 1;
    if name == "ld.so" || name.starts_with("ld-") && name.contains(".so") {
        while let Some(option) = words.get(count).filter(|word| word.starts_with(b"--")) {
            count += 1 + usize::from(OF_THE_LOADER.iter().any(|it| it.as_bytes() == option));
        }
        count += 1;
    }
    count.min(words.len())
}

/// As `llvm::cl::TokenizeGNUCommandLine`. Unlike a shell it has no comments, and a backslash escapes
/// in either kind of quotes.
fn split_response(text: &[u8]) -> Vec<Vec<u8>> {
    let (mut words, mut quote) = (vec![Vec::new()], None);
    let mut bytes = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).iter().copied();
    while let Some(byte) = bytes.next() {
        let last = words.len() - 1;
        match (byte, quote) {
            (b'\\', _) => words[last].push(bytes.next().unwrap_or(byte)),
            (b'"' | b'\'', None) => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            (_, None) if byte.is_ascii_whitespace() => words.push(Vec::new()),
            _ => words[last].push(byte),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<Vec<u8>> {
        line.split_whitespace().map(Vec::from).collect()
    }

    fn line(words: &[OsString]) -> String {
        words.join(OsStr::new(" ")).into_string().unwrap()
    }

    #[test]
    fn a_replay_keeps_plugins_and_drops_passes_and_outputs() {
        let parse = |line| CommandLine::parse(&words(line));
        let beside = |command: &CommandLine| {
            let mut command = command.clone();
            command.guess_passes(&["a", "b"], false);
            line(&command.flags(Role::BESIDE_PIPELINE))
        };
        let command =
            parse("opt -a=x=1 in --load-pass-plugin p.so --b --tune -o out --verify-each=0");
        assert_eq!(command.inputs(&[], true), ["in"].map(Path::new));
        assert_eq!(command.switch("verify-each"), Some(false));
        assert_eq!(beside(&command), "--load-pass-plugin p.so --tune");
        let all = "-a=x=1 --load-pass-plugin p.so --b --tune --verify-each=0";
        assert_eq!(line(&command.flags_without(Some(Path::new("in")))), all);

        let named = parse("opt --lower-all --allow-unregistered-dialect -");
        assert_eq!(beside(&named), "--allow-unregistered-dialect");
    }

    #[test]
    fn the_help_tells_passes_from_options() {
        let mut opt = std::process::Command::new("/usr/lib/llvm-22/bin/mlir-opt");
        let help = opt.arg("--help-hidden").output().unwrap().stdout;
        let table = OptionTable::from_help(&String::from_utf8_lossy(&help)).unwrap();
        let given = "/lib/ld-linux.so.2 --library-path lib opt -cse in.txt --tosa-to-linalg-pipeline \
                     -p any(cse) --mlir-timing-display list --log-actions-to log --secret-option";
        let command = CommandLine::parse_with(&words(given), &table);
        assert_eq!(line(command.program()), "/lib/ld-linux.so.2 --library-path lib opt");
        assert_eq!(command.inputs(&[], true), ["in.txt"].map(Path::new));
        let kept = "--mlir-timing-display list --secret-option";
        assert_eq!(line(&command.flags(Role::BESIDE_PIPELINE)), kept);
    }

    #[test]
    fn response_files_nest_and_may_be_missing() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("a"), "-x='1 \\' 2'\n@b #3").unwrap();
        std::fs::write(dir.path().join("b"), "in\\ put @gone").unwrap();
        std::fs::write(dir.path().join("loop"), "@loop").unwrap();
        let mut all = words("opt @a @loop -y");
        let unread = CommandLine::expand_response_files(&mut all, dir.path());
        assert_eq!(all.join(&b'|'), b"opt|-x=1 ' 2|in put|#3|-y");
        assert_eq!(unread, ["gone", "loop"].map(PathBuf::from));
    }
}
