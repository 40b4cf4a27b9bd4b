//! The address space of a core: which file holds the bytes at each address.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::headers::Headers;
use crate::target::discover::file_at;
use crate::target::image::{Load, PAGE};
use crate::target::{Addr, FileOffset, Mapping, intersect};

/// A range of addresses whose bytes lie together.
#[derive(Clone, Debug)]
pub struct Run {
    pub range: Range<Addr>,
    pub source: Source,
}

/// Where the first byte of a run lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Core(FileOffset),
    /// In one of the core's backing files, by index.
    File(usize, FileOffset),
    Lost,
}

/// Pages that a file on this machine can stand in for, unless the process changed them.
#[derive(Clone, Debug)]
pub struct Backed {
    pub mapping: Mapping,
    pub file: Option<(usize, FileOffset)>,
}

/// The runs of all readable memory, with a fast way to find one.
pub struct Space {
    runs: Vec<Run>,
    /// For each page, modulo the table's size, the run that last answered. A hint is checked
    /// before use, so threads may overwrite each other's freely.
    hints: Box<[AtomicU32; HINTS]>,
    pub mappings: Vec<Mapping>,
}

const HINTS: usize = 4096;

impl Space {
    /// Lays the core's segments over what files supply, which is sorted.
    pub fn new(headers: &Headers, core_size: u64, backed: &[Backed]) -> Self {
        let (segments, files) = (&headers.segments, &headers.notes.files);
        // The kernel leaves out a writable file mapping if it is untouched, or if it was told
        // to dump no private memory at all. Only then does it leave out all of the heap too.
        let dumps_changes = !headers.is_minidump
            && segments.iter().any(|segment| {
                let anonymous = file_at(files, segment.start(0)).is_none();
                segment.writable && anonymous && segment.file_size > 0
            });
        let stale = |backed: &Backed| backed.mapping.writable && !dumps_changes;
        let usable = |backed: &Backed| Backed {
            file: backed.file.filter(|_| !stale(backed)),
            ..backed.clone()
        };
        let backed = &backed.iter().map(usable).collect::<Vec<_>>();
        let mut runs = Vec::new();
        let mut mappings = Vec::new();
        let mut previous_end = Addr::NULL;
        for segment in segments {
            let start = segment.start(0);
            let (dumped_end, end) = (start + segment.file_size, start + segment.memory_size);
            // gcore has no segment at all for what it leaves out.
            add_undumped(previous_end..start, backed, &mut runs, &mut mappings);
            previous_end = end;

            let Load { readable, mut writable, mut executable, .. } = *segment;
            let mut file = file_at(files, start).map(|file| {
                let offset = file.offset.0.wrapping_add(start - file.range.start);
                (file.path.clone(), FileOffset(offset))
            });
            // A minidump with no copy of `maps` says nothing of permissions.
            if headers.is_minidump
                && files.is_empty()
                && let Some(Backed { mapping, .. }) =
                    overlapping(backed, &(start..start + 1)).next()
            {
                (writable, executable) = (mapping.writable, mapping.executable);
                file = mapping.file.clone().filter(|_| !writable);
            }
            mappings.push(Mapping { range: start..end, readable, writable, executable, file });
            if !readable {
                continue;
            }
            let kept_end =
                start + segment.file_size.min(core_size.saturating_sub(segment.offset.0));
            push(&mut runs, start..kept_end, Source::Core(segment.offset));
            // What was dumped and then cut off differed from the file, except for the pages
            // with ELF headers, which are dumped only to identify their modules.
            let is_header = !writable
                && overlapping(backed, &(start..end)).next().is_some_and(|backed| {
                    !backed.mapping.writable
                        && backed.mapping.range.start == start
                        && matches!(backed.file, Some((_, FileOffset(0))))
                });
            let unchanged_from = if is_header { kept_end } else { dumped_end };
            let mut at = kept_end;
            for backed in overlapping(backed, &(unchanged_from..end)) {
                let range = intersect(&backed.mapping.range, &(unchanged_from..end));
                // Data that was mapped writable may be absent through MADV_DONTDUMP.
                let changed = writable && !backed.mapping.writable;
                push(&mut runs, at..range.start, Source::Lost);
                at = range.end;
                let source = if changed { Source::Lost } else { backed.source(range.start) };
                push(&mut runs, range, source);
            }
            push(&mut runs, at..end, Source::Lost);
        }
        add_undumped(previous_end..Addr(u64::MAX), backed, &mut runs, &mut mappings);
        Self { runs, hints: Box::new([const { AtomicU32::new(0) }; HINTS]), mappings }
    }

