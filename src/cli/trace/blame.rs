//! `irdump blame`.

use std::io::Write;

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::paint::{self, width};
use super::{TraceFile, ViewArgs};
use crate::api::Fidelity;
use crate::api::output::streamed;
use crate::api::trace::{Ir, Origin, Trace};
use crate::cli::args::Options;
use crate::cli::{Error, Output};

#[derive(Args)]
pub struct BlameArgs {
    #[command(flatten)]
    trace: TraceFile,
    /// The IR after this step, not at the end
    step: Option<String>,
    /// Each op's id, for `irdump lineage --op`
    #[arg(long)]
    ids: bool,
    #[command(flatten)]
    view: ViewArgs,
}

pub fn run(args: BlameArgs, options: &Options, out: &mut Output) -> Result<Fidelity, Error> {
    let (trace, paint) = &args.trace.open()?;
    let step = args.step.map(|step| trace.find_step(&step)).transpose()?;
    let ir = trace.blame(step, &args.view.view(options))?;
    let warnings = super::warnings(trace, &ir.warnings);
    if out.wants_json {
        #[derive(Serialize)]
        struct Blame<'a, T> {
            ops: T,
            warnings: Vec<&'a String>,
        }
        let ops = streamed((0..ir.ops.len()).map(|index| op_json(&ir, index)));
        out.json(&Blame { ops, warnings })?;
        return Ok(ir.fidelity);
    }
    let widen = |widths: [usize; 3], index| {
        let cells = cells(trace, &ir, index);
        [0, 1, 2].map(|column| width([&cells[column]], 64).max(widths[column]))
    };
    let [number, pass, how] = (0..ir.ops.len()).fold([0; 3], widen);
    let how = how + usize::from(how > 0);
    let id_width = width(ir.ops.iter().map(|op| op.id.to_string()), 20) + 1;
    for ((at, line), owner) in ir.text.lines().enumerate().zip(ir.owners()) {
        let first = owner.filter(|&index| ir.ops[index].lines.start == at);
        let [a, b, c] = first.map(|index| cells(trace, &ir, index)).unwrap_or_default();
        let is_input = first.is_some_and(|index| ir.author(index).pass.is_none());
        if args.ids {
            let id = first.map(|index| format!("#{}", ir.ops[index].id)).unwrap_or_default();
            paint.text(out, paint::DIM, format_args!("{id:<id_width$} "))?;
        }
        paint.text(out, paint::STEP, format_args!("{a:>number$} "))?;
        let style = if is_input { paint::DIM } else { paint::PLAIN };
        paint.text(out, style, format_args!("{b:<pass$} {c:<how$}"))?;
        paint.text(out, paint::DIM, "| ")?;
        writeln!(out, "{line}")?;
    }
    Ok(ir.fidelity)
}

/// The step, the pass, and the pattern with what else is to be said.
fn cells(trace: &Trace, ir: &Ir, index: usize) -> [String; 3] {
    let (origin, author) = (&ir.ops[index].origin, ir.author(index));
    let step = author.step.map(|step| step.to_string()).unwrap_or_default();
    let copied = origin.clone_of.as_ref().map(|(_, first)| match (first.step, &first.pass) {
        (Some(step), _) => format!("(clone of step {step}'s)"),
        (None, Some(pass)) => format!("(clone of {pass}'s)"),
        (None, None) => "(clone of the input's)".into(),
    });
    let note = if std::ptr::eq(origin, author) { copied } else { Some("(in place)".into()) };
    let how: Vec<_> = author
        .pattern
        .as_deref()
        .map(|name| trace.recording().pattern_text(name))
        .into_iter()
        .chain(note)
        .collect();
    let mark = if author.certain { "" } else { "?" };
    [format!("{mark}{step}"), author.pass.as_deref().unwrap_or("input").into(), how.join(" ")]
}

fn op_json(ir: &Ir, index: usize) -> Value {
    let (op, author) = (&ir.ops[index], ir.author(index));
    let origin = |it: &Origin| json!({ "step": it.step, "pass": it.pass, "pattern": it.pattern });
    json!({
        "name": op.name,
        "location": op.location,
        "step": author.step,
        "pass": author.pass,
        "pattern": author.pattern,
        "certain": author.certain,
        "id": op.id,
        "line": (!op.lines.is_empty()).then_some(op.lines.start + 1),
        "created": origin(&op.origin),
        "modified": op.origin.modified.as_deref().map(origin),
        "clone_of": op.origin.clone_of.as_ref().map(|(id, first)| json!({ "id": id, "created": origin(first) })),
    })
}
