//! Keeps compilers' caches from hiding a compilation, and from keeping one that was tampered with.

use std::io;
use std::process::Command;

use crate::failure::CACHES_OFF;
use crate::save::Scratch;

/// Triton writes its cache even when it does not read it, so it gets another folder.
pub struct NoCaches(Scratch);

impl NoCaches {
    pub fn new() -> io::Result<Self> {
        Scratch::new().map(Self)
    }

    pub fn apply(&self, command: &mut Command) {
        command.envs(CACHES_OFF.map(|(_, name, value)| (name, value)));
        command.env("TRITON_CACHE_DIR", self.0.path());
    }
}
