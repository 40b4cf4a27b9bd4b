//! Which breakpoints a process gets, and what each stands for.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::wire::wants;
use super::{Follower, Gap, Here};
use crate::debuginfo::{DebugFiles, Program};
use crate::escape::printable_path;
use crate::layout::Catalog;
use crate::layout::events::EventKind;
use crate::target::{Addr, LinkAddr, Module, Target};

/// What every MLIR has, and every listener needs.
const ALWAYS: [EventKind; 3] = [EventKind::Pipeline, EventKind::Pass, EventKind::Diagnostic];

/// What is learned from files, and so serves every process and every command.
pub struct SymbolCache {
    files: Arc<DebugFiles>,
    pub(super) catalog: Catalog,
    functions: Mutex<FxHashMap<(BuildId, EventKind), Vec<PlaceAndSize>>>,
}

type BuildId = Vec<u8>;
type PlaceAndSize = (LinkAddr, u64);

impl SymbolCache {
    pub fn new(files: Arc<DebugFiles>, catalog: Catalog) -> Arc<Self> {
        Arc::new(Self { files, catalog, functions: Mutex::default() })
    }

    pub(super) fn program(&self, target: Arc<dyn Target>) -> Arc<Program> {
        Arc::new(Program::new(target, self.files.clone()))
    }

    fn find(&self, program: &Program, module: &Module, kind: EventKind) -> Vec<Range<Addr>> {
        let search = || {
            let found = kind.functions().filter_map(|function| function.find(program, module));
            found.map(|symbol| (module.to_link(symbol.addr), symbol.size)).collect::<Vec<_>>()
        };
        let mut known = self.functions.lock().unwrap_or_else(PoisonError::into_inner);
        let found = match &module.build_id {
            Some(id) => known.entry((id.clone(), kind)).or_insert_with(search).clone(),
            None => search(),
        };
        found
            .into_iter()
            .map(|(at, size)| module.to_runtime(at)..module.to_runtime(at) + size)
            .collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hook {
    /// A function of this size, which gets a probe when it is first called.
    FirstCall(EventKind, u64),
    /// A function that reports a diagnostic.
    Error(EventKind),
    /// Where an awaited call returns to.
    Return,
    /// The destructor of a pass that another has run.
    PassDeleted,
    ContextEnding,
    NewResource,
    /// `exit`, in a process that has LeakSanitizer.
    Exit,
    /// A function by which such a process checks for leaks sooner.
    LeakCheck,
    /// The function that a sanitizer gives the summary of its report to.
    Summary,
    /// `exit` or `_exit` otherwise.
    Exiting,
    /// The function that changes a mutable type or attribute, and where it returns to.
    Mutating,
    Mutated,
    /// See [`Follower::watch`].
    Watched,
}

#[derive(Clone, Default)]
pub(super) struct Hooks {
    by_address: FxHashMap<Addr, Hook>,
    /// The functions that have probes.
    probed: FxHashMap<Addr, EventKind>,
    /// The modules that have been searched.
    modules: Vec<Range<Addr>>,
    pub has_leak_check: bool,
}

impl Hooks {
    pub fn at(&self, pc: Addr) -> Option<Hook> {
        self.by_address.get(&pc).copied()
    }

    pub fn has(&self, kind: EventKind) -> bool {
        let is_it =
            |hook: &Hook| matches!(*hook, Hook::FirstCall(it, _) | Hook::Error(it) if it == kind);
        self.by_address.values().any(is_it) || self.probed.values().any(|&it| it == kind)
    }

    pub fn holds(&self, hook: Hook) -> bool {
        self.by_address.values().any(|&it| it == hook)
    }

    /// The functions that wait for their probes.
    pub fn first_calls(&self) -> Vec<(Range<Addr>, EventKind)> {
        let function = |(&at, hook): (&Addr, &Hook)| match *hook {
            Hook::FirstCall(kind, size) => Some((at..at + size, kind)),
            _ => None,
        };
        self.by_address.iter().filter_map(function).collect()
    }

    pub fn has_probe_at(&self, at: Addr) -> bool {
        self.probed.contains_key(&at)
    }

    pub fn add_probe(&mut self, at: Addr, kind: EventKind) {
        self.probed.insert(at, kind);
    }

    pub fn has_mlir(&self) -> bool {
        ALWAYS.into_iter().any(|kind| self.has(kind))
    }

    /// The names of those that a process with MLIR lacks, among the usual and these `others`.
    pub fn missing(&self, others: Option<EventKind>) -> Vec<&'static str> {
        ALWAYS
            .into_iter()
            .chain(others)
            .filter(|&kind| !self.has(kind))
            .map(EventKind::name)
            .collect()
    }
}

impl Follower {
    /// Sets a breakpoint in the process that has stopped. Returns whether it is there.
    pub(super) fn hook(&mut self, at: Addr, hook: Hook) -> bool {
        let Some(Here { pid, thread }) = &self.here else { return false };
        let hooks = &mut self.processes.entry(*pid).or_default().hooks;
        if hooks.at(at).is_none() && self.tracees.break_at(*pid, thread.tid, at) {
            hooks.by_address.insert(at, hook);
        }
        hooks.at(at) == Some(hook)
    }

