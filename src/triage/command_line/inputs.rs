//! Which words of a command line name its input.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{Argument, CommandLine, Role};
use crate::ir::Location;
use crate::secrets::names_secret;

/// The extensions of source files in lower case, besides those of IR.
const SOURCE_EXTENSIONS: [&str; 9] = ["py", "f", "f90", "f95", "f03", "f08", "c", "cpp", "cu"];

impl CommandLine {
    /// The words that may name its MLIR input, likeliest first. A driver takes one input, and of any
    /// other program's files only one that `locations` cite is known to be that.
    pub fn inputs(&self, locations: &[Location], is_driver: bool) -> Vec<&Path> {
        let is_cited = |path: &&Path| {
            let mut files =
                locations.iter().filter_map(|it| it.position()?.filename.as_string().ok());
            // Locations name the sources of other languages too.
            is_named_as_ir(path) && files.any(|file| OsStr::from_bytes(&file) == *path)
        };
        let paths = self.positionals().rev().map(|(path, _)| path);
        let (mut cited, others): (Vec<_>, Vec<_>) = paths.partition(is_cited);
        if is_driver {
            cited.extend(others);
        }
        cited
    }

    /// The files that it is sure to read as source, in any language, among those that `exists`
    /// accepts. A word after a flag may be that flag's value, so it counts only if it is named as a
    /// source, or is all that a driver has.
    pub fn sources(&self, is_driver: bool, exists: impl Fn(&Path) -> bool) -> Vec<&Path> {
        let files = self
            .positionals()
            .filter(|&(path, flag)| !flag.is_some_and(names_secret) && exists(path));
        let (sure, unsure): (Vec<_>, Vec<_>) =
            files.partition(|&(path, flag)| flag.is_none() || is_named_as_source(path));
        let mut sources: Vec<_> = sure.into_iter().map(|(path, _)| path).collect();
        if is_driver && sources.is_empty() {
            sources.extend(unsure.last().map(|&(path, _)| path));
        }
        let definitions = self
            .options()
            .filter(|&(role, path)| role == Role::Extension && is_named_as_source(path));
        sources.extend(definitions.map(|(_, path)| path));
        sources
    }

    /// Each word that may name a file, with the flag before it if it may be the value of that.
    fn positionals(&self) -> impl DoubleEndedIterator<Item = (&Path, Option<&str>)> {
        let is_path = |it: &Argument| {
            it.role == Role::Positional && !it.value.starts_with(b"@") && it.value != b"-"
        };
        self.arguments.iter().enumerate().filter(move |(_, it)| is_path(it)).map(|(index, it)| {
            (it.path(), self.arguments[..index].last().and_then(Argument::bare_flag))
        })
    }
}

impl Argument {
    /// Its name, if it is an option that was given no value.
    fn bare_flag(&self) -> Option<&str> {
        match &self.words[..] {
            [word] if !word.as_bytes().contains(&b'=') => self.name.as_deref(),
            _ => None,
        }
    }
}

/// Such as `.mlir`, `.ttgir` or `.fir`.
pub fn is_named_as_ir(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.as_bytes().ends_with(b"ir"))
}

fn is_named_as_source(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    SOURCE_EXTENSIONS.contains(&extension.as_str()) || extension.ends_with("ir")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sources(line: &str, is_driver: bool) -> String {
        let command = CommandLine::parse(&Vec::from_iter(line.split(' ').map(Vec::from)));
        let names = command.sources(is_driver, |path| path != "gone").into_iter();
        names.map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn what_may_be_the_value_of_an_option_is_no_source() {
        assert_eq!(sources("cc a.txt --config b.txt -O2 c.F90 -o d.mlir", false), "a.txt c.F90");
        assert_eq!(sources("cc --x=1 a.txt --api-key b.py --cse c.txt", false), "a.txt");
        assert_eq!(sources("opt --config a.txt --cse b.txt gone -o c.txt", true), "b.txt");
        assert_eq!(sources("opt --irdl-file d.mlir --cse in --token t", true), "in d.mlir");
    }
}
