//! Runs suites: their hooks, their cases, and the stages of each case.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use futures::{StreamExt, stream};
use visor::{CancellationToken, Config, Environment, Loader, Redactor, Runtime};
use visor_change::OwnedDir;
use visor_config::Key;

use crate::SuiteFiles;
use crate::check::{self, Histories};
use crate::fixture::{OWNER, REPOSITORY};
use crate::github::FakeGithubApi;
use crate::hooks::{self, Hook, SuiteHooks};
use crate::report::{CaseResult, Problem, StageResult, SuiteResult, TestReport, for_report};
use crate::setup::Isolation;
use crate::stage::StageContext;
use crate::suite::{Case, Stage, Suite};

pub struct TestOptions {
    /// Selects cases and stages, as `CASE` or `CASE#STAGE`. An empty filter selects all.
    pub filter: String,
    /// True if no further suite, case or stage starts after a failure.
    pub bail: bool,
    /// How many cases of a suite run at once. It overrides the suite's own setting.
    pub max_parallel: Option<usize>,
    pub max_suites: usize,
    /// The step types whose mocks are ignored, so that their real providers run.
    pub unmocked: Vec<String>,
    pub debug: bool,
}

pub struct Runner {
    /// The directory in which steps run.
    pub(crate) dir: PathBuf,
    pub(crate) runtime: Runtime,
    pub(crate) options: TestOptions,
    loader: Loader,
    has_failed: AtomicBool,
    /// A temporary folder for the clones that `git-checkout` steps make.
    pub(crate) clones: OwnedDir,
}

impl Runner {
    /// Fails if the temporary folder cannot be created.
    pub fn new(dir: PathBuf, loader: Loader, runtime: &Runtime, options: TestOptions) -> io::Result<Self> {
        let (parent, name) = (runtime.env.temp_dir(), format!("visor-test-{}", std::process::id()));
        OwnedDir::remove_leftovers(parent);
        let clones = OwnedDir::create(parent, &name, false).map_err(io::Error::other)?;
        let fixture_repository = format!("{OWNER}/{REPOSITORY}");
        let repository = runtime.env.non_empty("GITHUB_REPOSITORY").unwrap_or(&fixture_repository);
        let env = runtime.env.with([("VISOR_TEST_MODE", "true"), ("GITHUB_REPOSITORY", repository)]);
        let runtime = Runtime { env, ..runtime.clone() };
        Ok(Self { dir, runtime, options, loader, has_failed: false.into(), clones })
    }

    /// Runs `suites`, and calls `on_result` with the result of each, in the order of the files.
    pub async fn run<E>(
        &self,
        suites: &SuiteFiles,
        mut on_result: impl FnMut(&SuiteResult) -> Result<(), E>,
    ) -> Result<TestReport, E> {
        let runs = stream::iter(&suites.files).map(|(path, name)| self.suite(path, name));
        let (mut runs, mut results) = (runs.buffered(self.options.max_suites.max(1)), Vec::new());
        while let Some(result) = runs.next().await {
            result.iter().try_for_each(&mut on_result)?;
            results.extend(result);
        }
        Ok(TestReport { suites: results, searched: suites.searched })
    }

