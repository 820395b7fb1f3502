//! Gathers what the engine needs for a run: the change, the files, and the place where programs may run.

use std::sync::Arc;

use visor::{wants_workspace, workspace_options};
use visor_change::{Change, History, Repository, Workspace};
use visor_config::Config;
use visor_engine::{
    Author, LazySubject, MissingKey, Place, Plan, Programs, Run, Subject, SubjectKind, TrialMerge, Trigger,
};
use visor_github::Comment;
use visor_github_reporter::Target;
use visor_host::{FileSource, Folder};

use crate::error::Error;
use crate::occasion::{Occasion, Topic};
use crate::session::Session;
use crate::target::target;
use crate::trust::{Site, Trust};
use crate::{conversation, prior};

const FORK_NOT_RUN: &str = "it runs programs, and Visor does not run a fork's code in a job that has secrets";

/// The run, and where its results go.
pub(crate) async fn prepare(
    session: &Session<'_>,
    occasion: &Occasion,
    plan: Plan,
    files: Arc<dyn FileSource>,
) -> Result<(Run, Target), Error> {
    let (job, inputs, checkout) = (session.job, session.inputs, &session.checkout);
    let fetched = match &occasion.commit {
        Some(commit) => checkout.with_commit(commit).await,
        None => Err("GITHUB_SHA is not set".to_owned()),
    };
    let code = match &occasion.commit {
        Some(commit) => checkout.files(&fetched, commit),
        None => Arc::new(Folder::new(&job.workspace)),
    };
    let change = Arc::new(occasion.change(session).await?);
    let comments = conversation::read(session, occasion).await;
    let history = occasion.history(session, plan.config()).await;
    let target = Target { change: change.clone(), ..target(session, occasion, plan.config()) };
    let programs = programs(session, occasion, plan.config(), fetched.clone().cloned()).await;
    let prior = prior::recall(session, occasion, &plan, &target, &comments, code.clone()).await;
    let standing = prior.open().filter(|open| open.stands()).map(|open| open.id().to_owned()).collect();
    let run = Run {
        trigger: trigger(session, occasion),
        subject: subject(
            session,
            occasion,
            change.clone(),
            history,
            comments.as_deref().unwrap_or_default(),
            code.clone(),
        ),
        prior,
        base: base_files(session, occasion, &plan).await,
        trial_merge: trial_merge(session, occasion, &programs, &code, &change),
        programs,
        files,
        code,
        max_parallelism: inputs.max_parallelism,
        fail_fast: inputs.fail_fast,
        timeout: inputs.timeout,
        missing_key: MissingKey::SkipAll,
        debug: inputs.debug,
        ..Run::new(plan, &job.workspace, session.step_env.clone())
    };
    Ok((run, Target { standing, ..target }))
}

/// Set if programs run in a checkout that is not the head itself, as `actions/checkout` makes it by default.
fn trial_merge(
    session: &Session,
    occasion: &Occasion,
    programs: &Programs,
    head: &Arc<dyn FileSource>,
    change: &Arc<Change>,
) -> Option<Arc<TrialMerge>> {
    let (pull, checked_out) = (occasion.pull()?, session.checkout.head()?);
    if checked_out == pull.head.sha || !matches!(programs.place, Place::InPlace | Place::Isolated(_)) {
        return None;
    }
    let merged = Arc::new(Folder::new(&programs.start_dir));
    Some(Arc::new(TrialMerge::new(head.clone(), merged, change.clone())))
}

/// The files that the change is to be merged into, if a step will look for guidance there.
async fn base_files(session: &Session<'_>, occasion: &Occasion, plan: &Plan) -> Option<Arc<dyn FileSource>> {
    plan.may_review().then_some(())?;
    let commit = match &occasion.topic {
        Topic::Pull(pull) => &pull.base.sha,
        Topic::MergeQueue(group) => &group.base_sha,
        // Whoever can start such a run on a commit could change its config too.
        Topic::Ref | Topic::Tree => occasion.commit.as_ref()?,
        Topic::Issue(_) => return None,
    };
    Some(session.checkout.files(&session.checkout.with_commit(commit).await, commit))
}

fn trigger(session: &Session, occasion: &Occasion) -> Trigger {
    let job = session.job;
    let association = occasion.thread().and_then(|thread| thread.author_association.clone());
    Trigger {
        action: Some(job.event.action.clone()).filter(|action| !action.is_empty()),
        repository: Some(job.repository.to_string()),
        blob_url: occasion
            .commit
            .as_ref()
            .map(|commit| format!("{}/{}/blob/{commit}", job.server_url, job.repository)),
        comment: occasion.comment().map(conversation::for_steps),
        payload: job.payload.clone(),
        author: association.map_or(Author::Unknown, Author::Association),
        ..Trigger::default()
    }
}

fn subject(
    session: &Session<'_>,
    occasion: &Occasion,
    change: Arc<Change>,
    history: Option<Result<History, String>>,
    comments: &[Comment],
    code: Arc<dyn FileSource>,
) -> LazySubject {
    let (base, head) = occasion.branches(session);
    let mut subject = Subject {
        title: head.clone(),
        author: session.job.event.sender.login.clone(),
        change,
        history,
        from_fork: occasion.pull().is_some_and(|pull| pull.is_from_fork()),
        comments: conversation::history(occasion, comments),
        base,
        head,
        ..Subject::default()
    };
    if let Some(thread) = occasion.thread() {
        let (title, body, author) = (thread.title.clone(), thread.body.clone(), thread.user.login.clone());
        subject = Subject { number: thread.number, title, body, author, ..subject };
    }
    match occasion.topic {
        Topic::Issue(_) => Subject { kind: SubjectKind::Issue, ..subject }.into(),
        Topic::Tree => LazySubject::new(move || {
            let subject = Subject { kind: SubjectKind::Tree, ..subject };
            match Change::whole_tree(&*code) {
                Ok(change) => Subject { change: Arc::new(change), ..subject },
                Err(error) => Subject { unreadable: Some(error.to_string()), ..subject },
            }
        }),
        Topic::Pull(_) | Topic::MergeQueue(_) | Topic::Ref => subject.into(),
    }
}

async fn programs(
    session: &Session<'_>,
    occasion: &Occasion,
    config: &Config,
    fetched: Result<Repository, String>,
) -> Programs {
    let (job, checkout) = (session.job, &session.checkout);
    // Other events about a pull request check out the default branch unless the workflow says otherwise.
    let checked_out = match occasion.pull().filter(|_| job.event.name != "pull_request") {
        Some(pull) => checkout.holds(&pull.head.sha).await,
        None => checkout.has_files,
    };
    let (options, start) =
        (workspace_options(config, session.host.env, &job.workspace), job.workspace.clone());
    let place = match occasion.trust.site(checked_out) {
        Site::Checkout if wants_workspace(config, session.host.env, false) => {
            Place::Isolated(Arc::new(move || {
                Workspace::create(&start, &options).map_err(|error| error.to_string())
            }))
        }
        Site::Checkout => Place::InPlace,
        Site::CopyOfCommit => {
            let commit = occasion.commit.clone().unwrap_or_default();
            Place::Elsewhere(Arc::new(move || {
                let repository = fetched.as_ref().map_err(String::clone)?;
                Workspace::at_commit(repository, &commit, &options).map_err(|error| error.to_string())
            }))
        }
        Site::Nowhere => Place::Forbidden(FORK_NOT_RUN.to_owned()),
    };
    Programs {
        start_dir: job.workspace.clone(),
        place,
        withhold_secrets: occasion.trust == Trust::ForkWithSecrets,
    }
}
