//! `irdump tensor`: a constant as a NumPy file.
//!
//! A [`Tensor`] is a plan, made before any data is read: it knows the file's size and what will
//! be widened. Writing it streams the target's memory, so no constant is too large.

mod npy;

use std::io::{self, Write};
use std::ops::Range;

use serde::Serialize;

use self::npy::Encoding;
use super::constant::Constant;
use crate::escape::printable;
use crate::ir::AttrTypeWalker;
use crate::ir::{
    AttributeKind, Context, Damage, DenseElements, ElementData, Entity, Scalar, ValueKind,
};
use crate::message::{Message, Term, message};
use crate::target::{Addr, Fault};

/// How much of a splat is written at a time.
const SPLAT_BLOCK: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum TensorError {
    #[error("this {0} is no dense constant and holds none")]
    NoConstant(&'static str),
    #[error("this op holds several constants; give the address of one: {0}")]
    Several(String),
    #[error("the resource {0} is only declared: the process did not hold its data")]
    NoData(String),
    #[error("NumPy cannot hold this constant, because {0}")]
    Unsupported(&'static str),
    #[error("cannot read the constant: {0}")]
    Damaged(#[from] Damage),
    #[error(transparent)]
    Write(#[from] io::Error),
}

impl TensorError {
    /// The cause, and its cure.
    pub fn message(&self) -> Message {
        let cause = self.to_string();
        match self {
            Self::NoConstant(_) => message![cause, "; ", Term::Stats, " lists the constants"],
            Self::Unsupported(_) => message![cause, "; ", Term::Print, " shows it"],
            _ => cause.into(),
        }
    }
}

#[derive(Serialize)]
pub struct Tensor<'c> {
    address: Addr,
    /// As NumPy spells it.
    pub dtype: String,
    pub shape: Vec<u64>,
    /// Of the whole file.
    pub bytes: u64,
    /// How the file's elements differ from the constant's.
    pub notes: Vec<String>,
    #[serde(skip)]
    elements: DenseElements<'c>,
    #[serde(skip)]
    element_size: usize,
}

impl<'c> Tensor<'c> {
    /// The constant that `entity` is, or that its op holds.
    pub fn of(entity: Entity<'c>) -> Result<Self, TensorError> {
        let attribute = sole_constant(entity)?.attribute;
        let elements = match attribute.kind()? {
            AttributeKind::DenseElements(elements) => elements,
            AttributeKind::DenseResource(resource, ty) => {
                let no_data = || TensorError::NoData(printable(&resource.key));
                let (data, _) = resource.blob()?.ok_or_else(no_data)?;
                DenseElements::over(ty, data)?
                    .ok_or(TensorError::Unsupported("its data is not laid out as its type says"))?
            }
            _ => return Err(TensorError::Unsupported("it is sparse")),
        };
        let (dtype, axes, element_size, notes) = match encoding(&elements) {
            Some((encoding, is_complex)) => {
                let (dtype, axes) = encoding.dtype(is_complex);
                let size = encoding.size() * (1 + usize::from(is_complex));
                (dtype, axes, size, encoding.notes(is_complex))
            }
            None => {
                let mut longest = 1;
                for index in 0..stored_count(&elements) {
                    longest = elements.scalar(index)?.len().max(longest);
                }
                (format!("|S{longest}"), Vec::new(), longest, Vec::new())
            }
        };
        let shape: Vec<u64> = elements.shape.iter().map(|&size| size as u64).chain(axes).collect();
        if shape.len() > npy::MAX_RANK {
            return Err(TensorError::Unsupported("it has over 64 dimensions"));
        }
        let header = npy::header(&dtype, &shape).len() as u64;
        let bytes = elements.count.saturating_mul(element_size as u64).saturating_add(header);
        Ok(Self { address: attribute.addr(), dtype, shape, bytes, notes, elements, element_size })
    }

    pub fn write(&self, out: &mut dyn Write) -> Result<(), TensorError> {
        out.write_all(&npy::header(&self.dtype, &self.shape))?;
        let elements = &self.elements;
        match elements.data {
            _ if elements.count == 0 => Ok(()),
            _ if elements.is_splat => self.repeat(&self.element(0)?, out),
            ElementData::Numbers { scalar, stride: stride @ 1.., is_complex } => {
                let encoding = Encoding::of(scalar, is_complex);
                let mut converted = Vec::new();
                stream(elements.context(), &elements.raw, stride as usize, |scalars| {
                    if encoding.is_native() {
                        return out.write_all(scalars);
                    }
                    converted.clear();
                    for scalar in scalars.chunks(stride as usize) {
                        encoding.write(scalar, &mut converted);
                    }
                    out.write_all(&converted)
                })
            }
            ElementData::Bits => {
                let mut left = elements.count as usize;
                stream(elements.context(), &elements.raw, 1, |bytes| {
                    let bits = bytes.iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1));
                    let bools: Vec<u8> = bits.take(left).collect();
                    left -= bools.len();
                    out.write_all(&bools)
                })
            }
            _ => {
                (0..elements.count).try_for_each(|index| Ok(out.write_all(&self.element(index)?)?))
            }
        }
    }

    fn element(&self, index: u64) -> Result<Vec<u8>, Damage> {
        let mut bytes = Vec::new();
        match encoding(&self.elements) {
            Some((encoding, is_complex)) => {
                let parts = 1 + u64::from(is_complex);
                for part in 0..parts {
                    encoding.write(&self.elements.scalar(index * parts + part)?, &mut bytes);
                }
            }
            None => bytes.extend_from_slice(&self.elements.scalar(index)?),
        }
        bytes.resize(self.element_size, 0);
        Ok(bytes)
    }

    fn repeat(&self, element: &[u8], out: &mut dyn Write) -> Result<(), TensorError> {
        let (count, at_once) = (self.elements.count, SPLAT_BLOCK.div_ceil(element.len()));
        let block = element.repeat(at_once);
        for done in (0..count).step_by(at_once) {
            out.write_all(&block[..(count - done).min(at_once as u64) as usize * element.len()])?;
        }
        Ok(())
    }
}

fn sole_constant(entity: Entity) -> Result<Constant, TensorError> {
    let found = match entity {
        Entity::Attribute(attribute) => Vec::from_iter(Constant::of(attribute)?),
        Entity::Operation(op) => Constant::held_by(op, &mut AttrTypeWalker::default()),
        Entity::Value(value) => match value.kind()? {
            ValueKind::Result { owner, .. } => return sole_constant(Entity::Operation(owner)),
            ValueKind::Argument { .. } => Vec::new(),
        },
        _ => Vec::new(),
    };
    match found.as_slice() {
        [] => Err(TensorError::NoConstant(entity.kind_name())),
        [only] => Ok(only.clone()),
        several => {
            let each = |it: &Constant| format!("{} ({} bytes)", it.attribute.addr(), it.bytes());
            Err(TensorError::Several(
                several.iter().take(8).map(each).collect::<Vec<_>>().join(", "),
            ))
        }
    }
}

/// How each scalar is written, and whether an element is two. `None` for strings.
fn encoding(elements: &DenseElements) -> Option<(Encoding, bool)> {
    let (scalar, is_complex) = match elements.data {
        ElementData::Numbers { scalar, is_complex, .. } => (scalar, is_complex),
        ElementData::Bits => (Scalar::Integer { width: 1, signed: false }, false),
        ElementData::Strings => return None,
    };
    Some((Encoding::of(scalar, is_complex), is_complex))
}

fn stored_count(elements: &DenseElements) -> u64 {
    if elements.is_splat { 1 } else { elements.count }
}

/// Hands `write` all of `range`, in pieces that are multiples of `stride` long.
fn stream(
    cx: &Context,
    range: &Range<Addr>,
    stride: usize,
    mut write: impl FnMut(&[u8]) -> io::Result<()>,
) -> Result<(), TensorError> {
    let (mut next, mut pending, mut result) = (range.start, Vec::new(), Ok(()));
    cx.target().stream(range.clone(), &mut |at, bytes| {
        if at != next {
            return false;
        }
        next = at + bytes.len() as u64;
        pending.extend_from_slice(bytes);
        let whole = pending.len() - pending.len() % stride;
        result = write(&pending[..whole]);
        pending.drain(..whole);
        result.is_ok()
    });
    result?;
    match next == range.end {
        true => Ok(()),
        false => {
            Err(Damage::from(cx.target().chunk(next).err().unwrap_or(Fault::NotInCore(next))))?
        }
    }
}
