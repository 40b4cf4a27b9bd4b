//! Which functions get probes, and what the agent is told to record.
//!
//! Pipelines, passes and the applicator first get breakpoints, so a process that never runs them gets
//! no agent. The functions that change ops get their probes once a context shows which MLIR is at work.

use std::ops::Range;

use super::hooks::Hook;
use super::link::Link;
use super::wire::{Question, site, wants};
use super::{Follower, Gap, Here};
use crate::control::PlaceError;
use crate::ir::Context;
use crate::layout::events::EventKind;
use crate::layout::functions::Library;
use crate::target::Addr;

/// What changes or verifies ops, and whether every MLIR has it.
const CHANGES: [(EventKind, bool); 17] = {
    use EventKind::*;
    [
        (Destruct, true),
        (Destroy, false),
        (DeleteNode, false),
        (Erase, false),
        (Create, true),
        (Clone, true),
        (Fold, false),
        (FoldWithConstants, true),
        (IsDead, false),
        (Modify, false),
        (ReplaceWithValues, false),
        (ReplaceWithOp, false),
        (EraseByRewriter, false),
        (ReplaceWithValuesLater, false),
        (ReplaceWithOpLater, false),
        (EraseLater, false),
        (Verify, false),
    ]
};

impl Follower {
    /// At the first call of a function that is to have a probe.
    pub(super) fn start_agent(&mut self, pid: u32, tid: u32) {
        let hooks = &mut self.processes.entry(pid).or_default().hooks;
        let waiting = hooks.first_calls();
        self.unhook(|hook| matches!(hook, Hook::FirstCall(..)));
        if self.link(pid).is_none() {
            match Link::place(&mut self.tracees, pid, tid) {
                Ok(link) => self.processes.entry(pid).or_default().link = Some(link),
                Err(why) => return self.note_no_agent(&why),
            }
            self.want_more(pid, 0);
        }
        let creators = waiting.iter().filter(|it| it.1 == EventKind::Create).map(|it| it.0.clone());
        self.guard_ops(pid, tid, &creators.collect::<Vec<_>>());
        for (function, kind) in waiting {
            self.probe(function, kind);
        }
    }

    pub(super) fn note_no_agent(&mut self, why: &PlaceError) {
        if let Some(pid) = self.living_pid() {
            self.note_gap(pid, Gap::NoAgent(why.to_string()));
        }
    }

    /// In the process that has stopped here. Returns the number of its module, unless it has failed,
    /// which is a gap.
    pub(super) fn probe(&mut self, function: Range<Addr>, kind: EventKind) -> Option<usize> {
        use EventKind::{
            Applicator, Create, Fold, FoldWithConstants, Greedy, Pass, Pipeline, Verify,
        };
        let (Here { pid, thread }, program) = (self.here.clone()?, self.view()?);
        let module = program.target().module_at(function.start)?;
        let number = self.link(pid)?.module_number(&module.range);
        let placed = number.ok_or(PlaceError::Immovable).and_then(|number| {
            let entry = kind as u32 | (number as u32) << site::MODULE_SHIFT;
            let has_exits = matches!(
                kind,
                Pipeline | Pass | Applicator | Fold | FoldWithConstants | Create | Verify | Greedy
            );
            let numbers = [
                (!matches!(kind, Create | Greedy)).then_some(entry),
                has_exits.then_some(entry | site::EXIT),
            ];
            if !self.processes.entry(pid).or_default().hooks.has_probe_at(function.start) {
                self.note_hold(pid);
                self.tracees.probe(pid, thread.tid, function.clone(), numbers)?;
                self.processes.entry(pid).or_default().hooks.add_probe(function.start, kind);
            }
            Ok(number)
        });
        let failure = placed.as_ref().err().filter(|_| self.living_pid().is_some());
        if let Some(why) = failure.map(ToString::to_string) {
            self.note_gap(pid, Gap::NotProbed { function: kind.name(), why });
        }
        placed.ok()
    }

