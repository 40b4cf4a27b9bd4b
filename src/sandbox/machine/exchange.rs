//! The conversation with one child.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::limits::{Limits, Usage};
use super::pager::Pager;
use super::patches::Patches;
use super::process::{Child, TICK};
use super::reply::{self, MAX_REPLY, Reply};
use super::syscalls;
use crate::sandbox::Failure;
use crate::sandbox::wire::{Frame, request};
use crate::target::{Addr, Target};

/// One child, from its start to its first failure.
pub struct Peer {
    pub process: Child,
    pager: Pager,
    memory_limit: u64,
    inbox: Box<[u8]>,
    /// The part of `inbox` that is received but not parsed.
    unread: std::ops::Range<usize>,
}

/// One request, and all that the child asks for until it returns.
pub struct Exchange<'a> {
    target: &'a dyn Target,
    patches: &'a Patches,
    limits: Limits,
    pub usage: Usage,
    next_check: Instant,
    /// Read at the first check, so that a short call does not pay for it.
    cpu_at_start: Option<Duration>,
}

impl Peer {
    pub fn new(process: Child) -> Self {
        let inbox = vec![0; 2 * MAX_REPLY].into();
        Self { process, pager: Pager::default(), memory_limit: 0, inbox, unread: 0..0 }
    }

    /// Sets the child's memory limit to what it has earned.
    pub fn limit_memory(&mut self, limits: &Limits) -> std::io::Result<()> {
        /// Far less than the limit's base, so the child never feels the lag.
        const STEP: u64 = 4 << 20;
        let earned = limits.total_memory(&self.pager);
        if earned.abs_diff(self.memory_limit) < STEP {
            return Ok(());
        }
        self.memory_limit = earned;
        self.process.limit_memory(earned)
    }
}

fn frame(words: &[u64]) -> [[u8; 8]; size_of::<Frame>() / 8] {
    std::array::from_fn(|index| words.get(index).unwrap_or(&0).to_le_bytes())
}

impl<'a> Exchange<'a> {
    pub fn new(target: &'a dyn Target, patches: &'a Patches, limits: Limits) -> Self {
        let next_check = Instant::now() + TICK;
        Self { target, patches, limits, usage: Usage::default(), next_check, cpu_at_start: None }
    }

    /// Sends a frame that starts with `words`, then `payload`.
    pub fn send(&mut self, peer: &Peer, words: &[u64], payload: &[u8]) -> Result<(), Failure> {
        // In one piece it wakes the child once.
        let (start, rest) = payload.split_at(payload.len().min(MAX_REPLY));
        self.send_parts(peer, [&[frame(words).as_flattened(), start].concat(), rest])
    }

    /// Sends the frame of a call after the words to store for it, all at once.
    pub fn call(
        &mut self,
        peer: &Peer,
        stores: &[(Addr, Addr)],
        call: &[u64],
    ) -> Result<(), Failure> {
        let mut bytes = Vec::new();
        for run in stores.chunk_by(|a, b| a.0 + 8 == b.0) {
            bytes.extend(frame(&[request::STORE, run[0].0.0, run.len() as u64 * 8]).as_flattened());
            bytes.extend(run.iter().flat_map(|(_, word)| word.0.to_le_bytes()));
        }
        bytes.extend(frame(call).as_flattened());
        self.send_parts(peer, [&bytes, &[]])
    }

    fn send_parts(&mut self, peer: &Peer, parts: [&[u8]; 2]) -> Result<(), Failure> {
        for mut bytes in parts {
            while !bytes.is_empty() {
                let start = Instant::now();
                bytes = &bytes[peer.process.send(bytes)?..];
                self.account(peer, start)?;
            }
        }
        Ok(())
    }

    /// Serves the child until it returns.
    pub fn finish(
        &mut self,
        peer: &mut Peer,
        out: &mut dyn FnMut(&[u8]),
    ) -> Result<[u64; 2], Failure> {
        loop {
            let Some((reply, size)) = reply::parse(&peer.inbox[peer.unread.clone()])? else {
                self.receive(peer)?;
                continue;
            };
            peer.unread.start += size;
            match reply {
                // Anything after it would be taken for the answer to the next call.
                Reply::Returned(_) if !peer.unread.is_empty() => return Err(Failure::Garbled),
                Reply::Returned(registers) => return Ok(registers),
                Reply::Output(bytes) => {
                    self.usage.output += bytes.len() as u64;
                    self.limits.check(&self.usage, &peer.pager)?;
                    out(bytes);
                }
                Reply::Fault { at, may_end_copy } => match self.serve(peer, at) {
                    Err(Failure::Crashed { .. }) if may_end_copy => {
                        self.send(peer, &[request::END_COPY], &[])?;
                    }
                    result => result?,
                },
                Reply::Signal { number, pc } => {
                    let signal = Signal::try_from(number as i32).map_err(|_| Failure::Garbled)?;
                    match self.patches.trap_at(pc).filter(|_| signal == Signal::SIGTRAP) {
                        Some(to) => self.send(peer, &[request::JUMP, to.0], &[])?,
                        None => return Err(Failure::Crashed { signal: signal.as_str() }),
                    }
                }
                Reply::Syscall { number, arguments } => {
                    let result = syscalls::pretend(number, arguments)?;
                    self.send(peer, &[request::RESULT, result], &[])?;
                }
                Reply::Aborted => return Err(Failure::Aborted),
                Reply::OutOfMemory => return Err(Failure::OutOfMemory),
                // Only a child that has run no target code may declare the sandbox unavailable.
                Reply::Refused { .. } if peer.pager.total_bytes > 0 => {
                    return Err(Failure::Garbled);
                }
                Reply::Refused { syscall, errno } => {
                    let error = std::io::Error::from_raw_os_error(errno as i32);
                    let step = format!("make system call {syscall} in the sandbox");
                    return Err(Failure::cannot(&step, error));
                }
            }
        }
    }

    fn serve(&mut self, peer: &mut Peer, at: Addr) -> Result<(), Failure> {
        let mut buffer = Vec::new();
        let pages = peer.pager.serve(self.target, self.patches, at, &mut buffer)?;
        peer.limit_memory(&self.limits).map_err(|_| Failure::Killed)?;
        let (start, size) = (pages.range.start, pages.range.end - pages.range.start);
        let words =
            [request::MAP, start.0, size, pages.executable.into(), pages.bytes.len() as u64];
        self.send(peer, &words, pages.bytes)
    }

    fn receive(&mut self, peer: &mut Peer) -> Result<(), Failure> {
        peer.inbox.copy_within(peer.unread.clone(), 0);
        let kept = peer.unread.len();
        let start = Instant::now();
        peer.unread = 0..kept + peer.process.receive(&mut peer.inbox[kept..])?;
        self.account(peer, start)
    }

    /// Counts a wait that began at `start`, and looks at the limits once a tick.
    fn account(&mut self, peer: &Peer, start: Instant) -> Result<(), Failure> {
        let now = Instant::now();
        self.usage.waited += now - start;
        if now < self.next_check {
            return Ok(());
        }
        self.next_check = now + TICK / 2;
        if self.target.interrupted() {
            return Err(Failure::Interrupted);
        }
        let cpu = peer.process.cpu_time();
        self.usage.cpu = cpu.saturating_sub(*self.cpu_at_start.get_or_insert(cpu));
        self.limits.check(&self.usage, &peer.pager)
    }
}
