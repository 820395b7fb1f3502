//! Takes a review through its stages, and joins the results of its parts.

use std::sync::Arc;

use parking_lot::Mutex;
use visor_ai::ModelAnswer;
use visor_change::Change;
use visor_config::Role;

use crate::ask::{PartResult, RequestSender, check_reply};
use crate::plan::{RequestBuilder, file_statuses};
use crate::{ModelClient, PlanningError, ReviewOutcome, ReviewTask, blocking, plan};

/// Reviews the task's change. A failed request is not an error here: the outcome reports it, and keeps what
/// the other requests found.
pub async fn review(task: ReviewTask, client: &ModelClient<'_>) -> Result<ReviewOutcome, PlanningError> {
    let is_incremental = task.previous.is_some();
    let task = Arc::new(task);
    let planned_task = task.clone();
    let plan = blocking(move || plan(&planned_task)).await?;
    let builder = RequestBuilder { task: &task, guidance: &plan.guidance };
    let sender = RequestSender { task: &task, builder, client, failures_in_a_row: Mutex::default() };
    let mut results = sender.send_all(plan.requests).await;

    // The overviews of the parts are combined into one, in several rounds if they do not fit in one request.
    let mut overviews = if task.role == Role::Reviewer { Vec::new() } else { answers(&results) };
    while overviews.len() > 1 {
        let round = sender.send_all(builder.combine(&overviews)?).await;
        let combined = answers(&round);
        if combined.len() >= overviews.len() {
            return Err(PlanningError::SummariesTooLong);
        }
        overviews = combined;
        results.extend(round);
    }
    let overview = overviews.pop().or_else(|| task.previous_overview().cloned().map(ModelAnswer::from));
    Ok(ReviewOutcome { overview, is_incremental, ..ReviewOutcome::join(&task, plan.statuses, results) })
}

fn answers(results: &[PartResult]) -> Vec<ModelAnswer> {
    results.iter().flat_map(|part| &part.result).map(|part| part.answer.clone()).collect()
}

/// Checks the findings in a `reply` that the caller got without a plan, because the step continued a
/// conversation or did not show the diff. `context` is the one with which that conversation began.
pub async fn review_reply(
    task: ReviewTask,
    client: &ModelClient<'_>,
    reply: &ModelAnswer,
    context: Option<&Arc<str>>,
) -> Result<ReviewOutcome, PlanningError> {
    let task = Arc::new(task);
    let files: Vec<_> = (0..task.subject.change.files.len()).collect();
    let candidates = check_reply(&task, client, reply, context, &files).await;
    let mut outcome = if context.is_some() && task.subject.hides_diff {
        ReviewOutcome::default()
    } else if context.is_some() && !files.is_empty() {
        blocking(move || file_statuses(&task).map(|it| ReviewOutcome::join(&task, it, Vec::new()))).await?
    } else {
        ReviewOutcome { resolved: task.earlier.resolved(&Change::default(), &[]), ..ReviewOutcome::default() }
    };
    outcome.add_candidates(candidates);
    Ok(outcome)
}
