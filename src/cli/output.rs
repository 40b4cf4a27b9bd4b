//! Standard output, as text or as JSON.

use std::io::{self, BufWriter, Stdout, Write};

use serde::Serialize;

use super::Error;
use crate::api::Fidelity;
use crate::api::output::{Report, write_json};

pub struct Output {
    pub wants_json: bool,
    stdout: BufWriter<Stdout>,
}

impl Output {
    pub fn new(wants_json: bool) -> Self {
        Self { wants_json, stdout: BufWriter::with_capacity(64 << 10, io::stdout()) }
    }

    /// Writes a report in the form that was asked for.
    pub fn report(&mut self, report: &(impl Report + Serialize)) -> Result<Fidelity, Error> {
        let text = report.text();
        match self.wants_json {
            true => self.json(report)?,
            false => self.write_all(text.text.as_bytes())?,
        }
        Ok(text.fidelity)
    }

    pub fn json(&mut self, report: &impl Serialize) -> io::Result<()> {
        write_json(self, report)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stdout.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }
}
