//! The end of a report: its reproducer, the reduced one, and its files.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use serde::Serialize;

use super::folder::{self, Folder};
use super::report::WIDTH;
use crate::escape::printable_path;
use crate::print::{clip, count};
use crate::reproduce::{PUT_BACK, Proof, Prover, Verdict};
use crate::secrets::MASK;
use crate::triage::field;

#[derive(Default, Serialize)]
pub(super) struct Saved {
    pub reproducer: ReproducerReport,
    pub reduced: Option<ReducedReport>,
    #[serde(skip)]
    pub folder: Option<PathBuf>,
    /// The path of each, by its name.
    files: BTreeMap<&'static str, String>,
}

impl Saved {
    /// Notes the files of `folder`, with the report's own two.
    pub fn list(&mut self, folder: &Folder) {
        let names = folder.written.iter().copied().chain([folder::TEXT, folder::JSON]);
        self.files = names.map(|name| (name, printable_path(&folder.path.join(name)))).collect();
        self.folder = Some(folder.path.clone());
    }
}

#[derive(Default, Serialize)]
pub(super) struct ReproducerReport {
    pub verified: Option<bool>,
    similar: bool,
    /// That of the replay's failure.
    signature: Option<String>,
    pub pipeline: Option<String>,
    /// `None` if there is no reproducer, or no tool for it.
    pub command: Option<String>,
    /// In that last case, how one would be run.
    needs: Option<String>,
    pub remarks: Vec<String>,
}

impl ReproducerReport {
    pub fn of(prover: &Prover, proof: &Proof, command: String) -> Self {
        let failure = prover.key;
        let replayed =
            proof.replayed.as_ref().and_then(|it| it.keys.get(it.rank_of(failure).unwrap_or(0)));
        let (similar, mut remarks) = (proof.verdict == Verdict::Similar, proof.remarks.clone());
        if let Some(replayed) = replayed.filter(|it| similar && it.signature != failure.signature) {
            let (wanted, found) = (&failure.signature, &replayed.signature);
            remarks.insert(
                0,
                format!("the failure's signature is {wanted}, and the replay's {found}"),
            );
        }
        if prover.command_has_secret(proof) {
            remarks.push(format!("to replay it, put the secret back in place of {MASK}"));
        }
        let pipeline = proof.pipeline();
        if proof.has_secret() {
            remarks.push(PUT_BACK.into());
        }
        let verified = match proof.verdict {
            Verdict::Untried => None,
            verdict => Some(verdict == Verdict::Verified),
        };
        let signature = replayed.map(|it| it.signature.clone());
        let (command, needs) =
            if prover.lacks_tool() { (None, Some(command)) } else { (Some(command), None) };
        Self { verified, similar, signature, pipeline, command, needs, remarks }
    }
}

#[derive(Serialize)]
pub(super) struct ReducedReport {
    pub ops: usize,
    pub passes: usize,
    pub ops_before: usize,
    pub passes_before: usize,
    pub trials: usize,
    pub interrupted: bool,
    pub command: Option<String>,
}

impl Display for Saved {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(path) = &self.folder else { return Ok(()) };
        let ReproducerReport { verified, similar, pipeline, command, needs, remarks, .. } =
            &self.reproducer;
        let verdict = match (command.as_ref().or(needs.as_ref()), verified) {
            (None, _) => "none",
            (_, Some(true)) => "verified: it fails in the same way",
            _ if *similar => "similar: it fails in the same place, but in another way",
            (_, Some(false)) => "does not fail in the same way",
            (_, None) => "not verified: it could not be tried",
        };
        writeln!(f)?;
        field(f, "Repro", verdict)?;
        remarks.iter().try_for_each(|remark| field(f, "  Note", remark))?;
        pipeline.iter().try_for_each(|text| field(f, "  Passes", clip(text, 2 * WIDTH)))?;
        command.iter().try_for_each(|command| field(f, "  Replay", command))?;
        let tool = "an *-opt tool with this compiler's dialects and passes, to be run as";
        needs.iter().try_for_each(|command| field(f, "  Needs", format!("{tool}: {command}")))?;
        if let Some(reduced) = &self.reduced {
            let ReducedReport { ops, passes, ops_before, passes_before, trials, .. } = *reduced;
            let cut = if reduced.interrupted { ", until interrupted" } else { "" };
            let sizes = format!(
                "from {ops_before} to {}, and from {passes_before} to {passes} of the passes",
                count(ops, "op")
            );
            field(f, "Reduced", format!("{sizes}, in {}{cut}", count(trials, "trial")))?;
            reduced.command.iter().try_for_each(|command| field(f, "  Replay", command))?;
        }
        let others =
            self.files.keys().copied().filter(|&name| name != folder::TEXT && name != folder::JSON);
        let names: Vec<_> = [folder::TEXT, folder::JSON].into_iter().chain(others).collect();
        field(f, "Files", format!("{} in {}", names.join(", "), printable_path(path)))
    }
}
