//! A copy of an op's name that makes MLIR's printer write that op in generic form.

use super::functions::Function;
use super::{Layouts, names};
use crate::debuginfo::Program;
use crate::target::Addr;

/// All that it does is to ask for the generic form.
pub const PRINT_UNREGISTERED: Function = Function::new(
    "UnregisteredOpModel::printAssembly",
    &[
        "_ZN4mlir13OperationName19UnregisteredOpModel13printAssemblyEPNS_9OperationERNS_12OpAsmPrinterEN4llvm9StringRefE",
    ],
);

/// The index of `printAssembly` in a name's virtual table, and more entries than that has.
const PRINT_ASSEMBLY: usize = 7;
const TABLE_WORDS: u64 = 32;
/// The most that [`generic_name`] gives.
pub const MAX_SIZE: u64 = 1 << 10;

/// The words of a copy of the `OperationName::Impl` at `name`, to lie at `base`. It has no
/// interfaces, since those that name values and regions assume a valid op too.
pub fn generic_name(
    program: &Program,
    layouts: &Layouts,
    name: Addr,
    base: Addr,
    print_unregistered: Option<Addr>,
) -> Option<Vec<u64>> {
    let class = layouts.class(program, names::OPERATION_NAME).ok()?;
    let word = |at: Addr, index: u64| program.target().u64(at + index * 8);
    let words = (0..u64::from(class.size) / 8).map(|index| word(name, index).ok());
    let mut words = words.collect::<Option<Vec<_>>>()?;
    let index = |field| Some(class.offset(field)? as usize / 8);
    *words.get_mut(index("interfaceMap")? + 1)? = 0;
    if index("name")? == 0 {
        // MLIR 15 has no virtual table, and takes a name without a dialect for unregistered.
        *words.get_mut(index("dialect")?)? = 0;
    } else {
        let (table, start) = (Addr(words[0]), words.len());
        words.extend((0..TABLE_WORDS).map(|index| word(table, index).unwrap_or(0)));
        words[0] = base.0 + start as u64 * 8;
        words[start + PRINT_ASSEMBLY] = print_unregistered?.0;
    }
    Some(words).filter(|words| words.len() as u64 * 8 <= MAX_SIZE)
}
