//! The `git-checkout` step: puts a commit of some repository in a directory for later steps.

mod cache;
mod destination;
mod git;
mod remote;
mod request;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use visor_engine::{Failure, FailureKind, Job, Provider, StepError, StepOutput};
use visor_host::ProcessError;

use self::cache::Cache;
use self::destination::Destination;
use self::request::{Holder, Request};
use crate::lock;

const RULE: &str = "git-checkout/error";

#[derive(Debug, thiserror::Error)]
enum CheckoutError {
    #[error("`git {command}` {complaint}")]
    Git { command: String, complaint: String },
    #[error("{0}. Install git from https://git-scm.com and put it on PATH")]
    NoGit(ProcessError),
    #[error("`lfs` needs Git LFS. Install it from https://git-lfs.com or as the package git-lfs")]
    NoLfs,
    #[error("there is no home directory for the cache; set VISOR_WORKTREE_PATH")]
    NoCache,
    #[error("timed out after {} ms; raise `clone_timeout_ms`, or set `fetch_depth`", .0.as_millis())]
    Timeout(Duration),
    #[error("git was stopped")]
    Stopped,
    #[error("{} holds other files than this checkout, and is left alone; empty it, or choose another `working_directory`", .0.display())]
    NotOurs(PathBuf),
    #[error("another step or run has its checkout in {}; give each its own `working_directory`", .0.display())]
    InUse(PathBuf),
    #[error("cannot use {}: {cause}", .path.display())]
    Io { path: PathBuf, cause: io::Error },
}

impl CheckoutError {
    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}

/// Runs `git-checkout` steps.
#[derive(Default)]
pub struct GitCheckout {
    held: Mutex<HashMap<Holder, Held>>,
}

struct Held {
    destination: Arc<Destination>,
    outlives_run: bool,
}

#[async_trait]
impl Provider for GitCheckout {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, GitCheckout)?;
        let Some(request) = Request::of(job, step).await? else {
            let reason = "`repository` is empty";
            return Ok(StepOutput::data(
                json!({"success": false, "skipped": true, "reason": reason, "error": reason}),
            ));
        };
        self.check_out(&request).await.map(StepOutput::data).map_err(|error| {
            let is_late = matches!(error, CheckoutError::Timeout(_));
            let message =
                format!("cannot check out `{}` of {}: {error}", request.reference, request.remote.label);
            failed(if is_late { FailureKind::Timeout } else { FailureKind::Execution }, message)
        })
    }

    fn runs_programs(&self) -> bool {
        true
    }

    async fn run_ended(&self, run: u64) {
        let ended: Vec<_> = lock(&self.held).extract_if(|holder, _| holder.top_run == run).collect();
        for (_, held) in ended.into_iter().filter(|(_, held)| !held.outlives_run) {
            if let Ok(Err(error)) = tokio::task::spawn_blocking(move || held.destination.remove()).await {
                tracing::warn!("a checkout was not removed: {error}");
            }
        }
    }
}

impl GitCheckout {
    async fn check_out(&self, request: &Request<'_>) -> Result<Value, CheckoutError> {
        let Request { job, step, remote, .. } = request;
        let cache = Cache::open(&request.env, &request.start_dir)?;
        let holder = request.holder();
        let known = lock(&self.held).get(&holder).map(|held| held.destination.clone());
        let destination = known.map_or_else(|| request.claim(&holder.key, &cache).map(Arc::new), Ok)?;
        let is_new = destination.is_new()?;
        // What an earlier run left is not this failure's to clean up.
        let outlives_failure = !step.cleanup_on_failure || (!is_new && step.persist_worktree);
        let hold = |outlives_run| {
            lock(&self.held).insert(request.holder(), Held { destination: destination.clone(), outlives_run })
        };
        hold(outlives_failure);
        let commit = request.fill(&destination, &cache, is_new).await?;
        hold(step.persist_worktree);

        let mut output = json!({
            "success": true,
            "path": destination.path.to_string_lossy(),
            "ref": request.reference,
            "commit": commit,
            "worktree_id": destination.path.file_name().unwrap_or_default().to_string_lossy(),
            "repository": remote.label,
            "is_worktree": step.use_worktree,
        });
        let workspace = request.env.non_empty("VISOR_WORKSPACE_ROOT").map(Path::new);
        if let Some(link) = workspace.and_then(|root| destination.link_into(root, &remote.short_name())) {
            output["workspace_path"] = link.to_string_lossy().into();
        }
        tracing::debug!("{} checked out {commit} in {}", job.full_name(), destination.path.display());
        Ok(output)
    }
}

fn failed(kind: FailureKind, message: String) -> StepError {
    let output = StepOutput::data(json!({"success": false, "error": message}));
    StepError::with_output(Failure::new(kind, RULE, message), output)
}
