//! The keys of `mcp` and `utcp` steps, and the servers whose tools models and scripts may call.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{HttpAuth, HttpTool, Object, RateLimit, Resource, ToolRef, value};
use crate::ValueError;

/// The call that an `mcp` or `utcp` step makes.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MethodCall {
    /// The name of the tool to call.
    pub method: String,
    /// The tool's arguments. Every string in them is a Liquid template.
    pub method_args: Object,
    /// Liquid that yields the arguments as JSON; wins over `methodArgs`.
    pub args_transform: Option<String>,
}

/// The keys of an `mcp` step.
#[derive(Debug, Clone, Default)]
pub struct McpStep {
    /// The MCP server. It is `None` for `transport: custom`, which calls one of the top-level `tools`.
    pub endpoint: Option<McpEndpoint>,
    pub call: MethodCall,
}

/// How to reach an MCP server. `${NAME}` in its values is not yet expanded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum McpEndpoint {
    /// A program that is started without a shell, and that speaks MCP on its standard input and output.
    Stdio {
        command: String,
        args: Vec<String>,
        /// Extra environment variables for the program. For an `mcp` step, they are the step's `env`.
        env: IndexMap<String, String>,
        working_directory: Option<String>,
    },
    /// A server that is reached over HTTP.
    Remote {
        url: String,
        /// True if the server uses the older `sse` transport rather than streamable HTTP.
        is_sse: bool,
        headers: IndexMap<String, String>,
        /// The id of an existing MCP session to join.
        session_id: Option<String>,
    },
}

/// How an MCP server is reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Transport")]
pub(crate) enum McpTransport {
    /// Start the server as a program, and talk to it over its standard input and output.
    Stdio,
    /// A URL that speaks the older transport of server-sent events.
    Sse,
    /// A URL that speaks streamable HTTP.
    #[serde(alias = "streamable-http")]
    #[schemars(extend("aliases" = ["streamable-http"]))]
    Http,
    /// Use no server, and call an entry of the top-level `tools`.
    Custom,
}

/// The keys of a `utcp` step.
#[derive(Debug, Clone, Default)]
pub struct UtcpStep {
    pub source: UtcpSource,
    pub call: MethodCall,
}

/// A UTCP manual, which describes tools, and the settings that those tools need.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UtcpSource {
    /// The UTCP manual, which lists the tools, or a mapping with `call_template_type` on how to fetch it.
    pub manual: Resource,
    /// Values for the manual's variables. `${NAME}` is expanded when they are used.
    pub variables: IndexMap<String, String>,
    /// The protocols that the tools may use; `http` when absent.
    pub plugins: Option<Vec<String>>,
}

/// An entry of `ai_mcp_servers`, `mcpServers` or a script's `mcp_servers`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenServer")]
#[schemars(with = "WrittenServer")]
pub struct McpServer {
    pub kind: ServerKind,
    pub description: Option<String>,
    /// Names, with `*` wildcards, of the only tools to offer; all when absent.
    pub allowed_methods: Option<Vec<String>>,
    /// Names, with `*` wildcards, of tools to withhold.
    pub blocked_methods: Vec<String>,
}

