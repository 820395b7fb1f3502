//! The tools that a UTCP manual describes. Each has a "call template", which says how to call it: over HTTP
//! or as a shell command.

mod cli;
mod http;
mod variables;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use visor_config::{Resource, UtcpSource};
use visor_engine::{Job, StepError};

use self::variables::ManualVariables;
use crate::json::structure_or_text;
use crate::openapi;
use crate::toolbox::{Arguments, CallableTool, ToolHandler};
use crate::web::{ApiDocument, Web, WebError};

const RULE: &str = "utcp/execution_error";
/// How long one call may take, unless the step sets a limit.
pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

/// Calls the manual's tool `method`. Either name may be prefixed with the manual's name and a dot.
pub async fn call(
    web: &Web,
    source: &UtcpSource,
    method: &str,
    args: Arguments,
    job: &Job,
) -> Result<Value, StepError> {
    const LISTED: usize = 20;
    let tools = tools(web, source, job).await?;
    let is_qualified = |long: &str, short: &str| long.ends_with(&format!(".{short}"));
    let is_similar = |name: &str| is_qualified(name, method) || is_qualified(method, name);
    let exact = tools.iter().find(|tool| tool.name == method);
    let Some(tool) = exact.or_else(|| tools.iter().find(|tool| is_similar(&tool.name))) else {
        let names: Vec<_> = tools.iter().take(LISTED).map(|tool| tool.name.as_str()).collect();
        let more = if tools.len() > LISTED { ", …" } else { "" };
        return Err(failed(format!("the manual has no tool `{method}`; it has: {}{more}", names.join(", "))));
    };
    tool.handler.call(args, job).await
}

/// What the call templates of one manual are run with.
#[derive(Clone)]
struct UtcpClient {
    web: Web,
    variables: Arc<ManualVariables>,
    may_run_programs: bool,
}

/// Returns the tools of the manual, or of the OpenAPI document, that `source` leads to.
pub(crate) async fn tools(web: &Web, source: &UtcpSource, job: &Job) -> Result<Vec<CallableTool>, StepError> {
    let given = web.resource(&source.manual, job).await.map_err(unreadable)?;
    // The document may be a call template that points to the manual. A remote one is not trusted to do that.
    let is_pointer = given.url.is_none() && given.json.get("call_template_type").is_some();
    let pointer = if is_pointer { &*given.json } else { &Value::Null };
    let variables = Arc::new(ManualVariables::new(source, pointer["name"].as_str(), job.env()));
    let mut client = UtcpClient { web: web.clone(), variables, may_run_programs: true };
    let manual = if is_pointer { client.fetch_manual(pointer, job).await? } else { given.clone() };
    if manual.json.get("paths").is_some() {
        return client.openapi_tools(&manual, pointer, job);
    }
    if manual.url.is_some() {
        let mut protocols = pointer["allowed_communication_protocols"].as_array().into_iter().flatten();
        client.may_run_programs =
            protocols.any(|name| name == "cli") || source.plugins.iter().flatten().any(|name| name == "cli");
        client.variables = Arc::new(client.variables.for_remote_manual());
    }
    let no_tools = || failed("`manual`: it has neither UTCP's `tools` nor OpenAPI's `paths`");
    manual.json["tools"].as_array().ok_or_else(no_tools)?.iter().map(|entry| client.tool(entry)).collect()
}

impl UtcpClient {
    /// Fetches the manual in the way that the call template `pointer` describes.
    async fn fetch_manual(&self, pointer: &Value, job: &Job) -> Result<ApiDocument, StepError> {
        let text = match (protocol(pointer), pointer["file_path"].as_str()) {
            ("http" | "sse" | "streamable_http", _) => {
                let request = http::endpoint(pointer, &self.variables)?.request(Arguments::new(), job);
                return self.web.document(request.map_err(unreadable)?, job).await.map_err(unreadable);
            }
            ("file" | "text", Some(path)) => {
                return self.web.resource(&Resource::Path(path.into()), job).await.map_err(unreadable);
            }
            ("text", None) => pointer["content"].as_str().unwrap_or_default().to_owned(),
            ("cli", _) => self.run(pointer, &Arguments::new(), job).await?,
            (other, _) => return Err(unsupported(other)),
        };
        ApiDocument::parse(&text).ok_or_else(|| failed("`manual`: it is not a JSON or YAML mapping"))
    }

    fn openapi_tools(
        &self,
        document: &ApiDocument,
        pointer: &Value,
        job: &Job,
    ) -> Result<Vec<CallableTool>, StepError> {
        let credential = http::credential(&self.variables.fill(&pointer["auth_tools"])?)?;
        let server = self.variables.fill(&pointer["base_url"])?;
        let operations = openapi::operations(document, server.as_str(), "body");
        let mut tools = Vec::new();
        for mut operation in operations.map_err(|problem| failed(format!("`manual`: {problem}")))? {
            if operation.security != json!([]) {
                operation.endpoint.credentials.extend(credential.clone());
            }
            operation.endpoint.timeout = Some(time_limit(job));
            tools.push(operation.into_tool(&self.web, RULE));
        }
        Ok(tools)
    }

    fn tool(&self, entry: &Value) -> Result<CallableTool, StepError> {
        let no_name = || failed("`manual`: one of its `tools` has no `name`");
        let name = entry["name"].as_str().ok_or_else(no_name)?;
        let mut schema = if entry["inputs"].is_object() { entry["inputs"].clone() } else { json!({}) };
        drop_nulls(&mut schema);
        schema["type"] = "object".into();
        let template = entry["tool_call_template"].clone();
        let handler = UtcpTool { client: self.clone(), name: name.to_owned(), template };
        Ok(CallableTool::new(name, entry["description"].as_str().unwrap_or_default(), schema, handler))
    }
}

fn failed(problem: impl Into<String>) -> StepError {
    StepError::execution(RULE, problem)
}

fn time_limit(job: &Job) -> Duration {
    job.asked_time_limit().unwrap_or(DEFAULT_TIME_LIMIT)
}

fn unreadable(error: WebError) -> StepError {
    match error {
        WebError::Timeout { .. } => error.into_step_error(RULE),
        _ => failed(format!("`manual`: {error}")),
    }
}

fn protocol(template: &Value) -> &str {
    template["call_template_type"].as_str().unwrap_or_default()
}

fn unsupported(protocol: &str) -> StepError {
    failed(format!("the `call_template_type` is `{protocol}`; Visor supports `http`, `sse` and `cli`"))
}

struct UtcpTool {
    client: UtcpClient,
    name: String,
    template: Value,
}

#[async_trait]
impl ToolHandler for UtcpTool {
    async fn call(&self, args: Arguments, job: &Job) -> Result<Value, StepError> {
        let Self { client, name, template } = self;
        match protocol(template) {
            "http" | "sse" => client.send(template, args, job).await,
            "cli" if client.may_run_programs => {
                Ok(structure_or_text(&client.run(template, &args, job).await?))
            }
            "cli" => Err(failed(format!(
                "`{name}` runs commands that a remote manual chooses; add `cli` to `plugins` to allow that"
            ))),
            other => Err(unsupported(other)),
        }
    }
}

/// Removes null members from `schema`. UTCP's own library writes null for every keyword that is not used.
fn drop_nulls(schema: &mut Value) {
    match schema {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
