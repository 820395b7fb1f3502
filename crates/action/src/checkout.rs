//! The runner's checkout, and the commits that it lacks.
//!
//! A missing commit is fetched as objects alone: no ref, index or file of the checkout changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use visor_change::{Change, ChangeError, GIT_LOCATION_VARIABLES, History, Repository};
use visor_github::{Client, CommitFiles};
use visor_host::{Ending, Environment, FileSource, OUTPUT_LIMIT, Process};

use crate::job::Job;

const GIT_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// By how many commits a shallow clone is deepened, in turn, until it has a whole branch. Most need
/// the first step only.
const DEEPENING: [u32; 6] = [16, 64, 256, 1024, 16_384, 1_000_000];

/// What the workflow checked out, which may be nothing.
pub(crate) struct Checkout {
    /// Whether the workspace holds any file.
    pub has_files: bool,
    /// The checkout's repository, or else an empty one to fetch into.
    repository: Result<Repository, String>,
    scratch: Option<TempDir>,
    client: Client,
    remote_url: String,
    env: Environment,
    cancel: CancellationToken,
}

impl Checkout {
    /// `env` must let git sign in.
    pub async fn open(job: &Job, client: Client, env: &Environment, cancel: CancellationToken) -> Self {
        let found = Repository::discover(&job.workspace).map_err(|error| error.to_string());
        let mut checkout = Self {
            has_files: std::fs::read_dir(&job.workspace).is_ok_and(|mut entries| entries.next().is_some()),
            repository: found.and_then(|found| found.ok_or_else(|| "there is no checkout".to_owned())),
            scratch: None,
            client,
            remote_url: format!("{}/{}.git", job.server_url, job.repository),
            env: env
                .without(|name| GIT_LOCATION_VARIABLES.contains(&name))
                .with([("GIT_TERMINAL_PROMPT", "0")]),
            cancel,
        };
        if checkout.repository.is_err() {
            checkout.repository = checkout.create_scratch(&job.repository.name).await;
        }
        checkout
    }

    async fn create_scratch(&mut self, name: &str) -> Result<Repository, String> {
        let parent = self.env.non_empty("RUNNER_TEMP").map(PathBuf::from).filter(|dir| dir.is_dir());
        let scratch = tempfile::tempdir_in(parent.unwrap_or_else(std::env::temp_dir));
        let parent = self.scratch.insert(scratch.map_err(|error| error.to_string())?).path().to_owned();
        self.git_in(&parent, &["init", "--quiet", "--", name]).await?;
        let found = Repository::discover(parent.join(name)).map_err(|error| error.to_string())?;
        found.ok_or_else(|| "git made no repository".to_owned())
    }

    /// The commit that is checked out.
    pub fn head(&self) -> Option<String> {
        self.repository.as_ref().ok()?.head_commit()
    }

    /// Whether the checkout is `commit`, or GitHub's trial merge of it.
    pub async fn holds(&self, commit: &str) -> bool {
        if self.head().is_none_or(|head| head == commit) {
            return self.head().is_some();
        }
        // A shallow clone hides a commit's parents from everything but its raw text.
        let raw = visor_host::text(&self.git(&["cat-file", "commit", "HEAD"]).await.unwrap_or_default());
        let header = raw.lines().take_while(|line| !line.is_empty());
        header.filter_map(|line| line.strip_prefix("parent ")).nth(1) == Some(commit)
    }

