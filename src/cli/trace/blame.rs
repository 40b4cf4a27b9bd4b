//! `irdump blame`.

use std::io::Write;

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::margin::Margin;
use super::paint::{self, width};
use super::{TraceFile, ViewArgs};
use crate::api::output::streamed;
use crate::api::trace::{Ir, Origin, Sources};
use crate::api::{Fidelity, FilePosition};
use crate::cli::args::Options;
use crate::cli::{Error, Output};

#[derive(Args)]
pub struct BlameArgs {
    #[command(flatten)]
    trace: TraceFile,
    /// The IR after this step, not at the end
    step: Option<String>,
    /// The IR at the end of this compilation, by its name or its number in `irdump log --units`
    #[arg(long, value_name = "UNIT", conflicts_with = "step")]
    unit: Option<String>,
    /// Above the ops, the source lines that their locations name
    #[arg(long)]
    source: bool,
    /// Each pass and pattern in full in the margin, however wide that makes it
    #[arg(long)]
    wide: bool,
    /// Each op's id, for `irdump lineage --op`
    #[arg(long)]
    ids: bool,
    #[command(flatten)]
    view: ViewArgs,
}

pub fn run(args: BlameArgs, options: &Options, out: &mut Output) -> Result<Fidelity, Error> {
    let (trace, paint) = &args.trace.open()?;
    let step = args.step.map(|step| trace.find_step(&step)).transpose()?;
    let is_last = step.is_none() && args.unit.is_none();
    let mut ir = trace.blame(step, &args.view.view(options).unit(args.unit))?;
    if is_last && let Some(which) = trace.which_unit_is_last()? {
        ir.warnings.push(format!("{which}; `irdump log --units` lists them, and --unit names one"));
    }
    let mut sources = Sources::default();
    for position in ir.ops.iter().filter(|_| args.source).filter_map(|op| op.position()) {
        sources.line(&position.file, position.line);
    }
    ir.warnings.extend(sources.warnings());
    let warnings = super::warnings(trace, &ir.warnings);
    if out.wants_json {
        #[derive(Serialize)]
        struct Blame<'a, T> {
            ops: T,
            warnings: Vec<&'a String>,
        }
        let op = |index: usize| {
            let mut fields = op_json(&ir, index);
            if args.source {
                let source = |it: FilePosition| json!({ "text": sources.line(&it.file, it.line), "file": it.file, "line": it.line });
                fields["source"] = ir.ops[index].position().map(source).into();
            }
            fields
        };
        let ops = streamed((0..ir.ops.len()).map(op));
        out.json(&Blame { ops, warnings })?;
        return Ok(ir.fidelity);
    }
    let margin = Margin::new(trace, &ir, args.wide);
    let id_width = width(ir.ops.iter().map(|op| op.id.to_string()), 20) + 1;
    let start_line = |out: &mut Output, index: Option<usize>| {
        if args.ids {
            let id = index.map(|index| format!("#{}", ir.ops[index].id)).unwrap_or_default();
            paint.text(out, paint::DIM, format_args!("{id:<id_width$} "))?;
        }
        margin.write(index, *paint, out)
    };
    let mut shown = None;
    for ((at, line), owner) in ir.text.lines().enumerate().zip(ir.owners()) {
        let first = owner.filter(|&index| ir.ops[index].lines.start == at);
        if let Some(index) = first.filter(|_| args.source) {
            let position = ir.ops[index].position();
            let place = position.as_ref().map(|it| (it.file.clone(), it.line));
            if place != shown {
                let indent = &line[..line.len() - line.trim_start().len()];
                start_line(out, None)?;
                paint.line(
                    out,
                    paint::HUNK,
                    format_args!("{indent}// {}", source_line(position, &mut sources)),
                )?;
                shown = place;
            }
        }
        start_line(out, first)?;
        writeln!(out, "{line}")?;
    }
    margin.write_legend(*paint, out)?;
    Ok(ir.fidelity)
}

fn source_line(position: Option<FilePosition>, sources: &mut Sources) -> String {
    let Some(position) = position else { return "no source line".into() };
    let place =
        format!("{}:{}", position.file.rsplit('/').next().unwrap_or_default(), position.line);
    sources
        .line(&position.file, position.line)
        .map_or(place.clone(), |text| format!("{place}: {text}"))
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
