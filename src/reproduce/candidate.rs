//! A reproducer of a failure in a pass, which is yet to be tried.

use std::io;

use super::reduce::{Case, Unreducible};
use super::{BlobCache, Element, PassRun, Pipeline, ReproducerFile};
use crate::ir::{Context, Operation};
use crate::print::{Fidelity, PassName, Renderer};
use crate::target::Addr;

pub struct Candidate {
    pub file: ReproducerFile,
    /// Present if it is to be reduced.
    pub case: Option<Result<Case, Unreducible>>,
    /// Whether its IR is known to be whole and to verify.
    pub is_sound: bool,
    /// Why its pipeline will not parse, if so.
    pub gap: Option<String>,
    /// The passes in the process, each with what it is in the pipeline, and how deep they are nested.
    pub(super) passes: Vec<(Addr, Vec<Element>)>,
    pub(super) depth: usize,
}

impl Candidate {
    /// One that runs `passes` on `op`, and holds all of its root.
    pub fn new<'c>(
        op: Operation<'c>,
        renderer: &'c Renderer,
        passes: &[Addr],
        verify_each: bool,
        reduces: bool,
        blobs: &mut BlobCache,
    ) -> io::Result<Self> {
        let (cx, root) = (op.context(), op.ancestors().last().unwrap_or(op));
        let mut gap = None;
        let spell = |&pass: &Addr| {
            let elements = elements_of(cx, pass, renderer).unwrap_or_else(|(flag, why)| {
                gap = Some(why);
                Vec::from_iter(flag.map(Element::Pass))
            });
            (pass, elements)
        };
        let passes: Vec<_> = passes.iter().map(spell).collect();
        let elements = passes.iter().flat_map(|it| it.1.clone()).collect();
        let run = PassRun {
            pipeline: Pipeline::around(op, elements),
            verify_each,
            disable_threading: cx.target().threads().len() == 1,
        };
        let verifies = renderer.sandbox(cx).and_then(|sandbox| sandbox.verify(root.addr()).ok());
        let file = ReproducerFile::new(root, renderer, run, blobs)?;
        Ok(Self {
            is_sound: verifies != Some(false) && file.fidelity == Fidelity::Exact,
            case: reduces.then(|| Case::new(root, renderer, file.clone())),
            file,
            gap,
            passes,
            depth: op.ancestors().count() - 1,
        })
    }
}

/// A pass or an adaptor as a pipeline spells it. Failing that, its flag if known, and why.
fn elements_of(
    cx: &Context,
    pass: Addr,
    renderer: &Renderer,
) -> Result<Vec<Element>, (Option<String>, String)> {
    let Some(elements) = Element::of_pass(cx, pass, renderer) else {
        let flag = PassName::read(cx, pass).argument;
        let why = lacks_options(flag.as_deref().unwrap_or("a pass"));
        return Err((flag, why));
    };
    let all = Pipeline { anchor: String::new(), elements };
    match all.passes().into_iter().find(|text| text.starts_with("unknown<")) {
        Some(text) => {
            Err((None, format!("the pass {text} has no flag, and is left out of the pipeline")))
        }
        None => Ok(all.elements),
    }
}

pub(super) fn lacks_options(pass: &str) -> String {
    format!("the options of {pass} are left out: only its code knows them")
}
