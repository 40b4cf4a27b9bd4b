//! Layout files: the built-in ones, one for each MLIR release, and those that users supply.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use super::nesting::Nesting;
use super::schema::Class;
use super::{Origin, names};
use crate::escape::{printable, printable_path};

/// The version of the file format that is written. Every earlier one must stay readable.
const FORMAT: u32 = 1;
/// A generated file is about 20 kB.
const MAX_FILE_SIZE: u64 = 16 << 20;
/// For one file.
const MAX_WARNINGS: usize = 10;
/// Objects are read whole, so their size is bounded.
pub const MAX_CLASS_SIZE: u32 = 1 << 16;

/// Newest first.
const BUILT_IN: [&str; 9] = [
    include_str!("data/mlir-24.toml"),
    include_str!("data/mlir-23.toml"),
    include_str!("data/mlir-22.toml"),
    include_str!("data/mlir-21.toml"),
    include_str!("data/mlir-20.toml"),
    include_str!("data/mlir-19.toml"),
    include_str!("data/mlir-17.toml"),
    include_str!("data/mlir-16.toml"),
    include_str!("data/mlir-15.toml"),
];

/// The classes of one version of MLIR.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    #[serde(rename = "format")]
    _format: u32,
    /// LLVM's major version.
    pub llvm: u32,
    /// The builtin dialect's type and attribute classes, which tell releases apart in memory.
    pub builtins: BTreeSet<String>,
    #[serde(default)]
    pub classes: BTreeMap<String, Arc<Class>>,
    /// The user's file, or `None` if it is built in.
    #[serde(skip)]
    pub path: Option<PathBuf>,
}

/// A class that MLIR defines in its sources, where the generator cannot see it.
#[derive(Deserialize)]
struct PrivateClass {
    name: String,
    /// The first and last release that it holds for.
    llvm: (u32, u32),
    size: u32,
    fields: Vec<super::schema::Field>,
}

#[derive(Debug, thiserror::Error)]
pub enum LayoutFileError {
    #[error("cannot read the layout file {}: {}", printable_path(.0), .1)]
    Read(PathBuf, #[source] std::io::Error),
    #[error("{} is not a usable layout file: {}; `irdump layouts` writes one", printable_path(.0), .1)]
    Invalid(PathBuf, String),
}

impl Release {
    pub(super) fn new(
        llvm: u32,
        builtins: BTreeSet<String>,
        classes: BTreeMap<String, Arc<Class>>,
    ) -> Self {
        Self { _format: FORMAT, llvm, builtins, classes, path: None }
    }

    /// Reads the text of a layout file, and adds the private classes that it does not give.
    pub fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let explain = |error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or("");
            format!("line {}: {}", before.matches('\n').count() + 1, printable(error.message()))
        };
        let parsed = toml::from_str::<Self>(text);
        let format = match &parsed {
            Ok(release) => release._format,
            Err(_) => toml::from_str::<Header>(text).map_err(explain)?.format,
        };
        if format != FORMAT {
            return Err(format!("it has format {format}, and this irdump reads format {FORMAT}"));
        }
        let mut release = parsed.map_err(explain)?;
        for (name, class) in &release.classes {
            if class.size > MAX_CLASS_SIZE || class.fields.iter().any(|f| f.offset > class.size) {
                let name = printable(name);
                return Err(format!("{name} is too large, or has a field past its end"));
            }
        }
        for private in private_classes() {
            if (private.llvm.0..=private.llvm.1).contains(&release.llvm) {
                let class = || Class { size: private.size, fields: private.fields.clone() };
                release.classes.entry(private.name.clone()).or_insert_with(|| Arc::new(class()));
            }
        }
        Ok(release)
    }

    /// [`Self::parse`] for our own files. Every run reads them all, and most of a release's classes
    /// are those of another, so `known` keeps each by its text.
    fn built_in(text: &'static str, known: &mut BTreeMap<&str, Arc<Class>>) -> Option<Self> {
        let mut tables = text.split("\n[classes.\"");
        let mut release = Self::parse(tables.next()?).ok()?;
        for table in tables {
            let (name, body) = table.split_once("\"]\n")?;
            if !known.contains_key(body) {
                known.insert(body, toml::from_str(body).ok()?);
            }
            release.classes.insert(name.into(), known[body].clone());
        }
        Some(release)
    }

    pub(super) fn nesting(&self) -> Option<Nesting> {
        Nesting::of(self.classes.get(names::BLOCK)?, self.classes.get(names::REGION)?).ok()
    }

    pub(super) fn origin(&self) -> Origin {
        self.path.clone().map_or(Origin::BuiltIn(self.llvm), Origin::File)
    }

    fn load(path: &Path) -> Result<Self, LayoutFileError> {
        let text = std::fs::File::open(path)
            .and_then(|file| std::io::read_to_string(std::io::Read::take(file, MAX_FILE_SIZE)))
            .map_err(|error| LayoutFileError::Read(path.to_owned(), error))?;
        let release = match text.len() as u64 {
            MAX_FILE_SIZE => Err(format!("it is over {} MB", MAX_FILE_SIZE >> 20)),
            _ => Self::parse(&text),
        };
        let release = release.map_err(|why| LayoutFileError::Invalid(path.to_owned(), why))?;
        Ok(Self { path: Some(path.to_owned()), ..release })
    }

    /// The text of a layout file, one field a line so that two releases diff well.
    pub fn to_toml(&self) -> Result<String, toml::ser::Error> {
        use serde::Serialize;
        let mut text = String::from("# Written by `irdump layouts`.\n");
        let _ = writeln!(text, "format = {FORMAT}\nllvm = {}\nbuiltins = [", self.llvm);
        for name in &self.builtins {
            let _ = writeln!(text, "  {name:?},");
        }
        text.push_str("]\n");
        for (name, class) in &self.classes {
            let _ = writeln!(text, "\n[classes.{name:?}]\nsize = {}\nfields = [", class.size);
            for field in &class.fields {
                text.push_str("  ");
                field.serialize(toml::ser::ValueSerializer::new(&mut text))?;
                text.push_str(",\n");
            }
            text.push_str("]\n");
        }
        Ok(text)
    }
}

