//! The forms in which DWARF is shipped.

use super::{Build, check, clang, compilers, debug_file_names, exe, llvm_tool};

use crate::debuginfo::locate::DebugSource;
use crate::debuginfo::locate::Settings;
use crate::debuginfo::{DebugOptions, Program};
use crate::escape::hex;
use crate::target::{Core, Search};

const SEPARATE: &str = "objcopy --only-keep-debug bin/app app.debug; strip bin/app";

/// Each compiler's build in DWARF 4 and in DWARF 5.
fn builds(flags: &str) -> impl Iterator<Item = Build> {
    compilers().into_iter().flat_map(move |compiler| {
        [4, 5]
            .into_iter()
            .map(move |version| Build::new(&compiler, &format!("-gdwarf-{version} {flags}")))
    })
}

fn lacks_types(program: &Program, warning: &str) {
    assert_eq!(program.class_in(exe(program), "ns::Node"), None);
    let warnings = program.warnings();
    assert!(
        matches!(&warnings[..], [line] if line.spelled(crate::message::Voice::Command).contains(warning)),
        "{warnings:?}"
    );
}

#[test]
fn plain() {
    builds("").for_each(|build| check(&build.open()));
}

#[test]
fn optimised() {
    builds("-O2").for_each(|build| check(&build.open()));
}

#[test]
fn type_units() {
    builds("-fdebug-types-section").for_each(|build| check(&build.open()));
}

#[test]
fn dwarf64() {
    check(&Build::new("g++", "-gdwarf64").open());
}

#[test]
fn simple_template_names() {
    for flags in ["", "-fdebug-types-section -gsplit-dwarf"] {
        let program = Build::new(&clang(), &format!("-gsimple-template-names {flags}"));
        let program = program.open();
        check(&program);
        assert_eq!(super::node_field(&program, "names").name(), "ns::v1::Vec<const char *, 2U>");
    }
}

#[test]
fn compressed_sections() {
    let build = Build::new("g++", "");
    for format in ["zlib", "zlib-gnu", "zstd"] {
        build.shell(&format!("objcopy --compress-debug-sections={format} bin/app"));
        check(&build.open());
    }
}

#[test]
fn split_dwarf() {
    for build in builds("-gsplit-dwarf -O2") {
        let program = build.open();
        check(&program);
        assert_eq!(debug_file_names(&program), ["first.dwo", "second.dwo"]);

        build.shell("mkdir moved; mv obj moved");
        lacks_types(&build.open(), "first.dwo and 1 more .dwo files are missing");
        check(&build.open_with_debug_dir("moved"));
    }
}

#[test]
fn packages() {
    // llvm-dwp never ends on gcc's DWARF 5.
    let llvm_dwp = llvm_tool("llvm-dwp");
    let forms = [("g++".to_owned(), 4, "dwp"), (clang(), 4, &llvm_dwp), (clang(), 5, &llvm_dwp)];
    for (compiler, version, packager) in forms {
        for flags in ["-O2", "-fdebug-types-section"] {
            let build = Build::new(&compiler, &format!("-gdwarf-{version} -gsplit-dwarf {flags}"));
            build.shell(&format!("{packager} obj/*.dwo -o bin/app.dwp; rm -r obj"));
            let program = build.open();
            check(&program);
            assert_eq!(debug_file_names(&program), ["app.dwp"]);
        }
    }
}

#[test]
fn a_package_of_another_build_does_not_hide_the_right_one() {
    let build = Build::new("g++", "-gdwarf-4 -gsplit-dwarf");
    build.shell(
        "mkdir given; dwp obj/*.dwo -o given/app.dwp; dwp obj/first.dwo -o bin/app.dwp; rm -r obj",
    );
    check(&build.open_with_debug_dir("given"));
}

#[test]
fn split_type_units() {
    builds("-gsplit-dwarf -fdebug-types-section").for_each(|build| check(&build.open()));
}

#[test]
fn split_files_of_another_build_are_refused() {
    let build = Build::new("g++", "-gsplit-dwarf");
    build.shell("cd obj; mv first.dwo swap; mv second.dwo first.dwo; mv swap second.dwo");
    lacks_types(&build.open(), "of another build");
}

#[test]
fn debug_link() {
    for build_id in ["sha1", "none"] {
        let build = Build::new("g++", &format!("-Wl,--build-id={build_id}"));
        build.shell(SEPARATE);
        build.shell("objcopy --add-gnu-debuglink=app.debug bin/app; mkdir bin/.debug; mv app.debug bin/.debug");
        let program = build.open();
        check(&program);
        assert!(matches!(program.debug_source(exe(&program)), Some(DebugSource::DebugLink(_))));
        assert!(program.symbol_in(exe(&program), "_ZL11file_static").is_some());
        assert_eq!(debug_file_names(&program), ["app.debug"]);

        build.shell("g++ -w -g -O1 fixture.cpp -o bin/.debug/app.debug");
        lacks_types(&build.open(), "app.debug, which is of another build");
    }
}

#[test]
fn build_id() {
    let build = Build::new("g++", "-Wl,--build-id");
    let id = hex(exe(&build.open()).build_id.as_ref().unwrap());
    let dir = format!("root/usr/lib/debug/.build-id/{}", &id[..2]);
    build.shell(&format!("{SEPARATE}; mkdir -p {dir}; mv app.debug {dir}/{}.debug", &id[2..]));
    let program = build.open();
    assert_eq!(program.debug_source(exe(&program)), None);
    check(&build.open_with_debug_dir("root/usr/lib/debug"));
    let options = DebugOptions { sysroot: Some(build.path("root")), ..DebugOptions::default() };
    check(&build.open_with(Settings { options, ..Settings::default() }));
}

#[test]
fn dwz() {
    for flags in ["", "--dwarf-5"] {
        let build = Build::new("g++", "-Wl,--build-id");
        build.shell("dwz bin/app");
        check(&build.open());

        build.shell(&format!("cp bin/app twin; dwz {flags} -m common -M ../common bin/app twin"));
        let program = build.open();
        check(&program);
        assert_eq!(debug_file_names(&program), ["common"]);

        build.shell("rm common");
        lacks_types(&build.open(), "../common, which is missing");
    }
}

#[test]
fn a_bundle_carries_the_debug_files() {
    let link = "mkdir bin/.debug; mv app.debug bin/.debug; objcopy --add-gnu-debuglink=bin/.debug/app.debug bin/app";
    let forms = [
        ("-gsplit-dwarf -Wl,--build-id=none", format!("{SEPARATE}; {link}")),
        ("-Wl,--build-id", "cp bin/app twin; dwz -m common -M \"$PWD/common\" bin/app twin".into()),
        ("-gsplit-dwarf", "mkdir -p given; mv obj given".into()),
        (
            "-gsplit-dwarf -gdwarf-4",
            "mkdir given; dwp obj/*.dwo -o given/app.dwp; rm -r obj".into(),
        ),
    ];
    for (flags, script) in forms {
        let build = Build::new("g++", flags);
        build.shell(&script);
        let (program, bundle) = (build.open_with_debug_dir("given"), build.path("bundle"));
        let core = Core::open(&build.core, &Search::default()).unwrap();
        core.write_bundle(&program.debug_paths(exe(&program)), &[build.path("given")], &bundle)
            .unwrap();
        build.shell("rm -rf bin obj common given");
        check(&Build { core: bundle, ..build }.open());
    }
}
