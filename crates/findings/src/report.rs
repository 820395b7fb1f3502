//! What a run has to tell, in the one shape that every output format reads.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::{Completeness, Coverage, Dropped, Finding, Merged, UsageTotal, Verdict, merge};

/// How a step ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// It did its work, and no rule rejected the result.
    #[default]
    Passed,
    /// It could not do its work, or a rule rejected the result.
    Failed,
    /// It did not run.
    Skipped,
    /// It was stopped, or the run was before it started.
    Cancelled,
}

impl Status {
    /// The name used in reports.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// The last result of one step.
#[derive(Debug, Clone, Default)]
pub struct StepReport {
    /// The step's key in `steps`.
    pub name: String,
    /// The step's `group`, else its name.
    pub group: String,
    /// How it ended.
    pub status: Status,
    /// What that, and its open findings, mean for the change.
    pub verdict: Verdict,
    /// How it fell short of judging the whole change.
    pub completeness: Completeness,
    /// What its models were asked for.
    pub usage: Option<UsageTotal>,
    /// The step failed, and the config says that the run passes all the same.
    pub tolerated: bool,
    /// A code such as `if_condition`.
    pub skip_reason: Option<String>,
    /// Why the step was skipped, failed or was cancelled, in words.
    pub detail: Option<String>,
    /// Its text for people.
    pub content: String,
    /// The data that it yielded.
    pub output: Option<Arc<Value>>,
    /// Its open findings, those of earlier runs included, and its failures at `system:0`.
    pub issues: Vec<Finding>,
    /// The findings that were rejected or dismissed.
    pub dropped: Vec<Dropped>,
    /// Which changed files it reviewed.
    pub coverage: Option<Coverage>,
    /// How long it took.
    pub duration: Duration,
    /// Further fields of the step's JSON result, such as `debug`.
    pub extra: Map<String, Value>,
}

/// The size of the change that was reviewed.
#[derive(Debug, Clone, Default)]
pub struct ChangeSummary {
    /// The pull request's title, or one made up for a local change.
    pub title: String,
    /// The branch to merge into.
    pub base: String,
    /// The branch with the change.
    pub head: String,
    /// How many files changed.
    pub files: usize,
    /// How many lines were added.
    pub additions: u64,
    /// How many lines were removed.
    pub deletions: u64,
}

/// The results of a run.
#[derive(Debug, Clone, Default)]
pub struct Report {
    /// What the run as a whole says about the change.
    pub verdict: Verdict,
    /// Each step's latest result.
    pub steps: Vec<StepReport>,
    /// The change, if a step reviewed it.
    pub change: Option<ChangeSummary>,
    /// What else the reader should know, such as the steps that tags left out.
    pub notes: Vec<String>,
    /// Show a problem as often as steps report it.
    pub keep_duplicates: bool,
    /// How long the run took.
    pub duration: Duration,
}

impl Report {
    /// Every step's findings, in the order of the steps.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.steps.iter().flat_map(|step| &step.issues)
    }

    /// `findings` as they are shown: the same problem once, unless that is switched off.
    pub(crate) fn shown<'a>(&self, findings: impl Iterator<Item = &'a Finding>) -> Vec<Merged<'a>> {
        if self.keep_duplicates { findings.map(Merged::from).collect() } else { merge(findings) }
    }

    /// How the steps together fell short of judging the whole change.
    pub fn completeness(&self) -> Completeness {
        self.steps.iter().map(|step| &step.completeness).collect()
    }
}

/// Such as `1 file` or `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
