//! Reads the shell commands with which a project runs its linters, and makes them safe to run in a review.

use regex::regex;

use crate::commands::init::files::OwnFiles;

/// The options with which a linter rewrites files, keeps running, or hides what it finds.
const UNWANTED_SWITCHES: &str = "--fix --fix-only --fix-dry-run --fix-suggestions --fix-dangerously --write --apply \
    --apply-unsafe --unsafe --unsafe-fixes --suppress-all --prune-suppressions --add-noqa --allow-dirty \
    --allow-staged --watch --watchAll --preserveWatchOutput --install-types --non-interactive --diff --statistics \
    --show-source --staged --changed";

/// A simple command. Its words keep their quotes, so that they mean the same when they are joined again.
pub type Words = Vec<String>;

/// Splits a script into its simple commands, without redirections and the commands that only read a pipe.
pub fn split_script(script: &str) -> Vec<Words> {
    let token = regex!(
        r#"(?x) [0-9&]?>+&?\s*[^\s;&|]+ | &&? | \|\|? | [;\n]
           | (?: \$\([^)]*\) | `[^`]*` | '[^']*' | "(?:\\.|[^"\\])*" | \\. | [^\s'"\\&|;>] )+"#
    );
    let (mut commands, mut is_piped) = (vec![Words::new()], false);
    for word in token.find_iter(script).map(|found| found.as_str()) {
        if ["&&", "&", "||", "|", ";", "\n"].contains(&word) {
            is_piped = word == "|";
            commands.push(Words::new());
        } else if let Some(command) = commands.last_mut()
            && !is_piped
            && !regex!("^[0-9&]?>").is_match(word)
        {
            command.push(word.into());
        }
    }
    commands.retain(|words| !words.is_empty());
    commands
}

pub fn unquoted(word: &str) -> String {
    shlex::split(word).map_or_else(|| word.into(), |words| words.concat())
}

/// True if `list`, which has spaces between its entries, has `word`.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}

/// Removes the unwanted switches from `args`. In `options`, which lists more to remove, a final `=` marks
/// one that takes a value.
pub fn without_options(args: &[String], options: &str) -> Words {
    let (mut kept, mut words) = (Words::new(), args.iter().peekable());
    while let Some(word) = words.next() {
        let (name, has_value) = word.split_once('=').map_or((&**word, false), |(name, _)| (name, true));
        if is_among(&format!("{name}="), options) {
            words.next_if(|_| !has_value);
        } else if is_among(name, options) || is_among(name, UNWANTED_SWITCHES) {
            words.next_if(|next| matches!(next.as_str(), "true" | "false"));
        } else {
            kept.push(word.clone());
        }
    }
    kept
}

/// Returns the arguments that a target such as `lint` in the Makefile or justfile of `dir` gives to `program`.
pub fn recipe_arguments(files: &OwnFiles, dir: &str, program: &str) -> Option<Words> {
    let program: Vec<_> = program.split(' ').collect();
    let names = ["Makefile", "makefile", "GNUmakefile", "justfile", "Justfile"];
    let recipes =
        names.map(|name| files.text(dir, name)).join("\n").replace("\r\n", "\n").replace("\\\n", " ");
    let target =
        regex!(r"(?m)^(?:lint|check|type-?check|types|clippy|ruff|flake8|pylint|mypy):.*\n((?:[ \t].*\n)+)");
    // Variables, and commands that run in another folder, cannot be copied.
    let lines =
        target.captures_iter(&recipes).filter_map(|found| found.get(1)).flat_map(|it| it.as_str().lines());
    let lines = lines.filter(|line| !regex!(r"[$#]|\{\{|\bcd ").is_match(line));
    lines.flat_map(|line| split_script(line.trim_start_matches(['\t', ' ', '@', '-']))).find_map(|words| {
        let start = words
            .iter()
            .position(|word| !is_among(word, "uv poetry pdm pipenv run uvx python python3 -m"))?;
        let (name, args) = words[start..].split_at_checked(program.len())?;
        (name == program.as_slice()).then(|| args.to_vec())
    })
}

/// Joins the parts of a command that are not empty.
pub fn command_line(parts: &[&str]) -> String {
    parts.iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join(" ")
}
