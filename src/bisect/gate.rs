//! The listener that withholds steps and rewrites, and counts the rewrites of each step.

use std::io;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::events::rewrites::{Assembler, Work};
use crate::events::{
    Activity, Actor, Call, CallEnd, Event, Follower, Listener, OpRef, Permit, Request, StepPermit,
    Wants,
};
use crate::ir::Context;
use crate::print::{OpTexts, PassName};

/// A step's work is handed on when it has this many attempts and rewrites.
const HELD: usize = 4096;

/// A kind of rewrite.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rule {
    Pattern(Arc<str>),
    /// Of the op with this name.
    Fold(Arc<str>),
    Dead,
}

/// A step that is running.
pub struct Step {
    pub call: Rc<Call>,
    pub key: Arc<str>,
    pub pass: PassName,
    /// Whether other threads have tried rewrites for it. Those have no numbers yet.
    pub has_helpers: bool,
    /// By thread.
    assemblers: FxHashMap<u32, Assembler>,
    /// How many of its own thread's rewrites have been handed on.
    handed_on: usize,
}

impl Step {
    /// How many rewrites its own thread has made.
    pub fn rewrites(&self) -> usize {
        self.handed_on + self.assemblers.get(&self.call.tid).map_or(0, Assembler::rewrite_count)
    }
}

/// A step's process, at a moment when its context lives.
pub struct Scene<'a> {
    pub follower: &'a mut Follower,
    pub step: &'a Step,
    pub cx: &'a Context,
    pub texts: &'a mut OpTexts,
}

impl Scene<'_> {
    pub fn op_name(&mut self, op: OpRef) -> Arc<str> {
        self.texts.name(self.cx, op.name)
    }

    pub fn location(&mut self, op: OpRef) -> Arc<str> {
        self.texts.location(self.cx, op.location)
    }

    pub fn rule(&mut self, by: &Actor, op: OpRef) -> Rule {
        match by {
            Actor::Pattern(name) => Rule::Pattern(name.clone()),
            Actor::Fold => Rule::Fold(self.op_name(op)),
            Actor::Dead => Rule::Dead,
        }
    }

    /// Whether the thread that waits is the step's own.
    pub fn is_own_thread(&self) -> bool {
        self.follower.here().is_some_and(|here| here.thread.tid == self.step.call.tid)
    }
}

/// Decides what runs.
pub trait Policy {
    /// `None` lets it run, with all its rewrites.
    fn begin(&mut self, step: &Step) -> Option<StepPermit>;

    /// `rule` is `None` for all the patterns of a conversion.
    fn permit(&mut self, scene: &mut Scene, rule: Option<&Rule>, request: &Request) -> Permit;

    fn note(&mut self, _activity: &Activity) {}

    /// `first` is how many rewrites came before these, unless a helper has made them.
    fn worked(&mut self, _scene: &mut Scene, _work: &Work, _first: Option<usize>) {}

    fn end(&mut self, _scene: &mut Scene, _end: &CallEnd) {}
}

pub struct Gate<P> {
    pub policy: P,
    runs_code: bool,
    /// By call.
    steps: FxHashMap<u64, Step>,
    /// By process, until a pipeline ends there.
    texts: FxHashMap<u32, OpTexts>,
}

impl<P: Policy> Gate<P> {
    pub fn new(policy: P, runs_code: bool) -> Self {
        Self { policy, runs_code, steps: FxHashMap::default(), texts: FxHashMap::default() }
    }

    fn step_of(&self, call: Option<&Rc<Call>>) -> Option<u64> {
        let mut ids = call.into_iter().flat_map(Call::chain).map(|call| call.id);
        ids.find(|id| self.steps.contains_key(id))
    }

    /// Does nothing for a step whose MLIR cannot be decoded, which is a gap.
    fn with_scene(
        &mut self,
        follower: &mut Follower,
        id: u64,
        work: impl FnOnce(&mut P, &mut Scene),
    ) {
        let Some(step) = self.steps.get(&id) else { return };
        let Some(cx) = follower.context(&step.call) else { return };
        let texts = self.texts.entry(step.call.pid).or_default();
        work(&mut self.policy, &mut Scene { follower, step, cx: &cx, texts });
    }

    fn begin(&mut self, follower: &mut Follower, call: &Rc<Call>) {
        let Some(names) = call.names.as_ref().and_then(|names| names.step.as_ref()) else { return };
        let step = Step {
            call: call.clone(),
            key: names.key.as_str().into(),
            pass: names.pass.name(),
            has_helpers: false,
            assemblers: FxHashMap::default(),
            handed_on: 0,
        };
        // Patterns outside a pass have no call to withhold, and always ask.
        if let Some(permit) = self.policy.begin(&step).filter(|_| call.is_pass()) {
            follower.permit_step(permit);
        }
        self.steps.insert(call.id, step);
    }

    fn act(&mut self, follower: &mut Follower, activity: &Activity) {
        self.policy.note(activity);
        let id = self.step_of(activity.call.as_ref());
        let Some(step) = id.and_then(|id| self.steps.get_mut(&id)) else { return };
        step.has_helpers |= activity.tid != step.call.tid && activity.attempt.is_some();
        let assembler = step.assemblers.entry(activity.tid).or_default();
        assembler.note(&activity.action);
        assembler.newly_settled(|_| ());
        if assembler.len() >= HELD
            && let Some(work) = assembler.take_if_final()
        {
            let id = step.call.id;
            self.hand_on(follower, id, activity.tid, &work);
        }
    }

    fn hand_on(&mut self, follower: &mut Follower, id: u64, tid: u32, work: &Work) {
        let Some(step) = self.steps.get_mut(&id) else { return };
        let first = (tid == step.call.tid).then_some(step.handed_on);
        step.handed_on += first.map_or(0, |_| work.rewrites.len());
        self.with_scene(follower, id, |policy, scene| policy.worked(scene, work, first));
    }

    fn end(&mut self, follower: &mut Follower, call: &Call, end: Option<&CallEnd>) {
        if let Some((step, end)) = self.steps.get_mut(&call.id).zip(end) {
            for (tid, mut assembler) in std::mem::take(&mut step.assemblers) {
                self.hand_on(follower, call.id, tid, &assembler.finish(true, |_| ()));
            }
            self.with_scene(follower, call.id, |policy, scene| policy.end(scene, end));
        }
        self.steps.remove(&call.id);
        // Its context may go, and another take the addresses of its names.
        if !call.is_pass() || call.parent.is_none() {
            self.texts.remove(&call.pid);
        }
    }
}

impl<P: Policy> Listener for Gate<P> {
    fn wants(&self) -> Wants {
        let runs_code = self.runs_code;
        Wants {
            given: true,
            names: true,
            rewrites: true,
            stops: true,
            permits: true,
            runs_code,
            ..Wants::default()
        }
    }

    fn note(&mut self, follower: &mut Follower, event: &Event) -> io::Result<()> {
        match event {
            Event::Entered(call) => self.begin(follower, call),
            Event::Activity(activity) => self.act(follower, activity),
            Event::Requested(request) => {
                let Some(id) = self.step_of(request.call.as_ref()) else { return Ok(()) };
                self.with_scene(follower, id, |policy, scene| {
                    let rule = request.by.as_ref().map(|by| scene.rule(by, request.op));
                    let permit = policy.permit(scene, rule.as_ref(), request);
                    scene.follower.permit(request, permit);
                });
            }
            Event::Left { call, end } => self.end(follower, call, end.as_ref()),
            _ => {}
        }
        Ok(())
    }
}
