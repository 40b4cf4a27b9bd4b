//! `mlir break`: breakpoints on MLIR's events.
//!
//! The debugger's own breakpoint has no address. It is what the user lists, disables and deletes.
//! Hidden helpers stand at the first instruction of each function that marks the event, and the
//! script asks here at each hit whether to stop. They are placed when a module is loaded, so a hit
//! that is of no interest changes nothing.

pub(super) mod arrivals;
mod judge;
mod request;
mod sites;

use std::collections::BTreeSet;

use self::arrivals::{Arrivals, Found};
use self::judge::{Call, Judge};
use self::request::short_name;
pub use self::request::{Kind, Request};
use self::sites::{Gap, Sites};
use super::place::Event;
use super::{Error, Session};
use crate::api::Stop;
use crate::escape::printable;
use crate::ir::Operation;
use crate::layout::breakpoints::pattern_classes;
use crate::layout::may_hold_mlir;
use crate::target::{Addr, Thread};

pub struct Breakpoint {
    request: Request,
    run: Run,
}

/// What holds for one run of the program.
#[derive(Default)]
struct Run {
    sites: Sites,
    gap: Option<Gap>,
    /// Whether the breakpoint was set while the program ran.
    is_late: bool,
    /// The classes that the user may have meant, if the files have none of the name.
    classes: Vec<String>,
    judge: Judge,
    arrivals: Arrivals,
}

impl Run {
    fn helpers(&self) -> BTreeSet<Addr> {
        self.sites.helpers().chain(self.arrivals.addresses()).collect()
    }
}

/// An op's line and its location, as a stop shows them.
pub fn describe(stop: &Stop, op: Operation, is_custom: bool) -> String {
    super::located(op, &super::renderer(stop, is_custom && !super::is_large_module(op)))
}

impl Session {
    /// `description` is the request in the user's words.
    pub fn add_breakpoint(&mut self, request: Request, description: &str) -> Result<(), Error> {
        let description = printable(description);
        let number = self.debugger.add_breakpoint(&format!("MLIR event: {description}"), false)?;
        self.debugger.write(&format!("Breakpoint {number} is on MLIR's event: {description}\n"));
        let run = Run { is_late: self.debugger.moment().is_some(), ..Run::default() };
        self.breakpoints.insert(number, Breakpoint { request, run });
        self.place_breakpoint(number);
        if let Some(Gap::NoMlir(why)) = &self.breakpoints[&number].run.gap {
            self.debugger.warn(&format!("MLIR breakpoint {number} waits for a library: {why}"));
        }
        Ok(())
    }

    /// Brings the helpers of these breakpoints up to date with the program's modules, and forgets
    /// all others.
    pub fn place_breakpoints(&mut self, numbers: &[u32]) {
        self.breakpoints.retain(|number, _| numbers.contains(number));
        numbers.iter().for_each(|&number| self.place_breakpoint(number));
    }

    fn place_breakpoint(&mut self, number: u32) {
        let is_running = self.debugger.moment().is_some();
        let Some(mut breakpoint) = is_running.then(|| self.breakpoints.remove(&number)).flatten()
        else {
            return;
        };
        let Breakpoint { request, run } = &mut breakpoint;
        let gap = self.at_stop(|stop| {
            let program = stop.snapshot().program();
            run.sites.update(program, request);
            // The process will be gone when these are needed.
            if request.kind == Kind::Pattern && !run.sites.has_class() {
                run.classes = classes(stop);
            }
            Ok(run.sites.gap(program, request))
        });
        let gap = gap.unwrap_or_else(|why| Some(Gap::Whole(why.0)));
        if gap != run.gap {
            match &gap {
                Some(Gap::Whole(why)) => {
                    self.debugger.warn(&format!("MLIR breakpoint {number} cannot be placed: {why}"))
                }
                Some(Gap::Part(what)) => {
                    self.debugger.warn(&format!("MLIR breakpoint {number} {what}"))
                }
                Some(Gap::NoMlir(_)) | None => {}
            }
        }
        run.gap = gap;
        self.debugger.set_helpers(number, &run.helpers());
        self.breakpoints.insert(number, breakpoint);
    }

    /// Judges a hit of the helper that breakpoint `number` has at an address, and tells the user if
    /// it stops.
    pub fn hit(&mut self, number: u32, at: Addr) -> bool {
        let Some(Breakpoint { request, run }) = self.breakpoints.get(&number) else {
            return self.watch_hit(number, at);
        };
        let site = run.sites.all.get(&at).copied();
        let is_other = site.is_none_or(|site| run.judge.rules_out(site, request, &*self.debugger));
        if is_other && run.arrivals.is_empty() {
            return false;
        }
        let Some(mut breakpoint) = self.breakpoints.remove(&number) else { return false };
        let (Breakpoint { request, run }, debugger) = (&mut breakpoint, self.debugger.clone());
        let before = run.helpers();
        let stops = self.announce(number, &mut run.arrivals, site.is_some(), |stop, thread| {
            let Some(site) = site else { return Ok(None) };
            let call = Call { stop, thread, site, request, debugger: &*debugger };
            let found = run.judge.judge(&call, &mut run.sites)?;
            run.judge.met.all |= found.is_some();
            Ok(found)
        });
        if run.helpers() != before {
            debugger.set_helpers(number, &run.helpers());
        }
        self.breakpoints.insert(number, breakpoint);
        stops
    }

