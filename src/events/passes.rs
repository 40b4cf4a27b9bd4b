//! The names and options of passes.
//!
//! Only a pass's own code can spell its options, in a sandbox that is dear to start, and only while
//! the pass lives. So passes wait to be asked together. Those of the outermost pipeline last until
//! it ends. Those that a pass runs may go at any time, so their destructors get breakpoints.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::hooks::Hook;
use super::wire::{Question, answer};
use super::{Call, Follower};
use crate::debuginfo::Program;
use crate::ir::{Context, PassObject};
use crate::layout::pass;
use crate::print::{PassName, Renderer, is_adaptor};
use crate::target::Addr;

pub struct PassInfo(RefCell<PassName>);

impl PassInfo {
    pub(super) fn new(name: PassName) -> Rc<Self> {
        Rc::new(Self(RefCell::new(name)))
    }

    /// It has no options before [`Follower::ask_passes`], nor if the pass gave no answer.
    pub fn name(&self) -> PassName {
        self.0.borrow().clone()
    }
}

/// Those of one process.
#[derive(Default)]
pub(super) struct Passes {
    /// By virtual table.
    classes: FxHashMap<Addr, Class>,
    objects: FxHashMap<Addr, Object>,
    unasked: Vec<Unasked>,
    /// The addresses that the agent does not stop for.
    told: Vec<Addr>,
}

#[derive(Clone)]
enum Class {
    Adaptor,
    /// It has fixed names, and no options.
    Plain(Rc<PassInfo>),
    /// Each object must be asked: later if these names are fixed, and else at once.
    Varied {
        name: PassName,
        has_fixed_names: bool,
    },
}

struct Object {
    vtable: Addr,
    info: Rc<PassInfo>,
    /// Whether it is sure to be the same object still.
    is_current: bool,
}

struct Unasked {
    pass: Addr,
    context: Arc<Context>,
    /// The id of its outermost call.
    root: u64,
}

impl Follower {
    /// The pass that `call` has entered, unless it is an adaptor.
    pub(super) fn identify(
        &mut self,
        call: &Call,
        pass: Addr,
        vtable: Addr,
    ) -> Option<Rc<PassInfo>> {
        let (pid, is_waiting) = (call.pid, self.here.is_some());
        let passes = &self.processes.get(&pid)?.passes;
        // If the thread has gone on, the agent knew the pass when it began.
        let object = passes
            .objects
            .get(&pass)
            .filter(|it| it.vtable == vtable && (it.is_current || !is_waiting));
        if let Some(info) = object.map(|it| it.info.clone()) {
            self.tell_pass(pid, pass, is_waiting);
            return Some(info);
        }
        let cx = self.context(call)?;
        let passes = &mut self.processes.get_mut(&pid)?.passes;
        let class = passes.classes.entry(vtable).or_insert_with(|| {
            let object = PassObject::new(&cx, pass);
            let (name, has_fixed_names) =
                (PassName::read(&cx, pass), object.argument().is_some() && object.name().is_some());
            match name.argument.is_none() && is_adaptor(&cx, pass, call.returns_to) {
                true => Class::Adaptor,
                false => Class::Varied { name, has_fixed_names },
            }
        });
        let shared = match class.clone() {
            Class::Varied { name, has_fixed_names } => {
                return Some(self.add_object(call, &cx, [pass, vtable], name, has_fixed_names));
            }
            Class::Plain(info) => Some(info),
            Class::Adaptor => None,
        };
        if is_waiting {
            self.answer(pid, Question::Pass, vtable.0, answer::YES);
        }
        shared
    }

