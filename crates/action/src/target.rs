//! Tells the reporter where a job's results go, and how its check runs are named.

use std::sync::Arc;

use visor_config::Config;
use visor_github_reporter::{CheckNaming, Conversation, Publisher, Target};

use crate::occasion::{Cause, Occasion, Topic};
use crate::prior;
use crate::selection::Selector;
use crate::session::Session;
use crate::trust::Trust;

const DEFAULT_CHECK_PREFIX: &str = "Visor";

/// What writes to `target` on behalf of the job.
pub(crate) fn publisher(session: &Session, target: Target, config: Arc<Config>) -> Publisher {
    let (evaluator, masker) = (session.host.evaluator.clone(), session.host.masker.clone());
    Publisher { client: session.client.clone(), target, config, evaluator, masker }
}

/// Where results go, with nothing yet known of the change.
pub(crate) fn target(session: &Session, occasion: &Occasion, config: &Config) -> Target {
    let (job, inputs, checks) = (session.job, session.inputs, &config.output.github_checks);
    // One check for all steps must not be decided by a few of them.
    let is_partial = match &occasion.cause {
        Cause::Command(_, command) if command.is("review") => {
            !Selector::new(config.clone(), inputs).with_bare_names(command).checks.is_empty()
        }
        Cause::Command(_, command) => command.dismissal().is_none(),
        Cause::Event(_) => false,
    };
    let has_checks = inputs.create_check
        && checks.enabled
        && occasion.commit.is_some()
        && !matches!(occasion.topic, Topic::Issue(_));
    Target {
        server_url: job.server_url.clone(),
        repository: job.repository.clone(),
        commit: occasion.commit.clone().unwrap_or_default(),
        change: Arc::default(),
        config: config.fingerprint.clone(),
        settings: prior::settings(session, occasion, config),
        merges_findings: config.review.merge,
        conversation: occasion.thread().map(|thread| Conversation {
            number: thread.number,
            is_pull_request: occasion.pull().is_some(),
            occasion: occasion.key(),
            asked: occasion.comment().is_some(),
            group_comments: inputs.comment_on_pr && config.output.pr_comment.enabled,
        }),
        checks: has_checks.then(|| CheckNaming {
            prefix: checks
                .name_prefix
                .as_deref()
                .unwrap_or(DEFAULT_CHECK_PREFIX)
                .trim_end_matches([':', ' '])
                .into(),
            per_step: checks.per_check || is_partial,
        }),
        style: config.output.pr_comment.clone(),
        run_id: job.run_id.clone(),
        started: job.started,
        job_url: job.url.clone(),
        caveats: Vec::new(),
        left_out: Vec::new(),
        standing: Default::default(),
        runs_programs: false,
        secrets_withheld: occasion.trust == Trust::NoSecrets,
    }
}
