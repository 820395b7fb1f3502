//! Records what each step of a stage did: its runs, outputs and prompts.

use indexmap::IndexMap;
use serde_json::Value;
use visor_config::StepKind;
use visor_engine::{FailureKind, Job, Outcome, StepResult};

/// The key is the step's full name, which is `outer.inner` for a step inside a workflow.
pub(crate) type StepTraces = IndexMap<String, StepTrace>;

#[derive(Default)]
pub(crate) struct StepTrace {
    pub runs: usize,
    /// How many of the runs yielded an output.
    pub outputs: usize,
    /// The output of each run. As in `outputs_history`, a `forEach` step's list is followed by its items.
    pub history: Vec<Value>,
    pub prompts: Vec<String>,
    /// Why the step's latest execution did not pass, or `None` if it did.
    pub detail: Option<String>,
    /// True if a `strict` case must list this step in `expect.calls`, or else fail.
    pub must_be_expected: bool,
    /// True if this is a `command` step that had no mock, so that its command really ran.
    pub ran_command: bool,
    /// With `--no-mocks`, each result of the real provider, written as a mock that would reproduce it.
    pub suggested_mocks: Vec<Value>,
}

impl StepTrace {
    pub fn add(&mut self, job: &Job, result: &StepResult) {
        self.detail = result.outcome.detail();
        match &result.outcome {
            Outcome::Skipped(_) | Outcome::Cancelled(_) => return,
            Outcome::Failed(failure) if failure.kind == FailureKind::MaxRuns => return,
            Outcome::Passed | Outcome::Failed(_) => self.runs += 1,
        }
        self.outputs += usize::from(result.output.is_some());
        self.history.push(result.visible_output());
        let yields_items = job.step().for_each && job.item().is_none();
        if yields_items && let Some(Value::Array(items)) = result.output.as_deref() {
            self.history.extend(items.iter().cloned());
        }
        let name = job.full_name();
        self.must_be_expected |=
            name == job.step().name || (result.output.is_some() && is_in_workflow_step(job, &name));
    }

    /// Records a run of the step that a mock's `tool_calls` describes, although it did not really take place.
    pub fn add_output(&mut self, output: Value) {
        self.runs += 1;
        self.outputs += 1;
        self.history.push(output);
    }
}

/// True if the step is inside a workflow that a `workflow` step runs, not a tool call or a hook.
fn is_in_workflow_step(job: &Job, name: &str) -> bool {
    let mut callers = name.match_indices('.').filter_map(|(dot, _)| job.top_config().steps.get(&name[..dot]));
    callers.any(|caller| matches!(caller.kind, StepKind::Workflow(_)))
}
