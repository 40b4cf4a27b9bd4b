//! `llvm::APInt` and `llvm::APFloat` (APInt.h, APFloat.h).

use std::sync::Arc;

use num_bigint::{BigInt, Sign};
use smallvec::SmallVec;

use super::record::Record;
use super::{Context, Damage, Result};
use crate::layout::{Class, ClassChoice, Fit, FloatFormat, NoLayout, NonFinite, names};
use crate::target::Addr;

/// Looked up once, since every constant needs them.
pub(super) struct NumberLayouts {
    integer: Arc<Class>,
    ieee_float: Arc<Class>,
    float: Arc<ClassChoice>,
}

impl NumberLayouts {
    fn of(cx: &Context) -> Result<&Self> {
        let resolve = || {
            Ok(Self {
                integer: cx.class(names::AP_INT)?,
                ieee_float: cx.class(names::IEEE_FLOAT)?,
                float: cx.layouts().choice(cx.program(), names::AP_FLOAT)?,
            })
        };
        cx.registered.numbers.get_or_init(resolve).as_ref().map_err(Damage::clone)
    }

    /// Where the `APFloat` at `addr` keeps its `IEEEFloat`, which starts with its semantics.
    fn ieee_float_in(&self, cx: &Context, addr: Addr) -> Result<Addr> {
        let is_semantics = |at| {
            let pointer = cx.target().pointer(at);
            pointer.is_ok_and(|pointer| FloatFormat::of_semantics(cx.target(), pointer).is_some())
        };
        // Where padding comes first, it may hold anything.
        let starts_at = |offset| is_semantics(addr + offset) && !is_semantics(addr + offset + 8);
        let test = |class: &Arc<Class>| Fit::proven_if(class.offset("U").is_some_and(starts_at));
        let offset = self.float.pick("it points to a float's semantics", test).offset("U");
        Ok(addr + offset.ok_or_else(|| NoLayout::field(names::AP_FLOAT, "U"))?)
    }
}

/// An integer of any width, with no sign of its own.
pub struct Integer {
    pub width: u32,
    /// Little-endian. Bits past `width` mean nothing.
    pub bytes: SmallVec<[u8; 16]>,
}

impl Integer {
    /// One bit wider, so that read as signed it has the value that this has unsigned.
    pub(super) fn zero_extended(mut self) -> Self {
        let (byte, bit) = (self.width as usize / 8, self.width % 8);
        self.bytes.resize(byte + 1, 0);
        self.bytes[byte] &= (1 << bit) - 1;
        Self { width: self.width + 1, ..self }
    }

    pub(super) fn read(cx: &Context, addr: Addr) -> Result<Self> {
        let record = Record::read(cx, names::AP_INT, &NumberLayouts::of(cx)?.integer, addr)?;
        let (width, word) = (record.number("BitWidth")?, record.number("U")?);
        let bytes = match width {
            0..=64 => SmallVec::from_slice(&word.to_le_bytes()),
            65..0x100_0000 => {
                SmallVec::from_slice(&cx.elements(Addr(word), width.div_ceil(8), 1)?)
            }
            _ => return Err(Damage::Invalid("APInt", addr)),
        };
        Ok(Self { width: width as u32, bytes })
    }

    pub fn value(&self, signed: bool) -> BigInt {
        let modulus = BigInt::from(1) << self.width;
        let value = BigInt::from_bytes_le(Sign::Plus, &self.bytes) % &modulus;
        if signed && &value * 2 >= modulus { value - modulus } else { value }
    }
}

/// A float, as the bits that its type gives it.
#[derive(Clone, Copy)]
pub struct Float {
    pub format: &'static FloatFormat,
    pub bits: u128,
}

