//! The results of a step and of a whole run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use visor_config::NotReviewed;
use visor_findings::{
    ChangeSummary, Completeness, Coverage, Dropped, FailLevel, Finding, OpenFinding, Report, Resolution,
    Shortfall, Status, StepReport, UsageTotal, Verdict,
};
use visor_host::Redactor;

use crate::{CancelReason, Outcome, SkipReason};

/// The result of a step's latest run. For a mapped step, it covers all of the items.
#[derive(Debug, Clone, Default)]
pub struct StepResult {
    /// The step's key in `steps`.
    pub name: String,
    /// The step's `group`, or its name if it has none.
    pub group: String,
    /// How the step ended.
    pub outcome: Outcome,
    /// True if the step failed, and `continue_on_failure` lets the run pass anyway.
    pub tolerated: bool,
    /// The least severity at which a finding fails the step's verdict, if the run has set one.
    pub fail_on: Option<FailLevel>,
    /// The data that the step yielded.
    pub output: Option<Arc<Value>>,
    /// The text for people: the step's rendered template, or else its list of findings, or its own text.
    pub content: String,
    /// What the step found in the code, apart from findings that are suppressed or dismissed.
    pub findings: Vec<Finding>,
    /// The step's earlier findings that this run neither reported nor resolved. They stay open, but the
    /// step's conditions, such as `fail_if`, do not see them.
    pub held: Vec<OpenFinding>,
    /// The step's earlier findings that this run has closed, by id.
    pub resolved: BTreeMap<String, Resolution>,
    /// How many findings were hidden by suppression markers in the code.
    pub suppressed: usize,
    /// How many findings were left out because they are below `review.min_severity`.
    pub below_min_severity: usize,
    /// Set if `review.skip` left out the step, a step that it needs, or a step of its child workflow. In the last
    /// case the step may still pass.
    pub not_reviewed: Option<NotReviewed>,
    /// The ways in which the step did not check the whole change.
    pub completeness: Completeness,
    /// The model requests and tokens of all the step's attempts, items, hooks and child workflows.
    pub usage: Option<UsageTotal>,
    /// Identifies the models that reviewed. It is set only if a later review may build on this one.
    pub reviewer: Option<String>,
    /// True if the step built on its last review, and read only the files that have changed since.
    pub is_incremental: bool,
    /// If a `fail_if` failed the step, the message for it, without the count of findings.
    pub rejected_by: Option<String>,
    /// The findings that were rejected or dismissed.
    pub dropped: Vec<Dropped>,
    /// Which changed files the step reviewed.
    pub coverage: Option<Coverage>,
    /// The step's failures, and its `failure_conditions` that were true, as entries of `issues`.
    pub problems: Vec<Finding>,
    /// How long the step took. For a mapped step, it is the sum over the items.
    pub duration: Duration,
    /// Further fields of the JSON result, such as `debug`.
    pub extra: Map<String, Value>,
}

impl StepResult {
    /// Returns a result that has an outcome and nothing else.
    pub fn bare(name: &str, group: &str, outcome: Outcome) -> Self {
        let completeness = outcome.completeness();
        Self { name: name.to_owned(), group: group.to_owned(), outcome, completeness, ..Self::default() }
    }

    /// Returns the findings and the problems together, as JSON output and expressions list them.
    pub fn issues(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(&self.problems)
    }

