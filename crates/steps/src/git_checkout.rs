//! The `git-checkout` step: puts a commit of some repository in a directory for later steps.

mod cache;
mod destination;
mod remote;
mod request;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use visor_change::ChangeError;
use visor_engine::{Failure, FailureKind, Job, Provider, StepError, StepOutput};
use visor_host::ProcessError;

use self::cache::CloneCache;
use self::destination::CheckoutDir;
use self::request::{CheckoutOwner, CheckoutRequest};

const RULE: &str = "git-checkout/error";

#[derive(Debug, thiserror::Error)]
enum CheckoutError {
    /// The message does not quote the value, which may hold a password.
    #[error("`repository` must be owner/name, a URL, git@host:path, or a path that starts with / or ./")]
    MalformedRepository,
    #[error("cannot open {0}: {1}")]
    UnreadableRepository(String, io::Error),
    #[error("the token holds a line break or another control character")]
    ControlCharacter,
    #[error("{} is not in a git repository; set `repository`", .0.display())]
    NoRepository(PathBuf),
    #[error(transparent)]
    Local(#[from] ChangeError),
    #[error("`git {command}` {failure}")]
    Git { command: String, failure: String },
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
    OtherFiles(PathBuf),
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

#[derive(Default)]
pub struct GitCheckout {
    cache_dir: Option<PathBuf>,
    /// The checkouts of the runs in progress, which stay locked until their run ends.
    held: Mutex<HashMap<CheckoutOwner, HeldCheckout>>,
}

struct HeldCheckout {
    destination: Arc<CheckoutDir>,
    outlives_run: bool,
}

#[async_trait]
impl Provider for GitCheckout {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, GitCheckout)?;
        let Some(request) = CheckoutRequest::of(job, step).await? else {
            let reason = "`repository` is empty";
            let output = json!({"success": false, "skipped": true, "reason": reason, "error": reason});
            return Ok(StepOutput::data(output));
        };
        let workspace = job.workspace_root().await?;
        self.check_out(&request, workspace.as_deref()).await.map(StepOutput::data).map_err(|error| {
            let is_timeout = matches!(error, CheckoutError::Timeout(_));
            let message =
                format!("cannot check out `{}` of {}: {error}", request.reference, request.remote.label);
            failed(if is_timeout { FailureKind::Timeout } else { FailureKind::Execution }, message)
        })
    }

    fn runs_programs(&self) -> bool {
        true
    }

    async fn run_ended(&self, run: u64) {
        let ended: Vec<_> = self.held.lock().extract_if(|owner, _| owner.top_run == run).collect();
        for (_, held) in ended.into_iter().filter(|(_, held)| !held.outlives_run) {
            if let Ok(Err(error)) = tokio::task::spawn_blocking(move || held.destination.remove()).await {
                tracing::warn!("a checkout was not removed: {error}");
            }
        }
    }
}

impl GitCheckout {
    /// Creates a provider that keeps its clones in `dir`, whatever `VISOR_WORKTREE_PATH` says.
    pub fn with_cache(dir: PathBuf) -> Self {
        Self { cache_dir: Some(dir), ..Self::default() }
    }

    async fn check_out(
        &self,
        request: &CheckoutRequest<'_>,
        workspace: Option<&Path>,
    ) -> Result<Value, CheckoutError> {
        let CheckoutRequest { job, step, remote, .. } = request;
        let cache = CloneCache::open(self.cache_dir.as_deref(), &request.env, job.start_dir())?;
        let owner = request.owner();
        let known = self.held.lock().get(&owner).map(|held| held.destination.clone());
        let destination = known.map_or_else(|| request.claim(&owner.key, &cache).map(Arc::new), Ok)?;
        let is_new = destination.is_new()?;
        // A failure does not remove a checkout that an earlier run made and was asked to keep.
        let outlives_failure = !step.cleanup_on_failure || (!is_new && step.persist_worktree);
        let hold = |outlives_run| {
            self.held
                .lock()
                .insert(request.owner(), HeldCheckout { destination: destination.clone(), outlives_run })
        };
        hold(outlives_failure);
        let commit = request.check_out(&destination, &cache, is_new).await?;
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
