//! Keeps together the edits of a formatter that depend on each other. Applying half of a moved import, or
//! half of a re-indented block, would break the code.

use super::LintDiagnostic;
use super::edit::{MAX_FIX_BYTES, replace};

#[derive(Debug)]
pub(super) struct ChangedLines {
    /// How many lines of the old file come before this block of changed lines.
    pub start: usize,
    pub old: Vec<String>,
    pub new: Vec<String>,
    /// True if the edit adds the line break that the file's last line lacks.
    pub gains_ending: bool,
    /// How many edits to the file must be applied together, this one included. Zero if it needs no other.
    pub group_size: usize,
}

impl ChangedLines {
    /// True if the edit changes only spacing, quotes or wrapping inside brackets, so it can be applied alone.
    pub(super) fn is_independent(&self) -> bool {
        without_layout(&self.old) == without_layout(&self.new)
    }
}

/// Strips the formatting that cannot affect other lines: spacing, quote marks and trailing commas.
/// Indentation is kept, except inside brackets that these lines both open and close.
fn without_layout(lines: &[String]) -> String {
    let nesting = |line: &String| {
        line.matches(['(', '[', '{']).count() as isize - line.matches([')', ']', '}']).count() as isize
    };
    let is_balanced = lines.iter().map(nesting).sum::<isize>() == 0;
    let (mut text, mut depth) = (String::new(), 0);
    for line in lines.iter().filter(|line| !line.trim().is_empty()) {
        // In YAML, the dash of a list is part of the indentation.
        let code = line.trim_start_matches([' ', '\t', '-']);
        let indentation = &line[..line.len() - code.len()];
        if depth > 0 && is_balanced {
            text.extend(indentation.matches('-'));
        } else {
            text.extend(["\n", indentation]);
        }
        // A quote without a partner belongs to a string that starts or ends on another line.
        let has_paired_quotes = ['"', '\''].iter().all(|quote| code.matches(*quote).count() % 2 == 0);
        let is_layout = |c: &char| c.is_whitespace() || (has_paired_quotes && matches!(c, '"' | '\''));
        text.extend(code.chars().filter(|c| !is_layout(c)));
        depth += nesting(line);
    }
    text.replace(",)", ")").replace(",]", "]").replace(",}", "}")
}

/// Joins the edits that depend on each other into one finding with one fix. If the filter has removed any of
/// them, none keeps its fix. `diagnostics` are those of one file, in order, and `text` is that file.
pub(super) fn keep_together(diagnostics: &mut Vec<LintDiagnostic>, text: Option<&str>) {
    let group_size = |diagnostic: &LintDiagnostic| diagnostic.run.as_ref().map_or(0, |run| run.group_size);
    let group: Vec<_> = (0..diagnostics.len()).filter(|at| group_size(&diagnostics[*at]) > 1).collect();
    let (Some(&first), Some(&last)) = (group.first(), group.last()) else { return };
    let is_whole = group.len() == group_size(&diagnostics[first]);
    if is_whole && text.and_then(|text| join(&mut diagnostics[first..=last], text)).is_some() {
        diagnostics.drain(first + 1..=last);
        return;
    }
    for at in group {
        let LintDiagnostic { finding, fix, .. } = &mut diagnostics[at];
        fix.clear();
        finding.replacement = None;
        finding.suggestion =
            Some("Run the formatter on the whole file, since this edit may depend on others.".to_owned());
    }
}

/// Gives the first of `diagnostics` a fix that makes the edits of all, unless they do not fit `text`.
fn join(diagnostics: &mut [LintDiagnostic], text: &str) -> Option<()> {
    let lines: Vec<_> = text.lines().collect();
    let (head, tail) = (diagnostics.first()?, diagnostics.last()?);
    let mut finding = head.finding.clone();
    let start = (finding.line as usize).checked_sub(1)?;
    let (mut new, mut copied) = (Vec::new(), start);
    for run in diagnostics.iter().filter_map(|diagnostic| diagnostic.run.as_ref()) {
        new.extend(lines.get(copied..run.start)?);
        copied = run.start + run.old.len();
        if *lines.get(run.start..copied)? != run.old {
            return None;
        }
        new.extend(run.new.iter().map(String::as_str));
    }
    let old = lines.get(start..copied)?;
    if old.is_empty() || old.iter().map(|line| line.len()).sum::<usize>() > MAX_FIX_BYTES {
        return None;
    }
    finding.replacement = None;
    replace(&mut finding, old, &new, tail.run.as_ref()?.gains_ending);
    diagnostics[0].finding = finding;
    diagnostics[0].fix.clear();
    Some(())
}
