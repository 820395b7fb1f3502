//! One execution of one step, and all that its provider may reach.

use std::any::Any;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;
use visor_change::Change;
use visor_config::{Config, Event, Step, StepKind, Syntax, Template};
use visor_expr::{Context, Data, Evaluator};
use visor_findings::PriorReview;
use visor_host::{Environment, FileSource, Masker};

use crate::execution::Slot;
use crate::graph::StepId;
use crate::scheduler::{Invocation, JobId, Scope};
use crate::session::Session;
use crate::{
    Caller, Failure, LogLevel, Memory, MissingKey, Provider, SkipReason, StepError, StepOutput, Subject,
    ToolHost, Trigger, context,
};

/// One execution of a step: a plain run, an item, a retry or a hook. Cloning is cheap.
#[derive(Clone)]
pub struct Job {
    pub(crate) session: Arc<Session>,
    pub(crate) id: JobId,
    pub(crate) invocation: Invocation,
    /// Outputs that only this job sees: those of `on_init`, and its own while it is judged.
    pub(crate) private_outputs: Arc<IndexMap<String, Data>>,
    pub(crate) cancel: CancellationToken,
    pub(crate) winds_down: Arc<AtomicBool>,
    /// How many bytes its snippets have logged.
    pub(crate) logged: Arc<AtomicUsize>,
    /// A snippet has asked for a permission level that does not exist.
    pub(crate) named_unknown_level: Arc<AtomicBool>,
    /// The parallelism slot that its provider runs in.
    pub(crate) slot: Weak<Slot>,
}

impl Job {
    pub(crate) fn new(
        session: Arc<Session>,
        id: JobId,
        invocation: Invocation,
        cancel: CancellationToken,
    ) -> Self {
        Self {
            session,
            id,
            invocation,
            private_outputs: Arc::default(),
            cancel,
            winds_down: Arc::default(),
            logged: Arc::default(),
            named_unknown_level: Arc::default(),
            slot: Weak::new(),
        }
    }

    /// The same execution on behalf of another step, as `on_init` needs.
    pub(crate) fn for_step(&self, step: StepId, args: Map<String, Value>) -> Self {
        let invocation = Invocation { args: Some(Arc::new(args.into())), ..self.invocation.clone() };
        Self { id: JobId { step, ..self.id }, invocation, ..self.clone() }
    }

    /// The step to run.
    pub fn step(&self) -> &Step {
        &self.config().steps[self.id.step]
    }