impl Float {
    /// Reads an `APFloat`, which is kept unpacked. Without a `format`, its semantics tell.
    pub(super) fn read(
        cx: &Context,
        addr: Addr,
        format: Option<&'static FloatFormat>,
    ) -> Result<Self> {
        const INFINITY: u64 = 0;
        const NAN: u64 = 1;
        const NORMAL: u64 = 2;
        const ZERO: u64 = 3;
        let invalid = Damage::Invalid("APFloat", addr);
        let layouts = NumberLayouts::of(cx)?;
        let at = layouts.ieee_float_in(cx, addr)?;
        let record = Record::read(cx, names::IEEE_FLOAT, &layouts.ieee_float, at)?;
        let format = match format {
            Some(format) => format,
            None => FloatFormat::of_semantics(cx.target(), record.pointer("semantics")?)
                .ok_or(invalid.clone())?,
        };
        // One spare bit is kept, so 64 bits of precision already take two words.
        let significand = || match format.precision() {
            ..64 => record.number("significand").map(u128::from),
            _ => Ok(u128::from_le_bytes(cx.target().array(record.pointer("significand")?)?)),
        };
        let sign = if record.number("sign")? != 0 { format.sign_mask() } else { 0 };
        let integer_bit = 1 << (format.precision() - 1);
        let magnitude = match (record.number("category")?, format.non_finite) {
            (ZERO, _) => 0,
            (INFINITY, NonFinite::Ieee) => {
                format.exponent_mask() | integer_bit & format.fraction_mask()
            }
            (NAN, NonFinite::Ieee) => {
                format.exponent_mask() | significand()? & format.fraction_mask()
            }
            (NAN, NonFinite::NanIsAllOnes) => format.exponent_mask() | format.fraction_mask(),
            (NAN, NonFinite::NanIsNegativeZero) => format.sign_mask(),
            (NORMAL, _) => {
                let significand = significand()?;
                let biased = i64::from(record.number("exponent")? as i32) + i64::from(format.bias);
                let is_denormal = significand & integer_bit == 0 && format.fraction_bits != 0;
                let biased = u128::try_from(biased).ok().filter(|b| b >> format.exponent_bits == 0);
                let exponent = if is_denormal { 0 } else { biased.ok_or(invalid)? };
                exponent << format.fraction_bits | significand & format.fraction_mask()
            }
            _ => return Err(invalid),
        };
        Ok(Self { format, bits: sign | magnitude })
    }

    /// Its exact magnitude as `significand * 2^exponent`, unless it is infinite or NaN.
    pub fn finite(self) -> Option<(u128, i32)> {
        let Self { format, bits } = self;
        let (exponent, fraction) = (bits & format.exponent_mask(), bits & format.fraction_mask());
        let is_special = match format.non_finite {
            NonFinite::Ieee => exponent == format.exponent_mask(),
            NonFinite::NanIsAllOnes => {
                exponent == format.exponent_mask() && fraction == format.fraction_mask()
            }
            NonFinite::NanIsNegativeZero => bits == format.sign_mask(),
            NonFinite::None => false,
        };
        let point = format.precision() as i32 - 1;
        let (significand, exponent) = match (exponent >> format.fraction_bits) as i32 {
            0 if format.fraction_bits != 0 => (fraction, format.min_exponent()),
            biased => (fraction | 1 << point, biased - format.bias),
        };
        (!is_special).then_some((significand, exponent - point))
    }

    pub fn is_negative(self) -> bool {
        self.bits & self.format.sign_mask() != 0
    }

    /// Its value, exactly if its type is no wider than `f64`.
    pub fn to_f64(self) -> f64 {
        let is_infinite = self.format.non_finite == NonFinite::Ieee
            && self.bits & ((1 << (self.format.precision() - 1)) - 1) == 0;
        let magnitude = match self.finite() {
            _ if self.format.width == 64 => return f64::from_bits(self.bits as u64),
            Some((significand, exponent)) => {
                let scale = |exponent: i32| 2f64.powi(exponent);
                significand as f64 * scale(exponent / 2) * scale(exponent - exponent / 2)
            }
            None if is_infinite => f64::INFINITY,
            None => f64::NAN,
        };
        if self.is_negative() { -magnitude } else { magnitude }
    }
}
