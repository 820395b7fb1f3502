//! The `mcp` step: calls one tool of an MCP server, or of the configuration's `tools`.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use visor_config::{McpStep, Role};
use visor_engine::{FailureKind, Job, Provider, StepError, StepOutput, ToolHost};
use visor_findings::{Finding, Severity};
use visor_tools::Tools;
use visor_tools::mcp::{McpClient, first_text, timed_out};

use crate::tool_step;

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

pub struct Mcp;

#[async_trait]
impl Provider for Mcp {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, Mcp)?;
        match call(job, step).await {
            Ok(result) => Ok(tool_step::output(job, result).await?),
            // `VISOR_MCP_TIMEOUT_SEVERITY` can turn a timeout into a mere finding.
            Err(StepError::Failed { failure, .. }) if failure.kind == FailureKind::Timeout => {
                let severity =
                    job.env().non_empty("VISOR_MCP_TIMEOUT_SEVERITY").and_then(Severity::from_loose);
                let Some(severity @ (Severity::Info | Severity::Warning)) = severity else {
                    return Err(failure.into());
                };
                let findings = vec![Finding::system(failure.rule, severity, failure.message)];
                Ok(StepOutput { findings, ..StepOutput::default() })
            }
            Err(error) => Err(error),
        }
    }

    /// The step enforces its time limit itself, so that a timeout's message can quote the server.
    fn time_limit(&self, _asked: Option<Duration>) -> Option<Duration> {
        None
    }
}

async fn call(job: &Job, McpStep { endpoint, call }: &McpStep) -> Result<Value, StepError> {
    let args = tool_step::arguments(job, call).await?;
    let limit = job.asked_time_limit().unwrap_or(DEFAULT_TIME_LIMIT);
    let Some(endpoint) = endpoint else {
        let called = tokio::time::timeout(limit, Tools::of(job)?.call(&call.method, args, job)).await;
        return called.map_err(|_| timed_out(&format!("`{}`", call.method), limit))?;
    };
    let result = McpClient::new(endpoint, limit, job).await?.call(&call.method, args, job).await?;
    let step = job.step();
    // A reviewer's findings are JSON inside a text block. Left there, the review would look clean.
    let is_plain_review =
        step.role == Role::Reviewer && step.transform.is_none() && step.transform_js.is_none();
    Ok(if is_plain_review { first_text(result) } else { result })
}
