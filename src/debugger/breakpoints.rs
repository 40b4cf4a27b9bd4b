//! `mlir break`: breakpoints on MLIR's events.
//!
//! Each is one of the debugger's own, on the function that marks the event, and the script asks
//! here at each hit whether to stop. A pattern and a new op are best seen a little later: in the
//! pattern's own code, and back in the frame that asked for the op. The script sets a helper
//! breakpoint at each such address, and asks again there.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::op_names::OpNames;
use super::place::Event;
use super::{Error, MAX_TEXT, Session};
use crate::Stop;
use crate::escape::printable;
use crate::ir::{Diagnostic, Entity, Location, Operation, OperationName, Pass, Pattern};
use crate::layout::events::{Arguments, EventKind, applicator_patterns};
use crate::layout::{breakpoints as layout, functions};
use crate::target::{Addr, Thread};
use crate::triage::{Facts, PassName, Triage, shorten};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Pass,
    Pattern,
    Create,
    Erase,
    Error,
}

/// Each kind's word, the name by which a debugger knows its function, and that function.
const KINDS: [(Kind, &str, &str, functions::Function); 5] = [
    (Kind::Pass, "pass", layout::RUN_PASS, functions::RUN_PASS),
    (Kind::Pattern, "pattern", layout::APPLY_PATTERNS, functions::APPLY_PATTERNS),
    (Kind::Create, "create", layout::CREATE_OPERATION, functions::CREATE_OPERATION),
    (Kind::Erase, "erase", layout::ERASE_OPERATION, functions::ERASE_OPERATION),
    (Kind::Error, "error", layout::REPORT_DIAGNOSTIC, functions::REPORT_DIAGNOSTIC),
];

pub struct Breakpoint {
    /// Its row of [`KINDS`].
    row: usize,
    name: String,
    at: Option<(String, u32)>,
    within: Option<String>,
    run: Run,
}

/// What a breakpoint has met since the program started.
#[derive(Default)]
struct Run {
    has_matched: bool,
    /// The other names.
    names: BTreeSet<String>,
    /// Those of the ops that were created.
    op_names: OpNames,
    /// The creations that are under way, by the thread, pc and stack pointer that they return to.
    returns: FxHashMap<(u32, Addr, Option<u64>), Creation>,
}

enum Creation {
    /// With the pc and stack pointer of the frame that asked for it.
    Making(Addr, Addr),
    Made(Addr),
}

/// What the script is to do about a hit.
#[derive(Default)]
pub struct Verdict {
    pub stops: bool,
    /// Whether this place can be disabled, since no event will come of it.
    pub is_useless: bool,
    /// Where helpers are wanted.
    helpers: Vec<Addr>,
}

/// An event that was asked for.
pub struct Found {
    /// What happened, up to the op.
    pub words: String,
    pub event: Event,
}

/// An op's line and its location.
pub fn located(stop: &Stop, op: Operation, is_custom: bool) -> String {
    let renderer = super::renderer(stop, is_custom);
    let text = |entity| renderer.summary(entity, MAX_TEXT).text;
    format!("{} {}", text(Entity::Operation(op)), text(Entity::Location(op.location())))
}

pub fn add(session: &mut Session, arguments: &str) -> Result<(), Error> {
    let breakpoint = Breakpoint::parse(arguments).ok_or_else(|| super::commands::usage("break"))?;
    let number = session.debugger.add_breakpoint(KINDS[breakpoint.row].2)?;
    session
        .debugger
        .write(&format!("Breakpoint {number} is on MLIR's event: {}\n", printable(arguments)));
    session.breakpoints.insert(number, breakpoint);
    Ok(())
}

