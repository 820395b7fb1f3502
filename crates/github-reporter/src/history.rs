//! What a step's result takes over from the step's other results: open findings, and the last complete review.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use visor_change::Change;
use visor_findings::{Dismissals, Finding, OpenFinding, Resolution};

use crate::ending::Ending;
use crate::entry::Entry;

/// A step's last complete review, on which the next one may build.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Baseline {
    pub commit: String,
    /// [`crate::Target::settings`] at the time.
    pub settings: String,
    /// [`digest_of_paths`] of the change that it reviewed.
    pub paths: String,
    pub output: Option<Value>,
    /// Stands for the models that made it.
    pub reviewer: Option<String>,
}

/// Differs when a file joins or leaves the change.
pub(crate) fn digest_of_paths(change: &Change) -> String {
    let mut paths: Vec<_> = change.files.iter().map(|file| file.path.as_str()).collect();
    paths.sort_unstable();
    Sha256::digest(paths.join("\0")).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

impl Entry {
    /// Its findings about the code, as a later run takes them over. If it failed, its gravest are why.
    pub fn open(&self) -> Vec<OpenFinding> {
        let own = || self.findings.iter().filter(|finding| finding.id.is_some());
        let blocking = own().map(|finding| finding.severity).max().filter(|_| self.ending == Ending::Failed);
        let open = |finding: &Finding| OpenFinding {
            commit: self.commit.clone(),
            finding: finding.clone(),
            blocks: Some(finding.severity) == blocking,
            is_unchanged: false,
        };
        own().map(open).chain(self.held.iter().cloned()).collect()
    }

    /// Whether it has a finding that no later run can be relied on to find again.
    pub fn has_lasting_findings(&self) -> bool {
        self.findings.iter().any(Finding::needs_evidence_to_end)
    }

    /// Takes the place of `earlier`, and returns the ids of its findings that were fixed.
    pub fn follow(&mut self, earlier: &Self) -> Vec<String> {
        self.baseline = self.baseline.take().or_else(|| earlier.baseline.clone());
        if earlier.commit == self.commit {
            self.resolved = earlier.resolved.clone().into_iter().chain(self.resolved.clone()).collect();
        }
        // A tool that looked at everything would have found its own findings again.
        let is_complete = self.complete;
        let (unconfirmed, others): (Vec<_>, Vec<_>) =
            earlier.open().into_iter().partition(|open| !is_complete || open.finding.needs_evidence_to_end());
        self.keep_open(unconfirmed.clone());

        let is_fixed = |open: &OpenFinding, unless_said: bool| match self.resolved.get(open.id()) {
            Some(resolution) => *resolution == Resolution::Fixed,
            None => unless_said,
        };
        let fixed = (unconfirmed.iter().filter(|open| is_fixed(open, false)))
            .chain(others.iter().filter(|open| is_fixed(open, true)));
        // On the same commit, only the tool has changed its mind.
        fixed.filter(|open| open.commit != self.commit).map(|open| open.id().to_owned()).collect()
    }

    /// Keeps what a slower or older run has found, and this one may simply have missed.
    /// Returns whether there was any such finding.
    pub fn adopt(&mut self, other: &Self) -> bool {
        let mut open = other.open();
        open.retain(|open| open.finding.needs_evidence_to_end());
        self.keep_open(open)
    }

    fn keep_open(&mut self, mut findings: Vec<OpenFinding>) -> bool {
        let known: HashMap<_, _> = self.open().into_iter().map(|open| (open.id().to_owned(), open)).collect();
        findings.retain(|open| match (known.get(open.id()), self.resolved.get(open.id())) {
            (Some(own), _) => {
                let is_graver = open.finding.severity > own.finding.severity;
                is_graver && open.commit == self.commit && open.finding.needs_evidence_to_end()
            }
            (None, Some(Resolution::Waived)) => false,
            // Another run has found it again on this very commit.
            (None, Some(Resolution::Fixed)) => {
                open.commit == self.commit && open.finding.needs_evidence_to_end()
            }
            (None, None) => true,
        });
        for open in &findings {
            if known.contains_key(open.id()) {
                self.findings.retain(|finding| finding.id != open.finding.id);
                self.held.retain(|held| held.id() != open.id());
            }
            self.unplaced.extend((open.commit != self.commit).then(|| open.id().to_owned()));
        }
        let has_gained = !findings.is_empty();
        self.held.extend(findings);
        has_gained
    }

    /// For a step that no push runs again: ends a model's findings whose code has changed, since no reviewer
    /// will be shown them. `standing` has the ids of those whose code has not.
    pub fn end_changed_findings(&mut self, standing: &HashSet<String>) {
        let stays = |finding: &Finding| {
            !finding.needs_evidence_to_end() || finding.id.as_ref().is_some_and(|id| standing.contains(id))
        };
        let still_blocks = self.open().iter().any(|open| open.blocks && stays(&open.finding));
        self.findings.retain(stays);
        self.held.retain(|held| stays(&held.finding));
        if self.failed_by_findings && !still_blocks {
            self.pass();
        }
    }

    /// Removes the findings that are dismissed, and returns them.
    pub fn forget(&mut self, dismissals: &Dismissals) -> Vec<Finding> {
        let is_dismissed = |finding: &Finding| dismissals.covering(finding).is_some();
        let own = self.findings.extract_if(.., |finding| is_dismissed(finding));
        own.chain(self.held.extract_if(.., |held| is_dismissed(&held.finding)).map(|held| held.finding))
            .collect()
    }
}
