//! Providers that answer with a stage's mocks, and leave the other steps to the real ones.

mod shape;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use visor_config::{GitCheckoutStep, Role, StepKind, WorkflowStep};
use visor_engine::{Engine, Job, Provider, SkipReason, StepError, StepOutput};
use visor_steps::{Ai, Workflow};

use crate::record::{StepTrace, StepTraces};
use crate::suite::Stage;

pub const MOCKABLE_TYPES: [&str; 12] = [
    "a2a",
    "ai",
    "claude-code",
    "command",
    "git-checkout",
    "http_client",
    "human-input",
    "mcp",
    "scan",
    "script",
    "utcp",
    "workflow",
];

/// Returns the names by which a suite may refer to a step inside workflows: for `a.b.c`, also `b.c` and `c`.
pub(crate) fn name_suffixes(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| Some(name.split_once('.')?.1))
}

pub(crate) fn called_tools(mocks: &Map<String, Value>) -> impl Iterator<Item = &str> {
    let answers =
        mocks.values().flat_map(|mock| mock.as_array().map_or(std::slice::from_ref(mock), Vec::as_slice));
    answers
        .filter_map(|mock| mock["tool_calls"].as_array())
        .flatten()
        .filter_map(|call| call["step"].as_str())
}

pub(crate) struct Mocks {
    mocks: Map<String, Value>,
    unmocked: Vec<String>,
    is_in_flow: bool,
    /// The steps that `expect.prompts` names. Their prompts are recorded even if they have no mock.
    watched: Vec<String>,
    /// How many entries of each sequence of mocks have been used, by its name.
    cursors: Mutex<HashMap<String, usize>>,
    record: Mutex<StepTraces>,
}

impl Mocks {
    /// Wraps the engine's providers, so that the mocks of `stage` are consulted first.
    pub fn install(engine: &mut Engine, stage: &Stage, unmocked: &[String]) -> Arc<Self> {
        let mocks = Arc::new(Self {
            mocks: stage.mocks.clone(),
            unmocked: unmocked.to_vec(),
            is_in_flow: stage.is_in_flow(),
            watched: stage.expect.prompts.iter().map(|(_, prompt)| prompt.step.clone()).collect(),
            cursors: Mutex::default(),
            record: Mutex::default(),
        });
        for type_name in MOCKABLE_TYPES {
            engine.wrap(type_name, |real| MockingProvider { real, mocks: mocks.clone() });
        }
        let observer = mocks.clone();
        engine.observe(move |job, result| observer.update_record(job, |trace| trace.add(job, result)));
        mocks
    }

    pub fn take_record(&self) -> StepTraces {
        std::mem::take(&mut self.record.lock())
    }

    fn update_record(&self, job: &Job, update: impl FnOnce(&mut StepTrace)) {
        update(self.record.lock().entry(job.full_name()).or_default());
    }

    /// Returns the mock for this run of the step. A sequence (`name[]`) is preferred to a plain mock,
    /// and its last entry repeats.
    fn next_mock(&self, job: &Job) -> Option<Value> {
        let full_name = job.full_name();
        let mut names = name_suffixes(&full_name).take_while(|name| name.len() >= job.step().name.len());
        let mut mock = names
            .find_map(|name| {
                let Some(sequence) = self.mocks.get(&format!("{name}[]")) else {
                    return self.mocks.get(name);
                };
                let Some(entries) = sequence.as_array() else { return Some(sequence) };
                let calls =
                    *self.cursors.lock().entry(name.to_owned()).and_modify(|calls| *calls += 1).or_default();
                entries.get(calls).or(entries.last()).or(self.mocks.get(name))
            })?
            .clone();
        if self.is_in_flow {
            self.take_tool_calls(&mut mock);
        }
        Some(mock)
    }

    /// Removes the `tool_calls` from `mock`, and records each output as if the step that it names had run.
    fn take_tool_calls(&self, mock: &mut Value) {
        let names_steps =
            mock["tool_calls"].as_array().is_some_and(|calls| calls.iter().all(|it| it["step"].is_string()));
        if !names_steps {
            return;
        }
        let taken = mock.as_object_mut().and_then(|mock| mock.shift_remove("tool_calls"));
        for call in taken.iter().filter_map(Value::as_array).flatten() {
            let step = call["step"].as_str().unwrap_or_default().to_owned();
            self.record.lock().entry(step).or_default().add_output(call["output"].clone());
        }
    }

