//! The results of suites.

mod files;
mod text;

use std::fmt;
use std::time::Duration;

use serde_json::{Map, Value, json};
use visor::{Diagnostic, Level, Redactor};

use crate::stage::Happened;

/// The most bytes of a value that a report quotes.
const LONGEST_QUOTE: usize = 4000;

/// The results of all the suites of one invocation. Secrets in them are masked.
#[derive(Debug, Default)]
pub struct TestReport {
    pub suites: Vec<SuiteResult>,
    /// Whether the suites come from a search, and not from the name of a file.
    pub searched: bool,
}

#[derive(Debug, Default)]
pub struct SuiteResult {
    pub file: String,
    /// What is wrong in the suite or its configuration. After an error no case has run.
    pub diagnostics: Vec<Diagnostic>,
    pub cases: Vec<CaseResult>,
    pub duration: Duration,
    pub(crate) warnings: Vec<String>,
}

#[derive(Debug, Default)]
pub struct CaseResult {
    pub name: String,
    /// Why it did not run. It then counts as passed.
    pub skipped: Option<String>,
    /// Those of a single case, and of hooks.
    pub problems: Vec<Problem>,
    pub stages: Vec<StageResult>,
    pub duration: Duration,
    pub(crate) warnings: Vec<String>,
    /// The mocks that would stand for the real providers, by the name of their case or stage.
    pub(crate) suggested_mocks: Vec<(String, Value)>,
}

#[derive(Debug)]
pub struct StageResult {
    /// `case#stage`.
    pub name: String,
    pub problems: Vec<Problem>,
}

/// A reason why a case failed.
#[derive(Debug, Clone)]
pub struct Problem {
    pub summary: String,
    /// What was expected, and what happened.
    pub difference: Option<(String, String)>,
    /// What may explain it.
    pub note: Option<String>,
    /// The line in the suite.
    pub line: Option<usize>,
}

impl TestReport {
    /// Whether every suite could be loaded, and no case failed.
    pub fn passed(&self) -> bool {
        self.suites.iter().all(|suite| suite.failures() == 0)
    }

    /// The cases of all suites.
    pub fn cases(&self) -> impl Iterator<Item = &CaseResult> {
        self.suites.iter().flat_map(|suite| &suite.cases)
    }
}

impl SuiteResult {
    /// What the user should hear about the run, each once.
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        let all = self.cases.iter().flat_map(|case| &case.warnings).chain(&self.warnings);
        all.collect::<indexmap::IndexSet<_>>().into_iter()
    }

    /// Why it could not be loaded.
    fn errors(&self) -> Vec<String> {
        let errors = self.diagnostics.iter().filter(|diagnostic| diagnostic.level == Level::Error);
        errors.map(|error| Redactor::redact_patterns(&error.to_string()).into_owned()).collect()
    }

    fn failures(&self) -> usize {
        self.cases.iter().filter(|case| !case.passed()).count() + usize::from(!self.errors().is_empty())
    }

    /// `file:line`.
    fn place_of(&self, problem: &Problem) -> String {
        problem.line.map_or_else(|| self.file.clone(), |line| format!("{}:{line}", self.file))
    }
}

impl CaseResult {
    pub fn passed(&self) -> bool {
        self.problems.is_empty() && self.stages.iter().all(|stage| stage.problems.is_empty())
    }

    pub(crate) fn suggest_mocks(&mut self, stage: Option<String>, happened: &Happened) {
        let entries = happened.record.iter().filter_map(|(step, trace)| match &trace.suggested_mocks[..] {
            [] => None,
            [only] => Some((step.clone(), only.clone())),
            several => Some((format!("{step}[]"), several.into())),
        });
        if let Some(mocks) = Some(entries.collect::<Map<_, _>>()).filter(|mocks| !mocks.is_empty()) {
            let mut block = json!({"mocks": mocks});
            happened.redactor.mask_json(&mut block);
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
        f.write_str(&self.summary)?;
        self.difference
            .iter()
            .try_for_each(|(expected, actual)| write!(f, ": expected {expected}, got {actual}"))
    }
}

/// `text` without secrets, and without its middle if it is long.
pub(crate) fn shown(text: &str, redactor: &Redactor) -> String {
    let text = redactor.redact(text);
    if text.len() <= LONGEST_QUOTE {
        return text;
    }
    let [head, tail] =
        [LONGEST_QUOTE / 2, text.len() - LONGEST_QUOTE / 2].map(|at| text.floor_char_boundary(at));
    format!("{} […{} bytes…] {}", &text[..head], tail - head, &text[tail..])
}