    /// The keys of a custom step type, less those that every step has. If they are no `T`, the step fails.
    pub fn settings<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let read = match &self.step().kind {
            StepKind::Custom { keys, .. } => T::deserialize(keys).map_err(|error| error.to_string()),
            _ => Err("those of a built-in type are in `Step::kind`".to_owned()),
        };
        read.map_err(|problem| self.cannot_run(format!("the step's keys cannot be read: {problem}")))
    }

    /// The step's name, after those of the `workflow` steps that it runs within.
    pub fn full_name(&self) -> String {
        self.session.full_name(self.step())
    }

    /// The calls of child workflows that the step runs within, the outermost first.
    pub fn callers(&self) -> &[Caller] {
        &self.session.callers
    }

    /// Adds to the step's usage what a workflow or step cost that it called for its data alone.
    pub fn charge_for(&self, called: &Result<StepOutput, StepError>) {
        let usage = match called {
            Ok(output) => output.usage,
            Err(StepError::Failed { partial, .. }) => partial.usage,
            Err(StepError::Skipped(_)) => None,
        };
        self.session.journal.charge(self.id.step, usage);
    }

    /// The configuration or workflow that the step belongs to.
    pub fn config(&self) -> &Config {
        self.session.plan.config()
    }

    /// The top configuration of the run.
    pub fn top_config(&self) -> &Config {
        self.session.shared.run.plan.config()
    }

    /// Tells runs apart, for providers that keep state such as conversations.
    pub fn run_id(&self) -> u64 {
        self.session.id
    }

    /// Like `run_id`, but shared by a run and all its child workflows.
    pub fn top_run_id(&self) -> u64 {
        self.session.shared.id
    }

    /// The index of the item, if the step maps over a list.
    pub fn item(&self) -> Option<usize> {
        match self.id.scope {
            Scope::Whole => None,
            Scope::Item(index) => Some(index),
        }
    }

    /// The number of this execution of the step or item, from 1.
    pub fn attempt(&self) -> u32 {
        self.id.attempt
    }

    /// The event that the step runs under.
    pub fn event(&self) -> Option<Event> {
        self.invocation.event.or(self.session.shared.run.plan.event())
    }

    /// What caused the run.
    pub fn trigger(&self) -> &Trigger {
        &self.session.shared.run.trigger
    }

    /// What the run is about.
    pub async fn subject(&self) -> &Subject {
        let subject = &self.session.shared.run.subject;
        let loading = subject.clone();
        // A panic of the loader surfaces again below.
        let _ = tokio::task::spawn_blocking(move || _ = loading.get()).await;
        subject.get()
    }

    /// The change, for a step that reviews it. The step is skipped if there is none.
    pub async fn change_to_review(&self) -> Result<Arc<Change>, StepError> {
        let subject = self.subject().await;
        if let Some(problem) = &subject.unreadable {
            return Err(StepError::execution("change/error", problem));
        }
        self.session.shared.reviewed.store(true, Ordering::Relaxed);
        if subject.change.files.is_empty() {
            return Err(match &subject.change.omitted {
                Some(why) => {
                    StepError::execution("change/error", format!("nothing could be reviewed. {why}"))
                }
                None => SkipReason::NoChange.into(),
            });
        }
        Ok(subject.change.clone())
    }

    /// What earlier runs of the top workflow's steps found, and what people dismissed.
    pub fn prior(&self) -> &PriorReview {
        &self.session.shared.run.prior
    }

    /// Whether the step may see the text of the change, and not only its file names.
    pub fn has_code_context(&self) -> bool {
        self.session.shared.run.code_context
    }

    /// The code under review. Its calls block.
    pub fn code(&self) -> &Arc<dyn FileSource> {
        &self.session.shared.run.code
    }

    /// The code as it was before the change, if that is known. Its calls block.
    pub fn base(&self) -> Option<&Arc<dyn FileSource>> {
        self.session.shared.run.base.as_ref()
    }

    /// The folder that keeps reviews for later runs.
    pub fn cache(&self) -> Option<&Path> {
        self.session.shared.run.cache.as_deref()
    }

    /// What the front end wants of steps that have no model key.
    pub fn missing_key(&self) -> MissingKey {
        self.session.shared.run.missing_key
    }

    /// The run's variables with the configuration's and the step's `env`, secrets included.
    pub fn env(&self) -> &Environment {
        self.session.env_of(self.id.step)
    }

    /// The engine's provider of type `P`, for a step that does some of another type's work.
    pub fn provider<P: Provider>(&self) -> Option<&P> {
        let mut providers = self.session.shared.engine.providers.values();
        providers.find_map(|provider| (&**provider as &dyn Any).downcast_ref())
    }

    /// The engine's tool host, if it is a `T`.
    pub fn tool_host<T: ToolHost>(&self) -> Option<&T> {
        (self.session.shared.engine.tools.as_deref()? as &dyn Any).downcast_ref()
    }

    /// The variables of templates and snippets. `env` holds no credentials.
    pub fn context(&self) -> Context {
        context::for_job(self)
    }

    /// The same, with the whole environment as `env`.
    pub fn context_with_secrets(&self) -> Context {
        self.context().with("env", context::environment(self.env()))
    }

    /// Each finished step's `issues`, `output` and `content`, by name.
    pub fn results(&self) -> Data {
        context::whole_results(self)
    }

    /// Runs JavaScript and templates.
    pub fn evaluator(&self) -> &Evaluator {
        &self.session.shared.engine.evaluator
    }

    /// Renders the Liquid of the step's `key`; an error fails the step and names that key.
    pub async fn render(&self, key: &str, liquid: &str, context: &Context) -> Result<String, Failure> {
        self.evaluator().render(liquid, context).await.map_err(|error| self.broken(key, &error))
    }

    /// Renders a prompt or result template in its own syntax.
    pub async fn render_template(
        &self,
        key: &str,
        template: &Template,
        context: &Context,
    ) -> Result<String, Failure> {
        let text = template.text.as_ref().map_err(|problem| self.broken(key, problem))?;
        let rendered = match template.syntax {
            Syntax::Liquid => self.evaluator().render(text, context).await,
            Syntax::Jinja => self.evaluator().render_jinja(text, context).await,
        };
        rendered.map_err(|error| self.broken(key, &error))
    }

    /// Evaluates the JavaScript of the step's `key`; an error fails the step and names that key.
    pub async fn eval(&self, key: &str, code: &str, context: &Context) -> Result<Option<Value>, Failure> {
        let evaluated = self.evaluator().eval(code, context).await;
        evaluated.map(|evaluated| evaluated.value).map_err(|error| self.broken(key, &error))
    }

    /// The failure for an unusable `key` of the step.
    pub fn broken(&self, key: &str, problem: &dyn std::fmt::Display) -> Failure {
        let rule = if key.starts_with("transform") { key } else { "execution" };
        Failure::execution(
            format!("{}/{rule}_error", self.step().kind.type_name()),
            format!("`{key}`: {problem}"),
        )
    }

    /// The failure for a step that cannot be run as it is written.
    pub(crate) fn cannot_run(&self, message: String) -> Failure {
        Failure::execution(format!("{}/execution_error", self.step().kind.type_name()), message)
    }

    /// The run's memory.
    pub fn memory(&self) -> &Memory {
        &self.session.memory
    }

    /// The `memory` variable for a step whose calls default to `namespace`.
    pub fn memory_in(&self, namespace: Option<String>) -> Data {
        context::memory_functions(self, namespace)
    }

    /// Masks secrets. Results and logs are masked by the engine; prompts are the provider's to mask.
    pub fn masker(&self) -> &Masker {
        &self.session.shared.engine.masker
    }

    /// Tells the user something about this step.
    pub fn log(&self, level: LogLevel, text: &str) {
        self.session.shared.log(Some(self.full_name()), level, text);
    }

    /// Adds a sentence to the run's report, for what must not be lost among the logs.
    pub fn note(&self, text: &str) {
        self.session.shared.note(text);
    }

    /// Whether results should carry `debug`.
    pub fn debug(&self) -> bool {
        self.session.shared.run.debug
    }

    /// The time limit that the step or the user asked for.
    pub fn asked_time_limit(&self) -> Option<Duration> {
        let own = self.step().timeout.or(self.session.default_timeout);
        own.into_iter().chain(self.session.shared.run.timeout).min()
    }

    /// Fires on a timeout or cancellation. A provider that takes it is given a few seconds to wind down
    /// before its future is dropped.
    pub fn cancellation(&self) -> &CancellationToken {
        self.winds_down.store(true, Ordering::Relaxed);
        &self.cancel
    }

    /// Whether, with no model key, the step is skipped rather than failed.
    pub fn may_skip_without_key(&self) -> bool {
        self.session.shared.run.missing_key == MissingKey::SkipAll
            || self.session.plan.is_optional(self.id.step)
    }
}
