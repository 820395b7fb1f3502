//! Looks up what an event is about: its pull request or issue, its commit, and how far that is trusted.

use visor::Event;
use visor::github::{Topic, TopicKind};
use visor_github::event::WorkflowRun;
use visor_github::{GithubComment, PullRequest};

use crate::decide::command::CommentCommand;
use crate::decide::route::EventRoute;
use crate::decide::trust::Trust;
use crate::error::{Error, RequestContext};
use crate::session::Session;

/// An event, with everything that had to be looked up about it.
pub(crate) struct ResolvedEvent {
    pub cause: EventCause,
    pub topic: Topic,
    pub trust: Trust,
}

pub(crate) enum EventCause {
    Automatic(Event),
    Command(GithubComment, CommentCommand),
}

impl ResolvedEvent {
    /// Returns `None` if the event is a workflow run whose pull request cannot be found.
    pub async fn resolve(session: &Session<'_>, route: EventRoute<'_>) -> Result<Option<Self>, Error> {
        let (event, topic) = match &route {
            EventRoute::Review(pull, event) => (*event, Topic::of_pull(PullRequest::clone(pull))),
            EventRoute::ReviewHeadOf(run) => match pull_of(session, run).await? {
                Some(pull) => (Event::PrUpdated, Topic::of_pull(pull)),
                None => return Ok(None),
            },
            EventRoute::MergeQueue(group) => {
                let branch = |reference: &str| reference.trim_start_matches("refs/heads/").to_owned();
                let topic = Topic {
                    kind: TopicKind::MergeQueue { base_commit: group.base_sha.clone() },
                    commit: Some(group.head_sha.clone()),
                    base_branch: branch(&group.base_ref),
                    head_branch: branch(&group.head_ref),
                };
                (Event::PrUpdated, topic)
            }
            EventRoute::Command(issue, ..) if issue.pull_request.is_some() => {
                let pull = session.client.pull_request(issue.number).await.doing("read the pull request")?;
                (Event::IssueComment, Topic::of_pull(pull))
            }
            EventRoute::Triage(issue) | EventRoute::Command(issue, ..) => {
                let kind = TopicKind::Issue(Box::new((*issue).clone()));
                (Event::IssueOpened, Topic { kind, head_branch: "issue".to_owned(), ..workflow_ref(session) })
            }
            // A schedule always starts on the default branch, but its workflow may check out another to
            // audit.
            EventRoute::Audit => {
                let commit = session.checkout.head().or_else(|| session.job.sha.clone());
                (Event::Schedule, Topic { kind: TopicKind::Tree, commit, ..workflow_ref(session) })
            }
            EventRoute::Manual => (Event::Manual, workflow_ref(session)),
        };
        let cause = match route {
            EventRoute::Command(_, comment, command) => EventCause::Command(comment.clone(), command),
            _ => EventCause::Automatic(event),
        };
        Ok(Some(Self { trust: Trust::of(&session.job.event, topic.pull()), cause, topic }))
    }

    /// The comment that holds the command, if a command started the job.
    pub fn comment(&self) -> Option<&GithubComment> {
        match &self.cause {
            EventCause::Command(comment, _) => Some(comment),
            EventCause::Automatic(_) => None,
        }
    }

    /// A name for the event. It stays the same when the job is run again, and differs for the next event.
    pub fn key(&self) -> String {
        match (&self.cause, self.topic.pull()) {
            (EventCause::Command(comment, _), _) => format!("comment-{}", comment.id),
            (EventCause::Automatic(event), Some(pull)) => format!("{event}-{}", pull.head.sha),
            (EventCause::Automatic(event), None) => event.to_string(),
        }
    }

    /// The id of Visor's reply to this event. A job that is run again edits that reply instead of adding one.
    pub fn reply_id(&self) -> String {
        visor_github_reporter::reply_id(&self.key())
    }
}

/// Returns the subject of a run that has no pull request: the branch or tag that GitHub's workflow runs on.
fn workflow_ref(session: &Session) -> Topic {
    let job = session.job;
    let head_branch = job.ref_name.clone().unwrap_or_default();
    let base_branch = job.event.repository.default_branch.clone().unwrap_or_else(|| head_branch.clone());
    // A run on a branch must review that branch's change instead of skipping. Its check runs go on the
    // branch's latest commit, where GitHub would count `skipped` as passing a pull request's required check.
    let has_change = job.is_on_branch && base_branch != head_branch;
    let kind = if has_change { TopicKind::Branch } else { TopicKind::Commit };
    Topic { kind, commit: job.sha.clone().or_else(|| session.checkout.head()), base_branch, head_branch }
}

/// Searches for the pull request by its head commit, since for a fork the payload lists no pull requests.
async fn pull_of(session: &Session<'_>, run: &WorkflowRun) -> Result<Option<PullRequest>, Error> {
    let owner = run.head_repository.as_ref().and_then(|repository| repository.full_name.split_once('/'));
    let branch = owner.zip(run.head_branch.as_ref()).map(|((owner, _), branch)| format!("{owner}:{branch}"));
    let found = session.client.pull_request_with_head(&run.head_sha, branch.as_deref()).await;
    found.doing("find the pull request of the workflow run")
}
