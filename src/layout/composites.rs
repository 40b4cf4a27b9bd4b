//! The C++ classes that hold handles, or stand for a place in the IR, and how to read each.
//!
//! LLVM's containers are templates, so a program that uses one describes it, and its members are
//! found by name. MLIR's own classes may be only declared, and have their offsets here.

use super::handles::{Container, CxxType, HandleClass, HandleKind, split_template};
use super::llvm::{Containers, DenseMap};

/// A key, a value or a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Handle(HandleKind, Option<Container>),
    Integer { bytes: u8, is_signed: bool },
}

/// An element of a set, or a key and its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub key: Part,
    /// With its offset.
    pub value: Option<(u32, Part)>,
    pub stride: u32,
}

/// What the elements of a range of uses are shown as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UseAs {
    Operand,
    User,
}

/// How to read an object. Each `at` is an offset in it. `containers` is `None` where the class that
/// would tell is only declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Composite {
    /// A `DenseMap`.
    Table {
        at: u32,
        containers: Option<Containers>,
        entry: Entry,
    },
    /// A `SmallDenseMap`, which holds this many buckets itself.
    SmallTable {
        at: u32,
        entry: Entry,
        inline: u32,
    },
    /// A `SmallVector` of entries.
    Vector {
        at: u32,
        entry: Entry,
    },
    /// A `SmallPtrSet`.
    PointerSet {
        element: Part,
    },
    /// An `IRMapping`: tables of values, blocks and, since MLIR 16, ops.
    Mapping {
        tables: u32,
        containers: Option<Containers>,
    },
    /// All that matters of it is this member.
    Member {
        at: u32,
        part: Part,
    },
    /// A `FailureOr`, with the offset of the flag that says that it holds the part.
    FailureOr {
        flag: u32,
        part: Part,
    },
    LogicalResult,
    Builder,
    InsertPoint,
    OperationState,
    MutableOperands,
    Integer,
    Float,
    /// It points to an op, or to the end of a block.
    OpIterator {
        at: u32,
    },
    BlockIterator,
    /// Two `Block::iterator`s.
    OpRange,
    /// Two `Region::OpIterator`s.
    RegionOpRange,
    /// The `iplist` in a block.
    OpList,
    /// The `iplist` in a region.
    BlockList,
    /// Two `ValueUseIterator`s.
    Uses(UseAs),
    /// Two `ResultRange::UseIterator`s.
    ResultUses(UseAs),
}

/// `mlir::OperationState` after its location and name: `SmallVector`s of values, types and named
/// attributes.
pub const STATE_OPERANDS: u64 = 16;
pub const STATE_TYPES: u64 = 64;
pub const STATE_ATTRIBUTES: u64 = 112;
/// `Region::OpIterator` is a region, a block and then the op.
pub const REGION_ITERATOR_OP: u32 = 16;
pub const REGION_ITERATOR_SIZE: u64 = 24;
/// The table in a `SymbolTable`, after its op.
const SYMBOLS: u32 = 8;

/// `OpBuilder` has its context first, or after a rewriter's vtable pointer. Its block and its
/// insertion point follow that in MLIR 15, and follow its listener since.
pub const BUILDER_CONTEXT: [u64; 2] = [0, 8];
pub const BUILDER_BLOCK_AFTER_CONTEXT: [u64; 2] = [16, 8];

const BUILDERS: [&str; 6] = [
    "mlir::OpBuilder",
    "mlir::ImplicitLocOpBuilder",
    "mlir::RewriterBase",
    "mlir::PatternRewriter",
    "mlir::IRRewriter",
    "mlir::ConversionPatternRewriter",
];

impl Entry {
    pub const fn of_pointers(key: HandleKind, value: HandleKind) -> Self {
        let value = Some((8, Part::Handle(value, None)));
        Self { key: Part::Handle(key, None), value, stride: 16 }
    }

