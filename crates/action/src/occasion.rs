//! What a run is about: the thread, the commit and the change that an event points to.

use visor_change::{Change, History};
use visor_config::{Config, Event as Trigger};
use visor_github::event::{MergeGroup, WorkflowRun};
use visor_github::{Comment, Issue, PullRequest, Reactable};

use crate::change;
use crate::command::Command;
use crate::error::{Doing, Error};
use crate::route::Request;
use crate::session::Session;
use crate::trust::Trust;

/// An event, with what had to be looked up about it.
pub(crate) struct Occasion {
    pub cause: Cause,
    pub topic: Topic,
    /// The commit to examine and to report on.
    pub commit: Option<String>,
    pub trust: Trust,
}

pub(crate) enum Cause {
    Event(Trigger),
    Command(Comment, Box<Command>),
}

pub(crate) enum Topic {
    Pull(Box<PullRequest>),
    Issue(Box<Issue>),
    MergeQueue(MergeGroup),
    /// The branch or tag that the workflow runs on.
    Ref,
    /// Every file.
    Tree,
}

impl Occasion {
    /// `None` when the pull request of a workflow run cannot be found.
    pub async fn resolve(session: &Session<'_>, request: Request<'_>) -> Result<Option<Self>, Error> {
        let pull = |pull| Topic::Pull(Box::new(pull));
        let (cause, topic) = match request {
            Request::Review(request, trigger) => (Cause::Event(trigger), pull(request.clone())),
            Request::ReviewHeadOf(run) => match pull_of(session, run).await? {
                Some(found) => (Cause::Event(Trigger::PrUpdated), pull(found)),
                None => return Ok(None),
            },
            Request::MergeQueue(group) => {
                (Cause::Event(Trigger::PrUpdated), Topic::MergeQueue(group.clone()))
            }
            Request::Triage(issue) => {
                (Cause::Event(Trigger::IssueOpened), Topic::Issue(Box::new(issue.clone())))
            }
            Request::Command(issue, comment, command) => {
                let topic = match issue.pull_request {
                    Some(_) => {
                        pull(session.client.pull_request(issue.number).await.doing("read the pull request")?)
                    }
                    None => Topic::Issue(Box::new(issue.clone())),
                };
                (Cause::Command(comment.clone(), Box::new(command)), topic)
            }
            Request::Audit => (Cause::Event(Trigger::Schedule), Topic::Tree),
            Request::Manual => (Cause::Event(Trigger::Manual), Topic::Ref),
        };
        let (job, checkout) = (session.job, &session.checkout);
        let (commit, pull) = match &topic {
            Topic::Pull(pull) => (Some(pull.head.sha.clone()), Some(&**pull)),
            Topic::MergeQueue(group) => (Some(group.head_sha.clone()), None),
            // A schedule runs on the default branch, and may check out another to audit.
            Topic::Tree => (checkout.head().or_else(|| job.sha.clone()), None),
            Topic::Issue(_) | Topic::Ref => (job.sha.clone().or_else(|| checkout.head()), None),
        };
        Ok(Some(Self { trust: Trust::of(&job.event, pull), cause, topic, commit }))
    }

    pub fn pull(&self) -> Option<&PullRequest> {
        match &self.topic {
            Topic::Pull(pull) => Some(pull),
            _ => None,
        }
    }

    /// The issue, or the pull request as one.
    pub fn thread(&self) -> Option<&Issue> {
        match &self.topic {
            Topic::Pull(pull) => Some(&pull.issue),
            Topic::Issue(issue) => Some(issue),
            _ => None,
        }
    }

    /// The comment with the command.
    pub fn comment(&self) -> Option<&Comment> {
        match &self.cause {
            Cause::Command(comment, _) => Some(comment),
            Cause::Event(_) => None,
        }
    }

    pub fn reactable(&self) -> Option<Reactable> {
        let on_comment = self.comment().map(|comment| Reactable::Comment(comment.id));
        on_comment.or(self.thread().map(|thread| Reactable::Issue(thread.number)))
    }

    /// A name that is the same when the job is run again, and differs for the next event.
    pub fn key(&self) -> String {
        match (&self.cause, self.pull()) {
            (Cause::Command(comment, _), _) => format!("comment-{}", comment.id),
            (Cause::Event(trigger), Some(pull)) => format!("{trigger}-{}", pull.head.sha),
            (Cause::Event(trigger), None) => trigger.to_string(),
        }
    }

    /// The names of the base and the head.
    pub fn branches(&self, session: &Session) -> (String, String) {
        let short = |reference: &str| reference.trim_start_matches("refs/heads/").to_owned();
        let default = session.job.event.repository.default_branch.clone();
        let current = session.job.ref_name.clone().unwrap_or_default();
        match &self.topic {
            Topic::Pull(pull) => (pull.base.name.clone(), pull.head.name.clone()),
            Topic::MergeQueue(group) => (short(&group.base_ref), short(&group.head_ref)),
            Topic::Issue(_) => (default.unwrap_or(current), "issue".to_owned()),
            Topic::Ref | Topic::Tree => (default.unwrap_or_else(|| current.clone()), current),
        }
    }

    /// The change to review. That of a whole tree is read later, and only if a step asks.
    pub async fn change(&self, session: &Session<'_>) -> Result<Change, Error> {
        let (client, checkout) = (&session.client, &session.checkout);
        match (self.pull(), self.ends(session)) {
            (Some(pull), _) => change::of_pull(client, checkout, pull).await,
            (None, Some((base, head))) => change::between(client, checkout, &base, head).await,
            (None, None) => Ok(Change::default()),
        }
    }

    /// The commits that made the change. They are fetched only if `config` may have a step that reads them.
    pub async fn history(&self, session: &Session<'_>, config: &Config) -> Option<Result<History, String>> {
        config.steps.values().find(|step| matches!(step.kind.type_name(), "scan" | "workflow"))?;
        let (base, head) = self.ends(session)?;
        change::history(&session.client, &session.checkout, &base, head).await.transpose()
    }

    /// The commit or branch that the change is to be merged into, and its own commit.
    fn ends(&self, session: &Session) -> Option<(String, &str)> {
        let (base, head) = self.branches(session);
        match &self.topic {
            Topic::Pull(pull) => Some((pull.base.sha.clone(), &pull.head.sha)),
            Topic::MergeQueue(group) => Some((group.base_sha.clone(), &group.head_sha)),
            // The checks land on the branch's head, where `skipped` would satisfy its pull request.
            Topic::Ref if session.job.is_on_branch && base != head => Some((base, self.commit.as_ref()?)),
            _ => None,
        }
    }
}

/// The payload's own list of pull requests is empty for forks, so the head commit is searched for.
async fn pull_of(session: &Session<'_>, run: &WorkflowRun) -> Result<Option<PullRequest>, Error> {
    let owner = run.head_repository.as_ref().and_then(|repository| repository.full_name.split_once('/'));
    let branch = owner.zip(run.head_branch.as_ref()).map(|((owner, _), branch)| format!("{owner}:{branch}"));
    let found = session.client.pull_request_with_head(&run.head_sha, branch.as_deref()).await;
    found.doing("find the pull request of the workflow run")
}
