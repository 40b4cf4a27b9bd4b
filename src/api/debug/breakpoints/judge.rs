//! Whether the call that a thread has just made is the event that was asked for.

use rustc_hash::{FxHashMap, FxHashSet};

use super::arrivals::{Found, Point};
use super::request::{Met, Request};
use super::sites::{Site, Sites};
use crate::api::Stop;
use crate::api::debug::op_names::OpNames;
use crate::api::debug::place::Event;
use crate::api::debug::{Debugger, Error};
use crate::ir::{Block, Diagnostic, Location, Operation, OperationName, Pattern};
use crate::layout::applicator;
use crate::layout::breakpoints::{self as layout, PatternCode};
use crate::layout::events::diagnostic;
use crate::print::{PassName, shorten};
use crate::target::{Addr, Thread};
use crate::triage::{Facts, Triage};

/// What a breakpoint has learned since the program started.
#[derive(Default)]
pub struct Judge {
    pub met: Met,
    /// Whether an applicator had PDL's patterns, which have no code to stop in.
    pub has_met_pdl: bool,
    op_names: OpNames,
    /// By virtual table. `None` for a class that has another name than the one that the files have.
    classes: FxHashMap<Addr, Option<PatternCode>>,
    /// The thread and the location of each new op that is yet to be inserted.
    uninserted: FxHashMap<(u32, Addr), usize>,
    /// The ops that were in the symbol when they, or an op around them, last left a block.
    were_within: FxHashSet<Addr>,
    /// The ops whose end has been judged, by address and location, with the last site that they passed.
    dying: FxHashMap<(Addr, Addr), Site>,
    /// The address and the location of the error that each thread last reported.
    errors: FxHashMap<u32, (Addr, Addr)>,
}

/// A thread at the first instruction of a site.
pub struct Call<'a> {
    pub stop: &'a Stop,
    pub thread: &'a Thread,
    pub site: Site,
    pub request: &'a Request,
    pub debugger: &'a dyn Debugger,
}

type Verdict = Result<Option<Found>, Error>;

impl<'a> Call<'a> {
    fn argument(&self, index: usize) -> Result<Addr, Error> {
        let value = self.thread.registers.argument(self.stop.snapshot().target().arch(), index);
        value.map(Addr).ok_or_else(|| Error::of("the thread's registers cannot be read"))
    }

    fn op(&self, index: usize) -> Result<Operation<'a>, Error> {
        let at = self.argument(index)?;
        let op = self.stop.snapshot().operation(at);
        op.ok_or_else(|| Error(format!("the op at {at} cannot be read")))
    }

    /// To stop at the first line of this function.
    fn found(&self, words: String, op: Option<Operation>, event: Event) -> Verdict {
        let event = Event { op: op.map(Operation::addr), ..event };
        let places = Point::first_line(self.stop, self.thread);
        Ok(Some(Found { words, event, places, ..Found::default() }))
    }

    /// Where the call returns, and where the first function that is more than a go-between resumes.
    fn returns(&self) -> Result<(Point, Point), Error> {
        let program = self.stop.snapshot().program();
        let frames = program.unwind(self.thread).frames;
        let passes_on = |at| {
            let name = program.symbol_at(at).map(|it| it.name).unwrap_or_default();
            layout::only_builds(&name) || layout::only_inserts(&name)
        };
        let caller = frames.get(1).ok_or_else(|| Error::of("its caller cannot be found"))?;
        let asker = frames.iter().skip(1).find(|frame| !passes_on(frame.code_address()));
        Ok((Point::of(caller), Point::of(asker.unwrap_or(caller))))
    }
}

impl Judge {
    /// Whether a few words show that the call is about something else. Most calls end here.
    pub fn rules_out(&self, site: Site, request: &Request, debugger: &dyn Debugger) -> bool {
        let of_op = |index| self.op_names.of_operation(debugger, debugger.argument(index)?);
        let name = match site {
            Site::Create => debugger
                .argument(layout::CREATED_NAME)
                .and_then(|at| self.op_names.at(debugger, at)),
            Site::Insert if self.uninserted.is_empty() => return true,
            Site::Insert => of_op(1),
            // What lies inside such an op comes by itself, but by then in no symbol.
            Site::DeleteNode | Site::Destroy | Site::Destruct if request.within.is_none() => {
                of_op(0)
            }
            Site::TryPattern => {
                let mut table = [0; 8];
                return debugger.argument(0).is_some_and(|it| debugger.read(it.0, &mut table))
                    && matches!(self.classes.get(&Addr(u64::from_le_bytes(table))), Some(None));
            }
            _ => None,
        };
        name.is_some_and(|name| !request.names(name))
    }

