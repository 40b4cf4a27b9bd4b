//! Real cores, whole and as they reach people.

use std::io::Write;
use std::os::fd::AsRawFd;
use std::process::Command;

use super::*;
use crate::target::corefile::Headers;
use crate::target::locate::under;
use crate::target::{Arch, Fault, MissingFile, Module};

#[test]
fn kernel_and_gcore_cores_show_the_process() {
    for (dumper, flags) in
        [(Dumper::Kernel, "-pie"), (Dumper::Gdb, "-pie"), (Dumper::Kernel, "-static")]
    {
        let fixture = Fixture::with("cc", &[flags]);
        let (crash, known) = fixture.crash(dumper);
        let target = open(&crash.core, &Search::default());
        known.check(&*target);
        known.check_streams(&*target);
        assert_eq!(text(&*target, known.mapped), "mapped data");
        assert_eq!(target.chunk(Addr(0x1234)), Err(Fault::Unmapped(Addr(0x1234))));
        assert_eq!(target.process().warnings, []);
        assert_eq!(target.process().command_line[2], "long ".repeat(40).as_bytes());
        assert!(target.mappings().is_sorted_by(|a, b| a.range.end <= b.range.start));

        let [faulted, idle] = target.threads() else { panic!("{:?}", target.threads()) };
        let signal = faulted.signal.unwrap();
        assert_eq!((signal.number, signal.address), (libc::SIGSEGV, Some(Addr(0x1234))));
        assert!(idle.signal.is_none() && faulted.thread_pointer.is_some());
        assert!(target.mapping_at(faulted.registers.pc).unwrap().executable);

        let exe = &target.modules()[0];
        assert_eq!(exe.path, fixture.exe);
        assert!(exe.range.contains(&faulted.registers.pc));
        assert!(target.modules().iter().any(|module| module.path == Path::new("[vdso]")));
        let again = Module::loaded_at(&*target, &fixture.exe, exe.range.start).unwrap();
        assert_eq!((again.bias, &again.range, again.file.is_ok()), (exe.bias, &exe.range, true));
    }
}

#[test]
fn aarch64_core_without_a_file_list() {
    let fixture = Fixture::with(testing::AARCH64_COMPILER, &[]);
    let (crash, known) = fixture.crash(Dumper::Qemu);
    let search = with_sysroot(testing::AARCH64_ROOT.as_ref());
    let target = open(&crash.core, &search);
    known.check(&*target);
    assert_eq!(target.arch(), Arch::AArch64);
    assert_eq!(target.process().warnings, []);
    assert!(target.modules()[0].range.contains(&target.threads()[0].registers.pc));
    assert!(target.modules().iter().any(|it| it.path.ends_with("libc.so.6") && it.file.is_ok()));

    let native = Search { exe: Some(std::env::current_exe().unwrap()), ..search };
    assert_has(&refusal(&crash.core, &native), "another architecture");
}

#[test]
fn compressed_cores_whole_split_cut_and_corrupt() {
    let fixture = Fixture::new();
    let (crash, known) = fixture.crash(Dumper::Kernel);
    let core = fs::read(&crash.core).unwrap();
    let (piece, packed) = (fixture.elsewhere("piece"), fixture.elsewhere("packed"));
    for tool in [&["zstd"][..], &["lz4", "-B4"], &["xz", "-0"], &["gzip", "-1"]] {
        let compress = |bytes: &[u8]| {
            fs::write(&piece, bytes).unwrap();
            testing::run(Command::new(tool[0]).args(&tool[1..]).arg("-c").arg(&piece))
        };
        let (head, tail) = core.split_at(100_001);
        let mut frames = [compress(head), compress(tail)].concat();
        let skippable =
            |len: u8| [&[0x5a, 0x2a, 0x4d, 0x18, len, 0, 0, 0][..], &vec![7; len.into()]].concat();
        let padded = match tool[0] {
            "zstd" | "lz4" => {
                let parts = [compress(head), skippable(5), compress(tail), skippable(0)];
                [skippable(250).repeat(3), parts.concat()].concat()
            }
            _ => [&frames[..], &[0; 10240]].concat(),
        };
        for bytes in [&frames, &compress(&frames), &padded] {
            fs::write(&packed, bytes).unwrap();
            let target = open(&packed, &Search::default());
            known.check(&*target);
            assert_eq!(target.process().warnings, [], "{tool:?}");
            assert!(known.check_streams(&*target) < 1 << 20, "the copy is not sparse");
        }

        fs::write(&packed, &frames[..frames.len() * 9 / 10]).unwrap();
        let target = open(&packed, &with_exe(&fixture.exe));
        assert_eq!(text(&*target, known.heap), "on the heap");
        assert_has(&target.process().warnings[0], "truncated");

        let checksum = frames.len() - if tool[0] == "gzip" { 6 } else { 3 };
        frames[checksum] ^= 0xff;
        fs::write(&packed, &frames).unwrap();
        assert_has(&refusal(&packed, &Search::default()), "is damaged");
    }
}

