//! What unwinding gives. Frames are small, since a stack overflow has tens of thousands.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::target::{Addr, Registers, Signal};

/// A thread's frames.
#[derive(Clone, Debug)]
pub struct Stack {
    /// Innermost first, and never empty.
    pub frames: Vec<Frame>,
    pub end: StackEnd,
}

impl Stack {
    /// The index of the frame that took the first fatal signal, and that signal. A crash handler
    /// that raises it again, or that itself faults, adds the frames before this one.
    pub fn first_signal(&self) -> Option<(usize, Signal)> {
        use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
        let mut first = self.frames.first()?.signal.map(|signal| (0, signal));
        for (index, frame) in self.frames.iter().enumerate().skip(1) {
            let signal = match (frame.signal, first) {
                (Some(signal), _) => signal,
                // A handler without SA_SIGINFO has no record of a signal that was sent to it;
                // but if it raised one, that was the same.
                (None, Some((_, raised))) if frame.was_interrupted() && raised.code <= 0 => raised,
                (None, _) => continue,
            };
            // A crash within the handler of a timer is not the timer's doing.
            if [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP].contains(&signal.number)
            {
                first = Some((index, signal));
            }
        }
        first
    }
}

/// Why there are no more frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StackEnd {
    /// The only end of a complete stack.
    #[error("this is the outermost frame")]
    Outermost,
    #[error("no unwind information for this code")]
    NoUnwindInfo,
    #[error("the rest of the stack cannot be read")]
    Lost,
    #[error("the rest of the stack is damaged")]
    Damaged,
    /// Past the limit of 1,048,576 frames, or the user's patience.
    #[error("too many frames")]
    TooDeep,
}

/// One activation of a function, with all that was inlined into it.
#[derive(Clone, Debug)]
pub struct Frame {
    /// Where it resumes. To look anything up, use [`Self::code_address`].
    pub pc: Addr,
    /// The frame's own stack memory is `sp..cfa`.
    pub sp: Addr,
    /// The caller's stack pointer at the call.
    pub cfa: Option<Addr>,
    pub found_by: FoundBy,
    /// The signal that arrived while it ran.
    pub signal: Option<Signal>,
    /// Whether it is only the stub through which a signal handler returns.
    pub is_trampoline: bool,
    pub(super) registers: RegisterSet,
    pub(super) slots: Option<Slots>,
}

/// Callee-saved registers, each with the offset from the CFA at which it is saved.
pub(super) type Slots = Arc<[(u16, i64)]>;

/// How a frame was reached from the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoundBy {
    /// It has the thread's own registers.
    Thread,
    /// It has the registers that the kernel saved before it called a signal handler.
    Signal,
    /// By call frame information.
    Cfi,
    /// It called an address that holds no code.
    WildCall,
    /// It called a PLT stub.
    Stub,
    /// By the frame pointer: a guess, and frames before it may be missing.
    FramePointer,
    /// As `Signal`, but by searching the stack: the handler's frames are missing.
    Search,
}

impl Frame {
    pub(super) fn new(pc: Addr, sp: Addr, registers: RegisterSet, found_by: FoundBy) -> Self {
        Self {
            pc,
            sp,
            cfa: None,
            found_by,
            signal: None,
            is_trampoline: false,
            registers,
            slots: None,
        }
    }

    /// Whether it was stopped between any two instructions, so that all registers are known.
    pub fn was_interrupted(&self) -> bool {
        matches!(self.found_by, FoundBy::Thread | FoundBy::Signal | FoundBy::Search)
    }

    /// An address within the instruction that it is executing. A return address will not do:
    /// after a call that never returns, it lies in the next function.
    pub fn code_address(&self) -> Addr {
        if self.was_interrupted() || self.is_trampoline { self.pc } else { self.pc - 1 }
    }

    /// Its registers. In a call only the callee-saved ones and the stack pointer survive.
    pub fn registers(&self) -> Registers {
        let general = std::array::from_fn(|number| self.registers.get(number as u16));
        Registers { pc: self.pc, general }
    }

    /// Where in its stack memory it keeps each register of its *caller's*, by DWARF number.
    pub fn saved_slots(&self) -> impl Iterator<Item = (u16, Addr)> {
        let slots = self.slots.as_deref().unwrap_or_default().iter();
        slots.filter_map(|&(register, offset)| Some((register, self.cfa? + offset as u64)))
    }
}

/// Those of the 32 general registers that are known.
#[derive(Clone, Debug, Default)]
pub(super) struct RegisterSet {
    known: u32,
    /// In the order of their numbers.
    values: SmallVec<[u64; 7]>,
}

impl RegisterSet {
    /// The register's bit, and its place in `values`.
    fn place(&self, register: u16) -> Option<(u32, usize)> {
        let bit = 1_u32.checked_shl(register.into())?;
        Some((bit, (self.known & (bit - 1)).count_ones() as usize))
    }

    pub fn get(&self, register: u16) -> Option<u64> {
        let (bit, index) = self.place(register)?;
        self.values.get(index).copied().filter(|_| self.known & bit != 0)
    }

    /// Does nothing if the register is known already.
    pub fn set(&mut self, register: u16, value: u64) {
        if let Some((bit, index)) = self.place(register).filter(|(bit, _)| self.known & bit == 0) {
            self.known |= bit;
            self.values.insert(index, value);
        }
    }
}

impl FromIterator<(u16, Option<u64>)> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = (u16, Option<u64>)>>(registers: I) -> Self {
        let mut set = Self::default();
        for (register, value) in registers {
            if let Some(value) = value {
                set.set(register, value);
            }
        }
        set
    }
}
