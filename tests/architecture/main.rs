//! Checks that the crates keep to `docs/architecture.md`, in their manifests and in their source.
//!
//! It only reads files, so it is a test crate of its own that runs without building the product:
//! `cargo test -p visor-testkit --test architecture`. The rules for the source are in `rules.rs`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod layers;
mod rules;
mod search;
mod source;

use std::fmt::Write;
use std::sync::LazyLock;

use rules::{RULES, Rule};
use source::{SourceFile, product_sources};

static SOURCES: LazyLock<Vec<SourceFile>> = LazyLock::new(product_sources);

#[test]
fn the_source_breaks_no_rule() {
    let mut report = String::new();
    for rule in RULES {
        let violations = rule.violations(&SOURCES);
        if !violations.is_empty() {
            writeln!(report, "\n{} ({}): {}", rule.name, violations.len(), rule.advice).unwrap();
        }
        for found in violations {
            writeln!(report, "  crates/{}:{}: {}", found.file.path, found.line, found.code()).unwrap();
        }
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
fn every_rule_names_the_file_and_line_of_each_leak() {
    let mut missed = Vec::new();
    for rule in RULES {
        assert!(!rule.leaks.is_empty(), "{} has no example of a leak", rule.name);
        for (path, code) in leaks_not_found(rule, |code| code.to_owned()) {
            missed.push(format!("{} misses `{code}` in {path}", rule.name));
        }
    }
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn comments_and_test_code_break_no_rule() {
    for rule in RULES {
        let hide = |code: &str| format!("/** {code} */ #[cfg(test)] mod tests {{ {code} }} // {code}");
        assert_eq!(leaks_not_found(rule, hide), rule.leaks, "{}", rule.name);
    }
}

/// A rule would stop checking anything if the module that it is about were renamed.
#[test]
fn every_path_in_a_rule_exists() {
    let mut missing = Vec::new();
    for rule in RULES {
        for prefix in rule.within.iter().chain(rule.except) {
            if !SOURCES.iter().any(|file| file.path.starts_with(prefix)) {
                missing.push(format!("{}: {prefix}", rule.name));
            }
        }
    }
    assert!(missing.is_empty(), "{missing:#?}");
}

/// Adds the rule's leaks to a copy of the real sources, each on a line that `to_line` makes of its code.
/// Returns the leaks whose line the rule does not report.
fn leaks_not_found(rule: &Rule, to_line: impl Fn(&str) -> String) -> Vec<(&'static str, &'static str)> {
    let mut files = SOURCES.clone();
    let mut added = Vec::new();
    for &(path, code) in rule.leaks {
        let enough_to_fail = to_line(code).repeat(rule.tolerated + 1);
        added.push((path, code, append_line(&mut files, path, &enough_to_fail)));
    }
    let violations = rule.violations(&files);
    added.retain(|(path, _, line)| !violations.iter().any(|it| it.file.path == *path && it.line == *line));
    added.into_iter().map(|(path, code, _)| (path, code)).collect()
}

/// Appends a line to the file at `path`, which is added if it does not exist. Returns the line's number.
fn append_line(files: &mut Vec<SourceFile>, path: &str, line: &str) -> usize {
    let mut text = match files.iter().position(|file| file.path == path) {
        Some(index) => files.swap_remove(index).text,
        None => String::new(),
    };
    writeln!(text, "{line}").unwrap();
    let number = text.lines().count();
    files.push(SourceFile::parse(path, text));
    number
}
