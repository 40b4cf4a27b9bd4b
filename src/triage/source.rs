//! What a report needs in order to stand alone in a bug tracker: the source line and the build.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::Serialize;

use super::Triage;
use super::privacy::QuotableFiles;
use crate::escape::{hex, printable, printable_path};
use crate::ir::Location;
use crate::print::clip;
use crate::target::{Addr, Module, ProcessInfo};

/// How much of a file is searched for a line.
const MAX_FILE: u64 = 1 << 30;
const WIDTH: usize = 160;
/// How many of a location's positions are tried.
const MAX_POSITIONS: usize = 16;

/// The line of the user's program that a location names.
#[derive(Serialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// Escaped, and cut to a part around the column.
    pub text: String,
    /// Where in `text` the column is, in characters.
    #[serde(skip)]
    pub caret: Option<usize>,
}

/// A file of the compiler.
#[derive(Serialize)]
pub struct Build {
    pub module: String,
    pub build_id: Option<String>,
    /// For the one that holds MLIR: the release that it is, or is closest to.
    pub release: Option<u32>,
}

impl SourceLine {
    /// For an op of this process, whose relative paths start at `directory`.
    pub fn at(location: Location, process: &ProcessInfo, directory: &Path) -> Option<Self> {
        Self::of(location, &QuotableFiles::new(process, directory, false))
    }

    /// The first of the location's positions whose file may be quoted, callees first.
    fn of(location: Location, files: &QuotableFiles) -> Option<Self> {
        location.positions().take(MAX_POSITIONS).find_map(|range| {
            let (name, (line, column)) = (range.filename.as_string().ok()?, range.start);
            let file = printable(&name);
            match files.open(OsStr::from_bytes(&name).as_ref()).and_then(|it| read_line(it, line)) {
                Ok(bytes) => {
                    let (text, caret) = excerpt(bytes, column)?;
                    Some(Self { file, line, column, text, caret })
                }
                Err(why) => {
                    log::info!("line {line} of {} is not quoted: {why}", clip(&file, WIDTH));
                    None
                }
            }
        })
    }
}

/// Lines count from 1.
fn read_line(file: File, number: u32) -> io::Result<Vec<u8>> {
    let missing = || io::Error::other("the file has no such line");
    let mut reader = BufReader::new(file.take(MAX_FILE));
    for _ in 0..number.checked_sub(1).ok_or_else(missing)? {
        if reader.skip_until(b'\n')? == 0 {
            return Err(missing());
        }
    }
    reader.split(b'\n').next().ok_or_else(missing)?
}

/// Columns count bytes from 1, and 0 is no column.
fn excerpt(mut line: Vec<u8>, column: u32) -> Option<(String, Option<usize>)> {
    line.iter_mut().filter(|byte| **byte == b'\t').for_each(|byte| *byte = b' ');
    let line = Some(line.trim_ascii_end()).filter(|line| !line.is_empty())?;
    let at = (column as usize).checked_sub(1).filter(|&at| at <= line.len());
    let start = at.map_or(0, |at| at.saturating_sub(WIDTH / 2));
    let spell =
        |end: usize| format!("{}{}", ["", "..."][start.min(1)], printable(&line[start..end]));
    let text = clip(&spell(line.len().min(start + 4 * WIDTH)), WIDTH);
    Some((text, at.map(|at| spell(at).chars().count())))
}

impl Triage<'_> {
    /// The line of the error, or else of the op.
    pub(super) fn source_line(&self, directory: &Path) -> Option<SourceLine> {
        let reported = self.diagnostic.as_ref().and_then(|it| it.location);
        let locations = [reported, self.location()];
        let process = self.snapshot.target().process();
        let files = QuotableFiles::new(process, directory, self.driver().is_some());
        locations.into_iter().flatten().find_map(|location| SourceLine::of(location, &files))
    }

    /// The file that holds MLIR, and the one that holds the pass if that is another.
    pub(super) fn builds(&self) -> Vec<Build> {
        let target = self.snapshot.target();
        let cx = self.current().map(|op| op.context()).or_else(|| self.snapshot.contexts().next());
        let build = |module: &Module, release| Build {
            module: printable_path(module.path.file_name().unwrap_or_default().as_ref()),
            build_id: module.build_id.as_deref().map(hex),
            release,
        };
        let core = cx.and_then(|cx| target.module_at(cx.layouts().mlir_core));
        let table: Option<Addr> = self.pass().and_then(|pass| target.pointer(pass.addr()).ok());
        let own = (table.and_then(|at| target.module_at(at)))
            .or_else(|| target.modules().first().filter(|_| core.is_none()))
            .filter(|own| core.is_none_or(|core| core.range != own.range));
        let core = core.map(|module| build(module, cx.map(|cx| cx.layouts().llvm)));
        own.map(|module| build(module, None)).into_iter().chain(core).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::excerpt;

    #[test]
    fn the_caret_follows_escapes_and_cuts() {
        assert_eq!(excerpt(b"\t\x1bx = 1\r".into(), 3), Some((r" \1Bx = 1".into(), Some(4))));
        assert_eq!(excerpt(b"abc".into(), 0), Some(("abc".into(), None)));
        assert_eq!(excerpt(b"abc".into(), 9), Some(("abc".into(), None)));
        let long = [vec![b'a'; 1000], b"X".into(), vec![b'b'; 1000]].concat();
        let (text, caret) = excerpt(long, 1001).unwrap();
        assert_eq!((text.find('X'), text.len()), (caret, 163));
    }
}
