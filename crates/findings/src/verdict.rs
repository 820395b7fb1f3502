//! The one verdict on a result. Every place that shows or acts on a result takes it from here.

use crate::{Completeness, Finding, OpenFinding, Severity};

/// What a step's result, or a whole run, says about the change. Of several, the greatest counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// Nothing ran, and nothing was meant to.
    #[default]
    Skipped,
    /// The change was judged, and nothing blocks it.
    Passed,
    /// Something that was to judge the change did not.
    Incomplete,
    /// A step failed, or an open finding blocks the change.
    Failed,
}

impl Verdict {
    /// The verdict on several results together.
    pub fn worst(verdicts: impl IntoIterator<Item = Self>) -> Self {
        verdicts.into_iter().max().unwrap_or_default()
    }

    /// This verdict, or `Failed` if a finding is critical or an earlier one still blocks the change.
    pub fn with_findings<'a>(
        self,
        findings: impl IntoIterator<Item = &'a Finding>,
        held: &[OpenFinding],
    ) -> Self {
        let is_critical = |finding: &Finding| finding.severity == Severity::Critical;
        let is_blocked = findings.into_iter().any(is_critical)
            || held.iter().any(|open| open.blocks || is_critical(&open.finding));
        if is_blocked { Self::Failed } else { self }
    }

    /// This verdict, or at least `Incomplete` if part of the work is missing.
    pub fn with_completeness(self, completeness: &Completeness) -> Self {
        if completeness.has_gap() { self.max(Self::Incomplete) } else { self }
    }

    /// Whether it lets the change through.
    pub fn is_passing(self) -> bool {
        self <= Self::Passed
    }

    /// The name used in JSON and in the Action's output.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
