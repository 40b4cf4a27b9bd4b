//! The stacks of real crashes.

use std::fs;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tempfile::TempDir;

use super::*;
use crate::debuginfo::{DebugFiles, DebugOptions};
use crate::target::testing::{self, AARCH64_COMPILER, AARCH64_ROOT, Dumper};
use crate::target::{Search, open_core};

const SOURCE: &str = include_str!("crasher.c");
const CALLERS: [&str; 4] = ["inner", "middle", "outer", "main"];

struct Crasher {
    _dir: TempDir,
    exe: PathBuf,
    arch: Arch,
}

struct Crashed {
    program: Program,
    stack: Stack,
}

impl Crasher {
    fn new(flags: &[&str]) -> Self {
        Self::with("gcc", flags)
    }

    fn with(compiler: &str, flags: &[&str]) -> Self {
        let dir = TempDir::new().unwrap();
        let exe = dir.path().join("crasher");
        testing::compile(compiler, SOURCE, flags, &exe);
        let arch = if compiler == AARCH64_COMPILER { Arch::AArch64 } else { Arch::X86_64 };
        Self { _dir: dir, exe, arch }
    }

    fn dump(&self, mode: &str) -> PathBuf {
        let handled = match mode {
            "unhandled" => 0,
            "nested" => 2,
            _ => 1,
        };
        let dumper = if self.arch == Arch::AArch64 { Dumper::Qemu } else { Dumper::Kernel };
        testing::crash(dumper, &self.exe, &[mode], handled).core
    }

    fn open(&self, core: PathBuf) -> Crashed {
        let sysroot = (self.arch == Arch::AArch64).then(|| AARCH64_ROOT.into());
        let target = open_core(&core, &Search { sysroot, ..Search::default() }).unwrap();
        let program = Program::new(target, DebugFiles::new(DebugOptions::default()));
        let stack = program.unwind(&program.target().threads()[0]);
        Crashed { program, stack }
    }

    fn crash(&self, mode: &str) -> Crashed {
        self.open(self.dump(mode))
    }
}

impl Crashed {
    fn name(&self, frame: &Frame) -> String {
        self.program.symbol_at(frame.code_address()).map(|it| it.name).unwrap_or_default()
    }

    /// The frames from the one that took the first signal.
    fn faulted(&self) -> &[Frame] {
        &self.stack.frames[self.stack.first_signal().unwrap().0..]
    }

    fn signal(&self) -> (i32, Option<u64>) {
        let (_, signal) = self.stack.first_signal().unwrap();
        (signal.number, signal.address.map(|at| at.0))
    }

    #[track_caller]
    fn assert_callers(&self, frames: &[Frame]) {
        let names: Vec<_> = frames.iter().take(4).map(|frame| self.name(frame)).collect();
        assert_eq!(names, CALLERS, "{:?}", self.stack.end);
    }
}

