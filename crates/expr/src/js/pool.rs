//! Starts JavaScript workers, gives each one task at a time, and kills those that exceed their limits.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::exports::Exports;
use super::protocol::{Channel, Setup, SnippetValue, VERSION, WorkerMessage, WorkerTask};
use super::socket::{self, Socket};
use crate::error::Result;
use crate::evaluator::EvalJob;
use crate::limits::{CpuMeter, MEGABYTE};
use crate::{ExprError, ExprLimits};

const MAX_IDLE_WORKERS: usize = 16;
/// When the only worker has done this many evaluations, a second one is started. They take turns, so that one
/// builds its next Boa context, which is most of a small snippet's cost, while the other evaluates.
const SECOND_WORKER_AFTER: usize = 100;
/// A worker is also killed after this many times the CPU limit in elapsed time. One that is suspended, or a
/// program that is not a worker at all, would never reach the CPU limit.
const ELAPSED_FACTOR: u32 = 20;

#[derive(Debug, Clone)]
pub enum Launcher {
    Process { program: PathBuf, args: Vec<String> },
    Thread,
}

/// The idle workers. A task that finds none starts a new one instead of waiting. A running task may be
/// waiting for a callback that itself evaluates JavaScript, so a queue could deadlock.
pub struct Pool {
    pub launcher: Launcher,
    pub limits: ExprLimits,
    idle: Mutex<VecDeque<Worker>>,
}

impl Pool {
    pub fn new(launcher: Launcher, limits: ExprLimits) -> Self {
        Pool { launcher, limits, idle: Mutex::default() }
    }

    pub fn run(&self, task: &WorkerTask, job: &EvalJob) -> Result<SnippetValue> {
        let mut worker = self.take_worker()?;
        let result = worker.perform(task, job)?;
        worker.evaluations += usize::from(matches!(task, WorkerTask::Evaluate(_)));
        self.release(worker);
        result
    }

    fn release(&self, worker: Worker) {
        let mut idle = self.idle.lock();
        if idle.is_empty() && worker.evaluations == SECOND_WORKER_AFTER {
            // If the second worker cannot be started, the first carries on alone.
            idle.extend(Worker::start(&self.launcher, self.limits).ok());
        }
        if idle.len() < MAX_IDLE_WORKERS {
            idle.push_back(worker);
        }
    }

    fn take_worker(&self) -> Result<Worker> {
        while let Some(mut worker) = self.idle.lock().pop_front() {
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
}

struct Worker {
    channel: Channel,
    process: Option<Child>,
    limits: ExprLimits,
    evaluations: usize,
}

impl Worker {
    fn start(launcher: &Launcher, limits: ExprLimits) -> io::Result<Self> {
        let (ours, theirs) = socket::pair()?;
        ours.set_read_timeout(Some(CpuMeter::INTERVAL))?;
        ours.set_write_timeout(Some(limits.cpu_time.max(CpuMeter::INTERVAL).saturating_mul(ELAPSED_FACTOR)))?;
        let mut channel = Channel::new(ours);
        let memory = if matches!(launcher, Launcher::Thread) { None } else { Some(limits.memory) };
        channel.send(&Setup { version: VERSION, memory })?;
        let process = match launcher {
            Launcher::Process { program, args } => Some(start_process(program, args, theirs)?),
            Launcher::Thread => {
                super::worker::spawn(theirs)?;
                None
            }
        };
        Ok(Worker { channel, process, limits, evaluations: 0 })
    }

    fn is_alive(&mut self) -> bool {
        self.process.as_mut().is_none_or(|process| matches!(process.try_wait(), Ok(None)))
    }

    /// Returns the task's own result. The outer error means that the worker cannot be used again, because it
    /// crashed, ran out of time or was cancelled.
    fn perform(&mut self, task: &WorkerTask, job: &EvalJob) -> Result<Result<SnippetValue>> {
        let cpu_time = self.limits.cpu_time;
        let stat_file = self.process.as_ref().map(|process| format!("/proc/{}/stat", process.id()).into());
        let mut meter = CpuMeter::new(cpu_time, stat_file);
        let mut exports = Exports::new(&job.context);
        // Only time spent waiting for the worker counts towards its limit, not time spent answering it.
        let mut waited = Duration::ZERO;
        self.channel.send(task).map_err(|cause| self.explain_crash(&cause))?;
        loop {
            let start = Instant::now();
            let report = self.channel.receive();
            waited += start.elapsed();
            job.check_cancelled()?;
            match report {
                Ok(WorkerMessage::Done(result)) => return Ok(result),
                Ok(WorkerMessage::Ask(request)) => {
                    let reply = exports.answer(request);
                    self.channel.send(&reply).map_err(|cause| self.explain_crash(&cause))?;
                }
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                Err(cause) => return Err(self.explain_crash(&cause)),
            }
            if meter.is_spent(waited) || waited > cpu_time.saturating_mul(ELAPSED_FACTOR) {
                let seconds = cpu_time.as_secs_f64();
                return Err(ExprError::limit(format!(
                    "JavaScript ran past its time limit of {seconds} s of CPU; \
                     look for an endless loop or a runaway regular expression"
                )));
            }
        }
    }

    /// Returns the error for a worker that has crashed. Rust aborts when memory or stack runs out, and only
    /// the worker's standard error says which it was.
    fn explain_crash(&mut self, cause: &io::Error) -> ExprError {
        self.kill();
        let mut stderr_text = Vec::new();
        if let Some(stderr) = self.process.as_mut().and_then(|process| process.stderr.take()) {
            // If this read fails, the error is built from `cause` instead.
            let _ = stderr.take(4096).read_to_end(&mut stderr_text);
        }
        let stderr_text = visor_host::text(&stderr_text);
        if stderr_text.contains("memory allocation") || stderr_text.contains("capacity overflow") {
            let megabytes = self.limits.memory / MEGABYTE;
            ExprError::limit(format!("JavaScript ran past its memory limit of {megabytes} MB"))
        } else if stderr_text.contains("overflowed its stack") {
            ExprError::limit("JavaScript ran past its stack limit; the code or its data is nested too deeply")
        } else {
            let cause = if stderr_text.trim().is_empty() { &cause.to_string() } else { stderr_text.trim() };
            ExprError::worker(format!("the JavaScript worker ended unexpectedly: {cause}"))
        }
    }

    fn kill(&mut self) {
        if let Some(process) = &mut self.process {
            // These fail only if the process has already ended.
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
    // In a process group of its own, the worker does not receive the terminal's Ctrl-C.
    command.args(args).env_clear().process_group(0);
    command.stdin(Stdio::piped()).stdout(OwnedFd::from(socket)).stderr(Stdio::piped()).spawn()
}

#[cfg(windows)]
fn start_process(_: &Path, _: &[String], _: Socket) -> io::Result<Child> {
    Err(ErrorKind::Unsupported.into())
}
