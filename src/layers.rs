//! Holds each file under `src/` to the table of layers in docs/architecture.md.
//!
//! A layer may use those above it in the table. The last row has the front ends, which may use
//! `api` and, without a circle, each other. Any other top-level module is a utility: it uses no
//! layer, and only the front ends may not use it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The text of each Rust file, by its path within `src/`.
type Sources = BTreeMap<String, String>;

/// Stands for a path that could lead anywhere: a glob of the root, another name for the root, or
/// a macro's argument.
const ANYTHING: &str = "*";

/// The names in the first column of the table, row by row.
fn table_rows(page: &str) -> Vec<Vec<&str>> {
    let rows = page.lines().skip_while(|line| !line.starts_with("| Layer |")).skip(2);
    let cells = rows.map_while(|row| row.strip_prefix('|')?.split('|').next());
    cells.map(|cell| cell.split('`').skip(1).step_by(2).collect()).collect()
}

fn tokenize(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn is_punct(token: &TokenTree, punct: char) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == punct)
}

/// What follows the `::` at the start of `tokens`.
fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [a, b, rest @ ..] if is_punct(a, ':') && is_punct(b, ':') => Some(rest),
        _ => None,
    }
}

/// Adds each item of the crate's root that `tokens` name. They lie `depth` modules below the root.
fn find_root_items(tokens: &[TokenTree], depth: usize, items: &mut BTreeSet<String>) {
    for (at, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_module = matches!(&tokens[..at], [.., word, _] if is_word(word, "mod"));
            find_root_items(&tokenize(group.stream()), depth + usize::from(is_module), items);
        } else if ["crate", "super", "self"].iter().any(|word| is_word(token, word)) {
            follow_path(&tokens[at..], depth, items);
        }
    }
}

/// Follows one path, or one tree of a `use`, as long as it leads up.
fn follow_path(path: &[TokenTree], depth: usize, items: &mut BTreeSet<String>) {
    let Some((first, rest)) = path.split_first() else { return };
    let depth = match first {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
            let trees = tokenize(group.stream());
            return trees
                .split(|it| is_punct(it, ','))
                .for_each(|it| follow_path(it, depth, items));
        }
        _ if is_word(first, "crate") => 0,
        _ if is_word(first, "super") => depth.saturating_sub(1),
        _ if is_word(first, "self") => depth,
        _ if depth > 0 => return,
        name => {
            let is_name = matches!(name, TokenTree::Ident(_));
            items.insert(if is_name { name.to_string() } else { ANYTHING.into() });
            return;
        }
    };
    match after_colons(rest) {
        Some(rest) => follow_path(rest, depth, items),
        None if depth == 0 && rest.first().is_some_and(|it| is_word(it, "as")) => {
            items.insert(ANYTHING.into());
        }
        None => {}
    }
}

/// For each item of the crate's root, the top-level folder or file that it is or comes from.
fn root_items(lib: &str) -> BTreeMap<String, String> {
    let (tokens, mut homes) = (tokenize(lib.parse().unwrap()), BTreeMap::new());
    for item in tokens.split(|it| is_punct(it, ';')) {
        let text = item.iter().map(|it| format!("{it} ")).collect::<String>();
        let start = item.iter().position(|it| is_word(it, "mod") || is_word(it, "use"));
        let Some([keyword, name, rest @ ..]) = start.map(|at| &item[at..]) else { continue };
        if is_word(keyword, "mod") {
            let moved = text.split_once("[path = \"").and_then(|(_, path)| path.split('/').next());
            homes.insert(name.to_string(), moved.map_or(name.to_string(), String::from));
        } else if let Some(last) = rest.last() {
            let last = last.to_string();
            let names = last.split(['{', '}', ',', ' ']).filter(|it| !it.is_empty());
            homes.extend(names.map(|it| (it.into(), name.to_string())));
        }
    }
    homes
}

/// A line for each breach of the rules.
fn violations(page: &str, sources: &Sources) -> Vec<String> {
    let mut rows = table_rows(page);
    let (front_ends, layers) = (rows.pop().expect("a table of layers"), rows.concat());
    let rank = |name: &str| layers.iter().position(|it| *it == name);
    let is_listed = |name: &str| rank(name).is_some() || front_ends.contains(&name);
    let homes = root_items(&sources["lib.rs"]);
    let (mut found, mut among_front_ends) = (Vec::new(), BTreeSet::new());

    for name in layers.iter().chain(&front_ends) {
        if !sources.contains_key(&format!("{name}/mod.rs")) {
            found.push(format!("the table has `{name}`, and src/ does not"));
        }
    }
    for (path, text) in sources.iter().filter(|it| !["lib.rs", "main.rs"].contains(&&**it.0)) {
        let module: Vec<_> =
            path.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
        let user = module[0];
        if *path == format!("{user}/mod.rs") && !is_listed(user) {
            found.push(format!("src/ has `{user}`, and the table does not"));
        }
        let mut items = BTreeSet::new();
        find_root_items(&tokenize(text.parse().unwrap()), module.len(), &mut items);
        if items.contains(ANYTHING) {
            found.push(format!("{path} hides what it takes from the crate's root"));
        }
        // A name that the root lacks is another crate's, such as that of the sandbox's child.
        let used: BTreeSet<&str> = items.iter().filter_map(|it| Some(&**homes.get(it)?)).collect();
        for used in used.into_iter().filter(|used| *used != user) {
            let is_allowed = match (front_ends.contains(&user), front_ends.contains(&used)) {
                (true, true) => {
                    among_front_ends.insert((user, used));
                    true
                }
                (true, false) => used == "api",
                (false, true) => false,
                // A utility has no rank, which puts it above the first layer.
                (false, false) => rank(used) <= rank(user),
            };
            if !is_allowed {
                found.push(format!("{path} uses `{used}`"));
            }
        }
    }
    found.extend(circle(among_front_ends));
    found
}