#[test]
fn through_signal_frames_on_both_architectures() {
    let builds = [
        (Crasher::new(&["-O2"]), 15),
        (Crasher::new(&["-O0", "-static", "-Wl,--no-eh-frame-hdr"]), 15),
        (Crasher::with(AARCH64_COMPILER, &["-O2", "-mbranch-protection=standard"]), 28),
    ];
    for (crasher, kept) in builds {
        for (mode, handlers) in [("unhandled", 0), ("siginfo", 1), ("nested", 2), ("plain", 1)] {
            let crashed = crasher.crash(mode);
            let (frames, faulted) = (&crashed.stack.frames, crashed.faulted());
            crashed.assert_callers(faulted);
            assert_eq!(crashed.stack.end, StackEnd::Outermost);
            assert_eq!(frames.iter().filter(|frame| frame.is_trampoline).count(), handlers);
            assert!(faulted[1..].iter().all(|frame| frame.found_by == FoundBy::Cfi));
            // qemu records no fault address but in the siginfo that it gives a handler.
            if crasher.arch == Arch::X86_64 || matches!(mode, "siginfo" | "nested") {
                assert_eq!(crashed.signal(), (libc::SIGSEGV, Some(0x1234)), "{mode}");
            }

            let [_, middle, outer, ..] = faulted else { unreachable!() };
            assert_eq!(middle.registers().general[kept], Some(2));
            assert_eq!(outer.registers().general[kept], Some(0x5eed));
            assert_eq!(outer.registers().general[0], None);
            let (_, slot) = middle.saved_slots().find(|&(it, _)| it == kept as u16).unwrap();
            assert_eq!(crashed.program.target().u64(slot), Ok(0x5eed));
            assert!((middle.sp..middle.cfa.unwrap()).contains(&slot));
        }

        let crashed = crasher.crash("null");
        assert_eq!(crashed.signal(), (libc::SIGSEGV, Some(0)));
        assert_eq!(crashed.faulted()[1].found_by, FoundBy::WildCall);
        crashed.assert_callers(&crashed.faulted()[1..]);

        let crashed = crasher.crash("timer");
        assert_eq!(crashed.signal(), (libc::SIGSEGV, Some(0x1234)));

        let crashed = crasher.crash("abort");
        assert_eq!(crashed.signal(), (libc::SIGABRT, None));
        assert!(crashed.faulted().iter().any(|frame| crashed.name(frame) == "main"));
    }
}

#[test]
fn code_without_eh_frame() {
    let bare = ["-O2", "-fno-asynchronous-unwind-tables"];
    for (flag, found_by) in
        [("-g", FoundBy::Cfi), ("-fno-omit-frame-pointer", FoundBy::FramePointer)]
    {
        let crashed = Crasher::new(&[&bare[..], &[flag]].concat()).crash("siginfo");
        crashed.assert_callers(crashed.faulted());
        assert_eq!(crashed.faulted()[1].found_by, found_by);
    }
}

#[test]
fn overflowed_and_smashed_stacks() {
    let crasher = Crasher::new(&["-O2"]);
    let crashed = crasher.crash("overflow");
    let frames = crashed.faulted();
    assert!(frames.len() > 100_000, "{}", frames.len());
    assert_eq!(crashed.stack.end, StackEnd::Outermost);
    let depth = frames.iter().rposition(|frame| frame.pc == frames[1].pc).unwrap();
    crashed.assert_callers(&frames[depth + 1..]);

    let crashed = crasher.crash("smash");
    assert_eq!((crashed.faulted().len(), crashed.stack.end), (1, StackEnd::Damaged));
}

#[test]
fn the_fault_is_found_without_the_c_library() {
    let dir = TempDir::new().unwrap();
    let libc = testing::run(std::process::Command::new("gcc").arg("-print-file-name=libc.so.6"));
    // Under another name, so that no search finds the system's.
    let copy = dir.path().join("copy.so");
    fs::copy(String::from_utf8(libc).unwrap().trim(), &copy).unwrap();
    std::os::unix::fs::symlink(&copy, dir.path().join("libc.so.6")).unwrap();
    let crasher = Crasher::new(&["-O2", &format!("-Wl,-rpath,{}", dir.path().display())]);
    let core = crasher.dump("plain");
    drop(dir);
    let crashed = crasher.open(core);
    assert_eq!(crashed.signal(), (libc::SIGSEGV, Some(0x1234)));
    assert_eq!(crashed.faulted()[0].found_by, FoundBy::Search);
    crashed.assert_callers(crashed.faulted());
}

