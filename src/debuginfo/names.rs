//! The C++ names of entries.
//!
//! Scopes come from the unit's outline. Template arguments are normally part of an entry's
//! name, but `-gsimple-template-names` leaves them to be spelled from its children, so this is
//! also a printer of types.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::die::{Die, MAX_CHAIN, is_class};
use super::outline::Node;
use super::part::UnitId;
use super::spelling::ANONYMOUS_NAMESPACE;

/// Arguments that share types can spell a name of exponential length.
const MAX_NAME: usize = 1 << 16;

/// A type as it stands around a declarator: `int (*` and `)[4]`.
#[derive(Clone)]
struct Spelled {
    before: Rc<str>,
    after: Rc<str>,
}

impl Spelled {
    fn new(before: impl Into<Rc<str>>, after: impl Into<Rc<str>>) -> Self {
        Self { before: before.into(), after: after.into() }
    }

    fn text(&self) -> String {
        [&*self.before, &*self.after].concat()
    }
}

/// Names the entries of one module, each at most once.
#[derive(Default)]
pub struct Namer {
    known: FxHashMap<(UnitId, usize), Option<Spelled>>,
    depth: usize,
}

impl Namer {
    /// The qualified name of a type or variable. `None` if it is anonymous or damaged.
    pub fn name(&mut self, die: &Die) -> Option<String> {
        Some(self.spell(die)?.text())
    }

    fn spell(&mut self, die: &Die) -> Option<Spelled> {
        if let Some(known) = self.known.get(&die.id()) {
            return known.clone();
        }
        if self.depth >= MAX_CHAIN {
            return None;
        }
        // A cycle finds this, and fails.
        self.known.insert(die.id(), None);
        self.depth += 1;
        let spelled =
            self.compose(die).filter(|name| name.before.len() + name.after.len() <= MAX_NAME);
        self.depth -= 1;
        self.known.insert(die.id(), spelled.clone());
        spelled
    }

    /// The entry's `DW_AT_type`, whose absence means `void`.
    fn target(&mut self, die: &Die) -> Option<Spelled> {
        if !die.has(gimli::DW_AT_type) {
            return Some(Spelled::new("void", ""));
        }
        self.spell(&die.follow(gimli::DW_AT_type)?)
    }

    fn compose(&mut self, die: &Die) -> Option<Spelled> {
        match die.tag() {
            gimli::DW_TAG_pointer_type => self.pointer(die, "*"),
            gimli::DW_TAG_reference_type => self.pointer(die, "&"),
            gimli::DW_TAG_rvalue_reference_type => self.pointer(die, "&&"),
            gimli::DW_TAG_ptr_to_member_type => {
                let class = self.name(&die.follow(gimli::DW_AT_containing_type)?)?;
                self.pointer(die, &format!("{class}::*"))
            }
            gimli::DW_TAG_const_type => self.qualified(die, "const"),
            gimli::DW_TAG_volatile_type => self.qualified(die, "volatile"),
            gimli::DW_TAG_typedef
            | gimli::DW_TAG_template_alias
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type
            | gimli::DW_TAG_template_type_parameter
            | gimli::DW_TAG_formal_parameter => self.target(die),
            gimli::DW_TAG_array_type => self.array(die, 0),
            gimli::DW_TAG_subroutine_type => self.function(die),
            gimli::DW_TAG_unspecified_parameters => Some(Spelled::new("...", "")),
            gimli::DW_TAG_template_value_parameter => Some(Spelled::new(self.constant(die)?, "")),
            gimli::DW_TAG_GNU_template_template_param => {
                Some(Spelled::new(die.string(gimli::DW_AT_GNU_template_name)?, ""))
            }
            gimli::DW_TAG_base_type | gimli::DW_TAG_unspecified_type => {
                Some(Spelled::new(die.name()?, ""))
            }
            _ => self.scoped(die),
        }
    }

    fn scoped(&mut self, die: &Die) -> Option<Spelled> {
        // A definition may lie outside its scope; the declaration that it completes does not.
        if let Some(origin) = die.origin() {
            return self.spell(&origin);
        }
        let mut name = own_name(die)?;
        let node = node_of(die);
        if is_class(die.tag()) && !name.contains('<') && node.is_none_or(|node| node.is_template) {
            let parameters = die.template_parameters();
            if node.is_some() || !parameters.is_empty() {
                let arguments = self.list(&parameters)?;
                let space = if arguments.ends_with('>') { " " } else { "" };
                name = format!("{name}<{arguments}{space}>");
            }
        }
        if let Some(parent) = parent_of(die) {
            name = format!("{}::{name}", self.name(&parent).as_deref().unwrap_or("(unnamed)"));
        }
        Some(Spelled::new(name, ""))
    }

    fn list(&mut self, dies: &[Die]) -> Option<String> {
        let mut list = String::new();
        for die in dies {
            if list.len() > MAX_NAME {
                return None;
            }
            list.push_str(if list.is_empty() { "" } else { ", " });
            list.push_str(&self.name(die)?);
        }
        Some(list)
    }

