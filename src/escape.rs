//! Keeps text from the target as text.

use std::ffi::OsStr;
use std::fmt::Write;

/// `bytes` as one line that is safe for a terminal or a `//` comment. Invalid UTF-8, control
/// characters, line separators and direction overrides become `\XX`, as in MLIR's strings.
pub fn printable(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    let escape = |text: &mut String, bytes: &[u8]| {
        for byte in bytes {
            let _ = write!(text, "\\{byte:02X}");
        }
    };
    for chunk in bytes.as_ref().utf8_chunks() {
        for c in chunk.valid().chars() {
            if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
                escape(&mut text, c.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                text.push(c);
            }
        }
        escape(&mut text, chunk.invalid());
    }
    text
}

/// [`printable`] for each line of a message, without the blank ones at its end.
pub fn printable_lines(bytes: impl AsRef<[u8]>) -> String {
    let lines = bytes.as_ref().trim_ascii_end().split(|&byte| byte == b'\n');
    lines.map(printable).collect::<Vec<_>>().join("\n")
}

/// Arguments on one printable line, from which any POSIX shell gets their bytes back.
pub fn shell_words(words: &[impl AsRef<OsStr>]) -> String {
    let words = words.iter().map(|word| shell_word(word.as_ref().as_encoded_bytes()));
    words.collect::<Vec<_>>().join(" ")
}

fn shell_word(word: &[u8]) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_=+./:,@%".contains(c);
    let text = printable(word);
    if text.as_bytes() != word {
        // dash has no `$'...'`. Newlines at the very end are lost.
        let spell = |&byte: &u8| match byte.is_ascii() && is_plain(byte.into()) {
            true => char::from(byte).to_string(),
            false => format!("\\0{byte:03o}"),
        };
        format!("\"$(printf %b '{}')\"", word.iter().map(spell).collect::<String>())
    } else if !text.is_empty() && text.chars().all(is_plain) {
        text
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// [`printable`] for a path.
pub fn printable_path(path: &std::path::Path) -> String {
    printable(path.as_os_str().as_encoded_bytes())
}

/// A build id in hexadecimal. Real ones have 8 to 32 bytes; a damaged one must not flood a message.
pub fn hex(id: &[u8]) -> String {
    id.iter().take(64).map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(printable(b"a\x1b[2J\nb\xff"), r"a\1B[2J\0Ab\FF");
        assert_eq!(printable("é\u{9b}\u{202e}"), r"é\C2\9B\E2\80\AE");
    }
}
