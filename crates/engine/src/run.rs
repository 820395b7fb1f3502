//! The inputs and settings of a run, which a front end passes to the engine.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use visor_change::{ChangeError, Release};
use visor_findings::PriorReview;
use visor_host::{Environment, FileSource, Folder};

use crate::{LazySubject, Plan, Programs, Subject, TrialMerge, Trigger};

/// The input of a run. Start from [`Run::new`] and replace what differs.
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
    /// The directory within `files` and `code` where the run started. It is empty for the root.
    pub dir: String,
    /// The code under review, which suppressions and a model's tools read. The engine never evaluates it.
    pub code: Arc<dyn FileSource>,
    /// The code as it was before the change, from which a review takes the repository's guidance.
    pub base: Option<Arc<dyn FileSource>>,
    /// Reads the commits since the last tag, when a template first asks for `release`. It may block.
    pub read_release: Arc<dyn Fn() -> Result<Option<Release>, ChangeError> + Send + Sync>,
    /// The folder in which reviews are cached for later runs. Without one, nothing is cached.
    pub cache: Option<PathBuf>,
    /// Where steps run programs, if they may.
    pub programs: Programs,
    /// Set if programs see a merge of `code` into its base, whose line numbers may differ.
    pub trial_merge: Option<Arc<TrialMerge>>,
    /// The inputs of a configuration that is itself a workflow.
    pub inputs: Map<String, Value>,
    /// Further variables of every template and snippet. They hide built-in ones of the same name.
    pub variables: Map<String, Value>,
    /// Replaces the configuration's `max_parallelism`.
    pub max_parallelism: Option<usize>,
    /// Turns fail-fast on, whatever the configuration says.
    pub fail_fast: bool,
    /// The longest that any step may take. It is also the limit of steps that set no `timeout`.
    pub timeout: Option<Duration>,
    /// True if steps see the text of the change, and not only its file names.
    pub code_context: bool,
    /// What happens to steps that need a model when no key is set.
    pub missing_key: MissingKey,
    /// True if steps should add a `debug` field to their results.
    pub debug: bool,
    /// How many of each step's latest outputs `outputs_history` shows. `None` shows all of them.
    pub history_limit: Option<usize>,
}

impl Run {
    /// Returns a run of `plan` that has no change to review, and whose programs run in `directory` itself.
    pub fn new(plan: Plan, directory: impl Into<PathBuf>, env: Environment) -> Self {
        let directory = directory.into();
        let folder = Arc::new(Folder::new(&directory));
        Self {
            plan,
            trigger: Trigger::default(),
            subject: Subject::default().into(),
            prior: PriorReview::default(),
            env,
            files: folder.clone(),
            dir: String::new(),
            code: folder,
            base: None,
            read_release: Arc::new(|| Ok(None)),
            cache: None,
            programs: Programs::in_place(directory),
            trial_merge: None,
            inputs: Map::new(),
            variables: Map::new(),
            max_parallelism: None,
            fail_fast: false,
            timeout: None,
            code_context: true,
            missing_key: MissingKey::SkipBuiltIn,
            debug: false,
            history_limit: None,
        }
    }

    /// Returns how many directories below the repository's root the run started.
    pub(crate) fn depth(&self) -> usize {
        Path::new(&self.dir).components().count()
    }
}

/// What happens to a step that needs a model when no key is set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MissingKey {
    /// Built-in steps that nobody asked for by name are skipped; the others fail.
    SkipBuiltIn,
    /// All such steps are skipped, and the front end decides whether the run can still pass.
    SkipAll,
}
