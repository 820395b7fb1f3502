//! Turns a claimed run into a run of the engine, and its result into what is stored.

use std::sync::Arc;

use chrono::SecondsFormat;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};
use visor::{
    Author, Config, Engine, Event, Format, LogReporter, Masker, Plan, RenderOptions, Run, RunResult,
    StepResult,
};
use visor_change::{Workspace, WorkspaceOptions};
use visor_engine::{Delivery, Place};
use visor_host::MemoryFiles;

use super::{schedule, selection};
use crate::queue::{Cause, Claim, Ending, RunStatus, Webhook};

/// What runs are carried out with.
pub struct Pipeline {
    pub config: Arc<Config>,
    pub engine: Engine,
    pub masker: Masker,
    /// The value of `TZ`: the zone of schedules for which the configuration names none.
    pub zone: Option<String>,
    /// Where workspaces go. Each is named after its run and attempt, so that one which is kept can be found.
    pub workspaces: WorkspaceOptions,
    /// Gives a plan its files, variables and workspace. Its trigger and inputs are set afterwards.
    pub prepare: Arc<dyn Fn(Plan) -> Result<Run, String> + Send + Sync>,
}

impl Pipeline {
    /// How the run ended, or `None` if `stop` cut it short.
    pub(super) async fn execute(&self, claim: &Claim, stop: &CancellationToken) -> Option<Ending> {
        info!("run {} started, for {}", claim.id, claim.source);
        let run = match claim.cause {
            Cause::Webhook => self.run_of_delivery(claim),
            Cause::Schedule => self.run_of_schedule(&claim.source),
        };
        let result = match run.map(|run| self.with_named_workspace(run, claim)) {
            Ok(run) => self.engine.run(run, vec![Box::new(LogReporter)], stop).await,
            Err(problem) => return Some(Ending::failed(&self.masker.mask(&problem))),
        };
        result.notes.iter().for_each(|note| warn!("{note}"));
        (!result.interrupted).then(|| self.ending(&result))
    }

    /// Removes the workspaces that dead processes left on this machine, even if this run will need none.
    pub(super) async fn remove_leftovers(&self) {
        let base = self.workspaces.base.clone();
        // A panic has been reported already.
        _ = tokio::task::spawn_blocking(move || Workspace::remove_leftovers(&base)).await;
    }

    fn with_named_workspace(&self, mut run: Run, claim: &Claim) -> Run {
        if let Place::Isolated(make) = &mut run.programs.place {
            let name = format!("{}-{}", claim.id, claim.attempts + 1);
            let (dir, options) =
                (run.programs.start_dir.clone(), WorkspaceOptions { name, ..self.workspaces.clone() });
            *make = Arc::new(move || Workspace::create(&dir, &options).map_err(|error| error.to_string()));
        }
        run
    }

    fn run_of_delivery(&self, claim: &Claim) -> Result<Run, String> {
        let endpoint = &claim.source;
        let inputs: Vec<_> = self.config.steps_receiving(endpoint).map(|step| step.name.clone()).collect();
        if inputs.is_empty() {
            return Err(format!("no `http_input` step has `endpoint: {endpoint}`, so nothing ran"));
        }
        let (headers, body) = Webhook::split_input(&claim.input).ok_or("the stored delivery is damaged")?;
        let mut run = self.run_from(inputs, Event::WebhookReceived)?;
        run.trigger.author = Author::Unknown;
        run.trigger.delivery = Some(Delivery {
            endpoint: endpoint.clone(),
            webhook: Arc::new(Delivery::parse_body(body)),
            headers: Arc::new(headers),
            timestamp: claim.created_at.to_rfc3339_opts(SecondsFormat::Millis, true),
        });
        Ok(run)
    }

    fn run_of_schedule(&self, source: &str) -> Result<Run, String> {
        let entry = schedule::entries(&self.config).find(|entry| entry.name == source);
        let entry = entry.ok_or_else(|| format!("`{source}` is no longer scheduled, so nothing ran"))?;
        let mut run = self.run_from(vec![entry.step.to_owned()], Event::Schedule)?;
        run.inputs.extend(entry.inputs.cloned().unwrap_or_default());
        Ok(run)
    }

    fn run_from(&self, steps: Vec<String>, event: Event) -> Result<Run, String> {
        let plan = selection::plan(self.config.clone(), steps, event).map_err(|error| error.to_string())?;
        if plan.steps().next().is_none() {
            return Err(format!("nothing ran. {}", plan.notes().join(" ")));
        }
        (self.prepare)(plan)
    }

    fn ending(&self, result: &RunResult) -> Ending {
        // JSON shows no source lines, and has no width.
        let code = MemoryFiles::default();
        let options =
            RenderOptions { code: &code, masker: &self.masker, width: 0, max_cell: 0, max_code_lines: 0 };
        let document = Some(result.report().render(Format::Json, &options));
        if result.passed() {
            return Ending { status: RunStatus::Passed, error: None, result: document };
        }
        let cause = |step: &Arc<StepResult>| {
            let gap = step.completeness.gap().map(|(_, cause)| cause.to_owned());
            Some(format!("{}: {}", step.name, step.outcome.detail().filter(|_| step.fails_run()).or(gap)?))
        };
        let mut steps = result.steps.clone();
        steps.sort_by_key(|step| !step.fails_run());
        let cause = steps.iter().find_map(cause);
        Ending { result: document, ..Ending::failed(cause.as_deref().unwrap_or("a finding is critical")) }
    }
}

impl Ending {
    pub(super) fn failed(cause: &str) -> Self {
        Self { status: RunStatus::Failed, error: Some(cause.to_owned()), result: None }
    }
}
