//! One fast pass over a unit, which finds its scopes and what they name.
//!
//! An entry does not say what its parent is, and clang does not say where its next sibling is,
//! so learning any qualified name means stepping over every entry. This is the only loop whose
//! time grows with the size of the DWARF. It decodes no attribute: what an entry is, and
//! nearly always how long, follows from its abbreviation.

use gimli::{Abbreviation, EndianSlice, LittleEndian, Reader as _, UnitOffset};

use super::die::{is_class, is_template_parameter};
use super::elf::Reader;

/// Compilers number abbreviations from 1, and need a few thousand at most.
const MAX_ABBREVIATION: usize = 1 << 20;

/// What a [`Node`] is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Namespace,
    InlineNamespace,
    /// The definition of a class, struct, union or enum.
    Class,
    ClassDeclaration,
    /// A variable that has a location.
    Variable,
    VariableDeclaration,
}

/// An entry that lies in no function and can be named.
#[derive(Clone, Copy)]
pub struct Node {
    pub offset: u32,
    /// The index of the enclosing node, which is always an earlier one.
    pub parent: Option<u32>,
    pub role: Role,
    /// Whether it has template parameters.
    pub is_template: bool,
}

impl Node {
    pub fn offset(&self) -> UnitOffset {
        UnitOffset(self.offset as usize)
    }
}

/// The skeleton of a unit's tree.
#[derive(Default)]
pub struct Outline {
    /// By offset.
    pub nodes: Vec<Node>,
    /// The functions that have code, however deeply nested.
    pub functions: Vec<UnitOffset>,
    /// Whether the pass ended early.
    pub damaged: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Skip,
    Record(Role),
    MarkTemplate,
    Function,
}

/// What to do with the entries of one abbreviation.
#[derive(Clone, Copy)]
struct Plan<'a> {
    abbreviation: &'a Abbreviation,
    /// The size of the attributes, if it is fixed.
    size: Option<usize>,
    action: Action,
}

impl<'a> Plan<'a> {
    fn new(abbreviation: &'a Abbreviation, unit: &gimli::Unit<Reader>) -> Self {
        let attributes = abbreviation.attributes();
        let has = |name| attributes.iter().any(|attribute| attribute.name() == name);
        let declared = has(gimli::DW_AT_declaration);
        let action = match abbreviation.tag() {
            gimli::DW_TAG_namespace if has(gimli::DW_AT_export_symbols) => {
                Action::Record(Role::InlineNamespace)
            }
            gimli::DW_TAG_namespace => Action::Record(Role::Namespace),
            tag if is_class(tag) && (declared || has(gimli::DW_AT_signature)) => {
                Action::Record(Role::ClassDeclaration)
            }
            tag if is_class(tag) => Action::Record(Role::Class),
            gimli::DW_TAG_variable if has(gimli::DW_AT_location) => Action::Record(Role::Variable),
            gimli::DW_TAG_variable => Action::Record(Role::VariableDeclaration),
            // Before DWARF 5, a static data member.
            gimli::DW_TAG_member if declared => Action::Record(Role::VariableDeclaration),
            gimli::DW_TAG_subprogram if has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges) => {
                Action::Function
            }
            tag if is_template_parameter(tag) => Action::MarkTemplate,
            _ => Action::Skip,
        };
        let size = attributes.iter().map(|attribute| attribute.size(&unit.header)).sum();
        Self { abbreviation, size, action }
    }
}

impl Outline {
    pub fn scan(unit: &gimli::Unit<Reader>) -> Self {
        let mut outline = Self::default();
        outline.damaged = outline.fill(unit).is_none();
        outline
    }

    /// The index of the node at `offset`.
    pub fn find(&self, offset: UnitOffset) -> Option<usize> {
        self.nodes.binary_search_by_key(&offset.0, |node| node.offset as usize).ok()
    }

    fn fill(&mut self, unit: &gimli::Unit<Reader>) -> Option<()> {
        let entries = unit.range_from(unit.root_offset()..).ok()?;
        let end = unit.root_offset().0 + entries.len();
        let mut input = EndianSlice::new(entries.bytes(), LittleEndian);
        let mut plans: Vec<Option<Plan>> = Vec::new();
        // The innermost open node, and how many entries that are not nodes are open inside it.
        // The root counts for neither.
        let mut scope: Option<u32> = None;
        let mut hidden = 0_usize;
        let mut is_root = true;
        while !input.is_empty() {
            let offset = end - input.len();
            let code = usize::try_from(input.read_uleb128().ok()?).ok()?;
            if code == 0 {
                match (hidden, scope) {
                    (0, Some(index)) => scope = self.nodes[index as usize].parent,
                    (0, None) => break,
                    _ => hidden -= 1,
                }
                continue;
            }
            let plan = match plans.get(code) {
                Some(&Some(plan)) => plan,
                _ if code > MAX_ABBREVIATION => return None,
                _ => {
                    let plan = Plan::new(unit.abbreviations.get(code as u64)?, unit);
                    plans.resize(plans.len().max(code + 1), None);
                    *plans[code].insert(plan)
                }
            };
            let size = match plan.size {
                Some(size) => size,
                None => {
                    let mut entry = gimli::EntriesRaw::new(
                        input,
                        unit.encoding(),
                        &unit.abbreviations,
                        UnitOffset(0),
                    );
                    entry.skip_attributes(plan.abbreviation.attributes()).ok()?;
                    entry.next_offset().0
                }
            };
            input.skip(size).ok()?;

            let opens = plan.abbreviation.has_children() && !std::mem::take(&mut is_root);
            match (plan.action, hidden, scope) {
                (Action::Record(role), 0, parent) => {
                    if opens {
                        scope = Some(self.nodes.len().try_into().ok()?);
                    }
                    let offset = offset.try_into().ok()?;
                    self.nodes.push(Node { offset, parent, role, is_template: false });
                    continue;
                }
                (Action::MarkTemplate, 0, Some(index)) => {
                    self.nodes[index as usize].is_template = true
                }
                (Action::Function, ..) => self.functions.push(UnitOffset(offset)),
                _ => {}
            }
            hidden += usize::from(opens);
        }
        Some(())
    }
}
