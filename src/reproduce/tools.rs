//! The tools that may replay the reproducer of a compiler which takes none.

use std::path::{Path, PathBuf};

use super::Invocation;
use crate::save::is_same_file;

/// The tools of the projects whose compiler has another name, by the start of its file's name.
const OPT_TOOLS: [(&str, &str); 6] = [
    ("flang", "fir-opt"),
    ("bbc", "fir-opt"),
    ("tco", "fir-opt"),
    ("libtriton", "triton-opt"),
    ("libIREE", "iree-opt"),
    ("libMLIR", "mlir-opt"),
];

impl Invocation {
    /// The tools that lie beside the program or beside its MLIR, likeliest first. They are for a
    /// failure in a pass, or else in a translation.
    pub fn tools_beside(&self, is_in_pass: bool) -> Vec<PathBuf> {
        let mut tools = Vec::<PathBuf>::new();
        for file in self.files() {
            let (Some(folder), name) = (file.parent(), name_of(file)) else { continue };
            let own = |kind| name.split_once('-').map(|(project, _)| format!("{project}-{kind}"));
            let names = match (is_in_pass, self.translation) {
                (true, _) => vec![known_opt(file).map(String::from), own("opt")],
                (false, Some(_)) => {
                    let tco = (known_opt(file) == Some("fir-opt")).then(|| "tco".into());
                    vec![own("translate"), Some("mlir-translate".into()), tco]
                }
                (false, None) => Vec::new(),
            };
            // A library lies in `lib`, and its tools in `bin`.
            let bin = folder.ends_with("lib").then(|| folder.with_file_name("bin"));
            for name in names.into_iter().flatten() {
                for path in [folder].into_iter().chain(bin.as_deref()).map(|it| it.join(&name)) {
                    let is_it = |known: &PathBuf| is_same_file(known, &path);
                    if path.is_file() && !is_it(&self.program) && !tools.iter().any(is_it) {
                        tools.push(path);
                    }
                }
            }
        }
        tools
    }

    /// What the project's `*-opt` tool is called, if the project is known.
    pub fn opt_name(&self) -> Option<&'static str> {
        self.files().filter_map(known_opt).find(|&name| name != "mlir-opt")
    }

    fn files(&self) -> impl Iterator<Item = &Path> {
        [&self.program].into_iter().chain(&self.library).map(PathBuf::as_path)
    }
}

fn name_of(file: &Path) -> &str {
    file.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn known_opt(file: &Path) -> Option<&'static str> {
    OPT_TOOLS.iter().find(|(start, _)| name_of(file).starts_with(start)).map(|it| it.1)
}
