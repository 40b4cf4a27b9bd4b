//! What `irdump blame` writes beside the lines of the IR.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use super::paint::{self, Paint, width};
use crate::api::trace::{Ir, Trace};

/// A margin that would be wider has a tag for each author, and a legend.
const WIDEST: usize = 56;
/// How much of the end of a pass's name then stands beside the tag.
const SHORT_NAME: usize = 18;

/// The step, the pass, and the pattern with what else is to be said.
type Cells = [String; 3];

pub struct Margin<'a> {
    ir: &'a Ir,
    /// What text calls each pattern.
    patterns: HashMap<&'a str, String>,
    widths: [usize; 3],
    /// The tag of each author, by its step's number and its cells. Empty if the margin has all of those.
    tags: BTreeMap<(Option<usize>, Cells), String>,
}

impl<'a> Margin<'a> {
    /// The margin of a trace without rewrites is always in full.
    pub fn new(trace: &Trace, ir: &'a Ir, is_wide: bool) -> Self {
        let mut patterns = HashMap::new();
        for name in (0..ir.ops.len()).filter_map(|index| ir.author(index).pattern.as_deref()) {
            patterns.entry(name).or_insert_with(|| trace.recording().pattern_text(name));
        }
        let mut margin = Self { ir, patterns, widths: [0; 3], tags: BTreeMap::new() };
        margin.measure();
        if !is_wide && trace.recording().rewrites && margin.widths.iter().sum::<usize>() > WIDEST {
            let shown = (0..ir.ops.len()).filter(|&index| !ir.ops[index].lines.is_empty());
            margin.tags = shown.map(|index| (margin.author(index), String::new())).collect();
            let mut counts = HashMap::<_, usize>::new();
            for ((_, [step, _, how]), tag) in &mut margin.tags {
                let count = counts.entry(step).or_default();
                *count += usize::from(!how.is_empty());
                *tag = format!("{step}{}", letters(if how.is_empty() { 0 } else { *count }));
            }
            margin.measure();
        }
        margin
    }

    fn measure(&mut self) {
        let widen = |widths: [usize; 3], index| {
            let cells = self.cells(index);
            [0, 1, 2].map(|column| width([&cells[column]], 64).max(widths[column]))
        };
        self.widths = (0..self.ir.ops.len()).fold([0; 3], widen);
    }

    /// For the first line of the op at this index, or for any other line.
    pub fn write(
        &self,
        index: Option<usize>,
        paint: Paint,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let [number, pass, how] = self.widths;
        let how = how + usize::from(how > 0);
        let [a, b, c] = index.map(|index| self.cells(index)).unwrap_or_default();
        let is_input = index.is_some_and(|index| self.ir.author(index).pass.is_none());
        paint.text(out, paint::STEP, format_args!("{a:>number$} "))?;
        let style = if is_input { paint::DIM } else { paint::PLAIN };
        paint.text(out, style, format_args!("{b:<pass$} {c:<how$}"))?;
        paint.text(out, paint::DIM, "| ")
    }

    pub fn write_legend(&self, paint: Paint, out: &mut impl Write) -> io::Result<()> {
        let entries =
            self.tags.iter().filter(|((_, cells), _)| cells[1] != "input" || !cells[2].is_empty());
        for (at, ((_, [_, pass, how]), tag)) in entries.enumerate() {
            let (gap, number) = (if at == 0 { "\n" } else { "" }, self.widths[0]);
            paint.text(out, paint::STEP, format_args!("{gap}{tag:>number$} "))?;
            writeln!(out, "{}", format!("{pass} {how}").trim_end())?;
        }
        Ok(())
    }

    fn cells(&self, index: usize) -> Cells {
        let author = self.author(index);
        match self.tags.get(&author) {
            Some(tag) => [tag.clone(), short_name(&author.1[1]), String::new()],
            None if self.tags.is_empty() => author.1,
            None => Cells::default(),
        }
    }

    fn author(&self, index: usize) -> (Option<usize>, Cells) {
        let (origin, author) = (&self.ir.ops[index].origin, self.ir.author(index));
        let step = author.step.map(|step| step.to_string()).unwrap_or_default();
        let copied = origin.clone_of.as_ref().map(|(_, first)| match (first.step, &first.pass) {
            (Some(step), _) => format!("(clone of step {step}'s)"),
            (None, Some(pass)) => format!("(clone of {pass}'s)"),
            (None, None) => "(clone of the input's)".into(),
        });
        let note = if std::ptr::eq(origin, author) { copied } else { Some("(in place)".into()) };
        let pattern = author.pattern.as_deref().map(|name| self.patterns[name].clone());
        let how: Vec<_> = pattern.into_iter().chain(note).collect();
        let mark = if author.certain { "" } else { "?" };
        let pass = author.pass.as_deref().unwrap_or("input");
        (author.step, [format!("{mark}{step}"), pass.into(), how.join(" ")])
    }
}

/// Nothing, then `a` to `z`, then `aa`, and so on.
fn letters(number: usize) -> String {
    match number.checked_sub(1) {
        Some(rest) => format!("{}{}", letters(rest / 26), char::from(b'a' + (rest % 26) as u8)),
        None => String::new(),
    }
}

/// As many of its last words as fit.
fn short_name(pass: &str) -> String {
    let len = pass.chars().count();
    if len <= SHORT_NAME + 2 {
        return pass.into();
    }
    let end: String = pass.chars().skip(len - SHORT_NAME - 1).collect();
    format!("..{}", end.split_once('-').map_or(&*end, |it| it.1))
}
