//! `irdump print`

use std::ffi::OsString;
use std::io::Write;

use serde::Serialize;

use super::ir::Printed;
use super::{Error, Output};
use crate::api::output::printable;
use crate::api::{Fidelity, PrintOptions, Stop};

/// The storage view is for reading, and is cut here.
const MAX_STORAGE_VIEW: usize = 16 << 20;

pub fn run(
    stop: &Stop,
    names: &[OsString],
    options: PrintOptions,
    storage: bool,
    out: &mut Output,
) -> Result<Fidelity, Error> {
    #[derive(Serialize)]
    struct Named {
        what: String,
        #[serde(flatten)]
        printed: Printed,
    }
    #[derive(Serialize)]
    struct Report {
        values: Vec<Named>,
    }
    let found = names.iter().map(|name| stop.find(name.as_encoded_bytes()));
    let (mut values, mut worst) = (Vec::new(), Fidelity::Exact);
    for (name, object) in names.iter().zip(found.collect::<Result<Vec<_>, _>>()?) {
        let mut text = Vec::new();
        let sink: &mut (dyn Write + Send) = if out.wants_json { &mut text } else { out };
        let fidelity = match storage {
            true => {
                let (shown, fidelity) = stop.storage(object, MAX_STORAGE_VIEW);
                writeln!(sink, "{shown}").map(|()| fidelity)?
            }
            false => stop.print(object, options, sink)?,
        };
        worst = worst.max(fidelity);
        let printed = Printed::new(object, text.trim_ascii_end(), fidelity);
        values.push(Named { what: printable(name.as_encoded_bytes()), printed });
    }
    if out.wants_json {
        out.json(&stop.answer(None, Report { values })?)?;
    }
    Ok(worst)
}
