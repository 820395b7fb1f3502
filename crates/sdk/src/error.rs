//! Why a run could not begin.

use std::path::PathBuf;
use std::sync::Arc;

use visor_change::ChangeError;
use visor_config::LoadError;
use visor_engine::PlanError;

/// Why a run could not begin. A step that fails is no error: it is part of the
/// [`RunResult`](crate::RunResult).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The configuration cannot be read, or has mistakes.
    #[error(transparent)]
    Config(#[from] LoadError),
    /// The steps to run cannot be selected, for example because a named step does not exist.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// The change that was asked for cannot be read, as when its base is an unknown revision.
    #[error(transparent)]
    Change(#[from] LocalChangeError),
}

/// Why the local change cannot be read.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum LocalChangeError {
    /// This directory is not in a git repository.
    #[error("{0} is not in a git repository; give the change with --diff")]
    NoRepository(PathBuf),
    /// A path that the run is limited to is neither on disk nor part of the change.
    #[error("{0} is no file or folder, and the change deletes none of that name")]
    NoSuchPath(PathBuf),
    /// A path that the run is limited to lies outside the project.
    #[error("{0} is outside the repository; start Visor in the one that holds it")]
    OutsideProject(PathBuf),
    /// A glob that the run is limited to is invalid, for this reason.
    #[error("{0}")]
    Glob(String),
    /// Git cannot read the repository, or cannot compare the revisions.
    #[error(transparent)]
    Git(Arc<ChangeError>),
}

impl From<ChangeError> for LocalChangeError {
    fn from(error: ChangeError) -> Self {
        Self::Git(Arc::new(error))
    }
}
