//! `irdump repro`

use super::args::Options;
use super::error::warn;
use super::{Error, Output};
use crate::api::{Fidelity, Roots, Stop};

pub fn run(stop: &Stop, options: &Options, out: &mut Output) -> Result<Fidelity, Error> {
    let part = &options.part;
    if part.all || part.at.is_some() || part.symbol.is_some() {
        return Err(Error::usage("a reproducer is one whole root; only --root can choose it"));
    }
    let root = part.root.map(|number| stop.roots(Roots::Nth(number))).transpose()?;
    let reproducer = stop.reproducer(root.map(|only| only[0]), options.print_options())?;
    reproducer.caveats().for_each(warn);
    if !out.wants_json {
        return Ok(reproducer.write(out)?);
    }
    let file = reproducer.collect()?;
    out.json(&file)?;
    Ok(if file.exact { Fidelity::Exact } else { Fidelity::Marked })
}
