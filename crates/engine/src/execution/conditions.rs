//! Evaluates the JavaScript that controls a run: conditions, guarantees and routing snippets.

use std::sync::atomic::Ordering;

use visor_expr::{Context, Evaluated, ExprErrorKind};

use crate::{Failure, Job, LogLevel, SkipReason, StepError, context};

pub(super) enum SnippetResult {
    Returned(Evaluated),
    /// The snippet threw an exception with this message.
    Threw(String),
}

/// Evaluates the snippet of the step's `key`. An exception is logged, and the caller decides what it means.
/// Any other error, such as a timeout, fails the step, since the snippet's answer is then unknown.
pub(super) async fn eval_condition(
    job: &Job,
    key: &str,
    code: &str,
    context: &Context,
) -> Result<SnippetResult, Failure> {
    let evaluated = job.evaluator().eval(code, context).await;
    // A misspelt permission level always throws, which would disable the check, so it fails the step too.
    let named_unknown_level = job.signals.named_unknown_level.swap(false, Ordering::Relaxed);
    match evaluated {
        Ok(evaluated) => Ok(SnippetResult::Returned(evaluated)),
        Err(error) if error.kind == ExprErrorKind::Thrown && !named_unknown_level => {
            job.log(LogLevel::Warn, &format!("`{key}` threw {}", error.message));
            Ok(SnippetResult::Threw(error.message))
        }
        Err(error) => Err(job.invalid_key(key, &error)),
    }
}

/// Returns true if a condition holds. One that throws counts as false, and the run's report says so.
pub(super) async fn holds(job: &Job, key: &str, code: &str, context: &Context) -> Result<bool, Failure> {
    match eval_condition(job, key, code, context).await? {
        SnippetResult::Returned(evaluated) => Ok(evaluated.truthy),
        SnippetResult::Threw(error) => {
            job.note(&format!("`{key}` of `{}` counted as false, because it threw {error}", job.full_name()));
            Ok(false)
        }
    }
}

pub(super) async fn check_if(job: &Job) -> Result<(), StepError> {
    let Some(code) = &job.step().condition else { return Ok(()) };
    skip_unless(job, "if", code, |condition, error| SkipReason::If { condition, error }).await
}

pub(super) async fn check_assumptions(job: &Job) -> Result<(), StepError> {
    for code in &job.step().assume {
        skip_unless(job, "assume", code, |condition, error| SkipReason::Assume { condition, error }).await?;
    }
    Ok(())
}

async fn skip_unless(
    job: &Job,
    key: &str,
    code: &str,
    reason: fn(String, Option<String>) -> SkipReason,
) -> Result<(), StepError> {
    match eval_condition(job, key, code, &context::before_step(job)).await? {
        SnippetResult::Returned(evaluated) if evaluated.truthy => Ok(()),
        SnippetResult::Returned(_) => Err(reason(code.to_owned(), None).into()),
        SnippetResult::Threw(error) => Err(reason(code.to_owned(), Some(error)).into()),
    }
}
