//! The entry point: providers go in once, runs go through.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};

use futures::future::join_all;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use visor_expr::Evaluator;
use visor_findings::{ChangeSummary, suppression_note};
use visor_host::Masker;

use crate::reporter::Audience;
use crate::session::{Session, Shared};
use crate::{
    Job, Plan, PlannedStep, Provider, Reporter, Run, RunEvent, RunResult, StepResult, Subject, ToolHost,
    driver, spans,
};

/// See [`Engine::observe`].
type Observer = Arc<dyn Fn(&Job, &StepResult) + Send + Sync>;

/// Runs plans with a set of providers.
#[derive(Clone)]
pub struct Engine {
    pub(crate) evaluator: Evaluator,
    pub(crate) masker: Masker,
    pub(crate) providers: HashMap<String, Arc<dyn Provider>>,
    pub(crate) tools: Option<Arc<dyn ToolHost>>,
    pub(crate) observers: Vec<Observer>,
}

impl Engine {
    /// An engine that knows no step type yet.
    pub fn new(evaluator: Evaluator, masker: Masker) -> Self {
        Self { evaluator, masker, providers: HashMap::new(), tools: None, observers: Vec::new() }
    }

    /// Knows the secrets that are hidden in this engine's results and logs.
    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    /// Lets `provider` run the steps of type `type_name`, in place of any earlier one.
    pub fn register(&mut self, type_name: &str, provider: impl Provider + 'static) {
        self.providers.insert(type_name.to_owned(), Arc::new(provider));
    }

    /// Lets one `provider` run the steps of several types. It hears of a run's end once for each.
    pub fn register_for(&mut self, type_names: &[&str], provider: impl Provider + 'static) {
        let provider: Arc<dyn Provider> = Arc::new(provider);
        self.providers.extend(type_names.iter().map(|&name| (name.to_owned(), provider.clone())));
    }

    /// Replaces the provider of `type_name`, if there is one, by what `wrap` makes of it.
    pub fn wrap<P: Provider>(&mut self, type_name: &str, wrap: impl FnOnce(Arc<dyn Provider>) -> P) {
        if let Some(inner) = self.providers.remove(type_name) {
            self.register(type_name, wrap(inner));
        }
    }

    /// Calls `observer` when any execution ends: an item's, a retry's and a child workflow's too.
    ///
    /// Unlike a [`Reporter`], it sees secrets unmasked, and the step waits for it.
    pub fn observe(&mut self, observer: impl Fn(&Job, &StepResult) + Send + Sync + 'static) {
        self.observers.push(Arc::new(observer));
    }

    /// Lets `tools` call the configuration's tools.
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
        let audience = Audience::gather(reporters);
        audience.broadcast.send(&RunEvent::Started { steps: planned_steps(&run.plan) });
        self.masker.add_environment(&run.env);

        let shared = Arc::new(Shared::new(self.clone(), run, audience.broadcast.clone()));
        let session = Arc::new(Session::top(shared.clone()));

        let interrupted = driver::drive(&session, cancel).instrument(span.clone()).await;
        let providers = self.providers.values().map(|provider| provider.run_ended(shared.id));
        join_all(providers.chain(self.tools.iter().map(|tools| tools.run_ended(shared.id)))).await;

        let mut notes = notes_of(&session);
        notes.extend(shared.leave_site().await);
        let mut result = RunResult {
            steps: session.journal.results().iter().map(|step| Arc::new(step.masked(&self.masker))).collect(),
            change: shared.reviewed.load(Ordering::Relaxed).then(|| summary(shared.run.subject.get())),
            notes,
            keep_duplicates: !shared.run.plan.config().review.merge,
            interrupted,
            duration: shared.started.elapsed(),
            report_errors: Vec::new(),
        };
        result.report_errors = audience.finish(&result).await;
        spans::end_run(&span, &result);
        result
    }
}

/// What the reader of the report should know beside the results.
fn notes_of(session: &Session) -> Vec<String> {
    let shared = &session.shared;
    let mut notes = shared.run.plan.notes();
    notes.extend(shared.run.subject.loaded().and_then(|subject| subject.change.omitted.clone()));
    notes.extend(shared.notes.lock().unwrap_or_else(PoisonError::into_inner).drain(..));
    let results = session.journal.results();
    notes.extend(suppression_note(results.iter().map(|result| result.suppressed).sum()));
    if shared.release.get().is_some_and(|release| release["incomplete"] == true) {
        notes.push(
            "The clone is shallow, so `release` lacks commits. Check out with `fetch-depth: 0`.".into(),
        );
    }
    notes
}

fn planned_steps(plan: &Plan) -> Vec<PlannedStep> {
    let may_repeat = plan.steps().any(|step| step.routes().next().is_some());
    plan.steps().map(|step| PlannedStep { name: step.name.clone(), may_repeat }).collect()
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
