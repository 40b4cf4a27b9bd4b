//! The names and options of passes.
//!
//! Only a pass's own code can spell its options, and only while the pass lives. Those of the
//! outermost pipeline last until their batch is printed. Those of a pipeline that a pass runs do
//! not, so one sandbox asks all that the pipeline has yet to run.

use rustc_hash::FxHashMap;

use crate::escape::printable;
use crate::events::Call;
use crate::ir::{self, Context};
use crate::print::{self, Renderer, is_adaptor};
use crate::target::{Addr, Fault, Registers};
use crate::traces::Pass;

/// The most passes of one pipeline that are asked at once.
const LONGEST: u64 = 256;

/// What the passes of one process have in common, by their virtual tables.
#[derive(Default)]
pub struct Classes {
    by_vtable: FxHashMap<Addr, Class>,
    /// By the call that runs the pipeline, and the thread that it runs it on.
    ahead: FxHashMap<u64, FxHashMap<u32, Ahead>>,
}

struct Class {
    is_adaptor: bool,
    /// Without options.
    pass: Pass,
    /// Whether all its objects have those names, as their code shows.
    has_fixed_names: bool,
    has_options: bool,
}

/// What is known of the passes that a pipeline has yet to run.
struct Ahead {
    /// Where the pipeline's list points to the pass that is running.
    slot: Addr,
    passes: FxHashMap<Addr, Pass>,
}

impl Classes {
    /// The pass that `call` has just entered, unless it is an adaptor, and whether its options are
    /// still to be asked for. That can wait if it `lasts` as long as the outermost pipeline.
    pub fn identify(
        &mut self,
        call: &Call,
        registers: &Registers,
        pass: ir::Pass,
        lasts: bool,
        options: print::Options,
    ) -> Result<Option<(Pass, bool)>, Fault> {
        let (cx, runner) =
            (pass.operation().context(), call.parent.as_ref().map_or(call.id, |it| it.id));
        let points_to_pass = |slot: &Addr| cx.target().pointer(*slot) == Ok(pass.addr());
        let slots = || places(registers).filter(points_to_pass);
        // Only while one and the same list is walked are its passes sure to be the same objects.
        let mut ahead = self.ahead.get_mut(&runner).and_then(|threads| threads.remove(&call.tid));
        let is_next = |slot: Addr| places(registers).any(|it| it == slot) && points_to_pass(&slot);
        ahead = ahead.filter(|ahead| is_next(ahead.slot + 8));
        ahead.iter_mut().for_each(|ahead| ahead.slot = ahead.slot + 8);

        let class = self.class(pass, call)?;
        let mut identity = (!class.is_adaptor).then(|| (class.pass.clone(), class.has_options));
        if let Some((known, _)) =
            identity.as_ref().filter(|_| !class.has_fixed_names || !lasts && class.has_options)
        {
            let described =
                ahead.as_mut().and_then(|it| it.passes.remove(&pass.addr())).or_else(|| {
                    let renderer = Renderer::new(options);
                    let is_in_list = |slot: &Addr| {
                        !cx.target()
                            .mapping_at(*slot)
                            .is_some_and(|it| it.range.contains(&call.returns_with))
                    };
                    let slot = slots().find(is_in_list).filter(|_| !lasts);
                    ahead = slot.map(|slot| Ahead {
                        slot,
                        passes: self.following(&renderer, pass, call, slot),
                    });
                    describe(&renderer, cx, pass.addr())
                });
            self.class(pass, call)?.has_options =
                described.as_ref().is_none_or(|it| !it.options.is_empty());
            identity = Some((described.unwrap_or_else(|| unasked(known)), false));
        }
        if let Some(ahead) = ahead {
            self.ahead.entry(runner).or_default().insert(call.tid, ahead);
        }
        Ok(identity)
    }

    /// Says that a call which may have run pipelines has ended.
    pub fn forget(&mut self, call: &Call) {
        self.ahead.remove(&call.id);
    }

    /// Asks the passes after `slot` that may have options. The list's end is not known, but what
    /// lies past it is never run from there.
    fn following(
        &mut self,
        renderer: &Renderer,
        running: ir::Pass,
        call: &Call,
        slot: Addr,
    ) -> FxHashMap<Addr, Pass> {
        let (op, mut passes) = (running.operation(), FxHashMap::default());
        let cx = op.context();
        for addr in (1..LONGEST).map_while(|index| cx.target().pointer(slot + index * 8).ok()) {
            let pass = ir::Pass::new(addr, op);
            let is_known =
                cx.target().pointer(addr).is_ok_and(|it| self.by_vtable.contains_key(&it));
            if !is_known && pass.object().argument().is_none() {
                break;
            }
            if self.class(pass, call).is_ok_and(|class| class.has_options && !class.is_adaptor) {
                let Some(described) = describe(renderer, cx, addr) else { break };
                passes.insert(addr, described);
            }
        }
        passes
    }

    fn class(&mut self, pass: ir::Pass, call: &Call) -> Result<&mut Class, Fault> {
        let vtable = pass.operation().context().target().pointer(pass.addr())?;
        Ok(self.by_vtable.entry(vtable).or_insert_with(|| {
            let (argument, name) = (pass.object().argument(), pass.object().name());
            let has_fixed_names = argument.is_some() && name.is_some();
            let name = name.map(printable).or_else(|| pass.object().class());
            let pass_names = Pass {
                argument: argument.map(printable).unwrap_or_default(),
                name: name.unwrap_or_else(|| print::Line::mark("pass").text),
                options: String::new(),
            };
            let is_adaptor = pass_names.argument.is_empty()
                && is_adaptor(pass.context(), pass.addr(), call.returns_to);
            Class { is_adaptor, pass: pass_names, has_fixed_names, has_options: true }
        }))
    }
}

/// Where a loop over a list may stand: it keeps a pointer, or the list's start and an offset.
fn places(registers: &Registers) -> impl Iterator<Item = Addr> + use<> {
    let general = registers.general;
    let values = move || general.into_iter().flatten();
    let offsets = values().filter(|&it| it > 0 && it < LONGEST * 8 && it % 8 == 0);
    std::iter::once(0).chain(offsets).flat_map(move |by| values().map(move |it| Addr(it) + by))
}

/// A pass whose options are not known.
pub fn unasked(pass: &Pass) -> Pass {
    Pass { options: print::Line::mark("unknown").text, ..pass.clone() }
}

/// Asks the pass itself. If it has no answer, its options get a mark.
pub fn describe(renderer: &Renderer, cx: &Context, pass: Addr) -> Option<Pass> {
    let info = renderer.sandbox(cx)?.pass_info(pass);
    let info = info
        .inspect_err(|failure| log::debug!("the printer of a pass's options {failure}"))
        .ok()?;
    let pipeline = info.pipeline.trim_ascii();
    let start = pipeline.iter().position(|&byte| byte == b'{');
    let options = start.and_then(|start| pipeline[start + 1..].strip_suffix(b"}"));
    Some(Pass {
        argument: printable(&info.argument),
        name: printable(&info.name),
        options: printable(options.unwrap_or_default().trim_ascii()),
    })
}
