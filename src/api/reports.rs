//! Answers about a whole stop. Each displays as the command's text, and serialises as its JSON.

use std::fmt;
use std::io::Write;

use serde::Serialize;

use super::outcome::write_remarks;
use super::{Cause, ErrorKind, Object, Operation, PrintOptions, Result, Stop};
use crate::discover::NoRoots;
use crate::inspect::Answer;
use crate::message::{Term, message};
use crate::print::{Fidelity, Report};
use crate::target::Addr;
use crate::{inspect, reproduce, triage};

impl Stop {
    /// Why the process died or where it stands, and each thread's pass, pattern, op and stack.
    /// It does not search the heap if a thread leads to the IR.
    pub fn crash(&self) -> Result<CrashReport> {
        self.crash_with(PrintOptions::new())
    }

    /// [`crash`](Self::crash), with its ops printed in another way.
    pub fn crash_with(&self, options: PrintOptions) -> Result<CrashReport> {
        let report = triage::CrashReport::of(&self.triage(), self.renderer_for(options)?);
        // If no thread leads to any IR, say whether there is some that could have been read.
        if self.snapshot().contexts().next().is_none()
            && let Err(why) = self.all_roots()
            && why.kind() != ErrorKind::Ended
        {
            self.warn(why.message().clone());
        }
        self.answer(report.gap.clone(), report).map(CrashReport)
    }

    /// Looks for broken links and dangling values in `ops` and all inside them. These are what
    /// MLIR's verifier takes for granted. `options` say how the ops at fault are shown.
    pub fn check(&self, ops: &[Operation<'_>], options: PrintOptions) -> Result<CheckReport> {
        let report = inspect::Check::new(&inner(ops), self.pending(), self.renderer_for(options)?);
        self.answer(report.gap(), report).map(CheckReport)
    }

    /// Counts `ops` and all inside them by name and dialect, and lists their constants.
    pub fn stats(&self, ops: &[Operation<'_>]) -> Result<Stats> {
        let report = inspect::Stats::new(&inner(ops), self.renderer());
        self.answer(report.gap.clone(), report).map(Stats)
    }

    /// Describes each of [`Roots::All`].
    pub fn describe_roots(&self) -> Result<RootsReport> {
        let report = inspect::RootsReport::new(&self.all_roots()?, self.renderer());
        self.answer(report.gap.clone(), report).map(RootsReport)
    }

    /// The modules, contexts and dialects that were found, and where each layout came from, with
    /// its evidence.
    pub fn info(&self) -> Result<Info> {
        // Looking for roots is what finds the contexts. That there are none is itself news.
        for root in self.all_roots().into_iter().flatten() {
            self.renderer().gather_evidence(root.op);
        }
        self.answer(None, inspect::Info::new(self.snapshot())).map(Info)
    }

    /// A file that should fail as the process did, for `mlir-opt --run-reproducer`. Without
    /// `root`, its IR is the copy that crash recovery keeps, or else the input file, or else the
    /// root that the process was working on. Locations are always printed, since passes read them.
    pub fn reproducer<'s>(
        &'s self,
        root: Option<Operation<'s>>,
        options: PrintOptions,
    ) -> Result<Reproducer<'s>> {
        let (triage, renderer) = (self.triage(), self.renderer_for(options.locations(true))?);
        let chosen = root.and_then(|op| op.inner.ancestors().last());
        // A parser may have crashed before it made any op.
        let roots = if chosen.is_none() { self.all_roots() } else { Ok(Vec::new()) };
        let (all, core) = (roots.as_deref().unwrap_or_default(), self.setup.core.get());
        match reproduce::Reproducer::new(&triage, renderer, all, chosen, core.map(|it| &**it)) {
            Some(it) => Ok(Reproducer(self, self.answer(triage.why_pass_is_unknown(), it)?)),
            None => Err(roots.err().unwrap_or_else(|| NoRoots::NoOperations.public())),
        }
    }

    /// The dense constant that `object` is, or that its op holds. No data is read yet.
    pub fn tensor<'s>(&'s self, object: impl Into<Object<'s>>) -> Result<Tensor<'s>> {
        let object = object.into();
        let entity = object.entity().ok_or_else(|| {
            let problem = format!("no MLIR object is at {}; ", Addr(object.address()));
            self.not_found(message![problem, Term::Stats, " lists the constants"])
        });
        let tensor = entity.and_then(|entity| inspect::Tensor::of(entity).map_err(Cause::public));
        Ok(Tensor(self, self.settled(tensor)?))
    }
}

fn inner<'s>(ops: &[Operation<'s>]) -> Vec<crate::ir::Operation<'s>> {
    ops.iter().map(|op| op.inner).collect()
}

