//! `mlir watch`: a breakpoint on whatever happens to one op.
//!
//! Moves and erasures go through a few functions of MLIR, which get breakpoints. Most changes are
//! inline stores, which only a watchpoint sees as they happen, and an op has more words than a
//! processor has debug registers. So all its words are also compared at each of MLIR's events.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::breakpoints::arrivals::{Arrivals, Found, Point};
use super::breakpoints::describe;
use super::place::Event;
use super::{Debugger, Error, Session, relations};
use crate::api::Stop;
use crate::discover::looks_freed;
use crate::escape::printable;
use crate::ir::{Entity, Mutable, Operation, ValueKind};
use crate::layout::events::EventKind;
use crate::target::{Addr, Thread};

/// What a call is about to do to the op that is watched.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Erases,
    Destroys,
    Moves,
    Inserts,
    Removes,
    Splices,
    /// Nothing. It is only a time to look for changes.
    None,
}

/// A creation is where freed memory may become another op.
const WATCHED: [(EventKind, Effect); 12] = [
    (EventKind::Erase, Effect::Erases),
    (EventKind::Destruct, Effect::Destroys),
    (EventKind::Move, Effect::Moves),
    (EventKind::Insert, Effect::Inserts),
    (EventKind::Remove, Effect::Removes),
    (EventKind::Splice, Effect::Splices),
    (EventKind::Modify, Effect::None),
    (EventKind::Create, Effect::None),
    (EventKind::Applicator, Effect::None),
    (EventKind::Pass, Effect::None),
    (EventKind::Verify, Effect::None),
    (EventKind::Diagnostic, Effect::None),
];

pub struct Watch {
    subject: Subject,
    /// Where the stops in its functions will be.
    first_lines: Vec<Addr>,
    arrivals: Arrivals,
}

/// The watched op, as it was last seen.
struct Subject {
    op: Addr,
    /// The part that the user named, which is the first to get a debug register.
    favourite: Option<Mutable>,
    /// Each word, and what it last held.
    words: Vec<(Mutable, Addr, u64)>,
    /// The op's text at that time.
    text: String,
    /// By the address of the function.
    effects: FxHashMap<Addr, Effect>,
    /// The functions of the move that was last reported. One calls the next.
    moving: Vec<Addr>,
    /// The pc and the stack pointer of the frame that called the first of those.
    mover: Option<(Addr, Addr)>,
    is_over: bool,
}

/// The first few, for people. A change of block is a move, and is left out.
fn names(parts: impl Iterator<Item = Mutable>) -> String {
    const MOST: usize = 6;
    let mut parts: Vec<_> = parts.filter(|&part| part != Mutable::Block).collect();
    parts.dedup();
    let more = parts.len().checked_sub(MOST + 1).map(|more| format!("{} more", more + 1));
    parts.iter().take(MOST).map(Mutable::to_string).chain(more).collect::<Vec<_>>().join(", ")
}

