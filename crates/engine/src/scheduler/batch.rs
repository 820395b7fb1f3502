//! One start of a step: a single execution, or one for each item of a list.

use std::collections::{BTreeSet, VecDeque};

use super::node::{Activity, Finish, List, Request, Settled};
use super::{Effect, Ending, Hook, Invocation, JobId, Obstacle, Scheduler, Scope, Task};
use crate::graph::StepId;
use crate::{CancelReason, Failure, FailureKind, Outcome, SkipReason};

#[derive(Debug)]
pub(super) struct Batch {
    request: Request,
    /// The step whose list is mapped over.
    over: Option<StepId>,
    waiting: VecDeque<Scope>,
    running: usize,
    /// By item; a single one for a step that is not mapped.
    endings: Vec<Ending>,
}

impl Batch {
    /// Gives up the executions that have not begun.
    pub(super) fn abandon(&mut self, reason: &CancelReason) {
        for scope in self.waiting.drain(..) {
            self.endings[scope.position()] = Outcome::Cancelled(reason.clone()).into();
        }
    }
}

impl Scheduler {
    pub(super) fn start(&mut self, step: StepId) {
        let Some(request) = self.nodes[step].queue.pop_front() else { return };
        let over = self.list_source(step, &request);
        let count = over.and_then(|source| self.nodes[source].list()).map(List::len);
        if let Some(source) = over {
            let empty = || SkipReason::EmptyList { step: self.step(source).name.clone() };
            if let Some(reason) =
                self.blockage(step, &request, None).or_else(|| (count == Some(0)).then(empty))
            {
                let list = List::Mapped { over: source, endings: Vec::new() };
                return self.settle_unrun(step, Outcome::Skipped(reason), Some(list));
            }
        }
        let (waiting, endings) = self.partial_retry(step, &request).unwrap_or_else(|| match count {
            Some(count) => ((0..count).map(Scope::Item).collect(), vec![Outcome::Passed.into(); count]),
            None => ([Scope::Whole].into(), vec![Outcome::Passed.into()]),
        });
        self.at_work.insert(step);
        self.slots_taken += usize::from(!self.options.slotless.contains(&step));
        let node = &mut self.nodes[step];
        node.generation += 1;
        node.activity = Activity::Running(Box::new(Batch { request, over, waiting, running: 0, endings }));
        self.launch(step);
    }

    /// For a retry of a mapped step whose inputs are unchanged: the items to repeat, and how all ended.
    fn partial_retry(&self, step: StepId, request: &Request) -> Option<(VecDeque<Scope>, Vec<Ending>)> {
        let last =
            self.nodes[step].last.as_ref().filter(|last| last.inputs_version == self.inputs_version(step))?;
        let Some(List::Mapped { over, endings }) = &last.list else { return None };
        let same_length = self.nodes[*over].list()?.len() == endings.len();
        Some((request.retry.clone().filter(|_| same_length)?.into(), endings.clone()))
    }

    fn inputs_version(&self, step: StepId) -> u64 {
        self.plan
            .graph
            .dependencies(step)
            .map(|dependency| u64::from(self.nodes[dependency].generation))
            .sum()
    }

    /// Starts as many of the step's waiting executions as may run side by side.
    fn launch(&mut self, step: StepId) {
        let Activity::Running(mut batch) = std::mem::take(&mut self.nodes[step].activity) else { return };
        let width = self.step(step).max_parallelism.unwrap_or(1).max(1);
        let max_runs = self.step(step).max_runs.unwrap_or(self.plan.config().limits.max_runs_per_check);
        while batch.running < width
            && let Some(scope) = batch.waiting.pop_front()
        {
            let node = &self.nodes[step];
            let id = JobId { step, scope, generation: node.generation, attempt: node.counts(scope).runs + 1 };
            let blockage = self.blockage(step, &batch.request, batch.over.map(|_| scope.position()));
            let spent = (max_runs > 0 && id.attempt > max_runs).then_some(Obstacle::MaxRuns(max_runs));
            self.effects.push(Effect::Start(Task {
                id,
                invocation: batch.request.invocation.clone(),
                items: batch.over.map(|_| batch.endings.len()),
                obstacle: blockage.map(Obstacle::Dependency).or(spent),
            }));
            batch.running += 1;
        }
        if batch.running == 0 {
            self.conclude(step, *batch);
        } else {
            self.nodes[step].activity = Activity::Running(batch);
        }
    }

