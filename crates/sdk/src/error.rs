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
    /// Git cannot compare with the revision given in [`LocalChange::Since`](crate::LocalChange::Since).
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
    /// Git cannot read the repository, or cannot compare the revisions.
    #[error(transparent)]
    Git(Arc<ChangeError>),
}

impl From<ChangeError> for LocalChangeError {
    fn from(error: ChangeError) -> Self {
        Self::Git(Arc::new(error))
    }
}
