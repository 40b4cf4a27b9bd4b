//! The output of a command.

use std::io::{self, LineWriter, Write};

use crate::api::Stop;
use crate::api::debug::{Debugger, Error, Session};

pub type Output<'a> = LineWriter<Console<'a>>;

/// The debugger's output, which takes whole characters only.
pub struct Console<'a> {
    debugger: &'a dyn Debugger,
    partial: Vec<u8>,
}

/// How a line stands out on a terminal.
#[derive(Clone, Copy)]
pub enum Style {
    Bold = 1,
    Red = 31,
    Green = 32,
    Cyan = 36,
}

/// Runs `work` on the inferior as it is now, with somewhere to write.
pub fn print<T>(
    session: &mut Session,
    work: impl FnOnce(&Stop, &mut Output) -> Result<T, Error>,
) -> Result<T, Error> {
    let debugger = session.debugger.clone();
    let result = session.at_stop(|stop| {
        let mut out = LineWriter::new(Console { debugger: &*debugger, partial: Vec::new() });
        let result = work(stop, &mut out)?;
        out.flush()?;
        Ok(result)
    });
    if result.is_ok() && session.others_run() {
        debugger.warn("other threads are running, so this may be out of date or torn");
    }
    result
}

/// Writes a line, in `style` if the user is at a terminal.
pub fn styled(out: &mut Output, style: Option<Style>, line: &str) -> io::Result<()> {
    match style.filter(|_| out.get_ref().debugger.has_colour()) {
        Some(style) => writeln!(out, "\x1b[{}m{line}\x1b[m", style as u8),
        None => writeln!(out, "{line}"),
    }
}

impl Write for Console<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.debugger.interrupted() {
            return Err(io::Error::other("interrupted"));
        }
        self.partial.extend_from_slice(bytes);
        let whole = match str::from_utf8(&self.partial) {
            Err(cut) if cut.error_len().is_none() => cut.valid_up_to(),
            _ => self.partial.len(),
        };
        self.debugger.write(&String::from_utf8_lossy(self.partial.drain(..whole).as_slice()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
