//! Takes an entry's severity and rule out of its text, in the spellings that tools have for them.

use regex::{Regex, regex};

use super::text::group;
use crate::Severity;

/// Returns the severity that a tool means by `level`: a word, its first letter, or a symbol.
pub(super) fn severity(level: &str) -> Option<Severity> {
    Severity::from_loose(level).or_else(|| match level.trim().to_ascii_lowercase().as_str() {
        "e" | "f" | "err" | "fatal error" | "failure" | "severe" | "major" | "blocker" | "✖" | "×" | "✘" => {
            Some(Severity::Error)
        }
        "w" | "⚠" | "‼" => Some(Severity::Warning),
        "i" | "c" | "r" | "n" | "information" | "hint" | "style" | "remark" | "suggestion" | "convention"
        | "refactor" | "ℹ" => Some(Severity::Info),
        _ => None,
    })
}

/// An entry's level and rule as they were printed, each empty if absent, and the text that remains.
#[derive(Default, Clone, Copy)]
pub(super) struct Labelled<'a> {
    pub level: &'a str,
    pub rule: &'a str,
    pub text: &'a str,
}

impl<'a> Labelled<'a> {
    /// Reads the labels at the start of a line, as in `[error] a.c:1: …` and `E501 a.py:1: …`.
    pub fn before_path(line: &'a str) -> Self {
        // Only a few words count without punctuation, since a path may start with `style guide`.
        let mut labels = Self { text: line, ..Self::default() };
        let is_bare_level = |word: &str, _: &str| {
            regex!("^(?:error|warn|warning|Error|Warning|ERROR|WARN|WARNING|INFO)$").is_match(word)
        };
        let rules = [code(), bracketed_name(), regex!(r"^\((?<rule>[A-Za-z@][!-'*-~]+)\) +")];
        labels.take_level(is_bare_level);
        labels.take_rule(&rules);
        labels.take_level(is_bare_level);
        labels
    }

    /// Reads the labels around a message, as in `warning: … [-Wunused]` and `DL3008 warning: …`.
    pub fn around_message(text: &'a str) -> Self {
        // A word without punctuation may be part of a sentence, as it often is from Go's linters.
        let is_bare_level = |word: &str, rest: &str| {
            let continues = regex!("^ (?:strings?|should|var|type|return|returned|is|was|value|message) ");
            !word.contains(char::is_lowercase)
                || rest.starts_with("  ")
                || (matches!(word, "error" | "warning" | "info") && !continues.is_match(rest))
        };
        let mut labels = Self { text, ..Self::default() };
        if !labels.take_level(is_bare_level) {
            let mut coded = labels;
            if coded.take_rule(&[code(), bracketed_name()]) && coded.take_level(|_, _| false) {
                labels = coded;
            }
        }
        labels.take_trailing_level();
        labels.text = labels.text.strip_prefix("[Correctable] ").unwrap_or(labels.text);
        labels.take_any_rule();
        labels
    }

    /// Reads only the rule, for a format that has a place of its own for the level.
    pub fn rule_of(text: &'a str) -> Self {
        let mut labels = Self { text, ..Self::default() };
        labels.take_any_rule();
        labels
    }

