use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use visor::{Finding, Report};
use visor_change::OwnedDir;
use visor_host::FileSource;

use crate::{GithubAddress, RepairCommand};

/// The results of a command. The clone lasts as long as this does, unless it is kept.
#[derive(Default)]
pub struct RepairOutcome {
    pub summary: RepairSummary,
    /// The report of a review, and the code that it is about.
    pub review: Option<(Report, Arc<dyn FileSource>)>,
    /// What a dry run would have done, with a line for each action.
    pub plan: Vec<String>,
    pub(crate) folder: Option<OwnedDir>,
}

impl RepairOutcome {
    /// The path of the clone, if one was made and will stay.
    pub fn kept_clone(&self) -> Option<&str> {
        (self.summary.kept && self.folder.is_some()).then_some(&self.summary.temp_path)
    }

    pub(crate) fn keep_clone(&mut self) {
        self.summary.kept = true;
        self.folder.iter_mut().for_each(OwnedDir::keep);
    }
}

/// The document that `--json` prints. Programs rely on its keys.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RepairSummary {
    /// `None` if the command line names none.
    pub command: Option<RepairCommand>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<GithubAddress>,
    /// The folder in which the agent worked; empty if the command ended before there was one.
    pub temp_path: String,
    pub kept: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pr_url: Option<String>,
    pub exit_code: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The diagnosis of `debug`, or the agent's account of a fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
    /// The verdict of `review`, which its exit code follows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<Finding>>,
    /// The steps of a review that did not run, each as `{step, reason}`. They might have found more.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Value>,
    /// What a dry run would have asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
}
