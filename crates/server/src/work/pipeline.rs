//! Turns a claimed run into a run of the engine, and its result into what is stored.

use std::path::PathBuf;
use std::sync::Arc;

use chrono::SecondsFormat;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};
use visor::{
    Author, Config, Delivery, Engine, Environment, Event, Format, LocalChange, LocalChangeError, LogReporter,
    PlanError, Project, RenderOptions, RunOptions, RunRequest, RunResult, StepResult,
};
use visor_change::OwnedDir;
use visor_host::MemoryFiles;

use super::{schedule, selection};
use crate::queue::{Claim, FinishedRun, RunEventKind, RunStatus, Webhook};

/// The configuration, engine and project that every run of this server uses.
pub struct Pipeline {
    pub config: Arc<Config>,
    pub engine: Engine,
    pub project: Project,
    /// The server's own environment variables, which give the default time zone and the cache folder.
    pub env: Environment,
    pub workspaces: PathBuf,
}

#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error("no `http_input` step has `endpoint: {0}`, so nothing ran")]
    UnknownEndpoint(String),
    #[error("the stored delivery is damaged")]
    DamagedDelivery,
    #[error("`{0}` is no longer scheduled, so nothing ran")]
    NotScheduled(String),
    #[error("nothing ran. {}", notes.join(" "))]
    NoSteps { notes: Vec<String> },
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Change(#[from] LocalChangeError),
}

impl Pipeline {
    /// Executes the run. Returns `None` if `stop` cut it short.
    pub(super) async fn execute(&self, claim: &Claim, stop: &CancellationToken) -> Option<FinishedRun> {
        info!("run {} started, for {}", claim.id, claim.source);
        let request = match claim.event {
            RunEventKind::Webhook => self.request_for_delivery(claim),
            RunEventKind::Schedule => self.request_for_schedule(&claim.source),
        };
        let mut request = match request {
            Ok(request) => request,
            Err(error) => return Some(FinishedRun::failed(&self.engine.redactor().mask(&error.to_string()))),
        };
        // The name lets an operator find a workspace that was kept.
        request.options.workspace.name = Some(format!("{}-{}", claim.id, claim.attempts + 1));
        let result = request.prepare(self.engine.clone()).cancel_on(stop).reporter(LogReporter).start().await;
        result.notes.iter().for_each(|note| warn!("{note}"));
        (!result.interrupted).then(|| self.finished_run(&result))
    }

    /// Removes the workspaces that dead processes left on this machine, even if this run will need none.
    pub(super) async fn remove_leftovers(&self) {
        let base = self.workspaces.clone();
        // The only possible error is a panic, which the panic hook has already logged.
        _ = tokio::task::spawn_blocking(move || OwnedDir::remove_leftovers(&base)).await;
    }

    fn request_for_delivery(&self, claim: &Claim) -> Result<RunRequest, StartError> {
        let endpoint = &claim.source;
        let inputs: Vec<_> = self.config.steps_receiving(endpoint).map(|step| step.name.clone()).collect();
        if inputs.is_empty() {
            return Err(StartError::UnknownEndpoint(endpoint.clone()));
        }
        let (headers, body) = Webhook::split_input(&claim.input).ok_or(StartError::DamagedDelivery)?;
        let mut request = self.request(inputs, Event::WebhookReceived)?;
        request.trigger.author = Author::Unknown;
        request.trigger.delivery = Some(Delivery {
            endpoint: endpoint.clone(),
            webhook: Arc::new(Delivery::parse_body(body)),
            headers: Arc::new(headers),
            timestamp: claim.created_at.to_rfc3339_opts(SecondsFormat::Millis, true),
        });
        Ok(request)
    }

    fn request_for_schedule(&self, source: &str) -> Result<RunRequest, StartError> {
        let entry = schedule::entries(&self.config).find(|entry| entry.name == source);
        let entry = entry.ok_or_else(|| StartError::NotScheduled(source.to_owned()))?;
        let mut request = self.request(vec![entry.step.to_owned()], Event::Schedule)?;
        request.options.inputs.extend(entry.inputs.cloned().unwrap_or_default());
        Ok(request)
    }

    fn request(&self, steps: Vec<String>, event: Event) -> Result<RunRequest, StartError> {
        let plan = selection::plan(self.config.clone(), steps, event)?;
        if plan.steps().next().is_none() {
            return Err(StartError::NoSteps { notes: plan.notes() });
        }
        let options = RunOptions { cache: self.env.cache_dir(), ..RunOptions::default() };
        Ok(RunRequest { options, ..self.project.request(plan, LocalChange::Usual)? })
    }

    fn finished_run(&self, result: &RunResult) -> FinishedRun {
        // The JSON format uses neither the source files nor the width limits.
        let (code, redactor) = (&MemoryFiles::default(), self.engine.redactor());
        let options = RenderOptions { code, redactor, width: 0, max_cell: 0, max_code_lines: 0 };
        let document = Some(result.report().render(Format::Json, &options));
        if result.passed() {
            return FinishedRun { status: RunStatus::Passed, error: None, result: document };
        }
        let cause = |step: &Arc<StepResult>| {
            let failure = if step.fails_run() { step.outcome.detail() } else { None };
            let gap = step.completeness.gap().map(|(_, cause)| cause.to_owned());
            Some(format!("{}: {}", step.name, failure.or(gap)?))
        };
        let mut steps = result.steps.clone();
        steps.sort_by_key(|step| !step.fails_run());
        let cause = steps.iter().find_map(cause);
        FinishedRun {
            result: document,
            ..FinishedRun::failed(cause.as_deref().unwrap_or("a finding is critical"))
        }
    }
}

impl FinishedRun {
    pub(super) fn failed(cause: &str) -> Self {
        Self { status: RunStatus::Failed, error: Some(cause.to_owned()), result: None }
    }
}
