//! What one rewrite changed.
//!
//! A trace names the ops that a rewrite touched, and has text only from before and after its step. So
//! each op is shown with that text, and with a remark where it was not the op's text at the rewrite.

use std::fmt;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::aliases::Aliases;
use super::{Ir, OpName, Result, Rewrite, Step, Trace};
use crate::diff::Diff;
use crate::print::{Fidelity, count};

/// What one rewrite changed. It displays as the hunks of a unified diff.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RewriteDiff {
    /// The rewrite.
    pub rewrite: Rewrite,
    /// Its changes, each with the lines around it.
    pub hunks: Vec<RewriteHunk>,
    /// The name and the text of each alias in them.
    pub aliases: Vec<(String, String)>,
    /// Whether the step's IR holds a `<<...>>` mark.
    pub fidelity: Fidelity,
    /// Why its lines may show more or less than it did.
    pub warnings: Vec<String>,
}

/// Lines of a [`RewriteDiff`] that lie together.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RewriteHunk {
    /// Such as `@@ -3,7 +3,6 @@`, by the lines before and after the step.
    #[serde(skip)]
    pub heading: String,
    /// In order.
    pub lines: Vec<RewriteLine>,
}

/// A line of a [`RewriteDiff`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RewriteLine {
    /// `-`, `+` or a space.
    pub sign: char,
    /// Its number before the step, from 1. A mark has neither number.
    pub old: Option<usize>,
    /// Its number after the step, from 1.
    pub new: Option<usize>,
    /// Without its newline.
    pub text: String,
    /// Why that is not the op as it was at the rewrite.
    pub remark: Option<String>,
}

impl fmt::Display for RewriteLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.sign, self.text)?;
        self.remark.iter().try_for_each(|remark| write!(f, "  // {remark}"))
    }
}

impl fmt::Display for RewriteDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.aliases.iter().try_for_each(|(name, text)| writeln!(f, "{name} = {text}"))?;
        self.hunks.iter().try_for_each(|hunk| {
            writeln!(f, "{}", hunk.heading)?;
            hunk.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
        })
    }
}

/// An op as it was just before a rewrite, or just after.
pub struct Touched<'r> {
    pub op: &'r OpName,
    pub is_after: bool,
    /// Its own lines in the step's IR of that side, from 0. There may be none.
    pub lines: &'r [usize],
    /// Words, and the number of a rewrite to follow them.
    pub remark: Option<(&'static str, Option<usize>)>,
}

impl Touched<'_> {
    /// What stands for it if it has no lines.
    pub fn mark(&self) -> String {
        format!("<<{} {}>>", self.op.name, self.op.location)
    }

    fn remark_text(&self) -> Option<String> {
        self.remark.map(|(words, by)| by.map_or(words.into(), |by| format!("{words} {by}")))
    }
}

/// The rewrites of a step, with the places of their ops.
pub struct Rewritten {
    pub rewrites: Vec<Rewrite>,
    /// Before and after the step, the own lines of each op, by its id.
    lines: [FxHashMap<u64, Vec<usize>>; 2],
    /// By op id, the first and the last rewrite that touched it and was kept.
    spans: FxHashMap<u64, [usize; 2]>,
    /// Whether the step's diff has lines of ops that no rewrite names, or the step ran other passes.
    pub has_other_changes: bool,
}

impl Rewritten {
    /// The step `is_outer` if it is among [`Trace::outer_steps`].
    pub fn of(
        trace: &Trace,
        step: &Step,
        is_outer: bool,
        states: [&Ir; 2],
        diff: &Diff,
    ) -> Result<Self> {
        let (rewrites, mut spans) = (trace.all_rewrites(step)?, FxHashMap::default());
        for it in rewrites.iter().filter(|it| !it.rolled_back) {
            for op in it.made.iter().chain(&it.erased).chain(&it.modified) {
                spans.entry(op.id).or_insert([it.number; 2])[1] = it.number;
            }
        }
        let owners = states.map(|ir| -> Vec<_> {
            ir.owners().into_iter().map(|owner| Some(ir.ops[owner?].id)).collect()
        });
        let lines = [0, 1].map(|side| {
            let mut lines: FxHashMap<_, _> =
                states[side].ops.iter().map(|op| (op.id, Vec::new())).collect();
            for (line, id) in owners[side].iter().enumerate() {
                id.inspect(|&id| lines.entry(id).or_default().push(line));
            }
            lines
        });
        let is_unnamed = |side: usize, line: usize| {
            owners[side].get(line).copied().flatten().is_some_and(|id| !spans.contains_key(&id))
        };
        let has_other_changes = diff.lines.iter().any(|line| match (line.old, line.new) {
            (Some(old), None) => is_unnamed(0, old),
            (None, Some(new)) => is_unnamed(1, new),
            _ => false,
        }) || is_outer;
        Ok(Self { rewrites, lines, spans, has_other_changes })
    }

