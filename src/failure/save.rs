//! Fills the folder. The report is written before each step that may take long or fail, so that
//! what is known is never lost.

use std::cell::{Cell, OnceCell};
use std::io::{self, Seek};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use super::Runner;
use super::examine::Details;
use super::folder::{self, Folder};
use super::report::FailureReport;
use super::saved::{ReducedReport, ReproducerReport};
use super::watch::{Watch, WatchOptions, Watched};
use crate::control::{LaunchError, Remote, Subject};
use crate::escape::printable_path;
use crate::events::{Listener, SymbolCache, follow};
use crate::reproduce::reduce::Progress;
use crate::reproduce::{
    Invocation, Proof, Prover, REDUCED, REPRODUCER, ReplayEnd, Verdict, stand_in,
};
use crate::save::Scratch;
use crate::triage::FailureKey;

impl Runner<'_> {
    /// Writes the files of a failure, if they are wanted. The command began at `began`.
    pub(super) fn save(
        &self,
        report: &mut FailureReport,
        key: &FailureKey,
        details: &Details,
        (began, elapsed): (SystemTime, Duration),
    ) -> io::Result<()> {
        let Some(files) = &self.files else { return Ok(()) };
        let (failed, texts) = (&details.invocation, &details.texts);
        let mut fill = || {
            let mut folder = Folder::create(&files.folder)?;
            write_report(&mut folder, report)?;
            for (name, text) in [(folder::BEFORE, &texts.before), (folder::AFTER, &texts.after)] {
                text.iter().try_for_each(|text| folder.write(name, |out| text.write_to(out)))?;
            }
            write_report(&mut folder, report)?;

            // Not in TMPDIR: where there is room for the report, there is room to try it.
            let scratch = Scratch::inside(&folder.path)?;
            let (symbols, stop) = (&self.symbols, self.remote.cancelled());
            let stand_in = stand_in(failed, &texts.candidates, files.opt.as_deref());
            let prover = Prover {
                watch: &|command, limit| {
                    watch_replay(symbols, stop, command, limit, |follow| follow(Vec::new()))
                },
                key,
                failed,
                candidates: &texts.candidates,
                input: texts.input.as_ref(),
                has_opt: files.opt.is_some(),
                unconfined: files.unconfined,
                stand_in: stand_in.as_ref(),
                copy: texts.copy.as_ref(),
                scratch: scratch.path(),
                began,
                elapsed,
                stop,
            };
            let reduces = files.reduce && (report.is_chief || !report.expected);
            self.reproduce(&prover, reduces, &mut folder, report)?;
            texts.core.iter().try_for_each(|mut core| {
                core.rewind()?;
                folder.write(folder::CORE, |out| io::copy(&mut core, out).map(drop))?;
                write_report(&mut folder, report)
            })
        };
        fill().map_err(|error| {
            let folder = printable_path(&files.folder);
            io::Error::new(error.kind(), format!("cannot write to {folder}: {error}"))
        })
    }

    fn reproduce(
        &self,
        prover: &Prover,
        reduces: bool,
        folder: &mut Folder,
        report: &mut FailureReport,
    ) -> io::Result<()> {
        let meter = self.observer.steps("replaying", 1);
        let tools = match prover.has_opt || prover.failed.driver.is_some() && !prover.lacks_tool() {
            true => Vec::new(),
            false => prover.failed.tools_beside(!prover.candidates.is_empty()),
        };
        let tools: Vec<_> = tools.iter().map(|path| Invocation::of_tool(path)).collect();
        let (prover, proof) = &prove(*prover, &tools, folder)?;
        drop(meter);
        let Some(proof) = proof else {
            report.saved.reproducer.remarks.push("no IR was at hand, and no input file".into());
            return write_report(folder, report);
        };
        folder.written.insert(REPRODUCER);
        let command = prover.command(proof, &folder.path.join(REPRODUCER));
        report.saved.reproducer = ReproducerReport::of(prover, proof, command);
        write_report(folder, report)?;
        if report.is_chief || !report.expected {
            report.causes = self.find_causes(prover, proof, &report.crash);
            write_report(folder, report)?;
        }
        if reduces {
            self.reduce(prover, proof, folder, report)?;
            write_report(folder, report)?;
        }
        Ok(())
    }

    fn reduce(
        &self,
        prover: &Prover,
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
        match prover.reduce(proof, &progress) {
            Ok(reduced) => {
                folder.write(REDUCED, |out| reduced.file.write(out))?;
                report.saved.reduced = Some(ReducedReport {
                    ops: reduced.ops,
                    passes: reduced.passes,
                    ops_before: first.get().map_or(reduced.ops, |first| first.ops),
                    passes_before: first.get().map_or(reduced.passes, |first| first.passes),
                    trials: reduced.trials,
                    interrupted: prover.is_stopped(),
                    command: (!prover.lacks_tool())
                        .then(|| prover.command(proof, &folder.path.join(REDUCED))),
                });
            }
            Err(why) => report.saved.reproducer.remarks.push(format!("not reduced: {why}")),
        }
        Ok(())
    }
}

