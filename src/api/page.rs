//! The HTML page of a trace or of a stop.

use std::fs::File;
use std::path::Path;

use super::trace::Trace;
use super::{Cause, CrashReport, Error, ErrorKind, Object, PrintOptions, Result, Stop};
use crate::escape::{printable, printable_path};
use crate::page::{Caption, InstantIr, PageError, write_pair, write_trace};
use crate::print::Fidelity;
use crate::save::{PRIVATE, save};
use crate::secrets::mask_arguments;

impl Trace {
    pub(crate) fn save_page(&self, path: &Path) -> Result<Fidelity> {
        save_page(path, |file| write_trace(&self.0, file))
    }

    /// The page of this trace, as A, beside another.
    pub(crate) fn save_page_beside(&self, other: &Self, path: &Path) -> Result<Fidelity> {
        save_page(path, |file| write_pair([&self.0, &other.0], file))
    }
}

/// A crash report beside the IR. It no longer needs the process.
pub struct StopPage {
    ir: InstantIr,
    caption: Caption,
    fidelity: Fidelity,
}

impl Stop {
    pub(crate) fn page(
        &self,
        report: &CrashReport,
        objects: &[Object],
        options: PrintOptions,
    ) -> Result<StopPage> {
        let entities: Vec<_> = objects.iter().filter_map(|object| object.entity()).collect();
        let ir = InstantIr::new(&self.triage(), self.renderer_for(options)?, &entities);
        let ir = ir.map_err(|error| Error::new(ErrorKind::Unsupported, error.to_string()));
        let ir = self.told(self.unless_ended(ir)?);

        let pass = report.pass().map(|pass| format!(" in {pass}")).unwrap_or_default();
        let command = self.snapshot().target().process().command_line.iter();
        let caption = Caption {
            title: format!("{}{pass}", report.signal().unwrap_or("Stopped")),
            command: mask_arguments(&command.map(printable).collect::<Vec<_>>()),
            warnings: Vec::new(),
            report: report.to_string(),
        };
        let missing = if entities.is_empty() { Fidelity::Marked } else { Fidelity::Exact };
        let fidelity = self.graded(ir.fidelity.max(report.fidelity()).max(missing));
        Ok(StopPage { ir, caption, fidelity })
    }
}

impl StopPage {
    /// The page shows `warnings` at its top.
    pub fn save(self, path: &Path, warnings: Vec<String>) -> Result<Fidelity> {
        let caption = Caption { warnings, ..self.caption };
        save_page(path, |file| Ok(self.ir.write_page(&caption, file).map(|()| self.fidelity)?))
    }
}

fn save_page(
    path: &Path,
    write: impl FnOnce(&File) -> Result<Fidelity, PageError>,
) -> Result<Fidelity> {
    let mut fidelity = Fidelity::Exact;
    match save(path, PRIVATE, |file| write(file).map(|written| fidelity = written)) {
        Ok(()) => Ok(fidelity),
        Err(PageError::Io(error)) => {
            let problem = format!("cannot write {}: {error}", printable_path(path));
            Err(Error::new(ErrorKind::Open, problem))
        }
        Err(PageError::Trace(error)) => Err(error.public()),
    }
}
