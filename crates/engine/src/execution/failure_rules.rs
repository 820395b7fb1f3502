//! The rules that can reject a step's result: `fail_if` and `failure_conditions`. They are checked when the
//! step ends, and can be checked again after the run, for example when a finding has been dismissed.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use visor_config::{Config, FailureCondition, Severity, Step};
use visor_expr::{Context, Evaluator};

use super::conditions::{SnippetResult, eval_condition, holds};
use crate::outcome::one_line;
use crate::{Failure, Job, StepResult, context};

#[derive(Clone, Copy)]
pub(super) enum FailureRule<'a> {
    OwnFailIf(&'a str),
    Condition(&'a FailureCondition),
    GlobalFailIf(&'a str),
}

impl<'a> FailureRule<'a> {
    /// Returns the rules that apply to `step`, in the order in which they are checked.
    pub fn all_of(config: &'a Config, step: &'a Step) -> Vec<Self> {
        let mut rules = Vec::from_iter(step.fail_if.as_deref().map(Self::OwnFailIf));
        rules.extend(step.failure_conditions.iter().map(Self::Condition));
        rules.extend(config.fail_if.as_deref().map(Self::GlobalFailIf));
        rules
    }

    fn code(self) -> &'a str {
        match self {
            Self::OwnFailIf(code) | Self::GlobalFailIf(code) => code,
            Self::Condition(condition) => &condition.condition,
        }
    }

    /// Returns `result` as the rule sees it. A run's own level of severity outranks the top-level `fail_if`, so
    /// the findings below that level are hidden from it.
    pub fn view_of(self, result: &StepResult) -> Cow<'_, StepResult> {
        let (Self::GlobalFailIf(_), Some(level)) = (self, result.fail_on) else {
            return Cow::Borrowed(result);
        };
        let mut view = result.clone();
        view.findings.retain(|finding| level.is_reached_by(finding.severity));
        Cow::Owned(view)
    }

    /// True for a failure condition that only adds a warning when it holds.
    fn only_warns(self) -> bool {
        matches!(self, Self::Condition(it) if it.severity < Severity::Error && !it.halt_execution)
    }

    /// Evaluates the rule. A top-level rule sees the outputs of every kind of step, so it may throw on some
    /// and then counts as false. A step's own rule that throws has checked nothing, so it fails the step.
    pub async fn is_met(self, job: &Job, context: &Context) -> Result<bool, Failure> {
        let code = self.code();
        let (key, is_top_level) = match self {
            Self::OwnFailIf(_) => ("fail_if".to_owned(), false),
            Self::GlobalFailIf(_) => ("fail_if".to_owned(), true),
            Self::Condition(FailureCondition { name, .. }) => {
                let is_same = |top: &FailureCondition| top.name == *name && top.condition == code;
                (format!("failure_conditions.{name}"), job.config().failure_conditions.iter().any(is_same))
            }
        };
        if is_top_level {
            return holds(job, &key, code, context).await;
        }
        match eval_condition(job, &key, code, context).await? {
            SnippetResult::Returned(evaluated) => Ok(evaluated.truthy),
            SnippetResult::Threw(error) => {
                let (code, error) = (one_line(code), error.trim_end_matches('.'));
                let problem = format!(
                    "`{code}` threw {error}. Check its names, and write `?.` after any value that may be \
                     missing, as in `output.total?.percent`"
                );
                Err(job.invalid_key(&key, &problem))
            }
        }
    }
}

/// Checks `result` again after its run, and returns true if no `fail_if` or failure condition rejects it.
///
/// Returns `None` if a rule throws, or reads something that only the run knew, such as another step's output.
pub async fn passes_conditions(
    evaluator: &Evaluator,
    config: &Config,
    step: &Step,
    result: &StepResult,
) -> Option<bool> {
    let read_unknown = Arc::new(AtomicBool::new(false));
    for rule in FailureRule::all_of(config, step) {
        if rule.only_warns() {
            continue;
        }
        let context = context::after_run(step, &rule.view_of(result), &read_unknown);
        let is_met = evaluator.eval(rule.code(), &context).await.ok()?.truthy;
        if read_unknown.load(Ordering::Relaxed) {
            return None;
        }
        if is_met {
            return Some(false);
        }
    }
    Some(true)
}