impl Session {
    pub fn add_watch(&mut self, expression: &str) -> Result<(), Error> {
        let (node, is_custom) = (self.evaluate(expression)?, self.is_custom);
        let watch = self.at_stop(|stop| {
            let (referent, program) = (node.resolve(stop.snapshot()), stop.snapshot().program());
            let favourite = match referent.entity() {
                Some(Entity::Value(value)) => match value.kind() {
                    Ok(ValueKind::Result { index, .. }) => {
                        Some(Mutable::ResultType(index as usize))
                    }
                    _ => {
                        return Err(Error(format!(
                            "{expression}: not an op, nor the result of one"
                        )));
                    }
                },
                Some(Entity::Block(_) | Entity::Region(_)) => {
                    return Err(Error(format!("{expression}: not an op, nor the result of one")));
                }
                _ => None,
            };
            let op = relations::operation_of(referent).map_err(|why| why.about(expression))?;
            if looks_freed(op) {
                return Err(Error(format!("this {} looks freed", op.name())));
            }
            let mut effects = FxHashMap::default();
            for module in program.target().modules() {
                let functions = WATCHED
                    .into_iter()
                    .flat_map(|(kind, effect)| kind.functions().map(move |it| (it, effect)));
                let found =
                    functions.filter_map(|(it, effect)| Some((it.find(program, module)?, effect)));
                effects.extend(found.map(|(symbol, effect)| (symbol.addr, effect)));
            }
            if !effects.values().any(|effect| *effect == Effect::Moves) {
                return Err(Error::of("this needs MLIR's symbols, and the program has none"));
            }
            let (words, text, moving, mover) = Default::default();
            let mut watch = Subject {
                op: op.addr(),
                favourite,
                words,
                text,
                effects,
                moving,
                mover,
                is_over: false,
            };
            watch.note(stop, op, is_custom)?;
            let first_lines = watch.effects.keys().map(|&at| program.first_line(at)).collect();
            Ok(Watch { subject: watch, first_lines, arrivals: Arrivals::default() })
        })?;
        let debugger = &*self.debugger;
        let number =
            debugger.add_breakpoint(&format!("MLIR watch: {}", printable(expression)), true)?;
        debugger.set_helpers(number, &watch.helpers());
        let armed = watch.subject.arm(debugger, number);
        debugger.write(&format!("Breakpoint {number} watches {}\n", watch.subject.text));
        let late = names(watch.subject.words[armed..].iter().map(|word| word.0));
        debugger.write(&match armed {
            0 => "No debug register is free, so changes show at MLIR's next event.\n".into(),
            _ if late.is_empty() => String::new(),
            _ => format!("For want of debug registers, these show at MLIR's next event: {late}.\n"),
        });
        self.watches.insert(number, watch);
        Ok(())
    }

    /// Judges a hit of a watch's helper, which is at an instruction or on a word.
    pub(super) fn watch_hit(&mut self, number: u32, at: Addr) -> bool {
        let Some(mut watch) = self.watches.remove(&number) else { return false };
        let (debugger, is_custom) = (self.debugger.clone(), self.is_custom);
        let places = watch.subject.places();
        let Watch { subject, arrivals, .. } = &mut watch;
        let is_it = |index| debugger.argument(index) == Some(subject.op);
        let effect = subject.effects.get(&at).map(|&effect| match effect {
            Effect::Moves | Effect::Destroys if !is_it(0) => Effect::None,
            Effect::Inserts | Effect::Removes if !is_it(1) => Effect::None,
            effect => effect,
        });
        if effect == Some(Effect::None) && arrivals.is_empty() && subject.is_unchanged(&*debugger) {
            (subject.moving, subject.mover) = (Vec::new(), None);
            self.watches.insert(number, watch);
            return false;
        }
        let is_site = !subject.is_over && (effect.is_some() || places.contains(&at));
        let stops = (is_site || !arrivals.is_empty())
            && self.announce(number, arrivals, is_site, |stop, thread| {
                Ok(subject.judge(stop, thread, effect, is_custom))
            });
        if watch.subject.is_over && watch.arrivals.is_empty() {
            debugger.end_watch(number);
            return stops;
        }
        if watch.subject.places() != places {
            watch.subject.arm(&*debugger, number);
        }
        self.watches.insert(number, watch);
        stops
    }
}

impl Watch {
    fn helpers(&self) -> BTreeSet<Addr> {
        self.subject.effects.keys().chain(&self.first_lines).copied().collect()
    }
}

impl Subject {
    fn note(&mut self, stop: &Stop, op: Operation, is_custom: bool) -> Result<(), Error> {
        let read =
            |(part, at)| Ok((part, at, stop.snapshot().target().u64(at).map_err(Error::of)?));
        let words = op.mutable_words().map_err(Error::of)?;
        self.words = words.into_iter().map(read).collect::<Result<_, Error>>()?;
        self.words.sort_by_key(|word| Some(word.0) != self.favourite);
        self.text = describe(stop, op, is_custom);
        Ok(())
    }

    /// The words that are worth a debug register. The block changes while the lists are half linked.
    fn places(&self) -> Vec<Addr> {
        self.words.iter().filter(|word| word.0 != Mutable::Block).map(|word| word.1).collect()
    }

    /// What those hold.
    fn contents(&self) -> Vec<u64> {
        self.words.iter().filter(|word| word.0 != Mutable::Block).map(|word| word.2).collect()
    }

