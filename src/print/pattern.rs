//! Short names of rewrite patterns, for text. JSON has the whole name.

use super::cxx_name::{group_len, without_anonymous};

/// Template arguments after the first are kept while all fit in this many characters.
const MAX_ARGUMENTS: usize = 50;

/// The name of a pattern's class or function, with one scope and the template arguments that fit.
/// A name that is not C++, such as a PDL pattern's, stays as it is.
pub fn short_pattern_name(name: &str) -> String {
    short_name(&without_anonymous(name))
}

fn short_name(name: &str) -> String {
    // A function's name may start with its return type.
    let name = &name.replace(") const", ")");
    let words = split_outside_brackets(name, " ");
    let name = words.into_iter().find(|word| word.contains('(')).unwrap_or(name);
    let mut scopes = split_outside_brackets(name, "::");
    match scopes[..] {
        // The class of `patterns.add(function)`. Only its op tells it from others.
        [.., add, "FnPattern"] if add.starts_with("add<") || add.starts_with("insert<") => {
            return format!("FnPattern{}", template_arguments(add));
        }
        // What clang and gcc call a lambda that has become a plain function.
        [_, .., last] if last.starts_with("__invoke(") || last.starts_with("_FUN(") => {
            scopes.pop();
        }
        _ => {}
    }
    if let ["mlir", _, ..] = scopes[..] {
        scopes.remove(0);
    }
    // Many dialects have a `CastOp::canonicalize`.
    let kept = if matches!(scopes[..], [.., op, _] if op.ends_with("Op")) { 3 } else { 2 };
    let scopes = scopes[scopes.len().saturating_sub(kept)..].iter();
    scopes.map(|scope| short_scope(scope)).collect::<Vec<_>>().join("::")
}

/// One part of a qualified name, without its parameters.
fn short_scope(scope: &str) -> String {
    if let Some((_, number)) = scope.strip_prefix("{lambda").and_then(|it| it.rsplit_once('#')) {
        return format!("{{lambda#{number}");
    }
    match scope.find(['<', '(', '[']) {
        Some(end @ 1..) => scope[..end].to_owned() + &template_arguments(scope),
        _ => scope.to_owned(),
    }
}

/// With their angle brackets. Empty if `scope` is no template.
fn template_arguments(scope: &str) -> String {
    let group = &scope[scope.find(['<', '(']).unwrap_or(0)..];
    let inside = group[..group_len(group)].strip_prefix('<').and_then(|it| it.strip_suffix('>'));
    let Some(inside) = inside else { return String::new() };
    let mut kept = String::new();
    for argument in split_outside_brackets(inside, ",") {
        // Nested arguments are left out, which also bounds the recursion.
        let argument = match argument.split_once('<') {
            Some((template, _)) => short_name(template.trim()) + "<...>",
            None if argument.contains('(') => argument.trim().replace("mlir::", ""),
            None => short_name(argument.trim()),
        };
        if kept.is_empty() {
            kept = argument;
        } else if kept.len() + ", ".len() + argument.len() <= MAX_ARGUMENTS {
            kept = format!("{kept}, {argument}");
        } else {
            kept.push_str(", ...");
            break;
        }
    }
    format!("<{kept}>")
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut at) = (Vec::new(), 0, 0);
    while let Some(c) = text[at..].chars().next() {
        if text[at..].starts_with(separator) {
            parts.push(&text[start..at]);
            at += separator.len();
            start = at;
        } else {
            at += if "<({[".contains(c) { group_len(&text[at..]) } else { c.len_utf8() };
        }
    }
    parts.push(&text[start..]);
    parts
}

#[cfg(test)]
mod tests {
    use super::short_pattern_name;

    #[test]
    fn keeps_what_tells_patterns_apart() {
        for (long, short) in [
            ("(anonymous namespace)::CoroIdOpConversion", "CoroIdOpConversion"),
            (
                "{anonymous}::PointwiseConverter<mlir::tosa::AddOp>",
                "PointwiseConverter<tosa::AddOp>",
            ),
            (
                "mlir::triton::(anonymous namespace)::RewriteLoadPattern",
                "triton::RewriteLoadPattern",
            ),
            (
                "mlir::triton::gpu::ElementwiseOpConversion<mlir::arith::MinUIOp, mlir::LLVM::UMinOp>",
                "gpu::ElementwiseOpConversion<arith::MinUIOp, LLVM::UMinOp>",
            ),
            (
                "mlir::OneToOneConvertToLLVMPattern<mlir::vector::VectorScaleOp, mlir::LLVM::vscale>",
                "OneToOneConvertToLLVMPattern<vector::VectorScaleOp, LLVM::vscale>",
            ),
            (
                "mlir::VectorConvertToLLVMPattern<mlir::math::CtPopOp, mlir::LLVM::CtPopOp, \
                 mlir::AttrConvertPassThrough, true>",
                "VectorConvertToLLVMPattern<math::CtPopOp, LLVM::CtPopOp, ...>",
            ),
            ("convertCeilOp(mlir::math::CeilOp, mlir::PatternRewriter&)", "convertCeilOp"),
            (
                "mlir::cf::AssertOp::canonicalize(mlir::cf::AssertOp, mlir::PatternRewriter&)",
                "cf::AssertOp::canonicalize",
            ),
            (
                "llvm::LogicalResult fold<mlir::math::ExpOp>(mlir::math::ExpOp, mlir::PatternRewriter&)",
                "fold<math::ExpOp>",
            ),
            (
                "mlir::RewritePatternSet::add<mlir::math::CeilOp>(llvm::LogicalResult (*)(\
                 mlir::math::CeilOp, mlir::PatternRewriter&), mlir::PatternBenefit, \
                 llvm::ArrayRef<llvm::StringRef>)::FnPattern",
                "FnPattern<math::CeilOp>",
            ),
            (
                "fill(mlir::RewritePatternSet&)::$_0::__invoke(A, mlir::PatternRewriter&)",
                "fill::$_0",
            ),
            ("fill(S&)::{lambda(A, R&)#2}::_FUN(A, R&)", "fill::{lambda#2}"),
            ("Lower::runOnOperation() const::Local", "runOnOperation::Local"),
            ("a pdl pattern", "a pdl pattern"),
            ("<<unnamed pattern>>", "<<unnamed pattern>>"),
        ] {
            assert_eq!(short_pattern_name(long), short);
        }
    }

    proptest::proptest! {
        #[test]
        fn takes_any_text(name in "(add<|::|FnPattern|\\{lambda|[<>(){} é#,a]){0,12}") {
            short_pattern_name(&name);
        }
    }
}
