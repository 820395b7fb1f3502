//! What every front end needs of the process: its variables, its secrets, its workers and its threads.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use indicatif::MultiProgress;
use visor::{
    CancellationToken, Environment, Evaluator, Redactor, Runtime, Visor, VisorBuilder, WORKER_ARGUMENT,
};

/// How long blocking work, such as a half-made workspace, may take to clean up after itself at exit.
const SHUTDOWN: Duration = Duration::from_secs(5);

pub struct CliProcess {
    pub env: Environment,
    pub redactor: Redactor,
    pub evaluator: Evaluator,
    pub cancel: CancellationToken,
    /// The live part of the terminal, which log lines are written around.
    pub bars: MultiProgress,
}

impl CliProcess {
    pub fn new(env: Environment, redactor: Redactor, bars: MultiProgress) -> anyhow::Result<Self> {
        let program =
            std::env::current_exe().context("cannot find Visor's own program, which runs JavaScript")?;
        let evaluator = Evaluator::with_worker(program, vec![WORKER_ARGUMENT.to_owned()]);
        Ok(Self { env, redactor, evaluator, cancel: CancellationToken::new(), bars })
    }

    /// Visor for the project around `dir`, with this process's workers and secrets. Steps start from `env`.
    pub fn visor(&self, dir: &Path, env: Environment) -> VisorBuilder {
        Visor::builder(dir, env).evaluator(self.evaluator.clone()).redactor(self.redactor.clone())
    }

    /// `text` without the known secrets, and without whatever looks like a credential.
    pub fn redact(&self, text: &str) -> String {
        self.redactor.redact(text)
    }

    /// The part of the process that the front ends need.
    pub fn runtime(&self) -> Runtime {
        Runtime {
            env: self.env.clone(),
            redactor: self.redactor.clone(),
            evaluator: self.evaluator.clone(),
            cancel: self.cancel.clone(),
        }
    }
}

pub fn current_dir() -> anyhow::Result<PathBuf> {
    std::env::current_dir().context("cannot find the current directory")
}

/// Does `work` on a runtime of its own, and shuts that down.
pub fn block_on<T>(work: impl Future<Output = T>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start threads")?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_timeout(SHUTDOWN);
    Ok(outcome)
}
