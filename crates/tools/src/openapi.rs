//! The `api` tool: one tool for each operation of an OpenAPI document.

mod operation;
mod overlay;
mod schema;
mod security;

use std::sync::Arc;

use async_trait::async_trait;
use globset::{GlobBuilder, GlobSet};
use serde_json::Value;
use visor_config::ApiTool;
use visor_engine::{Job, StepError};

use self::operation::ApiOperation;
pub(crate) use self::operation::operations;
use crate::toolbox::{Arguments, CallableTool, RULE, ToolHandler, tool_error};
use crate::web::{Endpoint, Web, fill_headers};

/// Why an OpenAPI document or an overlay cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenApiError {
    #[error("it is not an OpenAPI document, as it has no `paths`")]
    NoPaths,
    #[error("it names no server; set `targetUrl`")]
    NoServer,
    #[error("an action has no `target`")]
    NoTarget,
    #[error("the target `{0}` is not a JSONPath ({1}); write names as in $.paths['/pets'].get")]
    InvalidTarget(String, serde_json_path::ParseError),
}

/// Returns a tool for each operation that passes the `whitelist` and the `blacklist`.
pub(crate) async fn tools(web: &Web, api: &ApiTool, job: &Job) -> Result<Vec<CallableTool>, StepError> {
    let failed = |key: &str, problem: &dyn std::fmt::Display| tool_error(format!("`{key}`: {problem}"));
    let mut document = web.resource(&api.spec, job).await.map_err(|error| failed("spec", &error))?;
    for resource in &api.overlays {
        let overlay = web.resource(resource, job).await.map_err(|error| failed("overlays", &error))?;
        overlay::apply(Arc::make_mut(&mut document.json), &overlay.json)
            .map_err(|error| failed("overlays", &error))?;
    }
    let whitelist = globs(&api.whitelist).map_err(|error| failed("whitelist", &error))?;
    let blacklist = globs(&api.blacklist).map_err(|error| failed("blacklist", &error))?;
    let mut headers = fill_headers(job, &api.headers, &job.context_with_secrets()).await?;
    if !api.disable_x_mcp {
        headers.insert(0, ("X-MCP".into(), "1".into()));
    }
    let server = api.target_url.as_ref().map(|url| job.env().expand(url));
    let found =
        operations(&document, server.as_deref(), "requestBody").map_err(|error| failed("spec", &error))?;

    let mut tools = Vec::new();
    for mut operation in found {
        let is_in = |list: &GlobSet| list.is_match(&operation.id) || list.is_match(&operation.route);
        if is_in(&blacklist) || !(whitelist.is_empty() || is_in(&whitelist)) {
            continue;
        }
        operation.name.insert_str(0, api.name_prefix.as_deref().unwrap_or_default());
        operation.endpoint.credentials =
            security::credentials(api, &document.json, &operation.security, job.env());
        operation.endpoint.headers.clone_from(&headers);
        operation.endpoint.rate_limit.clone_from(&api.rate_limit);
        operation.endpoint.timeout = api.timeout;
        tools.push(operation.into_tool(web, RULE));
    }
    if tools.is_empty() {
        let problem = "no operation has an `operationId` and passes `whitelist` and `blacklist`";
        return Err(failed("spec", &problem));
    }
    Ok(tools)
}

fn globs(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let glob = |pattern: &str| {
        // Braces are escaped because here they mark a placeholder in a path, not glob alternatives.
        let pattern = pattern.trim().replace('{', "[{]").replace('}', "[}]");
        GlobBuilder::new(&pattern).case_insensitive(true).build()
    };
    let patterns = patterns.iter().flat_map(|list| list.split(','));
    GlobSet::new(patterns.map(glob).collect::<Result<Vec<_>, _>>()?)
}

impl ApiOperation {
    /// Makes a tool of the operation. Its failures are reported under the rule id `rule`.
    pub(crate) fn into_tool(self, web: &Web, rule: &'static str) -> CallableTool {
        let handler = OperationTool { web: web.clone(), endpoint: self.endpoint, rule };
        CallableTool::new(&self.name, &self.description, self.input_schema, handler)
    }
}

struct OperationTool {
    web: Web,
    endpoint: Endpoint,
    rule: &'static str,
}

#[async_trait]
impl ToolHandler for OperationTool {
    async fn call(&self, args: Arguments, job: &Job) -> Result<Value, StepError> {
        let reply = self.endpoint.call(&self.web, args, job).await;
        reply.and_then(|reply| reply.value()).map_err(|error| error.into_step_error(self.rule))
    }
}
