//! `irdump ir`

use std::io::Write;

use serde::Serialize;

use super::args::Part;
use super::{Error, Output, Session};
use crate::discover::{NoRoots, Root};
use crate::ir::{Entity, Operation};
use crate::print::{Fidelity, Remarks};
use crate::target::Addr;
use crate::triage::Triage;

pub fn run(session: &Session, part: &Part, out: &mut Output) -> Result<Fidelity, Error> {
    let triage = Triage::new(&session.snapshot);
    let entities = select_among(session, part, || session.roots_by(&triage))?;
    if out.wants_json {
        return json(session, &entities, out);
    }
    for line in triage.headlines(&session.renderer) {
        writeln!(out, "// {line}")?;
    }
    let remarks = triage.remarks();
    let mut fidelity = Fidelity::Exact;
    for (index, &entity) in entities.iter().enumerate() {
        if index > 0 {
            writeln!(out, "// -----")?;
        }
        fidelity = fidelity.max(session.renderer.dump(entity, &remarks, out)?);
    }
    Ok(fidelity)
}

/// What `--root`, `--all`, `--at` and `--symbol` ask for.
pub fn select<'s>(session: &'s Session, part: &Part) -> Result<Vec<Entity<'s>>, Error> {
    select_among(session, part, || session.roots())
}

pub fn select_among<'s>(
    session: &'s Session,
    part: &Part,
    roots: impl FnOnce() -> Result<Vec<Root<'s>>, NoRoots>,
) -> Result<Vec<Entity<'s>>, Error> {
    if let Some(addr) = part.at {
        let missing = || format!("no op, block or region is at {addr}; `irdump roots` lists some");
        return Ok(vec![session.snapshot.recognise(addr).ok_or_else(|| Error::Other(missing()))?]);
    }
    let roots = roots()?;
    let chosen: Vec<Operation> = match part.root {
        Some(number) => {
            let last = roots.len() - 1;
            let missing = || format!("there is no root {number}; `irdump roots` lists 0 to {last}");
            vec![roots.get(number).ok_or_else(|| Error::Other(missing()))?.op]
        }
        None => (roots.iter().filter(|root| part.all || root.is_shown(&roots)))
            .map(|root| root.op)
            .collect(),
    };
    if chosen.is_empty() {
        return Err(Error::Other(
            "only MLIR's internal modules are alive; --all prints them".into(),
        ));
    }
    let Some(symbol) = &part.symbol else {
        return Ok(chosen.into_iter().map(Entity::Operation).collect());
    };
    let found: Vec<_> = (chosen.into_iter())
        .flat_map(|root| root.find_symbol(symbol.as_encoded_bytes()))
        .map(Entity::Operation)
        .collect();
    match found.is_empty() {
        true => Err(Error::Other(format!(
            "no op defines the symbol {}; a nested one is @outer::@inner, and `irdump CORE | grep sym_name` shows them all",
            symbol.display()
        ))),
        false => Ok(found),
    }
}

/// One printed entity, in JSON.
#[derive(Serialize)]
pub struct Printed {
    pub kind: Option<&'static str>,
    pub address: Addr,
    pub text: String,
    pub exact: bool,
}

fn json(session: &Session, entities: &[Entity], out: &mut Output) -> Result<Fidelity, Error> {
    #[derive(Serialize)]
    struct Report {
        ir: Vec<Printed>,
    }
    let (mut ir, mut worst) = (Vec::new(), Fidelity::Exact);
    for &entity in entities {
        let mut text = Vec::new();
        let fidelity = session.renderer.dump(entity, &Remarks::default(), &mut text)?;
        worst = worst.max(fidelity);
        ir.push(Printed {
            kind: Some(entity.kind_name()),
            address: entity.addr(),
            text: String::from_utf8_lossy(&text).into_owned(),
            exact: fidelity == Fidelity::Exact,
        });
    }
    out.json(&Report { ir })?;
    Ok(worst)
}
