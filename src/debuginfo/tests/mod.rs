//! One small program, built in every form in which DWARF is shipped, and read from its core.

mod damage;
mod forms;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use super::locate::Settings;
use super::{DebugFiles, DebugOptions, Kind, Program, Type, classes_of_file};
use crate::target::testing::{Dumper, crash, run};
use crate::target::{Module, Search, Target, open_core};

fn compilers() -> [String; 2] {
    ["g++".into(), clang()]
}

fn clang() -> String {
    std::env::var("CLANGXX").unwrap_or_else(|_| "clang++-22".into())
}

/// One of LLVM's tools, from beside clang.
fn llvm_tool(name: &str) -> String {
    let path = run(Command::new(clang()).arg(format!("-print-prog-name={name}")));
    String::from_utf8(path).unwrap().trim().into()
}

/// The fixture as `bin/app`, and the core of its crash.
struct Build {
    dir: tempfile::TempDir,
    core: PathBuf,
}

impl Build {
    fn new(compiler: &str, flags: &str) -> Self {
        println!("{compiler} {flags}");
        let dir = tempfile::Builder::new().prefix("debug info ").tempdir().unwrap();
        let mut build = Self { dir, core: PathBuf::new() };
        std::fs::write(build.path("fixture.cpp"), include_str!("fixture.cpp")).unwrap();
        build.shell(&format!(
            "mkdir bin obj; cxx() {{ {compiler} -std=c++17 -w -g {flags} \"$@\"; }}
             cxx -c fixture.cpp -o obj/first.o; cxx -c fixture.cpp -DSECOND -o obj/second.o
             cxx obj/*.o -o bin/app"
        ));
        build.core = crash(Dumper::Kernel, &build.path("bin/app"), &[], 0).core;
        build
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn shell(&self, script: &str) {
        run(Command::new("sh").current_dir(&self.dir).args(["-ec", script]));
    }

    fn target(&self) -> Arc<dyn Target> {
        // A program is stripped before it is shipped, and so before it crashes.
        run(Command::new("touch").arg(&self.core));
        open_core(&self.core, &Search::default()).unwrap()
    }

    fn open_with(&self, settings: Settings) -> Program {
        Program::new(self.target(), DebugFiles::with_settings(settings))
    }

    fn open(&self) -> Program {
        self.open_with(Settings::default())
    }

    fn open_with_debug_dir(&self, dir: &str) -> Program {
        let options = DebugOptions { debug_dirs: vec![self.path(dir)], ..DebugOptions::default() };
        self.open_with(Settings { options, ..Settings::default() })
    }
}

fn exe(program: &Program) -> &Module {
    &program.target().modules()[0]
}

fn debug_file_names(program: &Program) -> Vec<String> {
    let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
    program.debug_paths(exe(program)).iter().map(|path| name(path)).collect()
}

/// `name@bit_offset:bit_size` for each member, with a base under its type's name.
fn layout(ty: &Type) -> String {
    let describe = |member: super::types::Member| {
        let name = if member.is_base { member.ty.name() } else { member.name };
        let width = member.bit_size.map(|bits| format!(":{bits}")).unwrap_or_default();
        format!("{name}@{}{width}", member.bit_offset)
    };
    ty.members().into_iter().map(describe).collect::<Vec<_>>().join(" ")
}

/// Everything that must come out the same, however the fixture was built.
fn check(program: &Program) {
    check_classes(program);
    check_templates(program);
    check_globals(program);
    check_frame(program);
    assert_eq!(program.warnings(), []);
}

fn class(program: &Program, name: &str) -> Type {
    program.class_in(exe(program), name).unwrap_or_else(|| panic!("no {name}"))
}

fn node_field(program: &Program, name: &str) -> Type {
    let mut members = class(program, "ns::Node").members().into_iter();
    members.find(|member| member.name == name && !member.is_base).unwrap().ty
}

fn check_classes(program: &Program) {
    let field = |name| node_field(program, name);
    let node = class(program, "ns::Node");
    assert_eq!((node.kind(), node.size(), &*node.name()), (Kind::Class, Some(120), "ns::Node"));
    assert_eq!(
        layout(&node),
        "ns::Base@0 ns::Mixin@64 low@96:3 middle@99:7 high@128:40 count@176 color@192 flag@200 \
         letter@208 ratio@256 grid@320 @448 hidden@512 names@576 pack@832 tagged@864 wide@896"
    );
    let inner = class(program, "ns::Node::Inner");
    assert_eq!((&*inner.name(), &*layout(&inner)), ("ns::Node::Inner", "pad@0 value@32"));
    assert_eq!(layout(&class(program, "ns::Packed")), "pad@0:7 across@7:30");
    let diamond = layout(&class(program, "ns::Diamond"));
    assert!(diamond.ends_with(" own@64") && !diamond.contains("Base"), "{diamond}");

    assert_eq!(field("count").kind(), Kind::Int { signed: false });
    assert_eq!(field("middle").kind(), Kind::Int { signed: true });
    assert_eq!(
        ["flag", "letter", "ratio"].map(|name| field(name).kind()),
        [Kind::Bool, Kind::Char, Kind::Float]
    );
    assert_eq!(field("color").kind(), Kind::Enum { signed: true });
    assert_eq!(field("color").enumerators(), [("Red".into(), -1), ("Green".into(), 100)]);
    assert_eq!(class(program, "ns::Wide").enumerators(), [("Top".into(), 1 << 63)]);

    let Kind::Array { element: row, count: Some(2) } = field("grid").kind() else { panic!() };
    assert!(matches!(row.kind(), Kind::Array { count: Some(3), .. }));
    assert_eq!((field("grid").size(), row.size()), (Some(12), Some(6)));
    assert_eq!((field("").kind(), &*field("").name()), (Kind::Union, ""));
    assert_eq!(field("").members()[0].ty.kind(), Kind::Pointer(None));

    let Kind::Pointer(Some(hidden)) = field("hidden").kind() else { panic!() };
    assert_eq!(layout(&program.complete(&hidden).unwrap()), "a@0 secret@32");

    assert_eq!(layout(&class(program, "(anonymous namespace)::Private")), "x@0 y@16");
    for absent in ["(anonymous namespace)::Clash", "Node", "ns::Vec", "ns::Count", "ns::node", ""] {
        assert_eq!(program.class_in(exe(program), absent), None, "{absent}");
    }
}

fn check_templates(program: &Program) {
    let names = node_field(program, "names");
    assert_eq!(names.base_name(), "ns::Vec");
    assert_eq!(names.template_types()[0].name(), "const char *");
    assert_eq!(names.members()[0].ty.base_name(), "ns::Vec::Header");
    let arguments = node_field(program, "pack").template_types();
    assert_eq!(
        arguments.iter().map(Type::size).collect::<Vec<_>>(),
        [Some(8), None, Some(8), Some(8)]
    );

    let as_demangled = [
        ("ns::v1::Vec<char const*, 2u>", "header@0 items@128"),
        ("ns::v1::Vec<char const*, (unsigned int)2>::Header", "begin@0 size@64"),
        ("ns::Tagged<(ns::Color)100, true, -3>", "tag@0"),
        (
            "ns::Pack<unsigned long, void, ns::v1::Vec<long, 1u>*, int (*)(ns::Base const&, ...)>",
            "count@0",
        ),
    ];
    for (name, members) in as_demangled {
        let ty = class(program, name);
        assert_eq!(layout(&ty), members);
        assert_eq!(class(program, &ty.name()), ty);
    }
}

fn check_globals(program: &Program) {
    let globals = [
        ("ns::Node::instances", 11, "int"),
        ("::file_static", 13, "int"),
        ("in_anonymous", 6 << 16 | 5, "(anonymous namespace)::Private"),
        ("hidden", 1, "ns::Hidden"),
    ];
    for (name, value, ty) in globals {
        let global = program.global(name).unwrap_or_else(|| panic!("no {name}"));
        assert_eq!(program.target().u32(global.addr), Ok(value));
        assert_eq!(global.ty.unwrap().name(), ty);
    }
    assert!(program.global("instances").is_none());
}

fn check_frame(program: &Program) {
    let target = program.target();
    let registers = &target.threads()[0].registers;
    let cfa = target.pointer(program.global("cfa").unwrap().addr).ok();
    let variables = program.frame_variables(registers.pc, registers, cfa).into_iter();
    let found: Vec<_> =
        variables.map(|v| (v.name, v.is_argument, v.inline_depth, v.value)).collect();
    let words = |words: &[u64]| Some(words.iter().flat_map(|word| word.to_le_bytes()).collect());
    let expected = [
        ("doubled".to_owned(), true, 0, words(&[42])),
        ("local".to_owned(), false, 0, Some(vec![14, 0, 0, 0])),
        ("pair".to_owned(), true, 1, words(&[21, 22])),
        ("node".to_owned(), true, 1, words(&[program.global("ns::node").unwrap().addr.0])),
    ];
    assert_eq!(found, expected);
}

#[test]
fn lost_registers_give_no_values() {
    let program = Build::new("g++", "-O2").open();
    let pc = program.target().threads()[0].registers.pc;
    let variables = program.frame_variables(pc, &crate::target::Registers::default(), None);
    assert_eq!(variables.iter().map(|variable| &variable.value).collect::<Vec<_>>(), [&None; 4]);
}

#[test]
fn symbols_serve_without_dwarf() {
    let build = Build::new("g++", "-g0");
    let program = build.open();
    assert_eq!(program.debug_source(exe(&program)), None);
    for (name, value) in
        [("ns::Node::instances", 11), ("file_static", 13), ("in_anonymous", 6 << 16 | 5)]
    {
        let global = program.global(name).unwrap();
        assert_eq!((program.target().u32(global.addr), global.ty), (Ok(value), None));
    }

    // Enough rounds for the linear search to give way to the sorted table.
    let pc = program.target().threads()[0].registers.pc;
    for _ in 0..50 {
        let outer = program.symbol_at(pc).unwrap();
        assert_eq!(outer.demangled(), "outer(Pair, ns::Node*)");
        assert_ne!(program.symbol_at(outer.addr + outer.size), Some(outer));
    }
    let in_node = program.symbols_with_prefix(exe(&program), "_ZN2ns4Node9");
    assert_eq!(
        in_node.iter().map(|symbol| &*symbol.name).collect::<Vec<_>>(),
        ["_ZN2ns4Node9instancesE"]
    );
    assert_eq!(super::symbols::demangle("f"), "f");
    let constrained = "_ZNSt4pairIiiEC2IiiQaacl2okITL0__TL0_0_EEntcl2noIS2_S3_EEEEOT_OT0_";
    assert!(
        super::symbols::demangle(constrained).starts_with("std::pair<int, int>::pair<int, int")
    );

    let defines = |module: &&Module| program.symbol_in(module, "__libc_start_main").is_some();
    let definers: Vec<_> = program.target().modules().iter().filter(defines).collect();
    assert!(matches!(definers[..], [libc] if libc.path.ends_with("libc.so.6")));

    let error = classes_of_file(&build.path("bin/app")).err().unwrap();
    assert!(error.to_string().ends_with("has no DWARF; compile it with -g"));
}

#[test]
fn libraries_complete_the_executable() {
    let build = Build::new("g++", "");
    // Using `hidden` from the executable makes the linker copy it there.
    build.shell(
        "g++ -w -g -fPIC -shared -DSECOND fixture.cpp -o bin/libsecond.so
         echo 'extern int hidden; int use() { return hidden; }' | g++ -xc++ -c - -o use.o
         g++ obj/first.o use.o -Lbin -lsecond -Wl,-rpath,'$ORIGIN' -o bin/app",
    );
    let core = crash(Dumper::Kernel, &build.path("bin/app"), &[], 0).core;
    let build = Build { core, ..build };
    let program = build.open();
    let Kind::Pointer(Some(hidden)) = node_field(&program, "hidden").kind() else { panic!() };
    assert_eq!((hidden.kind(), hidden.size()), (Kind::Declaration, None));
    assert_eq!(layout(&program.complete(&hidden).unwrap()), "a@0 secret@32");
    check_globals(&program);

    let library = classes_of_file(&build.path("bin/libsecond.so")).unwrap();
    assert!(library.class("ns::Hidden").is_some());
    assert_eq!(
        library.complete(&hidden).unwrap().size(),
        library.class("ns::Hidden").unwrap().size()
    );
    assert_eq!(classes_of_file(&build.path("bin/app")).unwrap().complete(&hidden), None);
}
