//! Keeps the tokens and passwords of a command line out of what users share.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// What stands in place of a secret.
pub const MASK: &str = "<<masked>>";

/// `NAME=VALUE`, `NAME: VALUE` or `--NAME VALUE` within one argument, as in the script of `sh -c`.
/// The value is left to a second pattern, since it may hold further assignments.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"([\w.-]+)["']?(?:=|:\s*(?:(?i:bearer|basic|token)\s+)?)|(?:^|\s)(-[\w.-]+)\s+"#)
});
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^(?:"(?:\\.|[^"\\])*"|'[^']*'|\{[^}]*\}|\\.|[^\s"'}])+"#));
static USER_IN_URL: LazyLock<Regex> = LazyLock::new(|| regex(r"(\w+://)([^\s/:@]*:)?([^\s/]+)@"));
static WORD: LazyLock<Regex> = LazyLock::new(|| regex("[A-Z]+[a-z]*|[a-z]+"));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant")
}

/// The arguments of a command, with [`MASK`] for each value whose name says that it is a secret,
/// and for each password in a URL.
pub fn mask_arguments(arguments: &[impl AsRef<str>]) -> Vec<String> {
    let mut follows_secret_flag = false;
    let mask = |argument: &str| {
        let is_flag = argument.starts_with('-') && !argument.contains(['=', ' ']);
        let is_secret = follows_secret_flag && !argument.starts_with("--");
        follows_secret_flag = is_flag && !is_secret && names_secret(argument);
        match argument.split_once('=') {
            _ if is_secret => MASK.to_owned(),
            // The shell has taken the quotes off, so the value goes on to the end.
            Some((name, _)) if !name.contains([' ', '/']) && names_secret(name) => {
                format!("{name}={MASK}")
            }
            _ => mask_text(argument),
        }
    };
    arguments.iter().map(AsRef::as_ref).map(mask).collect()
}

/// The same for text in which arguments are no longer apart, such as a script or a pass's options.
pub fn mask_text(text: &str) -> String {
    let text = USER_IN_URL.replace_all(text, |url: &Captures| match (url.get(2), &url[1]) {
        (Some(user), scheme) => format!("{scheme}{}{MASK}@", user.as_str()),
        // Git takes a token in place of the user's name.
        (None, scheme @ ("http://" | "https://")) => format!("{scheme}{MASK}@"),
        (None, _) => url[0].to_owned(),
    });
    let (mut masked, mut done) = (String::new(), 0);
    for found in NAME.captures_iter(&text) {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        let end = found.get(0).map_or(0, |whole| whole.end());
        if end < done || !names_secret(name) || text[end..].starts_with("--") {
            continue;
        }
        if let Some(value) = VALUE.find(&text[end..]) {
            masked.extend([&text[done..end], MASK]);
            done = end + value.end();
        }
    }
    masked + &text[done..]
}

/// Whether a word of the name says so: `HF_TOKEN` and `--apiKey` do, `--tokenizer` does not.
pub fn names_secret(name: &str) -> bool {
    const ENDINGS: [&str; 9] = [
        "token",
        "key",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "credential",
        "auth",
        "authorization",
    ];
    WORD.find_iter(name).any(|word| {
        let word = word.as_str().to_lowercase();
        ENDINGS.iter().any(|ending| word.trim_end_matches('s').ends_with(ending))
    })
}

#[cfg(test)]
mod tests {
    use super::{MASK, mask_arguments};

    fn masked(arguments: &[&str]) -> String {
        mask_arguments(arguments).join("|").replace(MASK, "*")
    }

    #[test]
    fn masks_values_by_their_names() {
        assert_eq!(masked(&["env", "API_TOKEN=a b", "x=1"]), "env|API_TOKEN=*|x=1");
        assert_eq!(masked(&["--apiKey", "k", "in.mlir"]), "--apiKey|*|in.mlir");
        assert_eq!(masked(&["--password=p", "PGPASSWORD=q"]), "--password=*|PGPASSWORD=*");
        assert_eq!(masked(&["--env=MY_SECRET=s"]), "--env=MY_SECRET=*");
        assert_eq!(masked(&["-H", "Authorization: Bearer t"]), "-H|Authorization: Bearer *");
    }

    #[test]
    fn masks_within_a_script() {
        assert_eq!(
            masked(&["cd x; HF_TOKEN='a b' run --key k -o y"]),
            "cd x; HF_TOKEN=* run --key * -o y"
        );
    }

    #[test]
    fn masks_a_pass_option_in_braces() {
        assert_eq!(super::mask_text("fetch{token={a b} n=1}"), "fetch{token=<<masked>> n=1}");
        assert_eq!(super::mask_text("m(fetch{key=k},cse)"), "m(fetch{key=<<masked>>},cse)");
    }

    #[test]
    fn masks_passwords_in_urls() {
        assert_eq!(masked(&["https://me:p@ss@host/a@b"]), "https://me:*@host/a@b");
        assert_eq!(
            masked(&["https://t0k@host", "ssh://git@host"]),
            "https://*@host|ssh://git@host"
        );
        assert_eq!(masked(&["https://host/?access_token=t"]), "https://host/?access_token=*");
    }

    #[test]
    fn leaves_other_arguments_alone() {
        let plain = ["--tokenizer=bpe", "--keyword", "x", "keys.mlir", "--no-key", "--cse"];
        assert_eq!(masked(&plain), plain.join("|"));
    }
}
