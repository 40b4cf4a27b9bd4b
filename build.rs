//! Compiles the sandbox's child program, which the library embeds.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/sandbox/child");
    println!("cargo::rerun-if-changed=src/sandbox/wire.rs");
    let var = |name| env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"));
    let child = PathBuf::from(var("OUT_DIR")).join("child");
    if var("CARGO_CFG_TARGET_ARCH") != "x86_64" || var("CARGO_CFG_TARGET_OS") != "linux" {
        // The sandbox then reports that it is unavailable.
        std::fs::write(child, []).expect("OUT_DIR is writable");
        return;
    }

    // Under `cargo clippy` the wrapper is clippy, which so lints the child too.
    let mut rustc = match env::var_os("RUSTC_WORKSPACE_WRAPPER").filter(|path| !path.is_empty()) {
        Some(wrapper) => {
            let mut command = Command::new(wrapper);
            command.arg(var("RUSTC"));
            command
        }
        None => Command::new(var("RUSTC")),
    };
    // A shared object with an entry point: it needs no interpreter, can be moved to any
    // address, and keeps the names of the functions that stand in for the target's.
    rustc
        .args(["src/sandbox/child/mod.rs", "--crate-name=child", "--crate-type=cdylib"])
        .args(["--edition=2024", "-Wclippy::undocumented_unsafe_blocks"])
        .args(["-Copt-level=2", "-Cpanic=abort", "-Clto", "-Cstrip=symbols"])
        .arg("-Ctarget-feature=-crt-static")
        .arg("-Clink-args=-nostartfiles -nostdlib -Wl,-Bsymbolic -Wl,-z,defs")
        .arg("--target")
        .arg(var("TARGET"))
        .arg("-o")
        .arg(child);
    if let Some(linker) = env::var_os("RUSTC_LINKER") {
        let mut option = OsString::from("-Clinker=");
        option.push(linker);
        rustc.arg(option);
    }
    let status = rustc.status().expect("rustc runs");
    assert!(status.success(), "the sandbox's child program did not compile");
}
