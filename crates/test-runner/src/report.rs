//! The results of suites, cases and stages, and the problems that made them fail.

mod files;
mod text;

use std::fmt;
use std::time::Duration;

use serde_json::{Map, Value, json};
use visor::{Diagnostic, Level, Redactor};

use crate::stage::Recording;

/// The most bytes of a value that a report quotes.
const LONGEST_QUOTE: usize = 4000;

/// The results of all the suites of one invocation. Secrets in them are masked.
pub struct TestReport {
    pub(crate) suites: Vec<SuiteResult>,
    /// True if a folder or a glob was searched for the suites. It decides the shape of the JSON.
    pub(crate) searched: bool,
}

#[derive(Debug, Default)]
pub struct SuiteResult {
    pub file: String,
    /// The mistakes in the suite or its configuration. If one of them is an error, no case has run.
    pub diagnostics: Vec<Diagnostic>,
    pub cases: Vec<CaseResult>,
    pub duration: Duration,
    pub(crate) warnings: Vec<String>,
}

#[derive(Debug, Default)]
pub struct CaseResult {
    pub name: String,
    /// Why the case was skipped, if it was. A skipped case counts as passed.
    pub skipped: Option<String>,
    /// The problems of the case's hooks, and of its run if it has no named stages.
    pub problems: Vec<Problem>,
    pub stages: Vec<StageResult>,
    pub duration: Duration,
    pub(crate) warnings: Vec<String>,
    /// With `--no-mocks`, the name of each case or stage, and a `mocks` block that would reproduce its run.
    pub(crate) suggested_mocks: Vec<(String, Value)>,
}

#[derive(Debug)]
pub struct StageResult {
    /// The name in the form `case#stage`.
    pub name: String,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Clone)]
pub struct Problem {
    pub summary: String,
    /// What was expected, and what happened.
    pub difference: Option<(String, String)>,
    /// A likely cause, or advice.
    pub note: Option<String>,
    /// The line of the suite file at which the expectation or hook is written.
    pub line: Option<usize>,
}

impl TestReport {
    /// True if every suite could be loaded, and no case failed.
    pub fn passed(&self) -> bool {
        self.suites.iter().all(|suite| suite.failures() == 0)
    }

    pub fn cases(&self) -> impl Iterator<Item = &CaseResult> {
        self.suites.iter().flat_map(|suite| &suite.cases)
    }
}

impl SuiteResult {
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        let all = self.cases.iter().flat_map(|case| &case.warnings).chain(&self.warnings);
        all.collect::<indexmap::IndexSet<_>>().into_iter()
    }

    /// Returns the errors that kept the suite from loading.
    fn errors(&self) -> Vec<String> {
        let errors = self.diagnostics.iter().filter(|diagnostic| diagnostic.level == Level::Error);
        errors.map(|error| Redactor::redact_patterns(&error.to_string()).into_owned()).collect()
    }

    fn failures(&self) -> usize {
        self.cases.iter().filter(|case| !case.passed()).count() + usize::from(!self.errors().is_empty())
    }

    /// Returns `file:line`, or only the file if the problem has no line.
    fn place_of(&self, problem: &Problem) -> String {
        problem.line.map_or_else(|| self.file.clone(), |line| format!("{}:{line}", self.file))
    }
}

impl CaseResult {
    pub fn passed(&self) -> bool {
        self.problems.is_empty() && self.stages.iter().all(|stage| stage.problems.is_empty())
    }

    pub(crate) fn suggest_mocks(&mut self, stage: Option<String>, recording: &Recording) {
        let entries = recording.steps.iter().filter_map(|(step, trace)| match &trace.suggested_mocks[..] {
            [] => None,
            [only] => Some((step.clone(), only.clone())),
            several => Some((format!("{step}[]"), several.into())),
        });
        let mocks: Map<_, _> = entries.collect();
        if !mocks.is_empty() {
            let mut block = json!({"mocks": mocks});
            recording.redactor.mask_json(&mut block);
            self.suggested_mocks.push((stage.unwrap_or_else(|| self.name.clone()), block));
        }
    }
}

impl Problem {
    pub(crate) fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), difference: None, note: None, line: None }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.difference {
            Some((expected, actual)) => write!(f, "{}: expected {expected}, got {actual}", self.summary),
            None => f.write_str(&self.summary),
        }
    }
}

/// Returns `text` with its secrets masked, and with its middle cut out if it is long.
pub(crate) fn for_report(text: &str, redactor: &Redactor) -> String {
    let text = redactor.redact(text);
    if text.len() <= LONGEST_QUOTE {
        return text;
    }
    let [head, tail] =
        [LONGEST_QUOTE / 2, text.len() - LONGEST_QUOTE / 2].map(|at| text.floor_char_boundary(at));
    format!("{} […{} bytes…] {}", &text[..head], tail - head, &text[tail..])
}
