//! Renders a `git-checkout` step's keys, and chooses the directory for the checkout.

use std::path::PathBuf;

use visor_change::Repository;
use visor_config::GitCheckoutStep;
use visor_engine::{FailureKind, Job, StepError};
use visor_host::Environment;

use super::cache::{CloneCache, digest};
use super::destination::CheckoutDir;
use super::remote::{GitRemote, RemoteError};
use super::{CheckoutError, failed};

/// What a step asks to check out, with its templates rendered.
pub(super) struct CheckoutRequest<'a> {
    pub job: &'a Job,
    pub step: &'a GitCheckoutStep,
    pub remote: GitRemote,
    pub reference: String,
    asked_path: Option<PathBuf>,
    pub env: Environment,
}

/// Identifies the step or item that holds a checkout, so that it gets the same one when it is retried.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct CheckoutOwner {
    pub top_run: u64,
    run: u64,
    step: String,
    item: Option<usize>,
    pub key: String,
    asked_path: Option<PathBuf>,
}

impl<'a> CheckoutRequest<'a> {
    /// Returns `None` if `repository` renders to nothing, which is how a configuration skips a checkout.
    pub async fn of(job: &'a Job, step: &'a GitCheckoutStep) -> Result<Option<Self>, StepError> {
        let (dir, env) = job.program_setting().await?;
        let context = job.context_with_secrets();
        let render = async |key, liquid: Option<&str>| {
            let text = job.render(key, &job.env().expand(liquid.unwrap_or_default()), &context).await?;
            Ok::<_, StepError>(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
        };
        let token = render("token", step.token.as_deref()).await?;
        let named = match step.repository.as_deref() {
            None => env.non_empty("GITHUB_REPOSITORY").map(str::to_owned),
            liquid => render("repository", liquid).await?,
        };
        let remote = match named {
            Some(name) => GitRemote::parse(&name, token.as_deref(), &env, job.start_dir()),
            None if step.repository.is_some() => return Ok(None),
            None => own_repository(job),
        };
        let reference = render("ref", Some(&step.reference)).await?.unwrap_or_else(|| "HEAD".to_owned());
        let remote = remote.map_err(|error| failed(FailureKind::Execution, error.to_string()))?;
        let asked_path = render("working_directory", step.working_directory.as_deref()).await?;
        let asked_path = asked_path.map(|path| dir.join(path));
        Ok(Some(Self { job, step, remote, reference, asked_path, env }))
    }

    pub fn owner(&self) -> CheckoutOwner {
        let Self { job, step, remote, .. } = self;
        // Worktrees share their clone's depth, tags and settings, so each combination has a clone of its own.
        let depth = step.fetch_depth.unwrap_or_default();
        let shape = format!("{depth} {} {} {}", step.fetch_tags, step.lfs, step.use_worktree);
        CheckoutOwner {
            top_run: job.top_run_id(),
            run: job.run_id(),
            step: job.full_name(),
            item: job.item(),
            key: format!("{}-{}", remote.short_name(), digest(&[&remote.address, &shape])),
            asked_path: self.asked_path.clone(),
        }
    }

    /// Locks the step's `working_directory`, or else a directory in the cache that no other run is using.
    pub fn claim(&self, key: &str, cache: &CloneCache) -> Result<CheckoutDir, CheckoutError> {
        if let Some(path) = &self.asked_path {
            return CheckoutDir::claim(path, key, cache);
        }
        let (project, step) = (self.job.start_dir().to_string_lossy(), self.job.full_name());
        let mut slot = 0;
        loop {
            let place = format!("{:?} {slot}", self.job.item());
            let name = format!("{}-{}", self.remote.short_name(), digest(&[key, &project, &step, &place]));
            match CheckoutDir::claim(&cache.worktree_path(&name), key, cache) {
                Err(CheckoutError::InUse(_) | CheckoutError::OtherFiles(_)) => slot += 1,
                claimed => return claimed,
            }
        }
    }
}

/// Returns the repository in which the run was started.
fn own_repository(job: &Job) -> Result<GitRemote, RemoteError> {
    let repository = Repository::containing(job.start_dir(), job.run_env())?;
    Ok(GitRemote::local(repository.ok_or_else(|| RemoteError::NoRepository(job.start_dir().into()))?.root()))
}
