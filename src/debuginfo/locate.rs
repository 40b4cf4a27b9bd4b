//! Where the files that hold a module's DWARF are, and whether they are of the same build.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::cache::{self, Cache};
use super::elf::{Elf, split_c_string};
use super::lock;
use crate::escape::{hex, printable_path};
use crate::message::{Message, Term, message};
use crate::progress::Observer;
use crate::target::{Artifact, DEBUG_ROOT, Debuginfod, build_id_path, package_path, under};

/// How long debuginfod is not asked again for a file that it lacked.
const RETRY_AFTER: Duration = Duration::from_secs(600);

/// Where to look for debug files, besides the usual places.
#[derive(Clone, Debug, Default)]
pub struct DebugOptions {
    pub debug_dirs: Vec<PathBuf>,
    pub sysroot: Option<PathBuf>,
    /// Where results are kept between runs, if anywhere.
    pub cache_dir: Option<PathBuf>,
    pub debuginfod: Option<Debuginfod>,
    pub observer: Observer,
}

/// The file that holds a module's `.debug_info`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DebugSource {
    Embedded(PathBuf),
    BuildId(PathBuf),
    DebugLink(PathBuf),
    Debuginfod(PathBuf),
}

impl fmt::Display for DebugSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, how) = match self {
            Self::Embedded(path) => (path, ""),
            Self::BuildId(path) => (path, " (by build id)"),
            Self::DebugLink(path) => (path, " (by debug link)"),
            Self::Debuginfod(path) => (path, " (from debuginfod)"),
        };
        write!(f, "{}{how}", printable_path(path))
    }
}

/// The options, with the cache that they name.
#[derive(Default)]
pub struct Settings {
    pub options: DebugOptions,
    pub cache: Cache,
}

/// Finds the files that belong to one module, and remembers what was amiss.
pub struct Locator {
    pub settings: Arc<Settings>,
    module: Arc<Elf>,
    /// The module's name in the process, which its debug files are filed under.
    known_as: PathBuf,
    /// Its file's path with symbolic links followed, if that is another.
    real: OnceLock<Option<PathBuf>>,
    warnings: Mutex<BTreeSet<Message>>,
}

impl Locator {
    pub fn new(settings: Arc<Settings>, module: Arc<Elf>, known_as: &Path) -> Self {
        Self {
            settings,
            module,
            known_as: known_as.to_owned(),
            real: OnceLock::new(),
            warnings: Mutex::default(),
        }
    }

    pub fn module(&self) -> &Arc<Elf> {
        &self.module
    }

    /// `problem`, as a line that names the module.
    pub fn describe(&self, problem: impl Into<Message>) -> Message {
        message![printable_path(&self.known_as), ": ", problem]
    }

    pub fn warn(&self, problem: impl Into<Message>) {
        lock(&self.warnings).insert(self.describe(problem));
    }

    pub fn warnings(&self) -> Vec<Message> {
        lock(&self.warnings).iter().cloned().collect()
    }

    /// The module's separate debug file on this machine.
    pub fn separate(&self) -> Option<(Arc<Elf>, DebugSource)> {
        let by_id = self.module.build_id().and_then(|id| self.with_id(self.id_paths(id), id));
        match by_id {
            Some(elf) => Some(sourced(elf, DebugSource::BuildId)),
            None => Some(sourced(self.by_debug_link()?, DebugSource::DebugLink)),
        }
    }

    /// The module's debug file, from debuginfod.
    pub fn downloaded(&self) -> Option<(Arc<Elf>, DebugSource)> {
        Some(sourced(self.download(self.module.build_id()?)?, DebugSource::Debuginfod))
    }