#[test]
fn source_lines_and_inlined_calls() {
    let line_of =
        |mark| SOURCE.lines().position(|line| line.contains(mark)).map(|it| it as u32 + 1);
    let describe = |flags: &[&str]| {
        let crasher = Crasher::new(flags);
        let crashed = crasher.crash("unhandled");
        let frames = crashed.program.source_frames(crashed.stack.frames[0].code_address());
        assert!(frames.iter().flat_map(|it| &it.file).all(|file| file.ends_with("child.c")));
        frames.into_iter().map(|it| (it.function.unwrap(), it.line, it.inlined)).collect::<Vec<_>>()
    };
    let expected = [
        ("store".to_owned(), line_of("the faulting line"), true),
        ("inner".to_owned(), line_of("the inlined call"), false),
    ];
    for flag in ["-gdwarf-4", "-gz", "-gsplit-dwarf"] {
        assert_eq!(describe(&["-O2", "-g", flag]), expected, "{flag}");
    }
    assert_eq!(describe(&["-O2"]), [("inner".to_owned(), None, false)]);
}

#[test]
fn any_registers_give_a_finite_stack() {
    let Crashed { program, stack } = Crasher::new(&["-O2"]).crash("nested");
    let places: Vec<_> = stack.frames.iter().flat_map(|frame| [frame.pc.0, frame.sp.0]).collect();
    let near = (prop::sample::select(places), -8..8_i64);
    let value = prop_oneof![1 => any::<u64>(), 8 => near.prop_map(|(at, by)| at.wrapping_add_signed(by * 8))];
    let config = Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&prop::array::uniform32(value), |values| {
        let registers = Registers { pc: Addr(values[31]), general: values.map(Some) };
        let stack = program.unwind(&Thread { registers, ..program.target().threads()[0].clone() });
        prop_assert!(stack.frames.len() < 1000);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn out_of_a_plt_stub_that_nothing_describes() {
    let crasher = Crasher::new(&["-O2", "-Wl,--no-ld-generated-unwind-info"]);
    let crashed = crasher.crash("abort");
    let target = crashed.program.target();
    let frames = &crashed.stack.frames;
    let caller = frames.iter().find(|frame| crashed.name(frame).starts_with("inner")).unwrap();
    // The state just after `inner` called `abort@plt`.
    let pc = caller.pc + i64::from(target.u32(caller.pc - 4).unwrap() as i32) as u64;
    let mut registers = Registers { pc, ..caller.registers() };
    registers.general[7] = Some(caller.sp.0 - 8);
    let stack = crashed.program.unwind(&Thread { registers, ..target.threads()[0].clone() });
    assert_eq!((stack.frames[1].found_by, stack.frames[1].pc), (FoundBy::Stub, caller.pc));
    assert_eq!(stack.end, StackEnd::Outermost);
}

#[test]
fn authentication_codes_are_masked_whatever_the_size_of_addresses() {
    // A kernel with 39-bit addresses signs from bit 39 up. qemu's core is made into such a one.
    const SIGNATURE: u64 = 0x5a5 << 40;
    let crasher = Crasher::with(AARCH64_COMPILER, &["-O2"]);
    let core = crasher.dump("unhandled");
    let whole = crasher.open(core.clone());
    let mut bytes = std::fs::read(&core).unwrap();
    let returns: Vec<_> = whole.faulted()[2..4].iter().map(|frame| frame.pc.0).collect();
    for at in (0..bytes.len() - 8).step_by(4) {
        let word = u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap());
        if returns.contains(&word) {
            bytes[at..at + 8].copy_from_slice(&(word | SIGNATURE).to_le_bytes());
        }
    }
    // The note takes the place of `NT_PRPSINFO`, whose name is padded to the same length.
    let note = memchr::memmem::find(&bytes, b"\x03\0\0\0CORE\0").unwrap() - 8;
    let mask = (SIGNATURE | 0x7f << 48).to_le_bytes();
    bytes[note] = 6;
    bytes[note + 8..note + 36]
        .copy_from_slice(&[b"\x06\x04\0\0LINUX\0\0\0", &mask[..], &mask].concat());
    std::fs::write(&core, bytes).unwrap();
    let signed = crasher.open(core);
    assert_eq!(signed.program.target().signature_bits(), Some(u64::from_le_bytes(mask)));
    signed.assert_callers(signed.faulted());
}
