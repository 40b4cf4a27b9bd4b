//! The layout of the IR as plain numbers, and what is read with them alone.
//!
//! The agent is compiled with this file too, so it uses nothing but `core`.

/// `mlir::detail::ValueImpl::Kind`. Those below are the numbers of inline results.
pub const OUT_OF_LINE: u64 = 6;
pub const BLOCK_ARGUMENT: u64 = 7;

/// Smaller words among an op's properties are numbers.
pub const LOWEST_POINTER: u64 = 1 << 16;

/// `mlir::Pattern` (PatternMatch.h).
pub mod pattern {
    /// Where it lies in a `RewritePattern`: after the pointer to the virtual table.
    pub const IN_REWRITE_PATTERN: u64 = 8;
    pub const ROOT_VALUE: u64 = 0;
    pub const ROOT_KIND: u64 = 8;
    /// With a flag in its low bits.
    pub const CONTEXT: u64 = 16;
    pub const DEBUG_NAME: u64 = 56;
    /// `FnPattern::implFn`, from the start of the `RewritePattern`, which it follows.
    pub const FUNCTION: u64 = 96;
    /// The `RootKind` of a pattern for one op name, and the number of kinds.
    pub const KIND_OPERATION_NAME: u32 = 1;
    pub const KINDS: u32 = 4;
}

/// `llvm::Twine` (Twine.h): two children, and then a byte for the kind of each.
pub mod twine {
    pub const CHILD_SIZE: u64 = 16;
    pub const KINDS: u64 = 32;
    pub const EMPTY: u8 = 1;
    pub const TWINE: u8 = 2;
    pub const C_STRING: u8 = 3;
    /// A pointer and a length. The second kind is a literal's.
    pub const SPAN: u8 = 5;
    pub const LITERAL: u8 = 6;
}

/// The indices of the `function_ref`s among the argument words of
/// `PatternApplicator::matchAndRewrite`. Only the first fits in registers.
pub mod applicator {
    pub const CAN_APPLY: usize = 3;
    pub const ON_FAILURE: usize = 6;
    pub const ON_SUCCESS: usize = 8;
}

/// `mlir::ValueRange` (ValueRange.h) is a count after a pointer, whose tag says what it points to.
pub mod value_range {
    pub const TAG: u64 = 6;
    pub const VALUES: u64 = 0;
    pub const OPERANDS: u64 = 2;
    pub const RESULTS: u64 = 4;
}

/// The index of `notifyMatchFailure` in the virtual table of a rewriter's listener.
pub const NOTIFY_MATCH_FAILURE: u64 = 11;

/// The second word of a listener that is a rewriter's, and not just a builder's.
pub const REWRITER_LISTENER: u64 = 1;

/// Where a `SmallVector` of pointers keeps its 32-bit size.
pub const SMALL_VECTOR_SIZE: u64 = 8;

/// A bit field.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bits {
    pub offset: u64,
    pub shift: u64,
    pub mask: u64,
}

/// Offsets, unless they are called sizes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FlatLayout {
    pub op_size: u64,
    /// An op's and a block's links, which are the previous and then the next.
    pub op_node: u64,
    pub op_block: u64,
    pub op_location: u64,
    pub op_name: u64,
    pub op_attributes: u64,
    pub results: Bits,
    pub successors: Bits,
    pub regions: Bits,
    pub has_operands: Bits,
    pub property_words: Bits,

    pub storage_size: u64,
    pub operand_count: Bits,
    pub operand_capacity: Bits,
    pub operands: u64,
    pub operand_size: u64,
    pub operand_owner: u64,
    pub operand_value: u64,
    pub successor_size: u64,
    pub successor_block: u64,

    pub region_size: u64,
    pub region_blocks: u64,
    pub region_container: u64,
    pub block_size: u64,
    pub block_node: u64,
    pub block_parent: u64,
    pub block_operations: u64,
    pub block_arguments: u64,

    pub value_first_use: u64,
    pub value_type: u64,
    pub inline_result_size: u64,
    pub out_of_line_result_size: u64,
    pub out_of_line_index: u64,
    pub argument_size: u64,
    pub argument_location: u64,

    /// From an attribute to its `AbstractAttribute`, and from that to its dialect.
    pub abstract_attribute: u64,
    pub attribute_dialect: u64,
    /// In a rewriter. Zero before MLIR 19, whose release builds drop a pattern's reason.
    pub listener: u64,
}

