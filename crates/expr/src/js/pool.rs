//! Starts workers, lends each to one task at a time, and ends those that overrun.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::exports::Exports;
use super::protocol::{Channel, Outcome, Report, Setup, Task, VERSION};
use super::socket::{self, Socket};
use crate::error::Result;
use crate::limits::{Abandoned, CpuMeter, MEGABYTE};
use crate::{Context, Evaluated, ExprError, ExprLimits};

const MAX_IDLE_WORKERS: usize = 16;
/// After this many evaluations a lone worker gets a partner. They take turns, so that one builds its next
/// context, which is most of a small snippet's cost, while the other evaluates.
const EVALUATIONS_ALONE: usize = 100;
/// A worker that is stopped, or is not a worker at all, uses no CPU. It is given this many times the limit.
const PATIENCE: u32 = 20;

/// How to start a worker.
#[derive(Debug, Clone)]
pub enum Launcher {
    Process { program: PathBuf, args: Vec<String> },
    Thread,
}

/// Workers waiting for a task. There are at least as many as tasks have needed at once: a task may be waiting
/// for a callback that itself evaluates JavaScript, so making tasks queue could deadlock.
pub struct Pool {
    pub launcher: Launcher,
    pub limits: ExprLimits,
    idle: Mutex<VecDeque<Worker>>,
}

impl Pool {
    pub fn new(launcher: Launcher, limits: ExprLimits) -> Self {
        Pool { launcher, limits, idle: Mutex::default() }
    }

    pub fn evaluate(&self, code: &str, context: &Context, abandoned: &Abandoned) -> Result<Evaluated> {
        let Outcome { json, truthy } = self.run(&Task::Evaluate(code.to_owned()), context, abandoned)?;
        let value = json.map(|json| serde_json::from_str(&json)).transpose();
        let value = value.map_err(|_| {
            ExprError::limit("the snippet's value is nested deeper than the limit of 127 levels")
        })?;
        Ok(Evaluated { value, truthy })
    }

    pub fn check(&self, code: &str, abandoned: &Abandoned) -> Result<()> {
        self.run(&Task::Check(code.to_owned()), &Context::default(), abandoned).map(drop)
    }

    fn run(&self, task: &Task, context: &Context, abandoned: &Abandoned) -> Result<Outcome> {
        let mut worker = self.borrow_worker()?;
        match worker.perform(task, context, self.limits, abandoned) {
            Ok(result) => {
                worker.evaluations += usize::from(matches!(task, Task::Evaluate(_)));
                self.give_back(worker);
                result
            }
            Err(Interruption::Stopped(error)) => Err(error),
            Err(Interruption::Broken(cause)) => Err(worker.explain_death(&cause, self.limits)),
        }
    }

    fn give_back(&self, worker: Worker) {
        let mut idle = self.idle();
        if idle.is_empty() && worker.evaluations == EVALUATIONS_ALONE {
            // If none can be started, the one that there is does all the work.
            idle.extend(Worker::start(&self.launcher, self.limits).ok());
        }
        if idle.len() < MAX_IDLE_WORKERS {
            idle.push_back(worker);
        }
    }

    fn borrow_worker(&self) -> Result<Worker> {
        while let Some(mut worker) = self.idle().pop_front() {
            if worker.is_alive() {
                return Ok(worker);
            }
        }
        Worker::start(&self.launcher, self.limits).map_err(|cause| {
            let name = match &self.launcher {
                Launcher::Process { program, .. } => program.display().to_string(),
                Launcher::Thread => "thread".to_owned(),
            };
            ExprError::worker(format!("cannot start the JavaScript worker {name}: {cause}"))
        })
    }

