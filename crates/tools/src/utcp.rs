//! Tools of the Universal Tool Calling Protocol (UTCP). A document called a "manual" lists them, each with a
//! "call template" that says how to call it: over HTTP or as a shell command.

mod cli;
mod http;

use std::time::Duration;

use async_trait::async_trait;
use regex::{Captures, regex};
use serde_json::{Value, json};
use visor_config::{Resource, UtcpSource};
use visor_engine::{Job, StepError};
use visor_host::Environment;

use crate::json::{strings_in, structure_or_text};
use crate::openapi;
use crate::toolbox::{Arguments, CallableTool, ToolHandler};
use crate::web::{ApiDocument, Endpoint, Web, WebError};

const RULE: &str = "utcp/execution_error";
/// How long one call may take, unless the step sets a limit.
pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

/// Calls the UTCP tool named `method`. Either `method` or the tool's own name may have an extra prefix, as in
/// `my_api.search`.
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

/// Returns the tools that `source` leads to, from a UTCP tool list ("manual") or an OpenAPI document.
pub(crate) async fn tools(web: &Web, source: &UtcpSource, job: &Job) -> Result<Vec<CallableTool>, StepError> {
    let given = web.resource(&source.manual, job).await.map_err(unreadable)?;
    // The document may only say how to fetch the list of tools. A remote one is not trusted to do that.
    let is_pointer = given.url.is_none() && given.json.get("call_template_type").is_some();
    let pointer = if is_pointer { &*given.json } else { &Value::Null };
    let mut variables = ManualVariables::new(source, pointer["name"].as_str(), job.env());
    let manual = if is_pointer { fetch_manual(web, pointer, &variables, job).await? } else { given.clone() };
    if manual.json.get("paths").is_some() {
        return openapi_tools(&manual, pointer, &variables, job);
    }
    let mut may_run_programs = true;
    if manual.url.is_some() {
        let mut protocols = pointer["allowed_communication_protocols"].as_array().into_iter().flatten();
        may_run_programs =
            protocols.any(|name| name == "cli") || source.plugins.iter().flatten().any(|name| name == "cli");
        // A remote tool list gets no fallback to the environment, or it could send secrets to its server.
        variables.fallback = Environment::default();
    }
    let no_tools = || failed("`manual`: it has neither UTCP's `tools` nor OpenAPI's `paths`");
    let entries = manual.json["tools"].as_array().ok_or_else(no_tools)?;
    entries.iter().map(|entry| tool(entry, variables.clone(), may_run_programs)).collect()
}

/// Fetches the list of tools as `pointer` describes: by HTTP, from a file or inline text, or from a command.
async fn fetch_manual(
    web: &Web,
    pointer: &Value,
    variables: &ManualVariables,
    job: &Job,
) -> Result<ApiDocument, StepError> {
    let text = match (protocol(pointer), pointer["file_path"].as_str()) {
        ("http" | "sse" | "streamable_http", _) => {
            let request = http::endpoint(pointer, variables)?.request(Arguments::new(), job);
            return web.document(request.map_err(unreadable)?, job).await.map_err(unreadable);
        }
        ("file" | "text", Some(path)) => {
            return web.resource(&Resource::Path(path.into()), job).await.map_err(unreadable);
        }
        ("text", None) => pointer["content"].as_str().unwrap_or_default().to_owned(),
        ("cli", _) => cli::run(pointer, variables, &Arguments::new(), job).await?,
        (other, _) => return Err(unsupported(other)),
    };
    ApiDocument::parse(&text).ok_or_else(|| failed("`manual`: it is not a JSON or YAML mapping"))
}

