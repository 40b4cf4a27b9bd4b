//! The `irdump` command. It parses, opens, calls and writes; it decides nothing about MLIR.

mod args;
mod bisect;
mod error;
mod html;
mod ir;
mod layouts;
pub mod logging;
mod open;
mod output;
mod print;
pub mod progress;
mod reduce;
mod repro;
mod run;
mod sanitize;
mod tensor;
mod trace;
mod usage;

use std::ffi::OsString;
use std::io::Write;

use self::args::{Cli, Command, or_standard};
use self::error::Error;
use self::output::Output;
use crate::api::{self, Fidelity};

/// Runs the `irdump` command, and returns its exit status. The first argument is its name.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let args: Vec<_> = args.into_iter().collect();
    // Any lower status could be that of the command that is run.
    let starts_command =
        args.get(1).is_some_and(|first| ["run", "trace", "sanitize"].iter().any(|it| first == it));
    let run = || {
        let cli = Cli::read(args)?;
        logging::start(cli.options.verbose);
        let mut out = Output::new(cli.options.json);
        let status = dispatch(cli, &mut out)?;
        if status != trace::compare::TROUBLE {
            out.flush()?;
        }
        Ok::<_, Error>(status)
    };
    run().unwrap_or_else(|error| match error.report() {
        1.. if starts_command => run::FAILED,
        status => status,
    })
}

/// Returns the exit status.
fn dispatch(Cli { command, core, options }: Cli, out: &mut Output) -> Result<u8, Error> {
    if command.is_some() && core.path.is_some() {
        return Err(Error::usage("the command goes before the core"));
    }
    let command = command.unwrap_or(Command::Ir(core));
    let style = options.print_options();
    let fidelity = match command {
        Command::Run(args) => return Ok(run::run(args, &options)),
        Command::Trace(args) => return Ok(trace::record::run(args, &options)),
        Command::Compare(args) => return Ok(trace::compare::run(args, &options, out)),
        Command::Sanitize(args) => return Ok(sanitize::run(args, &options)),
        Command::Bisect(args) => return bisect::run(args, &options, out),
        Command::Reduce(args) => return reduce::run(args, &options, out),
        Command::History(command) => trace::run(command, &options, out),
        Command::Ir(core) => options.with_stop(core.path, |stop| ir::run(stop, &options, out)),
        Command::Print { operands, storage } => {
            let (core, names) = split_source(operands, &options)?;
            options.with_stop(core, |stop| print::run(stop, &names, style, storage, out))
        }
        Command::Roots(core) => {
            options.with_stop(core.path, |stop| out.report(&stop.describe_roots()?.0))
        }
        Command::Info(core) => options.with_stop(core.path, |stop| out.report(&stop.info()?.0)),
        Command::Check(core) => options.with_stop(core.path, |stop| {
            let report = stop.check(&options.part.operations(stop)?, style)?;
            let fidelity = out.report(&report.0)?;
            Ok(if report.faults().len() > 0 { Fidelity::Marked } else { fidelity })
        }),
        Command::Stats(core) => options.with_stop(core.path, |stop| {
            out.report(&stop.stats(&options.part.operations(stop)?)?.0)
        }),
        Command::Tensor { operands, output } => {
            let (core, names) = split_source(operands, &options)?;
            tensor::run(core, &names, &or_standard(output, "/dev/stdout"), &options, out)
        }
        Command::Crash(core) => {
            options.with_stop(core.path, |stop| out.report(&stop.crash_with(style)?.0))
        }
        Command::Repro(core) => {
            options.with_stop(core.path, |stop| repro::run(stop, &options, out))
        }
        Command::Html { input, other, output } => html::run(input, other, output, &options),
        Command::Bundle { core, output } => {
            let core = (core.path.filter(|_| options.pid.is_none()))
                .ok_or_else(|| Error::usage("name a core; `gcore PID` makes one of a process"))?;
            if output.as_os_str() == "-" {
                return Err(Error::usage("a bundle is written to a file; name one with -o"));
            }
            let core = or_standard(core, "/dev/stdin");
            out.report(&api::bundle(&core, &output, &options.open_options())?)
        }
        Command::Layouts { includes, output, cxx, flags } => {
            let output = output.filter(|path| path.as_os_str() != "-");
            layouts::run(&cxx, &includes, &flags, output.as_deref(), out)
        }
        Command::Shim { debugger, script } => {
            match script {
                true => write!(out, "{}", debugger.script())?,
                false => writeln!(out, "{}", debugger.init_line()?)?,
            }
            Ok(Fidelity::Exact)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut usage::grammar(), "irdump", &mut script);
            out.write_all(&script)?;
            Ok(Fidelity::Exact)
        }
    }?;
    Ok(if fidelity == Fidelity::Exact { 0 } else { 3 })
}

/// Takes the core from the front of a command's operands, unless `--pid` stands for it.
fn split_source(
    mut operands: Vec<OsString>,
    options: &args::Options,
) -> Result<(Option<std::path::PathBuf>, Vec<OsString>), Error> {
    let core = (options.pid.is_none() && !operands.is_empty()).then(|| operands.remove(0).into());
    match operands.is_empty() {
        true => {
            Err(Error::usage("name a global variable, a @symbol or a 0x address after the core"))
        }
        false => Ok((core, operands)),
    }
}
