//! What a run may trust and do. Every run states this in a [`Policy`], which has no default.

mod allowlist;
mod secrets;
mod untrusted_config;

use std::sync::Arc;

use visor_change::{Repository, StagedFiles};
use visor_host::FileSource;

pub use self::secrets::{Secrets, without_github_token};
pub(crate) use self::untrusted_config::restrict_config;
use crate::github::GithubReadError;

/// The trust that a run is given.
#[derive(Clone)]
pub struct Policy {
    /// Where the configuration comes from, and whether it is trusted.
    pub config: ConfigFiles,
    /// Where steps may run programs.
    pub programs: ProgramPlace,
    /// Which environment variables steps and their programs get.
    pub secrets: Secrets,
}

/// The files that the configuration was loaded from. Its templates can read them with `readfile` and
/// `include`.
#[derive(Clone)]
pub enum ConfigFiles {
    /// The user, or the repository that runs the job, wrote the configuration.
    Trusted(Arc<dyn FileSource>),
    /// A stranger may have written it. It may choose the reviewers, their prompts and their models, but it
    /// cannot run a program, call a service, write to this machine or send a key elsewhere.
    Untrusted(Arc<dyn FileSource>),
}

/// Where steps run programs.
#[derive(Clone)]
pub enum ProgramPlace {
    /// In the start directory, whatever the configuration says.
    InPlace,
    /// In the start directory, unless the configuration or `VISOR_WORKSPACE_ENABLED` asks for a workspace.
    InPlaceByDefault,
    /// In a workspace (a copy of the project), unless the configuration or `VISOR_WORKSPACE_ENABLED` says no.
    WorkspaceByDefault,
    /// In a workspace that holds `commit`, because the start directory holds other code.
    CopyOfCommit {
        /// The repository that has the commit. If it could not be fetched, steps that run programs fail.
        repository: Result<Repository, GithubReadError>,
        /// The commit's id.
        commit: String,
    },
    /// In a workspace that holds the change merged into its base. Findings are moved to the change's own lines.
    CopyOfMerge {
        /// The repository that has the merge.
        repository: Repository,
        /// The merge's id.
        commit: String,
    },
    /// In a workspace that holds the staged files, whatever the configuration says.
    CopyOfStaged(Arc<StagedFiles>),
    /// Nowhere. Steps that run programs are skipped, and show this reason.
    Forbidden(&'static str),
}
