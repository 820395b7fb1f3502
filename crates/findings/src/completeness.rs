//! The ways in which a step did less than judge the whole change, and what each means for the verdict.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One way to fall short, from the mildest to the gravest. Comments store these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Shortfall {
    /// Every changed file was of a kind that reviews leave out.
    NothingToRead,
    /// The reviewer could not read beyond the diff.
    NoTools,
    /// The mock answered.
    Mock,
    /// The configuration has a reviewer work from its own prompt, which does not hold the diff.
    OwnPrompt,
    /// No step of a child workflow was meant to run.
    EmptyWorkflow,
    /// The `if` or `assume` of a step that is neither a reviewer nor a linter threw, and so skipped it.
    SkippedByError,
    /// A step could not do its work, and `continue_on_failure` allows that.
    Tolerated,
    /// A built-in AI step was left out of a local run, which has no model key.
    OptionalKey,
    /// The step runs programs, which this run may not do.
    Forbidden,
    /// The step needs a model key.
    NoKey,
    /// The step was stopped, or the run was before it started.
    Cancelled,
    /// The step did not run, because a step that it needs failed.
    Blocked,
    /// The step saw only part of the change, or of the earlier review.
    Unseen,
    /// The step's `if` or `assume` threw, so nobody knows whether it was meant to run.
    ConditionThrew,
    /// The step could not do its work.
    Broke,
}

impl Shortfall {
    /// Whether it makes the verdict incomplete. A result with the others may pass, and its verdict names them.
    pub fn is_gap(self) -> bool {
        self >= Self::Forbidden
    }

    /// Whether findings may be missing, so that a count of zero proves nothing.
    pub fn leaves_count_unknown(self) -> bool {
        self >= Self::OwnPrompt
    }

    /// Whether a step was left out that the steps after it rely on.
    pub fn stops_dependents(self) -> bool {
        matches!(
            self,
            Self::OptionalKey | Self::Forbidden | Self::NoKey | Self::Blocked | Self::ConditionThrew
        )
    }

    /// What the verdict line of a passing result says of it.
    fn reservation(self) -> Option<&'static str> {
        match self {
            Self::NothingToRead => Some("the AI review had no file to read"),
            Self::NoTools => Some("the model reviewed without tools"),
            Self::Mock => Some("the mock answered in place of a model"),
            Self::OwnPrompt => Some("a reviewer was not shown the diff"),
            Self::EmptyWorkflow => Some("a workflow ran no step"),
            Self::SkippedByError => Some("a step was skipped because its condition threw"),
            Self::Tolerated => Some("the config allows a step's failure"),
            Self::OptionalKey => Some("the AI review did not run without a model key"),
            _ => None,
        }
    }
}

/// How a result falls short, each way with its first cause in words. It is empty for a complete one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Completeness(BTreeMap<Shortfall, String>);

impl Completeness {
    /// A result that falls short in this one way.
    pub fn lacking(shortfall: Shortfall, cause: impl Into<String>) -> Self {
        Self([(shortfall, cause.into())].into())
    }

    /// Notes a shortfall, unless one of its kind is noted already.
    pub fn add(&mut self, shortfall: Shortfall, cause: impl Into<String>) {
        self.0.entry(shortfall).or_insert_with(|| cause.into());
    }

    /// Forgets a shortfall, and returns its cause.
    pub fn remove(&mut self, shortfall: Shortfall) -> Option<String> {
        self.0.remove(&shortfall)
    }

    /// Whether the result falls short in this way.
    pub fn has(&self, shortfall: Shortfall) -> bool {
        self.0.contains_key(&shortfall)
    }

    /// Whether it falls short in no way.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each shortfall with its cause, the gravest first.
    pub fn iter(&self) -> impl Iterator<Item = (Shortfall, &str)> {
        self.0.iter().rev().map(|(shortfall, cause)| (*shortfall, cause.as_str()))
    }

    /// The gravest shortfall that makes the verdict incomplete.
    pub fn gap(&self) -> Option<(Shortfall, &str)> {
        self.iter().find(|(shortfall, _)| shortfall.is_gap())
    }

    /// Whether the verdict is incomplete.
    pub fn has_gap(&self) -> bool {
        self.gap().is_some()
    }

    /// The end of a verdict line, such as `, but the model reviewed without tools`; empty if there is none.
    pub fn reservations(&self) -> String {
        let phrases: Vec<_> = self.iter().filter_map(|(shortfall, _)| shortfall.reservation()).collect();
        if phrases.is_empty() { String::new() } else { format!(", but {}", phrases.join(", and ")) }
    }

    /// Every text that came from outside, and so may hold a secret.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.0.values_mut()
    }
}

impl<'a> FromIterator<&'a Self> for Completeness {
    /// Several results together fall short in every way that one of them does.
    fn from_iter<I: IntoIterator<Item = &'a Self>>(parts: I) -> Self {
        let mut whole = Self::default();
        for (shortfall, cause) in parts.into_iter().flat_map(Self::iter) {
            whole.add(shortfall, cause);
        }
        whole
    }
}