    /// Tells the probes of a module, which a thread has stopped at, which MLIR they are in.
    pub(super) fn give_layout(&mut self, pid: u32, module: usize, cx: &Context) {
        let (layout, core) = (cx.layouts().flat(), cx.layouts().mlir_core);
        let process = self.processes.entry(pid).or_default();
        if self.wants.rewrites && !process.probed_libraries.contains_key(&core) {
            let modules = self.probe_changes(pid, cx);
            self.processes.entry(pid).or_default().probed_libraries.insert(core, modules);
        }
        let process = self.processes.entry(pid).or_default();
        let others = process.probed_libraries.get(&core).into_iter().flatten();
        if let Some(link) = &mut process.link {
            others
                .chain([&module])
                .for_each(|&module| link.set_layout(&self.tracees, module, layout));
        }
    }

    /// Returns the numbers of the modules that hold them.
    fn probe_changes(&mut self, pid: u32, cx: &Context) -> Vec<usize> {
        let mut modules = Vec::new();
        for (kind, is_expected) in
            CHANGES.into_iter().chain(self.wants.checks.then_some((EventKind::Greedy, true)))
        {
            // From MLIR 19 the drivers call only the other overload, and this one serves to read constants.
            if kind == EventKind::FoldWithConstants
                && cx.layouts().llvm >= 19
                && self.sees(pid, EventKind::Fold)
            {
                continue;
            }
            let found = self.find(cx, kind);
            if found.is_empty() && is_expected {
                self.note_gap(pid, Gap::NotFound(kind.name()));
            }
            modules.extend(found.into_iter().filter_map(|function| self.probe(function, kind)));
        }
        modules.dedup();
        modules
    }

    /// The functions of an event in the MLIR of this context.
    pub fn find(&self, cx: &Context, kind: EventKind) -> Vec<Range<Addr>> {
        let library = cx
            .target()
            .module_at(cx.layouts().mlir_core)
            .map(|core| Library { program: cx.program(), core });
        let found = kind.functions().filter_map(|function| library?.find(function));
        found.map(|symbol| symbol.addr..symbol.addr + symbol.size).collect()
    }

    /// Starts or stops telling of the patterns of a process, each while its thread waits.
    pub fn stop_at_patterns(&mut self, pid: u32, stops: bool) {
        let snapshot = self.hold(pid);
        let Some(thread) = snapshot.target().threads().first().cloned() else { return };
        (self.here, self.view) =
            (Some(Here { pid, thread }), Some((pid, snapshot.program().clone())));
        let bits = wants::ATTEMPTS | wants::STOP_AT_ATTEMPTS;
        match stops {
            true => {
                self.hook_in(snapshot.target().modules(), EventKind::Applicator);
                self.want_more(pid, bits);
            }
            false => self.want_less(pid, bits),
        }
    }

    /// Has each pass of a process wait at its start and its end, until no pipeline is running.
    pub fn stop_at_passes(&mut self, pid: u32) {
        if self.running(pid).next().is_some() {
            self.want_more(pid, wants::STOP_AT_PASSES);
        }
    }

    pub(super) fn want_more(&mut self, pid: u32, bits: u64) {
        self.processes.entry(pid).or_default().extra_wants |= bits;
        self.tell_wants(pid);
    }

    pub(super) fn want_less(&mut self, pid: u32, bits: u64) {
        self.processes.entry(pid).or_default().extra_wants &= !bits;
        self.tell_wants(pid);
    }

    fn tell_wants(&self, pid: u32) {
        let Some(process) = self.processes.get(&pid) else { return };
        let own = [
            (self.wants.given, wants::SNAPSHOTS),
            (self.wants.names, wants::NAMES),
            (
                self.wants.rewrites,
                wants::SNAPSHOTS | wants::RESULTS | wants::ATTEMPTS | wants::CHANGES,
            ),
            (self.wants.reasons, wants::REASONS),
            (self.wants.stops, wants::STOP_AT_PASSES),
            (self.wants.permits, wants::PERMITS),
            (self.wants.checks, wants::CHECKS),
        ];
        let bits = own.into_iter().filter(|it| it.0).fold(wants::PASSES, |all, it| all | it.1);
        process.link.iter().for_each(|link| link.want(&self.tracees, bits | process.extra_wants));
    }

    pub(super) fn link(&mut self, pid: u32) -> Option<&mut Link> {
        self.processes.get_mut(&pid)?.link.as_mut()
    }

    pub(super) fn answer(&self, pid: u32, question: Question, subject: u64, answer: u64) {
        if let Some(link) = self.processes.get(&pid).and_then(|process| process.link.as_ref()) {
            link.answer(&self.tracees, question, subject, answer);
        }
    }
}
