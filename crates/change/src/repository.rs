//! The user's git repository, which is only ever read.

mod base;
mod diff;
mod history;
pub(crate) mod program;
mod release;
mod renames;
#[cfg(test)]
mod tests;
mod tree_files;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::{ErrorCode, Oid};
use visor_host::{Environment, FileSource, Folder, Git, MemoryFiles};

pub use self::history::{History, Revision};
pub use self::release::{CommitSummary, Release};
use self::tree_files::TreeFiles;
use crate::{Change, ChangeError};

/// A git repository with a working tree.
#[derive(Debug, Clone)]
pub struct Repository {
    root: PathBuf,
    /// The environment for the `git` program, which reads what libgit2 cannot.
    pub(crate) env: Environment,
}

/// The working tree, compared with where its branch began.
#[derive(Debug, Clone)]
pub struct LocalChange {
    pub change: Change,
    /// The name of what it was compared with, such as `origin/main`.
    pub base: String,
    /// The branch's name, or `HEAD` when none is checked out.
    pub head: String,
    /// The commits since the base, and the index.
    pub history: History,
}

/// Lets this process open repositories that another user owns, as a container's mounted checkout is.
///
/// Call it at start-up, before another thread can be opening a repository.
#[allow(unsafe_code)]
pub fn trust_any_owner() -> Result<(), ChangeError> {
    // SAFETY: this stores one flag in libgit2, and the caller does so before any thread reads it.
    Ok(unsafe { git2::opts::set_verify_owner_validation(false) }?)
}

impl Repository {
    #[deprecated(note = "use Repository::containing(dir, &env), with the environment that Visor was given")]
    pub fn discover(dir: impl AsRef<Path>) -> Result<Option<Self>, ChangeError> {
        Self::containing(dir, &Environment::from_process())
    }