    pub fn judge(&mut self, call: &Call, sites: &mut Sites) -> Verdict {
        match call.site {
            Site::RunPass => self.pass(call),
            Site::ApplyPatterns => self.applicator(call, sites),
            Site::TryPattern => self.pattern(call, sites),
            Site::Create => self.creation(call),
            Site::Insert => self.insertion(call),
            Site::Remove => self.removal(call),
            Site::Erase | Site::DeleteNode | Site::Destroy | Site::Destruct => self.erasure(call),
            Site::Report | Site::ReportSilenceable | Site::Emit => self.error(call),
        }
    }

    fn pass(&mut self, call: &Call) -> Verdict {
        let (pass, op) = (call.argument(0)?, call.op(1)?);
        let name = PassName::brief(op.context(), pass, call.stop.renderer());
        let mut names = name.argument.iter().chain(&name.name);
        if !(names.any(|it| call.request.is_named(it, &mut self.met))
            && call.request.is_about(op, &mut self.met))
        {
            return Ok(None);
        }
        let facts = Facts { passes: vec![(pass, op.addr())], ..Facts::default() };
        call.found(format!("pass {}", name.label()), Some(op), Event { facts, ..Event::default() })
    }

    /// Gives the patterns of the name a site before they are tried on an op that is wanted.
    fn applicator(&mut self, call: &Call, sites: &mut Sites) -> Verdict {
        let (at, op) = (call.argument(0)?, call.op(1)?);
        let (target, containers) = (op.context().target(), op.context().layouts().containers);
        self.has_met_pdl |= applicator::has_pdl(target, containers, at);
        let mut is_new = false;
        for pattern in applicator::patterns(target, containers, at, Some(op.name().addr)) {
            if pattern_name(op, pattern).is_some_and(|it| call.request.is_named(&it, &mut self.met))
                && call.request.is_about(op, &mut self.met)
            {
                let code = self.code(op, pattern, sites)?;
                is_new |= sites.learn(op.context().program(), &code);
            }
        }
        // To place a site the debugger must stop, which ends a `next`. It may not then run on.
        if is_new && call.debugger.is_stepping() {
            let words = format!("about to try pattern {} and others", call.request.name);
            return call.found(words, Some(op), Event::default());
        }
        Ok(None)
    }

    fn code(&mut self, op: Operation, pattern: Addr, sites: &Sites) -> Result<PatternCode, Error> {
        let cx = op.context();
        let table = cx.target().pointer(pattern).map_err(Error::of)?;
        if let Some(Some(code)) = self.classes.get(&table) {
            return Ok(code.clone());
        }
        let code = PatternCode::of_object(cx.program(), pattern, &sites.anchors, cx.layouts().llvm);
        self.classes.insert(table, code.clone());
        code.ok_or_else(|| Error(format!("the pattern at {pattern} has no virtual table")))
    }

    fn pattern(&mut self, call: &Call, sites: &Sites) -> Verdict {
        let (pattern, program) = (call.argument(0)?, call.stop.snapshot().program());
        let class = program.dynamic_class(pattern).filter(|it| call.request.names(it));
        // A linker may have merged the function with another, whose arguments are anything.
        let op = call.op(1);
        let name = op.as_ref().ok().and_then(|&op| pattern_name(op, pattern));
        if class.is_none() && !name.as_ref().is_some_and(|it| call.request.names(it)) {
            if let (Ok(table), true) = (program.target().pointer(pattern), sites.has_class()) {
                self.classes.insert(table, None);
            }
            return Ok(None);
        }
        self.met.name = true;
        let (op, name) = (op?, name.or(class).unwrap_or_default());
        let code = self.code(op, pattern, sites)?;
        let is_others =
            code.entry != call.thread.registers.pc && sites.all.contains_key(&code.entry);
        if is_others || !call.request.is_about(op, &mut self.met) {
            return Ok(None);
        }
        let places: Vec<_> = code.first_lines(program).into_iter().map(Point::anywhere).collect();
        let sequel = match places.is_empty() {
            true => "Its code is inlined in this wrapper, and has no debug information.\n".into(),
            false => String::new(),
        };
        let words = format!("pattern {}", shorten(&name));
        let event = Event { pattern: Some(name), op: Some(op.addr()), ..Event::default() };
        Ok(Some(Found { words, sequel, event, places, op_from: None }))
    }

    fn creation(&mut self, call: &Call) -> Verdict {
        let location = call.argument(0)?;
        let cx = call.stop.snapshot().context_of_storage(location);
        let cx =
            cx.ok_or_else(|| Error(format!("the new op's location at {location} cannot be read")))?;
        let name =
            OperationName::at(cx, call.argument(layout::CREATED_NAME)?).map_err(Error::of)?;
        self.op_names.learn(cx, name);
        if !(call.request.is_named(&name.to_string(), &mut self.met)
            && call.request.is_at(Location::new(cx, location), &mut self.met))
        {
            return Ok(None);
        }
        if call.request.within.is_some() {
            *self.uninserted.entry((call.thread.tid, location)).or_default() += 1;
            return Ok(None);
        }
        let (caller, asker) = call.returns()?;
        let (words, places) = (format!("create {name}"), vec![asker]);
        Ok(Some(Found { words, places, op_from: Some(caller), ..Found::default() }))
    }

