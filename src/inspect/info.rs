//! `irdump info`: what irdump found to work with, for when its output is not what was expected.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::Serialize;

use super::table::table;
use crate::escape::{hex, printable, printable_path};
use crate::ir::{Context, Snapshot};
use crate::layout::duplicate_type_ids;
use crate::message::Voice;
use crate::print::{Line, Page, Report};
use crate::target::{Addr, Module};

/// Two whole copies of MLIR duplicate thousands; the text names this many for each set of modules.
const DUPLICATES_NAMED: usize = 8;

#[derive(Serialize)]
pub struct Info {
    pid: Option<u32>,
    architecture: &'static str,
    command_line: Vec<Line>,
    modules: Vec<ModuleInfo>,
    contexts: Vec<ContextInfo>,
    undecodable_contexts: Vec<Undecodable>,
    duplicate_type_ids: Vec<Duplicate>,
}

#[derive(Serialize)]
struct ModuleInfo {
    path: String,
    address: Addr,
    build_id: Option<String>,
    /// Where it was found.
    file: Option<String>,
    /// Why it was not.
    missing: Option<String>,
    debug_info: Option<String>,
}

#[derive(Serialize)]
struct ContextInfo {
    address: Addr,
    /// The module that holds its copy of MLIR.
    module: Option<String>,
    closest_release: u32,
    dialects: Vec<String>,
    layouts: Vec<LayoutInfo>,
    quirks: Vec<QuirkInfo>,
}

#[derive(Serialize)]
struct LayoutInfo {
    class: String,
    source: String,
    /// What in memory bore it out, if anything has.
    evidence: Option<&'static str>,
}

#[derive(Serialize)]
struct QuirkInfo {
    name: &'static str,
    holds: bool,
    evidence: String,
}

#[derive(Serialize)]
struct Undecodable {
    address: Addr,
    reason: String,
}

#[derive(Serialize)]
struct Duplicate {
    class: String,
    modules: Vec<String>,
}

impl Info {
    /// Describes the contexts that `snapshot` has found so far.
    pub fn new(snapshot: &Snapshot) -> Self {
        let (program, target) = (snapshot.program(), snapshot.target());
        let module = |module: &Module| ModuleInfo {
            path: printable_path(&module.path),
            address: module.range.start,
            build_id: module.build_id.as_deref().map(hex),
            file: module.file.as_ref().ok().map(|file| printable_path(&file.path)),
            missing: module.file.as_ref().err().map(|why| printable(why.to_string())),
            debug_info: program.debug_source(module).map(|source| printable(source.to_string())),
        };
        let duplicate = |(class, modules): (String, Vec<&Module>)| Duplicate {
            class: printable(class),
            modules: modules.iter().map(|module| printable_path(&module.path)).collect(),
        };
        Self {
            pid: target.process().pid,
            architecture: match target.arch() {
                crate::target::Arch::X86_64 => "x86-64",
                crate::target::Arch::AArch64 => "aarch64",
            },
            command_line: Line::command_line(target.process()),
            modules: target.modules().iter().map(module).collect(),
            contexts: snapshot.contexts().map(ContextInfo::new).collect(),
            undecodable_contexts: (snapshot.undecodable_contexts().into_iter())
                .map(|(address, why)| Undecodable {
                    address,
                    reason: why.message().spelled(Voice::Command),
                })
                .collect(),
            duplicate_type_ids: duplicate_type_ids(program).into_iter().map(duplicate).collect(),
        }
    }
}

impl ContextInfo {
    fn new(cx: &Context) -> Self {
        let layouts = cx.layouts();
        Self {
            address: cx.addr(),
            module: cx
                .target()
                .module_at(layouts.mlir_core)
                .map(|module| printable_path(&module.path)),
            closest_release: layouts.llvm,
            dialects: layouts.dialects.iter().map(|dialect| dialect.name.clone()).collect(),
            layouts: (layouts.origins(cx.program()).into_iter())
                .map(|(class, provenance)| LayoutInfo {
                    class: printable(class),
                    source: provenance.origin.to_string(),
                    evidence: provenance.evidence,
                })
                .collect(),
            quirks: (layouts.quirks.all())
                .map(|(name, it)| QuirkInfo {
                    name,
                    holds: it.holds,
                    evidence: it.reason.to_string(),
                })
                .collect(),
        }
    }
}

impl Report for Info {
    fn write(&self, f: &mut Page) -> fmt::Result {
        let pid = self.pid.map(|pid| format!(" {pid}")).unwrap_or_default();
        let words: Vec<_> = self.command_line.iter().map(|word| f.cite(word)).collect();
        writeln!(f, "Process{pid} ({}): {}\n", self.architecture, words.join(" "))?;
        let or_dash = |text: &Option<String>| text.clone().unwrap_or_else(|| "-".into());
        let row = |_: &Page, module: &ModuleInfo| {
            let file = match (&module.file, &module.missing) {
                (Some(file), _) if *file == module.path => "found".into(),
                (Some(file), _) => file.clone(),
                (None, why) => format!("MISSING: {}", or_dash(why)),
            };
            [module.path.clone(), or_dash(&module.build_id), file, or_dash(&module.debug_info)]
        };
        table(f, ["MODULE", "BUILD ID", "FILE", "DWARF"], &self.modules, row)?;

        for (index, cx) in self.contexts.iter().enumerate() {
            let (address, module, release) = (cx.address, or_dash(&cx.module), cx.closest_release);
            writeln!(f, "\nContext {address} in {module}, closest to MLIR {release}")?;
            writeln!(f, "Dialects: {}", cx.dialects.join(" "))?;
            match self.contexts[..index].iter().find(|earlier| earlier.module == cx.module) {
                Some(earlier) => writeln!(f, "Layouts: as for context {}", earlier.address)?,
                None => {
                    let row = |_: &Page, layout: &LayoutInfo| {
                        [
                            layout.class.clone(),
                            layout.source.clone(),
                            layout.evidence.unwrap_or("-").into(),
                        ]
                    };
                    table(f, ["CLASS", "LAYOUT FROM", "EVIDENCE"], &cx.layouts, row)?;
                    let row = |_: &Page, quirk: &QuirkInfo| {
                        [
                            quirk.name.into(),
                            if quirk.holds { "yes" } else { "no" }.into(),
                            quirk.evidence.clone(),
                        ]
                    };
                    writeln!(f)?;
                    table(f, ["PRINTER", "HOLDS", "EVIDENCE"], &cx.quirks, row)?;
                }
            }
        }
        for Undecodable { address, reason } in &self.undecodable_contexts {
            writeln!(f, "\nContext {address} cannot be decoded: {reason}")?;
        }
        if self.contexts.is_empty() && self.undecodable_contexts.is_empty() {
            writeln!(f, "\nNo MLIR context with an operation in it was found.")?;
        }

        let mut by_modules = BTreeMap::<_, Vec<&str>>::new();
        for Duplicate { class, modules } in &self.duplicate_type_ids {
            by_modules.entry(modules).or_default().push(class);
        }
        if by_modules.is_empty() {
            writeln!(f, "\nDuplicate TypeIDs: none")?;
        }
        for (modules, classes) in by_modules {
            writeln!(f, "\nDuplicate TypeIDs: {} in {}", classes.len(), modules.join(" and "))?;
            classes.iter().take(DUPLICATES_NAMED).try_for_each(|class| writeln!(f, "  {class}"))?;
            if classes.len() > DUPLICATES_NAMED {
                writeln!(f, "  and {} more, which --json lists", classes.len() - DUPLICATES_NAMED)?;
            }
        }
        Ok(())
    }
}
