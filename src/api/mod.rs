//! The public library, which the front ends use too. Whatever two of them would decide is here.
//!
//! A [`Process`] keeps what lasts as long as the program does: parsed files and the choice of
//! layouts. A [`Stop`] keeps what is good for one instant, and lends the views of the IR. Those
//! wrap the `ir` layer's, so that nothing of the layers shows.

mod attribute;
mod bisect;
mod bundle;
#[cfg(feature = "cli")]
pub(crate) mod debug;
mod error;
mod find;
mod host;
mod launch;
mod layouts;
mod options;
mod outcome;
pub(crate) mod output;
mod page;
mod process;
mod record;
mod reduce;
mod repeat;
mod reports;
mod run;
mod sanitize;
mod stop;
pub mod trace;
mod views;

pub use attribute::{Attribute, AttributeValue, FilePosition, Location, Type};
pub use bisect::Bisect;
pub(crate) use bundle::bundle;
use error::Cause;
pub use error::{Error, ErrorKind, Result, Warning};
pub use find::{Object, Roots};
pub use host::{Host, HostMapping, HostThread};
pub use launch::{Event, EventKind};
pub(crate) use layouts::generate_layouts;
pub use options::{OpenOptions, PrintOptions};
pub use process::Process;
pub use reduce::Reduce;
pub use reports::{CheckReport, CrashReport, Fault, Info, Reproducer, RootsReport, Stats, Tensor};
pub use run::Run;
pub use sanitize::SanitizeOptions;
pub use stop::Stop;
pub use views::{Block, Operation, Region, Value};
pub(crate) use views::{Key, View};

pub use crate::bisect::{Bisection, Culprit, TrialNews, Verdict};
pub use crate::control::Remote;
pub(crate) use crate::control::{Ending, Rescue};
pub use crate::failure::{FailureReport, Outcome};
pub use crate::print::{Fidelity, Span, SpanKind, Text};
pub use crate::progress::Progress;
pub use crate::reproduce::by_test::Reduction;
pub use crate::sanitize::{Finding, FindingKind, Sanitized};
pub(crate) use crate::target::Addr;
pub use crate::triage::FailureKind;
