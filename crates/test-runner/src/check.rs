//! Compares the recording of a stage's run with the stage's `expect` block.

mod calls;
mod judge;
mod outputs;
mod prompts;
mod value;

use std::collections::HashMap;

use serde_json::Value;
use visor_config::Key;

pub(crate) use self::value::{js_string, pattern};
use crate::report::{CaseResult, Problem, for_report};
use crate::setup;
use crate::stage::{Recording, StageContext};
use crate::suite::expect::Index;

/// Each step's outputs so far. A `conversation` case keeps them from turn to turn, and other cases do not.
pub(crate) type Histories = HashMap<String, Vec<Value>>;

/// Checks a stage and returns its problems. Its warnings and suggested mocks are added to `case`.
pub(crate) async fn stage(
    context: StageContext<'_>,
    recording: &Recording,
    histories: &mut Histories,
    case: &mut CaseResult,
) -> Vec<Problem> {
    if context.stage.turn.is_none() {
        histories.clear();
    }
    for (name, trace) in &recording.steps {
        histories.entry(name.clone()).or_default().extend(trace.history.iter().cloned());
        if trace.ran_command {
            case.warnings.push(format!("`{name}` has no mock, so its command really ran"));
        }
    }
    case.suggest_mocks(context.case.name_of(context.stage), recording);

    let mut check =
        Checker { context, recording, histories, problems: Vec::new(), warnings: &mut case.warnings };
    if context.case.strict {
        check.unexpected_steps();
    }
    check.calls();
    check.prompts();
    check.outputs();
    check.workflow_output().await;
    check.judgements().await;
    check.problems
}

struct Checker<'a> {
    context: StageContext<'a>,
    recording: &'a Recording,
    histories: &'a Histories,
    problems: Vec<Problem>,
    warnings: &'a mut Vec<String>,
}

/// A matcher, such as `contains`, that the actual value does not satisfy.
struct Mismatch {
    /// The matcher's key in the suite file, which gives the line to report.
    key: &'static str,
    expected: String,
}

impl Checker<'_> {
    fn fail(&mut self, at: &Key, summary: &str) -> &mut Problem {
        let summary = for_report(summary, &self.recording.redactor);
        self.problems.push_mut(Problem { line: self.context.suite.file.line(at), ..Problem::new(summary) })
    }

    /// Adds a problem with an expected and an actual value. If `step` is given, a note says why that step
    /// failed or did not run.
    fn fail_with_values(
        &mut self,
        at: &Key,
        summary: &str,
        expected: &str,
        actual: &str,
        step: Option<&str>,
    ) -> &mut Problem {
        let (redactor, note) = (&self.recording.redactor, step.and_then(|step| self.explain_step(step)));
        let problem = self.fail(at, summary);
        problem.difference = Some((for_report(expected, redactor), for_report(actual, redactor)));
        problem.note = note.map(|note| for_report(&note, redactor));
        problem
    }

    /// Returns `value` as JSON. It is masked first, since escaping would hide a secret from the redactor.
    fn quoted(&self, value: &Value) -> String {
        let mut value = value.clone();
        self.recording.redactor.mask_json(&mut value);
        value.to_string()
    }

    /// Explains why the step did not run or did not pass. Returns `None` if it passed, or no reason is known.
    fn explain_step(&self, name: &str) -> Option<String> {
        let Self { context: StageContext { config, stage, .. }, recording, .. } = self;
        let trace = recording.steps.get(name);
        let detail = trace.and_then(|trace| trace.detail.clone());
        let detail = recording.result.step(name).and_then(|result| result.outcome.detail()).or(detail);
        if trace.is_some_and(|trace| trace.runs > 0) {
            return detail.map(|detail| format!("its last run did not pass: {detail}"));
        }
        let reason = detail.or_else(|| {
            let step = config.steps.get(name)?;
            let missing = step.dependencies().find(|it| recording.result.step(it).is_none());
            let needs_missing = missing.map(|missing| format!("it needs `{missing}`, which is left out"));
            setup::why_left_out(config, stage, step).or(needs_missing)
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

    /// Describes the chosen entry for a message, such as "a prompt at index 2".
    fn describe(self, entry: &str) -> String {
        match self {
            Self::At(index) => format!("{entry} at index {index}"),
            Self::Last => entry.to_owned(),
        }
    }
}
