//! The dynamic linker's hook for debuggers, which it calls around each change to its libraries.
//!
//! Every process gets a breakpoint there, so it is no `int3`, which would disturb a program that
//! blocks or ignores `SIGTRAP`. It is a jump to a stub by which the thread sends itself `SIGSTOP`.
//! No program can block or ignore that, and we never deliver it.

use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};

use super::breakpoints::Breakpoints;
use super::inject;
use super::patch::{JUMP_LEN, Patch};
use crate::target::live::ptrace::{self, Resume, Stopped};
use crate::target::live::{LoadedFiles, UserRegs};
use crate::target::{Addr, LinkAddr, Module, PAGE};

#[derive(Clone, Copy)]
pub struct Linker {
    pub hook: Addr,
    /// glibc's `r_debug::r_state`.
    state: Option<Addr>,
}

impl Linker {
    /// `None` for a static program.
    pub fn of(loaded: &LoadedFiles) -> Option<Self> {
        const R_STATE: u64 = 24;
        // The linker may itself have been run, with the program as its argument.
        let within = loaded.auxv.linker.or(loaded.auxv.entry)?;
        let module = loaded.modules().iter().find(|module| module.range.contains(&within))?;
        Some(Self {
            hook: definition(module, "_dl_debug_state")?,
            state: definition(module, "_r_debug").map(|at| at + R_STATE),
        })
    }

    /// Whether it is in the middle of a change, after which it will call the hook again.
    pub fn is_busy(self, tid: u32) -> bool {
        self.state.and_then(|at| ptrace::word(tid, at)).is_some_and(|word| word as u32 != 0)
    }
}

/// Where a module defines a symbol. It searches them all, so it is for small modules.
pub fn definition(module: &Module, name: &str) -> Option<Addr> {
    let elf = ElfFile64::<LittleEndian>::parse(module.file.as_ref().ok()?.bytes()).ok()?;
    let mut symbols = elf.dynamic_symbols().chain(elf.symbols());
    let symbol = symbols.find(|it| it.is_definition() && it.name_bytes() == Ok(name.as_bytes()))?;
    Some(module.to_runtime(LinkAddr(symbol.address())))
}

/// The address of the stub in a process.
#[derive(Clone, Copy)]
pub struct Stub(Addr);

/// `push` of rax, rdi, rsi, rcx and r11.
const SAVE: &[u8] = &[0x50, 0x57, 0x56, 0x51, 0x41, 0x53];
/// `tkill(gettid(), SIGSTOP)`.
const SEND: &[u8] = &[
    0xb8, 186, 0, 0, 0, 0x0f, 0x05, 0x89, 0xc7, 0xbe, 19, 0, 0, 0, 0xb8, 200, 0, 0, 0, 0x0f, 0x05,
];
/// A `nop`, which a thread is moved past once its signal has been taken; the `pop`s; `ret`.
const RESTORE: &[u8] = &[0x90, 0x41, 0x5b, 0x59, 0x5e, 0x5f, 0x58, 0xc3];

impl Stub {
    /// Writes it to a process, and gives the jump to it. `None` if either does not fit.
    pub fn place(
        tid: u32,
        hook: Addr,
        breakpoints: &mut Breakpoints,
        modules: &[Module],
    ) -> Option<(Self, Patch)> {
        let original = ptrace::word(tid, hook)?;
        let code = [original, ptrace::word(tid, hook + 8)?].map(u64::to_le_bytes);
        let mut covered = Decoder::with_ip(64, code.as_flattened(), 0, DecoderOptions::NONE)
            .into_iter()
            .take_while(|instruction| instruction.ip() < JUMP_LEN as u64);
        use Mnemonic::{Endbr64, Int3, Nop, Ret};
        if !covered.all(|instruction| matches!(instruction.mnemonic(), Endbr64 | Ret | Nop | Int3))
        {
            return None;
        }
        let linker = modules.iter().find(|module| module.range.contains(&hook))?;
        let bytes = [SAVE, SEND, RESTORE].concat();
        let at = breakpoints.reserve(bytes.len() as u64, std::slice::from_ref(linker))?;
        // The hook's page may be discarded while a thread is in the stub.
        if at.0 / PAGE == hook.0 / PAGE {
            return None;
        }
        ptrace::write(tid, at, &bytes)?;
        Some((Self(at), Patch::jump(hook, original, at)?))
    }

    /// Where a thread is that has sent the signal, and has not taken it.
    fn sent(self) -> Addr {
        self.0 + (SAVE.len() + SEND.len()) as u64
    }

    /// Whether a thread that has stopped with these registers has come through the stub.
    pub fn has_stopped(self, registers: &UserRegs) -> bool {
        registers.pc() == self.sent() && registers.result() == 0
    }

    /// Whether a thread that has stopped at `SIGSTOP` is where [`Self::take_signal`] leaves it.
    pub fn has_taken_signal(self, registers: &UserRegs) -> bool {
        registers.pc() == self.sent() + 1
    }

    /// Takes the `SIGSTOP` of such a thread, which has stopped at `signal`, or at none if that is 0.
    /// Any other signal is left waiting.
    pub fn take_signal(self, tid: u32, signal: i32) {
        if signal != libc::SIGSTOP {
            inject::postpone(tid, signal);
            // A `SIGCONT` may have cancelled it. If so, it is sent again.
            ptrace::set_pc(tid, self.0 + SAVE.len() as u64);
            let is_it = |stop| matches!(stop, Stopped::Signal(it) if it.number == libc::SIGSTOP);
            inject::with_signals_held(tid, || inject::run_until(tid, Resume::Freely, is_it));
        }
        ptrace::set_pc(tid, self.sent() + 1);
    }

    /// For a thread that is on its way to the signal, the registers with which it leaves without it.
    pub fn skipped(self, registers: UserRegs) -> Option<UserRegs> {
        if !(self.0..self.sent()).contains(&registers.pc()) {
            return None;
        }
        let (offset, ret) = (registers.pc() - self.0, self.sent() + (RESTORE.len() as u64 - 1));
        Some(match offset < SAVE.len() as u64 {
            // It has made as many pushes as it has passed bytes.
            true => registers.with_sp(registers.sp() + offset * 8).with_pc(ret),
            false => registers.with_pc(self.sent() + 1),
        })
    }
}
