//! One step's result as it is published, with the meaning of its ending settled.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use visor_engine::FailureKind::{Condition, FailIf, GlobalFailIf};
use visor_engine::{Outcome, StepResult};
use visor_findings::{
    Completeness, Coverage, Covered, Finding, OpenFinding, Resolution, Severity, Shortfall, SkippedFor,
    UsageTotal, Verdict, bullet_list, credentials, markdown,
};
use visor_github::Conclusion;

use crate::Target;
use crate::ending::Ending;
use crate::history::{Baseline, digest_of_paths};
use crate::target::Role;

const MAX_DETAIL_BYTES: usize = 4000;
const MAX_CAUSE_BYTES: usize = 300;
/// A shorter piece of a suggestion is not worth its room.
const MIN_ADVICE_BYTES: usize = 100;
const MAX_NAMED_FILES: usize = 5;
const PART_NOT_SEEN: &str = "part of the change was not reviewed";
/// No page has room for more.
const MAX_CONTENT_BYTES: usize = 512 * 1024;

/// What several steps say about the change, while those in `awaited` have yet to see it.
pub(crate) fn verdict_of(entries: &[Entry], awaited: &[String]) -> Verdict {
    Verdict::worst(entries.iter().map(Entry::verdict).chain(awaited.first().map(|_| Verdict::Incomplete)))
}

/// The conclusion of a check run that stands for several steps: the worst of theirs.
pub(crate) fn conclusion_of(entries: &[Entry]) -> Conclusion {
    use Conclusion::{ActionRequired, Cancelled, Failure, Neutral, Skipped, Success};

    let reached = |wanted: &Conclusion| entries.iter().any(|entry| entry.conclusion() == *wanted);
    [Failure, Cancelled, ActionRequired, Neutral, Success].into_iter().find(reached).unwrap_or(Skipped)
}

/// One step's result. A comment stores it, so its fields are part of that format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    pub step: String,
    pub ending: Ending,
    /// Why it did not pass.
    pub detail: String,
    pub commit: String,
    /// When its run began, in milliseconds since the epoch.
    pub started: u64,
    pub reviews: bool,
    pub quiet: bool,
    /// It failed for what it found, which the findings explain better than the rule does.
    pub failed_by_findings: bool,
    pub check_url: Option<String>,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// How many more findings there were, counted in the order of [`Severity::DESCENDING`].
    pub omitted: [usize; 4],
    /// It did its work on all of the change, whatever the verdict.
    pub complete: bool,
    /// Which files it reviewed, in words.
    pub coverage: Option<String>,
    pub usage: Option<UsageTotal>,
    /// How it fell short of judging the whole change.
    pub completeness: Completeness,
    /// The findings of other runs that stay open, and that its conditions did not get to see.
    pub held: Vec<OpenFinding>,
    /// The earlier findings that runs on this commit have ended, by id.
    pub resolved: BTreeMap<String, Resolution>,
    /// How many of a model's findings failed a check against the code.
    pub dropped: usize,
    /// How many findings markers hid.
    pub suppressed: usize,
    pub baseline: Option<Baseline>,
    /// Set when nothing but its conditions failed it.
    pub rejected: Option<Rejected>,

    /// It asked a model, and broke before it had an answer.
    #[serde(skip)]
    pub unanswered: bool,
    /// Safe Markdown. A comment shows it, and so need not store it.
    #[serde(skip)]
    pub content: String,
    /// The ids of the held findings that its run never knew of, and whose code has yet to be looked for.
    #[serde(skip)]
    pub unplaced: Vec<String>,
}

/// What it takes, beside the findings, to judge a step's conditions again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Rejected {
    /// The fingerprint of the config with those conditions.
    pub config: String,
    pub output: Option<Value>,
}

