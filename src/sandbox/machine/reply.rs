//! Parses what the child sends. The target's code may have written any of it.

use crate::sandbox::Failure;
use crate::sandbox::wire::{Frame, MAX_OUTPUT, reply};
use crate::target::Addr;

/// The size of the longest reply.
pub const MAX_REPLY: usize = size_of::<Frame>() + MAX_OUTPUT;

/// One message from the child.
#[derive(Debug, PartialEq, Eq)]
pub enum Reply<'a> {
    /// `rax` and `rdx`.
    Returned([u64; 2]),
    Output(&'a [u8]),
    /// An access to a page that the child does not have.
    Fault {
        at: Addr,
        may_end_copy: bool,
    },
    Signal {
        number: u64,
        pc: Addr,
    },
    /// A system call that the filter stopped.
    Syscall {
        number: u64,
        arguments: [u64; 3],
    },
    Aborted,
    OutOfMemory,
    /// The kernel refused a system call that the child itself needs.
    Refused {
        syscall: u64,
        errno: u64,
    },
}

/// The reply at the start of `bytes` and its size, or `None` if more bytes are needed.
pub fn parse(bytes: &[u8]) -> Result<Option<(Reply<'_>, usize)>, Failure> {
    let Some((head, rest)) = bytes.split_at_checked(size_of::<Frame>()) else { return Ok(None) };
    let mut frame = Frame::default();
    for (word, bytes) in frame.iter_mut().zip(head.as_chunks().0) {
        *word = u64::from_le_bytes(*bytes);
    }
    let reply = match frame {
        [reply::OUTPUT, len, ..] if len <= MAX_OUTPUT as u64 => {
            let text = rest.get(..len as usize);
            return Ok(text.map(|text| (Reply::Output(text), head.len() + text.len())));
        }
        [reply::RETURNED, rax, rdx, ..] => Reply::Returned([rax, rdx]),
        [reply::FAULT, at, may_end, ..] => {
            Reply::Fault { at: Addr(at), may_end_copy: may_end != 0 }
        }
        [reply::SIGNAL, number, pc, ..] => Reply::Signal { number, pc: Addr(pc) },
        [reply::SYSCALL, number, a, b, c, ..] => Reply::Syscall { number, arguments: [a, b, c] },
        [reply::ABORTED, ..] => Reply::Aborted,
        [reply::OUT_OF_MEMORY, ..] => Reply::OutOfMemory,
        [reply::REFUSED, syscall, errno, ..] => Reply::Refused { syscall, errno },
        _ => return Err(Failure::Garbled),
    };
    Ok(Some((reply, head.len())))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// A full buffer always holds a reply or an error, so the reader never waits for more.
        #[test]
        fn any_frame_is_bounded(kind in 0..10u64, len in prop_oneof![0..70_000u64, any::<u64>()]) {
            let mut bytes = [kind.to_le_bytes(), len.to_le_bytes()].concat();
            prop_assert_eq!(parse(&bytes), Ok(None));
            bytes.resize(MAX_REPLY, 0);
            if let Ok(parsed) = parse(&bytes) {
                prop_assert!(parsed.is_some_and(|(_, size)| (1..=MAX_REPLY).contains(&size)));
            }
        }
    }
}
