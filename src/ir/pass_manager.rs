//! `mlir::OpPassManager` (Pass.cpp) and `RecoveryReproducerContext` (PassCrashRecovery.cpp).
//!
//! Both are private to MLIR, and are recognised by their shape.

use super::Pass;
use crate::layout::{pass, pass_manager, recovery, std_function};
use crate::runtime::cxx;
use crate::target::{Addr, Target};

const MAX_PASSES: u64 = 1 << 16;
const MAX_PIPELINE: u64 = 16 << 20;

impl<'c> Pass<'c> {
    /// All the passes and adaptors of the `OpPassManagerImpl` at `addr`, if this is among them.
    pub fn siblings_in(self, addr: Addr) -> Option<Vec<Self>> {
        let program = self.operation().context().program();
        let target = program.target();
        pass_manager::PASSES_WORDS.into_iter().find_map(|word| {
            let (begin, end) = cxx::vector(target, addr + word * 8).ok()?;
            let count = Some((end - begin) / 8).filter(|count| (1..=MAX_PASSES).contains(count))?;
            let sibling = |index| {
                let addr = target.pointer(begin + index * 8).ok()?;
                program.virtual_function(addr, pass::GET_NAME)?;
                Some(Self::new(addr, self.operation()))
            };
            let passes: Vec<_> = (0..count).map(sibling).collect::<Option<_>>()?;
            passes.iter().any(|pass| pass.addr() == self.addr()).then_some(passes)
        })
    }
}

/// What a pass manager with crash recovery keeps, in order to write a reproducer.
pub struct Recovery {
    /// Without the root's name around it.
    pub pipeline: String,
    pub disable_threading: bool,
    pub verify_each: bool,
}

impl Recovery {
    /// The one whose `preCrashOperation`, the copy of the root, lies at `field`. Any word that points
    /// to the root may be that, so each field is checked, and `is_owned` says whether anything points
    /// to the record's start, as the pass manager does.
    pub fn around(
        target: &dyn Target,
        field: Addr,
        is_owned: &dyn Fn(Addr) -> bool,
    ) -> Option<Self> {
        if !holds_function(target, target.pointer(field + recovery::STREAM_FACTORY).ok()?) {
            return None;
        }
        let [disable_threading @ 0..=1, verify_each @ 0..=1] =
            target.array(field + recovery::FLAGS).ok()?
        else {
            return None;
        };
        let pipeline = String::from_utf8(cxx::string_before(target, field, MAX_PIPELINE)?).ok()?;
        let is_record = pipeline.starts_with(|c: char| c.is_ascii_alphabetic())
            && recovery::PIPELINE_SIZES.into_iter().any(|size| is_owned(field - size));
        is_record.then_some(Self {
            pipeline,
            disable_threading: disable_threading == 1,
            verify_each: verify_each == 1,
        })
    }
}

/// Whether a `std::function` that is not empty lies at `at`.
fn holds_function(target: &dyn Target, at: Addr) -> bool {
    let points_to_code = |word: Addr| {
        let is_data = |at| target.mapping_at(at).is_some_and(|it| it.writable);
        target.pointer(word).is_ok_and(|code| target.module_at(code).is_some() && !is_data(code))
    };
    let has_virtual_table = |word: Addr| {
        let table = target.pointer(word).and_then(|object| target.pointer(object));
        table.is_ok_and(points_to_code)
    };
    std_function::MANAGER_AND_INVOKER.into_iter().all(|offset| points_to_code(at + offset))
        || has_virtual_table(at + std_function::CALLABLE)
}
