//! irdump's end of the agent in one process: its settings, its answers and its threads' buffers.

use std::collections::VecDeque;
use std::mem::offset_of;
use std::ops::Range;
use std::rc::Rc;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};
use smallvec::SmallVec;

use super::flat::FlatLayout;
use super::wire::{self, Question, Row, Shared, Words, kind};
use super::{Node, clock};
use crate::control::{PlaceError, Tracees};
use crate::ir::CaptureParts;
use crate::target::live::ptrace;
use crate::target::{Addr, Aligned, Target};

/// Empty on hosts that it is not written for.
static AGENT: &Aligned<[u8]> = &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/agent")));

pub struct Link {
    pid: u32,
    shared: Addr,
    /// A function that returns true.
    pub succeed: Addr,
    /// In the order of the agent's table.
    buffers: Vec<Option<Buffer>>,
    /// The memory of threads that have ended.
    spare: Vec<Addr>,
    /// The module that each of the agent's layouts is for, and that layout.
    modules: Vec<Option<(Range<Addr>, FlatLayout)>>,
    salt: u64,
    held: u64,
    /// How many functions get guarded memory.
    creators: usize,
}

struct Buffer {
    tid: u32,
    memory: Addr,
    /// How many of its words have been taken.
    taken: u64,
    snapshot: Option<Box<SnapshotParts>>,
}

#[derive(Default)]
pub struct SnapshotParts {
    pub capture: CaptureParts,
    pub rows: Vec<Row>,
    /// Those of a scan.
    pub nodes: Vec<Rc<Node>>,
    pub gone: Vec<Addr>,
}

pub struct Record {
    pub pid: u32,
    pub tid: u32,
    pub kind: u8,
    pub words: SmallVec<[u64; 8]>,
    pub snapshot: Option<Box<SnapshotParts>>,
    sequence: u64,
}

fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn words_of(bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

impl Link {
    /// `tid` has stopped at a breakpoint. The agent does nothing until it is told what is wanted.
    pub fn place(tracees: &mut Tracees, pid: u32, tid: u32) -> Result<Self, PlaceError> {
        let elf = ElfFile64::<LittleEndian>::parse(&AGENT.0).map_err(|_| PlaceError::NoProcess)?;
        let [probe, shared, succeed] = ["probe", "SHARED", "succeed"].map(|name| {
            elf.dynamic_symbols().find(|it| it.name() == Ok(name)).map_or(0, |it| it.address())
        });
        // A fork's threads are new to us, and its buffers hold its parent's records.
        let thread_count = shared + offset_of!(Shared, thread_count) as u64;
        let (start, doorbell) = tracees.load_program(pid, tid, &elf, [probe, thread_count])?;
        log::debug!("the agent of process {pid} lies at {start}");
        let (buffers, spare, modules) = Default::default();
        let (shared, succeed) = (start + shared, start + succeed);
        let link =
            Self { pid, shared, succeed, buffers, spare, modules, salt: 0, held: 0, creators: 0 };
        link.set(tracees, offset_of!(Shared, doorbell), &[doorbell.0]);
        link.set(tracees, offset_of!(Shared, reading), &[clock::reading_ticks()]);
        Ok(link)
    }

    /// That of a copy of the process.
    pub fn forked(&self, pid: u32) -> Self {
        let used = self.buffers.iter().flatten().map(|buffer| buffer.memory);
        let (buffers, spare) = (Vec::new(), self.spare.iter().copied().chain(used).collect());
        Self { pid, buffers, spare, modules: self.modules.clone(), ..*self }
    }

    /// It fails only for a process that has ended, or has closed its memory, which are both told.
    fn set(&self, tracees: &Tracees, offset: usize, words: &[u64]) {
        let tid = tracees.any_thread(self.pid);
        if !ptrace::write_data(tid, &[(self.shared + offset as u64, &bytes_of(words))]) {
            log::debug!("cannot write to the agent of process {}", self.pid);
        }
    }

    pub fn want(&self, tracees: &Tracees, wants: u64) {
        self.set(tracees, offset_of!(Shared, wants), &[wants]);
    }

    /// Has the ops that these functions allocate lie in the pages from `first` on.
    pub fn guard(&mut self, tracees: &Tracees, first: Addr, creators: &[Range<Addr>]) {
        self.set(tracees, offset_of!(Shared, guarded), &[first.0]);
        for code in creators.iter().take(wire::MAX_CREATORS - self.creators) {
            self.set(
                tracees,
                offset_of!(Shared, creators) + self.creators * 16,
                &[code.start.0, code.end.0],
            );
            self.creators += 1;
        }
    }

    /// Makes every snapshot from now on a new one.
    pub fn forget_snapshots(&mut self, tracees: &Tracees) {
        self.salt += 1;
        self.set(tracees, offset_of!(Shared, salt), &[self.salt]);
    }

    /// Takes these ticks off every thread's clock.
    pub fn note_held(&mut self, tracees: &Tracees, ticks: u64) {
        self.held += ticks;
        self.set(tracees, offset_of!(Shared, held), &[self.held]);
    }

    /// The number by which a module's probes name it. `None` if too many have probes.
    pub fn module_number(&mut self, module: &Range<Addr>) -> Option<usize> {
        let own = self.modules.iter().position(|it| it.as_ref().is_some_and(|it| it.0 == *module));
        own.or_else(|| {
            let free = self.modules.iter().position(Option::is_none).unwrap_or(self.modules.len());
            self.modules.resize(self.modules.len().max(free + 1).min(wire::MAX_MODULES), None);
            *self.modules.get_mut(free)? = Some((module.clone(), FlatLayout::default()));
            Some(free)
        })
    }

    pub fn set_layout(&mut self, tracees: &Tracees, module: usize, layout: FlatLayout) {
        let Some(Some((_, known))) = self.modules.get_mut(module) else { return };
        if std::mem::replace(known, layout) != layout {
            let offset = offset_of!(Shared, layouts) + module * size_of::<FlatLayout>();
            // The first word says that the others are there.
            self.set(tracees, offset + 8, &layout.words()[1..]);
            self.set(tracees, offset, &layout.words()[..1]);
        }
    }

    /// Forgets the modules that have gone, and with them all answers, which may name their code.
    pub fn keep_modules(&mut self, tracees: &Tracees, loaded: &[Range<Addr>]) {
        for number in 0..self.modules.len() {
            if self.modules[number].as_ref().is_some_and(|it| !loaded.contains(&it.0)) {
                self.set_layout(tracees, number, FlatLayout::default());
                self.modules[number] = None;
            }
        }
        self.forget_answers(tracees);
    }

    /// Spares the agent a question from now on. An `answer` of zero has it ask again.
    pub fn answer(&self, tracees: &Tracees, question: Question, subject: u64, answer: u64) {
        let (key, tid) = (question.key(subject), tracees.any_thread(self.pid));
        let entry = |place: usize| offset_of!(Shared, answers) + place * 16;
        let is_for_it = |&place: &usize| {
            let mut found = [0; 8];
            ptrace::read_data(tid, self.shared + entry(place) as u64, &mut found);
            [0, key].contains(&u64::from_le_bytes(found))
        };
        let place = wire::places(key).find(is_for_it).or_else(|| {
            self.forget_answers(tracees);
            wire::places(key).next()
        });
        if let Some(at) = place.map(|place| self.shared + entry(place) as u64) {
            ptrace::write_data(tid, &[(at + 8, &answer.to_le_bytes()), (at, &key.to_le_bytes())]);
        }
    }

    fn forget_answers(&self, tracees: &Tracees) {
        self.set(tracees, offset_of!(Shared, answers), &vec![0; 2 * wire::ANSWERS]);
    }

    /// Gives a thread that has rung for the first time its memory.
    pub fn add_thread(
        &mut self,
        tracees: &mut Tracees,
        tid: u32,
        pointer: u64,
        size: u64,
    ) -> Result<Addr, PlaceError> {
        let slot = self.buffers.iter().position(Option::is_none).unwrap_or(self.buffers.len());
        let memory = match self.spare.pop() {
            _ if slot == wire::MAX_THREADS => Err(PlaceError::Refused(nix::errno::Errno::ENOMEM)),
            Some(memory) if ptrace::write_data(tid, &[(memory, &[0; wire::THREAD_HEADER])]) => {
                Ok(memory)
            }
            _ => tracees.map_memory(self.pid, tid, size),
        };
        if slot < wire::MAX_THREADS {
            // Without memory it is noted all the same, so that it does not ring again.
            let memory = *memory.as_ref().unwrap_or(&Addr::NULL);
            self.buffers.resize_with(self.buffers.len().max(slot + 1), || None);
            self.buffers[slot] = Some(Buffer { tid, memory, taken: 0, snapshot: None });
            self.set(tracees, offset_of!(Shared, threads) + slot * 16, &[pointer, memory.0]);
            self.set(tracees, offset_of!(Shared, thread_count), &[self.buffers.len() as u64]);
        }
        memory
    }

    /// For a thread whose records have been taken. Its pointer may soon be another's.
    pub fn remove_thread(&mut self, tracees: &Tracees, tid: u32) {
        let slot = self.buffers.iter().position(|it| it.as_ref().is_some_and(|it| it.tid == tid));
        if let Some(slot) = slot {
            self.set(tracees, offset_of!(Shared, threads) + slot * 16, &[0]);
            self.spare.extend(self.buffers[slot].take().and_then(|it| it.memory.non_null()));
        }
    }

    /// Adds all threads' new records, in order. If a thread has rung, its buffer is taken up to the end
    /// that it gave, and emptied; the record that it waits with is returned.
    pub fn take_records(
        &mut self,
        tracees: &Tracees,
        rung: Option<(u32, u64)>,
        records: &mut VecDeque<Record>,
    ) -> Option<Record> {
        let (pid, view) = (self.pid, tracees.view(self.pid, None));
        let mut buffers: Vec<_> =
            self.buffers.iter_mut().flatten().filter(|it| !it.memory.is_null()).collect();
        // What came before a record was ready before that got its number. So with the count read
        // first, no record below it lacks one that it depends on.
        let count = self.shared + offset_of!(Shared, sequence) as u64;
        let heads = [count].into_iter().chain(buffers.iter().map(|it| it.memory));
        let (mut head_bytes, first, mut waiting) = (Vec::new(), records.len(), None);
        if !view.copy_ranges(&heads.map(|at| at..at + 8).collect::<Vec<_>>(), &mut head_bytes) {
            return None;
        }
        let mut heads = words_of(&head_bytes);
        let count = heads.next().unwrap_or(0);
        for (buffer, ready) in buffers.iter_mut().zip(heads) {
            let end = rung.filter(|it| it.0 == buffer.tid).map(|it| it.1);
            let start = buffer.memory + wire::BUFFER_OFFSET;
            let new = start + buffer.taken * 8
                ..start + end.unwrap_or(ready).min(wire::BUFFER_WORDS as u64) * 8;
            let (mut bytes, before) = (Vec::new(), records.len());
            if !new.is_empty() && view.copy_ranges(&[new], &mut bytes) {
                buffer.parse(pid, &bytes, count, records);
            }
            if let Some(end) = end {
                waiting =
                    (end > ready && records.len() > before).then(|| records.pop_back()).flatten();
                buffer.taken = 0;
                ptrace::write_data(buffer.tid, &[(buffer.memory, &[0; 8])]);
            }
        }
        records.make_contiguous()[first..].sort_by_key(|record| record.sequence);
        waiting
    }
}

impl Buffer {
    /// Takes the records in `bytes` whose numbers are below `count`.
    fn parse(&mut self, pid: u32, mut bytes: &[u8], count: u64, records: &mut VecDeque<Record>) {
        while let Some(header) = words_of(bytes).next() {
            let (kind, is_part) = (header as u8, header as u8 >= kind::SNAPSHOT);
            let len = (header >> 8).saturating_add(if is_part { 1 } else { 2 });
            let Some(record) = bytes.split_off(..len.saturating_mul(8) as usize) else { return };
            let mut words = words_of(&record[8..]);
            if is_part {
                self.add_part(kind, &record[8..]);
            } else {
                let Some(sequence) = words.next().filter(|&it| it < count) else { return };
                let snapshot = self
                    .snapshot
                    .take_if(|_| matches!(kind, kind::ENTERED | kind::LEFT | kind::LOOKED));
                records.push_back(Record {
                    pid,
                    tid: self.tid,
                    kind,
                    words: words.collect(),
                    snapshot,
                    sequence,
                });
            }
            self.taken += len;
        }
    }

    fn add_part(&mut self, kind: u8, bytes: &[u8]) {
        if kind == kind::SNAPSHOT {
            self.snapshot = Some(Box::default());
        }
        let (Some(parts), Some(first)) = (&mut self.snapshot, words_of(bytes).next().map(Addr))
        else {
            return;
        };
        let CaptureParts { objects, bytes: all, end_pointers, literals } = &mut parts.capture;
        match kind {
            kind::OBJECT => {
                let start = all.len();
                all.extend_from_slice(&bytes[8..]);
                match objects.last_mut().filter(|(at, part)| *at + part.len() as u64 == first) {
                    // A large object comes in parts.
                    Some((_, part)) if part.len() >= wire::OBJECT_PART as usize * 8 => {
                        part.end = all.len()
                    }
                    _ => objects.push((first, start..all.len())),
                }
            }
            kind::ROW => {
                let words: SmallVec<[u64; Row::LEN]> = words_of(bytes).collect();
                parts.rows.extend(Row::take(&mut &words[..]));
            }
            kind::NODE => {
                let words: SmallVec<[u64; wire::Node::LEN]> = words_of(bytes).collect();
                let (facts, own) =
                    (wire::Node::take(&mut &words[..]), std::mem::take(&mut parts.capture));
                parts.nodes.extend(facts.map(|facts| Rc::new(Node { facts, parts: own })));
            }
            kind::GONE => parts.gone.push(first),
            kind::END_POINTER => end_pointers.push(first),
            kind::LITERAL => literals.push(first),
            _ => {}
        }
    }
}
