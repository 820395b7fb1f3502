//! Runs a child process to its end, within limits, and leaves nothing of it behind.

use std::ffi::OsString;
use std::io::{self, Write};
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio_util::sync::CancellationToken;

use crate::process_group::{ProcessGroup, exit_code};
use crate::{Environment, OUTPUT_LIMIT, ServerProcess};

/// The shell that runs commands. On Windows, Git for Windows provides it.
pub const SHELL: &str = if cfg!(windows) { "sh" } else { "/bin/sh" };
/// A longer script is given to the shell in a file. Linux refuses an argument of 128 KiB, and on Windows the
/// quotes in an argument do not reach `sh` intact.
const LONGEST_INLINE_SCRIPT: usize = if cfg!(windows) { 0 } else { 100_000 };
/// How long to keep reading output after the process exits, since its background children may still write.
pub(crate) const DRAIN: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
#[error("cannot run {program}: {cause}")]
pub struct ProcessError {
    program: String,
    pub cause: io::Error,
}

impl ProcessError {
    pub fn is_not_found(&self) -> bool {
        self.cause.kind() == io::ErrorKind::NotFound
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProcessEnding {
    /// The process exited with this code. For a signal it is 128 plus the signal's number, as in shells.
    Exited(i32),
    TimedOut,
    Cancelled,
    /// The process was stopped for writing more than [`OUTPUT_LIMIT`] bytes to one stream.
    TooMuchOutput,
}

#[derive(Debug)]
pub struct ProcessOutput {
    pub ending: ProcessEnding,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// A child process to run in a process group of its own. It sees only the environment that it is given. It
/// ends when Visor does, even if Visor is killed.
#[derive(Debug, Default)]
pub struct Process {
    program: OsString,
    args: Vec<OsString>,
    script: Option<String>,
    dir: Option<PathBuf>,
    env: Environment,
    stdin: Option<Vec<u8>>,
    timeout: Option<Duration>,
    output_limit: Option<usize>,
}

impl Process {
    pub fn shell(script: impl Into<String>) -> Self {
        Self { program: SHELL.into(), script: Some(script.into()), ..Self::default() }
    }

    pub fn program(name: impl Into<OsString>, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { program: name.into(), args: args.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    /// Sets the whole environment.
    pub fn env(self, env: Environment) -> Self {
        Self { env, ..self }
    }

    /// Sets standard input, which is otherwise empty.
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(input.into()), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sets how many bytes the process may write to each stream, in place of [`OUTPUT_LIMIT`].
    pub(crate) fn output_limit(self, bytes: usize) -> Self {
        Self { output_limit: Some(bytes), ..self }
    }

    /// Runs the process to its end. Its own children are killed when this returns or the future is dropped.
    pub async fn run(self, cancel: &CancellationToken) -> Result<ProcessOutput, ProcessError> {
        let failed = |cause| self.error(cause);
        let limit = self.output_limit.unwrap_or(OUTPUT_LIMIT);
        let (mut child, group, _script_file) = self.spawn().map_err(failed)?;
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let ending = tokio::select! {
            ending = communicate(&mut child, self.stdin.as_deref(), limit, &mut stdout, &mut stderr) => {
                ending.map_err(failed)?
            }
            () = tokio::time::sleep(self.timeout.unwrap_or(Duration::MAX)) => ProcessEnding::TimedOut,
            () = cancel.cancelled() => ProcessEnding::Cancelled,
        };
        if !matches!(ending, ProcessEnding::Exited(_)) {
            group.terminate(&mut child).await;
        }
        Ok(ProcessOutput { ending, stdout, stderr })
    }

    /// Like [`Self::run`], for callers that are not asynchronous.
    pub(crate) fn run_blocking(self, cancel: &CancellationToken) -> Result<ProcessOutput, ProcessError> {
        let run = || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime.block_on(self.run(cancel)),
            Err(cause) => Err(self.error(cause)),
        };
        // This needs a new thread: the caller's may already have a Tokio runtime, and cannot start a second.
        std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Starts a program that stays running, and returns it with its standard input and output.
    pub fn start(self) -> Result<(ServerProcess, ChildStdin, ChildStdout), ProcessError> {
        let process = self.stdin([]);
        let (mut child, group, _) = process.spawn().map_err(|cause| process.error(cause))?;
        let streams = child.stdin.take().zip(child.stdout.take());
        let (input, output) = streams.ok_or_else(|| process.error(io::ErrorKind::BrokenPipe.into()))?;
        Ok((ServerProcess::supervise(child, group), input, output))
    }

    fn error(&self, cause: io::Error) -> ProcessError {
        ProcessError { program: self.program.to_string_lossy().into_owned(), cause }
    }

    fn spawn(&self) -> io::Result<(Child, ProcessGroup, Option<NamedTempFile>)> {
        // On Windows we search `PATH` ourselves, since the system finds `git.exe` but not `npx.cmd`.
        let found = match &self.dir {
            Some(dir) if cfg!(windows) => self.env.find_program(&self.program, dir),
            _ => None,
        };
        let mut command = Command::new(found.map_or_else(|| self.program.clone(), OsString::from));
        command.args(&self.args).env_clear().envs(self.env.iter());
        command.stdin(if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() });
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        let mut script_file = None;
        match &self.script {
            Some(script) if script.len() > LONGEST_INLINE_SCRIPT => {
                let file = script_file.insert(NamedTempFile::new()?);
                file.write_all(script.as_bytes())?;
                command.arg(file.path());
            }
            Some(script) => _ = command.arg("-c").arg(script),
            None => {}
        }
        let (child, group) = ProcessGroup::spawn(&mut command)?;
        Ok((child, group, script_file))
    }
}

/// Writes `input` to the child, and collects its output until it exits.
async fn communicate(
    child: &mut Child,
    input: Option<&[u8]>,
    limit: usize,
    stdout: &mut Vec<u8>,
    stderr: &mut Vec<u8>,
) -> io::Result<ProcessEnding> {
    let (in_pipe, out_pipe, err_pipe) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let (Some(mut pipe), Some(input)) = (in_pipe, input) {
            // A program is free to exit without reading its input.
            let _ = pipe.write_all(input).await;
        }
        Ok(())
    };
    let streams =
        async { tokio::try_join!(feed, collect(out_pipe, limit, stdout), collect(err_pipe, limit, stderr)) };
    tokio::pin!(streams);
    let finished = tokio::select! {
        streamed = &mut streams => match streamed {
            Ok(_) => child.wait().await,
            Err(error) => Err(error),
        },
        status = child.wait() => match tokio::time::timeout(DRAIN, streams).await {
            Ok(Err(error)) => Err(error),
            _ => status,
        },
    };
    match finished {
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Ok(ProcessEnding::TooMuchOutput),
        other => other.map(exit_code).map(ProcessEnding::Exited),
    }
}

async fn collect(pipe: Option<impl AsyncRead + Unpin>, limit: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    let Some(pipe) = pipe else { return Ok(()) };
    pipe.take((limit as u64).saturating_add(1)).read_to_end(bytes).await?;
    if bytes.len() > limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn run(process: Process) -> ProcessOutput {
        process.env(Environment::from_process()).run(&CancellationToken::new()).await.unwrap()
    }

    /// Waits until the process whose id was printed is gone, or is a zombie that awaits its new parent.
    async fn assert_ends(printed_id: &[u8]) {
        let stat = format!("/proc/{}/stat", crate::text(printed_id).trim().parse::<u32>().unwrap());
        let ended = async {
            while std::fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z")) {
                tokio::task::yield_now().await;
            }
        };
        tokio::time::timeout(Duration::from_secs(20), ended).await.expect("the grandchild still runs");
    }

    #[tokio::test]
    async fn streams_and_exit_code_are_kept_apart() {
        let output = run(Process::shell("cat; echo oops >&2; exit 3").stdin("hello")).await;
        assert_eq!(output.ending, ProcessEnding::Exited(3));
        assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"hello"[..], &b"oops\n"[..]));
    }

