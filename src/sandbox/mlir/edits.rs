//! Changes to the child's copy of the IR, which last for one question.

use rustc_hash::FxHashMap;

use super::printer::Printer;
use crate::layout::generic_name::{MAX_SIZE, PRINT_UNREGISTERED, generic_name};
use crate::sandbox::Failure;
use crate::sandbox::machine::Builtin;
use crate::target::Addr;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edit {
    /// The word at this address holds this value.
    Word(Addr, u64),
    /// The op at this address prints in generic form.
    Generic(Addr),
    /// The op at this address is in no block, and so prints with aliases.
    Root(Addr),
}

impl Printer {
    pub(super) fn edited<T>(
        &mut self,
        edits: &[Edit],
        work: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        if edits.is_empty() {
            return work(self);
        }
        let (mut names, mut before) = (FxHashMap::default(), Vec::new());
        let result = (edits.iter())
            .try_for_each(|&edit| self.apply(edit, &mut names).map(|old| before.push(old)))
            .and_then(|()| work(self));
        let mut undo = before.into_iter().rev();
        if result.is_err() || undo.any(|(at, word)| self.write(at, &[word]).is_err()) {
            self.restart();
        }
        result
    }

    /// Returns the word that it changed. `names` has the copy of each op name.
    fn apply(
        &mut self,
        edit: Edit,
        names: &mut FxHashMap<Addr, Addr>,
    ) -> Result<(Addr, u64), Failure> {
        let layout = &self.layouts.structure.operation;
        let at = match edit {
            Edit::Word(at, _) => at,
            Edit::Generic(op) => op + layout.name.offset(),
            Edit::Root(op) => op + layout.block.offset(),
        };
        let old = self.program.target().pointer(at).map_err(|_| Failure::NotInCore)?;
        let new = match (edit, names.get(&old)) {
            (Edit::Word(_, word), _) => word,
            (Edit::Root(_), _) => 0,
            (Edit::Generic(_), Some(copy)) => copy.0,
            (Edit::Generic(_), None) => names.entry(old).or_insert(self.generic_name(old)?).0,
        };
        self.write(at, &[new]).map(|()| (at, old.0))
    }

    fn generic_name(&mut self, name: Addr) -> Result<Addr, Failure> {
        let print = self.address(PRINT_UNREGISTERED).ok();
        let allocate = self.machine.builtin(Builtin::Allocate)?;
        let copy = Addr(self.run(allocate, &[MAX_SIZE], &mut |_| {})?[0]);
        let words = generic_name(&self.program, &self.layouts, name, copy, print);
        self.write(copy, &words.ok_or(Failure::Missing(PRINT_UNREGISTERED.name))?)?;
        Ok(copy)
    }
}
