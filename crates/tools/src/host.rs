//! Finds the tools that a configuration names, and holds what they share during a run.

use std::time::Duration;

use async_trait::async_trait;
use futures::future::try_join_all;
use serde_json::Value;
use visor_config::{McpServer, ServerKind, Tool, ToolKind, ToolRef};
use visor_engine::{Job, LogLevel, StepError, ToolHost};

use crate::mcp::{ConnectionPool, McpClient};
use crate::toolbox::{Arguments, CallableTool, matches_wildcard, tool_error};
use crate::web::Web;
use crate::{command, http, openapi, utcp, workflow};

/// How long an MCP server of a model or a script may take to start, and to answer each call.
const SERVER_TIME_LIMIT: Duration = Duration::from_secs(120);

/// Runs the configuration's tools and servers, for hooks and for steps of every type.
pub struct Tools {
    pub web: Web,
    pub(crate) connections: ConnectionPool,
}

#[async_trait]
impl ToolHost for Tools {
    async fn call(&self, name: &str, args: Arguments, job: &Job) -> Result<Value, StepError> {
        match &self.find(name, job).await?[..] {
            [tool] => tool.call(args, job).await,
            [] => Err(tool_error(format!("there is no tool named `{name}` under `tools`"))),
            several => {
                let names: Vec<_> = several.iter().map(|tool| tool.name.as_str()).collect();
                Err(tool_error(format!("`{name}` has several operations; name one of {}", names.join(", "))))
            }
        }
    }

    async fn run_ended(&self, run: u64) {
        self.connections.close(run).await;
    }
}

impl Tools {
    pub fn new(web: Web) -> Self {
        Self { web, connections: ConnectionPool::default() }
    }

    pub fn of(job: &Job) -> Result<&Self, StepError> {
        job.tool_host().ok_or_else(|| tool_error("this engine has no tools; register `Tools` with it"))
    }

    /// Returns the tools that `references` name. An unknown name is left out with a warning.
    pub async fn resolve(&self, references: &[ToolRef], job: &Job) -> Result<Vec<CallableTool>, StepError> {
        let mut tools = Vec::new();
        for (index, reference) in references.iter().enumerate() {
            match reference {
                _ if references[..index].contains(reference) => {}
                ToolRef::Named(name) => {
                    let found = self.find(name, job).await?;
                    if found.is_empty() {
                        job.log(LogLevel::Warn, &format!("there is no tool or workflow named `{name}`"));
                    }
                    tools.extend(found);
                }
                ToolRef::Workflow { workflow, args, name } => {
                    let entry = Tool { name: name.as_ref().unwrap_or(workflow).clone(), ..Tool::default() };
                    tools.push(workflow::tool(&entry, workflow, args, job)?);
                }
            }
        }
        Ok(tools)
    }

    /// Returns the tools of the server `name` that its `allowedMethods` and `blockedMethods` let through.
    pub async fn server_tools(
        &self,
        name: &str,
        server: &McpServer,
        job: &Job,
    ) -> Result<Vec<CallableTool>, StepError> {
        let entry = Tool { name: name.into(), description: server.description.clone(), ..Tool::default() };
        let mut tools = match &server.kind {
            ServerKind::Endpoint(endpoint) => {
                let limit = job.asked_time_limit().unwrap_or(SERVER_TIME_LIMIT);
                McpClient::new(endpoint, limit, job).await?.tools(job).await?
            }
            ServerKind::Tools(references) => self.resolve(references, job).await?,
            ServerKind::Utcp(source) => utcp::tools(&self.web, source, job).await?,
            ServerKind::HttpClient(settings) => vec![http::tool(&entry, settings)],
            ServerKind::Workflow { workflow, inputs } => vec![workflow::tool(&entry, workflow, inputs, job)?],
        };
        // These two kinds of server are a single tool, which already has the server's name.
        if !matches!(server.kind, ServerKind::HttpClient(_) | ServerKind::Workflow { .. }) {
            tools.iter_mut().for_each(|tool| tool.server = Some(name.to_owned()));
        }
        tools.retain(|tool| {
            let names = [tool.name.clone(), tool.qualified_name()];
            let is_match = |pattern: &String| names.iter().any(|name| matches_wildcard(pattern, name));
            let is_allowed = server.allowed_methods.as_ref().is_none_or(|list| list.iter().any(is_match));
            is_allowed && !server.blocked_methods.iter().any(is_match)
        });
        Ok(tools)
    }

    /// Looks for `name` among the entries of `tools`, then the workflows, then OpenAPI and UTCP operations.
    async fn find(&self, name: &str, job: &Job) -> Result<Vec<CallableTool>, StepError> {
        let entries = || job.config().tools.iter().chain(&job.top_config().tools);
        if let Some((_, entry)) = entries().find(|(key, entry)| *key == name || entry.name == name) {
            return self.load(entry, job).await;
        }
        if job.top_config().workflows.contains_key(name) {
            let entry = Tool { name: name.to_owned(), ..Tool::default() };
            return Ok(vec![workflow::tool(&entry, name, &Arguments::new(), job)?]);
        }
        let apis = entries().filter(|(_, entry)| matches!(entry.kind, ToolKind::Api(_) | ToolKind::Utcp(_)));
        let loading: Vec<_> = apis.map(|(_, entry)| self.load(entry, job)).collect();
        let mut operations = try_join_all(loading).await?.into_iter().flatten();
        Ok(operations.find(|operation| operation.name == name).into_iter().collect())
    }

    /// Returns the tools that one entry of the configuration's `tools` defines.
    async fn load(&self, entry: &Tool, job: &Job) -> Result<Vec<CallableTool>, StepError> {
        Ok(match &entry.kind {
            ToolKind::Command(command) => vec![command::tool(entry, command)],
            ToolKind::Workflow { workflow, inputs } => vec![workflow::tool(entry, workflow, inputs, job)?],
            ToolKind::Api(api) => openapi::tools(&self.web, api, job).await?,
            ToolKind::HttpClient(settings) => vec![http::tool(entry, settings)],
            ToolKind::Utcp(source) => utcp::tools(&self.web, source, job).await?,
        })
    }
}
