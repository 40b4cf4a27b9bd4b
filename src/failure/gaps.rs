//! What irdump could not see, and what can still be said of a command that failed for no reason
//! that it saw.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;

use super::examine::Failure;
use super::exceptions::Escape;
use super::expected::Expected;
use super::watch::Watched;
use crate::escape::printable_path;
use crate::events::{Call, Event, Follower};
use crate::layout::holds_mlir;

/// Of all the processes of a command.
#[derive(Default)]
pub struct Gaps {
    /// Why a failure may have gone unseen, a clause each.
    reasons: BTreeSet<String>,
    /// Whether a process has run under `--verify-diagnostics`, and failed.
    has_verified: bool,
    has_mlir: bool,
    /// The calls that the latest exception may leave.
    thrown_from: Vec<u64>,
}

impl Gaps {
    /// Adds what the follower has missed, once the command has ended. The report gets that too.
    pub fn finish(&mut self, follower: &Follower, mut failure: Option<&mut Failure>) {
        for (_, gap) in follower.gaps() {
            let reason = gap.to_string();
            failure.iter_mut().for_each(|it| it.remark(Some(reason.clone())));
            self.reasons.insert(reason);
        }
    }

    pub fn saw(&mut self, escape: &Escape) {
        self.thrown_from = escape.call.iter().flat_map(Call::chain).map(|call| call.id).collect();
    }

    pub fn note(&mut self, follower: &mut Follower, event: &Event) {
        match event {
            Event::Ended { had_mlir, .. } => self.has_mlir |= had_mlir,
            Event::ThreadEnding(status) if !status.success() => {
                let main = follower.here().filter(|here| here.pid == here.thread.tid);
                let Some(pid) = main.map(|here| here.pid) else { return };
                if follower.compilers().any(|it| it == pid) {
                    self.has_verified |= Expected::of(follower).is_some();
                } else if let Some(program) = follower.view().filter(|_| !self.has_mlir) {
                    let modules = program.target().modules().iter();
                    self.reasons.extend(modules.filter(|it| holds_mlir(&program, it)).map(|it| {
                        let file = printable_path(&it.path);
                        format!("{file} holds MLIR, but none of the functions to stop at was found in it")
                    }));
                }
            }
            Event::Left { call, end: None }
                if call.is_pass() && !self.thrown_from.contains(&call.id) =>
            {
                self.reasons.insert("a pass did not return, and what left it was not seen".into());
            }
            _ => {}
        }
    }
}

/// The closing line for a command that failed, though no failure was seen in it.
pub fn unexplained(watched: &Watched) -> Option<String> {
    let ending = match (watched.status.code(), watched.status.signal()) {
        _ if watched.timed_out => "ran out of time".into(),
        (Some(code), _) => format!("exited with status {code}"),
        // The user knows of these.
        (_, Some(libc::SIGINT | libc::SIGPIPE | libc::SIGTERM | libc::SIGHUP)) => return None,
        (_, Some(libc::SIGKILL)) => "was killed, perhaps for lack of memory".into(),
        (_, signal) => format!("was ended by signal {}", signal?),
    };
    let Gaps { reasons, has_verified, has_mlir, .. } = &watched.gaps;
    let handled = watched.gone_on_from.as_deref().and_then(|text| text.lines().next());
    let known = match handled {
        _ if *has_verified => {
            "; --verify-diagnostics got no error that it minds, so it missed a diagnostic that it \
             expects, or got a warning, note or remark that it does not"
                .into()
        }
        Some(error) => format!(", having gone on from an error of MLIR: {error}"),
        None if !reasons.is_empty() => ", for a reason that was not seen".into(),
        None if *has_mlir => {
            ", but MLIR neither crashed nor reported an error; if it checks a result, \
            `irdump bisect` with the same command finds the rewrite that makes that wrong"
                .into()
        }
        None => ", and no MLIR was found in it".into(),
    };
    let gaps: String = reasons.iter().map(|reason| format!("; {reason}")).collect();
    Some(format!("the command {ending}{known}{gaps}"))
}
