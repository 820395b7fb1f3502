//! Top-level tools, and the servers and tools that steps are given.

use serde_json::json;

use super::*;

const NO_STEPS: &str = "\nsteps: {a: {type: noop}}";

#[test]
fn an_api_tool_has_its_files_read_and_takes_either_case() {
    let tool = |keys: &str| {
        let project = Project::with_files(
            &format!(
                "tools:\n  t: {{type: api, spec: api.yaml, overlays: [o.json, 'https://a.test/o'], {keys}}}{NO_STEPS}"
            ),
            &[("api.yaml", "\u{feff}openapi: 3.1.0\r\n"), ("o.json", "{\n\t\"actions\": []\n}")],
        );
        project.assert_validate_says(&[]);
        let ToolKind::Api(api) = project.config().tools["t"].kind.clone() else { panic!("not an api tool") };
        api
    };
    let camel = tool("targetUrl: u, namePrefix: p_, apiKey: k, requestTimeoutMs: 5000, disableXMcp: true");
    let snake =
        tool("target_url: u, name_prefix: p_, api_key: k, request_timeout_ms: 5000, disable_x_mcp: true");
    assert_eq!(format!("{camel:?}"), format!("{snake:?}"));
    assert_eq!(camel.target_url.as_deref(), Some("u"));
    assert_eq!(camel.spec, Resource::Json(json!({"openapi": "3.1.0"}).into()));
    assert_eq!(
        camel.overlays,
        [Resource::Json(json!({"actions": []}).into()), Resource::Url("https://a.test/o".into())]
    );
}

#[test]
fn a_document_outside_the_repository_is_not_read() {
    let project = Project::with(&format!("tools: {{t: {{type: api, spec: ../api.yaml}}}}{NO_STEPS}"));
    project
        .assert_run_says(&["Warning visor.yaml:2:30: the file cannot be used: `../api.yaml` lies outside"]);
}

#[test]
fn a_workflow_written_in_a_tool_is_built_like_an_imported_one() {
    let yaml = |exec: &str| {
        format!(
            "tools:\n  t:\n    inputs: [{{name: who}}]\n    steps:\n      hi: {{type: command, {exec}}}{NO_STEPS}"
        )
    };
    let config = Project::with(&yaml("exec: echo")).config();
    let ToolKind::Workflow { workflow, .. } = &config.tools["t"].kind else { panic!("not a workflow tool") };
    let inner = &config.workflows[workflow];
    assert_eq!((exec(inner, "hi"), inner.inputs[0].name.as_str()), ("echo", "who"));
    Project::with(&yaml(""))
        .assert_run_says(&["Error visor.yaml:6:7: step `hi` has type `command`, so it needs `exec`"]);
}

#[test]
fn servers_merge_by_name_from_the_top_level_inwards() {
    let config = Project::with(
        "ai_mcp_servers: {a: {command: top}, b: {command: top}, c: {command: top}}
steps:
  s:
    prompt: p
    ai_mcp_servers: {b: {command: step}, c: {command: step}}
    ai: {mcpServers: {c: {command: block, blockedMethods: 'rm*'}}}",
    )
    .config();
    let servers = &ai(&config, "s").ai.mcp_servers;
    let commands = servers.values().map(|server| match &server.kind {
        ServerKind::Endpoint(McpEndpoint::Stdio { command, .. }) => command.as_str(),
        other => panic!("{other:?}"),
    });
    assert_eq!(commands.collect::<Vec<_>>(), ["top", "step", "block"]);
    assert_eq!(servers["c"].blocked_methods, ["rm*"]);
}

#[test]
fn mistakes_in_tools_and_servers_are_located() {
    Project::with(
        "tools:
  lookup: {exec: x}
  web: {type: http_client}
  odd: {type: grpc}
ai_mcp_servers:
  a: {command: c, args: {x: 1}, env: [A]}
  b: {description: d}
steps:
  s: {prompt: p, ai_custom_tools: [lokup, {workflow: gone}]}",
    )
    .assert_validate_says(&[
        "Error visor.yaml:4:3: tool `web` needs `base_url`",
        "Error visor.yaml:5:15: unknown tool type `grpc`",
        "Error visor.yaml:7:19: `ai_mcp_servers.a.args[0]` is invalid: expected text, found a mapping",
        "Error visor.yaml:7:33: `ai_mcp_servers.a.env` is invalid: expected a mapping, found a list",
        "Error visor.yaml:8:3: `ai_mcp_servers.b` is invalid: a server needs `command`, `url`",
        "Error visor.yaml:10:54: unknown workflow `gone`",
        "Warning visor.yaml:10:36: unknown tool `lokup`; did you mean `lookup`?",
    ]);
}

#[test]
fn what_javascript_returns_is_read_like_yaml() {
    let servers = read_returned::<indexmap::IndexMap<String, McpServer>>(&json!({
        "remote": {"url": "u", "transport": "sse"},
        "own": {"tool": "lookup"},
        "flow": {"workflow": "w", "inputs": {"a": 1}},
        "web": {"type": "http_client", "base_url": "u", "auth": {"type": "bearer", "token": "t"}},
        "manual": {"type": "utcp", "manual": "m.json"},
        "off": null,
    }));
    let kinds: Vec<_> = servers.unwrap().into_values().map(|server| server.kind).collect();
    assert!(
        matches!(
            kinds[..],
            [
                ServerKind::Endpoint(McpEndpoint::Remote { is_sse: true, .. }),
                ServerKind::Tools(_),
                ServerKind::Workflow { .. },
                ServerKind::HttpClient(_),
                ServerKind::Utcp(UtcpSource { manual: Resource::Path(_), .. }),
            ]
        ),
        "{kinds:#?}"
    );
    assert!(
        read_returned::<indexmap::IndexMap<String, McpServer>>(&json!({"x": {"type": "utcp"}}))
            .unwrap_err()
            .message
            .contains("needs `manual`")
    );
    assert_eq!(read_returned(&json!("a")), Ok(vec![ToolRef::Named("a".into())]));
    assert_eq!(read_returned::<BashConfig>(&json!({"allow": "git:*"})).unwrap().allow, ["git:*"]);
    let names_from = read_returned::<Option<Vec<String>>>;
    assert_eq!((names_from(&json!(null)), names_from(&json!([]))), (Ok(None), Ok(Some(Vec::new()))));
}
