//! `irdump html`

use std::path::{Path, PathBuf};
use std::sync::mpsc;

use super::Error;
use super::args::{Options, Part, or_standard};
use super::error::warn;
use crate::api::Fidelity;
use crate::api::output::{Voice, is_same_file, printable_path};
use crate::api::trace::Trace;

/// Constants with more elements are left out of a core's page, unless `--elide` says otherwise.
const ELIDE: u64 = 4096;

pub fn run(
    input: Option<PathBuf>,
    other: Option<PathBuf>,
    output: PathBuf,
    options: &Options,
) -> Result<Fidelity, Error> {
    let output = or_standard(output, "/dev/stdout");
    let input = input.map(|path| or_standard(path, "/dev/stdin"));
    if input.iter().chain(&other).any(|input| input.is_file() && is_same_file(input, &output)) {
        return Err(Error::usage("the page would replace its input; name another file with -o"));
    }
    if let Some((a, b)) = input.as_ref().zip(other) {
        if options.pid.is_some() || options.part != Part::default() {
            warn(
                "--pid, --root, --all, --at and --symbol have no effect on the page of two traces",
            );
        }
        return Ok(super::trace::open(a)?.save_page_beside(&super::trace::open(&b)?, &output)?);
    }
    match input {
        Some(path) if options.pid.is_none() && Trace::is_trace(&path) => {
            if options.part != Part::default() {
                warn("--root, --all, --at and --symbol have no effect on a trace's page");
            }
            Ok(super::trace::open(&path)?.save_page(&output)?)
        }
        Some(path) if path.try_exists().is_ok_and(|exists| !exists) => Err(Error::Other(format!(
            "{}: no such file; name a core, or a trace from `irdump trace -- COMMAND`",
            printable_path(&path)
        ))),
        core => instant(core, &output, options),
    }
}

fn instant(core: Option<PathBuf>, output: &Path, options: &Options) -> Result<Fidelity, Error> {
    // Whoever is sent the page needs the warnings too.
    let (keep, warnings) = mpsc::channel();
    let tell = move |warning: String| {
        warn(&warning);
        // The receiver is gone only once the page has its warnings.
        let _ = keep.send(warning);
    };
    let (open, tell_too) = (options.open_options(), tell.clone());
    let open = open.on_warning(move |warning| tell_too(warning.0.spelled(Voice::Command)));
    let process = options.open(core, &open)?;
    let stop = process.stop()?;

    let style = options.print_options().elide(options.style.elide.or(Some(ELIDE)));
    let report = stop.crash_with(style)?;
    let objects = match options.part.objects(stop) {
        // The report is worth a page even so.
        Err(why) if options.part == Part::default() => {
            tell(why.to_string());
            Vec::new()
        }
        objects => objects?,
    };
    let page = stop.page(&report, &objects, style)?;
    // A live process need not wait for the page.
    drop(process);
    Ok(page.save(output, warnings.try_iter().collect())?)
}