impl Entry {
    /// The engine has masked `step`, before anything here could escape or cut a secret.
    pub fn new(step: &StepResult, role: &Role, target: &Target) -> Self {
        let gap = step.completeness.iter().find(|(shortfall, _)| shortfall.leaves_count_unknown());
        let detail = step.rejected_by.clone().or_else(|| step.outcome.detail());
        let detail = detail.or_else(|| gap.map(|(_, cause)| cause.to_owned())).unwrap_or_default();
        let further_problems = step.problems.iter().filter(|problem| !problem.is_explained);
        let copy = |finding: &Finding| Finding {
            file: finding.file.trim_start_matches("./").to_owned(),
            suggestion: finding.suggestion.clone().filter(|text| !text.trim().is_empty()),
            check_name: Some(step.name.clone()),
            group: None,
            schema: None,
            template: None,
            timestamp: None,
            ..finding.clone()
        };
        let mut findings: Vec<_> = step.findings.iter().chain(further_problems).map(copy).collect();
        findings.sort_by_key(|finding| Reverse(finding.severity));
        let issues: Vec<_> = step.issues().cloned().collect();
        let is_list_of = |findings| step.content.trim() == bullet_list(findings).trim();
        let repeats = role.content_repeats_findings || is_list_of(&step.findings) || is_list_of(&issues);
        let content = if repeats { "" } else { step.content.trim() };
        let failure = step.outcome.failure().map(|failure| failure.kind);
        let worked = step.outcome == Outcome::Passed || failure.is_some_and(|kind| kind.is_verdict());
        let saw_all = !step.completeness.has_gap() && !step.completeness.has(Shortfall::Tolerated);
        // The result of a `forEach` is a list, and each of its items was run and judged alone.
        let is_single = !step.output.as_deref().is_some_and(Value::is_array);
        let mut completeness = step.completeness.clone();
        completeness.texts_mut().for_each(|cause| *cause = shorten(cause, MAX_CAUSE_BYTES));
        Self {
            step: step.name.clone(),
            ending: Ending::of(step, target.secrets_withheld),
            detail: shorten(detail.trim(), MAX_DETAIL_BYTES),
            commit: target.commit.clone(),
            started: target.started,
            reviews: role.reviews,
            quiet: role.quiet,
            failed_by_findings: !step.findings.is_empty() && matches!(failure, Some(FailIf | GlobalFailIf)),
            findings,
            complete: worked && saw_all,
            unanswered: role.asks_model && failure.is_some() && !worked,
            coverage: step.coverage.as_ref().map(describe_coverage),
            usage: step.usage,
            completeness,
            held: step.held.clone(),
            resolved: step.resolved.clone(),
            dropped: step.dropped.iter().filter(|dropped| !dropped.is_dismissed).count(),
            suppressed: step.suppressed,
            baseline: (role.incremental && worked && saw_all && is_single).then(|| Baseline {
                commit: target.commit.clone(),
                settings: target.settings.clone(),
                paths: digest_of_paths(&target.change),
                output: output_to_store(step),
                reviewer: step.reviewer.clone(),
            }),
            rejected: (matches!(failure, Some(FailIf | GlobalFailIf | Condition))
                && is_single
                && !step.findings.is_empty())
            .then(|| Rejected { config: target.config.clone(), output: output_to_store(step) }),
            content: markdown::prose(&shorten(content, MAX_CONTENT_BYTES)),
            ..Self::default()
        }
    }

    /// What it says about the change.
    pub fn verdict(&self) -> Verdict {
        // The findings that are kept only as a count were the least severe, but may all be critical.
        let omitted = if self.omitted[severity_index(Severity::Critical)] > 0 {
            Verdict::Failed
        } else {
            Verdict::Skipped
        };
        self.ending.verdict().max(omitted).with_findings(&self.findings, &self.held)
    }

    /// The conclusion of its check run.
    pub fn conclusion(&self) -> Conclusion {
        match self.verdict() {
            Verdict::Failed => Conclusion::Failure,
            Verdict::Passed if self.completeness.has(Shortfall::OwnPrompt) => Conclusion::Neutral,
            _ => self.ending.conclusion(),
        }
    }

    /// Records that nothing fails it any more, which is a success only if it saw everything.
    pub fn pass(&mut self) {
        let gap = self.completeness.gap().map_or(PART_NOT_SEEN, |(_, cause)| cause);
        (self.ending, self.detail) = match self.complete {
            true => (Ending::Passed, String::new()),
            false => (Ending::Incomplete, gap.to_owned()),
        };
        (self.failed_by_findings, self.rejected) = (false, None);
    }

    /// Whether it is about another commit than `commit`.
    pub fn is_from_before(&self, commit: &str) -> bool {
        self.commit != commit && !self.commit.is_empty() && self.ending != Ending::Skipped
    }

    /// True if this run skipped the step or could not run it, and `earlier` is about the same commit.
    /// The earlier result is then kept.
    pub fn yields_to(&self, earlier: &Self) -> bool {
        let is_verdict = matches!(earlier.ending, Ending::Passed | Ending::Failed | Ending::Incomplete);
        earlier.commit == self.commit
            && self.findings.is_empty()
            && (self.ending == Ending::Unavailable || (self.ending == Ending::Skipped && is_verdict))
    }

