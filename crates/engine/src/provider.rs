//! The seam between the engine and the step types.

use std::any::Any;
use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value};
use visor_expr::Data;
use visor_findings::{Completeness, Coverage, Dropped, Finding, Resolution, UsageTotal};

use crate::{Failure, Job, SkipReason};

/// Does the work of one step type. Conditions, contracts, routing and reporting are the engine's.
#[async_trait]
pub trait Provider: Any + Send + Sync {
    /// Runs the step once. On a timeout or cancellation the future is dropped; see [`Job::cancellation`].
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError>;

    /// The time limit of a run, given the one that the step or the user asked for.
    fn time_limit(&self, asked: Option<Duration>) -> Option<Duration> {
        asked
    }

    /// Whether the step runs programs, and so needs a workspace and permission to use it.
    fn runs_programs(&self) -> bool {
        false
    }

    /// Whether the step only waits for a child workflow, and so takes no parallelism slot.
    fn only_waits(&self) -> bool {
        false
    }

    /// Called once when the run with this [`Job::top_run_id`] has ended, to let go of what served it.
    async fn run_ended(&self, _run: u64) {}
}

/// Calls the configuration's `tools`.
#[async_trait]
pub trait ToolHost: Any + Send + Sync {
    /// Calls the tool `name` on behalf of `job`.
    async fn call(&self, name: &str, args: Map<String, Value>, job: &Job) -> Result<Value, StepError>;

    /// As [`Provider::run_ended`].
    async fn run_ended(&self, _run: u64) {}
}

/// What a step yields. Start from [`StepOutput::data`] or the default, since fields will be added.
#[derive(Debug, Default)]
pub struct StepOutput {
    /// Data for dependents.
    pub output: Option<Value>,
    /// What the step yielded before findings were taken out of it, if that is not `output`. Contracts judge it.
    pub whole: Option<Value>,
    /// Findings. The engine prefixes their rule ids and applies suppressions.
    pub findings: Vec<Finding>,
    /// The findings' paths start at the repository's root, wherever the step's program ran.
    pub paths_from_root: bool,
    /// The findings that the step itself rejected.
    pub dropped: Vec<Dropped>,
    /// Which changed files it reviewed.
    pub coverage: Option<Coverage>,
    /// How it fell short of judging the whole change. A failure need not be repeated here.
    pub completeness: Completeness,
    /// What its models were asked for.
    pub usage: Option<UsageTotal>,
    /// The ids of the [`Job::earlier_findings`] that end unless they are among `findings`. Without this
    /// list, a step that ran to its end has ended all but leaked secrets.
    pub resolved: Option<BTreeMap<String, Resolution>>,
    /// How many findings markers hid from the steps of a child workflow.
    pub suppressed: usize,
    /// Stands for the models that reviewed, if a later review may build on this one.
    pub reviewer: Option<String>,
    /// Whether it read only the files that have changed since its last review.
    pub is_incremental: bool,
    /// Text for people, used when there is neither a template nor a finding.
    pub content: Option<String>,
    /// Further fields of the JSON result, such as `debug`.
    pub extra: Map<String, Value>,
    /// The outputs of inner steps, which dependents read as `outputs['<step>.<inner>']`.
    pub inner: Vec<(String, Data)>,
}

impl StepOutput {
    /// The result of a snippet that gave no value, which a schema must still judge.
    pub fn undefined() -> Self {
        Self { whole: Some(Value::Null), ..Self::default() }
    }

    /// A result that is only data.
    pub fn data(output: impl Into<Option<Value>>) -> Self {
        Self { output: output.into(), ..Self::default() }
    }
}

/// Why a step yields no ordinary result.
#[derive(Debug)]
pub enum StepError {
    /// It failed. What it had produced by then is kept.
    Failed { failure: Failure, partial: Box<StepOutput> },
    /// It has nothing to do here.
    Skipped(SkipReason),
}

impl StepError {
    /// A failure that still has something to show.
    pub fn with_output(failure: Failure, partial: StepOutput) -> Self {
        Self::Failed { failure, partial: Box::new(partial) }
    }

    /// The step could not do its work.
    pub fn execution(rule: impl Into<String>, message: impl Into<String>) -> Self {
        Failure::execution(rule, message).into()
    }
}

impl From<Failure> for StepError {
    fn from(failure: Failure) -> Self {
        Self::with_output(failure, StepOutput::default())
    }
}

impl From<SkipReason> for StepError {
    fn from(reason: SkipReason) -> Self {
        Self::Skipped(reason)
    }
}
