//! The one place where a run is put together. Every front end describes its run as a [`RunRequest`].

use std::path::{Path, PathBuf};
use std::sync::Arc;

use visor_change::{OwnedDir, Repository, Workspace};
use visor_config::Config;
use visor_engine::{
    CancellationToken, Engine, LazySubject, Place, Plan, Reporter, Run, RunOptions, RunResult, TrialMerge,
    Trigger,
};
use visor_findings::PriorReview;
use visor_host::{Environment, FileSource, Folder};

use crate::policy::restrict_config;
use crate::{ConfigFiles, Policy, ProgramPlace};

/// Everything that a run needs.
pub struct RunRequest {
    /// The steps to start with.
    pub plan: Plan,
    /// What caused the run.
    pub trigger: Trigger,
    /// What the run is about.
    pub input: RunInput,
    /// The environment variables for steps, before the policy removes any.
    pub env: Environment,
    /// What the run may trust and do.
    pub policy: Policy,
    /// The run's limits and other settings.
    pub options: RunOptions,
}

/// The change that a run is about, and the code around it.
pub struct RunInput {
    /// The pull request, issue or local change.
    pub subject: LazySubject,
    /// The code under review.
    pub code: Arc<dyn FileSource>,
    /// The code before the change, from which a review reads instructions such as `REVIEW.md`.
    pub base: Option<Arc<dyn FileSource>>,
    /// What earlier reviews found, and what people dismissed.
    pub prior: PriorReview,
    /// The directory in which the run starts.
    pub start_dir: PathBuf,
    /// The path from the repository's root to `start_dir`; empty if they are the same.
    pub subdirectory: String,
    /// True if `start_dir` holds `code` as GitHub merged it into its base for CI, so line numbers may differ.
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

impl RunRequest {
    /// Applies the policy, and returns a run that is ready to start on `engine`.
    pub fn prepare(self, mut engine: Engine) -> PreparedRun {
        let programs = self.program_place();
        let trial_merge = self.trial_merge(&programs);
        let Self { plan, trigger, input, env, policy, options } = self;
        // A secret is masked in results and logs even if steps do not get it.
        engine.redactor().add_environment(&env);
        let env = policy.secrets.filter(&env);
        let (ConfigFiles::Trusted(files) | ConfigFiles::Untrusted(files)) = &policy.config;
        let (start_dir, git_env) = (input.start_dir.clone(), env.clone());
        let mut run = Run {
            trial_merge,
            program_env: policy.secrets.for_programs(&env),
            read_release: Arc::new(move || {
                Repository::containing(&start_dir, &git_env)?
                    .map(|found| found.commits_since_last_tag())
                    .transpose()
            }),
            programs,
            plan,
            trigger,
            env,
            files: files.clone(),
            subject: input.subject,
            prior: input.prior,
            start_dir: input.start_dir,
            dir: input.subdirectory,
            code: input.code,
            base: input.base,
            code_context: true,
            options,
        };
        if matches!(policy.config, ConfigFiles::Untrusted(_)) {
            restrict_config(&mut run, &mut engine);
        }
        PreparedRun { run, engine, reporters: Vec::new(), cancel: CancellationToken::new() }
    }

    fn program_place(&self) -> Place {
        let (config, start_dir) = (self.plan.config(), self.input.start_dir.clone());
        let options = self.options.workspace.resolve(config, &self.env, &start_dir);
        let by_default = matches!(self.policy.programs, ProgramPlace::WorkspaceByDefault);
        if by_default {
            OwnedDir::remove_leftovers(&options.base);
        }
        match self.policy.programs.clone() {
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
            ProgramPlace::CopyOfMerge { repository, commit } => {
                Place::Elsewhere(Arc::new(move || Ok(Workspace::at_commit(&repository, &commit, &options)?)))
            }
            ProgramPlace::CopyOfStaged(staged) => {
                Place::Elsewhere(Arc::new(move || Ok(Workspace::of_staged(&staged, &start_dir, &options)?)))
            }
            ProgramPlace::Forbidden(reason) => Place::Forbidden(reason.to_owned()),
        }
    }

    /// If programs run in a merge of the change, returns a map from its line numbers to the change's.
    fn trial_merge(&self, programs: &Place) -> Option<Arc<TrialMerge>> {
        let input = &self.input;
        let merged: Arc<dyn FileSource> = match (&self.policy.programs, programs) {
            // If the commit cannot be read, no program can run in it either.
            (ProgramPlace::CopyOfMerge { repository, commit }, _) => repository.files_at(commit).ok()?,
            (_, Place::InPlace | Place::Isolated(_)) if input.is_trial_merge => {
                Arc::new(Folder::new(&input.start_dir))
            }
            _ => return None,
        };
        Some(Arc::new(TrialMerge::new(input.code.clone(), merged, input.subject.get().change.clone())))
    }
}

/// True if programs run in a workspace. A no from either the configuration or the environment wins.
fn wants_workspace(config: &Config, env: &Environment, by_default: bool) -> bool {
    let settings = [config.workspace.enabled, env.flag("VISOR_WORKSPACE_ENABLED")];
    !settings.contains(&Some(false)) && (by_default || settings.contains(&Some(true)))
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

    /// Stops the run when `token` is cancelled.
    pub fn cancel_on(self, token: &CancellationToken) -> Self {
        Self { cancel: token.clone(), ..self }
    }

    /// Carries the run out, and returns once every reporter has finished.
    pub async fn start(self) -> RunResult {
        self.engine.run(self.run, self.reporters, &self.cancel).await
    }
}
