//! Holds the imports of `src/` to the layout: they point down, and each part knows only what its job needs.

use std::fs;
use std::path::Path;

/// From the top down. A part may use its own row and those below it.
const ROWS: [&[&str]; 10] = [
    &["cli", "server", "client"],
    &["sqoop"],
    &["service"],
    &["repository"],
    &["runner"],
    &["engine"],
    &["connectors"],
    &["formats", "storage", "bridge"],
    &["security"],
    &["job", "data", "settings"],
];

const CONNECTORS: [&str; 9] = ["cells", "files", "hive", "iceberg", "jdbc", "memory", "mysql", "postgres", "sqlite"];

const DATABASE_CRATES: &[&str] = &["diesel", "libsqlite3_sys", "mysql_common", "postgres_protocol", "rusqlite"];
const WIRE_CRATES: &[&str] = &["hdfs_native", "object_store", "orc_rust", "parquet", "prost"];

/// Parts, and what they must not know although it is not above them.
const UNKNOWN: [(&[&str], &[&str]); 6] = [
    (&["cli", "server", "client"], DATABASE_CRATES),
    (&["cli", "server", "client"], WIRE_CRATES),
    (&["repository"], &["crate::runner", "crate::engine"]),
    (&["formats", "storage", "bridge", "security"], &["crate::job"]),
    (&["job", "data", "settings"], &["hdfs_native", "object_store", "tokio", "ureq", "std::thread"]),
    (&["job", "data"], &["std::fs", "std::process"]),
];

/// Crates, and the only modules that may use them.
const CONFINED: [(&[&str], &[&str]); 2] =
    [(&["diesel", "diesel_migrations"], &["repository"]), (&["actix_web", "actix_tls"], &["server"])];

/// A module, what it uses against the rules, and why.
const EXCEPTIONS: &[(&str, &str, &str)] = &[
    ("data::memory", "std::thread", "memory is counted for each thread, and no thread is started"),
    ("repository::submissions", "crate::engine::TransferSpec", "a run's spec is stored with it, as plain data"),
    ("settings::webhooks", "ureq::http::Uri", "a URL is checked by the parser of the client that will call it"),
];

/// A path that a module names, from `crate` or from another crate's name.
struct Import {
    module: String,
    path: String,
}

fn is_in(path: &str, parent: &str) -> bool {
    path.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

fn is_in_any(path: &str, parents: &[&str]) -> bool {
    parents.iter().any(|parent| is_in(path, parent))
}

fn row_of(module: &str) -> Option<usize> {
    ROWS.iter().position(|row| is_in_any(module, row))
}

fn connector_of(module: &str) -> Option<&'static str> {
    CONNECTORS.into_iter().find(|name| is_in(module, &format!("connectors::{name}")))
}

fn broken_rule(Import { module, path }: &Import) -> Option<&'static str> {
    if UNKNOWN.iter().any(|(parts, unknown)| is_in_any(module, parts) && is_in_any(path, unknown)) {
        return Some("its part must not know that");
    }
    if CONFINED.iter().any(|(crates, users)| is_in_any(path, crates) && !is_in_any(module, users)) {
        return Some("that crate belongs to another part");
    }
    let used = path.strip_prefix("crate::")?;
    if row_of(used)? < row_of(module)? {
        return Some("imports point down");
    }
    let connector = connector_of(used)?;
    if is_in_any(module, &["engine", "runner"]) {
        return Some("the engine and the runner name no connector");
    }
    if is_in(module, "connectors::shared") {
        return Some("what connectors share names none of them");
    }
    if connector_of(module).is_some_and(|own| own != connector) {
        return Some("connectors do not know each other");
    }
    None
}

