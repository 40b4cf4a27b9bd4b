//! What a pass is called.

use serde::Serialize;

use super::Renderer;
use super::cxx_name::readable_name;
use crate::escape::printable;
use crate::ir::{Context, PassObject};
use crate::layout::symbols::ADAPTOR;
use crate::sandbox::Failure;
use crate::target::Addr;

const UNNAMED: &str = "<<unnamed>>";

/// The names and options of a pass, escaped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PassName {
    /// Its command-line flag, without the dashes.
    pub argument: Option<String>,
    /// `getName()`, or else its C++ class.
    pub name: Option<String>,
    /// Its flag and options, as `--pass-pipeline` takes them.
    pub pipeline: Option<String>,
    /// What stands between the braces there. `None` unless the pass itself was asked.
    #[serde(skip)]
    pub options: Option<String>,
}

impl PassName {
    /// From the pass's code and RTTI. It runs nothing, and so gives no options.
    pub fn read(cx: &Context, pass: Addr) -> Self {
        let object = PassObject::new(cx, pass);
        let name = object.name().or_else(|| object.class().map(Vec::from));
        Self {
            argument: object.argument().and_then(readable_name),
            name: name.and_then(readable_name),
            ..Self::default()
        }
    }

    /// Asks the pass itself, in the sandbox. `None` if running target code is turned off.
    pub fn ask(cx: &Context, pass: Addr, renderer: &Renderer) -> Option<Result<Self, Failure>> {
        Some(renderer.sandbox(cx)?.pass_info(pass).map(|info| Self {
            options: Some(printable(options_in(&info.pipeline))),
            pipeline: if info.argument.is_empty() { None } else { readable_name(info.pipeline) },
            argument: readable_name(info.argument),
            name: readable_name(info.name),
        }))
    }

    /// [`Self::read`], unless the code of `getArgument()` is not plain enough to read.
    pub fn brief(cx: &Context, pass: Addr, renderer: &Renderer) -> Self {
        match PassObject::new(cx, pass).argument() {
            Some(_) => Self::read(cx, pass),
            None => Self::full(cx, pass, renderer),
        }
    }

    /// [`Self::ask`], or failing that [`Self::read`].
    pub fn full(cx: &Context, pass: Addr, renderer: &Renderer) -> Self {
        match Self::ask(cx, pass, renderer) {
            Some(Ok(name)) => return name,
            Some(Err(failure)) => {
                log::warn!("the options of the pass at {pass} are left out: its code {failure}");
            }
            None => {}
        }
        Self::read(cx, pass)
    }

    /// The shortest thing that tells it from other passes.
    pub fn label(&self) -> &str {
        self.argument.as_deref().or(self.name.as_deref()).unwrap_or(UNNAMED)
    }
}

/// A pass as JSON has it where its options do not matter.
#[derive(Clone, Serialize)]
pub struct NamedPass {
    pub argument: Option<String>,
    pub name: Option<String>,
}

impl From<&PassName> for NamedPass {
    fn from(pass: &PassName) -> Self {
        Self { argument: pass.argument.clone(), name: pass.name.clone() }
    }
}

impl NamedPass {
    pub fn label(&self) -> &str {
        self.argument.as_deref().or(self.name.as_deref()).unwrap_or(UNNAMED)
    }
}

fn options_in(pipeline: &[u8]) -> &[u8] {
    let pipeline = pipeline.trim_ascii();
    let start = pipeline.iter().position(|&byte| byte == b'{');
    let options = start.and_then(|start| pipeline[start + 1..].strip_suffix(b"}"));
    options.unwrap_or_default().trim_ascii()
}

/// Whether `pass` only runs other passes on nested ops. `runner` is an address in the code that
/// runs it.
pub fn is_adaptor(cx: &Context, pass: Addr, runner: Addr) -> bool {
    /// The size of the code in Pass.cpp, generously.
    const SAME_FILE: u64 = 64 << 10;
    let (program, object) = (cx.program(), PassObject::new(cx, pass));
    let destructor = program.virtual_function(pass, 0).unwrap_or_default();
    let by_symbol = || Some(program.symbol_at(destructor)?.name);
    match object.name().and_then(readable_name).or_else(|| object.class()).or_else(by_symbol) {
        Some(name) => name.contains(ADAPTOR),
        // With no name of any kind: the adaptor is the one pass that is defined beside the runner.
        None => {
            object.argument().is_some_and(|argument| argument.is_empty())
                && destructor.0.abs_diff(runner.0) < SAME_FILE
        }
    }
}
