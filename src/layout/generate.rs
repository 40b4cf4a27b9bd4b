//! Measures a release's layouts: compiles a probe against its headers and reads the DWARF.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use super::release::Release;
use super::schema::{Class, Shape};
use super::{dwarf, names};
use crate::debuginfo::classes_of_file;
use crate::escape::{printable, printable_path};
use crate::save::Scratch;

/// The generated files that define the builtin dialect, less `.h.inc` or `.cpp.inc`.
const DEFINITIONS: [&str; 3] =
    ["mlir/IR/BuiltinTypes", "mlir/IR/BuiltinAttributes", "mlir/IR/BuiltinLocationAttributes"];

#[derive(Debug, thiserror::Error)]
pub enum GenerateError {
    #[error("no include directory holds {0}; name the generated headers' directory with -I too")]
    MissingHeader(String),
    #[error("cannot run the C++ compiler {}: {}; name one with --cxx", printable_path(.0), .1)]
    NoCompiler(PathBuf, #[source] std::io::Error),
    #[error("the probe did not compile against these headers: {0}")]
    Compile(String),
    #[error("the probe's debug information cannot be read: {0}")]
    Read(String),
    #[error("the probe's debug information lacks {0}")]
    MissingClass(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Write(#[from] toml::ser::Error),
}

/// The text of the layout file for the headers in `includes`.
pub fn generate(
    compiler: &Path,
    includes: &[PathBuf],
    flags: &[OsString],
) -> Result<String, GenerateError> {
    let header = |name: String| {
        (includes.iter().find_map(|dir| std::fs::read_to_string(dir.join(&name)).ok()))
            .ok_or(GenerateError::MissingHeader(name))
    };
    let mut source = String::from(include_str!("probe.cpp"));
    let mut builtins = BTreeSet::new();
    let mut wanted: Vec<String> = names::PUBLIC.map(String::from).into();
    for stem in DEFINITIONS {
        builtins.extend(declared_classes(&header(format!("{stem}.h.inc"))?));
        // The rest of the file calls into MLIR's private storage classes, and cannot compile.
        for (name, definition) in storage_definitions(&header(format!("{stem}.cpp.inc"))?) {
            let _ = writeln!(source, "namespace mlir::detail {{\n{definition}}}");
            wanted.push(format!("mlir::detail::{name}"));
        }
    }
    for (index, name) in wanted.iter().enumerate() {
        let _ = writeln!(source, "{name} *keep{index};");
    }

    let directory = Scratch::new()?;
    let probe = compile(compiler, includes, flags, &source, directory.path())?;
    let types = classes_of_file(&probe).map_err(|error| GenerateError::Read(error.to_string()))?;
    let describe = |name: &str| {
        let described = dwarf::describe(&types.class(name)?, &|ty| types.complete(ty))?;
        Some((name.to_owned(), Arc::new(without_innards(described.class))))
    };
    let mut classes = (wanted.into_iter())
        .map(|name| describe(&name).ok_or(GenerateError::MissingClass(name)))
        .collect::<Result<BTreeMap<_, _>, _>>()?;
    classes.extend([names::BLOB_ENTRY, names::BLOB].into_iter().filter_map(describe));
    let llvm = (types.class("IrdumpProbe").and_then(|ty| ty.enumerators().pop()))
        .ok_or_else(|| GenerateError::MissingClass("LLVM's version".into()))?;
    Ok(Release::new(llvm.1 as u32, builtins, classes).to_toml()?)
}

fn compile(
    compiler: &Path,
    includes: &[PathBuf],
    flags: &[OsString],
    source: &str,
    directory: &Path,
) -> Result<PathBuf, GenerateError> {
    let (input, output) = (directory.join("probe.cpp"), directory.join("probe.so"));
    std::fs::write(&input, source)?;
    let run = |command: &mut Command| {
        command.output().map_err(|error| GenerateError::NoCompiler(compiler.to_owned(), error))
    };
    let version = run(Command::new(compiler).arg("--version"))?.stdout;
    let describe_everything = match String::from_utf8_lossy(&version).contains("clang") {
        true => "-fstandalone-debug",
        false => "-femit-class-debug-always",
    };
    let result = run(Command::new(compiler)
        .args(["-std=c++17", "-g", describe_everything, "-fno-access-control", "-w"])
        .args(["-shared", "-fPIC"])
        .env("TMPDIR", directory)
        .args(includes.iter().flat_map(|dir| ["-I".as_ref(), dir.as_os_str()]))
        .args(flags)
        .args([input.as_os_str(), "-o".as_ref(), output.as_os_str()]))?;
    if result.status.success() {
        return Ok(output);
    }
    let messages = String::from_utf8_lossy(&result.stderr);
    let first = messages.lines().find(|line| line.contains("error")).unwrap_or(&messages);
    Err(GenerateError::Compile(printable(first)))
}

/// The type and attribute classes that a `.h.inc` file defines.
fn declared_classes(header: &str) -> impl Iterator<Item = String> {
    header.lines().filter_map(|line| {
        let (name, bases) = line.strip_prefix("class ")?.split_once(" : ")?;
        (bases.contains("::TypeBase<") || bases.contains("::AttrBase<")).then(|| name.to_owned())
    })
}

/// The name and the text of each storage struct in a `.cpp.inc` file.
fn storage_definitions(source: &str) -> impl Iterator<Item = (&str, &str)> {
    source.match_indices("\nstruct ").filter_map(|(start, keyword)| {
        let rest = &source[start..];
        let name = rest[keyword.len()..].split(' ').next()?;
        let end = rest.find("\n};")? + "\n};".len();
        name.ends_with("Storage").then(|| (name, &rest[..end]))
    })
}

/// Drops the insides of hash tables, callbacks and lists, which nothing reads by name.
fn without_innards(mut class: Class) -> Class {
    for field in &mut class.fields {
        let kept = matches!(field.name.as_str(), "rawHandle");
        if !kept && matches!(field.shape, Shape::Struct(_) | Shape::Optional(_)) {
            field.shape = Shape::Opaque;
        }
    }
    class
}
