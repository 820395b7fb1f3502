//! One checkout: renders the step's keys, chooses the directory, and runs git there under one time limit.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use visor_change::Repository;
use visor_config::{GitCheckoutStep, Submodules};
use visor_engine::{FailureKind, Job, StepError};
use visor_host::{Environment, Git, GitError, GitFailure};
use visor_tools::shell::Exit;

use super::cache::{CloneCache, digest};
use super::destination::CheckoutDir;
use super::remote::GitRemote;
use super::{CheckoutError, failed};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(300);
const FETCHED: &str = "refs/visor/fetched";
const BRANCHES: &str = "+refs/heads/*:refs/remotes/origin/*";
const TAGS: &str = "+refs/tags/*:refs/tags/*";

/// What a step asks to check out, with its templates rendered, and the git that is signed in to fetch it.
pub(super) struct CheckoutRequest<'a> {
    pub job: &'a Job,
    pub step: &'a GitCheckoutStep,
    pub remote: GitRemote,
    pub reference: String,
    asked_path: Option<PathBuf>,
    pub env: Environment,
    git: Git,
    started: Instant,
    limit: Duration,
    /// The `--depth` option, if the step asks for a shallow clone.
    depth: Option<String>,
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

        let git = Git::new(job.start_dir(), &env).allow_maintenance().cancel_on(job.cancellation());
        // SSH must not ask for a password, and large files are fetched only if the step sets `lfs`.
        let git = git.with_env([("SSH_ASKPASS", "false"), ("GIT_LFS_SKIP_SMUDGE", "1")]);
        let git = remote.sign_in(git, job.redactor());
        let (started, limit) = (Instant::now(), step.clone_timeout.unwrap_or(DEFAULT_TIME_LIMIT));
        let depth = step.fetch_depth.filter(|&depth| depth > 0).map(|depth| format!("--depth={depth}"));
        Ok(Some(Self { job, step, remote, reference, asked_path, env, git, started, limit, depth }))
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

    /// Fetches the commit, puts its files in `destination`, and returns its id.
    pub async fn check_out(
        &self,
        destination: &CheckoutDir,
        cache: &CloneCache,
        is_new: bool,
    ) -> Result<String, CheckoutError> {
        let path = &destination.path;
        if !self.step.use_worktree {
            self.run(path, &["init", "--quiet"]).await?;
            destination.mark()?;
            let commit = self.fetch(path).await?;
            return self.fill(path, &commit, is_new).await.map(|()| commit);
        }
        let clone = cache.clone_path(&destination.key);
        let locking = tokio::time::timeout(self.time_left(), cache.lock(&clone));
        let locked = self.job.cancellation().run_until_cancelled(locking).await;
        let _lock =
            locked.ok_or(CheckoutError::Stopped)?.map_err(|_| CheckoutError::Timeout(self.limit))??;
        if !clone.join("HEAD").exists() {
            self.run(path, &["init", "--quiet", "--bare", &clone.to_string_lossy()]).await?;
        }
        let commit = self.fetch(&clone).await?;
        if is_new {
            let path = path.to_string_lossy();
            self.run(&clone, &["worktree", "prune"]).await?;
            let add = ["worktree", "add", "--quiet", "--detach", "--no-checkout", &path, &commit];
            self.run(&clone, &add).await?;
            destination.mark()?;
        }
        self.fill(path, &commit, is_new).await.map(|()| commit)
    }

    fn time_left(&self) -> Duration {
        self.limit.saturating_sub(self.started.elapsed())
    }

    async fn run(&self, dir: &Path, args: &[&str]) -> Result<String, CheckoutError> {
        let ran = self.git.at(dir).timeout(self.time_left()).run(args).await;
        ran.map_err(|GitError { command, cause }| match cause {
            GitFailure::NotStarted(error) => CheckoutError::NoGit(error),
            GitFailure::Exited { code, stdout, stderr } => {
                CheckoutError::Git { command, failure: Exit { code, stdout, stderr }.failure_text() }
            }
            GitFailure::TimedOut(_) => CheckoutError::Timeout(self.limit),
            GitFailure::Cancelled | GitFailure::TooMuchOutput => CheckoutError::Stopped,
        })
    }

    /// Fetches the requested ref into `repository`, and returns the id of its commit.
    async fn fetch(&self, repository: &Path) -> Result<String, CheckoutError> {
        let Self { step, remote, reference, .. } = self;
        self.run(repository, &["config", "remote.origin.url", &remote.address]).await?;
        self.run(repository, &["config", "remote.origin.fetch", BRANCHES]).await?;
        let is_shallow = self.depth.is_some();
        let fetch = async |flag: &str, refspecs: &[&str]| {
            let mut args = vec!["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", flag];
            args.push(self.depth.as_deref().unwrap_or("--update-shallow"));
            self.run(repository, &[&args, &["--", "origin"][..], refspecs].concat()).await
        };
        let known = match remote.directory() {
            Some(directory) => self.commit(directory, reference).await.ok(),
            None => None,
        };
        let wanted = format!("+{}:", known.as_deref().unwrap_or(reference));
        // Tags are never fetched alone, because a shallow fetch that matches nothing fails with no message.
        let heads = if is_shallow { &wanted } else { BRANCHES };
        if step.fetch_tags {
            fetch("--prune", &[heads, TAGS]).await?;
        } else if !is_shallow {
            fetch("--prune", &[heads]).await?;
        }
        match fetch("--no-prune", &[&format!("{wanted}{FETCHED}")]).await {
            Ok(_) => self.commit(repository, FETCHED).await,
            // A server cannot resolve a short commit id or `main~2`, so try the branches fetched above.
            Err(error @ CheckoutError::Git { .. }) if !is_shallow && !reference.starts_with("HEAD") => {
                let on_branch = format!("refs/remotes/origin/{}", reference.trim_start_matches("origin/"));
                match self.commit(repository, &on_branch).await {
                    Ok(commit) => Ok(commit),
                    Err(_) => self.commit(repository, reference).await.map_err(|_| error),
                }
            }
            Err(error) => Err(error),
        }
    }

    async fn commit(&self, repository: &Path, revision: &str) -> Result<String, CheckoutError> {
        let revision = format!("{revision}^{{commit}}");
        self.run(repository, &["rev-parse", "--verify", "--end-of-options", &revision]).await
    }

    /// Fills the working tree at `path` with the files of `commit`.
    async fn fill(&self, path: &Path, commit: &str, is_new: bool) -> Result<(), CheckoutError> {
        let step = self.step;
        let run = async |args: &[&str], flags: &[Option<&str>]| {
            let args: Vec<_> = args.iter().chain(flags.iter().flatten()).copied().collect();
            self.run(path, &args).await
        };
        if step.lfs {
            run(&["lfs", "version"], &[]).await.map_err(|_| CheckoutError::NoLfs)?;
            run(&["lfs", "install", "--local", "--skip-repo"], &[]).await?;
        }
        if !step.sparse_checkout.is_empty() {
            let patterns: Vec<_> =
                step.sparse_checkout.iter().map(|pattern| Some(pattern.as_str())).collect();
            run(&["sparse-checkout", "set", "--no-cone", "--"], &patterns).await?;
        } else if !is_new {
            run(&["sparse-checkout", "disable"], &[]).await?;
        }
        let force = (step.clean || is_new).then_some("--force");
        run(&["checkout", "--quiet", "--detach", "--no-recurse-submodules"], &[force, Some(commit)]).await?;
        if step.submodules != Submodules::None {
            let nested = (step.submodules == Submodules::Recursive).then_some("--recursive");
            run(&["submodule", "--quiet", "sync"], &[nested]).await?;
            run(&["submodule", "--quiet", "update", "--init"], &[nested, force, self.depth.as_deref()])
                .await?;
        }
        if step.clean && !is_new {
            run(&["clean", "-ffdxq"], &[]).await?;
            run(&["submodule", "--quiet", "foreach", "--recursive", "git clean -ffdxq"], &[]).await?;
        }
        if step.lfs {
            run(&["lfs", "pull"], &[]).await?;
        }
        Ok(())
    }
}

fn own_repository(job: &Job) -> Result<GitRemote, CheckoutError> {
    let repository = Repository::containing(job.start_dir(), job.run_env())?;
    let repository = repository.ok_or_else(|| CheckoutError::NoRepository(job.start_dir().into()))?;
    Ok(GitRemote::anonymous(repository.root().to_string_lossy()))
}
