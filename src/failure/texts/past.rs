//! Captures beside a held process, seen with types and attributes as they were at the time.

use std::sync::Arc;

use crate::events::Follower;
use crate::ir::{Capture, Context};
use crate::print::{Options, Renderer};
use crate::target::Target;

/// A context at one moment. A renderer caches the text of its types, so each moment has its own.
pub struct View {
    pub cx: Context,
    pub renderer: Renderer,
}

pub struct Past<'a> {
    pub now: View,
    follower: &'a Follower,
    pid: u32,
    restored: Arc<dyn Target>,
}

impl<'a> Past<'a> {
    /// `restored` is the process's memory with the captures placed in it.
    pub fn new(
        follower: &'a Follower,
        pid: u32,
        live: &Context,
        restored: Arc<dyn Target>,
        options: Options,
    ) -> Self {
        let cx = live.later(follower.snapshot(pid, restored.clone()).program().clone());
        Self { now: View { cx, renderer: Renderer::new(options) }, follower, pid, restored }
    }

    /// The view for `capture`. `None` if no type or attribute has changed since, so `now` will do.
    pub fn at(&self, capture: &Capture) -> Option<View> {
        capture.moment().is_past().then(|| {
            let snapshot = self.follower.snapshot(self.pid, capture.rewind(self.restored.clone()));
            let cx = self.now.cx.later(snapshot.program().clone());
            View { cx, renderer: Renderer::new(self.now.renderer.options()) }
        })
    }
}
