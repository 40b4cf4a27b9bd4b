//! NumPy's `.npy` format, and which of its types holds each of MLIR's.

use crate::ir::{Float, Scalar};
use crate::layout::FloatFormat;

/// The most dimensions that NumPy 2 loads.
pub const MAX_RANK: usize = 64;

/// The header of format 1.0, padded as NumPy pads it.
pub fn header(dtype: &str, shape: &[u64]) -> Vec<u8> {
    const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
    const BEFORE_TEXT: usize = MAGIC.len() + 2;
    let shape: String = shape.iter().map(|size| format!("{size}, ")).collect();
    let text = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}");
    let len = (BEFORE_TEXT + text.len() + 1).next_multiple_of(64) - BEFORE_TEXT;
    let text = format!("{text:width$}\n", width = len - 1);
    [MAGIC, &(len as u16).to_le_bytes(), text.as_bytes()].concat()
}

/// How one of MLIR's scalars is written.
#[derive(Clone, Copy)]
pub enum Encoding {
    Bool,
    /// Extended to `size` bytes. More than eight are several words.
    Integer {
        width: u32,
        signed: bool,
        size: usize,
    },
    /// As the IEEE type of `size` bytes.
    Float {
        format: &'static FloatFormat,
        size: usize,
    },
}

impl Encoding {
    pub fn of(scalar: Scalar, is_complex: bool) -> Self {
        match scalar {
            Scalar::Integer { width: 1, .. } => Self::Bool,
            Scalar::Integer { width, signed } => {
                let bytes = width.div_ceil(8) as usize;
                let size =
                    if bytes > 8 { bytes.next_multiple_of(8) } else { bytes.next_power_of_two() };
                Self::Integer { width, signed, size }
            }
            Scalar::Float(format) => {
                let size = match format.width {
                    _ if format.name == "f16" && !is_complex => 2,
                    ..=32 => 4,
                    _ => 8,
                };
                Self::Float { format, size }
            }
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Integer { size, .. } | Self::Float { size, .. } => size,
        }
    }

    /// NumPy's code for an element, and the axes that it adds to the shape.
    pub fn dtype(self, is_complex: bool) -> (String, Vec<u64>) {
        let pair = is_complex.then_some(2).into_iter();
        match self {
            Self::Bool => ("|b1".into(), pair.collect()),
            Self::Integer { size: size @ 9.., .. } => {
                ("<u8".into(), pair.chain([size as u64 / 8]).collect())
            }
            Self::Integer { signed, size, .. } => {
                (format!("<{}{size}", if signed { 'i' } else { 'u' }), pair.collect())
            }
            Self::Float { size, .. } if is_complex => (format!("<c{}", size * 2), Vec::new()),
            Self::Float { size, .. } => (format!("<f{size}"), Vec::new()),
        }
    }

    /// Whether NumPy has this very type, so that MLIR's bytes are already right.
    pub fn is_native(self) -> bool {
        match self {
            Self::Bool => false,
            Self::Integer { width, size, .. } => width as usize == size * 8,
            Self::Float { format, size } => format.width as usize == size * 8,
        }
    }

    /// What the user should know about the result.
    pub fn notes(self, is_complex: bool) -> Vec<String> {
        let bits = self.size() * 8;
        let change = match self {
            Self::Integer { width: width @ 65.., .. } => Some(format!(
                "NumPy has no {width}-bit integers: the last axis holds each one's 64-bit words, lowest first"
            )),
            _ if self.is_native() => None,
            Self::Bool => None,
            Self::Integer { width, .. } => {
                Some(format!("NumPy has no {width}-bit integers: widened to {bits} bits"))
            }
            Self::Float { format, .. } => {
                let how = if format.width > 64 { "rounded" } else { "widened exactly" };
                let of = if is_complex { "complex " } else { "" };
                Some(format!("NumPy has no {of}{}: {how} to float{bits}", format.name))
            }
        };
        let pair = (is_complex && !matches!(self, Self::Float { .. })).then(|| {
            "NumPy has no complex integers: an added axis holds the real and imaginary parts".into()
        });
        pair.into_iter().chain(change).collect()
    }

    /// Appends the scalar that MLIR stores as `bytes`.
    pub fn write(self, bytes: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Bool => out.push(bytes.first().map_or(0, |byte| byte & 1)),
            Self::Integer { width, signed, size } => {
                let (whole, spare) = (width as usize / 8, width % 8);
                let byte = |index: usize| bytes.get(index).copied().unwrap_or(0);
                let top_bit = |bit: u32| byte(bit as usize / 8) >> (bit % 8) & 1 == 1;
                let fill =
                    if signed && width.checked_sub(1).is_some_and(top_bit) { 0xff } else { 0 };
                let mask = (1u8 << spare) - 1;
                let partial = byte(whole) & mask | fill & !mask;
                let extended = (0..whole).map(byte).chain([partial]).chain(std::iter::repeat(fill));
                out.extend(extended.take(size));
            }
            Self::Float { .. } if self.is_native() => out.extend_from_slice(bytes),
            Self::Float { format, size } => {
                let all = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
                let value =
                    Float { format, bits: all & u128::MAX >> (128 - format.width) }.to_f64();
                match size {
                    4 => out.extend((value as f32).to_le_bytes()),
                    _ => out.extend(value.to_le_bytes()),
                }
            }
        }
    }
}
