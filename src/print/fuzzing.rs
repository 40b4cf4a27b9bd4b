//! The way from the sandbox to the output, for the fuzzer.

use std::io::{self, Write};

use super::draft::Draft;
use super::emit::Emitter;
use crate::target::Target;

/// Writes `text` as it would be if a dialect's printer had returned it.
pub fn reply(target: &dyn Target, text: &[u8], mut out: &mut dyn Write) -> io::Result<()> {
    let (mut draft, mut emitter) = (Draft::default(), Emitter::new(target, &mut out));
    draft.reply(text);
    emitter.write(&draft)?;
    emitter.finish().map(drop)
}