    fn is_watched(&self, job: &Job) -> bool {
        name_suffixes(&job.full_name()).any(|name| self.watched.iter().any(|watched| watched == name))
    }
}

struct MockingProvider {
    real: Arc<dyn Provider>,
    mocks: Arc<Mocks>,
}

#[async_trait]
impl Provider for MockingProvider {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let (mocks, kind) = (&self.mocks, &job.step().kind);
        let is_real = mocks.unmocked.iter().any(|name| name == kind.type_name());
        let mock = if is_real { None } else { mocks.next_mock(job) };
        // A prompt that cannot be rendered fails a mocked step as it would the real one.
        if mock.is_some() || mocks.is_watched(job) {
            let prompt = prompt(job).await?;
            mocks.update_record(job, |trace| trace.prompts.extend(prompt));
        }
        match (mock, kind) {
            (Some(mock), _) => shape::result(kind, mock),
            _ if is_real => self.real.run(job).await.inspect(|yielded| {
                mocks.update_record(job, |trace| trace.suggested_mocks.push(shape::mock_of(kind, yielded)));
            }),
            (None, StepKind::GitCheckout(step)) if is_on_github(job, step).await? => {
                Err(StepError::execution(
                    "git-checkout/error",
                    "it would fetch from GitHub; give it a mock, or pass `--no-mocks-for git-checkout`",
                ))
            }
            (None, _) => self.without_mock(job).await,
        }
    }

    fn time_limit(&self, asked: Option<Duration>) -> Option<Duration> {
        self.real.time_limit(asked)
    }

    fn runs_programs(&self) -> bool {
        self.real.runs_programs()
    }

    fn only_waits(&self) -> bool {
        self.real.only_waits()
    }

    async fn run_ended(&self, run: u64) {
        self.real.run_ended(run).await;
    }
}

impl MockingProvider {
    async fn without_mock(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = job.step();
        self.mocks.update_record(job, |trace| trace.ran_command |= matches!(step.kind, StepKind::Command(_)));
        match self.real.run(job).await {
            // Most fixtures have no files, but suites still expect a review step to pass on them and not be
            // skipped.
            Err(StepError::Skipped(SkipReason::NoChange)) if step.kind.ai().is_some() => {
                let overview = json!({"text": "The change has no files."});
                Ok(StepOutput::data((step.role != Role::Reviewer).then_some(overview)))
            }
            result => result,
        }
    }
}

async fn prompt(job: &Job) -> Result<Option<String>, StepError> {
    Ok(Some(match &job.step().kind {
        StepKind::Ai(_) | StepKind::ClaudeCode(_) => Ai::message(job).await?,
        StepKind::HumanInput(step) => job.render("prompt", &step.prompt, &job.context()).await?,
        StepKind::Workflow(step) => listed_inputs(job, step).await?,
        _ => return Ok(None),
    }))
}

/// Lists the inputs of a `workflow` step as text, which `expect.prompts` treats as its prompt.
async fn listed_inputs(job: &Job, step: &WorkflowStep) -> Result<String, StepError> {
    let declared = step.resolve(job.top_config()).into_iter().flat_map(|workflow| &workflow.inputs);
    let mut inputs: Map<_, _> =
        declared.filter_map(|it| Some((it.name.clone(), it.default.clone()?))).collect();
    inputs.extend(Workflow::inputs(job, step).await?);
    inputs.values_mut().for_each(|value| job.redactor().mask_json(value));
    let line = |(name, value): (&String, &Value)| match value {
        Value::String(text) => format!("{name}: {text}"),
        other => format!("{name}: {other}"),
    };
    Ok(inputs.iter().map(line).collect::<Vec<_>>().join("\n\n"))
}

async fn is_on_github(job: &Job, step: &GitCheckoutStep) -> Result<bool, StepError> {
    let Some(liquid) = &step.repository else { return Ok(true) };
    let repository = job.render("repository", liquid, &job.context()).await?.trim().to_lowercase();
    let is_short_name =
        repository.contains('/') && !repository.contains(':') && !repository.starts_with(['/', '.']);
    Ok(is_short_name || repository.contains("github.com"))
}
