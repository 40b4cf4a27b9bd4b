//! The command line's grammar.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ContextKind;
use clap::{ArgAction, Args, FromArgMatches, Parser, Subcommand, ValueHint};
use nix::unistd::AccessFlags;

use crate::api::Addr;
use crate::api::output::printable;

const EXIT_STATUS: &str = "Exit status: 0 complete; 1 failed; 2 usage; \
    3 printed, but with at least one <<...>> mark.";

/// Explain why an MLIR compiler crashed, failed or hung, and show what each pass did to the IR
#[derive(Parser)]
#[command(name = "irdump", version, arg_required_else_help = true, after_help = EXIT_STATUS)]
#[command(override_usage = "irdump run [OPTIONS] -- <COMMAND>...
       irdump trace [OPTIONS] -- <COMMAND>...
       irdump sanitize [OPTIONS] -- <COMMAND>...
       irdump bisect [OPTIONS] -- <TEST>...
       irdump reduce [OPTIONS] <FILE> -o <OUT> -- <TEST>...
       irdump <log | show | diff | blame | lineage | profile> [OPTIONS] <TRACE>
       irdump [COMMAND] [OPTIONS] <CORE | --pid N>")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub core: Core,
    #[command(flatten)]
    pub options: Options,
}

impl Cli {
    /// clap quotes what it rejects, so its complaint is taken from an escaped copy.
    pub fn read(args: Vec<OsString>) -> Result<Self, clap::Error> {
        let escaped = args.iter().map(|arg| printable(arg.as_encoded_bytes()));
        (Self::parse(&args).or_else(|raw| Self::in_gdb_order(&args).ok_or(raw)))
            .map_err(|raw| Self::complain(escaped.collect()).unwrap_or(raw))
    }

    fn parse(args: &[impl Into<OsString> + Clone]) -> Result<Self, clap::Error> {
        let matches = super::usage::grammar().try_get_matches_from(args.iter().cloned())?;
        super::usage::warn_of_unused(&matches);
        Self::from_arg_matches(&matches)
    }

    /// `irdump [COMMAND] EXE CORE`, as gdb takes them.
    fn in_gdb_order(args: &[OsString]) -> Option<Self> {
        let is_program = |path: &OsString| {
            Path::new(path).is_file()
                && nix::unistd::access(path.as_os_str(), AccessFlags::X_OK).is_ok()
        };
        (1..args.len()).filter(|&at| is_program(&args[at])).find_map(|at| {
            Self::parse(&[&args[..at], &["--exe".into()], &args[at..]].concat()).ok()
        })
    }

    fn complain(args: Vec<String>) -> Option<clap::Error> {
        // A mistyped command passes for the core, unless there is no place for one.
        let typo = Command::augment_subcommands(clap::Command::new("irdump"))
            .try_get_matches_from(&args)
            .err()
            .filter(|error| error.get(ContextKind::SuggestedSubcommand).is_some());
        let error = Self::parse(&args).err()?;
        let is_file = args.get(1).is_some_and(|first| Path::new(first).exists());
        Some(typo.filter(|_| !is_file && error.use_stderr()).unwrap_or(error))
    }
}