    fn by_debug_link(&self) -> Option<Arc<Elf>> {
        let link = self.module.section(".gnu_debuglink")?;
        let name = as_path(split_c_string(&link)?.0);
        let checksum = u32::from_le_bytes(*link.last_chunk()?);
        let mut dirs: Vec<_> =
            self.homes().flat_map(|home| [home.clone(), home.join(".debug")]).collect();
        for root in self.roots() {
            let homes = self.known_as.parent().map(Path::to_owned).into_iter().chain(self.homes());
            dirs.extend(homes.map(|home| under(&root, &home)));
            dirs.push(root);
        }
        // A link may carry the module's own name, and so lead back to it.
        let candidates = dirs.iter().filter_map(|dir| Elf::open(&dir.join(name)));
        let candidates =
            candidates.filter(|elf| elf.stamp() != self.module.stamp() || has_dwarf(elf));
        self.first_match(candidates, |elf| match (elf.build_id(), self.module.build_id()) {
            (Some(found), Some(expected)) => found == expected,
            _ => cache::checksum(elf.bytes()) == checksum,
        })
    }

    /// The file into which dwz moved what `debug` shares with other modules. `Ok(None)` if
    /// there is no such file, and an error if it cannot be found.
    pub fn supplement(&self, debug: &Elf) -> Result<Option<Arc<Elf>>, PathBuf> {
        let Some((name, id)) = supplement_link(debug) else { return Ok(None) };
        // The link is relative to the real file, and `.build-id` entries are symbolic links.
        let real = debug.path().canonicalize().unwrap_or_else(|_| debug.path().to_owned());
        let mut paths = self.places_of(&real.parent().unwrap_or(&real).join(&name));
        paths.extend(self.id_paths(&id));
        let candidates = paths.iter().filter_map(|path| Elf::open(path));
        let same = |elf: &Elf| {
            elf.build_id() == Some(&id) || debug_sup(elf).is_some_and(|(_, found)| found == id)
        };
        self.first_match(candidates, same).or_else(|| self.download(&id)).map(Some).ok_or(name)
    }

    /// The `.dwp` files that may belong to the module.
    pub fn packages(&self, debug: &Elf) -> impl Iterator<Item = Arc<Elf>> {
        let mut names =
            vec![Some(self.module.path()), self.real(), Some(&self.known_as), Some(debug.path())];
        names.retain(Option::is_some);
        names.dedup();
        let paths =
            names.into_iter().flatten().flat_map(|path| self.places_of(&package_path(path)));
        paths.collect::<Vec<_>>().into_iter().filter_map(|path| Elf::open(&path))
    }

    /// The files that may be the `.dwo` which the compiler wrote to `name` while in `dir`.
    pub fn split_files(&self, dir: &Path, name: &Path) -> impl Iterator<Item = Arc<Elf>> {
        let mut paths = self.places_of(&dir.join(name));
        // A build tree that has moved keeps its shape: `name` is relative to one of the
        // module's ancestors, or to a debug directory.
        let homes: Vec<_> = self.homes().collect();
        let roots = self.roots();
        let trees = homes.iter().flat_map(|home| home.ancestors());
        let trees = trees.chain(roots.iter().map(PathBuf::as_path));
        paths.extend(trees.map(|tree| under(tree, name)));
        paths.into_iter().filter_map(|path| Elf::open(&path))
    }

    /// Where a file that was at `path` may be now.
    fn places_of(&self, path: &Path) -> Vec<PathBuf> {
        let mut places: Vec<_> = self.sysroots().map(|root| under(root, path)).collect();
        places.push(path.to_owned());
        if let Some(name) = path.file_name() {
            places.extend(self.homes().chain(self.roots()).map(|dir| dir.join(name)));
        }
        places
    }

    /// The module's directory, as given and with symbolic links followed.
    fn homes(&self) -> impl Iterator<Item = PathBuf> {
        let paths = [Some(self.module.path()), self.real()];
        paths.into_iter().filter_map(|path| Some(path?.parent()?.to_owned()))
    }

    fn real(&self) -> Option<&Path> {
        let given = self.module.path();
        self.real.get_or_init(|| given.canonicalize().ok().filter(|real| real != given)).as_deref()
    }