#[test]
fn imports_keep_to_the_layout() {
    let mut imports = Vec::new();
    read_module(&source_folder().join("lib.rs"), "", &mut imports);
    assert!(imports.len() > 5000, "only {} paths were found", imports.len());
    imports.retain(|import| broken_rule(import).is_some());

    let excuses = |(module, path, _): &(&str, &str, &str), import: &Import| {
        is_in(&import.module, module) && is_in(&import.path, path)
    };
    let mut faults = Vec::new();
    for import in &imports {
        if !EXCEPTIONS.iter().any(|exception| excuses(exception, import)) {
            faults.push(format!("{} uses {}, but {}", import.module, import.path, broken_rule(import).unwrap()));
        }
    }
    for exception in EXCEPTIONS {
        if !imports.iter().any(|import| excuses(exception, import)) {
            faults.push(format!("{} no longer uses {}: remove its exception", exception.0, exception.1));
        }
    }
    faults.sort();
    faults.dedup();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn every_folder_has_its_place_in_the_layout() {
    let folders = |parent: &Path| {
        let entries = fs::read_dir(parent).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir());
        entries.map(|entry| entry.file_name().into_string().unwrap()).collect::<Vec<_>>()
    };
    for name in folders(&source_folder()) {
        assert!(row_of(&name).is_some(), "add src/{name} to ROWS");
    }
    for name in folders(&source_folder().join("connectors")) {
        assert!(name == "shared" || CONNECTORS.contains(&name.as_str()), "add {name} to CONNECTORS");
    }
}

#[test]
fn grouped_relative_and_inline_paths_are_found_and_tests_are_not() {
    let code = r##"
        use crate::{a::{self, B as C}, d::*};
        use super::super::e; // crate::in_a_comment
        #[cfg(test)]
        use crate::{in_a_test, too};
        enum Kind { #[cfg(test)] Test = crate::in_a_test, Real }
        fn f<'a>(_: &'a str) { g('"', '\'', "crate::in_text \" {", r#"" crate::raw"#); crate::h::i::<u8>(tokio::j) }
        #[cfg(test)]
        mod tests { fn k() { crate::in_a_test(); } }
        use self::l;
    "##;
    let paths = paths(&without_tests(&tokens(code)), "x::y::z");
    let wanted = ["crate::a::self", "crate::a::B", "crate::d::*", "crate::x::e", "crate::h::i", "tokio::j"];
    assert_eq!(paths, [&wanted[..], &["crate::x::y::z::l"]].concat());
}

#[test]
fn each_rule_refuses_what_it_is_for() {
    let is_refused =
        |module: &str, path: &str| broken_rule(&Import { module: module.into(), path: path.into() }).is_some();
    for (module, path) in [
        ("service::jobs", "crate::sqoop::v1"),
        ("service", "actix_web::App"),
        ("cli", "rusqlite::Connection"),
        ("runner", "diesel::prelude"),
        ("repository::jobs", "crate::engine::TransferSpec"),
        ("engine::plan", "crate::connectors::files::config"),
        ("connectors::mysql::sink", "crate::connectors::postgres"),
        ("formats", "crate::job::Job"),
        ("settings", "crate::storage"),
    ] {
        assert!(is_refused(module, path), "{module} may use {path}");
    }
    assert!(!is_refused("connectors::mysql::sink", "crate::connectors::mysql::client"));
    assert!(!is_refused("server", "crate::job::Job"));
}

fn source_folder() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Follows the `mod` lines, so that a file which only tests use is never read.
fn read_module(file: &Path, module: &str, imports: &mut Vec<Import>) {
    let code = fs::read_to_string(file).unwrap();
    let tokens = without_tests(&tokens(&code));
    imports.extend(paths(&tokens, module).into_iter().map(|path| Import { module: module.to_owned(), path }));
    for declaration in tokens.windows(3) {
        let ["mod", name, ";"] = declaration else { continue };
        let child = if module.is_empty() { (*name).to_owned() } else { format!("{module}::{name}") };
        let folder = source_folder().join(child.replace("::", "/"));
        let file = if folder.join("mod.rs").exists() { folder.join("mod.rs") } else { folder.with_extension("rs") };
        read_module(&file, &child, imports);
    }
}

fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Words, `::` and single signs. Comments and the text of literals are left out.
fn tokens(code: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = code.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = ignored_length(rest).unwrap_or_else(|| {
            let word = rest.find(|letter| !is_word_letter(letter)).unwrap_or(rest.len());
            let length = if rest.starts_with("::") { 2 } else { word.max(first.len_utf8()) };
            tokens.push(&rest[..length]);
            length
        });
        rest = rest[length..].trim_start();
    }
    tokens
}

/// The length of the comment, string or character that `code` starts with.
fn ignored_length(code: &str) -> Option<usize> {
    let up_to = |start: usize, end: &str| code[start..].find(end).map(|at| start + at + end.len());
    if code.starts_with("//") {
        return Some(up_to(0, "\n").unwrap_or(code.len()));
    }
    if code.starts_with("/*") {
        return up_to(2, "*/");
    }
    if let Some(raw) = code.strip_prefix('r').or(code.strip_prefix("br")) {
        let text = raw.trim_start_matches('#').strip_prefix('"')?;
        let hashes = &raw[..raw.len() - text.len() - 1];
        return up_to(code.len() - text.len(), &format!("\"{hashes}"));
    }
    if code.starts_with("'\\") {
        return up_to(3, "'");
    }
    if code.starts_with('\'') {
        // Without a second quote it is a lifetime.
        let (at, third) = code.char_indices().nth(2)?;
        return (third == '\'').then_some(at + 1);
    }
    let mut letters = code.strip_prefix('"')?.char_indices();
    loop {
        match letters.next()? {
            (at, '"') => return Some(at + 2),
            (_, '\\') => drop(letters.next()),
            _ => {}
        }
    }
}

/// Leaves out each item that follows `#[cfg(test)]`.
fn without_tests<'a>(mut tokens: &[&'a str]) -> Vec<&'a str> {
    let mut kept = Vec::new();
    while let Some(first) = tokens.first() {
        match tokens.strip_prefix(&["#", "[", "cfg", "(", "test", ")", "]"]) {
            Some(item) => tokens = &item[item_length(item)..],
            None => {
                kept.push(*first);
                tokens = &tokens[1..];
            }
        }
    }
    kept
}

