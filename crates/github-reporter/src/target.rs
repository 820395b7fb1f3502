//! Where a run is published, and the part that each step plays there.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use visor_change::Change;
use visor_config::{Config, Event, PrComment, Step};
use visor_github::RepoName;

/// The group whose comment answers one event, where others are edited in place.
const REPLY_GROUP: &str = "dynamic";
const DEFAULT_GROUP: &str = "review";

/// Where a run is published.
#[derive(Debug, Clone)]
pub struct Target {
    /// GitHub's address on the web.
    pub server_url: String,
    /// The repository.
    pub repository: RepoName,
    /// The commit that was examined.
    pub commit: String,
    /// The change under review; empty for an audit of the whole tree.
    pub change: Arc<Change>,
    /// The config's fingerprint.
    pub config: String,
    /// All that shapes a review besides the code. A later run builds on this one only if it is the same.
    pub settings: String,
    /// Whether the same problem from several steps is shown once.
    pub merges_findings: bool,
    /// The conversation to comment in.
    pub conversation: Option<Conversation>,
    /// The check runs to create.
    pub checks: Option<CheckNaming>,
    /// The look of comments.
    pub style: PrComment,
    /// Unique to this run. It ends in a hyphen and the value of `started`.
    pub run_id: String,
    /// When this run began, in milliseconds since the epoch. Of two runs on a commit, the later wins.
    pub started: u64,
    /// The page of the workflow run.
    pub job_url: Option<String>,
    /// What the review cannot cover, such as files that could not be read. Free of secrets.
    pub caveats: Vec<String>,
    /// The steps that are due on a new commit and that this run does not have.
    pub left_out: Vec<String>,
    /// The ids of the earlier findings that only a dismissal can end, as their code is unchanged on this commit.
    pub standing: HashSet<String>,
    /// Whether steps may run programs. If not, any step may yet be refused, so no check run is opened
    /// early: it would hide the one from a run that was allowed to.
    pub runs_programs: bool,
    /// Whether GitHub keeps secrets from this job, as it does for forks and Dependabot.
    pub secrets_withheld: bool,
}

/// An issue or a pull request.
#[derive(Debug, Clone)]
pub struct Conversation {
    /// Its number.
    pub number: u64,
    /// On an issue all steps share one reply; on a pull request each group has its comment.
    pub is_pull_request: bool,
    /// Names the event, so that a job which is run again edits its reply and posts no second one.
    pub occasion: String,
    /// Whether someone asked for this run with a command, and so waits for an answer.
    pub asked: bool,
    /// Whether groups have comments. Replies are posted either way.
    pub group_comments: bool,
}

/// How check runs are named.
#[derive(Debug, Clone)]
pub struct CheckNaming {
    /// What stands before the colon.
    pub prefix: String,
    /// One check run for each step, or one for all.
    pub per_step: bool,
}

impl Target {
    /// The number of the pull request, if the run is about one.
    pub(crate) fn pull(&self) -> Option<u64> {
        self.conversation.as_ref().filter(|it| it.is_pull_request).map(|it| it.number)
    }

    pub(crate) fn web_url(&self) -> String {
        format!("{}/{}", self.server_url.trim_end_matches('/'), self.repository)
    }
}

/// The part that a step plays in what is published.
#[derive(Debug, Clone, Default)]
pub(crate) struct Role {
    /// Its comment; `None` for the reply.
    pub group: Option<String>,
    /// It looks for findings, so that finding none is news.
    pub reviews: bool,
    /// It asks a model.
    pub asks_model: bool,
    /// It is plumbing, with a check run only if it fails.
    pub quiet: bool,
    /// Its content is its findings over again.
    pub content_repeats_findings: bool,
    /// It answers comments, and has no say on the code.
    pub converses: bool,
    /// A push runs it again.
    pub follows_pushes: bool,

    /// It can build on its last complete review.
    pub incremental: bool,
    /// Its fixes are posted as suggestions.
    pub suggests: bool,
}

/// The role of each step of a config, in the config's order.
pub(crate) struct Roles(IndexMap<String, Role>);

impl Roles {
    pub fn of(config: &Config) -> Self {
        let replying = replying_steps(config);
        let role = |step: &Step| {
            let runs_on = |event| step.events.contains(event);
            let replies = replying.contains(step.name.as_str());
            let is_reviewer = |step: &Step| step.role.searches_change();
            let reviews = step.or_step_within(config, is_reviewer);
            let review = step.kind.ai().map(|ai| &ai.review);
            Role {
                incremental: step.role.is_about_change()
                    && review.is_some_and(|review| review.incremental)
                    && !step.shares_session(config),
                suggests: review.unwrap_or(&config.review).suggestions,
                group: (!replies).then(|| step.group.as_deref().unwrap_or(DEFAULT_GROUP).to_owned()),
                reviews,
                asks_model: step.kind.ai().is_some(),
                quiet: step.role == visor_config::Role::Support,
                content_repeats_findings: is_reviewer(step) && step.template.is_none(),
                converses: replies && !runs_on(Event::PrOpened) && !runs_on(Event::PrUpdated),
                follows_pushes: runs_on(Event::PrUpdated),
            }
        };
        Self(config.steps.iter().map(|(name, step)| (name.clone(), role(step))).collect())
    }

    /// A step inside a workflow, named `<step>.<inner>`, is plumbing of the step that called it.
    pub fn get(&self, step: &str) -> Role {
        self.0.get(step).cloned().unwrap_or_else(|| {
            let caller = step.split_once('.').and_then(|(caller, _)| self.0.get(caller)).cloned();
            let fallback = || Role { group: Some(DEFAULT_GROUP.to_owned()), ..Role::default() };
            Role { quiet: true, reviews: false, incremental: false, ..caller.unwrap_or_else(fallback) }
        })
    }

    /// The step's place in the config, if it is there and in `group`.
    pub fn position_in(&self, group: &str, step: &str) -> Option<usize> {
        let (index, _, role) = self.0.get_full(step)?;
        (role.group.as_deref() == Some(group)).then_some(index)
    }
}

/// The `dynamic` steps, and those that only follow them up, such as a check of their facts.
fn replying_steps(config: &Config) -> HashSet<&str> {
    let is_dynamic = |step: &&Step| step.group.as_deref() == Some(REPLY_GROUP);
    let mut replying: HashSet<_> =
        config.steps.values().filter(is_dynamic).map(|it| it.name.as_str()).collect();
    let follows_up = |step: &Step, replying: &HashSet<&str>| {
        let on_threads = |event: &Event| matches!(event, Event::IssueOpened | Event::IssueComment);
        !step.depends_on.is_empty()
            && step.dependencies().all(|name| replying.contains(name))
            && step.on.as_ref().is_some_and(|on| on.iter().all(on_threads))
    };
    while let Some(step) = config
        .steps
        .values()
        .find(|step| !replying.contains(step.name.as_str()) && follows_up(step, &replying))
    {
        replying.insert(&step.name);
    }
    replying
}