    /// Takes a leading level. `is_bare_level` judges one without punctuation, by the word and what follows it.
    fn take_level(&mut self, is_bare_level: impl Fn(&str, &str) -> bool) -> bool {
        let spellings = regex!(
            r"(?x)^(?: [\[(](?<enclosed>[A-Za-z]+)\x20*[\])]:?
            | (?<word>(?i-u:fatal\x20error)|[A-Za-z]+)
              (?<mark> \[(?<rule>[!-Z^-~]+)\]:? | \((?<name>[!-'*-~]+)\): | \x20?: | \x20-\x20 )? )"
        );
        let Some(found) = spellings.captures(self.text).filter(|_| self.level.is_empty()) else {
            return false;
        };
        let level = found.name("enclosed").map_or(group(&found, "word"), |level| level.as_str());
        let rest = &self.text[found.get_match().end()..];
        let has_gap = rest.starts_with(char::is_whitespace);
        let is_level = match (found.name("enclosed"), group(&found, "mark")) {
            (Some(_), _) => has_gap,
            (None, "") => has_gap && level.len() > 1 && is_bare_level(level, rest),
            // `C:\` starts a path, and `error::Kind` is code.
            (None, mark) if level.len() == 1 => has_gap && mark == ":",
            (None, _) => !rest.starts_with(':'),
        };
        if !is_level || severity(level).is_none() {
            return false;
        }
        let rule = found.name("rule").or(found.name("name")).map_or(self.rule, |rule| rule.as_str());
        *self = Self { level, rule, text: rest.trim_start() };
        true
    }

    /// Takes the `[Error/no-undef]` of ESLint, the `[error]` of stylelint, or gosec's `(Rule:…, Severity:…)`.
    fn take_trailing_level(&mut self) {
        let spellings = [
            regex!(r" \[(?<level>(?i-u:error|warning))(?:/(?<rule>[!-Z^-~]+))?\]$"),
            regex!(r" \(Rule:(?<rule>[A-Z0-9]+), Severity:(?<level>[A-Z]+), Confidence:[A-Z]+\)$"),
        ];
        if self.level.is_empty()
            && let Some(found) = spellings.iter().find_map(|spelling| spelling.captures(self.text))
        {
            let text = &self.text[..found.get_match().start()];
            *self = Self { level: group(&found, "level"), rule: group(&found, "rule"), text };
        }
    }

    fn take_any_rule(&mut self) {
        self.take_rule(&[
            // cpplint adds its confidence, as in `[legal/copyright] [5]`.
            regex!(r" +\[(?<rule>[A-Za-z@-][!-Z^-~]+)\](?: \[[1-5]\])?$"),
            code(),
            regex!(
                r" +\((?<rule>@?[a-z][A-Za-z0-9_/-]{2,}|[A-Z]{1,6}[0-9]{3,5}|[A-Z][A-Za-z]+/[A-Za-z/]+)\)$"
            ),
            bracketed_name(),
            // `Style/Semicolon:`, `LineLength:`, `no-changed-when:` and `name[missing]:`, but no plain word.
            regex!(
                r"(?x)^(?<rule> [A-Za-z]+(?:/[A-Za-z-]+)+ | (?:[A-Z][a-z]+){2,} | [a-z]+(?:-[a-z]+)+
                | [a-z-]+\[[a-z-]+\] ):\x20+"
            ),
        ]);
    }

    /// Takes the rule by the first of `spellings` that fits. Each matches at the start or the end of the text.
    fn take_rule(&mut self, spellings: &[&Regex]) -> bool {
        if !self.rule.is_empty() {
            return false;
        }
        // Reek ends its messages with a link in brackets.
        let mut fitting = spellings.iter().filter_map(|spelling| spelling.captures(self.text));
        let Some(found) = fitting.find(|found| !group(found, "rule").contains("://")) else { return false };
        let whole = found.get_match();
        self.rule = group(&found, "rule");
        self.text = if whole.start() == 0 { &self.text[whole.end()..] } else { &self.text[..whole.start()] };
        true
    }
}

/// Matches `F401`, Ruff's `F401 [*]`, markdownlint's `MD013/line-length` and Bandit's `B404[bandit]:`.
fn code() -> &'static Regex {
    regex!(r"^(?<rule>[A-Z]{1,6}[0-9]{3,5})(?:(?:/[a-z][a-z0-9-]+)+|\[[a-z]+\])?:? +(?:\[\*\] )?")
}

/// Matches `[E201]`, and Pylint's `[C0114(missing-docstring), main]`.
fn bracketed_name() -> &'static Regex {
    regex!(r"^\[(?<rule>[A-Za-z@][A-Za-z0-9_./:-]+)(?:\([a-z-]+\)[^\]]*)?\]:? +")
}
