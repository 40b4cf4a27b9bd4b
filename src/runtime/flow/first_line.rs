//! Where a debugger should stop to show the start of a function, with its arguments in place.

use std::ops::Range;

use iced_x86::{FlowControl, OpKind, Register};

use crate::debuginfo::{Program, SourceFrame};
use crate::target::{Addr, Arch};

/// One instruction.
struct Step {
    at: Addr,
    /// Whether another instruction than the next may follow it.
    branches: bool,
    /// Whether it loads the stack protector's value, which has a line of its own.
    is_canary: bool,
}

impl Program {
    /// The instruction of the function at `entry` that starts its first statement, or else the
    /// nearest that every call passes. Without line tables it is `entry`.
    pub fn first_line(&self, entry: Addr) -> Addr {
        const LONGEST_PROLOGUE: u64 = 4096;
        let line = |at| self.source_frames(at).last().and_then(|it| it.line).filter(|&it| it > 0);
        let Some(range) = self.function_range(entry).filter(|_| line(entry).is_some()) else {
            return entry;
        };
        let steps = self.steps(entry..range.end.min(entry + LONGEST_PROLOGUE));
        let straight = steps.iter().position(|it| it.branches).map_or(steps.len(), |last| last + 1);
        let prologue = steps[..straight].windows(2).filter(|pair| pair[0].is_canary);
        let prologue = prologue.map(|pair| pair[0].at).chain([entry]);
        // The entry of optimised code may already have the line of a statement.
        let lowest = steps[..straight].iter().filter_map(|it| line(it.at)).min();
        let heading = prologue.filter_map(line).max().filter(|_| self.has_frame_pointer(&steps));
        let is_body = |step: &&Step| line(step.at) > heading.or(lowest);
        let is_own = |step: &&Step| self.source_frames(step.at).len() == 1;
        let mut body = steps[..straight].iter().filter(is_body);
        let found = body.clone().find(is_own).or_else(|| body.next());
        // AddressSanitizer's prologue has branches, which meet again.
        let later = || steps.iter().find(is_body).filter(|_| self.is_sanitized(entry));
        found.or_else(later).or(steps[..straight].last()).map_or(entry, |step| step.at)
    }

    /// The places in the function at `host` by which a copy of the function at `inlined` may be
    /// entered. None is the copy's very first instruction, where a debugger shows only the host.
    pub fn inlined_starts(&self, host: Addr, inlined: Addr) -> Vec<Addr> {
        const MOST: usize = 8;
        let name = self.source_frames(inlined).pop().and_then(|it| it.function).unwrap_or_default();
        // gcc gives a function that is local to its file no name but the last.
        let is_it = |frame: &SourceFrame| {
            let is_named = |it: &String| *it == name || name.contains(&format!("::{it}("));
            frame.inlined && frame.function.as_ref().is_some_and(is_named)
        };
        let steps = self.function_range(host).map(|range| self.steps(range)).unwrap_or_default();
        let (mut starts, mut was_inside, mut has_start) = (Vec::new(), false, false);
        for step in steps {
            let frames = self.source_frames(step.at);
            if was_inside && !has_start && frames.first().is_some_and(is_it) {
                starts.push(step.at);
                has_start = true;
            }
            was_inside = frames.iter().any(is_it);
            has_start &= !step.branches;
            if starts.len() == MOST {
                break;
            }
        }
        starts
    }

    /// Whether the x86-64 function at `entry` loads or compares one of these addresses.
    pub fn mentions(&self, entry: Addr, addresses: &[Addr]) -> bool {
        let range = self.function_range(entry).filter(|_| self.target().arch() == Arch::X86_64);
        let code = range.map(|it| self.instructions(it.start, (it.end - it.start) as usize));
        code.into_iter().flatten().any(|it| match it.op1_kind() {
            OpKind::Immediate32 | OpKind::Immediate32to64 => {
                addresses.contains(&Addr(it.immediate(1)))
            }
            _ => {
                it.is_ip_rel_memory_operand()
                    && addresses.contains(&Addr(it.ip_rel_memory_address()))
            }
        })
    }

    /// Whether the function starts as unoptimised x86-64 code does.
    fn has_frame_pointer(&self, steps: &[Step]) -> bool {
        const PUSH_AND_SET_RBP: [u8; 4] = [0x55, 0x48, 0x89, 0xe5];
        steps.iter().take(2).any(|it| self.target().array(it.at) == Ok(PUSH_AND_SET_RBP))
    }

    fn is_sanitized(&self, at: Addr) -> bool {
        let names = self.target().module_at(at).and_then(|it| self.section(it, ".dynstr"));
        names.is_some_and(|names| names.strings("__asan_init").next().is_some())
    }

    fn steps(&self, range: Range<Addr>) -> Vec<Step> {
        let len = (range.end - range.start) as usize;
        match self.target().arch() {
            Arch::X86_64 => (self.instructions(range.start, len).iter())
                .map(|it| Step {
                    at: Addr(it.ip()),
                    branches: it.flow_control() != FlowControl::Next,
                    is_canary: it.segment_prefix() == Register::FS
                        && it.memory_displacement64() == 0x28,
                })
                .collect(),
            Arch::AArch64 => {
                let is_system = |word: u32| word >> 24 == 0xd5;
                let branches = |word: u32| word >> 26 & 7 == 0b101 && !is_system(word);
                let step = |at| Step {
                    at,
                    branches: self.target().u32(at).map_or(true, branches),
                    is_canary: false,
                };
                (range.start.0..range.end.0).step_by(4).map(Addr).map(step).collect()
            }
        }
    }
}