    /// Returns the step's findings, and its findings from earlier runs that stay open.
    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(self.held.iter().map(|open| &open.finding))
    }

    /// Returns the step's verdict on the change, which follows from its outcome, completeness and findings.
    pub fn verdict(&self) -> Verdict {
        let is_empty_workflow = self.completeness.has(Shortfall::EmptyWorkflow);
        let of_outcome = match &self.outcome {
            Outcome::Failed(_) if !self.tolerated => Verdict::Failed,
            Outcome::Passed if is_empty_workflow => Verdict::Skipped,
            Outcome::Passed | Outcome::Failed(_) => Verdict::Passed,
            Outcome::Skipped(_) | Outcome::Cancelled(_) => Verdict::Skipped,
        };
        let level = self.fail_on.unwrap_or_default();
        of_outcome.with_completeness(&self.completeness).with_findings(&self.findings, &self.held, level)
    }

    /// True if the step passed or failed, as opposed to being skipped or cancelled.
    pub fn has_run(&self) -> bool {
        self.outcome.has_run()
    }

    /// Returns what dependent steps see: the output or, if there is none, the issues and the content.
    pub fn visible_output(&self) -> Value {
        crate::context::visible_output(self).to_json()
    }

    /// True if the step failed, and `continue_on_failure` does not excuse that.
    pub fn fails_run(&self) -> bool {
        self.outcome.failure().is_some() && !self.tolerated
    }

    /// Converts the result to the form that the output formats read.
    pub fn report(&self) -> StepReport {
        let (status, skip_reason) = match &self.outcome {
            Outcome::Passed => (Status::Passed, None),
            Outcome::Failed(_) => (Status::Failed, None),
            Outcome::Skipped(reason) => (Status::Skipped, Some(reason.code())),
            Outcome::Cancelled(CancelReason::FailFast { .. }) => (Status::Cancelled, Some("fail_fast")),
            Outcome::Cancelled(_) => (Status::Cancelled, None),
        };
        StepReport {
            name: self.name.clone(),
            group: self.group.clone(),
            status,
            verdict: self.verdict(),
            completeness: self.completeness.clone(),
            usage: self.usage.clone(),
            tolerated: self.tolerated,
            is_not_needed: matches!(
                self.outcome,
                Outcome::Skipped(SkipReason::NotNeeded(_) | SkipReason::Paths(_))
            ),
            skip_reason: skip_reason.map(str::to_owned),
            detail: self.outcome.detail(),
            content: self.content.clone(),
            output: self.output.clone(),
            issues: self.open_findings().chain(&self.problems).cloned().collect(),
            dropped: self.dropped.clone(),
            coverage: self.coverage.clone(),
            duration: self.duration,
            extra: self.extra.clone(),
        }
    }

    /// Returns a copy with secrets hidden, for reporters. Steps see the original, to pass tokens along.
    pub fn masked(&self, redactor: &Redactor) -> Self {
        let mut copy = self.clone();
        let hide = |text: &mut String| *text = redactor.redact(text);
        hide(&mut copy.content);
        mask_outcome(&mut copy.outcome, &hide);
        copy.findings.iter_mut().chain(&mut copy.problems).flat_map(Finding::texts_mut).for_each(hide);
        copy.completeness.texts_mut().chain(&mut copy.rejected_by).for_each(hide);
        copy.coverage.iter_mut().flat_map(Coverage::texts_mut).for_each(hide);
        copy.dropped.iter_mut().flat_map(Dropped::texts_mut).for_each(hide);
        let values = copy.output.iter_mut().map(Arc::make_mut).chain(copy.extra.values_mut());
        values.for_each(|value| redactor.mask_json(value));
        copy
    }
}

fn mask_outcome(outcome: &mut Outcome, hide: &impl Fn(&mut String)) {
    match outcome {
        Outcome::Failed(failure) => hide(&mut failure.message),
        Outcome::Skipped(SkipReason::If { error, .. } | SkipReason::Assume { error, .. }) => {
            error.iter_mut().for_each(hide);
        }
        Outcome::Skipped(SkipReason::Dependency { cause, .. }) => mask_outcome(cause, hide),
        Outcome::Skipped(SkipReason::Unavailable(reason) | SkipReason::Incomplete { cause: reason, .. }) => {
            hide(reason)
        }
        Outcome::Passed | Outcome::Skipped(_) | Outcome::Cancelled(_) => {}
    }
}

/// The results of a run, with secrets masked.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RunResult {
    /// The latest result of each step, in file order.
    pub steps: Vec<Arc<StepResult>>,
    /// The change, if a step reviewed it.
    pub change: Option<ChangeSummary>,
    /// What else the reader should know, such as the steps that tags left out.
    pub notes: Vec<String>,
    /// True if `review.merge` is off. A problem that several steps report is then shown once for each.
    pub keep_duplicates: bool,
    /// True if the caller cancelled the run before its end.
    pub interrupted: bool,
    /// How long the run took.
    pub duration: Duration,
    /// The errors that reporters returned. It is still empty in the result that the reporters are given.
    pub report_errors: Vec<String>,
}

impl RunResult {
    /// Returns the result of the step called `name`.
    pub fn step(&self, name: &str) -> Option<&StepResult> {
        self.steps.iter().find(|step| step.name == name).map(|step| &**step)
    }

    /// Returns the findings of every step, including those from earlier runs that stay open.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.steps.iter().flat_map(|step| step.open_findings())
    }

    /// Returns the run's verdict on the change, which is the worst of its steps' verdicts.
    pub fn verdict(&self) -> Verdict {
        let cut_short = self.interrupted.then_some(Verdict::Incomplete);
        Verdict::worst(self.steps.iter().map(|step| step.verdict()).chain(cut_short))
    }

    /// True if the verdict lets the change through.
    pub fn passed(&self) -> bool {
        self.verdict().is_passing()
    }

    /// True if every step that was meant to run did all of its work, whatever it found.
    pub fn is_complete(&self) -> bool {
        let is_missing = |step: &Arc<StepResult>| {
            step.completeness.has_gap() || step.completeness.has(Shortfall::OptionalKey)
        };
        !self.interrupted && !self.steps.iter().any(is_missing)
    }

    /// Converts the results to the form that the output formats read.
    pub fn report(&self) -> Report {
        Report {
            verdict: self.verdict(),
            steps: self.steps.iter().map(|step| step.report()).collect(),
            change: self.change.clone(),
            notes: self.notes.clone(),
            keep_duplicates: self.keep_duplicates,
            duration: self.duration,
        }
    }
}
