//! What the steps of a stage did, as the engine's observer and the wrapped providers note it.

use indexmap::IndexMap;
use serde_json::Value;
use visor_config::StepKind;
use visor_engine::{FailureKind, Job, Outcome, StepResult};

/// By full name, such as `outer.inner`.
pub(crate) type Record = IndexMap<String, Trace>;

/// What one step did.
#[derive(Default)]
pub(crate) struct Trace {
    pub runs: usize,
    /// How many of the runs yielded an output.
    pub outputs: usize,
    /// As `outputs_history` has it: the list of a `forEach` step is followed by its items.
    pub history: Vec<Value>,
    pub prompts: Vec<String>,
    /// Why its latest execution did not pass.
    pub detail: Option<String>,
    /// Whether strict mode wants it to be named.
    pub must_be_expected: bool,
    /// Whether a command ran for want of a mock.
    pub ran_command: bool,
    /// What its real provider yielded, in the form of mocks.
    pub suggested_mocks: Vec<Value>,
}

impl Trace {
    pub fn add(&mut self, job: &Job, result: &StepResult) {
        self.detail = result.outcome.detail();
        match &result.outcome {
            Outcome::Skipped(_) | Outcome::Cancelled(_) => return,
            Outcome::Failed(failure) if failure.kind == FailureKind::MaxRuns => return,
            Outcome::Passed | Outcome::Failed(_) => self.runs += 1,
        }
        self.outputs += usize::from(result.output.is_some());
        self.history.push(result.visible_output());
        if let (true, None, Some(Value::Array(items))) =
            (job.step().for_each, job.item(), result.output.as_deref())
        {
            self.history.extend(items.iter().cloned());
        }
        let name = job.full_name();
        self.must_be_expected |=
            name == job.step().name || (result.output.is_some() && is_in_workflow_step(job, &name));
    }

    /// Adds an output that no execution yielded.
    pub fn add_output(&mut self, output: Value) {
        (self.runs, self.outputs) = (self.runs + 1, self.outputs + 1);
        self.history.push(output);
    }
}

/// A workflow can also be called as a tool, or by a hook.
fn is_in_workflow_step(job: &Job, name: &str) -> bool {
    let mut callers = name.match_indices('.').filter_map(|(dot, _)| job.top_config().steps.get(&name[..dot]));
    callers.any(|caller| matches!(caller.kind, StepKind::Workflow(_)))
}
