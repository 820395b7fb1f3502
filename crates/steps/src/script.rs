//! The `script` step, whose output is the value of its JavaScript.

mod functions;

use async_trait::async_trait;
use serde_json::Value;
use visor_config::Role;
use visor_engine::{Job, Provider, StepError, StepOutput};

use self::functions::ScriptFunctions;

/// Runs `script` steps.
pub struct Script;

#[async_trait]
impl Provider for Script {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, Script)?;
        let context = job.context_with_secrets().with("memory", job.memory_in(step.namespace.clone()));
        let functions = ScriptFunctions::new(job, step, &context).await?;
        let (context, calls) = functions.added_to(context);
        let turn = job.memory().turn_for(&step.content, job.cancellation()).await;
        let evaluated = tokio::select! {
            evaluated = job.eval("content", &step.content, &context) => evaluated,
            Some(reason) = functions.serve(calls, turn) => return Err(reason.into()),
        };
        match evaluated {
            Ok(Some(value)) if job.step().role == Role::Reviewer && !job.step().for_each => {
                crate::stdout::with_findings(job, value, "script")
            }
            Ok(Some(value)) => Ok(StepOutput::data(value)),
            Ok(None) => Ok(StepOutput::undefined()),
            Err(mut failure) => {
                failure.message += functions::advice(&failure.message);
                Err(StepError::with_output(failure, StepOutput::data(Value::Null)))
            }
        }
    }
}
