//! `mlir::OperationState` (OperationSupport.h): an op that is being parsed or built.

use super::{Context, Location, OperationName};
use crate::layout::frames::operation_state_has_vectors;
use crate::layout::operation_state::{LOCATION, NAME};
use crate::target::Addr;

#[derive(Clone, Copy)]
pub struct OperationState<'c> {
    pub name: &'c OperationName,
    pub location: Location<'c>,
}

impl<'c> OperationState<'c> {
    /// The one at `addr`. Other objects keep a name beside a location too, so it must go on with
    /// the vectors of its operands and its types.
    pub fn at(cx: &'c Context, addr: Addr) -> Option<Self> {
        let location = Location::new(cx, cx.target().pointer(addr + LOCATION).ok()?);
        location.kind().ok()?;
        let name = OperationName::at(cx, cx.target().pointer(addr + NAME).ok()?).ok()?;
        operation_state_has_vectors(cx.target(), addr).then_some(Self { name, location })
    }
}
