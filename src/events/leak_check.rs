//! LeakSanitizer traces its own process's threads, and fails if we do. So a process that has it is
//! let go just before it looks for leaks.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use super::hooks::Hook;
use super::{Event, Follower};
use crate::debuginfo::Program;
use crate::runtime::sanitizer;
use crate::target::Module;

/// A process that is let go at the next event.
pub(super) struct Leaving {
    pid: u32,
    /// What it has called `exit` with, if that is why.
    code: Option<u8>,
}

impl Follower {
    /// For the modules that a process has just loaded.
    pub(super) fn hook_sanitizer(&mut self, pid: u32, program: &Program, new: &[Module]) {
        for module in new.iter().filter(|module| has_leak_check(program, module)) {
            log::debug!("process {pid} has LeakSanitizer");
            self.processes.entry(pid).or_default().hooks.has_leak_check = true;
            let checks = sanitizer::LEAK_CHECKS.map(|name| (name, Hook::LeakCheck));
            for (name, hook) in checks.into_iter().chain([(sanitizer::SUMMARY, Hook::Summary)]) {
                if let Some(function) = program.symbol_in(module, name) {
                    self.hook_function(function.addr, hook, name);
                }
            }
        }
        let modules = program.target().modules();
        if self.processes.get(&pid).is_some_and(|process| process.hooks.has_leak_check)
            && let Some(exit) = modules.iter().find_map(|it| program.exported_by(it, "exit"))
        {
            self.hook_function(exit.addr, Hook::Exit, "exit");
        }
    }

    /// Tells of it first, while the process can still be read.
    pub(super) fn announce_leaving(&mut self, pid: u32, code: Option<u8>) {
        self.leaving = Some(Leaving { pid, code });
        self.events.push_back(Event::LettingGo { pid });
    }

    pub(super) fn let_go(&mut self, Leaving { pid, code }: Leaving) {
        match code {
            Some(code) => self.ended(pid, ExitStatus::from_raw(i32::from(code) << 8)),
            None => {
                self.note_not_followed(pid, "it had to be let go for LeakSanitizer's check".into());
                self.forget(pid);
            }
        }
        self.tracees.release(pid);
    }
}

/// A runtime that is linked in statically exports only the functions that it replaces, and may have
/// no other symbols.
fn has_leak_check(program: &Program, module: &Module) -> bool {
    let exports = |name| program.exported_by(module, name).is_some();
    let has_text = || module.file.as_ref().is_ok_and(|file| sanitizer::has_leak_text(file.bytes()));
    exports(sanitizer::LEAK_CHECKS[0])
        || sanitizer::REPLACED.into_iter().all(exports) && !exports("exit") && has_text()
}
