//! The verdict on a result, which every report and the exit code share so that they cannot disagree.

use serde::{Deserialize, Serialize};

use crate::{Completeness, Finding, OpenFinding, Severity};

/// What a step's result, or a whole run, says about the change. The variants go from best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// Nothing ran, and nothing was meant to.
    #[default]
    Skipped,
    /// The change was judged, and nothing blocks it.
    Passed,
    /// A step that should have judged the change did not, or saw only part of it.
    Incomplete,
    /// A step failed, or an open finding blocks the change.
    Failed,
}

/// The least severity at which a finding fails the verdict. GitHub comments store these names.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum FailLevel {
    /// Any finding fails it.
    #[strum(to_string = "info", serialize = "any")]
    Info,
    /// A warning or worse fails it.
    Warning,
    /// An error or worse fails it.
    Error,
    /// Only a critical finding fails it.
    #[default]
    Critical,
    /// No finding fails it.
    #[strum(to_string = "none", serialize = "never")]
    None,
}

impl FailLevel {
    /// The names of the levels, for a message.
    pub const NAMES: &str = "critical, error, warning, info or none";

    /// True if a finding of this `severity` fails the verdict.
    pub fn is_reached_by(self, severity: Severity) -> bool {
        match self {
            Self::Info => true,
            Self::Warning => severity >= Severity::Warning,
            Self::Error => severity >= Severity::Error,
            Self::Critical => severity >= Severity::Critical,
            Self::None => false,
        }
    }
}

impl Verdict {
    /// Returns the verdict on several results together.
    pub fn worst(verdicts: impl IntoIterator<Item = Self>) -> Self {
        verdicts.into_iter().max().unwrap_or_default()
    }

    /// Returns `Failed` if any finding reaches `level`, or if one that is `held` over from an earlier run blocks
    /// the change. Otherwise returns this verdict.
    pub fn with_findings<'a>(
        self,
        findings: impl IntoIterator<Item = &'a Finding>,
        held: &[OpenFinding],
        level: FailLevel,
    ) -> Self {
        let fails = |finding: &Finding| level.is_reached_by(finding.severity);
        let is_blocked =
            findings.into_iter().any(fails) || held.iter().any(|open| open.blocks || fails(&open.finding));
        if is_blocked { Self::Failed } else { self }
    }

    /// Returns this verdict, made at least `Incomplete` if part of the work is missing.
    pub fn with_completeness(self, completeness: &Completeness) -> Self {
        if completeness.has_gap() { self.max(Self::Incomplete) } else { self }
    }

    /// True if the verdict lets the change through.
    pub fn is_passing(self) -> bool {
        self <= Self::Passed
    }

    /// Returns the name that JSON and the Action's outputs use.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