fn private_classes() -> &'static [PrivateClass] {
    #[derive(Default, Deserialize)]
    struct File {
        class: Vec<PrivateClass>,
    }
    static FILE: LazyLock<File> =
        LazyLock::new(|| toml::from_str(include_str!("data/private.toml")).unwrap_or_default());
    &FILE.class
}

/// Every release that a target may be matched against.
#[derive(Clone, Default)]
pub struct Catalog {
    supplied: Vec<Arc<Release>>,
}

impl Catalog {
    /// The built-in releases and those in `files`.
    pub fn with_files(files: &[PathBuf]) -> Result<Self, LayoutFileError> {
        let supplied = files.iter().map(|path| Release::load(path).map(Arc::new));
        Ok(Self { supplied: supplied.collect::<Result<_, _>>()? })
    }

    /// A line for each class in the user's files that nothing can ask for, as a misspelt one.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.supplied.iter().flat_map(|file| {
            let built_in = self.releases().skip(self.supplied.len());
            let mut known: BTreeSet<_> =
                built_in.flat_map(|it| it.classes.keys()).cloned().collect();
            known.extend(file.builtins.iter().map(|name| format!("mlir::detail::{name}Storage")));
            let is_of_dialect = |name: &str| {
                !name.starts_with("mlir::detail::")
                    && (name.ends_with("Storage") || name.ends_with("::Properties"))
            };
            let known: Vec<_> = known.iter().map(String::as_str).collect();
            let names = file.classes.keys().map(String::as_str);
            let warning = |name: &str| {
                let near = similar::get_close_matches(name, &known, 1, 0.8);
                let hint = near.first().map(|near| format!("; did you mean {near}?"));
                let (origin, hint) = (file.origin(), hint.unwrap_or_default());
                printable(format!("the {origin} has the class {name}, which is never read{hint}"))
            };
            let unknown = names.filter(|name| !known.contains(name) && !is_of_dialect(name));
            unknown.take(MAX_WARNINGS).map(warning).collect::<Vec<_>>()
        })
    }

    /// The user's first, then the built-in ones, newest first.
    pub fn releases(&self) -> impl Iterator<Item = &Arc<Release>> {
        static PARSED: LazyLock<Vec<Arc<Release>>> = LazyLock::new(|| {
            let mut known = BTreeMap::new();
            BUILT_IN
                .iter()
                .filter_map(|text| Release::built_in(text, &mut known))
                .map(Arc::new)
                .collect()
        });
        self.supplied.iter().chain(PARSED.iter())
    }

    /// The distinct layouts that the releases give for a class.
    pub fn variants(&self, name: &str) -> Vec<&Arc<Class>> {
        let mut variants = Vec::new();
        for class in self.releases().filter_map(|release| release.classes.get(name)) {
            if !variants.contains(&class) {
                variants.push(class);
            }
        }
        variants
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_files_parse_and_survive_a_round_trip() {
        assert!(!private_classes().is_empty());
        for text in BUILT_IN {
            let release = Release::parse(text).unwrap();
            assert!(release.classes.contains_key("mlir::detail::IntegerTypeStorage"));
            assert_eq!(
                Release::built_in(text, &mut BTreeMap::new()).unwrap().classes,
                release.classes
            );
            let again = Release::parse(&release.to_toml().unwrap()).unwrap();
            assert_eq!((again.builtins, again.classes), (release.builtins, release.classes));
        }
    }

    #[test]
    fn bad_files_are_refused_with_the_cause() {
        let refusal = |text| Release::parse(text).unwrap_err();
        assert!(refusal("format = 2\nnews = 1").contains("format 2"));
        assert!(refusal("format = 1\nllvm = \"x\"").starts_with("line 2:"));
        let outside = r#"format = 1
            llvm = 22
            builtins = []
            classes.A = { size = 8, fields = [{ name = "x", offset = 64, shape = "u8" }] }"#;
        assert!(refusal(outside).contains("past its end"));
    }
}
