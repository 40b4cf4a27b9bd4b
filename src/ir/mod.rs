//! Typed, checked views of MLIR's objects, under MLIR's own names.
//!
//! A view is a [`Context`] and an address. All target memory is suspect, so every length and
//! every walk is bounded here, once: what a view returns can be used without further checks,
//! and what it cannot vouch for is a [`Damage`], which printers turn into a `<<...>>` mark.

mod affine;
mod attr_type_walker;
mod attribute;
mod block;
mod capture;
mod composite;
mod context;
mod dangling;
mod diagnostic;
mod elements;
mod fields;
mod fingerprint;
mod fit;
mod handle;
mod list;
mod location;
mod memo;
mod mutable;
mod neighbours;
mod number;
mod operation;
mod operation_state;
mod parts;
mod pass;
mod pass_manager;
mod pending;
mod properties;
mod record;
mod region_kind;
mod shape;
mod snapshot;
mod storage;
mod types;
mod value;

use std::borrow::Cow;

pub use affine::{AffineExpr, AffineExprKind, AffineMap, AffineOp, IntegerSet};
pub use attr_type_walker::AttrTypeWalker;
pub use attribute::{Attribute, AttributeKind, NamedAttribute};
pub use block::{Block, Region};
pub use capture::{Capture, CaptureParts, Mutations, Placed, Restorer};
pub use context::Context;
pub use diagnostic::{Diagnostic, DiagnosticArgument};
pub use elements::{DenseArray, DenseElements, ElementData, Resource, Scalar};
pub use fields::{FieldValue, Fields};
pub use fingerprint::Fingerprint;
pub use handle::{Handle, Referent};
pub use location::{FileLayout, FileRange, Location, LocationKind};
pub use mutable::Mutable;
pub use number::{Float, Integer};
pub use operation::{Operation, OperationName};
pub use operation_state::OperationState;
pub use pass::{Pass, PassObject, Pattern, PatternClass};
pub use pass_manager::Recovery;
pub use pending::Pending;
pub use properties::{Properties, Segments};
pub use region_kind::RegionKind;
pub use shape::Shape;
pub use snapshot::{Entity, Snapshot};
pub use storage::Storage;
pub use types::{Signedness, Type, TypeKind};
pub use value::{Operand, Value, ValueKind};

use crate::layout::NoLayout;
use crate::target::{Addr, Fault};

/// Text or data from the target, borrowed where it lies in one piece.
pub type Bytes<'c> = Cow<'c, [u8]>;

pub type Result<T> = std::result::Result<T, Damage>;

/// Why something could not be read. Its text is what a mark says.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error(transparent)]
    NoLayout(#[from] NoLayout),
    /// Spelled as MLIR spells it: `NULL TYPE`.
    #[error("NULL {}", .0.to_uppercase())]
    Null(&'static str),
    #[error("invalid {0} {1}")]
    Invalid(&'static str, Addr),
    #[error("implausible length {0}")]
    Length(u64),
    #[error("broken list after {0}")]
    BrokenList(Addr),
    #[error("more, whose names only the op's own text gives")]
    Unnamed,
    #[error("dangling use: another {0} has taken its memory")]
    Dangling(&'static str),
    #[error("cycle through {0}")]
    Cycle(Addr),
    /// Why its whole context cannot be decoded.
    #[error("{0}")]
    Undecodable(std::sync::Arc<String>),
}

impl Damage {
    /// For a pointer that should have led to a `what`, and did not.
    fn not_a(what: &'static str, addr: Addr) -> Self {
        if addr.is_null() { Self::Null(what) } else { Self::Invalid(what, addr) }
    }

    /// Whether it is the core that lacks something, and the object may have been sound.
    pub fn is_lost(&self) -> bool {
        matches!(self, Self::Fault(Fault::NotInCore(_)))
    }

    /// This verdict on an object whose reading met `cause`, unless that proves nothing.
    #[cold]
    fn unless_lost(self, cause: impl Into<Self>) -> Self {
        Some(cause.into()).filter(Self::is_lost).unwrap_or(self)
    }

    /// This verdict, unless the check that led to it could not be made for lost memory.
    fn unless_unchecked<T>(self, check: std::result::Result<T, impl Into<Self>>) -> Self {
        check.err().into_iter().fold(self, Self::unless_lost)
    }
}

/// Gives a view, which has the fields `cx` and `addr`, its identity.
macro_rules! view {
    ($name:ident) => {
        impl<'c> $name<'c> {
            pub fn addr(self) -> crate::target::Addr {
                self.addr
            }
        }

        impl PartialEq for $name<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.addr == other.addr
            }
        }
    };
}
use view;
