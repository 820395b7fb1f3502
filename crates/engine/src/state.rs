//! The state of a run: what all of its workflows share, and what each workflow has for itself.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::Semaphore;
use visor_change::Workspace;
use visor_config::{Config, PathFilter, Step};
use visor_host::Environment;

use crate::context::FileVariables;
use crate::graph::StepId;
use crate::journal::Journal;
use crate::reporter::Reporters;
use crate::{Engine, Failure, Job, LogLevel, Memory, Plan, Provider, Run, RunEvent};

fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The state that the top workflow and all of its child workflows share.
pub(crate) struct SharedState {
    pub id: u64,
    pub engine: Engine,
    pub run: Run,
    pub reporters: Reporters,
    pub parallelism: usize,
    /// Limits the steps of all workflows together to `parallelism`. Each scheduler limits only its own steps.
    pub slots: Arc<Semaphore>,
    pub was_change_reviewed: AtomicBool,
    pub file_variables: OnceLock<FileVariables>,
    pub base_file_variables: OnceLock<FileVariables>,
    pub release_variable: OnceLock<Arc<Value>>,
    pub started: Instant,
    /// The sentences that steps have added to the run's report, without repeats.
    pub notes: Mutex<IndexSet<String>>,
    /// The workspace, or why it could not be made. It is `None` until a step needs it.
    pub workspace: tokio::sync::Mutex<Option<Result<Arc<Workspace>, Failure>>>,
    /// The same for the copies of the commits that linters compare the change with, by the commits' ids.
    pub base_workspaces: tokio::sync::Mutex<HashMap<String, Result<Arc<Workspace>, Failure>>>,
}

impl SharedState {
    pub fn new(mut engine: Engine, run: Run, reporters: Reporters) -> Self {
        if let Some(limits) = run.plan.config().limits.of_expressions() {
            engine.evaluator = engine.evaluator.with_limits(limits);
        }
        let asked = run.options.max_parallelism.unwrap_or(run.plan.config().max_parallelism);
        let parallelism = asked.clamp(1, Semaphore::MAX_PERMITS);
        Self {
            id: next_id(),
            engine,
            run,
            reporters,
            parallelism,
            slots: Arc::new(Semaphore::new(parallelism)),
            was_change_reviewed: AtomicBool::new(false),
            file_variables: OnceLock::new(),
            base_file_variables: OnceLock::new(),
            release_variable: OnceLock::new(),
            started: Instant::now(),
            notes: Mutex::default(),
            workspace: Default::default(),
            base_workspaces: Default::default(),
        }
    }

    pub fn log(&self, step: Option<String>, level: LogLevel, text: &str) {
        self.reporters.send(RunEvent::Log { step, level, text: self.engine.redactor.redact(text) });
    }

    pub fn note(&self, text: &str) {
        self.notes.lock().insert(self.engine.redactor.redact(text));
    }
}

/// A step that is running a child workflow.
#[derive(Debug, Clone)]
pub struct WorkflowCaller {
    pub step: String,
    /// The [`Job::run_id`](crate::Job::run_id) of the child's steps.
    pub run_id: u64,
    pub workflow: Arc<Config>,
}

/// The state of one run of one workflow, which is either the top configuration or a child that a step called.
pub(crate) struct WorkflowState {
    pub id: u64,
    pub shared: Arc<SharedState>,
    pub plan: Plan,
    pub journal: Journal,
    pub memory: Memory,
    pub inputs: Arc<Value>,
    /// The steps that this workflow runs within, the outermost first. It is empty for the top workflow.
    pub callers: Vec<WorkflowCaller>,
    /// The job that runs this workflow, and pays for its steps.
    pub calling_job: Option<Job>,
    /// The time limit of steps that set no `timeout`. A child inherits it from the calling step.
    pub default_timeout: Option<Duration>,
    pub base_env: Environment,
    /// The `paths` of the steps that this workflow runs within.
    pub paths: PathFilter,
    step_envs: Vec<OnceLock<Environment>>,
}

impl WorkflowState {
    pub fn new(shared: Arc<SharedState>, plan: Plan, inputs: Map<String, Value>) -> Self {
        let config = plan.config();
        let (memory, load_error) = Memory::open(&config.memory, &shared.run.start_dir);
        if let Some(error) = load_error {
            shared.log(None, LogLevel::Warn, &error.to_string());
        }
        Self {
            id: next_id(),
            journal: Journal::new(config.steps.len(), shared.run.history_limit()),
            memory,
            inputs: Arc::new(inputs.into()),
            callers: Vec::new(),
            calling_job: None,
            default_timeout: None,
            base_env: shared.run.env.clone(),
            paths: PathFilter::default(),
            step_envs: vec![OnceLock::new(); config.steps.len()],
            plan,
            shared,
        }
    }

    pub fn step(&self, step: StepId) -> &Step {
        &self.plan.config().steps[step]
    }

    /// Joins the names of the calling steps and of `step` with dots.
    pub fn full_name(&self, step: &Step) -> String {
        let callers = self.callers.iter().map(|caller| caller.step.as_str());
        callers.chain([step.name.as_str()]).collect::<Vec<_>>().join(".")
    }

    pub fn provider(&self, step: StepId) -> Option<&Arc<dyn Provider>> {
        self.shared.engine.providers.get(self.step(step).kind.type_name())
    }

    /// Sends an event about a step to the reporters, unless this is a child workflow. Reporters know only the
    /// top workflow's steps.
    pub fn announce(&self, event: impl FnOnce() -> RunEvent) {
        if self.callers.is_empty() {
            self.shared.reporters.send(event());
        }
    }

    pub fn env_of(&self, step: StepId) -> &Environment {
        self.step_envs[step].get_or_init(|| {
            let env = self.with_configured_env(&self.base_env, step);
            self.shared.engine.redactor.add_environment(&env);
            env
        })
    }

    /// Adds the configuration's `env` and then the step's `env` to `base`. If `base` is a restricted
    /// environment, only the step's own `env` can refer to the variables that were left out of it.
    pub fn with_configured_env(&self, base: &Environment, step: StepId) -> Environment {
        let top = self.plan.config().env.iter().map(|(name, value)| (name, base.expand(value)));
        let own = self.step(step).env.iter().map(|(name, value)| (name, self.base_env.expand(value)));
        base.with(top.chain(own))
    }
}
