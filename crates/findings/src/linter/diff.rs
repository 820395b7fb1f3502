//! Reads a formatter's patch, and makes a finding of each block of consecutive changed lines.

use regex::regex;
use visor_change::{Change, ChangeError, ChangedFile, FileStatus, Hunk, Line, LineKind};

use super::edit::{LinterEdit, TextPosition, Unit, replace};
use super::runs::ChangedLines;
use super::{LintDiagnostic, Unreadable};
use crate::Severity;

/// Starts the line `\ No newline at end of file` in a patch.
const NO_ENDING: &str = "\n\\ ";

pub(super) fn read(text: &str) -> Result<Vec<LintDiagnostic>, Unreadable> {
    // In `formatter a.c | diff -u a.c -`, only the old side has the file's name.
    let piped =
        regex!(r"(?mR)^--- (.+)(\r?\n)\+\+\+ (?:-|/dev/stdin|/dev/fd/[0-9]+)(?:\t.*| +(?:[0-9]{4}-.*)?)?$");
    let change = Change::parse_diff(piped.replace_all(text, "--- $1$2+++ $1").as_bytes());
    let change = change.map_err(|error| match error {
        ChangeError::Diff { line, problem } => Unreadable { line, cause: problem },
        other => Unreadable { line: 1, cause: other.to_string() },
    })?;
    Ok(change.files.iter().flat_map(of_file).collect())
}

fn diagnostic(file: &str, line: u32, message: &str) -> LintDiagnostic {
    let mut diagnostic = LintDiagnostic::new(file, (line, 0), "format", Severity::Warning, message);
    diagnostic.finding.category = "style".to_owned();
    diagnostic
}

fn of_file(file: &ChangedFile) -> Vec<LintDiagnostic> {
    let hunks = file.hunks();
    if file.status != FileStatus::Modified || hunks.is_empty() {
        let path = file.old_path.as_ref().unwrap_or(&file.path);
        let message = format!("The tool would have this file {}.", file.status.as_str());
        return vec![diagnostic(path, 0, &message)];
    }
    let patch = file.patch.text().unwrap_or_default();
    let gains_ending = patch.rsplit_once(NO_ENDING).is_some_and(|(_, after)| after.contains('\n'));
    let mut diagnostics = Vec::new();
    for (index, hunk) in hunks.iter().enumerate() {
        diagnostics.extend(of_hunk(&file.path, hunk, gains_ending && index + 1 == hunks.len()));
    }
    let runs = diagnostics.iter_mut().filter_map(|diagnostic| diagnostic.run.as_mut());
    let group: Vec<_> = runs.filter(|run| !run.is_independent()).collect();
    let group_size = group.len();
    group.into_iter().for_each(|run| run.group_size = group_size);
    diagnostics
}

fn of_hunk(path: &str, hunk: &Hunk, gains_ending: bool) -> Vec<LintDiagnostic> {
    let is_context = |line: &Line| line.kind == LineKind::Context;
    let (mut diagnostics, mut end) = (Vec::new(), 0);
    let mut old_lines_passed = (hunk.old_start as usize).saturating_sub(usize::from(hunk.old_lines > 0));
    for run in hunk.lines.chunk_by(|a, b| is_context(a) == is_context(b)) {
        let start = end;
        end += run.len();
        let old_lines_before = old_lines_passed;
        old_lines_passed += run.iter().filter(|line| line.kind != LineKind::Added).count();
        if is_context(&run[0]) {
            continue;
        }
        // A suggestion must replace at least one line, so a pure insertion includes a neighbouring line.
        let only_adds = run.iter().all(|line| line.kind == LineKind::Added);
        let lines = match start {
            _ if !only_adds => run,
            0 => hunk.lines.get(..=end).unwrap_or(run),
            _ => &hunk.lines[start - 1..end],
        };
        let without = |kind| lines.iter().filter(|it| it.kind != kind).map(|it| it.text).collect::<Vec<_>>();
        let (old, new) = (without(LineKind::Added), without(LineKind::Removed));
        let first = lines.iter().find_map(|line| line.old).unwrap_or(hunk.old_start.max(1));
        let mut one = diagnostic(path, first, "The formatter would change this code.");
        one.borders_next = only_adds;
        let gains_ending = gains_ending && end == hunk.lines.len();
        let side = |kind| run.iter().filter(|it| it.kind == kind).map(|it| it.text.to_owned()).collect();
        one.run = Some(ChangedLines {
            start: old_lines_before,
            old: side(LineKind::Removed),
            new: side(LineKind::Added),
            gains_ending,
            group_size: 0,
        });
        if old.is_empty() {
            let gap = TextPosition::At(hunk.old_start.saturating_add(1), 1, Unit::Byte);
            one.fix.push(LinterEdit { start: gap, end: gap, text: new.join("\n") + "\n" });
        } else {
            one = one.until((first + old.len() as u32, 1));
            replace(&mut one.finding, &old, &new, gains_ending);
        }
        diagnostics.push(one);
    }
    diagnostics
}
