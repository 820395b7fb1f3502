//! Detects that a later linter in a command never ran, because an earlier one exited non-zero.
//!
//! The earlier linter's findings may all lie outside the change, and the step would then wrongly pass.

use std::fs;
use std::path::Path;

use regex::regex;
use visor_tools::shell::Exit;

const MARK: &str = "visor-reached-the-last-linter";

/// True if `command` starts a well-known linter. Other commands, such as tests, may safely be skipped.
fn is_linter(command: &str) -> bool {
    regex!(
        r"(?xi) ^[\s@+-]* (?:(?:npx|pnpm|yarn|uvx?|poetry|pipenv|bundle|run|exec|python3?|-m|\$[({]\w+[)}])\s+)*
        (?:\S*/|\$[({])?
        (?:ruff|flake8|pylint|mypy|pyright|pyflakes|pycodestyle|bandit|black|isort|eslint|stylelint|tsc|biome|oxlint
          |shellcheck|hadolint|yamllint|actionlint|markdownlint|golangci-lint|staticcheck|go\x20vet|cargo\x20clippy
          |rubocop|phpcs|phpstan|cppcheck|clang-tidy) (?:[\s)}]|$)").is_match(command)
}

/// A command that ends in `linter && linter`. Its exit code does not say which of them failed.
pub(crate) struct LinterChain {
    /// The command, changed to print a marker on standard error before the last linter starts.
    pub(crate) marked: String,
    last_linter: String,
}

impl LinterChain {
    /// Returns `None` unless `command` ends in a chain of linters that is simple enough to edit safely.
    pub(crate) fn of(command: &str) -> Option<Self> {
        let command = command.trim_end();
        let (earlier, line) = command.split_at(command.rfind('\n').map_or(0, |at| at + 1));
        let links: Vec<_> = line.split("&&").collect();
        let last = links.iter().rposition(|link| is_linter(link))?;
        let before = format!("{earlier}{}", links[..last].join("&&"));
        let is_plain = !line.contains([';', '|', '(', '{', '`', '#'])
            && ["'", "\""].iter().all(|quote| before.matches(quote).count() % 2 == 0)
            && !["<<", "exec 2>", "exec >"].iter().any(|redirection| earlier.contains(redirection));
        if !is_plain || !links[..last].iter().any(|link| is_linter(link)) {
            return None;
        }
        let marked = format!("{before}&& echo {MARK} >&2 &&{}", links[last..].join("&&"));
        Some(Self { marked, last_linter: links[last].trim().to_owned() })
    }

    /// Returns the last linter's command if it never started, and removes the marker from `exit`.
    pub(crate) fn skipped(self, exit: &mut Exit) -> Option<String> {
        let was_reached = exit.stderr.contains(MARK);
        exit.stderr = exit.stderr.replace(&format!("{MARK}\n"), "");
        if was_reached || exit.code == 0 { None } else { Some(self.last_linter) }
    }
}

/// If `make` failed in `dir`, returns the first linter that comes after the failed line of the recipe.
pub(super) fn skipped_by_make(exit: &Exit, dir: &Path) -> Option<String> {
    let failed = regex!(r"(?m)^\S*make: \*\*\* \[([^:]+):([0-9]+): .*\] Error").captures(&exit.stderr)?;
    let makefile = fs::read_to_string(dir.join(&failed[1])).ok()?;
    let lines: Vec<_> = makefile.lines().collect();
    let number: usize = failed[2].parse().ok()?;
    let is_in_recipe = |line: &str| line.starts_with(['\t', '#']) || line.trim().is_empty();
    let rule = lines.get(..number)?.iter().rposition(|line| !is_in_recipe(line))?;
    let first = rule + lines[rule..].iter().position(|line| line.starts_with('\t'))?;
    // The line number that `make` prints counts a command with continuation lines as one line.
    let recipe = lines[first..].join("\n").replace("\\\n", " ");
    let commands = recipe.lines().take_while(|line| is_in_recipe(line)).filter(|line| line.starts_with('\t'));
    let mut later = commands.skip(number.checked_sub(first)?);
    later.find(|command| is_linter(command)).map(|command| command.trim().to_owned())
}
