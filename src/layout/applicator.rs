//! `mlir::PatternApplicator` (PatternApplicator.h): a reference to its frozen patterns, a table of
//! them by op name, a list of those for any op, and the state of PDL's bytecode.

use super::llvm::{self, Containers, DenseMap};
use crate::target::{Addr, Target};

const BY_NAME: u64 = 8;
/// The name, and a `SmallVector<const RewritePattern *, 2>`.
const BUCKET_WORDS: u64 = 5;
const MAX_PATTERNS: u64 = 1 << 12;

/// The `RewritePattern`s that an applicator holds: those for ops of this `OperationName`, or for
/// every name, and then those for any op. A hash table's leftovers may be among them.
pub fn patterns(
    target: &dyn Target,
    containers: Containers,
    applicator: Addr,
    name: Option<Addr>,
) -> Vec<Addr> {
    let (by_name, for_any_op) = (applicator + BY_NAME, any_op_list(containers, applicator));
    let buckets = DenseMap::readings(target, containers.fields(by_name))
        .flat_map(|table| table.buckets(target, BUCKET_WORDS))
        .filter(|&bucket| name.is_none_or(|name| target.pointer(bucket) == Ok(name)));
    let lists = buckets.map(|bucket| bucket + 8).chain([for_any_op]);
    let lists = lists.filter_map(|list| llvm::small_vector(target, list, 4).ok());
    let slots =
        lists.flat_map(|(first, count)| (0..count.min(MAX_PATTERNS)).map(move |n| first + n * 8));
    slots.filter_map(|slot| target.pointer(slot).ok()).collect()
}

/// Whether it has PDL patterns, which are bytecode and have no function of their own.
pub fn has_pdl(target: &dyn Target, containers: Containers, applicator: Addr) -> bool {
    /// A `SmallVector<const RewritePattern *, 1>`.
    const LIST_SIZE: u64 = 24;
    target.pointer(any_op_list(containers, applicator) + LIST_SIZE).is_ok_and(|it| !it.is_null())
}

fn any_op_list(containers: Containers, applicator: Addr) -> Addr {
    applicator + BY_NAME + containers.dense_map_size()
}
