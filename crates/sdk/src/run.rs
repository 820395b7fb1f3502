//! The builder with which a user of the SDK sets up one run and starts it.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use visor_config::{Config, Event, Step, TagFilter};
use visor_engine::{
    Author, CancellationToken, EventFilter, Participation, Plan, ReportError, Reporter, Roots, RunEvent,
    RunResult, Selection, StepResult, Trigger,
};
use visor_host::Environment;

use crate::{Error, LocalChange, PreparedRun, RunOptions, Secrets, Visor, narrowing};

/// The settings of a run, from [`Visor::run`]. Awaiting it carries the run out.
///
/// By default it does what a bare `visor` does: the untagged steps run on the local change, and their
/// programs in an isolated copy of the project.
#[must_use = "a run starts when it is awaited"]
pub struct RunBuilder {
    visor: Visor,
    config: Arc<Config>,
    selection: Selection,
    change: LocalChange,
    paths: Vec<PathBuf>,
    trigger: Trigger,
    options: RunOptions,
    code_context: Option<bool>,
    env: Option<(Environment, Secrets)>,
    reporters: Vec<Box<dyn Reporter>>,
    cancel: CancellationToken,
}

impl RunBuilder {
    pub(crate) fn new(visor: Visor, config: Arc<Config>) -> Self {
        Self {
            options: RunOptions { cache: visor.cache.clone(), ..RunOptions::default() },
            visor,
            config,
            selection: Selection::default(),
            change: LocalChange::Usual,
            paths: Vec::new(),
            trigger: Trigger::default(),
            code_context: None,
            env: None,
            reporters: Vec::new(),
            cancel: CancellationToken::new(),
        }
    }

    /// Runs these steps, whatever their tags, and what they depend on.
    pub fn steps(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.selection.roots = Roots::Named(names.into_iter().map(Into::into).collect());
        self
    }

    /// Runs tagged steps too, as `--check all` does.
    pub fn all_steps(mut self) -> Self {
        self.selection.roots = Roots::All;
        self
    }

    /// Replaces the configuration's `tag_filter`.
    pub fn tags(mut self, filter: TagFilter) -> Self {
        self.selection.tags = Some(filter);
        self
    }

    /// Runs the steps that are meant for `event`.
    pub fn event(mut self, event: Event) -> Self {
        self.selection.event = EventFilter::Only(event);
        self
    }

    /// Sets the steps, the tags and the event at once.
    pub fn selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// Reviews `change`, rather than the working tree against the default branch.
    pub fn change(self, change: LocalChange) -> Self {
        Self { change, ..self }
    }

    /// Limits the run to these files, folders or globs, which are relative to the [`Visor`]'s directory. The
    /// change then has no other file, and findings in other files are left out.
    pub fn paths(self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { paths: paths.into_iter().map(Into::into).collect(), ..self }
    }

    /// Answers every `human-input` step with `text`, as `--message` does.
    pub fn message(mut self, text: impl Into<Option<String>>) -> Self {
        self.trigger.message = text.into();
        self
    }

    /// Sets the author that functions such as `isMember()` check. By default it is the repository's owner.
    pub fn author(mut self, author: Author) -> Self {
        self.trigger.author = author;
        self
    }

    /// Adds to the `inputs` of a configuration that is itself a workflow.
    pub fn inputs(mut self, inputs: impl IntoIterator<Item = (impl Into<String>, Value)>) -> Self {
        self.options.inputs.extend(inputs.into_iter().map(|(name, value)| (name.into(), value)));
        self
    }

    /// Replaces the configuration's `max_parallelism`. Zero counts as one.
    pub fn max_parallelism(mut self, steps: impl Into<Option<usize>>) -> Self {
        self.options.max_parallelism = steps.into();
        self
    }

    /// If true, the first failure stops the run, whatever the configuration says.
    pub fn fail_fast(mut self, fail_fast: bool) -> Self {
        self.options.fail_fast = fail_fast;
        self
    }

