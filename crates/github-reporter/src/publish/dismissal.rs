//! Carries out `/visor dismiss`: removes a finding, and decides whether its step passes without it.

use std::collections::HashSet;
use std::sync::Arc;

use visor_engine::{Outcome, StepResult, passes_conditions};
use visor_findings::{Dismissal, Dismissals, Finding, Severity, Verdict, bullet_list, markdown};
use visor_github::Error;

use super::GithubPublisher;
use super::checks::CheckWriter;
use super::reconcile::OwnResults;
use crate::history::{StepRecord, StepStatus, concurrent_runs, distinct_problems, stored};
use crate::text::shorten;
use crate::{ReviewHistory, ReviewState};

/// A dismissal keeps this much of a message, which is enough to recognise the finding when it is reworded.
const MAX_TEXT_BYTES: usize = 200;

/// A dismissal that has not been published yet, and the effects that it will have.
#[derive(Debug)]
pub struct DismissalPlan {
    /// The hidden line that records the dismissal. It takes effect once Visor's reply ends with this line.
    pub record: String,
    /// The steps that reported the finding, and that fail even without it.
    pub still_failing: Vec<String>,
    /// The steps that did not run because another step had failed.
    pub blocked: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum DismissalError {
    #[error(transparent)]
    Comment(Error),
    #[error(transparent)]
    CheckRun(Error),
}

impl GithubPublisher {
    /// Works out what dismissing the finding `id` would do, or returns `None` if no finding has that id.
    /// `reply_id` is the marker id of the reply that will record the dismissal.
    pub async fn plan_dismissal(
        &self,
        history: &ReviewHistory,
        reply_id: &str,
        id: &str,
        reason: Option<&str>,
    ) -> Option<DismissalPlan> {
        // If this job is being run again, reuse what it dismissed the first time. The finding may have become
        // more severe since, and nobody has accepted that.
        let dismissed = match history.dismissal_replies.iter().find(|(marker_id, _)| marker_id == reply_id) {
            Some((_, dismissed)) => dismissed.clone(),
            None => {
                self.reports_of(history, id)?.iter().map(|finding| dismissal_of(finding, reason)).collect()
            }
        };
        let steps: HashSet<_> = dismissed.iter().filter_map(|it| it.finding.check_name.as_deref()).collect();
        let all_dismissed = [history.dismissed(), dismissed.clone()].concat();

        let record = stored::dismissal_line(&dismissed);
        let mut plan = DismissalPlan { record, still_failing: Vec::new(), blocked: Vec::new() };
        for record in history.latest_records() {
            if record.status == StepStatus::Blocked {
                plan.blocked.push(record.step.clone());
            }
            if steps.contains(record.step.as_str()) {
                let mut record = record.clone();
                self.remove_dismissed(&mut record, &all_dismissed).await;
                if record.verdict() == Verdict::Failed {
                    plan.still_failing.push(record.step);
                }
            }
        }
        Some(plan)
    }

    /// Applies the dismissals that Visor's replies record to the pull request's comments and check runs.
    pub async fn publish_dismissals(&self, number: u64) -> Result<(), DismissalError> {
        let listed = self.client.comments(number).await.map_err(DismissalError::Comment)?;
        let done =
            self.reconcile(number, listed, &OwnResults::default()).await.map_err(DismissalError::Comment)?;
        if done.states.is_empty() {
            return self.dismiss_in_check_runs(number).await.map_err(DismissalError::CheckRun);
        }
        for comment in done.comments.into_values() {
            comment.map_err(DismissalError::Comment)?;
        }
        done.check_error.map_or(Ok(()), |error| Err(DismissalError::CheckRun(error)))
    }

    /// Applies dismissals where comments are switched off, so that only the check runs store the findings.
    async fn dismiss_in_check_runs(&self, number: u64) -> Result<(), Error> {
        let Some(checks) = CheckWriter::new(&self.client, &self.target) else { return Ok(()) };
        let dismissed = ReviewHistory::fetch(&self.client, number).await?.dismissed();
        let runs = self.client.own_check_runs(&self.target.commit).await?;
        let mut state = ReviewState::default();
        state.restore(&concurrent_runs::records_for(&runs, number, &self.target.commit), &self.target);
        self.apply_dismissals(&mut state, &dismissed).await;
        checks.correct(&runs, vec![&state]).await
    }

