//! What a history of patterns needs besides the patterns: folds, creations, clones, and the reasons
//! for which patterns fail.

use std::rc::Rc;

use super::hooks::Hook;
use super::{Call, Event, Follower};
use crate::layout::events::{Arguments, EventKind};
use crate::layout::{functions, rewriter};
use crate::target::live::ARCH;
use crate::target::{Addr, Registers};

const FOLLOWED: [EventKind; 2] = [EventKind::Fold, EventKind::Clone];

impl Follower {
    /// Starts or stops following them and the patterns, in the process that has stopped. Returns
    /// the functions that it lacks.
    pub fn follow_rewrites(&mut self, pid: u32, follows: bool) -> Vec<&'static str> {
        self.follow_patterns(pid, follows);
        let Some(program) = self.view().filter(|_| follows) else {
            self.unhook(|hook| match hook {
                Hook::Entry(kind) => FOLLOWED.contains(&kind),
                _ => matches!(hook, Hook::Created | Hook::MatchFailure),
            });
            return Vec::new();
        };
        let modules = program.target().modules();
        FOLLOWED.into_iter().for_each(|kind| self.hook_in(modules, kind));
        for module in modules {
            let [alone, other] = [functions::FOLD_OPERATION_ALONE, functions::FOLD_OPERATION]
                .map(|it| it.find(&program, module));
            let forwards =
                |it: &_| other.as_ref().is_some_and(|other| program.calls(it, other.addr));
            if let Some(alone) = alone.filter(|it| !forwards(it)) {
                self.hook_function(
                    alone.addr,
                    Hook::Entry(EventKind::Fold),
                    functions::FOLD_OPERATION_ALONE.name,
                );
            }
        }
        // Only at its return is the new op's address known, and there one stop is enough.
        let creators =
            modules.iter().filter_map(|it| functions::CREATE_OPERATION.find(&program, it));
        for at in creators.flat_map(|it| program.returns(&it)) {
            self.hook_function(at, Hook::Created, functions::CREATE_OPERATION.name);
        }
        let hooks = &self.processes.entry(pid).or_default().hooks;
        let missing =
            FOLLOWED.into_iter().chain([EventKind::Applicator]).filter(|&it| !hooks.has(it));
        let creator = (!hooks.holds(Hook::Created)).then_some(functions::CREATE_OPERATION);
        missing.filter_map(EventKind::function).chain(creator).map(|it| it.name).collect()
    }

    pub fn sees_creations(&self, pid: u32) -> bool {
        self.processes.get(&pid).is_some_and(|process| process.hooks.holds(Hook::Created))
    }

    /// Asks for [`Event::Exiting`] from the process that has stopped.
    pub fn follow_exit(&mut self) {
        let Some(program) = self.view() else { return };
        for name in ["exit", "_exit"] {
            let mut modules = program.target().modules().iter();
            if let Some(function) = modules.find_map(|module| program.exported_by(module, name)) {
                self.hook(function.addr, Hook::Exiting);
            }
        }
    }

    /// The innermost call of the thread that has stopped.
    pub fn innermost(&self) -> Option<&Rc<Call>> {
        let here = self.here.as_ref()?;
        self.call_of(here.pid, here.thread.tid)
    }

    /// Hooks the function that the pattern's rewriter passes a reason to.
    pub(super) fn hook_listener(&mut self, call: &Call, rewriter: Addr) -> Option<()> {
        self.processes.get(&call.pid)?.hooks.has(EventKind::Fold).then_some(())?;
        let (program, layouts) = (self.view()?, call.context.as_ref()?.layouts());
        let listener = rewriter::listener(program.target(), rewriter, layouts.llvm)?;
        let vtable = program.target().pointer(listener).ok()?;
        self.processes.get_mut(&call.pid)?.vtables.insert(vtable).then_some(())?;
        let function = program.virtual_function(listener, rewriter::NOTIFY_MATCH_FAILURE)?;
        self.hook(function, Hook::MatchFailure).then_some(())
    }

    /// In a release build the function may be empty, and so share its code with any other.
    pub(super) fn match_failure(&mut self, registers: &Registers) -> Option<Event> {
        let call = self.innermost()?.clone();
        let Some(Arguments::Pattern { rewriter, .. }) = call.arguments else { return None };
        let [this, _, function, closure] =
            [0, 1, 2, 3].map(|it| registers.argument(ARCH, it).map(Addr));
        let (program, function, closure) = (self.view()?, function?, closure?);
        let on_stack = registers.stack_pointer(ARCH)?..call.returns_with;
        let is_real = on_stack.contains(&closure)
            && this
                == rewriter::listener(
                    program.target(),
                    rewriter,
                    call.context.as_ref()?.layouts().llvm,
                )
            && program.target().module_at(function).is_some();
        is_real.then_some(Event::MatchFailure { function, closure })
    }
}
