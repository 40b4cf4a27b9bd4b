//! The functions at whose first instruction a breakpoint is tested.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::request::{Kind, Request, short_name};
use crate::debuginfo::Program;
use crate::layout::breakpoints::{self as layout, PatternCode};
use crate::layout::events::EventKind;
use crate::layout::functions::Function;
use crate::layout::{holds_mlir, may_hold_mlir};
use crate::target::{Addr, Module};

/// What such a function is about to do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    RunPass,
    /// To try the patterns for an op. Only for a pattern that the files do not name.
    ApplyPatterns,
    TryPattern,
    Create,
    /// Only for `create ... in`: a new op is in no symbol yet.
    Insert,
    /// Only for `erase ... in`: a dying op is in none any more.
    Remove,
    /// These four call one another, in this order.
    Erase,
    DeleteNode,
    Destroy,
    Destruct,
    Report,
    ReportSilenceable,
    Emit,
}

/// Those of one breakpoint, in the modules that are loaded.
#[derive(Default)]
pub struct Sites {
    /// By each module's path and first address.
    searched: BTreeMap<(PathBuf, Addr), Searched>,
    pub all: BTreeMap<Addr, Site>,
    /// The entries of patterns that were met in an applicator.
    learned: Vec<Addr>,
    learned_lines: Vec<Addr>,
    pub anchors: Vec<Addr>,
}

#[derive(Default)]
struct Searched {
    sites: Vec<(Addr, Site)>,
    /// Where the stops for those will be.
    first_lines: Vec<Addr>,
    anchor: Option<Addr>,
    has_classes_searched: bool,
}

/// The first is the one without which nothing is seen.
fn functions_of(request: &Request) -> Vec<(Function, Site)> {
    let mut all = match request.kind {
        Kind::Pass => vec![(EventKind::Pass, Site::RunPass)],
        Kind::Pattern => vec![(EventKind::Applicator, Site::ApplyPatterns)],
        Kind::Create => vec![(EventKind::Create, Site::Create)],
        Kind::Erase => vec![
            (EventKind::Erase, Site::Erase),
            (EventKind::DeleteNode, Site::DeleteNode),
            (EventKind::Destroy, Site::Destroy),
            (EventKind::Destruct, Site::Destruct),
        ],
        Kind::Error => vec![
            (EventKind::Diagnostic, Site::Report),
            (EventKind::Silenceable, Site::ReportSilenceable),
            (EventKind::Emit, Site::Emit),
        ],
    };
    match request.kind {
        Kind::Create if request.within.is_some() => all.push((EventKind::Insert, Site::Insert)),
        Kind::Erase if request.within.is_some() => all.push((EventKind::Remove, Site::Remove)),
        _ => {}
    }
    all.into_iter().flat_map(|(kind, site)| kind.functions().map(move |it| (it, site))).collect()
}

impl Searched {
    fn of(program: &Program, module: &Module, request: &Request) -> Self {
        let find =
            |(function, site): (Function, Site)| Some((function.find(program, module)?, site));
        let mut found: Vec<_> = functions_of(request).into_iter().filter_map(find).collect();
        // Each site costs a stop for every op, and one that is smaller than the destructor calls it.
        let destructor = found.iter().find(|it| it.1 == Site::Destruct).map_or(0, |it| it.0.size);
        found.retain(|(symbol, site)| {
            !matches!(site, Site::DeleteNode | Site::Destroy) || symbol.size >= destructor
        });
        let anchor = (request.kind == Kind::Pattern).then(|| layout::ANCHOR.find(program, module));
        let stops = found.iter().filter(|(_, site)| {
            !matches!(site, Site::ApplyPatterns | Site::Create | Site::Insert | Site::Remove)
        });
        Self {
            first_lines: stops.map(|(symbol, _)| program.first_line(symbol.addr)).collect(),
            sites: found.into_iter().map(|(symbol, site)| (symbol.addr, site)).collect(),
            anchor: anchor.flatten().map(|it| it.addr),
            has_classes_searched: false,
        }
    }
}

