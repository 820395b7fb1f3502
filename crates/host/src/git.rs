//! The one way in which Visor runs the `git` program.
//!
//! Every command has a timeout, a process group of its own, and only the environment that it is given.
//! It runs no hooks and asks no questions on the terminal.

#[cfg(test)]
mod tests;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::{Environment, OUTPUT_LIMIT, Process, ProcessEnding, ProcessError, ProcessOutput, Secret, text};

/// Variables that point git at a repository, whatever the current directory is. Git sets them for hooks,
/// so Visor may have inherited them. A program that is to work in another repository must not get them.
pub const GIT_LOCATION_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];

/// The time limit of one git command, long enough to clone a very large repository.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60 * 60);

const VARIABLES: [(&str, &str); 3] = [
    // Never prompt: git is in a background process group, so reading the terminal would suspend it.
    ("GIT_TERMINAL_PROMPT", "0"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    // Otherwise some commands that only read would still refresh the index on disk.
    ("GIT_OPTIONAL_LOCKS", "0"),
];
const SETTINGS: [&str; 4] = [
    // Otherwise a repository could make git run its own programs, as hooks or as a file monitor.
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    // Git then escapes the file names that it prints, so names that are not UTF-8 survive decoding.
    "core.quotePath=true",
    // A split index would be written into the repository even when a temporary index is in use.
    "core.splitIndex=false",
];
/// Turns off git's garbage collection, which would delete commits that were fetched without a ref.
const NO_MAINTENANCE: [&str; 2] = ["gc.auto=0", "maintenance.auto=false"];
/// Keeps git's maintenance in the foreground. In the background it would be killed half-way when git exits.
const FOREGROUND_MAINTENANCE: [&str; 2] = ["gc.autoDetach=false", "maintenance.autoDetach=false"];

/// A git credential helper that reads the login from the environment, so no argument, URL or file holds it.
const CREDENTIAL_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$VISOR_GIT_USER" "$VISOR_GIT_PASSWORD"; }; f"#;

/// Runs git commands in one directory.
#[derive(Debug, Clone)]
pub struct Git {
    dir: PathBuf,
    env: Environment,
    /// Each is `key=value`. They are passed with `-c`, which outranks the settings in inherited variables.
    settings: Vec<String>,
    maintenance: [&'static str; 2],
    timeout: Duration,
    output_limit: usize,
    cancel: CancellationToken,
}

impl Git {
    /// Commands will run in `dir`, with `env` apart from the [`GIT_LOCATION_VARIABLES`].
    pub fn new(dir: impl Into<PathBuf>, env: &Environment) -> Self {
        Self {
            dir: dir.into(),
            env: env.without(|name| GIT_LOCATION_VARIABLES.contains(&name)).with(VARIABLES),
            settings: SETTINGS.map(String::from).into(),
            maintenance: NO_MAINTENANCE,
            timeout: DEFAULT_TIMEOUT,
            output_limit: OUTPUT_LIMIT,
            cancel: CancellationToken::new(),
        }
    }

    /// Returns a copy whose commands run in `dir`.
    pub fn at(&self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), ..self.clone() }
    }

    /// Returns a copy with more environment variables, which may include the [`GIT_LOCATION_VARIABLES`].
    pub fn with_env<K: Into<String>, V: Into<String>>(
        &self,
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        Self { env: self.env.with(variables), ..self.clone() }
    }

    /// Adds a git setting, which outranks those in configuration files.
    pub fn setting(mut self, key: &str, value: &str) -> Self {
        self.settings.push(format!("{key}={value}"));
        self
    }

    /// Signs in to the server at `origin`, such as `https://github.com`. No other server gets the password.
    pub fn login(self, origin: &str, user: &str, password: &Secret) -> Self {
        let helper = format!("credential.{origin}.helper");
        self.with_env([("VISOR_GIT_USER", user), ("VISOR_GIT_PASSWORD", password.expose())])
            // The empty value switches off the user's own helpers, which would store the password.
            .setting(&helper, "")
            .setting(&helper, CREDENTIAL_HELPER)
    }

    /// Lets git pack and prune the repository, which suits one that Visor keeps between runs.
    pub fn allow_maintenance(self) -> Self {
        Self { maintenance: FOREGROUND_MAINTENANCE, ..self }
    }

    /// Sets how long each command may take. The default is an hour.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Lets a command print more than [`OUTPUT_LIMIT`] bytes.
    pub fn unlimited_output(self) -> Self {
        Self { output_limit: usize::MAX, ..self }
    }

    pub fn cancel_on(self, cancel: &CancellationToken) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    /// Runs a command, and returns what it printed as trimmed text. `args` starts with the subcommand.
    pub async fn run(&self, args: &[&str]) -> Result<String, GitError> {
        Ok(text(&self.output(args).await?).trim().to_owned())
    }

    /// Runs a command, and returns exactly the bytes that it printed.
    pub async fn output(&self, args: &[&str]) -> Result<Vec<u8>, GitError> {
        self.stdout_of(args, self.process(args).run(&self.cancel).await)
    }

    /// Like [`Self::output`], with `input` as the command's standard input.
    pub async fn feed(&self, args: &[&str], input: impl Into<Vec<u8>>) -> Result<Vec<u8>, GitError> {
        self.stdout_of(args, self.process(args).stdin(input).run(&self.cancel).await)
    }

    /// Like [`Self::output`], for callers that are not asynchronous.
    pub fn output_blocking(&self, args: &[&str]) -> Result<Vec<u8>, GitError> {
        self.stdout_of(args, self.process(args).run_blocking(&self.cancel))
    }

    fn process(&self, args: &[&str]) -> Process {
        let settings = self.settings.iter().map(String::as_str).chain(self.maintenance);
        let options = settings.flat_map(|setting| ["-c", setting]);
        Process::program("git", options.chain(args.iter().copied()))
            .dir(&self.dir)
            .env(self.env.clone())
            .timeout(self.timeout)
            .output_limit(self.output_limit)
    }

    fn stdout_of(
        &self,
        args: &[&str],
        ran: Result<ProcessOutput, ProcessError>,
    ) -> Result<Vec<u8>, GitError> {
        let cause = match ran {
            Err(error) => GitFailure::NotStarted(error),
            Ok(ProcessOutput { ending, stdout, stderr }) => match ending {
                ProcessEnding::Exited(0) => return Ok(stdout),
                ProcessEnding::Exited(code) => {
                    GitFailure::Exited { code, stdout: text(&stdout), stderr: text(&stderr) }
                }
                ProcessEnding::TimedOut => GitFailure::TimedOut(self.timeout),
                ProcessEnding::Cancelled => GitFailure::Cancelled,
                ProcessEnding::TooMuchOutput => GitFailure::TooMuchOutput,
            },
        };
        Err(GitError { command: args.first().copied().unwrap_or_default().to_owned(), cause })
    }
}

#[derive(Debug, thiserror::Error)]
pub struct GitError {
    /// The subcommand, such as `fetch`.
    pub command: String,
    pub cause: GitFailure,
}

impl fmt::Display for GitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            GitFailure::NotStarted(error) => error.fmt(f),
            cause => write!(f, "`git {}` failed: {cause}", self.command),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum GitFailure {
    #[error(transparent)]
    NotStarted(ProcessError),
    #[error("{}", stderr.trim())]
    Exited { code: i32, stdout: String, stderr: String },
    #[error("it took over {} minutes", .0.as_secs() / 60)]
    TimedOut(Duration),
    #[error("the job was cancelled")]
    Cancelled,
    #[error("it wrote over {} MB", OUTPUT_LIMIT >> 20)]
    TooMuchOutput,
}