    fn pointer(&mut self, die: &Die, symbol: &str) -> Option<Spelled> {
        let Spelled { before, after } = self.target(die)?;
        let space = if before.ends_with(['*', '&', ' ']) { "" } else { " " };
        Some(if after.starts_with(['(', '[']) {
            Spelled::new(format!("{before}{space}({symbol}"), format!("){after}"))
        } else {
            Spelled::new(format!("{before}{space}{symbol}"), after)
        })
    }

    fn qualified(&mut self, die: &Die, qualifier: &str) -> Option<Spelled> {
        let Spelled { before, after } = self.target(die)?;
        let before = if before.ends_with('*') {
            format!("{before}{qualifier}")
        } else if before.ends_with("*const") || before.ends_with("*volatile") {
            format!("{before} {qualifier}")
        } else {
            format!("{qualifier} {before}")
        };
        Some(Spelled::new(before, after))
    }

    /// The name of an array without its first `skipped` dimensions.
    pub fn array_name(&mut self, die: &Die, skipped: usize) -> Option<String> {
        Some(self.array(die, skipped)?.text())
    }

    fn array(&mut self, die: &Die, skipped: usize) -> Option<Spelled> {
        let Spelled { before, after } = self.target(die)?;
        let bound = |count: Option<u64>| count.map_or("[]".into(), |count| format!("[{count}]"));
        let bounds: String = dimensions(die).into_iter().skip(skipped).map(bound).collect();
        Some(Spelled::new(before, bounds + &after))
    }

    fn function(&mut self, die: &Die) -> Option<Spelled> {
        let Spelled { before, after } = self.target(die)?;
        let (this, parameters): (Vec<_>, Vec<_>) =
            die.children().into_iter().partition(|child| child.flag(gimli::DW_AT_artificial));
        let class =
            this.first().and_then(|this| this.follow(gimli::DW_AT_type)?.follow(gimli::DW_AT_type));
        let is_const = class.is_some_and(|class| class.tag() == gimli::DW_TAG_const_type);
        let qualifier = if is_const { " const" } else { "" };
        let space = if before.ends_with(['*', '&']) { "" } else { " " };
        let parameters = self.list(&parameters)?;
        Some(Spelled::new(format!("{before}{space}"), format!("({parameters}){qualifier}{after}")))
    }

    /// A template's value argument, as clang writes it.
    fn constant(&mut self, die: &Die) -> Option<String> {
        let value = die.integer(gimli::DW_AT_const_value)?;
        let ty = self.target(die)?.text();
        let suffix = match ty.strip_prefix("const ").unwrap_or(&ty) {
            "bool" => return Some((value != 0).to_string()),
            "int" => "",
            "unsigned int" => "U",
            "long" => "L",
            "unsigned long" => "UL",
            "long long" => "LL",
            "unsigned long long" => "ULL",
            ty => return Some(format!("({ty}){value}")),
        };
        Some(format!("{value}{suffix}"))
    }
}

/// The qualified name without template arguments and inline namespaces.
pub fn base_name(die: &Die) -> Option<String> {
    let declaration = |die: Die| die.lineage().last();
    let chain = std::iter::successors(declaration(die.clone()), |die| declaration(parent_of(die)?));
    let mut names = Vec::new();
    for die in chain.take(MAX_CHAIN) {
        let mut name = own_name(&die)?;
        if !is_inline_namespace(&die, &name) {
            name.truncate(name.find('<').unwrap_or(name.len()));
            names.push(name);
        }
    }
    names.reverse();
    Some(names.join("::"))
}

fn is_inline_namespace(die: &Die, name: &str) -> bool {
    // Strict DWARF 4 cannot say so, and gcc's type units and dwz's partial units do not.
    let is_standard = matches!(name, "__cxx11" | "__1");
    let said_elsewhere =
        || die.unit.info.is_inline_namespace(&Namer::default().name(die).unwrap_or_default());
    die.tag() == gimli::DW_TAG_namespace
        && name != ANONYMOUS_NAMESPACE
        && (die.flag(gimli::DW_AT_export_symbols) || is_standard || said_elsewhere())
}

/// Whether the entry lies in a function, where no name from outside can reach it.
pub fn is_local(die: &Die) -> bool {
    node_of(die).is_none()
}

/// The length of each of an array's dimensions, where it is a constant.
pub fn dimensions(array: &Die) -> Vec<Option<u64>> {
    let count = |range: &Die| {
        // gcc gives an array of no elements the upper bound -1, in any form.
        let from_bound = || Some((range.integer(gimli::DW_AT_upper_bound)? as u64).wrapping_add(1));
        range.unsigned(gimli::DW_AT_count).or_else(from_bound)
    };
    array
        .children()
        .iter()
        .filter(|child| child.tag() == gimli::DW_TAG_subrange_type)
        .map(count)
        .collect()
}

fn own_name(die: &Die) -> Option<String> {
    die.name()
        .or_else(|| (die.tag() == gimli::DW_TAG_namespace).then(|| ANONYMOUS_NAMESPACE.into()))
}

fn node_of(die: &Die) -> Option<Node> {
    let outline = die.unit.outline();
    outline.nodes.get(outline.find(die.entry.offset())?).copied()
}

fn parent_of(die: &Die) -> Option<Die> {
    die.unit.die(die.unit.outline().nodes.get(node_of(die)?.parent? as usize)?.offset())
}
