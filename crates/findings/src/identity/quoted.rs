//! Finds the code that a model quoted, word for word and whatever its spacing.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;
use visor_change::{Change, LineKind};
use visor_host::Masker;

use super::Origin;
use super::anchor::{Basis, Outline};
use crate::{Finding, credentials};

/// A whole word or one sign, so that `eval(x)` is not found in `safe_eval(x)`.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|\S").expect("the pattern is a constant"));

/// A text as words and signs, with its secrets masked as they are for a model.
pub(super) struct Tokens {
    /// Each token between two spaces.
    text: String,
    /// Where each line starts in `text`.
    line_starts: Vec<usize>,
}

impl Tokens {
    pub fn of(source: &str, masker: &Masker) -> Self {
        let (mut text, mut line_starts) = (String::new(), Vec::new());
        for line in credentials::redact(source).lines() {
            line_starts.push(text.len());
            for token in TOKEN.find_iter(&masker.mask(line)) {
                text.extend([" ", token.as_str(), " "]);
            }
        }
        Self { text, line_starts }
    }

    /// The finding's `evidence`, if it has any.
    pub fn quoted_by(finding: &Finding, masker: &Masker) -> Option<Self> {
        Some(Self::of(finding.evidence.as_deref()?, masker)).filter(|quote| !quote.text.is_empty())
    }

    /// The lines of each occurrence of `quote`.
    pub fn find(&self, quote: &Self) -> Vec<RangeInclusive<u32>> {
        let line_at = |at: usize| self.line_starts.partition_point(|start| *start <= at) as u32;
        let occurrences = self.text.match_indices(&quote.text);
        occurrences.map(|(at, found)| line_at(at)..=line_at(at + found.len() - 1)).collect()
    }

    /// Whether the line starts as a comment does in most languages.
    pub fn is_comment(&self, line: u32) -> bool {
        let start = (line as usize).checked_sub(1).and_then(|index| self.line_starts.get(index));
        let rest = start.map_or("", |&start| &self.text[start..]);
        [" # ", " /  / ", " /  * ", " -  - "].iter().any(|marker| rest.starts_with(marker))
    }

    /// Whether `change` takes these tokens out of `file`, and puts them back nowhere in it.
    pub fn are_removed(&self, file: &str, change: &Change, masker: &Masker) -> bool {
        let Some(changed) = change.files.iter().find(|changed| changed.path == file) else { return false };
        let hunks = changed.hunks();
        let is_on_side_without = |kind: LineKind| {
            let lines = hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.kind != kind);
            let side: Vec<_> = lines.map(|line| line.text).collect();
            Self::of(&side.join("\n"), masker).text.contains(&self.text)
        };
        is_on_side_without(LineKind::Added) && !is_on_side_without(LineKind::Removed)
    }
}

/// What a model's new finding rests on, given the `tokens` and the `outline` of its file.
pub(super) fn basis(finding: &Finding, tokens: &Tokens, outline: &Outline, origin: &Origin) -> Basis {
    let lines = finding.line..=finding.last_line();
    if let Some(quote) = Tokens::quoted_by(finding, origin.masker) {
        if tokens.find(&quote).iter().any(|at| lines.contains(at.start())) {
            return Basis::Quote;
        }
        if origin.change.is_some_and(|change| quote.are_removed(&finding.file, change, origin.masker)) {
            return Basis::RemovedQuote;
        }
    }
    Basis::Lines(outline.digest_of(lines))
}
