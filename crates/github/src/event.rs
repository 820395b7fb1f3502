//! The payloads of the workflow events that Visor handles.

use serde::Deserialize;
use serde_json::Value;

use crate::model::or_default;
use crate::{GithubComment, GithubRepository, Issue, PullRequest, User};

/// A payload that lacks what its event promises.
#[derive(Debug, thiserror::Error)]
#[error("this is not the payload of a `{event}` event: {source}")]
pub struct PayloadError {
    event: String,
    source: serde_json::Error,
}

/// An event, with the fields that all payloads share.
#[derive(Debug, Clone)]
pub struct WebhookEvent {
    /// GitHub's name for it.
    pub name: String,
    /// What happened to the subject, such as `opened`; empty when the event has no actions.
    pub action: String,
    /// Where it happened.
    pub repository: GithubRepository,
    /// Who caused it.
    pub sender: User,
    /// What it is about.
    pub subject: EventSubject,
}

/// What an event is about.
#[derive(Debug, Clone)]
pub enum EventSubject {
    /// `pull_request` and `pull_request_target`.
    PullRequest {
        /// The pull request when the event fired.
        pull: Box<PullRequest>,
        /// Whether an edit moved it to another base branch.
        base_changed: bool,
    },
    /// `issues`.
    Issue(Box<Issue>),
    /// `issue_comment`, on an issue or a pull request.
    Comment(Box<Issue>, GithubComment),
    /// `workflow_run`.
    WorkflowRun(WorkflowRun),
    /// `merge_group`.
    MergeGroup(MergeGroup),
    /// `push`.
    Push {
        /// The full name of the branch or tag.
        reference: String,
        /// Whether it was deleted.
        deleted: bool,
    },
    /// `schedule`.
    Schedule,
    /// `workflow_dispatch`.
    Dispatch,
    /// Any other event.
    Other,
}

/// The run of another workflow.
#[derive(Debug, Clone, Deserialize)]
pub struct WorkflowRun {
    /// The commit that it ran for.
    pub head_sha: String,
    /// The branch of that commit.
    pub head_branch: Option<String>,
    /// The repository of that branch.
    pub head_repository: Option<GithubRepository>,
    /// How it ended, such as `success`. One that awaits approval has ended with `action_required`.
    pub conclusion: Option<String>,
}

/// An entry of the merge queue.
#[derive(Debug, Clone, Deserialize)]
pub struct MergeGroup {
    /// The trial merge.
    pub head_sha: String,
    /// The queue's branch.
    pub head_ref: String,
    /// The commit that it was made on.
    pub base_sha: String,
    /// The branch that it is to be merged into.
    pub base_ref: String,
}

#[deprecated(note = "use WebhookEvent")]
pub type Event = WebhookEvent;
#[deprecated(note = "use EventSubject")]
pub type Subject = EventSubject;

impl WebhookEvent {
    /// Reads the payload of the event called `name`.
    pub fn parse(name: &str, payload: &Value) -> Result<Self, PayloadError> {
        Self::read(name, payload).map_err(|source| PayloadError { event: name.to_owned(), source })
    }

    fn read(name: &str, payload: &Value) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct Common {
            #[serde(default, deserialize_with = "or_default")]
            action: String,
            #[serde(default, deserialize_with = "or_default")]
            repository: GithubRepository,
            #[serde(default, deserialize_with = "or_default")]
            sender: User,
        }

        let subject = match name {
            "pull_request" | "pull_request_target" => EventSubject::PullRequest {
                pull: field(payload, "pull_request")?,
                base_changed: !payload["changes"]["base"].is_null(),
            },
            "issues" => EventSubject::Issue(field(payload, "issue")?),
            "issue_comment" => EventSubject::Comment(field(payload, "issue")?, field(payload, "comment")?),
            "workflow_run" => EventSubject::WorkflowRun(field(payload, "workflow_run")?),
            "merge_group" => EventSubject::MergeGroup(field(payload, "merge_group")?),
            "push" => {
                EventSubject::Push { reference: field(payload, "ref")?, deleted: payload["deleted"] == true }
            }
            "schedule" => EventSubject::Schedule,
            "workflow_dispatch" => EventSubject::Dispatch,
            _ => EventSubject::Other,
        };
        if matches!(
            subject,
            EventSubject::PullRequest { .. } | EventSubject::Issue(_) | EventSubject::Comment(..)
        ) {
            field::<String>(payload, "action")?;
        }
        let Common { action, repository, sender } = Common::deserialize(payload)?;
        Ok(Self { name: name.to_owned(), action, repository, sender, subject })
    }
}

fn field<'a, T: Deserialize<'a>>(payload: &'a Value, name: &'static str) -> Result<T, serde_json::Error> {
    use serde::de::Error;

    let value = payload.get(name).ok_or_else(|| serde_json::Error::missing_field(name))?;
    T::deserialize(value).map_err(|error| serde_json::Error::custom(format!("in `{name}`, {error}")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_payload_of_another_event_is_refused_with_what_it_lacks() {
        let error = |payload| WebhookEvent::parse("pull_request", &payload).unwrap_err().to_string();
        assert!(error(json!({ "issue": {} })).ends_with("missing field `pull_request`"));
        assert!(error(json!({ "pull_request": { "number": 1 } })).ends_with("missing field `head`"));
    }

    #[test]
    fn a_schedule_has_next_to_no_payload() {
        let event = WebhookEvent::parse("schedule", &json!({ "schedule": "0 0 * * *" })).unwrap();
        assert!(matches!(event.subject, EventSubject::Schedule));
    }
}
