//! What the EXPR of a command stands for.
//!
//! The debugger evaluates C++. Two things are ours: the IR's own names, and the steps from a handle
//! to its children, for which the debugger would have to call the program.

use super::children::handle_of;
use super::{Error, Node, Session};
use crate::api::Stop;
use crate::discover::looks_freed;
use crate::ir::{Block, Entity, Handle, Operation, Referent, Region, Value};
use crate::layout::{Access, HandleKind};
use crate::print::Renderer;

impl Session {
    /// This must come before the stop is entered: the user's expression may run the target.
    pub fn evaluate(&mut self, expression: &str) -> Result<Node, Error> {
        // Anything but a variable may have effects, and must be evaluated only once.
        let is_path = (expression.replace("->", ".").chars())
            .all(|c| c.is_alphanumeric() || "_.:[]%^@#$".contains(c));
        let is_ours = expression.starts_with(['%', '^', '@']);
        // A symbol's name may have dots.
        let named = is_ours.then(|| self.ir_name(expression));
        if !matches!(named, Some(Ok(_)))
            && is_path
            && let Some((base, step)) = last_step(expression)
        {
            match self.evaluate(base).and_then(|base| self.step(&base, step)) {
                Err(_) if !is_ours => {}
                child => return child.map_err(|why| why.about(expression)),
            }
        }
        let handle = named.unwrap_or_else(|| {
            self.debugger.evaluate(expression)?.map(|node| node.handle).ok_or_else(|| {
                Error(format!(
                    "{expression} is not an MLIR handle, nor the address of an MLIR object"
                ))
            })
        });
        handle.map(Node::new)
    }

    pub fn evaluate_any(&mut self, expression: &str) -> Result<Option<Node>, Error> {
        (!expression.is_empty()).then(|| self.evaluate(expression)).transpose()
    }

    fn step(&mut self, base: &Node, step: &str) -> Result<Node, Error> {
        // A pointer to an unknown class has members of its own, and one to a list is an array.
        let class = base.handle.class;
        let is_unknown = class.kind == HandleKind::Address && class.composite.is_none();
        if is_unknown || class.access == Access::Pointer && step.starts_with('[') {
            return Err(Error::of("not an MLIR handle"));
        }
        self.at_stop(|stop| base.child(stop.snapshot(), step))
    }

    fn ir_name(&mut self, name: &str) -> Result<Handle, Error> {
        let (listed, here, is_custom) = (self.listed, self.here(), self.is_custom);
        self.at_stop(|stop| {
            let listed = listed.and_then(|addr| stop.snapshot().operation(addr));
            let listed = listed.filter(|&op| !looks_freed(op));
            let renderer = super::renderer(stop, is_custom || listed.is_some());
            let near = listed.or_else(|| here.place(stop).focus());
            let entity = match near {
                _ if name.starts_with('@') => Entity::Operation(symbol(stop, name, near)?),
                Some(near) => local(name, near, &renderer)?,
                None => {
                    return Err(Error(format!("{name} of which function? `mlir list` one first")));
                }
            };
            handle_of(&Referent::Entity(entity)).ok_or_else(|| Error::of("not an MLIR handle"))
        })
    }
}

/// `a.b` and `c` of `a.b.c` or `a.b->c`; `a` and `[1]` of `a[1]`.
fn last_step(expression: &str) -> Option<(&str, &str)> {
    let at = expression.rfind(['.', '>', '[']).filter(|&at| at > 0)?;
    let (base, step) = expression.split_at(at);
    Some((base.trim_end_matches('-'), step.trim_start_matches(['.', '>'])))
}

/// The root around `near` is tried first, which spares a search of the heap.
fn symbol<'s>(
    stop: &'s Stop,
    name: &str,
    near: Option<Operation<'s>>,
) -> Result<Operation<'s>, Error> {
    let root = near.and_then(|op| op.ancestors().last());
    match root.map(|root| root.find_symbol(name.as_bytes())).as_deref() {
        Some(&[only]) => Ok(only),
        _ => Ok(stop.symbol(name)?.inner),
    }
}

/// The value or block that has this name in the function around `near`.
fn local<'c>(name: &str, near: Operation<'c>, renderer: &Renderer) -> Result<Entity<'c>, Error> {
    let function = near.enclosing_function();
    let regions = |op: Operation<'c>| op.regions().into_iter().flatten();
    let find = |region: Region<'c>| match name.strip_prefix("^bb") {
        Some(number) => region.blocks().nth(number.parse().ok()?)?.ok().map(Entity::Block),
        None => {
            let mut values = region.blocks().flatten().flat_map(values_of);
            values.find(|&value| renderer.value_name(value) == name).map(Entity::Value)
        }
    };
    // Regions that lie side by side reuse their names, so those around the op come first.
    let around = near.ancestors().take_while(|&op| op != function);
    if let Some(found) = around.filter_map(|op| op.block()?.parent().ok()?).find_map(find) {
        return Ok(found);
    }
    let found: Vec<_> = function.walk().flat_map(regions).filter_map(find).collect();
    match found[..] {
        [only] => Ok(only),
        [] => Err(Error(format!("{} has no {name}", crate::triage::title(function)))),
        [first, ..] if regions(function).find_map(find).is_some() => Ok(first),
        _ => Err(Error(format!("{} regions have a {name}; `mlir list` an op in one", found.len()))),
    }
}

fn values_of(block: Block<'_>) -> impl Iterator<Item = Value<'_>> {
    let results = block.operations().flatten().flat_map(|op| op.results().into_iter().flatten());
    block.arguments().unwrap_or_default().into_iter().chain(results)
}
