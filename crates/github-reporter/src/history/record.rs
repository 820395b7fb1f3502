//! One step's result, in the form in which it is published and remembered.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use visor_engine::FailureKind::{Condition, FailIf, GlobalFailIf};
use visor_engine::{Outcome, SkipReason, StepResult};
use visor_findings::{
    Completeness, Coverage, Covered, FailLevel, Finding, OpenFinding, Resolution, Severity, Shortfall,
    SkippedFor, UsageTotal, Verdict, bullet_list, markdown,
};
use visor_github::Conclusion;
use visor_host::Redactor;

use super::carry_over::{Baseline, digest_of_paths};
use super::diff_digests::DiffDigests;
use super::{SkipRule, StepStatus};
use crate::ReportTarget;
use crate::steps::PublishedStep;
use crate::text::shorten;

const MAX_DETAIL_BYTES: usize = 4000;
const MAX_CAUSE_BYTES: usize = 300;
const MAX_NAMED_FILES: usize = 5;
/// No page on GitHub has room for more of a step's text than this.
const MAX_CONTENT_BYTES: usize = 512 * 1024;

/// A number of findings for each severity, in the order of [`Severity::DESCENDING`].
pub(crate) type SeverityCounts = [usize; 4];

/// One step's result. Comments and check runs store it, so its fields are part of the stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StepRecord {
    pub step: String,
    #[serde(rename = "ending")]
    pub status: StepStatus,
    /// Why the step did not pass, in words.
    pub detail: String,
    /// The least severity at which a finding fails the step, if its run had set one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fail_on: Option<FailLevel>,
    pub commit: String,
    /// When the step's run began, in milliseconds since the epoch.
    pub started: u64,
    /// True if the step looks for problems, so that finding none is worth saying.
    #[serde(rename = "reviews")]
    pub searches_change: bool,
    /// True if the step is a model's review.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_model_review: bool,
    /// True if the step only serves other steps, and so is not listed unless it has something to show.
    #[serde(rename = "quiet")]
    pub is_support: bool,
    /// True if a `fail_if` failed the step and it has findings, which then explain the failure well enough.
    pub failed_by_findings: bool,
    pub check_url: Option<String>,
    #[serde(rename = "findings")]
    pub issues: StepIssues,
    /// How many more findings the step had, for which the stored state had no room.
    pub omitted: SeverityCounts,
    /// True if the step did its work on the whole change, whatever its verdict was.
    pub complete: bool,
    /// Sentences that say which files the step reviewed.
    pub coverage: Option<String>,
    pub usage: Option<UsageTotal>,
    pub completeness: Completeness,
    /// Findings of the step's other runs that are still open. This run's `fail_if` did not see them.
    pub held: Vec<OpenFinding>,
    /// Findings that ended although their own code is unchanged. Later reviews check that their fix is still there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixed_elsewhere: Vec<Finding>,
    /// A model's findings that ended when their code changed. They are open again if that code comes back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixed_in_place: Vec<OpenFinding>,
    /// The earlier findings that runs on this commit have ended, by id.
    pub resolved: BTreeMap<String, Resolution>,
    /// How many of a model's findings were dropped because the code did not support them.
    pub dropped: usize,
    pub suppressed: usize,
    /// How many findings `review.min_severity` left out.
    pub below_min_severity: usize,
    pub baseline: Option<Baseline>,
    /// Set if the step failed only by a condition such as `fail_if`, so a dismissal may make it pass.
    pub rejected: Option<RejectedResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_reviewed: Option<SkipRule>,
    /// True if the step is a reviewer that was skipped because the change does not call for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub not_needed: bool,

    /// True if the step asked a model, and failed before it got an answer.
    #[serde(skip)]
    pub unanswered: bool,
    /// The step's own text, as safe Markdown. It is read back from the visible part of the comment.
    #[serde(skip)]
    pub content: String,
    /// The ids of the `held` findings from another commit whose code has not yet been looked for in this one.
    #[serde(skip)]
    pub unlocated: Vec<String>,
}

/// The problems that one run of a step reported. The stored format keeps both kinds in one list.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<Finding>")]
pub(crate) struct StepIssues {
    /// Problems in the user's code. They have ids, are followed across pushes and can be dismissed.
    pub findings: Vec<Finding>,
    /// Problems of the run, such as a `fail_if` that was true. They end with the step's next run.
    pub failures: Vec<Finding>,
}

