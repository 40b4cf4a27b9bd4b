//! Chooses the reproducer of a failure by replaying the candidates, and reduces it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use super::candidates::Candidate;
use super::incident::{Details, FailureKind, Identity};
use super::replay::{Replayed, Replayer};
use super::tool::{Flags, Invocation};
use crate::control::LaunchError;
use crate::escape::shell_words;
use crate::history::follow::Knowledge;
use crate::history::reduce::{Progress, Reduced};
use crate::report::BYTECODE;
use crate::save::Scratch;
use crate::triage::Driver;

/// A hang is taken to be reproduced if the same pass is running after this long, or after the
/// time that the command was given if that is less.
const LONGEST_HANG: Duration = Duration::from_secs(5);
const SHORTEST_LIMIT: Duration = Duration::from_secs(2);
/// What a replay of any other failure gets, besides three times what the command took.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Prover<'a> {
    pub knowledge: Arc<Knowledge>,
    pub opt: Option<&'a Path>,
    pub scratch: std::io::Result<Scratch>,
    pub began: SystemTime,
    pub elapsed: Duration,
    /// Set by Ctrl-C.
    pub stop: &'a AtomicBool,
}

/// The reproducer that was chosen.
pub struct Proof {
    pub text: Vec<u8>,
    /// `None` if it is the command's input.
    pub pipeline: Option<String>,
    /// `None` if there is no tool to try it with.
    pub verified: Option<bool>,
    /// What the user should know of it, a line each.
    pub remarks: Vec<String>,
    tool: Invocation,
    flags: Vec<String>,
    takes_file: bool,
    /// Which candidate it is, and what came of its replay.
    chosen: Option<(usize, Replayed)>,
}

