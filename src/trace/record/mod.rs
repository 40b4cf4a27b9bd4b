//! The listener that records a command's history in a trace.
//!
//! Each step has a copy of its IR from before and after it (`steps`, `states`), its rewrites
//! (`rewrites`), and for each op what made it (`origins`). These wait in a `batch` until a pipeline
//! ends, the process is about to, or too many wait. Then the process is held, one sandbox prints them
//! all, and another thread writes them (`output`, `file`). Large constants go there apart from the
//! text (`weights`).
//!
//! Whatever cannot be seen or read becomes a warning in the trace.

mod batch;
mod costs;
mod file;
mod origins;
mod output;
mod rewrites;
mod states;
mod steps;
#[cfg(test)]
mod tests;
mod texts;
mod weights;

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use self::batch::{Batch, Printing};
pub use self::file::Claim;
use self::origins::Origins;
use self::output::Item;
pub use self::output::{Output, Written};
use self::states::State;
use self::steps::End;
use crate::escape::printable;
use crate::events::{Action, Activity, Call, Event, Follower, Gap, IrCopy, Listener, Wants};
use crate::ir::Context;
use crate::layout::events::EventKind;
use crate::near_miss::did_you_mean;
use crate::print;
use crate::target::Addr;
use crate::traces::records::Record;
use crate::traces::{Ending, Origin, Recording};

/// A batch is printed once it holds this many bytes, or is this old. If the process is killed, no
/// more than that is lost.
const BATCH_SIZE: usize = 6 << 20;
const BATCH_AGE: Duration = Duration::from_secs(5);

pub struct Recorder {
    recording: Recording,
    printing: Printing,
    began: Instant,
    input: Arc<Origin>,
    pipelines: u64,
    processes: FxHashMap<u32, Recorded>,
    /// By call.
    running: FxHashMap<u64, Running>,
    names: Names,
    /// How many of the follower's have been told.
    gaps: usize,
}

/// Those that came up, for an `--only` or a `--symbol` that matched none.
#[derive(Default)]
struct Names {
    passes: FxHashSet<String>,
    symbols: FxHashSet<String>,
    has_found_symbol: bool,
}

/// What is kept for one process.
#[derive(Default)]
struct Recorded {
    origins: Origins,
    /// The last copy of each op that a pass ran on, and its state.
    latest: FxHashMap<Addr, (Rc<IrCopy>, Rc<State>)>,
    batch: Batch,
    flushed: Option<Instant>,
}

/// A pipeline, an adaptor or a pass that has begun.
struct Running {
    call: Rc<Call>,
    context: Arc<Context>,
    /// Whether its context may be destroyed once it has returned.
    is_last_of_context: bool,
    /// Whether all of its op is to be recorded.
    is_in_symbol: bool,
    pipeline: u64,
    depth: u32,
    /// What an op gets that is made now. Its `step` is the id of the innermost step.
    origin: Arc<Origin>,
    /// The ops around its own as they were last copied, outermost first.
    around: Vec<Rc<IrCopy>>,
    step: Option<steps::Step>,
    before: Option<Rc<State>>,
    at_failure: Option<(Rc<State>, Instant)>,
}

impl Running {
    fn is_recorded(&self) -> bool {
        self.step.as_ref().is_some_and(|step| step.record.is_some())
    }
}

/// A trace that lacks only its last line.
pub struct Unended {
    output: Output,
    pub warnings: Vec<String>,
}

impl Unended {
    pub fn end(mut self, ending: Ending) -> Written {
        self.output.send(Item::Record(Record::End(ending)));
        self.output.finish()
    }
}

impl Recorder {
    pub fn new(output: Output, recording: Recording, options: print::Options) -> Self {
        Self {
            recording,
            printing: Printing::new(options, output),
            began: Instant::now(),
            input: Arc::new(Origin::of_input()),
            pipelines: 0,
            processes: FxHashMap::default(),
            running: FxHashMap::default(),
            names: Names::default(),
            gaps: 0,
        }
    }

    pub fn finish(mut self) -> Unended {
        for (_, process) in self.processes.drain() {
            process.batch.abandon("a process was lost sight of", &mut self.printing);
        }
        let (mut warnings, Names { passes, symbols, has_found_symbol }) =
            (self.printing.warnings, self.names);
        for pass in self.recording.only.iter().filter(|&pass| !passes.contains(pass)) {
            let near = did_you_mean(pass, &passes);
            warnings.push(format!("no pass named {} was seen to run{near}", printable(pass)));
        }
        if let Some(symbol) = self.recording.symbol.filter(|_| !has_found_symbol) {
            let near = did_you_mean(symbol.rsplit('@').next().unwrap_or(&symbol), &symbols);
            warnings.push(format!("no step had the symbol {}{near}", printable(&symbol)));
        }
        Unended { output: self.printing.output, warnings }
    }

