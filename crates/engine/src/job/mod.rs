//! One execution of one step, and everything that its provider can reach.
//!
//! This file says which step the job runs, and has its time limit, its logs and the engine's services. The
//! submodules add the other methods, by topic.

mod child_workflow;
mod expressions;
mod inputs;
mod programs;

use std::any::Any;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;
use visor_change::BaseCommit;
use visor_config::{Config, Step};
use visor_expr::Data;
use visor_findings::{UsageTotal, visible};
use visor_host::Redactor;

use crate::execution::Slot;
use crate::graph::StepId;
use crate::scheduler::{JobId, RouteParams};
use crate::state::{SharedState, WorkflowState};
use crate::{Failure, LogLevel, Memory, Provider, RunEvent, ToolHost, WorkflowCaller};

const MAX_PROGRESS_CHARS: usize = 200;

/// One execution of a step: a plain run, an item, a retry or a hook. Cloning is cheap.
#[derive(Clone)]
pub struct Job {
    pub(crate) workflow: Arc<WorkflowState>,
    pub(crate) id: JobId,
    /// The step that pays for the job. It differs from that of `id` if a hook has called the step directly.
    pub(crate) payer: StepId,
    pub(crate) params: RouteParams,
    /// The outputs that only this job sees: those of `on_init`, and its own while its conditions are checked.
    pub(crate) private_outputs: Arc<IndexMap<String, Data>>,
    pub(crate) cancel: CancellationToken,
    pub(crate) signals: Arc<JobSignals>,
    /// Set if programs and the variable `files` are those of this commit. See [`Job::at_base`].
    pub(crate) base: Option<Arc<BaseCommit>>,
    /// The job's permit to run under `max_parallelism`.
    pub(crate) slot: Weak<Slot>,
}

/// What a job's provider and snippets have done that the engine must react to.
#[derive(Default)]
pub(crate) struct JobSignals {
    /// True if the provider asked for the cancellation token, and so needs time to stop by itself.
    pub handles_cancellation: AtomicBool,
    pub bytes_logged: AtomicUsize,
    /// True if a snippet asked about a permission level that does not exist.
    pub named_unknown_level: AtomicBool,
    pub usage: Mutex<Option<UsageTotal>>,
}

impl Job {
    pub(crate) fn new(
        workflow: Arc<WorkflowState>,
        id: JobId,
        params: RouteParams,
        cancel: CancellationToken,
    ) -> Self {
        Self {
            workflow,
            id,
            payer: id.step,
            params,
            private_outputs: Arc::default(),
            cancel,
            signals: Arc::default(),
            base: None,
            slot: Weak::new(),
        }
    }

    pub(crate) fn shared(&self) -> &SharedState {
        &self.workflow.shared
    }

    /// The step to run.
    pub fn step(&self) -> &Step {
        self.workflow.step(self.id.step)
    }

