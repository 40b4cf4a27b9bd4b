//! The one loop over a command's events, and those who listen to them.

use std::io;
use std::sync::Arc;

use super::{Event, Follower, SymbolCache};
use crate::control::{LaunchError, Remote, Subject};

/// What a listener needs beyond the start and end of passes, errors, faults and processes. It may
/// get more, if another wants that.
#[derive(Clone, Copy, Default)]
pub struct Wants {
    /// [`Call::given`](super::Call::given).
    pub given: bool,
    /// [`Call::names`](super::Call::names).
    pub names: bool,
    /// Every [`Activity`](super::Activity) but reasons, what each pass leaves, and the ops of each copy.
    pub rewrites: bool,
    pub reasons: bool,
    /// That each pass waits until its start and its end have been noted.
    pub stops: bool,
    /// That steps and rewrites ask for permits. This needs `names`, `rewrites` and `stops`.
    pub permits: bool,
    /// A [`Look`](super::Look) around each attempt, what rewriters announce, and the use of erased ops.
    /// This needs `rewrites`.
    pub checks: bool,
    /// Whether the program's own code may be run in the sandbox, for names and reasons.
    pub runs_code: bool,
}

impl Wants {
    fn with(self, other: Self) -> Self {
        Self {
            given: self.given || other.given,
            names: self.names || other.names,
            rewrites: self.rewrites || other.rewrites,
            reasons: self.reasons || other.reasons,
            stops: self.stops || other.stops,
            permits: self.permits || other.permits,
            checks: self.checks || other.checks,
            runs_code: self.runs_code || other.runs_code,
        }
    }
}

pub trait Listener {
    fn wants(&self) -> Wants;

    /// An error ends the following.
    fn note(&mut self, follower: &mut Follower, event: &Event) -> io::Result<()>;
}

/// Runs a command to its end, and gives each event to each listener in turn. What is still traced
/// after the last event is killed. ptrace ties the command to this thread, which must have no other
/// children.
pub fn follow(
    subject: impl Into<Subject>,
    remote: Remote,
    symbols: Arc<SymbolCache>,
    listeners: &mut [&mut dyn Listener],
) -> Result<(), LaunchError> {
    let wants = listeners.iter().map(|it| it.wants()).fold(Wants::default(), Wants::with);
    let mut follower = Follower::launch(subject.into(), remote, symbols, wants)?;
    loop {
        let event = follower.next_event();
        listeners.iter_mut().try_for_each(|it| it.note(&mut follower, &event))?;
        if matches!(event, Event::Finished(_)) {
            return Ok(());
        }
    }
}
