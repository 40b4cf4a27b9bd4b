//! Integers of any width, and floats of every type, as MLIR writes them.

use num_bigint::{BigInt, BigUint};
use rustc_apfloat::ieee::{Double, Quad, Single, X87DoubleExtended};

use super::draft::Draft;
use crate::ir::Float;

#[derive(PartialEq, Eq)]
pub enum Notation {
    Decimal,
    Hexadecimal,
}

impl Draft {
    pub fn boolean(&mut self, bytes: &[u8]) {
        self.text(if low_bits(bytes, 1) == 0 { "false" } else { "true" });
    }

    /// The low `width` bits of the little-endian `bytes`.
    pub fn integer(&mut self, bytes: &[u8], width: u32, signed: bool) {
        match (width, signed) {
            (0, _) => self.push(b'0'),
            (..=128, false) => self.number(low_bits(bytes, width)),
            (..=128, true) => {
                let unused = 128 - width;
                self.number((low_bits(bytes, width) << unused).cast_signed() >> unused);
            }
            _ => {
                let modulus = BigUint::from(1u8) << width;
                let value = BigUint::from_bytes_le(bytes) & (&modulus - 1u8);
                match signed && value.bit(u64::from(width) - 1) {
                    true => self.display(-BigInt::from(modulus - value)),
                    false => self.display(value),
                }
            }
        }
    }

    /// Six digits if they read back as the same value, else all the digits if they have a
    /// point, and else the bits.
    pub fn float(&mut self, value: Float) -> Notation {
        let decimal = value.finite().and_then(|_| match value.format.width {
            32 => decimal::<Single>(value.bits),
            64 => decimal::<Double>(value.bits),
            80 => decimal::<X87DoubleExtended>(value.bits),
            128 => decimal::<Quad>(value.bits),
            // The rest have at most 11 bits of precision, which six digits always keep.
            _ => {
                let wide: Double = rustc_apfloat::Float::from_bits(value.to_f64().to_bits().into());
                Some(six_digits(wide))
            }
        });
        match &decimal {
            Some(text) => self.text(text),
            None => self.display(format_args!("0x{:X}", value.bits)),
        }
        decimal.map_or(Notation::Hexadecimal, |_| Notation::Decimal)
    }
}

/// At most 128 bits.
pub fn low_bits(bytes: &[u8], width: u32) -> u128 {
    let all = bytes.iter().take(16).rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
    all & u128::MAX.checked_shr(128 - width).unwrap_or(0)
}

fn six_digits(value: impl rustc_apfloat::Float) -> String {
    format!("{value:#padding$.6}", padding = 0)
}

fn decimal<F: rustc_apfloat::Float>(bits: u128) -> Option<String> {
    let value = F::from_bits(bits);
    // `f80` has patterns with an ordinary exponent that are still not numbers.
    if !value.is_finite() {
        return None;
    }
    let short = six_digits(value);
    match short.parse::<F>() {
        Ok(parsed) if parsed.bitwise_eq(value) => Some(short),
        _ => Some(value.to_string()).filter(|text| text.contains('.')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::FLOAT_FORMATS;

    fn text(write: impl FnOnce(&mut Draft)) -> String {
        let mut draft = Draft::default();
        write(&mut draft);
        String::from_utf8(draft.to_vec()).unwrap()
    }

    #[test]
    fn integers_take_their_sign_from_their_top_bit() {
        assert_eq!(text(|d| d.integer(&[0xff], 3, true)), "-1");
        assert_eq!(text(|d| d.integer(&[0xff], 3, false)), "7");
        assert_eq!(text(|d| d.integer(&[0xff; 17], 130, true)), "-1");
        assert_eq!(text(|d| d.integer(&[0xff; 17], 129, false)).len(), 39);
    }

    #[test]
    fn floats_are_short_then_long_then_hexadecimal() {
        let float = |name: &str, bits| {
            let format = FLOAT_FORMATS.iter().find(|format| format.name == name).unwrap();
            text(|draft| _ = draft.float(Float { format, bits }))
        };
        assert_eq!(float("f32", 2f32.to_bits().into()), "2.000000e+00");
        assert_eq!(float("f32", std::f32::consts::PI.to_bits().into()), "3.14159274");
        assert_eq!(float("f32", 16_777_216f32.to_bits().into()), "0x4B800000");
        assert_eq!(float("f8E4M3FN", 0x7e), "4.480000e+02");
        assert_eq!(float("f8E4M3FNUZ", 0x80), "0x80");
        assert_eq!(float("f4E2M1FN", 0x9), "-5.000000e-01");
    }
}
