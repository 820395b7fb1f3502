//! Finds the code that a model quoted, word for word and whatever its spacing.

use std::ops::RangeInclusive;

use regex::regex;
use visor_change::{Change, ChangedFile, LineKind};
use visor_host::Redactor;

use super::FindingOrigin;
use super::anchor::{Basis, Outline};
use crate::Finding;

/// A quote with this many tokens rarely occurs twice by chance, unlike a short one such as `return None`.
const DISTINCTIVE_TOKENS: usize = 6;

/// A text split into words and symbols. Its secrets are hidden just as in the text that a model is shown.
pub(super) struct Tokens {
    /// The tokens, each with a space on both sides, so that a substring search matches whole tokens.
    text: String,
    line_starts: Vec<usize>,
}

impl Tokens {
    pub fn of(source: &str, redactor: &Redactor) -> Self {
        let (mut text, mut line_starts) = (String::new(), Vec::<usize>::new());
        for line in Redactor::redact_patterns(source).lines() {
            // Ignore the comma that a formatter adds when it moves a closing bracket to its own line.
            if line.trim_start().starts_with([')', ']', '}']) && text.ends_with(" , ") {
                text.truncate(text.len() - " , ".len());
                for start in line_starts.iter_mut().rev().take_while(|start| **start > text.len()) {
                    *start = text.len();
                }
            }
            line_starts.push(text.len());
            // A token is a whole word or one symbol, so that `eval(x)` is not found in `safe_eval(x)`.
            for token in regex!(r"\w+|\S").find_iter(&redactor.mask(line)) {
                text.extend([" ", token.as_str(), " "]);
            }
        }
        Self { text, line_starts }
    }

    pub fn quoted_by(finding: &Finding, redactor: &Redactor) -> Option<Self> {
        // A final comma is ignored, because formatters add or remove it depending on the code that follows.
        Some(Self::of(finding.evidence.as_deref()?.trim_end().trim_end_matches(','), redactor))
            .filter(|quote| !quote.text.is_empty())
    }

    /// Returns the range of lines of each occurrence of `quote`.
    pub fn find(&self, quote: &Self) -> Vec<RangeInclusive<u32>> {
        let line_at = |at: usize| self.line_starts.partition_point(|start| *start <= at) as u32;
        let occurrences = self.text.match_indices(&quote.text);
        occurrences.map(|(at, found)| line_at(at)..=line_at(at + found.len() - 1)).collect()
    }

    /// True if the line starts as a comment does in most languages.
    pub fn is_comment(&self, line: u32) -> bool {
        let start = (line as usize).checked_sub(1).and_then(|index| self.line_starts.get(index));
        let rest = start.map_or("", |&start| &self.text[start..]);
        [" # ", " /  / ", " /  * ", " -  - "].iter().any(|marker| rest.starts_with(marker))
    }

    /// True if there are enough tokens to identify the code wherever it appears.
    pub fn are_distinctive(&self) -> bool {
        self.text.split_whitespace().count() >= DISTINCTIVE_TOKENS
    }

    /// Counts how often these tokens occur in the added lines of each changed file other than `own`.
    pub fn added_elsewhere<'a>(
        &self,
        own: &str,
        change: &'a Change,
        redactor: &Redactor,
    ) -> Vec<(&'a str, usize)> {
        let longest = self.text.split_whitespace().max_by_key(|token| token.len()).unwrap_or_default();
        let may_have = |file: &&ChangedFile| {
            file.path != own && file.patch.text().is_some_and(|it| it.contains(longest))
        };
        let count = |file: &'a ChangedFile| {
            let added: Vec<_> = file.added_lines().map(|(_, line)| line).collect();
            (file.path.as_str(), Self::of(&added.join("\n"), redactor).find(self).len())
        };
        change.files.iter().filter(may_have).map(count).filter(|(_, copies)| *copies > 0).collect()
    }

    /// True if the change removes these tokens from the file, and adds them back nowhere in its hunks.
    pub fn are_removed(&self, changed: &ChangedFile, redactor: &Redactor) -> bool {
        let hunks = changed.hunks();
        let is_on_side_without = |kind: LineKind| {
            let lines = hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.kind != kind);
            let side: Vec<_> = lines.map(|line| line.text).collect();
            Self::of(&side.join("\n"), redactor).text.contains(&self.text)
        };
        is_on_side_without(LineKind::Added) && !is_on_side_without(LineKind::Removed)
    }
}

/// Returns the code that must change for a model's finding to count as fixed: its quote, or else its lines.
pub(super) fn basis(finding: &Finding, tokens: &Tokens, outline: &Outline, origin: &FindingOrigin) -> Basis {
    let lines = finding.line..=finding.last_line();
    if let Some(quote) = Tokens::quoted_by(finding, origin.redactor) {
        let own = tokens.find(&quote);
        if own.iter().any(|at| lines.contains(at.start())) {
            let others =
                origin.change.map(|change| quote.added_elsewhere(&finding.file, change, origin.redactor));
            return Basis::Quote {
                copies: own.len() + others.iter().flatten().map(|(_, copies)| copies).sum::<usize>(),
            };
        }
        let mut files = origin.change.into_iter().flat_map(|change| &change.files);
        if files.any(|file| file.path == finding.file && quote.are_removed(file, origin.redactor)) {
            return Basis::RemovedQuote;
        }
    }
    Basis::Lines(outline.digest_of(lines))
}
