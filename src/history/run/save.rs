//! Fills the folder. The report is written before each step that may take long or fail, so that
//! what is known is never lost.

use std::cell::{Cell, OnceCell};
use std::io::{self, Seek};
use std::time::{Duration, SystemTime};

use super::folder::{self, Folder};
use super::incident::{Details, Identity};
use super::proof::{Proof, Prover};
use super::report::FailureReport;
use super::saved::{ReducedReport, ReproducerReport};
use super::{RunFiles, Runner};
use crate::escape::printable_path;
use crate::history::reduce::Progress;
use crate::progress::Observer;
use crate::save::Scratch;

struct Saving<'a> {
    files: &'a RunFiles,
    prover: Prover<'a>,
    observer: &'a Observer,
    identity: &'a Identity,
    details: &'a Details,
}

impl Runner<'_> {
    /// Writes the files of a failure, if they are wanted. The command began at `began`.
    pub(super) fn save(
        &self,
        report: &mut FailureReport,
        identity: &Identity,
        details: &Details,
        (began, elapsed): (SystemTime, Duration),
    ) -> io::Result<()> {
        let Some(files) = &self.files else { return Ok(()) };
        let (knowledge, scratch) = (self.knowledge.clone(), Scratch::new());
        let (opt, stop) = (files.opt.as_deref(), self.remote.cancelled());
        let prover = Prover { knowledge, opt, scratch, began, elapsed, stop };
        let saving = Saving { files, prover, observer: &self.observer, identity, details };
        saving.fill(report).map_err(|error| {
            let folder = printable_path(&files.folder);
            io::Error::new(error.kind(), format!("cannot write to {folder}: {error}"))
        })
    }
}

impl Saving<'_> {
    fn fill(&self, report: &mut FailureReport) -> io::Result<()> {
        let Self { files, details, .. } = *self;
        let mut folder = Folder::create(&files.folder)?;
        write_report(&mut folder, report)?;
        for (name, text) in
            [(folder::BEFORE, &details.texts.before), (folder::AFTER, &details.texts.after)]
        {
            text.iter()
                .try_for_each(|text| folder.write(name, |out| out.write_all(text.as_bytes())))?;
        }
        write_report(&mut folder, report)?;

        let meter = self.observer.steps("replaying", 1);
        let proof = self.prover.prove(self.identity, details);
        drop(meter);
        match &proof {
            Some(proof) => {
                folder.write(folder::REPRODUCER, |out| out.write_all(&proof.text))?;
                report.saved.reproducer = ReproducerReport {
                    verified: proof.verified,
                    pipeline: proof.pipeline.clone(),
                    command: Some(
                        self.prover.command(proof, &folder.path.join(folder::REPRODUCER)),
                    ),
                    remarks: proof.remarks.clone(),
                };
            }
            None => {
                report.saved.reproducer.remarks.push("no IR was at hand, and no input file".into())
            }
        }
        write_report(&mut folder, report)?;

        if let Some(proof) = proof.as_ref().filter(|_| files.reduce) {
            self.reduce(proof, &mut folder, report)?;
            write_report(&mut folder, report)?;
        }
        details.texts.core.iter().try_for_each(|mut core| {
            core.rewind()?;
            folder.write(folder::CORE, |out| io::copy(&mut core, out).map(drop))?;
            write_report(&mut folder, report)
        })
    }

    fn reduce(
        &self,
        proof: &Proof,
        folder: &mut Folder,
        report: &mut FailureReport,
    ) -> io::Result<()> {
        let (first, meter, shown) = (OnceCell::new(), OnceCell::new(), Cell::new(0));
        let progress = |now: Progress| {
            let total = first.get_or_init(|| now).ops;
            let done = total.saturating_sub(now.ops).max(shown.get());
            let meter = meter.get_or_init(|| self.observer.steps("reducing", total));
            meter.advance((done - shown.replace(done)) as u64);
        };
        match self.prover.reduce(proof, self.details, &progress) {
            Ok(reduced) => {
                folder
                    .write(folder::REDUCED, |out| out.write_all(reduced.file.text().as_bytes()))?;
                report.saved.reduced = Some(ReducedReport {
                    ops: reduced.ops,
                    passes: reduced.passes,
                    ops_before: first.get().map_or(reduced.ops, |first| first.ops),
                    passes_before: first.get().map_or(reduced.passes, |first| first.passes),
                    trials: reduced.trials,
                    interrupted: self.prover.is_stopped(),
                    command: self.prover.command(proof, &folder.path.join(folder::REDUCED)),
                });
            }
            Err(why) => report.saved.reproducer.remarks.push(format!("not reduced: {why}")),
        }
        Ok(())
    }
}

/// Writes the report as it stands, and makes it the one that the names in `DIR` lead to.
fn write_report(folder: &mut Folder, report: &mut FailureReport) -> io::Result<()> {
    loop {
        report.saved.list(folder);
        folder.write(folder::TEXT, |out| out.write_all(report.to_string().as_bytes()))?;
        folder.write(folder::JSON, |out| {
            let mut text = Vec::new();
            crate::report::write_json(&mut text, report)?;
            out.write_all(&text)
        })?;
        folder.make_latest();
        if folder.remarks.iter().all(|remark| report.remarks.contains(remark)) {
            return Ok(());
        }
        report.remarks.retain(|remark| !folder.remarks.contains(remark));
        report.remarks.extend(folder.remarks.iter().cloned());
    }
}
