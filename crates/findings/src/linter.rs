//! Reads what linters and formatters print into findings with the repository's own paths.

mod base;
mod cargo;
mod checkstyle;
mod diff;
mod edit;
mod eslint;
mod filter;
mod format;
mod gcc;
mod github;
mod json;
mod labels;
mod msvc;
mod paths;
mod pattern;
mod rdjson;
mod runs;
mod safety;
mod sarif;
mod stylish;
#[cfg(test)]
mod tests;
mod text;
mod unread;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use visor_change::Change;

pub use self::base::{BaseComparison, FindingOutline};
use self::edit::{IndexedText, LinterEdit};
pub use self::filter::LinterFilter;
use self::filter::{ChangeFilter, Visibility};
pub use self::format::LinterFormat;
pub use self::paths::LinterDirs;
use self::paths::{PathResolver, ResolvedPath};
pub use self::pattern::{InvalidPattern, LinterPattern};
use self::runs::ChangedLines;
use self::safety::Safety;
pub use self::safety::UnratedFix;
pub use self::text::without_escapes;
pub use self::unread::{Leftover, quote};
use crate::fix::indentation;
use crate::{Finding, Severity};

/// The rule ids with which Ruff, Flake8, Pylint, mypy, ShellCheck, RuboCop, stylelint and `tsc` report a syntax
/// error.
const SYNTAX_ERRORS: &str = "invalid-syntax syntax-error SyntaxError E999 E0001 syntax SC1070 SC1072 SC1073 \
    SC1088 SC1089 Lint/Syntax CssSyntaxError TS1002 TS1003 TS1005 TS1109 TS1110 TS1127 TS1128 TS1160 TS1434 TS17008";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Unreadable {
    pub line: usize,
    pub cause: String,
}

/// A linter's parsed output, before its paths are resolved and it is filtered.
#[derive(Debug, Default)]
pub struct LinterReport {
    diagnostics: Vec<LintDiagnostic>,
    /// Why the tool stopped early, if its output says that it did.
    failure: Option<String>,
    leftover: Leftover,
}

impl From<Vec<LintDiagnostic>> for LinterReport {
    fn from(diagnostics: Vec<LintDiagnostic>) -> Self {
        Self { diagnostics, ..Self::default() }
    }
}

/// The part of a report that concerns the change.
#[derive(Debug, Default)]
pub struct SelectedFindings {
    pub findings: Vec<Finding>,
    /// How many findings the filter removed.
    pub filtered: usize,
    /// How many findings were kept only because it is not known whether their lines changed.
    pub undecided: usize,
    /// The paths of removed findings that name no file of the repository.
    pub unknown_paths: Vec<String>,
    /// The highest severity among the removed findings with `unknown_paths`.
    pub gravest_unknown: Option<Severity>,
    /// The highest severity among the removed findings in files of the repository.
    pub gravest_filtered: Option<Severity>,
    /// Why the tool did not check the change, if its report says so.
    pub failure: Option<String>,
    /// Fixes that are left out of `findings` until [`Self::add_fixes_rated_safe`] finds them safe.
    pub unrated: Vec<UnratedFix>,
    pub leftover: Leftover,
}

/// How much a tool left unchecked because of the error that it reports.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Unchecked {
    #[default]
    Nothing,
    /// The file with the error was not checked, as happens after a syntax error.
    File,
    /// The other files in its folder were not checked either, as in a Go package that does not compile.
    Folder,
    /// Nothing after the error was checked, as happens after a missing header.
    Rest,
}

#[derive(Debug, Default)]
struct LintDiagnostic {
    finding: Finding,
    column: u32,
    /// The edits to the finding's file that together make up its fix.
    fix: Vec<LinterEdit>,
    safety: Safety,
    unchecked: Unchecked,
    /// A directory named by the report. The finding's path is relative to it or to one of its ancestors.
    base: Option<PathBuf>,
    /// True if the fix inserts after the finding's line, so a change to the next line also passes the filter.
    borders_next: bool,
    /// For a formatter's patch, the changed lines that this entry stands for.
    run: Option<ChangedLines>,
    /// True if the base of the change is known to have this finding too.
    is_old: bool,
}

impl LintDiagnostic {
    fn new(file: &str, (line, column): (u32, u32), rule: &str, severity: Severity, message: &str) -> Self {
        let rule = if rule.is_empty() { "lint" } else { rule };
        let message = Some(message.trim()).filter(|text| !text.is_empty()).unwrap_or(rule);
        let is_syntax_error = SYNTAX_ERRORS.split(' ').any(|id| id == rule.trim_start_matches("ShellCheck."))
            || ["invalid-syntax: ", "SyntaxError: "].iter().any(|start| message.starts_with(start));
        let severity = if is_syntax_error { severity.max(Severity::Error) } else { severity };
        let finding = match file {
            "" => Finding::system(rule, severity, message),
            _ => Finding::new(file, line, rule, severity, message),
        };
        let unchecked = match rule {
            // `tsc` checks no types while any file has a syntax error, and golangci-lint runs no linter while any
            // package does not compile.
            _ if is_syntax_error && rule.starts_with("TS") => Unchecked::Rest,
            "typecheck" => Unchecked::Rest,
            _ if is_syntax_error => Unchecked::File,
            _ => Unchecked::Nothing,
        };
        Self { finding, column, unchecked, ..Self::default() }
    }

