//! The first pass: lists, parent links, types and attributes.

use std::fmt::Display;

use super::{Checker, Kind, Placed};
use crate::ir::{Block, Damage, Entity, Operand, Operation, Region, Result, Value};
use crate::target::Addr;

impl<'c> Checker<'_, 'c> {
    pub(super) fn structure(&mut self, root: Operation<'c>) {
        if !self.positions.contains_key(&root.addr()) {
            self.operation(root, root.block(), self.ops.len());
        }
    }

    fn operation(&mut self, op: Operation<'c>, block: Option<Block<'c>>, block_start: usize) {
        let position = self.ops.len();
        self.positions.insert(op.addr(), position);
        self.ops.push(Placed { op, block, block_start, end: position });
        if op.block() != block {
            let claimed = op.block().map_or(Addr::NULL, Block::addr);
            let actual = block.map_or(Addr::NULL, Block::addr);
            let message = format_args!("it is in the block {actual}, but its link says {claimed}");
            self.fault(Kind::WrongParent, op, message);
        }
        self.term(op, "its location", Entity::Location(op.location()));
        for attribute in op.held_attributes() {
            self.term(op, "its attributes", Entity::Attribute(attribute));
        }
        match op.results() {
            Ok(results) => results.enumerate().for_each(|(index, result)| {
                self.value(op, format_args!("result {index}"), result, Some(position));
            }),
            Err(damage) => self.damage(Kind::Corrupt, op, "its results", &damage),
        }
        match op.regions() {
            Ok(regions) => regions.into_iter().enumerate().for_each(|(index, region)| {
                stacker::maybe_grow(256 << 10, 8 << 20, || self.region(op, index, region));
            }),
            Err(damage) => {
                self.damage(Kind::WrongParent, op, "a region does not name it as its op", &damage);
            }
        }
        self.ops[position].end = self.ops.len();
    }

    fn region(&mut self, op: Operation<'c>, number: usize, region: Region<'c>) {
        for (index, block) in region.blocks().enumerate() {
            let name = format_args!("block {index} of region {number}");
            match block {
                Ok(block) => {
                    if let Ok(parent) = block.parent()
                        && parent != Some(region)
                    {
                        let claimed = parent.map_or(Addr::NULL, Region::addr);
                        let message = format_args!("{name} names {claimed} as its region");
                        self.fault(Kind::WrongParent, op, message);
                    }
                    self.block(op, name, block);
                }
                Err(damage) => {
                    let what = format_args!("the blocks of region {number}");
                    self.damage(Kind::BrokenList, op, what, &damage);
                }
            }
        }
    }

    fn block(&mut self, owner: Operation<'c>, name: impl Display, block: Block<'c>) {
        self.define(owner, &name, block.addr(), block.uses(), None);
        match block.arguments() {
            Ok(arguments) => arguments.into_iter().enumerate().for_each(|(index, argument)| {
                self.value(owner, format_args!("argument {index} of {name}"), argument, None);
            }),
            Err(damage) => self.damage(Kind::Corrupt, owner, &name, &damage),
        }
        let (start, mut last) = (self.ops.len(), None);
        for op in block.operations() {
            if self.is_interrupted(owner) {
                break;
            }
            match (op, last) {
                // One root may lie inside another. Else the lists of two blocks are spliced.
                (Ok(op), _) if self.positions.contains_key(&op.addr()) => {}
                (Ok(op), _) => {
                    self.operation(op, Some(block), start);
                    last = Some(op);
                }
                (Err(damage), Some(last)) => {
                    self.damage(Kind::BrokenList, last, "the op that follows it", &damage);
                }
                (Err(damage), None) => {
                    let what = format_args!("the first op in {name}");
                    self.damage(Kind::BrokenList, owner, what, &damage);
                }
            }
        }
    }

    fn value(
        &mut self,
        op: Operation<'c>,
        name: impl Display,
        value: Value<'c>,
        position: Option<usize>,
    ) {
        match value.ty() {
            Ok(ty) => self.term(op, format_args!("the type of {name}"), Entity::Type(ty)),
            Err(damage) => return self.damage(Kind::Corrupt, op, name, &damage),
        }
        if let Err(damage) = value.kind() {
            let what = format_args!("{name} does not lead back to its owner");
            self.damage(Kind::WrongParent, op, what, &damage);
        }
        self.define(op, name, value.addr(), value.uses(), position);
    }

    /// Notes the value or block at `addr`, which `op` owns or uses, and follows its use list.
    pub(super) fn define(
        &mut self,
        op: Operation<'c>,
        name: impl Display,
        addr: Addr,
        uses: impl Iterator<Item = Result<Operand<'c>>>,
        position: Option<usize>,
    ) {
        if self.definitions.insert(addr, position).is_some() {
            return;
        }
        for operand in uses {
            let damage = match operand {
                Ok(operand) if operand.value().addr() == addr => {
                    self.listed.insert(operand.addr());
                    continue;
                }
                Ok(stranger) => Damage::Invalid("use", stranger.addr()),
                Err(damage) => damage,
            };
            self.unlistable.insert(addr);
            return self.damage(
                Kind::BrokenUseList,
                op,
                format_args!("the uses of {name}"),
                &damage,
            );
        }
    }

    /// Null and wild parts at any depth. A shared one is reported for the first op that holds it.
    fn term(&mut self, op: Operation<'c>, what: impl Display, term: Entity<'c>) {
        let mut first = None;
        self.terms.walk(term, |part| first = first.take().or(part.err()));
        if let Some(damage) = first {
            let kind = match damage {
                Damage::Null("type") => Kind::NullType,
                Damage::Null(_) => Kind::NullAttribute,
                _ => Kind::Corrupt,
            };
            self.damage(kind, op, what, &damage);
        }
    }
}
