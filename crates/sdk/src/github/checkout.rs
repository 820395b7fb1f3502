//! A local copy of a repository on GitHub, into which missing commits are fetched.
//!
//! A commit is fetched as objects alone: no ref, index or file of the checkout changes.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio::sync::Mutex;
use visor_change::{Change, ChangeError, History, Repository};
use visor_engine::CancellationToken;
use visor_github::{Client, Comparison, RemoteFiles};
use visor_host::{Environment, FileSource, Git, GitError, GitFailure};

use super::{GithubReadError, outlasting_outage};

const GIT_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// A shallow clone is deepened by each of these numbers of commits in turn, until it has the whole branch.
/// Most branches need only the first.
const DEEPENING: [u32; 6] = [16, 64, 256, 1024, 16_384, 1_000_000];

/// A repository on GitHub, together with its local checkout if there is one.
pub struct GithubCheckout {
    pub(super) client: Client,
    pub(super) dir: PathBuf,
    /// The address of GitHub's web site.
    pub(super) server_url: String,
    /// True if git has every commit, so that the API need not be asked for a diff.
    pub(super) is_full_clone: bool,
    /// The repository in `dir`, or else an empty one in `scratch` to fetch into.
    repository: Result<Repository, GithubReadError>,
    scratch: Option<TempDir>,
    /// The names or addresses to fetch from, in the order in which they are tried.
    remotes: Vec<String>,
    git: Git,
    /// GitHub's comparisons so far, by base and head. Several parts of a run's input need the same ones.
    comparisons: Mutex<HashMap<(String, String), Comparison>>,
    /// The changed files for which GitHub has given no diff.
    pub(super) files_without_diff: Mutex<HashSet<String>>,
}

impl GithubCheckout {
    /// Opens what a workflow checked out in `dir`. If that is no repository that git can read, commits are
    /// fetched into a new one under `temp_dir`. `env` must let git sign in to `server_url`.
    pub async fn open(
        dir: &Path,
        temp_dir: &Path,
        client: Client,
        server_url: &str,
        env: &Environment,
        cancel: &CancellationToken,
    ) -> Self {
        let git = Git::new(dir, env).timeout(GIT_TIMEOUT).cancel_on(cancel);
        let mut scratch = None;
        let repository = match Repository::containing(dir, env) {
            Ok(Some(repository)) if !refuses_repository(&git).await => Ok(repository),
            _ => create_repository(&git, env, temp_dir, &client.repository().name, &mut scratch).await,
        };
        let mut remotes = vec![format!("{server_url}/{}.git", client.repository())];
        if scratch.is_none() {
            remotes.insert(0, "origin".to_owned());
        }
        Self {
            dir: dir.to_owned(),
            server_url: server_url.to_owned(),
            comparisons: Mutex::default(),
            files_without_diff: Mutex::default(),
            is_full_clone: false,
            git: repository.as_ref().map_or(git.clone(), |repository| git.at(repository.root())),
            remotes,
            repository,
            scratch,
            client,
        }
    }

    /// Opens a complete clone, which `git` is signed in to fetch into. Changes are read from it with git
    /// alone.
    pub fn of_clone(dir: &Path, client: Client, server_url: &str, env: &Environment, git: Git) -> Self {
        let found = Repository::containing(dir, env).map_err(GithubReadError::from);
        let repository = found.and_then(|found| found.ok_or(GithubReadError::NoRepository));
        Self {
            client,
            dir: dir.to_owned(),
            server_url: server_url.to_owned(),
            comparisons: Mutex::default(),
            files_without_diff: Mutex::default(),
            is_full_clone: true,
            repository,
            scratch: None,
            remotes: vec!["origin".to_owned()],
            git,
        }
    }

    /// The commit that is checked out.
    pub fn head(&self) -> Option<String> {
        self.repository.as_ref().ok()?.head_commit()
    }

    /// True if the checkout is at `commit`, or at the temporary merge of `commit` into its base that GitHub
    /// makes for a pull request's workflows.
    pub async fn holds(&self, commit: &str) -> bool {
        match self.head() {
            None => return false,
            Some(head) if head == commit => return true,
            Some(_) => {}
        }
        self.parents("HEAD").await.get(1).is_some_and(|merged| merged == commit)
    }

    /// The ids of the parents of `commit`, or none if it is not here.
    pub(super) async fn parents(&self, commit: &str) -> Vec<String> {
        // In a shallow clone, only a commit's raw text still names its parents.
        let raw = self.git.run(&["cat-file", "commit", commit]).await.unwrap_or_default();
        let header = raw.lines().take_while(|line| !line.is_empty());
        header.filter_map(|line| line.strip_prefix("parent ")).map(str::to_owned).collect()
    }

    /// Fetches `commit` if it is missing, and returns the repository that has it.
    pub async fn with_commit(&self, commit: &str) -> Result<Repository, GithubReadError> {
        let repository = self.repository.clone()?;
        if commit.is_empty() || !is_hexadecimal(commit) {
            return Err(GithubReadError::InvalidCommit(commit.to_owned()));
        }
        if !repository.has_commit(commit) {
            // Fetching with a depth would turn a full clone into a shallow one.
            let is_shallow = self.is_shallow().await? || self.scratch.is_some();
            self.fetch(is_shallow.then_some("--depth=1"), &[commit]).await?;
        }
        Ok(repository)
    }

