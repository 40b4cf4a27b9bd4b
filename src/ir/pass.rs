//! `mlir::Pass` and `mlir::RewritePattern` (Pass.h, PatternMatch.h).
//!
//! Both are recognised by their shape, so neither needs RTTI or a symbol.

use std::ops::Range;

use super::{Context, Operation, Snapshot};
use crate::layout::breakpoints::{ANCHOR, PatternCode};
use crate::layout::functions::Library;
use crate::layout::{llvm, pass, pattern};
use crate::target::Addr;

/// A pass that has been started on an op.
#[derive(Clone, Copy)]
pub struct Pass<'c> {
    addr: Addr,
    op: Operation<'c>,
}

impl<'c> Pass<'c> {
    /// One that is known to be running on `op`.
    pub fn new(addr: Addr, op: Operation<'c>) -> Self {
        Self { addr, op }
    }

    /// The pass at `addr`, if it was started by the function whose stack memory is `frame`.
    ///
    /// A pass keeps its state after it has finished. But that state holds a closure which lies in
    /// the frame that runs the pass, and the closure leads back to whichever pass runs there now.
    pub fn running_in(snapshot: &'c Snapshot, addr: Addr, frame: &Range<Addr>) -> Option<Self> {
        let (program, target) = (snapshot.program(), snapshot.target());
        program.virtual_function(addr, pass::GET_NAME)?;
        let pointer = |at: Addr| target.pointer(at).ok();
        let closure = pass::EXECUTOR_WORDS.map(|word| addr + word * 8).find_map(|executor| {
            let (function, closure) = llvm::function_ref(target, executor).ok()?;
            (frame.contains(&closure) && program.is_code(function)).then_some(closure)
        })?;
        (0..pass::CAPTURES).filter_map(|index| pointer(closure + index * 8)).find(|&info| {
            frame.contains(&info) && pointer(info + pass::PARENT_PASS) == Some(addr)
        })?;
        let op = snapshot.operation(Addr(pointer(addr + pass::OPERATION)?.0 & !7))?;
        Some(Self { addr, op })
    }

    pub fn addr(self) -> Addr {
        self.addr
    }

    /// What `getOperation()` returns.
    pub fn operation(self) -> Operation<'c> {
        self.op
    }

    pub fn context(self) -> &'c Context {
        self.op.context()
    }

    pub fn object(self) -> PassObject<'c> {
        PassObject::new(self.context(), self.addr)
    }
}

/// A pass, whether or not it is running.
#[derive(Clone, Copy)]
pub struct PassObject<'c> {
    cx: &'c Context,
    addr: Addr,
}

impl<'c> PassObject<'c> {
    pub fn new(cx: &'c Context, addr: Addr) -> Self {
        Self { cx, addr }
    }

    /// `getArgument()`, where its code is plain enough to read.
    pub fn argument(self) -> Option<Vec<u8>> {
        self.literal(pass::GET_ARGUMENT)
    }

    /// `getName()`, likewise.
    pub fn name(self) -> Option<Vec<u8>> {
        self.literal(pass::GET_NAME)
    }

    /// Its C++ class.
    pub fn class(self) -> Option<String> {
        self.cx.program().dynamic_class(self.addr)
    }

    fn literal(self, index: u64) -> Option<Vec<u8>> {
        let program = self.cx.program();
        program.returned_literal(program.virtual_function(self.addr, index)?)
    }
}

#[derive(Clone, Copy)]
pub struct Pattern<'c> {
    cx: &'c Context,
    /// Of the `RewritePattern`.
    addr: Addr,
    /// The `OperationName::Impl` of the only op that it matches.
    root: Option<Addr>,
}

impl<'c> Pattern<'c> {
    /// The pattern that a `RewritePattern *` or a `Pattern *` points to.
    pub fn at(cx: &'c Context, pointer: Addr) -> Option<Self> {
        let target = cx.target();
        [pointer + pattern::IN_REWRITE_PATTERN, pointer].into_iter().find_map(|base| {
            let context = target.u64(base + pattern::CONTEXT).ok()? & !7;
            let kind = target.u32(base + pattern::ROOT_KIND).ok()?;
            if context != cx.addr().0 || kind >= pattern::KINDS {
                return None;
            }
            let addr = base - pattern::IN_REWRITE_PATTERN;
            cx.program().virtual_function(addr, 0)?;
            let root = target.pointer(base + pattern::ROOT_VALUE).ok()?;
            (root.is_null() == (kind == 0)).then_some(Self {
                cx,
                addr,
                root: (kind == pattern::KIND_OPERATION_NAME).then_some(root),
            })
        })
    }

    /// Whether the pattern could be tried on `op`.
    pub fn accepts(self, op: Operation) -> bool {
        self.root.is_none_or(|root| root == op.name().addr)
    }

    /// What to call it: [`Self::class_name`], or for `patterns.add(function)` the function's
    /// demangled symbol, if it has one. That `FnPattern` has no `debugName`, and keeps the
    /// function's address at [`pattern::FUNCTION`], 96 bytes into the object.
    pub fn name(self) -> Option<Vec<u8>> {
        let class = self.class_name();
        self.function_name(class.as_deref()).or(class)
    }

    /// `None` unless it is an `FnPattern` whose function has a symbol. `class` is its own.
    pub fn function_name(self, class: Option<&[u8]>) -> Option<Vec<u8>> {
        if class.is_some_and(|name| !name.ends_with(b"::FnPattern")) {
            return None;
        }
        // Without a class, only the function's type shows that this is an `FnPattern`.
        let fits = |it: &String| class.is_some() || it.ends_with(", mlir::PatternRewriter&)");
        self.function().filter(fits).map(Vec::from)
    }

    fn function(self) -> Option<String> {
        let code = self.cx.target().pointer(self.addr + pattern::FUNCTION).ok()?;
        let symbol = self.cx.program().symbol_at(code)?;
        (symbol.addr == code).then(|| symbol.demangled())
    }

    /// `is_function` says that it has a [`Self::function_name`].
    pub fn class(self, is_function: bool) -> PatternClass {
        let (program, function) =
            (self.cx.program(), self.cx.target().pointer(self.addr + pattern::FUNCTION));
        PatternClass {
            name: program.dynamic_class(self.addr).unwrap_or_default(),
            functions: program.virtual_functions(self.addr),
            function: function.ok().filter(|_| is_function),
        }
    }

    /// Its `debugName`, or else its C++ class.
    pub fn class_name(self) -> Option<Vec<u8>> {
        const MAX_NAME: u64 = 4096;
        let field = self.addr + pattern::IN_REWRITE_PATTERN + pattern::DEBUG_NAME;
        llvm::string(self.cx.target(), field, MAX_NAME)
            .map(Vec::from)
            .or_else(|| Some(self.cx.program().dynamic_class(self.addr)?.into()))
    }
}

/// What is needed to find a pattern's code once the object has gone.
pub struct PatternClass {
    name: String,
    functions: Vec<Addr>,
    function: Option<Addr>,
}

impl PatternClass {
    pub fn code(&self, cx: &Context) -> Option<PatternCode> {
        let (program, layouts) = (cx.program(), cx.layouts());
        let core = cx.target().module_at(layouts.mlir_core)?;
        let anchor = Library { program, core }.find(ANCHOR).map(|symbol| symbol.addr);
        PatternCode::of_class(program, &self.name, &self.functions, anchor.as_slice(), layouts.llvm)
    }

    /// The start of the function that its author wrote.
    pub fn authored_code(&self, cx: &Context) -> Option<Addr> {
        self.function.or_else(|| Some(self.code(cx)?.body))
    }
}
