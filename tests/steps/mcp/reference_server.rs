//! `mcp` steps against the protocol's reference server, on each transport.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use visor_testkit::{FakeModel, ModelApi, ModelReply};

use super::*;

const PROGRAM: &str = "mcp-server-everything";

/// The server, listening on loopback.
struct Listening {
    child: Child,
    url: String,
}

impl Listening {
    fn start(transport: &str, path: &str) -> Self {
        let preload =
            concat!("--require ", env!("CARGO_MANIFEST_DIR"), "/../../tests/support/peers/loopback.cjs");
        let mut command = Command::new(PROGRAM);
        command
            .arg(transport)
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap())
            .env("NODE_OPTIONS", preload);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| line.strip_prefix("port ").map(str::to_owned));
        std::thread::spawn(|| lines.count());
        Self { child, url: format!("http://127.0.0.1:{}{path}", port.unwrap_or_default()) }
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// Tests a successful call, a refused call and a call from a script, on the server that `keys` describe.
fn exercise(keys: &str) {
    let project = project(&format!(
        "
steps:
  sum: {{type: mcp, {keys}, method: get-sum, methodArgs: {{a: 19, b: 23}}}}
  invalid: {{type: mcp, {keys}, method: get-sum, methodArgs: {{a: one}}}}
  script: {{type: script, mcp_servers: {{all: {{{keys}}}}}, content: 'all_get_structured_content({{location: `Chicago`}})'}}"
    ));
    let ran = visor(&project).run().exits(1);
    assert_eq!(ran.step("sum")["output"]["content"][0]["text"], "The sum of 19 and 23 is 42.");
    assert_fails(&ran, "invalid", &["get-sum", "Invalid"]);
    assert!(ran.step("script")["output"]["temperature"].is_number(), "{ran:#?}");
}

#[test]
#[ignore = "needs mcp-server-everything"]
fn over_stdio() {
    exercise(&format!("command: {PROGRAM}"));
}

#[test]
#[ignore = "needs mcp-server-everything"]
fn over_streamable_http() {
    let server = Listening::start("streamableHttp", "/mcp");
    exercise(&format!("transport: http, url: '{}'", server.url));
}

#[test]
#[ignore = "needs mcp-server-everything"]
fn over_sse() {
    let server = Listening::start("sse", "/sse");
    exercise(&format!("transport: sse, url: '{}'", server.url));
}

#[test]
#[ignore = "needs mcp-server-everything"]
fn a_session_that_someone_else_began_is_joined() {
    let server = Listening::start("streamableHttp", "/mcp");
    let begin = "const params = {protocolVersion: '2025-06-18', capabilities: {}, clientInfo: {name: 't', version: '1'}};
        const headers = {'content-type': 'application/json', accept: 'application/json, text/event-stream'};
        const body = JSON.stringify({jsonrpc: '2.0', id: 'first', method: 'initialize', params});
        fetch(process.argv[1], {method: 'POST', headers, body}).then(r => console.log(r.headers.get('mcp-session-id')))";
    let session = Command::new("node").args(["-e", begin, &server.url]).output().unwrap().stdout;
    let project = project(&format!(
        "steps: {{hi: {{type: mcp, transport: http, url: '{}', sessionId: $SESSION, method: echo, methodArgs: {{message: hi}}}}}}",
        server.url
    ));
    visor(&project).env("SESSION", visor_host::text(&session).trim()).run().exits(0).prints("Echo: hi");
    assert_fails(&visor(&project).env("SESSION", "unknown").run().exits(1), "hi", &["session"]);
}

#[test]
#[ignore = "needs mcp-server-everything"]
fn every_provider_accepts_its_tools() {
    let project = project(&format!(
        "ai_mcp_servers: {{all: {{command: {PROGRAM}}}}}\nsteps: {{ask: {{prompt: Add.}}}}"
    ));
    for api in [ModelApi::Anthropic, ModelApi::Gemini, ModelApi::Chat, ModelApi::Bedrock] {
        let model = FakeModel::start();
        model.reply(ModelReply::call("all_get-sum", json!({ "a": 19, "b": 23 }))).reply("Done.");
        model
            .env_for(api)
            .iter()
            .fold(visor(&project), |visor, (name, value)| visor.env(name, value))
            .run()
            .exits(0);
        assert!(model.was_shown("The sum of 19 and 23 is 42."), "{api:?}");
    }
}

#[test]
#[ignore = "needs mcp-server-everything"]
fn the_example_runs() {
    let project = Project::new();
    project.repo.write("visor.yaml", include_str!("../../../examples/steps/mcp.yaml"));
    let ran = run_with_npx(&project, &format!("echo started >> \"$TRACE\"; exec {PROGRAM}")).exits(0);
    assert_eq!(ran.traces(&["started"]).step("echo")["content"], "Echo: The sum of 19 and 23 is 42.");
}