#[test]
fn core_on_a_pipe() {
    let fixture = Fixture::new();
    let (crash, known) = fixture.crash(Dumper::Kernel);
    let (reader, mut writer) = std::io::pipe().unwrap();
    std::thread::spawn(move || writer.write_all(&fs::read(crash.core).unwrap()));
    known.check(&*open(format!("/dev/fd/{}", reader.as_raw_fd()).as_ref(), &Search::default()));
}

#[test]
fn moved_files_are_found_by_option_or_beside_the_core() {
    let fixture = Fixture::new();
    let (crash, known) = fixture.crash(Dumper::Kernel);
    let (core, root) = (fixture.elsewhere("dump"), fixture.elsewhere("root"));
    let build = fixture.exe.parent().unwrap();
    fs::rename(&crash.core, &core).unwrap();
    fs::create_dir_all(under(&root, build)).unwrap();
    fs::rename(build, under(&root, build)).unwrap();
    assert_has(&refusal(&core, &Search::default()), r"my build \FF/child; name it with --exe");
    assert_has(&refusal(&core, &with_sysroot(&core)), "is not a directory");

    let target = open(&core, &with_sysroot(&root));
    known.check(&*target);
    assert_eq!(text(&*target, known.mapped), "mapped data");
    assert_eq!(target.root(), Some(&*root));

    let exe = under(&root, &fixture.exe);
    let target = open(&core, &with_exe(&exe));
    known.check(&*target);
    assert_eq!(target.chunk(known.mapped), Err(Fault::NotInCore(known.mapped)));

    fs::rename(exe, fixture.elsewhere("child")).unwrap();
    known.check(&*open(&core, &Search::default()));
}

