//! The `{-# dialect_resources: ... #-}` section, which holds the data of `dense_resource`s.

use std::io::{self, Write};

use super::bulk::Constants;
use super::emit::Emitter;
use super::term::Printer;
use super::{Fidelity, Options, Renderer};
use crate::ir::{Context, Operation, Resource};

/// Those that `root` and the ops in it use, in the order of the text.
pub fn resources_in(root: Operation<'_>) -> Vec<Resource<'_>> {
    Constants::of(root, Options::default()).resources
}

impl Renderer {
    /// Writes `builtin: {...}` for those of `resources` that have data, indented to stand in
    /// `dialect_resources`.
    pub fn builtin_resources<'c>(
        &'c self,
        cx: &'c Context,
        resources: &[Resource<'c>],
        mut out: &mut dyn Write,
    ) -> io::Result<Fidelity> {
        let mut printer = Printer::new(self, cx);
        printer.builtin_resources(resources);
        let mut emitter = Emitter::new(cx.target(), &mut out);
        emitter.write(&printer.out)?;
        emitter.finish()
    }
}

impl<'c> Printer<'c> {
    /// The whole section, as it follows a root, if any of `resources` has data.
    pub fn resource_section(&mut self, resources: &[Resource<'c>]) {
        if resources.iter().any(|resource| !matches!(resource.blob(), Ok(None))) {
            self.out.text("\n{-#\n  dialect_resources: {\n");
            self.builtin_resources(resources);
            self.out.text("  }\n#-}\n");
        }
    }

    fn builtin_resources(&mut self, resources: &[Resource<'c>]) {
        let mut separator = "";
        self.out.text("    builtin: {");
        for resource in resources {
            let Some(blob) = resource.blob().transpose() else { continue };
            self.out.display(format_args!("{separator}\n      "));
            self.resource_key(&resource.key, None);
            self.out.text(": ");
            self.or_mark(|p| {
                // The alignment comes first, as four little-endian bytes.
                let (data, alignment) = blob?;
                p.out.display(format_args!("\"0x{:08X}", (alignment as u32).swap_bytes()));
                p.out.hex(&data);
                p.out.push(b'"');
                Ok(())
            });
            separator = ",";
        }
        self.out.text("\n    }\n");
    }
}
