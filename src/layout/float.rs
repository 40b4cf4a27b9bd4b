//! How each builtin float type encodes its values.

use crate::target::{Addr, Target};

/// Which bit patterns are not finite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NonFinite {
    /// The largest exponent holds the infinities and NaNs.
    Ieee,
    /// No infinity; NaN has all of its exponent and fraction bits set.
    NanIsAllOnes,
    /// No infinity; NaN takes the place of negative zero.
    NanIsNegativeZero,
    None,
}

/// A float type. Its bits are the sign if there is room for one, the exponent, and the fraction.
#[derive(Debug, PartialEq, Eq)]
pub struct FloatFormat {
    /// As MLIR spells it.
    pub name: &'static str,
    pub class: &'static str,
    pub width: u32,
    pub exponent_bits: u32,
    /// The stored bits of the significand. Only `f80` stores the integer bit among them.
    pub fraction_bits: u32,
    pub bias: i32,
    pub non_finite: NonFinite,
}

const fn format(
    name: &'static str,
    class: &'static str,
    (width, exponent_bits, fraction_bits): (u32, u32, u32),
    bias: i32,
    non_finite: NonFinite,
) -> FloatFormat {
    FloatFormat { name, class, width, exponent_bits, fraction_bits, bias, non_finite }
}

use NonFinite::{Ieee, NanIsAllOnes, NanIsNegativeZero};

pub static FLOAT_FORMATS: [FloatFormat; 19] = [
    format("f32", "Float32Type", (32, 8, 23), 127, Ieee),
    format("f64", "Float64Type", (64, 11, 52), 1023, Ieee),
    format("f16", "Float16Type", (16, 5, 10), 15, Ieee),
    format("bf16", "BFloat16Type", (16, 8, 7), 127, Ieee),
    format("tf32", "FloatTF32Type", (19, 8, 10), 127, Ieee),
    format("f80", "Float80Type", (80, 15, 64), 16383, Ieee),
    format("f128", "Float128Type", (128, 15, 112), 16383, Ieee),
    format("f8E5M2", "Float8E5M2Type", (8, 5, 2), 15, Ieee),
    format("f8E4M3", "Float8E4M3Type", (8, 4, 3), 7, Ieee),
    format("f8E3M4", "Float8E3M4Type", (8, 3, 4), 3, Ieee),
    format("f8E4M3FN", "Float8E4M3FNType", (8, 4, 3), 7, NanIsAllOnes),
    format("f8E8M0FNU", "Float8E8M0FNUType", (8, 8, 0), 127, NanIsAllOnes),
    format("f8E5M3FNU", "Float8E5M3FNUType", (8, 5, 3), 15, NanIsAllOnes),
    format("f8E5M2FNUZ", "Float8E5M2FNUZType", (8, 5, 2), 16, NanIsNegativeZero),
    format("f8E4M3FNUZ", "Float8E4M3FNUZType", (8, 4, 3), 8, NanIsNegativeZero),
    format("f8E4M3B11FNUZ", "Float8E4M3B11FNUZType", (8, 4, 3), 11, NanIsNegativeZero),
    format("f6E2M3FN", "Float6E2M3FNType", (6, 2, 3), 1, NonFinite::None),
    format("f6E3M2FN", "Float6E3M2FNType", (6, 3, 2), 3, NonFinite::None),
    format("f4E2M1FN", "Float4E2M1FNType", (4, 2, 1), 1, NonFinite::None),
];

impl FloatFormat {
    /// The format that the `llvm::fltSemantics` at `at` describes. That struct starts with the
    /// largest and smallest exponent, the precision and the size.
    pub fn of_semantics(target: &dyn Target, at: Addr) -> Option<&'static Self> {
        let field = |index: u64| target.u32(at + index * 4).ok();
        let (max, min, precision, width) =
            (field(0)? as i32, field(1)? as i32, field(2)?, field(3)?);
        FLOAT_FORMATS.iter().find(|format| {
            let reserved = format.non_finite == Ieee || format.fraction_bits == 0;
            let largest = (1 << format.exponent_bits) - 1 - i32::from(reserved) - format.bias;
            (largest, format.min_exponent(), format.precision(), format.width)
                == (max, min, precision, width)
        })
    }

    /// The bits of the significand, with its integer bit.
    pub fn precision(&self) -> u32 {
        if self.width == 80 { self.fraction_bits } else { self.fraction_bits + 1 }
    }

    /// The exponent of the smallest normal value. With no fraction there are no denormals.
    pub fn min_exponent(&self) -> i32 {
        i32::from(self.fraction_bits != 0) - self.bias
    }

    /// The sign bit, or zero for an unsigned type.
    pub fn sign_mask(&self) -> u128 {
        u128::from(self.width > self.exponent_bits + self.fraction_bits) << (self.width - 1)
    }

    pub fn fraction_mask(&self) -> u128 {
        (1 << self.fraction_bits) - 1
    }

    pub fn exponent_mask(&self) -> u128 {
        ((1 << self.exponent_bits) - 1) << self.fraction_bits
    }
}
