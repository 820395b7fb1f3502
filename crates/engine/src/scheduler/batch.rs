//! Starts and ends one run of a step. The run is a batch of jobs: one job, or one for each item of a list.

use std::collections::{BTreeSet, VecDeque};

use super::state::{ItemList, LastRun, OnFinish, QueuedRun, StepActivity};
use super::{Effect, JobId, JobOrder, Obstacle, ResultSummary, RouteHook, Scheduler};
use crate::graph::StepId;
use crate::{CancelReason, Failure, FailureKind, Outcome, SkipReason};

#[derive(Debug)]
pub(super) struct Batch {
    run: QueuedRun,
    /// The step whose list is mapped over. It is `None` if the batch is a single job.
    source: Option<StepId>,
    /// The items whose jobs have not started. A step that is not mapped has the single item `None`.
    waiting: VecDeque<Option<usize>>,
    running: usize,
    /// A result for each job. A job that has not ended has a placeholder.
    results: Vec<ResultSummary>,
}

impl Batch {
    pub fn cancel_waiting_jobs(&mut self, reason: &CancelReason) {
        for item in self.waiting.drain(..) {
            self.results[item.unwrap_or(0)] = Outcome::Cancelled(reason.clone()).into();
        }
    }
}

impl Scheduler {
    pub(super) fn start(&mut self, step: StepId) {
        let Some(run) = self.states[step].queue.pop_front() else { return };
        let source = self.list_source(step, &run);
        let mut waiting = VecDeque::from([None]);
        if let Some(source) = source {
            waiting = (0..self.states[source].list().map_or(0, ItemList::len)).map(Some).collect();
            let mut reason = self.skip_reason(step, &run, None);
            if reason.is_none() && waiting.is_empty() {
                reason = Some(SkipReason::EmptyList { step: self.step(source).name.clone() });
            }
            if let Some(reason) = reason {
                let list = ItemList::Mapped { source, items: Vec::new() };
                return self.end_without_jobs(step, Outcome::Skipped(reason), Some(list));
            }
        }
        let mut results = vec![ResultSummary::default(); waiting.len()];
        if let (Some(retried), Some(earlier)) = (&run.retry, self.reusable_results(step)) {
            waiting = retried.clone().into();
            results = earlier.to_vec();
        }
        self.active.insert(step);
        self.slots_taken += usize::from(!self.options.slotless.contains(&step));
        self.states[step].starts += 1;
        self.start_jobs(step, Box::new(Batch { run, source, waiting, running: 0, results }));
    }

    /// Returns the item results of a mapped step's last run, if the step's inputs have not changed since.
    /// A retry then needs to repeat only the items that failed.
    fn reusable_results(&self, step: StepId) -> Option<&[ResultSummary]> {
        let last = self.states[step].last.as_ref()?;
        let Some(ItemList::Mapped { source, items }) = &last.list else { return None };
        let has_same_inputs = last.inputs_version == self.inputs_version(step);
        (has_same_inputs && self.states[*source].list()?.len() == items.len()).then_some(items)
    }

    fn inputs_version(&self, step: StepId) -> u64 {
        self.plan.graph.dependencies(step).map(|it| u64::from(self.states[it].starts)).sum()
    }

    /// Starts waiting jobs, up to the step's `max_parallelism`. Ends the batch if no job is left.
    fn start_jobs(&mut self, step: StepId, mut batch: Box<Batch>) {
        let max_parallelism = self.step(step).max_parallelism.unwrap_or(1).max(1);
        let max_runs = self.step(step).max_runs.unwrap_or(self.plan.config().limits.max_runs_per_check);
        while batch.running < max_parallelism
            && let Some(item) = batch.waiting.pop_front()
        {
            let id = JobId { step, item, attempt: self.states[step].counts(item).runs + 1 };
            let obstacle = match self.skip_reason(step, &batch.run, batch.source.and(Some(id.position()))) {
                Some(reason) => Some(Obstacle::Dependency(reason)),
                None if max_runs > 0 && id.attempt > max_runs => Some(Obstacle::MaxRuns(max_runs)),
                None => None,
            };
            let item_count = batch.source.map(|_| batch.results.len());
            let params = batch.run.params.clone();
            self.effects.push(Effect::Start(JobOrder { id, params, item_count, obstacle }));
            batch.running += 1;
        }
        if batch.running == 0 {
            self.end_batch(step, *batch);
        } else {
            self.states[step].activity = StepActivity::Running(batch);
        }
    }

