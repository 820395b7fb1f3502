//! Finds the runs of a linter in the targets of Makefiles and justfiles.

use std::collections::{BTreeMap, HashSet};

use regex::{Captures, regex};

use super::DetectedLinters;
use super::commands::{Words, arguments_of, is_among, split_script, unquoted};
use crate::commands::init::files::{OwnFiles, join, split};

const FILE_NAMES: &str = "Makefile makefile GNUmakefile justfile Justfile";
/// Variables may refer to each other this deeply, in values and lines of this length.
const MAX_DEPTH: usize = 3;
const MAX_LENGTH: usize = 2000;

/// One run of a linter, as the project has written it down.
#[derive(Clone, Default, PartialEq)]
pub struct OwnCall {
    /// The folder that it runs in.
    pub dir: String,
    pub args: Words,
    /// True if `args` may lack the files to check.
    pub is_partial: bool,
}

/// Returns each run of `program` by a target such as `lint`, and notes what cannot be copied.
pub fn recipe_calls(files: &OwnFiles, program: &str, found: &mut DetectedLinters) -> Vec<OwnCall> {
    let (mut calls, homes) = (Vec::new(), files.projects_with(|name| is_among(name, FILE_NAMES)));
    for path in files.paths().filter(|it| is_among(split(it).1, FILE_NAMES) && homes.contains(split(it).0)) {
        for line in checking_lines(&files.text("", path)) {
            let mut dir = Some(split(path).0.to_owned());
            let commands = split_script(&line);
            let is_mentioned = format!(" {line} ").contains(&format!(" {program} "))
                && !regex!(r"\b(?:install|echo|printf|which|command|MAKE|make|just)\b").is_match(&line);
            if is_mentioned && commands.iter().all(|words| arguments_of(words, program).is_none()) {
                found.notes.insert(format!("`{line}` in {path} could not be followed."));
            }
            for words in commands {
                if let [cd, to] = &words[..]
                    && cd == "cd"
                {
                    dir = dir.and_then(|dir| visor_host::join_path(&dir, &unquoted(to)).ok());
                }
                let Some(all) = arguments_of(&words, program) else { continue };
                let dir = dir.clone().filter(|dir| files.paths_below(dir).next().is_some());
                let args = without_variables(&all);
                if dir.is_none() || args != all {
                    let command = words.join(" ");
                    found
                        .notes
                        .insert(format!("`{command}` in {path} could not be copied whole: check its step."));
                }
                let call = dir.map(|dir| OwnCall { dir, is_partial: args != all, args });
                calls.extend(call.filter(|call| !calls.contains(call)));
            }
        }
    }
    calls
}

impl OwnCall {
    pub fn names_code(&self, files: &OwnFiles) -> bool {
        self.args.iter().map(|word| unquoted(word)).any(|path| {
            let folder = join(&self.dir, path.trim_end_matches('/'));
            path == "." || path.ends_with(".py") || files.paths_below(&folder).next().is_some()
        })
    }
}

/// Removes the words that depend on a variable, and an option whose value such a word may be.
fn without_variables(args: &[String]) -> Words {
    let is_variable = |word: &String| word.contains('$') || word.contains("{{");
    let lacks_value = |at: usize| {
        args[at].starts_with('-') && !args[at].contains('=') && args.get(at + 1).is_some_and(is_variable)
    };
    (0..args.len())
        .filter(|at| !is_variable(&args[*at]) && !lacks_value(*at))
        .map(|at| args[at].clone())
        .collect()
}

/// Returns the commands of the targets that check code and of those they need, with plain variables filled in.
fn checking_lines(text: &str) -> Vec<String> {
    let text = text.replace("\r\n", "\n").replace("\\\n", " ") + "\n";
    let text = regex!(r"(?m)(?:^#.*\n|[ \t]#.*)").replace_all(&text, "");
    let mut variables = BTreeMap::<_, String>::new();
    for found in regex!(r"(?m)^(?:export )?(\w+) *([:?+]*)= *(.*)").captures_iter(&text) {
        let [name, operator, value] = found.extract().1;
        let known = variables.entry(name).or_default();
        if operator != "+" {
            known.clear();
        }
        known.push(' ');
        known.push_str(value);
    }
    let mut targets = BTreeMap::<_, Vec<_>>::new();
    for found in regex!(r"(?m)^@?([\w.-]+) *:([^=\n]*)\n((?:[ \t].*\n|\n)*)").captures_iter(&text) {
        let [name, needed, body] = found.extract().1;
        targets.entry(name).or_default().push((needed, body));
    }
    let checks = regex!("^(?:lint|check|type-?check|types|clippy|ruff|flake8|pylint|mypy)$");
    let mut pending: Vec<_> = targets.keys().copied().filter(|name| checks.is_match(name)).rev().collect();
    let (mut lines, mut seen) = (Vec::new(), HashSet::new());
    while let Some(name) = pending.pop() {
        for (needed, body) in targets.get(name).filter(|_| seen.insert(name)).into_iter().flatten() {
            pending.extend(needed.split_whitespace().rev());
            for line in body.lines() {
                let line = expanded(line.trim_start_matches(['\t', ' ', '@', '-']).trim_end(), &variables);
                let inner = line.strip_prefix('(').and_then(|it| it.strip_suffix(')'));
                lines.push(inner.unwrap_or(&line).to_owned());
            }
            pending.extend(
                regex!(r"(?:MAKE\)|\bmake|\bjust) +([\w.-]+)")
                    .captures_iter(body)
                    .map(|it| it.extract::<1>().1[0]),
            );
        }
    }
    lines
}

fn expanded(line: &str, variables: &BTreeMap<&str, String>) -> String {
    let fill = |found: &Captures<'_>| {
        let name = found[0].trim_matches(['$', '(', ')', '{', '}', ' ']);
        match variables.get(name).map(|it| it.trim()).filter(|it| it.len() <= MAX_LENGTH) {
            // In a justfile, the quotes are no part of the value.
            Some(value) if found[0].starts_with('{') => value.trim_matches(['"', '\'']).to_owned(),
            Some(value) => value.to_owned(),
            None => format!("$({name})"),
        }
    };
    let variable = regex!(r"\$[({]\w+[)}]|\{\{ *\w+ *\}\}");
    (0..MAX_DEPTH).fold(line.to_owned(), |line, _| {
        if line.len() > MAX_LENGTH { line } else { variable.replace_all(&line, fill).into_owned() }
    })
}