    /// Of a container whose first template arguments are the key and, if `has_value`, the value.
    fn of(container: &impl CxxType, has_value: bool) -> Option<Self> {
        // A table's empty buckets are told by a key that is no pointer.
        let (key @ Part::Handle(_, None), key_size) = Part::of(&container.template_argument(0)?)?
        else {
            return None;
        };
        if !has_value {
            return Some(Self { key, value: None, stride: key_size });
        }
        let (value, size) = Part::of(&container.template_argument(1)?)?;
        Some(Self {
            key,
            value: Some((key_size, value)),
            stride: (key_size + size).next_multiple_of(8),
        })
    }
}

impl Part {
    /// With its size.
    fn of(ty: &impl CxxType) -> Option<(Self, u32)> {
        let name = ty.name();
        let is_integer_word =
            |word| ["signed", "unsigned", "char", "short", "int", "long", "bool"].contains(&word);
        if !name.is_empty() && name.split(' ').all(is_integer_word) {
            let bytes = u8::try_from(ty.size()?).ok().filter(|&bytes| bytes <= 8)?;
            let is_signed = !name.contains("unsigned") && name != "bool";
            return Some((Self::Integer { bytes, is_signed }, bytes.into()));
        }
        let class = HandleClass::shown(ty).filter(|it| it.is_plain() && it.is_certain())?;
        let size = ty.size().or(class.container.is_none().then_some(class.words() as u64 * 8))?;
        Some((Self::Handle(class.kind, class.container), size.try_into().ok()?))
    }
}

impl Composite {
    pub(super) fn of(ty: &impl CxxType, name: &str) -> Option<Self> {
        let (template, arguments) = split_template(name);
        Some(match template {
            "llvm::DenseMap" => Self::table(ty, 0, Entry::of(ty, true)?)?,
            "llvm::SmallDenseMap" => Self::small_table(ty, 0, Entry::of(ty, true)?)?,
            "llvm::DenseSet" | "llvm::SmallDenseSet" => {
                let (at, table) = member(ty, "TheMap")?;
                match template {
                    "llvm::DenseSet" => Self::table(&table, at, Entry::of(ty, false)?)?,
                    _ => Self::small_table(&table, at, Entry::of(ty, false)?)?,
                }
            }
            "llvm::MapVector" | "llvm::SmallMapVector" => {
                Self::vector(member(ty, "Vector")?, Entry::of(ty, true)?)?
            }
            "llvm::SetVector" | "llvm::SmallSetVector" => {
                Self::vector(member(ty, "vector_")?, Entry::of(ty, false)?)?
            }
            "llvm::SmallPtrSet" | "llvm::SmallPtrSetImpl" => {
                let element = Entry::of(ty, false).filter(|entry| entry.stride == 8)?.key;
                Self::PointerSet { element }
            }
            "mlir::IRMapping" => Self::mapping(ty, 3),
            "mlir::BlockAndValueMapping" => Self::mapping(ty, 2),
            "mlir::SymbolTable" => Self::Table {
                at: SYMBOLS,
                containers: member(ty, "symbolTable").and_then(|(_, table)| containers_of(&table)),
                entry: Entry::of_pointers(HandleKind::Attribute, HandleKind::Operation),
            },
            "llvm::FailureOr" | "mlir::FailureOr" => {
                let (part, flag) = Part::of(&ty.template_argument(0)?)?;
                Self::FailureOr { flag, part }
            }
            "llvm::LogicalResult" | "mlir::LogicalResult" => Self::LogicalResult,
            "llvm::ParseResult" | "mlir::ParseResult" => Self::LogicalResult,
            "mlir::OpBuilder::InsertPoint" => Self::InsertPoint,
            "mlir::OperationState" => Self::OperationState,
            "mlir::MutableOperandRange" => Self::MutableOperands,
            "llvm::APInt" => Self::Integer,
            "llvm::APFloat" => Self::Float,
            "mlir::Region::OpIterator" => Self::OpIterator { at: REGION_ITERATOR_OP },
            "llvm::ilist_iterator" => match list_element(name)? {
                HandleKind::Operation => Self::OpIterator { at: 0 },
                _ => Self::BlockIterator,
            },
            "llvm::iplist" => match arguments.trim() {
                "mlir::Operation" => Self::OpList,
                "mlir::Block" => Self::BlockList,
                _ => return None,
            },
            "llvm::iterator_range" => Self::range(arguments.trim())?,
            _ if BUILDERS.contains(&template) => Self::Builder,
            _ if template.ends_with("Adaptor") => {
                let (at, operands) = member(ty, "odsOperands")?;
                Self::Member { at, part: Part::of(&operands)?.0 }
            }
            _ if template.ends_with("Rewriter") || template.ends_with("Builder") => {
                bases(ty).find(|base| BUILDERS.contains(&&*base.name())).map(|_| Self::Builder)?
            }
            _ => return None,
        })
    }

