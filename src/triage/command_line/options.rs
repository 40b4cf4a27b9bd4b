//! What each of a tool's flags is for, and which take a value.

use rustc_hash::FxHashMap;

/// What an argument means to a reproducer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The input, or the value of an option that is not known to take one.
    Positional,
    /// A pass or a named pipeline.
    Pass,
    /// What a reproducer's own section stands for. That has `disable_threading` too, but the tool
    /// checks other flags against that one before it reads the file.
    InReproducer,
    /// It brings dialects or passes that the tool itself lacks.
    Extension,
    /// It names a file to be written, or says how.
    Output,
    /// It expects things of the input's text that printed IR does not hold.
    Test,
    Other,
}

impl Role {
    /// What goes with printed IR that holds its own pipeline.
    pub const BESIDE_PIPELINE: &[Self] = &[Self::Extension, Self::Other];
    /// The same for a copy of the input.
    pub const BESIDE_INPUT_AND_PIPELINE: &[Self] = &[Self::Extension, Self::Test, Self::Other];
}

pub(super) const PIPELINE: [&str; 2] = ["pass-pipeline", "p"];

/// MLIR's own options, which every tool spells alike.
const KNOWN: [(Role, Kind, &[&str]); 6] = [
    (Role::InReproducer, Kind::TakesValue, &PIPELINE),
    (Role::InReproducer, Kind::Switch, &["verify-each", "run-reproducer"]),
    (Role::Extension, Kind::TakesValue, &["irdl-file", "load-dialect-plugin", "load-pass-plugin"]),
    (
        Role::Output,
        Kind::TakesValue,
        &[
            "o",
            "mlir-pass-pipeline-crash-reproducer",
            "mlir-generate-reproducer",
            "mlir-print-ir-tree-dir",
            "log-actions-to",
            "remarks-output-file",
        ],
    ),
    (Role::Output, Kind::Switch, &["mlir-pass-pipeline-local-reproducer"]),
    (Role::Test, Kind::Switch, &["split-input-file", "verify-diagnostics", "verify-roundtrip"]),
];

/// The starts of `mlir-opt`'s own options, none of which adds a pass.
const OF_THE_DRIVER: [&str; 7] =
    ["mlir-", "load-", "irdl-file", "allow-unregistered", "no-implicit", "split-input", "verify-"];

pub(super) fn is_of_driver(name: &str) -> bool {
    OF_THE_DRIVER.iter().any(|start| name.starts_with(start))
}

fn known(name: &str) -> Option<(Role, Kind)> {
    KNOWN.into_iter().find(|(.., names)| names.contains(&name)).map(|(role, kind, _)| (role, kind))
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Pass,
    Switch,
    TakesValue,
}

/// The flags that a tool lists, by name, without dashes. Empty if it was not asked.
#[derive(Default)]
pub struct OptionTable {
    kinds: FxHashMap<String, Kind>,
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
        (!kinds.is_empty()).then_some(Self { kinds })
    }

    /// Whether the tool is known not to have that flag.
    pub fn lacks(&self, name: &str) -> bool {
        !self.kinds.is_empty() && !self.kinds.contains_key(name)
    }

    pub(super) fn role(&self, name: &str) -> Role {
        match (known(name), self.kinds.get(name)) {
            (Some((role, _)), _) => role,
            (None, Some(Kind::Pass)) => Role::Pass,
            (None, _) => Role::Other,
        }
    }

    pub(super) fn takes_value(&self, name: &str) -> bool {
        known(name).is_some_and(|(_, kind)| kind == Kind::TakesValue)
            || self.kinds.get(name) == Some(&Kind::TakesValue)
    }
}
