//! Reads the user's git repository, and changes no ref or file of it.

mod base;
mod diff;
mod history;
mod merge;
pub(crate) mod program;
mod release;
mod renames;
mod staged;
#[cfg(test)]
mod tests;
mod tree_files;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::{ErrorCode, Oid};
use visor_host::{Environment, FileSource, Folder, Git, MemoryFiles};

pub use self::history::{History, Revision};
pub use self::release::{CommitSummary, Release};
pub use self::staged::StagedFiles;
use self::tree_files::TreeFiles;
use crate::error::Result;
use crate::{Change, ChangeError};

#[derive(Debug, Clone)]
pub struct Repository {
    root: PathBuf,
    /// The environment for the `git` program, which reads what libgit2 cannot.
    pub(crate) env: Environment,
}

/// The local change: how the working tree differs from the commit at which its branch began.
#[derive(Debug, Clone)]
pub struct WorkingTreeChange {
    pub change: Change,
    /// The name of the base that the working tree was compared with, such as `origin/main`.
    pub base: String,
    /// The current branch's name, or `HEAD` if no branch is checked out.
    pub head: String,
    /// The commits since the base, and the staged changes.
    pub history: History,
}

/// The commit that a change starts from.
#[derive(Debug, Clone)]
pub struct BaseCommit {
    /// A repository that has the commit.
    pub repository: Repository,
    pub id: String,
}

/// Lets this process open repositories that another user owns, as a container's mounted checkout is.
///
/// Call it at start-up, before another thread can be opening a repository.
#[allow(unsafe_code)]
pub fn trust_any_owner() -> Result<()> {
    // SAFETY: this stores one flag in libgit2, and the caller does so before any thread reads it.
    Ok(unsafe { git2::opts::set_verify_owner_validation(false) }?)
}

