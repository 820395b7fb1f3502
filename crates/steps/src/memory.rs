//! The `memory` step, which reads or changes the run's store.

use async_trait::async_trait;
use serde_json::Value;
use visor_config::{MemoryOperation, MemoryStep};
use visor_engine::{Failure, Job, Provider, StepError, StepOutput};

pub struct MemoryProvider;

#[async_trait]
impl Provider for MemoryProvider {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, Memory)?;
        let (memory, namespace) = (job.memory(), step.namespace.as_deref());
        let key = step.key.as_deref().unwrap_or_default();
        let _turn = memory.turn(job.cancellation()).await;
        let output = match step.operation {
            MemoryOperation::Get => memory.get(key, namespace),
            MemoryOperation::Set => {
                let value = value(job, step).await?;
                memory.set(key, value.clone(), namespace);
                Some(value)
            }
            MemoryOperation::Append => {
                let value = value(job, step).await?;
                memory.append(key, value.clone(), namespace);
                // A `forEach` item returns only its value, as a list copy for each takes quadratic memory.
                if job.item().is_some() { Some(value) } else { memory.get(key, namespace) }
            }
            MemoryOperation::Increment => {
                let sum = memory.increment(key, &value(job, step).await?, namespace);
                Some(sum.map_err(|error| StepError::execution("memory/execution_error", error.to_string()))?)
            }
            MemoryOperation::Delete => Some(memory.delete(key, namespace).into()),
            MemoryOperation::List => Some(memory.keys(namespace).into()),
            MemoryOperation::Clear => {
                memory.clear(namespace);
                None
            }
        };
        Ok(StepOutput::data(output))
    }
}

/// Returns the result of `value_js`, or else `value`, after `transform` and `transform_js`.
async fn value(job: &Job, step: &MemoryStep) -> Result<Value, Failure> {
    let context = job.context();
    let mut value = match &step.value_js {
        Some(code) => job.eval("value_js", code, &context).await?.unwrap_or_default(),
        None => step.value.clone().unwrap_or_default(),
    };
    if let Some(liquid) = &job.step().transform {
        value = job.render("transform", liquid, &context.clone().with("value", value)).await?.into();
    }
    if let Some(code) = &job.step().transform_js {
        value = job.eval("transform_js", code, &context.with("value", value)).await?.unwrap_or_default();
    }
    Ok(value)
}
