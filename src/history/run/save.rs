//! Fills the folder. The report is written before each step that may take long or fail, so that
//! what is known is never lost.

use std::cell::{Cell, OnceCell};
use std::io;

use super::RunFiles;
use super::folder::{self, Folder};
use super::incident::{Details, Identity};
use super::proof::{Proof, Prover};
use super::report::{FailureReport, ReducedReport, ReproducerReport};
use crate::escape::printable_path;
use crate::history::reduce::Progress;
use crate::progress::Observer;

pub struct Saving<'a> {
    pub files: &'a RunFiles,
    pub prover: Prover<'a>,
    pub observer: &'a Observer,
    pub identity: &'a Identity,
    pub details: &'a Details,
}

impl Saving<'_> {
    pub fn save(&self, report: &mut FailureReport) -> io::Result<()> {
        self.fill(report).map_err(|error| {
            let folder = printable_path(&self.files.folder);
            io::Error::new(error.kind(), format!("cannot write to {folder}: {error}"))
        })
    }

    fn fill(&self, report: &mut FailureReport) -> io::Result<()> {
        let Self { files, details, .. } = *self;
        let optional = [(folder::CORE, files.core), (folder::REDUCED, files.reduce)];
        let unused: Vec<_> = optional.into_iter().filter(|it| !it.1).map(|it| it.0).collect();
        let mut folder = Folder::prepare(&files.folder, &unused, &details.invocation.files())?;
        if folder.is_diverted {
            let wanted = printable_path(&files.folder);
            report.remarks.push(format!("{wanted} has files of yours, which are left alone"));
        }
        write_report(&mut folder, report)?;
        for (name, text) in [(folder::BEFORE, &details.before), (folder::AFTER, &details.after)] {
            text.iter().try_for_each(|text| folder.write(name, text.as_bytes()))?;
        }
        write_report(&mut folder, report)?;

        let meter = self.observer.steps("replaying", 1);
        let proof = self.prover.prove(self.identity, details);
        drop(meter);
        match &proof {
            Some(proof) => {
                folder.write(folder::REPRODUCER, &proof.text[..])?;
                report.reproducer = ReproducerReport {
                    verified: proof.verified,
                    pipeline: proof.pipeline.clone(),
                    command: Some(
                        self.prover.command(proof, &folder.path.join(folder::REPRODUCER)),
                    ),
                    remarks: proof.remarks.clone(),
                };
            }
            None => report.reproducer.remarks.push("no IR was at hand, and no input file".into()),
        }
        write_report(&mut folder, report)?;

        if let Some(proof) = proof.as_ref().filter(|_| files.reduce) {
            self.reduce(proof, &mut folder, report)?;
            write_report(&mut folder, report)?;
        }
        details.core.iter().try_for_each(|core| {
            folder.write_core(core)?;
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
                folder.write(folder::REDUCED, reduced.file.text().as_bytes())?;
                report.reduced = Some(ReducedReport {
                    ops: reduced.ops,
                    passes: reduced.passes,
                    ops_before: first.get().map_or(reduced.ops, |first| first.ops),
                    passes_before: first.get().map_or(reduced.passes, |first| first.passes),
                    trials: reduced.trials,
                    interrupted: self.prover.is_stopped(),
                    command: self.prover.command(proof, &folder.path.join(folder::REDUCED)),
                });
            }
            Err(why) => report.reproducer.remarks.push(format!("not reduced: {why}")),
        }
        Ok(())
    }
}

fn write_report(folder: &mut Folder, report: &mut FailureReport) -> io::Result<()> {
    (report.folder, report.files) = (Some(folder.path.clone()), folder.written.clone());
    folder.write(folder::TEXT, report.to_string().as_bytes())?;
    folder.write_json(|files| {
        report.files = files;
        let mut text = Vec::new();
        crate::report::write_json(&mut text, report).map(|()| text)
    })
}