    /// Returns how many of the words got one.
    fn arm(&self, debugger: &dyn Debugger, number: u32) -> usize {
        debugger.watch_words(number, &self.places())
    }

    /// Without entering a stop, and mostly in one read.
    fn is_unchanged(&self, debugger: &dyn Debugger) -> bool {
        const NEAR: u64 = 256;
        let mut words: Vec<_> = self.words.iter().map(|&(_, at, value)| (at, value)).collect();
        words.sort_unstable();
        words.chunk_by(|a, b| b.0 - a.0 <= NEAR).all(|run| {
            let start = run[0].0;
            let mut bytes = vec![0; (run[run.len() - 1].0 - start) as usize + 8];
            let holds = |bytes: &[u8], &(at, value): &(Addr, u64)| {
                bytes[(at - start) as usize..].starts_with(&value.to_le_bytes())
            };
            debugger.read(start.0, &mut bytes) && run.iter().all(|word| holds(&bytes, word))
        })
    }

    /// `effect` is that of the function that the thread has entered, or `None` at a watchpoint.
    fn judge(
        &mut self,
        stop: &Stop,
        thread: &Thread,
        effect: Option<Effect>,
        is_custom: bool,
    ) -> Option<Found> {
        let (snapshot, target) = (stop.snapshot(), stop.snapshot().target());
        let argument = |index| thread.registers.argument(target.arch(), index).map(Addr);
        let places = || effect.map(|_| Point::first_line(stop, thread)).unwrap_or_default();
        let is_destroyed = effect == Some(Effect::Destroys);
        let Some(op) = snapshot.operation(self.op).filter(|&op| is_destroyed || !looks_freed(op))
        else {
            self.is_over = true;
            return Some(Found {
                words: "erase, made earlier".into(),
                places: places(),
                ..Found::default()
            });
        };
        let (was, before) = (self.text.clone(), self.contents());

        let changed = self.words.iter().filter(|&&(_, at, value)| target.u64(at) != Ok(value));
        let changed: Vec<_> = changed.map(|word| word.0).collect();
        let when = if effect.is_some() { ", made earlier" } else { "" };
        let mut happened = Vec::new();
        match names(changed.iter().copied()) {
            names if names.is_empty() => {}
            names => happened.push(format!("change of {names}{when}")),
        }
        if changed.contains(&Mutable::Block) && self.mover.is_none() {
            happened.push("move, made earlier".into());
        }
        // Halfway through a change, the old words may be all that can be told.
        if !changed.is_empty() && self.note(stop, op, is_custom).is_err() {
            self.words.iter_mut().for_each(|word| word.2 = target.u64(word.1).unwrap_or(word.2));
        }

        let is_spliced = || Some(op.lies_between(argument(2)?, argument(3)?));
        let verb = match effect.unwrap_or(Effect::None) {
            Effect::Erases if op.ancestors().any(|it| Some(it.addr()) == argument(0)) => "erase",
            Effect::Destroys => "erase",
            Effect::Moves | Effect::Removes => "move",
            Effect::Splices if is_spliced() == Some(true) => "move",
            Effect::Inserts => "insert",
            _ => "",
        };
        self.is_over = verb == "erase";
        let pc = thread.registers.pc;
        let frames = snapshot.program().unwind(thread).frames;
        let mut callers = frames.iter().skip(1).map(|frame| (frame.pc, frame.sp));
        let is_same_move =
            callers.clone().any(|it| Some(it) == self.mover) && !self.moving.contains(&pc);
        if verb.is_empty() || self.is_over || !is_same_move {
            self.moving.clear();
            self.mover = callers.next().filter(|_| !verb.is_empty());
        }
        if !verb.is_empty() {
            happened.extend(self.moving.is_empty().then(|| format!("{verb} {}", op.name())));
            self.moving.push(pc);
        }
        let event = Event { op: Some(self.op), ..Event::default() };
        let sequel =
            if self.contents() == before { String::new() } else { format!("It was: {was}\n") };
        let words = happened.join(", then ");
        (!words.is_empty()).then(|| Found { words, sequel, event, places: places(), op_from: None })
    }
}