    pub(super) fn job_finished(&mut self, job: JobId, ending: Ending) {
        let has_handler = self.step(job.step).on_fail.is_some();
        let node = &mut self.nodes[job.step];
        let Activity::Running(batch) = &mut node.activity else { return };
        if !matches!(ending.outcome, Outcome::Skipped(_)) {
            node.counts.entry(job.scope).or_default().runs += 1;
        }
        let halts = ending.outcome.failure().is_some_and(|failure| failure.kind == FailureKind::Halt);
        let is_final_failure = ending.outcome.failure().is_some() && !ending.tolerated && !has_handler;
        batch.running -= 1;
        batch.endings[job.scope.position()] = ending;

        let step = self.step(job.step).name.clone();
        if halts {
            self.stop(CancelReason::Halted { step }, &BTreeSet::new());
        } else if is_final_failure && self.options.fail_fast && self.stopped.is_none() {
            self.stop(CancelReason::FailFast { step }, &BTreeSet::new());
        }
        self.launch(job.step);
    }

    fn conclude(&mut self, step: StepId, batch: Batch) {
        let ending = match batch.over {
            Some(_) => combine(&batch.endings),
            None => batch.endings[0].clone(),
        };
        let items = batch.over.map(|_| batch.endings.clone());
        let list = match batch.over {
            Some(over) => Some(List::Mapped { over, endings: batch.endings }),
            None => self.step(step).for_each.then(|| List::Yielded(ending.items.unwrap_or(0))),
        };
        self.effects.push(Effect::Conclude { step, ending: ending.clone(), items });

        let may_route =
            self.stopped.is_none() && matches!(ending.outcome, Outcome::Passed | Outcome::Failed(_));
        let has_items = list.as_ref().is_some_and(|list| list.len() > 0);
        let (hook, route) = match ending.takes_on_fail {
            true => (Hook::Fail, &self.step(step).on_fail),
            false => (Hook::Success, &self.step(step).on_success),
        };

        let is_unearned =
            hook == Hook::Success && batch.over.is_none() && self.unearned(step, &ending).is_some();
        let (has_route, has_finish) = (route.is_some() && !is_unearned, self.step(step).on_finish.is_some());
        let inputs_version = self.inputs_version(step);
        let node = &mut self.nodes[step];
        let Request { invocation, handles, .. } = batch.request;
        node.last = Some(Settled { ending, invocation, handles, list, inputs_version });
        if may_route && has_finish && has_items && node.finish != Finish::Routing {
            node.finish = Finish::AwaitingDependents;
        }
        if may_route && has_route {
            node.activity = Activity::Routing;
            return self.request_route(step, hook);
        }
        self.release_slot(step);
        if may_route {
            self.fail_fast_after(step, &BTreeSet::new());
        }
    }

    /// A step keeps its slot until it has routed, so that its targets compete for it in file order.
    pub(super) fn release_slot(&mut self, step: StepId) {
        self.nodes[step].activity = Activity::Idle;
        self.at_work.remove(&step);
        self.slots_taken -= usize::from(!self.options.slotless.contains(&step));
    }

    /// Ends a step that has no execution.
    pub(super) fn settle_unrun(&mut self, step: StepId, outcome: Outcome, list: Option<List>) {
        let inputs_version = self.inputs_version(step);
        let ending = outcome.clone().into();
        self.nodes[step].last =
            Some(Settled { ending, invocation: Invocation::default(), handles: None, list, inputs_version });
        self.effects.push(Effect::Record { step, outcome });
    }
}

/// The ending of a mapped step: its worst item decides.
fn combine(items: &[Ending]) -> Ending {
    let rank = |ending: &&Ending| match &ending.outcome {
        Outcome::Failed(failure) => 5 + u8::from(failure.kind.blocks_dependents()),
        Outcome::Cancelled(_) => 4,
        Outcome::Passed => 3,
        skipped => u8::from(skipped.root_cause().failure().is_some()),
    };
    let failed = || items.iter().enumerate().filter(|(_, item)| item.outcome.failure().is_some());
    let outcome = match items.iter().rev().max_by_key(rank).map(|worst| &worst.outcome) {
        Some(worst @ Outcome::Failed(failure)) => {
            let index = failed().find(|(_, item)| item.outcome == *worst).map_or(0, |(index, _)| index);
            let (count, total) = (failed().count(), items.len());
            let message = format!("{count} of {total} items failed; item {}: {}", index + 1, failure.message);
            Outcome::Failed(Failure { message, ..failure.clone() })
        }
        other => other.cloned().unwrap_or(Outcome::Passed),
    };
    Ending {
        tolerated: outcome.failure().is_some() && failed().all(|(_, item)| item.tolerated),
        takes_on_fail: items.iter().any(|item| item.takes_on_fail),
        completeness: items.iter().map(|item| &item.completeness).collect(),
        items: None,
        outcome,
    }
}