    /// This run's findings and the held ones, each with the commit that its lines refer to.
    pub fn open_findings(&self) -> impl Iterator<Item = (&str, &Finding)> {
        let own = self.findings.iter().map(|finding| (self.commit.as_str(), finding));
        own.chain(self.held.iter().map(|held| (held.commit.as_str(), &held.finding)))
    }

    pub fn finding_count(&self) -> usize {
        self.findings.len() + self.held.len() + self.omitted.iter().sum::<usize>()
    }

    /// Whether it is a verdict on the code.
    pub fn is_review(&self) -> bool {
        self.reviews || self.finding_count() > 0
    }

    /// Whether it has a place in a comment that exists.
    pub fn is_worth_listing(&self) -> bool {
        !self.quiet || self.is_news() || self.ending == Ending::Tolerated
    }

    /// Whether it is reason enough for a comment.
    pub fn is_news(&self) -> bool {
        self.finding_count() > 0
            || !self.content.is_empty()
            || self.ending == Ending::Failed
            || (self.reviews && self.ending != Ending::Skipped)
    }

    /// A copy with only the `limit` gravest findings and a count of the others. Nothing can build on it.
    pub fn abridged(&self, limit: usize, text_bytes: usize) -> Self {
        let mut omitted = self.omitted;
        for (_, finding) in self.open_findings().skip(limit) {
            omitted[severity_index(finding.severity)] += 1;
        }
        let held = self.held.iter().take(limit.saturating_sub(self.findings.len()));
        let held = held.map(|it| OpenFinding { finding: abridge(&it.finding, text_bytes), ..it.clone() });
        Self {
            step: self.step.clone(),
            detail: shorten(&self.detail, text_bytes),
            commit: self.commit.clone(),
            check_url: self.check_url.clone(),
            findings: self.findings.iter().take(limit).map(|it| abridge(it, text_bytes)).collect(),
            omitted,
            coverage: self.coverage.as_deref().map(|text| shorten(text, text_bytes)),
            held: held.collect(),
            baseline: None,
            rejected: None,
            content: self.content.clone(),
            completeness: self.completeness.clone(),
            resolved: self.resolved.clone().into_iter().take(limit).collect(),

            unplaced: Vec::new(),
            ..*self
        }
    }
}

/// A copy whose texts have at most `text_bytes` each.
pub(crate) fn abridge(finding: &Finding, text_bytes: usize) -> Finding {
    Finding {
        message: shorten(&finding.message, text_bytes),
        suggestion: finding
            .suggestion
            .as_deref()
            .filter(|_| text_bytes >= MIN_ADVICE_BYTES)
            .map(|text| shorten(text, text_bytes)),
        // Half a fix is worse than none.
        replacement: finding.replacement.clone().filter(|code| code.len() <= text_bytes),
        // The start of a quote still tells whether its code is there.
        evidence: finding.evidence.as_deref().map(|quote| whole_words(quote, text_bytes).to_owned()),
        file: shorten(&finding.file, text_bytes.max(1024)),
        rule_id: shorten(&finding.rule_id, 200),
        category: shorten(&finding.category, 100),
        ..finding.clone()
    }
}

/// At most `limit` bytes of `text`, with no word cut in two.
fn whole_words(text: &str, limit: usize) -> &str {
    if text.len() <= limit {
        return text;
    }
    text[..text.floor_char_boundary(limit)].trim_end_matches(|c: char| c.is_alphanumeric() || c == '_')
}

/// Names the files that a pull request's author could otherwise keep from the review unnoticed.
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

/// The step's data without the engine's timestamp. Anyone can unpack the state, so it keeps no credential.
fn output_to_store(step: &StepResult) -> Option<Value> {
    fn redact(value: &mut Value) {
        match value {
            Value::String(text) => *text = credentials::redact(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(redact),
            Value::Object(fields) => fields.values_mut().for_each(redact),
            _ => {}
        }
    }
    let mut output = step.output.as_deref()?.clone();
    if let Some(fields) = output.as_object_mut() {
        fields.remove("_engine_ts").or_else(|| fields.remove("ts"));
    }
    redact(&mut output);
    Some(output)
}

pub(crate) fn severity_index(severity: Severity) -> usize {
    Severity::DESCENDING.iter().position(|other| *other == severity).unwrap_or_default()
}

/// At most `limit` bytes, ending in an ellipsis if anything was cut.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()))])
}
