//! The functions of scripts, and the kinds of tool that hooks and `mcp` steps call.

use super::*;
use crate::support::files_server::FilesServer;

/// Runs a script step with this `content` and further `keys`, and returns its output.
fn value_of(keys: &str, content: &str) -> Value {
    let project =
        project(&format!("{GREET}steps: {{it: {{type: script, {keys}, content: {}}}}}", json!(content)));
    project.run(&[]).exits(0).step("it")["output"].clone()
}

#[test]
fn tools_are_called_by_name_with_or_without_await() {
    let content = "[greet({who: 'a'}), await callTool('greet', {who: 'b'}), greet(), callTool('x'), listTools()[0].name]";
    assert_eq!(
        value_of("tools_js: '[`greet`]'", content),
        json!([
            "Hello, a\n",
            "Hello, b\n",
            "ERROR: its arguments do not match `inputSchema`: \"who\" is a required property",
            "ERROR: there is no tool `x`; list it under the step's `tools`",
            "greet",
        ])
    );
}

#[test]
fn bash_gives_both_streams_and_the_exit_code() {
    let content =
        "[bash({command: 'echo $N; echo no >&2; exit 4', env: {N: 1}}), bash('sleep 600', {timeout: 50})]";
    assert_eq!(
        value_of("enable_bash: true", content),
        json!([{ "stdout": "1\n", "stderr": "no\n", "exitCode": 4 }, "ERROR: timed out after 50 ms"])
    );
}

#[test]
fn fetch_gives_the_body_whatever_the_status() {
    let server = FilesServer::start();
    server.serve("/a", r#"{"n": 1}"#);
    let content =
        "[fetch({url: `URL/a`}).n, await fetch(`URL/missing`, {method: 'POST', body: {}}), fetch({})]";
    assert_eq!(
        value_of("enable_fetch: true", &content.replace("URL", server.url())),
        json!([1, "", "ERROR: bad arguments: missing field `url`"])
    );
}

#[test]
fn a_function_that_is_not_enabled_says_how_to_enable_it() {
    let project = project("steps: {it: {type: script, content: 'bash(`echo ran >> $TRACE`)'}}");
    project.run(&[]).exits(1).traces(&[]).prints("set `enable_bash: true`");
}

#[test]
fn a_timeout_ends_a_script_that_waits_for_a_call() {
    let project = project(
        "steps: {it: {type: script, enable_bash: true, timeout: 1000, content: 'bash(`sleep 600`)'}}",
    );
    project.run(&[]).exits(1).prints("timed out after 1000 ms");
}

#[test]
fn hooks_and_mcp_steps_call_tools_of_every_type() {
    let server = FilesServer::start();
    server.serve("/pets/7", "Rex");
    let config = "
tools:
  pets:
    type: api
    spec:
      openapi: 3.0.0
      servers: [{url: 'URL'}]
      paths:
        /pets: {get: {operationId: listPets}}
        /pets/{id}: {get: {operationId: getPet, parameters: [{name: id, in: path, required: true}]}}
  web: {type: http_client, base_url: 'URL'}
  inline: {type: workflow, inputs: [{name: who}], steps: {say: {type: script, content: inputs.who}}}
steps:
  hook:
    type: log
    on_init:
      run: [{tool: getPet, with: {id: 7}, as: a}, {tool: web, with: {path: /pets/7}, as: b}, {tool: inline, with: {who: Rex}, as: c}]
    message: '{{ outputs.a }} {{ outputs.b }} {{ outputs.c.result }}'
  operation: {type: mcp, transport: custom, method: getPet, methodArgs: {id: 7}}
  several: {type: mcp, transport: custom, method: pets}";
    let ran = project(&config.replace("URL", server.url()))
        .run(&[])
        .exits(1)
        .prints("name one of listPets, getPet");
    assert_eq!(
        (&ran.step("hook")["content"], &ran.step("operation")["output"]),
        (&json!("Rex Rex Rex"), &json!("Rex"))
    );
}
