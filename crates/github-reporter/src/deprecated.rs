//! The earlier public names. Delete this file, its two lines in `lib.rs`, and the `impl Into` of
//! `GithubReporter::new`, once nothing uses them.
#![allow(deprecated)]

use std::collections::HashSet;
use std::sync::Arc;

use visor_github::{CheckRun, Client, Error, GithubComment};

use crate::{
    CheckNaming, CommentThread, DismissalError, GithubPublisher, ReportTarget, ReviewHistory, ReviewState,
};

#[deprecated(note = "use ReviewHistory")]
pub type Memory = ReviewHistory;
#[deprecated(note = "use ChangedPaths")]
pub type Touched = crate::ChangedPaths;
#[deprecated(note = "use DismissalPlan")]
pub type Decision = crate::DismissalPlan;
#[deprecated(note = "use ReviewState")]
pub type State = ReviewState;

#[deprecated(note = "use ReportTarget::new; job_id is run_id without its `-{started}`")]
#[derive(Debug, Clone)]
pub struct Target {
    pub server_url: String,
    pub repository: visor_github::RepoName,
    pub commit: String,
    pub change: Arc<visor_change::Change>,
    pub config: String,
    pub settings: String,
    pub merges_findings: bool,
    pub conversation: Option<Conversation>,
    pub checks: Option<CheckNaming>,
    pub style: visor_config::PrComment,
    pub run_id: String,
    pub started: u64,
    pub job_url: Option<String>,
    pub caveats: Vec<String>,
    pub left_out: Vec<String>,
    pub standing: HashSet<String>,
    pub runs_programs: bool,
    pub secrets_withheld: bool,
}

#[deprecated(note = "use CommentThread")]
#[derive(Debug, Clone)]
pub struct Conversation {
    pub number: u64,
    pub is_pull_request: bool,
    pub occasion: String,
    pub asked: bool,
    pub group_comments: bool,
}

#[deprecated(note = "use GithubPublisher")]
#[derive(Clone)]
pub struct Publisher {
    pub client: Client,
    pub target: Target,
    pub config: Arc<visor_config::Config>,
    pub evaluator: visor_expr::Evaluator,
    pub masker: visor_host::Redactor,
}

impl From<Target> for ReportTarget {
    fn from(old: Target) -> Self {
        Self {
            server_url: old.server_url,
            repository: old.repository,
            commit: old.commit,
            change: old.change,
            config_fingerprint: old.config,
            settings: old.settings,
            merges_findings: old.merges_findings,
            thread: old.conversation.map(|it| CommentThread {
                number: it.number,
                is_pull_request: it.is_pull_request,
                event_key: it.occasion,
                asked: it.asked,
                group_comments: it.group_comments,
            }),
            checks: old.checks,
            style: old.style,
            job_id: old.run_id.rsplit_once('-').map_or("", |(job, _)| job).to_owned(),
            started: old.started,
            job_url: old.job_url,
            caveats: old.caveats,
            left_out: old.left_out,
            lasting_findings: old.standing,
            runs_programs: old.runs_programs,
            secrets_withheld: old.secrets_withheld,
        }
    }
}

impl From<Publisher> for GithubPublisher {
    fn from(Publisher { client, target, config, evaluator, masker }: Publisher) -> Self {
        Self { client, target: target.into(), config, evaluator, masker }
    }
}

impl Publisher {
    pub async fn decide(
        &self,
        memory: &Memory,
        reply_id: &str,
        id: &str,
        reason: Option<&str>,
    ) -> Option<Decision> {
        GithubPublisher::from(self.clone()).plan_dismissal(memory, reply_id, id, reason).await
    }

    pub async fn carry_out_dismissals(&self, number: u64) -> Result<Result<(), Error>, Error> {
        match GithubPublisher::from(self.clone()).publish_dismissals(number).await {
            Ok(()) => Ok(Ok(())),
            Err(DismissalError::CheckRun(error)) => Ok(Err(error)),
            Err(DismissalError::Comment(error)) => Err(error),
        }
    }
}

impl ReviewHistory {
    #[deprecated(note = "use load")]
    pub async fn read(client: &Client, number: u64, listed: &[GithubComment]) -> Result<Self, Error> {
        Self::load(client, number, listed).await
    }

    #[deprecated(note = "use load_check_runs")]
    pub fn add_check_runs(&mut self, runs: &[CheckRun], target: &Target) {
        let Some(number) = ReportTarget::from(target.clone()).pull_number() else { return };
        crate::history::concurrent_runs::records_for(runs, number, &target.commit)
            .iter()
            .for_each(|it| self.restore(it));
    }

    #[deprecated(note = "use prior_review")]
    pub fn prior(&self, target: &Target, touched: &Touched) -> visor_findings::PriorReview {
        self.prior_review(&target.settings, &target.change, touched)
    }
}

impl ReviewState {
    #[deprecated(note = "use encode")]
    pub fn line(&self) -> String {
        self.encode()
    }
}

#[deprecated(note = "use ReviewState::decode")]
pub fn read_state(body: &str) -> ReviewState {
    ReviewState::decode(body)
}

#[deprecated(note = "use render_comment")]
pub fn render_state(state: &ReviewState, group: &str, target: &Target, limit: usize) -> String {
    crate::render_comment(state, group, &target.clone().into(), limit)
}
