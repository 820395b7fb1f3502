//! Queues the runs, jumps and retries that a step's hooks ask for, within the budget of `routing.max_loops`.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use visor_config::{Backoff, BackoffMode, Criticality, Event};

use super::state::{ItemList, OnFinish, QueuedRun};
use super::{Effect, JobId, ResultSummary, RouteHook, RouteParams, Routes, Scheduler};
use crate::graph::StepId;
use crate::{CancelReason, Failure, FailureKind, Outcome, SkipReason};

impl Scheduler {
    pub(super) fn request_hook(&mut self, step: StepId, hook: RouteHook) {
        let state = &self.states[step];
        let attempt = state.counts.values().map(|counts| counts.runs).max().unwrap_or(1);
        let params = state.last.as_ref().map(|last| last.run.params.clone()).unwrap_or_default();
        let job = JobId { step, item: None, attempt };
        self.effects.push(Effect::Route { job, hook, params, jumps: self.jumps });
    }

    /// Asks for the next part of the step's `on_finish` hook to be evaluated, and returns true, if all the
    /// steps that this part waits for have settled.
    pub(super) fn advance_on_finish(&mut self, step: StepId) -> bool {
        let is_unsettled = |other: &StepId| !self.states[*other].is_settled();
        let (hook, awaited) = match &self.states[step].on_finish {
            _ if is_unsettled(&step) => return false,
            OnFinish::AwaitingDependents => {
                (RouteHook::FinishRun, self.plan.graph.descendants(step).into_iter().rfind(is_unsettled))
            }
            OnFinish::AwaitingTargets(steps) => {
                (RouteHook::FinishJump, steps.iter().copied().rfind(is_unsettled))
            }
            OnFinish::None | OnFinish::Evaluating => return false,
        };
        if let Some(other) = awaited {
            self.agenda.wait_for(step, other);
            return false;
        }
        self.states[step].on_finish = OnFinish::Evaluating;
        self.request_hook(step, hook);
        true
    }

    pub(super) fn hook_evaluated(&mut self, step: StepId, hook: RouteHook, routes: Result<Routes, Failure>) {
        match hook {
            RouteHook::Success | RouteHook::Fail => self.release_slot(step),
            RouteHook::FinishRun | RouteHook::FinishJump => self.states[step].on_finish = OnFinish::None,
        }
        if !self.is_stopped {
            let mut handlers = BTreeSet::new();
            match routes {
                Ok(routes) => handlers = self.follow_routes(step, hook, routes),
                Err(failure) => self.add_routing_failure(step, failure),
            }
            self.apply_fail_fast(step, &handlers);
        }
        self.mark_changed(step);
    }

    /// Queues what a hook of `step` asks for. Returns the targets, and the dependencies queued for them.
    fn follow_routes(&mut self, step: StepId, hook: RouteHook, routes: Routes) -> BTreeSet<StepId> {
        let mut queued = BTreeSet::new();
        // The targets that a retry of `step`, or the jump of its `on_finish`, has to wait for.
        let mut awaited = Vec::new();
        let event = self.states[step].last.as_ref().and_then(|last| last.run.params.event);
        for (target, args) in routes.run {
            if !self.spend_loop(step, target) {
                break;
            }
            let run = QueuedRun {
                params: RouteParams { args, event },
                handles_failure_of: (hook == RouteHook::Fail).then_some(step),
                maps_over: self.step(target).maps_when_routed.then_some(step),
                ..QueuedRun::default()
            };
            queued.extend(self.enqueue_target(target, run, |_| true));
            awaited.push(target);
        }
        let retry = if hook == RouteHook::Fail { self.spend_retry(step) } else { None };
        if let Some((target, goto_event)) = routes.jump
            && !self.is_dead_end(step, target)
            && self.spend_loop(step, target)
        {
            self.jumps += 1;
            let event = goto_event.or(event);
            let mut run = QueuedRun::under(event);
            if !self.plan.graph.descendants(step).contains(&target) {
                awaited.push(target);
            } else if retry.is_none() && self.states[step].failure().is_some() {
                // A jump from a failed step to one of its dependents counts as handling the failure. If not,
                // the failed step would run again as a dependency, and repeat its side effects.
                run.handles_failure_of = Some(step);
            }
            queued.extend(self.enqueue_target(target, run, Outcome::lets_dependents_run));
            if retry.is_none() {
                self.skip_other_branches(step, target, event);
            }
        }
        if hook == RouteHook::FinishRun {
            self.states[step].on_finish = OnFinish::AwaitingTargets(awaited);
        } else if let Some((run, delay)) = retry {
            awaited.retain(|&target| target != step);
            self.enqueue(step, QueuedRun { after: awaited, is_backing_off: !delay.is_zero(), ..run });
            if !delay.is_zero() {
                self.effects.push(Effect::Wake(step, delay));
            }
        }
        queued
    }

    /// True if `step` has used up its `max_runs`, and a jump to `target` would only lead back to `step`.
    fn is_dead_end(&self, step: StepId, target: StepId) -> bool {
        self.states[step].failure().is_some_and(|failure| failure.kind == FailureKind::MaxRuns)
            && (target == step || self.plan.graph.ancestors([step]).contains(&target))
    }

    /// Counts a route against `routing.max_loops`. If that is used up, it fails `step` and returns false.
    fn spend_loop(&mut self, step: StepId, target: StepId) -> bool {
        let budget = self.plan.config().routing.max_loops;
        if self.loops_spent < budget {
            self.loops_spent += 1;
            return true;
        }
        let name = &self.step(target).name;
        let message = format!(
            "the route to `{name}` was refused, as the run has used up `routing.max_loops` ({budget})"
        );
        let failure = Failure::new(FailureKind::LoopBudget, "routing/loop_budget_exceeded", message);
        self.add_routing_failure(step, failure);
        false
    }