    fn add_object(
        &mut self,
        call: &Call,
        cx: &Context,
        [pass, vtable]: [Addr; 2],
        name: PassName,
        has_fixed_names: bool,
    ) -> Rc<PassInfo> {
        let outer = || call.parent.iter().flat_map(Call::chain);
        let is_static = outer().last().is_some_and(|root| root.is_pipeline())
            && outer().all(|it| it.names.as_ref().is_some_and(|names| names.step.is_none()));
        let destructor = cx.program().virtual_function(pass, pass::DELETE);
        let is_current = is_static || destructor.is_some_and(|at| self.hook(at, Hook::PassDeleted));
        let (info, renderer) = (PassInfo::new(name), self.renderer());
        let passes = &mut self.processes.entry(call.pid).or_default().passes;
        passes.objects.insert(pass, Object { vtable, info: info.clone(), is_current });
        match &call.context {
            Some(context) if is_current && has_fixed_names => {
                let root = outer().last().map_or(call.id, |root| root.id);
                passes.unasked.push(Unasked { pass, context: context.clone(), root });
            }
            _ => passes.ask(cx, pass, &renderer),
        }
        self.tell_pass(call.pid, pass, is_current);
        info
    }

    fn tell_pass(&mut self, pid: u32, pass: Addr, is_due: bool) {
        if is_due {
            self.processes.entry(pid).or_default().passes.told.push(pass);
            self.answer(pid, Question::Pass, pass.0, answer::YES);
        }
    }

    /// Gives every pass that has begun its options. `program` is the process, which is held.
    pub fn ask_passes(&mut self, pid: u32, program: &Arc<Program>, renderer: &Renderer) {
        let passes = &mut self.processes.entry(pid).or_default().passes;
        for Unasked { pass, context, .. } in std::mem::take(&mut passes.unasked) {
            passes.ask(&context.later(program.clone()), pass, renderer);
        }
    }

    /// A pass is about to go, and its fellows with it.
    pub(super) fn at_pass_destructor(&mut self, pid: u32, pass: Addr) {
        let passes = &self.processes.entry(pid).or_default().passes;
        if !passes.objects.get(&pass).is_some_and(|it| it.is_current) {
            return;
        }
        if !passes.unasked.is_empty() {
            let program = self.hold(pid).program().clone();
            self.ask_passes(pid, &program, &self.renderer());
        }
        self.forget_passes(pid, None);
    }

    /// From now on any pass may be another at the same address. Those of the outermost call
    /// `ended` can no longer be asked.
    pub(super) fn forget_passes(&mut self, pid: u32, ended: Option<u64>) {
        let Some(Passes { objects, unasked, told, .. }) =
            self.processes.get_mut(&pid).map(|it| &mut it.passes)
        else {
            return;
        };
        unasked.retain(|it| Some(it.root) != ended);
        objects.values_mut().for_each(|object| object.is_current = false);
        // Those of another thread's pipeline are still watched.
        unasked
            .iter()
            .for_each(|it| _ = objects.entry(it.pass).and_modify(|it| it.is_current = true));
        let (told, is_watching) = (std::mem::take(told), !unasked.is_empty());
        told.into_iter().for_each(|pass| self.answer(pid, Question::Pass, pass.0, 0));
        if !is_watching {
            self.unhook(|hook| hook == Hook::PassDeleted);
        }
    }
}

impl Passes {
    pub fn keep_classes(&mut self, is_loaded: impl Fn(Addr) -> bool) {
        self.classes.retain(|&vtable, _| is_loaded(vtable));
    }

    fn ask(&mut self, cx: &Context, pass: Addr, renderer: &Renderer) {
        let Some(Object { vtable, info, .. }) = self.objects.get(&pass) else { return };
        let answer = match self.classes.get(vtable) {
            Some(Class::Plain(known)) => Some(Ok(known.name())),
            _ => PassName::ask(cx, pass, renderer),
        };
        match answer {
            Some(Ok(name)) => _ = info.0.replace(name),
            Some(Err(failure)) => log::debug!("the printer of a pass's options {failure}"),
            None => {}
        }
        if let Some(class @ Class::Varied { has_fixed_names: true, .. }) =
            self.classes.get_mut(vtable)
            && info.0.borrow().options.as_deref() == Some("")
        {
            *class = Class::Plain(info.clone());
        }
    }
}
