//! C++ type names as text.
//!
//! gcc writes `Pair<long unsigned int, char const*, 4>`, clang `Pair<unsigned long, const char *,
//! 4U>` and a demangler `Pair<unsigned long, char const*, (unsigned int)4>`. A [`Key`] is a hash
//! that is the same for all three.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

pub const ANONYMOUS_NAMESPACE: &str = "(anonymous namespace)";

/// The hash of a qualified name. It is built scope by scope, so an index hashes each scope once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub u64);

impl Key {
    /// The global scope, as seen by types and by variables, whose keys must not meet.
    pub const TYPES: Self = Self(1);
    pub const VARIABLES: Self = Self(2);

    /// The key of a name in this scope, given its [`hash`].
    pub fn child(self, name: u64) -> Self {
        Self(FxBuildHasher.hash_one([self.0.to_le_bytes(), name.to_le_bytes()].as_flattened()))
    }

    pub fn of_type(name: &str) -> Self {
        scopes(name).fold(Self::TYPES, |key, scope| key.child(hash(scope.as_bytes())))
    }

    /// A variable is named as its own file would name it, without anonymous namespaces.
    pub fn of_variable(name: &str) -> Self {
        let visible = scopes(name).filter(|&scope| scope != ANONYMOUS_NAMESPACE);
        visible.fold(Self::VARIABLES, |key, scope| key.child(hash(scope.as_bytes())))
    }
}

/// Splits at each `::` that lies in no brackets.
pub fn scopes(name: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let separator = move |c| {
        match c {
            '<' | '(' | '[' | '{' => depth += 1,
            '>' | ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ':' && depth == 0
    };
    name.split(separator).map(str::trim).filter(|scope| !scope.is_empty())
}

/// The hash of an unqualified name, whoever spelled it.
pub fn hash(name: &[u8]) -> u64 {
    if name.iter().all(|&byte| is_word(byte)) {
        FxBuildHasher.hash_one(name)
    } else {
        FxBuildHasher.hash_one(canonical(name).as_slice())
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The keywords of one type, which may come in any order, before or after its name.
#[derive(Clone, Copy, Default, PartialEq)]
struct Specifiers {
    constant: bool,
    volatile: bool,
    signed: bool,
    unsigned: bool,
    short: bool,
    longs: u8,
    int: bool,
}

impl Specifiers {
    /// Takes `word` if it is such a keyword.
    fn take(&mut self, word: &[u8]) -> bool {
        match word {
            b"const" => self.constant = true,
            b"volatile" => self.volatile = true,
            b"signed" => self.signed = true,
            b"unsigned" => self.unsigned = true,
            b"short" => self.short = true,
            b"long" => self.longs = self.longs.saturating_add(1),
            b"int" => self.int = true,
            _ => return false,
        }
        true
    }

    fn flush(&mut self, text: &mut Vec<u8>) {
        if *self == Self::default() {
            return;
        }
        let this = std::mem::take(self);
        let implies_int = this.unsigned || this.signed || this.short || this.longs > 0;
        let words: [(bool, &[u8]); 8] = [
            (this.int && !implies_int, b" int"),
            (this.signed, b" signed"),
            (this.unsigned, b" unsigned"),
            (this.short, b" short"),
            (this.longs > 0, b" long"),
            (this.longs > 1, b" long"),
            (this.constant, b" const"),
            (this.volatile, b" volatile"),
        ];
        words.iter().filter(|(present, _)| *present).for_each(|(_, word)| text.extend(*word));
    }
}

/// One spelling for all: no spaces or ABI tags, keywords last and in a fixed order, and every
/// constant a bare decimal number.
fn canonical(name: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(name.len());
    let mut specifiers = Specifiers::default();
    // For each open bracket, its place in `text` and the specifiers that wait for it to close.
    let mut open = Vec::new();
    let mut rest = name;
    while let Some((&byte, after)) = rest.split_first() {
        if is_word(byte) {
            let word;
            (word, rest) =
                rest.split_at(rest.iter().position(|&byte| !is_word(byte)).unwrap_or(rest.len()));
            match word {
                [b'0'..=b'9', ..] => {
                    text.extend(word.iter().take_while(|byte| byte.is_ascii_digit()))
                }
                b"decltype" if rest.starts_with(b"(nullptr)") => {
                    text.extend(b"std::nullptr_t");
                    rest = &rest["(nullptr)".len()..];
                }
                b"true" => text.push(b'1'),
                b"false" => text.push(b'0'),
                _ if specifiers.take(word) => {}
                _ => text.extend_from_slice(word),
            }
            continue;
        }
        if let Some(after) =
            rest.strip_prefix(ANONYMOUS_NAMESPACE.as_bytes()).or(rest.strip_prefix(b"{anonymous}"))
        {
            text.push(b'?');
            rest = after;
            continue;
        }

        rest = after;
        match (byte, rest) {
            (b' ', _) => {}
            (b':' | b'-', _) => text.push(byte),
            (b'\'', [character, b'\'', after @ ..]) => {
                text.extend(itoa::Buffer::new().format(*character).as_bytes());
                rest = after;
            }
            (b'[', [b'a', b'b', b'i', b':', ..]) => {
                rest = memchr::memchr(b']', rest).map_or(&[], |end| &rest[end + 1..]);
            }
            (b'<' | b'(', _) => {
                if byte == b'(' {
                    specifiers.flush(&mut text);
                }
                open.push((text.len(), std::mem::take(&mut specifiers)));
                text.push(byte);
            }
            (b'>' | b')', _) => {
                specifiers.flush(&mut text);
                text.push(byte);
                let start;
                (start, specifiers) = open.pop().unwrap_or((text.len(), specifiers));
                let is_cast = byte == b')' && matches!(rest, [b'0'..=b'9' | b'-' | b'\'', ..]);
                if is_cast {
                    text.truncate(start);
                }
            }
            _ => {
                specifiers.flush(&mut text);
                text.push(byte);
            }
        }
    }
    specifiers.flush(&mut text);
    text
}

#[cfg(test)]
mod tests {
    use super::Key;

    #[test]
    fn compilers_and_demanglers_agree() {
        let spellings = [
            ["P<long unsigned int, char const*, 4>", "P<unsigned long, const char *, 4UL>"],
            ["a::P<const a::Q<int> >::R", "::a::P<a::Q<int> const>::R"],
            ["P<(a::E)1, true, 'a', -3>", "P<1, (bool)1, (char)97, (long)-3>"],
            [
                "{anonymous}::P<{anonymous}::Q>",
                "(anonymous namespace)::P<(anonymous namespace)::Q>",
            ],
            ["P<void(short int, const Q&)>", "P<void (short, Q const &)>"],
            ["P[abi:cxx11]<decltype(nullptr)>", "P<std::nullptr_t>"],
            ["P[abi:cxx11]", "P"],
        ];
        for [one, other] in spellings {
            assert_eq!(Key::of_type(one), Key::of_type(other), "{one}");
        }
    }

    #[test]
    fn different_types_differ() {
        let names = [
            "P<int>",
            "P<unsigned>",
            "P<long>",
            "P<long long>",
            "P<char>",
            "P<signed char>",
            "P<unsigned char>",
            "P<const char *>",
            "P<char *const>",
            "P<double>",
            "P<long double>",
            "P<Q<const int>>",
            "P<const Q<int>>",
            "P<1, 2>",
            "P<12>",
            "P<-12>",
            "a::b",
            "b::a",
            "ab",
        ];
        let keys: std::collections::HashSet<_> = names.map(Key::of_type).into();
        assert_eq!(keys.len(), names.len());
    }
}
