//! The report as one screen.

use std::fmt::{self, Display, Formatter, Write};
use std::path::Path;

use super::backtrace::{FUNCTION_WIDTH, FrameRow};
use super::report::{CrashReport, OpReport, PassReport, ThreadReport};
use super::source::{Build, SourceLine};
use super::summary::certainty;
use crate::escape::shell_words;
use crate::print::{Page, Report, clip, short_pattern_name, shorten};
use crate::runtime::cxx;

const LABEL: usize = 11;
const WIDTH: usize = 400;
const CANDIDATES: usize = 3;
/// How many threads besides the culprit are shown, and how many frames of each kind.
const OTHER_THREADS: usize = 3;
const CULPRIT_FRAMES: usize = 16;
const OTHER_FRAMES: usize = 4;
const VARIABLES: usize = 10;
/// Functions that only pass a call on.
const PLUMBING: [&str; 6] = [
    "llvm::function_ref",
    "std::_Function_handler<",
    "std::function<",
    "std::__invoke",
    "llvm::detail::UniqueFunctionBase<",
    "llvm::unique_function<",
];

impl Report for CrashReport {
    fn write(&self, f: &mut Page) -> fmt::Result {
        let mut signal = self.signal.clone().unwrap_or_else(|| match self.threads.is_empty() {
            true => f.mark("unknown: the core has lost its threads"),
            false if self.breakpoint => "none; the process was stopped at a breakpoint".into(),
            false => "none; the process was stopped".into(),
        });
        signal.extend(self.fault_address.map(|address| format!(" at {address}")));
        signal.extend(self.cause.map(|cause| format!(" ({cause})")));
        if !self.is_error {
            field(f, "Signal", signal)?;
        }
        if let Some(message) = &self.message {
            field(
                f,
                "Message",
                clip(f.cite(message), 2 * WIDTH).replace('\n', &format!("\n{:LABEL$}", "")),
            )?;
        }
        if !self.command_line.is_empty() {
            let words: Vec<_> = self.command_line.iter().map(|word| f.cite(word)).collect();
            field(f, "Command", clip(&shell_words(&words), WIDTH))?;
        }
        self.builds.iter().try_for_each(|build| field(f, "Build", build))?;
        field(f, "Signature", &self.signature)?;
        // Without Python, the function is plain from the op.
        if let Some(kernel) =
            self.kernel.as_ref().filter(|it| it.inferred || !self.python.is_empty())
        {
            let how = if kernel.inferred {
                " (inferred: the only function of the IR that is alive)"
            } else {
                ""
            };
            field(f, "Kernel", format!("{}{how}", kernel.name))?;
        }
        super::python::write(f, &self.python)?;
        self.python_unknown
            .iter()
            .try_for_each(|why| field(f, "Python", format!("unknown: {why}")))?;

        let (mut busy, idle): (Vec<_>, Vec<_>) = self.threads.iter().partition(|it| it.busy);
        busy.sort_by_key(|thread| (!thread.culprit, thread.op.is_none()));
        let hidden = busy.split_off(busy.len().min(1 + OTHER_THREADS));
        for thread in busy {
            writeln!(f)?;
            thread.write(f)?;
        }
        let rest: Vec<_> = [(hidden.len(), "busy"), (idle.len(), "waiting")]
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .map(|(count, state)| format!("{count} {state}"))
            .collect();
        if !rest.is_empty() {
            writeln!(f, "\nOther threads: {}", rest.join(", "))?;
        }
        Ok(())
    }
}

impl Report for ThreadReport {
    fn write(&self, f: &mut Page) -> fmt::Result {
        writeln!(f, "Thread {}{}", self.tid, if self.faulted { " (took the signal)" } else { "" })?;
        match (&self.pass, &self.why_pass_is_unknown) {
            (Some(pass), _) => field(f, "  Pass", pass.text(f))?,
            (None, Some(why)) => field(f, "  Pass", f.mark(format!("unknown: {why}")))?,
            (None, None) if self.culprit => field(f, "  Pass", "none")?,
            (None, None) => {}
        }
        self.outer_passes.iter().try_for_each(|pass| field(f, "  Within", pass.text(f)))?;
        if let Some(task) = self.task {
            field(f, "  While", task.words())?;
        }
        if let Some(pattern) = &self.pattern {
            field(f, "  Pattern", clip(&short_pattern_name(pattern), WIDTH / 2))?;
        }
        if let Some(suspect) = &self.op {
            let function = suspect.op.function.as_ref().map(|it| format!(" in {it}"));
            let certainty = certainty(suspect.known);
            field(
                f,
                "  Op",
                format!("{}{} ({certainty})", suspect.op.text(f), function.unwrap_or_default()),
            )?;
            if self.culprit {
                suspect.before.iter().try_for_each(|line| writeln!(f, "      {}", f.cite(line)))?;
                suspect.text.iter().try_for_each(|line| writeln!(f, "    > {}", f.cite(line)))?;
                suspect.after.iter().try_for_each(|line| writeln!(f, "      {}", f.cite(line)))?;
                field(f, "  Why", &suspect.op.reason)?;
                let label = if suspect.known { "  Related" } else { "  Or" };
                self.candidates
                    .iter()
                    .take(CANDIDATES)
                    .try_for_each(|op| field(f, label, op.text(f)))?;
            }
        }
        self.unseen.iter().try_for_each(|what| field(f, "  Unseen", what))?;
        self.source.iter().try_for_each(|source| source.write(f))?;
        self.stack(f)
    }
}

