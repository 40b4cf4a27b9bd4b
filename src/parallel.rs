//! Worker threads that are safe to start inside a debugger.
//!
//! gdb expects its signals, `SIGCHLD` above all, on its own threads, and hangs if another
//! takes one. So every thread here starts with all signals blocked.

use std::num::NonZero;
use std::sync::OnceLock;
use std::thread;

use nix::sys::signal::{SigSet, SigmaskHow};

/// Address space only: a page costs nothing until deep recursion reaches it.
pub const STACK_BYTES: usize = 64 << 20;

/// Runs `work` on the shared pool, so that the rayon calls inside it use that pool.
pub fn install<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    static POOLS: OnceLock<Box<Pool>> = OnceLock::new();
    let pid = std::process::id();
    let new = || Box::new(Pool { pid, threads: OnceLock::new(), of_child: OnceLock::new() });
    let mut pool = POOLS.get_or_init(new);
    while pool.pid != pid {
        pool = pool.of_child.get_or_init(new);
    }
    let threads = pool.threads.get_or_init(|| {
        let builder = || rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES);
        with_signals_blocked(|| builder().build())
            // Where no thread can be started, the caller is the whole pool.
            .or_else(|_| builder().num_threads(1).use_current_thread().build())
            .ok()
    });
    match threads {
        Some(threads) => threads.install(work),
        None => work(),
    }
}

/// A forked child, as of Python's `multiprocessing`, inherits its parent's pool without the threads.
struct Pool {
    pid: u32,
    threads: OnceLock<Option<rayon::ThreadPool>>,
    of_child: OnceLock<Box<Self>>,
}

/// Frees something of millions of parts while the caller goes on, or here if no thread can be started.
pub fn drop_later(large: impl Send + 'static) {
    _ = with_signals_blocked(|| thread::Builder::new().spawn(|| drop(large)));
}

/// Runs `work` on this thread and on new ones, at most `limit` in all and one to a core.
///
/// This is for work done under a lock or a `OnceLock`. A pool thread that waits takes up other
/// jobs meanwhile, and would deadlock if one of them wanted the same lock.
pub fn on_each_core<R: Send>(limit: usize, work: impl Fn() -> R + Sync) -> Vec<R> {
    let count = thread::available_parallelism().map_or(1, NonZero::get).min(limit);
    thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, &work);
        let others: Vec<_> = with_signals_blocked(|| (1..count).flat_map(spawn).collect());
        let mut results = vec![work()];
        for other in others {
            results.push(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}

/// Runs `work` on a new thread, which has no children and so can wait for all that it gets.
pub fn on_own_thread<R: Send>(work: impl FnOnce() -> R + Send) -> std::io::Result<R> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// New threads inherit the mask, which leaves no moment at which one could take a signal.
fn with_signals_blocked<R>(spawn: impl FnOnce() -> R) -> R {
    let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK);
    let result = spawn();
    if let Ok(before) = before {
        let _ = before.thread_set_mask();
    }
    result
}

#[cfg(test)]
mod tests {
    use nix::sys::signal::{SigSet, Signal};

    #[test]
    fn only_workers_block_signals() {
        let blocked = || SigSet::thread_get_mask().unwrap().contains(Signal::SIGCHLD);
        assert!(super::install(blocked));
        let threads = super::on_each_core(2, blocked);
        assert!(!threads[0] && threads[1..].iter().all(|&blocked| blocked));
    }
}
