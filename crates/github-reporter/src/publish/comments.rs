//! Writes a run's comments: the reply to the event, and one comment for each group, which is edited in place.

use indexmap::IndexMap;
use visor_github::{Error, GithubComment};

use super::GithubPublisher;
use super::reconcile::{OwnResults, Reconciled};
use crate::history::{StepRecord, StepStatus};
use crate::page::{render_reply, room_in_comment};
use crate::steps::PublishedSteps;
use crate::{CommentThread, reply_id};

/// The outcome of writing one comment.
pub(super) struct CommentWrite {
    /// The comment's group, or `None` for the reply.
    pub group: Option<String>,
    pub steps: Vec<String>,
    /// True if the comment judges the code, and does not just show text.
    pub is_review: bool,
    /// The comment as it is on GitHub, or `None` if there was nothing to say.
    pub outcome: Result<Option<GithubComment>, Error>,
}

impl CommentWrite {
    fn new(
        group: Option<String>,
        records: &[StepRecord],
        outcome: Result<Option<GithubComment>, Error>,
    ) -> Self {
        let steps = records.iter().map(|record| record.step.clone()).collect();
        Self { group, steps, is_review: records.iter().any(StepRecord::is_review), outcome }
    }
}

impl GithubPublisher {
    /// Writes `records` into the reply and the groups' comments. Returns the outcome of each write, and what
    /// the groups' comments hold afterwards, which includes other runs' results.
    pub(super) async fn write_comments(
        &self,
        thread: &CommentThread,
        steps: &PublishedSteps,
        records: Vec<StepRecord>,
        notes: Vec<String>,
    ) -> (Vec<CommentWrite>, Reconciled) {
        let (reply, by_group) = sort_into_comments(records, thread, steps);
        if reply.is_empty() && by_group.is_empty() {
            return Default::default();
        }
        let mut writes = Vec::new();
        let listed = self.client.comments(thread.number).await;
        // The reply is posted first, because it may announce the comments that follow.
        if !reply.is_empty() {
            let outcome = match &listed {
                Ok(listed) => self.write_reply(thread, listed, &reply).await,
                Err(error) => Err(error.clone()),
            };
            writes.push(CommentWrite::new(None, &reply, outcome));
        }
        if by_group.is_empty() {
            return (writes, Reconciled::default());
        }

        let own = OwnResults { by_group, notes };
        let reconciled = match listed {
            Ok(listed) => self.reconcile(thread.number, listed, &own).await,
            Err(error) => Err(error),
        };
        for (group, records) in own.by_group {
            let outcome = match &reconciled {
                Ok(reconciled) => reconciled.comments.get(&group).cloned().unwrap_or(Ok(None)),
                Err(error) => Err(error.clone()),
            };
            writes.push(CommentWrite::new(Some(group), &records, outcome));
        }
        (writes, reconciled.unwrap_or_default())
    }

    async fn write_reply(
        &self,
        thread: &CommentThread,
        listed: &[GithubComment],
        records: &[StepRecord],
    ) -> Result<Option<GithubComment>, Error> {
        // Someone who only opened an issue need not be told that steps could not run, for lack of a key, say.
        let is_unwanted = !thread.asked && !records.iter().any(StepRecord::warrants_comment);
        if is_unwanted || records.iter().all(|record| record.status == StepStatus::Blocked) {
            return Ok(None);
        }
        let id = reply_id(&thread.event_key);
        let text = render_reply(records, &self.target, room_in_comment(&id));
        self.client.put_comment(thread.number, listed, &id, |_| Some(text.clone())).await
    }
}

/// Returns the records for the reply, and those for each group's comment. Groups that only describe the
/// change come before groups that review it, which is the order in which people should read them.
fn sort_into_comments(
    records: Vec<StepRecord>,
    thread: &CommentThread,
    steps: &PublishedSteps,
) -> (Vec<StepRecord>, IndexMap<String, Vec<StepRecord>>) {
    let mut reply = Vec::new();
    let mut by_group: IndexMap<_, Vec<_>> = IndexMap::new();
    for record in records {
        let group = if thread.is_pull_request { steps.get(&record.step).group } else { None };
        match group {
            Some(group) if thread.group_comments => {
                by_group.entry(group.to_owned()).or_default().push(record)
            }
            None if record.warrants_comment() || (record.status.is_gap() && !record.is_support) => {
                reply.push(record)
            }
            _ => {}
        }
    }
    by_group.sort_by_key(|_, records| records.iter().any(StepRecord::is_review));
    (reply, by_group)
}
