//! The three kinds of reproducer that one instant offers, each with its pipeline and its remarks.

use std::ffi::OsString;
use std::io;

use super::candidate::lacks_options;
use super::input::Input;
use super::needs::Needs;
use super::{Body, Element, PassRun, Pipeline, Reproducer, file};
use crate::discover::pointers_to;
use crate::escape::{printable_path, shell_words};
use crate::ir::{Entity, Operation, Pass, Recovery};
use crate::print::{Fidelity, PassName, Remarks, Renderer};
use crate::sandbox::Failure;
use crate::secrets::mask_arguments;
use crate::target::Addr;
use crate::triage::{CommandLine, Driver, Role, Task, Triage};

const AS_IT_STOOD: &str = "this is the IR as it stood; the pass may already have changed it";
const POINTER: &str = "`irdump run -- COMMAND` keeps the IR from before the pass, and tries it";

/// What every kind of reproducer starts from.
pub struct Builder<'a, 'c> {
    pub triage: &'a Triage<'c>,
    pub renderer: &'c Renderer,
    pub command: CommandLine,
    pub driver: Option<Driver>,
}

impl<'c> Builder<'_, 'c> {
    /// If `clone` is the copy that crash recovery keeps.
    pub fn recovered(&self, clone: Operation<'c>) -> Option<Reproducer<'c>> {
        let is_running_on = |pass: Pass| pass.operation().ancestors().last() == Some(clone);
        if self.triage.pass().is_some_and(is_running_on) {
            return None;
        }
        let target = clone.context().target();
        let is_owned = |record: Addr| !pointers_to(target, record).is_empty();
        let run = pointers_to(target, clone.addr()).into_iter().find_map(|field| {
            let Recovery { pipeline, disable_threading, verify_each } =
                Recovery::around(target, field, &is_owned)?;
            let pipeline = Pipeline::around(clone, Element::parse_list(&pipeline).ok()?);
            Some(PassRun { pipeline, verify_each, disable_threading })
        })?;
        let remark = "this is the copy that crash recovery made before the pipeline".into();
        let unnamed = run.pipeline.unnamed_pass().map(no_flag);
        Some(self.of_ir(clone, Some(run), vec![remark], unnamed))
    }

    pub fn of_input(&self, Input { name, text }: Input) -> Reproducer<'c> {
        let Self { triage, command, .. } = self;
        let has_own = memchr::memmem::find(&text, b"mlir_reproducer:").is_some();
        let wants_pipeline = triage.pass().is_some() && !has_own;
        let pipeline = wants_pipeline.then(|| self.whole_pipeline()).flatten();
        let mut notes = vec![format!("this is the input, {}", printable_path(&name))];
        let mut flags = command.flags_without(Some(&name));
        if let Some(pipeline) = &pipeline {
            if self.driver != Some(Driver::Opt) {
                let flags = shell_words(&masked(&flags));
                notes.push(format!("its program may have changed it first, and took: {flags}"));
            }
            let (mut command, passes) = (command.clone(), pipeline.passes());
            let ran: Vec<_> = passes.iter().filter_map(|text| text.split('{').next()).collect();
            command.guess_passes(&ran, self.given_pipeline().is_some());
            flags = command.flags(Role::BESIDE_INPUT_AND_PIPELINE);
            flags.retain(|_| self.driver == Some(Driver::Opt));
            if file::runs_on_request(self.release()) {
                flags.insert(0, "--run-reproducer".into());
            }
        }
        let gap = (wants_pipeline && pipeline.is_none())
            .then(|| "the passes cannot be spelled out, so they are among the flags".into());
        let marker = command.value("split-input-file");
        let marker = marker.map(|it| if it.is_empty() { b"// -----" } else { it }.into());
        let run = pipeline.map(|pipeline| self.run(pipeline));
        self.finish(Body::Text { text, marker }, run, flags, notes, gap)
    }

    /// From the outermost pass manager, whose passes know their options, or else as it was given.
    fn whole_pipeline(&self) -> Option<Pipeline> {
        let spelled = || {
            let passes = self.triage.outermost_passes()?;
            let anchor = passes.first()?.operation();
            let mut elements = Vec::new();
            for pass in passes {
                elements.extend(Element::of_pass(anchor.context(), pass.addr(), self.renderer)?);
            }
            let pipeline = Pipeline::around(anchor, elements);
            let is_utf8 = !pipeline.body().contains(char::REPLACEMENT_CHARACTER);
            (is_utf8 && pipeline.unnamed_pass().is_none()).then_some(pipeline)
        };
        let given = || self.given_pipeline().filter(|_| self.release() >= file::ANCHORED_SINCE);
        spelled().or_else(given)
    }

    fn given_pipeline(&self) -> Option<Pipeline> {
        Pipeline::parse(self.command.pipeline()?)
    }

    /// `why` is what kept the input from being used.
    pub fn as_it_stood(&self, root: Operation<'c>, why: Option<String>) -> Reproducer<'c> {
        let Self { triage, renderer, .. } = *self;
        // Another root like the pass's own may be a copy of it.
        let is_alike = |op: Operation| {
            op.ancestors().last().is_some_and(|it| it.name().addr == root.name().addr)
        };
        let pass = triage.pass().filter(|pass| is_alike(pass.operation()));
        let name = pass.map(|pass| PassName::full(pass.context(), pass.addr(), renderer));
        let (element, mut gap) = match name {
            Some(PassName { pipeline: Some(pipeline), .. }) => (Some(pipeline), None),
            Some(PassName { argument: Some(argument), .. }) => {
                let gap = lacks_options(&argument);
                (Some(argument), Some(gap))
            }
            Some(PassName { name, .. }) => {
                (None, Some(no_flag(name.as_deref().unwrap_or("that ran"))))
            }
            None if triage.task() == Some(Task::Parsing) => {
                (None, Some("this is only what had been parsed; run the tool on its input".into()))
            }
            None if triage.why_pass_is_unknown().is_some() => {
                (None, Some("the pass is unknown, so the pipeline is empty".into()))
            }
            None if triage.task().is_some() => (None, None),
            None => (None, Some("no pass was running on this IR, so the pipeline is empty".into())),
        };
        let anchor = pass.map_or(root, |pass| pass.operation());
        let pipeline = Pipeline::around(anchor, element.map(Element::Pass).into_iter().collect());
        let has_pipeline = pass.is_some()
            || self.driver != Some(Driver::Translate) && triage.task() != Some(Task::Parsing);

        let mut notes = Vec::from_iter(why);
        if let Some(pass) = pass {
            let is_own = pass.operation().ancestors().last() == Some(root);
            notes.push(
                if is_own { AS_IT_STOOD } else { "the pass was running on another root" }.into(),
            );
        }
        if let Some(defect) = self.defect(root) {
            gap = Some(gap.map_or(defect.into(), |gap| format!("{gap}; {defect}")));
        }
        notes.extend((pass.is_some() || gap.is_some()).then(|| POINTER.into()));
        self.of_ir(root, has_pipeline.then(|| self.run(pipeline)), notes, gap)
    }

    /// What stops a tool from reading the root's text.
    fn defect(&self, root: Operation<'c>) -> Option<&'static str> {
        let printed =
            self.renderer.dump(Entity::Operation(root), &Remarks::default(), &mut io::sink());
        if printed.is_ok_and(|fidelity| fidelity >= Fidelity::Marked) {
            return Some("this IR does not parse, since its text has marks");
        }
        // Without a pass, a verifier that crashes is the very failure.
        let is_expected = self.triage.pass().is_none() && self.triage.task().is_some();
        let verdict = self.renderer.sandbox(root.context())?.verify(root.addr());
        let is_invalid = matches!(verdict, Ok(false) | Err(Failure::Crashed { .. }));
        (is_invalid && !is_expected).then_some("this IR does not verify, so no pass will run on it")
    }

    fn of_ir(
        &self,
        root: Operation<'c>,
        run: Option<PassRun>,
        notes: Vec<String>,
        gap: Option<String>,
    ) -> Reproducer<'c> {
        let needs = Needs::of(root);
        let mut flags: Vec<_> = needs.flags().into_iter().map(OsString::from).collect();
        match (self.driver, &run) {
            (Some(_), None) => {
                let inputs = self.command.inputs(&[root.location()], true);
                flags = self.command.flags_without(inputs.first().copied());
            }
            (Some(Driver::Opt), Some(_)) => flags.extend(self.command.flags(&[Role::Extension])),
            _ => {}
        }
        self.finish(
            Body::Ir { root, needs, remarks: self.triage.remarks() },
            run,
            flags,
            notes,
            gap,
        )
    }

    fn finish(
        &self,
        body: Body<'c>,
        run: Option<PassRun>,
        flags: Vec<OsString>,
        notes: Vec<String>,
        gap: Option<String>,
    ) -> Reproducer<'c> {
        let mut comments = self.triage.headlines(self.renderer);
        comments.extend(notes.iter().chain(&gap).map(|note| format!("irdump: {note}")));
        let whole = run;
        let run = whole.as_ref().map(|run| PassRun { pipeline: run.pipeline.masked(), ..*run });
        if run != whole {
            comments.push(format!("irdump: {}", file::PUT_BACK));
        }
        let pipeline = run.as_ref().map(|run| run.pipeline.to_string()).unwrap_or_default();
        let (renderer, release) = (self.renderer, self.release());
        Reproducer { renderer, body, comments, run, release, pipeline, flags: masked(&flags), gap }
    }

    fn run(&self, pipeline: Pipeline) -> PassRun {
        let verify_each = self.command.switch("verify-each").unwrap_or(true);
        let disable_threading = self.command.switch("mlir-disable-threading").unwrap_or(false);
        PassRun { pipeline, verify_each, disable_threading }
    }

    fn release(&self) -> u32 {
        let cx = self.triage.current().map(Operation::context);
        cx.or(self.triage.snapshot().contexts().next()).map_or(u32::MAX, |cx| cx.layouts().llvm)
    }
}

fn masked(flags: &[OsString]) -> Vec<String> {
    mask_arguments(&flags.iter().map(|flag| flag.to_string_lossy()).collect::<Vec<_>>())
}

fn no_flag(pass: &str) -> String {
    format!("no flag is known for the pass {pass}; add it to the pipeline")
}