impl Session {
    /// Judges a hit of breakpoint `number`, or of its helper at an address, and tells the user if
    /// it stops.
    pub fn hit(&mut self, number: u32, helper: Option<Addr>) -> Verdict {
        let is_other = |it: &Breakpoint| {
            let name = self.debugger.argument(layout::CREATED_NAME)?;
            Some(it.run.op_names.at(&*self.debugger, name)? != it.name)
        };
        if helper.is_none() && self.breakpoints.get(&number).and_then(is_other) == Some(true) {
            return Verdict::default();
        }
        let Some(mut breakpoint) = self.breakpoints.remove(&number) else {
            return Verdict { stops: self.watch_hit(number, helper), ..Verdict::default() };
        };
        let mut verdict = Verdict::default();
        verdict.stops = self.announce(number, |stop, thread| match helper {
            Some(_) => breakpoint.follow(stop, thread, &mut verdict),
            None => breakpoint.begin(stop, thread, &mut verdict),
        });
        self.breakpoints.insert(number, breakpoint);
        verdict.helpers.iter().for_each(|&at| self.debugger.add_helper(number, at));
        verdict
    }

    /// Tells the user what `test` finds in the thread that is being tested, and returns whether to
    /// stop.
    pub(super) fn announce(
        &mut self,
        number: u32,
        test: impl FnOnce(&Stop, &Thread) -> Option<Found>,
    ) -> bool {
        let is_custom = self.settings.is_custom;
        let outcome = self.at_stop(|stop| {
            let thread = stop.snapshot().target().threads().first();
            let thread = thread.ok_or_else(|| Error::of("its thread cannot be read"))?;
            Ok(test(stop, thread).map(|Found { words, event }| {
                let op = event.op.and_then(|op| stop.snapshot().operation(op));
                let op = op.map(|op| format!(": {}", located(stop, op, is_custom)));
                let line = format!("MLIR breakpoint {number}, {words}{}\n", op.unwrap_or_default());
                (line, Event { at: Event::position(stop, thread), ..event })
            }))
        });
        self.event = None;
        match outcome {
            Ok(None) => return false,
            Ok(Some((line, event))) => {
                self.debugger.write(&line);
                self.event = Some(event);
            }
            Err(why) => {
                self.debugger.warn(&format!("MLIR breakpoint {number} cannot be tested: {why}"))
            }
        }
        true
    }

    /// The program has ended. Reports those of these breakpoints whose name it never met.
    pub fn ended(&mut self, numbers: &[u32]) {
        const NEAREST: usize = 3;
        self.watches.clear();
        self.breakpoints.retain(|number, _| numbers.contains(number));
        for (number, Breakpoint { row, name, run, .. }) in &mut self.breakpoints {
            let Run { has_matched, names, .. } = std::mem::take(run);
            if !has_matched && !name.is_empty() {
                let names: Vec<_> = names.iter().map(String::as_str).collect();
                let nearest = match similar::get_close_matches(&**name, &names, NEAREST, 0.4) {
                    nearest if nearest.is_empty() => String::new(),
                    nearest => format!("; the nearest are {}", nearest.join(", ")),
                };
                let word = KINDS[*row].1;
                self.debugger
                    .warn(&format!("MLIR breakpoint {number} met no {word} {name}{nearest}"));
            }
        }
    }

    /// The names that breakpoints of this kind have met, and that the listed IR has.
    pub(super) fn event_names(&mut self, word: &str) -> BTreeSet<String> {
        let alike = self.breakpoints.values().filter(|it| KINDS[it.row].1 == word);
        let mut names: BTreeSet<_> = alike.flat_map(|it| it.run.names.iter().cloned()).collect();
        if matches!(word, "create" | "erase") && self.debugger.moment().is_some() {
            let here = self.here();
            let in_root = self.at_stop(|stop| {
                let root = here.place(stop).focus().and_then(|op| op.ancestors().last());
                Ok(root
                    .into_iter()
                    .flat_map(Operation::walk)
                    .map(|op| op.name().to_string())
                    .collect())
            });
            names.append(&mut in_root.unwrap_or_default());
        }
        names
    }
}