impl Sites {
    /// Searches the modules that are new, and forgets those that are gone.
    pub fn update(&mut self, program: &Program, request: &Request) {
        let key = |module: &Module| (module.path.clone(), module.range.start);
        let modules: Vec<_> =
            program.target().modules().iter().filter(|it| may_hold_mlir(it)).collect();
        self.searched.retain(|known, _| modules.iter().any(|it| key(it) == *known));
        for learned in [&mut self.learned, &mut self.learned_lines] {
            learned.retain(|&at| program.target().module_at(at).is_some());
        }
        for module in &modules {
            self.searched
                .entry(key(module))
                .or_insert_with(|| Searched::of(program, module, request));
        }
        self.anchors = self.searched.values().filter_map(|it| it.anchor).collect();
        // A table's functions lie in MLIR too, so they are read once that is loaded.
        for module in modules.iter().filter(|_| !self.anchors.is_empty()) {
            let searched = self.searched.entry(key(module)).or_default();
            if !std::mem::replace(&mut searched.has_classes_searched, true) {
                let (identifier, names) = (short_name(&request.name), |it: &str| request.names(it));
                let classes =
                    PatternCode::in_module(program, module, &self.anchors, identifier, names);
                let entries = classes.iter().flat_map(|code| code.entries(program));
                searched
                    .first_lines
                    .extend(classes.iter().flat_map(|code| code.first_lines(program)));
                searched.sites.extend(entries.map(|at| (at, Site::TryPattern)));
            }
        }
        self.all = self.searched.values().flat_map(|it| it.sites.iter().copied()).collect();
        if self.has_class() {
            self.all.retain(|_, site| *site != Site::ApplyPatterns);
        }
        self.all.extend(self.learned.iter().map(|&at| (at, Site::TryPattern)));
        log::debug!(
            "mlir break {} {}: {} sites",
            request.kind.word(),
            request.name,
            self.all.len()
        );
    }

    /// The sites, and the places to stop at that are known beforehand.
    pub fn helpers(&self) -> impl Iterator<Item = Addr> {
        let first_lines = self.searched.values().flat_map(|it| &it.first_lines);
        self.all.keys().chain(first_lines).chain(&self.learned_lines).copied()
    }

    /// Whether the files have a pattern's class of the name.
    pub fn has_class(&self) -> bool {
        self.searched.values().flat_map(|it| &it.sites).any(|it| it.1 == Site::TryPattern)
    }

    /// Adds the entry of a pattern, and returns whether it is new.
    pub fn learn(&mut self, program: &Program, code: &PatternCode) -> bool {
        let is_new = self.all.insert(code.entry, Site::TryPattern).is_none();
        if is_new {
            self.learned.push(code.entry);
            self.learned_lines.extend(code.first_lines(program));
        }
        is_new
    }

    /// What the breakpoint cannot see, and why.
    pub fn gap(&self, program: &Program, request: &Request) -> Option<Gap> {
        let has = |wanted: Site| self.all.values().any(|site| *site == wanted);
        let functions = functions_of(request);
        let lacks =
            |site| functions.iter().find(|it| it.1 == site && !has(site)).map(|it| it.0.name);
        let modules = program.target().modules();
        let no_symbol = |function: &str| {
            let core = modules.iter().find(|module| holds_mlir(program, module))?;
            let how = if program.is_stripped(core) { " is stripped, and" } else { "" };
            let path = crate::escape::printable(core.path.as_os_str().as_encoded_bytes());
            Some(format!("{path}{how} has no symbol for {function}"))
        };
        if let Some(function) = lacks(functions[0].1).or(lacks(Site::Insert))
            && !has(Site::TryPattern)
        {
            let unread = modules.iter().find_map(|module| module.file.as_ref().err());
            return Some(match (no_symbol(function), unread) {
                (Some(why), _) => Gap::Whole(why),
                (None, None) => Gap::NoMlir("the program has loaded no MLIR".into()),
                (None, Some(why)) => {
                    Gap::NoMlir(format!("no file that can be read holds MLIR: {why}"))
                }
            });
        }
        let (function, unseen) = match request.kind {
            Kind::Erase
                if !has(Site::Destroy) && !has(Site::DeleteNode) && !has(Site::Destruct) =>
            {
                (lacks(Site::Destruct)?, "ops that go with their block")
            }
            Kind::Erase => (lacks(Site::Remove)?, "in which symbol a cleared block's ops were"),
            Kind::Error if !has(Site::ReportSilenceable) => {
                (lacks(Site::Emit)?, "the transform dialect's errors")
            }
            _ => return None,
        };
        Some(Gap::Part(format!("cannot see {unseen}: {}", no_symbol(function)?)))
    }
}

/// Each with its reason.
#[derive(Clone, PartialEq, Eq)]
pub enum Gap {
    /// A library may yet bring it.
    NoMlir(String),
    Whole(String),
    Part(String),
}
