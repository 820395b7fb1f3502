//! The keys of `git-checkout` and `human-input` steps.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use smart_default::SmartDefault;

use super::value;

/// The keys of a `git-checkout` step.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GitCheckoutStep {
    /// The branch, tag or commit, as Liquid; blank means `HEAD`.
    #[serde(rename = "ref")]
    pub reference: String,
    /// The repository, as `owner/name` or a URL, in Liquid; `GITHUB_REPOSITORY` when absent.
    pub repository: Option<String>,
    /// The token to fetch with, as Liquid.
    pub token: Option<String>,
    /// Where to put the files, as Liquid.
    pub working_directory: Option<String>,
    /// How many commits to fetch; all when absent or 0.
    pub fetch_depth: Option<u32>,
    /// Fetch the repository's tags too.
    pub fetch_tags: bool,
    /// Discard changes and untracked files in a destination that exists.
    #[default(true)]
    pub clean: bool,
    /// The time limit of fetching, written in milliseconds.
    #[serde(rename = "clone_timeout_ms", deserialize_with = "value::timeout")]
    #[schemars(with = "u64")]
    pub clone_timeout: Option<Duration>,
    /// Which submodules to check out.
    #[default(Submodules::None)]
    pub submodules: Submodules,
    /// The only paths to check out; all when empty.
    pub sparse_checkout: Vec<String>,
    /// Download Git LFS files.
    pub lfs: bool,
    /// Check out into a worktree of the cached clone, rather than into a separate clone.
    #[default(true)]
    pub use_worktree: bool,
    /// Keep the checked-out files when the run ends.
    pub persist_worktree: bool,
    /// Remove the files when the checkout fails.
    #[default(true)]
    pub cleanup_on_failure: bool,
}

/// Which submodules a `git-checkout` step checks out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Submodules {
    /// Check out no submodules.
    #[serde(rename = "false")]
    None,
    /// Check out the repository's own submodules.
    #[serde(rename = "true")]
    Direct,
    /// Check out the repository's submodules, and their submodules too.
    #[serde(rename = "recursive")]
    Recursive,
}

/// The keys of a `human-input` step.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HumanInputStep {
    /// The question to ask the user, as a Liquid template.
    pub prompt: String,
    /// A hint beside the question, as Liquid.
    pub placeholder: Option<String>,
    /// The answer when nobody gives one.
    pub default: Option<String>,
    /// Accept an empty answer.
    pub allow_empty: bool,
    /// Accept an answer of several lines.
    pub multiline: bool,
}
