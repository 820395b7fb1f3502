//! Reads the shell commands with which a project runs its linters, and makes them safe to run in a review.

use regex::regex;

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

/// If the command runs `program`, which may be several words, returns its arguments.
pub fn arguments_of(words: &[String], program: &str) -> Option<Words> {
    let (program, subcommand) = program.split_once(' ').unwrap_or((program, ""));
    let name = |word: &str| word.rsplit('/').next().unwrap_or_default().to_owned();
    let is_launcher = |word: &str| {
        is_among(&name(word), "uv poetry pdm pipenv run uvx python python3")
            || regex!(r"^(?:-|\w+=|\$[({]\w+[)}]$)").is_match(word)
    };
    let start = words.iter().position(|word| !is_launcher(word))?;
    let (first, args) = words[start..].split_first()?;
    let skipped = usize::from(!subcommand.is_empty());
    (name(first) == program && (skipped == 0 || args.first()? == subcommand))
        .then(|| args[skipped..].to_vec())
}

/// Joins the parts of a command that are not empty.
pub fn command_line(parts: &[&str]) -> String {
    parts.iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join(" ")
}
