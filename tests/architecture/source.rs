//! Reads the product's source as tokens, leaving out comments and test code.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};

/// The operators that are kept as one token. Any other is split, so that `>>` closes two type arguments.
const OPERATORS: [&str; 6] = ["::", "==", "!=", "->", "=>", ".."];

#[derive(Clone)]
pub struct Token {
    /// The token as written. For a string literal of any form, it is the string's value between quotes.
    pub text: String,
    pub line: usize,
}

#[derive(Clone)]
pub struct SourceFile {
    /// The path below `crates/`, such as `engine/src/plan.rs`.
    pub path: String,
    pub text: String,
    pub tokens: Vec<Token>,
}

impl SourceFile {
    pub fn parse(path: &str, text: String) -> Self {
        let stream = text.parse().unwrap_or_else(|error| panic!("{path}: {error}"));
        let mut tokens = Vec::new();
        flatten(stream, &mut tokens);
        Self { path: path.to_owned(), text, tokens }
    }
}

/// Returns the name and the folder of each of the product's crates, which are all but `testkit`.
pub fn product_crates() -> Vec<(String, PathBuf)> {
    let folders = entries(Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap());
    let named = folders.into_iter().map(|folder| (file_name(&folder), folder));
    named.filter(|(name, _)| name != "testkit").collect()
}

/// Reads `src/` in each of the product's crates, except for `tests.rs` files and `tests` folders.
pub fn product_sources() -> Vec<SourceFile> {
    let mut files = Vec::new();
    for (name, folder) in product_crates() {
        read_folder(&folder.join("src"), &format!("{name}/src"), &mut files);
    }
    files
}

fn read_folder(folder: &Path, shown_as: &str, files: &mut Vec<SourceFile>) {
    for entry in entries(folder) {
        let name = file_name(&entry);
        let path = format!("{shown_as}/{name}");
        if entry.is_dir() && name != "tests" {
            read_folder(&entry, &path, files);
        } else if name.ends_with(".rs") && name != "tests.rs" {
            files.push(SourceFile::parse(&path, fs::read_to_string(entry).unwrap()));
        }
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap().to_str().unwrap().to_owned()
}

/// Appends the tokens of `stream` to `tokens`, with each bracket as a token of its own.
fn flatten(stream: TokenStream, tokens: &mut Vec<Token>) {
    let trees: Vec<_> = stream.into_iter().collect();
    let mut rest = trees.as_slice();
    while let [tree, ..] = rest {
        let line = tree.span().start().line;
        let mut push = |text: String| tokens.push(Token { text, line });
        let mut consumed = 1;
        match rest {
            // The lexer turns a doc comment into `#[doc = "…"]` or `#![doc = "…"]`.
            [TokenTree::Punct(hash), TokenTree::Group(group), ..]
                if hash.as_char() == '#' && is_doc(group) =>
            {
                consumed = 2;
            }
            [TokenTree::Punct(hash), TokenTree::Punct(_), TokenTree::Group(group), ..]
                if hash.as_char() == '#' && is_doc(group) =>
            {
                consumed = 3;
            }
            [TokenTree::Punct(hash), TokenTree::Group(group), ..]
                if hash.as_char() == '#' && is_test_condition(group) =>
            {
                consumed = rest.iter().position(ends_item).map_or(rest.len(), |last| last + 1);
            }
            [TokenTree::Punct(first), TokenTree::Punct(second), ..]
                if first.spacing() == Spacing::Joint && OPERATORS.contains(&&*format!("{first}{second}")) =>
            {
                push(format!("{first}{second}"));
                consumed = 2;
            }
            [TokenTree::Literal(literal), ..] => match syn::Lit::new(literal.clone()) {
                syn::Lit::Str(string) => push(format!("\"{}\"", string.value())),
                _ => push(literal.to_string()),
            },
            [TokenTree::Group(group), ..] => flatten_group(group, tokens),
            _ => push(tree.to_string()),
        }
        rest = &rest[consumed..];
    }
}

fn flatten_group(group: &Group, tokens: &mut Vec<Token>) {
    let (open, close) = match group.delimiter() {
        Delimiter::Brace => ("{", "}"),
        Delimiter::Bracket => ("[", "]"),
        Delimiter::Parenthesis | Delimiter::None => ("(", ")"),
    };
    tokens.push(Token { text: open.to_owned(), line: group.span().start().line });
    flatten(group.stream(), tokens);
    tokens.push(Token { text: close.to_owned(), line: group.span().end().line });
}

fn is_doc(attribute: &Group) -> bool {
    matches!(attribute.stream().into_iter().next(), Some(TokenTree::Ident(name)) if name == "doc")
}

/// True if the attribute is `cfg(test)` or `cfg(all(test, …))`.
fn is_test_condition(attribute: &Group) -> bool {
    let text = attribute.stream().to_string().replace(' ', "");
    text == "cfg(test)" || text.starts_with("cfg(all(test,")
}

/// True for a semicolon or a block, the first of which ends an item.
fn ends_item(tree: &TokenTree) -> bool {
    match tree {
        TokenTree::Punct(punct) => punct.as_char() == ';',
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        _ => false,
    }
}
