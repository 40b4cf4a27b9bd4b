//! A symbol file that defines some classes as empty.
//!
//! gdb asks no printer about a value whose class is only declared, but looks for a definition in
//! every symbol file first. One of no size claims nothing that the declaration did not.

use gimli::constants::*;
use object::elf;

use crate::target::Arch;

/// An ELF file with one unit, which defines each of these qualified names.
pub fn stand_ins(names: &[String], arch: Arch) -> Vec<u8> {
    const HEADER_SIZE: u16 = 64;
    const SECTION_NAMES: &[u8] = b"\0.debug_abbrev\0.debug_info\0.shstrtab\0";
    let entry = |code: u8, tag: DwTag, has_children: u8, number: DwAt| {
        let attributes = [DW_AT_name.0, DW_FORM_string.0, number.0, DW_FORM_data1.0, 0, 0];
        [code, tag.0 as u8, has_children].into_iter().chain(attributes.map(|it| it as u8))
    };
    let abbreviations = (entry(1, DW_TAG_compile_unit, 1, DW_AT_language))
        .chain(entry(2, DW_TAG_class_type, 0, DW_AT_byte_size))
        .chain([0]);

    // Version 4, the abbreviations' offset, the size of an address, and the unit's own entry.
    let mut unit =
        [&[4, 0, 0, 0, 0, 0, 8, 1][..], b"irdump\0", &[DW_LANG_C_plus_plus.0 as u8]].concat();
    names.iter().for_each(|name| unit.extend([&[2], name.as_bytes(), &[0, 0]].concat()));
    unit.push(0);
    unit.splice(..0, (unit.len() as u32).to_le_bytes());

    let (mut contents, mut headers) = (Vec::new(), vec![0; HEADER_SIZE.into()]);
    for (name, kind, bytes) in [
        (1, elf::SHT_PROGBITS, abbreviations.collect()),
        (15, elf::SHT_PROGBITS, unit),
        (27, elf::SHT_STRTAB, SECTION_NAMES.to_vec()),
    ] {
        let offset = u64::from(HEADER_SIZE) + contents.len() as u64;
        let words = [name | u64::from(kind.0) << 32, 0, 0, offset, bytes.len() as u64, 0, 1, 0];
        headers.extend(words.into_iter().flat_map(u64::to_le_bytes));
        contents.extend(bytes);
    }
    let machine = match arch {
        Arch::X86_64 => elf::EM_X86_64,
        Arch::AArch64 => elf::EM_AARCH64,
    };
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend([elf::ET_EXEC.0, machine.0, 1, 0].into_iter().flat_map(u16::to_le_bytes));
    file.extend(
        [0, 0, u64::from(HEADER_SIZE) + contents.len() as u64].map(u64::to_le_bytes).concat(),
    );
    file.extend([0, 0, HEADER_SIZE, 0, 0, HEADER_SIZE, 4, 3].map(u16::to_le_bytes).concat());
    [file, contents, headers].concat()
}
