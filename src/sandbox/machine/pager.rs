//! Chooses and reads the pages that answer a fault.

use std::collections::BTreeMap;
use std::ops::Range;

use super::patches::Patches;
use crate::sandbox::Failure;
use crate::target::{Addr, PAGE, Target, intersect};

const SEGV: Failure = Failure::Crashed { signal: "SIGSEGV" };
/// A fault costs about as much as copying this many bytes.
const FIRST_WINDOW: u64 = 16 << 10;
/// Any more, and a child that faults at will could make the parent's buffer grow.
const LAST_WINDOW: u64 = 64 << 20;
/// What a function may use below its stack pointer.
const RED_ZONE: u64 = 128;

/// What one child has been given. A page is given once, since the child may change it.
#[derive(Default)]
pub struct Pager {
    /// The end of each run, by its start.
    served: BTreeMap<Addr, Addr>,
    /// How much of the target's memory that is, and how much of it is heap or stack.
    pub total_bytes: u64,
    pub heap_bytes: u64,
}

/// A run of pages for the child to map.
pub struct Pages<'a> {
    pub range: Range<Addr>,
    pub executable: bool,
    /// Empty for pages of zeros.
    pub bytes: &'a [u8],
}

impl Pager {
    /// The page that holds `at`, and as many of its neighbours as seem worth sending.
    pub fn serve<'a>(
        &mut self,
        target: &dyn Target,
        patches: &Patches,
        at: Addr,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Pages<'a>, Failure> {
        let window = self.window(at).ok_or(SEGV)?;
        if let Some(zeros) = patches.zeros_at(at) {
            let range = intersect(&window, zeros);
            self.served.insert(range.start, range.end);
            return Ok(Pages { range, executable: false, bytes: &[] });
        }
        let mapping = target.mapping_at(at).filter(|mapping| mapping.readable).ok_or(SEGV)?;

        // Of the readable runs in the window, keep the one that holds `at`.
        let window = intersect(&window, &mapping.range);
        let mut start = window.start;
        buffer.clear();
        target.stream(window, &mut |part, bytes| {
            if part != start + buffer.len() as u64 {
                if part > at {
                    return false;
                }
                buffer.clear();
                start = part;
            }
            buffer.extend_from_slice(bytes);
            true
        });
        let is_top_of_stack = |sp: Addr| (start..start + RED_ZONE + 1).contains(&sp);
        let mut tops = target.threads().iter().map(|it| it.registers.stack_pointer(target.arch()));
        if tops.any(|sp| sp.is_some_and(is_top_of_stack)) {
            // A minidump's stack starts within a page. What lies before it is dead.
            let dead = start.0 % PAGE;
            buffer.splice(..0, std::iter::repeat_n(0, dead as usize));
            start = Addr(start.0 - dead);
        }
        let mut end = start + buffer.len() as u64;
        if mapping.file.is_some() && !mapping.writable && !target.is_truncated() {
            // The last page of a file, which the kernel too fills up with zeros. A cut in the
            // core looks the same, but what it took was not zeros.
            end = round_down(end + (PAGE - 1), PAGE);
            buffer.resize((end - start) as usize, 0);
        }
        let range = round_down(start + (PAGE - 1), PAGE)..round_down(end, PAGE);
        let inside = (range.start - start) as usize..(range.end - start) as usize;
        let bytes = buffer.get_mut(inside).filter(|_| range.contains(&at));
        let bytes = bytes.ok_or(Failure::NotInCore)?;

        patches.apply(range.start, bytes);
        self.served.insert(range.start, range.end);
        self.total_bytes += bytes.len() as u64;
        if mapping.file.is_none() {
            self.heap_bytes += bytes.len() as u64;
        }
        Ok(Pages { range, executable: mapping.executable, bytes })
    }

    /// The pages around `at` that the child lacks, or `None` if it has that page.
    ///
    /// The window doubles as faults add up: a small job copies little, a large one makes few
    /// round trips, and no job nears the kernel's limit of 65,530 mappings.
    fn window(&self, at: Addr) -> Option<Range<Addr>> {
        let faults = self.served.len();
        let doublings = (faults / 256).min(6) + (faults / 4096).min(16);
        let size = (FIRST_WINDOW << doublings).min(LAST_WINDOW);
        let start = round_down(at, size);
        let before = self.served.range(..=at).next_back().map_or(Addr::NULL, |(_, &end)| end);
        let after = self.served.range(at..).next().map_or(Addr(u64::MAX), |(&start, _)| start);
        Some(intersect(&(start..start + size), &(before..after)))
            .filter(|range| range.contains(&at))
    }
}

fn round_down(at: Addr, size: u64) -> Addr {
    Addr(at.0 & !(size - 1))
}
