//! What a step's outcome means on a pull request, and so for its check run.

use serde::{Deserialize, Serialize};
use visor_engine::StepResult;
use visor_findings::{Shortfall, Verdict};
use visor_github::Conclusion;

/// How a step ended, as far as a reader of the pull request cares.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    #[default]
    Passed,
    Failed,
    /// It did not judge all of the change, and found no fault in what it saw.
    Incomplete,
    /// It failed, and the config allows that.
    Tolerated,
    /// It did not apply.
    Skipped,
    /// It did not run because another step failed.
    Blocked,
    /// It needs a model key, and none is set up.
    NeedsKey,
    /// It needs a model key, and GitHub gives this job none.
    KeyWithheld,
    /// It may not run here, as when it would run a fork's code beside our secrets.
    Unavailable,
    Cancelled,
    /// Only its text is known, from a comment that kept no state.
    Unknown,
}

impl Ending {
    pub fn of(step: &StepResult, secrets_withheld: bool) -> Self {
        if step.fails_run() {
            return Self::Failed;
        }
        match step.completeness.gap().map(|(shortfall, _)| shortfall) {
            Some(Shortfall::Cancelled) => Self::Cancelled,
            Some(Shortfall::Blocked) => Self::Blocked,
            Some(Shortfall::NoKey) if secrets_withheld => Self::KeyWithheld,
            Some(Shortfall::NoKey) => Self::NeedsKey,
            Some(Shortfall::Forbidden) => Self::Unavailable,
            Some(_) => Self::Incomplete,
            None if step.tolerated || step.completeness.has(Shortfall::Tolerated) => Self::Tolerated,
            None if !step.has_run() || step.completeness.has(Shortfall::EmptyWorkflow) => Self::Skipped,
            None => Self::Passed,
        }
    }

    /// What it says about the change, before the step's open findings are taken into account.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Failed => Verdict::Failed,
            Self::Passed | Self::Tolerated => Verdict::Passed,
            Self::Skipped | Self::Unknown => Verdict::Skipped,
            Self::Incomplete
            | Self::Blocked
            | Self::NeedsKey
            | Self::KeyWithheld
            | Self::Unavailable
            | Self::Cancelled => Verdict::Incomplete,
        }
    }

    /// `skipped` and `neutral` satisfy a required check, so a step that should have run gets neither.
    pub fn conclusion(self) -> Conclusion {
        match self {
            Self::Passed => Conclusion::Success,
            Self::Failed | Self::Incomplete | Self::Blocked => Conclusion::Failure,
            Self::Skipped => Conclusion::Skipped,
            Self::NeedsKey => Conclusion::ActionRequired,
            Self::Cancelled => Conclusion::Cancelled,
            Self::Tolerated | Self::KeyWithheld | Self::Unavailable | Self::Unknown => Conclusion::Neutral,
        }
    }

    /// Whether the step should have run to its end and did not.
    pub fn is_gap(self) -> bool {
        self.verdict() == Verdict::Incomplete
    }
}
