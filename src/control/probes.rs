//! Code of ours in a process: one freestanding program, and probes that call it.
//!
//! A probe replaces a few instructions with a jump to a trampoline, which saves the registers, calls
//! the program, and goes on with those instructions. Where no jump fits, a breakpoint leads there.
//! The program stops its thread by calling the doorbell: a `ret` of the process's own, which has a
//! breakpoint. So once that is gone, it runs on alone.

use std::ops::Range;
use std::sync::Arc;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSegment};

use super::Tracees;
use super::patch::Patch;
use super::trampoline::{self, Function, Site, Trampoline};
use crate::target::live::{ReplacedBytes, UserRegs, procfs, ptrace, syscall};
use crate::target::{Addr, LinkAddr, Module, PAGE, Target, relocated};

/// How many bytes are mapped at once for trampolines.
const ARENA: u64 = 8 * PAGE;
/// How far a trampoline may be from its function, and still reach all that the function does.
const REACH: u64 = 1 << 30;

#[derive(Clone, Default)]
pub struct Probes {
    pub program: Option<Payload>,
    pub trampolines: Vec<Trampoline>,
    jumps: Vec<Patch>,
    pub replaced: Arc<ReplacedBytes>,
    /// All that we have mapped, and the parts of it that are free for trampolines.
    pub mapped: Arc<Vec<Range<Addr>>>,
    free: Vec<Range<Addr>>,
    pub guarded: Option<Range<Addr>>,
}

/// The program as it lies in a process.
#[derive(Clone)]
pub struct Payload {
    pub code: Range<Addr>,
    pub doorbell: Addr,
    /// What probes call.
    entry: Addr,
    /// A word that is set to zero in each fork.
    pub cleared_in_forks: Addr,
}

/// Why code or memory could not be placed. Its text is a whole clause.
#[derive(Debug, thiserror::Error)]
pub enum PlaceError {
    #[error("the process has ended, or cannot be made to call the kernel")]
    NoProcess,
    #[error("the process may not map memory for it: {0}")]
    Refused(nix::errno::Errno),
    #[error("the process's memory cannot be written to")]
    ReadOnly,
    #[error("its executable has neither an .init nor a .fini section to stop in")]
    NoDoorbell,
    #[error("its instructions there cannot be moved")]
    Immovable,
}

type Result<T> = std::result::Result<T, PlaceError>;

impl Probes {
    /// Whether the instruction at `at` is no longer run where it lies.
    pub fn covers(&self, at: Addr) -> bool {
        self.trampolines.iter().any(|it| it.covered.contains(&at))
    }

    /// Forgets those in code that has been unloaded.
    pub fn keep_within(&mut self, modules: &[Module]) {
        let is_loaded = |at: &Addr| modules.iter().any(|module| module.range.contains(at));
        self.trampolines.retain(|it| it.covered.is_empty() || is_loaded(&it.at));
        self.jumps.retain(|jump| is_loaded(&jump.at));
        Arc::make_mut(&mut self.replaced).retain(|at, _| is_loaded(at));
    }

    /// Gives the program its own code back. No thread may be running.
    pub fn remove_jumps(&mut self, tid: u32) {
        self.jumps.retain(|jump| !jump.revert(tid));
    }

    pub fn has_jumps(&self) -> bool {
        !self.jumps.is_empty()
    }
}

/// The last instruction of the executable's `_fini` or `_init`, which each run once.
fn doorbell(modules: &[Module], entry: Option<Addr>) -> Option<Addr> {
    const RET: u8 = 0xc3;
    modules.iter().find_map(|module| {
        let elf = ElfFile64::<LittleEndian>::parse(module.file.as_ref().ok()?.bytes()).ok()?;
        let is_executable = entry.is_some_and(|at| module.range.contains(&at))
            || elf.section_by_name(".interp").is_some();
        let sections = [".fini", ".init"].into_iter().filter_map(|name| elf.section_by_name(name));
        let mut usable =
            sections.filter(|it| it.data().is_ok_and(|code| code.last() == Some(&RET)));
        let last =
            usable.next().filter(|_| is_executable).map(|it| it.address() + it.size() - 1)?;
        Some(module.to_runtime(LinkAddr(last)))
    })
}

/// The free place for `size` bytes that is closest to `near`. A stack grows down and the heap up, so
/// it is the top of a gap below, or the bottom of one above.
fn gap_near(tid: u32, near: Addr, size: u64) -> Option<Addr> {
    const LOWEST: Addr = Addr(1 << 20);
    let mappings = procfs::parse_maps(&procfs::read(tid, "maps")).0;
    let ends = std::iter::once(LOWEST).chain(mappings.iter().map(|it| it.range.end));
    let gaps = ends.zip(&mappings).map(|(start, next)| start..next.range.start);
    let wide = gaps.filter(|gap| gap.start + size <= gap.end);
    let places = wide.map(|gap| if gap.start < near { gap.end - size } else { gap.start });
    places
        .filter(|at| at.0.abs_diff(near.0) < REACH)
        .min_by_key(|at| (*at > near, at.0.abs_diff(near.0)))
}

