//! Compiles the two freestanding programs that the library embeds.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    compile("child", "src/sandbox/child", &["src/sandbox/wire.rs"]);
    let shared = [
        "src/control/probe_frame.rs",
        "src/events/wire.rs",
        "src/layout/event_kind.rs",
        "src/layout/flat.rs",
    ];
    compile("agent", "src/events/agent", &shared);
}

/// `shared` are the files outside `folder` that it includes.
fn compile(name: &str, folder: &str, shared: &[&str]) {
    shared.iter().chain([&folder]).for_each(|path| println!("cargo::rerun-if-changed={path}"));
    let var = |name| env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"));
    let program = PathBuf::from(var("OUT_DIR")).join(name);
    if var("CARGO_CFG_TARGET_ARCH") != "x86_64" || var("CARGO_CFG_TARGET_OS") != "linux" {
        // What needs it then reports that it is unavailable.
        std::fs::write(program, []).expect("OUT_DIR is writable");
        return;
    }

    // Under `cargo clippy` the wrapper is clippy, which so lints this too.
    let mut rustc = match env::var_os("RUSTC_WORKSPACE_WRAPPER").filter(|path| !path.is_empty()) {
        Some(wrapper) => {
            let mut command = Command::new(wrapper);
            command.arg(var("RUSTC"));
            command
        }
        None => Command::new(var("RUSTC")),
    };
    // A shared object that needs no other: it can be moved to any address, and keeps its exports.
    rustc
        .arg(format!("{folder}/mod.rs"))
        .args(["--crate-name", name, "--crate-type=cdylib"])
        .args(["--edition=2024", "-Wclippy::undocumented_unsafe_blocks"])
        .args(["-Copt-level=2", "-Cpanic=abort", "-Clto", "-Cstrip=symbols"])
        .arg("-Ctarget-feature=-crt-static")
        .arg("-Clink-args=-nostartfiles -nostdlib -Wl,-Bsymbolic -Wl,-z,defs")
        .arg("--target")
        .arg(var("TARGET"))
        .arg("-o")
        .arg(program);
    if let Some(linker) = env::var_os("RUSTC_LINKER") {
        let mut option = OsString::from("-Clinker=");
        option.push(linker);
        rustc.arg(option);
    }
    let status = rustc.status().expect("rustc runs");
    assert!(status.success(), "{folder} did not compile");
}
