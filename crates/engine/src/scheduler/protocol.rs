//! The messages between the scheduler and its driver.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use visor_config::Event;
use visor_findings::{Completeness, Shortfall};

use crate::graph::StepId;
use crate::{CancelReason, Failure, Outcome, SkipReason};

/// Identifies one job, which is one execution of a step or of one of its items.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct JobId {
    pub step: StepId,
    /// The index of the item, if the step maps over a list.
    pub item: Option<usize>,
    /// How many times this step or item has run, including this time.
    pub attempt: u32,
}

impl JobId {
    /// The job's index in its batch. A step that is not mapped has a single job, at index 0.
    pub fn position(self) -> usize {
        self.item.unwrap_or(0)
    }
}

/// What a route passes to the step that it starts. It is empty for a step that the plan started.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct RouteParams {
    /// The route's `with` values, which the step reads as `args`.
    pub args: Option<Arc<Value>>,
    /// The route's `goto_event`, which replaces the run's event for this step.
    pub event: Option<Event>,
}

/// A job for the driver to start.
#[derive(Debug, Clone)]
pub(crate) struct JobOrder {
    pub id: JobId,
    pub params: RouteParams,
    /// The number of items, if the step maps over a list.
    pub item_count: Option<usize>,
    /// Set if the job must not run. The job still evaluates its `if`, which if false is reported instead.
    pub obstacle: Option<Obstacle>,
}

/// Why a job must not run.
#[derive(Debug, Clone)]
pub(crate) enum Obstacle {
    Dependency(SkipReason),
    MaxRuns(u32),
}

/// The parts of a job's result, or of a batch's, that the scheduler bases its decisions on.
#[derive(Debug, Clone, Default)]
pub(crate) struct ResultSummary {
    pub outcome: Outcome,
    /// True if it failed, and `continue_on_failure` lets the run pass anyway.
    pub tolerated: bool,
    /// The work that was left undone. A job can pass and still be incomplete.
    pub completeness: Completeness,
    /// True if the `on_fail` hook applies instead of `on_success`. This differs from having failed: a failure
    /// condition that only warns leads to `on_fail`, and the top-level `fail_if` does not.
    pub takes_on_fail: bool,
    /// The length of the list that a `forEach` step yielded.
    pub yielded_items: usize,
}

impl From<Outcome> for ResultSummary {
    fn from(outcome: Outcome) -> Self {
        Self { takes_on_fail: outcome.failure().is_some(), outcome, ..Self::default() }
    }
}

impl ResultSummary {
    /// Returns the most serious kind of undone work that `matters` accepts, as a reason to skip a dependent.
    pub fn skip_cause(&self, matters: impl Fn(Shortfall) -> bool) -> Option<Outcome> {
        let (shortfall, cause) = self.completeness.iter().find(|(shortfall, _)| matters(*shortfall))?;
        Some(Outcome::Skipped(SkipReason::Incomplete { shortfall, cause: cause.to_owned() }))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RouteHook {
    Success,
    Fail,
    /// The `run` list of `on_finish`.
    FinishRun,
    /// The jump of `on_finish`. It is evaluated after the `run` steps, so it can read what they stored.
    FinishJump,
}

/// A step to run, with its `args`.
pub(crate) type RunRoute = (StepId, Option<Arc<Value>>);
/// A step to jump to, with the jump's `goto_event`.
pub(crate) type JumpRoute = (StepId, Option<Event>);

/// What a hook asks for.
#[derive(Debug, Clone, Default)]
pub(crate) struct Routes {
    pub run: Vec<RunRoute>,
    pub jump: Option<JumpRoute>,
}

/// Something that has happened, which the driver reports to the scheduler.
#[derive(Debug)]
pub(crate) enum SchedulerInput {
    Begin,
    Finished(JobId, ResultSummary),
    Routed(StepId, RouteHook, Result<Routes, Failure>),
    Woke(StepId),
    Cancel,
}

/// Something that the scheduler tells the driver to do.
#[derive(Debug)]
pub(crate) enum Effect {
    /// Run a job, and answer with `Finished`.
    Start(JobOrder),
    /// Record the result of a step whose jobs have all ended. `items` is set for a mapped step.
    Conclude { step: StepId, summary: ResultSummary, items: Option<Vec<ResultSummary>> },
    /// Record the outcome of a step that ends without running any job.
    Record { step: StepId, outcome: Outcome },
    /// Add a failure of the step's routing to the result that is already recorded.
    Amend { step: StepId, failure: Failure },
    /// Evaluate a hook, and answer with `Routed`. `jumps` is the number of jumps so far.
    Route { job: JobId, hook: RouteHook, params: RouteParams, jumps: u32 },
    /// Wait for the delay before a retry, and answer with `Woke`.
    Wake(StepId, Duration),
    /// Cancel the step's running jobs. Each still answers with `Finished`.
    Cancel(StepId, CancelReason),
}
