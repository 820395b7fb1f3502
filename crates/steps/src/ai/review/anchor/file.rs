//! One file as findings are held against it: where a quote is, and which lines exist.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use visor_ai::Redactor;
use visor_change::{ChangedFile, FileStatus, LineKind, Patch};
use visor_findings::Finding;

use crate::ai::review::quote::{Listing, Quote};
use crate::ai::review::replacement;

/// A file with its secrets masked, as the model saw it. A removed line has the number of the line now there.
pub(super) struct File {
    new: Listing,
    /// The known lines of the new file, with their spacing.
    lines: BTreeMap<u32, String>,
    /// The patch's lines: those of the new file, of the old file, and all.
    patch_new: Listing,
    patch_old: Listing,
    patch: Listing,
    changed_lines: HashSet<u32>,
    masked_lines: HashSet<u32>,
    /// Whether its lines are known, so that one can be said not to exist.
    is_read: bool,
}

impl File {
    pub fn new(changed: Option<&ChangedFile>, text: Option<&str>, redact: &Redactor) -> Self {
        let is_removed = changed.is_some_and(|file| file.status == FileStatus::Removed);
        let patch = changed.and_then(|file| file.patch.text());
        let masked = redact(text.unwrap_or_default());
        let numbered = || (1..).zip(masked.lines());
        let last_line =
            if text.is_some() { numbered().last().map_or(1, |(number, _)| number) } else { u32::MAX };
        let masked_patch =
            ChangedFile::new("", FileStatus::Modified, Patch::Text(redact(patch.unwrap_or_default())));
        let lines = numbered_lines(&masked_patch, is_removed, last_line);
        let without = |kind| lines.iter().filter(move |line| line.kind != kind).map(PatchLine::numbered);
        let raw_lines = text.unwrap_or_default().lines();
        let differing = numbered().zip(raw_lines).filter(|((_, masked), raw)| masked != raw);
        Self {
            new: numbered().collect(),
            lines: without(LineKind::Removed).chain(numbered()).map(|(at, line)| (at, line.into())).collect(),
            patch_new: without(LineKind::Removed).collect(),
            patch_old: without(LineKind::Added).collect(),
            patch: lines.iter().map(PatchLine::numbered).collect(),
            changed_lines: without(LineKind::Context).map(|(number, _)| number).collect(),
            masked_lines: differing.map(|((number, _), _)| number).collect(),
            is_read: text.is_some() || patch.is_some(),
        }
    }

    /// Whether each line of `quote` is somewhere in the file or its patch.
    pub fn has_lines_of(&self, quote: &Quote) -> bool {
        quote.is_within(&[self.new.text(), self.patch.text()])
    }

    /// Whether each line of `quote` is in the file as it now is.
    pub fn still_has(&self, quote: &Quote) -> bool {
        quote.is_within(&[self.new.text(), self.patch_new.text()])
    }

    /// Whether `quote` reaches to the end of one of the file's lines, so that what followed it was no code.
    pub fn ends_line_with(&self, quote: &Quote) -> bool {
        self.new.ends_line_with(quote) || self.patch.ends_line_with(quote)
    }

    /// Whether the line is known not to exist.
    pub fn lacks_line(&self, number: u32) -> bool {
        self.is_read && number != 1 && !self.new.has_line(number) && !self.patch.has_line(number)
    }

    /// Where `quote` is, and whether any of it there was removed.
    pub fn matches(&self, quote: &Quote) -> Vec<(RangeInclusive<u32>, bool)> {
        let listings =
            [(&self.new, false), (&self.patch_new, false), (&self.patch_old, true), (&self.patch, true)];
        let found =
            listings.map(|(listing, is_gone)| listing.find(quote).into_iter().map(move |at| (at, is_gone)));
        found.into_iter().flatten().collect()
    }

    /// Puts `finding` where `quote` is: where it says, else on changed lines, else as near as can be.
    pub fn place(&self, finding: &mut Finding, quote: &Quote) -> bool {
        let (first, last) = (finding.line, finding.last_line());
        let best = self.matches(quote).into_iter().min_by_key(|(lines, is_gone)| {
            let is_apart = *lines.end() < first || last < *lines.start();
            let is_changed = lines.clone().any(|line| self.changed_lines.contains(&line));
            (is_apart, !is_apart && *is_gone, !is_changed, lines.start().abs_diff(first), *is_gone)
        });
        let Some((lines, is_gone)) = best else { return false };
        let (start, end) = lines.into_inner();
        let is_moved = start < first || last < end;
        if is_moved {
            (finding.line, finding.end_line) = (start, (end > start).then_some(end));
        }
        if is_gone || (is_moved && end - start != last - first) {
            finding.replacement = None;
        }
        finding.evidence = Some(quote.text().to_owned());
        self.check_extent(finding);
        true
    }

    /// A replacement must be of whole lines that exist, and must not write a mask over a secret.
    pub fn check_extent(&self, finding: &mut Finding) {
        let lines = finding.line..=finding.last_line();
        if self.lacks_line(finding.last_line()) {
            (finding.end_line, finding.replacement) = (None, None);
        }
        finding.replacement = finding.replacement.take().and_then(|new| {
            let old: Option<Vec<_>> =
                lines.clone().map(|at| self.lines.get(&at).map(String::as_str)).collect();
            replacement::of_whole_lines(
                &old?.join("\n"),
                finding.evidence.as_deref().unwrap_or_default(),
                &new,
            )
        });
        let has_mask = |code: &String| code.contains("***") || code.contains("[redacted ");
        if self.masked_lines.iter().any(|line| lines.contains(line)) {
            finding.replacement.take_if(|code| has_mask(code));
        }
    }
}

struct PatchLine<'a> {
    kind: LineKind,
    number: u32,
    text: &'a str,
}

impl<'a> PatchLine<'a> {
    fn numbered(&self) -> (u32, &'a str) {
        (self.number, self.text)
    }
}

/// The lines of a patch, numbered as in the new file, or as in the old if the file `is_removed`.
fn numbered_lines(file: &ChangedFile, is_removed: bool, last_line: u32) -> Vec<PatchLine<'_>> {
    let mut lines = Vec::new();
    for hunk in file.hunks() {
        let mut next = hunk.new_start.max(1);
        for line in hunk.lines {
            let own = if is_removed { line.old } else { line.new };
            lines.push(PatchLine {
                kind: line.kind,
                number: own.unwrap_or(next.min(last_line)),
                text: line.text,
            });
            next = own.map_or(next, |number| number.saturating_add(1));
        }
    }
    lines
}