/// Uses the first of `tools` with which the reproducer is verified, or else `prover` as it is.
fn prove<'a>(
    prover: Prover<'a>,
    tools: &'a [Invocation],
    folder: &Folder,
) -> io::Result<(Prover<'a>, Option<Proof<'a>>)> {
    for tool in tools {
        let prover = Prover { stand_in: Some(tool), has_opt: true, ..prover };
        let proof = prover.prove(&folder.path)?;
        if proof.as_ref().is_some_and(|it| it.verdict == Verdict::Verified) {
            return Ok((prover, proof));
        }
    }
    Ok((prover, prover.prove(&folder.path)?))
}

/// Follows a replay with these listeners too.
pub(super) type FollowReplay<'a> =
    dyn FnMut(Vec<&mut dyn Listener>) -> Result<ReplayEnd, LaunchError> + 'a;

/// Has `work` follow one replay as the command was followed, collecting only the keys of its failures.
pub(super) fn watch_replay<T: Send>(
    symbols: &Arc<SymbolCache>,
    stop: &AtomicBool,
    subject: Subject,
    limit: Duration,
    work: impl FnOnce(&mut FollowReplay) -> Result<T, LaunchError> + Send,
) -> Result<T, LaunchError> {
    let mut subject = Some(subject);
    crate::parallel::on_own_thread(|| {
        work(&mut |others| {
            let options =
                WatchOptions { timeout: Some(limit), collect: None, stop: Some(stop), warn: &drop };
            let mut watch = Watch::new(options);
            let mut listeners: Vec<_> =
                others.into_iter().map(|it| it as &mut dyn Listener).collect();
            listeners.push(&mut watch);
            subject.take().map_or(Ok(()), |it| {
                follow(it, Remote::default(), symbols.clone(), &mut listeners)
            })?;
            let Watched { status, timed_out, elapsed, failures, .. } = watch.into_watched();
            let keys = failures.into_iter().map(|it| it.failure.key).collect();
            Ok(ReplayEnd { keys, status, timed_out, elapsed })
        })
    })?
}

/// Writes the report as it stands, and makes the chief one that which the names in `DIR` lead to.
fn write_report(folder: &mut Folder, report: &mut FailureReport) -> io::Result<()> {
    loop {
        report.saved.list(folder);
        folder.write(folder::TEXT, |out| out.write_all(report.to_string().as_bytes()))?;
        folder.write(folder::JSON, |out| {
            let mut text = Vec::new();
            crate::inspect::write_json(&mut text, report)?;
            out.write_all(&text)
        })?;
        if report.is_chief {
            folder.make_latest();
        }
        if folder.remarks.iter().all(|remark| report.remarks.contains(remark)) {
            return Ok(());
        }
        report.remarks.retain(|remark| !folder.remarks.contains(remark));
        report.remarks.extend(folder.remarks.iter().cloned());
    }
}
