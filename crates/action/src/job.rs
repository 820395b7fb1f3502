//! What the runner tells a job: where GitHub is, which repository, and which event.

pub(crate) mod checkout_dir;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::Value;
use visor_github::RepoName;
use visor_github::event::Event;
use visor_host::Environment;

use crate::error::Error;
use crate::inputs::Reader;

/// The workflow job that Visor runs in.
pub(crate) struct Job {
    pub api_url: String,
    pub graphql_url: Option<String>,
    pub server_url: String,
    pub repository: RepoName,
    pub event: Event,
    pub payload: Arc<Value>,
    /// `GITHUB_WORKSPACE`.
    pub runner_workspace: PathBuf,
    /// The folder in it that holds the repository's checkout; the same folder if none does.
    pub workspace: PathBuf,
    /// The commit that GitHub ran the workflow for, which is never a pull request's head.
    pub sha: Option<String>,
    pub ref_name: Option<String>,
    /// Whether that name is a branch's, and not a tag's.
    pub is_on_branch: bool,
    /// Unique to this process, since a job may run Visor twice.
    pub run_id: String,
    /// The workflow run's page.
    pub url: Option<String>,
    /// In milliseconds since the epoch.
    pub started: u64,
}

impl Job {
    pub fn read(env: &Environment) -> Result<Self, Error> {
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let required = |name: &str, what: &str| {
            let advice = "GitHub sets it in a workflow; to review a local change, use `--mode cli`";
            env.non_empty(name).ok_or_else(|| Error::Setup(format!("{name} must name {what}. {advice}")))
        };
        let path = required("GITHUB_EVENT_PATH", "the file with the event's payload")?;
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::Setup(format!("cannot use the event payload at {path} (GITHUB_EVENT_PATH): {cause}"))
        };
        let bytes = std::fs::read(path).map_err(|error| unusable(&error))?;
        let payload: Value =
            serde_json::from_str(&visor_host::text(&bytes)).map_err(|error| unusable(&error))?;
        let name = required("GITHUB_EVENT_NAME", "the event, such as pull_request")?;
        let event = Event::parse(name, &payload).map_err(|error| unusable(&error))?;

        let (server_url, api_url) = visor_github::addresses(env);
        let home = env.non_empty("GITHUB_REPOSITORY").unwrap_or(&event.repository.full_name);
        let run = env.non_empty("GITHUB_RUN_ID");
        let repository = repository(env, home)?;
        let is_home = repository.to_string().eq_ignore_ascii_case(home);
        let sha = env.non_empty("GITHUB_SHA").filter(|_| is_home);
        let commits: Vec<_> =
            sha.into_iter().chain(payload["pull_request"]["head"]["sha"].as_str()).collect();
        let runner_workspace = PathBuf::from(env.non_empty("GITHUB_WORKSPACE").unwrap_or("."));
        Ok(Self {
            workspace: checkout_dir::find(&runner_workspace, &repository, &commits),
            runner_workspace,
            graphql_url: env.non_empty("GITHUB_GRAPHQL_URL").map(String::from),
            repository,
            sha: sha.map(String::from),
            ref_name: env.non_empty("GITHUB_REF_NAME").map(String::from),
            is_on_branch: env.get("GITHUB_REF").is_some_and(|name| name.starts_with("refs/heads/")),
            run_id: format!("{}-{started}", run.unwrap_or("local")),
            url: run.map(|run| format!("{server_url}/{home}/actions/runs/{run}")),
            payload: Arc::new(payload),
            api_url,
            server_url,
            event,
            started,
        })
    }
}

/// The workflow's repository, with the `owner` and `repo` inputs in place of its parts.
fn repository(env: &Environment, home: &str) -> Result<RepoName, Error> {
    let (owner, name) = home.split_once('/').unwrap_or((home, ""));
    let part = |input, default: &str| Reader(env).text(input).unwrap_or_else(|| default.to_owned());
    format!("{}/{}", part("owner", owner), part("repo", name)).parse().map_err(|error| {
        Error::Setup(format!("{error}; set GITHUB_REPOSITORY, or the `owner` and `repo` inputs"))
    })
}
