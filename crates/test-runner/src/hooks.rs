//! The commands around cases, and what a case `requires` of the machine.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use visor::{CancellationToken, Environment};
use visor_host::{Process, ProcessEnding};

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

impl Hook {
    /// The error says how the command ended, and what it wrote to standard error.
    pub async fn run(&self, dir: &Path, env: &Environment, cancel: &CancellationToken) -> Result<(), String> {
        let millis = self.timeout.filter(|millis| *millis > 0).unwrap_or(DEFAULT_TIMEOUT_MS);
        let process =
            Process::shell(&self.exec).dir(dir).env(env.clone()).timeout(Duration::from_millis(millis));
        let output = process.run(cancel).await.map_err(|error| error.to_string())?;
        let ending = match output.ending {
            ProcessEnding::Exited(0) => return Ok(()),
            ProcessEnding::Exited(code) => format!("it exited with {code}"),
            ProcessEnding::TimedOut => format!("it timed out after {millis} ms"),
            ProcessEnding::Cancelled => "it was interrupted".to_owned(),
            ProcessEnding::TooMuchOutput => "it wrote more than 64 MB".to_owned(),
        };
        Err(match visor_host::text(&output.stderr).trim() {
            "" => ending,
            complaint => format!("{ending}: {complaint}"),
        })
    }
}

/// Whether this is the system called `requirement`, or has a program of that name.
pub(crate) fn is_met(requirement: &str, env: &Environment, dir: &Path) -> bool {
    match requirement.to_lowercase().as_str() {
        "linux" => cfg!(target_os = "linux"),
        "darwin" => cfg!(target_os = "macos"),
        "windows" => cfg!(windows),
        _ => env.find_program(requirement, dir).is_some(),
    }
}
