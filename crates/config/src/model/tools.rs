//! The top-level `tools`, the references to them, and the settings of a model's `bash` tool.

use std::{sync::Arc, time::Duration};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;
use smart_default::SmartDefault;

use super::{HttpAuth, Object, RateLimit, UtcpSource, value};
use crate::{ValueError, read::describe};

/// A tool that hooks, scripts, models and `mcp` steps can call by name.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tool {
    /// The tool's name; its key in `tools` by default.
    pub name: String,
    /// What the tool does.
    pub description: Option<String>,
    /// A JSON Schema that the arguments must meet.
    #[serde(rename = "inputSchema", alias = "input_schema")]
    #[schemars(extend("aliases" = ["input_schema"]))]
    pub input_schema: Option<Value>,
    /// The tool's `type`, with the keys of that type.
    #[serde(skip)]
    pub kind: ToolKind,
}

impl Tool {
    /// True if the entry stands for several tools, whose names come from an OpenAPI document or a UTCP
    /// manual.
    pub(crate) fn has_operations(&self) -> bool {
        matches!(self.kind, ToolKind::Api(_) | ToolKind::Utcp(_))
    }
}

/// A tool's `type`, with the keys of that type.
#[derive(Debug, Clone, SmartDefault)]
pub enum ToolKind {
    /// A tool that runs a shell command.
    #[default]
    Command(CommandTool),
    /// One tool for each operation of an OpenAPI document.
    Api(ApiTool),
    /// A tool that runs a workflow.
    Workflow {
        /// The workflow's id in the top configuration's `workflows`, where inline ones are registered too.
        workflow: String,
        /// Preset inputs of the workflow, which the tool's caller need not give.
        inputs: Object,
    },
    /// A tool that sends HTTP requests to one server. Its caller chooses the path and the method.
    HttpClient(HttpTool),
    /// The tools of a UTCP manual.
    Utcp(UtcpSource),
}

/// The keys of a `command` tool.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CommandTool {
    /// The shell command, as a Liquid template that can use the tool's `args`.
    pub exec: String,
    /// The command's standard input, as a Liquid template that can use the tool's `args`.
    pub stdin: Option<String>,
    /// The directory to run the command in.
    pub cwd: Option<String>,
    /// Extra environment variables for the command.
    pub env: IndexMap<String, String>,
    /// The time limit, written in milliseconds.
    #[serde(deserialize_with = "value::timeout")]
    #[schemars(with = "u64")]
    pub timeout: Option<Duration>,
    /// Parse standard output as JSON.
    #[serde(rename = "parseJson", alias = "parse_json")]
    #[schemars(extend("aliases" = ["parse_json"]))]
    pub parse_json: bool,
    /// A Liquid template that reshapes the command's `output`.
    pub transform: Option<String>,
    /// JavaScript that reshapes the command's `output`, after `transform`.
    pub transform_js: Option<String>,
}

/// The keys of an `api` tool. `${NAME}` in its values is not yet expanded.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ApiTool {
    /// The OpenAPI document: a path, a URL or a mapping.
    pub spec: Resource,
    /// Patches to the OpenAPI document, in the OpenAPI Overlay format, applied in order.
    pub overlays: Vec<Resource>,
    /// The URL to send requests to, instead of the server that the OpenAPI document names.
    #[serde(alias = "targetUrl")]
    #[schemars(extend("aliases" = ["targetUrl"]))]
    pub target_url: Option<String>,
    /// Globs, on the operation's id or `METHOD:/path`, of the only operations to offer.
    pub whitelist: Vec<String>,
    /// Globs of operations to withhold.
    pub blacklist: Vec<String>,
    /// What the name of each generated tool starts with.
    #[serde(alias = "namePrefix")]
    #[schemars(extend("aliases" = ["namePrefix"]))]
    pub name_prefix: Option<String>,
    /// Headers for every request.
    pub headers: IndexMap<String, String>,
    /// The credential for the OpenAPI document's security scheme.
    #[serde(alias = "apiKey")]
    #[schemars(extend("aliases" = ["apiKey"]))]
    pub api_key: Option<String>,
    /// The name of the security scheme that `api_key` is for.
    #[serde(alias = "securitySchemeName")]
    #[schemars(extend("aliases" = ["securitySchemeName"]))]
    pub security_scheme_name: Option<String>,
    /// Credentials for the OpenAPI document's security schemes, by the name of the scheme.
    #[serde(alias = "securityCredentials")]
    #[schemars(extend("aliases" = ["securityCredentials"]))]
    pub security_credentials: IndexMap<String, String>,
    /// The time limit of a request, written in milliseconds.
    #[serde(alias = "requestTimeoutMs", alias = "request_timeout_ms", deserialize_with = "value::timeout")]
    #[schemars(with = "u64", extend("aliases" = ["requestTimeoutMs", "request_timeout_ms"]))]
    pub timeout: Option<Duration>,
    /// Leave out the `X-MCP` request header.
    #[serde(alias = "disableXMcp")]
    #[schemars(extend("aliases" = ["disableXMcp"]))]
    pub disable_x_mcp: bool,
    /// How fast requests may be sent.
    #[serde(alias = "rateLimit")]
    #[schemars(extend("aliases" = ["rateLimit"]))]
    pub rate_limit: Option<RateLimit>,
}

