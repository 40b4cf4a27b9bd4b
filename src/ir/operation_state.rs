//! `mlir::OperationState` (OperationSupport.h): an op that is being parsed or built.

use super::{Context, Location, OperationName};
use crate::layout::operation_state::{LOCATION, NAME};
use crate::target::Addr;

#[derive(Clone, Copy)]
pub struct OperationState<'c> {
    pub name: &'c OperationName,
    pub location: Location<'c>,
}

impl<'c> OperationState<'c> {
    pub fn at(cx: &'c Context, addr: Addr) -> Option<Self> {
        let location = Location::new(cx, cx.target().pointer(addr + LOCATION).ok()?);
        location.kind().ok()?;
        let name = OperationName::at(cx, cx.target().pointer(addr + NAME).ok()?).ok()?;
        Some(Self { name, location })
    }
}
