//! The searches that the rules use: for a pattern, and for three things that a pattern cannot describe.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::source::{SourceFile, Token};

/// A line on which a search found something.
#[derive(Clone, Copy)]
pub struct Hit<'a> {
    pub file: &'a SourceFile,
    pub line: usize,
}

impl Hit<'_> {
    pub fn code(&self) -> &str {
        self.file.text.lines().nth(self.line - 1).unwrap().trim()
    }
}

/// Finds the matches of `pattern`, except those that overlap a match of one of the `allowed` patterns.
/// Each of those comes with the start of the paths in which it is allowed.
pub fn matches<'a>(files: &[&'a SourceFile], pattern: &str, allowed: &[(&str, &str)]) -> Vec<Hit<'a>> {
    let whole_tokens = |pattern: &str| Regex::new(&format!(" (?:{pattern}) ")).unwrap();
    let pattern = whole_tokens(pattern);
    let allowed: Vec<_> = allowed.iter().map(|(prefix, pattern)| (prefix, whole_tokens(pattern))).collect();
    let mut hits = Vec::new();
    for &file in files {
        let code = spaced(&file.tokens);
        // A match has a space at each end. Neighbouring matches share that space, so it is left out.
        let ranges = |regex: &Regex| {
            let mut ranges = Vec::new();
            let mut position = 0;
            while let Some(found) = regex.find_at(&code, position) {
                position = found.end() - 1;
                ranges.push(found.start()..position);
            }
            ranges
        };
        let allowed_here = allowed.iter().filter(|(prefix, _)| file.path.starts_with(**prefix));
        let allowed_ranges: Vec<_> = allowed_here.flat_map(|(_, regex)| ranges(regex)).collect();
        for range in ranges(&pattern) {
            if !allowed_ranges.iter().any(|other| other.start < range.end && range.start < other.end) {
                let last_token = code[..range.end].matches(' ').count() - 1;
                hits.push(Hit { file, line: file.tokens[last_token].line });
            }
        }
    }
    hits
}

/// Joins tokens with a space around each. White space inside a token becomes `~`, so it stays one word.
fn spaced(tokens: &[Token]) -> String {
    let mut code = String::from(" ");
    for token in tokens {
        if token.text.ends_with(['"', '\'']) {
            code.push_str(&token.text.replace(char::is_whitespace, "~"));
        } else {
            code.push_str(&token.text);
        }
        code.push(' ');
    }
    code
}

/// Finds each `Result` whose error is a `String` or a `&str`, and each associated error type that is one.
pub fn string_errors<'a>(files: &[&'a SourceFile]) -> Vec<Hit<'a>> {
    let ends_in_text = Regex::new(r" , (String|& (' \w+ )?str)( ,)? $").unwrap();
    let mut hits = matches(files, r"type (Err|Error) = (String|& (' \w+ )?str) ;", &[]);
    for &file in files {
        for (index, token) in file.tokens.iter().enumerate() {
            if token.text == "Result"
                && ends_in_text.is_match(&spaced(type_arguments(&file.tokens[index + 1..])))
            {
                hits.push(Hit { file, line: token.line });
            }
        }
    }
    hits
}

/// Returns the tokens inside the `<…>` or `::<…>` that `tokens` starts with, or none if it has no such start.
fn type_arguments(tokens: &[Token]) -> &[Token] {
    let inside = match tokens {
        [open, inside @ ..] if open.text == "<" => inside,
        [colons, open, inside @ ..] if colons.text == "::" && open.text == "<" => inside,
        _ => return &[],
    };
    let mut depth = 0;
    for (index, token) in inside.iter().enumerate() {
        match token.text.as_str() {
            "<" => depth += 1,
            ">" if depth == 0 => return &inside[..index],
            ">" => depth -= 1,
            _ => {}
        }
    }
    &[]
}

