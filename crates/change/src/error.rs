//! The errors of reading a change and of creating a workspace.

use std::io;
use std::path::{Path, PathBuf};

use visor_host::{GitError, GitFailure};

pub(crate) type Result<T, E = ChangeError> = std::result::Result<T, E>;

/// A failure to read a change or to make a workspace.
#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error("line {line} of the diff: {problem}")]
    Diff { line: usize, problem: String },
    #[error("`{0}` is not a branch, tag or commit of this repository; check the name, or fetch it first")]
    UnknownRevision(String),
    #[error(
        "this shallow clone lacks the commit where `{head}` left `{base}`; run `git fetch --unshallow` \
         (in GitHub Actions, check out with `fetch-depth: 0`), or give the change with --diff"
    )]
    Shallow { base: String, head: String },
    #[error(
        "this shallow clone lacks the commits before {0}; run `git fetch --unshallow` \
         (in GitHub Actions, check out with `fetch-depth: 0`)"
    )]
    CutOff(String),
    #[error("`{head}` and `{base}` have no commit in common; name another base with --base")]
    Unrelated { base: String, head: String },
    #[error("{0} has a merge conflict, so nothing can be committed yet; resolve it, and stage the file")]
    Unmerged(String),
    #[error(
        "the repository at {0} belongs to another user; if you trust it, run \
         `git config --global --add safe.directory {0}`"
    )]
    Owner(PathBuf),
    #[error("cannot read the git repository: {}", .0.message())]
    Git(git2::Error),
    #[error("`git {}` failed: {}", .0.command, explain(&.0.cause))]
    Program(GitError),
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Files(#[from] visor_host::FileError),
}

impl From<git2::Error> for ChangeError {
    fn from(error: git2::Error) -> Self {
        Self::Git(error)
    }
}

impl From<GitError> for ChangeError {
    fn from(error: GitError) -> Self {
        Self::Program(error)
    }
}

fn explain(failure: &GitFailure) -> String {
    match failure {
        GitFailure::NotStarted(error) => format!("{}; is git installed?", error.cause),
        other => other.to_string(),
    }
}

/// Returns a function for `map_err` that adds the action and the path to an I/O error.
pub(crate) fn failed_to(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> ChangeError {
    move |cause| ChangeError::Io { action, path: path.to_owned(), cause }
}