#[derive(Args)]
pub struct Core {
    /// A core file, compressed or not, or a bundle; - for standard input
    #[arg(value_name = "CORE", value_hint = ValueHint::FilePath)]
    pub path: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a compiler; if it crashes, fails or hangs, say why and write a reproducer
    #[command(override_usage = "irdump run [OPTIONS] -- <COMMAND>...\n       irdump run [OPTIONS] --pid <N>", after_help = super::run::EXIT_STATUS)]
    Run(super::run::RunArgs),
    /// Run a compiler, and record what each pass does to the IR
    #[command(override_usage = "irdump trace [OPTIONS] -- <COMMAND>...\n       irdump trace [OPTIONS] --pid <N>", after_help = super::run::EXIT_STATUS)]
    Trace(super::trace::record::TraceArgs),
    /// Run a compiler, and find the patterns and passes that break the rewriter's rules
    #[command(override_usage = "irdump sanitize [OPTIONS] -- <COMMAND>...", after_help = super::sanitize::EXIT_STATUS)]
    Sanitize(super::sanitize::SanitizeArgs),
    /// Find the one rewrite that makes a test's result wrong
    #[command(override_usage = "irdump bisect [OPTIONS] -- <TEST>...", after_help = super::bisect::AFTER_HELP)]
    Bisect(super::bisect::BisectArgs),
    /// Make IR as small as it can be while a test still exits in the same way
    #[command(override_usage = "irdump reduce [OPTIONS] <FILE> -o <OUT> -- <TEST>...", after_help = super::reduce::AFTER_HELP)]
    Reduce(super::reduce::ReduceArgs),
    #[command(flatten)]
    History(super::trace::Command),
    /// Find where two traces, or several runs of one command, first part
    Compare(super::trace::compare::CompareArgs),
    /// Print every top-level op (the default)
    Ir(Core),
    /// Print global variables, @symbols, or what lies at 0x addresses
    #[command(override_usage = "irdump print [OPTIONS] <CORE | --pid N> <WHAT>...")]
    Print {
        /// The core, unless --pid is given; then each global's name, @symbol or 0x address
        #[arg(value_name = "CORE WHAT", required = true)]
        operands: Vec<OsString>,
        /// Show the C++ storage, field by field
        #[arg(long)]
        storage: bool,
    },
    /// List the top-level and detached ops
    Roots(Core),
    /// Show the modules, contexts and dialects, and where each layout came from
    Info(Core),
    /// Look for broken links and dangling values; the exit status is 3 if there are any
    Check(Core),
    /// Count the ops by name and dialect, and list the largest constants
    Stats(Core),
    /// Write a dense constant as a NumPy file
    #[command(override_usage = "irdump tensor [OPTIONS] <CORE | --pid N> <WHAT> -o <FILE>")]
    Tensor {
        /// The core, unless --pid is given; then the global's name, @symbol or 0x address of a
        /// constant, or of an op that holds one
        #[arg(value_name = "CORE WHAT", required = true)]
        operands: Vec<OsString>,
        /// The .npy file, or - for standard output
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Say why it died, and each thread's pass, pattern, op and stack
    Crash(Core),
    /// Print a file that fails in the same way, for `mlir-opt --run-reproducer`
    Repro(Core),
    /// Write a trace, or a core's crash report and IR, as one page for a browser
    #[command(override_usage = "irdump html [OPTIONS] <TRACE [TRACE] | CORE | --pid N> -o <FILE>")]
    Html {
        /// A trace or a core
        #[arg(value_name = "TRACE | CORE", value_hint = ValueHint::FilePath)]
        input: Option<PathBuf>,
        /// A second trace, to be shown beside the first
        #[arg(value_name = "TRACE", value_hint = ValueHint::FilePath)]
        other: Option<PathBuf>,
        /// The page, or - for standard output
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Pack a core with the files that it needs, to be opened anywhere
    Bundle {
        #[command(flatten)]
        core: Core,
        /// The bundle to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Measure an MLIR's layouts from its headers, for --layouts
    Layouts {
        /// A directory of LLVM's or MLIR's headers, written or generated; give each
        #[arg(short = 'I', long = "include", value_name = "DIR", required = true)]
        includes: Vec<PathBuf>,
        /// Write to this file, not to standard output
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// The C++ compiler
        #[arg(long, value_name = "PROGRAM", default_value = "c++")]
        cxx: PathBuf,
        /// More flags for the compiler
        #[arg(last = true)]
        flags: Vec<OsString>,
    },
    /// Print the line that loads irdump into a debugger, for its init file
    Shim {
        /// Which debugger
        debugger: crate::shims::Shim,
        /// Print the script itself, as it is generated
        #[arg(long)]
        script: bool,
    },
    /// Print a shell's completion script
    Completions {
        /// Which shell
        shell: clap_complete::Shell,
    },
}

/// These are global so that they may stand before or after the command. [`super::usage`] says which
/// command takes which.
#[derive(Args)]
pub struct Options {
    /// Use this running process, instead of a core or a command
    #[arg(long, global = true, value_name = "N")]
    pub pid: Option<u32>,
    /// Write JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Log what irdump finds and gives up; twice for more. IRDUMP_LOG=debug does the same
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    #[command(flatten)]
    pub style: Style,
    #[command(flatten)]
    pub part: Part,
    #[command(flatten)]
    pub files: Files,
}

#[derive(Args)]
#[command(next_help_heading = "How to print")]
pub struct Style {
    /// Print locations
    #[arg(long, global = true, visible_alias = "mlir-print-debuginfo")]
    pub locs: bool,
    /// Elide constants of more than N elements
    #[arg(
        long,
        global = true,
        value_name = "N",
        visible_alias = "mlir-elide-elementsattrs-if-larger"
    )]
    pub elide: Option<u64>,
    /// Use each dialect's own assembly form, as plain mlir-opt does
    #[arg(long, global = true, conflicts_with = "no_exec")]
    pub custom: bool,
    /// Use the decoder alone: run none of the target's code, even confined
    #[arg(long, global = true)]
    pub no_exec: bool,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "What to print")]
pub struct Part {
    /// Only this root, as `irdump roots` numbers them
    #[arg(long, global = true, value_name = "N", conflicts_with_all = ["all", "at"])]
    pub root: Option<usize>,
    /// Detached ops and MLIR's internal modules too
    #[arg(long, global = true, conflicts_with = "at")]
    pub all: bool,
    /// Only the op, block or region at this address
    #[arg(long, global = true, value_name = "ADDR")]
    pub at: Option<Addr>,
    /// Only the ops that define this symbol: main, @main or @outer::@inner
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "at")]
    pub symbol: Option<OsString>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Where to find files")]
pub struct Files {
    /// The executable, if it has moved
    #[arg(long, global = true, value_name = "FILE")]
    pub exe: Option<PathBuf>,
    /// A directory that stands for the process's /
    #[arg(long, global = true, value_name = "DIR")]
    pub sysroot: Option<PathBuf>,
    /// A directory of separate debug files; may be repeated
    #[arg(long, global = true, value_name = "DIR")]
    pub debug_dir: Vec<PathBuf>,
    /// A file from `irdump layouts`; may be repeated
    #[arg(long, global = true, value_name = "FILE")]
    pub layouts: Vec<PathBuf>,
    /// Use binaries even if they are another build than the core's
    #[arg(long, global = true)]
    pub ignore_build_ids: bool,
}

/// `path`, or the `device` that `-` stands for.
pub fn or_standard(path: PathBuf, device: &str) -> PathBuf {
    if path == Path::new("-") { device.into() } else { path }
}