/// Reads the word at an address.
pub trait ReadWord: Fn(u64) -> u64 + Copy {}
impl<F: Fn(u64) -> u64 + Copy> ReadWord for F {}

/// Where the parts of one op lie, and how many there are of each.
#[derive(Clone, Copy)]
pub struct OpParts {
    pub results: u64,
    pub operands: (u64, u64),
    pub property_words: (u64, u64),
    pub successors: (u64, u64),
    pub regions: (u64, u64),
}

/// Hashes of what an op is, apart from its regions and its place.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest {
    /// Of its attributes, properties and result types, and of how many operands it has.
    pub own: u64,
    /// Of its operands and successors, in their order and in any.
    pub operands: u64,
    pub operand_set: u64,
}

/// Adds a word to a hash.
#[inline]
pub fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word ^ 0x2d35_8dcc_aa6c_78a5) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

impl Bits {
    #[inline]
    pub fn of(self, read: impl ReadWord, object: u64) -> u64 {
        read(object.wrapping_add(self.offset)) >> self.shift & self.mask
    }
}

impl FlatLayout {
    /// How far before an op its first `count` results reach.
    #[inline]
    pub fn results_size(&self, count: u64) -> u64 {
        let later = count.saturating_sub(OUT_OF_LINE).wrapping_mul(self.out_of_line_result_size);
        later.wrapping_add(count.min(OUT_OF_LINE) * self.inline_result_size)
    }

    /// Tells the context of an op with this location from every other that lives: the dialect of
    /// that attribute.
    pub fn context_token(&self, read: impl ReadWord, location: u64) -> u64 {
        read(read(location + self.abstract_attribute) + self.attribute_dialect)
    }

    #[inline]
    pub fn parts(&self, read: impl ReadWord, op: u64) -> OpParts {
        let (storage, has_operands) = (op + self.op_size, self.has_operands.of(read, op) != 0);
        let properties = storage + u64::from(has_operands) * self.storage_size;
        let words = self.property_words.of(read, op);
        let successors = (properties + words * 8, self.successors.of(read, op));
        OpParts {
            results: self.results.of(read, op),
            operands: match has_operands {
                true => (read(storage + self.operands), self.operand_count.of(read, storage)),
                false => (0, 0),
            },
            property_words: (properties, words),
            successors,
            regions: (successors.0 + successors.1 * self.successor_size, self.regions.of(read, op)),
        }
    }

    #[inline]
    pub fn digest(&self, read: impl ReadWord, op: u64, parts: &OpParts) -> Digest {
        /// Bounds the time that a damaged count takes.
        const MOST: u64 = 1 << 20;
        let each = |(first, count): (u64, u64), size: u64, field: u64| {
            (0..count.min(MOST)).map(move |index| read(first.wrapping_add(index * size + field)))
        };
        let mut own = each(parts.property_words, 8, 0).fold(read(op + self.op_attributes), mix);
        for count in 1..=parts.results.min(MOST) {
            own = mix(own, read(op.wrapping_sub(self.results_size(count)) + self.value_type));
        }
        let mut digest = Digest { own: mix(own, parts.operands.1), operands: 0, operand_set: 0 };
        let values = each(parts.operands, self.operand_size, self.operand_value);
        for used in values.chain(each(parts.successors, self.successor_size, self.successor_block))
        {
            digest.operands = mix(digest.operands, used);
            digest.operand_set = digest.operand_set.wrapping_add(mix(0, used));
        }
        digest
    }
}

impl Digest {
    /// Whether the op was changed itself, and not merely given the replacements of its operands.
    pub fn is_rewritten_as(self, now: Self) -> bool {
        self.own != now.own || self.operands != now.operands && self.operand_set == now.operand_set
    }
}
