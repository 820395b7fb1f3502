//! The `api` tool: one tool for each operation of an OpenAPI document.

mod operation;
mod overlay;
mod schema;

use std::sync::Arc;

use globset::{GlobBuilder, GlobSet};
use serde_json::Value;
use visor_config::ApiTool;
use visor_engine::{Job, StepError};
use visor_host::Environment;

pub(crate) use self::operation::operations;
use self::schema::resolved;
use crate::toolbox::{CallableTool, RULE, tool_error};
use crate::web::{Endpoint, Web, WebCredential, fill_headers};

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
    for operation in found {
        let is_in = |list: &GlobSet| list.is_match(&operation.id) || list.is_match(&operation.route);
        if is_in(&blacklist) || !(whitelist.is_empty() || is_in(&whitelist)) {
            continue;
        }
        let name = api.name_prefix.clone().unwrap_or_default() + &operation.name;
        let endpoint = Endpoint {
            credentials: credentials(api, &document.json, &operation.security, job.env()),
            headers: headers.clone(),
            rate_limit: api.rate_limit.clone(),
            timeout: api.timeout,
            rule: RULE,
            ..operation.endpoint
        };
        tools.push(CallableTool::new(&name, &operation.description, operation.input_schema, endpoint));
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

/// Returns the credentials for the first of an operation's ways to sign in that the user has configured.
fn credentials(api: &ApiTool, root: &Value, requirements: &Value, env: &Environment) -> Vec<WebCredential> {
    let schemes = root.get("securityDefinitions").unwrap_or(&root["components"]["securitySchemes"]);
    let credential = |name: &str| {
        let takes_api_key = api.security_scheme_name.as_deref().is_none_or(|chosen| chosen == name);
        let api_key = if takes_api_key { api.api_key.as_ref() } else { None };
        let secret = api.security_credentials.get(name).or(api_key)?;
        Some(in_scheme(resolved(root, &schemes[name]), env.expand(secret)))
    };
    let Some(alternatives) = requirements.as_array() else {
        // Many documents state no requirement. A key that the user configured is then sent anyway.
        let first_scheme = schemes.as_object().and_then(|schemes| schemes.keys().next());
        let name =
            api.security_scheme_name.as_ref().or(api.security_credentials.keys().next()).or(first_scheme);
        return credential(name.map_or("", String::as_str)).into_iter().collect();
    };
    let mut alternatives = alternatives.iter().filter_map(Value::as_object).filter(|names| !names.is_empty());
    alternatives.find_map(|names| names.keys().map(|name| credential(name)).collect()).unwrap_or_default()
}

fn in_scheme(scheme: &Value, secret: String) -> WebCredential {
    let text = |key: &str| scheme[key].as_str().unwrap_or_default();
    if text("type") == "apiKey" {
        WebCredential::api_key(text("in"), text("name"), secret)
    } else if text("type") == "basic" || text("scheme").eq_ignore_ascii_case("basic") {
        WebCredential::Basic(secret)
    } else {
        WebCredential::Bearer(secret)
    }
}
