//! Answers `/visor dismiss`.

use std::sync::Arc;

use visor_config::Config;
use visor_findings::markdown;
use visor_github::Reaction;
use visor_github_reporter::{Decision, Memory};

use crate::conversation::{explanation, reply, reply_id};
use crate::error::{Doing, Error};
use crate::occasion::Occasion;
use crate::prior;
use crate::session::Session;
use crate::target::{publisher, target};

const USAGE: &str =
    "Write `/visor dismiss ID [reason]`, with the id that Visor's comment shows after the finding.";
const MAX_ID_CHARS: usize = 40;

/// Dismisses the finding `id`, and returns the reply as Markdown, with its reaction.
pub(crate) async fn carry_out(
    session: &Session<'_>,
    occasion: &Occasion,
    config: &Arc<Config>,
    id: &str,
    reason: &str,
) -> Result<(String, Reaction), Error> {
    let Some(pull) = occasion.pull() else {
        return Ok(("`/visor dismiss` works on pull requests only.".to_owned(), Reaction::Confused));
    };
    if id.is_empty() {
        return Ok((USAGE.to_owned(), Reaction::Confused));
    }
    let (client, number) = (&session.client, pull.issue.number);
    let comments = client.comments(number).await.doing("read the comments")?;
    let mut memory = Memory::read(client, number, &comments).await.doing("read the comments")?;
    let publisher = publisher(session, target(session, occasion, config), config.clone());
    prior::add_check_runs(session, &mut memory, &publisher.target).await;
    let (reply_id, reason) =
        (reply_id(occasion), Some(explanation(session, reason)).filter(|it| !it.is_empty()));
    let decision = publisher.decide(&memory, &reply_id, id, reason.as_deref()).await;

    let id = markdown::code(&id.chars().take(MAX_ID_CHARS).collect::<String>());
    let Some(decision) = decision else {
        return Ok((format!("No open finding has the id {id}. {USAGE}"), Reaction::Confused));
    };
    // The reply is the record, so it must stand before any comment is edited that another job may write over.
    reply(session, &pull.issue, &reply_id, confirmation(&id, &decision, None)).await?;
    let problem = match publisher.carry_out_dismissals(number).await {
        Ok(Ok(())) => None,
        Ok(Err(error)) => Some(("check run", error)),
        Err(error) => Some(("review's comment", error)),
    };
    Ok((confirmation(&id, &decision, problem), Reaction::ThumbsUp))
}

fn confirmation(id: &str, decision: &Decision, problem: Option<(&str, visor_github::Error)>) -> String {
    let names = |steps: &[String]| {
        let names: Vec<_> = steps.iter().map(|step| markdown::code(step)).collect();
        Some(names.join(", ")).filter(|names| !names.is_empty())
    };
    let still_failing = names(&decision.still_failing).map(|steps| {
        format!("Still failing: {steps}. If this finding was the only cause, the next run will pass.")
    });
    let blocked =
        names(&decision.blocked).map(|steps| format!("Not run yet: {steps}. Comment `/review` to run them."));
    let problem = problem.map(|(what, error)| {
        format!(
            "The {what} could not be updated ({}). The next run will do it.",
            markdown::text(&error.to_string())
        )
    });
    let done = format!("Dismissed {id}. It will not be reported on this pull request again.");
    let paragraphs = [Some(done), still_failing, blocked, problem, Some(decision.record.clone())];
    paragraphs.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
