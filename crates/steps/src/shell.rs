//! Renders and runs a shell command, for `command` steps and command tools.

use std::path::{Path, PathBuf};
use std::time::Duration;

use visor_change::{PrivateFiles, Repository};
use visor_engine::{Failure, FailureKind, Job, StepError};
use visor_expr::Context;
use visor_host::{Ending, Environment, Process, ProcessOutput, text};

/// How much of a failed command's output its message quotes.
const QUOTED_LINES: usize = 20;
const QUOTED_CHARS: usize = 2000;

/// A command as the configuration has it. `exec`, `stdin` and `dir` are Liquid.
#[derive(Default)]
pub(crate) struct Shell<'a> {
    pub(crate) exec: &'a str,
    pub(crate) stdin: Option<&'a str>,
    pub(crate) dir: Option<&'a str>,
    pub(crate) env: Vec<(String, String)>,
    /// A limit of its own, within the step's.
    pub(crate) timeout: Option<Duration>,
}

/// A command that ran to its end.
pub(crate) struct Exit {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Shell<'_> {
    pub(crate) async fn run(self, job: &Job, context: &Context) -> Result<Exit, StepError> {
        let script = job
            .evaluator()
            .render_shell(self.exec, context)
            .await
            .map_err(|error| job.broken("exec", &error))?;
        let asked = match self.dir {
            Some(liquid) => Some(job.render("working_directory", liquid, context).await?),
            None => None,
        };
        let (dir, env) = setting(job, "working_directory", asked.as_deref()).await?;
        let mut process = Process::shell(script).dir(dir).env(env.with(self.env));
        if let Some(liquid) = self.stdin {
            process = process.stdin(job.render("stdin", liquid, context).await?);
        }
        finish(job, process, self.timeout).await
    }
}

/// The directory and the environment of a program, which the step's `key` may have `asked` to run elsewhere.
pub(crate) async fn setting(
    job: &Job,
    key: &str,
    asked: Option<&str>,
) -> Result<(PathBuf, Environment), StepError> {
    let (mut dir, env) = job.program_setting().await?;
    mask_private_files(job).await?;
    if let Some(asked) = asked {
        dir.push(in_workspace(Path::new(asked.trim()), &job.roots().await));
        if !dir.is_dir() {
            return Err(job.broken(key, &format!("{asked} is not a directory")).into());
        }
    }
    Ok((dir, env))
}

/// A program may read any of the user's `.env` files, and print what it finds there.
async fn mask_private_files(job: &Job) -> Result<(), Failure> {
    let (masker, dir) = (job.masker().clone(), job.start_dir().to_owned());
    let learn = move || {
        masker
            .add_folder(&dir, || PrivateFiles::of(Repository::discover(&dir).ok().flatten()).variables(&dir));
    };
    tokio::task::spawn_blocking(learn).await.map_err(|error| job.broken("exec", &error))
}

/// An absolute path into the user's repository means the same place in the copy, which is the first of `roots`.
fn in_workspace(path: &Path, roots: &[PathBuf]) -> PathBuf {
    let real = path.is_absolute().then(|| visor_host::real_path(path).ok()).flatten();
    let inside = real.as_ref().and_then(|real| roots.iter().find_map(|root| real.strip_prefix(root).ok()));
    let copy = roots.first().zip(inside).map(|(copy, inside)| copy.join(inside));
    // A workspace may itself lie in the repository, and the copy has no such folder.
    copy.filter(|copy| copy.is_dir()).unwrap_or_else(|| path.to_owned())
}

/// Runs a shell to its end, within a limit of its own if it has one.
pub(crate) async fn finish(
    job: &Job,
    shell: Process,
    time_limit: Option<Duration>,
) -> Result<Exit, StepError> {
    let time_limit = time_limit.unwrap_or(Duration::MAX);
    let output = shell.timeout(time_limit).run(job.cancellation()).await;
    Exit::of(output.map_err(|error| job.broken("exec", &error))?, "command", time_limit)
}

impl Exit {
    /// The exit of a process that had `time_limit`. Any other ending is a failure with a rule of `family`.
    pub(crate) fn of(output: ProcessOutput, family: &str, time_limit: Duration) -> Result<Self, StepError> {
        let problem = match output.ending {
            Ending::Exited(code) => {
                return Ok(Self { code, stdout: text(&output.stdout), stderr: text(&output.stderr) });
            }
            Ending::TimedOut => {
                let message = format!("timed out after {} ms", time_limit.as_millis());
                return Err(Failure::new(FailureKind::Timeout, format!("{family}/timeout"), message).into());
            }
            Ending::Cancelled => "the command was stopped",
            Ending::TooMuchOutput => {
                "the command printed more than the output limit of 64 MB; send the rest to a file"
            }
        };
        Err(StepError::execution(format!("{family}/execution_error"), problem))
    }

    /// The exit code, with the end of what the command said.
    pub(crate) fn complaint(&self) -> String {
        // Test runners put their failures on standard output, and compilers on standard error.
        let said = [self.stdout.trim(), self.stderr.trim()].into_iter().filter(|text| !text.is_empty());
        match said.map(tail).collect::<Vec<_>>().join("\n") {
            said if said.is_empty() => format!("exited with code {}", self.code),
            said => format!("exited with code {}: {said}", self.code),
        }
    }
}

/// The last lines of `text`. It is cut between words, since half a secret would escape masking.
pub(crate) fn tail(text: &str) -> String {
    let by_lines = text.rmatch_indices('\n').nth(QUOTED_LINES - 1).map_or(0, |(position, _)| position);
    let by_length = text.char_indices().rev().nth(QUOTED_CHARS).map_or(0, |(position, _)| position);
    match by_lines.max(by_length) {
        0 => text.to_owned(),
        start => format!("…{}", text[start..].trim_start_matches(|c: char| !c.is_whitespace())),
    }
}