    /// Returns the finding `id` and other steps' reports of the same problem. All are dismissed together, or
    /// else another report would be shown in its place.
    fn reports_of(&self, history: &ReviewHistory, id: &str) -> Option<Vec<Finding>> {
        let has_id = |finding: &&Finding| finding.id.as_deref() == Some(id);
        let open = history.latest_records().into_iter().flat_map(StepRecord::findings_by_commit);
        let Some(named) = open.map(|(_, finding)| finding).find(has_id) else {
            let dismissed = history.dismissed();
            return Some(vec![dismissed.iter().map(|it| &it.finding).rfind(has_id)?.clone()]);
        };
        // In another group's comment the problem has another id, so it is matched by place and wording.
        let dismissal = [dismissal_of(named, None)];
        let dismissal = Dismissals::new(&dismissal);
        let mut reports = Vec::new();
        for comment in &history.comments {
            for problem in distinct_problems(comment.state.findings_by_commit(), &self.target) {
                if problem.reports.all().any(|report| dismissal.covering(report).is_some()) {
                    reports.extend(problem.reports.all().filter(|it| it.severity <= named.severity).cloned());
                }
            }
        }
        Some(reports)
    }

    pub(super) async fn apply_dismissals(&self, state: &mut ReviewState, dismissed: &[Dismissal]) {
        state.remember_dismissals(dismissed);
        for record in &mut state.steps {
            self.remove_dismissed(record, dismissed).await;
        }
    }

    /// Takes the dismissed findings out of a step's result, and updates whether the step fails.
    async fn remove_dismissed(&self, record: &mut StepRecord, dismissed: &[Dismissal]) {
        let was_blocked = record.held.iter().any(|held| held.blocks);
        let removed = record.take_dismissed(&Dismissals::new(dismissed));
        if removed.is_empty() {
            return;
        }
        // A step's template cannot be rendered again here, so text that shows a dismissed finding is dropped.
        if removed.iter().any(|it| record.content.contains(markdown::prose(&it.message).trim())) {
            record.content.clear();
        }
        // If the configuration has changed since the step ran, other conditions may have failed it.
        let is_same_config = record.rejected.as_ref().is_some_and(|it| it.config == self.config.fingerprint);
        if is_same_config && self.passes_with(record, record.issues.findings.clone()).await == Some(true) {
            record.issues.failures.retain(|failure| failure.severity < Severity::Error);
            record.clear_failure();
        }
        // Of the findings kept from other runs, only the most severe were marked as blocking. With those
        // dismissed, the next most severe may fail the step too.
        let held: Vec<_> = record.held.iter().map(|held| held.finding.clone()).collect();
        let most_severe = held.iter().map(|finding| finding.severity).max();
        if was_blocked && most_severe.is_some() && self.passes_with(record, held).await == Some(false) {
            record.held.iter_mut().for_each(|held| held.blocks |= Some(held.finding.severity) == most_severe);
        }
    }

    /// Asks the engine whether the step would have passed with just these `findings`. Returns `None` if only
    /// a new run can tell. This is the only place where the crate has a condition evaluated.
    async fn passes_with(&self, record: &StepRecord, mut findings: Vec<Finding>) -> Option<bool> {
        let step = self.config.steps.get(&record.step)?;
        for finding in &mut findings {
            finding.group.clone_from(&step.group);
            finding.schema = step.schema.as_ref().map(|schema| schema.name.clone());
        }
        let result = StepResult {
            output: record.rejected.as_ref().and_then(|rejected| rejected.output.clone()).map(Arc::new),
            content: if record.content.is_empty() { bullet_list(&findings) } else { record.content.clone() },
            findings,
            ..StepResult::bare(&step.name, step.group(), Outcome::Passed)
        };
        passes_conditions(&self.evaluator, &self.config, step, &result).await
    }
}

/// Returns a dismissal that stores only what is needed to recognise `finding` again.
fn dismissal_of(finding: &Finding, reason: Option<&str>) -> Dismissal {
    let finding = Finding {
        message: shorten(&finding.message, MAX_TEXT_BYTES),
        suggestion: None,
        replacement: None,
        evidence: None,
        ..finding.clone()
    };
    Dismissal { finding, reason: reason.map(|text| shorten(text, MAX_TEXT_BYTES)) }
}
