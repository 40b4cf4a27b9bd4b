//! Finds the rewrite that makes a test fail, by withholding rewrites.
//!
//! A `gate` lets a command's steps and rewrites run or withholds them, as a policy says: `skip` is
//! that of `--skip`, and `plan` that of a trial. A `trial` runs the test once, takes a `census` of what
//! acted, and looks for `trouble` that makes the test's answer worthless. The `search` chooses the
//! plans, with what `classes` has learned can be withheld. When it repeats the deciding trials, it
//! takes the `evidence` for the `report`.

pub mod caches;
mod census;
mod classes;
mod evidence;
mod gate;
mod plan;
mod report;
mod search;
mod skip;
#[cfg(test)]
mod tests;
mod trial;
mod trouble;

pub use self::gate::Gate;
pub use self::report::{Bisection, Culprit, Verdict};
pub use self::search::{Stopped, bisect};
pub use self::skip::Skip;
pub use self::trial::{TestRunner, TrialNews};
