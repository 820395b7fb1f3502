//! The `output` block: how results are published.

use schemars::JsonSchema;
use serde::Deserialize;
use smart_default::SmartDefault;

/// How results are published.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Output")]
pub struct OutputConfig {
    /// Comments on the pull request.
    pub pr_comment: PrComment,
    /// Check runs.
    pub github_checks: GithubChecks,
    /// Honour `visor-disable` markers.
    #[serde(rename = "suppressionEnabled")]
    #[default(true)]
    pub suppression_enabled: bool,
}

/// Comments on the pull request.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PrComment {
    /// Whether to comment.
    #[default(true)]
    pub enabled: bool,
    /// The form of the comment's body.
    #[default(CommentFormat::Markdown)]
    pub format: CommentFormat,
    /// How findings are arranged.
    #[default(GroupBy::Check)]
    pub group_by: GroupBy,
    /// Fold the details.
    #[default(true)]
    pub collapse: bool,
}

/// The form of a comment's body.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CommentFormat {
    /// Headings and lists.
    Markdown,
    /// A table.
    Table,
    /// JSON.
    Json,
    /// SARIF.
    Sarif,
}

/// How findings are arranged in a comment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GroupBy {
    /// By the step that found them.
    Check,
    /// By file.
    File,
    /// By severity.
    Severity,
    /// By the step's `group`.
    Group,
}

/// Check runs.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GithubChecks {
    /// Whether to create check runs.
    #[default(true)]
    pub enabled: bool,
    /// One check run for each step, rather than one for the whole run.
    #[default(true)]
    pub per_check: bool,
    /// What stands before the colon in `Visor: <step>`.
    pub name_prefix: Option<String>,
}
