//! The MLIR handles among a frame's arguments and locals, where DWARF locates them.

use crate::debuginfo::{Frame, Kind, Program, Type as CppType};
use crate::ir::{
    Attribute, Block, Context, Entity, Location, Operation, Region, Snapshot, Type, Value,
};
use crate::layout::may_hold_mlir;
use crate::target::Addr;

/// Handle classes have a few bases; the bound is for damaged DWARF.
const MAX_BASES: usize = 12;

pub struct Variable<'c> {
    pub name: String,
    /// As in [`crate::debuginfo::FrameVariable`].
    pub inline_depth: usize,
    pub is_argument: bool,
    /// `None` for a null handle.
    pub entity: Option<Entity<'c>>,
}

#[derive(Clone, Copy)]
enum Handle {
    Operation,
    Region,
    Block,
    Value,
    Type,
    Attribute,
    Location,
}

/// Those that are null or valid. The rest have most likely not been assigned yet.
pub fn of<'c>(snapshot: &'c Snapshot, frame: &Frame) -> Vec<Variable<'c>> {
    let (program, target, at) = (snapshot.program(), snapshot.target(), frame.code_address());
    if !target.module_at(at).is_some_and(may_hold_mlir) {
        return Vec::new();
    }
    let variables = program.frame_variables(at, &frame.registers(), frame.cfa);
    let read = |variable: crate::debuginfo::FrameVariable| {
        let word = Addr(u64::from_le_bytes(*variable.value?.first_chunk()?));
        let (handle, addr) = match variable.ty.kind() {
            Kind::Pointer(Some(pointee)) => match pointee.base_name().as_str() {
                "mlir::Operation" => (Handle::Operation, word),
                "mlir::Region" => (Handle::Region, word),
                "mlir::Block" => (Handle::Block, word),
                _ => (handle_class(program, pointee)?, target.pointer(word).ok()?),
            },
            _ => (handle_class(program, variable.ty)?, word),
        };
        let entity = match addr.non_null() {
            Some(addr) => Some(snapshot.contexts().find_map(|cx| handle.read(cx, addr))?),
            None if variable.is_argument => None,
            None => return None,
        };
        let crate::debuginfo::FrameVariable { name, inline_depth, is_argument, .. } = variable;
        Some(Variable { name, inline_depth, is_argument, entity })
    };
    // The compiler's own, such as those of a range-based `for`, start with `__`.
    variables.into_iter().filter(|it| !it.name.starts_with("__")).filter_map(read).collect()
}

/// The ops that a frame was called with.
pub fn ops<'c>(snapshot: &'c Snapshot, frame: &Frame) -> Vec<Operation<'c>> {
    let op = |variable: Variable<'c>| match variable.entity {
        Some(Entity::Operation(op)) if variable.is_argument => Some(op),
        _ => None,
    };
    of(snapshot, frame).into_iter().filter_map(op).collect()
}

/// What a class wraps, going by its first bases.
fn handle_class(program: &Program, ty: CppType) -> Option<Handle> {
    let base = |ty: &CppType| {
        let members = program.complete(ty)?.members();
        Some(members.into_iter().find(|member| member.is_base)?.ty)
    };
    let is_class = matches!(ty.kind(), Kind::Class | Kind::Declaration);
    std::iter::successors(is_class.then_some(ty), base).take(MAX_BASES).find_map(|ty| {
        Some(match ty.base_name().as_str() {
            "mlir::OpState" | "mlir::Op" => Handle::Operation,
            "mlir::Value" => Handle::Value,
            "mlir::Type" => Handle::Type,
            "mlir::Location" | "mlir::LocationAttr" => Handle::Location,
            "mlir::Attribute" => Handle::Attribute,
            _ => return None,
        })
    })
}

impl Handle {
    fn read(self, cx: &Context, addr: Addr) -> Option<Entity<'_>> {
        let (region, block, value) =
            (Region::new(cx, addr), Block::new(cx, addr), Value::new(cx, addr));
        let (ty, attribute, location) =
            (Type::new(cx, addr), Attribute::new(cx, addr), Location::new(cx, addr));
        match self {
            Self::Operation => Operation::at(cx, addr).ok().map(Entity::Operation),
            Self::Region => region.parent_op().ok()?.map(|_| Entity::Region(region)),
            Self::Block => block.parent_op().ok()?.map(|_| Entity::Block(block)),
            Self::Value => value.kind().is_ok().then_some(Entity::Value(value)),
            Self::Type => ty.storage().is_ok().then_some(Entity::Type(ty)),
            Self::Attribute => attribute.storage().is_ok().then_some(Entity::Attribute(attribute)),
            Self::Location => location.kind().is_ok().then_some(Entity::Location(location)),
        }
    }
}
