//! `a2a` steps, against an agent built on the official SDK and against fake agents of both protocol forms.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::web_server::{
    KEY, WebServer, assert_survives_bad_peers, error_of, example, json, output_of, run_against, status,
};

const CARD: &str = "/.well-known/agent-card.json";

fn task(state: &str, said: &str) -> Value {
    json!({"id": "t/1", "context_id": "c1", "status": {"state": state, "message": {"parts": [{"text": said}]}}})
}

#[test]
fn the_example_follows_a_card_answers_a_question_and_polls() {
    let server = WebServer::start(|seen| {
        let task = |state: &str| json!({"id": "t1", "contextId": "c1", "status": {"state": state}});
        let mut done = task("TASK_STATE_COMPLETED");
        done["artifacts"] = json!([{"artifactId": "a", "parts": [{"text": "One"}, {"text": "Two"}, {"data": {"message": "Odd"}}]}]);
        match (seen.path.as_str(), seen.repeat) {
            (CARD, _) => json(json!({"supportedInterfaces": [
                {"url": "localhost:1", "protocolBinding": "GRPC", "protocolVersion": "1.0"},
                {"url": "/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "acme"},
            ]})),
            (_, 0) => json(json!({"result": {"task": task("TASK_STATE_INPUT_REQUIRED")}})),
            (_, 1) => json(json!({"result": {"task": task("TASK_STATE_WORKING")}})),
            _ => json(json!({"result": done})),
        }
    });
    let ran = run_against(&example("a2a"), &server.url).exits(0);
    assert_eq!(output_of(&ran, "compliance"), "One\nTwo");
    assert_eq!(ran.step("compliance")["issues"][0]["ruleId"], "compliance/a2a/agent-issue");

    let seen = server.seen();
    assert_eq!([0, 1].map(|index| seen[index].header("authorization")), ["", &format!("Bearer {KEY}")]);
    assert_eq!(seen[1].header("a2a-version"), "1.0");
    assert_eq!(seen[1].json()["params"]["message"]["parts"][1]["data"], json!({"files": []}));
    let reply = &seen[2].json()["params"]["message"];
    assert_eq!(
        [&reply["taskId"], &reply["contextId"], &reply["parts"][0]["text"]],
        ["t1", "c1", "Use the strict policy"]
    );
    assert_eq!(seen[3].json()["method"], "GetTask");
    assert_eq!(seen[3].json()["params"], json!({"id": "t1", "tenant": "acme"}));
}

#[test]
fn an_agent_without_a_card_is_addressed_in_snake_case() {
    let server = WebServer::start(|seen| match (seen.path.as_str(), seen.repeat) {
        ("/message:send", _) => json(json!({"task": task("submitted", "")})),
        ("/tasks/t%2F1", 0) => json(task("working", "")),
        ("/tasks/t%2F1", _) => json(task("completed", "All good")),
        _ => status(404, &[]),
    });
    let config = "steps:
  ask:
    type: a2a
    agent_url: $SERVICE_URL
    auth: { scheme: api_key, token_env: SERVICE_KEY }
    message: Hello
    data: { facts: { camelCase: '{{ pr.head }}' } }
    files: [{ url: 'https://files.test/a.pdf', media_type: application/pdf }]
    blocking: false
    accepted_output_modes: [text/plain]
    poll_interval: 1
    transform_js: '({ said: output.output, state: output.task.status.state })'
";
    let ran = server.run(config).exits(0);
    assert_eq!(output_of(&ran, "ask"), json!({"said": "All good", "state": "TASK_STATE_COMPLETED"}));
    assert_eq!(server.seen()[1].header("x-api-key"), KEY);
    let mut sent = server.seen()[1].json();
    assert!(sent["message"]["message_id"].take().is_string());
    let parts = json!([
        {"text": "Hello"},
        {"data": {"camelCase": "main"}, "media_type": "application/json", "metadata": {"key": "facts"}},
        {"url": "https://files.test/a.pdf", "media_type": "application/pdf"},
    ]);
    assert_eq!(sent["message"], json!({"message_id": null, "role": "user", "parts": parts}));
    assert_eq!(sent["configuration"], json!({"accepted_output_modes": ["text/plain"], "blocking": false}));
}

#[test]
fn a_task_that_does_not_complete_fails_the_step_in_the_agents_words() {
    let server = WebServer::start(|seen| match seen.path.split('/').collect::<Vec<_>>()[1..] {
        [state, "message:send"] => json(json!({"task": task(state, "because")})),
        _ => status(404, &[]),
    });
    let causes = [
        ("failed", "the task failed: because"),
        ("canceled", "the task was canceled: because"),
        ("rejected", "the agent rejected the task: because"),
        ("auth_required", "the agent asks for authentication; see `auth`: because"),
        ("input_required", "the agent still asks for input after `max_turns` replies: because"),
    ];
    let keys = "type: a2a, message: Hello, max_turns: 2, on_input_required: 'Not {{ question }}'";
    let steps =
        causes.map(|(state, _)| format!("  {state}: {{ {keys}, agent_url: $SERVICE_URL/{state} }}\n"));
    let ran = server.run(&format!("steps:\n{}", steps.concat())).exits(1);
    assert_eq!(causes.map(|(state, _)| error_of(&ran, state)), causes.map(|(_, cause)| cause));
    assert_eq!(server.seen().iter().filter(|seen| seen.body.contains("Not because")).count(), 2);
    assert!(server.lines().contains(&"POST /input_required/tasks/t%2F1:cancel".to_owned()));
}

#[test]
fn a_task_is_canceled_when_visor_is_stopped() {
    let server =
        WebServer::start(|seen| if seen.path == CARD { status(404, &[]) } else { json(task("working", "")) });
    let project = Project::with_config(
        "steps:\n  ask: { type: a2a, agent_url: $AGENT, message: Hi, poll_interval: 20 }\n",
    );
    let running = project.visor(&[]).env("AGENT", &server.url).spawn();
    crate::support::wait_until(|| server.lines().contains(&"GET /tasks/t%2F1".to_owned()));
    running.terminate();
    running.wait();
    assert!(server.lines().contains(&"POST /tasks/t%2F1:cancel".to_owned()), "{:?}", server.lines());
}

#[test]
fn a_bad_peer_fails_the_step() {
    let keys = "type: a2a, message: Hello, agent_url: 'PEER', auth: { token_env: SERVICE_KEY }";
    assert_survives_bad_peers(keys, 1000, Some("invalid JSON"));
}

struct OfficialAgent(Child);

impl Drop for OfficialAgent {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
#[ignore = "needs the a2a-sdk Python package"]
fn an_agent_on_the_official_sdk_is_understood_on_both_bindings() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/support/peers/a2a_agent.py");
    for binding in ["JSONRPC", "HTTP+JSON"] {
        let mut agent = OfficialAgent(
            Command::new("python3").args([script, binding]).stdout(Stdio::piped()).spawn().unwrap(),
        );
        let url = BufReader::new(agent.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();

        let ran = run_against(&example("a2a"), &url).exits(0);
        assert_eq!(output_of(&ran, "compliance"), "Told: Use the strict policy");
        let finding = &ran.step("compliance")["issues"][0];
        assert_eq!((&finding["file"], &finding["line"]), (&json!("README.md"), &json!(1)));

        let config = "steps:
  polled: { type: a2a, agent_url: $SERVICE_URL, message: Hi, blocking: false, poll_interval: 50, on_input_required: '{{ question }}' }
  cardless: { type: a2a, agent_url: $SERVICE_URL/a2a, message: Hi, on_input_required: Any }
  silent: { type: a2a, agent_url: $SERVICE_URL, message: Hi }
";
        let ran = run_against(&Project::with_config(config), &url).exits(1);
        assert_eq!(output_of(&ran, "polled"), "Told: Which policy?", "{ran:#?}");
        assert_eq!(output_of(&ran, "cardless"), "Told: Any", "{ran:#?}");
        assert!(error_of(&ran, "silent").ends_with("there is no `on_input_required`: Which policy?"));
    }
}
