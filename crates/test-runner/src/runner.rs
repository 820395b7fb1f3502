//! Takes a suite through its hooks and cases.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use futures::{StreamExt, stream};
use visor::{CancellationToken, Config, Environment, Evaluator, Loader, Redactor};
use visor_change::OwnedDir;
use visor_config::Key;

use crate::check::{self, Histories};
use crate::fixture::{OWNER, REPOSITORY};
use crate::github::Recorder;
use crate::hooks::{self, Hook};
use crate::report::{CaseResult, Problem, StageResult, SuiteResult, shown};
use crate::setup::{Isolation, MOCK_PROVIDER};
use crate::stage::Setting;
use crate::suite::{Case, Stage, Suite};

/// How suites are run.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// `case` or `case#stage`, by parts of their names.
    pub filter: Option<String>,
    /// Start nothing more after a failure.
    pub bail: bool,
    /// How many cases of a suite run at once. It replaces the suite's own setting.
    pub max_parallel: Option<usize>,
    /// How many suites run at once.
    pub max_suites: usize,
    pub unmocked: Unmocked,
    /// Log what the engine does.
    pub debug: bool,
}

/// The step types whose mocks are set aside, so that their real providers run.
#[derive(Debug, Clone)]
pub enum Unmocked {
    All,
    Types(Vec<String>),
}

impl Default for Unmocked {
    fn default() -> Self {
        Self::Types(Vec::new())
    }
}

impl Unmocked {
    pub(crate) fn includes(&self, type_name: &str) -> bool {
        !matches!(self, Self::Types(names) if names.iter().all(|name| name != type_name))
    }

    pub(crate) fn includes_any(&self) -> bool {
        !matches!(self, Self::Types(names) if names.is_empty())
    }
}

/// Runs suites, several at a time if asked to.
pub struct Runner {
    pub(crate) dir: PathBuf,
    pub(crate) env: Environment,
    pub(crate) evaluator: Evaluator,
    pub(crate) options: Options,
    pub(crate) cancel: CancellationToken,
    loader: Loader,
    has_failed: AtomicBool,
    /// Holds the clones that steps make.
    pub(crate) clones: OwnedDir,
}

impl Runner {
    /// A runner whose steps run in `dir`, with the variables of `loader`. Fails if there is no temporary folder.
    pub fn new(
        dir: PathBuf,
        loader: Loader,
        evaluator: Evaluator,
        options: Options,
        cancel: CancellationToken,
    ) -> io::Result<Self> {
        let (parent, name) = (loader.env.temp_dir(), format!("visor-test-{}", std::process::id()));
        OwnedDir::remove_leftovers(parent);
        let clones = OwnedDir::create(parent, &name, false).map_err(io::Error::other)?;
        let repository = loader.env.non_empty("GITHUB_REPOSITORY");
        let env = loader.env.with([
            ("VISOR_TEST_MODE", "true".to_owned()),
            ("GITHUB_REPOSITORY", repository.map_or_else(|| format!("{OWNER}/{REPOSITORY}"), String::from)),
        ]);
        Ok(Self { dir, env, evaluator, options, cancel, loader, has_failed: false.into(), clones })
    }

    /// Runs the suites at these paths, which reports call by these names. `on_result` hears of each, in order.
    pub async fn run<E>(
        &self,
        suites: &[(&Path, String)],
        mut on_result: impl FnMut(&SuiteResult) -> Result<(), E>,
    ) -> Result<Vec<SuiteResult>, E> {
        let runs = stream::iter(suites).map(|(path, name)| self.suite(path, name));
        let (mut runs, mut results) = (runs.buffered(self.options.max_suites.max(1)), Vec::new());
        while let Some(result) = runs.next().await {
            result.iter().try_for_each(&mut on_result)?;
            results.extend(result);
        }
        Ok(results)
    }

    /// `None` if the run has stopped before this suite.
    async fn suite(&self, path: &Path, name: &str) -> Option<SuiteResult> {
        if self.is_stopped() {
            return None;
        }
        let (started, mut result) =
            (Instant::now(), SuiteResult { file: name.to_owned(), ..SuiteResult::default() });
        let loading = async {
            let mut suite = Suite::read(path, name)?;
            suite.load_config(&self.loader, &self.evaluator).await.map(|config| (suite, config))
        };
        match loading.await {
            Ok((mut suite, mut config)) => {
                let provider = suite.defaults.ai_provider.as_deref().unwrap_or(MOCK_PROVIDER);
                Isolation::new(provider, &self.options.unmocked).apply(&mut config);
                result.diagnostics = std::mem::take(&mut suite.warnings);
                SuiteRun { runner: self, suite: &suite, config: &config }.run(&mut result).await;
            }
            Err(error) => {
                result.diagnostics = error.diagnostics;
                self.has_failed.store(true, Ordering::Relaxed);
            }
        }
        Some(SuiteResult { duration: started.elapsed(), ..result })
    }

    fn is_stopped(&self) -> bool {
        self.cancel.is_cancelled() || (self.options.bail && self.has_failed.load(Ordering::Relaxed))
    }
}

