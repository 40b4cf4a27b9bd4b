//! `irdump repro`

use serde::Serialize;

use super::args::Part;
use super::error::warn;
use super::ir::select_among;
use super::{Error, Output, Session};
use crate::ir::Entity;
use crate::print::Fidelity;
use crate::report::Reproducer;
use crate::triage::Triage;

pub fn run(session: &Session, part: &Part, out: &mut Output) -> Result<Fidelity, Error> {
    #[derive(Serialize)]
    struct Report<'a> {
        pipeline: &'a str,
        flags: &'a [String],
        text: String,
        exact: bool,
    }
    if part.all || part.at.is_some() || part.symbol.is_some() {
        return Err(Error::usage("a reproducer is one whole root; only --root can choose it"));
    }
    let triage = Triage::new(&session.snapshot);
    let root = match triage.current().filter(|_| part.root.is_none()) {
        Some(op) => op.ancestors().last(),
        None => match select_among(session, part, || session.roots_by(&triage))?.first() {
            Some(&Entity::Operation(op)) => Some(op),
            _ => None,
        },
    };
    let root = root.ok_or(crate::discover::NoRoots::NoOperations)?;
    let reproducer = Reproducer::new(&triage, root, &session.renderer);
    reproducer.gap.iter().for_each(warn);
    if !out.wants_json {
        return Ok(reproducer.write(out)?);
    }
    let mut text = Vec::new();
    let fidelity = reproducer.write(&mut text)?;
    out.json(&Report {
        pipeline: &reproducer.pipeline,
        flags: &reproducer.flags,
        text: String::from_utf8_lossy(&text).into_owned(),
        exact: fidelity == Fidelity::Exact,
    })?;
    Ok(fidelity)
}