    /// The longest that any step may take.
    pub fn timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.options.timeout = limit.into();
        self
    }

    /// Whether steps see the text of the change, and not only its file names. By default they do if a step
    /// with the `code-review` or `overview` schema may run, or a [`change`](Self::change) is given.
    pub fn code_context(self, is_shown: impl Into<Option<bool>>) -> Self {
        Self { code_context: is_shown.into(), ..self }
    }

    /// Whether the results of AI steps carry their prompts and replies.
    pub fn debug(mut self, debug: bool) -> Self {
        self.options.debug = debug;
        self
    }

    /// Sets all the options at once. This replaces earlier options, and the cache folder of the [`Visor`].
    pub fn options(self, options: RunOptions) -> Self {
        Self { options, ..self }
    }

    /// Gives this run's steps the part of `env` that `secrets` allows, in place of the [`Visor`]'s variables.
    pub fn env(self, env: Environment, secrets: Secrets) -> Self {
        Self { env: Some((env, secrets)), ..self }
    }

    /// Calls `listener` for every event, in order. It has a task of its own, and should not block.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let dir = tempfile::tempdir()?;
    /// # use visor::{Environment, RunEvent, Source, Visor};
    /// # let visor = Visor::new(dir.path(), Environment::from_process());
    /// let loaded = visor.load(Source::text("steps: {b: {type: noop, depends_on: a}, a: {type: noop}}")).await?;
    /// let (sender, finished) = std::sync::mpsc::channel();
    /// let listener = move |event: &RunEvent| {
    ///     if let RunEvent::StepFinished(step) = event {
    ///         sender.send(step.name.clone()).ok();
    ///     }
    /// };
    /// visor.run(loaded.config).on_event(listener).await?;
    /// assert_eq!(finished.try_iter().collect::<Vec<_>>(), ["a", "b"]);
    /// # Ok(()) }
    /// ```
    pub fn on_event(self, listener: impl FnMut(&RunEvent) + Send + 'static) -> Self {
        self.reporter(Listener(listener))
    }

    /// Calls `observer` with the result of every single execution: each item, each retry, and each step of a
    /// child workflow, which is named `<step>.<inner>`. Events and the run's result have only each step's
    /// total.
    ///
    /// The step waits for it. Secrets are masked.
    pub fn on_execution(mut self, observer: impl Fn(StepResult) + Send + Sync + 'static) -> Self {
        self.visor.engine.observe(move |job, result| {
            observer(StepResult { name: job.full_name(), ..result.masked(job.redactor()) });
        });
        self
    }

    /// Adds a reporter, which gets every event and then the result. The run waits for it, and its error goes
    /// to [`RunResult::report_errors`].
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let dir = tempfile::tempdir()?;
    /// # use visor::{Environment, Source, Visor};
    /// # let visor = Visor::new(dir.path(), Environment::from_process());
    /// use visor::{ReportError, Reporter, RunEvent, RunResult};
    ///
    /// struct Badge(std::path::PathBuf);
    ///
    /// #[visor::async_trait]
    /// impl Reporter for Badge {
    ///     async fn event(&mut self, _event: &RunEvent) {}
    ///
    ///     async fn finish(&mut self, result: &RunResult) -> Result<(), ReportError> {
    ///         Ok(tokio::fs::write(&self.0, if result.passed() { "passing" } else { "failing" }).await?)
    ///     }
    /// }
    ///
    /// let loaded = visor.load(Source::text("steps: {gate: {type: noop, fail_if: 1 < 2}}")).await?;
    /// let badge = dir.path().join("badge.txt");
    /// visor.run(loaded.config).reporter(Badge(badge.clone())).await?;
    /// assert_eq!(std::fs::read_to_string(badge)?, "failing");
    /// # Ok(()) }
    /// ```
    pub fn reporter(mut self, reporter: impl Reporter + 'static) -> Self {
        self.reporters.push(Box::new(reporter));
        self
    }

    /// Stops the run when `token` is cancelled: programs are ended, reporters finish, and there is a result.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let dir = tempfile::tempdir()?;
    /// # use visor::{CancellationToken, Environment, Outcome, RunEvent, Source, Visor};
    /// # let visor = Visor::new(dir.path(), Environment::from_process());
    /// let yaml = "{workspace: {enabled: false}, steps: {nap: {type: command, exec: sleep 600}}}";
    /// let loaded = visor.load(Source::text(yaml)).await?;
    /// let token = CancellationToken::new();
    /// let run = visor.run(loaded.config).cancel_on(token.clone()).on_event(move |event| {
    ///     if matches!(event, RunEvent::StepStarted { .. }) {
    ///         token.cancel();
    ///     }
    /// });
    /// let result = run.await?;
    /// assert!(result.interrupted);
    /// assert!(matches!(result.steps[0].outcome, Outcome::Cancelled(_)));
    /// # Ok(()) }
    /// ```
    pub fn cancel_on(self, token: CancellationToken) -> Self {
        Self { cancel: token, ..self }
    }

    /// The steps that the run would start with, dependencies first. Nothing runs.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let dir = tempfile::tempdir()?;
    /// # use visor::{Environment, Source, Visor};
    /// # let visor = Visor::new(dir.path(), Environment::from_process());
    /// let yaml = "
    /// steps:
    ///   deploy: {type: noop, depends_on: [test]}
    ///   test: {type: noop, depends_on: [build]}
    ///   build: {type: noop}
    ///   lint: {type: noop}";
    /// let run = visor.run(visor.load(Source::text(yaml)).await?.config).steps(["deploy"]);
    /// let names: Vec<_> = run.resolve()?.iter().map(|step| step.name.as_str()).collect();
    /// assert_eq!(names, ["build", "test", "deploy"]);
    /// # Ok(()) }
    /// ```
    pub fn resolve(&self) -> Result<Vec<&Step>, Error> {
        let plan = Plan::new(self.config.clone(), &self.selection)?;
        let planned = plan.outline().into_iter().filter(|it| it.participation == Participation::Planned);
        Ok(planned.filter_map(|it| self.config.steps.get(&it.step.name)).collect())
    }

    /// Does all that can fail before a step starts. Call it only to inspect the run before starting it.
    pub fn prepare(self) -> Result<PreparedRun, Error> {
        let plan = Plan::new(self.config, &self.selection)?;
        let names_change = !matches!(self.change, LocalChange::Usual);
        let code_context = self.code_context.unwrap_or(names_change || plan.may_review());
        let mut request = self.visor.project.request(plan, self.change)?;
        if let Some(recording) = &self.visor.recording {
            narrowing::without_own_file(&mut request.input, self.visor.project.root(), recording.path());
        }
        if !self.paths.is_empty() {
            narrowing::to_paths(&mut request.input, self.visor.project.root(), &self.paths)?;
        }
        request.trigger = self.trigger;
        request.options = self.options;
        if let Some((env, secrets)) = self.env {
            request.env = env;
            request.policy.secrets = secrets;
        }
        let mut prepared = request.prepare(self.visor.engine).cancel_on(&self.cancel);
        prepared.run.code_context = code_context;
        prepared.reporters = self.reporters;
        Ok(prepared)
    }
}

impl IntoFuture for RunBuilder {
    type Output = Result<RunResult, Error>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { Ok(self.prepare()?.start().await) })
    }
}

/// Turns the closure of [`RunBuilder::on_event`] into a reporter.
struct Listener<F>(F);

#[async_trait]
impl<F: FnMut(&RunEvent) + Send> Reporter for Listener<F> {
    async fn event(&mut self, event: &RunEvent) {
        (self.0)(event);
    }

    async fn finish(&mut self, _result: &RunResult) -> Result<(), ReportError> {
        Ok(())
    }
}
