//! Gives the agent its layouts.

use super::Layouts;
use super::flat::FlatLayout;

/// In `mlir::RewriterBase` (PatternMatch.h), after the virtual table and the context.
const LISTENER: u64 = 16;

impl Layouts {
    /// Where a rewriter has its block, which its insertion point follows. Until MLIR 17 its listener
    /// comes after those.
    pub fn rewriter_block(&self) -> u64 {
        if self.llvm >= 17 { LISTENER + 8 } else { LISTENER }
    }
}

impl Layouts {
    /// Of what is still undecided it has the likeliest. The agent notices if that does not fit.
    pub fn flat(&self) -> FlatLayout {
        let it = &self.structure;
        let (op, nesting, storage) =
            (it.operations.best(), it.nestings.best(), &it.operand_storage);
        FlatLayout {
            op_size: op.size,
            op_node: op.links.prev,
            op_block: op.block.offset(),
            op_location: op.location.offset(),
            op_name: op.name.offset(),
            op_attributes: op.attrs.offset(),
            results: op.num_results.bits(),
            successors: op.num_successors.bits(),
            regions: op.num_regions.bits(),
            has_operands: op.has_operand_storage.bits(),
            property_words: op.properties_size.bits(),
            storage_size: storage.size,
            operand_count: storage.count.bits(),
            operand_capacity: storage.capacity.bits(),
            operands: storage.operands.offset(),
            operand_size: it.op_operand.size,
            operand_owner: it.op_operand.owner.offset(),
            operand_value: it.op_operand.value.offset(),
            successor_size: it.block_operand.size,
            successor_block: it.block_operand.value.offset(),
            region_size: nesting.region_size,
            region_blocks: it.region.blocks,
            region_container: it.region.container,
            block_size: nesting.block_size(),
            block_node: it.block.links.prev,
            block_parent: it.block.parent,
            block_operations: nesting.block_operations,
            block_arguments: nesting.block_arguments,
            value_first_use: it.value.first_use,
            value_type: it.value.type_and_kind,
            inline_result_size: it.value.inline_size,
            out_of_line_result_size: it.value.out_of_line_size,
            out_of_line_index: it.value.out_of_line_index,
            argument_size: it.value.argument_size(),
            argument_location: it.value.argument_location,
            abstract_attribute: it.abstract_attribute,
            attribute_dialect: self.abstract_class.offset("dialect").unwrap_or(0),
            listener: if self.llvm >= 19 { LISTENER } else { 0 },
        }
    }
}
