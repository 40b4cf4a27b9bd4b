//! Calls any function of the target, in a confined child process.
//!
//! The child starts empty and opens no file. Each page that it touches is a fault, which the
//! thread that made the call answers from the [`Target`]; so a core, a live process and a
//! debugger's inferior are all alike, and a call costs what it touches. The child lives from
//! call to call. When one fails the child is killed, and the next call gets a new one.

mod exchange;
mod image;
mod limits;
mod pager;
mod patches;
mod process;
pub(super) mod reply;
mod syscalls;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use super::Failure;
use super::wire::{SCRATCH_SIZE, request};
use crate::debuginfo::{Program, Symbol};
use crate::runtime::glibc::{TUNED_FUNCTIONS, is_glibc};
use crate::target::{Addr, Arch, Target};
use exchange::{Exchange, Peer};
use image::Image;
use limits::Limits;
use patches::Patches;
use process::Child;

/// The functions of the child that callers may use.
#[derive(Clone, Copy)]
pub enum Builtin {
    /// `(ignored, bytes, len)`: adds to the call's output.
    Emit,
    /// Returns how many bytes the call has emitted.
    Emitted,
    ReturnZero,
    /// Returns its first argument.
    ReturnThis,
    Abort,
    /// `(this)`: prints a member as `RelayTo` has said, if it has.
    Relay,
    /// `(print, stream, offset)`
    RelayTo,
    /// `(size)`
    Allocate,
    /// `(to, from, len)`
    Copy,
    /// `(print, handles, count, stream, state)`: prints each, and emits its length after it.
    PrintEach,
    /// `(job, count)`: see [`LocatingJob`](super::wire::LocatingJob).
    LocateEach,
}

/// Runs the target's functions. Set it up before the first call: a running child sees no change.
pub struct Machine {
    target: Arc<dyn Target>,
    thread_pointer: Addr,
    image: Image,
    patches: Patches,
    scratch_used: usize,
    /// What to write to the scratch area of each new child, and before the next call.
    initial_words: Vec<(Addr, Addr)>,
    stores: Vec<(Addr, Addr)>,
    limits: Limits,
    peer: Option<Peer>,
    /// Why no child can be started.
    broken: Option<Failure>,
    has_portable_strings: bool,
}

impl Machine {
    /// Looks up the target's allocators and locks, for calls into the module at `mlir_core`. Starts
    /// nothing.
    pub fn new(program: &Program, mlir_core: Addr) -> Result<Self, Failure> {
        let target = program.shared_target();
        let image = Image::place(target.mappings())?;
        if target.arch() != Arch::X86_64 {
            return Err(Failure::Unavailable("the program is not for x86-64".into()));
        }
        let thread_pointer = target
            .thread_pointer()
            .ok_or_else(|| Failure::Unavailable("no thread has a known fs_base".into()))?;
        Ok(Self {
            patches: Patches::for_runtime(program, mlir_core, &image)?,
            target,
            thread_pointer,
            image,
            scratch_used: 0,
            initial_words: Vec::new(),
            stores: Vec::new(),
            limits: Limits::default(),
            peer: None,
            broken: None,
            has_portable_strings: false,
        })
    }

    pub fn builtin(&self, builtin: Builtin) -> Result<Addr, Failure> {
        self.image.symbol(match builtin {
            Builtin::Emit => "emit",
            Builtin::Emitted => "emitted",
            Builtin::ReturnZero => "return_zero",
            Builtin::ReturnThis => "return_this",
            Builtin::Relay => "relay",
            Builtin::RelayTo => "relay_to",
            Builtin::Abort => "aborted",
            Builtin::Allocate => "allocate",
            Builtin::Copy => "memcpy",
            Builtin::PrintEach => "print_each",
            Builtin::LocateEach => "locate_each",
        })
    }

    /// Makes the target's `function` do what `builtin` does.
    pub fn replace(&mut self, function: &Symbol, builtin: Builtin) -> Result<(), Failure> {
        let to = self.builtin(builtin)?;
        self.patches.redirect(&*self.target, function, to);
        Ok(())
    }

    /// Makes the target's pointer at `at` null.
    pub fn clear_pointer(&mut self, at: Addr) {
        self.patches.clear(at, size_of::<u64>());
    }

    /// The address of a new object of `size` bytes, which in each child starts as `words` and
    /// then zeros.
    pub fn object(&mut self, words: &[Addr], size: usize) -> Result<Addr, Failure> {
        let object = self.image.symbol("SCRATCH")? + self.scratch_used as u64;
        self.scratch_used += size.next_multiple_of(16);
        if self.scratch_used > SCRATCH_SIZE {
            return Err(Failure::OutOfMemory);
        }
        self.initial_words.extend((0..).map(|index| object + index * 8).zip(words.iter().copied()));
        Ok(object)
    }