    fn begin_outermost(&mut self, follower: &mut Follower, pid: u32) {
        let process = self.processes.entry(pid).or_default();
        process.origins.are_in_doubt = !follower.sees(pid, EventKind::Create);
        if process.flushed.replace(Instant::now()).is_none() {
            follower.follow_exit();
            self.printing.output.flush();
        }
    }

    fn flush(&mut self, follower: &mut Follower, pid: u32) {
        let process = self.processes.entry(pid).or_default();
        process.batch.flush(follower, pid, &mut self.printing);
        process.flushed = Some(Instant::now());
    }

    fn flush_if_due(&mut self, follower: &mut Follower, pid: u32) {
        let is_due = |it: &Recorded| {
            it.batch.size > BATCH_SIZE || it.flushed.is_some_and(|at| at.elapsed() > BATCH_AGE)
        };
        if self.processes.get(&pid).is_some_and(is_due) {
            self.flush(follower, pid);
        }
    }

    fn note_activity(&mut self, follower: &mut Follower, activity: &Activity) {
        let Some(process) = self.processes.get_mut(&activity.pid) else { return };
        let is_step = |id: &u64| self.running.get(id).is_some_and(|it| it.step.is_some());
        let id = activity.call.iter().flat_map(Call::chain).map(|call| call.id).find(is_step);
        let running = id.and_then(|id| self.running.get_mut(&id));
        match activity.action {
            Action::Created { op, copy_of } => {
                // What a helper makes outside its attempts may be for any step.
                let is_own = |it: &&&mut Running| {
                    it.call.tid == activity.tid && it.call.runs_passes()
                        || activity.attempt.is_some()
                };
                process.origins.created(
                    op,
                    copy_of,
                    running.as_ref().filter(is_own).map(|it| &it.origin),
                );
            }
            Action::Destroyed(op) => process.origins.destroyed(op),
            _ => {}
        }
        let Some(Running { call, step: Some(step), .. }) = running else { return };
        step.work.note(call, activity, &mut process.origins);
        if step.work.has_done()
            && let Some(mut running) = id.and_then(|id| self.running.remove(&id))
        {
            self.hand_on(&mut running);
            self.running.insert(running.call.id, running);
            self.flush_if_due(follower, activity.pid);
        }
    }

    fn pids(&self) -> Vec<u32> {
        self.processes.keys().copied().collect()
    }
}

impl Listener for Recorder {
    fn wants(&self) -> Wants {
        let (reasons, runs_code) = (self.recording.patterns, self.printing.options.exec);
        Wants { given: true, names: true, rewrites: true, reasons, runs_code, ..Wants::default() }
    }

    fn note(&mut self, follower: &mut Follower, event: &Event) -> io::Result<()> {
        match (event, follower.here().map(|here| here.pid)) {
            (Event::Activity(activity), _) => self.note_activity(follower, activity),
            (Event::Entered(call), _) => {
                if let Err(why) = self.begin(follower, call) {
                    self.printing.warn_unseen(why.into());
                }
            }
            (Event::Left { call, end: Some(end) }, _) => {
                self.end(follower, call, End::Returned(end));
                self.flush_if_due(follower, call.pid);
            }
            (Event::Left { call, end: None }, _) => self.end(follower, call, End::Abandoned),
            (Event::Fault { .. } | Event::Exiting, Some(pid)) | (&Event::LettingGo { pid }, _) => {
                self.flush_running_steps(follower, pid)
            }
            (Event::Alarm | Event::Interrupted, _) => {
                self.pids().into_iter().for_each(|pid| self.flush_running_steps(follower, pid))
            }
            (Event::Ended { pid, .. }, _) => {
                if let Some(process) = self.processes.remove(pid) {
                    process.batch.abandon("a process ended without warning", &mut self.printing);
                }
            }
            (Event::Finished(_), _) => {
                for pid in self.pids() {
                    self.let_go(follower, pid, "it was still running when the command ended");
                }
            }
            _ => {}
        }
        for (_, gap) in &follower.gaps()[self.gaps..] {
            // Of these, `begin` says what was lost.
            if !matches!(gap, Gap::UnreadableOp { .. })
                && !matches!(gap, Gap::NoContext(it) if *it != EventKind::Applicator.name())
            {
                self.printing.warn_unseen(gap.to_string());
            }
        }
        self.gaps = follower.gaps().len();
        Ok(())
    }
}