#[test]
fn changed_files_are_not_used_unless_asked_for() {
    let fixture = Fixture::new();
    let (crash, known) = fixture.crash(Dumper::Kernel);
    fixture.build("cc", &["-DVARIANT='2'"]);
    fs::write(fixture.exe.with_file_name("data"), "other data\0").unwrap();
    let message = refusal(&crash.core, &Search::default());
    assert_has(&message, "child is another build (build id ");
    assert_has(&message, "--ignore-build-ids");

    let target = open(&crash.core, &Search { ignore_build_ids: true, ..Search::default() });
    assert_eq!(text(&*target, known.constant), "const2");
    assert_has(&target.process().warnings[0], "using it anyway");

    fixture.build("cc", &["-DVARIANT='1'"]);
    let target = open(&crash.core, &Search::default());
    known.check(&*target);
    assert_eq!(target.chunk(known.mapped), Err(Fault::NotInCore(known.mapped)));
    assert_eq!(target.warnings(), [], "a pointer into it was only tried");
    target.stream(known.mapped..known.mapped + 4, &mut |_, _| true);
    assert_has(&target.warnings()[0], "data, which has changed since the core was written");

    // A copy of the core is newer than the change.
    fs::copy(&crash.core, fixture.elsewhere("copy")).unwrap();
    let target = open(&fixture.elsewhere("copy"), &Search::default());
    target.stream(known.mapped..known.mapped + 4, &mut |_, _| true);
    assert_has(&target.warnings()[0], "only right if that file has not changed");

    let whole = fs::read(&fixture.exe).unwrap();
    fs::remove_file(&fixture.exe).unwrap();
    fs::write(&fixture.exe, &whole[..whole.len() - 100]).unwrap();
    assert_has(&refusal(&crash.core, &Search::default()), "it is truncated");

    fs::remove_file(&fixture.exe).unwrap();
    nix::unistd::mkfifo(&fixture.exe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert_has(&refusal(&crash.core, &Search::default()), "not a regular file");
}

#[test]
fn a_file_without_a_build_id_is_refused_once_it_is_written_again() {
    let build = |fixture: &Fixture, variant| fixture.build("cc", &["-Wl,--build-id=none", variant]);
    let fixture = Fixture::new();
    build(&fixture, "-DVARIANT='1'");
    let (crash, _) = fixture.crash(Dumper::Kernel);
    assert_eq!(open(&crash.core, &Search::default()).warnings(), []);
    build(&fixture, "-DVARIANT='2'");
    assert_has(&refusal(&crash.core, &Search::default()), "is newer than the core");
    let anyway = Search { ignore_build_ids: true, ..Search::default() };
    assert_has(&open(&crash.core, &anyway).warnings()[0], "is newer than the core");
    let named = Search { exe: Some(fixture.exe.clone()), ..Search::default() };
    assert_eq!(open(&crash.core, &named).warnings(), []);
}

#[test]
fn a_library_that_was_deleted_is_not_replaced_by_its_rebuild() {
    let fixture = Fixture::new();
    let library = fixture.elsewhere("lib/libextra.so");
    fs::create_dir(fixture.elsewhere("lib")).unwrap();
    let build =
        || testing::compile("cc", "int extra;", &["-shared", "-Wl,--build-id=none"], &library);
    build();
    fixture.build("cc", &["-DVARIANT='1'", "-Wl,--no-as-needed", library.to_str().unwrap()]);
    let crash =
        testing::crash(Dumper::Kernel, &fixture.exe, &["unlink", library.to_str().unwrap()], 0);
    build();
    let target = open(&crash.core, &Search::default());
    assert!(target.modules().iter().find(|it| it.path == library).unwrap().file.is_err());
}

#[test]
fn a_core_without_headers_still_refuses_another_program() {
    let fixture = Fixture::new();
    let crash = testing::crash(Dumper::Kernel, &fixture.exe, &["filtered", "0x3"], 0);
    let target = open(&crash.core, &Search::default());
    Known::parse(&crash.output).check(&*target);
    assert_has(&target.warnings()[0], "their files are used unchecked");
    fixture.build("cc", &["-DVARIANT='1'", "-Wl,--entry=main"]);
    assert_has(&refusal(&crash.core, &Search::default()), "is another build");
}

#[test]
fn a_bad_library_is_only_a_warning() {
    let dir = TempDir::new().unwrap();
    let library = dir.path().join("libextra.so");
    testing::compile("cc", "int extra = 1;", &["-shared"], &library);
    let fixture = Fixture::with("cc", &["-Wl,--no-as-needed", library.to_str().unwrap()]);
    let (crash, known) = fixture.crash(Dumper::Kernel);
    let why = |warning: &str| {
        let target = open(&crash.core, &Search::default());
        known.check(&*target);
        assert_has(&target.process().warnings[0], warning);
        target.modules().iter().find(|it| it.path == library).unwrap().file.clone().unwrap_err()
    };
    testing::compile("cc", "int extra = 2;", &["-shared"], &library);
    assert!(matches!(why("libextra.so is another build"), MissingFile::OtherBuild { .. }));
    fs::remove_file(&library).unwrap();
    assert!(matches!(why("cannot find"), MissingFile::NotFound));
}

#[test]
fn truncated_cores_serve_what_is_left_and_nothing_stale() {
    for dumper in [Dumper::Kernel, Dumper::Gdb] {
        let fixture = Fixture::new();
        let (crash, known) = fixture.crash(dumper);
        let core = fs::read(&crash.core).unwrap();
        let segments = Headers::parse(&crash.core, &core).unwrap().segments;
        let offset_of = |at: Addr| {
            let segment = segments.iter().rfind(|segment| segment.addr.0 <= at.0).unwrap();
            (segment.offset.0 + at.0 - segment.addr.0) as usize
        };
        let cut = |len: usize, search: &Search| {
            fs::write(&crash.core, &core[..len]).unwrap();
            let target = open(&crash.core, search);
            assert_has(&target.process().warnings[0], "the core is truncated");
            target
        };

        let target = cut(offset_of(known.variable), &with_exe(&fixture.exe));
        assert_eq!(target.chunk(known.variable), Err(Fault::NotInCore(known.variable)));
        assert_eq!(text(&*target, known.constant), "const1");
        if crash.dumper == Dumper::Gdb {
            assert_has(&refusal(&crash.core, &Search::default()), "name it with --exe");
        }

        // All of the memory, which for gcore is none of the notes.
        let end = segments.iter().map(|it| it.offset.0 + it.file_size).max().unwrap();
        let target = cut(end as usize - 1, &Search::default());
        known.check(&*target);
        assert!(
            target.modules().iter().any(|it| it.path.ends_with("libc.so.6") && it.file.is_ok())
        );
    }
}

#[test]
fn a_changed_page_that_the_filter_dropped_is_not_read_from_the_file() {
    for dumper in [Dumper::Kernel, Dumper::Gdb] {
        let fixture = Fixture::new();
        let crash = testing::crash(dumper, &fixture.exe, &["filtered", "0x10"], 0);
        let known = Known::parse(&crash.output);
        let target = open(&crash.core, &Search::default());
        assert_eq!(text(&*target, known.constant), "const1");
        assert_eq!(target.chunk(known.variable), Err(Fault::NotInCore(known.variable)));
    }
}
