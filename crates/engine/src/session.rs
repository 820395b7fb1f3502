//! The state of a run: what all its workflows share, and what each has of its own.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use serde_json::{Map, Value};
use tokio::sync::{Mutex, Semaphore};
use visor_config::{Config, Step};
use visor_findings::credentials::without_secrets;
use visor_host::Environment;

use crate::context::SubjectData;
use crate::graph::StepId;
use crate::journal::Journal;
use crate::reporter::Broadcast;
use crate::workplace::Site;
use crate::{Engine, LogLevel, Memory, Plan, Provider, Run, RunEvent};

fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// What the top workflow and its children have in common.
pub(crate) struct Shared {
    pub(crate) id: u64,
    pub(crate) engine: Engine,
    pub(crate) run: Run,
    pub(crate) broadcast: Broadcast,
    pub(crate) parallelism: usize,
    /// Keeps the steps of all workflows together within `parallelism`.
    pub(crate) slots: Arc<Semaphore>,
    /// Whether a step has reviewed the change.
    pub(crate) reviewed: AtomicBool,
    pub(crate) subject_data: OnceLock<SubjectData>,
    pub(crate) release: OnceLock<Arc<Value>>,
    pub(crate) started: Instant,
    /// What steps want the reader of the report to know, each once.
    pub(crate) notes: std::sync::Mutex<IndexSet<String>>,
    /// Where programs run, once a step has needed to know.
    pub(crate) site: Mutex<Option<Result<Arc<Site>, String>>>,
}

impl Shared {
    pub(crate) fn new(mut engine: Engine, run: Run, broadcast: Broadcast) -> Self {
        if let Some(limits) = run.plan.config().limits.of_expressions() {
            engine.evaluator = engine.evaluator.with_limits(limits);
        }
        let asked = run.max_parallelism.unwrap_or(run.plan.config().max_parallelism);
        let parallelism = asked.clamp(1, Semaphore::MAX_PERMITS);
        Self {
            id: next_id(),
            engine,
            run,
            broadcast,
            parallelism,
            slots: Arc::new(Semaphore::new(parallelism)),
            reviewed: AtomicBool::new(false),
            subject_data: OnceLock::new(),
            release: OnceLock::new(),
            started: Instant::now(),
            notes: std::sync::Mutex::default(),
            site: Mutex::default(),
        }
    }

    pub(crate) fn log(&self, step: Option<String>, level: LogLevel, text: &str) {
        self.broadcast.send(&RunEvent::Log { step, level, text: without_secrets(text, &self.engine.masker) });
    }

    pub(crate) fn note(&self, text: &str) {
        let text = without_secrets(text, &self.engine.masker);
        self.notes.lock().unwrap_or_else(PoisonError::into_inner).insert(text);
    }
}

/// A step's call of a child workflow.
#[derive(Debug, Clone)]
pub struct Caller {
    /// The name of the calling step.
    pub step: String,
    /// The [`Job::run_id`](crate::Job::run_id) of the child's steps.
    pub run_id: u64,
    /// The child workflow.
    pub workflow: Arc<Config>,
}

/// One run of one workflow: the top configuration, or a child that a step called.
pub(crate) struct Session {
    pub(crate) id: u64,
    pub(crate) shared: Arc<Shared>,
    pub(crate) plan: Plan,
    pub(crate) journal: Journal,
    pub(crate) memory: Memory,
    pub(crate) inputs: Arc<Value>,
    /// The steps that this workflow runs within, the outermost first.
    pub(crate) callers: Vec<Caller>,
    /// The time limit of steps that set none.
    pub(crate) default_timeout: Option<Duration>,
    pub(crate) base_env: Environment,
    step_envs: Vec<OnceLock<Environment>>,
}

impl Session {
    pub(crate) fn top(shared: Arc<Shared>) -> Self {
        let config = shared.run.plan.config();
        let defaults =
            config.inputs.iter().filter_map(|input| Some((input.name.clone(), input.default.clone()?)));
        let inputs = defaults.chain(shared.run.inputs.clone()).collect();
        Self::new(shared.clone(), shared.run.plan.clone(), inputs)
    }

    pub(crate) fn new(shared: Arc<Shared>, plan: Plan, inputs: Map<String, Value>) -> Self {
        let config = plan.config();
        let (memory, warning) = Memory::open(&config.memory, &shared.run.programs.start_dir);
        if let Some(warning) = warning {
            shared.log(None, LogLevel::Warn, &warning);
        }
        Self {
            id: next_id(),
            journal: Journal::new(config.steps.len(), shared.run.history_limit),
            memory,
            inputs: Arc::new(inputs.into()),
            callers: Vec::new(),
            default_timeout: None,
            base_env: shared.run.env.clone(),
            step_envs: vec![OnceLock::new(); config.steps.len()],
            plan,
            shared,
        }
    }

    /// The step's name, after those of the steps that it runs within.
    pub(crate) fn full_name(&self, step: &Step) -> String {
        let callers = self.callers.iter().map(|caller| caller.step.as_str());
        callers.chain([step.name.as_str()]).collect::<Vec<_>>().join(".")
    }

    pub(crate) fn provider(&self, step: StepId) -> Option<&Arc<dyn Provider>> {
        self.shared.engine.providers.get(self.plan.config().steps[step].kind.type_name())
    }

    /// Sends an event about a step. Reporters know the top workflow's steps only.
    pub(crate) fn announce(&self, event: impl FnOnce() -> RunEvent) {
        if self.callers.is_empty() {
            self.shared.broadcast.send(&event());
        }
    }

    pub(crate) fn env_of(&self, step: StepId) -> &Environment {
        self.step_envs[step].get_or_init(|| {
            let env = self.overlay_env(&self.base_env, step);
            self.shared.engine.masker.add_environment(&env);
            env
        })
    }

    /// `base` with the configuration's `env` and then the step's. Only the step's may name what `base` lacks.
    pub(crate) fn overlay_env(&self, base: &Environment, step: StepId) -> Environment {
        let config = self.plan.config();
        let top = config.env.iter().map(|(name, value)| (name, base.expand(value)));
        let own = config.steps[step].env.iter().map(|(name, value)| (name, self.base_env.expand(value)));
        base.with(top.chain(own))
    }
}
