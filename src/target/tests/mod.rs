//! Each kind of target must show the same known process.

mod bundles;
mod cores;
mod live;
mod minidumps;
mod synthetic;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::testing::{self, Crash, Dumper};
use super::{Addr, Search, Target, open_core};

/// `child.c`, built in a directory with an awkward name.
struct Fixture {
    temp: TempDir,
    exe: PathBuf,
}

impl Fixture {
    fn new() -> Self {
        Self::with("cc", &[])
    }

    fn with(compiler: &str, flags: &[&str]) -> Self {
        let temp = TempDir::new().unwrap();
        let dir = temp.path().join(OsStr::from_bytes(b"my build \xff"));
        fs::create_dir(&dir).unwrap();
        fs::write(dir.join("data"), "mapped data\0").unwrap();
        let fixture = Self { exe: dir.join("child"), temp };
        fixture.build(compiler, &[flags, &["-DVARIANT='1'"]].concat());
        fixture
    }

    fn build(&self, compiler: &str, flags: &[&str]) {
        testing::compile(compiler, include_str!("child.c"), flags, &self.exe);
    }

    fn crash(&self, dumper: Dumper) -> (Crash, Known) {
        let crash = testing::crash(dumper, &self.exe, &["crash", &"long ".repeat(40)], 0);
        let known = Known::parse(&crash.output);
        (crash, known)
    }

    /// A path outside the build directory.
    fn elsewhere(&self, name: &str) -> PathBuf {
        self.temp.path().join(name)
    }
}

/// The addresses that the child printed.
struct Known {
    constant: Addr,
    variable: Addr,
    heap: Addr,
    mapped: Addr,
    sparse: Addr,
}

impl Known {
    fn parse(output: &str) -> Self {
        let line = output.lines().find(|line| line.starts_with("0x")).expect(output);
        let mut words = line.split(' ').map(|word| u64::from_str_radix(&word[2..], 16).unwrap());
        let [constant, variable, heap, mapped, sparse] =
            [(); 5].map(|()| Addr(words.next().unwrap()));
        Self { constant, variable, heap, mapped, sparse }
    }

    #[track_caller]
    fn check(&self, target: &dyn Target) {
        assert_eq!(text(target, self.constant), "const1");
        assert_eq!(text(target, self.variable), "changed");
        assert_eq!(text(target, self.heap), "on the heap");
        assert_eq!(text(target, self.sparse + (3 << 20)), "island");
        assert!(target.module_at(self.constant).unwrap().file.is_ok());
    }

    /// Checks that `stream` gives every byte of the sparse mapping; returns how many `scan` gives.
    fn check_streams(&self, target: &dyn Target) -> usize {
        let range = self.sparse + 1..self.sparse + (4 << 20);
        let mut streamed = Vec::new();
        target.stream(range.clone(), &mut |at, bytes| {
            assert_eq!(at, range.start + streamed.len() as u64);
            streamed.extend_from_slice(bytes);
            true
        });
        assert!(streamed == *target.bytes(range.start, (4 << 20) - 1).unwrap());

        let (mut scanned, mut found) = (0, None);
        target.scan(range, &mut |at, bytes| {
            scanned += bytes.len();
            found = found.or(memchr::memchr(b'i', bytes).map(|index| at + index as u64));
            true
        });
        assert_eq!(found, Some(self.sparse + (3 << 20)));
        scanned
    }
}

#[track_caller]
fn text(target: &dyn Target, at: Addr) -> String {
    String::from_utf8(target.c_string(at, 100).unwrap()).unwrap()
}

#[track_caller]
fn open(path: &Path, search: &Search) -> Arc<dyn Target> {
    match open_core(path, search) {
        Ok(target) => target,
        Err(error) => panic!("{error}"),
    }
}

#[track_caller]
fn refusal(path: &Path, search: &Search) -> String {
    let message = open_core(path, search)
        .err()
        .expect("it opened")
        .message()
        .spelled(crate::message::Voice::Command);
    assert!(!message.contains('\n'), "{message}");
    message
}

#[track_caller]
fn assert_has(message: &(impl ToString + ?Sized), part: &str) {
    let message = message.to_string();
    assert!(message.contains(part), "{part:?} is not in {message:?}");
}

fn with_exe(exe: &Path) -> Search {
    Search { exe: Some(exe.to_owned()), ..Search::default() }
}

fn with_sysroot(root: &Path) -> Search {
    Search { sysroot: Some(root.to_owned()), ..Search::default() }
}
