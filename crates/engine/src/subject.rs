//! What a run is about: a pull request, an issue or the whole tree.

use std::sync::{Arc, LazyLock, OnceLock};

use visor_change::{BaseCommit, Change, ChangedFile, History};
use visor_config::PullFacts;

use crate::{Comment, PathLimit};

/// The kind of thing that a run is about.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SubjectKind {
    /// A pull request, or a local change standing in for one.
    #[default]
    PullRequest,
    /// An issue, which has no change.
    Issue,
    /// The whole tree, as in a scheduled audit.
    Tree,
}

/// The pull request, issue or local change that templates know as `pr`.
#[derive(Debug, Clone, Default)]
pub struct Subject {
    /// Whether the subject is a pull request, an issue or the whole tree.
    pub kind: SubjectKind,
    /// The number of the pull request or issue. A local change has none, and templates see 0 for it.
    pub number: Option<u64>,
    /// The title. For a local change, Visor makes one up.
    pub title: String,
    /// The description of the pull request or issue.
    pub body: String,
    /// The author's login. For a local change, it is the name on the last commit.
    pub author: String,
    /// The branch to merge into.
    pub base: String,
    /// The branch with the change.
    pub head: String,
    /// True if the change comes from a fork. Suppression markers that such a change adds are ignored.
    pub from_fork: bool,
    /// True if the pull request is a draft.
    pub draft: bool,
    /// The names of the labels of the pull request or issue.
    pub labels: Vec<String>,
    /// True if there is no such thing as its change, as for an issue or a tag. Steps' `paths` then do not apply.
    pub has_no_change: bool,
    /// The changed files.
    pub change: Arc<Change>,
    /// The user's own `.env` files, which would be part of the change but must never reach a model.
    pub private_files: Vec<ChangedFile>,
    /// The files that the user has limited the run to.
    pub path_limit: Option<Arc<PathLimit>>,
    /// Sentences for the report about the files that were left out of `change` on purpose.
    pub notes: Vec<String>,
    /// The commit that holds what programs see but for the change, or why it could not be fetched. It is `None`
    /// if there is no such commit, as for a diff, or if no step needs it.
    pub base_commit: Option<Result<BaseCommit, String>>,
    /// If the change is a merge, its other parent. What that one has is as old as what the base has.
    pub merged_commit: Option<BaseCommit>,
    /// The commits that made the change, or why they could not be read. It is `None` if there are none.
    pub history: Option<Result<History, Arc<dyn std::error::Error + Send + Sync>>>,
    /// The messages of the change's commits, once they are known. Read them with [`Self::commit_messages`].
    pub commit_messages: OnceLock<Vec<String>>,
    /// The issues that the description says the change closes.
    pub linked_issues: Vec<LinkedIssue>,
    /// The number of lines added, if a test fixture states one. It overrides the sum over the files.
    pub stated_additions: Option<u64>,
    /// The number of lines removed, if a test fixture states one. It overrides the sum over the files.
    pub stated_deletions: Option<u64>,
    /// Why the change could not be read. Steps that review it fail with this message.
    pub unreadable: Option<String>,
    /// The comments on the pull request or issue, oldest first, without Visor's own reviews.
    pub comments: Vec<Comment>,
    /// Further facts about an issue, for the prompts of steps that work on it.
    pub issue: IssueDetails,
}

/// An issue that a pull request closes.
#[derive(Debug, Clone)]
pub struct LinkedIssue {
    /// The issue's number, in the pull request's repository.
    pub number: u64,
    /// The issue's title.
    pub title: String,
    /// The issue's description.
    pub body: String,
}

/// What a model is told about an issue besides its title, description and comments. Unknown parts are empty.
#[derive(Debug, Clone, Default)]
pub struct IssueDetails {
    /// The issue's state: `open` or `closed`.
    pub state: String,
    /// When the issue was opened, in RFC 3339.
    pub created_at: String,
    /// When the issue last changed, in RFC 3339.
    pub updated_at: String,
    /// The names of the issue's labels.
    pub labels: Vec<String>,
    /// The logins of the people who are assigned to the issue.
    pub assignees: Vec<String>,
    /// The title of the issue's milestone.
    pub milestone: String,
}

impl Subject {
    /// The most commits whose messages are read.
    pub const MAX_COMMIT_MESSAGES: usize = 30;

    /// The messages of the change's newest commits, oldest first and without merges. If the front end gave
    /// none, the first call blocks while it reads them from `history`.
    pub fn commit_messages(&self) -> &[String] {
        self.commit_messages.get_or_init(|| {
            let Some(Ok(history)) = &self.history else { return Vec::new() };
            let messages = history.messages(Self::MAX_COMMIT_MESSAGES);
            messages
                .inspect_err(|error| tracing::warn!("the commit messages are not read: {error}"))
                .unwrap_or_default()
        })
    }

    /// Returns what `review.skip` is tested against.
    pub fn pull_facts(&self) -> PullFacts<'_> {
        let Self { draft, labels, author, title, head, base, from_fork, .. } = self;
        PullFacts { draft: *draft, labels, author, title, head, base, from_fork: *from_fork }
    }

    /// The number of lines added.
    pub fn additions(&self) -> u64 {
        self.stated_additions.unwrap_or_else(|| self.change.additions())
    }

    /// The number of lines removed.
    pub fn deletions(&self) -> u64 {
        self.stated_deletions.unwrap_or_else(|| self.change.deletions())
    }
}

type Load = Box<dyn FnOnce() -> Subject + Send>;

/// A subject that is loaded when a step first needs it, so a run that never needs it computes no diff.
#[derive(Clone)]
pub struct LazySubject(Arc<LazyLock<Subject, Load>>);

impl LazySubject {
    /// Returns a subject that is loaded by calling `load`, which may block.
    pub fn new(load: impl FnOnce() -> Subject + Send + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(load))))
    }

    /// Returns a subject that counts as loaded from the start, so that its `path_limit` holds for every step.
    pub fn ready(subject: Subject) -> Self {
        let ready = Self::from(subject);
        ready.get();
        ready
    }

    /// Returns the subject. The first call blocks while it is loaded.
    pub fn get(&self) -> &Subject {
        &self.0
    }

    /// Returns the subject if it has been loaded, and never loads it.
    pub fn loaded(&self) -> Option<&Subject> {
        LazyLock::get(&self.0)
    }
}

impl From<Subject> for LazySubject {
    fn from(subject: Subject) -> Self {
        Self::new(move || subject)
    }
}