    /// Reads the keys of a custom step type, apart from those that every step has. Keys that do not fit `T`
    /// fail the step.
    pub fn settings<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let fail = |problem: &str| self.cannot_run(format!("the step's keys cannot be read: {problem}"));
        let keys =
            self.step().custom_keys().ok_or_else(|| fail("those of a built-in type are in `Step::kind`"))?;
        T::deserialize(keys).map_err(|error| fail(&error.to_string()))
    }

    /// The step's name. In a child workflow the names of the calling steps come first, as in `outer.inner`.
    pub fn full_name(&self) -> String {
        self.workflow.full_name(self.step())
    }

    /// The steps whose child workflows this step runs in, the outermost first.
    pub fn callers(&self) -> &[WorkflowCaller] {
        &self.workflow.callers
    }

    /// The configuration or workflow that the step belongs to.
    pub fn config(&self) -> &Config {
        self.workflow.plan.config()
    }

    /// The configuration that the run started with. It differs from [`Job::config`] in a child workflow.
    pub fn top_config(&self) -> &Config {
        self.run().plan.config()
    }

    /// Identifies this run of the step's workflow, for providers that keep state such as conversations.
    pub fn run_id(&self) -> u64 {
        self.workflow.id
    }

    /// Identifies the whole run. Unlike [`Job::run_id`], it is the same in all child workflows.
    pub fn top_run_id(&self) -> u64 {
        self.shared().id
    }

    /// The index of the item, if the step maps over a list.
    pub fn item(&self) -> Option<usize> {
        self.id.item
    }

    /// How many times the step or item has run, including this time.
    pub fn attempt(&self) -> u32 {
        self.id.attempt
    }

    /// The shorter of the step's `timeout` and the run's time limit, if either is set.
    pub fn asked_time_limit(&self) -> Option<Duration> {
        let own = self.step().timeout.or(self.workflow.default_timeout);
        own.into_iter().chain(self.run().options.timeout).min()
    }

    /// Returns the token that fires on a timeout or cancellation. A provider that has called this gets a few
    /// seconds to stop by itself before its future is dropped.
    pub fn cancellation(&self) -> &CancellationToken {
        self.signals.handles_cancellation.store(true, Ordering::Relaxed);
        &self.cancel
    }

    /// Logs a message about this step.
    pub fn log(&self, level: LogLevel, text: &str) {
        self.shared().log(Some(self.full_name()), level, text);
    }

    /// Says in a few words what the step is doing now, for a display of progress. It is not logged. In a child
    /// workflow, it counts for the step of the top configuration that called it.
    pub fn report_progress(&self, text: &str) {
        let (step, text) = match self.callers().first() {
            Some(caller) => (caller.step.clone(), format!("{}: {text}", self.step().name)),
            None => (self.step().name.clone(), text.to_owned()),
        };
        // Secrets are hidden first, because one that is cut short or respaced would not be recognised.
        let line = self.redactor().redact(&text).split_whitespace().collect::<Vec<_>>().join(" ");
        let text = visible(&line).chars().take(MAX_PROGRESS_CHARS).collect();
        self.shared().reporters.send(RunEvent::StepProgress { step, text });
    }

    /// Adds a sentence to the run's report. Use it for something that the user must not miss among the logs.
    pub fn note(&self, text: &str) {
        self.shared().note(text);
    }

    /// Adds what a model was paid to the receipt of this step, and of the steps whose workflows it runs in.
    /// It counts however the job ends, so a provider should also call this when its future is dropped.
    pub fn charge(&self, usage: &UsageTotal) {
        for job in std::iter::successors(Some(self), |job| job.workflow.calling_job.as_ref()) {
            usage.add_to(&mut job.signals.usage.lock());
            job.workflow.journal.add_usage(job.payer, usage);
        }
    }

    /// Returns a failure that names the step's `key` and the `problem` with its value.
    pub fn invalid_key(&self, key: &str, problem: &dyn Display) -> Failure {
        let rule = if key.starts_with("transform") { key } else { "execution" };
        let type_name = self.step().kind.type_name();
        Failure::execution(format!("{type_name}/{rule}_error"), format!("`{key}`: {problem}"))
    }

    /// Returns the failure of a step that cannot be run as it is written.
    pub(crate) fn cannot_run(&self, message: String) -> Failure {
        Failure::execution(format!("{}/execution_error", self.step().kind.type_name()), message)
    }

    /// The memory of the step's workflow.
    pub fn memory(&self) -> &Memory {
        &self.workflow.memory
    }

    /// Hides the run's secrets. The engine applies it to results and logs; providers apply it to prompts.
    pub fn redactor(&self) -> &Redactor {
        &self.shared().engine.redactor
    }

    /// Returns the engine's provider of type `P`, for a step that does some of another step type's work.
    pub fn provider<P: Provider>(&self) -> Option<&P> {
        self.shared().engine.provider()
    }

    /// Returns the engine's tool host, if it is a `T`.
    pub fn tool_host<T: ToolHost>(&self) -> Option<&T> {
        (self.shared().engine.tools.as_deref()? as &dyn Any).downcast_ref()
    }
}
