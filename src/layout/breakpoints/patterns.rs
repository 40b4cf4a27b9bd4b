//! Which of a pattern's virtual functions its author wrote.
//!
//! The applicator calls one of them, and MLIR's base classes pass the call on through up to four
//! wrappers. All take the pattern and then the op.

use crate::debuginfo::{Program, Symbol};
use crate::layout::events::PATTERN_SLOTS;
use crate::layout::functions::Function;
use crate::target::{Addr, Module};

/// In every pattern's table, it follows the function that the applicator calls.
pub const ANCHOR: Function =
    Function::new("RewritePattern::anchor", &["_ZN4mlir14RewritePattern6anchorEv"]);
/// The one wrapper that is not virtual.
const DISPATCH: &str = "_ZN4mlir17ConversionPattern14dispatchTo1To1I";
const MATCH_AND_REWRITE: &str = "15matchAndRewriteE";
/// Until MLIR 20, a pattern could have the last two in place of the first.
const METHODS: [&str; 3] = [MATCH_AND_REWRITE, "5matchE", "7rewriteE"];
const WRAPPERS: [&str; 8] = [
    "_ZNK4mlir14RewritePattern",
    "_ZNK4mlir6detail31OpOrInterfaceRewritePatternBaseI",
    "_ZNK4mlir6detail24SplitMatchAndRewriteImplI",
    "_ZNK4mlir17ConversionPattern",
    "_ZNK4mlir19OpConversionPatternI",
    "_ZNK4mlir28OpInterfaceConversionPatternI",
    "_ZNK4mlir22ConvertOpToLLVMPatternI",
    "_ZNK4mlir31ConvertOpInterfaceToLLVMPatternI",
];

/// The code of one class of patterns.
#[derive(Clone)]
pub struct PatternCode {
    /// The innermost function that is entered whenever such a pattern is tried.
    pub entry: Addr,
    /// The one that the applicator calls.
    pub outermost: Addr,
    /// The author's function, or `entry` if no symbol tells which that is.
    pub body: Addr,
    /// The wrappers that have a copy of `body`. gcc inlines a virtual function that it can guess,
    /// behind a comparison with its address.
    hosts: Vec<Addr>,
}

impl PatternCode {
    /// That of each pattern in `module` whose class has `identifier` in its name and is wanted.
    pub fn in_module(
        program: &Program,
        module: &Module,
        anchors: &[Addr],
        identifier: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<Self> {
        let tables = program.vtables(module, identifier, is_wanted).into_iter();
        let code = tables.filter_map(|table| {
            let slot = anchored_slot(&table.functions, anchors)?;
            Some(Self::of(program, &table.class, &table.functions, slot))
        });
        code.collect()
    }

    /// That of the `RewritePattern` at `pattern`, in an MLIR closest to `release`.
    pub fn of_object(
        program: &Program,
        pattern: Addr,
        anchors: &[Addr],
        release: u32,
    ) -> Option<Self> {
        let class = program.dynamic_class(pattern).unwrap_or_default();
        Self::of_class(program, &class, &program.virtual_functions(pattern), anchors, release)
    }

    /// The same for a class with these virtual functions.
    pub fn of_class(
        program: &Program,
        class: &str,
        functions: &[Addr],
        anchors: &[Addr],
        release: u32,
    ) -> Option<Self> {
        const WITHOUT_MATCH: u32 = 21;
        let by_release = PATTERN_SLOTS[usize::from(release < WITHOUT_MATCH)] as usize;
        let slot = anchored_slot(functions, anchors).unwrap_or(by_release);
        (slot < functions.len()).then(|| Self::of(program, class, functions, slot))
    }

    /// `slot` is that of the function that the applicator calls.
    fn of(program: &Program, class: &str, functions: &[Addr], slot: usize) -> Self {
        const DESTRUCTORS: usize = 2;
        let (outermost, functions) = (functions[slot], &functions[DESTRUCTORS..]);
        let symbol = |&at: &Addr| program.symbol_at(at).filter(|it| it.addr == at);
        let symbols: Vec<_> = functions.iter().map(symbol).collect();
        let is_authored = |it: &&Symbol| {
            METHODS.iter().any(|method| it.name.contains(method))
                && !WRAPPERS.iter().any(|wrapper| it.name.starts_with(wrapper))
        };
        // A wrapper calls a function that was declared after it.
        let mut authored = symbols.iter().rev().flatten().filter(is_authored);
        let scope = format!("{class}::");
        let own = authored.clone().find(|it| it.demangled().starts_with(&scope));
        // Where a function has no symbol, that may be the one which overrides these.
        let is_stripped = |(symbol, &at): (&Option<Symbol>, &Addr)| {
            symbol.is_none()
                && program.target().module_at(at).is_some_and(|it| program.is_stripped(it))
        };
        let is_whole = !symbols.iter().zip(functions).skip(slot - DESTRUCTORS).any(is_stripped);
        let Some(body) = own.or_else(|| authored.next().filter(|_| is_whole)).map(|it| it.addr)
        else {
            return Self { entry: outermost, outermost, body: outermost, hosts: Vec::new() };
        };
        let hosts = program.target().module_at(body).map_or_else(Vec::new, |module| {
            let addresses = [program.pointers_to(module, body), vec![body]].concat();
            let dispatchers = program.symbols_with_prefix(module, DISPATCH);
            let wrappers = functions.iter().copied().chain(dispatchers.iter().map(|it| it.addr));
            wrappers.filter(|&at| at != body && program.mentions(at, &addresses)).collect()
        });
        Self { entry: if hosts.is_empty() { body } else { outermost }, outermost, body, hosts }
    }

    /// `entry` in every module that exports it, since the loader picks one of those.
    pub fn entries(&self, program: &Program) -> Vec<Addr> {
        let name = program.symbol_at(self.entry).map(|it| it.name).unwrap_or_default();
        let copies =
            program.target().modules().iter().filter_map(|it| program.exported_by(it, &name));
        copies.map(|it| it.addr).chain([self.entry]).collect()
    }

    /// The places after `entry`, of which the first to be reached starts the author's code. There
    /// are none if that is inlined, and no debug information says where.
    pub fn first_lines(&self, program: &Program) -> Vec<Addr> {
        let inlined = self.hosts.iter().flat_map(|&host| program.inlined_starts(host, self.body));
        let mut places: Vec<_> = inlined.collect();
        if self.hosts.is_empty() || !places.is_empty() {
            places.push(program.first_line(self.body));
        }
        places
    }
}

/// The slot that the applicator calls, if these are the functions of a pattern.
fn anchored_slot(functions: &[Addr], anchors: &[Addr]) -> Option<usize> {
    // The later one first: `match`, which may have no code, can share the anchor's address.
    let mut slots = PATTERN_SLOTS.into_iter().rev().map(|slot| slot as usize);
    slots.find(|slot| functions.get(slot + 1).is_some_and(|it| anchors.contains(it)))
}

/// The classes that have a `matchAndRewrite` with a symbol in `module`.
pub fn pattern_classes(program: &Program, module: &Module) -> Vec<String> {
    let is_authored = |it: &Symbol| {
        it.name.contains(MATCH_AND_REWRITE)
            && !WRAPPERS.iter().any(|class| it.name.starts_with(class))
    };
    let class = |it: Symbol| Some(it.demangled().split_once("::matchAndRewrite(")?.0.to_owned());
    let symbols = program.symbols_with_prefix(module, "_ZNK").into_iter();
    symbols.filter(is_authored).filter_map(class).collect()
}
