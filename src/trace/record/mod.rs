//! Records a command's history in a trace.
//!
//! At the start and the end of each pass, its op is captured and its ops are told apart
//! (`steps`, `identity`). States that differ wait in a `batch` until a pipeline ends, the process is
//! about to, or too many wait. Then the process is held, one sandbox prints them all, and another
//! thread writes them (`output`, `file`). Large constants go there apart from the text (`weights`).
//! With patterns, each try, fold and creation is an event too (`rewrites`).
//!
//! Whatever cannot be seen or read becomes a warning in the trace.

mod batch;
mod file;
mod identity;
mod output;
mod passes;
mod rewrites;
mod steps;
mod weights;

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use self::batch::{Batch, Printing, State, Tried};
pub use self::file::Claim;
use self::identity::{Ids, Ops};
use self::output::Item;
pub use self::output::{Output, Written};
use self::rewrites::Rewrites;
use self::steps::End;
use crate::escape::printable;
use crate::events::{Call, Event, Follower, Gap};
use crate::failure::Witness;
use crate::ir::{Capture, Context};
use crate::layout::events::Arguments;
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
    ids: Ids,
    pipelines: u64,
    processes: FxHashMap<u32, Recorded>,
    /// By call.
    running: FxHashMap<u64, Running>,
    rewrites: Rewrites,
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
    ops: Ops,
    classes: passes::Classes,
    /// The last state of each op that a pass ran on, and its last capture.
    latest: FxHashMap<Addr, (Rc<Capture>, Rc<State>)>,
    batch: Batch,
    flushed: Option<Instant>,
    /// How many pipelines are running that no pass runs.
    outermost: usize,
    /// For how long each thread has waited for the recorder, and all of them for printing.
    held: FxHashMap<u32, Duration>,
    all_held: Duration,
}

/// A pipeline, an adaptor or a pass that has begun.
struct Running {
    call: Rc<Call>,
    context: Rc<Context>,
    /// Whether its context may be destroyed once it has returned.
    is_last_of_context: bool,
    pipeline: u64,
    depth: u32,
    /// What an op gets that is made now. Its `step` is the id of the innermost step.
    origin: Arc<Origin>,
    /// The ops around its own as they were last captured, outermost first, and then its own.
    around: Vec<Rc<Capture>>,
    capture: Option<Rc<Capture>>,
    step: Option<steps::Step>,
    before: Option<Rc<State>>,
    at_failure: Option<(Rc<State>, Instant)>,
    tried: Vec<Tried>,
    /// How many of those have not returned.
    unfinished: usize,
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
    pub fn end(self, ending: Ending) -> Written {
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
            ids: Ids::default(),
            pipelines: 0,
            processes: FxHashMap::default(),
            running: FxHashMap::default(),
            rewrites: Rewrites::default(),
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
        process.outermost += 1;
        if process.outermost > 1 {
            return;
        }
        if process.flushed.replace(Instant::now()).is_none() {
            follower.follow_exit();
            self.printing.output.send(Item::Start);
        }
        let mut missing = follower.missing(pid);
        if self.recording.patterns {
            missing.extend(follower.follow_rewrites(pid, true));
            process.ops.sees_creations = follower.sees_creations(pid);
        }
        for name in missing {
            self.printing.warn_unseen(format!(
                "this build has no {name} to stop at, so its calls were not seen"
            ));
        }
    }

    fn end_outermost(&mut self, follower: &mut Follower, pid: u32) {
        let process = self.processes.entry(pid).or_default();
        process.outermost = process.outermost.saturating_sub(1);
        if process.outermost == 0 && self.recording.patterns {
            follower.follow_rewrites(pid, false);
        }
    }

    fn flush(&mut self, follower: &mut Follower, pid: u32) {
        let (start, process) = (Instant::now(), self.processes.entry(pid).or_default());
        process.batch.flush(follower, pid, &mut self.printing);
        process.all_held += start.elapsed();
        process.flushed = Some(Instant::now());
    }

    fn held(&self, call: &Call) -> Duration {
        let held =
            |it: &Recorded| it.all_held + it.held.get(&call.tid).copied().unwrap_or_default();
        self.processes.get(&call.pid).map(held).unwrap_or_default()
    }

    fn take(&mut self, follower: &mut Follower, event: &Event) {
        let here = follower.here().map(|here| (here.pid, here.thread.tid));
        match (event, here) {
            (Event::Entered(call), _) => match call.arguments {
                Some(Arguments::Pipeline { .. } | Arguments::Pass { .. }) => {
                    if let Err(why) = self.begin(follower, call) {
                        self.printing.warn_unseen(why);
                    }
                }
                Some(Arguments::Pattern { .. } | Arguments::Fold { .. })
                    if self.recording.patterns =>
                {
                    if let Err(why) = self.begin_attempt(follower, call) {
                        self.printing.warn_unseen(format!(
                            "some patterns or folds were not recorded: {why}"
                        ));
                    }
                }
                _ => {}
            },
            (Event::Left { call, result }, _) if call.runs_passes() => {
                self.end(follower, call, result.map_or(End::Abandoned, End::Returned))
            }
            (Event::Left { call, result }, _) => self.end_attempt(follower, call, *result),
            (&Event::Cloning(op), Some((_, tid))) => _ = self.rewrites.cloning.insert(tid, op),
            (&Event::Created(op), Some((pid, tid))) => self.created(follower, pid, tid, op),
            (&Event::MatchFailure { function, closure }, _) => {
                self.match_failure(follower, function, closure)
            }
            (Event::Fault { .. } | Event::Exiting, Some((pid, _))) => self.secure(follower, pid),
            (&Event::LettingGo { pid }, _) => self.secure(follower, pid),
            (Event::Alarm | Event::Interrupted, _) => {
                self.pids().into_iter().for_each(|pid| self.secure(follower, pid))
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
    }

    fn pids(&self) -> Vec<u32> {
        self.processes.keys().copied().collect()
    }
}

impl Witness for Recorder {
    fn note(&mut self, follower: &mut Follower, event: &Event) {
        let (start, here) =
            (Instant::now(), follower.here().map(|here| (here.pid, here.thread.tid)));
        let printing = |this: &Self| Some(this.processes.get(&here?.0)?.all_held);
        let before = printing(self).unwrap_or_default();
        self.take(follower, event);
        for (_, gap) in &follower.gaps()[self.gaps..] {
            // Of these, `begin` and `begin_attempt` say what was lost.
            if !matches!(gap, Gap::NoContext(_) | Gap::UnreadableOp { .. }) {
                self.printing.warn_unseen(gap.to_string());
            }
        }
        self.gaps = follower.gaps().len();
        let printed = printing(self).unwrap_or_default().saturating_sub(before);
        let Some((pid, tid)) = here else { return };
        let Some(process) = self.processes.get_mut(&pid) else { return };
        *process.held.entry(tid).or_default() += start.elapsed().saturating_sub(printed);
        let is_due = process.batch.size > BATCH_SIZE
            || process.flushed.is_some_and(|at| at + BATCH_AGE < start);
        if is_due && matches!(event, Event::Left { result: Some(_), .. }) {
            self.flush(follower, pid);
        }
    }
}
