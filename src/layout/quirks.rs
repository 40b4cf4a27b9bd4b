//! How the printer differs from build to build, and how that is known.
//!
//! Trunk changed each of these on a day of its own, so no release speaks for a build from between
//! two. The program's own printer settles a quirk when it is first met. Without that, trunk's
//! history does: a class that came after a change proves it, and the lack of one that came before
//! disproves it. The rest is a guess, and printers mark what depends on it.

use std::fmt;
use std::sync::OnceLock;

/// Something that the printers of later releases do, and those of earlier ones do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    /// Generic form gives every value of a root its own number. Before, sibling regions each
    /// went on from their parent's count.
    UniqueValueNumbers,
    /// A size of -1 is printed as it is. Before, it stood for `?`.
    NegativeSizes,
    /// An elided constant is a `dense_resource`. Before, it was `opaque`.
    ElidesToResource,
    /// An `f64` written in hexadecimal keeps its type where a decimal one drops it.
    HexF64KeepsType,
    /// A resource's key is quoted if it is not an identifier.
    QuotedResourceKeys,
    /// An empty symbol name is flagged, not printed as `@""`.
    FlagsEmptySymbols,
}

/// When trunk made a change. The tests prove each on the releases and wheels on both sides of it.
struct Change {
    quirk: Quirk,
    name: &'static str,
    /// The first release that has it.
    release: u32,
    /// A builtin class that is no newer, and one that is no older.
    between: (&'static str, &'static str),
    /// A command-line option that came with it.
    option: Option<&'static str>,
}

/// In the order of [`Quirk`].
const CHANGES: [Change; 6] = [
    Change {
        quirk: Quirk::UniqueValueNumbers,
        name: "unique value numbers",
        release: 19,
        between: (NAMES, "Float8E4M3Type"),
        option: Some("mlir-print-unique-ssa-ids"),
    },
    Change {
        quirk: Quirk::NegativeSizes,
        name: "a size of -1 is not `?`",
        release: 16,
        between: ("DenseResourceElementsAttr", "Float8E4M3FNUZType"),
        option: None,
    },
    Change {
        quirk: Quirk::ElidesToResource,
        name: "elides to dense_resource",
        release: 16,
        between: ("DenseResourceElementsAttr", "DenseResourceElementsAttr"),
        option: None,
    },
    Change {
        quirk: Quirk::HexF64KeepsType,
        name: "a hexadecimal f64 keeps its type",
        release: 19,
        between: (NAMES, "Float8E4M3Type"),
        option: None,
    },
    Change {
        quirk: Quirk::QuotedResourceKeys,
        name: "quotes resource keys",
        release: 21,
        between: ("FileLineColRange", "GraphType"),
        option: None,
    },
    Change {
        quirk: Quirk::FlagsEmptySymbols,
        name: "flags empty symbol names",
        release: 17,
        between: ("Float8E4M3FNType", "FloatTF32Type"),
        option: None,
    },
];

/// Stands among the builtin classes for the names that types and attributes have from release 18.
pub(super) const NAMES: &str = "AbstractType::name";
/// Every printer has this option, so where it is missing the others' absence says nothing.
const ANY_OPTION: &str = "mlir-print-op-generic";

/// Why a quirk is held to be there, or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Printer,
    /// The library's name and its builtin classes are both that release's.
    Release(u32),
    Has(&'static str),
    Lacks(&'static str),
    /// Nothing but the closest release.
    Guess,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finding {
    pub holds: bool,
    pub reason: Reason,
}

impl Finding {
    pub fn is_guess(self) -> bool {
        self.reason == Reason::Guess
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Printer => f.write_str("the program's own printer"),
            Self::Release(llvm) => write!(f, "it is release {llvm}"),
            Self::Has(what) => write!(f, "it has {what}"),
            Self::Lacks(what) => write!(f, "it lacks {what}"),
            Self::Guess => f.write_str("none: a guess from the closest release"),
        }
    }
}

/// What is known of one context's printer.
pub struct Quirks {
    inferred: [Finding; CHANGES.len()],
    observed: [OnceLock<Finding>; CHANGES.len()],
}

/// What can be seen of a build without running it.
pub(super) struct Signs<'a> {
    pub closest: u32,
    pub is_release: bool,
    pub has_class: &'a dyn Fn(&str) -> bool,
    /// Costs a search of the library's constants.
    pub has_string: &'a dyn Fn(&str) -> bool,
}

impl Quirks {
    pub(super) fn infer(signs: &Signs) -> Self {
        let infer = |Change { release, between: (earlier, later), option, .. }| {
            let (holds, reason) = match option {
                _ if signs.is_release => (signs.closest >= release, Reason::Release(signs.closest)),
                _ if (signs.has_class)(later) => (true, Reason::Has(later)),
                _ if !(signs.has_class)(earlier) => (false, Reason::Lacks(earlier)),
                Some(option) if (signs.has_string)(option) => (true, Reason::Has(option)),
                Some(option) if (signs.has_string)(ANY_OPTION) => (false, Reason::Lacks(option)),
                _ => (signs.closest >= release, Reason::Guess),
            };
            Finding { holds, reason }
        };
        Self { inferred: CHANGES.map(infer), observed: Default::default() }
    }

    #[inline]
    pub fn get(&self, quirk: Quirk) -> Finding {
        self.observed(quirk).unwrap_or(self.inferred[quirk as usize])
    }

    /// What the program's own printer has shown, if it has been asked.
    #[inline]
    pub fn observed(&self, quirk: Quirk) -> Option<Finding> {
        self.observed[quirk as usize].get().copied()
    }

    /// Records what that printer did. `None` is something that no known printer does.
    pub fn observe(&self, quirk: Quirk, holds: Option<bool>) {
        let guess = Finding { reason: Reason::Guess, ..self.inferred[quirk as usize] };
        let finding = holds.map_or(guess, |holds| Finding { holds, reason: Reason::Printer });
        self.observed[quirk as usize].get_or_init(|| finding);
    }

    /// Each, by its name for people.
    pub fn all(&self) -> impl Iterator<Item = (&'static str, Finding)> {
        CHANGES.iter().map(|change| (change.name, self.get(change.quirk)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn between_two_releases_each_quirk_has_its_own_evidence() {
        assert!(CHANGES.iter().enumerate().all(|(index, change)| change.quirk as usize == index));
        let quirks = Quirks::infer(&Signs {
            closest: 17,
            is_release: false,
            has_class: &|class| {
                !["Float8E4M3Type", "FileLineColRange", "GraphType"].contains(&class)
            },
            has_string: &|_| true,
        });
        let known = |quirk| Some(quirks.get(quirk)).filter(|it| !it.is_guess()).map(|it| it.holds);
        assert_eq!(known(Quirk::UniqueValueNumbers), Some(true));
        assert_eq!(known(Quirk::QuotedResourceKeys), Some(false));
        assert_eq!(known(Quirk::HexF64KeepsType), None);
        quirks.observe(Quirk::HexF64KeepsType, Some(true));
        quirks.observe(Quirk::UniqueValueNumbers, None);
        assert_eq!(known(Quirk::HexF64KeepsType), Some(true));
        assert_eq!(known(Quirk::UniqueValueNumbers), None);
    }
}