impl Breakpoint {
    fn parse(arguments: &str) -> Option<Self> {
        let mut words = arguments.split_whitespace();
        let kind = words.next()?;
        let row = KINDS.iter().position(|it| it.1 == kind)?;
        let name = if KINDS[row].0 == Kind::Error { "" } else { words.next()? };
        let name = printable(name.trim_matches('"').trim_start_matches('-'));
        let (mut at, mut within) = (None, None);
        while let Some(word) = words.next() {
            match (word, words.next()?) {
                ("at", place) if at.is_none() => {
                    let (file, line) = place.rsplit_once(':')?;
                    at = Some((file.into(), line.parse().ok()?));
                }
                ("in", symbol) if within.is_none() => {
                    within = Some(symbol.trim_start_matches('@').into())
                }
                _ => return None,
            }
        }
        Some(Self { row, name, at, within, run: Run::default() })
    }

    /// At the function that marks the event.
    fn begin(&mut self, stop: &Stop, thread: &Thread, verdict: &mut Verdict) -> Option<Found> {
        let (snapshot, (kind, .., function)) = (stop.snapshot(), KINDS[self.row]);
        let (program, target) = (snapshot.program(), snapshot.target());
        let symbol = program.symbol_at(thread.registers.pc);
        verdict.is_useless = !symbol.is_some_and(|symbol| function.is_named(&symbol.name));
        (!verdict.is_useless).then_some(())?;
        let word = |index| thread.registers.argument(target.arch(), index).map(Addr);
        let arguments = |event: EventKind| event.arguments(target.arch(), &thread.registers);
        match kind {
            Kind::Pass => {
                let Arguments::Pass { pass, op, .. } = arguments(EventKind::Pass)? else {
                    return None;
                };
                let op = snapshot.operation(op)?;
                let name = PassName::brief(Pass::new(pass, op), stop.renderer());
                let is_it = name.argument.iter().chain(&name.name).any(|it| self.is_named(it));
                let facts = Facts { passes: vec![(pass, op.addr())], ..Facts::default() };
                self.found(
                    op,
                    format!("pass {}", name.label()),
                    Event { facts, ..Event::default() },
                )
                .filter(|_| is_it)
            }
            Kind::Pattern => {
                let Arguments::Applicator { applicator, op, .. } =
                    arguments(EventKind::Applicator)?
                else {
                    return None;
                };
                let op = snapshot.operation(op)?;
                for pattern in applicator_patterns(target, applicator, Some(op.name().addr)) {
                    if self.pattern(op, pattern).is_some() {
                        let release = op.context().layouts().llvm;
                        verdict
                            .helpers
                            .extend(layout::match_and_rewrite(program, pattern, release));
                    }
                }
                None
            }
            Kind::Create => {
                let (cx, name) =
                    (snapshot.context_of_storage(word(0)?)?, word(layout::CREATED_NAME)?);
                let name = OperationName::at(cx, name).ok()?;
                self.run.op_names.learn(cx, name);
                self.is_named(&name.to_string()).then_some(())?;
                self.is_at(Location::new(cx, word(0)?)).then_some(())?;
                let frames = program.unwind(thread).frames;
                let builds =
                    |at| program.symbol_at(at).is_some_and(|it| layout::only_builds(&it.name));
                let asker = frames.iter().skip(1).find(|frame| !builds(frame.code_address()));
                let (caller, asker) = (frames.get(1)?, asker.or(frames.get(1))?);
                let creation = Creation::Making(asker.pc, asker.sp);
                self.run.returns.insert((thread.tid, caller.pc, Some(caller.sp.0)), creation);
                verdict.helpers.push(caller.pc);
                None
            }
            // What lies inside an op goes with it.
            Kind::Erase => snapshot.operation(word(0)?)?.walk().find_map(|op| {
                self.is_named(&op.name().to_string()).then_some(())?;
                self.found(op, format!("erase {}", op.name()), Event::default())
            }),
            Kind::Error => {
                let error = Diagnostic::error_in_flight(target, word(0)?)?;
                let cx = snapshot.context_of_storage(error.location)?;
                self.is_at(Location::new(cx, error.location)).then_some(())?;
                let text = stop.renderer().diagnostic(cx, &error);
                let words = format!("error \"{}\"", text.lines().next().unwrap_or_default());
                let facts = Facts {
                    culprit: thread.tid,
                    error: Some((error.location, text)),
                    ..Facts::default()
                };
                let op = Triage::with_facts(snapshot, facts.clone()).op();
                (self.within.is_none() || op.is_some_and(|op| self.is_within(op))).then_some(())?;
                Some(Found {
                    words,
                    event: Event { facts, op: op.map(Operation::addr), ..Event::default() },
                })
            }
        }
    }

