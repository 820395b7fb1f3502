//! The findings that a model has reported, as they pass through the checks that may drop them.

use visor_findings::{Dropped, Finding};

/// Why a check dropped a finding. The message appears in the report.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DropReason {
    #[error("The file does not exist.")]
    NoSuchFile,
    #[error("The file has no such line.")]
    NoSuchLine,
    #[error("The quoted code is nowhere in what the model was shown.")]
    QuoteNotFound,
    #[error("Disproved: {explanation}")]
    Disproved { explanation: String },
}

#[derive(Default)]
pub(crate) struct Candidates {
    /// Those that have passed every check so far.
    pub kept: Vec<Finding>,
    pub dropped: Vec<Dropped>,
}

impl Candidates {
    /// Runs `check` on each kept finding in order. It may correct the finding, or give a reason to drop it.
    pub fn check(mut self, mut check: impl FnMut(&mut Finding) -> Result<(), DropReason>) -> Self {
        for mut finding in std::mem::take(&mut self.kept) {
            match check(&mut finding) {
                Ok(()) => self.kept.push(finding),
                Err(reason) => self.dropped.push(Dropped::rejected(finding, reason.to_string())),
            }
        }
        self
    }
}