    /// Tells the user of the event at whose place the tested thread stands, and returns whether to
    /// stop. That is one of `arrivals`, or else one that `test` finds, if the thread is at a site.
    pub(super) fn announce(
        &mut self,
        number: u32,
        arrivals: &mut Arrivals,
        is_site: bool,
        test: impl FnOnce(&Stop, &Thread) -> Result<Option<Found>, Error>,
    ) -> bool {
        let (debugger, is_custom) = (self.debugger.clone(), self.is_custom);
        let outcome = self.at_stop(|stop| {
            let thread = stop.snapshot().target().threads().first();
            let thread = thread.ok_or_else(|| Error::of("its thread cannot be read"))?;
            let mut found = arrivals.take(stop, thread);
            if found.is_none() && is_site {
                arrivals.forget_passed(thread);
                let new = test(stop, thread)?.filter(|_| !debugger.is_ignored(number));
                found = new.and_then(|new| arrivals.expect(stop, thread, new));
            }
            Ok(found.map(|Found { words, sequel, event, .. }| {
                let op = event.op.and_then(|op| stop.snapshot().operation(op));
                let op =
                    op.map(|op| format!(": {}", describe(stop, op, is_custom))).unwrap_or_default();
                let text = format!("MLIR breakpoint {number}, {words}{op}\n{sequel}");
                (text, Event { at: Event::position(stop, thread), ..event })
            }))
        });
        match outcome {
            Ok(None) => return false,
            Ok(Some((text, event))) => {
                self.debugger.write(&text);
                self.event = Some(event);
            }
            Err(why) => {
                self.debugger.warn(&format!("MLIR breakpoint {number} cannot be tested: {why}"));
                self.event = None;
            }
        }
        true
    }

    /// The program has ended. Says why each of these breakpoints never stopped it, if it did not.
    pub fn ended(&mut self, numbers: &[u32]) {
        for number in numbers {
            let Some(Breakpoint { request, run }) = self.breakpoints.get_mut(number) else {
                continue;
            };
            let (met, has_class) = (&run.judge.met, run.sites.has_class());
            let classes = || std::mem::take(&mut run.classes);
            let why = match &run.gap {
                Some(Gap::NoMlir(why) | Gap::Whole(why)) => {
                    Some(format!("was never placed: {why}"))
                }
                _ if has_class && !met.name => Some(format!(
                    "met no use of pattern {}, though the program has it",
                    request.name
                )),
                _ if run.judge.has_met_pdl && !met.name => request
                    .shortfall(met, classes)
                    .map(|why| format!("{why} (some were PDL's, which cannot be stopped at)")),
                _ => request.shortfall(met, classes),
            };
            let since = if run.is_late { ", since it was set," } else { "" };
            if let Some(why) = why {
                self.debugger.warn(&format!("MLIR breakpoint {number}{since} {why}"));
            }
        }
        self.forget_run();
    }

    /// The next process is another.
    pub fn forget_run(&mut self) {
        self.watches.clear();
        self.event = None;
        self.breakpoints.values_mut().for_each(|it| it.run = Run::default());
    }

    /// The names that breakpoints of this kind have met, and that the program or its IR has.
    pub fn event_names(&mut self, word: &str) -> BTreeSet<String> {
        let alike = self.breakpoints.values().filter(|it| it.request.kind.word() == word);
        let mut names: BTreeSet<_> =
            alike.flat_map(|it| it.run.judge.met.other_names.iter().cloned()).collect();
        if self.debugger.moment().is_some() {
            let here = self.here();
            let more = self.at_stop(|stop| {
                Ok(match word {
                    "pattern" => classes(stop),
                    "create" | "erase" => {
                        let root = here.place(stop).focus().and_then(|op| op.ancestors().last());
                        let ops = root.into_iter().flat_map(Operation::walk);
                        ops.map(|op| op.name().to_string()).collect()
                    }
                    _ => Vec::new(),
                })
            });
            names.extend(more.unwrap_or_default());
        }
        names
    }
}

/// The short names of the patterns that have symbols.
fn classes(stop: &Stop) -> Vec<String> {
    let program = stop.snapshot().program();
    let modules = program.target().modules().iter().filter(|module| may_hold_mlir(module));
    let classes = modules.flat_map(|module| pattern_classes(program, module));
    classes.map(|class| printable(short_name(&class))).collect()
}
