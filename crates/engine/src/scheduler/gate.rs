//! When a step may start, and whether its dependencies let it run.

use std::collections::BTreeSet;

use visor_config::Fanout;
use visor_findings::Shortfall;

use super::node::{List, Request};
use super::{Ending, Scheduler};
use crate::graph::StepId;
use crate::{Outcome, Plan, SkipReason};

/// For each step, the others that it waits for without depending on them.
pub(super) fn implied_waits(plan: &Plan) -> Vec<Vec<StepId>> {
    let steps = &plan.config().steps;
    let counters: Vec<_> = (0..steps.len()).filter(|&step| counts_whole_run(plan, step)).collect();
    let mut after_counters: BTreeSet<_> = counters.iter().copied().collect();
    for &counter in &counters {
        let below = plan.graph.descendants(counter, |step| !after_counters.contains(&step));
        after_counters.extend(below);
    }
    let waits_of = |step: StepId| {
        if counts_whole_run(plan, step) {
            return (0..steps.len()).filter(|other| !after_counters.contains(other)).collect();
        }
        let read = steps[step].reads_outputs_of.iter().filter_map(|name| steps.get_index_of(name));
        read.filter(|&other| plan.graph.depth(other) < plan.graph.depth(step)).collect()
    };
    (0..steps.len()).map(waits_of).collect()
}

/// Whether the step's `if` counts findings, and no dependencies say whose.
fn counts_whole_run(plan: &Plan, step: StepId) -> bool {
    let step = &plan.config().steps[step];
    step.counts_run_issues && step.depends_on.is_empty()
}

impl Scheduler {
    /// Whether a run of `step` is waiting, and its dependencies have ended.
    pub(super) fn is_due(&self, step: StepId) -> bool {
        self.nodes[step].wants_to_start()
            && !self.plan.graph.dependencies(step).any(|dependency| self.holds_up(dependency, step))
    }

    /// A step that has to end first: a dependency, or one that `step` only prefers to follow.
    pub(super) fn awaited(&self, step: StepId) -> Option<StepId> {
        let node = &self.nodes[step];
        let preferred = node.waits_for.iter().chain(&node.queue.front()?.after).copied();
        // The last that is named tends to end last, so a long list is seldom gone through again.
        self.plan.graph.dependencies(step).chain(preferred).rfind(|&other| self.holds_up(other, step))
    }

    fn holds_up(&self, other: StepId, step: StepId) -> bool {
        let is_handled = self.nodes[step].queue.front().is_some_and(|request| request.handles == Some(other));
        !is_handled && !self.nodes[other].is_settled()
    }

    /// Whether running again would change the inputs of dependents that are still at work.
    pub(super) fn is_being_read(&self, step: StepId) -> bool {
        self.nodes[step].generation > 0 && self.plan.graph.is_above_any(step, &self.at_work)
    }

    /// The step whose list `step` maps over, if it does.
    pub(super) fn list_source(&self, step: StepId, request: &Request) -> Option<StepId> {
        let is_source = |other: &StepId| self.nodes[*other].list().is_some();
        let direct =
            self.plan.graph.needs(step).iter().filter(|choice| choice.len() == 1).map(|choice| choice[0]);
        let mut sources = direct.filter(|_| self.step(step).fanout == Fanout::Map).chain(request.over);
        sources.find(is_source)
    }

    /// Why `step`, or its item `item`, may not run.
    pub(super) fn blockage(
        &self,
        step: StepId,
        request: &Request,
        item: Option<usize>,
    ) -> Option<SkipReason> {
        let unmet = |dependency| self.unmet(dependency, item).filter(|_| request.handles != Some(dependency));
        let unmet_choice = |choice: &Vec<StepId>| {
            let has_run = |member: &&StepId| self.nodes[**member].last.is_some();
            if !choice.iter().any(|member| has_run(&member)) {
                return self.absence(choice);
            }
            let reasons: Vec<_> =
                choice.iter().filter(has_run).map(|&member| unmet(member)).collect::<Option<_>>()?;
            reasons.into_iter().rev().max_by_key(is_due_to_failure)
        };
        let of_dependencies = self.plan.graph.needs(step).iter().filter_map(unmet_choice);
        // A failure is the reason to give, as a plain skip would let a required check pass.
        of_dependencies.chain(self.incomplete_count(step)).rev().max_by_key(is_due_to_failure)
    }

