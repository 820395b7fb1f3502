//! Answers `/visor dismiss`.

use std::sync::Arc;

use visor_config::Config;
use visor_findings::markdown;
use visor_github::Reaction;
use visor_github_reporter::{DismissalError, DismissalPlan, ReviewHistory};

use crate::conversation::{publishable, reply};
use crate::error::{Error, RequestContext};
use crate::event::ResolvedEvent;
use crate::publishing::{add_check_runs, publisher, target};
use crate::session::Session;

const USAGE: &str =
    "Write `/visor dismiss ID [reason]`, with the id that Visor's comment shows after the finding.";
const MAX_ID_CHARS: usize = 40;

/// Dismisses the finding `id`. Returns the reply as Markdown, and the emoji reaction that goes with it.
pub(crate) async fn dismiss(
    session: &Session<'_>,
    event: &ResolvedEvent,
    config: &Arc<Config>,
    id: &str,
    reason: &str,
) -> Result<(String, Reaction), Error> {
    let Some(pull) = event.topic.pull() else {
        return Ok(("`/visor dismiss` works on pull requests only.".to_owned(), Reaction::Confused));
    };
    if id.is_empty() {
        return Ok((USAGE.to_owned(), Reaction::Confused));
    }
    let (client, number) = (&session.client, pull.issue.number);
    let comments = client.comments(number).await.doing("read the comments")?;
    let mut history = ReviewHistory::load(client, number, &comments).await.doing("read the comments")?;
    let publisher = publisher(session, target(session, event, config, false), config.clone());
    add_check_runs(session, &mut history, &publisher.target).await;
    let reason = Some(publishable(session, reason)).filter(|reason| !reason.is_empty());
    let plan = publisher.plan_dismissal(&history, &event.reply_id(), id, reason.as_deref()).await;

    let id = markdown::code(&id.chars().take(MAX_ID_CHARS).collect::<String>());
    let Some(plan) = plan else {
        return Ok((format!("No open finding has the id {id}. {USAGE}"), Reaction::Confused));
    };
    // The reply is the lasting record of the dismissal, so it is posted first. The review's comment is edited
    // after it, and a job that runs at the same time may overwrite that edit.
    reply(session, event, &event.reply_id(), &confirmation(&id, &plan, None)).await?;
    let problem = publisher.publish_dismissals(number).await.err();
    Ok((confirmation(&id, &plan, problem), Reaction::ThumbsUp))
}

fn confirmation(id: &str, plan: &DismissalPlan, problem: Option<DismissalError>) -> String {
    let names =
        |steps: &[String]| steps.iter().map(|step| markdown::code(step)).collect::<Vec<_>>().join(", ");
    let mut paragraphs = vec![format!("Dismissed {id}. It will not be reported on this pull request again.")];
    if !plan.still_failing.is_empty() {
        let steps = names(&plan.still_failing);
        paragraphs.push(format!(
            "Still failing: {steps}. If this finding was the only cause, the next run will pass."
        ));
    }
    if !plan.blocked.is_empty() {
        paragraphs.push(format!("Not run yet: {}. Comment `/review` to run them.", names(&plan.blocked)));
    }
    if let Some(problem) = problem {
        let (what, error) = match problem {
            DismissalError::CheckRun(error) => ("check run", error),
            DismissalError::Comment(error) => ("review's comment", error),
        };
        let error = markdown::text(&error.to_string());
        paragraphs.push(format!("The {what} could not be updated ({error}). The next run will do it."));
    }
    paragraphs.push(plan.record.clone());
    paragraphs.join("\n\n")
}
