//! Writes, replays, judges and reduces reproducers, in the format of MLIR's own.
//!
//! By the time of a crash the pass has changed the IR, which then often runs clean or does not
//! parse. So for a core, a [`Reproducer`] takes the best IR that one instant offers: the copy that
//! crash recovery keeps, or else the input file, and only then the IR as it stood (`builder`).
//!
//! Whoever follows a running command has the right IR, and makes [`Candidate`]s of it, or else an
//! [`InputCopy`]. A [`Prover`] runs each in a tool or in a [`CompilerCopy`] (`replay`) until one fails in the same way, and
//! can `reduce` that one. Its caller watches each replay, and says how it failed ([`Watcher`]).
//!
//! `by_test` reduces any file, for as long as a command of the user's exits as it did.

mod builder;
pub mod by_test;
mod candidate;
mod file;
mod input;
mod input_copy;
mod invocation;
mod lexer;
mod needs;
mod pipeline;
mod proof;
pub mod reduce;
mod replay;
mod tools;

use std::io::{self, Write};
use std::path::Path;

use self::builder::Builder;
pub use self::candidate::Candidate;
pub use self::file::PUT_BACK;
use self::file::{PassRun, ReproducerFile};
use self::input::{Input, InputSearch};
pub use self::input_copy::InputCopy;
pub use self::invocation::Invocation;
pub use self::needs::BlobCache;
use self::needs::Needs;
use self::pipeline::{Element, Pipeline};
pub use self::proof::{Proof, Prover, REDUCED, REPRODUCER, Verdict, stand_in};
pub use self::replay::{CompilerCopy, ReplayEnd, Watcher};
use crate::discover::{Root, RootKind};
use crate::ir::{Entity, Operation};
use crate::print::{Fidelity, Remarks, Renderer};
use crate::triage::{CommandLine, Task, Triage};

pub struct Reproducer<'c> {
    renderer: &'c Renderer,
    body: Body<'c>,
    comments: Vec<String>,
    /// `None` if the flags say it all.
    run: Option<PassRun>,
    release: u32,
    /// The passes in the file, nested from the root. Empty if the file has none.
    pub pipeline: String,
    /// What the tool needs besides the file, with its secrets masked.
    pub flags: Vec<String>,
    /// What keeps it from working, and why.
    pub gap: Option<String>,
}

enum Body<'c> {
    Ir {
        root: Operation<'c>,
        needs: Needs<'c>,
        remarks: Remarks,
    },
    /// With the line that splits it into inputs of their own, if the tool was told to.
    Text {
        text: Vec<u8>,
        marker: Option<Vec<u8>>,
    },
}

impl<'c> Reproducer<'c> {
    /// The best there is, or that of the `chosen` root. `core` is the core's path, if there is one.
    /// `None` if there is neither a root nor an input.
    pub fn new(
        triage: &Triage<'c>,
        renderer: &'c Renderer,
        all: &[Root<'c>],
        chosen: Option<Operation<'c>>,
        core: Option<&Path>,
    ) -> Option<Self> {
        let snapshot = triage.snapshot();
        let command = CommandLine::parse(&snapshot.target().process().command_line);
        let builder = Builder { triage, renderer, command, driver: triage.driver() };
        if let Some(root) = chosen {
            return Some(
                builder.recovered(root).unwrap_or_else(|| builder.as_it_stood(root, None)),
            );
        }
        // What a parser has built so far may lie in a region that no op holds yet.
        let current = triage.current().filter(|_| triage.task() != Some(Task::Parsing));
        let top = all.iter().find(|root| root.kind == RootKind::TopLevel).or(all.first());
        let root = current.and_then(|op| op.ancestors().last()).or(top.map(|root| root.op));

        let is_twin = |other: &Operation| {
            root.is_some_and(|it| it != *other && it.location() == other.location())
        };
        let mut twins = all.iter().map(|root| root.op).filter(is_twin);
        if let Some(recovered) =
            triage.pass().and_then(|_| twins.find_map(|op| builder.recovered(op)))
        {
            return Some(recovered);
        }
        let locations = [root.map(Operation::location), triage.location()];
        let locations: Vec<_> = locations.into_iter().flatten().collect();
        let search = InputSearch { snapshot, core, is_driver: builder.driver.is_some() };
        // Any other program may have done anything since it read its input.
        let is_at_work = triage.pass().is_some() || triage.task().is_some();
        let input = match is_at_work || search.is_driver {
            true => Input::find(&builder.command, &locations, &search).map_err(Some),
            false => Err(None),
        };
        match input {
            Ok(input) => Some(builder.of_input(input)),
            Err(why) => Some(builder.as_it_stood(root?, why)),
        }
    }

    pub fn write(&self, out: &mut (dyn Write + Send)) -> io::Result<Fidelity> {
        file::write_comments(out, &self.comments, &self.flags)?;
        let run = self.run.as_ref();
        match &self.body {
            Body::Ir { root, needs, remarks } => {
                let fidelity =
                    self.renderer.dump(Entity::Operation(*root), remarks, &mut &mut *out)?;
                let blobs = needs.blobs(self.renderer, &mut BlobCache::default())?;
                Ok(fidelity.max(file::write_metadata(out, &blobs, run, self.release)?))
            }
            Body::Text { text, marker } => {
                let cuts = marker.iter().flat_map(|marker| memchr::memmem::find_iter(text, marker));
                let mut start = 0;
                for end in cuts.chain([text.len()]) {
                    out.write_all(&text[std::mem::replace(&mut start, end)..end])?;
                    file::write_metadata(out, &[], run, self.release)?;
                }
                Ok(Fidelity::Exact)
            }
        }
    }
}