/// What is needed, besides the findings, to evaluate a failed step's conditions again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RejectedResult {
    /// The fingerprint of the configuration whose conditions failed the step.
    pub config: String,
    pub output: Option<Value>,
}

impl StepIssues {
    fn of(result: &StepResult) -> Self {
        let normalise = |finding: &Finding| Finding {
            file: finding.file.trim_start_matches("./").to_owned(),
            suggestion: finding.suggestion.clone().filter(|text| !text.trim().is_empty()),
            check_name: Some(result.name.clone()),
            group: None,
            schema: None,
            template: None,
            timestamp: None,
            ..finding.clone()
        };
        let mut findings: Vec<_> = result.findings.iter().map(normalise).collect();
        let mut failures: Vec<_> =
            result.problems.iter().filter(|problem| !problem.is_explained).map(normalise).collect();
        findings.sort_by_key(|finding| Reverse(finding.severity));
        failures.sort_by_key(|failure| Reverse(failure.severity));
        Self { findings, failures }
    }

    /// Returns the findings and the failures together, the most severe first.
    pub fn all(&self) -> Vec<&Finding> {
        let mut all: Vec<_> = self.findings.iter().chain(&self.failures).collect();
        all.sort_by_key(|issue| Reverse(issue.severity));
        all
    }

    pub fn count(&self) -> usize {
        self.findings.len() + self.failures.len()
    }
}

impl StepRecord {
    /// Records `result`, which the engine must have masked: a secret that is cut or escaped here could no
    /// longer be recognised.
    pub fn new(result: &StepResult, step: &PublishedStep, target: &ReportTarget) -> Self {
        let failure = result.outcome.failure().map(|failure| failure.kind);
        let did_its_work = result.outcome == Outcome::Passed || failure.is_some_and(|kind| kind.is_verdict());
        let complete =
            did_its_work && !result.completeness.has_gap() && !result.completeness.has(Shortfall::Tolerated);
        let has_findings = !result.findings.is_empty();
        let mut record = Self {
            step: result.name.clone(),
            status: StepStatus::of(result, target.secrets_withheld),
            detail: shorten(detail_of(result).trim(), MAX_DETAIL_BYTES),
            fail_on: result.fail_on,
            commit: target.commit.clone(),
            started: target.started,
            searches_change: step.searches_change(),
            is_model_review: step.is_model_review(),
            is_support: step.is_support(),
            failed_by_findings: has_findings && matches!(failure, Some(FailIf | GlobalFailIf)),
            issues: StepIssues::of(result),
            complete,
            unanswered: step.asks_model() && failure.is_some() && !did_its_work,
            coverage: result.coverage.as_ref().map(describe_coverage),
            usage: result.usage.clone(),
            completeness: result.completeness.clone(),
            held: result.held.clone(),
            resolved: result.resolved.clone(),
            dropped: result.dropped.iter().filter(|dropped| !dropped.is_dismissed).count(),
            suppressed: result.suppressed,
            not_needed: matches!(result.outcome, Outcome::Skipped(SkipReason::NotNeeded(_))),
            below_min_severity: result.below_min_severity,
            not_reviewed: result.not_reviewed.as_ref().map(SkipRule::from),
            ..Self::default()
        };
        record.completeness.texts_mut().for_each(|cause| *cause = shorten(cause, MAX_CAUSE_BYTES));
        if !step.content_repeats_findings() && !has_default_content(result) {
            record.content = markdown::prose(&shorten(result.content.trim(), MAX_CONTENT_BYTES));
        }

        // A list is the result of a `forEach`, whose items were run and judged one by one. A later run can
        // neither build on it nor judge it again as a whole.
        if result.output.as_deref().is_some_and(Value::is_array) {
            return record;
        }
        if complete && step.is_incremental() {
            record.baseline = Some(Baseline {
                commit: target.commit.clone(),
                settings: target.settings.clone(),
                paths: digest_of_paths(&target.change),
                diffs: Some(DiffDigests::of(&target.change, &target.commit)),
                output: output_to_store(result),
                reviewer: result.reviewer.clone(),
            });
        }
        if has_findings && matches!(failure, Some(FailIf | GlobalFailIf | Condition)) {
            let config = step.config.fingerprint.clone();
            record.rejected = Some(RejectedResult { config, output: output_to_store(result) });
        }
        record
    }

