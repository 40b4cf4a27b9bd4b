//! Bundles, both ours and malformed ones.

use tar::EntryType;

use super::*;
use crate::target::Core;

#[test]
fn a_bundle_opens_without_the_original_files() {
    let fixture = Fixture::new();
    let (crash, known) = fixture.crash(Dumper::Kernel);
    let (renamed, bundle) = (fixture.elsewhere("renamed"), fixture.elsewhere("crash.bundle"));
    let debug_files = [fixture.elsewhere("renamed.dwp"), fixture.elsewhere("child.debug")];
    fs::rename(&fixture.exe, &renamed).unwrap();
    fs::write(&debug_files[0], "package").unwrap();
    fs::write(&debug_files[1], "linked").unwrap();
    let core = Core::open(&crash.core, &with_exe(&renamed)).unwrap();

    for input in [&crash.core, &renamed, &debug_files[0]] {
        let before = fs::read(input).unwrap();
        let error = core.write_bundle(&debug_files, &[], input).unwrap_err();
        assert_has(&error.to_string(), "one of the files to be packed");
        assert!(fs::read(input).unwrap() == before);
    }
    let unread = core.write_bundle(&debug_files, &[], &bundle).unwrap();
    core.stream(known.mapped..known.mapped + 1, &mut |_, _| true);
    let packed = core.write_bundle(&debug_files, &[], &bundle).unwrap();
    assert_eq!(packed.len(), unread.len() + 1);
    assert!(packed.contains(&renamed));
    fs::remove_dir_all(fixture.exe.parent().unwrap()).unwrap();
    fs::remove_file(renamed).unwrap();

    let target = open(&bundle, &Search::default());
    known.check(&*target);
    assert_eq!(text(&*target, known.mapped), "mapped data");
    let root = target.root().unwrap().to_owned();
    let files: Vec<_> = target.modules().iter().map(|it| it.file.clone().unwrap()).collect();
    assert!(files.iter().all(|it| it.path.starts_with(&root) || it.path == Path::new("[vdso]")));
    assert_eq!(fs::read(files[0].path.with_file_name("child.dwp")).unwrap(), b"package");
    assert_eq!(fs::read(files[0].path.with_file_name("child.debug")).unwrap(), b"linked");
    drop(target);
    assert!(!root.exists());

    let bytes = fs::read(&bundle).unwrap();
    fs::write(&bundle, &bytes[..bytes.len() / 2]).unwrap();
    assert_has(&refusal(&bundle, &Search::default()), "is damaged");
}

#[test]
fn members_cannot_leave_the_unpacking_directory() {
    let dir = TempDir::new().unwrap();
    let (bundle, outside) = (dir.path().join("bundle"), dir.path().join("outside"));
    let outside_name = outside.to_str().unwrap();
    let refuse = |manifest: &str, kind, name: &str, link: &str| {
        let mut archive = tar::Builder::new(Vec::new());
        for (kind, name, bytes) in
            [(EntryType::Regular, "irdump-bundle", manifest), (kind, name, "")]
        {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_link_name_literal(link).unwrap();
            header.set_entry_type(kind);
            header.set_size(bytes.len() as u64);
            header.set_cksum();
            archive.append(&header, bytes.as_bytes()).unwrap();
        }
        fs::write(&bundle, archive.into_inner().unwrap()).unwrap();
        refusal(&bundle, &Search::default())
    };
    let sibling = format!("root/../{}/outside", dir.path().file_name().unwrap().display());
    for (kind, name, link) in [
        (EntryType::Regular, outside_name, ""),
        (EntryType::Regular, &sibling, ""),
        (EntryType::Symlink, "root/link", outside_name),
        (EntryType::Link, "root/link", bundle.to_str().unwrap()),
        (EntryType::Fifo, "root/fifo", ""),
    ] {
        assert_has(&refuse("1\n", kind, name, link), "is not a plain file under root/");
        assert!(!outside.exists());
    }
    assert_has(&refuse("2\n", EntryType::Regular, "core", ""), "bundle of format 2");
}
