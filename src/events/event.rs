//! What listeners are told.

use std::process::ExitStatus;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Call, IrCopy, Look, Request};
use crate::ir::Diagnostic;
use crate::layout::flat::Digest;
use crate::target::Addr;

/// Most events of passes and all activities are told after their thread has gone on. For the others
/// it waits, and is [`Follower::here`](super::Follower::here).
pub enum Event {
    /// The first of all. The command has not run yet.
    Started,
    /// A pipeline's thread always waits.
    Entered(Rc<Call>),
    /// `end` is `None` if the call was left by a jump or an exception, or by its thread's end. Its op
    /// and context may then be gone. The thread waits if the call is a pipeline, or has failed.
    Left {
        call: Rc<Call>,
        end: Option<CallEnd>,
    },
    Activity(Activity),
    Requested(Request),
    Looked(Look),
    /// The thread is about to use this address, in an op that was erased.
    UsedErased(Addr),
    /// The thread is at an instruction that [`Follower::watch`](super::Follower::watch) was given.
    Reached,
    /// The process is about to end of its own accord.
    Exiting,
    /// The process is about to be let go, and can be read for the last time. If that is because it
    /// has called `exit`, `Ended` follows.
    LettingGo {
        pid: u32,
    },
    /// An error is about to be reported.
    Error(Diagnostic),
    /// A signal that tells of a crash is about to arrive.
    Fault {
        has_handler: bool,
    },
    /// AddressSanitizer has reported a bad access, with this summary.
    BadAccess(String),
    /// The thread is ending with this status. Its process's memory can still be read.
    ThreadEnding(ExitStatus),
    /// The handler of that thread's fault has returned to where it struck.
    FaultHandled {
        pid: u32,
        tid: u32,
    },
    /// `SIGINT` was sent, and is kept back until `Tracees::deliver_interrupt`.
    Interrupted,
    Alarm,
    /// A process has ended. If it is the command's own, `Finished` follows.
    Ended {
        pid: u32,
        status: ExitStatus,
        began: Instant,
        had_mlir: bool,
    },
    Finished(ExitStatus),
}

/// How a call has returned.
#[derive(Default)]
pub struct CallEnd {
    pub succeeded: bool,
    /// If so it has succeeded, and has not run.
    pub is_withheld: bool,
    /// Without the time that the agent and irdump took.
    pub elapsed: Duration,
    /// How much of that it ran or awaited other calls, and how much the verifier took.
    pub inner: Duration,
    pub verifying: Duration,
    /// Its op as it left it, if that is wanted and can be read.
    pub result: Option<Rc<IrCopy>>,
}

impl CallEnd {
    /// For what is no pass or pipeline, and has no outcome.
    pub(super) fn plain() -> Self {
        Self { succeeded: true, ..Self::default() }
    }
}

/// Something that a thread has done to the IR, or has tried to.
pub struct Activity {
    pub pid: u32,
    pub tid: u32,
    /// The innermost call that it is part of, which may be another thread's.
    pub call: Option<Rc<Call>>,
    /// On a thread that only helps that call: the op just inside the call's own that it works in.
    pub lane: Option<Addr>,
    /// The innermost that the thread is in, or has just ended.
    pub attempt: Option<Rc<Attempt>>,
    pub action: Action,
}

/// One try of a pattern or a folder on an op.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct Attempt {
    pub by: Actor,
    pub op: OpRef,
    /// The same for all that one run of a driver tries. Zero for a fold.
    pub driver: u64,
}

impl Attempt {
    pub fn is_in_conversion(&self) -> bool {
        self.driver & super::wire::CONVERSION_DRIVER != 0
    }
}

/// What makes a rewrite.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Actor {
    Pattern(Arc<str>),
    Fold,
    /// The removal of a dead op.
    Dead,
}

impl Actor {
    /// As JSON has it.
    pub fn name(&self) -> &str {
        match self {
            Self::Pattern(name) => name,
            Self::Fold => "fold",
            Self::Dead => "dead",
        }
    }
}

/// An op as it was. Its name and location last as long as their context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct OpRef {
    /// The same for as long as the op lives, and never used again.
    pub id: u64,
    pub addr: Addr,
    /// Both are null if the op could not be read.
    pub name: Addr,
    pub location: Addr,
}

#[derive(Clone, Debug, serde::Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Action {
    Tried(Rc<Attempt>),
    /// What the pattern has told `notifyMatchFailure`.
    Reason(Arc<str>),
    /// The pattern has succeeded. A conversion now tries others on what it has made.
    Matched,
    /// With the time that it took, and all attempts within it.
    Ended(Outcome, Duration),
    Created {
        op: OpRef,
        copy_of: Option<OpRef>,
    },
    /// `is_subject` if it is the op of the attempt, and was surely changed by that.
    Modified {
        op: OpRef,
        #[serde(skip)]
        digest: Digest,
        is_subject: bool,
    },
    /// A conversion puts off the erasure until it ends.
    Replaced {
        op: OpRef,
        with: Vec<OpRef>,
        is_put_off: bool,
    },
    /// A conversion will erase it when it ends.
    Discarded(OpRef),
    /// It is about to be erased, since nothing needs it.
    Dead(OpRef),
    Destroyed(OpRef),
    /// What a rewriter has told its listener of the op or the block at this address.
    Notified(Notice, Addr),
    /// A greedy driver has given up.
    Unconverged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Notice {
    /// Also of one that was moved.
    Inserted,
    Modified,
    Erased,
}

/// How an attempt has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Outcome {
    /// For a fold, in place.
    Applied,
    /// A fold has given values, with which its caller may replace the op.
    Folded,
    Declined,
    RolledBack,
    /// The driver did not let the pattern try.
    Refused,
    /// It was left by an exception or a jump, or a fold by a tail call.
    Unseen,
}
