//! Runs the scheduler without executing any step, so that a plan can be shown in its real order.

use std::collections::{BTreeMap, HashSet, VecDeque};

use super::{Effect, ResultSummary, Routes, Scheduler, SchedulerInput, SchedulerOptions};
use crate::graph::StepId;
use crate::{Outcome, Plan};

/// What would happen if steps ran one at a time, all of them passed, and no hook asked for anything.
pub(crate) struct Rehearsal {
    /// The selected steps, in the order in which they start.
    pub order: Vec<StepId>,
    /// For each step, the steps that it waits for although they are not in its `depends_on`.
    pub waits: Vec<Vec<StepId>>,
    /// The unselected steps that a route could start. Each maps to that route's target, which may be itself.
    pub routed: BTreeMap<StepId, StepId>,
}

impl Rehearsal {
    pub fn of(plan: &Plan) -> Self {
        let options = SchedulerOptions { parallelism: 1, fail_fast: false, slotless: Default::default() };
        let mut scheduler = Scheduler::new(plan.clone(), options);
        let routed = scheduler.reachable_by_routes();
        let mut order = Vec::new();
        let mut inputs = VecDeque::from([SchedulerInput::Begin]);
        while let Some(input) = inputs.pop_front() {
            for effect in scheduler.advance(input) {
                if let Effect::Start(job) = effect {
                    order.push(job.id.step);
                    let summary = ResultSummary { yielded_items: 1, ..Outcome::Passed.into() };
                    inputs.push_back(SchedulerInput::Finished(job.id, summary));
                } else if let Effect::Route { job, hook, .. } = effect {
                    inputs.push_back(SchedulerInput::Routed(job.step, hook, Ok(Routes::default())));
                }
            }
        }
        Self { order, waits: scheduler.states.into_iter().map(|state| state.waits_for).collect(), routed }
    }
}

impl Scheduler {
    /// Follows every route that names its target in the configuration, as if each of them were taken.
    fn reachable_by_routes(&self) -> BTreeMap<StepId, StepId> {
        let plan = &self.plan;
        // A step can lead to different steps under different events, so the search is over pairs of both.
        let mut to_visit: Vec<_> = plan.selected.iter().map(|&step| (step, None)).collect();
        let mut seen: HashSet<_> = to_visit.iter().copied().collect();
        let mut seen_targets = HashSet::new();
        let mut seen_dependents = HashSet::new();
        let mut reached = BTreeMap::new();
        while let Some((step, event)) = to_visit.pop() {
            for (target, goto_event) in plan.route_targets(step) {
                let event = goto_event.or(event);
                if !seen_targets.insert((target, event)) {
                    continue;
                }
                let is_met = |choice: &[StepId]| choice.iter().any(|step| plan.selected.contains(step));
                let needed =
                    plan.graph.prerequisites(target, is_met, |step| self.may_run_before_target(step));
                let dependents = plan.graph.descendants_where(target, |step| {
                    !seen_dependents.contains(&(step, event)) && self.may_run_after_target(step, event)
                });
                seen_dependents.extend(dependents.iter().map(|&step| (step, event)));
                reached.insert(target, target);
                for other in needed.into_iter().chain(dependents).chain([target]) {
                    reached.entry(other).or_insert(target);
                    if seen.insert((other, event)) {
                        to_visit.push((other, event));
                    }
                }
            }
        }
        reached.retain(|step, _| !plan.selected.contains(step));
        reached
    }
}
