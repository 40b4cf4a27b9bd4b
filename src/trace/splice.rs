//! Makes one state of the IR from parts of others.

use std::ops::Range;

use super::{Ir, Op};

impl Ir {
    /// The indices of the op at this index and of those in it.
    pub(super) fn subtree(&self, index: usize) -> Range<usize> {
        let inner = self.ops[index + 1..].iter().take_while(|op| op.depth > self.ops[index].depth);
        index..index + 1 + inner.count()
    }

    /// Only the ops at these indices, one after another.
    pub(super) fn excerpt(&self, indices: &[usize]) -> Self {
        let (source, mut excerpt) = (Source::of(self), self.emptied());
        for &index in indices {
            let Op { lines, depth, .. } = &self.ops[index];
            let moved = excerpt.append(&source, lines.clone(), source.indent(lines.start), 0);
            let line = |old: usize| moved.start + old.clamp(lines.start, lines.end) - lines.start;
            let ops = self.ops[self.subtree(index)].iter();
            excerpt.ir.ops.extend(ops.map(|op| op.moved(op.depth - depth, line)));
        }
        excerpt.ir
    }

    /// With another state in place of the op at each index. The indices rise, and none of their ops
    /// lies in another.
    pub(super) fn spliced(self, mut parts: Vec<(usize, Self)>) -> Self {
        // An op that its dialect's form leaves out has no place for another.
        let mut end = 0;
        parts.retain(|&(index, _)| {
            let lines = &self.ops[index].lines;
            let has_place = !lines.is_empty() && lines.start >= end;
            end = if has_place { lines.end } else { end };
            has_place
        });
        if parts.is_empty() {
            return self;
        }
        let (source, mut whole) = (Source::of(&self), self.emptied());
        // The new number of each old line.
        let (mut numbers, mut starts) = (Vec::new(), Vec::new());
        for (index, part) in &mut parts {
            let Op { lines, name, .. } = &self.ops[*index];
            numbers.extend(whole.append(&source, numbers.len()..lines.start, 0, 0));
            numbers.resize(lines.end, whole.lines);
            starts.push(whole.lines);
            // Alone, a builtin op goes without its dialect's name, which its parent may require.
            if source.line(lines.start).trim_start().starts_with(&**name) {
                part.spell_out_builtin();
            }
            let inner = Source::of(part);
            whole.append(&inner, 0..inner.len(), 0, source.indent(lines.start));
            whole.ir.fidelity = whole.ir.fidelity.max(part.fidelity);
        }
        numbers.extend(whole.append(&source, numbers.len()..source.len(), 0, 0));
        let (mut ir, lines, mut next) = (whole.ir, whole.lines, 0);
        let kept = |op: &Op| op.moved(op.depth, |old| numbers.get(old).copied().unwrap_or(lines));
        for ((index, part), start) in parts.iter().zip(starts) {
            ir.ops.extend(self.ops[next..*index].iter().map(kept));
            let depth = self.ops[*index].depth;
            ir.ops.extend(part.ops.iter().map(|op| op.moved(op.depth + depth, |old| old + start)));
            next = self.subtree(*index).end;
        }
        ir.ops.extend(self.ops[next..].iter().map(kept));
        ir
    }

    fn spell_out_builtin(&mut self) {
        const BUILTIN: &str = "builtin.";
        if self.ops[0].name.strip_prefix(BUILTIN).is_some_and(|name| self.text.starts_with(name)) {
            self.text.insert_str(0, BUILTIN);
            for (range, _) in &mut self.constants {
                *range = range.start + BUILTIN.len()..range.end + BUILTIN.len();
            }
        }
    }

    fn emptied(&self) -> Builder {
        let ir = Self::new(String::new(), Vec::new(), self.fidelity);
        Builder { ir: Self { warnings: self.warnings.clone(), ..ir }, lines: 0 }
    }
}

impl Op {
    fn moved(&self, depth: u32, line: impl Fn(usize) -> usize) -> Self {
        Self { depth, lines: line(self.lines.start)..line(self.lines.end), ..self.clone() }
    }
}

/// A state, with where each of its lines starts and where the last ends.
struct Source<'i>(&'i Ir, Vec<usize>);

impl<'i> Source<'i> {
    fn of(ir: &'i Ir) -> Self {
        let ends = memchr::memchr_iter(b'\n', ir.text.as_bytes()).map(|at| at + 1);
        Self(ir, [0].into_iter().chain(ends).collect())
    }

    fn len(&self) -> usize {
        self.1.len() - 1
    }

    /// With its newline.
    fn line(&self, number: usize) -> &'i str {
        self.1.get(number + 1).map_or("", |&end| &self.0.text[self.1[number]..end])
    }

    fn indent(&self, number: usize) -> usize {
        self.line(number).bytes().take_while(|&byte| byte == b' ').count()
    }
}

struct Builder {
    ir: Ir,
    lines: usize,
}

impl Builder {
    /// Copies lines with `less` spaces fewer and `more` more before each, and gives their new numbers.
    fn append(
        &mut self,
        from: &Source,
        lines: Range<usize>,
        less: usize,
        more: usize,
    ) -> Range<usize> {
        let (first, Ir { text, constants, .. }) = (self.lines, &mut self.ir);
        let passed = from.0.constants.partition_point(|it| it.0.start < from.1[lines.start]);
        let mut coming = from.0.constants[passed..].iter().peekable();
        for number in lines {
            let cut = from.indent(number).min(less);
            let line = &from.line(number)[cut..];
            text.extend(std::iter::repeat_n(' ', if line == "\n" { 0 } else { more }));
            let moved = |at: usize| text.len() + at - (from.1[number] + cut);
            while let Some((range, it)) = coming.next_if(|it| it.0.start < from.1[number + 1]) {
                constants.push((moved(range.start)..moved(range.end), *it));
            }
            text.push_str(line);
            self.lines += 1;
        }
        first..self.lines
    }
}