    fn table(table: &impl CxxType, at: u32, entry: Entry) -> Option<Self> {
        Some(Self::Table { at, containers: containers_of(table), entry })
    }

    fn mapping(ty: &impl CxxType, tables: u32) -> Self {
        let plain_size = u64::from(tables) * DenseMap::FIELDS_SIZE as u64;
        let containers = ty.size().map(|size| Containers { has_epoch: size > plain_size });
        Self::Mapping { tables, containers }
    }

    fn small_table(table: &impl CxxType, at: u32, entry: Entry) -> Option<Self> {
        let (start, storage) = member(table, "storage")?;
        let inline = u32::try_from(storage.size()?).ok()? / entry.stride;
        // Two counts come before its storage.
        Some(Self::SmallTable { at: at + start.checked_sub(8)?, entry, inline })
    }

    fn vector((at, vector): (u32, impl CxxType), entry: Entry) -> Option<Self> {
        vector.name().starts_with("llvm::SmallVector<").then_some(Self::Vector { at, entry })
    }

    fn range(iterator: &str) -> Option<Self> {
        let (of, arguments) = match split_template(iterator) {
            ("mlir::ValueUserIterator", uses) => {
                (UseAs::User, uses.strip_suffix(", mlir::OpOperand")?)
            }
            _ => (UseAs::Operand, iterator),
        };
        Some(match arguments {
            "mlir::ValueUseIterator<mlir::OpOperand>" => Self::Uses(of),
            "mlir::ResultRange::UseIterator" => Self::ResultUses(of),
            "mlir::Region::OpIterator" => Self::RegionOpRange,
            _ => {
                // The last two arguments say whether it runs backwards, and whether it is const.
                let is_forward =
                    [", false, false>", ", false, true>"].iter().any(|it| iterator.ends_with(it));
                let is_of_ops = list_element(iterator)? == HandleKind::Operation;
                (is_forward && is_of_ops).then_some(Self::OpRange)?
            }
        })
    }
}

/// What an `ilist_iterator` points to.
fn list_element(iterator: &str) -> Option<HandleKind> {
    let options =
        iterator.strip_prefix("llvm::ilist_iterator<llvm::ilist_detail::node_options<")?;
    match options.split(',').next()? {
        "mlir::Operation" => Some(HandleKind::Operation),
        "mlir::Block" => Some(HandleKind::Block),
        _ => None,
    }
}

/// Of the build that has this `DenseMap`.
fn containers_of(table: &impl CxxType) -> Option<Containers> {
    Some(Containers { has_epoch: member(table, "Buckets")?.0 > 0 })
}

fn bases<T: CxxType>(ty: &T) -> impl Iterator<Item = T> + use<T> {
    const MAX_BASES: usize = 16;
    std::iter::successors(ty.first_base(), T::first_base).take(MAX_BASES)
}

/// A member of `ty` or of its first bases, which lie at its start, with its offset.
fn member<T: CxxType>(ty: &T, name: &str) -> Option<(u32, T)> {
    let (at, member) = ty.member(name).or_else(|| bases(ty).find_map(|base| base.member(name)))?;
    Some((at.try_into().ok()?, member))
}
