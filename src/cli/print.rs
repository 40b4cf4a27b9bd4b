//! `irdump print`

use std::ffi::{OsStr, OsString};
use std::io::Write;

use serde::Serialize;

use super::args::parse_address;
use super::ir::Printed;
use super::{Error, Output, Session};
use crate::escape::printable;
use crate::ir::Entity;
use crate::print::{Fidelity, Remarks};
use crate::target::Addr;

/// The storage view is for reading, and is cut here.
const MAX_STORAGE_VIEW: usize = 16 << 20;

pub fn run(
    session: &Session,
    names: &[OsString],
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
    let found = names.iter().map(|name| resolve(session, name)).collect::<Result<Vec<_>, _>>()?;
    let (mut values, mut worst) = (Vec::new(), Fidelity::Exact);
    for (name, (address, entity)) in names.iter().zip(found) {
        let mut text = Vec::new();
        let sink: &mut (dyn Write + Send) = if out.wants_json { &mut text } else { out };
        let fidelity = match entity {
            Some(entity) if storage => {
                let view = session.renderer.storage(entity, true, MAX_STORAGE_VIEW);
                writeln!(sink, "{}", view.text).map(|()| view.fidelity)
            }
            Some(entity) => session.renderer.dump(entity, &Remarks::default(), sink),
            None if address.is_null() => writeln!(sink, "<<NULL>>").map(|()| Fidelity::Marked),
            None => writeln!(sink, "<<no MLIR object at {address}>>").map(|()| Fidelity::Marked),
        }?;
        worst = worst.max(fidelity);
        let printed = Printed {
            kind: entity.map(Entity::kind_name),
            address,
            text: String::from_utf8_lossy(text.trim_ascii_end()).into_owned(),
            exact: fidelity == Fidelity::Exact,
        };
        values.push(Named { what: printable(name.as_encoded_bytes()), printed });
    }
    if out.wants_json {
        out.json(&Report { values })?;
    }
    Ok(worst)
}

/// What a global variable's name or a `0x` address stands for.
pub fn resolve<'s>(
    session: &'s Session,
    what: &OsStr,
) -> Result<(Addr, Option<Entity<'s>>), Error> {
    let (snapshot, what) = (&session.snapshot, what.to_string_lossy());
    if what.starts_with(|first: char| first.is_ascii_digit()) {
        let addr = parse_address(&what).map_err(|why| Error::usage(&format!("{what}: {why}")))?;
        return Ok((addr, snapshot.recognise(addr)));
    }
    let global = snapshot.program().global(&what).ok_or_else(|| {
        Error::Other(format!(
            "no global variable is named {what}; give its qualified name, or the 0x address that it holds"
        ))
    })?;
    let held = snapshot
        .target()
        .pointer(global.addr)
        .map_err(|fault| Error::Other(format!("cannot read the variable {what}: {fault}")))?;
    Ok((held, snapshot.recognise(held).or_else(|| snapshot.recognise(global.addr))))
}