impl ThreadReport {
    fn stack(&self, f: &mut Page) -> fmt::Result {
        let limit = if self.culprit { CULPRIT_FRAMES } else { OTHER_FRAMES };
        let name = |row: &FrameRow| row.function.as_deref().map(shorten);
        let is_plumbing = |row: &FrameRow| {
            name(row).is_some_and(|name| PLUMBING.iter().any(|it| name.starts_with(it)))
        };
        let (mut last, mut variables) = (0, Vec::new());
        let is_standard = |row: &FrameRow| name(row).is_some_and(|name| cxx::is_standard(&name));
        // Of the standard library, only what the program called; if inlined, only where it faulted.
        let is_telling = |&(index, row): &(usize, &FrameRow)| {
            let caller = self.frames.get(index + 1).filter(|it| row.inlined || !it.inlined);
            let is_inner = || caller.is_some_and(is_standard);
            let is_detail = is_standard(row) && (row.inlined && row.number > 0 || is_inner());
            let is_fault = row.number == 0 && !row.inlined;
            is_fault || !is_detail && (row.number == 0 || !is_plumbing(row))
        };
        for (_, row) in self.frames.iter().enumerate().filter(is_telling).take(limit) {
            writeln!(f, "  {row}")?;
            last = row.number;
            // A handle that is passed down is shown once.
            for variable in &row.variables {
                let line = format!("{} = {}", variable.name, variable.value.text);
                if variables.len() < VARIABLES && !variables.contains(&line) {
                    writeln!(f, "           {} = {}", variable.name, f.cite(&variable.value))?;
                    variables.push(line);
                }
            }
            // What runs the pass is the same in every report.
            if self.pass.is_some() && name(row).is_some_and(|it| it.ends_with("PassAdaptor::run")) {
                break;
            }
        }
        match (self.frames.last().is_some_and(|row| row.number > last), &self.truncated) {
            (true, _) => writeln!(f, "  ... {} frames in all", self.frame_count),
            (false, Some(why)) => writeln!(f, "  ... {why}"),
            (false, None) => Ok(()),
        }
    }
}

impl Display for FrameRow {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:<5} ", format!("#{}", self.number))?;
        match (&self.function, self.module.as_ref().zip(self.offset)) {
            (Some(function), _) => f.write_str(&clip(&shorten(function), FUNCTION_WIDTH))?,
            (None, Some((module, offset))) => write!(f, "{module}+{offset}")?,
            (None, None) => write!(f, "{}", self.address)?,
        }
        let file = self.file.as_ref().and_then(|file| Path::new(file).file_name());
        if let Some((file, line)) = file.zip(self.line) {
            write!(f, " at {}:{line}", file.display())?;
        }
        for (applies, note) in [(self.inlined, "inlined"), (self.guessed, "a guess")] {
            if applies {
                write!(f, " ({note})")?;
            }
        }
        match self.count {
            1 => Ok(()),
            count => write!(f, " (recurs {count} times)"),
        }
    }
}

impl PassReport {
    fn text(&self, page: &Page) -> String {
        let pass = &self.name;
        let called = pass.pipeline.as_ref().or(pass.argument.as_ref()).or(pass.name.as_ref());
        let called = called.cloned().unwrap_or_else(|| page.mark("unnamed"));
        // MLIR prints a space for each list option that has its default.
        let words: Vec<_> = called.split_whitespace().collect();
        let called = clip(&words.join(" ").replace("{ ", "{"), WIDTH);
        let class = pass.name.as_ref().filter(|_| pass.argument.is_some());
        let class = class.map(|name| format!(" ({})", shorten(name))).unwrap_or_default();
        let inferred = if self.inferred { " (inferred)" } else { "" };
        format!("{called}{class} on {}{inferred}", self.anchor)
    }
}

impl OpReport {
    fn text(&self, page: &Page) -> String {
        let place = match &self.position {
            Some(position) => clip(position, WIDTH / 2),
            None => page.cite(&self.short_location).into(),
        };
        let state = match self.address {
            None => "unfinished ",
            Some(_) if self.erased => "erased ",
            Some(_) => "",
        };
        format!("{state}{} at {place}", self.name)
    }
}

impl Report for SourceLine {
    fn write(&self, f: &mut Page) -> fmt::Result {
        let Self { file, line, column, text, caret } = self;
        field(f, "  Source", format!("{}:{line}:{column}", clip(file, WIDTH / 2)))?;
        writeln!(f, "      {text}")?;
        caret.iter().try_for_each(|&at| writeln!(f, "      {:at$}^", ""))
    }
}

impl Display for Build {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.module)?;
        self.release.iter().try_for_each(|release| write!(f, ", closest to MLIR {release}"))?;
        self.build_id.iter().try_for_each(|id| write!(f, ", build id {id}"))
    }
}

pub fn field(f: &mut impl Write, label: &str, value: impl Display) -> fmt::Result {
    writeln!(f, "{:<LABEL$}{value}", format!("{label}:"))
}
