//! A client for the Model Context Protocol (MCP): lists and calls the tools of a server.

mod connection;
mod fault;
mod monitor;
mod remote;
mod stdio;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value};
use visor_config::McpEndpoint;
use visor_engine::{Failure, Job, LogLevel, StepError, StepOutput};

pub(crate) use self::connection::ConnectionPool;
use self::connection::{McpConnection, ServerAddress};
pub use self::fault::timed_out;
use self::remote::RemoteServer;
use self::stdio::LocalServer;
pub use self::stdio::install_hint;
use crate::json::value_or_text;
use crate::toolbox::{Arguments, CallableTool, ToolHandler};
use crate::{Tools, shell};

const DEFAULT_RETRY_DELAY_MS: u64 = 1000;

/// The client of one server. It connects on first use, and again after the connection has broken.
#[derive(Clone)]
pub struct McpClient {
    address: Arc<ServerAddress>,
    /// The time allowed for connecting, and again for each request.
    time_limit: Duration,
}

impl McpClient {
    pub async fn new(endpoint: &McpEndpoint, time_limit: Duration, job: &Job) -> Result<Self, StepError> {
        let address = match endpoint {
            McpEndpoint::Stdio { command, args, env, working_directory: dir } => {
                ServerAddress::Program(LocalServer::new(command, args, env, dir.as_deref(), job).await?)
            }
            McpEndpoint::Remote { url, is_sse, headers, session_id } => {
                ServerAddress::Remote(RemoteServer::new(url, *is_sse, headers, session_id.as_deref(), job)?)
            }
        };
        Ok(Self { address: Arc::new(address), time_limit })
    }

    /// Calls `tool` and returns its result as the server sent it. A result marked `isError` is a failure.
    pub async fn call(&self, tool: &str, args: Arguments, job: &Job) -> Result<Value, StepError> {
        let connection = self.connect(job).await?;
        let mut result = connection.call(tool, args, self.time_limit).await?;
        if result["isError"] != true {
            return Ok(result);
        }
        connection.monitor.secrets.mask_json(&mut result);
        let text = shell::tail(all_text(&result).unwrap_or_default().trim());
        let failure = failure(format!("the tool `{tool}` reported an error: {text}"));
        Err(StepError::with_output(failure, StepOutput::data(result)))
    }

    pub(crate) async fn tools(&self, job: &Job) -> Result<Vec<CallableTool>, StepError> {
        let connection = self.connect(job).await?;
        let mut tools = Vec::new();
        for listed in connection.tools(self.time_limit).await? {
            let description = listed.description.as_deref().unwrap_or_default();
            let schema = Map::clone(&listed.input_schema).into();
            let handler = McpTool { client: self.clone(), name: listed.name.to_string() };
            let tool = CallableTool::new(&listed.name, description, schema, handler);
            tools.push(CallableTool { speaks_mcp: true, ..tool });
        }
        Ok(tools)
    }

    /// Returns a live connection, retrying as the `VISOR_MCP_RETRY_*` variables say.
    async fn connect(&self, job: &Job) -> Result<Arc<McpConnection>, StepError> {
        let pool = &Tools::of(job)?.connections;
        let setting = |name: &str| job.env().non_empty(name).and_then(|value| value.parse::<u64>().ok());
        let mut delay = setting("VISOR_MCP_RETRY_DELAY_MS").unwrap_or(DEFAULT_RETRY_DELAY_MS);
        for _ in 0..setting("VISOR_MCP_RETRY_COUNT").unwrap_or(0) {
            let message = match pool.get(job.top_run_id(), self).await {
                Ok(connection) => return Ok(connection),
                Err(failure) => failure.message,
            };
            job.log(LogLevel::Warn, &format!("trying again in {delay} ms: {message}"));
            tokio::time::sleep(Duration::from_millis(delay)).await;
            delay = delay.saturating_add(setting("VISOR_MCP_RETRY_BACKOFF_MS").unwrap_or(0));
        }
        Ok(pool.get(job.top_run_id(), self).await?)
    }
}

struct McpTool {
    client: McpClient,
    name: String,
}

#[async_trait]
impl ToolHandler for McpTool {
    async fn call(&self, args: Arguments, job: &Job) -> Result<Value, StepError> {
        self.client.call(&self.name, args, job).await
    }
}

fn failure(message: impl Into<String>) -> Failure {
    Failure::execution("mcp/execution_error", message)
}

/// Returns the first text block of a tool's result, parsed if it is JSON. Without one, returns the result's
/// structured content, or else the whole result.
pub fn first_text(mut result: Value) -> Value {
    let mut blocks = result["content"].as_array().into_iter().flatten();
    match blocks.find_map(|block| block["text"].as_str()) {
        Some(text) => value_or_text(text),
        None => result.get_mut("structuredContent").map(Value::take).unwrap_or(result),
    }
}

/// Joins the content blocks of a tool's result into one text, in which images and sounds are only mentioned.
pub fn all_text(result: &Value) -> Option<String> {
    let as_text = |block: &Value| match block["text"].as_str().or(block["resource"]["text"].as_str()) {
        Some(text) => text.to_owned(),
        None if block["type"] == "resource_link" => block.to_string(),
        None => format!("({} content is not shown)", block["type"].as_str().unwrap_or("other")),
    };
    let blocks = result["content"].as_array().filter(|blocks| !blocks.is_empty())?;
    Some(blocks.iter().map(as_text).collect::<Vec<_>>().join("\n"))
}
