//! Converts the result of a run to the shape of `RunResult` in `npm/src/types.ts`.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use serde_json::{Map, Value, json};
use visor::{
    CancelReason, ChangedFile, Finding, Outcome, Plan, Redactor, RunResult, Severity, SkipReason, StepResult,
    Subject,
};

/// The counts and outputs of each step, over all its executions: its items, retries and loops.
#[derive(Default)]
pub struct Executions {
    tallies: HashMap<String, Tally>,
    history: Map<String, Value>,
}

#[derive(Default, Clone, Copy)]
struct Tally {
    passed: usize,
    failed: usize,
    skipped: usize,
    outputs: usize,
    duration: Duration,
}

impl Executions {
    pub fn record(&mut self, execution: &StepResult) {
        let tally = self.tallies.entry(execution.name.clone()).or_default();
        tally.duration += execution.duration;
        match execution.outcome {
            Outcome::Passed => tally.passed += 1,
            Outcome::Failed(_) => tally.failed += 1,
            Outcome::Skipped(_) | Outcome::Cancelled(_) => return tally.skipped += 1,
        }
        tally.outputs += usize::from(execution.output.is_some());
        if let Value::Array(outputs) = self.history.entry(&execution.name).or_insert_with(|| json!([])) {
            outputs.push(execution.visible_output());
        }
    }

    fn tally(&self, step: &StepResult) -> Tally {
        // The counts are made to agree with the step's final outcome: the scheduler can skip a step without
        // executing it, and can fail one whose executions all passed.
        let mut tally = self.tallies.get(&step.name).copied().unwrap_or_default();
        match step.outcome {
            Outcome::Skipped(_) | Outcome::Cancelled(_) => tally.skipped = tally.skipped.max(1),
            Outcome::Failed(_) if tally.failed == 0 => {
                tally.passed = tally.passed.saturating_sub(1);
                tally.failed = 1;
            }
            Outcome::Passed | Outcome::Failed(_) => {}
        }
        tally
    }
}

/// Returns every field of the result except `repositoryInfo` and `report`.
pub fn describe(result: &RunResult, plan: &Plan, executions: Executions) -> Value {
    let errors: Vec<_> = result.steps.iter().filter_map(|step| system_error(step)).collect();
    let issues: Vec<_> = result.steps.iter().flat_map(|step| step.issues()).chain(&errors).collect();
    let mut notes = result.notes.clone();
    if result.steps.is_empty() {
        notes.push("No step was selected, so nothing ran.".to_owned());
    }
    let statistics = statistics(result, plan, &executions);
    let mut described = json!({
        "verdict": result.verdict().as_str(),
        "passed": result.passed(),
        "complete": result.is_complete(),
        "notes": notes,
        "reviewSummary": {"issues": issues},
        "executionTime": millis(result.duration),
        "checksExecuted": plan.steps().map(|step| &step.name).collect::<Vec<_>>(),
        "executionStatistics": statistics,
    });
    described["reviewSummary"]["history"] = executions.history.into();
    described
}

/// Returns a `system/error` finding if the step could not do its work. Callers look for that rule id.
fn system_error(step: &StepResult) -> Option<Finding> {
    let failure = step.outcome.failure().filter(|failure| !failure.kind.is_verdict() && !step.tolerated)?;
    let error = Finding::system("system/error", Severity::Error, &failure.message);
    Some(Finding { check_name: Some(step.name.clone()), ..error })
}

fn statistics(result: &RunResult, plan: &Plan, executions: &Executions) -> Value {
    let total =
        |count: fn(Tally) -> usize| result.steps.iter().map(|it| count(executions.tally(it))).sum::<usize>();
    let checks: Vec<_> =
        result.steps.iter().map(|step| step_statistics(step, executions.tally(step))).collect();
    json!({
        "totalChecksConfigured": plan.config().steps.len(),
        "totalExecutions": total(|tally| tally.passed + tally.failed),
        "successfulExecutions": total(|tally| tally.passed),
        "failedExecutions": total(|tally| tally.failed),
        "skippedChecks": checks.iter().filter(|check| check["skipped"] == true).count(),
        "totalDuration": millis(result.steps.iter().map(|step| executions.tally(step).duration).sum()),
        "checks": checks,
    })
}

fn step_statistics(step: &StepResult, tally: Tally) -> Value {
    let (reason, condition) = match &step.outcome {
        Outcome::Skipped(
            reason @ (SkipReason::If { condition, .. } | SkipReason::Assume { condition, .. }),
        ) => (Some(reason.code()), Some(condition)),
        Outcome::Skipped(reason) => (Some(reason.code()), None),
        Outcome::Cancelled(CancelReason::FailFast { .. }) => (Some("fail_fast"), None),
        _ => (None, None),
    };
    let count = |severity: Severity| {
        (severity.to_string(), step.issues().filter(|issue| issue.severity == severity).count().into())
    };
    without_nulls(json!({
        "checkName": step.name,
        "totalRuns": tally.passed + tally.failed,
        "successfulRuns": tally.passed,
        "failedRuns": tally.failed,
        "skippedRuns": tally.skipped,
        "skipped": matches!(step.outcome, Outcome::Skipped(_) | Outcome::Cancelled(_)),
        "skipReason": reason,
        "skipCondition": condition,
        "totalDuration": millis(tally.duration),
        "issuesFound": step.issues().count(),
        "issuesBySeverity": Map::from_iter(Severity::DESCENDING.map(count)),
        "outputsProduced": tally.outputs,
        "errorMessage": step.outcome.failure().map(|failure| &failure.message),
    }))
}

pub fn repository(subject: &Subject, is_git: bool, cwd: &Path, redactor: &Redactor) -> Value {
    let file = |file: &ChangedFile| {
        without_nulls(json!({
            "filename": file.path,
            "status": file.status.as_str(),
            "additions": file.additions,
            "deletions": file.deletions,
            "changes": file.additions + file.deletions,
            "patch": file.patch.text().map(|patch| redactor.redact(patch)),
        }))
    };
    json!({
        "title": subject.title,
        "body": subject.body,
        "author": subject.author,
        "base": subject.base,
        "head": subject.head,
        "files": subject.change.files.iter().map(file).collect::<Vec<_>>(),
        "totalAdditions": subject.change.additions(),
        "totalDeletions": subject.change.deletions(),
        "isGitRepository": is_git,
        "workingDirectory": cwd.to_string_lossy(),
    })
}

/// Removes the fields that are null, because JavaScript callers expect a missing value to be `undefined`.
pub fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
