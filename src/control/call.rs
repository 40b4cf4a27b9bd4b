//! Makes an x86-64 call for a stopped thread. Run from a copy, it would return to the copy.

use iced_x86::{Instruction, OpKind, Register};

use crate::target::Addr;
use crate::target::live::{UserRegs, ptrace};

/// In the order of their DWARF numbers.
pub const GENERAL: [Register; 16] = {
    use Register::*;
    [RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15]
};

/// Pushes the return address, and gives the callee. With `None` nothing has changed, and the
/// processor has to make the call.
pub fn make(tid: u32, call: &Instruction) -> Option<Addr> {
    if ptrace::has_shadow_stack(tid) {
        return None;
    }
    let registers = ptrace::thread(tid, &ptrace::user_regs(tid)?)?.registers;
    let value = |register| match register {
        Register::DS | Register::SS => Some(0),
        _ => registers.general[GENERAL.iter().position(|&it| it == register)?],
    };
    let callee = match call.op0_kind() {
        OpKind::Register => value(call.op0_register())?,
        OpKind::Memory => {
            ptrace::word(tid, Addr(call.virtual_address(0, 0, |it, _, _| value(it))?))?
        }
        _ => call.near_branch_target(),
    };
    let before = UserRegs::of(tid)?;
    ptrace::set_word(tid, before.sp() - 8, call.next_ip())?;
    // Both at once, so that the thread can be let go at any moment.
    before.with_sp(before.sp() - 8).with_pc(Addr(callee)).store(tid);
    Some(Addr(callee))
}
