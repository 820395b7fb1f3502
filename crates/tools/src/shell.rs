//! Renders and runs shell commands, for steps and tools alike.

use std::path::{Path, PathBuf};
use std::time::Duration;

use visor_change::{PrivateFiles, Repository};
use visor_engine::{Failure, FailureKind, Job, StepError};
use visor_expr::Context;
use visor_host::{Environment, Process, ProcessEnding, ProcessOutput, text};

/// The most lines and characters of a failed command's output that an error message quotes.
const QUOTED_LINES: usize = 20;
const QUOTED_CHARS: usize = 2000;

/// A shell command as the configuration gives it. `exec`, `stdin` and `dir` are Liquid templates.
#[derive(Default)]
pub struct ShellCommand<'a> {
    pub exec: &'a str,
    pub stdin: Option<&'a str>,
    pub dir: Option<&'a str>,
    /// Environment variables that are added to the step's.
    pub env: Environment,
    /// A time limit for this command alone. The step's own limit applies as well.
    pub timeout: Option<Duration>,
}

/// The exit code and the output of a command that ran to its end.
pub struct Exit {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl ShellCommand<'_> {
    pub async fn run(self, job: &Job, context: &Context) -> Result<Exit, StepError> {
        let script = job.evaluator().render_shell(self.exec, context).await;
        let script = script.map_err(|error| job.invalid_key("exec", &error))?;
        let (dir, env) = rendered_dir_and_env(job, self.dir, context).await?;
        let mut process = Process::shell(script).dir(dir).env(env.with(self.env.iter()));
        if let Some(liquid) = self.stdin {
            process = process.stdin(job.render("stdin", liquid, context).await?);
        }
        run(job, process, self.timeout.unwrap_or(Duration::MAX)).await
    }
}

/// Like [`dir_and_env`], for a `working_directory` that is a Liquid template.
pub async fn rendered_dir_and_env(
    job: &Job,
    liquid: Option<&str>,
    context: &Context,
) -> Result<(PathBuf, Environment), StepError> {
    const KEY: &str = "working_directory";
    let Some(liquid) = liquid else { return dir_and_env(job, KEY, None).await };
    dir_and_env(job, KEY, Some(&job.render(KEY, liquid, context).await?)).await
}

/// Returns the directory and the environment in which the step's programs run. `asked` overrides the
/// directory, and `key` is the configuration key that it came from, for the error message.
pub async fn dir_and_env(
    job: &Job,
    key: &str,
    asked: Option<&str>,
) -> Result<(PathBuf, Environment), StepError> {
    let (mut dir, env) = job.program_setting().await?;
    mask_private_files(job).await?;
    if let Some(asked) = asked {
        dir.push(in_workspace(Path::new(asked.trim()), &job.roots().await));
        if !dir.is_dir() {
            return Err(job.invalid_key(key, &format!("{asked} is not a directory")).into());
        }
    }
    Ok((dir, env))
}

/// Registers the values in the user's `.env` files as secrets, because a program may read and print them.
async fn mask_private_files(job: &Job) -> Result<(), Failure> {
    let (redactor, dir, env) = (job.redactor().clone(), job.start_dir().to_owned(), job.run_env().clone());
    let learn = move || {
        let private_files = || PrivateFiles::of(Repository::containing(&dir, &env).ok().flatten());
        redactor.add_folder(&dir, || private_files().variables(&dir));
    };
    tokio::task::spawn_blocking(learn).await.map_err(|error| job.invalid_key("exec", &error))
}

/// Maps an absolute path in the user's repository to the same place in the workspace's copy, which is the
/// first of `roots`. Any other path is returned unchanged.
fn in_workspace(path: &Path, roots: &[PathBuf]) -> PathBuf {
    let real = if path.is_absolute() { visor_host::real_path(path).ok() } else { None };
    let copy = real.and_then(|real| {
        let inside = roots.iter().find_map(|root| real.strip_prefix(root).ok())?;
        Some(roots[0].join(inside))
    });
    // The copy lacks the folder if the path leads into a workspace that itself lies in the repository.
    copy.filter(|copy| copy.is_dir()).unwrap_or_else(|| path.to_owned())
}

/// Runs `shell` until it exits. Running out of time, or being stopped, is an error.
pub async fn run(job: &Job, shell: Process, time_limit: Duration) -> Result<Exit, StepError> {
    let output = shell.timeout(time_limit).run(job.cancellation()).await;
    Exit::of(output.map_err(|error| job.invalid_key("exec", &error))?, "command", time_limit)
}

impl Exit {
    /// Decodes the output of a process that exited. Otherwise fails with a rule id like `<family>/timeout`.
    pub fn of(output: ProcessOutput, family: &str, time_limit: Duration) -> Result<Self, StepError> {
        let problem = match output.ending {
            ProcessEnding::Exited(code) => {
                return Ok(Self { code, stdout: text(&output.stdout), stderr: text(&output.stderr) });
            }
            ProcessEnding::TimedOut => {
                let message = format!("timed out after {} ms", time_limit.as_millis());
                return Err(Failure::new(FailureKind::Timeout, format!("{family}/timeout"), message).into());
            }
            ProcessEnding::Cancelled => "the command was stopped",
            ProcessEnding::TooMuchOutput => {
                "the command printed more than the output limit of 64 MB; send the rest to a file"
            }
        };
        Err(StepError::execution(format!("{family}/execution_error"), problem))
    }

    /// Describes the failure for an error message: the exit code, and the end of the output.
    pub fn failure_text(&self) -> String {
        // Test runners put their failures on standard output, and compilers on standard error.
        let output = [self.stdout.trim(), self.stderr.trim()].into_iter().filter(|text| !text.is_empty());
        match output.map(tail).collect::<Vec<_>>().join("\n") {
            output if output.is_empty() => format!("exited with code {}", self.code),
            output => format!("exited with code {}: {output}", self.code),
        }
    }
}

/// Returns the last lines of `text`. It cuts between words, because half a secret would escape masking.
pub fn tail(text: &str) -> String {
    let by_lines = text.rmatch_indices('\n').nth(QUOTED_LINES - 1).map_or(0, |(position, _)| position);
    let by_length = text.char_indices().rev().nth(QUOTED_CHARS).map_or(0, |(position, _)| position);
    match by_lines.max(by_length) {
        0 => text.to_owned(),
        start => format!("…{}", text[start..].trim_start_matches(|c: char| !c.is_whitespace())),
    }
}