    pub(super) fn job_finished(&mut self, job: JobId, summary: ResultSummary) {
        let has_handler = self.step(job.step).on_fail.is_some();
        let state = &mut self.states[job.step];
        let StepActivity::Running(batch) = &mut state.activity else { return };
        if !matches!(summary.outcome, Outcome::Skipped(_)) {
            state.counts.entry(job.item).or_default().runs += 1;
        }
        let halts = summary.outcome.failure().is_some_and(|failure| failure.kind == FailureKind::Halt);
        let is_final_failure = summary.outcome.failure().is_some() && !summary.tolerated && !has_handler;
        batch.running -= 1;
        batch.results[job.position()] = summary;

        let step = self.step(job.step).name.clone();
        if halts {
            self.stop(CancelReason::Halted { step }, &BTreeSet::new());
        } else if is_final_failure && self.options.fail_fast && !self.is_stopped {
            self.stop(CancelReason::FailFast { step }, &BTreeSet::new());
        }
        if let StepActivity::Running(batch) = std::mem::take(&mut self.states[job.step].activity) {
            self.start_jobs(job.step, batch);
        }
        self.mark_changed(job.step);
    }

    /// Records the result of a batch whose jobs have all ended, and asks for the step's hook to be evaluated.
    fn end_batch(&mut self, step: StepId, Batch { run, source, results, .. }: Batch) {
        let summary = if source.is_some() { combine(&results) } else { results[0].clone() };
        let items = source.map(|_| results.clone());
        self.effects.push(Effect::Conclude { step, summary: summary.clone(), items });

        let config = self.step(step);
        let list = match source {
            Some(source) => Some(ItemList::Mapped { source, items: results }),
            None => config.for_each.then_some(ItemList::Yielded(summary.yielded_items)),
        };
        let may_route = !self.is_stopped && summary.outcome.has_run();
        let has_on_finish = config.on_finish.is_some() && list.as_ref().is_some_and(|list| list.len() > 0);
        let hook = if summary.takes_on_fail {
            config.on_fail.is_some().then_some(RouteHook::Fail)
        } else {
            let is_incomplete = source.is_none() && self.missing_work(step, &summary).is_some();
            (config.on_success.is_some() && !is_incomplete).then_some(RouteHook::Success)
        };

        let inputs_version = self.inputs_version(step);
        let state = &mut self.states[step];
        state.last = Some(LastRun { summary, run, list, inputs_version });
        if may_route && has_on_finish && state.on_finish != OnFinish::Evaluating {
            state.on_finish = OnFinish::AwaitingDependents;
        }
        if may_route && let Some(hook) = hook {
            state.activity = StepActivity::Routing;
            return self.request_hook(step, hook);
        }
        self.release_slot(step);
        if may_route {
            self.apply_fail_fast(step, &BTreeSet::new());
        }
    }

    /// Makes the step idle and frees its slot. This happens only after its hook was evaluated, so that the
    /// hook's targets and the other waiting steps get the slot in file order.
    pub(super) fn release_slot(&mut self, step: StepId) {
        self.states[step].activity = StepActivity::Idle;
        self.active.remove(&step);
        self.slots_taken -= usize::from(!self.options.slotless.contains(&step));
    }

    pub(super) fn end_without_jobs(&mut self, step: StepId, outcome: Outcome, list: Option<ItemList>) {
        let (summary, run) = (outcome.clone().into(), QueuedRun::default());
        let inputs_version = self.inputs_version(step);
        self.states[step].last = Some(LastRun { summary, run, list, inputs_version });
        self.effects.push(Effect::Record { step, outcome });
    }
}

/// Combines the results of a mapped step's items. The step gets the worst outcome, the earliest in a tie.
fn combine(items: &[ResultSummary]) -> ResultSummary {
    let badness = |outcome: &Outcome| match outcome {
        Outcome::Failed(failure) if failure.kind.blocks_dependents() => 5,
        Outcome::Failed(_) => 4,
        Outcome::Cancelled(_) => 3,
        Outcome::Passed => 2,
        Outcome::Skipped(_) => u8::from(outcome.root_cause().failure().is_some()),
    };
    let failed: Vec<_> = items.iter().filter(|item| item.outcome.failure().is_some()).collect();
    let outcomes = items.iter().map(|item| &item.outcome).enumerate();
    let outcome = match outcomes.rev().max_by_key(|(_, outcome)| badness(outcome)) {
        Some((index, Outcome::Failed(failure))) => {
            let count = format!("{} of {} items failed", failed.len(), items.len());
            let message = format!("{count}; item {}: {}", index + 1, failure.message);
            Outcome::Failed(Failure { message, ..failure.clone() })
        }
        worst => worst.map_or(Outcome::Passed, |(_, outcome)| outcome.clone()),
    };
    ResultSummary {
        tolerated: !failed.is_empty() && failed.iter().all(|item| item.tolerated),
        takes_on_fail: items.iter().any(|item| item.takes_on_fail),
        completeness: items.iter().map(|item| &item.completeness).collect(),
        ..outcome.into()
    }
}
