//! Reads any other text with the user's regular expression, whose named groups pick out a finding's parts.

use std::ops::Range;
use std::str::FromStr;

use regex::{Captures, Regex, RegexBuilder, regex};
use serde::{Deserialize, Deserializer};

use super::labels::severity;
use super::text::PrintedLines;
use super::{LintDiagnostic, Unchecked};
use crate::Severity;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum FindingPart {
    File,
    Line,
    Column,
    EndLine,
    EndColumn,
    Severity,
    Rule,
    Message,
    Suggestion,
}

impl FindingPart {
    /// Case, underscores and a final number do not count. The number lets alternatives repeat a name.
    fn named(group: &str) -> Option<Self> {
        let name = group.trim_end_matches(|c: char| c.is_ascii_digit()).replace('_', "").to_lowercase();
        Some(match name.as_str() {
            "file" | "path" | "filename" | "filepath" => Self::File,
            "line" | "row" | "lineno" | "linenumber" | "lnum" | "startline" => Self::Line,
            "column" | "col" | "startcolumn" | "startcol" => Self::Column,
            "endline" | "lineend" | "endrow" => Self::EndLine,
            "endcolumn" | "endcol" | "columnend" | "colend" => Self::EndColumn,
            "severity" | "level" | "sev" | "type" | "kind" => Self::Severity,
            "rule" | "ruleid" | "code" | "id" | "check" => Self::Rule,
            "message" | "msg" | "text" | "description" => Self::Message,
            "suggestion" | "help" | "hint" => Self::Suggestion,
            _ => return None,
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidPattern {
    #[error("it is not a regular expression: {0}")]
    Syntax(String),
    #[error(
        "the group name `{0}` is unknown; use `file`, `line`, `column`, `end_line`, `end_column`, `severity`, \
         `rule`, `message` or `suggestion`, or `(?:…)` for a group without a name"
    )]
    UnknownGroup(String),
    #[error("it needs a group named `{0}`, as in `^(?<file>[^:]+):(?<line>\\d+): (?<message>.+)`")]
    MissingGroup(&'static str),
}

/// A regular expression that is known to have the groups that a finding needs.
#[derive(Debug, Clone)]
pub struct LinterPattern {
    regex: Regex,
    /// The index of each named group, with its meaning.
    groups: Vec<(usize, FindingPart)>,
    /// True if the pattern spells out a line break.
    spans_lines: bool,
}

impl PartialEq for LinterPattern {
    fn eq(&self, other: &Self) -> bool {
        self.regex.as_str() == other.regex.as_str()
    }
}

impl Eq for LinterPattern {}

impl<'de> Deserialize<'de> for LinterPattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl FromStr for LinterPattern {
    type Err = InvalidPattern;

    fn from_str(written: &str) -> Result<Self, InvalidPattern> {
        // YAML's `|` ends the text with a line break that the user did not mean.
        let written = written.trim_end_matches(['\r', '\n']);
        let regex = RegexBuilder::new(&within_lines(written)).multi_line(true).build().map_err(|error| {
            let message = error.to_string();
            InvalidPattern::Syntax(message.lines().last().unwrap_or_default().replacen("error: ", "", 1))
        })?;
        let mut groups = Vec::new();
        for (index, name) in regex.capture_names().enumerate() {
            let Some(name) = name else { continue };
            groups.push((index, FindingPart::named(name).ok_or(InvalidPattern::UnknownGroup(name.into()))?));
        }
        for (needed, name) in [(FindingPart::File, "file"), (FindingPart::Message, "message")] {
            if !groups.iter().any(|(_, part)| *part == needed) {
                return Err(InvalidPattern::MissingGroup(name));
            }
        }
        let spans_lines = regex!(r"\\n|\n|\(\?[a-zA-Z]*s").is_match(written);
        Ok(Self { regex, groups, spans_lines })
    }
}

/// Makes each `[^…]` stop at the end of a line, as `.` does. `[^:]+` would otherwise take a banner for part of
/// the path below it.
fn within_lines(pattern: &str) -> String {
    let extend = |found: &Captures| match found.get(1).map(|first| first.as_str()) {
        None => found[0].to_owned(),
        Some("") => r"[^\n".to_owned(),
        Some(literal) => format!(r"[^\n\{literal}"),
    };
    regex!(r"\\.|\[\^([\]-]?)").replace_all(pattern, extend).into_owned()
}

impl LinterPattern {
    pub(super) fn read(&self, printed: &mut PrintedLines) {
        let count = printed.lines.len();
        // A line that fits by itself is an entry. Otherwise a `\s+` could run on into the next entry.
        if !self.spans_lines {
            (0..count).for_each(|at| self.read_block(printed, at..at + 1));
        }
        let mut start = 0;
        for run in printed.is_read.clone().chunk_by(|a, b| a == b) {
            if !run[0] {
                self.read_block(printed, start..start + run.len());
            }
            start += run.len();
        }
    }

    fn read_block(&self, printed: &mut PrintedLines, block: Range<usize>) {
        let text = printed.lines[block.clone()].join("\n");
        let (mut offset, mut line) = (0, block.start);
        for found in self.regex.captures_iter(&text) {
            let whole = found.get_match();
            let entry = whole.as_str().trim_start();
            let start = whole.end() - entry.len();
            line += text[offset..start].matches('\n').count();
            offset = start;
            if let Some(diagnostic) = self.diagnostic(&found) {
                printed.is_read[line..=line + entry.trim_end().matches('\n').count()].fill(true);
                printed.diagnostics.push(diagnostic);
            }
        }
    }

    /// Returns `None` if the match is empty, or its line is not a number. The text then counts as unread.
    fn diagnostic(&self, found: &Captures) -> Option<LintDiagnostic> {
        let text = |wanted| {
            let groups = self.groups.iter().filter(|(_, part)| *part == wanted);
            let mut texts = groups.filter_map(|(index, _)| Some(found.get(*index)?.as_str().trim()));
            texts.find(|text| !text.is_empty()).unwrap_or_default()
        };
        let number = |part| if text(part).is_empty() { Some(0) } else { text(part).parse::<u32>().ok() };
        let (file, message) = (text(FindingPart::File), text(FindingPart::Message));
        if file.is_empty() && message.is_empty() {
            return None;
        }
        let start = (number(FindingPart::Line)?, number(FindingPart::Column).unwrap_or(0));
        let level = text(FindingPart::Severity);
        let severity = severity(level).unwrap_or(Severity::Warning);
        let mut diagnostic = LintDiagnostic::new(file, start, text(FindingPart::Rule), severity, message)
            .until((number(FindingPart::EndLine).unwrap_or(0), number(FindingPart::EndColumn).unwrap_or(0)));
        if level.eq_ignore_ascii_case("fatal error") {
            diagnostic.unchecked = Unchecked::Rest;
        }
        let suggestion = Some(text(FindingPart::Suggestion)).filter(|text| !text.is_empty());
        diagnostic.finding.suggestion = suggestion.map(str::to_owned);
        Some(diagnostic)
    }
}