fn openapi_tools(
    document: &ApiDocument,
    pointer: &Value,
    variables: &ManualVariables,
    job: &Job,
) -> Result<Vec<CallableTool>, StepError> {
    let credential = http::credential(&variables.fill(&pointer["auth_tools"])?)?;
    let server = variables.fill(&pointer["base_url"])?;
    let operations = openapi::operations(document, server.as_str(), "body");
    let mut tools = Vec::new();
    for operation in operations.map_err(|problem| failed(format!("`manual`: {problem}")))? {
        let mut endpoint = Endpoint { timeout: Some(time_limit(job)), rule: RULE, ..operation.endpoint };
        if operation.security != json!([]) {
            endpoint.credentials.extend(credential.clone());
        }
        tools.push(CallableTool::new(
            &operation.name,
            &operation.description,
            operation.input_schema,
            endpoint,
        ));
    }
    Ok(tools)
}

fn tool(
    entry: &Value,
    variables: ManualVariables,
    may_run_programs: bool,
) -> Result<CallableTool, StepError> {
    let name = entry["name"].as_str().ok_or_else(|| failed("`manual`: one of its `tools` has no `name`"))?;
    let mut schema = if entry["inputs"].is_object() { entry["inputs"].clone() } else { json!({}) };
    drop_nulls(&mut schema);
    schema["type"] = "object".into();
    let template = entry["tool_call_template"].clone();
    let handler = UtcpTool { name: name.to_owned(), template, variables, may_run_programs };
    Ok(CallableTool::new(name, entry["description"].as_str().unwrap_or_default(), schema, handler))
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
    name: String,
    template: Value,
    variables: ManualVariables,
    may_run_programs: bool,
}

#[async_trait]
impl ToolHandler for UtcpTool {
    async fn call(&self, args: Arguments, job: &Job) -> Result<Value, StepError> {
        let Self { name, template, variables, may_run_programs } = self;
        match protocol(template) {
            "http" | "sse" => http::send(template, variables, args, job).await,
            "cli" if *may_run_programs => {
                Ok(structure_or_text(&cli::run(template, variables, &args, job).await?))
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

/// The values for the `${NAME}` references in the description of how to call a UTCP tool.
#[derive(Clone)]
struct ManualVariables {
    /// The configuration's `variables`, and environment variables that start with the manual's name.
    given: Environment,
    /// The environment in which a name is looked up if it is not in `given`.
    fallback: Environment,
}

impl ManualVariables {
    /// In UTCP, the variable `KEY` of the manual `my_api` may also be set as `my__api_KEY`.
    fn new(source: &UtcpSource, manual_name: Option<&str>, env: &Environment) -> Self {
        let written: Environment =
            source.variables.iter().map(|(name, value)| (name, env.expand(value))).collect();
        let prefix = manual_name.map(|name| name.replace(|c: char| !c.is_alphanumeric(), "__") + "_");
        let scoped = |all: &Environment| -> Environment {
            all.iter()
                .filter_map(|(name, value)| Some((name.strip_prefix(prefix.as_ref()?)?, value)))
                .collect()
        };
        let given = scoped(env).with(written.iter()).with(scoped(&written).iter());
        Self { given, fallback: env.clone() }
    }

    /// Returns `template` with its references replaced. An unknown `${name}` is an error; an unknown `$name`
    /// may be ordinary text, and is kept.
    fn fill(&self, template: &Value) -> Result<Value, StepError> {
        let reference = regex!(r"(?-u)\$\{(\w+)\}|\$(?<bare>\w+)");
        let (mut filled, mut missing) = (template.clone(), None);
        for text in strings_in(&mut filled) {
            let replaced = reference.replace_all(text, |found: &Captures| {
                let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
                let value = self.given.get(name).or(self.fallback.get(name));
                if value.is_none() && found.name("bare").is_none() {
                    missing = Some(name.to_owned());
                }
                value.unwrap_or(&found[0]).to_owned()
            });
            *text = replaced.into_owned();
        }
        match missing {
            Some(name) => Err(failed(format!("the manual needs `{name}`; add it to `variables`"))),
            None => Ok(filled),
        }
    }
}