    /// The repository, once it has `commit`.
    pub async fn with_commit(&self, commit: &str) -> Result<&Repository, String> {
        let repository = self.repository.as_ref().map_err(String::clone)?;
        if commit.is_empty() || !commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(format!("`{commit}` is not a commit id"));
        }
        if repository.has_commit(commit) {
            return Ok(repository);
        }
        // A depth would make a full clone shallow.
        let depth = (self.is_shallow().await? || self.scratch.is_some()).then_some("--depth=1");
        self.fetch(depth, &[commit]).await?;
        Ok(repository)
    }

    /// The commits of `head` that `base` lacks, once all of them are here.
    pub async fn history(&self, base: &str, head: &str) -> Result<History, String> {
        self.with_commit(base).await?;
        let repository = self.with_commit(head).await?;
        let history = repository.history(base, head).map_err(|error| error.to_string())?;
        for commits in DEEPENING {
            if history.is_complete() || !self.is_shallow().await? {
                break;
            }
            self.fetch(Some(&format!("--deepen={commits}")), &[base, head]).await?;
        }
        Ok(history)
    }

    /// The commit where `head` left `base`, which may be the name of a branch.
    pub async fn merge_base(&self, base: &str, head: &str) -> Result<String, String> {
        let base = &self.commit_of(base).await?;
        self.with_commit(base).await?;
        let repository = self.with_commit(head).await?;
        for commits in DEEPENING {
            if !matches!(repository.merge_base(base, head), Err(ChangeError::Shallow { .. })) {
                break;
            }
            self.fetch(Some(&format!("--deepen={commits}")), &[base, head]).await?;
        }
        repository.merge_base(base, head).map_err(|error| error.to_string())
    }

    /// `revision` if it is a commit's id, and else the commit that GitHub has on the branch of that name.
    async fn commit_of(&self, revision: &str) -> Result<String, String> {
        if revision.len() >= 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(revision.to_owned());
        }
        let listed = self.ask_remote(&["ls-remote"], &[&format!("refs/heads/{revision}")]).await?;
        let commit = visor_host::text(&listed).split_whitespace().next().map(str::to_owned);
        commit.ok_or_else(|| format!("there is no branch `{revision}`"))
    }

    async fn is_shallow(&self) -> Result<bool, String> {
        Ok(self.git(&["rev-parse", "--is-shallow-repository"]).await?.starts_with(b"true"))
    }

    async fn fetch(&self, depth: Option<&str>, commits: &[&str]) -> Result<(), String> {
        let mut fetch =
            vec!["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
        fetch.extend(depth);
        self.ask_remote(&fetch, commits).await.map(drop)
    }

    /// Runs `command` on the checkout's own remote, and failing that on the repository's address.
    async fn ask_remote(&self, command: &[&str], wanted: &[&str]) -> Result<Vec<u8>, String> {
        let ask = async |remote| self.git(&[command, &[remote], wanted].concat()).await;
        if self.scratch.is_none()
            && let Ok(output) = ask("origin").await
        {
            return Ok(output);
        }
        ask(&self.remote_url).await
    }

    /// A commit's files, as data: from git's objects if it was `fetched`, or else from the API.
    pub fn files(&self, fetched: &Result<&Repository, String>, commit: &str) -> Arc<dyn FileSource> {
        let from_git = fetched.clone().and_then(|it| it.files_at(commit).map_err(|error| error.to_string()));
        from_git.unwrap_or_else(|cause| {
            tracing::info!("reading files over the API, since {cause}");
            Arc::new(CommitFiles::new(self.client.clone(), commit))
        })
    }

    /// The difference between two commits, whose histories need not be here.
    pub async fn diff(&self, from: &str, to: &str) -> Result<Change, String> {
        self.with_commit(from).await?;
        let repository = self.with_commit(to).await?.clone();
        let diff =
            ["diff-tree", "-r", "--patch", "--find-renames", "--no-ext-diff", "--no-textconv", from, to];
        let change = Change::parse_diff(&self.git(&diff).await?).map_err(|error| error.to_string())?;
        let (from, to) = (from.to_owned(), to.to_owned());
        let revealed = tokio::task::spawn_blocking(move || repository.with_text_revealed(change, &from, &to));
        revealed.await.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
    }

    async fn git(&self, args: &[&str]) -> Result<Vec<u8>, String> {
        self.git_in(self.repository.as_ref().map_err(String::clone)?.root(), args).await
    }

    async fn git_in(&self, dir: &Path, args: &[&str]) -> Result<Vec<u8>, String> {
        // Housekeeping would drop the commits that we fetch, since no ref names them.
        let settings = ["-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.hooksPath=/dev/null"];
        let git = Process::program("git", settings.iter().chain(args)).dir(dir).env(self.env.clone());
        let output = git.timeout(GIT_TIMEOUT).run(&self.cancel).await.map_err(|error| error.to_string())?;
        let cause = match output.ending {
            Ending::Exited(0) => return Ok(output.stdout),
            Ending::Exited(_) => {
                visor_host::text(&output.stderr).lines().next().unwrap_or_default().to_owned()
            }
            Ending::TimedOut => format!("it took over {} minutes", GIT_TIMEOUT.as_secs() / 60),
            Ending::Cancelled => "the job was cancelled".to_owned(),
            Ending::TooMuchOutput => format!("it wrote over {} MB", OUTPUT_LIMIT >> 20),
        };
        Err(format!("`git {}` failed: {cause}", args[0]))
    }
}
