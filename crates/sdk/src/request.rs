//! The one place where a run is put together. Every front end describes its run as a [`RunRequest`].

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use visor_change::{Repository, Workspace};
use visor_engine::{
    CancellationToken, Engine, LazySubject, MissingKey, Place, Plan, Programs, Reporter, Run, RunResult,
    TrialMerge, Trigger,
};
use visor_findings::PriorReview;
use visor_host::{Environment, FileSource, Folder};

use crate::policy::restrict_config;
use crate::workspace::wants_workspace;
use crate::{ConfigFiles, Policy, ProgramPlace, WorkspaceSettings};

/// Everything that a run needs.
pub struct RunRequest {
    /// The steps to start with.
    pub plan: Plan,
    /// What caused the run.
    pub trigger: Trigger,
    /// What the run is about.
    pub input: RunInput,
    /// The variables that steps start from, before the policy removes any.
    pub env: Environment,
    /// What the run may trust and do.
    pub policy: Policy,
    /// Its limits and other settings.
    pub options: RunOptions,
}

/// The change that a run is about, and the code around it.
pub struct RunInput {
    /// The pull request, issue or local change.
    pub subject: LazySubject,
    /// The code under review.
    pub code: Arc<dyn FileSource>,
    /// The code before the change, from which a review takes the repository's guidance.
    pub base: Option<Arc<dyn FileSource>>,
    /// What earlier reviews found, and what people dismissed.
    pub prior: PriorReview,
    /// The directory in which the run starts.
    pub start_dir: PathBuf,
    /// The path from the repository's root to `start_dir`; empty if they are the same.
    pub subdirectory: String,
    /// True if `start_dir` holds GitHub's trial merge of `code` into its base, whose line numbers may differ.
    pub is_trial_merge: bool,
}

impl RunInput {
    /// A run about `subject`, whose code is whatever `dir` holds.
    pub fn in_folder(dir: &Path, subject: impl Into<LazySubject>) -> Self {
        Self {
            subject: subject.into(),
            code: Arc::new(Folder::new(dir)),
            base: None,
            prior: PriorReview::default(),
            start_dir: dir.to_owned(),
            subdirectory: String::new(),
            is_trial_merge: false,
        }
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
    /// The longest that any step may take.
    pub timeout: Option<Duration>,
    /// Shows steps only the names of the changed files, and not the diff.
    pub hide_diff: bool,
    /// Skips every step that has no model key. Otherwise only built-in steps are skipped, and the rest fail.
    pub skip_without_key: bool,
    /// Ignores `VISOR_OUTPUT_HISTORY_LIMIT`, for a workflow that counts its attempts by `outputs_history`.
    pub keep_whole_history: bool,
    /// Adds prompts and replies to the results of AI steps.
    pub debug: bool,
    /// The folder that keeps reviews for later runs; nothing is kept without one.
    pub cache: Option<PathBuf>,
    /// Where a workspace goes, if the run has one.
    pub workspace: WorkspaceSettings,
}

impl RunRequest {
    /// Applies the policy, and returns a run that is ready to start on `engine`.
    pub fn prepare(self, mut engine: Engine) -> PreparedRun {
        let programs = self.programs();
        let Self { plan, trigger, input, env, policy, options } = self;
        // A secret is masked in results and logs even if steps do not get it.
        engine.redactor().add_environment(&env);
        let env = policy.secrets.filter(&env);
        let history_limit = env.non_empty("VISOR_OUTPUT_HISTORY_LIMIT").and_then(|text| text.parse().ok());
        let (ConfigFiles::Trusted(files) | ConfigFiles::Untrusted(files)) = &policy.config;
        let (start_dir, git_env) = (input.start_dir.clone(), env.clone());
        let mut run = Run {
            trial_merge: trial_merge(&input, &programs),
            programs: Programs { restricted_env: policy.secrets.for_programs(&env), ..programs },
            read_release: Arc::new(move || {
                Repository::containing(&start_dir, &git_env)?
                    .map(|found| found.commits_since_last_tag())
                    .transpose()
            }),
            history_limit: history_limit.filter(|&limit| limit > 0 && !options.keep_whole_history),
            missing_key: if options.skip_without_key { MissingKey::SkipAll } else { MissingKey::SkipBuiltIn },
            plan,
            trigger,
            env,
            files: files.clone(),
            subject: input.subject,
            prior: input.prior,
            dir: input.subdirectory,
            code: input.code,
            base: input.base,
            cache: options.cache,
            inputs: options.inputs,
            variables: options.variables,
            max_parallelism: options.max_parallelism,
            fail_fast: options.fail_fast,
            timeout: options.timeout,
            code_context: !options.hide_diff,
            debug: options.debug,
        };
        if matches!(policy.config, ConfigFiles::Untrusted(_)) {
            restrict_config(&mut run, &mut engine);
        }
        PreparedRun { run, engine, reporters: Vec::new(), cancel: CancellationToken::new() }
    }

    fn programs(&self) -> Programs {
        let (config, start_dir) = (self.plan.config(), self.input.start_dir.clone());
        let options = self.options.workspace.resolve(config, &self.env, &start_dir);
        let by_default = matches!(self.policy.programs, ProgramPlace::WorkspaceByDefault);
        if by_default {
            Workspace::remove_leftovers(&options.base);
        }
        let place = match self.policy.programs.clone() {
            ProgramPlace::InPlaceByDefault | ProgramPlace::WorkspaceByDefault
                if wants_workspace(config, &self.env, by_default) =>
            {
                let env = self.env.clone();
                Place::Isolated(Arc::new(move || Ok(Workspace::copy_of(&start_dir, &options, &env)?)))
            }
            ProgramPlace::InPlace | ProgramPlace::InPlaceByDefault | ProgramPlace::WorkspaceByDefault => {
                Place::InPlace
            }
            ProgramPlace::CopyOfCommit { repository, commit } => Place::Elsewhere(Arc::new(move || {
                Ok(Workspace::at_commit(&repository.clone()?, &commit, &options)?)
            })),
            ProgramPlace::Forbidden(reason) => Place::Forbidden(reason.to_owned()),
        };
        Programs { place, ..Programs::in_place(&self.input.start_dir) }
    }
}

/// Returns what translates the line numbers of programs' findings, if programs run in a trial merge.
fn trial_merge(input: &RunInput, programs: &Programs) -> Option<Arc<TrialMerge>> {
    if !input.is_trial_merge || !matches!(programs.place, Place::InPlace | Place::Isolated(_)) {
        return None;
    }
    let merged = Arc::new(Folder::new(&input.start_dir));
    Some(Arc::new(TrialMerge::new(input.code.clone(), merged, input.subject.get().change.clone())))
}

/// A run that is ready to start.
#[must_use]
pub struct PreparedRun {
    /// All that the engine is given, such as the plan and the change.
    pub run: Run,
    engine: Engine,
    pub(crate) reporters: Vec<Box<dyn Reporter>>,
    cancel: CancellationToken,
}

impl PreparedRun {
    /// Adds a reporter, which gets every event and then the result.
    pub fn reporter(mut self, reporter: impl Reporter + 'static) -> Self {
        self.reporters.push(Box::new(reporter));
        self
    }

    /// Winds the run down when `token` is cancelled.
    pub fn cancel_on(self, token: &CancellationToken) -> Self {
        Self { cancel: token.clone(), ..self }
    }

    /// Carries the run out, and returns once every reporter has finished.
    pub async fn start(self) -> RunResult {
        self.engine.run(self.run, self.reporters, &self.cancel).await
    }
}