    /// At a helper.
    fn follow(&mut self, stop: &Stop, thread: &Thread, verdict: &mut Verdict) -> Option<Found> {
        let (snapshot, registers) = (stop.snapshot(), &thread.registers);
        if KINDS[self.row].0 == Kind::Pattern {
            let arguments = EventKind::Pattern.arguments(snapshot.target().arch(), registers)?;
            let Arguments::Pattern { pattern, op, .. } = arguments else { return None };
            let op = snapshot.operation(op)?;
            let name = self.pattern(op, pattern)?;
            let words = format!("pattern {}", shorten(&name));
            return self.found(op, words, Event { pattern: Some(name), ..Event::default() });
        }
        let (here, returns) = (Event::position(stop, thread), &mut self.run.returns);
        let op = match returns.remove(&here) {
            Some(Creation::Made(op)) => Some(op),
            Some(Creation::Making(pc, sp)) if (pc, Some(sp.0)) == (here.1, here.2) => {
                registers.result().map(Addr)
            }
            Some(Creation::Making(pc, sp)) => {
                returns.insert(
                    (thread.tid, pc, Some(sp.0)),
                    Creation::Made(Addr(registers.result()?)),
                );
                verdict.helpers.push(pc);
                None
            }
            None => None,
        };
        verdict.is_useless = returns.keys().all(|&(_, pc, _)| pc != registers.pc);
        let op = snapshot.operation(op?)?;
        self.found(op, format!("create {}", op.name()), Event::default())
    }

    fn found(&self, op: Operation, words: String, event: Event) -> Option<Found> {
        let event = Event { op: Some(op.addr()), ..event };
        (self.is_at(op.location()) && self.is_within(op)).then_some(Found { words, event })
    }

    /// The name of the pattern at `addr`, if it is the one.
    fn pattern(&mut self, op: Operation, addr: Addr) -> Option<String> {
        let name = crate::triage::text(Pattern::at(op.context(), addr)?.name()?)?;
        self.is_named(&name).then_some(name)
    }

    /// A class may be named without its namespaces, and without its template arguments.
    fn is_named(&mut self, name: &str) -> bool {
        let template = name.split('<').next().unwrap_or(name);
        let fits = |name: &str| {
            name.strip_suffix(&self.name)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
        };
        let is_it = fits(name) || fits(template);
        self.run.has_matched |= is_it;
        let short = template.rsplit("::").next().unwrap_or(template);
        if !is_it && !self.run.names.contains(short) {
            self.run.names.insert(short.into());
        }
        is_it
    }

    fn is_at(&self, location: Location) -> bool {
        self.at.as_ref().is_none_or(|(file, line)| {
            location.positions().any(|range| {
                let path = range.filename.as_string().map(printable).unwrap_or_default();
                (range.start.0..=range.end.0).contains(line)
                    && std::path::Path::new(&path).ends_with(file)
            })
        })
    }

    fn is_within(&self, op: Operation) -> bool {
        let defines = |op: Operation, symbol: &str| {
            op.symbol_name().is_some_and(|it| *it == *symbol.as_bytes())
        };
        self.within.as_ref().is_none_or(|symbol| {
            op.former_parent().unwrap_or(op).ancestors().any(|op| defines(op, symbol))
        })
    }
}
