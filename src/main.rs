//! The `irdump` command.

fn main() -> std::process::ExitCode {
    irdump::run(std::env::args_os()).into()
}
