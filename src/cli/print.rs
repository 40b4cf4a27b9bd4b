//! `irdump print`

use std::ffi::{OsStr, OsString};
use std::io::Write;

use serde::Serialize;

use super::args::{Part, parse_address};
use super::ir::{Printed, select};
use super::{Error, Output, Session};
use crate::escape::printable;
use crate::ir::{Entity, Handle, Referent};
use crate::layout::HandleKind;
use crate::print::{Fidelity, View};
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
    let found = names.iter().map(|name| find(session, name)).collect::<Result<Vec<_>, _>>()?;
    let (mut values, mut worst) = (Vec::new(), Fidelity::Exact);
    for (name, (address, referent)) in names.iter().zip(found) {
        let (mut text, entity) = (Vec::new(), referent.entity());
        let sink: &mut (dyn Write + Send) = if out.wants_json { &mut text } else { out };
        let fidelity = match storage {
            true => {
                let view = View::Storage { pretty: true };
                let shown = session.renderer.show(referent, view, MAX_STORAGE_VIEW);
                writeln!(sink, "{}", shown.text).map(|()| shown.fidelity)
            }
            false => session.renderer.dump_referent(referent, sink),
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

/// What a global variable's name, a `@symbol` or a `0x` address stands for.
pub fn resolve<'s>(
    session: &'s Session,
    what: &OsStr,
) -> Result<(Addr, Option<Entity<'s>>), Error> {
    find(session, what).map(|(addr, referent)| (addr, referent.entity()))
}

fn find<'s>(session: &'s Session, what: &OsStr) -> Result<(Addr, Referent<'s>), Error> {
    if what.as_encoded_bytes().starts_with(b"@") {
        return match select(session, &Part { symbol: Some(what.into()), ..Part::default() })?[..] {
            [op] => Ok((op.addr(), Referent::Entity(op))),
            ref ops => Err(Error::Other(format!(
                "{} ops define {}; give a longer path, such as @outer::@inner, or one address: {}",
                ops.len(),
                what.display(),
                some_of(ops.iter().map(|op| op.addr()))
            ))),
        };
    }
    let (snapshot, what) = (&session.snapshot, what.to_string_lossy());
    if what.starts_with(|first: char| first.is_ascii_digit()) {
        let addr = parse_address(&what).map_err(|why| Error::usage(&format!("{what}: {why}")))?;
        return Ok((addr, snapshot.referent(Handle::to(HandleKind::Address, addr))));
    }
    let global = snapshot.program().global(&what).ok_or_else(|| {
        Error::Other(format!(
            "no global variable is named {what}; give its qualified C++ name, a 0x address, or a @symbol of the IR"
        ))
    })?;
    if let places @ [_, _, ..] = &snapshot.program().namesakes(&global)[..] {
        let referent = places.iter().filter_map(|&at| snapshot.target().pointer(at).ok());
        return Err(Error::Other(format!(
            "{} static variables are named {what}; give the address that one holds: {}",
            places.len(),
            some_of(referent)
        )));
    }
    let handle = snapshot.handle_of(&global).ok_or_else(|| {
        let class = global.ty.as_ref().map(|ty| format!("a {}, which is", ty.name()));
        let class = class.unwrap_or("without DWARF, and by its size".into());
        Error::Other(format!(
            "{what} is {class} no MLIR handle; give the 0x address that one holds"
        ))
    })?;
    let addr = (snapshot.address_in(handle))
        .map_err(|damage| Error::Other(format!("cannot read the variable {what}: {damage}")))?;
    Ok((addr, snapshot.referent(handle)))
}

fn some_of(addresses: impl Iterator<Item = Addr>) -> String {
    const SHOWN: usize = 16;
    addresses.take(SHOWN).map(|addr| addr.to_string()).collect::<Vec<_>>().join(", ")
}