    pub fn verdict(&self) -> Verdict {
        let level = self.fail_on.unwrap_or_default();
        // The least severe findings are omitted first, but a step can have more that fail it than fit.
        let mut omitted = Severity::DESCENDING.into_iter().zip(self.omitted);
        if omitted.any(|(severity, count)| count > 0 && level.is_reached_by(severity)) {
            return Verdict::Failed;
        }
        self.status.verdict().with_findings(&self.issues.findings, &self.held, level)
    }

    pub fn conclusion(&self) -> Conclusion {
        match self.verdict() {
            Verdict::Failed => Conclusion::Failure,
            Verdict::Passed
                if [Shortfall::OwnPrompt, Shortfall::ToolsRefused]
                    .iter()
                    .any(|it| self.completeness.has(*it)) =>
            {
                Conclusion::Neutral
            }
            _ => self.status.conclusion(),
        }
    }

    /// Records that the step no longer fails. It passes if it saw the whole change, and is incomplete if not.
    pub fn clear_failure(&mut self) {
        self.failed_by_findings = false;
        self.rejected = None;
        if self.complete {
            self.status = StepStatus::Passed;
            self.detail.clear();
        } else {
            let cause = self.completeness.gap().map(|(_, cause)| cause);
            self.status = StepStatus::Incomplete;
            self.detail = cause.unwrap_or("part of the change was not reviewed").to_owned();
        }
    }

    /// True if the step last ran on a commit other than `commit`.
    pub fn is_outdated_at(&self, commit: &str) -> bool {
        self.commit != commit && !self.commit.is_empty() && self.status != StepStatus::Skipped
    }

    /// True if this run skipped the step or could not run it, and `earlier` is about the same commit.
    /// The earlier result is then kept.
    pub fn yields_to(&self, earlier: &Self) -> bool {
        use StepStatus::{Failed, Incomplete, KeyWithheld, Passed, Skipped, Unavailable};

        let earlier_judged = matches!(earlier.status, Passed | Failed | Incomplete);
        let yields = match self.status {
            Unavailable => true,
            // A reviewer that `/review` found no need for is not one that is still to review.
            Skipped if self.not_reviewed.is_some() && earlier.status == Skipped => {
                earlier.not_reviewed.is_none()
            }
            // If the reviewer broke then, as in an outage of its model, there is no verdict to keep.
            Skipped if self.not_needed || self.not_reviewed.is_some() => earlier.complete,
            Skipped | KeyWithheld => earlier_judged,
            _ => false,
        };
        yields && earlier.commit == self.commit && self.issues.count() == 0
    }

    /// Returns the step's own and held findings, each with the commit that its line numbers refer to.
    pub fn findings_by_commit(&self) -> impl Iterator<Item = (&str, &Finding)> {
        self.followed_by_held(self.issues.findings.iter().collect())
    }

    /// Returns [`Self::findings_by_commit`] and the step's failures, which is all that reports list.
    pub fn issues_by_commit(&self) -> impl Iterator<Item = (&str, &Finding)> {
        self.followed_by_held(self.issues.all())
    }

    fn followed_by_held<'a>(&'a self, own: Vec<&'a Finding>) -> impl Iterator<Item = (&'a str, &'a Finding)> {
        let own = own.into_iter().map(|finding| (self.commit.as_str(), finding));
        own.chain(self.held.iter().map(|held| (held.commit.as_str(), &held.finding)))
    }

    /// Returns the number of findings that reports show for the step. It includes failures.
    pub fn finding_count(&self) -> usize {
        self.issues.count() + self.held.len() + self.omitted.iter().sum::<usize>()
    }

    /// True if the result judges the code, and is not just text.
    pub fn is_review(&self) -> bool {
        self.searches_change || self.finding_count() > 0
    }

    /// True if `review.skip` left out a step that only writes text. Its earlier text, such as the overview, is of
    /// more use than a second notice that the change was not reviewed.
    pub fn is_only_notice_of_skip(&self) -> bool {
        self.not_reviewed.is_some() && !self.is_review()
    }

    /// True if the result should be listed in a comment that is being written anyway.
    pub fn is_worth_listing(&self) -> bool {
        let has_spent = self.usage.as_ref().is_some_and(|usage| usage.requests > 0);
        !self.is_support || self.warrants_comment() || self.status == StepStatus::Tolerated || has_spent
    }

    /// True if the result alone is reason enough to post a comment.
    pub fn warrants_comment(&self) -> bool {
        self.finding_count() > 0
            || !self.content.is_empty()
            || self.status == StepStatus::Failed
            || (self.searches_change && (self.status != StepStatus::Skipped || self.not_reviewed.is_some()))
    }
}

