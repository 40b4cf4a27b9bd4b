//! Delta debugging: each edit is tried on all its sites, then on halves of them, and so on.
//!
//! The candidates that come next are tried side by side, and the first of them that still fails
//! wins. So the outcome is that of trying them one by one, whatever the number of cores.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::{Edit, Fill, Site, Sites, at_depth};
use super::tree::Op;
use super::{Case, Goal, Progress, Trial, Variant, dataflow};
use crate::reproduce::ReproducerFile;

/// With no more sites than this, halves cost more trials than they save.
const FEW: usize = 4;

pub struct Search<'a> {
    case: &'a Case,
    goal: Goal,
    still_fails: &'a (dyn Fn(&ReproducerFile) -> bool + Sync),
    stop: &'a AtomicBool,
    progress: &'a dyn Fn(Progress),
    pub best: Variant,
    /// The hashes of the texts that did not fail.
    passing: FxHashSet<u64>,
    /// The sites that were tried alone in vain, each with the number of ops at the time.
    futile: FxHashMap<(Edit, Fill, Site), usize>,
    trials: usize,
    /// How many candidates have won.
    gains: usize,
}

impl<'a> Search<'a> {
    pub fn new(
        case: &'a Case,
        goal: Goal,
        still_fails: &'a (dyn Fn(&ReproducerFile) -> bool + Sync),
        stop: &'a AtomicBool,
        progress: &'a dyn Fn(Progress),
    ) -> Self {
        let (passing, futile) = Default::default();
        let best = case.start.clone();
        Self { case, goal, still_fails, stop, progress, best, passing, futile, trials: 0, gains: 0 }
    }

    /// Returns whether the case failed to begin with.
    pub fn run(&mut self) -> bool {
        (self.progress)(self.status());
        let fails = self.test(&[self.case.trial(&self.best)]).is_some();
        // The large cuts come first, since they make all other trials quicker and fewer.
        if fails {
            self.sweep(Edit::DropResources);
            while self.goal == Goal::AnyTest && self.gains_by(Self::cut_program)
                || self.gains_by(Self::cut_structure)
                || self.gains_by(Self::cut_details)
            {}
        }
        fails
    }

    pub fn status(&self) -> Progress {
        Progress { ops: self.ops(), passes: self.best.pass_ids.len(), trials: self.trials }
    }

    fn ops(&self) -> usize {
        self.best.root.walk().count()
    }

    fn gains_by(&mut self, step: fn(&mut Self)) -> bool {
        let before = self.gains;
        step(self);
        self.gains > before
    }

    /// The edits that keep a program runnable. Which of them suits a part of it cannot be told, so
    /// each has its turn at one size of chunk before any goes on to the next.
    fn cut_program(&mut self) {
        use {Edit::*, Fill::*};
        let mut size = self.ops();
        while size > 1 {
            size = size.min(self.ops()).div_ceil(2);
            let last = (size == 1).then_some((Cut, OtherConstant));
            let cuts = [Source(0), Constant, Source(1)].map(|fill| (Cut, fill));
            let others = [Inline, Hoist, JoinBlock, DropBlock, DropResult, DropArgument];
            for (edit, fill) in cuts.into_iter().chain(others.map(|it| (it, Constant))).chain(last)
            {
                let sites = self.open_sites(edit, fill);
                if sites.len() > size / 2 {
                    self.try_each(edit, fill, &sites.rchunks(size).collect::<Vec<_>>());
                }
            }
        }
    }

    fn cut_structure(&mut self) {
        let mut depth = 1;
        while !at_depth(&self.best.root, depth).is_empty() {
            self.drop_bystanders(depth);
            self.sweep(Edit::DropOp(depth));
            // Trials of passes are quicker once the other functions have gone.
            if depth == 1 {
                self.sweep(Edit::DropPass);
            }
            depth += 1;
        }
        let edits =
            [Edit::DropPass, Edit::JoinBlock, Edit::DropBlock, Edit::DropResult, Edit::Hoist];
        edits.into_iter().for_each(|edit| self.sweep(edit));
    }

