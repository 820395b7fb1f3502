//! What the runner tells a job: where GitHub is, which repository, and which event.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::Value;
use visor_github::RepoName;
use visor_github::event::WebhookEvent;
use visor_host::Environment;

use super::checkout_dir;
use super::inputs::InputReader;
use crate::error::Error;

pub(crate) struct WorkflowJob {
    pub api_url: String,
    pub graphql_url: Option<String>,
    pub server_url: String,
    pub repository: RepoName,
    pub event: WebhookEvent,
    pub payload: Arc<Value>,
    /// `GITHUB_WORKSPACE`.
    pub runner_workspace: PathBuf,
    /// The folder in the runner's workspace that holds the checkout, or the workspace itself if there is
    /// none.
    pub workspace: PathBuf,
    /// The commit that GitHub ran the workflow for, which is never a pull request's head.
    pub sha: Option<String>,
    pub ref_name: Option<String>,
    /// True if `ref_name` is a branch, and false if it is a tag.
    pub is_on_branch: bool,
    pub run_id: String,
    /// True if someone has had the workflow run again.
    pub is_rerun: bool,
    /// The workflow run's page.
    pub url: Option<String>,
    /// When Visor started, in milliseconds since the epoch.
    pub started: u64,
}

impl WorkflowJob {
    pub fn read(env: &Environment) -> Result<Self, Error> {
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let required = |name, what| env.non_empty(name).ok_or(Error::MissingVariable { name, what });
        let path = required("GITHUB_EVENT_PATH", "the file with the event's payload")?;
        let unusable = |cause| Error::Payload { path: path.to_owned(), cause };
        let bytes = std::fs::read(path).map_err(|error| unusable(error.into()))?;
        let payload: Value =
            serde_json::from_str(&visor_host::text(&bytes)).map_err(|error| unusable(error.into()))?;
        let name = required("GITHUB_EVENT_NAME", "the event, such as pull_request")?;
        let event = WebhookEvent::parse(name, &payload).map_err(|error| unusable(error.into()))?;

        let (server_url, api_url) = visor_github::addresses(env);
        let home = env.non_empty("GITHUB_REPOSITORY").unwrap_or(&event.repository.full_name);
        let run = env.non_empty("GITHUB_RUN_ID");
        let repository = repository(env, home)?;
        // GITHUB_SHA means nothing in another repository that the `owner` and `repo` inputs name.
        let is_home = repository.to_string().eq_ignore_ascii_case(home);
        let sha = if is_home { env.non_empty("GITHUB_SHA") } else { None };
        let commits: Vec<_> =
            sha.into_iter().chain(payload["pull_request"]["head"]["sha"].as_str()).collect();
        let runner_workspace = PathBuf::from(env.non_empty("GITHUB_WORKSPACE").unwrap_or("."));
        Ok(Self {
            workspace: checkout_dir::find(env, &runner_workspace, &repository, &commits),
            runner_workspace,
            graphql_url: env.non_empty("GITHUB_GRAPHQL_URL").map(String::from),
            repository,
            sha: sha.map(String::from),
            ref_name: env.non_empty("GITHUB_REF_NAME").map(String::from),
            is_on_branch: env.get("GITHUB_REF").is_some_and(|name| name.starts_with("refs/heads/")),
            run_id: run.unwrap_or("local").to_owned(),
            is_rerun: env.non_empty("GITHUB_RUN_ATTEMPT").is_some_and(|attempt| attempt != "1"),
            url: run.map(|run| format!("{server_url}/{home}/actions/runs/{run}")),
            payload: Arc::new(payload),
            api_url,
            server_url,
            event,
            started,
        })
    }
    /// True if the workflow has put any file in the workspace.
    pub fn has_files(&self) -> bool {
        std::fs::read_dir(&self.workspace).is_ok_and(|mut entries| entries.next().is_some())
    }
}

/// The workflow's repository, with the `owner` and `repo` inputs in place of its parts.
fn repository(env: &Environment, home: &str) -> Result<RepoName, Error> {
    let (owner, name) = home.split_once('/').unwrap_or((home, ""));
    let part = |input, default: &str| InputReader(env).text(input).unwrap_or_else(|| default.to_owned());
    format!("{}/{}", part("owner", owner), part("repo", name)).parse().map_err(Error::Repository)
}