impl Prover<'_> {
    /// `None` if there is neither IR nor an input file.
    pub fn prove(&self, identity: &Identity, details: &Details) -> Option<Proof> {
        let failed = &details.invocation;
        let is_usable = match failed.driver {
            Some(Driver::Opt) => true,
            Some(Driver::Translate) => details.texts.candidates.is_empty(),
            None => false,
        };
        let tool = if is_usable { Some(failed.clone()) } else { self.opt.map(Invocation::of_opt) };
        let mut remarks = Vec::new();
        let flags = tool.as_ref().and_then(|tool| {
            self.replayer(tool).flags().inspect_err(|error| remarks.push(error.to_string())).ok()
        });
        if tool.is_none() {
            remarks.push(
                "not replayed: the command takes no reproducers; name a tool that does with --opt"
                    .into(),
            );
        }
        let tool = tool.unwrap_or_else(|| match details.texts.candidates.is_empty() {
            true => failed.clone(),
            false => Invocation::of_opt("mlir-opt".as_ref()),
        });
        let proof = Proof {
            text: Vec::new(),
            pipeline: None,
            verified: None,
            remarks,
            tool,
            flags: Vec::new(),
            takes_file: true,
            chosen: None,
        };
        match details.texts.candidates.is_empty() {
            true => self.of_input(identity, details, flags.as_ref(), proof),
            false => {
                Some(self.of_pipeline(identity, &details.texts.candidates, flags.as_ref(), proof))
            }
        }
    }

    fn of_pipeline(
        &self,
        identity: &Identity,
        candidates: &[Candidate],
        help: Option<&Flags>,
        mut proof: Proof,
    ) -> Proof {
        let kept = help
            .map(|help| proof.tool.sort(help, None, self.began).beside_pipeline)
            .unwrap_or_default();
        let flags_of = |candidate: &Candidate| {
            // A trunk build may or may not have the flag; without it, a reproducer is always run.
            let is_known =
                |flag: &&String| help.is_none_or(|help| help.has(flag.trim_start_matches('-')));
            let needed = candidate.file.flags.iter().filter(is_known).cloned();
            kept.iter()
                .cloned()
                .chain(needed.filter(|flag| !kept.contains(flag)))
                .collect::<Vec<_>>()
        };
        let mut first_outcome = None;
        for (index, candidate) in candidates.iter().enumerate().filter(|_| help.is_some()) {
            let text = candidate.file.text();
            let Some(replayed) =
                self.attempt(identity, &mut proof, &flags_of(candidate), text.as_bytes())
            else {
                break;
            };
            if proof.verified == Some(true) {
                proof.chosen = Some((index, replayed));
                break;
            }
            first_outcome.get_or_insert(replayed.outcome);
        }
        let index = proof.chosen.as_ref().map_or(0, |&(index, _)| index);
        let candidate = &candidates[index];
        match first_outcome {
            Some(outcome) if index > 0 => proof.remarks.push(format!(
                "it goes further back than the pass, since a replay of that alone {outcome}"
            )),
            Some(outcome) => proof.remarks.push(format!("the replay {outcome}")),
            None => {}
        }
        if proof.chosen.is_none() {
            proof.remarks.extend(candidate.gap.clone());
            proof.remarks.extend(
                (!candidate.is_sound)
                    .then(|| "the IR was invalid before the pass, or holds a mark".into()),
            );
        }
        let pipeline = Some(candidate.file.run.pipeline.to_string());
        Proof { text: candidate.file.text().into(), pipeline, flags: flags_of(candidate), ..proof }
    }

    /// A failure outside any pass is reproduced by the command itself, on its input.
    fn of_input(
        &self,
        identity: &Identity,
        details: &Details,
        help: Option<&Flags>,
        mut proof: Proof,
    ) -> Option<Proof> {
        let unknown = Flags::default();
        let (name, input) = details.texts.input.clone().unzip();
        // A program that is given no MLIR, such as a front end, cannot be given this either.
        proof.takes_file = proof.tool.driver.is_some() || input.is_some();
        let mut text = input.or_else(|| details.texts.parsed.clone()).or_else(|| {
            proof.remarks.push("no file holds its input, so this is the IR as it stood".into());
            details.texts.root.clone().map(String::into_bytes)
        })?;
        let flags = proof.tool.sort(help.unwrap_or(&unknown), name.as_deref(), self.began).harmless;
        // At the end, so that the lines keep their numbers.
        if !text.starts_with(BYTECODE) {
            let words = [&[proof.tool.name().to_string_lossy().into()], &flags[..]].concat();
            text.extend(
                format!("\n// irdump: no pass was running in: {}\n", shell_words(&words)).bytes(),
            );
        }
        let replayed = help.and_then(|_| self.attempt(identity, &mut proof, &flags, &text));
        let differs = replayed.filter(|_| proof.verified == Some(false));
        proof.remarks.extend(differs.map(|it| format!("the replay {}", it.outcome)));
        Some(Proof { text, flags, ..proof })
    }

    /// Replays `text`, and notes in `proof` whether it failed in the same way.
    fn attempt(
        &self,
        identity: &Identity,
        proof: &mut Proof,
        flags: &[String],
        text: &[u8],
    ) -> Option<Replayed> {
        let limit = match identity.kind {
            FailureKind::Hang => self.elapsed.clamp(SHORTEST_LIMIT, LONGEST_HANG),
            _ => PATIENCE + 3 * self.elapsed,
        };
        let replayed = self.replayer(&proof.tool).replay(flags, text, limit);
        if self.is_stopped() {
            proof.remarks.push("the replay was interrupted".into());
            return None;
        }
        let replayed = replayed
            .inspect_err(|error: &LaunchError| proof.remarks.push(error.to_string()))
            .ok()?;
        proof.verified =
            Some(replayed.identity.as_ref().is_some_and(|it| identity.is_repeated_by(it)));
        Some(replayed)
    }

    /// A smaller reproducer with the same signature, or why there is none.
    pub fn reduce(
        &self,
        proof: &Proof,
        details: &Details,
        progress: &dyn Fn(Progress),
    ) -> Result<Reduced, String> {
        let Some((index, Replayed { identity: Some(wanted), elapsed, .. })) = &proof.chosen else {
            return Err(match proof.pipeline {
                Some(_) => "only a reproducer that has been verified can be reduced".into(),
                None => "only a failure in a pass can be reduced".into(),
            });
        };
        let case = details.texts.candidates[*index].case.as_ref().ok_or("it was not asked for")?;
        let limit = if wanted.kind == FailureKind::Hang {
            SHORTEST_LIMIT
        } else {
            SHORTEST_LIMIT + 4 * *elapsed
        };
        let still_fails = |text: &str| {
            let replayed = self.replayer(&proof.tool).replay(&proof.flags, text.as_bytes(), limit);
            let identity =
                replayed.ok().and_then(|replayed| replayed.identity).filter(|_| !self.is_stopped());
            identity.is_some_and(|it| (it.kind, &it.signature) == (wanted.kind, &wanted.signature))
        };
        let reduced =
            case.as_ref().map_err(ToString::to_string)?.reduce(&still_fails, self.stop, progress);
        reduced.ok_or_else(|| "it does not fail in the same way every time".into())
    }

    /// The command that replays the proof, or its reduction, from `file`.
    pub fn command(&self, proof: &Proof, file: &Path) -> String {
        self.replayer(&proof.tool).spelled(&proof.flags, Some(file).filter(|_| proof.takes_file))
    }

    fn replayer<'a>(&'a self, tool: &'a Invocation) -> Replayer<'a> {
        Replayer {
            knowledge: self.knowledge.clone(),
            tool,
            scratch: &self.scratch,
            stop: self.stop,
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.load(std::sync::atomic::Ordering::Relaxed)
    }
}
