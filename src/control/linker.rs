//! The dynamic linker's hook for debuggers, which it calls around each change to its libraries.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};

use crate::target::live::{LoadedFiles, ptrace};
use crate::target::{Addr, LinkAddr};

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
        let elf = ElfFile64::<LittleEndian>::parse(module.file.as_ref().ok()?.bytes()).ok()?;
        let find = |name| {
            let mut symbols = elf.dynamic_symbols().chain(elf.symbols());
            let symbol = symbols.find(|it| it.is_definition() && it.name() == Ok(name))?;
            Some(module.to_runtime(LinkAddr(symbol.address())))
        };
        Some(Self {
            hook: find("_dl_debug_state")?,
            state: find("_r_debug").map(|at| at + R_STATE),
        })
    }

    /// Whether it is in the middle of a change, after which it will call the hook again.
    pub fn is_busy(self, tid: u32) -> bool {
        self.state.and_then(|at| ptrace::word(tid, at)).is_some_and(|word| word as u32 != 0)
    }
}
