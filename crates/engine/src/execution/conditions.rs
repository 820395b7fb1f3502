//! Tests the JavaScript conditions that come before and after a step.

use std::sync::atomic::Ordering;

use visor_expr::{Context, ErrorKind, Evaluated};

use crate::outcome::one_line;
use crate::{Failure, Job, LogLevel, SkipReason, StepError, context};

/// Evaluates a snippet that steers the run. One that throws is logged and gives `Err` inside; one that
/// cannot be evaluated at all fails the step, since nobody could tell what it would have said.
pub(super) async fn steer(
    job: &Job,
    key: &str,
    code: &str,
    context: &Context,
) -> Result<Result<Evaluated, String>, Failure> {
    let evaluated = job.evaluator().eval(code, context).await;
    // A misspelt permission level would switch a guard off for good, so it is no ordinary exception.
    let is_misspelt = job.named_unknown_level.swap(false, Ordering::Relaxed);
    match evaluated {
        Ok(evaluated) => Ok(Ok(evaluated)),
        Err(error) if error.kind == ErrorKind::Thrown && !is_misspelt => {
            job.log(LogLevel::Warn, &format!("`{key}` threw {}", error.message));
            Ok(Err(error.message))
        }
        Err(error) => Err(job.broken(key, &error)),
    }
}

/// Whether a condition holds. One that throws does not.
pub(super) async fn holds(job: &Job, key: &str, code: &str, context: &Context) -> Result<bool, Failure> {
    let evaluated = steer(job, key, code, context).await?;
    if let Err(error) = &evaluated {
        job.note(&format!("`{key}` of `{}` counted as false, because it threw {error}", job.full_name()));
    }
    Ok(evaluated.is_ok_and(|evaluated| evaluated.truthy))
}

/// Whether a condition of the step's own rejects its result. One that throws has judged nothing, and so
/// fails the step.
pub(super) async fn rejects(job: &Job, key: &str, code: &str, context: &Context) -> Result<bool, Failure> {
    let evaluated = steer(job, key, code, context).await?.map_err(|error| {
 let remedy = "Check its names, and write `?.` after any value that may be missing, as in `output.total?.percent`";
 job.broken(key, &format!("`{}` threw {}. {remedy}", one_line(code), error.trim_end_matches('.')))
 })?;
    Ok(evaluated.truthy)
}

pub(super) async fn check_if(job: &Job) -> Result<(), StepError> {
    let Some(code) = &job.step().condition else { return Ok(()) };
    require(job, "if", code, |condition, error| SkipReason::If { condition, error }).await
}

pub(super) async fn check_assumptions(job: &Job) -> Result<(), StepError> {
    for code in &job.step().assume {
        require(job, "assume", code, |condition, error| SkipReason::Assume { condition, error }).await?;
    }
    Ok(())
}

async fn require(
    job: &Job,
    key: &str,
    code: &str,
    reason: fn(String, Option<String>) -> SkipReason,
) -> Result<(), StepError> {
    match steer(job, key, code, &context::before_step(job)).await? {
        Ok(evaluated) if evaluated.truthy => Ok(()),
        unmet => Err(reason(code.to_owned(), unmet.err()).into()),
    }
}