    /// One trial, in the place of a search for the function or the loop that holds the suspect.
    fn drop_bystanders(&mut self, depth: usize) {
        let is_involved = |op: &Op| op.walk().any(|it| Some(it.origin) == self.case.suspect);
        let (involved, others): (Vec<_>, Vec<_>) =
            at_depth(&self.best.root, depth).into_iter().partition(|op| is_involved(op));
        let sites: Vec<_> =
            others.iter().filter(|op| !op.is_terminator).map(|op| (op.id, 0)).collect();
        if !involved.is_empty() && sites.len() > 1 {
            self.try_each(Edit::DropOp(depth), Fill::Argument, &[&sites]);
        }
    }

    fn cut_details(&mut self) {
        use Edit::*;
        let ops = [ZeroConstants, BypassOp, ReturnOperands, EmptyRegion, DropTerminator];
        let parts = [DropOperand, DropArgument, DropAttribute, DropPassOptions, DropLocations];
        ops.into_iter().chain(parts).for_each(|edit| self.sweep(edit));
    }

    fn sweep(&mut self, edit: Edit) {
        let mut size = if edit.is_likely() { usize::MAX } else { 1 };
        loop {
            let sites = self.open_sites(edit, Fill::Argument);
            size = size.min(sites.len());
            if size == 0 {
                return;
            }
            // From the end, so that users go before what they use, and no index moves.
            self.try_each(edit, Fill::Argument, &sites.rchunks(size).collect::<Vec<_>>());
            size = match size {
                1 => return,
                ..=FEW => 1,
                _ => size.div_ceil(2),
            };
        }
    }

    /// Those that are worth a trial.
    fn open_sites(&self, edit: Edit, fill: Fill) -> Vec<Site> {
        let (mut sites, ops) = (edit.sites(&self.best), self.ops());
        sites.retain(|&site| {
            self.futile.get(&(edit, fill, site)).is_none_or(|&then| edit.may_ripen() && ops < then)
        });
        sites
    }

    /// The best with that edit made, if that is smaller.
    fn edited(&self, edit: Edit, fill: Fill, sites: &[Site]) -> Option<Variant> {
        let (mut state, Self { case, goal, best, .. }) = (self.best.clone(), self);
        edit.apply(&mut state, &Sites::from_iter(sites.iter().copied()), fill, case);
        let is_chance = *goal == Goal::AnyTest
            && dataflow::reads_unset_memory(&best.root, &state.root, &case.pieces);
        (!is_chance && state.size(case.stock, *goal) < best.size(case.stock, *goal))
            .then_some(state)
    }

    fn try_each(&mut self, edit: Edit, fill: Fill, chunks: &[&[Site]]) {
        let cores = match self.goal {
            Goal::SameFailure => thread::available_parallelism().map_or(1, NonZero::get),
            Goal::AnyTest => 1,
        };
        let mut next = 0;
        while next < chunks.len() && !self.stop.load(Ordering::Relaxed) {
            let candidates = (next..chunks.len()).filter_map(|index| {
                let state = self.edited(edit, fill, chunks[index])?;
                let trial = self.case.trial(&state);
                (!self.passing.contains(&trial.hash)).then_some(((index, state), trial))
            });
            let (mut batch, trials): (Vec<_>, Vec<_>) = candidates.take(cores).unzip();
            let end = batch.get(cores - 1).map_or(chunks.len(), |(index, _)| index + 1);
            let winner = self.test(&trials).map(|first| batch.swap_remove(first));
            let (lost, ops) = (winner.as_ref().map_or(end, |&(index, _)| index), self.ops());
            let alone = chunks[next..lost].iter().filter(|chunk| chunk.len() == 1);
            self.futile.extend(alone.map(|chunk| ((edit, fill, chunk[0]), ops)));
            next = lost;
            if let Some((_, state)) = winner {
                (self.best, self.gains, next) = (state, self.gains + 1, lost + 1);
            }
            (self.progress)(self.status());
        }
    }

    /// The index of the first that still fails.
    fn test(&mut self, trials: &[Trial]) -> Option<usize> {
        let still_fails = self.still_fails;
        let verdicts: Vec<bool> = thread::scope(|scope| {
            let running: Vec<_> =
                trials.iter().map(|it| scope.spawn(|| still_fails(&it.file))).collect();
            running.into_iter().map(|trial| trial.join().unwrap_or(false)).collect()
        });
        self.trials += trials.len();
        let passing = trials.iter().zip(&verdicts).filter(|(_, fails)| !**fails);
        self.passing.extend(passing.map(|(trial, _)| trial.hash));
        verdicts.iter().position(|&fails| fails)
    }
}
