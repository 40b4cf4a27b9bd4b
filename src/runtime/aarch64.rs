//! AArch64 machine code.

use crate::target::{Addr, Target};

/// `svc #0`.
pub const SYSTEM_CALL: &[u8] = &[0x01, 0, 0, 0xd4];

/// Whether it is a `brk`.
pub fn is_breakpoint(instruction: u32) -> bool {
    instruction & 0xffe0_001f == 0xd420_0000
}

/// x0 and x1, after a function that only loads an address and a number into them.
pub(super) fn returned_pair(target: &dyn Target, function: Addr) -> Option<(Addr, u64)> {
    let (mut data, mut len) = (None, None);
    for at in (0..8).map(|index| function + index * 4) {
        let word = target.u32(at).ok()?;
        let field = |low: u32, bits: u32| u64::from(word >> low & ((1 << bits) - 1));
        let offset =
            (((field(5, 19) << 2 | field(29, 2)) << 43).cast_signed() >> 43).cast_unsigned();
        match word {
            0xd65f_03c0 => return data.zip(len),
            // nop, bti and the other hints
            _ if word & 0xffff_f01f == 0xd503_201f => {}
            // adr x0; adrp x0; add x0, x0, #n
            _ if word & 0x9f00_001f == 0x1000_0000 => data = Some(at + offset),
            _ if word & 0x9f00_001f == 0x9000_0000 => {
                data = Some(Addr(at.0 & !0xfff) + (offset << 12))
            }
            _ if word & 0xffc0_03ff == 0x9100_0000 => data = Some(data? + field(10, 12)),
            // mov w1 or x1, #n
            _ if word & 0x7fe0_001f == 0x5280_0001 => len = Some(field(5, 16)),
            _ => return None,
        }
    }
    None
}
