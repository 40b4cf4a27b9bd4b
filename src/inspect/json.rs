//! The envelope of all JSON that irdump writes.

use std::io::{self, Write};

use serde::Serialize;

/// Fields may be added within a schema, but never removed or changed.
const SCHEMA: u32 = 1;

pub fn write_json(mut out: impl Write, report: &impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        schema: u32,
        #[serde(flatten)]
        report: &'a T,
    }
    serde_json::to_writer_pretty(&mut out, &Versioned { schema: SCHEMA, report })?;
    writeln!(out)
}
