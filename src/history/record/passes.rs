//! The names and options of passes.

use rustc_hash::FxHashMap;

use crate::escape::printable;
use crate::history::trace::Pass;
use crate::ir::{self, Context};
use crate::print::{self, Renderer};
use crate::target::Addr;
use crate::triage::is_adaptor;

/// What the passes of one process have in common, by their virtual tables.
#[derive(Default)]
pub struct Classes(FxHashMap<Addr, Class>);

struct Class {
    is_adaptor: bool,
    /// Without options.
    pass: Pass,
    /// Whether all its objects have those names, as their code shows.
    has_fixed_names: bool,
    has_options: bool,
}

impl Classes {
    /// The pass, unless it is an adaptor, and whether its options are still to be asked for. That
    /// can wait if it `lasts` as long as the outermost pipeline.
    pub fn identify(
        &mut self,
        pass: ir::Pass,
        runner: Addr,
        lasts: bool,
        options: print::Options,
    ) -> Option<(Pass, bool)> {
        let cx = pass.operation().context();
        let class = self.0.entry(cx.target().pointer(pass.addr()).ok()?).or_insert_with(|| {
            let (argument, name) = (pass.argument(), pass.name());
            Class {
                is_adaptor: is_adaptor(pass, runner),
                has_fixed_names: argument.is_some() && name.is_some(),
                has_options: true,
                pass: Pass {
                    argument: argument.map(printable).unwrap_or_default(),
                    name: name
                        .map(printable)
                        .or_else(|| pass.class())
                        .unwrap_or_else(|| print::Line::mark("pass").text),
                    options: String::new(),
                },
            }
        });
        if class.is_adaptor {
            return None;
        }
        if class.has_fixed_names && (lasts || !class.has_options) {
            return Some((class.pass.clone(), class.has_options));
        }
        let described = describe(&Renderer::new(options), cx, pass.addr());
        class.has_options = described.as_ref().is_none_or(|pass| !pass.options.is_empty());
        Some((described.unwrap_or_else(|| unasked(&class.pass)), false))
    }
}

/// A pass whose options are not known.
pub fn unasked(pass: &Pass) -> Pass {
    Pass { options: print::Line::mark("unknown").text, ..pass.clone() }
}

/// Asks the pass itself.
pub fn describe(renderer: &Renderer, cx: &Context, pass: Addr) -> Option<Pass> {
    let info = renderer.sandbox(cx)?.pass_info(pass).ok()?;
    let pipeline = info.pipeline.trim_ascii();
    let start = pipeline.iter().position(|&byte| byte == b'{');
    let options = start.and_then(|start| pipeline[start + 1..].strip_suffix(b"}"));
    Some(Pass {
        argument: printable(&info.argument),
        name: printable(&info.name),
        options: printable(options.unwrap_or_default().trim_ascii()),
    })
}