    fn insertion(&mut self, call: &Call) -> Verdict {
        let op = call.op(1)?;
        self.op_names.learn(op.context(), op.name());
        let key = (call.thread.tid, op.location().addr());
        if !call.request.names(&op.name().to_string()) {
            return Ok(None);
        }
        match self.uninserted.remove(&key) {
            None => return Ok(None),
            Some(1) => {}
            Some(count) => _ = self.uninserted.insert(key, count - 1),
        }
        let block = Block::ending_at(op.context(), call.argument(0)?);
        let parent = block.map(Block::parent_op).transpose().map_err(Error::of)?.flatten();
        // The operands tell where an op is going whose block is in nothing yet.
        if !parent.into_iter().chain([op]).any(|it| call.request.is_within(it)) {
            return Ok(None);
        }
        let (words, places) = (format!("create {}", op.name()), vec![call.returns()?.1]);
        let event = Event { op: Some(op.addr()), ..Event::default() };
        Ok(Some(Found { words, places, event, ..Found::default() }))
    }

    fn removal(&mut self, call: &Call) -> Verdict {
        let removed = call.op(1)?;
        for op in removed.walk().filter(|op| call.request.names(&op.name().to_string())) {
            match call.request.is_within(op) {
                true => self.were_within.insert(op.addr()),
                false => self.were_within.remove(&op.addr()),
            };
        }
        Ok(None)
    }

    /// What lies inside an op goes with it, and makes no stop of its own.
    fn erasure(&mut self, call: &Call) -> Verdict {
        let (outer, mut first) = (call.op(0)?, None);
        self.op_names.learn(outer.context(), outer.name());
        for op in outer.walk() {
            if !call.request.is_named(&op.name().to_string(), &mut self.met) {
                continue;
            }
            let site = if op == outer { call.site } else { Site::Erase };
            let passed = self.dying.insert((op.addr(), op.location().addr()), site);
            let was_within = self.were_within.remove(&op.addr());
            if passed.is_none_or(|passed| passed >= call.site)
                && call.request.is_at(op.location(), &mut self.met)
                && (was_within || call.request.is_within(op))
            {
                first = first.or(Some(op));
            }
        }
        if call.site == Site::Destruct {
            self.dying.remove(&(outer.addr(), outer.location().addr()));
        }
        first.map_or(Ok(None), |op| {
            call.found(format!("erase {}", op.name()), Some(op), Event::default())
        })
    }

    fn error(&mut self, call: &Call) -> Verdict {
        let (snapshot, tid) = (call.stop.snapshot(), call.thread.tid);
        let (target, object) = (snapshot.target(), call.argument(0)?);
        let (at, error) = match call.site {
            Site::Report => {
                (object + diagnostic::IN_FLIGHT, Diagnostic::error_in_flight(target, object))
            }
            Site::ReportSilenceable => (
                target.pointer(object).map_err(Error::of)?,
                Diagnostic::silenceable_error(target, object),
            ),
            _ => (call.argument(1)?, Diagnostic::error_at(target, call.argument(1)?)),
        };
        let Some(error) = error else { return Ok(None) };
        // The other two sites call the engine, unless that was inlined.
        if call.site != Site::Emit {
            self.errors.insert(tid, (at, error.location));
        } else if self.errors.remove(&tid) == Some((at, error.location)) || is_repeated(call) {
            return Ok(None);
        }
        self.met.name = true;
        let cx = snapshot.context_of_storage(error.location);
        let cx = cx.ok_or_else(|| Error::of("the location of an error cannot be read"))?;
        if !call.request.is_at(Location::new(cx, error.location), &mut self.met) {
            return Ok(None);
        }
        let text = call.stop.renderer().diagnostic(cx, &error);
        let words = format!("error \"{}\"", text.lines().next().unwrap_or_default());
        let facts = Facts { culprit: tid, error: Some((error.location, text)), ..Facts::default() };
        let op = Triage::with_facts(snapshot, facts.clone()).op();
        if call.request.within.is_some() && !op.is_some_and(|op| call.request.is_within(op)) {
            return Ok(None);
        }
        call.found(words, op, Event { facts, ..Event::default() })
    }
}

fn pattern_name(op: Operation, pattern: Addr) -> Option<String> {
    crate::print::readable_name(Pattern::at(op.context(), pattern)?.name()?)
}

/// Whether the engine is given an error that a worker thread has reported before.
fn is_repeated(call: &Call) -> bool {
    const NEAR: usize = 4;
    let program = call.stop.snapshot().program();
    let frames = program.unwind(call.thread).frames;
    let mut callers =
        frames.iter().take(NEAR).filter_map(|it| program.symbol_at(it.code_address()));
    callers.any(|symbol| layout::repeats_diagnostics(&symbol.name))
}
