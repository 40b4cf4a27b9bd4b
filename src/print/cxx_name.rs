//! Makes C++ names fit a line.

use crate::escape::printable;

/// Longer template arguments are left out.
const MAX_ARGUMENTS: usize = 40;

pub fn without_anonymous(name: &str) -> String {
    name.replace("(anonymous namespace)::", "").replace("{anonymous}::", "")
}

/// A class may be named without its namespaces, and without its template arguments.
pub fn has_name(class: &str, name: &str) -> bool {
    let class = without_anonymous(class);
    let fits = |it: &str| {
        it.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
    };
    fits(&class) || class.split(['<', '(']).next().is_some_and(fits)
}

/// A name from the target, escaped and without anonymous namespaces. `None` if it is empty.
pub fn readable_name(bytes: Vec<u8>) -> Option<String> {
    (!bytes.is_empty()).then(|| without_anonymous(&printable(bytes)))
}

/// A demangled name without its return type, its parameters and its long template arguments.
pub fn shorten(name: &str) -> String {
    let name = without_anonymous(&scopes_of_mangled(name).unwrap_or(name.into()));
    let (mut short, mut rest) = (String::new(), name.as_str());
    while let Some(c) = rest.chars().next() {
        let len = match c {
            _ if short.ends_with("operator") => {
                let len = operator_len(rest).max(c.len_utf8());
                short.push_str(&rest[..len]);
                // A space keeps `operator<` from its template arguments.
                len + usize::from(rest[len..].starts_with(" <"))
            }
            '<' | '(' | '{' | '[' => {
                let group = &rest[..group_len(rest)];
                short.push_str(match c {
                    '<' if group.len() <= MAX_ARGUMENTS => group,
                    '<' => "<...>",
                    '{' if group.starts_with("{lambda") => "{lambda}",
                    '{' => group,
                    _ => "",
                });
                group.len()
            }
            ' ' => {
                let qualifiers = [" const", " volatile", " &&", " &"];
                let is_whole = |it: &&str| {
                    rest.strip_prefix(it)
                        .is_some_and(|after| !after.starts_with(char::is_alphanumeric))
                };
                let qualifier = qualifiers.into_iter().find(is_whole);
                if qualifier.is_none() && !rest.starts_with(" [") {
                    // All before was the return type.
                    short.clear();
                }
                qualifier.map_or(1, str::len)
            }
            _ => {
                short.push(c);
                c.len_utf8()
            }
        };
        rest = &rest[len..];
    }
    if short.is_empty() { name } else { short }
}

/// The start of a name that was too much for the demangler.
fn scopes_of_mangled(name: &str) -> Option<String> {
    let start = name.strip_prefix("_Z")?.trim_start_matches(['Z', 'N', 'K', 'R', 'O', 'L']);
    let mut rest = start.strip_prefix("St").unwrap_or(start);
    let mut scopes = Vec::from_iter((rest != start).then_some("std"));
    while let Some(digits @ 1..) = rest.find(|c: char| !c.is_ascii_digit()) {
        let (scope, after) = rest[digits..].split_at_checked(rest[..digits].parse().ok()?)?;
        scopes.extend((!scope.starts_with("_GLOBAL__N")).then_some(scope));
        rest = after;
    }
    (!scopes.is_empty()).then(|| scopes.join("::") + "...")
}

/// The length of the operator's sign that `text` starts with, or 0.
fn operator_len(text: &str) -> usize {
    const SIGNS: &str = "<=> <<= >>= ->* () [] << >> <= >= == != -> ++ -- && || += -= *= /= %= &= \
        |= ^= < > = ! + - * / % & | ^ ~ ,";
    SIGNS.split(' ').find(|sign| text.starts_with(sign)).map_or(0, str::len)
}

/// The length of the bracketed text that `text` starts with.
pub(super) fn group_len(text: &str) -> usize {
    let (mut open, mut at) = (Vec::new(), 0);
    while let Some(c) = text[at..].chars().next() {
        let (before, sign) = (&text[..at], operator_len(&text[at..]));
        // An expression has its operands in parentheses.
        let is_infix = before.ends_with(')') && text[at + sign..].starts_with('(');
        if sign > 0 && (is_infix || before.ends_with("operator") || text[at..].starts_with("->")) {
            at += sign;
            continue;
        }
        match c {
            '<' | '(' | '{' | '[' => open.push(c),
            '>' => _ = open.pop_if(|last| *last == '<'),
            ')' | '}' | ']' => while open.pop() == Some('<') {},
            _ => {}
        }
        at += c.len_utf8();
        if open.is_empty() {
            break;
        }
    }
    at
}

/// `text` in at most `limit` characters.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((at, _)) => format!("{}...", &text[..at]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::shorten;

    #[test]
    fn keeps_what_tells_functions_apart() {
        for (long, short) in [
            ("mlir::ArrayAttr::getValue() const", "mlir::ArrayAttr::getValue"),
            (
                "void mlir::walk<mlir::ForwardIterator>(mlir::Operation*)",
                "mlir::walk<mlir::ForwardIterator>",
            ),
            (
                "(anonymous namespace)::P::run()::{lambda(int)#1}::operator()(int) const",
                "P::run::{lambda}::operator()",
            ),
            ("a::operator<<(a::S&, int) [clone .cold]", "a::operator<<"),
            ("operator new(unsigned long)", "operator new"),
            (
                "T<std::pair<unsigned long, unsigned long>, std::allocator<char> >::f[abi:cxx11]()",
                "T<...>::f",
            ),
            ("_ZN4mlir6detail4walkILNS_9WalkOrderE1E", "mlir::detail::walk..."),
            ("D&& D::operator<< <char const (&) [3]>(int) &&", "D::operator<<<char const (&) [3]>"),
            (
                "std::pair<int, A>& V::operator=<std::pair<int, A> >(A)",
                "V::operator=<std::pair<int, A> >",
            ),
            ("enable_if<(N)<(2), void>::type f<1>()", "f<1>"),
            ("_ZNSt4pairIiiEC2IQ", "std::pair..."),
            ("main", "main"),
        ] {
            assert_eq!(shorten(long), short);
        }
    }

    proptest::proptest! {
        #[test]
        fn takes_any_text(name in "(_ZN|2|operator|[<>(){} é:a-]| const){0,12}") {
            shorten(&name);
        }
    }
}
