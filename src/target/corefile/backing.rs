//! The files that hold the pages which a core left out.
//!
//! A module's file is proved right by its build id. Data, such as mapped weights, has none. A copy
//! in a sysroot or a bundle is taken on the user's word. The original is refused if it is newer
//! than the core; that it is older proves nothing, since copying a core renews its time.
//! A core can name any file, so an original that not everyone may read is refused too, unless it is
//! MLIR's bytecode.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use crate::escape::printable_path;
use crate::message::{Message, Term, message};
use crate::target::ModuleFile;

const BYTECODE: &[u8] = b"ML\xefR";

/// Opened when first read.
pub struct BackingFile {
    /// The name that the process knew.
    pub name: PathBuf,
    place: Place,
    /// The error completes a sentence about the file.
    file: OnceLock<Result<Arc<ModuleFile>, &'static str>>,
    was_streamed: AtomicBool,
}

enum Place {
    Module,
    /// It is no file, but pages that were worked out.
    Derived,
    Copies(Vec<PathBuf>),
    Original {
        dumped: Option<SystemTime>,
    },
}

impl BackingFile {
    fn new(name: &Path, place: Place) -> Self {
        Self { name: name.to_owned(), place, file: OnceLock::new(), was_streamed: false.into() }
    }

    pub fn of_module(name: &Path, file: Arc<ModuleFile>) -> Self {
        Self { file: Ok(file).into(), ..Self::new(name, Place::Module) }
    }

    pub fn derived(bytes: Vec<u8>) -> Self {
        let file = Arc::new(ModuleFile::in_memory(PathBuf::new(), bytes));
        Self { file: Ok(file).into(), ..Self::new("".as_ref(), Place::Derived) }
    }

    pub fn copied(name: &Path, copies: Vec<PathBuf>) -> Self {
        Self::new(name, Place::Copies(copies))
    }

    pub fn in_place(name: &Path, dumped: Option<SystemTime>) -> Self {
        Self::new(name, Place::Original { dumped })
    }

    pub fn is_data(&self) -> bool {
        matches!(self.place, Place::Copies(_) | Place::Original { .. })
    }

    pub fn is_module(&self) -> bool {
        matches!(self.place, Place::Module)
    }

    #[inline]
    pub fn get(&self) -> Option<&ModuleFile> {
        self.file.get_or_init(|| self.open()).as_deref().ok()
    }

    fn open(&self) -> Result<Arc<ModuleFile>, &'static str> {
        let paths = match &self.place {
            Place::Original { dumped: Some(dumped) } if is_newer(&self.name, *dumped) => {
                return Err("has changed since the core was written");
            }
            Place::Original { .. } | Place::Module | Place::Derived => {
                std::slice::from_ref(&self.name)
            }
            Place::Copies(copies) => copies,
        };
        let file = paths.iter().find_map(|path| ModuleFile::open(path).ok()).ok_or("is missing")?;
        let is_private = || !file.path.metadata().is_ok_and(|it| it.mode() & libc::S_IROTH != 0);
        if matches!(self.place, Place::Original { .. })
            && is_private()
            && !file.bytes().starts_with(BYTECODE)
        {
            return Err("is not read on a core's word, since not everyone may read it");
        }
        Ok(Arc::new(file))
    }

    /// Records that its contents were used, as a constant's are, and not only probed.
    pub fn note_streamed(&self) {
        self.was_streamed.store(true, Relaxed);
    }

    /// Whether that has happened. The C library maps its locales, which are no part of the IR.
    pub fn holds_ir(&self) -> bool {
        self.is_data()
            && self.was_streamed.load(Relaxed)
            && !self.name.starts_with("/usr/lib/locale")
    }

    pub fn warning(&self) -> Option<Message> {
        let opened = self.file.get().filter(|_| self.holds_ir())?;
        let name = printable_path(&self.name);
        match (opened, &self.place) {
            (Err(why), _) => Some(message![
                format!("the process had mapped {name}, which {why}; supply it with "),
                Term::Sysroot
            ]),
            (Ok(_), Place::Original { .. }) => Some(
                format!(
                    "the core left out data that is read from {name} instead; \
                     it is only right if that file has not changed since"
                )
                .into(),
            ),
            _ => None,
        }
    }
}

pub fn is_newer(path: &Path, than: SystemTime) -> bool {
    path.metadata().and_then(|it| it.modified()).is_ok_and(|time| time > than)
}
