//! `mlir where` and `mlir crash`: what the threads are doing.

use super::{Debugger, Error, MAX_TEXT, Session};
use crate::api::{CrashReport, PrintOptions, Stop};
use crate::discover::looks_freed;
use crate::ir::{Entity, Operation, Pass};
use crate::print::{PassName, shorten};
use crate::target::{Addr, Thread};
use crate::triage::{Facts, ThreadReport, Triage, title};

/// How many frames of a thread the debugger is asked to number.
const MAX_FRAMES: usize = 256;

/// What an MLIR breakpoint found where it stopped. No frame need show it yet.
#[derive(Clone, Default)]
pub struct Event {
    /// The thread, its pc and its stack pointer.
    pub at: (u32, Addr, Option<u64>),
    pub facts: Facts,
    pub pattern: Option<String>,
    pub op: Option<Addr>,
}

impl Event {
    pub fn position(stop: &Stop, thread: &Thread) -> (u32, Addr, Option<u64>) {
        let sp = thread.registers.general[stop.snapshot().target().arch().stack_pointer()];
        (thread.tid, thread.registers.pc, sp)
    }
}

/// The selected thread, and the last event.
pub struct Here {
    tid: Option<u32>,
    event: Option<Event>,
}

/// What one thread is doing.
#[derive(Default)]
pub struct Place<'c> {
    pub pass: Option<Pass<'c>>,
    pub pattern: Option<String>,
    pub op: Option<Operation<'c>>,
    pub is_known: bool,
}

impl Here {
    pub(super) fn place<'s>(&self, stop: &'s Stop) -> Place<'s> {
        let snapshot = stop.snapshot();
        let Some(thread) = snapshot.target().threads().iter().find(|it| Some(it.tid) == self.tid)
        else {
            return Place::default();
        };
        let event = self.event.clone().filter(|event| event.at == Event::position(stop, thread));
        let Event { facts, pattern, op, .. } = event.unwrap_or_default();
        let triage = Triage::with_facts(snapshot, Facts { culprit: thread.tid, ..facts });
        let op = op.and_then(|op| snapshot.operation(op));
        Place {
            pass: triage.pass(),
            pattern: pattern.or_else(|| triage.pattern()),
            is_known: op.is_some() || triage.is_op_known(),
            op: op.or_else(|| triage.op()),
        }
    }
}

impl<'c> Place<'c> {
    /// The op if it is alive and in the IR, and otherwise the one that the pass runs on.
    pub fn focus(&self) -> Option<Operation<'c>> {
        let alive = self.op.filter(|&op| !looks_freed(op));
        alive.filter(|op| op.block().is_some()).or(self.pass.map(Pass::operation)).or(alive)
    }
}

impl Session {
    pub fn here(&self) -> Here {
        Here { tid: self.debugger.selected_thread(), event: self.event.clone() }
    }
}

fn require_threads(stop: &Stop) -> Result<(), Error> {
    match stop.snapshot().target().threads() {
        [] => Err(Error::of("no thread is stopped; interrupt the program first")),
        _ => Ok(()),
    }
}

/// A [`Place`] in words.
pub struct PlaceSummary {
    pub pass: Option<String>,
    pub pattern: Option<String>,
    /// With its location.
    pub op: Option<String>,
    /// False if the op is only inferred.
    pub is_op_known: bool,
}

impl Here {
    pub fn summary(&self, stop: &Stop, is_custom: bool) -> Result<PlaceSummary, Error> {
        require_threads(stop)?;
        let (place, renderer) = (self.place(stop), super::renderer(stop, is_custom));
        let pass = place.pass.map(|pass| {
            let name = PassName::brief(pass.context(), pass.addr(), &renderer);
            format!("{} on {}", name.label(), title(pass.operation()))
        });
        let op = place.op.map(|op| match looks_freed(op) {
            true => {
                let location = renderer.summary(Entity::Location(op.location()), MAX_TEXT);
                format!("erased {} {}", op.name(), location.text)
            }
            false => super::located(op, &renderer),
        });
        let pattern = place.pattern.as_deref().map(shorten);
        Ok(PlaceSummary { pass, pattern, op, is_op_known: place.is_known })
    }
}

/// The crash report, with its frames numbered as the debugger numbers them.
pub fn crash(
    stop: &Stop,
    options: PrintOptions,
    debugger: &dyn Debugger,
) -> Result<CrashReport, Error> {
    require_threads(stop)?;
    let mut report = stop.crash_with(options)?;
    report.0.threads.iter_mut().filter(|it| it.busy).for_each(|it| renumber(it, debugger));
    Ok(report)
}

/// Gives each row the number that `frame` takes. A debugger also counts inlined functions and the
/// frames of signal handlers. Rows that it does not have are dropped.
fn renumber(thread: &mut ThreadReport, debugger: &dyn Debugger) {
    let frames = debugger.frames(thread.tid, MAX_FRAMES);
    let (mut next, mut previous) = (0, None);
    thread.frames.retain_mut(|row| {
        let is_new_frame = previous.replace(row.number) != Some(row.number);
        let rest = frames.iter().enumerate().skip(next);
        let mut alike = rest.skip_while(|(_, (pc, _))| is_new_frame && *pc != row.address);
        let found = match row.inlined {
            true => alike.next().filter(|(_, (_, is_inlined))| *is_inlined),
            false => alike.find(|(_, (_, is_inlined))| !is_inlined),
        };
        found.inspect(|&(number, _)| (row.number, next) = (number, number + 1)).is_some()
    });
}
