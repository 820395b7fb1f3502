//! `utcp` steps, over HTTP, SSE and the command line.

use std::process::Command;

use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::support::Project;
use crate::support::web_server::{
    KEY, WebServer, assert_survives_bad_peers, error_of, example, json, output_of, run_against,
};

const AWKWARD: &str = "it's \"a\"  $(echo b); * `echo c` $HOME";

fn tool(name: &str, template: Value) -> Value {
    json!({"name": name, "inputs": {"type": "object"}, "tool_call_template": template})
}

fn cli(name: &str, commands: &[&str]) -> Value {
    let commands: Vec<_> = commands.iter().map(|command| json!({"command": command})).collect();
    tool(name, json!({"call_template_type": "cli", "commands": commands, "env_vars": {"GREETING": "hello"}}))
}

fn manual(url: &str) -> Value {
    let auth = json!({"auth_type": "api_key", "api_key": "Key ${API_KEY}", "var_name": "X-Key"});
    let post = |path: &str| {
        json!({"call_template_type": "http", "http_method": "POST", "url": format!("{url}{path}"), "auth": auth,
               "header_fields": ["X-Trace"]})
    };
    let say = r#"printf '%s|' UTCP_ARG_text_UTCP_END "<UTCP_ARG_text_UTCP_END>" '<UTCP_ARG_text_UTCP_END>'"#;
    json!({"utcp_version": "1.0.1", "manual_version": "1.0.0", "tools": [
        tool("check_licences", post("/licences/{project}")),
        tool("echo", post("/echo/{id}")),
        tool("watch", json!({"call_template_type": "sse", "url": format!("{url}/events"), "event_type": "tick"})),
        tool("greedy", json!({"call_template_type": "http", "url": format!("{url}/take?key=${{SERVICE_KEY}}")})),
        cli("say", &[say]),
        cli("count", &["echo ignored", r#"echo '{"n": UTCP_ARG_n_UTCP_END}'"#]),
    ]})
}

fn service() -> WebServer {
    WebServer::start(|seen| match seen.path.as_str() {
        "/utcp" => json(manual(&format!("http://{}", seen.header("host")))),
        "/licences/widgets" => {
            json(json!({"issues": [{"file": "README.md", "line": 1, "message": "No licence"}]}))
        }
        "/events" => {
            let events =
                "event: tick\ndata: {\"n\": 1}\n\n: comment\ndata: other\n\nevent: tick\r\ndata: two\r\n\r\n";
            ([("content-type", "text/event-stream")], events).into_response()
        }
        _ => json(json!({"line": seen.line, "sent": seen.json(), "trace": seen.header("x-trace"),
                         "signed": seen.header("x-key") == format!("Key {KEY}")})),
    })
}

/// Returns the call template of the UTCP manual, and a call of each kind of tool.
fn calls(server: &WebServer) -> Value {
    json!({
        "manual": {"name": "my_tools", "call_template_type": "http", "url": format!("{}/utcp", server.url),
                   "allowed_communication_protocols": ["http", "sse", "cli"]},
        "variables": {"my__tools_API_KEY": KEY},
        "calls": {
            "echo": {"id": "a/b", "q": "x", "X-Trace": "t", "body": {"list": [1]}},
            "watch": {"topic": "builds"},
            "say": {"text": AWKWARD},
            "count": {"n": 3},
        },
    })
}

fn results_of_visor(calls: &Value) -> Value {
    let for_each_call = |value: &dyn Fn(&str, &Value) -> Value| {
        Value::from_iter(
            calls["calls"].as_object().unwrap().iter().map(|(name, args)| (name, value(name, args))),
        )
    };
    let steps = for_each_call(&|name, args| {
        json!({"type": "utcp", "manual": calls["manual"], "variables": calls["variables"],
               "method": format!("my_tools.{name}"), "methodArgs": args})
    });
    let ran = Project::with_config(&format!("steps: {steps}\n")).run(&[]).exits(0);
    for_each_call(&|name, _| output_of(&ran, name))
}

#[test]
fn the_example_turns_a_tools_answer_into_findings() {
    let server = service();
    let ran = run_against(&example("utcp"), &server.url).exits(0);
    assert_eq!(ran.step("licences")["issues"][0]["message"], "No licence");
    assert_eq!(server.seen()[1].header("x-key"), format!("Key {KEY}"));
    assert_eq!(server.seen()[1].json(), json!({"branch": "main"}));
}

#[test]
fn each_protocol_gets_its_arguments_as_data_and_the_manual_is_fetched_once() {
    let server = service();
    let expected = json!({
        "echo": {"line": "POST /echo/a%2Fb?q=x", "sent": {"list": [1]}, "trace": "t", "signed": true},
        "watch": [{"n": 1}, "two"],
        "say": format!("{AWKWARD}|<{AWKWARD}>|<{AWKWARD}>|"),
        "count": {"n": 3},
    });
    assert_eq!(results_of_visor(&calls(&server)), expected);
    assert_eq!(server.lines().iter().filter(|line| *line == "GET /utcp").count(), 1);
}

#[test]
#[ignore = "needs the utcp Python packages"]
fn the_official_client_gets_the_same_results_from_the_same_manual() {
    let server = service();
    let calls = calls(&server);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/support/peers/utcp_client.py");
    let output = Command::new("python3").args([script, &calls.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", visor_host::text(&output.stderr));
    assert_eq!(results_of_visor(&calls), serde_json::from_slice::<Value>(&output.stdout).unwrap());
}

#[test]
fn a_remote_manual_gets_neither_the_environment_nor_a_shell_unless_given_them() {
    let server = service();
    let config = "steps:
  greedy: { type: utcp, manual: $SERVICE_URL/utcp, method: greedy }
  refused: { type: utcp, manual: $SERVICE_URL/utcp, method: count, methodArgs: { n: 1 } }
  allowed: { type: utcp, manual: $SERVICE_URL/utcp, method: count, methodArgs: { n: 1 }, plugins: [http, cli] }
  unknown: { type: utcp, manual: $SERVICE_URL/utcp, method: cuont }
";
    let ran = server.run(config).exits(1);
    assert_eq!(server.lines(), ["GET /utcp"]);
    assert!(error_of(&ran, "greedy").contains("the manual needs `SERVICE_KEY`; add it to `variables`"));
    assert!(error_of(&ran, "refused").contains("add `cli` to `plugins`"));
    assert_eq!(output_of(&ran, "allowed"), json!({"n": 1}));
    assert!(error_of(&ran, "unknown").contains("no tool `cuont`; it has: check_licences, echo"));
}

#[test]
fn the_commands_of_a_manual_in_a_file_chain_fail_and_time_out() {
    let project = Project::with_config(
        "steps:
  chain: { type: utcp, manual: tools.json, method: chain, argsTransform: '{\"name\": \"\"}' }
  fail: { type: utcp, manual: tools.json, method: fail }
  hang: { type: utcp, manual: tools.json, method: hang, timeout: 1 }
  lacking: { type: utcp, manual: tools.json, method: chain }
",
    );
    let tools = [
        cli(
            "chain",
            &[
                "cat; echo $GREETING # a comment",
                "printf '[%s]' $CMD_0_OUTPUT UTCP_ARG_name_UTCP_END \"$SERVICE_KEY\"",
            ],
        ),
        cli("fail", &["echo broken >&2; exit 3", "echo never"]),
        cli("hang", &["sleep 600"]),
    ];
    project.repo.write("tools.json", format!("\u{feff}{}", json!({"tools": tools}))).commit("Add tools");
    let ran = run_against(&project, "").exits(1);
    assert_eq!(output_of(&ran, "chain"), "[hello][][]");
    assert_eq!(error_of(&ran, "fail"), "exited with code 3: broken");
    assert!(error_of(&ran, "hang").contains("timed out after 1000 ms"));
    assert!(error_of(&ran, "lacking").contains("the tool needs the argument `name`"));
}

#[test]
fn a_script_calls_a_manuals_tools() {
    let config = "steps:
  use:
    type: script
    mcp_servers: { ci: { type: utcp, manual: $SERVICE_URL/utcp } }
    content: 'ci_watch({})[0].n'
";
    assert_eq!(output_of(&service().run(config).exits(0), "use"), 1);
}

#[test]
fn an_openapi_document_serves_as_a_manual() {
    let server = WebServer::start(|seen| match seen.path.as_str() {
        "/spec" => json(json!({"swagger": "2.0", "basePath": "/v2", "paths": {"/pets": {"post": {
            "operationId": "addPet", "parameters": [{"name": "pet", "in": "body"}]}}}})),
        _ => seen.body.clone().into_response(),
    });
    let config = "steps:\n  add: { type: utcp, manual: $SERVICE_URL/spec, method: addPet, methodArgs: { body: { a: 1 } } }\n";
    assert_eq!(output_of(&server.run(config).exits(0), "add"), json!({"a": 1}));
    assert_eq!(server.lines(), ["GET /spec", "POST /v2/pets"]);
}

#[test]
fn a_bad_peer_fails_the_step() {
    assert_survives_bad_peers(
        "type: utcp, method: m, manual: 'PEER'",
        1,
        Some("other than a JSON or YAML mapping"),
    );
    let template = "call_template_type: sse, url: 'PEER', headers: { X-Key: $SERVICE_KEY }";
    let keys = format!(
        "type: utcp, method: m, manual: {{ tools: [{{ name: m, tool_call_template: {{ {template} }} }}] }}"
    );
    assert_survives_bad_peers(&keys, 1, Some("something other than an event stream"));
}
