//! Damaged files and caches.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use object::{Object, ObjectSection};

use super::{Build, check, check_classes, clang, exe};
use crate::debuginfo::cache::Cache;
use crate::debuginfo::locate::Settings;
use crate::debuginfo::{Kind, Program, Type};

fn open_cached(build: &Build, dir: &str) -> Program {
    build.open_with(Settings { cache: Cache::new(Some(build.path(dir))), ..Settings::default() })
}

/// Uses the executable's index, and no library's. Returns the one entry of the cache.
fn use_cache(build: &Build) -> PathBuf {
    check_classes(&open_cached(build, "cache"));
    let mut entries = fs::read_dir(build.path("cache")).unwrap();
    let entry = entries.next().unwrap().unwrap().path();
    assert!(entries.next().is_none());
    entry
}

#[test]
fn a_damaged_or_unwritable_cache_is_a_miss() {
    let build = Build::new("g++", "");
    let entry = use_cache(&build);
    let (inode, good) = (entry.metadata().unwrap().ino(), fs::read(&entry).unwrap());
    assert_eq!(use_cache(&build).metadata().unwrap().ino(), inode, "a hit writes nothing");

    let mut flipped = good.clone();
    flipped[28] ^= 1;
    for damaged in [&flipped[..], &good[..good.len() / 2], &good[32..], &[]] {
        fs::write(&entry, damaged).unwrap();
        assert_eq!(fs::read(use_cache(&build)).unwrap(), good);
    }
    check_classes(&open_cached(&build, "fixture.cpp/not a directory"));
}

#[test]
fn concurrent_runs_share_a_cache() {
    let build = Build::new(&clang(), "-gsplit-dwarf -fdebug-types-section");
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| check_classes(&open_cached(&build, "cache")));
        }
    });
    use_cache(&build);
}

#[test]
fn the_cache_notices_what_leaves_the_build_id_alone() {
    let build = Build::new("g++", "-Wl,--build-id");
    use_cache(&build);
    build.shell("dwz bin/app");
    check_classes(&open_cached(&build, "cache"));

    build.shell(
        "cp bin/app good; objcopy --dump-section .debug_str=text good
         tr -c '' '\\000' <text >zeros; objcopy --update-section .debug_str=zeros good bin/app",
    );
    let program = open_cached(&build, "another cache");
    assert_eq!(program.class_in(exe(&program), "ns::Node"), None);
    build.shell("mv good bin/app");
    check_classes(&open_cached(&build, "another cache"));

    let build = Build::new("g++", "-Wl,--build-id -gsplit-dwarf");
    build.shell("mv obj away");
    let program = open_cached(&build, "cache");
    assert_eq!(program.class_in(exe(&program), "ns::Node"), None);
    build.shell("mv away obj");
    use_cache(&build);
}

#[test]
fn pool_threads_may_race_to_the_index() {
    use rayon::prelude::*;

    let build = Build::new("g++", "-fdebug-types-section");
    let program = build.open();
    crate::parallel::install(|| (0..8).into_par_iter().for_each(|_| check(&program)));
}

/// Calls everything that can be called on a type. Returns how many types that reached.
fn explore(ty: &Type, depth: usize) -> usize {
    let _ = (ty.name(), ty.base_name(), ty.size(), ty.enumerators());
    let mut next = ty.template_types();
    next.extend(ty.members().into_iter().map(|member| member.ty));
    match ty.kind() {
        Kind::Pointer(Some(ty)) | Kind::Array { element: ty, .. } => next.push(ty),
        Kind::Declaration => next.extend(ty.complete([])),
        _ => {}
    }
    let deeper = |depth| next.iter().map(|ty| explore(ty, depth)).sum();
    1 + depth.checked_sub(1).map_or(0, deeper)
}

/// `IRDUMP_DAMAGE_ROUNDS` asks for a longer run.
#[test]
fn seeded_damage_never_panics() {
    let rounds =
        std::env::var("IRDUMP_DAMAGE_ROUNDS").map_or(100, |rounds| rounds.parse().unwrap());
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut below = |bound: u64| {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state % bound
    };
    let forms = [
        ("g++".to_owned(), "-O2 -gdwarf-4 -fdebug-types-section", "bin/app"),
        (clang(), "-O2 -gsimple-template-names", "bin/app"),
        (clang(), "-O2 -gsplit-dwarf -fdebug-types-section", "obj/first.dwo"),
    ];
    for (compiler, flags, victim) in forms {
        let build = Build::new(&compiler, flags);
        let good = fs::read(build.path(victim)).unwrap();
        let file = object::File::parse(&*good).unwrap();
        let read_by_us = |name: &str| {
            [".debug_", ".symtab", ".gnu.hash"].iter().any(|start| name.starts_with(start))
        };
        let sections = file.sections().filter(|section| read_by_us(section.name().unwrap()));
        let ranges: Vec<_> = sections.filter_map(|section| section.file_range()).collect();
        let offsets: Vec<_> = ranges.iter().flat_map(|&(start, len)| start..start + len).collect();
        let mut reached = 0;
        for _ in 0..rounds {
            let mut damaged = good.clone();
            for _ in 0..=below(12) {
                let at = offsets[below(offsets.len() as u64) as usize] as usize;
                damaged[at] = [0, 0xff, below(256) as u8, damaged[at] ^ 1][below(4) as usize];
            }
            fs::write(build.path(victim), damaged).unwrap();
            let program = build.open();
            let Some(info) = program.debug_info(exe(&program)) else { continue };
            reached += info.classes().map(|ty| explore(&ty, 1)).sum::<usize>();
            let registers = &program.target().threads()[0].registers;
            program.frame_variables(registers.pc, registers, Some(registers.pc));
            let _ = (info.variable("ns::node"), info.paths(), program.symbol_at(registers.pc));
            program.symbol_in(exe(&program), "main");
        }
        assert!(reached > rounds, "the damage left nothing to read");
    }
}
