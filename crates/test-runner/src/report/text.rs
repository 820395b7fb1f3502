//! Renders the results for a terminal, with ANSI styles.

use anstyle::{AnsiColor, Style};
use visor_findings::{count, visible};

use super::{CaseResult, Problem, SuiteResult, TestReport};

const PASS: Style = AnsiColor::Green.on_default().bold();
const FAIL: Style = AnsiColor::Red.on_default().bold();
const SKIP: Style = AnsiColor::Yellow.on_default().bold();
const BOLD: Style = Style::new().bold();

impl TestReport {
    pub fn totals(&self) -> String {
        let failed = self.cases().filter(|case| !case.passed()).count();
        let skipped = self.cases().filter(|case| case.skipped.is_some()).count();
        let unloaded = self.suites.iter().filter(|suite| !suite.errors().is_empty()).count();
        let mut line = format!("{} passed, {failed} failed", self.cases().count() - failed - skipped);
        if skipped > 0 {
            line += &format!(", {skipped} skipped");
        }
        if unloaded > 0 {
            line += &format!("; {} could not be loaded", count(unloaded, "suite"));
        }
        line
    }
}

impl SuiteResult {
    /// Returns the suite's name and its cases with their problems, or nothing if no case was selected.
    pub fn text(&self) -> String {
        let mut lines: Vec<_> = self.cases.iter().flat_map(|case| self.case_lines(case)).collect();
        if !self.errors().is_empty() {
            lines.push(format!("  {FAIL}FAIL{FAIL:#} the suite could not be loaded"));
        }
        if lines.is_empty() {
            return String::new();
        }
        format!("{BOLD}{}{BOLD:#}\n{}\n\n", one_line(&self.file), lines.join("\n"))
    }

    fn case_lines(&self, case: &CaseResult) -> Vec<String> {
        if let Some(reason) = &case.skipped {
            return vec![format!("  {SKIP}SKIP{SKIP:#} {} ({})", one_line(&case.name), one_line(reason))];
        }
        let mut lines = self.verdict("  ", &case.name, case.passed(), &case.problems);
        for stage in &case.stages {
            lines.extend(self.verdict("    ", &stage.name, stage.problems.is_empty(), &stage.problems));
        }
        for (name, mocks) in &case.suggested_mocks {
            lines.push(format!("      # Suggested mocks for {}", one_line(name)));
            let yaml = serde_yaml::to_string(mocks).unwrap_or_else(|_| mocks.to_string());
            lines.extend(yaml.lines().map(|line| format!("      {}", visible(line))));
        }
        lines
    }

    fn verdict(&self, indent: &str, name: &str, passed: bool, problems: &[Problem]) -> Vec<String> {
        let (style, word) = if passed { (PASS, "PASS") } else { (FAIL, "FAIL") };
        let details = self.problem_lines(problems).into_iter().map(|line| format!("{indent}     {line}"));
        std::iter::once(format!("{indent}{style}{word}{style:#} {}", one_line(name))).chain(details).collect()
    }

    /// Describes each problem: its place and summary, what was expected, what happened, and its note.
    pub(super) fn problem_lines(&self, problems: &[Problem]) -> Vec<String> {
        let mut lines = Vec::new();
        for problem in problems {
            lines.extend(labelled(&format!("{}: ", one_line(&self.place_of(problem))), &problem.summary));
            if let Some((expected, actual)) = &problem.difference {
                lines.extend(labelled("  expected: ", expected));
                lines.extend(labelled("  actual:   ", actual));
            }
            lines.extend(problem.note.iter().flat_map(|note| labelled("  note:     ", note)));
        }
        lines
    }
}

/// Puts `text` after `label`. Text of several lines goes below it, with a bar before each line, so that
/// a step's output cannot be mistaken for a line of the report.
fn labelled(label: &str, text: &str) -> Vec<String> {
    if !text.contains('\n') {
        return vec![format!("{label}{}", visible(text))];
    }
    let quoted = text.lines().map(|line| format!("    | {}", visible(line)));
    std::iter::once(label.trim_end().to_owned()).chain(quoted).collect()
}

fn one_line(text: &str) -> String {
    visible(&text.replace('\n', " ")).into_owned()
}
