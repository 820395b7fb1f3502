//! The `mcp` step: calls one tool of an MCP server, or of the configuration's `tools`.

mod connection;
mod connections;
mod messages;
mod remote;
mod server;
mod stdio;
mod streamable;
mod witness;

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use visor_config::{McpStep, StepKind};
use visor_engine::{Failure, FailureKind, Job, Provider, StepError, StepOutput, ToolHost};
use visor_findings::{Finding, Severity};

pub(crate) use self::connections::Connections;
pub(crate) use self::server::{Server, all_text, first_text};
pub(crate) use self::stdio::how_to_get;
use crate::{Tools, tool_step};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

/// Runs `mcp` steps.
pub struct Mcp;

#[async_trait]
impl Provider for Mcp {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let StepKind::Mcp(step) = &job.step().kind else { return Err(crate::wrong_type(job)) };
        match call(job, step).await {
            Ok(result) => Ok(tool_step::output(job, result).await?),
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

    /// The step keeps its own time, so that a timeout can quote the server.
    fn time_limit(&self, _asked: Option<Duration>) -> Option<Duration> {
        None
    }
}

async fn call(job: &Job, McpStep { endpoint, call }: &McpStep) -> Result<Value, StepError> {
    let args = tool_step::arguments(job, &call.method_args, call.args_transform.as_deref()).await?;
    let tools = Tools::of(job)?;
    let limit = job.asked_time_limit().unwrap_or(DEFAULT_TIME_LIMIT);
    let Some(endpoint) = endpoint else {
        let called = tokio::time::timeout(limit, tools.call(&call.method, args, job)).await;
        return called.map_err(|_| timeout(format!("`{}` {}", call.method, overran(limit))))?;
    };
    let server = Server::new(&tools.connections, endpoint, limit, job).await?;
    let result = server.call(&call.method, args, job).await?;
    let step = job.step();
    let is_plain_review =
        step.role == visor_config::Role::Reviewer && step.transform.is_none() && step.transform_js.is_none();
    // Findings left inside a text block would pass for a clean review.
    Ok(if is_plain_review { first_text(result) } else { result })
}

fn failure(message: impl Into<String>) -> Failure {
    Failure::execution("mcp/execution_error", message)
}

fn timeout(message: String) -> Failure {
    Failure::new(FailureKind::Timeout, "mcp/timeout", message)
}

fn overran(limit: Duration) -> String {
    format!("did not answer within {} s", limit.as_secs_f64())
}
