//! Runs the binary in a temporary repository, and checks its output and exit status.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use visor_testkit::Repo;

/// A temporary repository to run Visor in, with a scratch folder beside it that also serves as `$HOME`.
pub struct Project {
    pub repo: Repo,
    scratch: TempDir,
}

impl Project {
    /// Creates a project with one commit on `main` and no configuration.
    pub fn new() -> Self {
        let repo = Repo::new();
        repo.write("README.md", "# Widgets\n").commit("Start");
        Self::of(repo)
    }

    /// Creates a project with `config` committed as its `visor.yaml`.
    pub fn with_config(config: &str) -> Self {
        let repo = Repo::new();
        repo.write("visor.yaml", format!("version: '1.0'\n{config}")).commit("Add the configuration");
        Self::of(repo)
    }

    pub fn of(repo: Repo) -> Self {
        let scratch = TempDir::new().unwrap();
        fs::write(scratch.path().join("trace"), "").unwrap();
        Self { repo, scratch }
    }

    /// Returns a path in the scratch folder, which is outside the repository.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Returns the lines that steps have appended to `$TRACE` so far.
    pub fn trace(&self) -> Vec<String> {
        fs::read_to_string(self.scratch("trace")).unwrap().lines().map(str::to_owned).collect()
    }

    /// Prepares to run the binary with no token, key or CI marker in its environment. Steps may append lines
    /// to the file `$TRACE`, to show the test that they ran.
    pub fn visor(&self, args: &[&str]) -> VisorCommand {
        let mut command = Command::new(env!("CARGO_BIN_EXE_visor"));
        command.args(args).current_dir(self.repo.path()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.scratch.path());
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("AWS_EC2_METADATA_DISABLED", "true");
        command.env("TRACE", self.scratch("trace")).env("VISOR_WORKSPACE_PATH", self.scratch("workspaces"));
        VisorCommand { command, stdin: Vec::new(), trace: self.scratch("trace") }
    }

    /// Runs the binary with `--output json` and `args`.
    pub fn run(&self, args: &[&str]) -> RunOutput {
        self.visor(&[&["--output", "json"], args].concat()).run()
    }
}

/// A command that runs the binary, to which a test can add variables and input.
pub struct VisorCommand {
    command: Command,
    stdin: Vec<u8>,
    trace: PathBuf,
}

impl VisorCommand {
    pub fn env(mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.command.current_dir(dir);
        self
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    /// Runs the binary in a pseudo-terminal. Its input is typed there, and both of its output streams arrive
    /// in `stdout`.
    pub fn in_terminal(self) -> Self {
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        let quoted = words.map(|word| format!(" '{}'", word.to_str().unwrap().replace('\'', r"'\''")));
        let mut command = Command::new("script");
        command.args(["-qefc", &format!("exec{}", quoted.collect::<String>()), "/dev/null"]).env_clear();
        command.envs(self.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(self.command.get_current_dir().unwrap());
        Self { command, ..self }
    }

    /// Returns the plain command, for a test that connects the standard streams itself.
    pub fn into_command(self) -> Command {
        self.command
    }

    pub fn spawn(mut self) -> RunningVisor {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        // The write is on its own thread, and may fail, because the binary can exit without reading.
        std::thread::spawn(move || pipe.write_all(&self.stdin));
        RunningVisor { child, trace: self.trace }
    }

    pub fn run(self) -> RunOutput {
        self.spawn().wait()
    }
}

pub struct RunningVisor {
    child: Child,
    trace: PathBuf,
}

impl RunningVisor {
    pub fn terminate(&self) {
        let process = rustix::process::Pid::from_child(&self.child);
        rustix::process::kill_process(process, rustix::process::Signal::TERM).unwrap();
    }

    /// Waits for the binary to exit, and asserts that it did not panic.
    pub fn wait(self) -> RunOutput {
        let output = self.child.wait_with_output().unwrap();
        let ran = RunOutput {
            code: output.status.code(),
            stdout: visor_host::text(&output.stdout),
            stderr: visor_host::text(&output.stderr),
            trace: fs::read_to_string(&self.trace).unwrap().lines().map(str::to_owned).collect(),
        };
        assert!(!ran.stderr.contains("panicked at"), "{ran:#?}");
        ran
    }
}

/// What a finished run of the binary printed, and how it exited.
#[derive(Debug)]
pub struct RunOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// The lines that steps have appended to `$TRACE`.
    pub trace: Vec<String>,
}

impl RunOutput {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Asserts that steps appended exactly these lines to `$TRACE`, in this order.
    #[track_caller]
    pub fn traces(self, lines: &[&str]) -> Self {
        assert_eq!(self.trace, lines, "{self:#?}");
        self
    }

    /// Asserts that standard output contains `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "standard output lacks {text:?}:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Asserts that standard error contains `text`.
    #[track_caller]
    pub fn logs(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "standard error lacks {text:?}:\n{}", self.stderr);
        self
    }

    /// Parses standard output as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// Returns the result of the step called `name`, from a run with `--output json`.
    #[track_caller]
    pub fn step(&self, name: &str) -> Value {
        let document = self.json();
        let mut results = document.as_object().unwrap().values().flat_map(|group| group.as_array().unwrap());
        results
            .find(|result| result["checkName"] == name)
            .unwrap_or_else(|| panic!("no {name}: {self:#?}"))
            .clone()
    }
}

/// Waits until another process makes `condition` true. Panics after a minute.
#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