impl Repository {
    /// Returns the repository whose working tree contains `dir`, if there is one. The `git` program gets
    /// `env` when it has to read a partial or sparse clone.
    pub fn containing(dir: impl AsRef<Path>, env: &Environment) -> Result<Option<Self>> {
        let dir = dir.as_ref();
        let no_ceilings: [&Path; 0] = [];
        match git2::Repository::open_ext(dir, git2::RepositoryOpenFlags::empty(), no_ceilings) {
            // Collecting the path's components drops the final slash that libgit2 adds.
            Ok(git) => {
                Ok(git.workdir().map(|root| Self { root: root.components().collect(), env: env.clone() }))
            }
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) if error.code() == ErrorCode::Owner => {
                let root = dir.ancestors().find(|above| above.join(".git").exists()).unwrap_or(dir);
                Err(ChangeError::Owner(root.to_owned()))
            }
            Err(error) => Err(error.into()),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Opens the repository with libgit2. Each operation does so itself, as threads cannot share a handle.
    pub(crate) fn open(&self) -> Result<git2::Repository> {
        Ok(git2::Repository::open(&self.root)?)
    }

    fn program(&self) -> Git {
        program::at(&self.root, &self.env)
    }

    /// Returns the id of the commit that is checked out, or `None` before the first commit.
    pub fn head_commit(&self) -> Option<String> {
        Some(self.open().ok()?.refname_to_id("HEAD").ok()?.to_string())
    }

    /// Returns the branch that is checked out, even if it has no commit yet.
    pub fn branch(&self) -> Option<String> {
        base::current_branch(&self.open().ok()?)
    }

    pub fn last_author(&self) -> Option<String> {
        let git = self.open().ok()?;
        let commit = git.head().ok()?.peel_to_commit().ok()?;
        Some(visor_host::text(commit.author().name_bytes()))
    }

    pub fn remote_urls(&self) -> Vec<String> {
        let mut urls = Vec::new();
        if let Ok(config) = self.open().and_then(|git| Ok(git.config()?))
            && let Ok(mut entries) = config.entries(Some(r"^remote\..*\.url$"))
        {
            while let Some(Ok(entry)) = entries.next() {
                urls.push(visor_host::text(entry.value_bytes()));
            }
        }
        urls
    }

    /// True if git tracks the file at `path`, which is relative to the top of the working tree.
    pub fn tracks(&self, path: &str) -> Result<bool> {
        let git = self.open()?;
        let Some(index) = if_supported(&git, git.index())? else {
            let pathspec = format!(":(literal){path}");
            return Ok(!self.program().output_blocking(&["ls-files", "--", &pathspec])?.is_empty());
        };
        // The index lists a file with a merge conflict at stages 1 to 3, and any other file at stage 0.
        let inside = visor_host::join_path("", path)?;
        Ok(!inside.is_empty() && (0..=3).any(|stage| index.get_path(Path::new(&inside), stage).is_some()))
    }

    /// True if `file`, an absolute path, is in the working tree and git ignores it.
    pub fn ignores(&self, file: &Path) -> bool {
        let inside = visor_host::real_path(file)
            .ok()
            .and_then(|it| Some(it.strip_prefix(&self.root).ok()?.to_owned()));
        let inside = inside.filter(|path| !path.starts_with(".git"));
        inside.is_some_and(|path| self.open().is_ok_and(|git| git.is_path_ignored(path).unwrap_or(false)))
    }

    /// True if the clone has the commit, so that it can be read without a fetch.
    pub fn has_commit(&self, revision: &str) -> bool {
        self.open().is_ok_and(|git| resolve(&git, revision).is_ok())
    }

    /// Compares the working tree, untracked files included, with its merge base with `base`.
    ///
    /// Without `base`, the default branch is used.
    pub fn local_change(&self, base: Option<&str>) -> Result<WorkingTreeChange> {
        let git = self.open()?;
        let base = base::choose(&git, base)?;
        let by_libgit2 =
            if is_sparse(&git) { None } else { if_supported(&git, diff::working_tree(&git, base.commit))? };
        let mut change = match by_libgit2 {
            Some(change) => change,
            None => {
                let change = program::working_tree(&self.program(), &git, base.commit)?;
                diff::reveal_text(change, &*self.files_at_or_none(base.commit)?, &Folder::new(&self.root))?
            }
        };
        change.omitted = base.caveat;
        let history = History {
            repository: self.clone(),
            head: git.refname_to_id("HEAD").ok(),
            base: base.commit,
            includes_index: true,
        };
        Ok(WorkingTreeChange { change, base: base.name, head: base::head_name(&git), history })
    }

    /// Returns the id of the commit where `head` branched off from `base`.
    pub fn merge_base(&self, base: &str, head: &str) -> Result<String> {
        let git = self.open()?;
        Ok(base::merge_base(&git, (base, resolve(&git, base)?), (head, resolve(&git, head)?))?.to_string())
    }

    /// Returns the commits that `head` has and `base` lacks.
    pub fn history(&self, base: &str, head: &str) -> Result<History> {
        let git = self.open()?;
        let (base, head) = (Some(resolve(&git, base)?), Some(resolve(&git, head)?));
        Ok(History { repository: self.clone(), head, base, includes_index: false })
    }

    /// Fills in the lines of the text files that git took for binary. `change` is the diff that the `git`
    /// program printed for the commits `from` and `to`.
    pub fn with_text_revealed(&self, change: Change, from: &str, to: &str) -> Result<Change> {
        Ok(diff::reveal_text(change, &*self.files_at(from)?, &*self.files_at(to)?)?)
    }

    /// Returns the files of a commit, which are read from git's objects without a checkout.
    pub fn files_at(&self, revision: &str) -> Result<Arc<dyn FileSource>> {
        let git = self.open()?;
        let tree = git.find_commit(resolve(&git, revision)?)?.tree_id();
        Ok(Arc::new(TreeFiles { git: git.into(), program: self.program(), tree }))
    }

    fn files_at_or_none(&self, commit: Option<Oid>) -> Result<Arc<dyn FileSource>> {
        match commit {
            Some(commit) => self.files_at(&commit.to_string()),
            None => Ok(Arc::new(MemoryFiles::default())),
        }
    }

    /// Returns the commit that [`Repository::local_change`] compares with, or `None` before the first commit.
    pub fn local_base(&self, base: Option<&str>) -> Result<Option<String>> {
        Ok(base::choose(&self.open()?, base)?.commit.map(|commit| commit.to_string()))
    }

    /// Returns the commits since the last tag or, if `HEAD` itself is tagged, since the tag before.
    pub fn commits_since_last_tag(&self) -> Result<Release> {
        Ok(release::read(&self.open()?)?)
    }
}

pub(crate) fn resolve(git: &git2::Repository, revision: &str) -> Result<Oid> {
    let commit = git.revparse_single(revision).and_then(|object| object.peel_to_commit());
    commit.map(|commit| commit.id()).map_err(|_| ChangeError::UnknownRevision(revision.to_owned()))
}

/// True for a sparse checkout. libgit2 cannot diff one, as it reports the omitted files as deleted.
fn is_sparse(git: &git2::Repository) -> bool {
    git.config().and_then(|config| config.get_bool("core.sparseCheckout")).unwrap_or(false)
}

/// Returns `None` if libgit2 failed on something that the `git` program can read: the missing objects of a
/// partial clone, or a split or sparse index. The caller then runs git instead.
pub(crate) fn if_supported<T>(git: &git2::Repository, result: Result<T, git2::Error>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.class() == git2::ErrorClass::Index => Ok(None),
        Err(error) if error.code() == ErrorCode::NotFound && is_partial(git) => {
            tracing::warn!("this partial clone lacks files of the change, so git is fetching them");
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}

pub(crate) fn is_partial(git: &git2::Repository) -> bool {
    let has_promisor =
        |config: git2::Config| Ok(config.entries(Some(r"^remote\..*\.promisor$"))?.next().is_some());
    git.config().and_then(has_promisor).unwrap_or(false)
}