/// In all of these, `tid` is a thread of the process that has stopped at a breakpoint.
impl Tracees {
    /// Places a shared object that needs no other. `entry` and `cleared_in_forks` are addresses in
    /// its file. Returns where it starts, and its doorbell.
    pub fn load_program(
        &mut self,
        pid: u32,
        tid: u32,
        elf: &ElfFile64<LittleEndian>,
        [entry, cleared_in_forks]: [u64; 2],
    ) -> Result<(Addr, Addr)> {
        let loaded = &self.spaces.get(&pid).ok_or(PlaceError::NoProcess)?.loaded;
        let doorbell =
            doorbell(loaded.modules(), loaded.auxv.entry).ok_or(PlaceError::NoDoorbell)?;
        let end = |is_code: bool| {
            let segments = elf.segments().filter(|it| !is_code || it.permissions().executable());
            segments.map(|it| it.address() + it.size()).max().unwrap_or(0).next_multiple_of(PAGE)
        };
        let start = self.map_memory(pid, tid, end(false))?;
        if !ptrace::write_data(tid, &[(start, &relocated(elf, start))]) {
            return Err(PlaceError::ReadOnly);
        }
        let rights = (libc::PROT_READ | libc::PROT_EXEC) as u64;
        self.system_call(pid, tid, syscall::MPROTECT, &[start.0, end(true), rights])?;
        if !self.break_at(pid, tid, doorbell) {
            return Err(PlaceError::ReadOnly);
        }
        self.probes(pid)?.program = Some(Payload {
            code: start..start + end(true),
            doorbell,
            entry: start + entry,
            cleared_in_forks: start + cleared_in_forks,
        });
        Ok((start, doorbell))
    }

    /// Maps zeros that the process can write to. No view of the process shows them, nor does a core.
    pub fn map_memory(&mut self, pid: u32, tid: u32, size: u64) -> Result<Addr> {
        self.map(pid, tid, Addr::NULL, size, libc::PROT_READ | libc::PROT_WRITE)
    }

    /// Has the start of a function call the program with one number, and each of its `ret`s with
    /// another. It holds the process.
    pub fn probe(
        &mut self,
        pid: u32,
        tid: u32,
        function: Range<Addr>,
        [at_entry, at_exit]: [Option<u32>; 2],
    ) -> Result<()> {
        let function = self.decode(pid, tid, function)?;
        let entry = at_entry.map(|number| function.entry().map(|site| (site, number)));
        let entry = entry.map(|it| it.ok_or(PlaceError::Immovable)).transpose()?;
        let free = entry.as_ref().map_or(Addr::NULL, |(site, _)| site.covered.end);
        let exits = at_exit
            .into_iter()
            .flat_map(|number| function.exits(free).into_iter().map(move |site| (site, number)));
        // An exit whose entry was not seen is passed over, so the entry comes last.
        let sites: Vec<_> = exits.chain(entry).collect();
        self.stop_all(pid);
        sites.iter().try_for_each(|(site, number)| self.place(pid, tid, site, *number))
    }

    /// Whether a probe at the start of a function would not stop the thread.
    pub fn fits_jump(&self, pid: u32, tid: u32, function: Range<Addr>) -> bool {
        self.decode(pid, tid, function)
            .is_ok_and(|it| it.entry().is_some_and(|site| site.fits_jump()))
    }

    fn decode(&self, pid: u32, tid: u32, function: Range<Addr>) -> Result<Function> {
        /// Enough to see the padding after a short function.
        const BEYOND: u64 = 16;
        let view: &dyn Target = &self.live(pid, tid, Vec::new());
        let code = view.bytes(function.start, (function.end - function.start + BEYOND) as usize);
        Ok(Function::decode(function, &code.map_err(|_| PlaceError::NoProcess)?))
    }

    /// Makes a function that calls the program with `number`, and then is `function`.
    pub fn stand_in(&mut self, pid: u32, tid: u32, function: Addr, number: u32) -> Result<Addr> {
        Ok(self.write_trampoline(pid, tid, &Site::before(function), number)?.range.start)
    }

    /// Gives the result of the doorbell that a thread has stopped at.
    pub fn reply(&self, tid: u32, reply: u64) {
        UserRegs::of(tid).inspect(|it| it.with_result(reply.cast_signed()).store(tid));
    }