    fn add_routing_failure(&mut self, step: StepId, failure: Failure) {
        if let Some(last) = &mut self.states[step].last {
            last.summary.tolerated = false;
            if last.summary.outcome.failure().is_none() {
                last.summary.outcome = Outcome::Failed(failure.clone());
            }
        }
        self.effects.push(Effect::Amend { step, failure });
    }

    /// Queues a hook's `target`, its dependents, and any of its dependencies that still need to run because
    /// they have no outcome that `is_usable` accepts. Returns the target and those dependencies.
    fn enqueue_target(
        &mut self,
        target: StepId,
        run: QueuedRun,
        is_usable: fn(&Outcome) -> bool,
    ) -> BTreeSet<StepId> {
        let event = run.params.event;
        let is_available = |&step: &StepId| {
            let has_result = self.states[step].summary().is_some_and(|summary| is_usable(&summary.outcome));
            has_result || run.handles_failure_of == Some(step) || !self.states[step].is_idle()
        };
        let mut needed = self.plan.before_target(target, is_available);
        for &step in needed.iter().chain(&self.steps_after_target(target, event)) {
            self.enqueue(step, QueuedRun::under(event));
        }
        self.enqueue(target, QueuedRun { is_route_target: true, ..run });
        needed.insert(target);
        needed
    }

    fn steps_after_target(&self, target: StepId, event: Option<Event>) -> BTreeSet<StepId> {
        self.plan.graph.descendants_where(target, |step| self.plan.may_follow_target(step, event))
    }

    /// After a jump, skips the dependents of `from` that neither lead to `to` nor follow from it. A step that
    /// another route has named still runs.
    fn skip_other_branches(&mut self, from: StepId, to: StepId, event: Option<Event>) {
        let mut kept = self.steps_after_target(to, event);
        kept.extend(self.plan.graph.ancestors([to]));
        kept.insert(to);
        let name = &self.step(from).name;
        let reason = match self.states[from].summary() {
            Some(last) if !last.outcome.lets_dependents_run() => SkipReason::after(name, &last.outcome),
            _ => SkipReason::Jump { from: name.clone(), to: self.step(to).name.clone() },
        };
        for step in self.plan.graph.descendants(from) {
            let state = &mut self.states[step];
            if kept.contains(&step) || state.queue.is_empty() {
                continue;
            }
            state.queue.retain(|run| run.is_route_target);
            if state.is_settled() && state.last.is_none() {
                self.end_without_jobs(step, Outcome::Skipped(reason.clone()), None);
            }
            self.mark_changed(step);
        }
    }

    /// Counts a retry for each failed item of `step` that has one left. Returns the run that repeats those
    /// items, and the delay before it. A step that is not mapped has the single item `None`.
    fn spend_retry(&mut self, step: StepId) -> Option<(QueuedRun, Duration)> {
        let config = self.step(step);
        let retry = config.on_fail.as_ref()?.retry.as_ref()?;
        let state = &self.states[step];
        let is_critical = matches!(config.criticality, Criticality::External | Criticality::Internal);
        let may_retry = |item: Option<usize>, summary: &ResultSummary| {
            let kind = summary.outcome.failure().map_or(FailureKind::Condition, |failure| failure.kind);
            let is_final = kind == FailureKind::MaxRuns || (is_critical && kind.is_verdict());
            summary.takes_on_fail && !is_final && state.counts(item).retries < retry.max
        };
        let last = state.last.as_ref()?;
        let mut run = QueuedRun { is_route_target: true, maps_over: None, ..last.run.clone() };
        let mut retried = Vec::new();
        if let Some(ItemList::Mapped { source, items }) = &last.list {
            run.maps_over = Some(*source);
            retried.extend((0..items.len()).filter(|&index| may_retry(Some(index), &items[index])).map(Some));
        } else if may_retry(None, &last.summary) {
            retried.push(None);
        }
        let earlier_retries = retried.iter().map(|&item| state.counts(item).retries).max()?;
        let delay = retry_delay(&retry.backoff, &config.name, earlier_retries);
        for &item in &retried {
            self.states[step].counts.entry(item).or_default().retries += 1;
        }
        // Only `retry.max` can refuse a retry. Retrying a whole step still uses up some of
        // `routing.max_loops`, which leaves less for later routes. Retrying items does not.
        self.loops_spent = self.loops_spent.saturating_add(u32::from(retried == [None]));
        Some((QueuedRun { retry: Some(retried), ..run }, delay))
    }

    /// Stops the run if fail-fast is on, and `step` has failed and will not run again. `handlers` still run.
    pub(super) fn apply_fail_fast(&mut self, step: StepId, handlers: &BTreeSet<StepId>) {
        let state = &self.states[step];
        let is_tolerated = state.summary().is_some_and(|summary| summary.tolerated);
        if self.options.fail_fast && state.failure().is_some() && !is_tolerated && state.is_settled() {
            self.stop(CancelReason::FailFast { step: self.step(step).name.clone() }, handlers);
        }
    }
}

/// Returns the delay before a retry. It adds up to 10% of jitter, so that steps which failed together do not
/// retry together. The jitter comes from a hash, so it is the same in every run.
fn retry_delay(backoff: &Backoff, step: &str, earlier_retries: u32) -> Duration {
    let base = match backoff.mode {
        BackoffMode::Fixed => backoff.delay_ms,
        BackoffMode::Exponential => backoff.delay_ms.saturating_mul(2_u64.saturating_pow(earlier_retries)),
    };
    let mut hasher = DefaultHasher::new();
    (step, earlier_retries).hash(&mut hasher);
    Duration::from_millis(base.saturating_add(hasher.finish() % (base / 10 + 1)))
}
