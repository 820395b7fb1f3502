//! The findings that earlier runs left open, and which step answers for each.

use std::collections::HashSet;

use visor_config::{Step, StepKind};
use visor_findings::{Dismissals, OpenFinding, Resolution};

use crate::graph::StepId;
use crate::session::Session;
use crate::{Job, Outcome, StepResult};

impl Session {
    /// The open findings of `step`, named as that step itself named them.
    pub(crate) fn earlier_findings(&self, step: &Step) -> Vec<OpenFinding> {
        // Only the top workflow's steps are remembered, each with the findings of all steps within it.
        let top = self.callers.first().map_or(&step.name, |caller| &caller.step);
        let Some(prior) = self.shared.run.prior.steps.get(top) else { return Vec::new() };
        if self.callers.is_empty() {
            return prior.open.clone();
        }
        let callers: String = self.callers.iter().map(|caller| format!("{}/", caller.step)).collect();
        let (full_name, own_prefix) = (self.full_name(step), format!("{}/", step.name));
        let claim = |open: &OpenFinding| {
            let inner_rule =
                open.finding.rule_id.strip_prefix(&callers).filter(|it| it.starts_with(&own_prefix));
            let is_own = match step.kind {
                StepKind::Workflow(_) => inner_rule.is_some(),
                _ => open.finding.was_found_by(&full_name),
            };
            let mut claimed = is_own.then(|| open.clone())?;
            claimed.finding.rule_id = inner_rule.unwrap_or(&open.finding.rule_id).to_owned();
            Some(claimed)
        };
        prior.open.iter().filter_map(claim).collect()
    }

    /// Keeps open the step's earlier findings that `result` neither has nor ends.
    pub(crate) fn hold_earlier_findings(&self, step: StepId, result: &mut StepResult) {
        let mut earlier = self.earlier_findings(&self.plan.config().steps[step]);
        if earlier.is_empty() {
            return;
        }
        let run = &self.shared.run;
        let dismissals = Dismissals::new(&run.prior.dismissed);
        let reported: HashSet<_> = result.findings.iter().filter_map(|it| it.id.as_deref()).collect();
        earlier.retain(|open| {
            !reported.contains(open.id())
                && !result.resolved.contains_key(open.id())
                && dismissals.covering(&open.finding).is_none()
        });

        // A step that does not apply any more would otherwise keep its findings for ever.
        if matches!(result.outcome, Outcome::Skipped(_)) && result.completeness.is_empty() {
            let files = &run.subject.get().change.files;
            let has_left_change = |open: &mut OpenFinding| {
                !open.stands() && files.iter().all(|file| file.path != open.finding.file)
            };
            let gone = earlier.extract_if(.., has_left_change);
            result.resolved.extend(gone.map(|open| (open.id().to_owned(), Resolution::Waived)));
            // Where a model's code has changed, the finding waits for its next review without blocking.
            for open in earlier.iter_mut().filter(|open| open.finding.needs_evidence_to_end()) {
                open.blocks &= open.stands();
            }
        }
        result.held = earlier;
    }

    /// The open findings of the steps that have no result in this run, or have left the configuration.
    pub(crate) fn findings_of_absent_steps(&self) -> Vec<OpenFinding> {
        if self.shared.run.prior.steps.is_empty() {
            return Vec::new();
        }
        let steps = self.plan.config().steps.values().enumerate();
        let absent = steps.filter(|(id, _)| self.journal.latest(*id).is_none());
        let mut open: Vec<_> = absent.flat_map(|(_, step)| self.earlier_findings(step)).collect();
        if self.callers.is_empty() {
            let deleted = self
                .shared
                .run
                .prior
                .steps
                .iter()
                .filter(|(name, _)| !self.plan.config().steps.contains_key(*name));
            open.extend(deleted.flat_map(|(_, step)| &step.open).filter(|open| open.stands()).cloned());
        }
        open
    }
}

impl Job {
    /// What this step found in earlier runs, and nothing has ended since.
    pub fn earlier_findings(&self) -> Vec<OpenFinding> {
        self.session.earlier_findings(self.step())
    }
}