    fn idle(&self) -> MutexGuard<'_, VecDeque<Worker>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Why a worker cannot be used again.
enum Interruption {
    Stopped(ExprError),
    Broken(io::Error),
}

struct Worker {
    channel: Channel,
    process: Option<Child>,
    evaluations: usize,
}

impl Worker {
    fn start(launcher: &Launcher, limits: ExprLimits) -> io::Result<Self> {
        let (ours, theirs) = socket::pair()?;
        ours.set_read_timeout(Some(CpuMeter::INTERVAL))?;
        ours.set_write_timeout(Some(limits.cpu_time.max(CpuMeter::INTERVAL).saturating_mul(PATIENCE)))?;
        let mut channel = Channel::new(ours);
        let memory = matches!(launcher, Launcher::Process { .. }).then_some(limits.memory);
        channel.send(&Setup { version: VERSION, memory })?;
        let process = match launcher {
            Launcher::Process { program, args } => Some(start_process(program, args, theirs)?),
            Launcher::Thread => {
                super::worker::spawn(theirs)?;
                None
            }
        };
        Ok(Worker { channel, process, evaluations: 0 })
    }

    fn is_alive(&mut self) -> bool {
        self.process.as_mut().is_none_or(|process| matches!(process.try_wait(), Ok(None)))
    }

    fn perform(
        &mut self,
        task: &Task,
        context: &Context,
        limits: ExprLimits,
        abandoned: &Abandoned,
    ) -> Result<Result<Outcome>, Interruption> {
        let stat_file = self.process.as_ref().map(|process| format!("/proc/{}/stat", process.id()).into());
        let mut meter = CpuMeter::new(limits.cpu_time, stat_file);
        let mut exports = Exports::new(context);
        // Only the wait for the worker counts, not the time that its questions take to answer.
        let mut waited = Duration::ZERO;
        self.channel.send(task).map_err(Interruption::Broken)?;
        loop {
            let start = Instant::now();
            let report = self.channel.receive();
            waited += start.elapsed();
            abandoned.check().map_err(Interruption::Stopped)?;
            match report {
                Ok(Report::Done(result)) => return Ok(result),
                Ok(Report::Ask(question)) => {
                    self.channel.send(&exports.answer(question)).map_err(Interruption::Broken)?;
                }
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
                }
                Err(error) => return Err(Interruption::Broken(error)),
            }
            if meter.is_spent(waited) || waited > limits.cpu_time.saturating_mul(PATIENCE) {
                let seconds = limits.cpu_time.as_secs_f64();
                return Err(Interruption::Stopped(ExprError::limit(format!(
                    "JavaScript ran past its time limit of {seconds} s of CPU; \
                     look for an endless loop or a runaway regular expression"
                ))));
            }
        }
    }

    /// Rust aborts when memory or stack runs out, and says which only on standard error.
    fn explain_death(mut self, cause: &io::Error, limits: ExprLimits) -> ExprError {
        self.kill();
        let mut last_words = Vec::new();
        if let Some(stderr) = self.process.as_mut().and_then(|process| process.stderr.take()) {
            // Without its words, the cause below still says that it ended.
            let _ = stderr.take(4096).read_to_end(&mut last_words);
        }
        let last_words = visor_host::text(&last_words);
        if last_words.contains("memory allocation") || last_words.contains("capacity overflow") {
            let megabytes = limits.memory / MEGABYTE;
            ExprError::limit(format!("JavaScript ran past its memory limit of {megabytes} MB"))
        } else if last_words.contains("overflowed its stack") {
            ExprError::limit("JavaScript ran past its stack limit; the code or its data is nested too deeply")
        } else {
            let cause = Some(last_words.trim().to_owned())
                .filter(|words| !words.is_empty())
                .unwrap_or(cause.to_string());
            ExprError::worker(format!("the JavaScript worker ended unexpectedly: {cause}"))
        }
    }

    fn kill(&mut self) {
        if let Some(process) = &mut self.process {
            // These fail only if it has already gone.
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(unix)]
fn start_process(program: &Path, args: &[String], socket: Socket) -> io::Result<Child> {
    use std::os::fd::OwnedFd;
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    let mut command = Command::new(program);
    // Its own process group keeps a terminal's Ctrl-C away from it.
    command.args(args).env_clear().process_group(0);
    command.stdin(Stdio::piped()).stdout(OwnedFd::from(socket)).stderr(Stdio::piped()).spawn()
}

#[cfg(windows)]
fn start_process(_: &Path, _: &[String], _: Socket) -> io::Result<Child> {
    Err(io::ErrorKind::Unsupported.into())
}
