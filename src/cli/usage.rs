//! Which of the shared options each command takes. Its help and its completions show no others.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, CommandFactory};

use super::args::Cli;
use super::error::warn;

const FILES: &[&str] = &["exe", "sysroot", "debug_dir", "layouts", "ignore_build_ids"];
const STYLE: &[&str] = &["locs", "elide", "custom", "no_exec"];
const PART: &[&str] = &["root", "all", "at", "symbol"];
/// What every report on a core or a process takes.
const REPORT: &[&str] = &["pid", "json"];

/// Whether `command` makes use of the shared option with this id.
fn takes(command: &str, option: &str) -> bool {
    let groups: &[&[&str]] = match command {
        "run" => &[STYLE, &["pid", "debug_dir", "layouts"]],
        "trace" => &[&["pid", "locs", "elide", "no_exec", "symbol", "debug_dir", "layouts"]],
        "log" | "show" | "diff" | "blame" => &[&["json", "symbol"]],
        "compare" => &[&["json", "locs", "debug_dir", "layouts"]],
        "sanitize" => &[&["no_exec", "debug_dir", "layouts"]],
        "bisect" => &[&["json", "locs", "elide", "no_exec", "debug_dir", "layouts"]],
        "reduce" => &[&["json", "debug_dir", "layouts"]],
        "lineage" | "profile" => &[&["json"]],
        "ir" => &[REPORT, FILES, STYLE, PART],
        "print" | "crash" => &[REPORT, FILES, STYLE],
        "roots" | "info" | "tensor" => &[REPORT, FILES, &["no_exec"]],
        "check" => &[REPORT, FILES, STYLE, PART],
        "stats" => &[REPORT, FILES, PART, &["no_exec"]],
        "repro" => &[REPORT, FILES, STYLE, &["root"]],
        "html" => &[FILES, STYLE, PART, &["pid"]],
        "bundle" => &[&["json", "exe", "sysroot", "debug_dir", "ignore_build_ids"]],
        _ => &[],
    };
    option == "verbose" || groups.iter().any(|group| group.contains(&option))
}

fn shared_options() -> Vec<Arg> {
    Cli::command().get_arguments().filter(|arg| arg.is_global_set()).cloned().collect()
}

/// The command line's grammar. A command's own hidden copy of an option replaces the shared one.
pub fn grammar() -> Command {
    let shared = shared_options();
    Cli::command().mut_subcommands(|command| {
        let unused = shared.iter().filter(|arg| !takes(command.get_name(), arg.get_id().as_str()));
        let hidden: Vec<_> = unused.map(|arg| arg.clone().hide(true)).collect();
        command.args(hidden)
    })
}

/// Warns of each shared option that was given to a command which makes no use of it.
pub fn warn_of_unused(matches: &ArgMatches) {
    let Some((command, matches)) = matches.subcommand() else { return };
    for arg in shared_options() {
        let id = arg.get_id().as_str();
        if matches.value_source(id) == Some(ValueSource::CommandLine) && !takes(command, id) {
            let option = arg.get_long().unwrap_or(id);
            warn(format!("--{option} has no effect on `irdump {command}`"));
        }
    }
}
