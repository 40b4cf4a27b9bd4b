//! Stops that have been decided, and wait for their thread to reach a better place.
//!
//! An event is tested at a function's first instruction, where the registers hold its arguments. A
//! debugger shows those wrongly until the prologue has run, and a new op is best seen back in the
//! frame that asked for it.

use crate::api::Stop;
use crate::api::debug::place::Event;
use crate::target::{Addr, Thread};

/// An event that was asked for.
#[derive(Default)]
pub struct Found {
    /// What happened, up to the op.
    pub words: String,
    /// Lines that follow the op.
    pub sequel: String,
    pub event: Event,
    /// The stop is at the first of these that the thread reaches. If there is none, it is here.
    pub places: Vec<Point>,
    /// Where a call returns the op, if that is yet to be made.
    pub op_from: Option<Point>,
}

/// An instruction, in the frame with this stack pointer or else in any.
#[derive(Clone, Copy)]
pub struct Point {
    pub pc: Addr,
    pub sp: Option<Addr>,
}

impl Point {
    pub fn anywhere(pc: Addr) -> Self {
        Self { pc, sp: None }
    }

    pub fn of(frame: &crate::debuginfo::Frame) -> Self {
        Self { pc: frame.pc, sp: Some(frame.sp) }
    }

    /// The first line of the function that `thread` has just entered.
    pub fn first_line(stop: &Stop, thread: &Thread) -> Vec<Self> {
        vec![Self::anywhere(stop.snapshot().program().first_line(thread.registers.pc))]
    }

    fn is_reached(self, stop: &Stop, thread: &Thread) -> bool {
        let (_, pc, sp) = Event::position(stop, thread);
        self.pc == pc && self.sp.is_none_or(|it| Some(it.0) == sp)
    }
}

/// Those of one breakpoint, each with its thread.
#[derive(Default)]
pub struct Arrivals(Vec<(u32, Found)>);

impl Arrivals {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Where they need helpers.
    pub fn addresses(&self) -> impl Iterator<Item = Addr> {
        let points = self.0.iter().flat_map(|(_, found)| found.places.iter().chain(&found.op_from));
        points.map(|point| point.pc)
    }

    /// Returns `found` if the thread is at its place already, and otherwise keeps it.
    pub fn expect(&mut self, stop: &Stop, thread: &Thread, found: Found) -> Option<Found> {
        if found.places.is_empty() || found.places.iter().any(|it| it.is_reached(stop, thread)) {
            return Some(found);
        }
        self.0.push((thread.tid, found));
        None
    }

    /// The one whose place the thread has reached.
    pub fn take(&mut self, stop: &Stop, thread: &Thread) -> Option<Found> {
        let is_reached = |point: &Point| point.is_reached(stop, thread);
        for (_, found) in self.0.iter_mut().filter(|it| it.0 == thread.tid) {
            if found.event.op.is_none() && found.op_from.as_ref().is_some_and(is_reached) {
                found.event.op = thread.registers.result().map(Addr);
            }
        }
        let is_here = |it: &(u32, Found)| it.0 == thread.tid && it.1.places.iter().any(is_reached);
        Some(self.0.remove(self.0.iter().position(is_here)?).1)
    }

    /// The thread is at a new event, so it has passed any first line that it was to stop at, as it
    /// does while the breakpoint is disabled.
    pub fn forget_passed(&mut self, thread: &Thread) {
        self.0.retain(|(tid, found)| {
            *tid != thread.tid || found.places.iter().all(|it| it.sp.is_some())
        });
    }
}