    /// Runs one suite. Returns `None` if an interruption or `bail` keeps it from starting.
    async fn suite(&self, path: &Path, name: &str) -> Option<SuiteResult> {
        if self.is_stopped() {
            return None;
        }
        let started = Instant::now();
        let mut result = SuiteResult { file: name.to_owned(), ..SuiteResult::default() };
        let loading = async {
            let mut suite = Suite::read(path, name)?;
            suite.load_config(&self.loader, &self.runtime.evaluator).await.map(|config| (suite, config))
        };
        match loading.await {
            Ok((mut suite, mut config)) => {
                Isolation::new(suite.defaults.ai_provider(), &self.options.unmocked).apply(&mut config);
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
        self.runtime.cancel.is_cancelled() || (self.options.bail && self.has_failed.load(Ordering::Relaxed))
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
        let selected = suite.cases.iter().map(|case| (case, case.select(&runner.options.filter)));
        let selected: Vec<_> = selected.filter(|(_, stages)| !stages.is_empty()).collect();
        let runs_a_case = selected.iter().any(|(case, _)| self.reason_to_skip(case).is_none());
        let hooks = if runs_a_case { &suite.hooks } else { &SuiteHooks::default() };
        let (tests, env) = (&Key::default().key("tests"), &runner.runtime.env);

        let before_all = self.hook(&hooks.before_all, tests, "before_all", env).await;
        let parallel =
            runner.options.max_parallel.or(suite.defaults.max_parallel.map(|count| count as usize));
        let cases = selected.iter().map(|(case, stages)| self.case(case, stages, &before_all));
        let cases: Vec<_> = stream::iter(cases).buffered(parallel.unwrap_or(1).max(1)).collect().await;
        result.cases = cases.into_iter().flatten().collect();
        if let Err(problem) = self.hook(&hooks.after_all, tests, "after_all", env).await {
            result.warnings.push(problem.summary);
        }
    }

    fn reason_to_skip(self, case: &Case) -> Option<String> {
        if case.skip {
            return Some("`skip` is set".to_owned());
        }
        let Runner { runtime, dir, .. } = self.runner;
        let unmet =
            case.requires.iter().find(|requirement| !hooks::is_met(requirement, &runtime.env, dir))?;
        Some(format!("it requires {unmet}"))
    }

    /// Runs one case between its hooks. If `before_all` failed, the case fails without running.
    async fn case(
        self,
        case: &Case,
        stages: &[&Stage],
        before_all: &Result<(), Problem>,
    ) -> Option<CaseResult> {
        let Self { runner, suite, .. } = self;
        if runner.is_stopped() {
            return None;
        }
        let started = Instant::now();
        let mut result = CaseResult { name: case.name.clone(), ..CaseResult::default() };
        if let Some(reason) = self.reason_to_skip(case) {
            result.skipped = Some(reason);
        } else if let Err(problem) = before_all {
            result.problems.push(problem.clone());
        } else {
            let (tests, env) = (&Key::default().key("tests"), &runner.runtime.env.with(&case.env));
            let before = async {
                self.hook(&suite.hooks.before_each, tests, "before_each", env).await?;
                self.hook(&case.hooks.before, &case.at, "before", env).await
            };
            match before.await {
                Ok(()) => self.stages(case, stages, &mut result).await,
                Err(problem) => result.problems.push(problem),
            }
            let after = self.hook(&case.hooks.after, &case.at, "after", env).await;
            let after_each = self.hook(&suite.hooks.after_each, tests, "after_each", env).await;
            result.warnings.extend(after.err().into_iter().chain(after_each.err()).map(|it| it.summary));
        }
        runner.has_failed.fetch_or(!result.passed(), Ordering::Relaxed);
        Some(CaseResult { duration: started.elapsed(), ..result })
    }

    async fn stages(self, case: &Case, stages: &[&Stage], result: &mut CaseResult) {
        let Self { runner, suite, config } = self;
        let (github, mut histories) = (FakeGithubApi::new(case.faults), Histories::new());
        for stage in stages {
            let context = StageContext { runner, suite, config, case, stage };
            let problems = match context.run(&github).await {
                Ok(_) if runner.runtime.cancel.is_cancelled() => {
                    vec![Problem::new("the run was interrupted")]
                }
                Ok(recording) => check::stage(context, &recording, &mut histories, result).await,
                Err(error) => vec![Problem::new(error.to_string())],
            };
            match case.name_of(stage) {
                Some(name) => result.stages.push(StageResult { name, problems }),
                None => result.problems = problems,
            }
            if runner.runtime.cancel.is_cancelled() || (runner.options.bail && !result.passed()) {
                break;
            }
        }
    }

    /// Runs `hook`, if there is one. It is written under `hooks.NAME` in the suite or case at `owner`.
    async fn hook(
        self,
        hook: &Option<Hook>,
        owner: &Key,
        name: &str,
        env: &Environment,
    ) -> Result<(), Problem> {
        let Some(hook) = hook else { return Ok(()) };
        // The `after` hooks clean up, so an interruption does not cancel them.
        let cancel =
            if name.starts_with("after") { &CancellationToken::new() } else { &self.runner.runtime.cancel };
        hook.run(self.suite.folder(), env, cancel).await.map_err(|error| {
            let cause = for_report(&error.to_string(), &Redactor::for_environment(env));
            let line = self.suite.file.line(&owner.key("hooks").key(name));
            Problem { line, ..Problem::new(format!("the `{name}` hook failed: {cause}")) }
        })
    }
}