    fn place(&mut self, pid: u32, tid: u32, site: &Site, number: u32) -> Result<()> {
        let (start, space) =
            (site.covered.start, self.spaces.get(&pid).ok_or(PlaceError::NoProcess)?);
        let is_taken =
            |at: u64| space.breakpoints.is_set(Addr(at)) || space.probes.covers(Addr(at));
        if (start.0..site.covered.end.0).any(is_taken) {
            return Err(PlaceError::Immovable);
        }
        let trampoline = self.write_trampoline(pid, tid, site, number)?;
        let original = ptrace::word(tid, start).ok_or(PlaceError::NoProcess)?;
        let jump =
            Patch::jump(start, original, trampoline.range.start).filter(|_| site.fits_jump());
        match jump {
            Some(jump) => {
                self.move_threads_into(pid, &trampoline);
                let probes = self.probes(pid)?;
                probes.jumps.push(jump);
                Arc::make_mut(&mut probes.replaced).extend(jump.covered());
                jump.apply(tid).then_some(()).ok_or(PlaceError::ReadOnly)
            }
            None => {
                log::debug!("no jump fits at {start}, so its probe stops the thread");
                let is_set = self.set_breakpoint(pid, tid, start, Some(trampoline.range.start));
                is_set.then_some(()).ok_or(PlaceError::ReadOnly)
            }
        }
    }

    /// Those that stand between the instructions that a jump is about to replace.
    fn move_threads_into(&self, pid: u32, trampoline: &Trampoline) {
        for thread in self.threads_of(pid).filter_map(|tid| self.thread(pid, tid)) {
            let (pc, covered) = (thread.registers.pc, &trampoline.covered);
            // One that is to run a breakpoint's copy of the first would come back to the second.
            let own = UserRegs::of(thread.tid).map(|it| it.pc());
            if pc == covered.start && own.is_some_and(|own| !covered.contains(&own)) {
                ptrace::set_pc(thread.tid, pc);
            }
            let place = trampoline.moved.iter().find(|it| it.1 == pc);
            if let Some(&(to, _)) = place.filter(|_| covered.start < pc && pc < covered.end) {
                ptrace::set_pc(thread.tid, to);
            }
        }
    }

    fn write_trampoline(
        &mut self,
        pid: u32,
        tid: u32,
        site: &Site,
        number: u32,
    ) -> Result<Trampoline> {
        let near = site.covered.start;
        let is_usable = |free: &Range<Addr>| {
            free.start + trampoline::MAX_SIZE <= free.end
                && (site.covered.is_empty() || free.start.0.abs_diff(near.0) < REACH)
        };
        let index = match self.probes(pid)?.free.iter().position(is_usable) {
            Some(index) => index,
            None => {
                let hint = gap_near(tid, near, ARENA).unwrap_or_default();
                let at = self.map(pid, tid, hint, ARENA, libc::PROT_READ | libc::PROT_EXEC)?;
                self.probes(pid)?.free.insert(0, at..at + ARENA);
                0
            }
        };
        let probes = self.probes(pid)?;
        let callee = probes.program.as_ref().ok_or(PlaceError::NoProcess)?.entry;
        let built = Trampoline::build(site, probes.free[index].start, number, callee);
        let (trampoline, bytes) = built.map_err(|error| {
            log::debug!("cannot move the code at {near}: {error}");
            PlaceError::Immovable
        })?;
        ptrace::write(tid, trampoline.range.start, &bytes).ok_or(PlaceError::ReadOnly)?;
        probes.free[index].start = Addr(trampoline.range.end.0.next_multiple_of(16));
        probes.trampolines.push(trampoline.clone());
        Ok(trampoline)
    }

    fn map(&mut self, pid: u32, tid: u32, hint: Addr, size: u64, rights: i32) -> Result<Addr> {
        let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as u64;
        let arguments = [hint.0, size, rights as u64, flags, u64::MAX, 0];
        let at = Addr(self.system_call(pid, tid, syscall::MMAP, &arguments)?);
        // Copies of ops lie in it, which a reader of a core would take for IR.
        let advice = [at.0, size, libc::MADV_DONTDUMP as u64];
        if let Err(error) = self.system_call(pid, tid, syscall::MADVISE, &advice) {
            log::debug!("the agent's memory will be in cores: {error}");
        }
        Arc::make_mut(&mut self.probes(pid)?.mapped).push(at..at + size);
        Ok(at)
    }

    pub(super) fn system_call(
        &self,
        pid: u32,
        tid: u32,
        number: u64,
        arguments: &[u64],
    ) -> Result<u64> {
        let site = self.spaces.get(&pid).and_then(|space| space.syscall_site);
        match site.and_then(|site| site.call(tid, number, arguments)) {
            Some(error @ -4095..0) => {
                Err(PlaceError::Refused(nix::errno::Errno::from_raw(-error as i32)))
            }
            result => result.map(i64::cast_unsigned).ok_or(PlaceError::NoProcess),
        }
    }

    pub(super) fn probes(&mut self, pid: u32) -> Result<&mut Probes> {
        Ok(&mut self.spaces.get_mut(&pid).ok_or(PlaceError::NoProcess)?.probes)
    }
}
