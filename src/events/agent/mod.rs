//! The agent: a freestanding program that irdump places in each process that runs MLIR.
//!
//! Probes at the first and the last instruction of MLIR's functions call [`probe`], which writes a
//! record and returns. So no frame of ours lies under the program's code, and exceptions pass. It
//! has no allocator, no lock and, but for `guard`, no system call.
//!
//! It reads the IR without checks. If that faults, irdump has the probe run again as a careful one,
//! which reads none. So each event reads what it needs before it changes the thread's state.

#![no_std]
#![no_builtins]
#![allow(dead_code, reason = "the files that irdump shares have parts for it alone")]

mod attempts;
mod changes;
#[path = "../../layout/event_kind.rs"]
mod event_kind;
#[path = "../../layout/flat.rs"]
mod flat;
mod guard;
mod ir;
mod looks;
mod passes;
mod permits;
#[path = "../../control/probe_frame.rs"]
mod probe_frame;
mod reasons;
mod snapshot;
mod thread;
#[path = "../wire.rs"]
mod wire;
mod x86_64;

use core::mem::offset_of;
use core::sync::atomic::{AtomicU64, Ordering};

use event_kind::EventKind;
use flat::FlatLayout;
use probe_frame::{CAREFUL, ProbeFrame};
use thread::{Kind, Thread};
use wire::{Ask, Question, Shared, Words, kind, site};

#[unsafe(no_mangle)]
// SAFETY: it is all words.
static mut SHARED: Shared = unsafe { core::mem::zeroed() };

/// The word at this offset of [`SHARED`].
fn shared(offset: usize) -> &'static AtomicU64 {
    // SAFETY: callers pass the offset of a word, and the agent only uses those atomically.
    unsafe { AtomicU64::from_ptr((&raw mut SHARED).byte_add(offset).cast()) }
}

fn setting(offset: usize) -> u64 {
    shared(offset).load(Ordering::Acquire)
}

/// Any word of the process. The compiler must not assume that it can be read.
#[inline]
fn read(at: u64) -> u64 {
    x86_64::load(at)
}

/// irdump's earlier answer, or zero.
fn known(question: Question, subject: u64) -> u64 {
    let key = question.key(subject);
    for place in wire::places(key) {
        let entry = offset_of!(Shared, answers) + place * 16;
        match setting(entry) {
            0 => break,
            found if found == key => {
                let answer = setting(entry + 8);
                // irdump may have emptied the table meanwhile.
                return if setting(entry) == key { answer } else { 0 };
            }
            _ => {}
        }
    }
    0
}

/// One thread's passage through a probe.
struct Hit<'a> {
    thread: &'a mut Thread,
    registers: &'a mut ProbeFrame,
    module: u64,
    /// `None` if the IR must not be read.
    layout: Option<&'static FlatLayout>,
    is_careful: bool,
    wants: u64,
    /// When the probe began, by the shared clock and by its thread's, which stands until it ends.
    began: u64,
    clock: u64,
}

impl Hit<'_> {
    fn wants(&self, what: u64) -> bool {
        self.wants & what != 0
    }

    fn find_layout(&mut self) {
        let index = self.module as usize % wire::MAX_MODULES;
        let offset = offset_of!(Shared, layouts) + index * size_of::<FlatLayout>();
        let is_known = setting(offset + offset_of!(FlatLayout, op_size)) != 0;
        // SAFETY: irdump writes the size last, and later only corrects single offsets.
        self.layout = (is_known && !self.is_careful).then(|| unsafe { &SHARED.layouts[index] });
    }

    /// Stops only if irdump has not answered before.
    fn ask(&mut self, question: Question, subject: u64, op: u64, detail: u64) -> u64 {
        match known(question, subject) {
            0 => {
                let (question, module) = (question as u64, self.module);
                self.thread.wait(kind::ASK, &[Ask { question, subject, module, op, detail }.words()])
            }
            answer => answer,
        }
    }

    /// Ends the calls that the thread has left unseen. `is_exit` spares the one that is returning.
    fn end_dead_calls(&mut self, is_exit: bool) {
        let sp = self.registers.sp();
        while let Some(&mut call) = self.thread.innermost() {
            let is_below = call.sp < sp || call.sp == sp && !is_exit;
            if !is_below && (self.is_careful || read(call.sp) == call.returns_to) {
                return;
            }
            match call.kind {
                Kind::Pass => self.leave_pass_unseen(&call),
                Kind::Applicator | Kind::Fold => self.end_attempt(wire::outcome::UNSEEN),
            }
            self.thread.pop();
        }
    }

    /// Whether the function that is returning is the innermost call, and of this kind.
    fn is_returning_from(&mut self, kind: Kind) -> bool {
        let sp = self.registers.sp();
        self.thread.innermost().is_some_and(|call| call.sp == sp && call.kind == kind)
    }
}

#[unsafe(no_mangle)]
extern "C" fn probe(registers: &mut ProbeFrame) {
    use EventKind::*;
    let (number, wants) = (registers.site as u32, setting(offset_of!(Shared, wants)));
    // SAFETY: irdump made the number from an `EventKind`.
    let event = unsafe { core::mem::transmute::<u8, EventKind>(number as u8) };
    match event {
        Malloc => return guard::malloc(registers),
        Free => return guard::free(registers, wants != 0),
        _ => {}
    }
    let began = thread::shared_clock();
    let Some(thread) = (wants != 0).then(Thread::current).flatten() else { return };
    let clock = thread.clock_at(began);
    let (is_careful, is_exit) = (number & CAREFUL != 0, number & site::EXIT != 0);
    let module = u64::from((number & !CAREFUL) >> site::MODULE_SHIFT);
    let mut hit = Hit { thread, registers, module, layout: None, is_careful, wants, began, clock };
    hit.find_layout();
    hit.end_dead_calls(is_exit);
    match (event, is_exit) {
        (kind @ (Pipeline | Pass), false) => hit.enter_pass(kind == Pipeline),
        (kind @ (Pipeline | Pass), true) => hit.leave_pass(kind == Pipeline),
        (Verify, _) => hit.verify(is_exit),
        (Applicator, false) => hit.enter_applicator(),
        (Applicator, true) => hit.leave_applicator(),
        (CanApply, _) => hit.can_apply(),
        (OnSuccess, _) => hit.on_success(),
        (OnFailure, _) => hit.on_failure(),
        (MatchFailure, _) => hit.match_failure(),
        (kind @ (Fold | FoldWithConstants), false) => hit.enter_fold(kind == FoldWithConstants),
        (Fold | FoldWithConstants, true) => hit.leave_fold(),
        (kind, _) => hit.change(kind),
    }
    hit.thread.set_clock(clock);
}

/// Stands for a callback that the applicator was not given.
#[unsafe(no_mangle)]
extern "C" fn succeed() -> bool {
    true
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    x86_64::fault()
}
