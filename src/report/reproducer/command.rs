//! What the command line of a tool such as `mlir-opt` says: its input, its passes and its flags.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{Element, Pipeline};

/// The options whose value may be the next word.
const TAKE_A_VALUE: [&str; 7] =
    ["o", "p", "pass-pipeline", "irdl-file", "load-dialect-plugin", "load-pass-plugin", CRASH_FILE];
const CRASH_FILE: &str = "mlir-pass-pipeline-crash-reproducer";
/// Those that name a file to be written.
const OUTPUTS: [&str; 7] = [
    "o",
    CRASH_FILE,
    "mlir-pass-pipeline-local-reproducer",
    "mlir-generate-reproducer",
    "mlir-print-ir-tree-dir",
    "log-actions-to",
    "remarks-output-file",
];
/// Those that a reproducer's own section stands for.
const IN_THE_FILE: [&str; 5] =
    ["p", "pass-pipeline", "verify-each", "mlir-disable-threading", "run-reproducer"];
/// The starts of `mlir-opt`'s own options, none of which adds a pass.
const OF_THE_DRIVER: [&str; 7] =
    ["mlir-", "load-", "irdl-file", "allow-unregistered", "no-implicit", "split-input", "verify-"];

pub struct CommandLine {
    /// Without the program's name.
    arguments: Vec<Argument>,
}

struct Argument {
    /// Without its dashes. `None` for a positional one.
    name: Option<String>,
    value: Vec<u8>,
    words: Vec<String>,
}

impl CommandLine {
    pub fn parse(words: &[Vec<u8>]) -> Self {
        Self::parse_with(words, |_| false)
    }

    /// For a caller that knows more options whose value may be the next word.
    pub fn parse_with(words: &[Vec<u8>], takes_value: impl Fn(&str) -> bool) -> Self {
        let lossy = |word: &[u8]| String::from_utf8_lossy(word).into_owned();
        let (mut words, mut arguments) = (words.iter().skip(1), Vec::new());
        while let Some(word) = words.next() {
            let mut argument =
                Argument { name: None, value: word.clone(), words: vec![lossy(word)] };
            if let [b'-', b'-', rest @ ..] | [b'-', rest @ ..] = &word[..]
                && !rest.is_empty()
            {
                let mut parts = rest.splitn(2, |&byte| byte == b'=');
                let (name, value) = (lossy(parts.next().unwrap_or(rest)), parts.next());
                let is_apart = value.is_none()
                    && (TAKE_A_VALUE.contains(&name.as_str()) || takes_value(&name));
                let next = is_apart.then(|| words.next()).flatten();
                argument.words.extend(next.map(|word| lossy(word)));
                argument.value = value.or(next.map(Vec::as_slice)).unwrap_or_default().into();
                argument.name = Some(name);
            }
            arguments.push(argument);
        }
        Self { arguments }
    }

    /// The words that may name its input.
    pub fn paths(&self) -> impl DoubleEndedIterator<Item = &Path> {
        self.arguments.iter().filter(|it| it.name.is_none()).map(Argument::path)
    }

    pub fn value(&self, name: &str) -> Option<&[u8]> {
        Some(&self.arguments.iter().rfind(|it| it.name.as_deref() == Some(name))?.value)
    }

    /// Drops the options that `is_unwanted` accepts, by their name and value.
    pub fn remove(&mut self, is_unwanted: impl Fn(&str, &Path) -> bool) {
        self.arguments
            .retain(|it| !it.name.as_deref().is_some_and(|name| is_unwanted(name, it.path())));
    }

    /// The value of a boolean option.
    pub fn switch(&self, name: &str) -> Option<bool> {
        self.value(name).map(|value| value != b"0" && !value.eq_ignore_ascii_case(b"false"))
    }

    /// The pipeline, if it is given in one piece.
    pub fn pipeline(&self) -> Option<Pipeline> {
        let text = str::from_utf8(self.value("pass-pipeline").or(self.value("p"))?).ok()?;
        match <[_; 1]>::try_from(Element::parse_list(text).ok()?) {
            Ok([Element::Nested(pipeline)]) => Some(pipeline),
            _ => None,
        }
    }

    /// What does the same to another file than `input`, and writes to none.
    pub fn flags(&self, input: Option<&Path>) -> Vec<String> {
        let is_input =
            |it: &Argument| it.name.is_none() && (Some(it.path()) == input || it.value == b"-");
        self.words(|it| !is_input(it) && !it.is_among(&OUTPUTS))
    }

    /// What a reproducer that holds `pipeline` needs besides.
    pub fn flags_beside(&self, pipeline: &Pipeline) -> Vec<String> {
        let passes = pipeline.passes();
        let passes: Vec<_> = passes.iter().filter_map(|text| text.split('{').next()).collect();
        // Passes that no flag names come from a named pipeline, and any unknown flag may be that.
        let is_explained =
            self.pipeline().is_some() || passes.iter().all(|pass| self.value(pass).is_some());
        let is_drivers = |name: &str| OF_THE_DRIVER.iter().any(|start| name.starts_with(start));
        self.options(|name| (is_explained || is_drivers(name)) && !passes.contains(&name))
    }

    /// The same for a caller that knows which options add no pass.
    pub fn options(&self, adds_no_pass: impl Fn(&str) -> bool) -> Vec<String> {
        self.words(|it| {
            it.name.as_deref().is_some_and(&adds_no_pass)
                && !it.is_among(&OUTPUTS)
                && !it.is_among(&IN_THE_FILE)
        })
    }

    /// Those that bring dialects and passes which the tool itself lacks.
    pub fn extensions(&self) -> Vec<String> {
        self.words(|it| it.is_among(&["irdl-file", "load-dialect-plugin", "load-pass-plugin"]))
    }

    fn words(&self, keep: impl Fn(&Argument) -> bool) -> Vec<String> {
        self.arguments.iter().filter(|it| keep(it)).flat_map(|it| it.words.clone()).collect()
    }
}

impl Argument {
    fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.value))
    }

    fn is_among(&self, names: &[&str]) -> bool {
        self.name.as_deref().is_some_and(|name| names.contains(&name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> CommandLine {
        CommandLine::parse(&line.split(' ').map(Vec::from).collect::<Vec<_>>())
    }

    #[test]
    fn a_replay_keeps_plugins_and_drops_passes_and_outputs() {
        let pipeline = parse("opt -p m(a{x=1},f(b))").pipeline().unwrap();
        let command =
            parse("opt -a=x=1 in --load-pass-plugin p.so --b --tune -o out --verify-each=0");
        assert!(command.paths().eq(["in"].map(Path::new)));
        assert_eq!(command.switch("verify-each"), Some(false));
        assert_eq!(command.flags_beside(&pipeline), ["--load-pass-plugin", "p.so", "--tune"]);
        let all = "-a=x=1 --load-pass-plugin p.so --b --tune --verify-each=0";
        assert_eq!(command.flags(Some(Path::new("in"))).join(" "), all);

        let named = parse("opt --lower-all --allow-unregistered-dialect -");
        assert_eq!(named.flags_beside(&pipeline), ["--allow-unregistered-dialect"]);
    }
}
