//! The full command line, from the main thread's stack. The notes keep only 80 bytes of it.

use super::notes::Notes;
use crate::target::linux::Auxv;
use crate::target::{Addr, Target};

/// The most that Linux accepts for arguments and environment together.
const MAX_BYTES: u64 = 6 << 20;

/// The words, and whether their end is lost.
pub fn command_line(memory: &dyn Target, notes: &Notes) -> (Vec<Vec<u8>>, bool) {
    let whole = notes.command_line.clone().or_else(|| from_stack(memory, &notes.auxv));
    whole.map(|words| (words, false)).unwrap_or_else(|| {
        let words = notes.short_command_line.split(|&byte| byte == b' ');
        let words = words.filter(|word| !word.is_empty()).map(<[u8]>::to_vec).collect();
        (words, notes.short_command_line.len() >= 79)
    })
}

/// Upwards, the stack holds argc, argv, envp, the auxiliary vector, then the `AT_RANDOM` bytes.
fn from_stack(memory: &dyn Target, auxv: &Auxv) -> Option<Vec<Vec<u8>>> {
    let words_below = |top: Addr, bytes: u64| {
        let slots = (1..bytes / 8).map(move |index| Addr(top.0 & !7) - index * 8);
        slots.map_while(|at| Some((at, memory.u64(at).ok()?)))
    };
    let (random, index) = auxv.random?;
    let (entry, _) = words_below(random, 4096)
        .find(|&(at, word)| word == Auxv::AT_RANDOM && memory.pointer(at + 8) == Ok(random))?;
    // Below the vector all words are null or pointers, until argc.
    let (at, count) = words_below(entry - index * 16, MAX_BYTES)
        .find(|&(_, word)| (1..MAX_BYTES / 8).contains(&word))?;
    let mut budget = MAX_BYTES as usize;
    (1..=count)
        .map_while(|index| memory.pointer(at + index * 8).ok()?.non_null())
        .map(|argument| {
            let text = memory.c_string(argument, budget).ok()?;
            budget = budget.checked_sub(text.len() + 1)?;
            Some(text)
        })
        .collect()
}