    /// The user's sysroot, and the one that the module was found under, such as a bundle's.
    fn sysroots(&self) -> impl Iterator<Item = &Path> {
        let found = self.module.path();
        let implied = found.ancestors().find(|root| under(root, &self.known_as) == found);
        self.settings.options.sysroot.as_deref().into_iter().chain(implied)
    }

    /// The trees of separate debug files.
    fn roots(&self) -> Vec<PathBuf> {
        let options = &self.settings.options;
        let system = Path::new(DEBUG_ROOT);
        let mut roots = options.debug_dirs.clone();
        roots.extend(self.sysroots().map(|root| under(root, system)));
        roots.push(system.to_owned());
        roots
    }

    fn id_paths(&self, id: &[u8]) -> Vec<PathBuf> {
        self.roots().iter().filter_map(|root| build_id_path(root, id)).collect()
    }

    fn with_id(&self, paths: Vec<PathBuf>, id: &[u8]) -> Option<Arc<Elf>> {
        let candidates = paths.iter().filter_map(|path| Elf::open(path));
        self.first_match(candidates, |elf| elf.build_id() == Some(id))
    }

    /// A file of another build is worth a warning only if the right one is nowhere.
    fn first_match(
        &self,
        candidates: impl Iterator<Item = Arc<Elf>>,
        same_build: impl Fn(&Elf) -> bool,
    ) -> Option<Arc<Elf>> {
        let mut other = None;
        for elf in candidates {
            if same_build(&elf) {
                return Some(elf);
            }
            other.get_or_insert(elf);
        }
        let other = printable_path(other?.path());
        let cure = message!["name the right one's directory with ", Term::DebugDir];
        self.warn(message!["ignoring ", other, ", which is of another build; ", cure]);
        None
    }

    fn download(&self, id: &[u8]) -> Option<Arc<Elf>> {
        let Settings { options, cache } = &*self.settings;
        let server = options.debuginfod.as_ref()?;
        let system = ["/lib", "/lib64", "/bin", "/usr/lib", "/usr/lib64", "/usr/bin"];
        if !server.for_system && system.iter().any(|dir| self.known_as.starts_with(dir)) {
            return None;
        }
        let miss = format!("debuginfod lacks {} at {}", hex(id), server.urls);
        if cache.age(&miss).is_some_and(|age| age < RETRY_AFTER) {
            return None;
        }
        let path = server.download(Artifact::DebugInfo, id);
        match (&path, server.failure()) {
            // It is the same for every module, so it names none.
            (None, Some(why)) => _ = lock(&self.warnings).insert(why.into()),
            (None, None) => cache.store(&miss, &[]),
            (Some(_), _) => {}
        }
        self.with_id(vec![path?], id)
    }
}

pub fn has_dwarf(elf: &Elf) -> bool {
    elf.section_size(".debug_info") > 0
}

fn sourced(elf: Arc<Elf>, how: fn(PathBuf) -> DebugSource) -> (Arc<Elf>, DebugSource) {
    let source = how(elf.path().to_owned());
    (elf, source)
}

/// The name and identity of a supplementary file, in GNU's format or DWARF 5's.
fn supplement_link(elf: &Elf) -> Option<(PathBuf, Vec<u8>)> {
    let Some(link) = elf.section(".gnu_debugaltlink") else { return debug_sup(elf) };
    let (name, id) = split_c_string(&link)?;
    Some((as_path(name).to_owned(), id.to_vec()))
}

/// `.debug_sup` holds a version, a flag, a name, and a checksum after its one-byte length.
fn debug_sup(elf: &Elf) -> Option<(PathBuf, Vec<u8>)> {
    let section = elf.section(".debug_sup")?;
    let (name, checksum) = split_c_string(section.bytes().get(3..)?)?;
    Some((as_path(name).to_owned(), checksum.get(1..)?.to_vec()))
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
