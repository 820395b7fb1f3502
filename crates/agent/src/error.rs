use std::io;
use std::path::PathBuf;

use visor::{LoadError, PlanError};
use visor_host::{GitError, GitFailure};

/// Why an agent's work failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run `{0}`; install it, or use --agent builtin with a model key")]
    NotInstalled(PathBuf),
    #[error(transparent)]
    Model(visor_ai::AiError),
    /// A step could not do its work. `exit_code` is that of its program, if it ran one.
    #[error("{step}: {message}")]
    StepFailed { step: String, message: String, exit_code: Option<u8> },
    /// A step was skipped or cancelled, or a rule rejected its result.
    #[error("{detail}")]
    StepNotPassed { detail: String },
    #[error("the step `{0}` did not run")]
    StepMissing(&'static str),
    #[error(
        "nothing was pushed and no patch was written, since either would lack part of the fix; \
         commit and push it yourself from the clone, submodules first:\n  {}",
        parts.join("\n  ")
    )]
    IncompletePatch { parts: Vec<String> },
    #[error("{}", .0.render(false))]
    Config(#[from] LoadError),
    #[error(transparent)]
    Template(#[from] visor_expr::ExprError),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Git(GitError),
    #[error("cannot write in the temporary folder: {0}")]
    TemporaryFolder(#[from] io::Error),
    #[error("interrupted")]
    Interrupted,
}

impl From<GitError> for Error {
    fn from(error: GitError) -> Self {
        if matches!(error.cause, GitFailure::Cancelled) { Self::Interrupted } else { Self::Git(error) }
    }
}