    /// [`Self::hook`] for a place in the function `name`. If it fails, that is a gap.
    pub(super) fn hook_function(&mut self, at: Addr, hook: Hook, name: &'static str) {
        if !self.hook(at, hook)
            && let Some(pid) = self.living_pid()
        {
            self.note_gap(pid, Gap::NotHooked(name));
        }
    }

    /// The process that has stopped, unless it has been killed since. Then nothing more is missed.
    pub(super) fn living_pid(&self) -> Option<u32> {
        let here = self.here.as_ref()?;
        (!crate::target::live::ptrace::was_killed(here.thread.tid)).then_some(here.pid)
    }

    /// Hooks `kind` wherever these modules of the process that has stopped define it.
    pub(super) fn hook_in(&mut self, modules: &[Module], kind: EventKind) {
        let Some(program) = self.view() else { return };
        let Some(pid) = self.here.as_ref().map(|here| here.pid) else { return };
        let symbols = self.symbols.clone();
        for function in modules.iter().flat_map(|module| symbols.find(&program, module, kind)) {
            let hook = match kind {
                EventKind::Diagnostic | EventKind::Silenceable => Hook::Error(kind),
                _ => Hook::FirstCall(kind, function.end - function.start),
            };
            if !self.processes.entry(pid).or_default().hooks.has_probe_at(function.start) {
                self.hook_function(function.start, hook, kind.name());
            }
        }
    }

    /// Asks for [`Event::Exiting`](super::Event::Exiting) from the process that has stopped.
    pub fn follow_exit(&mut self) {
        let Some(program) = self.view() else { return };
        for name in ["exit", "_exit"] {
            let mut modules = program.target().modules().iter();
            if let Some(function) = modules.find_map(|module| program.exported_by(module, name)) {
                self.hook(function.addr, Hook::Exiting);
            }
        }
    }

    /// Takes out the breakpoints of these hooks.
    pub(super) fn unhook(&mut self, is_named: impl Fn(Hook) -> bool) {
        self.unhook_at(|_, hook| is_named(hook));
    }

    pub(super) fn unhook_at(&mut self, is_named: impl Fn(Addr, Hook) -> bool) {
        let Some(Here { pid, thread }) = &self.here else { return };
        let hooks = &mut self.processes.entry(*pid).or_default().hooks.by_address;
        for (at, _) in hooks.extract_if(|&at, hook| is_named(at, *hook)) {
            self.tracees.remove_breakpoint(*pid, thread.tid, at);
        }
    }

    /// Searches the modules that the process has just loaded, and forgets those that are gone.
    pub(super) fn hook_modules(&mut self, pid: u32) {
        let Some(program) = self.view() else { return };
        let modules = program.target().modules();
        let process = self.processes.entry(pid).or_default();
        let (hooks, is_loaded) =
            (&mut process.hooks, |at| program.target().module_at(at).is_some());
        let new: Vec<_> =
            modules.iter().filter(|it| !hooks.modules.contains(&it.range)).cloned().collect();
        let before = std::mem::replace(
            &mut hooks.modules,
            modules.iter().map(|it| it.range.clone()).collect(),
        );
        if before.iter().any(|range| !hooks.modules.contains(range)) {
            hooks.by_address.retain(|&at, _| is_loaded(at));
            hooks.probed.retain(|&at, _| is_loaded(at));
            process.probed_libraries.retain(|&at, _| is_loaded(at));
            process
                .link
                .iter_mut()
                .for_each(|link| link.keep_modules(&self.tracees, &hooks.modules));
            process.fixed_reasons.retain(|&at, _| is_loaded(at));
            process.passes.keep_classes(is_loaded);
        }
        let has_patterns = self.wants.rewrites || process.extra_wants & wants::ATTEMPTS != 0;
        let kinds = ALWAYS.into_iter().chain([EventKind::Silenceable]);
        kinds
            .chain(has_patterns.then_some(EventKind::Applicator))
            // The ops of the input are to be guarded too.
            .chain(self.wants.checks.then_some(EventKind::Create))
            .for_each(|kind| self.hook_in(&new, kind));
        self.hook_sanitizer(pid, &program, &new);
        // Its functions cannot even be looked for.
        for module in &new {
            if let Err(why) = &module.file {
                let (file, why) = (printable_path(&module.path), why.to_string());
                self.note_gap(pid, Gap::UnreadableLibrary { file, why });
            }
        }
    }
}
