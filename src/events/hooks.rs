//! Which breakpoints a process gets, and what each stands for.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::{Follower, Gap, Here};
use crate::debuginfo::{DebugFiles, Program};
use crate::escape::printable_path;
use crate::layout::Catalog;
use crate::layout::events::EventKind;
use crate::target::{Addr, LinkAddr, Module, Target};

/// The events that are rare enough to be followed all the time.
pub const ALWAYS: [EventKind; 3] = [EventKind::Pipeline, EventKind::Pass, EventKind::Diagnostic];

/// For messages.
pub(super) fn name_of(kind: EventKind) -> &'static str {
    kind.function().map_or("a pattern's matchAndRewrite", |function| function.name)
}

/// What is learned from files, and so serves every process and every command.
pub struct SymbolCache {
    files: Arc<DebugFiles>,
    pub(super) catalog: Catalog,
    functions: Mutex<FxHashMap<(BuildId, EventKind), Option<LinkAddr>>>,
}

type BuildId = Vec<u8>;

impl SymbolCache {
    pub fn new(files: Arc<DebugFiles>, catalog: Catalog) -> Arc<Self> {
        Arc::new(Self { files, catalog, functions: Mutex::default() })
    }

    pub(super) fn program(&self, target: Arc<dyn Target>) -> Arc<Program> {
        Arc::new(Program::new(target, self.files.clone()))
    }

    fn find(&self, program: &Program, module: &Module, kind: EventKind) -> Option<Addr> {
        let search = || Some(module.to_link(kind.function()?.find(program, module)?.addr));
        let mut known = self.functions.lock().unwrap_or_else(PoisonError::into_inner);
        let found = match &module.build_id {
            Some(id) => *known.entry((id.clone(), kind)).or_insert_with(search),
            None => search(),
        };
        found.map(|at| module.to_runtime(at))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hook {
    Entry(EventKind),
    /// The instruction by which the applicator calls a pattern.
    PatternCall {
        returns_to: Addr,
    },
    Return,
    /// `exit`, in a process that has LeakSanitizer.
    Exit,
    /// A function by which such a process checks for leaks sooner.
    LeakCheck,
    /// The function that a sanitizer gives the summary of its report to.
    Summary,
    /// `exit` or `_exit` otherwise.
    Exiting,
    /// A `ret` of `Operation::create`.
    Created,
    /// A listener's `notifyMatchFailure`.
    MatchFailure,
    /// The function that changes a mutable type or attribute, and where it returns to.
    Mutating,
    Mutated,
    /// See [`Follower::watch`].
    Watched,
    /// The interpreter of PDL's patterns.
    Pdl,
}

#[derive(Clone, Default)]
pub(super) struct Hooks {
    by_address: FxHashMap<Addr, Hook>,
    /// The modules that have been searched.
    modules: Vec<Range<Addr>>,
    pub has_leak_check: bool,
}

impl Hooks {
    pub fn at(&self, pc: Addr) -> Option<Hook> {
        self.by_address.get(&pc).copied()
    }

    pub fn has(&self, kind: EventKind) -> bool {
        self.holds(Hook::Entry(kind))
    }

    pub fn all(&self, hook: Hook) -> impl Iterator<Item = Addr> {
        self.by_address.iter().filter(move |it| *it.1 == hook).map(|it| *it.0)
    }

    pub fn holds(&self, hook: Hook) -> bool {
        self.all(hook).next().is_some()
    }

    pub fn has_mlir(&self) -> bool {
        ALWAYS.into_iter().any(|kind| self.has(kind))
    }

    pub fn missing(&self) -> Vec<&'static str> {
        let missing = ALWAYS.into_iter().filter(|&kind| !self.has(kind));
        missing.filter_map(EventKind::function).map(|function| function.name).collect()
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
        for module in modules {
            if let Some(at) = self.symbols.find(&program, module, kind) {
                self.hook_function(at, Hook::Entry(kind), name_of(kind));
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
        let hooks = &mut self.processes.entry(pid).or_default().hooks;
        let new: Vec<_> =
            modules.iter().filter(|it| !hooks.modules.contains(&it.range)).cloned().collect();
        hooks.modules = modules.iter().map(|module| module.range.clone()).collect();
        hooks.by_address.retain(|&at, _| program.target().module_at(at).is_some());
        ALWAYS
            .into_iter()
            .chain([EventKind::Silenceable])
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
