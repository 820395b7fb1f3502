//! Comments: one for each group, edited in place, and one reply for each question.

use indexmap::IndexMap;
use visor_github::{Comment, Error, MAX_COMMENT_BYTES, RepoName, marker};

use crate::ending::Ending;
use crate::entry::Entry;
use crate::memory::Remembered;
use crate::page::Page;
use crate::publisher::{OwnResults, Reconciled};
use crate::stored::State;
use crate::target::Roles;
use crate::{Conversation, Memory, Publisher, Target};

/// The marker id of the comment that answers the event called `occasion`.
pub fn reply_id(occasion: &str) -> String {
    format!("visor-thread-dynamic-{occasion}")
}

/// The marker id of a new comment for `group`.
pub(crate) fn group_id(group: &str, target: &Target, number: u64) -> String {
    format!("visor-thread-{group}-{}#{number}", target.repository)
}

/// The comment to write for `group`. One with the TypeScript Visor's oldest marker serves if there is no other.
pub(crate) fn current<'a>(
    memory: &'a Memory,
    group: &str,
    target: &Target,
    number: u64,
) -> Option<&'a Remembered> {
    let id = group_id(group, target, number);
    memory
        .comments
        .iter()
        .filter(|comment| comment.group == group)
        .min_by_key(|comment| comment.marker_id != id)
}

/// The group of the comment with this marker id, in either of its forms.
pub(crate) fn group_of<'a>(id: &'a str, repository: &RepoName, number: u64) -> Option<&'a str> {
    let current =
        id.strip_prefix("visor-thread-").and_then(|it| it.strip_suffix(&format!("-{repository}#{number}")));
    current.or_else(|| id.strip_prefix(&format!("pr-review-{number}-")))
}

/// What became of one comment.
pub(crate) struct Posted {
    /// `None` for the reply.
    pub group: Option<String>,
    pub steps: Vec<String>,
    /// Whether it has findings or a verdict on the code.
    pub is_review: bool,
    /// The comment as it now stands, if there is one.
    pub outcome: Result<Option<Comment>, Error>,
}

impl Posted {
    fn new(group: Option<String>, entries: &[Entry], outcome: Result<Option<Comment>, Error>) -> Self {
        let steps = entries.iter().map(|entry| entry.step.clone()).collect();
        Self { group, steps, is_review: entries.iter().any(Entry::is_review), outcome }
    }
}

/// What became of a run's comments.
#[derive(Default)]
pub(crate) struct Commented {
    pub posted: Vec<Posted>,
    /// What the groups' comments now know, those of other runs included.
    pub states: Vec<State>,
    /// A newer commit has made this run's results out of date.
    pub superseded: bool,
    /// Why a check run could not be brought into line with the comments.
    pub check_error: Option<Error>,
}

/// Writes a run's comments.
pub(crate) struct Commenter<'a> {
    pub publisher: &'a Publisher,
    pub conversation: &'a Conversation,
    pub roles: &'a Roles,
    /// What was not reviewed or not published.
    pub notes: &'a [String],
}

impl Commenter<'_> {
    pub async fn publish(&self, entries: &[Entry]) -> Commented {
        let mut groups = self.groups(entries);
        let mut commented = Commented::default();
        if groups.is_empty() {
            return commented;
        }
        let listed = self.publisher.client.comments(self.conversation.number).await;
        if let Some(entries) = groups.shift_remove(&None) {
            let outcome = match &listed {
                Ok(listed) => self.reply(listed, &entries).await,
                Err(error) => Err(error.clone()),
            };
            commented.posted.push(Posted::new(None, &entries, outcome));
        }
        if groups.is_empty() {
            return commented;
        }

        let by_group = groups.into_iter().filter_map(|(group, entries)| Some((group?, entries))).collect();
        let own = OwnResults { by_group, notes: self.notes.to_vec() };
        let done = match listed {
            Ok(listed) => self.publisher.reconcile(self.conversation.number, listed, &own).await,
            Err(error) => Err(error),
        };
        for (group, entries) in &own.by_group {
            let outcome = done
                .as_ref()
                .map_err(Error::clone)
                .and_then(|done| done.comments.get(group).cloned().unwrap_or(Ok(None)));
            commented.posted.push(Posted::new(Some(group.clone()), entries, outcome));
        }
        let Reconciled { states, superseded, check_error, .. } = done.unwrap_or_default();
        Commented { states: states.into_values().collect(), superseded, check_error, ..commented }
    }

    /// In the order of reading: the reply, which may announce the others, then summaries, then reviews.
    fn groups(&self, entries: &[Entry]) -> IndexMap<Option<String>, Vec<Entry>> {
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        for entry in entries {
            let group = self.roles.get(&entry.step).group.filter(|_| self.conversation.is_pull_request);
            let wanted = match group {
                Some(_) => self.conversation.group_comments,
                None => entry.is_news() || (entry.ending.is_gap() && !entry.quiet),
            };
            if wanted {
                groups.entry(group).or_default().push(entry.clone());
            }
        }
        groups.sort_by_key(|group, entries| (group.is_some(), entries.iter().any(Entry::is_review)));
        groups
    }

    async fn reply(&self, listed: &[Comment], entries: &[Entry]) -> Result<Option<Comment>, Error> {
        // Whoever opens an issue asked for nothing, and need not hear that the repository has no key.
        let unasked = !self.conversation.asked && !entries.iter().any(Entry::is_news);
        if unasked || entries.iter().all(|entry| entry.ending == Ending::Blocked) {
            return Ok(None);
        }
        let Publisher { client, target, .. } = self.publisher;
        let id = reply_id(&self.conversation.occasion);
        // Why a model failed is for the maintainers, and whoever reads a reply may be anyone.
        let (unanswered, entries): (Vec<_>, Vec<_>) = entries.iter().cloned().partition(|it| it.unanswered);
        let apology = match &target.job_url {
            _ if unanswered.is_empty() => String::new(),
            Some(url) => format!("Visor could not answer. [The job]({url}) says why.\n\n"),
            None => "Visor could not answer. The job's log says why.\n\n".to_owned(),
        };
        let text = match unanswered.is_empty() || entries.iter().any(Entry::is_news) {
            true => Page::new("Visor", &entries, target).render(room_beside(&id) - apology.len()),
            false => String::new(),
        };
        let text = (apology + &text).trim_end().to_owned();
        client.put_comment(self.conversation.number, listed, &id, |_| Some(text.clone())).await
    }
}

/// The text of a group's comment that shows and stores `state`.
pub fn render(state: &State, group: &str, target: &Target, limit: usize) -> String {
    let reviews = state.steps.iter().any(Entry::is_review) || state.fixed + state.dismissed.len() > 0;
    let page = Page {
        notes: if reviews { &state.notes } else { &[] },
        history: reviews.then_some(state),
        awaited: &state.awaited,
        ..Page::new(group, &state.steps, target)
    };
    let line = state.line();
    format!("{}\n\n{line}", page.render(limit.saturating_sub(line.len())))
}

/// The bytes that a comment has left for text, beside its markers and their line breaks.
pub(crate) fn room_beside(id: &str) -> usize {
    MAX_COMMENT_BYTES.saturating_sub(marker::wrap(id, "\n\n").len())
}