/// The keys of an `http_client` tool. `${NAME}` in its values is not yet expanded.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HttpTool {
    /// The start of each request's URL. The tool's caller gives the `path` that follows.
    #[serde(alias = "baseUrl")]
    #[schemars(extend("aliases" = ["baseUrl"]))]
    pub base_url: String,
    /// Headers for every request.
    pub headers: IndexMap<String, String>,
    /// How to authenticate the requests.
    pub auth: Option<HttpAuth>,
    /// How fast requests may be sent.
    #[serde(alias = "rateLimit")]
    #[schemars(extend("aliases" = ["rateLimit"]))]
    pub rate_limit: Option<RateLimit>,
    /// The time limit of a request, written in milliseconds.
    #[serde(deserialize_with = "value::timeout")]
    #[schemars(with = "u64")]
    pub timeout: Option<Duration>,
}

/// A JSON or YAML document, such as an OpenAPI description, that is given inline, by path or by URL.
#[derive(Debug, Clone, PartialEq, SmartDefault)]
pub enum Resource {
    /// The parsed document, which was written inline or read from its file during loading.
    Json(Arc<Value>),
    /// The URL to download the document from when it is needed. `${NAME}` in it is not yet expanded.
    Url(String),
    /// A file that is not read yet. After loading, this occurs only in entries that a `…_js` key returns.
    Path(String),
    /// The reason why the document cannot be used. A step that needs it fails with this message.
    #[default]
    Unavailable(#[default("no document is given")] String),
}

impl<'de> Deserialize<'de> for Resource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(url) if url.contains("://") || url.starts_with('$') => Ok(Self::Url(url)),
            Value::String(path) => Ok(Self::Path(path)),
            inline @ Value::Object(_) => Ok(Self::Json(Arc::new(inline))),
            other => Err(D::Error::custom(format_args!(
                "expected a path, a URL or a mapping, found {}",
                describe(&other)
            ))),
        }
    }
}

impl JsonSchema for Resource {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Resource".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "object"]})
    }
}

/// An entry of `ai_custom_tools` or of a script's `tools`.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenRef")]
#[schemars(with = "WrittenRef")]
pub enum ToolRef {
    /// The name of an entry of `tools`, or else the id of a workflow.
    Named(String),
    /// A workflow that is offered as a tool, written as `{workflow, args, name}`.
    Workflow {
        workflow: String,
        /// Preset inputs of the workflow, which the tool's caller need not give.
        args: Object,
        /// The name under which the tool is offered. It is the workflow's id when absent.
        name: Option<String>,
    },
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct WrittenRef {
    /// The name of an entry of `tools`, or a workflow's id. If `workflow` is set, the name to offer it under.
    #[serde(alias = "$text")]
    #[schemars(extend("aliases" = ["$text"]))]
    name: Option<String>,
    /// The id of a workflow to offer as a tool.
    workflow: Option<String>,
    /// The workflow's inputs that the caller need not give.
    args: Object,
}

impl TryFrom<WrittenRef> for ToolRef {
    type Error = ValueError;

    fn try_from(WrittenRef { name, workflow, args }: WrittenRef) -> Result<Self, Self::Error> {
        match (workflow, name) {
            (Some(workflow), name) => Ok(Self::Workflow { workflow, args, name }),
            (None, Some(name)) => Ok(Self::Named(name)),
            (None, None) => Err(ValueError::new("expected a tool's name, or a mapping with `workflow`")),
        }
    }
}

/// Which commands a model's `bash` tool may run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BashConfig {
    /// Patterns of further commands to permit.
    pub allow: Vec<String>,
    /// Patterns of commands to refuse; they win over `allow`.
    pub deny: Vec<String>,
    /// Do not use the built-in list of permitted commands.
    pub disable_default_allow: bool,
    /// Do not use the built-in list of refused commands.
    pub disable_default_deny: bool,
    /// The time limit of a command, written in milliseconds.
    #[serde(deserialize_with = "value::timeout")]
    #[schemars(with = "u64")]
    pub timeout: Option<Duration>,
    /// The directory in which the model's commands run.
    pub working_directory: Option<String>,
}