    /// Returns the error's place and first line, to explain why the tool failed.
    fn as_reason(&self) -> String {
        let place = self.finding.location().map(|place| place + ": ").unwrap_or_default();
        place + self.finding.message.lines().next().unwrap_or_default()
    }

    /// Sets the last line from the end of a range, which is exclusive.
    fn until(mut self, (line, column): (u32, u32)) -> Self {
        let last = line.saturating_sub(u32::from(column == 1));
        self.finding.end_line = (self.finding.line > 0 && last > self.finding.line).then_some(last);
        self
    }
}

impl LinterReport {
    /// Reads a tool's output. Only the text formats take findings from standard error.
    pub fn read(format: &LinterFormat, stdout: &str, stderr: &str) -> Result<Self, Unreadable> {
        let mut report = format.read(stdout, stderr)?;
        // Compilers repeat themselves for each target that a file is part of.
        let mut seen = HashSet::new();
        report.diagnostics.retain(|LintDiagnostic { finding: it, column, .. }| {
            seen.insert((it.file.clone(), it.line, *column, it.rule_id.clone(), it.message.clone()))
        });
        Ok(report)
    }

    pub fn is_empty(&self) -> bool {
        self.diagnostics.is_empty()
    }

    /// Returns why the tool stopped early, if its output says so without naming a file.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    pub fn leftover(&self) -> &Leftover {
        &self.leftover
    }

    /// Resolves paths, filters the findings, and turns their edits into replacements. It blocks on I/O.
    ///
    /// A finding is kept if it is not known whether `change` touches its lines.
    pub fn select(
        self,
        dirs: &LinterDirs,
        filter: LinterFilter,
        change: Option<&Change>,
    ) -> SelectedFindings {
        let mut paths = PathResolver::new(dirs);
        let mut scope = ChangeFilter::new(filter, change);
        let mut selection = SelectedFindings {
            failure: self.failure,
            leftover: self.leftover,
            ..SelectedFindings::default()
        };
        let mut by_file: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for mut diagnostic in self.diagnostics {
            let place = paths.resolve(&mut diagnostic.finding, diagnostic.base.as_deref());
            let visibility = match (scope.visibility_of(&diagnostic), &place) {
                (Visibility::Hidden, ResolvedPath::Unknown(path)) if scope.may_be_changed(path) => {
                    Visibility::Undecided
                }
                (visibility, _) => visibility,
            };
            let is_hidden = matches!(visibility, Visibility::Hidden);
            let stops_the_check = match diagnostic.unchecked {
                Unchecked::Nothing | Unchecked::Folder => false,
                // An error without a line means that the tool's settings refuse the whole file.
                Unchecked::File => diagnostic.finding.line == 0 && !is_hidden,
                Unchecked::Rest => true,
            };
            if stops_the_check {
                selection.failure.get_or_insert_with(|| diagnostic.as_reason());
            }
            if is_hidden {
                selection.count_filtered(diagnostic.finding.severity, place);
                continue;
            }
            selection.undecided += usize::from(matches!(visibility, Visibility::Undecided));
            if !matches!(place, ResolvedPath::Known(_)) || diagnostic.safety == Safety::Unsafe {
                diagnostic.fix.clear();
            }
            by_file.entry(diagnostic.finding.file.clone()).or_default().push(diagnostic);
        }
        for (file, mut of_file) in by_file {
            of_file.sort_by_key(|diagnostic| diagnostic.finding.line);
            let has_fixes = of_file.iter().any(|it| !it.fix.is_empty() || it.finding.replacement.is_some());
            let text = if has_fixes { paths.read(&file) } else { None };
            runs::keep_together(&mut of_file, text.as_deref());
            selection.add(&of_file, text.as_deref());
        }
        selection
    }
}

impl SelectedFindings {
    fn count_filtered(&mut self, severity: Severity, place: ResolvedPath) {
        self.filtered += 1;
        if let ResolvedPath::Unknown(path) = place {
            self.gravest_unknown = self.gravest_unknown.max(Some(severity));
            self.unknown_paths.push(path);
        } else {
            self.gravest_filtered = self.gravest_filtered.max(Some(severity));
        }
    }

    /// Adds the findings of one file, with the fixes that fit its `text`.
    fn add(&mut self, diagnostics: &[LintDiagnostic], text: Option<&str>) {
        let mut fixed: Vec<_> = diagnostics.iter().map(|diagnostic| diagnostic.finding.clone()).collect();
        if let Some(text) = text {
            let source = IndexedText::new(text);
            fixed.iter_mut().zip(diagnostics).for_each(|(finding, it)| _ = source.suggest(finding, &it.fix));
            indentation::mixing(text, &fixed).into_iter().for_each(|at| fixed[at].replacement = None);
        }
        for (finding, diagnostic) in fixed.into_iter().zip(diagnostics) {
            if diagnostic.safety == Safety::AskRuff && finding.replacement.is_some() {
                let position = self.findings.len();
                self.unrated.push(UnratedFix { position, column: diagnostic.column, finding });
                self.findings.push(diagnostic.finding.clone());
            } else {
                self.findings.push(finding);
            }
        }
    }
}

/// Returns the number of the line on which `rest` starts, where `rest` is a suffix of `text`.
fn line_of(text: &str, rest: &str) -> usize {
    text[..text.len() - rest.len()].matches('\n').count() + 1
}
