//! `irdump ir`, and the options that choose what it prints.

use std::io::Write;

use serde::Serialize;

use super::args::{Options, Part};
use super::{Error, Output};
use crate::api::{Addr, Fidelity, Object, Operation, Roots, Stop};

pub fn run(stop: &Stop, options: &Options, out: &mut Output) -> Result<Fidelity, Error> {
    #[derive(Serialize)]
    struct Report {
        ir: Vec<Printed>,
    }
    if !out.wants_json {
        let (headlines, objects) = (stop.headlines(), options.part.objects(stop)?);
        headlines.iter().try_for_each(|line| writeln!(out, "// {line}"))?;
        return Ok(stop.print_all(objects, options.print_options().remarks(true), out)?);
    }
    let (mut ir, mut worst) = (Vec::new(), Fidelity::Exact);
    for object in options.part.objects(stop)? {
        let mut text = Vec::new();
        let fidelity = stop.print(object, options.print_options(), &mut text)?;
        worst = worst.max(fidelity);
        ir.push(Printed::new(object, &text, fidelity));
    }
    out.json(&stop.answer(None, Report { ir })?)?;
    Ok(worst)
}

impl Part {
    /// What `--root`, `--all`, `--at` and `--symbol` ask for.
    pub(super) fn objects<'s>(&self, stop: &'s Stop) -> Result<Vec<Object<'s>>, Error> {
        if let Some(addr) = self.at {
            let missing =
                || format!("no op, block or region is at {addr}; `irdump roots` lists some");
            return Ok(vec![stop.object_at(addr.0).ok_or_else(|| Error::Other(missing()))?]);
        }
        let roots = self.root.map_or(if self.all { Roots::All } else { Roots::Main }, Roots::Nth);
        let ops = match &self.symbol {
            Some(symbol) => stop.find_symbol(symbol.as_encoded_bytes(), roots)?,
            None => stop.roots(roots)?,
        };
        Ok(ops.into_iter().map(Object::from).collect())
    }

    /// The same, for a command that takes only ops.
    pub(super) fn operations<'s>(&self, stop: &'s Stop) -> Result<Vec<Operation<'s>>, Error> {
        let operation = |object: Object<'s>| {
            object.as_operation().ok_or_else(|| {
                Error::Other(format!(
                    "--at must name an op here, and {} is a {}; `irdump roots` lists some",
                    Addr(object.address()),
                    object.kind().unwrap_or_default()
                ))
            })
        };
        self.objects(stop)?.into_iter().map(operation).collect()
    }
}

/// One printed object, in JSON.
#[derive(Serialize)]
pub struct Printed {
    kind: Option<&'static str>,
    address: Addr,
    text: String,
    exact: bool,
}

impl Printed {
    pub fn new(object: Object, text: &[u8], fidelity: Fidelity) -> Self {
        Self {
            kind: object.kind(),
            address: Addr(object.address()),
            text: String::from_utf8_lossy(text).into_owned(),
            exact: fidelity == Fidelity::Exact,
        }
    }
}
