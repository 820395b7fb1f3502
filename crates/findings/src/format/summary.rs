//! What the formats that people read have in common: the findings in order, and the closing lines.

use std::time::Duration;

use indexmap::IndexMap;

use crate::{
    ChangeSummary, Coverage, Covered, Finding, Merged, Report, Shortfall, Status, StepReport, UsageTotal,
    Verdict, capitalise, count, tally,
};

/// A group of steps that did not pass, all for the same cause.
pub(super) struct Unfinished<'a> {
    pub label: &'static str,
    /// True if these steps fail the run.
    pub is_failure: bool,
    is_not_needed: bool,
    pub names: Vec<&'a str>,
    pub cause: &'a str,
}

pub(super) struct ReportSummary<'a> {
    /// The verdict as one word, such as `Passed`.
    pub word: String,
    /// True if every step that was needed passed, with no findings and no shortfalls.
    pub is_clean: bool,
    /// The problems to show in full, the most useful first.
    pub findings: Vec<Merged<'a>>,
    /// The lesser problems, which follow in a shorter form.
    pub folded: Vec<Merged<'a>>,
    pub unfinished: Vec<Unfinished<'a>>,
    /// Sentences about the files reviewed, the findings dropped and the tokens used.
    pub totals: Vec<String>,
    /// The closing line, such as `2 findings (1 error, 1 info). 3 steps: 2 passed, 1 skipped. Took 1.2 s.`
    pub line: String,
}

impl<'a> ReportSummary<'a> {
    pub(super) fn of(report: &'a Report) -> Self {
        let (findings, folded) = report.problems();
        let (completeness, unfinished) = (report.completeness(), unfinished(&report.steps));
        let coverage = Coverage::combined(report.steps.iter().flat_map(|step| &step.coverage));

        let ran = report.steps.iter().any(|step| matches!(step.status, Status::Passed | Status::Failed));
        let has_all_results = unfinished.iter().all(|group| group.is_not_needed);
        let found = if !findings.is_empty() {
            tally(findings.iter().chain(&folded).map(|shown| shown.finding))
        } else if !ran {
            "no step ran to its end".to_owned()
        } else if completeness.has(Shortfall::Unseen) || coverage.as_ref().is_some_and(|it| !it.is_complete())
        {
            "no findings in what was reviewed".to_owned()
        } else if has_all_results {
            "no findings".to_owned()
        } else {
            "no findings from the steps that finished".to_owned()
        };
        let (steps, time) = (step_counts(&report.steps), elapsed(report.duration));
        Self {
            word: capitalise(report.verdict.as_str()),
            is_clean: report.verdict == Verdict::Passed
                && findings.is_empty()
                && has_all_results
                && completeness.is_empty(),
            line: format!("{found}{}. {steps}. Took {time}.", completeness.reservations()),
            totals: totals(report, coverage.as_ref()),
            findings,
            folded,
            unfinished,
        }
    }
}

/// Returns a step's findings, without any that only repeats why the step failed.
pub(super) fn own_findings(step: &StepReport) -> impl Iterator<Item = &Finding> {
    step.issues.iter().filter(|finding| !finding.is_explained)
}

/// Returns the labels shown after a finding's rule: its id, and `unverified` if it was not confirmed.
pub(super) fn labels(finding: &Finding) -> impl Iterator<Item = &str> {
    finding.id.as_deref().into_iter().chain(finding.unverified.then_some("unverified"))
}

/// Returns the steps that have text and no findings. The text of other steps only repeats their findings.
pub(super) fn steps_with_content(report: &Report) -> impl Iterator<Item = &StepReport> {
    report.steps.iter().filter(|step| step.issues.is_empty() && !step.content.trim().is_empty())
}

/// Returns a phrase such as `3 files, +40 -2`.
pub(super) fn change_size(change: &ChangeSummary) -> String {
    format!("{}, +{} -{}", count(change.files, "file"), change.additions, change.deletions)
}

const STEP_LABELS: [&str; 5] = ["passed", "failed", "incomplete", "cancelled", "skipped"];

/// Returns the entry of [`STEP_LABELS`] under which the step is counted.
fn label(step: &StepReport) -> &'static str {
    match (step.status, step.verdict) {
        (Status::Passed, verdict) => verdict.as_str(),
        (status, _) => status.as_str(),
    }
}

fn unfinished(steps: &[StepReport]) -> Vec<Unfinished<'_>> {
    let mut groups = IndexMap::new();
    for wanted in &STEP_LABELS[1..] {
        for step in steps.iter().filter(|step| label(step) == *wanted) {
            let cause = match step.status {
                Status::Passed => step.completeness.gap().map(|(_, cause)| cause),
                _ => Some(step.detail.as_deref().or(step.skip_reason.as_deref()).unwrap_or_default()),
            };
            // A step that fails only because of a finding's severity needs no entry: the finding explains it.
            let Some(cause) = cause.map(str::trim) else { continue };
            let is_tolerated = step.tolerated && step.status == Status::Failed;
            let label = if is_tolerated { "failed (tolerated)" } else { wanted };
            let (is_failure, is_not_needed) = (step.verdict == Verdict::Failed, step.is_not_needed);
            let empty = Unfinished { label, is_failure, is_not_needed, names: vec![], cause };
            groups.entry((label, cause)).or_insert(empty).names.push(&step.name);
        }
    }
    groups.into_values().collect()
}

fn step_counts(steps: &[StepReport]) -> String {
    if steps.is_empty() {
        return "No step was selected".to_owned();
    }
    let counts =
        STEP_LABELS.map(|wanted| (steps.iter().filter(|step| label(step) == wanted).count(), wanted));
    let present = counts.iter().filter(|(number, _)| *number > 0);
    let parts: Vec<_> = present.map(|(number, label)| format!("{number} {label}")).collect();
    format!("{}: {}", count(steps.len(), "step"), parts.join(", "))
}

fn totals(report: &Report, coverage: Option<&Coverage>) -> Vec<String> {
    let mut sentences = Vec::from_iter(coverage.map(Coverage::summary));
    let mut files = coverage.into_iter().flat_map(|coverage| &coverage.files);
    sentences.extend(files.find_map(|file| match &file.status {
        Covered::Failed { cause } => Some(format!("{} failed: {}.", file.file, cause.trim_end_matches('.'))),
        _ => None,
    }));
    let dropped: usize = report.steps.iter().map(|step| step.dropped.len()).sum();
    if dropped > 0 {
        sentences.push(format!("Dropped {}; the JSON output says why.", count(dropped, "finding")));
    }
    let usage = UsageTotal::sum(report.steps.iter().filter_map(|step| step.usage.clone()));
    sentences.extend(usage.map(|usage| usage.summary()));
    sentences
}

fn elapsed(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{} ms", duration.as_millis()),
        1..60 => format!("{:.1} s", duration.as_secs_f64()),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}
