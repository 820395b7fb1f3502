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
    let (memory, unreadable) = match remembered(session, pull.issue.number, target, comments).await {
        Ok(memory) => (memory, None),
        // Where Visor may not, or does not, write comments, there is none to miss.
        Err(error) if error.is_refusal() || target.commented_pull().is_none() => (Memory::default(), None),
        Err(error) => (Memory::default(), Some(error.to_string())),
    };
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
        prior
    };
    tokio::task::spawn_blocking(locate)
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
}

/// What the comments know, and what the check runs of the commit reviewed last know besides.
async fn remembered(
    session: &Session<'_>,
    number: u64,
    target: &Target,
    comments: &Result<Vec<Comment>, Error>,
) -> Result<Memory, Error> {
    let mut memory = Memory::read(&session.client, number, comments.as_ref().map_err(Error::clone)?).await?;
    let last_commit = match session.job.event.action.as_str() {
        "opened" => None,
        "synchronize" => session.job.payload["before"].as_str(),
        _ => Some(target.commit.as_str()),
    };
    if let Some(commit) = last_commit.filter(|_| target.checks.is_some() && target.commented_pull().is_some())
    {
        // They add something only if a job could not write its comment, so the comments alone must do otherwise.
        let runs = session.client.own_check_runs(commit).await.unwrap_or_default();
        memory.add_check_runs(&runs, &Target { commit: commit.to_owned(), ..target.clone() });
    }
    Ok(memory)
}