/// Names the uses, each a user and what it uses, that form a circle.
fn circle(mut uses: BTreeSet<(&str, &str)>) -> Option<String> {
    loop {
        let all = uses.clone();
        uses.retain(|(user, used)| {
            all.iter().any(|it| it.1 == *user) && all.iter().any(|it| it.0 == *used)
        });
        if uses == all {
            let uses: Vec<_> =
                uses.iter().map(|(user, used)| format!("{user} -> {used}")).collect();
            return (!uses.is_empty()).then(|| format!("a circle: {}", uses.join(", ")));
        }
    }
}

fn read_sources(src: &Path, folder: &Path, sources: &mut Sources) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            read_sources(src, &path, sources);
        } else if path.extension().is_some_and(|it| it == "rs") {
            let name = path.strip_prefix(src).unwrap().to_str().unwrap();
            sources.insert(name.into(), fs::read_to_string(&path).unwrap());
        }
    }
}

#[test]
fn each_layer_keeps_to_the_table() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (src, mut sources) = (root.join("src"), Sources::new());
    read_sources(&src, &src, &mut sources);
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let found = violations(&page, &sources);
    assert!(found.is_empty(), "against docs/architecture.md:\n{}", found.join("\n"));
}

/// Those of a small crate with these files added.
fn violations_with(files: &[(&str, &str)]) -> Vec<String> {
    let page = "| Layer | Job |\n|---|---|\n| `ir` | `x` |\n| `trace` | |\n| `api` | |\n\
                | `cli`, `shims`, `python` | |\n\n| Other |\n|---|\n| `y` |";
    let lib = "mod ir; #[path = \"trace/mod.rs\"] mod traces; mod api; mod cli; mod shims;
               mod python; mod size; pub use api::trace; pub use api::{Run, Stop}; pub use cli::run;";
    let folders = ["ir", "trace", "api", "cli", "shims", "python"];
    let mut sources: Sources = folders.map(|it| (format!("{it}/mod.rs"), String::new())).into();
    let files = [("lib.rs", lib)].into_iter().chain(files.iter().copied());
    sources.extend(files.map(|(path, text)| (path.into(), text.into())));
    violations(page, &sources)
}

#[test]
fn a_forbidden_use_is_found_however_it_is_spelled() {
    for (path, text, used) in [
        ("ir/op.rs", "use crate::api::Stop;", "api"),
        ("ir/op.rs", "use crate::{ir::{a, b}, size, {traces::Step}};", "trace"),
        ("ir/op.rs", "use {std::fmt, crate::traces};", "trace"),
        ("ir/op.rs", "fn f() { g(|| format!(\"{}\", crate::api::h())) }", "api"),
        ("ir/op.rs", "macro_rules! m { () => { $crate::api::f() } }", "api"),
        ("ir/op.rs", "fn f(stop:crate::Stop) {}", "api"),
        ("ir/op.rs", "use crate::trace::Trace;", "api"),
        ("ir/op.rs", "use super::super::api;", "api"),
        ("ir/op.rs", "use self::super::{block, super::api};", "api"),
        ("ir/mod.rs", "use super::api;", "api"),
        ("ir/mod.rs", "mod tests { use super::super::api; }", "api"),
        ("api/stop.rs", "use crate::run;", "cli"),
        ("cli/log.rs", "use crate::traces::Step;", "trace"),
        ("cli/log.rs", "use crate::size::Size;", "size"),
        ("size.rs", "use super::ir;", "ir"),
        ("size/unit.rs", "use crate::ir;", "ir"),
    ] {
        assert_eq!(violations_with(&[(path, text)]), [format!("{path} uses `{used}`")], "{text}");
    }
    for text in ["use crate::*;", "use crate as root;", "use super::{self as root};"] {
        let found = violations_with(&[("ir/mod.rs", text)]);
        assert_eq!(found, ["ir/mod.rs hides what it takes from the crate's root"], "{text}");
    }
}

#[test]
fn what_the_table_allows_is_let_be() {
    let found = violations_with(&[
        ("ir/mod.rs", "pub(crate) mod op; pub(super) fn f() {} mod tests { use super::*; }"),
        (
            "ir/op.rs",
            "/// [`crate::api`]\nuse super::api; const A: &str = \"crate::api\"; // crate::cli",
        ),
        ("trace/log.rs", "use crate::{ir, size, traces};"),
        ("cli/log.rs", "use crate::{Stop, api, shims, trace};"),
        ("python/mod.rs", "use crate::{run, shims};"),
    ]);
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_circle_of_front_ends_and_an_unlisted_layer_are_found() {
    let found = violations_with(&[
        ("cli/mod.rs", "use crate::shims;"),
        ("shims/mod.rs", "use crate::cli;"),
        ("python/mod.rs", "use crate::cli;"),
        ("page/mod.rs", ""),
    ]);
    let circle = "a circle: cli -> shims, shims -> cli";
    assert_eq!(found, ["src/ has `page`, and the table does not", circle]);
}
