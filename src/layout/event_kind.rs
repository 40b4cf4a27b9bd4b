//! What the call of a function of MLIR's means. `events` has the table of those functions.
//!
//! The agent is compiled with this file too.

/// Arguments are counted from 0, with `this` as the first.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EventKind {
    /// A pass manager runs on argument 1.
    Pipeline,
    /// The pass or adaptor 0 runs on the op 1, and then the verifier if argument 3 says so.
    Pass,
    /// The patterns of the applicator 0 are tried in turn on the op 1, with the rewriter 2.
    Applicator,
    /// The applicator's three callbacks, each with its pattern as argument 1.
    CanApply,
    OnFailure,
    OnSuccess,
    /// A listener's `notifyMatchFailure`, which is virtual.
    MatchFailure,
    /// Its functions that are told of the op or the block 1.
    OpInserted,
    BlockInserted,
    BlockErased,
    OpModified,
    OpErased,
    /// A greedy driver runs, and fails if it does not converge.
    Greedy,
    /// The C library's, for argument 0.
    Malloc,
    Free,
    /// The op 0 is folded into the vector 1.
    Fold,
    /// The op 0, with as many constants as argument 2 says, is folded into the vector 3.
    FoldWithConstants,
    /// Someone asks whether the op 0 is dead.
    IsDead,
    /// An op is made, and is the result.
    Create,
    /// The next op that the thread makes is a copy of the op 0.
    Clone,
    /// A rewriter is told that the op 1 was changed in place.
    Modify,
    /// A rewriter replaces the op 1 with the `ValueRange` that follows, or with the op 2.
    ReplaceWithValues,
    ReplaceWithOp,
    /// A rewriter erases the op 1.
    EraseByRewriter,
    /// The same three in a conversion, which may put them off until it ends.
    ReplaceWithValuesLater,
    ReplaceWithOpLater,
    EraseLater,
    /// The op 0 goes, with all in it. Each of these four may lead to the next for the same op.
    Erase,
    DeleteNode,
    Destroy,
    Destruct,
    /// The op 0 is moved.
    Move,
    /// The list 0 of a block's ops, which is also its `end()`, gains or loses the op 1.
    Insert,
    Remove,
    /// The ops between the arguments 2 and 3 are moved.
    Splice,
    /// The op 0 is verified.
    Verify,
    /// The diagnostic in flight 0 is reported.
    Diagnostic,
    /// The diagnostic 1 goes to the handlers.
    Emit,
    /// The transform dialect's failure 0 reaches the handlers without being in flight.
    Silenceable,
    /// The mutable type or attribute 2 is changed.
    Mutate,
    /// A resource's data is given to a context.
    NewResource,
    /// The context 0 is destroyed.
    DestroyContext,
}
