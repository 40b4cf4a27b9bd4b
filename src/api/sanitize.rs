//! Runs a compiler, and checks each rewrite.

use std::io;
use std::path::{Path, PathBuf};

use super::{Cause, Error, ErrorKind, OpenOptions, Outcome, Result, Run, Sanitized};
use crate::bisect::Stopped;
use crate::bisect::caches::NoCaches;
use crate::escape::printable_path;
use crate::failure::folder::{Folder, JSON, TEXT};
use crate::inspect::write_json;
use crate::sanitize::{Sanitizer, Suppressions};

/// What [`Run::sanitize`] leaves out, and where it writes.
#[derive(Debug, Default)]
#[must_use]
pub struct SanitizeOptions {
    suppressions: Suppressions,
    folder: Option<PathBuf>,
}

impl SanitizeOptions {
    /// Every finding is reported, and no file is written.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file with a line `KIND:NAME` for each finding that is not to be reported.
    pub fn suppress(mut self, file: impl AsRef<Path>) -> Result<Self> {
        let text = std::fs::read_to_string(&file).map_err(|error| error.to_string());
        text.and_then(|text| self.suppressions.add(&text)).map_err(|why| {
            Error::new(
                ErrorKind::Open,
                format!("cannot use {}: {why}", printable_path(file.as_ref())),
            )
        })?;
        Ok(self)
    }

    /// Has the findings written to a new numbered folder in this one, as soon as there are any.
    pub fn folder(self, path: Option<PathBuf>) -> Self {
        Self { folder: path, ..self }
    }
}

impl Run {
    /// Runs the command to its end, and checks each rewrite against the rules of its driver.
    ///
    /// Erased ops are kept from reuse for a while, and the caches of Triton and JAX are turned off.
    pub fn sanitize(
        mut self,
        what: &SanitizeOptions,
        options: &OpenOptions,
    ) -> Result<(Outcome, Sanitized)> {
        let caches = NoCaches::new().map_err(|error| Stopped::from(error).public())?;
        caches.apply(&mut self.command);
        let mut folder = None;
        let mut save = |found: &Sanitized| {
            let Some(parent) = what.folder.as_deref().filter(|_| !found.findings().is_empty())
            else {
                return Ok(());
            };
            let folder = match &mut folder {
                Some(folder) => folder,
                None => folder.insert(Folder::create(parent)?),
            };
            folder.write(TEXT, |out| write!(out, "{found}"))?;
            folder.write(JSON, |out| write_json(out, found))?;
            folder.make_latest();
            Ok::<_, io::Error>(())
        };
        let (mut outcome, found) = self.execute_with(options, |follow| {
            // An error comes again when all is saved at the end.
            let mut changed = |found: &Sanitized| _ = save(found);
            let mut sanitizer = Sanitizer::new(&what.suppressions, !options.no_exec, &mut changed);
            follow(Some(&mut sanitizer)).map(|()| sanitizer.finish())
        })?;
        if outcome.status.success() && !outcome.timed_out {
            // What a suite expects, or a program recovers from, is no finding.
            (outcome.report, outcome.others, outcome.unreported) = Default::default();
        }
        found.gaps().iter().for_each(|gap| options.warn(gap.as_str().into()));
        if let Err(error) = save(&found) {
            let folder = what.folder.as_deref().map(printable_path).unwrap_or_default();
            outcome.unsaved =
                Some(io::Error::new(error.kind(), format!("cannot write to {folder}: {error}")));
        }
        Ok((outcome, found))
    }
}