    /// What it erased and modified, and then what it made and modified.
    pub fn touched<'r>(&'r self, rewrite: &'r Rewrite) -> impl Iterator<Item = Touched<'r>> {
        let before = rewrite.erased.iter().chain(&rewrite.modified).map(|op| (op, false));
        let after = rewrite.made.iter().chain(&rewrite.modified).map(|op| (op, true));
        before.chain(after).map(move |(op, is_after)| {
            let (span, is_undone) = (self.spans.get(&op.id), is_after && rewrite.rolled_back);
            let lines = self.lines[usize::from(is_after)].get(&op.id).filter(|_| !is_undone);
            let other = match is_after {
                true => span.map(|it| it[1]).filter(|&last| last > rewrite.number),
                false => span.map(|it| it[0]).filter(|&first| first < rewrite.number),
            };
            let remark = match (lines, other, is_after) {
                _ if is_undone => Some(("rolled back", None)),
                (Some(lines), ..) if lines.is_empty() => {
                    Some(("its parent does not print it", None))
                }
                (Some(_), None, _) => None,
                (Some(_), _, false) => Some(("as it was before rewrite", other)),
                (Some(_), _, true) => Some(("as it was after rewrite", other)),
                (None, Some(_), false) => Some(("not there before the step; see rewrite", other)),
                (None, Some(_), true) => Some(("not there after the step; see rewrite", other)),
                (None, None, false) => Some(("not there before the step", None)),
                (None, None, true) => Some(("not there after the step", None)),
            };
            Touched { op, is_after, lines: lines.map_or(&[], |it| it), remark }
        })
    }
}

impl Trace {
    /// The numbers of the steps that ran another which changed the IR.
    pub fn outer_steps(&self) -> FxHashSet<usize> {
        self.steps().iter().filter(|it| it.changed).filter_map(|it| it.parent).collect()
    }

    /// The step and the number of `STEP.N`, unless the name is that of a step or a range.
    pub fn find_rewrite(&self, name: &str) -> Result<Option<(&Step, usize)>> {
        let parts = name.rsplit_once('.').filter(|it| !it.0.is_empty() && !it.0.contains(".."));
        let parts = parts.filter(|it| !it.0.ends_with('.') && self.find_step(name).is_err());
        let parts = parts.and_then(|(step, number)| Some((step, number.parse().ok()?)));
        parts.map(|(step, number)| Ok((self.find_step(step)?, number))).transpose()
    }

    pub fn diff_rewrite(
        &self,
        step: &Step,
        number: usize,
        context: usize,
        with_aliases: bool,
    ) -> Result<RewriteDiff> {
        let lacks = || {
            let has = match self.recording().rewrites {
                true => format!("which has {}", count(step.rewrites, "rewrite")),
                false => "since an earlier irdump wrote it; record it again".into(),
            };
            self.lacks(format!("a rewrite {number} of step {}, {has}", step.number))
        };
        if !(1..=step.rewrites).contains(&number) {
            return Err(lacks());
        }
        let mut old = self.ir_shortened(self.before(step)?)?;
        let mut new = self.ir_shortened(self.after(step)?)?;
        let mut aliases = Aliases::default();
        if with_aliases {
            aliases.shorten(&mut old);
            aliases.shorten(&mut new);
        }
        let diff = Diff { aliases: aliases.definitions(), ..old.diff(&new) };
        let is_outer = self.outer_steps().contains(&step.number);
        let all = Rewritten::of(self, step, is_outer, [&old, &new], &diff)?;
        let rewrite = all.rewrites.iter().find(|it| it.number == number).ok_or_else(lacks)?;
        let is_whole = step.rewrites == 1 && !all.has_other_changes && !rewrite.rolled_back;
        let hunks =
            hunks(&diff, &old, &all.touched(rewrite).collect::<Vec<_>>(), is_whole, context);

        let mut warnings = Vec::new();
        if rewrite.rolled_back {
            warnings.push("this rewrite was rolled back".into());
        }
        if all.has_other_changes {
            warnings.push(format!(
                "step {} also changed ops that no rewrite names, and such changes may show in these lines too",
                step.number
            ));
        }
        let texts = hunks.iter().flat_map(|hunk| &hunk.lines).map(|line| &*line.text);
        let aliases = diff.aliases_of(texts).into_iter().cloned().collect();
        Ok(RewriteDiff {
            rewrite: rewrite.clone(),
            hunks,
            aliases,
            fidelity: diff.fidelity,
            warnings,
        })
    }
}

