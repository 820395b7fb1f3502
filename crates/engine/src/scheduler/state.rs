//! What the scheduler remembers about one step.

use std::collections::{HashMap, VecDeque};

use visor_config::Event;

use super::batch::Batch;
use super::{ResultSummary, RouteParams};
use crate::Failure;
use crate::graph::StepId;

#[derive(Debug, Default)]
pub(super) struct StepState {
    pub queue: VecDeque<QueuedRun>,
    pub activity: StepActivity,
    pub last: Option<LastRun>,
    pub on_finish: OnFinish,
    pub starts: u32,
    /// The counts for each item by its index, or under `None` for an unmapped step. They are never reset.
    pub counts: HashMap<Option<usize>, RunCounts>,
    /// The steps that it waits for because it reads their results, although they are not in its `depends_on`.
    pub waits_for: Vec<StepId>,
}

#[derive(Debug, Default, Clone, Copy)]
pub(super) struct RunCounts {
    pub runs: u32,
    pub retries: u32,
}

/// A run of a step that is waiting to start.
#[derive(Debug, Default, Clone)]
pub(super) struct QueuedRun {
    pub params: RouteParams,
    /// True if a route named this step. False if the plan queued it, or a route to a related step did.
    pub is_route_target: bool,
    /// The failed step whose `on_fail` asked for this run. Its failure does not make this run skip.
    pub handles_failure_of: Option<StepId>,
    /// A step whose list this run maps over, even if that step is not a dependency.
    pub maps_over: Option<StepId>,
    /// For a retry, the items to repeat. A step that is not mapped has the single item `None`.
    pub retry: Option<Vec<Option<usize>>>,
    /// The steps that should settle before this run starts, such as the handlers that prepare a retry.
    pub after: Vec<StepId>,
    /// True while the delay before a retry has not passed.
    pub is_backing_off: bool,
}

impl QueuedRun {
    pub fn under(event: Option<Event>) -> Self {
        Self { params: RouteParams { args: None, event }, ..Self::default() }
    }
}

#[derive(Debug, Default)]
pub(super) enum StepActivity {
    #[default]
    Idle,
    Running(Box<Batch>),
    /// The step's `on_success` or `on_fail` is being evaluated. Dependents wait, since a jump may skip them.
    Routing,
}

/// The progress of a step's `on_finish` hook.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) enum OnFinish {
    #[default]
    None,
    /// The hook's `run` list is evaluated once all of the step's dependents have settled.
    AwaitingDependents,
    Evaluating,
    /// The hook's jump is evaluated once these steps of its `run` list have settled.
    AwaitingTargets(Vec<StepId>),
}

/// How a step's latest run ended, and what is needed to retry it.
#[derive(Debug)]
pub(super) struct LastRun {
    pub summary: ResultSummary,
    pub run: QueuedRun,
    pub list: Option<ItemList>,
    /// The total number of starts of the step's dependencies. If that grows, the step has new inputs.
    pub inputs_version: u64,
}

/// The items of a step that its dependents can map over.
#[derive(Debug)]
pub(super) enum ItemList {
    /// A `forEach` step yielded this many items.
    Yielded(usize),
    /// The step mapped over the items of the step `source`, and has a result for each.
    Mapped { source: StepId, items: Vec<ResultSummary> },
}

impl ItemList {
    pub fn len(&self) -> usize {
        match self {
            Self::Yielded(count) => *count,
            Self::Mapped { items, .. } => items.len(),
        }
    }
}

impl StepState {
    /// Adds `run` to the queue, or merges it into a run that is already there. Two runs stay separate only if
    /// routes named the step for both and gave different `args`. In a merge, a route's settings win.
    pub fn enqueue(&mut self, mut run: QueuedRun) {
        let can_merge = |queued: &&mut QueuedRun| {
            !queued.is_route_target || !run.is_route_target || queued.params.args == run.params.args
        };
        match self.queue.iter_mut().find(can_merge) {
            None => self.queue.push_back(run),
            Some(queued) if run.is_route_target => {
                run.is_backing_off |= queued.is_backing_off;
                run.after = [&queued.after[..], &run.after].concat();
                run.handles_failure_of = run.handles_failure_of.or(queued.handles_failure_of);
                *queued = run;
            }
            Some(queued) => queued.params.event = run.params.event.or(queued.params.event),
        }
    }

    /// True if the step is idle and has no queued run, so its dependents can rely on its last result.
    pub fn is_settled(&self) -> bool {
        self.queue.is_empty() && self.is_idle()
    }

    /// True if the step is idle and its next run is not waiting for a retry's delay.
    pub fn wants_to_start(&self) -> bool {
        self.is_idle() && self.queue.front().is_some_and(|run| !run.is_backing_off)
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.activity, StepActivity::Idle)
    }

    /// True if the driver has yet to report on a job, a hook or a timer of this step.
    pub fn expects_input(&self) -> bool {
        let is_backing_off = self.queue.iter().any(|run| run.is_backing_off);
        !self.is_idle() || self.on_finish == OnFinish::Evaluating || is_backing_off
    }

    pub fn summary(&self) -> Option<&ResultSummary> {
        self.last.as_ref().map(|last| &last.summary)
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.summary()?.outcome.failure()
    }

    pub fn list(&self) -> Option<&ItemList> {
        self.last.as_ref()?.list.as_ref()
    }

    pub fn counts(&self, item: Option<usize>) -> RunCounts {
        self.counts.get(&item).copied().unwrap_or_default()
    }
}
