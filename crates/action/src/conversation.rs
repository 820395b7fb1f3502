//! Takes part in a thread: checks who may command, gives the fixed answers, and reacts.

use visor_config::Permission;
use visor_engine::Plan;
use visor_findings::{credentials, markdown};
use visor_github::{Comment, Issue, Reactable, Reaction, marker};

use crate::command::Command;
use crate::error::{Doing, Error};
use crate::occasion::Occasion;
use crate::selection::Selector;
use crate::session::Session;
use crate::{dismissal, replies};

const MAX_EXPLANATION_CHARS: usize = 4000;

/// The plan for a command. Where there is none, the commenter has been answered, and the text says why.
pub(crate) async fn answer(
    session: &Session<'_>,
    occasion: &Occasion,
    comment: &Comment,
    command: &Command,
    selector: Result<Selector, Error>,
) -> Result<Result<Plan, String>, Error> {
    let (client, login) = (&session.client, &comment.user.login);
    let no_plan = |reason: &str| Ok(Err(reason.to_owned()));
    let Some(thread) = occasion.thread() else { return no_plan("the comment has no thread") };
    let is_known = command.dismissal().is_some()
        || selector.as_ref().map_or_else(|_| command.is("review"), |selector| selector.knows(command));
    if !is_known {
        return selector.and(no_plan(&format!("`/{}` is not one of Visor's commands", command.name)));
    }
    if comment.user.is_bot() && *login == client.login().await.doing("learn whose token this is")? {
        return no_plan("the comment is Visor's own");
    }
    let permission = selector.as_ref().map_or(Permission::default(), |it| it.config.commands.permission);
    if let Some(needed) = replies::required_access(permission)
        && client.access_of(login).await.doing("check the commenter's permission")? < needed
    {
        // Answering a bot could start a conversation without end.
        if !comment.user.is_bot() {
            reply(session, thread, &format!("visor-refusal-{login}"), replies::refusal(login, needed))
                .await?;
        }
        return no_plan(&format!("{login} may not give commands"));
    }

    let on_pull = occasion.pull().is_some();
    let selector = match selector {
        Ok(selector) => selector,
        Err(error) => return Err(apologise(session, occasion, error).await),
    };
    let is_built_in =
        |word| command.is(word) && selector.called_by(command).iter().all(|it| it.command.is_none());
    let (text, reaction) = if let Some((id, reason)) = command.dismissal() {
        match dismissal::carry_out(session, occasion, &selector.config, &id, reason).await {
            Ok(answer) => answer,
            Err(error) => return Err(apologise(session, occasion, error).await),
        }
    } else if is_built_in("help") {
        (replies::help(&selector.config, on_pull), Reaction::ThumbsUp)
    } else if is_built_in("status") {
        (replies::status(thread, occasion.pull()), Reaction::ThumbsUp)
    } else {
        match selector.for_command(command, on_pull) {
            Ok(plan) => return Ok(Ok(plan)),
            Err(objection) => (markdown::inline(&explanation(session, &objection)), Reaction::Confused),
        }
    };
    reply(session, thread, &reply_id(occasion), text).await?;
    react(session, Reactable::Comment(comment.id), reaction).await;
    no_plan("the command was answered in a comment")
}

/// Tells whoever gave a command why it came to nothing, since no check run will. Returns `error`.
pub(crate) async fn apologise(session: &Session<'_>, occasion: &Occasion, error: Error) -> Error {
    if let Some(thread) = occasion.thread().filter(|_| occasion.comment().is_some()) {
        let cause = markdown::fenced(&explanation(session, &error.to_string()), "text");
        let text = format!("### ❌ Visor could not run this command\n\n{cause}");
        if let Err(also) = reply(session, thread, &reply_id(occasion), text).await {
            session.host.console.warning(&also.to_string());
        }
    }
    error
}

/// `text` without secrets, and short enough to publish.
pub(crate) fn explanation(session: &Session, text: &str) -> String {
    credentials::without_secrets(text, session.host.masker).chars().take(MAX_EXPLANATION_CHARS).collect()
}

/// The same id as the steps' reply to this event would have, so that a second try replaces it.
pub(crate) fn reply_id(occasion: &Occasion) -> String {
    visor_github_reporter::reply_id(&occasion.key())
}

pub(crate) async fn reply(
    session: &Session<'_>,
    thread: &Issue,
    id: &str,
    text: String,
) -> Result<(), Error> {
    let text = session.host.masker.mask(&text).into_owned();
    let listed = session.client.comments(thread.number).await.doing("read the comments")?;
    let posted = session.client.put_comment(thread.number, &listed, id, |_| Some(text.clone())).await;
    posted.map(drop).doing("post the reply")
}

/// A reaction is a courtesy, so its failure is only logged.
pub(crate) async fn react(session: &Session<'_>, target: Reactable, reaction: Reaction) -> Option<u64> {
    if !session.inputs.add_reactions {
        return None;
    }
    session
        .client
        .react(target, reaction)
        .await
        .inspect_err(|error| tracing::info!("no reaction: {error}"))
        .ok()
}

/// The thread as it is now. The payload's count of comments is of no use, since a job can be run again.
pub(crate) async fn read(
    session: &Session<'_>,
    occasion: &Occasion,
) -> Result<Vec<Comment>, visor_github::Error> {
    let Some(thread) = occasion.thread() else { return Ok(Vec::new()) };
    session.client.comments(thread.number).await.inspect_err(|error| {
        session.host.console.warning(&format!("Steps do not see the earlier comments and reviews: {error}"));
    })
}

/// The thread before this event, as steps see it: with Visor's replies, but not its reviews.
pub(crate) fn history(occasion: &Occasion, comments: &[Comment]) -> Vec<visor_engine::Comment> {
    let (any_reply, this_reply) = (visor_github_reporter::reply_id(""), reply_id(occasion));
    let is_part = |comment: &&Comment| {
        occasion.comment().is_none_or(|trigger| trigger.id != comment.id)
            && marker::id_of(&comment.body).is_none_or(|id| id.starts_with(&any_reply) && id != this_reply)
    };
    comments.iter().filter(is_part).map(for_steps).collect()
}

/// A comment without Visor's hidden lines.
pub(crate) fn for_steps(comment: &Comment) -> visor_engine::Comment {
    let is_marker = |line: &&str| line.starts_with("<!-- visor") || line.starts_with("<!-- /visor");
    let lines: Vec<_> = comment.body.lines().filter(|line| !is_marker(line)).collect();
    visor_engine::Comment {
        author: comment.user.login.clone(),
        body: lines.join("\n").trim().to_owned(),
        created_at: comment.created_at.clone(),
    }
}
