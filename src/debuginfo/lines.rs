//! From an address to its function, its source line, and the calls inlined around it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use addr2line::{Context, LookupContinuation, LookupResult};

use super::dwarf::DebugInfo;
use super::elf::Reader;
use super::locate::as_path;
use super::lock;
use super::program::Program;
use super::symbols::demangle;
use crate::target::{Addr, LinkAddr};

/// Real code nests a few dozen inlined calls.
const MAX_INLINED: usize = 1024;

/// A function of the source that is active at some address. The text is the target's: escape it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceFrame {
    /// Demangled.
    pub function: Option<String>,
    pub file: Option<PathBuf>,
    pub line: Option<u32>,
    /// Whether it was inlined into the next.
    pub inlined: bool,
}

/// A module's line tables. addr2line parses each unit when it is first asked about it.
#[derive(Default)]
pub struct Lines(OnceLock<Option<Mutex<Context<Reader>>>>);

impl Program {
    /// The functions active at `at`, innermost first; never empty. Without DWARF there is one,
    /// named by its symbol if it has any. Pass a frame's `code_address`, not its pc.
    pub fn source_frames(&self, at: Addr) -> Vec<SourceFrame> {
        let described = self
            .target()
            .module_at(at)
            .and_then(|module| described(self.debug_info(module)?, module.to_link(at)));
        let mut frames = described.unwrap_or_default();
        let mut outermost = frames.pop().unwrap_or_default();
        // Line tables alone give no name, or one without its scope and parameters.
        let has_parameters = |name: &String| {
            name.trim_end_matches(" const").ends_with(')') && !name.ends_with("operator()")
        };
        let is_complete = outermost.function.as_ref().is_some_and(has_parameters);
        if !is_complete
            && let Some(symbol) = self.symbol_at(at)
            && (outermost.function.is_none() || symbol.name.starts_with("_Z"))
        {
            outermost.function = Some(symbol.demangled());
        }
        frames.push(SourceFrame { inlined: false, ..outermost });
        frames
    }
}

fn described(info: &Arc<DebugInfo>, at: LinkAddr) -> Option<Vec<SourceFrame>> {
    let warn = |error: &gimli::Error| {
        info.locator
            .warn(format!("its DWARF is damaged ({error}), so source lines may be missing"));
    };
    let open = || {
        Context::from_arc_dwarf(info.main().dwarf.clone()).inspect_err(warn).ok().map(Mutex::new)
    };
    let context = lock(info.lines.0.get_or_init(open).as_ref()?);
    let mut lookup = context.find_frames(at.0);
    let mut found = loop {
        match lookup {
            LookupResult::Output(frames) => break frames.inspect_err(warn).ok()?,
            LookupResult::Load { load, continuation } => {
                let [dir, name] = [&load.comp_dir, &load.path]
                    .map(|it| as_path(it.as_deref().unwrap_or_default()));
                let split = info.split_dwarf(load.dwo_id, dir, name);
                lookup = continuation.resume(split.map(|(_, dwarf)| dwarf));
            }
        }
    };
    let frames = std::iter::from_fn(|| found.next().inspect_err(warn).ok()?).take(MAX_INLINED).map(
        |frame| {
            let location = frame.location.as_ref();
            SourceFrame {
                function: frame.function.and_then(|name| Some(demangle(&name.raw_name().ok()?))),
                file: location.and_then(|location| location.file).map(PathBuf::from),
                line: location.and_then(|location| location.line),
                inlined: true,
            }
        },
    );
    Some(frames.collect())
}