    /// Puts `run` in the place of whatever lay in its range.
    pub fn replace(&mut self, run: Run) {
        let Range { start, end } = run.range;
        let (before, after) = (self.runs_in(Addr::NULL..start), self.runs_in(end..Addr(u64::MAX)));
        self.runs = before.chain([run]).chain(after).collect();
    }

    /// The run that holds `at`.
    #[inline]
    pub fn run_at(&self, at: Addr) -> Option<&Run> {
        let hint = &self.hints[(at.0 / PAGE) as usize % HINTS];
        match self.runs.get(hint.load(Relaxed) as usize) {
            Some(run) if run.range.contains(&at) => Some(run),
            _ => self.search(at, hint),
        }
    }

    #[cold]
    fn search(&self, at: Addr, hint: &AtomicU32) -> Option<&Run> {
        let index = self.runs.partition_point(|run| run.range.end <= at);
        let run = self.runs.get(index).filter(|run| run.range.start <= at)?;
        hint.store(index as u32, Relaxed);
        Some(run)
    }

    /// The runs within `range`, clipped to it.
    pub fn runs_in(&self, range: Range<Addr>) -> impl Iterator<Item = Run> {
        let first = self.runs.partition_point(|run| run.range.end <= range.start);
        self.runs[first..].iter().map_while(move |run| {
            let clipped = intersect(&run.range, &range);
            let source = run.source.advanced(clipped.start - run.range.start);
            (!clipped.is_empty()).then_some(Run { range: clipped, source })
        })
    }
}

impl Source {
    fn advanced(self, bytes: u64) -> Self {
        let advance = |offset: FileOffset| FileOffset(offset.0.saturating_add(bytes));
        match self {
            Self::Core(offset) => Self::Core(advance(offset)),
            Self::File(index, offset) => Self::File(index, advance(offset)),
            Self::Lost => Self::Lost,
        }
    }
}

impl Backed {
    fn source(&self, at: Addr) -> Source {
        let first = self.file.map_or(Source::Lost, |(index, offset)| Source::File(index, offset));
        first.advanced(at - self.mapping.range.start)
    }
}

/// Fills a gap between segments with the file mappings that lie in it.
fn add_undumped(
    gap: Range<Addr>,
    backed: &[Backed],
    runs: &mut Vec<Run>,
    mappings: &mut Vec<Mapping>,
) {
    for backed in overlapping(backed, &gap) {
        let range = intersect(&backed.mapping.range, &gap);
        let mut mapping = Mapping { range: range.clone(), ..backed.mapping.clone() };
        if let Some((_, offset)) = &mut mapping.file {
            offset.0 = offset.0.wrapping_add(range.start - backed.mapping.range.start);
        }
        mappings.push(mapping);
        push(runs, range.clone(), backed.source(range.start));
    }
}

fn overlapping<'a>(backed: &'a [Backed], range: &Range<Addr>) -> impl Iterator<Item = &'a Backed> {
    let first = backed.partition_point(|backed| backed.mapping.range.end <= range.start);
    let overlaps = |backed: &&Backed| !intersect(&backed.mapping.range, range).is_empty();
    backed[first..].iter().take_while(overlaps)
}

/// Appends a run, merged with the last if it continues it.
fn push(runs: &mut Vec<Run>, range: Range<Addr>, source: Source) {
    match runs.last_mut() {
        _ if range.is_empty() => {}
        Some(last)
            if last.range.end == range.start
                && last.source.advanced(last.range.end - last.range.start) == source =>
        {
            last.range.end = range.end;
        }
        _ => runs.push(Run { range, source }),
    }
}
