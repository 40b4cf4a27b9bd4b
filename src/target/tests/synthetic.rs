//! Made-up and damaged bytes.

use std::os::unix::fs::FileExt;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;
use crate::target::corefile::Headers;

fn elf_header(kind: u16, machine: u16, segments: u16) -> Vec<u8> {
    let mut header = b"\x7fELF\x02\x01\x01".to_vec();
    header.resize(64, 0);
    header[16..18].copy_from_slice(&kind.to_le_bytes());
    header[18..20].copy_from_slice(&machine.to_le_bytes());
    header[32] = 64;
    header[54] = 56;
    header[56..58].copy_from_slice(&segments.to_le_bytes());
    header[58] = 64;
    header
}

fn load(offset: u64, addr: u64, size: u64) -> impl Iterator<Item = u8> {
    [1 | 6 << 32, offset, addr, 0, size, size, 1].into_iter().flat_map(u64::to_le_bytes)
}

#[test]
fn names_what_is_not_a_readable_core() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("in\x1bput");
    assert_has(&refusal(&path, &Search::default()), r"in\1Bput: no such file");
    assert_has(&refusal(dir.path(), &Search::default()), "is a directory");
    let patched = |index: usize, value| {
        let mut header = elf_header(4, 62, 0);
        header[index] = value;
        header
    };
    let mut big_endian = elf_header(4 << 8, 22 << 8, 0);
    big_endian[5] = 2;
    let mut huge: Vec<_> = elf_header(4, 62, 1).into_iter().chain(load(4096, 0, 1 << 50)).collect();
    huge.resize(65 << 20, 0);
    for (bytes, expected) in [
        (vec![], "is empty"),
        (b"module {}\n".to_vec(), "is a text file, not a core"),
        (b"ML\xefR\0".to_vec(), "MLIR bytecode"),
        (b"\xcf\xfa\xed\xfe\x0c\0\0\x01\0\0\0\0\x04\0\0\0".to_vec(), "macOS (Mach-O) core"),
        (b"MDMP\x93\xa7".to_vec(), "minidump"),
        (b"\x7fELF\x02".to_vec(), "ends within its ELF header"),
        (elf_header(2, 62, 0), "is an executable"),
        (elf_header(4, 243, 0), "RISC-V"),
        (elf_header(4, 62, 9), "ends before any of the process's memory"),
        (patched(4, 1), "32-bit"),
        (big_endian, "big-endian"),
        (zstd::encode_all(&b"module {}\n"[..], 1).unwrap(), "is a text file"),
        (zstd::encode_all(&*huge, 1).unwrap(), "unpacks to more than 1024 GiB"),
    ] {
        fs::write(&path, bytes).unwrap();
        assert_has(&refusal(&path, &Search::default()), expected);
    }
}

#[test]
fn more_segments_than_the_header_can_count() {
    const COUNT: u64 = 70_000;
    let data = 64 + COUNT * 56;
    let mut core = elf_header(4, 62, 0xffff);
    core[40..48].copy_from_slice(&(data + COUNT * 8).to_le_bytes());
    core.extend((0..COUNT).flat_map(|index| load(data + index * 8, (index + 1) << 13, 8)));
    core.extend((0..COUNT).flat_map(u64::to_le_bytes));
    let mut section = [0; 64];
    section[44..48].copy_from_slice(&(COUNT as u32).to_le_bytes());
    core.extend(section);
    for len in [core.len(), core.len() - 1000] {
        let segments = Headers::parse("core".as_ref(), &core[..len]).unwrap().segments;
        assert_eq!(segments.len() as u64, COUNT);
        assert_eq!(segments.last().unwrap().addr.0, COUNT << 13);
    }
}

#[test]
fn segments_that_share_their_bytes_do_not_multiply_the_core() {
    const SIZE: u64 = 1 << 20;
    let mut core = elf_header(4, 62, 1000);
    core.extend((1..=1000).flat_map(|index| load(0, index * SIZE, SIZE)));
    core.resize(SIZE as usize, 0);
    let segments = Headers::parse("core".as_ref(), &core).unwrap().segments;
    assert_eq!(segments.iter().filter(|segment| segment.offset.0 < SIZE).count(), 4);
}

#[test]
fn damaged_headers_and_notes_never_panic() {
    let fixture = Fixture::new();
    let (crash, known) = fixture.crash(Dumper::Kernel);
    let core = fs::read(&crash.core).unwrap();
    let file = fs::OpenOptions::new().write(true).open(&crash.core).unwrap();
    // The tables, the notes, and the modules' own headers.
    let landmarks: Vec<_> = [&b"\x7fELF"[..], b"CORE\0"]
        .iter()
        .flat_map(|mark| memchr::memmem::find_iter(&core, mark).map(|at| at.saturating_sub(12)))
        .collect();
    let place = (prop::sample::select(landmarks), prop_oneof![0..20_usize, 0..400_usize]);
    let value = prop_oneof![any::<u64>(), 0..70_000_u64, (0..9000_u64).prop_map(|it| !it)];
    let damage = prop::collection::vec((place, value), 1..12);

    let config =
        Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
    let result = TestRunner::new(config).run(&damage, |damage| {
        let offset = |(landmark, word): (usize, usize)| (landmark + word * 4).min(core.len() - 8);
        for &(place, value) in &damage {
            file.write_all_at(&value.to_le_bytes(), offset(place) as u64).unwrap();
        }
        let outcome = std::panic::catch_unwind(|| {
            let Ok(target) = open_core(&crash.core, &Search::default()) else { return };
            assert!(target.mappings().len() < 2000);
            assert!(target.mappings().is_sorted_by(|a, b| a.range.end <= b.range.start));
            for mapping in target.mappings() {
                let _ = target.bytes(mapping.range.end - 8, 16);
                target.scan(mapping.range.clone(), &mut |_, _| false);
            }
            let _ = target.c_string(known.constant, 100);
        });
        for &(place, _) in &damage {
            file.write_all_at(&core[offset(place)..][..8], offset(place) as u64).unwrap();
        }
        prop_assert!(outcome.is_ok());
        Ok(())
    });
    result.unwrap();
}
