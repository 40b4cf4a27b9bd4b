//! Which of a tool's flags are passes, and which take a value.

use rustc_hash::FxHashMap;

use super::{CommandLine, Pipeline};

/// The starts of `mlir-opt`'s own options, none of which adds a pass.
const OF_THE_DRIVER: [&str; 7] =
    ["mlir-", "load-", "irdl-file", "allow-unregistered", "no-implicit", "split-input", "verify-"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Pass,
    Switch,
    TakesValue,
}

/// By name, without dashes.
#[derive(Default)]
pub struct OptionTable {
    kinds: FxHashMap<String, Kind>,
    /// Whether the tool itself listed them.
    is_whole: bool,
}

impl OptionTable {
    /// From what the tool prints for `--help-hidden`. `None` if that lists no flag.
    pub fn from_help(help: &str) -> Option<Self> {
        let (mut kinds, mut among_passes) = (FxHashMap::default(), false);
        for line in help.lines() {
            let (text, indent) = (line.trim_start(), line.len() - line.trim_start().len());
            if indent <= 2 && !text.is_empty() {
                among_passes = text.starts_with("Compiler passes to run");
            }
            let Some(flag) = text.strip_prefix('-') else { continue };
            let flag = flag.trim_start_matches('-');
            let (name, rest) = flag.split_at(flag.find(['=', '[', ' ']).unwrap_or(flag.len()));
            let kind = match rest.starts_with("=<") || rest.starts_with(" <") {
                _ if among_passes => Kind::Pass,
                true => Kind::TakesValue,
                false => Kind::Switch,
            };
            // One whose value is optional is listed twice, and a pass's option may have the name of
            // one of the tool's.
            let known = kinds.entry(name.to_owned()).or_insert(kind);
            if *known == Kind::Pass || kind == Kind::Switch {
                *known = kind;
            }
        }
        (!kinds.is_empty()).then_some(Self { kinds, is_whole: true })
    }

    /// For a tool that cannot be asked. `pipeline` is all that `command` ran.
    pub fn guess(command: &CommandLine, pipeline: &Pipeline) -> Self {
        let passes = pipeline.passes();
        let passes: Vec<_> = passes.iter().filter_map(|text| text.split('{').next()).collect();
        // Passes that no flag names come from a named pipeline, and any unknown flag may be that.
        let is_explained =
            command.pipeline().is_some() || passes.iter().all(|pass| command.value(pass).is_some());
        let is_drivers = |name: &str| OF_THE_DRIVER.iter().any(|start| name.starts_with(start));
        let may_be_pass = |name: &&str| passes.contains(name) || !is_explained && !is_drivers(name);
        let names = command.options().map(|(name, _)| name).filter(may_be_pass);
        Self { kinds: names.map(|name| (name.to_owned(), Kind::Pass)).collect(), is_whole: false }
    }

    /// Whether the tool is known not to have that flag.
    pub fn lacks(&self, name: &str) -> bool {
        self.is_whole && !self.kinds.contains_key(name)
    }

    pub(super) fn is_pass(&self, name: &str) -> bool {
        self.kinds.get(name) == Some(&Kind::Pass)
    }

    pub(super) fn takes_value(&self, name: &str) -> bool {
        self.kinds.get(name) == Some(&Kind::TakesValue)
    }
}
