//! Carries out `/visor dismiss`: removes findings, and decides whether their steps pass without them.

use std::collections::HashSet;
use std::sync::Arc;

use visor_engine::{Outcome, StepResult, passes_conditions};
use visor_findings::{Dismissal, Dismissals, Finding, Severity, Verdict, bullet_list, markdown};
use visor_github::Error;

use super::GithubPublisher;
use super::checks::CheckWriter;
use super::commit_status::status_problem;
use super::reconcile::{OwnResults, Reconciled};
use crate::history::{DiffComments, StepRecord, StepStatus, concurrent_runs, distinct_problems, stored};
use crate::text::shorten;
use crate::{ReviewHistory, ReviewState};

/// A dismissal keeps this much of a message, which is enough to recognise the finding when it is reworded.
const MAX_TEXT_BYTES: usize = 200;

/// A dismissal that has not been published yet, and the effects that it will have.
#[derive(Debug)]
pub struct DismissalPlan {
    /// The hidden line that records the dismissal. It takes effect once Visor's reply ends with this line.
    pub record: String,
    /// Those of the given ids that name a finding.
    pub known_ids: Vec<String>,
    /// The steps that reported the findings, and that fail even without them.
    pub still_failing: Vec<String>,
    /// The steps that did not run because another step had failed, or that have not seen the newest commit.
    pub blocked: Vec<String>,
}

/// Something on GitHub that does not show a dismissal yet.
#[derive(Debug, thiserror::Error)]
pub enum DismissalError {
    #[error("The review's comment could not be updated ({0}).")]
    Comment(Error),
    #[error("The check run could not be updated ({0}).")]
    CheckRun(Error),
    #[error("The commit status could not be updated ({0}).")]
    Status(Error),
}

/// How publishing a dismissal went.
#[derive(Debug, Default)]
pub struct PublishedDismissal {
    /// What the person who gave the command must be told.
    pub errors: Vec<DismissalError>,
    /// Sentences about lesser problems, for the job's log.
    pub warnings: Vec<String>,
}

impl GithubPublisher {
    /// Works out what dismissing the findings `ids` would do, or returns `None` if none of them exists.
    /// `reply_id` is the marker id of the reply that will record the dismissal.
    pub async fn plan_dismissal(
        &self,
        history: &ReviewHistory,
        reply_id: &str,
        ids: &[String],
        reason: Option<&str>,
    ) -> Option<DismissalPlan> {
        let known: Vec<_> = ids.iter().filter_map(|id| Some((id, self.reports_of(history, id)?))).collect();
        // If this job is being run again, reuse what it dismissed the first time. The finding may have become
        // more severe since, and nobody has accepted that.
        let dismissed = match history.dismissal_replies.iter().find(|(marker_id, _)| marker_id == reply_id) {
            Some((_, dismissed)) => dismissed.clone(),
            None if known.is_empty() => return None,
            None => {
                let mut seen = HashSet::new();
                let reports = known.iter().flat_map(|(_, reports)| reports);
                let distinct = reports.filter(|it| seen.insert((&it.id, &it.check_name)));
                distinct.map(|finding| dismissal_of(finding, reason)).collect()
            }
        };
        let steps: HashSet<_> = dismissed.iter().filter_map(|it| it.finding.check_name.as_deref()).collect();
        let all_dismissed = [history.dismissed(), dismissed.clone()].concat();

        let record = stored::dismissal_line(&dismissed);
        let known_ids = known.iter().map(|(id, _)| (*id).clone()).collect();
        let mut plan = DismissalPlan { record, known_ids, still_failing: Vec::new(), blocked: Vec::new() };
        for record in history.latest_records() {
            let is_behind =
                self.step(&record.step).runs_on_push() && record.is_outdated_at(&self.target.commit);
            if record.status == StepStatus::Blocked || is_behind {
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

    /// Applies the dismissals that Visor's replies record to everything that shows the findings.
    pub async fn publish_dismissals(&self, number: u64) -> PublishedDismissal {
        let mut published = PublishedDismissal::default();
        let done = match self.dismiss_in_comments(number).await {
            Ok(done) => done,
            Err(error) => {
                return PublishedDismissal { errors: vec![DismissalError::Comment(error)], ..published };
            }
        };
        let unwritten = done.comments.values().find_map(|comment| comment.clone().err());
        published.errors.extend(unwritten.map(DismissalError::Comment));
        let check_error = match done.states.is_empty() {
            true => self.dismiss_in_check_runs(number, &done).await.err(),
            false => done.check_error.clone(),
        };
        published.errors.extend(check_error.map(DismissalError::CheckRun));
        match self.post_status(&[], &done).await {
            Err(error) if error.is_refusal() => published.warnings.push(status_problem(&error, &self.target)),
            posted => published.errors.extend(posted.err().map(DismissalError::Status)),
        }
        published.warnings.extend(self.update_threads(&[], &done).await);
        published
    }

    async fn dismiss_in_comments(&self, number: u64) -> Result<Reconciled, Error> {
        let is_in_thread = self.target.thread.as_ref().is_some_and(|thread| thread.review_thread.is_some());
        let on_diff =
            if is_in_thread { Some(DiffComments::fetch(&self.client, number).await?) } else { None };
        self.reconcile(number, self.client.comments(number).await?, on_diff, &OwnResults::default()).await
    }

    /// Applies dismissals where comments are switched off, so that only the check runs store the findings.
    async fn dismiss_in_check_runs(&self, number: u64, done: &Reconciled) -> Result<(), Error> {
        let Some(checks) = CheckWriter::new(&self.client, &self.target) else { return Ok(()) };
        let mut history = ReviewHistory::fetch(&self.client, number).await?;
        if let Some(on_diff) = &done.on_diff {
            history.add_threads(on_diff.clone());
        }
        let dismissed = history.dismissed();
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
            fail_on: record.fail_on,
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
