//! `irdump check` and `irdump stats`, which look at what `irdump ir` would print.

use super::args::Part;
use super::{Error, Output, Session};
use crate::ir::{Entity, Operation};
use crate::print::Fidelity;
use crate::report::{Check, Stats};

pub fn check(session: &Session, part: &Part, out: &mut Output) -> Result<Fidelity, Error> {
    let report = Check::new(&operations(session, part)?, &session.renderer);
    out.report(&report)?;
    Ok(if report.has_faults() { Fidelity::Marked } else { Fidelity::Exact })
}

pub fn stats(session: &Session, part: &Part, out: &mut Output) -> Result<Fidelity, Error> {
    out.report(&Stats::new(&operations(session, part)?, &session.renderer))
}

fn operations<'s>(session: &'s Session, part: &Part) -> Result<Vec<Operation<'s>>, Error> {
    let operation = |entity: Entity<'s>| match entity {
        Entity::Operation(op) => Ok(op),
        _ => Err(Error::Other(format!(
            "--at must name an op here, and {} is a {}; `irdump roots` lists some",
            entity.addr(),
            entity.kind_name()
        ))),
    };
    super::ir::select(session, part)?.into_iter().map(operation).collect()
}
