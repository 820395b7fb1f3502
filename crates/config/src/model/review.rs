//! What shapes a review: its parts, its cost, and the findings that linters add to it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use visor_findings::linter::{LinterFilter, LinterFormat};

use super::value;

/// The `review` block: which parts of a code review are on.
#[derive(Debug, Clone, SmartDefault, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Review")]
pub struct ReviewConfig {
    /// Globs of files to leave out.
    pub ignore: Vec<String>,
    /// Split a large change into requests that fit.
    #[default(true)]
    pub split: bool,
    /// Give the model the repository's guidance files.
    #[default(true)]
    pub guidance: bool,
    /// Check each finding's quote against the code.
    #[default(true)]
    pub anchor: bool,
    /// Have a second request try to disprove the findings.
    #[default(true)]
    pub verify: bool,
    /// Show the same problem from several steps once.
    #[default(true)]
    pub merge: bool,
    /// Post replacements as suggestions.
    #[default(true)]
    pub suggestions: bool,
    /// Review only what changed since the last reviewed commit.
    #[default(true)]
    pub incremental: bool,
    /// Reuse the results of earlier local runs.
    #[default(true)]
    pub cache: bool,
}

/// The most that a run may spend on models. What is absent is unlimited.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budget {
    /// Tokens sent and received.
    pub tokens: Option<u64>,
    /// US dollars.
    #[serde(deserialize_with = "value::amount")]
    #[schemars(range(min = 0))]
    pub usd: Option<f64>,
}

/// What a model costs, in US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub struct Price {
    /// Tokens sent.
    #[serde(deserialize_with = "value::amount")]
    #[schemars(range(min = 0))]
    pub input: f64,
    /// Tokens sent that the provider had cached; as `input` when absent.
    #[serde(default, deserialize_with = "value::amount")]
    #[schemars(range(min = 0))]
    pub cached_input: Option<f64>,
    /// Tokens received.
    #[serde(deserialize_with = "value::amount")]
    #[schemars(range(min = 0))]
    pub output: f64,
}

/// The `findings` of a `command` step: a format's name, or a mapping.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct LinterFindings {
    /// How the command prints its findings.
    #[serde(alias = "$text")]
    #[schemars(extend("aliases" = ["$text"]))]
    pub format: LinterFormat,
    /// Which of them to keep.
    #[serde(default)]
    pub filter: LinterFilter,
}
