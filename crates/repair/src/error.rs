//! Why a command failed, and its exit code.

use visor_host::GitError;

/// What a shell reports for a program that it cannot find.
const NOT_STARTED: u8 = 127;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command cannot start as it was given.
    #[error("{0}")]
    Usage(String),
    /// The command started, and could not finish.
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    GitHub(#[from] visor_github::Error),
    #[error(transparent)]
    Agent(#[from] visor_agent::Error),
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Usage(_) => 2,
            Self::Agent(visor_agent::Error::NotInstalled(_)) => NOT_STARTED,
            Self::Agent(visor_agent::Error::StepFailed { exit_code: Some(code), .. }) => *code,
            _ => 1,
        }
    }

    pub(crate) fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }
}

impl From<GitError> for Error {
    fn from(error: GitError) -> Self {
        Self::Agent(error.into())
    }
}
