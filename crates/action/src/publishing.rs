//! Tells the reporter where a job's results go, and reads what earlier jobs published there.

use std::sync::Arc;

use visor::Config;
use visor::github::TopicKind;
use visor_github_reporter::{CheckNaming, CommentThread, GithubPublisher, ReportTarget, ReviewHistory};

use crate::decide::trust::Trust;
use crate::event::ResolvedEvent;
use crate::session::Session;

pub(crate) fn publisher(session: &Session, target: ReportTarget, config: Arc<Config>) -> GithubPublisher {
    let runtime = session.runtime;
    GithubPublisher {
        client: session.client.clone(),
        target,
        config,
        evaluator: runtime.evaluator.clone(),
        redactor: runtime.redactor.clone(),
    }
}

/// Returns where to publish results; its `change` is set later. `is_partial` means that only some steps run.
pub(crate) fn target(
    session: &Session,
    event: &ResolvedEvent,
    config: &Config,
    is_partial: bool,
) -> ReportTarget {
    let (job, inputs, topic) = (session.job, session.inputs, &event.topic);
    let has_commit = topic.commit.is_some() && !matches!(topic.kind, TopicKind::Issue(_));
    ReportTarget {
        server_url: job.server_url.clone(),
        commit: topic.commit.clone().unwrap_or_default(),
        // A later run reuses this review only if these are unchanged. Each step checks its own model itself.
        settings: [env!("CARGO_PKG_VERSION"), &config.fingerprint, &topic.base_branch].join(" "),
        thread: topic.thread().map(|thread| CommentThread {
            number: thread.number,
            is_pull_request: topic.pull().is_some(),
            event_key: event.key(),
            asked: event.comment().is_some(),
            group_comments: inputs.comment_on_pr && config.output.pr_comment.enabled,
        }),
        checks: if inputs.create_check && has_commit { CheckNaming::of(config, is_partial) } else { None },
        job_id: job.run_id.clone(),
        started: job.started,
        job_url: job.url.clone(),
        secrets_withheld: event.trust == Trust::NoSecrets,
        ..ReportTarget::new(job.repository.clone(), config)
    }
}

/// Adds to `history` the results stored in the check runs of the commit that was reviewed last. They are the
/// only record if comments are switched off, or if a job could not write its comment.
pub(crate) async fn add_check_runs(
    session: &Session<'_>,
    history: &mut ReviewHistory,
    target: &ReportTarget,
) {
    let (Some(thread), Some(_)) = (&target.thread, &target.checks) else { return };
    let action = session.job.event.action.as_str();
    let mut commits = Vec::new();
    if action == "synchronize" {
        commits.extend(session.job.payload["before"].as_str());
    }
    // A commit that was just pushed has no check runs yet, so there is no need to ask for them.
    let is_new_commit = matches!(action, "opened" | "synchronize") && !session.job.is_rerun;
    if !(is_new_commit && thread.group_comments) {
        commits.push(&target.commit);
    }
    for commit in commits {
        if let Err(error) = history.load_check_runs(&session.client, thread.number, commit).await {
            tracing::info!("the check runs of {commit} are not read: {error}");
        }
    }
}
