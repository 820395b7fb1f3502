//! Notices when one linter's old findings kept a later linter of the same command from running.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use visor_tools::shell::Exit;

use super::regex;

const MARK: &str = "visor-reached-the-last-linter";

/// A command that starts a well-known linter. Others, such as `cd`, `echo` or the tests, may be skipped.
static LINTER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?xi) ^[\s@+-]* (?:(?:npx|pnpm|yarn|uvx?|poetry|pipenv|bundle|run|exec|python3?|-m|\$[({]\w+[)}])\s+)*
        (?:\S*/|\$[({])?
        (?:ruff|flake8|pylint|mypy|pyright|pyflakes|pycodestyle|bandit|black|isort|eslint|stylelint|tsc|biome|oxlint
          |shellcheck|hadolint|yamllint|actionlint|markdownlint|golangci-lint|staticcheck|go\x20vet|cargo\x20clippy
          |rubocop|phpcs|phpstan|cppcheck|clang-tidy) (?:[\s)}]|$)",
    )
});

/// A command that ends in `linter && linter`. Its exit code does not say which of them failed.
pub(crate) struct Chain {
    /// The command, which now prints a mark before the last linter starts.
    pub(crate) marked: String,
    last_linter: String,
}

impl Chain {
    /// `None` unless the last line of `command` is such a chain, and so plain that a mark changes nothing.
    pub(crate) fn of(command: &str) -> Option<Self> {
        let command = command.trim_end();
        let (earlier, line) = command.split_at(command.rfind('\n').map_or(0, |at| at + 1));
        let links: Vec<_> = line.split("&&").collect();
        let last = links.iter().rposition(|link| LINTER.is_match(link))?;
        let before = format!("{earlier}{}", links[..last].join("&&"));
        let is_plain = !line.contains([';', '|', '(', '{', '`', '#'])
            && ["'", "\""].iter().all(|quote| before.matches(quote).count() % 2 == 0)
            && !["<<", "exec 2>", "exec >"].iter().any(|redirection| earlier.contains(redirection));
        (is_plain && links[..last].iter().any(|link| LINTER.is_match(link))).then(|| Self {
            marked: format!("{before}&& echo {MARK} >&2 &&{}", links[last..].join("&&")),
            last_linter: links[last].trim().to_owned(),
        })
    }

    /// The last linter, if it never started. Takes the mark out of `exit`.
    pub(crate) fn skipped(self, exit: &mut Exit) -> Option<String> {
        let was_reached = exit.stderr.contains(MARK);
        exit.stderr = exit.stderr.replace(&format!("{MARK}\n"), "");
        (!was_reached && exit.code != 0).then_some(self.last_linter)
    }
}

/// A linter that comes after the failed line in a recipe of `make`, which ran in `dir`.
pub(super) fn skipped_by_make(exit: &Exit, dir: &Path) -> Option<String> {
    static FAILED_LINE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?m)^\S*make: \*\*\* \[([^:]+):([0-9]+): .*\] Error"));
    let failed = FAILED_LINE.captures(&exit.stderr)?;
    let makefile = fs::read_to_string(dir.join(&failed[1])).ok()?;
    let lines: Vec<_> = makefile.lines().collect();
    let number: usize = failed[2].parse().ok()?;
    let is_in_recipe = |line: &str| line.starts_with(['\t', '#']) || line.trim().is_empty();
    let rule = lines.get(..number)?.iter().rposition(|line| !is_in_recipe(line))?;
    let first = rule + lines[rule..].iter().position(|line| line.starts_with('\t'))?;
    // Make counts commands from the recipe's first line, however many lines each of them takes.
    let recipe = lines[first..].join("\n").replace("\\\n", " ");
    let commands = recipe.lines().take_while(|line| is_in_recipe(line)).filter(|line| line.starts_with('\t'));
    let mut later = commands.skip(number.checked_sub(first)?);
    later.find(|command| LINTER.is_match(command)).map(|command| command.trim().to_owned())
}
