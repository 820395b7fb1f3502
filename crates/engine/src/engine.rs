//! The crate's entry point. Providers are registered with an [`Engine`] once, and it then carries out runs.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::future::join_all;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use visor_expr::Evaluator;
use visor_findings::{ChangeSummary, FailLevel, UsageTotal, suppression_note};
use visor_host::Redactor;

use crate::reporter::Reporters;
use crate::state::{SharedState, WorkflowState};
use crate::{
    Job, PlannedStep, Provider, Reporter, Run, RunEvent, RunResult, StepResult, Subject, ToolHost, driver,
    min_severity_note, spans,
};

type Observer = Arc<dyn Fn(&Job, &StepResult) + Send + Sync>;

/// Runs plans with a set of providers.
#[derive(Clone)]
pub struct Engine {
    pub(crate) evaluator: Evaluator,
    pub(crate) redactor: Redactor,
    pub(crate) providers: HashMap<String, Arc<dyn Provider>>,
    pub(crate) tools: Option<Arc<dyn ToolHost>>,
    pub(crate) observers: Vec<Observer>,
    pub(crate) time_limit_name: &'static str,
}

impl Engine {
    /// Returns an engine that has no providers yet.
    pub fn new(evaluator: Evaluator, redactor: Redactor) -> Self {
        Self {
            evaluator,
            redactor,
            providers: HashMap::new(),
            tools: None,
            observers: Vec::new(),
            time_limit_name: "the run's time limit",
        }
    }

    /// Sets the name that messages use for [`RunOptions::timeout`](crate::RunOptions::timeout), e.g. a flag.
    pub fn name_time_limit(&mut self, setting: &'static str) {
        self.time_limit_name = setting;
    }

    /// The redactor that hides secrets in this engine's results and logs.
    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// Lets `provider` run the steps of type `type_name`, replacing any earlier provider of that type.
    pub fn register(&mut self, type_name: &str, provider: impl Provider + 'static) {
        self.providers.insert(type_name.to_owned(), Arc::new(provider));
    }

    /// Lets one `provider` run the steps of several types. Its `run_ended` is called once for each type.
    pub fn register_for(&mut self, type_names: &[&str], provider: impl Provider + 'static) {
        let provider: Arc<dyn Provider> = Arc::new(provider);
        self.providers.extend(type_names.iter().map(|&name| (name.to_owned(), provider.clone())));
    }

    /// Returns the registered provider of type `P`.
    pub fn provider<P: Provider>(&self) -> Option<&P> {
        self.providers.values().find_map(|provider| (&**provider as &dyn Any).downcast_ref())
    }

    /// Replaces the provider of `type_name`, if there is one, with the provider that `wrap` builds around it.
    pub fn wrap<P: Provider>(&mut self, type_name: &str, wrap: impl FnOnce(Arc<dyn Provider>) -> P) {
        if let Some(inner) = self.providers.remove(type_name) {
            self.register(type_name, wrap(inner));
        }
    }

    /// Calls `observer` whenever a job ends, including items, retries and the steps of child workflows.
    ///
    /// Unlike a [`Reporter`], an observer sees secrets unmasked, and the step waits for it.
    pub fn observe(&mut self, observer: impl Fn(&Job, &StepResult) + Send + Sync + 'static) {
        self.observers.push(Arc::new(observer));
    }

    /// Registers the code that runs the entries of the configuration's `tools`.
    pub fn register_tools(&mut self, tools: impl ToolHost + 'static) {
        self.tools = Some(Arc::new(tools));
    }

    /// Carries out `run`, and returns once every reporter has finished.
    pub async fn run(
        &self,
        run: Run,
        reporters: Vec<Box<dyn Reporter>>,
        cancel: &CancellationToken,
    ) -> RunResult {
        let span = spans::of_run(&run);
        let reporters = Reporters::spawn(reporters);
        let may_repeat = run.plan.steps().any(|step| step.routes().next().is_some());
        let steps = run.plan.steps().map(|step| PlannedStep { name: step.name.clone(), may_repeat });
        reporters.send(RunEvent::Started { steps: steps.collect() });
        self.redactor.add_environment(&run.env);

        let declared = run.plan.config().inputs.iter();
        let defaults = declared.filter_map(|input| Some((input.name.clone(), input.default.clone()?)));
        let inputs = defaults.chain(run.options.inputs.clone()).collect();
        let shared = Arc::new(SharedState::new(self.clone(), run, reporters));
        let workflow = Arc::new(WorkflowState::new(shared.clone(), shared.run.plan.clone(), inputs));

        let interrupted = driver::drive(&workflow, cancel).instrument(span.clone()).await;
        let providers = self.providers.values().map(|provider| provider.run_ended(shared.id));
        join_all(providers.chain(self.tools.iter().map(|tools| tools.run_ended(shared.id)))).await;

        let results = workflow.journal.results();
        let mut notes = shared.run.plan.notes();
        notes.extend(shared.run.subject.loaded().and_then(|subject| subject.change.omitted.clone()));
        notes.extend(shared.run.subject.loaded().into_iter().flat_map(|subject| subject.notes.clone()));
        notes.extend(shared.notes.lock().drain(..));
        notes.extend(suppression_note(results.iter().map(|result| result.suppressed).sum()));
        notes.extend(min_severity_note(results.iter().map(|result| result.below_min_severity).sum()));
        let usage = UsageTotal::sum(results.iter().filter_map(|result| result.usage.clone()));
        notes.extend(usage.and_then(|usage| usage.budget_note()));
        notes.extend(shared.close_workspace().await);
        let was_reviewed = shared.was_change_reviewed.load(Ordering::Relaxed);
        let mut result = RunResult {
            steps: results.iter().map(|step| Arc::new(step.masked(&self.redactor))).collect(),
            change: was_reviewed.then(|| summary(shared.run.subject.get())),
            notes,
            keep_duplicates: !shared.run.plan.config().review.merge,
            interrupted,
            duration: shared.started.elapsed(),
            report_errors: Vec::new(),
        };
        result.notes.extend(fail_level_note(&result, shared.run.options.fail_on));
        result.report_errors = shared.reporters.finish(&result).await;
        spans::end_run(&span, &result);
        result
    }
}

/// Returns a sentence if findings fail the run although no step has failed, since nothing else says why.
fn fail_level_note(result: &RunResult, level: Option<FailLevel>) -> Option<String> {
    let level =
        level.filter(|level| result.findings().any(|finding| level.is_reached_by(finding.severity)))?;
    let has_failure = result.steps.iter().any(|step| step.fails_run());
    (!has_failure).then(|| format!("The run is set to fail on findings of the severity `{level}` or worse."))
}

fn summary(subject: &Subject) -> ChangeSummary {
    ChangeSummary {
        title: subject.title.clone(),
        base: subject.base.clone(),
        head: subject.head.clone(),
        files: subject.change.files.len(),
        additions: subject.additions(),
        deletions: subject.deletions(),
    }
}
