//! Holds what happened in a stage against what it expects.

mod calls;
mod judge;
mod outputs;
mod prompts;
mod value;

use std::collections::HashMap;

use serde_json::Value;
use visor_config::Key;

pub(crate) use self::value::{js_string, pattern};
use crate::report::{CaseResult, Problem, shown};
use crate::setup;
use crate::stage::{Happened, Setting};
use crate::suite::expect::Index;

/// Each step's outputs: in a conversation those of all turns so far, otherwise the stage's own.
pub(crate) type Histories = HashMap<String, Vec<Value>>;

/// The stage's problems. Its warnings and suggested mocks are added to `case`.
pub(crate) async fn stage(
    setting: Setting<'_>,
    happened: &Happened,
    histories: &mut Histories,
    case: &mut CaseResult,
) -> Vec<Problem> {
    if setting.stage.turn.is_none() {
        histories.clear();
    }
    for (name, trace) in &happened.record {
        histories.entry(name.clone()).or_default().extend(trace.history.iter().cloned());
        if trace.ran_command {
            case.warnings.push(format!("`{name}` has no mock, so its command really ran"));
        }
    }
    case.suggest_mocks(setting.case.name_of(setting.stage), happened);

    let mut check =
        Check { setting, happened, histories, problems: Vec::new(), warnings: &mut case.warnings };
    check.calls();
    check.prompts();
    check.outputs();
    check.workflow_output().await;
    check.judgements().await;
    check.problems
}

struct Check<'a> {
    setting: Setting<'a>,
    happened: &'a Happened,
    histories: &'a Histories,
    problems: Vec<Problem>,
    warnings: &'a mut Vec<String>,
}

/// A matcher that does not hold.
struct Mismatch {
    /// Its key in the entry.
    key: &'static str,
    expected: String,
}

impl Check<'_> {
    fn fail(&mut self, at: &Key, summary: String) -> &mut Problem {
        let line = self.setting.suite.file.line(at);
        self.problems.push_mut(Problem { line, ..Problem::new(shown(&summary, &self.happened.redactor)) })
    }

    /// Notes a difference, and what became of the `step` that it concerns.
    fn differ(&mut self, at: &Key, summary: String, expected: &str, actual: &str, step: Option<&str>) {
        let (redactor, note) = (&self.happened.redactor, step.and_then(|step| self.fate_of(step)));
        let problem = self.fail(at, summary);
        problem.difference = Some((shown(expected, redactor), shown(actual, redactor)));
        problem.note = note.map(|note| shown(&note, redactor));
    }

    /// `value` as JSON. It is masked first, since escaping would hide a secret from the redactor.
    fn quoted(&self, value: &Value) -> String {
        let mut value = value.clone();
        self.happened.redactor.mask_json(&mut value);
        value.to_string()
    }

    /// Why the step did not run, or how it failed.
    fn fate_of(&self, name: &str) -> Option<String> {
        let Self { setting: Setting { config, stage, .. }, happened, .. } = self;
        let trace = happened.record.get(name);
        let detail = trace.and_then(|trace| trace.detail.clone());
        let detail = happened.result.step(name).and_then(|result| result.outcome.detail()).or(detail);
        if trace.is_some_and(|trace| trace.runs > 0) {
            return detail.map(|detail| format!("its last run did not pass: {detail}"));
        }
        let reason =
            detail.or_else(|| setup::why_left_out(config, stage, config.steps.get(name)?)).or_else(|| {
                let lost =
                    config.steps.get(name)?.dependencies().find(|it| happened.result.step(it).is_none())?;
                Some(format!("it needs `{lost}`, which is left out"))
            })?;
        Some(format!("it did not run: {reason}"))
    }
}

impl Index {
    fn pick<T>(self, entries: &[T]) -> Option<&T> {
        match self {
            Self::At(index) => entries.get(index),
            Self::Last => entries.last(),
        }
    }

    /// Names the entry that it picks, such as "a prompt at index 2".
    fn describe(self, entry: &str) -> String {
        match self {
            Self::At(index) => format!("{entry} at index {index}"),
            Self::Last => entry.to_owned(),
        }
    }
}