    /// Writes `value` to an [`object`](Self::object), just before the next call.
    pub fn store(&mut self, at: Addr, value: Addr) {
        self.stores.push((at, value));
    }

    /// Ends the child. The next call gets a new one.
    pub fn restart(&mut self) {
        self.peer = None;
    }

    /// Lets go of a child that another process started before it forked us. Returns whether it did.
    pub fn drop_inherited_child(&mut self) -> bool {
        self.peer.take_if(|peer| !peer.process.is_ours()).is_some()
    }

    /// Counts time that was spent in redoing a failed child's work.
    pub fn charge(&mut self, lost: Duration) {
        self.limits.spend(lost);
    }

    /// Calls `function` with up to six integer arguments, and returns `rax` and `rdx`.
    /// What it emits goes to `out`, even if it then fails.
    pub fn call(
        &mut self,
        function: Addr,
        arguments: &[u64],
        out: &mut dyn FnMut(&[u8]),
    ) -> Result<[u64; 2], Failure> {
        let mut stores = std::mem::take(&mut self.stores);
        if self.limits.budget.is_zero() {
            return Err(Failure::GaveUp);
        }
        let mut peer = match (self.peer.take(), &self.broken) {
            (Some(peer), _) => peer,
            (None, Some(failure)) => return Err(failure.clone()),
            (None, None) => {
                stores.splice(..0, self.initial_words.iter().copied());
                self.start().inspect_err(|failure| {
                    self.broken = Some(failure.clone()).filter(|f| *f != Failure::Interrupted);
                })?
            }
        };
        let _sharing = peer.process.share_processor();
        let mut exchange = Exchange::new(&*self.target, &self.patches, self.limits);
        let mut converse = || {
            exchange.call(&peer, &stores, &[&[request::CALL, function.0], arguments].concat())?;
            exchange.finish(&mut peer, out)
        };
        let result = converse();
        match &result {
            Ok(_) => self.peer = Some(peer),
            Err(failure) => self.limits.charge(failure, &exchange.usage),
        }
        result
    }

    /// Makes glibc's string functions run on any processor, for a core from one with
    /// instructions that this one lacks. Ends the child. Returns whether anything changed.
    pub fn use_portable_strings(&mut self, program: &Program) -> bool {
        if std::mem::replace(&mut self.has_portable_strings, true) {
            return false;
        }
        let mut changed = false;
        for glibc in program.target().modules().iter().filter(|module| is_glibc(program, module)) {
            for &(name, stand_in) in TUNED_FUNCTIONS {
                // The symbol is an indirect function: it returns the code that it chose.
                if let Some(resolver) = program.symbol_in(glibc, name)
                    && let Ok([chosen, _]) = self.call(resolver.addr, &[], &mut |_| {})
                    && glibc.range.contains(&Addr(chosen))
                    && let Ok(stand_in) = self.image.symbol(stand_in)
                {
                    self.patches.jump(Addr(chosen), stand_in);
                    changed = true;
                }
            }
        }
        self.peer = None;
        changed
    }

    /// Starts a child, and waits until it is confined.
    fn start(&self) -> Result<Peer, Failure> {
        let cannot_start = |error| Failure::cannot("start the sandbox", error);
        let filter =
            syscalls::filter().map_err(|error| Failure::cannot("build a filter", error))?;
        let program = self.image.to_file().map_err(cannot_start)?;
        let mut peer = Peer::new(Child::spawn(&program).map_err(cannot_start)?);
        peer.process.forbid_core().map_err(cannot_start)?;
        peer.limit_memory(&self.limits).map_err(cannot_start)?;

        let mut exchange = Exchange::new(&*self.target, &self.patches, Limits::default());
        let (start, end) = (self.image.start.0, self.image.end.0);
        let confine = [request::CONFINE, start, end, self.thread_pointer.0, filter.len() as u64];
        let mut handshake = || {
            exchange.send(&peer, &confine, &filter)?;
            exchange.finish(&mut peer, &mut |_| {})
        };
        match handshake() {
            Ok(_) => Ok(peer),
            Err(failure @ (Failure::Interrupted | Failure::Unavailable(_))) => Err(failure),
            Err(failure) => Err(Failure::cannot("start the sandbox", format_args!("it {failure}"))),
        }
    }
}
