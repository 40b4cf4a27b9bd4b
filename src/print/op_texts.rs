//! Spells the names and locations of ops that may be gone. Both last as long as their context.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Line, Options, Renderer};
use crate::escape::printable;
use crate::ir::{Context, Entity, Location, OperationName};
use crate::target::Addr;

const LOCATION_WIDTH: usize = 400;

/// It keeps each text by its address, so it must not outlive a context that it has read.
pub struct OpTexts {
    renderer: Renderer,
    names: FxHashMap<Addr, Arc<str>>,
    locations: FxHashMap<Addr, Arc<str>>,
}

impl Default for OpTexts {
    fn default() -> Self {
        let (names, locations) = Default::default();
        Self { renderer: Renderer::new(Options::default()), names, locations }
    }
}

/// An op as JSON has it.
#[derive(Clone, Serialize)]
pub struct NamedOp {
    pub name: String,
    pub location: String,
}

impl OpTexts {
    pub fn op(&mut self, cx: &Context, name: Addr, location: Addr) -> NamedOp {
        NamedOp {
            name: self.name(cx, name).to_string(),
            location: self.location(cx, location).to_string(),
        }
    }

    pub fn name(&mut self, cx: &Context, at: Addr) -> Arc<str> {
        let read =
            || OperationName::at(cx, at).map_or(Line::mark("op").text, |it| printable(&it.bytes));
        self.names.entry(at).or_insert_with(|| read().into()).clone()
    }

    pub fn location(&mut self, cx: &Context, at: Addr) -> Arc<str> {
        let read =
            || self.renderer.summary(Entity::Location(Location::new(cx, at)), LOCATION_WIDTH);
        self.locations.entry(at).or_insert_with(|| read().text.into()).clone()
    }
}
