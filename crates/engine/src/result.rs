//! What a run gives back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use visor_findings::credentials::without_secrets;
use visor_findings::{
    ChangeSummary, Completeness, Coverage, Dropped, Finding, OpenFinding, Report, Resolution, Shortfall,
    Status, StepReport, UsageTotal, Verdict,
};
use visor_host::Masker;

use crate::{CancelReason, Outcome, SkipReason};

/// The result of a step's latest run; for a mapped step, of all its items.
#[derive(Debug, Clone)]
pub struct StepResult {
    /// Its key in `steps`.
    pub name: String,
    /// The step's `group`, else its name.
    pub group: String,
    /// How it ended.
    pub outcome: Outcome,
    /// The step failed, and `continue_on_failure` lets the run pass.
    pub tolerated: bool,
    /// The data that it yielded.
    pub output: Option<Arc<Value>>,
    /// The step's rendered template, else its findings as a list, else its own text.
    pub content: String,
    /// What the step found in the code, less what markers suppress.
    pub findings: Vec<Finding>,
    /// Its findings of earlier runs that stay open, and that its conditions did not get to see.
    pub held: Vec<OpenFinding>,
    /// The ids of its earlier findings that this run has ended.
    pub resolved: BTreeMap<String, Resolution>,
    /// How many findings markers hide.
    pub suppressed: usize,
    /// How it fell short of judging the whole change.
    pub completeness: Completeness,
    /// What its models were asked for, in all its attempts, items, hooks and child workflows.
    pub usage: Option<UsageTotal>,
    /// Stands for the models that reviewed, if a later review may build on this one.
    pub reviewer: Option<String>,
    /// Whether it built on its last review, and read only the files that have changed since.
    pub is_incremental: bool,
    /// The `fail_if` that failed it, in words and without the count of findings.
    pub rejected_by: Option<String>,
    /// The findings that were rejected or dismissed.
    pub dropped: Vec<Dropped>,
    /// Which changed files it reviewed.
    pub coverage: Option<Coverage>,
    /// Its failures and the conditions that held, in the shape of findings at `system:0`.
    pub problems: Vec<Finding>,
    /// How long it took; for a mapped step, the sum of its items.
    pub duration: Duration,
    /// Further fields of the JSON result, such as `debug`.
    pub extra: Map<String, Value>,
}

impl StepResult {
    /// A result that has nothing but an outcome.
    pub fn bare(name: &str, group: &str, outcome: Outcome) -> Self {
        Self {
            name: name.to_owned(),
            group: group.to_owned(),
            completeness: outcome.completeness(),
            outcome,
            tolerated: false,
            output: None,
            content: String::new(),
            findings: Vec::new(),
            held: Vec::new(),
            resolved: BTreeMap::new(),
            suppressed: 0,
            usage: None,
            reviewer: None,
            is_incremental: false,
            rejected_by: None,
            dropped: Vec::new(),
            coverage: None,
            problems: Vec::new(),
            duration: Duration::ZERO,
            extra: Map::new(),
        }
    }

    /// Findings and problems together, as JSON output and expressions list them.
    pub fn issues(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(&self.problems)
    }

    /// Its findings, and those of earlier runs that stay open.
    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(self.held.iter().map(|open| &open.finding))
    }

    /// What the result says about the change.
    pub fn verdict(&self) -> Verdict {
        let is_empty_workflow = self.completeness.has(Shortfall::EmptyWorkflow);
        let of_outcome = match &self.outcome {
            Outcome::Failed(_) if !self.tolerated => Verdict::Failed,
            Outcome::Passed if is_empty_workflow => Verdict::Skipped,
            Outcome::Passed | Outcome::Failed(_) => Verdict::Passed,
            Outcome::Skipped(_) | Outcome::Cancelled(_) => Verdict::Skipped,
        };
        of_outcome.with_completeness(&self.completeness).with_findings(self.issues(), &self.held)
    }

    /// Whether it got to run, however that ended.
    pub fn has_run(&self) -> bool {
        matches!(self.outcome, Outcome::Passed | Outcome::Failed(_))
    }

    /// What dependents see: the output or, if there is none, the issues and the content.
    pub fn visible_output(&self) -> Value {
        crate::context::visible_output(self).to_json()
    }

    /// Whether the step failed without being tolerated.
    pub fn fails_run(&self) -> bool {
        self.outcome.failure().is_some() && !self.tolerated
    }

    /// The result as the output formats read it.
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
            usage: self.usage,
            tolerated: self.tolerated,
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

    /// The copy that may leave the engine. Steps go on seeing the original, as they may pass tokens along.
    pub fn masked(&self, masker: &Masker) -> Self {
        let mut copy = self.clone();
        let hide = |text: &mut String| *text = without_secrets(text, masker);
        hide(&mut copy.content);
        mask_outcome(&mut copy.outcome, &hide);
        copy.findings.iter_mut().chain(&mut copy.problems).flat_map(Finding::texts_mut).for_each(hide);
        copy.completeness.texts_mut().chain(&mut copy.rejected_by).for_each(hide);
        copy.coverage.iter_mut().flat_map(Coverage::texts_mut).for_each(hide);
        copy.dropped.iter_mut().flat_map(Dropped::texts_mut).for_each(hide);
        let values = copy.output.iter_mut().map(Arc::make_mut).chain(copy.extra.values_mut());
        values.for_each(|value| masker.mask_json(value));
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
    /// `review.merge` is off, so a problem is shown as often as steps report it.
    pub keep_duplicates: bool,
    /// The caller cancelled the run before its end.
    pub interrupted: bool,
    /// How long the run took.
    pub duration: Duration,
    /// The errors of reporters. It is empty in what reporters themselves are given.
    pub report_errors: Vec<String>,
}

impl RunResult {
    /// The result of the step called `name`.
    pub fn step(&self, name: &str) -> Option<&StepResult> {
        self.steps.iter().find(|step| step.name == name).map(|step| &**step)
    }

    /// What every step found in the code, and what stays open of earlier runs.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.steps.iter().flat_map(|step| step.open_findings())
    }

    /// What the run says about the change: the worst of its steps' verdicts.
    pub fn verdict(&self) -> Verdict {
        let cut_short = self.interrupted.then_some(Verdict::Incomplete);
        Verdict::worst(self.steps.iter().map(|step| step.verdict()).chain(cut_short))
    }

    /// Whether the verdict lets the change through.
    pub fn passed(&self) -> bool {
        self.verdict().is_passing()
    }

    /// Whether every step that was meant to do its work did, whatever it found.
    pub fn is_complete(&self) -> bool {
        let is_missing = |step: &Arc<StepResult>| {
            step.completeness.has_gap() || step.completeness.has(Shortfall::OptionalKey)
        };
        !self.interrupted && !self.steps.iter().any(is_missing)
    }

    /// The results as the output formats read them.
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