/// True if `records` include models' reviews, and conditions or `paths` have skipped them all.
pub(crate) fn all_reviewers_skipped<'a>(records: impl IntoIterator<Item = &'a StepRecord>) -> bool {
    let mut reviewers = records.into_iter().filter(|record| record.is_model_review).peekable();
    reviewers.peek().is_some() && reviewers.all(|record| record.status == StepStatus::Skipped)
}

/// Returns the worst verdict of `records`. It is at best incomplete while steps are `awaited`.
pub(crate) fn verdict_of(records: &[StepRecord], awaited: &[String]) -> Verdict {
    let worst = Verdict::worst(records.iter().map(StepRecord::verdict));
    if awaited.is_empty() { worst } else { worst.max(Verdict::Incomplete) }
}

/// Returns the conclusion of a check run that covers several steps, which is the worst of theirs.
pub(crate) fn conclusion_of(records: &[StepRecord]) -> Conclusion {
    use Conclusion::{ActionRequired, Cancelled, Failure, Neutral, Skipped, Success};

    let is_reached = |wanted: &Conclusion| records.iter().any(|record| record.conclusion() == *wanted);
    [Failure, Cancelled, ActionRequired, Neutral, Success].into_iter().find(is_reached).unwrap_or(Skipped)
}

pub(crate) fn severity_index(severity: Severity) -> usize {
    Severity::DESCENDING.iter().position(|other| *other == severity).unwrap_or_default()
}

fn detail_of(result: &StepResult) -> String {
    if let Some(detail) = result.rejected_by.clone().or_else(|| result.outcome.detail()) {
        return detail;
    }
    let gap = result.completeness.iter().find(|(shortfall, _)| shortfall.leaves_count_unknown());
    gap.map(|(_, cause)| cause.to_owned()).unwrap_or_default()
}

/// True if the step's text is just the list of findings that the engine writes for a step without a template.
fn has_default_content(result: &StepResult) -> bool {
    let is_list_of = |findings: &[Finding]| result.content.trim() == bullet_list(findings).trim();
    is_list_of(&result.findings) || is_list_of(&result.issues().cloned().collect::<Vec<_>>())
}

/// Describes the coverage and names the files that were left out, so that an author cannot hide a file from
/// the review unnoticed, for example by marking it as generated.
fn describe_coverage(coverage: &Coverage) -> String {
    let list = |label: &str, test: &dyn Fn(&Covered) -> bool| {
        let files: Vec<_> = coverage.files.iter().filter(|file| test(&file.status)).collect();
        let names: Vec<_> = files.iter().take(MAX_NAMED_FILES).map(|it| markdown::code(&it.file)).collect();
        match files.len() - names.len() {
            0 if names.is_empty() => String::new(),
            0 => format!(" {label}: {}.", names.join(", ")),
            more => format!(" {label}: {} and {more} more.", names.join(", ")),
        }
    };
    let skipped = |label, reason| list(label, &|status| *status == Covered::Skipped { reason });
    [
        coverage.summary(),
        list("Not reviewed", &Covered::is_gap),
        skipped("Generated", SkippedFor::Generated),
        skipped("Marked as generated", SkippedFor::MarkedGenerated),
        skipped("Binary", SkippedFor::Binary),
    ]
    .concat()
}

/// Returns the step's output without the engine's timestamp. Credentials are redacted, because anyone who
/// can see a comment can decode its state.
fn output_to_store(result: &StepResult) -> Option<Value> {
    let mut output = result.output.as_deref()?.clone();
    if let Some(fields) = output.as_object_mut() {
        visor_engine::remove_timestamp(fields);
    }
    Redactor::redact_patterns_json(&mut output);
    Some(output)
}