    /// Returns the repository whose working tree contains `dir`, if there is one. The `git` program gets
    /// `env` when it has to read a partial or sparse clone.
    pub fn containing(dir: impl AsRef<Path>, env: &Environment) -> Result<Option<Self>, ChangeError> {
        let dir = dir.as_ref();
        let no_ceilings: [&Path; 0] = [];
        match git2::Repository::open_ext(dir, git2::RepositoryOpenFlags::empty(), no_ceilings) {
            // Collecting the components drops libgit2's final slash.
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

    /// The top of the working tree.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A handle of git2's cannot be shared between threads, so each operation opens its own.
    pub(crate) fn open(&self) -> Result<git2::Repository, ChangeError> {
        Ok(git2::Repository::open(&self.root)?)
    }

    fn program(&self) -> Git {
        program::at(&self.root, &self.env)
    }

    /// The id of the commit that is checked out; nothing before the first commit.
    pub fn head_commit(&self) -> Option<String> {
        Some(self.open().ok()?.refname_to_id("HEAD").ok()?.to_string())
    }

    /// The branch that is checked out, even one with no commit yet.
    pub fn branch(&self) -> Option<String> {
        base::current_branch(&self.open().ok()?)
    }

    /// The name of the last commit's author.
    pub fn last_author(&self) -> Option<String> {
        let git = self.open().ok()?;
        let commit = git.head().ok()?.peel_to_commit().ok()?;
        Some(visor_host::text(commit.author().name_bytes()))
    }

    /// The addresses of its remotes.
    pub fn remote_urls(&self) -> Vec<String> {
        let mut urls = Vec::new();
        let read = self.open().and_then(|git| {
            let config = git.config()?;
            let entries = config.entries(Some(r"^remote\..*\.url$"))?;
            Ok(entries.for_each(|entry| urls.push(visor_host::text(entry.value_bytes())))?)
        });
        read.map(|()| urls).unwrap_or_default()
    }

    /// Whether the index has a file at `path`, which starts at the top of the working tree.
    pub fn tracks(&self, path: &str) -> Result<bool, ChangeError> {
        let git = self.open()?;
        let Some(index) = usable(&git, git.index())? else {
            let pathspec = format!(":(literal){path}");
            return Ok(!self.program().output_blocking(&["ls-files", "--", &pathspec])?.is_empty());
        };
        // A file in conflict is at the later stages only.
        let inside = visor_host::join_path("", path)?;
        Ok(!inside.is_empty() && (0..=3).any(|stage| index.get_path(Path::new(&inside), stage).is_some()))
    }

    /// Whether the commit is here, so that it can be read without a fetch.
    pub fn has_commit(&self, revision: &str) -> bool {
        self.open().is_ok_and(|git| resolve(&git, revision).is_ok())
    }

    /// The working tree, untracked files included, against its merge base with `base`.
    ///
    /// Without `base`, the default branch is used.
    pub fn local_change(&self, base: Option<&str>) -> Result<LocalChange, ChangeError> {
        let git = self.open()?;
        let head = base::current_branch(&git).unwrap_or_else(|| "HEAD".to_owned());
        let base = base::choose(&git, base, &head)?;
        let in_process =
            if is_sparse(&git) { None } else { usable(&git, diff::working_tree(&git, base.commit))? };
        let mut change = in_process.map_or_else(|| self.working_tree_by_program(&git, base.commit), Ok)?;
        change.omitted = base.caveat;
        let history = History {
            repository: self.clone(),
            head: git.refname_to_id("HEAD").ok(),
            base: base.commit,
            includes_index: true,
        };
        Ok(LocalChange { change, base: base.name, head, history })
    }

    fn working_tree_by_program(
        &self,
        git: &git2::Repository,
        base: Option<Oid>,
    ) -> Result<Change, ChangeError> {
        let mut change = program::working_tree(&self.program(), git, base)?;
        diff::reveal_text(&mut change, &*self.files_at_or_none(base)?, &Folder::new(&self.root))?;
        Ok(change)
    }

    /// What `head` changed since its merge base with `base`, as a pull request shows it.
    pub fn between(&self, base: &str, head: &str) -> Result<Change, ChangeError> {
        let git = self.open()?;
        let (from, to) = (self.merge_base(base, head)?, resolve(&git, head)?);
        let from_id = resolve(&git, &from)?;
        match usable(&git, diff::commits(&git, from_id, to))? {
            Some(change) => Ok(change),
            None => self.with_text_revealed(program::commits(&self.program(), from_id, to)?, &from, head),
        }
    }

    /// The id of the commit where `head` left `base`.
    pub fn merge_base(&self, base: &str, head: &str) -> Result<String, ChangeError> {
        let git = self.open()?;
        Ok(base::merge_base(&git, (base, resolve(&git, base)?), (head, resolve(&git, head)?))?.to_string())
    }

    /// The commits of `head` that `base` lacks.
    pub fn history(&self, base: &str, head: &str) -> Result<History, ChangeError> {
        let git = self.open()?;
        let (base, head) = (Some(resolve(&git, base)?), Some(resolve(&git, head)?));
        Ok(History { repository: self.clone(), head, base, includes_index: false })
    }

    /// `change`, which the `git` program printed for two commits, with the lines of every text file.
    pub fn with_text_revealed(
        &self,
        mut change: Change,
        from: &str,
        to: &str,
    ) -> Result<Change, ChangeError> {
        diff::reveal_text(&mut change, &*self.files_at(from)?, &*self.files_at(to)?)?;
        Ok(change)
    }

    /// The files of a commit, read from git's objects without checking them out.
    pub fn files_at(&self, revision: &str) -> Result<Arc<dyn FileSource>, ChangeError> {
        let git = self.open()?;
        let tree = git.find_commit(resolve(&git, revision)?)?.tree_id();
        Ok(Arc::new(TreeFiles::new(git, self.program(), tree)))
    }

    fn files_at_or_none(&self, commit: Option<Oid>) -> Result<Arc<dyn FileSource>, ChangeError> {
        match commit {
            Some(commit) => self.files_at(&commit.to_string()),
            None => Ok(Arc::new(MemoryFiles::default())),
        }
    }

    /// The id of the commit that [`Repository::local_change`] compares with; nothing before the first commit.
    pub fn local_base(&self, base: Option<&str>) -> Result<Option<String>, ChangeError> {
        let git = self.open()?;
        let head = base::current_branch(&git).unwrap_or_else(|| "HEAD".to_owned());
        Ok(base::choose(&git, base, &head)?.commit.map(|commit| commit.to_string()))
    }

    /// The commits since the last tag. When `HEAD` itself is tagged, since the tag before.
    pub fn commits_since_last_tag(&self) -> Result<Release, ChangeError> {
        Ok(release::read(&self.open()?)?)
    }
}

pub(crate) fn resolve(git: &git2::Repository, revision: &str) -> Result<Oid, ChangeError> {
    let commit = git.revparse_single(revision).and_then(|object| object.peel_to_commit());
    commit.map(|commit| commit.id()).map_err(|_| ChangeError::UnknownRevision(revision.to_owned()))
}

/// libgit2 takes the files that a sparse checkout leaves out for deleted ones.
fn is_sparse(git: &git2::Repository) -> bool {
    git.config().and_then(|config| config.get_bool("core.sparseCheckout")).unwrap_or(false)
}

/// Gives nothing when libgit2 failed on what the `git` program can read: a partial clone's missing
/// objects, or a split or sparse index.
pub(crate) fn usable<T>(
    git: &git2::Repository,
    result: Result<T, git2::Error>,
) -> Result<Option<T>, ChangeError> {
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
