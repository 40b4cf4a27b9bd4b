//! The `{-# dialect_resources: ... #-}` section, which holds the data of `dense_resource`s.

use std::io::{self, Write};

use super::emit::Emitter;
use super::term::Printer;
use super::{Fidelity, Renderer};
use crate::ir::{Context, Resource};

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
        let mut separator = "";
        printer.out.text("    builtin: {");
        for resource in resources {
            let Some(blob) = resource.blob().transpose() else { continue };
            printer.out.display(format_args!("{separator}\n      "));
            printer.resource_key(&resource.key, None);
            printer.out.text(": ");
            printer.or_mark(|p| {
                // The alignment comes first, as four little-endian bytes.
                let (data, alignment) = blob?;
                p.out.display(format_args!("\"0x{:08X}", (alignment as u32).swap_bytes()));
                p.out.hex(&data);
                p.out.push(b'"');
                Ok(())
            });
            separator = ",";
        }
        printer.out.text("\n    }\n");
        let mut emitter = Emitter::new(cx.target(), &mut out);
        emitter.write(&printer.out)?;
        emitter.finish()
    }
}
