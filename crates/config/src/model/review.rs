//! The settings of a code review, and the budget and prices of models.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::{ReviewSkip, Severity, value};

/// Switches the stages of a code review on and off.
#[derive(Debug, Clone, SmartDefault, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Review")]
pub struct ReviewConfig {
    /// The pull requests that no model reviews. It counts only at the top level.
    pub skip: ReviewSkip,
    /// Leave out the findings that are less severe than this.
    #[default(Severity::Info)]
    pub min_severity: Severity,
    /// The language of findings and of the overview, such as `Japanese` or `pt-BR`. On a step, that of its answer.
    pub language: Option<String>,
    /// Globs of the files to leave out of the review.
    pub ignore: Vec<String>,
    /// Instructions for the review of some files only. They add to the rules that are inherited.
    pub rules: Vec<PathRule>,
    /// Whether the built-in specialists run only when they are needed, or on every change.
    pub depth: ReviewDepth,
    /// Split a large change into several requests that each fit the model's input limit.
    #[default(true)]
    pub split: bool,
    /// Give the model the repository's instructions for reviewers, such as `REVIEW.md` and `AGENTS.md`.
    #[default(true)]
    pub guidance: bool,
    /// Check that the code which each finding quotes really exists.
    #[default(true)]
    pub anchor: bool,
    /// Have a second conversation check each finding against the code.
    #[default(true)]
    pub verify: bool,
    /// When several steps report the same problem, show it only once.
    #[default(true)]
    pub merge: bool,
    /// Post each finding's replacement code as a GitHub suggestion.
    #[default(true)]
    pub suggestions: bool,
    /// Open a review thread on the lines of each error, critical finding and fix.
    #[default(true)]
    pub threads: bool,
    /// Review only what changed since the last reviewed commit.
    #[default(true)]
    pub incremental: bool,
    /// Reuse the results of earlier local runs.
    #[default(true)]
    pub cache: bool,
}

impl ReviewConfig {
    /// Returns the language to write in, unless it is unset or blank.
    pub fn language(&self) -> Option<&str> {
        self.language.as_deref().map(str::trim).filter(|language| !language.is_empty())
    }
}

/// An instruction that reviewers get only when they are shown a matching file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PathRule {
    /// Globs of the files that the rule is for, written as in `review.ignore`.
    pub paths: Vec<String>,
    /// What reviewers should check, or know, in those files.
    pub text: String,
}

/// How many of the built-in reviewers read a change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReviewDepth {
    /// The lead reviewer, and the others when the change calls for them.
    #[default]
    Auto,
    /// Every reviewer reads every file.
    Full,
}

/// The most that a run may spend on models. A limit that is not set does not apply.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budget {
    /// The most tokens that a run may send and receive in all.
    pub tokens: Option<u64>,
    /// The most US dollars that a run may spend on models.
    #[serde(deserialize_with = "value::amount")]
    #[schemars(range(min = 0))]
    pub usd: Option<f64>,
}

/// What a model costs, in US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub struct Price {
    /// The price of a million tokens sent to the model.
    #[serde(deserialize_with = "value::amount")]
    #[schemars(range(min = 0))]
    pub input: f64,
    /// The price of a million sent tokens that the provider had cached; as `input` when absent.
    #[serde(default, alias = "cache_read", deserialize_with = "value::amount")]
    #[schemars(range(min = 0), extend("aliases" = ["cache_read"]))]
    pub cached_input: Option<f64>,
    /// The price of a million sent tokens that the provider wrote to its cache; 1.25 times `input` when absent.
    #[serde(default, deserialize_with = "value::amount")]
    #[schemars(range(min = 0))]
    pub cache_write: Option<f64>,
    /// The price of a million tokens received from the model.
    #[serde(deserialize_with = "value::amount")]
    #[schemars(range(min = 0))]
    pub output: f64,
}
