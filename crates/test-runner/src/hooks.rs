//! Runs the shell commands before and after cases, and checks a case's `requires`.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use visor::{CancellationToken, Environment};
use visor_host::{Process, ProcessEnding, ProcessError};

const DEFAULT_TIMEOUT_MS: u64 = 30_000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct SuiteHooks {
    pub before_all: Option<Hook>,
    pub after_all: Option<Hook>,
    pub before_each: Option<Hook>,
    pub after_each: Option<Hook>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct CaseHooks {
    pub before: Option<Hook>,
    pub after: Option<Hook>,
}

#[derive(Deserialize)]
pub(crate) struct Hook {
    exec: String,
    timeout: Option<u64>,
}

/// Why a hook failed. `stderr` is a colon and the command's standard error, or empty if there was none.
#[derive(Debug, thiserror::Error)]
pub(crate) enum HookError {
    #[error(transparent)]
    CannotStart(#[from] ProcessError),
    #[error("it exited with {code}{stderr}")]
    Exited { code: i32, stderr: String },
    #[error("it timed out after {millis} ms{stderr}")]
    TimedOut { millis: u64, stderr: String },
    #[error("it was interrupted{stderr}")]
    Interrupted { stderr: String },
    #[error("it wrote more than 64 MB{stderr}")]
    TooMuchOutput { stderr: String },
}

impl Hook {
    pub async fn run(
        &self,
        dir: &Path,
        env: &Environment,
        cancel: &CancellationToken,
    ) -> Result<(), HookError> {
        let millis = self.timeout.filter(|millis| *millis > 0).unwrap_or(DEFAULT_TIMEOUT_MS);
        let process =
            Process::shell(&self.exec).dir(dir).env(env.clone()).timeout(Duration::from_millis(millis));
        let output = process.run(cancel).await?;
        let stderr = match visor_host::text(&output.stderr).trim() {
            "" => String::new(),
            text => format!(": {text}"),
        };
        match output.ending {
            ProcessEnding::Exited(0) => Ok(()),
            ProcessEnding::Exited(code) => Err(HookError::Exited { code, stderr }),
            ProcessEnding::TimedOut => Err(HookError::TimedOut { millis, stderr }),
            ProcessEnding::Cancelled => Err(HookError::Interrupted { stderr }),
            ProcessEnding::TooMuchOutput => Err(HookError::TooMuchOutput { stderr }),
        }
    }
}

/// True if `requirement` names this operating system, or a program that is installed.
pub(crate) fn is_met(requirement: &str, env: &Environment, dir: &Path) -> bool {
    match requirement.to_lowercase().as_str() {
        "linux" => cfg!(target_os = "linux"),
        "darwin" => cfg!(target_os = "macos"),
        "windows" => cfg!(windows),
        _ => env.find_program(requirement, dir).is_some(),
    }
}
