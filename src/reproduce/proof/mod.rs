//! Chooses the reproducer of a failure by replaying the candidates, and reduces it.
//!
//! Each candidate is replayed from the report's own `repro.mlir`, so what is verified is the very
//! file that the user gets. Only one in which a secret is masked is replayed from a whole copy.

mod command;
mod folder;
mod verdict;

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use self::command::{ReplayCommand, may_be_output};
use self::folder::ReplayFolder;
pub use self::folder::{REDUCED, REPRODUCER};
pub use self::verdict::Verdict;
use super::input::BYTECODE;
use super::reduce::{Goal, Progress, Reduced};
use super::replay::{Replayed, Replayer};
use super::{Candidate, CompilerCopy, InputCopy, Invocation, ReproducerFile, Watcher};
use crate::save::Spool;
use crate::triage::{CommandLine, Driver, FailureKey, FailureKind, OptionTable, Role};

/// A hang is taken to be reproduced if the same pass is running after this long, or after the
/// time that the command was given if that is less.
const LONGEST_HANG: Duration = Duration::from_secs(5);
const SHORTEST_LIMIT: Duration = Duration::from_secs(2);
/// What a replay of any other failure gets, besides three times what the command took.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub struct Prover<'a> {
    pub watch: Watcher<'a>,
    /// The failure to reproduce, and the process that had it.
    pub key: &'a FailureKey,
    pub failed: &'a Invocation,
    /// What to try, in order. `input` serves if there are no candidates.
    pub candidates: &'a [Candidate],
    pub input: Option<&'a InputCopy>,
    /// Whether `stand_in` can be run. If not, it is only the name of the tool that is needed.
    pub has_opt: bool,
    /// What then replays the candidates, or why nothing does.
    pub copy: Option<&'a Result<CompilerCopy, String>>,
    /// Whether the user allows a replay that cannot be confined.
    pub unconfined: bool,
    /// What stands in for the process that failed, if that takes no reproducers.
    pub stand_in: Option<&'a Invocation>,
    pub scratch: &'a Path,
    pub began: SystemTime,
    pub elapsed: Duration,
    /// Set by Ctrl-C.
    pub stop: &'a AtomicBool,
}

/// A reproducer, and what came of trying it.
pub struct Proof<'a> {
    pub verdict: Verdict,
    /// What the user should know of it, a line each.
    pub remarks: Vec<String>,
    pub replayed: Option<Replayed>,
    subject: Subject<'a>,
    flags: Vec<OsString>,
}

