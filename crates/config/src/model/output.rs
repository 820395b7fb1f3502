//! The `output` block: how results are published.

use schemars::JsonSchema;
use serde::Deserialize;
use smart_default::SmartDefault;

/// How results are published.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Output")]
pub struct OutputConfig {
    /// Settings of the comments that Visor posts on the pull request.
    pub pr_comment: PrComment,
    /// Settings of the check runs that Visor creates on GitHub.
    pub github_checks: GithubChecks,
    /// Hide the findings that a `visor-disable` marker in the code suppresses.
    #[serde(rename = "suppressionEnabled")]
    #[default(true)]
    pub suppression_enabled: bool,
}

/// Settings of the comments that Visor posts on the pull request.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PrComment {
    /// Whether to post comments on the pull request.
    #[default(true)]
    pub enabled: bool,
    /// The form of the comment's body.
    #[default(CommentFormat::Markdown)]
    pub format: CommentFormat,
    /// How findings are grouped in the comment.
    #[default(GroupBy::Check)]
    pub group_by: GroupBy,
    /// Put the comment's details in collapsed sections.
    #[default(true)]
    pub collapse: bool,
}

/// The form of a comment's body.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CommentFormat {
    /// Write the comment as Markdown headings and lists.
    Markdown,
    /// Write the comment as a table.
    Table,
    /// Write the comment as JSON.
    Json,
    /// Write the comment as SARIF.
    Sarif,
}

/// How findings are arranged in a comment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GroupBy {
    /// Group findings by the step that found them.
    Check,
    /// Group findings by file.
    File,
    /// Group findings by severity.
    Severity,
    /// Group findings by the `group` of their step.
    Group,
}

/// Settings of the check runs that Visor creates on GitHub.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GithubChecks {
    /// Whether to create check runs.
    #[default(true)]
    pub enabled: bool,
    /// One check run for each step, rather than one for the whole run.
    #[default(true)]
    pub per_check: bool,
    /// Replaces `Visor` in the names of check runs, which are `Visor: <step>`.
    pub name_prefix: Option<String>,
}
