//! Has the SDK run a plan, and the reporter publish its results.

use std::sync::Arc;

use visor::github::{
    GithubReadError, Topic, TopicKind, comment_for_steps, issue_details, trigger_of_payload,
};
use visor::{
    ConfigFiles, Engine, Event, FileSource, GithubProvider, LogReporter, Plan, Policy, ProgramPlace,
    RunRequest, Trigger,
};
use visor_engine::LeftOut;
use visor_github::{GithubComment, Thread, marker};
use visor_github_reporter::{GithubReporter, ReportTarget};

use crate::decide::approval::Approval;
use crate::decide::selection::Selector;
use crate::decide::trust::ProgramSite;
use crate::decide::{job_failure, self_edits, skip};
use crate::error::Error;
use crate::event::ResolvedEvent;
use crate::review_thread::ReviewThread;
use crate::runner::Outputs;
use crate::session::{Session, unless_cancelled};
use crate::{conversation, history, publishing, report};

const FORK_NOT_RUN: &str = "it runs programs, and Visor does not run a fork's code in a job that has secrets";

pub(crate) struct PlannedRun {
    pub event: ResolvedEvent,
    pub plan: Plan,
    /// True if a command chose only some of the review's steps.
    pub is_partial: bool,
    /// The trusted files that the config was loaded from.
    pub config_files: Arc<dyn FileSource>,
    /// Warnings for the report about what the review does not cover.
    pub caveats: Vec<String>,
}

/// Runs the steps and publishes their results. An error fails the job.
pub(crate) async fn run(
    session: &Session<'_>,
    planned: PlannedRun,
    outputs: &mut Outputs,
) -> Result<Approval, Error> {
    let PlannedRun { event, plan, is_partial, config_files, mut caveats } = planned;
    let (runtime, config) = (session.runtime, plan.config().clone());
    let mut target = publishing::target(session, &event, &config, is_partial);
    let request =
        match unless_cancelled(runtime, request(session, &event, plan, config_files, &mut target)).await {
            Ok(request) => request,
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => {
                publishing::post_broken(session, &event).await;
                return Err(conversation::reply_with_error(session, &event, error).await);
            }
        };
    let self_edits =
        event.topic.pull().and_then(|pull| self_edits::notice(pull, event.trust, &config, &target.change));
    caveats.extend(target.change.omitted.iter().map(|text| runtime.redactor.mask(text).into_owned()));
    caveats.extend(self_edits.clone());
    caveats.iter().for_each(|caveat| session.console.warning(caveat));
    target.caveats = caveats;
    target.left_out = left_out(session, &event, &request.plan);
    target.runs_programs = !matches!(request.policy.programs, ProgramPlace::Forbidden(_));
    let lasting = request.input.prior.open().filter(|open| open.is_lasting());
    target.lasting_findings = lasting.map(|open| open.id().to_owned()).collect();

    let code = request.input.code.clone();
    let (reporter, publication) =
        GithubReporter::new(publishing::publisher(session, target, config), runtime.cancel.clone());
    let prepared = request.prepare(engine(session, &event)).cancel_on(&runtime.cancel);
    let result = prepared.reporter(LogReporter).reporter(reporter).start().await;
    let publication =
        publication.await.map_err(|_| Error::NotPublished { causes: result.report_errors.clone() })?;
    if let Some(notice) = self_edits
        && !publication.has_review_comment
        && !result.interrupted
    {
        conversation::post_self_edits(session, &event, &notice).await;
    }
    report::write(session, &event, &result, &publication, &*code, outputs)?;
    job_failure::check(session.inputs, event.trust, &result, &publication)?;
    let mut failures = result.steps.iter().filter_map(|step| step.outcome.failure());
    Ok(Approval::of(&publication, failures.all(|failure| failure.kind.is_verdict())))
}

/// Builds the run's request from the change, the conversation, the earlier reviews and the job's trust. Also
/// sets `target.change`.
async fn request(
    session: &Session<'_>,
    event: &ResolvedEvent,
    plan: Plan,
    config_files: Arc<dyn FileSource>,
    target: &mut ReportTarget,
) -> Result<RunRequest, Error> {
    let (job, inputs, topic) = (session.job, session.inputs, &event.topic);
    // In the merge queue, steps are told of the pull request, although they examine the queue's commit.
    let queued = event.queued_pull.clone().map(Topic::of_pull);
    let described = queued.as_ref().unwrap_or(topic);
    // Fetched even if the payload counts no comments, since that count is stale when a job is run again.
    let comments = match described.thread() {
        Some(thread) => session.client.comments(thread.number).await,
        None => Ok(Vec::new()),
    };
    let is_earlier = |comment: &&GithubComment| {
        event.comment().is_none_or(|command| command.id != comment.id)
            && marker::id_of(&comment.body) != Some(&event.reply_id())
    };
    let mut subject = described.subject(comments.iter().flatten().filter(is_earlier));
    subject.issue = issue_details(&job.payload);
    if described.thread().is_none() {
        subject.author = job.event.sender.login.clone();
    }
    let programs = program_place(session, event, &plan).await;
    if compares_with_base(&plan)
        && let Some(seen) = commit_seen_in(&programs)
    {
        let found = session.checkout.base_commit(topic, seen).await;
        subject.base_commit = found.map_err(|error| error.to_string()).transpose();
    }
    let mut input = topic.load(&session.checkout, Some(&plan), subject).await?;
    if let Err(error) = &comments {
        session.console.warning(&format!("Steps do not see the earlier comments and reviews: {error}"));
    }
    // An audit of the whole tree has no change to report on, and reads its files only if a step asks.
    if !matches!(topic.kind, TopicKind::Tree) {
        target.change = input.subject.get().change.clone();
        target.files_without_diff = session.checkout.files_without_diff().await;
    }
    history::add_earlier_reviews(session, event, &plan, target, comments, &mut input).await;
    let mut options = inputs.options.clone();
    // Whoever gives a command wants it carried out, whatever `review.skip` says.
    let is_asked = event.comment().is_some() || event.own_commit.as_ref().is_some_and(|own| own.is_fix);
    let unasked = event.reviewed_pull().filter(|_| !is_asked && plan.event() != Some(Event::PrClosed));
    options.not_reviewed = unasked.and_then(|pull| skip::reason(plan.config(), pull));
    Ok(RunRequest {
        plan,
        trigger: Trigger {
            repository: Some(job.repository.to_string()),
            blob_url: topic
                .commit
                .as_ref()
                .map(|commit| format!("{}/{}/blob/{commit}", job.server_url, job.repository)),
            comment: event.comment().map(comment_for_steps),
            thread: event.review_thread.as_ref().map(ReviewThread::for_steps),
            author: described.author(),
            ..trigger_of_payload(job.payload.clone())
        },
        input,
        env: session.signed_in_env.clone(),
        policy: Policy {
            config: ConfigFiles::Trusted(config_files),
            programs,
            secrets: event.trust.secrets(),
        },
        options,
    })
}

