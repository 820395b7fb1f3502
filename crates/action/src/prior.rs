//! Gathers what earlier reviews of a pull request left, and decides whether this one may build on them.

use std::sync::Arc;

use visor_config::Config;
use visor_engine::Plan;
use visor_findings::{PriorReview, Revision};
use visor_github::{Comment, Error};
use visor_github_reporter::{Memory, Target, Touched};
use visor_host::FileSource;

use crate::change;
use crate::occasion::Occasion;
use crate::session::Session;

/// All that shapes a review besides the code and the models, which each step compares for itself.
pub(crate) fn settings(session: &Session, occasion: &Occasion, config: &Config) -> String {
    let (base, _) = occasion.branches(session);

    [env!("CARGO_PKG_VERSION"), &config.fingerprint, &base].join(" ")
}

/// Where anything is in doubt, steps get no increment, and so review everything.
pub(crate) async fn recall(
    session: &Session<'_>,
    occasion: &Occasion,
    plan: &Plan,
    target: &Target,
    comments: &Result<Vec<Comment>, Error>,
    code: Arc<dyn FileSource>,
) -> PriorReview {
    let Some(pull) = occasion.pull() else { return PriorReview::default() };
    let (client, console) = (&session.client, session.host.console);
    let listed = match comments {
        Ok(comments) => Memory::read(client, pull.issue.number, comments).await,
        Err(error) => Err(error.clone()),
    };
    let has_comments = target.conversation.as_ref().is_some_and(|conversation| conversation.group_comments);
    let unreadable = listed.as_ref().err().filter(|_| has_comments).map(Error::to_string);
    let mut memory = listed.unwrap_or_default();
    add_check_runs(session, &mut memory, target).await;

    let mut touched = Touched::new();
    // A command asks for a fresh look.
    if occasion.comment().is_none() && target.change.omitted.is_none() {
        for commit in memory.reviewed_commits(&target.settings) {
            match change::paths_since(client, &session.checkout, commit, &pull.head.sha).await {
                Ok(paths) => drop(touched.insert(commit.to_owned(), paths)),
                Err(cause) => console.text(&format!("The review of {commit} is not built on: {cause}.")),
            }
        }
    }
    let mut prior = PriorReview { unreadable, ..memory.prior(target, &touched) };
    for (name, step) in &mut prior.steps {
        step.since.take_if(|_| plan.steps().all(|planned| planned.name != *name));
    }

    let (commit, change, masker) =
        (target.commit.clone(), target.change.clone(), session.host.masker.clone());
    let locate = move || {
        let revision = Revision { commit: &commit, code: &*code, change: &change, masker: &masker };
        revision.locate(prior.steps.values_mut().flat_map(|step| &mut step.open));
        revision.follow_renames(&mut prior.dismissed);
        prior
    };
    tokio::task::spawn_blocking(locate)
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
}

/// Adds what the check runs of the commit reviewed last know. They know more than the comments where those
/// are switched off, or a job could not write them.
pub(crate) async fn add_check_runs(session: &Session<'_>, memory: &mut Memory, target: &Target) {
    let event = session.job.event.action.as_str();
    let is_repeated = session.host.env.non_empty("GITHUB_RUN_ATTEMPT").is_some_and(|attempt| attempt != "1");
    let has_comments = target.conversation.as_ref().is_some_and(|conversation| conversation.group_comments);
    let before = session.job.payload["before"].as_str().filter(|_| event == "synchronize");
    // A new commit has no check runs, and requests are scarce.
    let is_new = matches!(event, "opened" | "synchronize") && !is_repeated && has_comments;
    let head = (!is_new).then_some(target.commit.as_str());

    for commit in before.into_iter().chain(head).filter(|_| target.checks.is_some()) {
        match session.client.own_check_runs(commit).await {
            Ok(runs) => memory.add_check_runs(&runs, &Target { commit: commit.to_owned(), ..target.clone() }),
            Err(error) => tracing::info!("the check runs of {commit} are not read: {error}"),
        }
    }
}