#[derive(Clone, Copy)]
struct SuiteRun<'a> {
    runner: &'a Runner,
    suite: &'a Suite,
    config: &'a Config,
}

impl SuiteRun<'_> {
    async fn run(self, result: &mut SuiteResult) {
        let Self { runner, suite, .. } = self;
        let filter = runner.options.filter.as_deref().unwrap_or_default();
        let selected = suite.cases.iter().map(|case| (case, case.select(filter)));
        let selected: Vec<_> = selected.filter(|(_, stages)| !stages.is_empty()).collect();
        let has_work = selected.iter().any(|(case, _)| self.reason_to_skip(case).is_none());
        let (hooks, at) = (Some(&suite.hooks).filter(|_| has_work), Key::default().key("tests"));

        let before_all = hooks.and_then(|hooks| hooks.before_all.as_ref());
        let obstacle = self.hook(before_all, &at, "before_all", &runner.env).await.err();
        let parallel =
            runner.options.max_parallel.or(suite.defaults.max_parallel.map(|count| count as usize));
        let cases = selected.iter().map(|(case, stages)| self.case(case, stages, obstacle.as_ref()));
        let cases: Vec<_> = stream::iter(cases).buffered(parallel.unwrap_or(1).max(1)).collect().await;
        result.cases = cases.into_iter().flatten().collect();
        let after_all = hooks.and_then(|hooks| hooks.after_all.as_ref());
        result
            .warnings
            .extend(self.hook(after_all, &at, "after_all", &runner.env).await.err().map(|it| it.summary));
    }

    fn reason_to_skip(self, case: &Case) -> Option<String> {
        let unmet = || {
            case.requires
                .iter()
                .find(|requirement| !hooks::is_met(requirement, &self.runner.env, &self.runner.dir))
        };
        if case.skip {
            Some("`skip` is set".to_owned())
        } else {
            unmet().map(|name| format!("it requires {name}"))
        }
    }

    async fn case(self, case: &Case, stages: &[&Stage], obstacle: Option<&Problem>) -> Option<CaseResult> {
        let Self { runner, suite, .. } = self;
        if runner.is_stopped() {
            return None;
        }
        let started = Instant::now();
        let mut result =
            CaseResult { name: case.name.clone(), skipped: self.reason_to_skip(case), ..Default::default() };
        if result.skipped.is_none() && obstacle.is_some() {
            result.problems.extend(obstacle.cloned());
        } else if result.skipped.is_none() {
            let (env, tests) = (&runner.env.with(&case.env), &Key::default().key("tests"));
            let work = async {
                self.hook(suite.hooks.before_each.as_ref(), tests, "before_each", env).await?;
                self.hook(case.hooks.before.as_ref(), &case.at, "before", env).await?;
                self.stages(case, stages, &mut result).await;
                Ok(())
            };
            let refusal = work.await.err();
            result.problems.extend(refusal);
            for (hook, at, name) in
                [(&case.hooks.after, &case.at, "after"), (&suite.hooks.after_each, tests, "after_each")]
            {
                result
                    .warnings
                    .extend(self.hook(hook.as_ref(), at, name, env).await.err().map(|it| it.summary));
            }
        }
        runner.has_failed.fetch_or(!result.passed(), Ordering::Relaxed);
        Some(CaseResult { duration: started.elapsed(), ..result })
    }

    async fn stages(self, case: &Case, stages: &[&Stage], result: &mut CaseResult) {
        let Self { runner, suite, config } = self;
        let (github, mut histories) = (Recorder::new(case.faults), Histories::new());
        for stage in stages {
            let setting = Setting { runner, suite, config, case, stage };
            let problems = match setting.run(&github).await {
                Ok(_) if runner.cancel.is_cancelled() => vec![Problem::new("the run was interrupted")],
                Ok(happened) => check::stage(setting, &happened, &mut histories, result).await,
                Err(error) => vec![Problem::new(error.to_string())],
            };
            match case.name_of(stage) {
                Some(name) => result.stages.push(StageResult { name, problems }),
                None => result.problems = problems,
            }
            if runner.cancel.is_cancelled() || (runner.options.bail && !result.passed()) {
                break;
            }
        }
    }

    /// Runs the hook `name` of the suite or case at `owner`, if it has one.
    async fn hook(
        self,
        hook: Option<&Hook>,
        owner: &Key,
        name: &str,
        env: &Environment,
    ) -> Result<(), Problem> {
        let Some(hook) = hook else { return Ok(()) };
        // What cleans up runs after an interruption too.
        let cancel = if name.starts_with("after") { &CancellationToken::new() } else { &self.runner.cancel };
        hook.run(self.suite.folder(), env, cancel).await.map_err(|cause| Problem {
            line: self.suite.file.line(&owner.key("hooks").key(name)),
            ..Problem::new(format!(
                "the `{name}` hook failed: {}",
                shown(&cause, &Redactor::for_environment(env))
            ))
        })
    }
}
