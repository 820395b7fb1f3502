//! The messages between the scheduler and its driver.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use visor_config::Event;
use visor_findings::{Completeness, Shortfall};

use crate::graph::StepId;
use crate::{CancelReason, Failure, Outcome, SkipReason};

/// What an execution covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    Whole,
    Item(usize),
}

impl Scope {
    /// Its place among the executions of its step.
    pub(crate) fn position(self) -> usize {
        match self {
            Self::Whole => 0,
            Self::Item(index) => index,
        }
    }
}

/// Names one execution.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct JobId {
    pub(crate) step: StepId,
    pub(crate) scope: Scope,
    /// How many times the step has been started, this time included.
    pub(crate) generation: u32,
    /// How many times this scope of the step has run, this time included.
    pub(crate) attempt: u32,
}

/// What the route that asked for a step gives it.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Invocation {
    pub(crate) args: Option<Arc<Value>>,
    pub(crate) event: Option<Event>,
}

/// An execution to carry out.
#[derive(Debug, Clone)]
pub(crate) struct Task {
    pub(crate) id: JobId,
    pub(crate) invocation: Invocation,
    /// The number of items, if the step maps over a list.
    pub(crate) items: Option<usize>,
    /// Set if the step must not run. Its `if` may still supply the reason.
    pub(crate) obstacle: Option<Obstacle>,
}

/// Why an execution may not go ahead.
#[derive(Debug, Clone)]
pub(crate) enum Obstacle {
    Dependency(SkipReason),
    MaxRuns(u32),
}

/// What the scheduler needs to know of a finished execution.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Ending {
    pub(crate) outcome: Outcome,
    pub(crate) tolerated: bool,
    /// How it fell short, which it may have done although it passed.
    pub(crate) completeness: Completeness,
    /// Whether `on_fail` applies, which does not follow from the outcome alone.
    pub(crate) takes_on_fail: bool,
    /// The length of the list that a `forEach` step yielded.
    pub(crate) items: Option<usize>,
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        let takes_on_fail = outcome.failure().is_some();
        Self { takes_on_fail, outcome, tolerated: false, completeness: Completeness::default(), items: None }
    }
}

impl Ending {
    /// The first shortfall that `matters`, as the outcome that a dependent is skipped for.
    pub(crate) fn lack(&self, matters: impl Fn(Shortfall) -> bool) -> Option<Outcome> {
        let (shortfall, cause) = self.completeness.iter().find(|(shortfall, _)| matters(*shortfall))?;
        Some(Outcome::Skipped(SkipReason::Incomplete { shortfall, cause: cause.to_owned() }))
    }
}

/// The part of a step's routing to evaluate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hook {
    Success,
    Fail,
    /// The `run` half of `on_finish`.
    FinishRun,
    /// Its jump, which may read what the `run` steps stored.
    FinishJump,
}

/// What a hook asks for.
#[derive(Debug, Clone, Default)]
pub(crate) struct Routes {
    pub(crate) run: Vec<(StepId, Option<Arc<Value>>)>,
    pub(crate) jump: Option<(StepId, Option<Event>)>,
    /// The hook itself is broken.
    pub(crate) failure: Option<Failure>,
}

/// Something that happened.
#[derive(Debug)]
pub(crate) enum Input {
    Begin,
    Finished(JobId, Ending),
    Routed(StepId, Hook, Routes),
    Woke(StepId),
    Cancel,
}

/// Something to do. `Start`, `Route` and `Wake` are each answered by an input.
#[derive(Debug)]
pub(crate) enum Effect {
    Start(Task),
    /// Every execution of the step has ended; its result can be put together.
    Conclude {
        step: StepId,
        ending: Ending,
        items: Option<Vec<Ending>>,
    },
    /// The step ends without any execution.
    Record {
        step: StepId,
        outcome: Outcome,
    },
    /// The step's routing failed, which its result must show.
    Amend {
        step: StepId,
        failure: Failure,
    },
    Route {
        job: JobId,
        hook: Hook,
        invocation: Invocation,
        jumps: u32,
    },
    Wake(StepId, Duration),
    Cancel(StepId, CancelReason),
}
