//! Copy relocations: a library's variables that an executable has moved into itself.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, RelocationFlags, elf};
use rustc_hash::FxHashSet;

use crate::target::{Addr, LinkAddr, Module};

/// Where `module` holds such variables. It defines their symbols, but they are not its own.
pub fn copy_relocations(module: &Module) -> FxHashSet<Addr> {
    let file = module.file.as_ref().ok();
    let file = file.and_then(|file| ElfFile64::<LittleEndian>::parse(file.bytes()).ok());
    let is_copy = |flags| {
        matches!(flags, RelocationFlags::Elf { r_type: elf::R_X86_64_COPY | elf::R_AARCH64_COPY })
    };
    (file.iter().filter_map(|file| file.dynamic_relocations()).flatten())
        .filter(|(_, relocation)| is_copy(relocation.flags()))
        .map(|(addr, _)| module.to_runtime(LinkAddr(addr)))
        .collect()
}
