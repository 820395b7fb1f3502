//! Finds fixes that would mix tabs and spaces in indentation, which breaks Python and Make.

use std::ops::Range;

use crate::Finding;

/// Records whether some lines are indented with tabs, spaces or both.
#[derive(Clone, Copy, Default)]
struct IndentStyle {
    tabs: bool,
    spaces: bool,
}

impl IndentStyle {
    /// Spaces after tabs are alignment and do not count, nor does the space before a block comment's `*`.
    fn of<'a>(lines: impl IntoIterator<Item = &'a str>) -> Self {
        let mut style = Self::default();
        for line in lines.into_iter().filter(|line| !line.trim().is_empty() && !line.starts_with(" *")) {
            style.tabs |= line.trim_start_matches(' ').starts_with('\t');
            style.spaces |= line.starts_with(' ');
        }
        style
    }

    fn is_indented(self) -> bool {
        self.tabs || self.spaces
    }

    fn lacks_part_of(self, other: Self) -> bool {
        (other.tabs && !self.tabs) || (other.spaces && !self.spaces)
    }
}

/// A fix that indents with tabs, or with spaces, where the lines that it replaces did not.
struct Restyling<'a> {
    /// The index of its finding.
    position: usize,
    lines: Range<usize>,
    new: &'a str,
}

/// Returns the indexes of the `findings` whose fixes would mix tabs with spaces in `text`, their file.
///
/// A formatter may convert a whole file in many fixes, which is right only if all are applied. So if one fix
/// that changes the indentation would mix, all such fixes are refused.
pub fn mixing<'a>(text: &str, findings: impl IntoIterator<Item = &'a Finding>) -> Vec<usize> {
    let lines: Vec<_> = text.lines().collect();
    let restyling = |(position, finding): (usize, &'a Finding)| {
        let range = (finding.line as usize).checked_sub(1)?..finding.last_line() as usize;
        let (old, new) = (lines.get(range.clone())?, finding.replacement.as_deref()?);
        let is_restyled = IndentStyle::of(old.iter().copied()).lacks_part_of(IndentStyle::of(new.lines()));
        is_restyled.then_some(Restyling { position, lines: range, new })
    };
    let fixes: Vec<_> = findings.into_iter().enumerate().filter_map(restyling).collect();
    if fixes.is_empty() {
        return Vec::new();
    }
    let mut stays: Vec<_> = lines.iter().map(|line| IndentStyle::of([*line]).is_indented()).collect();
    fixes.iter().for_each(|fix| stays[fix.lines.clone()].fill(false));
    let staying: Vec<_> = (0..lines.len()).filter(|index| stays[*index]).collect();
    let mixes = |fix: &Restyling| {
        let next = staying.partition_point(|index| *index < fix.lines.start);
        let nearest = staying[next.saturating_sub(1)..].iter().take(if next == 0 { 1 } else { 2 });
        let (around, new) =
            (IndentStyle::of(nearest.map(|index| lines[*index])), IndentStyle::of(fix.new.lines()));
        if around.is_indented() {
            return around.lacks_part_of(new);
        }
        // With no indented line to compare with, a fix may change the style only if it changes nothing else.
        let old = &lines[fix.lines.clone()];
        let is_conversion = without_whitespace(&old.concat()).eq(without_whitespace(fix.new));
        (new.tabs && new.spaces) || (IndentStyle::of(old.iter().copied()).is_indented() && !is_conversion)
    };
    if fixes.iter().any(mixes) { fixes.iter().map(|fix| fix.position).collect() } else { Vec::new() }
}

fn without_whitespace(code: &str) -> impl Iterator<Item = char> {
    code.chars().filter(|c| !c.is_whitespace())
}
