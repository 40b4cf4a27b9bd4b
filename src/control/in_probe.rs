//! A thread that is found within a probe: where the program itself is, and the way back there.

use std::mem::offset_of;

use super::probe_frame::{CAREFUL, ProbeFrame};
use super::probes::Probes;
use super::trampoline::{FRAME_SIZE, Trampoline};
use super::{StopReason, Tracees, is_trap};
use crate::target::live::{ARCH, UserRegs, ptrace};
use crate::target::{Addr, Registers, Thread};

/// The most stack that the program of ours uses.
const MAX_STACK: usize = 8 << 10;
/// The DWARF number of the stack pointer.
const SP: usize = 7;

/// A probe that a thread is in.
struct Passage<'a> {
    trampoline: &'a Trampoline,
    frame: Addr,
    /// Whether the registers lie in the frame.
    is_saved: bool,
}

impl Probes {
    /// Whether a thread with these registers has been called by the program of ours.
    pub fn is_at_doorbell(&self, tid: u32, registers: &Registers) -> bool {
        let caller = || ptrace::word(tid, registers.stack_pointer(ARCH)?).map(Addr);
        self.program.as_ref().is_some_and(|it| {
            registers.pc == it.doorbell && caller().is_some_and(|at| it.code.contains(&at))
        })
    }

    fn is_in_program(&self, pc: Addr) -> bool {
        self.program.as_ref().is_some_and(|it| it.code.contains(&pc))
    }

    fn passage(&self, tid: u32, registers: &Registers) -> Option<Passage<'_>> {
        let (pc, sp) = (registers.pc, registers.stack_pointer(ARCH)?);
        if !self.is_in_program(pc) && !self.is_at_doorbell(tid, registers) {
            let trampoline =
                self.trampolines.iter().find(|it| (it.saves.start..it.calls.end).contains(&pc))?;
            return Some(Passage { trampoline, frame: sp, is_saved: pc >= trampoline.calls.start });
        }
        // After an overflow, the start of the stack cannot be read.
        let stack = (sp.0..sp.0 + MAX_STACK as u64).step_by(8);
        let mut bytes = [0; MAX_STACK];
        let len = ptrace::read_data(tid, sp, &mut bytes);
        let word = |at: u64| match bytes[..len]
            .get((at - sp.0) as usize..)
            .and_then(<[u8]>::first_chunk)
        {
            Some(&word) => Some(u64::from_le_bytes(word)),
            None => ptrace::word(tid, Addr(at)),
        };
        stack.skip(1).filter(|&at| word(at) == Some(at)).find_map(|frame| {
            let returns = Addr(word(frame - 8)?);
            let trampoline = self.trampolines.iter().find(|it| it.returns == returns)?;
            Some(Passage { trampoline, frame: Addr(frame), is_saved: true })
        })
    }

    /// The registers that the thread would have if there were no probes.
    pub fn true_registers(&self, tid: u32, mut registers: Registers) -> Registers {
        if let Some(passage) = self.passage(tid, &registers) {
            registers = passage.registers(tid, registers);
        } else if let Some(trampoline) =
            self.trampolines.iter().find(|it| it.range.contains(&registers.pc))
        {
            let moved = trampoline.moved.iter().find(|it| it.0 == registers.pc);
            registers.pc = moved.map_or(trampoline.at, |it| it.1);
        }
        // All that is left of the program is a leaf, which a stand-in ends in.
        if self.is_in_program(registers.pc) { returned(tid, registers) } else { registers }
    }
}

/// The registers after a `ret`.
pub fn returned(tid: u32, mut registers: Registers) -> Registers {
    if let Some(sp) = registers.stack_pointer(ARCH)
        && let Some(caller) = ptrace::word(tid, sp)
    {
        (registers.pc, registers.general[SP]) = (Addr(caller), Some(sp.0 + 8));
    }
    registers
}

impl Passage<'_> {
    fn registers(&self, tid: u32, mut registers: Registers) -> Registers {
        let mut saved = [0; size_of::<[u64; 16]>()];
        let at = self.frame + offset_of!(ProbeFrame, registers) as u64;
        if self.is_saved && ptrace::read_data(tid, at, &mut saved) == saved.len() {
            let words = saved.as_chunks().0.iter().map(|&word| Some(u64::from_le_bytes(word)));
            registers.general.iter_mut().zip(words).for_each(|(register, word)| *register = word);
        }
        registers.general[SP] = Some(self.frame.0 + FRAME_SIZE);
        Registers { pc: self.trampoline.at, ..registers }
    }
}

impl Tracees {
    /// Whether the fault that a thread has stopped at is a probe's. If so, the probe runs again as a
    /// careful one, or failing that the thread goes on without it.
    pub(super) fn recover_probe(&mut self, pid: u32, tid: u32) -> bool {
        let Some((space, own)) = self.spaces.get(&pid).zip(UserRegs::of(tid)) else { return false };
        let passage =
            space.probes.program.as_ref().and_then(|_| space.probes.passage(tid, &own.general()));
        let is_fault = || ptrace::arriving_signal(tid).is_some_and(|signal| signal.code > 0);
        let Some(passage) = passage.filter(|_| is_fault()) else { return false };
        let Passage { trampoline, frame, is_saved } = passage;
        let own = own.with_general(&passage.registers(tid, own.general()));
        let site = frame + offset_of!(ProbeFrame, site) as u64;
        match ptrace::word(tid, site).filter(|&number| is_saved && number & u64::from(CAREFUL) == 0)
        {
            Some(number) => {
                log::debug!("the probe at {} has faulted, and runs again", trampoline.at);
                ptrace::set_word(tid, site, number | u64::from(CAREFUL));
                own.with_sp(frame).with_pc(trampoline.calls.start).store(tid);
            }
            None => {
                ptrace::set_word(tid, frame + offset_of!(ProbeFrame, mark) as u64, 0);
                own.with_pc(trampoline.calls.end).store(tid);
                self.reasons.push_back(StopReason::ProbeSkipped { pid });
            }
        }
        true
    }

    /// Gives a process its own code back. With `is_dying` its threads leave the probes too, so that
    /// the kernel's core is the program's own.
    pub(super) fn remove_probes(&mut self, pid: u32, is_dying: bool) {
        let can_go = |probes: &Probes| probes.has_jumps() && (is_dying || probes.guarded.is_none());
        if !self.spaces.get(&pid).is_some_and(|space| can_go(&space.probes)) {
            return;
        }
        self.stop_all(pid);
        let tids: Vec<_> = self.threads_of(pid).collect();
        // One that is still running could meet half a jump.
        let is_held = |tid: &u32| self.has_stopped(*tid) || self.threads[tid].is_ending;
        let stopped = tids.iter().copied().find(|&tid| ptrace::stop(tid).is_some());
        let Some(tid) = stopped.filter(|_| tids.iter().all(is_held)) else { return };
        let has_trapped =
            |tid| self.unseen.iter().any(|&(it, status)| it == tid && is_trap(status));
        let threads = tids.iter().filter(|&&tid| is_dying && !has_trapped(tid));
        let threads: Vec<_> = threads.filter_map(|&tid| self.thread(pid, tid)).collect();
        let Some(space) = self.spaces.get_mut(&pid) else { return };
        space.probes.remove_jumps(tid);
        for Thread { tid, registers, .. } in threads {
            let own = UserRegs::of(tid).filter(|own| own.pc() != registers.pc);
            own.inspect(|own| own.with_general(&registers).store(tid));
        }
    }
}