    #[tokio::test]
    async fn a_grandchild_holding_stdout_neither_delays_nor_outlives_its_parent() {
        let output = run(Process::shell("sleep 600 & echo $!")).await;
        assert_eq!(output.ending, ProcessEnding::Exited(0));
        assert_ends(&output.stdout).await;
    }

    #[tokio::test]
    async fn a_timeout_kills_a_group_that_ignores_sigterm() {
        let stubborn = Process::shell("trap '' TERM; sleep 600 & echo $!; wait");
        let output = run(stubborn.timeout(Duration::from_secs(1))).await;
        assert_eq!(output.ending, ProcessEnding::TimedOut);
        assert_ends(&output.stdout).await;
    }

    #[tokio::test]
    async fn a_timeout_ends_a_child_that_made_a_group_of_its_own() {
        let apart = Process::shell("timeout 600 sleep 600 & echo $!; wait");
        assert_ends(&run(apart.timeout(Duration::from_secs(1))).await.stdout).await;
    }

    #[tokio::test]
    async fn a_flood_of_output_ends_the_process() {
        assert_eq!(run(Process::shell("yes")).await.ending, ProcessEnding::TooMuchOutput);
    }

    #[tokio::test]
    async fn a_script_may_be_longer_than_an_argument() {
        let output = run(Process::shell(format!("x='{}'; echo ${{#x}}", "a".repeat(300_000)))).await;
        assert_eq!(output.stdout, b"300000\n");
    }
}
