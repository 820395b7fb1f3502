//! Builds `mcp` steps and server entries, and checks the tools that steps are given.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Builder;
use crate::{
    Config, McpEndpoint, McpServer, McpStep, MethodCall, ServerKind, Step, Tool, ToolRef, check::rules,
    model::McpTransport, report::NoteSite, source::Written,
};

type Servers = IndexMap<String, McpServer>;
type Tools = IndexMap<String, Tool>;

/// The keys of an `mcp` step that say where its server is.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct WrittenEndpoint {
    /// How the server is reached; when absent, it follows from `command`, `url` or `method`.
    transport: Option<McpTransport>,
    /// The program of the server, which is started without a shell.
    command: String,
    /// The arguments of the server's program.
    command_args: Option<Vec<String>>,
    /// The program's arguments, if `command_args` is absent.
    args: Vec<String>,
    /// The directory to start the program in.
    #[serde(rename = "workingDirectory", alias = "working_directory")]
    #[schemars(extend("aliases" = ["working_directory"]))]
    working_directory: Option<String>,
    /// The URL of a remote server.
    url: Option<String>,
    /// Headers for every request.
    headers: IndexMap<String, String>,
    /// The session to join at a remote server.
    #[serde(rename = "sessionId")]
    session_id: Option<String>,
}

impl Builder<'_> {
    pub(super) fn mcp_step(&mut self, written: &Written, config: &Config, step: &Step) -> McpStep {
        let keys: WrittenEndpoint = self.read(written);
        let call: MethodCall = self.read(written);
        let transport = keys.transport.unwrap_or(match (keys.command.is_empty(), &keys.url) {
            (true, Some(_)) => McpTransport::Http,
            (true, None) if config.tools.contains_key(&call.method) => McpTransport::Custom,
            _ => McpTransport::Stdio,
        });
        let endpoint = match transport {
            McpTransport::Custom => {
                self.expect_tool(&call.method, &config.tools, written.key("method").site());
                None
            }
            McpTransport::Stdio => Some(McpEndpoint::Stdio {
                command: keys.command,
                args: keys.command_args.unwrap_or(keys.args),
                env: step.env.clone(),
                working_directory: keys.working_directory,
            }),
            McpTransport::Sse | McpTransport::Http => Some(McpEndpoint::Remote {
                url: keys.url.unwrap_or_default(),
                is_sse: transport == McpTransport::Sse,
                headers: keys.headers,
                session_id: keys.session_id,
            }),
        };
        McpStep { endpoint, call }
    }

    /// Reads the servers' UTCP manuals, and checks that the tools and workflows which they name exist.
    pub(super) fn finish_servers(&mut self, servers: &mut Servers, tools: &Tools, written: &Written) {
        for (name, server) in servers {
            let at = written.key(name);
            match &mut server.kind {
                ServerKind::Utcp(source) => self.read_resource(&mut source.manual, at.key("manual").site()),
                ServerKind::Workflow { workflow, .. } => self.workflows.expect(workflow, &at),
                ServerKind::Tools(named) => self.expect_tools(named, tools, &at.key("tools")),
                ServerKind::HttpClient(_) => rules::check_timeout(&at.key("timeout"), &mut self.notes),
                ServerKind::Endpoint(_) => {}
            }
        }
    }

    pub(super) fn expect_tools(&mut self, named: &[ToolRef], tools: &Tools, list: &Written) {
        for (index, entry) in named.iter().enumerate() {
            match entry {
                ToolRef::Named(name) => self.expect_tool(name, tools, list.index(index).site()),
                ToolRef::Workflow { workflow, .. } => self.workflows.expect(workflow, &list.index(index)),
            }
        }
    }

    fn expect_tool(&mut self, name: &str, tools: &Tools, site: NoteSite) {
        let names =
            tools.iter().flat_map(|(key, tool)| [key, &tool.name]).chain(self.workflows.drafts.keys());
        let may_exist = tools.values().any(Tool::has_operations) || names.clone().any(|known| known == name);
        if !may_exist && !name.is_empty() {
            let help = self.notes.suggestion(name, names).unwrap_or_else(|| "define it in `tools`".into());
            self.notes.warning(site, format!("unknown tool `{name}`")).help(help);
        }
    }
}