    /// The reason when none of `choice` has run, as happens to the targets of routes.
    fn absence(&self, choice: &[StepId]) -> Option<SkipReason> {
        let first = *choice.first().filter(|_| !choice.iter().any(|&member| self.plan.is_waived(member)))?;
        let never = SkipReason::Unavailable("it is not part of this run".to_owned());
        Some(SkipReason::after(&self.step(first).name, &Outcome::Skipped(never)))
    }

    fn unmet(&self, dependency: StepId, item: Option<usize>) -> Option<SkipReason> {
        let last = self.nodes[dependency].last.as_ref()?;
        let lenient = self.step(dependency).continue_on_failure;
        let satisfies = |outcome: &Outcome| match outcome {
            Outcome::Passed | Outcome::Skipped(SkipReason::EmptyList { .. }) => true,
            Outcome::Failed(failure) => lenient || !failure.kind.blocks_dependents(),
            Outcome::Skipped(
                SkipReason::Assume { .. } | SkipReason::Dependency { .. } | SkipReason::Jump { .. },
            )
            | Outcome::Cancelled(_) => false,
            Outcome::Skipped(_) => lenient,
        };
        let obstacle = |ending: &Ending| match satisfies(&ending.outcome) {
            true => self.unearned(dependency, ending).filter(|_| !lenient),
            false => Some(ending.outcome.clone()),
        };
        let ending = match (&last.list, item) {
            (Some(List::Mapped { endings, .. }), Some(item)) => endings.get(item)?,
            (Some(List::Mapped { endings, .. }), None) if endings.iter().any(|it| obstacle(it).is_none()) => {
                return None;
            }
            _ => &last.ending,
        };
        obstacle(ending).map(|outcome| SkipReason::after(&self.step(dependency).name, &outcome))
    }

    /// Why nothing may build on `step` although it did not fail: it left out an inner step that was meant to
    /// run, or was to judge the change and saw only part of it.
    pub(super) fn unearned(&self, step: StepId, ending: &Ending) -> Option<Outcome> {
        let is_partial_judge = || self.step(step).judges_change(self.plan.config());
        ending.lack(|shortfall| {
            shortfall.stops_dependents() || (shortfall == Shortfall::Unseen && is_partial_judge())
        })
    }

    /// A count of findings means nothing if a step that should have contributed to it did not.
    fn incomplete_count(&self, step: StepId) -> Option<SkipReason> {
        if !self.step(step).counts_run_issues {
            return None;
        }
        let implied =
            self.nodes[step].waits_for.iter().copied().filter(|_| counts_whole_run(&self.plan, step));
        // The count takes in every step that has ended, whether or not it was waited for.
        let has_gap = |other: &StepId| {
            self.nodes[*other].last.as_ref().is_some_and(|it| it.ending.completeness.has_gap())
        };
        let ended = (0..self.nodes.len()).filter(|other| *other != step && has_gap(other));
        implied.chain(self.plan.graph.dependencies(step)).chain(ended).find_map(|other| {
            let ending = &self.nodes[other].last.as_ref()?.ending;
            let is_missing = match ending.outcome.root_cause() {
                Outcome::Failed(failure) => failure.kind.blocks_dependents(),
                Outcome::Cancelled(_)
                | Outcome::Skipped(SkipReason::NoModelKey | SkipReason::Unavailable(_)) => true,
                Outcome::Skipped(
                    SkipReason::If { error: Some(_), .. }
                    | SkipReason::Assume { error: Some(_), .. }
                    | SkipReason::Incomplete { .. },
                ) => self.step(other).role != visor_config::Role::Support,
                Outcome::Passed | Outcome::Skipped(_) => false,
            };
            let cause = if is_missing {
                ending.outcome.clone()
            } else {
                ending.lack(Shortfall::leaves_count_unknown)?
            };
            Some(SkipReason::after(&self.step(other).name, &cause))
        })
    }
}

fn is_due_to_failure(reason: &SkipReason) -> bool {
    matches!(reason, SkipReason::Dependency { cause, .. } if cause.failure().is_some())
}