/// Where the tools of an [`McpServer`] come from.
#[derive(Debug, Clone)]
pub enum ServerKind {
    /// An entry with `command` or `url`, which names a real MCP server.
    Endpoint(McpEndpoint),
    /// An entry with `tools` or `tool`, which offers some of the top-level `tools`.
    Tools(Vec<ToolRef>),
    /// An entry with `workflow`, which offers one tool that runs that workflow.
    Workflow {
        workflow: String,
        /// Preset inputs of the workflow, which the tool's caller need not give.
        inputs: Object,
    },
    /// `type: http_client`: one tool that makes requests.
    HttpClient(HttpTool),
    /// `type: utcp`: the tools of a manual.
    Utcp(UtcpSource),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ServerType {
    /// An MCP server that is started as a program.
    Stdio,
    /// A URL that speaks the older transport of server-sent events.
    Sse,
    /// A URL that speaks streamable HTTP.
    Http,
    /// One tool that makes requests to `base_url`.
    HttpClient,
    /// The tools of a UTCP `manual`.
    Utcp,
    /// One tool that runs `workflow`.
    Workflow,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct WrittenServer {
    /// Where the entry's tools come from. Only `sse`, `http_client` and `utcp` must be stated.
    r#type: Option<ServerType>,
    /// What the server is for.
    description: Option<String>,
    /// The program of the server, which is started without a shell.
    command: Option<String>,
    /// The arguments of the server's program.
    args: Vec<String>,
    /// Extra environment variables for the server's program.
    env: IndexMap<String, String>,
    /// The directory to start the program in.
    #[serde(rename = "workingDirectory", alias = "cwd")]
    #[schemars(extend("aliases" = ["cwd"]))]
    working_directory: Option<String>,
    /// The URL of a remote server.
    url: Option<String>,
    /// The protocol of a remote server; `http` when absent.
    transport: Option<McpTransport>,
    /// Headers for every request.
    headers: IndexMap<String, String>,
    /// Entries of the top-level `tools`, and workflows, to offer instead of a server.
    #[serde(alias = "tool")]
    #[schemars(extend("aliases" = ["tool"]))]
    tools: Option<Vec<ToolRef>>,
    /// The id of a workflow to offer as one tool.
    workflow: Option<String>,
    /// Inputs of `workflow` that the caller need not give.
    inputs: Object,
    /// For `type: http_client`, the start of each URL. The tool's caller gives the `path` that follows.
    base_url: Option<String>,
    /// For `type: http_client`, how to sign in.
    auth: Option<HttpAuth>,
    /// For `type: http_client`, how fast requests may be sent.
    rate_limit: Option<RateLimit>,
    /// For `type: http_client`, the time limit of a request in milliseconds.
    #[serde(deserialize_with = "value::timeout")]
    #[schemars(with = "u64")]
    timeout: Option<std::time::Duration>,
    /// For `type: utcp`, the manual: a path, a URL or a mapping.
    manual: Option<Resource>,
    /// For `type: utcp`, values for the manual's variables.
    variables: IndexMap<String, String>,
    /// For `type: utcp`, the protocols that the tools may use; `http` when absent.
    plugins: Option<Vec<String>>,
    /// Names, with `*` wildcards, of the only tools to offer; all when absent.
    #[serde(rename = "allowedMethods")]
    allowed_methods: Option<Vec<String>>,
    /// Names, with `*` wildcards, of tools to withhold.
    #[serde(rename = "blockedMethods")]
    blocked_methods: Vec<String>,
}

impl TryFrom<WrittenServer> for McpServer {
    type Error = ValueError;

    fn try_from(entry: WrittenServer) -> Result<Self, Self::Error> {
        let WrittenServer { args, env, working_directory, headers, auth, rate_limit, timeout, .. } = entry;
        let kind = if let Some(ServerType::HttpClient) = entry.r#type {
            let base_url = entry.base_url.or(entry.url);
            let base_url = base_url.ok_or_else(|| ValueError::new("`type: http_client` needs `base_url`"))?;
            ServerKind::HttpClient(HttpTool { base_url, headers, auth, rate_limit, timeout })
        } else if let Some(ServerType::Utcp) = entry.r#type {
            let manual = entry.manual.ok_or_else(|| ValueError::new("`type: utcp` needs `manual`"))?;
            ServerKind::Utcp(UtcpSource { manual, variables: entry.variables, plugins: entry.plugins })
        } else if let Some(command) = entry.command.filter(|command| !command.is_empty()) {
            ServerKind::Endpoint(McpEndpoint::Stdio { command, args, env, working_directory })
        } else if let Some(url) = entry.url {
            let is_sse =
                entry.transport == Some(McpTransport::Sse) || matches!(entry.r#type, Some(ServerType::Sse));
            ServerKind::Endpoint(McpEndpoint::Remote { url, is_sse, headers, session_id: None })
        } else if let Some(workflow) = entry.workflow {
            ServerKind::Workflow { workflow, inputs: entry.inputs }
        } else if let Some(tools) = entry.tools {
            ServerKind::Tools(tools)
        } else {
            return Err(ValueError::new("a server needs `command`, `url`, `tools` or `workflow`"));
        };
        let WrittenServer { description, allowed_methods, blocked_methods, .. } = entry;
        Ok(Self { kind, description, allowed_methods, blocked_methods })
    }
}
