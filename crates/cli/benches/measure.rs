//! Runs a command several times, and takes its wall time, CPU time and peak memory.

mod launcher;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::launcher::serve_as_launcher;

/// The time and memory that a command used.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ResourceUsage {
    pub wall: Duration,
    /// User and system time, of the process and all that it started.
    pub cpu: Duration,
    /// The peak resident size of the process, plus those of its JavaScript workers.
    pub megabytes: f64,
}

impl ResourceUsage {
    /// Combines several runs into their median times and their largest peak of memory.
    pub fn summary(runs: &[Self]) -> Self {
        let median = |time: fn(&Self) -> Duration| {
            let mut times: Vec<_> = runs.iter().map(time).collect();
            times.sort();
            times[times.len() / 2]
        };
        let megabytes = runs.iter().map(|run| run.megabytes).fold(0.0, f64::max);
        Self { wall: median(|run| run.wall), cpu: median(|run| run.cpu), megabytes }
    }
}

/// Builds a command that runs in `dir`, with `PATH` as its only environment variable.
pub fn program(name: &str, dir: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(name);
    command.args(args).current_dir(dir).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command
}

/// Builds a command for the `visor` binary, as [`program`] does.
pub fn visor(dir: &Path, args: &[&str]) -> Command {
    program(env!("CARGO_BIN_EXE_visor"), dir, args)
}

/// Runs `command` `times` times. Each run must succeed, and `check` asserts that its output is right.
pub fn measure(times: usize, command: &Command, mut check: impl FnMut(&str)) -> ResourceUsage {
    let run = |_| {
        let (measured, printed) = launcher::launch(command);
        check(&printed);
        measured
    };
    ResourceUsage::summary(&(0..times).map(run).collect::<Vec<_>>())
}

/// Returns the median wall time of a shell script, to compare Visor's time with.
pub fn shell(times: usize, dir: &Path, script: &str) -> Duration {
    measure(times, &program("sh", dir, &["-ec", script]), |_| {}).wall
}