    /// The files of `commit`. They come from git if the commit can be fetched, and otherwise from the API.
    pub async fn files(&self, commit: &str) -> Arc<dyn FileSource> {
        let fetched = self.with_commit(commit).await;
        fetched.and_then(|repository| Ok(repository.files_at(commit)?)).unwrap_or_else(|cause| {
            tracing::info!("reading files over the API, since {cause}");
            Arc::new(RemoteFiles::new(self.client.clone(), commit))
        })
    }

    /// Asks GitHub to compare `head` with `base`, unless it has done so already.
    pub(super) async fn compare(&self, base: &str, head: &str) -> Result<Comparison, visor_github::Error> {
        let key = (base.to_owned(), head.to_owned());
        if let Some(known) = self.comparisons.lock().await.get(&key) {
            return Ok(known.clone());
        }
        let comparison = self.client.compare(base, head).await?;
        self.comparisons.lock().await.insert(key, comparison.clone());
        Ok(comparison)
    }

    /// Fetches the commits that `head` has and `base` lacks, and returns them.
    pub(super) async fn history(&self, base: &str, head: &str) -> Result<History, GithubReadError> {
        self.with_commit(base).await?;
        let history = self.with_commit(head).await?.history(base, head)?;
        for commits in DEEPENING {
            if history.is_complete() || !self.is_shallow().await? {
                break;
            }
            self.fetch(Some(&format!("--deepen={commits}")), &[base, head]).await?;
        }
        Ok(history)
    }

    /// The commit where `head` branched off `base`. `base` may be the name of a branch.
    pub(super) async fn merge_base(&self, base: &str, head: &str) -> Result<String, GithubReadError> {
        let base = &self.commit_of(base).await?;
        self.with_commit(base).await?;
        let repository = self.with_commit(head).await?;
        for commits in DEEPENING {
            if !matches!(repository.merge_base(base, head), Err(ChangeError::Shallow { .. })) {
                break;
            }
            self.fetch(Some(&format!("--deepen={commits}")), &[base, head]).await?;
        }
        Ok(repository.merge_base(base, head)?)
    }

    /// The difference between two commits. The commits between them need not be here.
    pub(super) async fn diff(&self, from: &str, to: &str) -> Result<Change, GithubReadError> {
        self.with_commit(from).await?;
        let repository = self.with_commit(to).await?;
        let diff =
            ["diff-tree", "-r", "--patch", "--find-renames", "--no-ext-diff", "--no-textconv", from, to];
        let git = if self.is_full_clone { self.git.clone().unlimited_output() } else { self.git.clone() };
        let change = Change::parse_diff(&git.output(&diff).await?)?;
        let (from, to) = (from.to_owned(), to.to_owned());
        Ok(super::blocking(move || repository.with_text_revealed(change, &from, &to)).await?)
    }

    /// Returns `revision` if it is a commit's id, and otherwise the tip of GitHub's branch of that name.
    pub(super) async fn commit_of(&self, revision: &str) -> Result<String, GithubReadError> {
        if revision.len() >= 40 && is_hexadecimal(revision) {
            return Ok(revision.to_owned());
        }
        let listed = self.ask_remote(&["ls-remote"], &[&format!("refs/heads/{revision}")]).await?;
        let commit = listed.split_whitespace().next().map(str::to_owned);
        commit.ok_or_else(|| GithubReadError::NoBranch(revision.to_owned()))
    }

    async fn is_shallow(&self) -> Result<bool, GithubReadError> {
        Ok(self.git.run(&["rev-parse", "--is-shallow-repository"]).await? == "true")
    }

    async fn fetch(&self, depth: Option<&str>, commits: &[&str]) -> Result<(), GithubReadError> {
        let mut fetch =
            vec!["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
        fetch.extend(depth);
        self.ask_remote(&fetch, commits).await.map(drop)
    }

    /// Runs `command` against each remote in turn, until one answers.
    async fn ask_remote(&self, command: &[&str], wanted: &[&str]) -> Result<String, GithubReadError> {
        self.repository.clone()?;
        let ask_each = || async {
            let mut answer = Ok(String::new());
            for remote in &self.remotes {
                answer = self.git.run(&[command, &[remote], wanted].concat()).await;
                if answer.is_ok() {
                    break;
                }
            }
            answer
        };
        Ok(outlasting_outage(ask_each).await?)
    }
}

/// True if git cannot open its folder's repository, as when the runner's newer git chose a newer format.
async fn refuses_repository(git: &Git) -> bool {
    matches!(
        git.run(&["rev-parse", "--git-dir"]).await,
        Err(GitError { cause: GitFailure::Exited { .. }, .. })
    )
}

/// Creates an empty repository called `name` in a new folder under `temp_dir`, which `scratch` then owns.
async fn create_repository(
    git: &Git,
    env: &Environment,
    temp_dir: &Path,
    name: &str,
    scratch: &mut Option<TempDir>,
) -> Result<Repository, GithubReadError> {
    let folder = tempfile::tempdir_in(temp_dir).map_err(|error| GithubReadError::Io(Arc::new(error)))?;
    let folder = scratch.insert(folder).path();
    git.at(folder).run(&["init", "--quiet", "--", name]).await?;
    Repository::containing(folder.join(name), env)?.ok_or(GithubReadError::NoRepository)
}

fn is_hexadecimal(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
