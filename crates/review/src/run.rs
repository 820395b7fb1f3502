//! Takes a review through its stages, and joins the results of its parts.

use std::sync::Arc;

use visor_ai::{Conversation, ModelAnswer};
use visor_change::Change;

use crate::ask::{RequestSender, check_reply};
use crate::outcome::OutcomeBuilder;
use crate::plan::{RequestBuilder, file_statuses};
use crate::prompt::PromptContext;
use crate::{ClientReply, ModelClient, PlanningError, ReviewKind, ReviewOutcome, ReviewTask, blocking, plan};

/// Reviews the task's change. A failed request is not an error here: the outcome reports it, and keeps what
/// the other requests found.
pub async fn review(task: ReviewTask, client: &ModelClient<'_>) -> Result<ReviewOutcome, PlanningError> {
    let is_incremental = task.previous.is_some();
    let task = Arc::new(task);
    let planned_task = task.clone();
    let plan = blocking(move || plan(&planned_task)).await?;
    let builder = RequestBuilder { task: &task, guidance: &plan.guidance };
    let sender = RequestSender::new(builder, client);
    let mut outcome = OutcomeBuilder::new(plan.statuses);
    let mut answers = outcome.add_results(sender.send_all(plan.requests).await);
    if task.kind == ReviewKind::Findings {
        return Ok(ReviewOutcome { is_incremental, ..outcome.finish(&task) });
    }

    // The overviews of the parts are combined into one, in several rounds if they do not fit in one request.
    while answers.len() > 1 {
        let combined = outcome.add_results(sender.send_all(builder.combine(&answers)?).await);
        if combined.len() >= answers.len() {
            return Err(PlanningError::SummariesTooLong);
        }
        answers = combined;
    }
    let overview = answers.pop().or_else(|| task.previous_overview().cloned().map(ModelAnswer::from));
    Ok(ReviewOutcome { overview, is_incremental, ..outcome.finish(&task) })
}

/// Checks the findings in a `reply` that the caller got without a plan, because the step continued a
/// conversation or did not show the diff. `conversation` is the one that led to the reply.
pub async fn review_reply(
    task: ReviewTask,
    client: &ModelClient<'_>,
    reply: &ClientReply,
    conversation: &Conversation,
) -> Result<ReviewOutcome, PlanningError> {
    let context = PromptContext::of(conversation);
    let files: Vec<_> = (0..task.subject.change.files.len()).collect();
    let has_files = !files.is_empty();
    let candidates = check_reply(&task, client, reply, context.as_ref(), files).await;
    let mut outcome = OutcomeBuilder::default();
    outcome.add_candidates(candidates);
    if context.is_some() && task.subject.hides_diff {
        return Ok(outcome.without_coverage());
    }
    if context.is_some() && has_files {
        return blocking(move || {
            outcome.statuses = file_statuses(&task)?;
            Ok(outcome.finish(&task))
        })
        .await;
    }
    Ok(ReviewOutcome {
        resolved: task.earlier.resolved(&Change::default(), &[]),
        ..outcome.without_coverage()
    })
}
