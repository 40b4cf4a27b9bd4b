//! Keeps a replay from changing any file outside its own folder.
//!
//! Flags that name outputs are dropped, but a pass may have a path among its options, or in its
//! code. Landlock, which Linux has had since 5.13, stops those too.

#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetStatus, path_beneath_rules,
};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::SigSet;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, TargetArch,
};

/// Writing to these changes nothing.
const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/urandom"];
/// The newest version whose rights to write are asked for.
const NEWEST: ABI = ABI::V5;

#[derive(Debug, thiserror::Error)]
pub enum ConfineError {
    #[error("this kernel has no Landlock, or it is turned off")]
    NoLandlock,
    #[error("Landlock failed: {0}")]
    Landlock(#[from] landlock::RulesetError),
    #[error("Landlock failed: {0}")]
    Folder(#[from] landlock::PathFdError),
    #[error("seccomp failed: {0}")]
    Seccomp(#[from] seccompiler::Error),
    #[error(transparent)]
    System(#[from] io::Error),
}

pub struct Confinement {
    rules: RulesetCreated,
    /// Where Landlock is too old to stop truncation.
    filter: Option<BpfProgram>,
}

impl Confinement {
    /// It has been tried on a thread of our own, so what would fail in the child is known here.
    pub fn to(folder: &Path) -> Result<Self, ConfineError> {
        let requiring = |access| {
            Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(access)
        };
        let writing = AccessFs::from_write(NEWEST);
        let rules = requiring(AccessFs::from_write(ABI::V1))
            .map_err(|_| ConfineError::NoLandlock)?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(writing)?
            .create()?
            .add_rule(PathBeneath::new(PathFd::new(folder)?, writing))?
            .add_rules(path_beneath_rules(DEVICES, writing))?;
        let filter = match requiring(AccessFs::Truncate.into()) {
            Ok(_) => None,
            Err(_) => Some(truncation_filter().map_err(seccompiler::Error::from)?),
        };
        let trial = Self { rules: rules.try_clone()?, filter: filter.clone() };
        crate::parallel::on_own_thread(|| trial.enter())??;
        Ok(Self { rules, filter })
    }

    /// Confines the calling thread, and all that it starts.
    fn enter(self) -> Result<(), ConfineError> {
        if self.rules.restrict_self()?.ruleset == RulesetStatus::NotEnforced {
            return Err(ConfineError::NoLandlock);
        }
        Ok(self.filter.map_or(Ok(()), |filter| seccompiler::apply_filter(&filter))?)
    }
}

/// Refuses the ways to truncate a file without opening it for writing.
fn truncation_filter() -> Result<BpfProgram, BackendError> {
    // Those of x86-64, since no other program is followed.
    const OPEN: i64 = 2;
    const TRUNCATE: i64 = 76;
    const OPENAT: i64 = 257;
    const OPENAT2: i64 = 437;
    let truncates = |flags: u8| {
        let mask = SeccompCmpOp::MaskedEq((libc::O_TRUNC | libc::O_WRONLY | libc::O_RDWR) as u64);
        let with = |mode: i32| {
            let (size, value) = (SeccompCmpArgLen::Dword, (libc::O_TRUNC | mode) as u64);
            SeccompRule::new(vec![SeccompCondition::new(flags, size, mask.clone(), value)?])
        };
        // Both bits at once ask for neither reading nor writing.
        [libc::O_RDONLY, libc::O_WRONLY | libc::O_RDWR]
            .map(with)
            .into_iter()
            .collect::<Result<_, _>>()
    };
    let rules =
        [(OPEN, truncates(1)?), (OPENAT, truncates(2)?), (TRUNCATE, vec![]), (OPENAT2, vec![])];
    let refuse = SeccompAction::Errno(libc::EACCES as u32);
    SeccompFilter::new(rules.into(), SeccompAction::Allow, refuse, TargetArch::x86_64)?.try_into()
}

/// Has `command` enter `confinement` before it starts, and leave no core.
pub fn prepare(command: &mut Command, mut confinement: Option<Confinement>) {
    let enter = move || {
        setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
        // The threads that try candidates block all signals.
        SigSet::empty().thread_set_mask()?;
        let entered = confinement.take().map_or(Ok(()), Confinement::enter);
        entered.map_err(|_| io::Error::from_raw_os_error(libc::EPERM))
    };
    // SAFETY: the closure makes system calls and frees memory, which the C library allows after a fork.
    unsafe { command.pre_exec(enter) };
}
