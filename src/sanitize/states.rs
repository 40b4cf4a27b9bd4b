//! Puts earlier states of the IR beside a held process, to be printed or verified there.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::mirror::{Delta, Mirror};
use crate::diff::{Diff, Side};
use crate::events::{Call, Follower, IrCopy};
use crate::ir::{Capture, Context, Operation, Placed, Restorer};
use crate::print::{self, Renderer};

/// The size of a constant that a diff leaves out.
const ELIDED_FROM: u64 = 64;

pub fn renderer(runs_code: bool) -> Renderer {
    Renderer::new(print::Options {
        locations: false,
        elide: Some(ELIDED_FROM),
        custom: runs_code,
        exec: runs_code,
    })
}

/// Places states within the ops around their steps, as those were given to the passes there.
pub struct Stage<'a> {
    restorer: Restorer,
    /// By the copy.
    arounds: FxHashMap<*const IrCopy, Placed<'a>>,
    pid: u32,
}

impl<'a> Stage<'a> {
    pub fn new(follower: &mut Follower, pid: u32) -> Self {
        let restorer = Restorer::new(follower.hold(pid).program().shared_target());
        Self { restorer, arounds: FxHashMap::default(), pid }
    }

    /// `state` is of an op that `call` has worked in.
    pub fn place<'s>(&mut self, call: &'a Rc<Call>, state: &'s Capture) -> Placed<'s> {
        let own = [call.op].into_iter().filter(|&op| op != state.root());
        let given_at =
            |op| call.chain().find(|it| it.op == op && it.given.is_some())?.given.as_ref();
        let outer: Vec<_> =
            own.chain(call.ancestors.iter().copied()).filter_map(given_at).collect();
        let mut around = std::ptr::null();
        for copy in outer.into_iter().rev() {
            if !self.arounds.contains_key(&Rc::as_ptr(copy)) {
                let placed = self.restorer.place(&copy.capture, self.arounds.get(&around));
                self.arounds.insert(Rc::as_ptr(copy), placed);
            }
            around = Rc::as_ptr(copy);
        }
        self.restorer.place(state, self.arounds.get(&around))
    }

    /// Gives what makes a context of the process see them.
    pub fn finish(self, follower: &Follower) -> impl Fn(&Context) -> Context + use<> {
        let program = follower.snapshot(self.pid, self.restorer.finish()).program().clone();
        move |cx| cx.later(program.clone())
    }
}

/// The hunks of the `delta` that has led to `after`. `None` if either state cannot be printed.
pub fn diff(
    follower: &mut Follower,
    call: &Rc<Call>,
    after: &Mirror,
    delta: &Delta,
    runs_code: bool,
) -> Option<String> {
    let (cx, mut before) = (call.context.as_ref()?, after.clone());
    before.undo(delta);
    let captures = [before.capture(cx)?, after.capture(cx)?];
    let mut stage = Stage::new(follower, call.pid);
    let [old, new] = captures.each_ref().map(|state| stage.place(call, state));
    let cx = stage.finish(follower)(cx);
    // An op may have taken the address of one that was erased.
    let is_same =
        |&at: &_| before.get(at).map(|it| it.op.name) == after.get(at).map(|it| it.op.name);
    let earlier: FxHashMap<_, _> =
        after.addresses().filter(is_same).filter_map(|at| new.now(at).zip(old.now(at))).collect();
    let (renderer, [old, new]) =
        (renderer(runs_code), [&old, &new].map(|it| Operation::at(&cx, it.root()).ok()));
    let [old, new] =
        print::pair([(&renderer, old?), (&renderer, new?)], &|at| earlier.get(&at).copied());
    Some(Diff::between(Side::plain(&old), Side::plain(&new)).to_string())
}
