//! The inputs and settings of a run, which a front end passes to the engine.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use visor_change::{ChangeError, Release};
use visor_config::NotReviewed;
use visor_findings::{FailLevel, PriorReview};
use visor_host::{Environment, FileSource};

use crate::{LazySubject, Place, Plan, TrialMerge, Trigger, WorkspaceSettings};

/// All that the engine is given for one run. The SDK's `RunRequest::prepare` builds it.
pub struct Run {
    /// The steps to start with.
    pub plan: Plan,
    /// What caused the run.
    pub trigger: Trigger,
    /// What the run is about.
    pub subject: LazySubject,
    /// What earlier runs found, and what people dismissed.
    pub prior: PriorReview,
    /// The environment variables that steps start from.
    pub env: Environment,
    /// The trusted files, which `readfile` and `include` read.
    pub files: Arc<dyn FileSource>,
    /// The directory on this machine in which the run was started.
    pub start_dir: PathBuf,
    /// The directory within `files` and `code` where the run started. It is empty for the root.
    pub dir: String,
    /// The code under review, which suppressions and a model's tools read. The engine never evaluates it.
    pub code: Arc<dyn FileSource>,
    /// The code before the change, from which a review reads instructions such as `REVIEW.md`.
    pub base: Option<Arc<dyn FileSource>>,
    /// Reads the commits since the last tag, when a template first asks for `release`. It may block.
    pub read_release: Arc<dyn Fn() -> Result<Option<Release>, ChangeError> + Send + Sync>,
    /// Where steps run programs, if they may.
    pub programs: Place,
    /// The environment variables that programs get, if they may not see all of `env`. A step's own `env` can
    /// still pass on any of the run's environment variables by name.
    pub program_env: Option<Environment>,
    /// Set if programs see a merge of `code` into its base, whose line numbers may differ.
    pub trial_merge: Option<Arc<TrialMerge>>,
    /// True if steps see the text of the change, and not only its file names.
    pub code_context: bool,
    /// The run's limits and other settings.
    pub options: RunOptions,
}

impl Run {
    /// Returns how many of each step's latest outputs `outputs_history` shows. `None` means all of them.
    pub(crate) fn history_limit(&self) -> Option<usize> {
        let limit = self.env.non_empty("VISOR_OUTPUT_HISTORY_LIMIT")?.parse().ok()?;
        (limit > 0 && !self.options.keep_whole_history).then_some(limit)
    }

    /// Returns how many directories below the repository's root the run started.
    pub(crate) fn depth(&self) -> usize {
        Path::new(&self.dir).components().count()
    }
}

/// The settings of a run that have nothing to do with trust.
#[derive(Clone, Default)]
pub struct RunOptions {
    /// The inputs of a configuration that is itself a workflow.
    pub inputs: Map<String, Value>,
    /// Further variables of every template and snippet. They hide built-in ones of the same name.
    pub variables: Map<String, Value>,
    /// Replaces the configuration's `max_parallelism`.
    pub max_parallelism: Option<usize>,
    /// Turns fail-fast on, whatever the configuration says.
    pub fail_fast: bool,
    /// The least severity at which a finding fails the verdict. If it is set, the top-level `fail_if` does not
    /// see lesser findings.
    pub fail_on: Option<FailLevel>,
    /// The longest that any step may take. It is also the limit of steps that set no `timeout`.
    pub timeout: Option<Duration>,
    /// Skips every step that has no model key. Otherwise only built-in steps are skipped, and the rest fail.
    pub skip_without_key: bool,
    /// Why every step that asks a model is skipped, if they are, as by `review.skip`.
    pub not_reviewed: Option<NotReviewed>,
    /// Ignores `VISOR_OUTPUT_HISTORY_LIMIT`, for a workflow that counts its attempts by `outputs_history`.
    pub keep_whole_history: bool,
    /// Adds prompts and replies to the results of AI steps.
    pub debug: bool,
    /// The folder that keeps reviews and linters' findings for later runs; nothing is kept without one.
    pub cache: Option<PathBuf>,
    /// Where a workspace goes, if the run has one.
    pub workspace: WorkspaceSettings,
}
