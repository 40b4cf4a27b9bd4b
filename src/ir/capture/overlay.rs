//! Shows a capture at its old addresses, over a process that has gone on since.
//!
//! That costs no copy, but hides whatever now lies there. So it serves to look at the ops, and a
//! [`Restorer`](super::Restorer) to print them.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::{Capture, length};
use crate::target::{Addr, Arch, Fault, Mapping, Module, ProcessInfo, Target, Thread};

struct Overlay {
    capture: Arc<Capture>,
    /// Where each object starts among the capture's bytes.
    offsets: Vec<usize>,
    process: Arc<dyn Target>,
}

impl Capture {
    pub fn over(self: Arc<Self>, process: Arc<dyn Target>) -> Arc<dyn Target> {
        let offset =
            |next: &mut usize, object| Some(std::mem::replace(next, *next + length(object)));
        Arc::new(Overlay {
            offsets: self.objects.iter().scan(0, offset).collect(),
            capture: self,
            process,
        })
    }
}

impl Target for Overlay {
    fn chunk(&self, at: Addr) -> Result<&[u8], Fault> {
        let Capture { objects, bytes, .. } = &*self.capture;
        let index = objects.partition_point(|object| object.end <= at);
        match objects.get(index) {
            Some(object) if object.start <= at => {
                Ok(&bytes[self.offsets[index]..][(at - object.start) as usize..length(object)])
            }
            next => {
                let chunk = self.process.chunk(at)?;
                Ok(next.and_then(|next| chunk.get(..(next.start - at) as usize)).unwrap_or(chunk))
            }
        }
    }

    fn stream(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) {
        self.process.stream(range, visit);
    }

    fn arch(&self) -> Arch {
        self.process.arch()
    }

    fn mappings(&self) -> &[Mapping] {
        self.process.mappings()
    }

    fn modules(&self) -> &[Module] {
        self.process.modules()
    }

    fn threads(&self) -> &[Thread] {
        self.process.threads()
    }

    fn process(&self) -> &ProcessInfo {
        self.process.process()
    }

    fn root(&self) -> Option<&Path> {
        self.process.root()
    }
}