macro_rules! reports {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        ///
        /// It displays as that command's text, and serialises as its JSON.
        #[derive(Serialize)]
        #[serde(transparent)]
        pub struct $name(pub(crate) Answer<$inner>);

        impl $name {
            /// Why only a part could be read, a clause for each reason. Empty if all was.
            pub fn incomplete(&self) -> &[String] {
                &self.0.incomplete
            }

            /// Whether its text holds a mark, or it is incomplete.
            pub fn fidelity(&self) -> Fidelity {
                self.0.text().fidelity
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0.text().text)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

reports! {
    /// What `irdump crash` tells, from [`Stop::crash`].
    CrashReport(triage::CrashReport);
    /// What `irdump check` tells, from [`Stop::check`].
    CheckReport(inspect::Check);
    /// What `irdump stats` tells, from [`Stop::stats`].
    Stats(inspect::Stats);
    /// What `irdump roots` tells, from [`Stop::describe_roots`].
    RootsReport(inspect::RootsReport);
    /// What `irdump info` tells, from [`Stop::info`].
    Info(inspect::Info);
}

impl CrashReport {
    /// Such as `SIGSEGV`. `None` if the process was only stopped.
    pub fn signal(&self) -> Option<&str> {
        self.0.signal.as_deref()
    }

    /// The process's last words, such as the text of a failed assertion.
    pub fn message(&self) -> Option<&str> {
        Some(&self.0.message.as_ref()?.text)
    }

    /// A name for the bug that is the same for every core of it: `SIGSEGV/canonicalize/1f0c83d2`.
    pub fn signature(&self) -> &str {
        &self.0.signature
    }

    /// The flag of the pass that was running, without its dashes, or else the pass's name.
    pub fn pass(&self) -> Option<&str> {
        let pass = &self.culprit()?.pass.as_ref()?.name;
        pass.argument.as_deref().or(pass.name.as_deref())
    }

    /// The pattern that was being applied.
    pub fn pattern(&self) -> Option<&str> {
        self.culprit()?.pattern.as_deref()
    }

    /// The address of the likeliest op, for [`Stop::object_at`]. The op may have been erased.
    pub fn op_address(&self) -> Option<u64> {
        Some(self.culprit()?.op.as_ref()?.op.address?.0)
    }

    fn culprit(&self) -> Option<&triage::ThreadReport> {
        self.0.threads.iter().find(|thread| thread.culprit)
    }
}

/// One thing that [`Stop::check`] found.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Fault<'r> {
    /// Such as `use-of-erased` or `null-operand`.
    pub kind: &'static str,
    /// What is wrong, in a line.
    pub message: &'r str,
    /// Of the op at fault, for [`Stop::object_at`].
    pub op_address: u64,
}

impl CheckReport {
    /// The first hundred faults of each kind. There are none if the IR is sound.
    pub fn faults(&self) -> impl ExactSizeIterator<Item = Fault<'_>> {
        self.0.faults().map(|(kind, message, op)| Fault { kind, message, op_address: op.0 })
    }
}

impl Stats {
    /// Each op's name with how many there are, the most frequent first.
    pub fn ops(&self) -> impl ExactSizeIterator<Item = (&str, usize)> {
        self.0.ops()
    }
}

/// A file for `mlir-opt --run-reproducer`, from [`Stop::reproducer`].
pub struct Reproducer<'s>(&'s Stop, Answer<reproduce::Reproducer<'s>>);

impl Reproducer<'_> {
    /// As `--pass-pipeline` takes it. Empty if the file has none, and the flags say it all.
    pub fn pipeline(&self) -> &str {
        &self.1.pipeline
    }

    /// What the tool needs besides the file.
    pub fn flags(&self) -> &[String] {
        &self.1.flags
    }

    /// Why it may not fail as the process did, such as that no pass was running.
    pub fn caveats(&self) -> impl Iterator<Item = &str> {
        self.1.gap.iter().map(String::as_str)
    }

    /// Writes the file. One with a mark does not parse.
    pub fn write(&self, mut out: impl Write + Send) -> Result<Fidelity> {
        let written = write_remarks(&self.1.incomplete, &mut out);
        let written = written.and_then(|()| self.1.report.write(&mut out));
        let fidelity = self.0.settled(written.map_err(Cause::public))?;
        Ok(if self.1.incomplete.is_empty() { fidelity } else { Fidelity::Incomplete })
    }

    pub(crate) fn collect(&self) -> Result<Answer<Collected<'_>>> {
        let mut text = Vec::new();
        let exact = self.write(&mut text)? == Fidelity::Exact;
        let text = String::from_utf8_lossy(&text).into_owned();
        let report = Collected { pipeline: self.pipeline(), flags: self.flags(), text, exact };
        Ok(Answer { report, incomplete: self.1.incomplete.clone() })
    }
}

/// A whole reproducer, as its JSON has it.
#[derive(Serialize)]
pub(crate) struct Collected<'r> {
    pipeline: &'r str,
    flags: &'r [String],
    pub text: String,
    pub exact: bool,
}

impl fmt::Debug for Reproducer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reproducer").field("pipeline", &self.pipeline()).finish_non_exhaustive()
    }
}

/// A dense constant as NumPy would hold it, from [`Stop::tensor`].
#[derive(Serialize)]
#[serde(transparent)]
pub struct Tensor<'s>(#[serde(skip)] &'s Stop, inspect::Tensor<'s>);

impl Tensor<'_> {
    /// As NumPy spells it, such as `<f4`.
    pub fn dtype(&self) -> &str {
        &self.1.dtype
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[u64] {
        &self.1.shape
    }

    /// How many bytes [`write_npy`](Self::write_npy) writes. A splat is written out in full.
    pub fn npy_size(&self) -> u64 {
        self.1.bytes
    }

    /// How NumPy's elements differ from the constant's, as where `bf16` is widened.
    pub fn notes(&self) -> &[String] {
        &self.1.notes
    }

    /// Streams it as a `.npy` file.
    pub fn write_npy(&self, mut out: impl Write) -> Result<()> {
        self.0.settled(self.1.write(&mut out).map_err(Cause::public))
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor")
            .field("dtype", &self.dtype())
            .field("shape", &self.shape())
            .finish()
    }
}