/// The part of the step's `diff` that concerns the `touched` ops. If it `is_whole`, that is all of it.
fn hunks(
    diff: &Diff,
    old: &Ir,
    touched: &[Touched],
    is_whole: bool,
    context: usize,
) -> Vec<RewriteHunk> {
    // By side and line, the op and whether the line is its first.
    let mut own = FxHashMap::default();
    for it in touched {
        own.extend(it.lines.iter().map(|&line| ((it.is_after, line), (it, line == it.lines[0]))));
    }
    let old_lines: Vec<_> = old.text.lines().collect();
    // For each line of the step's diff, those that it gives this one.
    let mut changes = FxHashMap::<usize, Vec<RewriteLine>>::default();
    for (at, line) in diff.lines.iter().enumerate() {
        let owner = |is_after, number: Option<usize>| own.get(&(is_after, number?));
        let (was, is) = (owner(false, line.old), owner(true, line.new));
        let is_same_op = was.zip(is).is_some_and(|(was, is)| was.0.op.id == is.0.op.id && !is.1);
        if line.sign() == ' ' && (is_whole || is_same_op) {
            continue;
        }
        for &(it, is_first) in was.into_iter().chain(is) {
            let (sign, old, new, text) = match line.old.filter(|_| !it.is_after) {
                Some(old) => ('-', Some(old + 1), None, old_lines.get(old).copied().unwrap_or("")),
                None => ('+', None, line.new.map(|it| it + 1), &*line.text),
            };
            let remark = it.remark_text().filter(|_| is_first);
            changes.entry(at).or_default().push(RewriteLine {
                sign,
                old,
                new,
                text: text.into(),
                remark,
            });
        }
    }

    // What else the step changed is one mark for each run of lines, and no part of the context.
    let is_other = |at: usize| diff.lines[at].sign() != ' ' && !changes.contains_key(&at);
    let mut rows: Vec<Range<usize>> = Vec::new();
    for at in 0..diff.lines.len() {
        match rows.last_mut().filter(|last| is_other(at) && is_other(last.start)) {
            Some(last) => last.end += 1,
            None => rows.push(at..at + 1),
        }
    }
    let mut parts: Vec<Range<usize>> = Vec::new();
    for at in (0..rows.len()).filter(|&at| changes.contains_key(&rows[at].start)) {
        let end = rows.len().min((at + 1).saturating_add(context));
        match parts.last_mut().filter(|last| last.end >= at.saturating_sub(context)) {
            Some(last) => last.end = end,
            None => parts.push(at.saturating_sub(context)..end),
        }
    }
    let row = |row: &Range<usize>| {
        let (line, sign, remark) = (&diff.lines[row.start], ' ', None);
        match changes.get(&row.start) {
            Some(lines) => lines.clone(),
            None if is_other(row.start) => {
                let text = format!("<<{} of the step's other changes>>", count(row.len(), "line"));
                vec![RewriteLine { sign, old: None, new: None, text, remark }]
            }
            None => {
                let [old, new] = [line.old, line.new].map(|it| it.map(|it| it + 1));
                vec![RewriteLine { sign, old, new, text: line.text.clone(), remark }]
            }
        }
    };
    let spans = parts.iter().map(|part| rows[part.start].start..rows[part.end - 1].end).collect();
    let placed = diff.hunks_at(spans).into_iter().zip(parts).map(|(hunk, part)| RewriteHunk {
        heading: hunk.heading(),
        lines: rows[part].iter().flat_map(row).collect(),
    });

    let unplaced = |is_after: bool| {
        let mut seen = FxHashSet::default();
        let ops = touched.iter().filter(|it| it.is_after == is_after && it.lines.is_empty());
        let line = |it: &Touched| RewriteLine {
            sign: if is_after { '+' } else { '-' },
            old: None,
            new: None,
            text: it.mark(),
            remark: it.remark_text(),
        };
        let lines: Vec<_> = ops.filter(|it| !is_whole && seen.insert(it.op.id)).map(line).collect();
        (!lines.is_empty()).then(|| RewriteHunk { heading: "@@ without text @@".into(), lines })
    };
    unplaced(false).into_iter().chain(placed).chain(unplaced(true)).collect()
}
