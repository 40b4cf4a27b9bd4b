//! lldb's two styles of minidump, of one instant.

use std::process::Command;

use object::{Object, ObjectSection};

use super::*;
use crate::target::{LinkAddr, Module};

const SOURCE: &str = r#"
    #include <dlfcn.h>
    #include <stdlib.h>
    int main() { free(malloc(1)), dlopen("libstdc++.so.6", RTLD_LAZY), abort(); }
"#;

#[test]
fn relocated_data_that_is_left_out_is_worked_out_exactly() {
    let dir = TempDir::new().unwrap();
    let exe = dir.path().join("child");
    testing::compile("cc", SOURCE, &[], &exe);
    let mut lldb = Command::new("lldb-22");
    lldb.current_dir(&dir).args(["--no-lldbinit", "--batch"]);
    lldb.args(["-O", "settings set target.disable-aslr false"]);
    lldb.args(["-O", "settings set symbols.enable-external-lookup false", "-o", "run"]);
    let styles = ["full", "modified-memory"];
    for style in styles {
        lldb.args(["-k", &format!("process save-core --style {style} {style}")]);
    }
    testing::run(lldb.args(["-k", "process kill"]).arg(&exe));
    let [full, partial] = styles.map(|style| open(&dir.path().join(style), &Search::default()));
    assert_eq!(partial.warnings(), []);
    assert_eq!(partial.threads()[0].signal.unwrap().number, libc::SIGABRT);

    for (library, sections) in [("libstdc++", &[".data.rel.ro", ".got"][..]), ("libc.", &[".got"])]
    {
        let is_it = |module: &&Module| module.path.to_string_lossy().contains(library);
        let module = full.modules().iter().find(is_it).unwrap();
        let file = object::File::parse(module.file.as_ref().unwrap().bytes()).unwrap();
        for section in sections.iter().map(|name| file.section_by_name(name).unwrap()) {
            let start = module.to_runtime(LinkAddr(section.address()));
            for at in (0..section.size()).step_by(8).map(|offset| start + offset) {
                assert_eq!(
                    partial.u64(at),
                    full.u64(at),
                    "{library} + {:#x}",
                    at - module.range.start
                );
            }
        }
    }
}
