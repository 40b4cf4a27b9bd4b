//! What a report may show. Reports are attached to public bugs, and a location in the IR can name
//! any file.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::CommandLine;
use crate::escape::printable;
use crate::secrets::{MASK, mask_arguments, mask_text};
use crate::target::ProcessInfo;

/// A shorter secret cannot be told from an ordinary word of a message.
const MIN_ECHOED_SECRET: usize = 6;

/// Opens the files whose lines may be quoted: the command's inputs, and what everyone may read.
pub struct QuotableFiles<'a> {
    directory: &'a Path,
    /// With all links resolved.
    inputs: Vec<PathBuf>,
    /// Whether all in the directory may be quoted too.
    is_own: bool,
}

impl<'a> QuotableFiles<'a> {
    /// Relative paths start at `directory`. `is_driver` says that the program is one of MLIR's own,
    /// which have an input whatever it is called.
    pub fn new(process: &ProcessInfo, directory: &'a Path, is_driver: bool) -> Self {
        let command = CommandLine::parse(&process.command_line);
        let names = command.sources(is_driver, |name| directory.join(name).exists());
        let inputs = names.iter().filter_map(|it| directory.join(it).canonicalize().ok()).collect();
        Self { directory, inputs, is_own: false }
    }

    /// For the user's own terminal: what lies in `directory`, in place of a command's inputs.
    pub fn within(directory: &'a Path) -> Self {
        Self { directory, inputs: Vec::new(), is_own: true }
    }

    pub fn open(&self, name: &Path) -> io::Result<File> {
        let path = self.directory.join(name).canonicalize()?;
        // Opening a pipe or a device could block, or take the user's input.
        if !path.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = File::options().read(true).custom_flags(flags).open(&path)?;
        let metadata = file.metadata()?;
        // As in /proc and /sys, neither the file nor its file system takes any space.
        let is_generated =
            metadata.blocks() == 0 && nix::sys::statvfs::fstatvfs(&file)?.blocks() == 0;
        if is_generated || !metadata.is_file() {
            return Err(io::Error::other("it is not a stored file"));
        }
        let is_named = if self.is_own {
            path.starts_with(self.directory)
        } else {
            self.inputs.contains(&path)
        };
        if !is_named && !is_public(&path, &metadata) {
            let what = if self.is_own { "in the working directory" } else { "the command's input" };
            return Err(io::Error::other(format!("it is private, and not {what}")));
        }
        Ok(file)
    }
}

/// Whether the group and all others may enter each folder of `path`, and read the file.
fn is_public(path: &Path, file: &Metadata) -> bool {
    const READ: u32 = 0o044;
    const ENTER: u32 = 0o011;
    let can_enter = |folder: &Path| folder.metadata().is_ok_and(|it| it.mode() & ENTER == ENTER);
    file.mode() & READ == READ && path.ancestors().skip(1).all(can_enter)
}

fn lossy_words(process: &ProcessInfo) -> Vec<String> {
    process.command_line.iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

/// Masks the secrets among the process's arguments wherever the escaped `text` repeats them, and
/// those in any URL.
pub fn mask_echoes(process: &ProcessInfo, text: String) -> String {
    let mask_url = |word: &str| if word.contains("://") { mask_text(word) } else { word.into() };
    let mut text: String = text.split_inclusive(char::is_whitespace).map(mask_url).collect();
    let words = lossy_words(process);
    for (word, masked) in words.iter().zip(mask_arguments(&words)) {
        for secret in masked_parts(word, &masked) {
            // A value may end a pass's options or a pipeline.
            let secret = secret.trim_end_matches(['}', ')', ',', ';']).trim_matches(['"', '\'']);
            if secret.len() >= MIN_ECHOED_SECRET {
                text = text.replace(&printable(secret), MASK);
            }
        }
    }
    text
}

/// The parts of `word` that `masked` has a mask for.
fn masked_parts<'w>(word: &'w str, masked: &str) -> Vec<&'w str> {
    let mut kept = masked.split(MASK);
    let mut rest = word.strip_prefix(kept.next().unwrap_or_default()).unwrap_or_default();
    let mut parts = Vec::new();
    for between in kept {
        let split = if between.is_empty() { None } else { rest.split_once(between) };
        let (secret, after) = split.unwrap_or((rest, ""));
        parts.push(secret);
        rest = after;
    }
    parts
}
