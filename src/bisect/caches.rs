//! Keeps compilers' caches from hiding a compilation, and from keeping one that was tampered with.

use std::io;
use std::process::Command;

use crate::save::Scratch;

/// The variables that make each compiler compile again.
pub const CACHES_OFF: [(&str, &str); 3] = [
    ("TRITON_ALWAYS_COMPILE", "1"),
    ("JAX_ENABLE_COMPILATION_CACHE", "false"),
    ("TORCHINDUCTOR_FORCE_DISABLE_CACHES", "1"),
];

/// Triton writes its cache even when it does not read it, so it gets another folder.
pub struct NoCaches(Scratch);

impl NoCaches {
    pub fn new() -> io::Result<Self> {
        Scratch::new().map(Self)
    }

    pub fn apply(&self, command: &mut Command) {
        command.envs(CACHES_OFF).env("TRITON_CACHE_DIR", self.0.path());
    }
}
