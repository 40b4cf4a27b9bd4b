//! The user's test, and what it says of the file that is to be reduced.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::child::{self, Exit};
use super::{ReduceError, Workshop};

const PLACE: &[u8] = b"{}";
/// How often it must agree with itself on the file.
const FIRST_RUNS: usize = 3;

pub struct Test<'a> {
    words: Vec<OsString>,
    /// Where it finds each candidate. It never sees the user's own file.
    file: PathBuf,
    shop: &'a Workshop<'a>,
    /// Generous, since running out would end the whole reduction, until [`Self::tighten_limit`].
    pub limit: Duration,
    tight_limit: Duration,
    pub wanted: Exit,
    pub runs: usize,
}

impl<'a> Test<'a> {
    /// Tries it on `original`, which it is given as `file`. Without a `timeout`, that sets the limit.
    pub fn new(
        words: &[OsString],
        file: PathBuf,
        original: &[u8],
        timeout: Option<Duration>,
        shop: &'a Workshop<'a>,
    ) -> Result<Self, ReduceError> {
        let mut filled: Vec<_> = words.iter().map(|word| fill(word, file.as_os_str())).collect();
        if filled == words {
            filled.push(file.clone().into());
        }
        let limit = timeout.unwrap_or(Duration::MAX);
        let (words, wanted) = (filled, Exit::TimedOut);
        let mut it = Self { words, file, shop, limit, tight_limit: limit, wanted, runs: 0 };
        let mut slowest = Duration::ZERO;
        for run in 0..FIRST_RUNS {
            let (mut command, began) = (it.command(original)?, Instant::now());
            command.stderr(File::create(shop.path("errors"))?);
            let exit = child::run(command, it.limit, shop.stop)?;
            match exit {
                Exit::Code(126 | 127) => {
                    let said = shop.first_error("errors").unwrap_or_else(|| "nothing".into());
                    return Err(ReduceError::Broken { exit, said });
                }
                _ if run > 0 && exit != it.wanted => {
                    return Err(ReduceError::Flaky(it.wanted, exit));
                }
                _ => (it.wanted, it.runs, slowest) = (exit, run + 1, slowest.max(began.elapsed())),
            }
            it.limit = timeout.unwrap_or(Duration::from_secs(60) + 10 * slowest);
            it.tight_limit = timeout.unwrap_or(Duration::from_secs(2) + 3 * slowest);
        }
        Ok(it)
    }

    /// Many candidates never end, and each of those takes the whole limit.
    pub fn tighten_limit(&mut self) {
        self.limit = self.tight_limit;
    }

    /// Makes sure that it still does on `original` what it did at first.
    pub fn confirm(&mut self, original: &[u8]) -> Result<(), ReduceError> {
        (0..FIRST_RUNS).try_for_each(|_| match self.run(original)? {
            exit if exit == self.wanted => Ok(()),
            exit => Err(ReduceError::Flaky(self.wanted, exit)),
        })
    }

    /// Puts `text` in place, and gives the command that judges it.
    pub fn command(&self, text: &[u8]) -> std::io::Result<Command> {
        // The test may have done anything to the last one.
        let _ = std::fs::remove_file(&self.file);
        std::fs::create_dir_all(self.file.parent().unwrap_or(&self.file))?;
        std::fs::write(&self.file, text)?;
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(command)
    }

    pub fn run(&mut self, text: &[u8]) -> Result<Exit, ReduceError> {
        let exit = child::run(self.command(text)?, self.limit, self.shop.stop)?;
        self.runs += 1;
        log::debug!("on {} bytes the test {exit}", text.len());
        Ok(exit)
    }
}

fn fill(word: &OsStr, file: &OsStr) -> OsString {
    let (word, mut filled, mut start) = (word.as_bytes(), Vec::new(), 0);
    for at in memchr::memmem::find_iter(word, PLACE) {
        filled.extend([&word[start..at], file.as_bytes()].concat());
        start = at + PLACE.len();
    }
    OsString::from_vec([&filled, &word[start..]].concat())
}
