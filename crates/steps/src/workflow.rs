//! The `workflow` step, which runs an imported workflow or another configuration.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value};
use visor_config::WorkflowStep;
use visor_engine::{Failure, Job, Provider, StepError, StepOutput};

pub struct Workflow;

#[async_trait]
impl Provider for Workflow {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, Workflow)?;
        let workflow = step.resolve(job.top_config()).ok_or_else(|| {
            let id = step.workflow.as_deref().unwrap_or_default();
            job.invalid_key(
                "workflow",
                &format!("no workflow has the id `{id}`; list its file under `imports`"),
            )
        })?;
        let mut result = job.run_workflow(workflow, Self::inputs(job, step).await?).await?;
        if !step.output_mapping.is_empty() {
            result.output = result.output.map(|output| mapped(&output, step));
        }
        Ok(result)
    }

    /// The step has no time limit: its `timeout` applies to each inner step, not to all of them together.
    fn time_limit(&self, _asked: Option<Duration>) -> Option<Duration> {
        None
    }

    fn only_waits(&self) -> bool {
        true
    }
}

impl Workflow {
    /// Evaluates the inputs that `step` passes. A string is Liquid and yields a string; `{expression: …}` is
    /// JavaScript and may yield any type.
    pub async fn inputs(job: &Job, step: &WorkflowStep) -> Result<Map<String, Value>, Failure> {
        let context = job.context();
        let mut inputs = Map::new();
        for (name, written) in &step.args {
            let key = format!("args.{name}");
            let value = match (written.as_str(), written["expression"].as_str()) {
                (Some(liquid), _) => Some(job.render(&key, liquid, &context).await?.into()),
                (_, Some(code)) => job.eval(&key, code, &context).await?,
                _ => Some(written.clone()),
            };
            inputs.extend(value.map(|value| (name.clone(), value)));
        }
        Ok(inputs)
    }
}

fn mapped(output: &Value, step: &WorkflowStep) -> Value {
    let at =
        |path: &str| output.get(path).or_else(|| output.pointer(&format!("/{}", path.replace('.', "/"))));
    step.output_mapping.iter().filter_map(|(name, path)| Some((name.clone(), at(path)?.clone()))).collect()
}