/// What `repro.mlir` holds.
#[derive(Clone, Copy)]
enum Subject<'a> {
    /// IR and a pipeline.
    Pass(&'a Candidate),
    /// For a failure outside any pass: the input, with the name of its file if it has one.
    Input(&'a Spool, Option<&'a Path>),
    /// Failing that, the IR as it stood.
    Root(&'a Spool),
}

/// The tool that takes the reproducer of a process which cannot: the user's, or else just a name.
/// `None` if the process can, or if there is nothing better than to run it again.
pub fn stand_in(
    failed: &Invocation,
    candidates: &[Candidate],
    opt: Option<&Path>,
) -> Option<Invocation> {
    let stock = match failed.driver {
        Some(Driver::Opt) => return None,
        _ if !candidates.is_empty() => Some(failed.opt_name().unwrap_or("TOOL")),
        Some(Driver::Translate) => return None,
        None => None,
    };
    opt.or(stock.map(Path::new)).map(Invocation::of_tool)
}

impl<'a> Prover<'a> {
    /// Writes the best reproducer to `folder`. `None` if there is neither IR nor an input.
    pub fn prove(&self, folder: &Path) -> io::Result<Option<Proof<'a>>> {
        let folder = &mut ReplayFolder::new(folder);
        let subjects = self.subjects();
        let Some(&first) = subjects.first() else { return Ok(None) };
        let table = self.option_table(folder);
        // Flags that are not known for passes stay. Such passes run after the reproducer's own.
        let unknown = OptionTable::default();
        let usual = table.as_ref().unwrap_or(&unknown);
        let command = ReplayCommand::of(self.tool(), usual, Some(self.began), folder);
        let mut best = self.untried(first, &command.line, usual);
        match &table {
            Err(why) => best.remarks.push(format!("not replayed: {why}")),
            Ok(table) => {
                best = self.try_all(&subjects, &command, table, folder)?.unwrap_or(best);
                // A file that the command wrote may have been meant for the tool to read.
                if best.verdict != Verdict::Verified && self.may_have_dropped_an_input(table) {
                    let whole = ReplayCommand::of(self.tool(), table, None, folder);
                    let other = self.try_all(&subjects, &whole, table, folder)?;
                    let is_better = |it: &Proof| it.verdict > best.verdict.max(Verdict::Differs);
                    best = other.filter(is_better).unwrap_or(best);
                }
            }
        }
        // Unless it was the last to be tried, another has taken its place.
        if best.verdict != Verdict::Verified {
            self.write(&best, folder)?;
        }
        if let Subject::Root(_) = best.subject {
            let why = match self.failed.driver {
                Some(_) => "its input cannot be read again",
                None => "no MLIR file is known to be its input",
            };
            best.remarks.push(format!("{why}, so this is the IR as it stood"));
        }
        if self.in_copy().is_some() && best.replayed.is_some() {
            best.remarks.push(
                "it was tried in a confined copy of the process, on that one's own passes".into(),
            );
            if let Subject::Pass(Candidate { gap: Some(gap), .. }) = best.subject
                && !best.remarks.contains(gap)
            {
                best.remarks.push(gap.clone());
            }
        } else if self.unconfined && best.replayed.is_some() {
            let why = self.replayer().lack_of_confinement();
            best.remarks.extend(why.map(|why| format!("the replay was not confined, since {why}")));
        }
        Ok(Some(best))
    }

    fn subjects(&self) -> Vec<Subject<'a>> {
        if !self.candidates.is_empty() {
            return self.candidates.iter().map(Subject::Pass).collect();
        }
        Vec::from_iter(self.input.map(|input| match input {
            InputCopy::File(name, text) => Subject::Input(text, Some(name)),
            InputCopy::Parsed(text) => Subject::Input(text, None),
            InputCopy::Root(text) => Subject::Root(text),
        }))
    }

    /// What the tool says of its flags, or why there is to be no replay.
    fn option_table(&self, folder: &mut ReplayFolder) -> Result<OptionTable, String> {
        let has_tool = match &self.stand_in {
            Some(_) => self.has_opt,
            None => self.failed.driver.is_some(),
        };
        if !has_tool && self.in_copy().is_none() {
            let why = self.copy.and_then(|it| it.as_ref().err());
            let why = why.map(|why| format!(", and was not copied ({why})")).unwrap_or_default();
            return Err(format!(
                "the command takes no reproducers{why}; name a tool that does with --opt"
            ));
        }
        if self.key.is_slow() {
            return Err("the pass is slow, and was not seen to hang".into());
        }
        let plain = OptionTable::default();
        if !has_tool {
            return Ok(plain);
        }
        let command = ReplayCommand::of(self.tool(), &plain, Some(self.began), folder).line;
        let table = self.replayer().options(&command.flags(&[Role::Extension]));
        match self.is_stopped() {
            true => Err("it was interrupted".into()),
            false => table.map_err(|error| error.to_string()),
        }
    }

    fn may_have_dropped_an_input(&self, table: &OptionTable) -> bool {
        let command = CommandLine::parse_with(&self.tool().arguments, table);
        let is_dropped = |(role, value)| may_be_output(self.tool(), role, value, self.began);
        // If it is an output after all, only confinement protects it.
        command.options().any(is_dropped) && self.replayer().lack_of_confinement().is_none()
    }

    /// The first that is verified, or else the first that is similar, or else the first.
    fn try_all(
        &self,
        subjects: &[Subject<'a>],
        command: &ReplayCommand,
        table: &OptionTable,
        folder: &mut ReplayFolder,
    ) -> io::Result<Option<Proof<'a>>> {
        let mut best: Option<Proof> = None;
        for &subject in subjects {
            let mut proof = self.untried(subject, &command.line, table);
            self.write(&proof, folder)?;
            self.attempt(&mut proof, &command.losses, &folder.reproducer());
            let is_last = proof.verdict == Verdict::Verified || proof.replayed.is_none();
            match &best {
                Some(first) if proof.verdict <= first.verdict.max(Verdict::Differs) => {}
                Some(first) => {
                    let outcome =
                        first.replayed.as_ref().map(Replayed::outcome).unwrap_or_default();
                    proof.remarks.push(format!(
                        "it goes further back than the pass, since a replay of less {outcome}"
                    ));
                    best = Some(proof);
                }
                None => best = Some(proof),
            }
            if is_last {
                break;
            }
        }
        Ok(best)
    }

    fn untried(
        &self,
        subject: Subject<'a>,
        command: &CommandLine,
        table: &OptionTable,
    ) -> Proof<'a> {
        let flags = match subject {
            Subject::Pass(candidate) => {
                let mut flags = command.flags(Role::BESIDE_PIPELINE);
                for flag in &candidate.file.flags {
                    // A trunk build may or may not have `--run-reproducer`. Without it, a reproducer
                    // is always run.
                    let name = flag.trim_start_matches('-');
                    if !table.lacks(name) && !flags.iter().any(|it| it == &**flag) {
                        flags.push(flag.into());
                    }
                }
                flags
            }
            _ if self.stand_in.is_some() => {
                let translation = self.failed.translation.filter(|flag| !table.lacks(flag));
                Vec::from_iter(translation.map(|flag| format!("--{flag}").into()))
            }
            Subject::Input(_, Some(name)) => command.flags_without(Some(name)),
            // A driver's one positional word is its input, though that was a pipe.
            _ => command
                .flags_without(command.inputs(&[], self.failed.driver.is_some()).first().copied()),
        };
        let remarks = match subject {
            Subject::Pass(candidate) => Vec::from_iter(candidate.gap.clone()),
            _ => Vec::new(),
        };
        Proof { verdict: Verdict::Untried, remarks, replayed: None, subject, flags }
    }

    fn write(&self, proof: &Proof, folder: &ReplayFolder) -> io::Result<()> {
        folder.write_reproducer(|out| match proof.subject {
            Subject::Pass(candidate) => candidate.file.write(out),
            Subject::Input(text, _) if text.starts_with(BYTECODE) => text.write_to(out),
            Subject::Input(text, _) | Subject::Root(text) => {
                text.write_to(out)?;
                // At the end, so that the lines keep their numbers.
                writeln!(
                    out,
                    "\n// irdump: no pass was running in: {}",
                    self.tool().spell(&proof.flags)
                )
            }
        })
    }

    /// Replays `file`, and notes in `proof` what that shows.
    fn attempt(&self, proof: &mut Proof, losses: &[String], file: &Path) {
        let limit = match self.key.kind {
            FailureKind::Hang => self.elapsed.clamp(SHORTEST_LIMIT, LONGEST_HANG),
            _ => PATIENCE + 3 * self.elapsed,
        };
        let replayed = match (proof.subject, self.in_copy()) {
            (Subject::Pass(it), Some(copy)) => {
                let replayed = self.replayer().try_in(copy, (it, &it.file), limit).transpose();
                replayed.unwrap_or_else(|| Err(io::Error::other("its passes are not known").into()))
            }
            (Subject::Pass(it), None) if it.file.has_secret() => {
                self.replayer().try_out(&proof.flags, &it.file, limit)
            }
            _ => self.replayer().replay(&proof.flags, file, limit),
        };
        let replayed = match replayed {
            _ if self.is_stopped() => {
                return proof.remarks.push("the replay was interrupted".into());
            }
            Err(error) => return proof.remarks.push(format!("not replayed: {error}")),
            Ok(replayed) => replayed,
        };
        let (verdict, outcome) = (Verdict::of(self.key, &replayed), replayed.outcome());
        log::info!("the replay {outcome}: {verdict:?}");
        // Why this replay need not have failed, even if the reproducer is true.
        let mut excuses = std::mem::take(&mut proof.remarks);
        excuses.extend_from_slice(losses);
        match proof.subject {
            Subject::Pass(Candidate { is_sound: false, .. }) => {
                excuses.push("the IR was invalid before the pass, or holds a mark".into());
            }
            Subject::Pass(_) => {}
            _ => excuses.extend(self.stand_in.map(|_| self.what_stand_in_lacks(proof))),
        }
        proof.verdict = match verdict {
            Verdict::Differs if !excuses.is_empty() => Verdict::Untried,
            verdict => verdict,
        };
        if verdict != Verdict::Verified {
            let is_outside = verdict == Verdict::Untried
                && self.key.pass.is_some()
                && replayed.key().is_some_and(|it| it.pass.is_none());
            let place = if is_outside { "ended outside any pass: it " } else { "" };
            // The report gives both signatures of a similar crash.
            let crashed = replayed.key().is_some_and(|it| it.kind == FailureKind::Crash);
            if verdict != Verdict::Similar || !crashed {
                proof.remarks.push(format!("the replay {place}{outcome}"));
            }
            proof.remarks.extend(excuses);
        }
        proof.replayed = Some(replayed);
    }

    fn what_stand_in_lacks(&self, proof: &Proof) -> String {
        match self.failed.translation {
            Some(flag) if proof.flags.is_empty() => {
                format!("the failure is in a translation; name a tool that has --{flag} with --opt")
            }
            _ => "no pass was running, and the tool may not do what the command was doing".into(),
        }
    }

    /// A smaller reproducer that fails as the proof's replay did, or why there is none.
    pub fn reduce(&self, proof: &Proof, progress: &dyn Fn(Progress)) -> Result<Reduced, String> {
        let Subject::Pass(candidate) = proof.subject else {
            return Err("only a failure in a pass can be reduced".into());
        };
        let replayed = proof.replayed.as_ref().filter(|_| proof.verdict >= Verdict::Similar);
        let Some(Replayed { keys, elapsed, .. }) = replayed else {
            return Err("only a reproducer whose replay fails in the pass can be reduced".into());
        };
        // A reduction must not add a failure that hides this one.
        let rank = replayed.and_then(|it| it.rank_of(self.key)).unwrap_or(0);
        let wanted = &keys[rank];
        let case = candidate.case.as_ref().ok_or("it was not asked for")?;
        let limit = match wanted.kind {
            FailureKind::Hang => SHORTEST_LIMIT,
            _ => SHORTEST_LIMIT + 4 * *elapsed,
        };
        let (replayer, flags, trouble) = (self.replayer(), &proof.flags, OnceLock::new());
        let (stop, copy) = (self.stop, self.in_copy());
        let try_out = |file: &ReproducerFile| match copy {
            Some(copy) => replayer.try_in(copy, (candidate, file), limit),
            None => replayer.try_out(flags, file, limit).map(Some),
        };
        let still_fails = |file: &ReproducerFile| match try_out(file) {
            Ok(_) if stop.load(Ordering::Relaxed) => false,
            Ok(replayed) => replayed.and_then(|it| it.rank_of(wanted)).is_some_and(|it| it <= rank),
            Err(error) => {
                log::warn!("a trial could not be run: {error}");
                trouble.get_or_init(|| format!("a trial could not be run: {error}"));
                false
            }
        };
        let case = case.as_ref().map_err(ToString::to_string)?;
        case.reduce(Goal::SameFailure, &still_fails, self.stop, progress).ok_or_else(|| {
            match trouble.get() {
                Some(trouble) => trouble.clone(),
                None if self.is_stopped() => "it was interrupted".into(),
                None => "it does not fail in the same way every time".into(),
            }
        })
    }

    /// Has the watcher see the failure in a pass once more. Unless the proof is verified, it goes as far
    /// back as it can, since the cause may lie there.
    pub fn replay_again(&self, proof: &Proof) {
        let (Subject::Pass(own), Some(replayed)) = (proof.subject, &proof.replayed) else { return };
        let candidate =
            self.candidates.last().filter(|_| proof.verdict != Verdict::Verified).unwrap_or(own);
        let limit = match self.key.kind {
            FailureKind::Hang => SHORTEST_LIMIT,
            _ => PATIENCE + 10 * replayed.elapsed,
        };
        let result = match self.in_copy() {
            Some(copy) => {
                self.replayer().try_in(copy, (candidate, &candidate.file), limit).map(drop)
            }
            None => self.replayer().try_out(&proof.flags, &candidate.file, limit).map(drop),
        };
        result.unwrap_or_else(|error| log::warn!("the cause was not looked for: {error}"));
    }

    /// The command that replays the proof, or its reduction, from `file`.
    pub fn command(&self, proof: &Proof, file: &Path) -> String {
        // A program that is given no MLIR file, such as a front end, cannot be given this one either.
        let takes_file = self.stand_in.is_some()
            || self.failed.driver.is_some()
            || matches!(proof.subject, Subject::Input(_, Some(_)));
        self.tool().spell_replay(&proof.flags, takes_file.then_some(file))
    }

    /// Whether [`Self::command`] names a tool that is not at hand.
    pub fn lacks_tool(&self) -> bool {
        self.stand_in.is_some() && !self.has_opt
    }

    fn in_copy(&self) -> Option<&'a CompilerCopy> {
        self.copy.filter(|_| self.lacks_tool())?.as_ref().ok()
    }

    /// Whether a secret is masked in [`Self::command`].
    pub fn command_has_secret(&self, proof: &Proof) -> bool {
        self.tool().has_secret(&proof.flags)
    }

    fn tool(&self) -> &Invocation {
        self.stand_in.unwrap_or(self.failed)
    }

    fn replayer(&self) -> Replayer<'_> {
        Replayer {
            watch: self.watch,
            tool: self.tool(),
            scratch: self.scratch,
            unconfined: self.unconfined,
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

impl Proof<'_> {
    /// Whether a secret is masked in its pipeline.
    pub fn has_secret(&self) -> bool {
        matches!(self.subject, Subject::Pass(candidate) if candidate.file.has_secret())
    }

    /// `None` if it is the command's input.
    pub fn pipeline(&self) -> Option<String> {
        match self.subject {
            Subject::Pass(candidate) => Some(candidate.file.run.pipeline.masked().to_string()),
            _ => None,
        }
    }
}
