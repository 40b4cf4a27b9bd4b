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
use crate::target::Target;

/// The start of the name of a compiler's library, and the variable that makes it compile again.
pub const CACHES_OFF: [(&str, &str, &str); 3] = [
    ("libtriton", "TRITON_ALWAYS_COMPILE", "1"),
    ("libjax", "JAX_ENABLE_COMPILATION_CACHE", "false"),
    ("libtorch_python", "TORCHINDUCTOR_FORCE_DISABLE_CACHES", "1"),
];

/// Of all the processes of a command.
#[derive(Default)]
pub struct Gaps {
    /// Why a failure may have gone unseen, a clause each.
    reasons: BTreeSet<String>,
    /// Whether a process has run under `--verify-diagnostics`, and failed.
    has_verified: bool,
    has_mlir: bool,
    has_passes: bool,
    /// The settings that turn off the caches of the compilers that were loaded.
    caches: BTreeSet<String>,
    /// The calls that the latest exception may leave.
    thrown_from: Vec<u64>,
}

impl Gaps {
    /// Adds what the follower has missed, once the command has ended. The report gets that too.
    pub fn finish(&mut self, follower: &Follower, mut failure: Option<&mut Failure>) {
        follower.compilers().for_each(|pid| self.note_caches(follower, pid));
        for (_, gap) in follower.gaps() {
            let reason = gap.to_string();
            failure.iter_mut().for_each(|it| it.remark(Some(reason.clone())));
            self.reasons.insert(reason);
        }
    }

    /// What to try, if no pass ran and a cache may be why.
    pub fn cache_advice(&self) -> Option<String> {
        let settings: Vec<_> = self.caches.iter().map(String::as_str).collect();
        (!self.has_passes && !settings.is_empty()).then(|| {
            format!(
                "no pass ran; if the compiler used its cache, turn that off with {}",
                settings.join(" ")
            )
        })
    }

    fn note_caches(&mut self, follower: &Follower, pid: u32) {
        let view = follower.tracees.view(pid, None);
        for name in view.modules().iter().filter_map(|it| it.path.file_name()?.to_str()) {
            let own = CACHES_OFF.iter().filter(|it| name.starts_with(it.0));
            self.caches.extend(own.map(|(_, variable, value)| format!("{variable}={value}")));
        }
    }

    pub fn saw(&mut self, escape: &Escape) {
        self.thrown_from = escape.call.iter().flat_map(Call::chain).map(|call| call.id).collect();
    }

    pub fn note(&mut self, follower: &mut Follower, event: &Event) {
        if let Event::ThreadEnding(_) = event
            && let Some(here) =
                follower.here().filter(|it| it.pid == it.thread.tid && !self.has_passes)
        {
            self.note_caches(follower, here.pid);
        }
        match event {
            Event::Entered(call) => self.has_passes |= call.is_pass(),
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
    let gaps: String = reasons
        .iter()
        .chain(&watched.gaps.cache_advice())
        .map(|reason| format!("; {reason}"))
        .collect();
    Some(format!("the command {ending}{known}{gaps}"))
}
