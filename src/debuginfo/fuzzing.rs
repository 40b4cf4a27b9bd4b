//! Asks a module's symbols and DWARF everything, for the fuzzer.

use std::sync::Arc;

use super::locate::Settings;
use super::{DebugFiles, Program, Type};
use crate::target::{Addr, Target};

/// `visit` is given the first few classes.
pub fn walk(target: Arc<dyn Target>, visit: impl Fn(&Program, &Type)) {
    const FEW: usize = 16;
    // These settings use neither the cache nor the network.
    let program = Program::new(target, DebugFiles::with_settings(Settings::default()));
    let (module, mut thread) =
        (&program.target().modules()[0], program.target().threads()[0].clone());
    for symbol in program.symbols_with_prefix(module, "").into_iter().take(FEW) {
        let pc = Addr(symbol.addr.0.wrapping_add(symbol.size / 2));
        thread.registers.pc = pc;
        let _ = (program.global(&symbol.demangled()), program.source_frames(pc));
        program.frame_variables(pc, &thread.registers, Some(pc));
        program.unwind(&thread);
    }
    for class in program.debug_info(module).iter().flat_map(|info| info.classes()).take(4 * FEW) {
        let _ = program.class_in(module, &class.name());
        visit(&program, &class);
    }
    program.debug_paths(module);
}