/// Finds the definitions of each struct, enum or trait whose name is defined more than once.
pub fn repeated_type_names<'a>(files: &[&'a SourceFile]) -> Vec<Hit<'a>> {
    let mut definitions: BTreeMap<&str, Vec<Hit>> = BTreeMap::new();
    // A `windows.rs` defines the same types as the `unix.rs` beside it, and only one of them is compiled.
    for &file in files.iter().filter(|file| !file.path.ends_with("/windows.rs")) {
        for (keyword, name) in file.tokens.iter().zip(file.tokens.iter().skip(1)) {
            let is_definition = matches!(keyword.text.as_str(), "struct" | "enum" | "trait");
            // In a macro, the keyword may be followed by `$` instead of a name.
            if is_definition && name.text != "Error" && name.text != "$" {
                definitions.entry(&name.text).or_default().push(Hit { file, line: name.line });
            }
        }
    }
    definitions.into_values().filter(|hits| hits.len() > 1).flatten().collect()
}

/// One top-level module's mention of another.
struct Import<'a> {
    from: &'a str,
    to: &'a str,
    hit: Hit<'a>,
}

/// Finds each import that is part of a cycle among top-level modules. The files must be those of one crate.
pub fn import_cycles<'a>(files: &[&'a SourceFile]) -> Vec<Hit<'a>> {
    let modules = modules_by_name(files);
    let mut imports = Vec::new();
    for &file in files {
        let Some(from) = top_module(file) else { continue };
        for name in names_taken_from_root(file) {
            if let Some(&to) = modules.get(name.text.as_str())
                && to != from
            {
                imports.push(Import { from, to, hit: Hit { file, line: name.line } });
            }
        }
    }
    let in_cycles = imports.iter().filter(|import| reaches(&imports, import.to, import.from));
    in_cycles.map(|import| import.hit).collect()
}

/// Returns the top-level module that a file belongs to, or `None` for `lib.rs`.
fn top_module(file: &SourceFile) -> Option<&str> {
    let name = file.path.split('/').nth(2)?.trim_end_matches(".rs");
    if name == "lib" { None } else { Some(name) }
}

/// Maps each name at the crate's root to its top-level module: the modules, and what `lib.rs` imports.
fn modules_by_name<'a>(files: &[&'a SourceFile]) -> BTreeMap<&'a str, &'a str> {
    let names: BTreeSet<_> = files.iter().filter_map(|file| top_module(file)).collect();
    let mut modules: BTreeMap<_, _> = names.iter().map(|name| (*name, *name)).collect();
    let root = files.iter().find(|file| top_module(file).is_none()).unwrap();
    for statement in root.tokens.split(|token| token.text == ";") {
        let words = statement.iter().map(|token| token.text.as_str());
        let mut path = words.skip_while(|word| *word != "use").skip(1);
        let first = path.find(|word| !["crate", "self", "::"].contains(word));
        if let Some(module) = first.filter(|first| names.contains(first)) {
            for name in path.filter(|word| word.starts_with(char::is_alphabetic)) {
                modules.entry(name).or_insert(module);
            }
        }
    }
    modules
}

/// Returns the first name of each path that starts at the crate's root, by `crate::` or by enough `super::`.
fn names_taken_from_root(file: &SourceFile) -> Vec<&Token> {
    let module_depth = file.path.trim_end_matches("/mod.rs").matches('/').count() - 1;
    let way_up = ["super", "::"].repeat(module_depth);
    let mut names = Vec::new();
    for index in 0..file.tokens.len() {
        for start in [&["crate", "::"][..], &way_up] {
            let mut rest = file.tokens[index..].iter();
            if start.iter().all(|word| rest.next().is_some_and(|token| token.text == *word)) {
                names.extend(first_names(rest.as_slice()));
            }
        }
    }
    names
}

/// Returns `a` for the tokens of `a::b`, and both `a` and `c` for those of `{a::b, c}`.
fn first_names(tokens: &[Token]) -> Vec<&Token> {
    if tokens[0].text != "{" {
        return vec![&tokens[0]];
    }
    let mut names = Vec::new();
    let mut depth = 0;
    for (token, next) in tokens.iter().zip(&tokens[1..]) {
        match token.text.as_str() {
            "{" => depth += 1,
            "}" if depth == 1 => break,
            "}" => depth -= 1,
            _ => {}
        }
        if depth == 1 && (token.text == "{" || token.text == ",") {
            names.push(next);
        }
    }
    names
}

/// True if the module `start` imports the module `goal`, directly or through others.
fn reaches(imports: &[Import], start: &str, goal: &str) -> bool {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(module) = pending.pop() {
        if reached.insert(module) {
            pending.extend(imports.iter().filter(|import| import.from == module).map(|import| import.to));
        }
    }
    reached.contains(goal)
}