/// True if a linter of the configuration has `filter: new`. Any step counts, since a hook may start it.
fn compares_with_base(plan: &Plan) -> bool {
    let config = plan.config();
    let mut steps = config.steps.values().chain(config.workflows.values().flat_map(|it| it.steps.values()));
    steps.any(|step| step.or_step_within(config, |it| it.traits.compares_with_base))
}

/// Returns the commit whose files programs see, if any may run.
fn commit_seen_in(programs: &ProgramPlace) -> Option<&str> {
    match programs {
        ProgramPlace::CopyOfCommit { commit, .. } | ProgramPlace::CopyOfMerge { commit, .. } => Some(commit),
        ProgramPlace::Forbidden(_) => None,
        _ => Some("HEAD"),
    }
}

async fn program_place(session: &Session<'_>, event: &ResolvedEvent, plan: &Plan) -> ProgramPlace {
    if let Some(own) = &event.own_commit {
        return ProgramPlace::CopyOfMerge { repository: own.repository.clone(), commit: own.merge.clone() };
    }
    let is_checked_out = match event.topic.pull() {
        // Except on `pull_request`, `actions/checkout` takes the default branch unless told otherwise.
        Some(pull) if session.job.event.name != "pull_request" => {
            session.checkout.holds(&pull.head.sha).await
        }
        _ => session.job.has_files(),
    };
    match event.trust.site(is_checked_out) {
        ProgramSite::Checkout => ProgramPlace::InPlaceByDefault,
        ProgramSite::Nowhere => ProgramPlace::Forbidden(FORK_NOT_RUN),
        ProgramSite::CopyOfCommit => {
            // A push is judged in its merge into the base, so a command that judges it again must use that too.
            let judges_push = matches!(plan.event(), Some(Event::PrOpened | Event::PrUpdated));
            let to_merge = event.topic.pull().filter(|pull| judges_push && !pull.is_closed());
            let repository = match (to_merge, &event.topic.commit) {
                (Some(pull), _) => match session.checkout.trial_merge(pull, &pull.head.sha).await {
                    Ok((repository, commit)) => return ProgramPlace::CopyOfMerge { repository, commit },
                    Err(error) => Err(error),
                },
                (None, Some(commit)) => session.checkout.with_commit(commit).await,
                (None, None) => Err(GithubReadError::NoCommit),
            };
            ProgramPlace::CopyOfCommit { repository, commit: event.topic.commit.clone().unwrap_or_default() }
        }
    }
}

/// Returns the names of the steps that a push would run and this plan does not: those that a command did not
/// choose, and those whose dependency is left out. Logs a warning for each of the latter.
fn left_out(session: &Session, event: &ResolvedEvent, plan: &Plan) -> Vec<String> {
    let mut names = Vec::new();
    for (step, reason) in plan.left_out() {
        if let LeftOut::Dependency(lost) = reason {
            let name = &step.name;
            session.console.warning(&format!("`{name}` does not run: it needs `{lost}`, which is left out."));
            names.push(name.clone());
        }
    }
    if event.comment().is_some() || matches!(event.topic.kind, TopicKind::Branch) {
        let on_push =
            Selector::new(plan.config().clone(), session.inputs).steps_of_push(&session.inputs.checks);
        names.extend(on_push.into_iter().filter(|name| plan.steps().all(|planned| planned.name != *name)));
    }
    names
}

/// An engine whose `github` steps act on the event's conversation.
fn engine(session: &Session, event: &ResolvedEvent) -> Engine {
    let mut engine = session.runtime.engine();
    if let Some(thread) = event.topic.thread() {
        let thread = Thread {
            client: session.client.clone(),
            number: thread.number,
            event_key: event.key(),
            labels_enabled: session.inputs.add_labels,
            expect_read_only: event.is_restricted(),
        };
        engine.register("github", GithubProvider::new(Arc::new(thread)));
    }
    engine
}