/// An item ends with its block, at a semicolon, or with the list that it is in.
fn item_length(tokens: &[&str]) -> usize {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        match (*token, depth) {
            (";", 0) | ("}", 1) => return index + 1,
            (")" | "]" | "}", 0) => return index,
            ("(" | "[" | "{", _) => depth += 1,
            (")" | "]" | "}", _) => depth -= 1,
            _ => {}
        }
    }
    tokens.len()
}

/// Every path of two or more names, with groups spelled out, and with `self` and `super` resolved from `module`.
fn paths(mut tokens: &[&str], module: &str) -> Vec<String> {
    let mut found = Vec::new();
    while let [first, second, ..] = tokens {
        if first.starts_with(is_word_letter) && *second == "::" {
            tokens = read_tree(tokens, Vec::new(), &mut found);
        } else {
            tokens = &tokens[1..];
        }
    }
    let absolute = |names: Vec<&str>| {
        if !["self", "super"].contains(&names[0]) {
            return names.join("::");
        }
        let names = names.strip_prefix(&["self"]).unwrap_or(&names);
        let steps_up = names.iter().take_while(|name| **name == "super").count();
        let mut path: Vec<_> = ["crate"].into_iter().chain(module.split_terminator("::")).collect();
        path.truncate(path.len() - steps_up);
        [&path, &names[steps_up..]].concat().join("::")
    };
    found.into_iter().filter(|names| names.len() > 1).map(absolute).collect()
}

/// Reads one path or group that goes on from `path`, and gives the tokens after it.
fn read_tree<'a, 'b>(tokens: &'b [&'a str], mut path: Vec<&'a str>, found: &mut Vec<Vec<&'a str>>) -> &'b [&'a str] {
    match tokens {
        ["{", rest @ ..] => {
            let mut rest = rest;
            while rest[0] != "}" {
                rest = if rest[0] == "," { &rest[1..] } else { read_tree(rest, path.clone(), found) };
            }
            &rest[1..]
        }
        [name, "::", next, ..] if *next != "<" => {
            path.push(name);
            read_tree(&tokens[2..], path, found)
        }
        [name, "as", _, rest @ ..] | [name, rest @ ..] => {
            path.push(name);
            found.push(path);
            rest
        }
        [] => tokens,
    }
}
